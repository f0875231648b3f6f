//! Weighs what went wrong when one library was opened.

use std::collections::BTreeMap;

use super::excuses::{failure, voucher};
use super::symbols::{Source, source};
use crate::base::text;
use crate::check::native::inquiry::Inquiry;
use crate::check::native::loader::ObjectId;
use crate::check::native::plan::{
    LibraryId, LibraryNeed, Loading, StackIndex, Supply, is_out_of_reach,
};
use crate::check::question::{Missing, Question, Symbol};
use crate::check::report::Fault;
use crate::model::facts::{Import, Library};
use crate::model::finding::{Excuse, MissingSymbol, Problem, Severity};
use crate::model::knowledge::Owner;
use crate::model::target::{Driver, SystemVersions};

/// From this release on, `dlopen` refuses a library that wants an executable stack.
const GLIBC_WITHOUT_EXECUTABLE_STACKS: u16 = 41;

struct Trial<'a> {
    stack: &'a StackIndex<'a>,
    loading: &'a Loading,
    result: LoadResult,
}

#[derive(Default)]
pub struct LoadResult {
    pub faults: Vec<Fault>,
    /// The project that the root extends, if that is not in the stack. Nothing else then counts.
    pub dormant_without: Option<Owner>,
    /// How many of its own wheel's imports were not checked, because only the host or a sibling can define them.
    pub left_to_host: usize,
    pub left_to_sibling: usize,
    pub uses_unread: bool,
    pub oldest_driver: Option<Driver>,
}

impl LoadResult {
    pub fn failures(&self) -> impl Iterator<Item = &Fault> {
        self.faults
            .iter()
            .filter(|fault| fault.finding.severity == Severity::Failure)
    }
}

pub fn judge(stack: &StackIndex<'_>, loading: &Loading) -> LoadResult {
    let (root, wheel) = (loading.root, stack.wheel(loading.root));
    let absent = wheel.contents.profiles[root.at]
        .frameworks()
        .find(|owner| stack.providers(*owner).is_empty());
    if let Some(owner) = absent.filter(|_| wheel.is_plugin(root.at)) {
        return LoadResult {
            dormant_without: Some(owner),
            ..LoadResult::default()
        };
    }
    let mut trial = Trial {
        stack,
        loading,
        result: LoadResult::default(),
    };
    for need in loading
        .needs
        .iter()
        .filter(|need| loading.opened.is_new(need.object))
    {
        trial.judge_need(need);
    }
    for &(object, id) in loading
        .libraries
        .iter()
        .filter(|(object, _)| loading.opened.is_new(*object))
    {
        trial.judge_imports(object, id);
        trial.judge_system(object, id);
    }
    // What a framework loads changes the rest, so an absent one is all that can be told.
    let lacks_framework = |fault: &Fault| {
        fault.evidence.unless_with.iter().any(|project| {
            stack
                .context
                .knowledge
                .projects
                .is_framework(project.as_str())
        })
    };
    if trial.result.failures().any(lacks_framework) {
        trial.result.faults.retain(lacks_framework);
    }
    trial.result
}

impl Trial<'_> {
    fn inquire(&self, object: ObjectId, want: Option<&Missing>) -> Inquiry<'_> {
        let mut inquiry = Inquiry::new(self.stack);
        inquiry.why_loaded(self.loading, object, want);
        inquiry
    }

    /// For a problem that lies in the library and the target alone.
    fn fail(&mut self, object: ObjectId, id: LibraryId, problem: Problem) -> &mut Fault {
        let fault = failure(
            self.stack,
            [id, self.loading.root],
            problem,
            self.inquire(object, None),
        );
        self.result.faults.push_mut(fault)
    }

    fn judge_need(&mut self, need: &LibraryNeed) {
        let stack = self.stack;
        let soname = need.soname.clone();
        let fault = match &need.supply {
            Supply::NotShipped(id) => {
                let provider = stack.packages[*id].party();
                self.unsupplied(need, Problem::NotShipped { soname, provider })
            }
            Supply::AbsentProject(project) => self.unsupplied(
                need,
                Problem::NeedsProject {
                    soname,
                    project: project.clone(),
                },
            ),
            Supply::Host if stack.context.host.is_known_to_lack(&soname) => {
                self.not_found(need, None)
            }
            Supply::Unloaded(library) => return self.judge_unloaded(need, *library),
            Supply::Machine(path) => return self.note_shadowed(need, path),
            Supply::Unread => {
                self.result.uses_unread = true;
                return;
            }
            Supply::Host | Supply::System | Supply::Wheel(_) => return,
        };
        self.result.faults.push(fault);
    }

    fn unsupplied(&self, need: &LibraryNeed, problem: Problem) -> Fault {
        let mut inquiry = self.inquire(need.object, Some(&Missing::Soname(need.soname.clone())));
        inquiry.why_unsupplied(self.loading, need.from, &need.soname);
        failure(self.stack, [need.from, self.loading.root], problem, inquiry)
    }

    /// For a soname that the loader would not find, though a wheel may have it as `library`.
    fn not_found(&self, need: &LibraryNeed, library: Option<LibraryId>) -> Fault {
        let installed_at = library.map(|library| self.stack.path(library).to_owned());
        let mut fault = self.unsupplied(
            need,
            Problem::NotOnMachine {
                soname: need.soname.clone(),
                installed_at,
            },
        );
        // A library that is opened only on first GPU use does not break an import.
        if !self
            .loading
            .process
            .object(need.object)
            .library
            .needed
            .contains(&need.soname)
        {
            fault.finding.excuse_with(Excuse::Optional);
        }
        fault
    }

    /// A wheel has the library where the loader does not look. An import hook or some Python code must load it first.
    fn judge_unloaded(&mut self, need: &LibraryNeed, library: LibraryId) {
        let stack = self.stack;
        if stack.context.preloads.covers(stack.path(library)) {
            return;
        }
        if is_out_of_reach(stack, need.from, library, &need.soname) {
            let mut fault = self.not_found(need, Some(library));
            let mut inquiry = Inquiry::new(stack);
            for package in [need.from.package, library.package] {
                inquiry.ask(package, Question::File);
                inquiry.suspect(package);
            }
            fault.evidence.add(inquiry.evidence);
            self.result.faults.push(fault);
        } else if !self.is_loaded_by_its_user() {
            // Many packages load NVIDIA's wheels by path, which no ELF file shows. Frameworks all do.
            let mut fault = self.not_found(need, Some(library));
            fault.finding.severity = Severity::Warning;
            fault.finding.excuse = None;
            self.result.faults.push(fault);
        }
    }

    /// A framework has loaded what its extensions need. A vendor's library is judged as part of whatever opens it.
    fn is_loaded_by_its_user(&self) -> bool {
        let root = self.loading.root;
        self.stack.as_owner(root.package).is_some() || !self.stack.frameworks_for(root).is_empty()
    }

    /// The loader takes a library from the machine, though its own project is in the stack.
    fn note_shadowed(&mut self, need: &LibraryNeed, path: &str) {
        let stack = self.stack;
        let Some(owner) = stack
            .context
            .knowledge
            .projects
            .owner_of_soname(&need.soname)
        else {
            return;
        };
        let mut providers = stack.providers(owner).into_iter();
        if let Some(provider) = providers.find(|id| stack.offer(*id, &need.soname).is_some()) {
            let problem = Problem::Shadowed {
                by: path.to_owned(),
                provider: stack.packages[provider].party(),
            };
            let mut fault = self.unsupplied(need, problem);
            fault.finding.severity = Severity::Warning;
            self.result.faults.push(fault);
        }
    }

    fn judge_imports(&mut self, object: ObjectId, id: LibraryId) {
        let (stack, loading) = (self.stack, self.loading);
        let mut by_source: BTreeMap<Source, Vec<&Import>> = BTreeMap::new();
        for import in loading.unbound(stack, object) {
            by_source
                .entry(source(stack, loading, object, import))
                .or_default()
                .push(import);
        }
        // What goes unchecked in a dependency is told when that is judged.
        let is_own = id.package == loading.root.package;
        for (source, imports) in by_source {
            match source {
                Source::MissingLibrary => {}
                Source::Host | Source::Sibling | Source::AbsentOwner(_) if !is_own => {}
                Source::Host => self.leave_to_host(object, id, &imports),
                Source::Sibling => self.result.left_to_sibling += imports.len(),
                Source::AbsentOwner(owner) => self.result.dormant_without = Some(owner),
                Source::Unread => self.result.uses_unread = true,
                Source::Driver => self.judge_driver(object, id, &imports),
                Source::OtherPython(having) => {
                    let (symbol, python) = (imports[0].name.clone(), stack.context.target.python);
                    self.fail(
                        object,
                        id,
                        Problem::NotInPython {
                            symbol,
                            python,
                            having: having.iter().map(ToString::to_string).collect(),
                        },
                    );
                }
                Source::Package(_) | Source::HostFile(_) | Source::Unknown => {
                    self.miss(object, id, &imports, source)
                }
            }
        }
    }

    fn miss(&mut self, object: ObjectId, id: LibraryId, imports: &[&Import], source: Source) {
        let (stack, loading) = (self.stack, self.loading);
        let version = loading
            .process
            .object(object)
            .library
            .version_of(imports[0]);
        let symbol = Symbol {
            name: imports[0].name.clone(),
            version: version.map(|need| (need.file.clone(), need.name.clone())),
        };
        let mut inquiry = self.inquire(object, Some(&Missing::Symbol(symbol.clone())));
        inquiry.why_undefined(loading, &symbol);
        let provider = if let Source::Package(provider) = source {
            Some(provider)
        } else {
            None
        };
        // Without an owner, any package that is not a known provider may be the one that had it.
        let is_ownerless = version.is_none()
            && stack
                .context
                .knowledge
                .projects
                .owner_of_symbol(&symbol.name)
                .is_none();
        let strangers = loading
            .other_packages()
            .filter(|other| is_ownerless && stack.as_owner(*other).is_none());
        provider
            .into_iter()
            .chain(strangers)
            .for_each(|suspect| inquiry.suspect(suspect));
        let excuse = provider.and_then(|provider| voucher(stack, id, provider, &mut inquiry));
        let mut fault = failure(
            stack,
            [id, loading.root],
            self.missing(object, imports, source),
            inquiry,
        );
        excuse
            .into_iter()
            .for_each(|excuse| fault.finding.excuse_with(excuse));
        self.result.faults.push(fault);
    }

    fn missing(&self, object: ObjectId, imports: &[&Import], source: Source) -> Problem {
        let process = &self.loading.process;
        let mut missing = MissingSymbol {
            name: imports[0].name.clone(),
            version: process
                .object(object)
                .library
                .version_of(imports[0])
                .map(|need| need.name.clone()),
            others: imports[1..]
                .iter()
                .map(|import| import.name.clone())
                .collect(),
            ..MissingSymbol::default()
        };
        match source {
            Source::Package(id) => {
                missing.provider = Some(self.stack.packages[id].party());
                missing.searched = self.stack.analysis(id).map(|wheel| wheel.facts().clone());
            }
            Source::HostFile(file) => {
                missing.lacking_in(&process.object(file).path, &process.object(file).library)
            }
            _ => {}
        }
        Problem::Symbol(missing)
    }

    /// An unrelated package may ship the host library, and is then the likely one to be loaded. It must
    /// not change a verdict, so what it lacks is only a warning.
    fn leave_to_host(&mut self, object: ObjectId, id: LibraryId, imports: &[&Import]) {
        let (stack, loading) = (self.stack, self.loading);
        self.result.left_to_host += imports.len();
        let Some(shipped) = loading
            .host_sonames()
            .find_map(|soname| stack.any_offer(soname))
        else {
            return;
        };
        let may_have = |soname: &str, import: &Import| match stack.any_offer(soname) {
            Some(file) => stack.wheel(file).facts().defines(&import.name, None),
            None => stack
                .context
                .knowledge
                .system
                .may_export(soname, &import.name),
        };
        let is_lacking = |import: &&Import| {
            loading
                .host_sonames()
                .all(|soname| !may_have(soname, import))
        };
        let lacking: Vec<&Import> = imports.iter().copied().filter(is_lacking).collect();
        if !lacking.is_empty() {
            let problem = self.missing(object, &lacking, Source::Package(shipped.package));
            self.fail(object, id, problem)
                .finding
                .excuse_with(Excuse::Undeclared);
        }
    }

    fn judge_driver(&mut self, object: ObjectId, id: LibraryId, imports: &[&Import]) {
        let context = self.stack.context;
        let added = |import: &&Import| {
            Some((
                Driver(context.knowledge.system.driver_that_added(&import.name)?),
                import.name.clone(),
            ))
        };
        let Some((needed, symbol)) = imports.iter().filter_map(added).max() else {
            return;
        };
        self.result.oldest_driver = self.result.oldest_driver.max(Some(needed));
        if let Some(available) = context
            .target
            .driver
            .filter(|available| *available < needed)
        {
            self.fail(
                object,
                id,
                Problem::DriverTooOld {
                    symbol,
                    needed,
                    available,
                },
            );
        }
    }

    fn judge_system(&mut self, object: ObjectId, id: LibraryId) {
        let (loading, available) = (self.loading, &self.stack.context.target.system);
        let library = &loading.process.object(object).library;
        let is_from_system = |file: &str| {
            loading.needs.iter().any(|need| {
                need.object == object && need.soname == file && need.supply == Supply::System
            })
        };
        if let Some(problem) = too_new_for(available, library, is_from_system) {
            self.fail(object, id, problem);
        }
        if library.wants_executable_stack
            && available.glibc_minor >= GLIBC_WITHOUT_EXECUTABLE_STACKS
        {
            self.fail(
                object,
                id,
                Problem::ExecutableStack {
                    glibc_minor: available.glibc_minor,
                },
            );
        }
    }
}

/// The newest version of a system library that `library` needs, if the target falls short of it.
pub fn too_new_for(
    system: &SystemVersions,
    library: &Library,
    is_from_system: impl Fn(&str) -> bool,
) -> Option<Problem> {
    let strong = library.version_needs.iter().filter(|need| !need.is_weak);
    let too_new = strong.filter_map(|need| Some((need, system.falls_short_of(&need.name)?)));
    let newest = too_new
        .filter(|(need, _)| is_from_system(&need.file))
        .max_by_key(|(need, _)| (need.name.starts_with("GLIBC_"), text::numbers(&need.name)));
    newest.map(|(need, available)| Problem::SystemTooOld {
        needed: need.name.clone(),
        available,
    })
}
