//! The share of a lock that one installation takes.

use std::collections::BTreeSet;

use super::types::{Lock, LockedPackage, LockedTarget, pick_target};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::formats::manifest::{Choice, Parts};
use crate::model::source::PackageSource;

/// Which machine, which extras and groups, and whether the project itself.
#[derive(Clone, Default)]
pub struct Wish {
    pub machine: Option<String>,
    pub choice: Choice,
    pub without_project: bool,
}

/// A lock with one target, and with only the packages that are to be there.
pub struct Selected {
    pub lock: Lock,
    pub target: LockedTarget,
}

impl Lock {
    /// The solve that covers a wish, and the parts that the wish comes to.
    pub fn target(&self, wish: &Wish) -> Result<(&LockedTarget, Parts)> {
        let mut machines: Vec<&str> = self.targets.iter().map(LockedTarget::machine).collect();
        machines.dedup();
        let machine = machines[pick_target(&machines, wish.machine.as_deref())?];
        let parts = self.inputs.chosen_parts(&wish.choice)?;
        let covers = |target: &&LockedTarget| {
            target.machine() == machine && parts.iter().all(|part| target.parts().any(|(own, _)| own == *part))
        };
        let lacking = || {
            Error::input(format!("stack.lock lacks {}", text::join(&parts, " with ")))
                .with_hint("run `stacklock lock --upgrade`")
        };
        Ok((self.targets.iter().find(covers).ok_or_else(lacking)?, parts))
    }

    pub fn select(&self, wish: &Wish) -> Result<Selected> {
        let (whole, parts) = self.target(wish)?;
        let chosen = || whole.parts().filter(|(part, _)| parts.contains(part)).map(|(_, added)| added);
        let mut left_out: BTreeSet<_> = whole.parts().flat_map(|(_, added)| &added.packages).collect();
        left_out.retain(|name| chosen().all(|added| !added.packages.contains(name)));
        let is_project = |package: &LockedPackage| matches!(&package.source, Some(PackageSource::Folder { path, .. }) if path.to_string() == ".");
        let mut packages: Vec<LockedPackage> = self.packages_for(whole).into_iter().cloned().collect();
        packages.retain(|package| !(left_out.contains(&package.name) || wish.without_project && is_project(package)));
        let mut target = LockedTarget { extras: Default::default(), groups: Default::default(), ..whole.clone() };
        let host_libraries = whole.host_libraries.iter().chain(chosen().flat_map(|added| &added.host_libraries));
        target.host_libraries = BTreeSet::from_iter(host_libraries.cloned()).into_iter().collect();
        let inputs = self.inputs.flat(whole.machine(), &parts)?;
        // It names the selection to the install script, so that another selection is never up to date.
        let mut checksum = self.checksum.clone();
        checksum.extend(parts.iter().map(|part| format!("-{}.{}", part.kind(), part.name())));
        checksum.extend(wish.without_project.then_some("-no-project"));
        Ok(Selected {
            lock: Self { version: self.version, checksum, inputs, targets: vec![target.clone()], packages },
            target,
        })
    }
}

impl Selected {
    pub fn files(&self) -> Vec<&LockedPackage> {
        self.lock.packages.iter().filter(|package| package.is_file()).collect()
    }

    pub fn has_base(&self) -> bool {
        self.lock.inputs.target_entries().any(|(name, entry)| name == self.target.machine() && entry.base.is_some())
    }
}
