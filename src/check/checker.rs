//! Runs the parts of the check, the cheapest first.

use std::collections::HashMap;
use std::rc::Rc;

use tracing::{debug_span, info_span};

use super::imports::{self, ImportReport};
use super::native::{self, Bindings, Context, Witnessed};
use super::policy::Policy;
use super::reach::Reach;
use super::reader::Reader;
use super::releases::Releases;
use super::report::{Fault, Report};
use super::toolchain;
use crate::base::error::Result;
use crate::base::pep::{ExtraName, PackageName};
use crate::check::history::ReleaseHistory;
use crate::stack::Stack;

/// Everything that is wrong with a stack.
pub fn check(stack: &Stack, policy: Policy<'_>, releases: &dyn Releases) -> Result<Report> {
    let checker = Checker {
        policy,
        releases,
        stops_at: &|_| false,
        wants_warnings: true,
    };
    checker.check(stack, &mut Memory::default())
}

/// The check, for a caller that tries many stacks and needs only one reason to drop each.
///
/// Its two settings save work. They change which findings are reached, and never what is found.
pub struct Checker<'a> {
    pub policy: Policy<'a>,
    pub releases: &'a dyn Releases,
    /// After a fault for which this holds, the later and costlier parts are left out.
    pub stops_at: &'a dyn Fn(&Fault) -> bool,
    /// Whether to read what can give no more than a warning.
    pub wants_warnings: bool,
}

/// What one check has worked out that holds for the next, given the same target and waivers.
#[derive(Default, Clone)]
pub struct Memory {
    witnessed: Witnessed,
    bindings: Bindings,
    walks: HashMap<WalkKey, Rc<ImportReport>>,
}

/// All that a walk over imports depends on: where it starts, and each package's file and extras.
#[derive(Clone, PartialEq, Eq, Hash)]
struct WalkKey {
    starts: Vec<PackageName>,
    packages: Vec<(PackageName, Option<String>, Vec<ExtraName>)>,
}

impl Checker<'_> {
    /// Of a stack that is partly read, only the libraries that are there are checked.
    pub fn check(&self, stack: &Stack, memory: &mut Memory) -> Result<Report> {
        let reader = Reader {
            packages: &stack.packages,
            policy: self.policy,
            releases: self.releases,
            wants_warnings: self.wants_warnings,
        };
        let history = ReleaseHistory::new(self.releases, self.policy);
        let mut reach = Reach::default();
        // Each part may learn something that changes the verdict on the libraries. They are then judged again.
        loop {
            let mut report = self.check_libraries(stack, &reader, &reach, memory)?;
            if reach.excuse_more(&report, &reader)? {
                continue;
            }
            if stack.is_partly_read() || report.faults.iter().any(self.stops_at) {
                return Ok(report);
            }
            // What was left to the host may be a library that a dependency has dropped.
            let witnessed = history.former_shippers(stack, &report.doubts)?;
            if !witnessed.is_subset(&memory.witnessed) {
                memory.witnessed.extend(witnessed);
                continue;
            }
            let of_imports = self.check_imports(stack, &reader, memory)?;
            report.imports.clone_from(&of_imports.uses);
            if reach.require_reached(&report, &of_imports.named_by_user) {
                continue;
            }
            report.findings.extend(of_imports.findings.iter().cloned());
            report.findings.sort_by_key(|finding| finding.severity);
            report.faults.extend(of_imports.faults.iter().cloned());
            toolchain::add_to(&mut report, stack, &reader, &reach)?;
            return Ok(report);
        }
    }

    fn check_libraries(
        &self,
        stack: &Stack,
        reader: &Reader<'_>,
        reach: &Reach,
        memory: &Memory,
    ) -> Result<Report> {
        let _span = debug_span!("libraries").entered();
        let context = Context {
            target: self.policy.target,
            knowledge: self.policy.knowledge,
            distrusted: self.policy.distrusted,
            host: &*stack.host,
            accelerator: stack.accelerator,
            preloads: &stack.preloads,
            reach,
            witnessed: &memory.witnessed,
            bindings: &memory.bindings,
        };
        native::check(&stack.packages, context, reader, self.stops_at)
    }

    fn check_imports(
        &self,
        stack: &Stack,
        reader: &Reader<'_>,
        memory: &mut Memory,
    ) -> Result<Rc<ImportReport>> {
        let mut key = WalkKey {
            starts: self.policy.imports.packages.clone(),
            packages: Vec::new(),
        };
        for package in &stack.packages {
            let file = package
                .candidate()
                .map(|candidate| candidate.file.url.clone());
            key.packages
                .push((package.name.clone(), file, package.extras.clone()));
        }
        if let Some(known) = memory.walks.get(&key) {
            return Ok(known.clone());
        }
        let _span = info_span!("imports").entered();
        let found = Rc::new(imports::check(reader)?);
        memory.walks.insert(key, found.clone());
        Ok(found)
    }
}
