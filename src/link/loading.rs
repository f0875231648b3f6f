//! Loads one library on paper, and finds what would go wrong.

use std::collections::BTreeMap;

use super::alternatives::Group;
use super::layout::{Binding, Id, Layout};
use super::symbols::{Provider, Symbols, Unbound};
use super::{Excuse, Finding, MissingSymbol, Package, Problem, Severity};
use crate::base::pep::package_name;
use crate::base::text;
use crate::model::facts::Import;
use crate::model::knowledge::{self, Owner, projects};
use crate::model::target::{CudaConstraint, Driver};

/// From this release on, `dlopen` refuses a library that wants an executable stack.
const GLIBC_WITHOUT_EXECUTABLE_STACKS: u16 = 41;

/// What happens when one library is loaded.
pub struct Loading<'a> {
    pub root: Id,
    pub findings: Vec<Finding>,
    /// Each need on the way, with the library that has it.
    pub needs: Vec<(Id, &'a str, Binding)>,
    /// The imports of the root's own wheel that only a host library could define, each with its library.
    pub left_to_host: Vec<(Id, &'a Import)>,
    pub oldest_driver: Option<Driver>,
}

impl Loading<'_> {
    pub fn new(root: Id) -> Self {
        Self { root, findings: Vec::new(), needs: Vec::new(), left_to_host: Vec::new(), oldest_driver: None }
    }

    /// An absent project is no reason to pass a library over: it will be added.
    pub fn fails(&self) -> bool {
        self.findings.iter().any(|finding| {
            finding.severity == Severity::Failure && !matches!(finding.problem, Problem::NeedsProject { .. })
        })
    }

    pub fn unmet(&self) -> impl Iterator<Item = &str> {
        self.needs.iter().filter(|(_, _, binding)| *binding == Binding::Host).map(|(_, soname, _)| *soname)
    }
}

pub struct Loader<'a> {
    layout: &'a Layout<'a>,
    symbols: Symbols<'a>,
    pub is_all_read: bool,
}

impl<'a> Loader<'a> {
    pub fn new(layout: &'a Layout<'a>) -> Self {
        Self {
            layout,
            symbols: Symbols::new(layout),
            is_all_read: layout.packages.iter().all(|package| package.analysis.is_some()),
        }
    }

    /// Extension modules count, and libraries that use another wheel, unless they are dormant.
    pub fn counts(&self, id: Id) -> bool {
        let (layout, object) = (self.layout, &self.layout.wheel(id).objects[id.object]);
        let is_absent = |owner: &Owner| {
            layout.packages_of(*owner).is_empty()
                && object.external.iter().all(|soname| projects().owner_of_soname(soname) != Some(*owner))
        };
        let uses_other_wheel = || {
            !object.external.is_empty()
                && layout.closure(id).iter().any(|other| other.package != id.package && !layout.is_host(*other))
        };
        let is_unplugged = object.is_plugin && object.frameworks().any(|name| layout.position(name).is_none());
        !is_unplugged && !object.owners.iter().any(is_absent) && (object.is_entry() || uses_other_wheel())
    }

    pub fn load(&self, root: Id) -> Loading<'a> {
        let layout = self.layout;
        let mut loading = Loading::new(root);
        for &id in layout.closure(root).iter().filter(|id| !layout.is_host(**id)) {
            loading.needs.extend(layout.needs(id).iter().map(|(soname, binding)| (id, *soname, *binding)));
            self.check_symbols(id, &mut loading);
            self.check_system(id, &mut loading);
        }
        let dlopens = layout.wheel(root).objects[root.object]
            .dlopens
            .iter()
            .filter(|_| layout.context.target.cuda != CudaConstraint::NoCuda);
        loading.needs.extend(dlopens.map(|soname| (root, *soname, layout.bind(root, soname))));
        let about_needs: Vec<Finding> = loading
            .needs
            .iter()
            .filter_map(|(id, soname, binding)| self.check_need(root, *id, soname, *binding))
            .collect();
        loading.findings.extend(about_needs);
        loading
    }

    fn check_need(&self, root: Id, id: Id, soname: &str, binding: Binding) -> Option<Finding> {
        let layout = self.layout;
        let on_machine = layout.context.machine.is_some();
        let owned = soname.to_owned();
        let mut finding = match binding {
            Binding::NotShipped { package } => self.failure(
                root,
                id,
                Problem::NotShipped { soname: owned, provider: layout.packages[package].party() },
                [package],
            ),
            // A package that is not read yet may carry a CUDA library.
            Binding::ProjectAbsent(owner) if self.is_all_read || matches!(owner, Owner::Framework(_)) => {
                let project =
                    package_name(&owner.project(projects().cuda_major_of(soname).or(layout.context.cuda_major))?)
                        .ok()?;
                self.failure(root, id, Problem::NeedsProject { soname: owned, project }, [])
            }
            Binding::Host if on_machine => {
                self.failure(root, id, Problem::NotOnMachine { soname: owned, installed_at: None }, [])
            }
            Binding::Offered(file) if on_machine => {
                // Many packages load NVIDIA's wheels by path, which no ELF file shows.
                let problem = Problem::NotOnMachine { soname: owned, installed_at: Some(layout.path(file).to_owned()) };
                let is_preloaded = layout.loaded_for(root.package).next().is_some();
                return (!is_preloaded)
                    .then(|| Finding { severity: Severity::Warning, ..self.failure(root, id, problem, []) });
            }
            Binding::Found(file) if layout.is_host(file) => {
                let provider = layout
                    .packages_of(projects().owner_of_soname(soname)?)
                    .into_iter()
                    .find(|at| layout.packages[*at].analysis.is_some_and(|wheel| wheel.offers(soname).is_some()))?;
                let problem =
                    Problem::Shadowed { by: layout.path(file).to_owned(), provider: layout.packages[provider].party() };
                Finding { severity: Severity::Warning, ..self.failure(root, id, problem, []) }
            }
            _ => return None,
        };
        // On a real machine, a library that is opened only on first GPU use does not break an import.
        if on_machine && !layout.library(id).needed.iter().any(|needed| needed == soname) {
            finding.excuse_with(Excuse::Optional);
        }
        Some(finding)
    }

    fn check_symbols(&self, id: Id, loading: &mut Loading<'a>) {
        let (layout, root) = (self.layout, loading.root);
        let mut by_provider: BTreeMap<_, Vec<&Import>> = BTreeMap::new();
        let (mut newest_driver_function, mut not_in_python) = (None, None);
        for unbound in self.symbols.unbound(root, id) {
            match unbound {
                Unbound::Missing { import, provider } => by_provider.entry(provider).or_default().push(import),
                Unbound::Driver(import) => {
                    newest_driver_function = newest_driver_function
                        .max(knowledge::driver_that_added(&import.name).map(|driver| (Driver(driver), &import.name)))
                }
                Unbound::Interpreter(import, having) => not_in_python = not_in_python.or(Some((import, having))),
                Unbound::LeftToHost(import) if id.package == root.package => loading.left_to_host.push((id, import)),
                Unbound::LeftToHost(_) => {}
            }
        }
        if let Some((import, having)) = not_in_python {
            let problem =
                Problem::NotInPython { symbol: import.name.clone(), python: layout.context.target.python, having };
            loading.findings.push(self.failure(root, id, problem, []));
        }
        if let Some((needed, symbol)) = newest_driver_function {
            loading.oldest_driver = loading.oldest_driver.max(Some(needed));
            if let Some(available) = layout.context.target.driver.filter(|available| *available < needed) {
                loading.findings.push(self.failure(
                    root,
                    id,
                    Problem::DriverTooOld { symbol: symbol.clone(), needed, available },
                    [],
                ));
            }
        }
        for (provider, imports) in by_provider {
            let package = provider.and_then(Provider::package);
            let suspects = self.symbols.possible_suppliers(root, id, imports[0]).into_iter().chain(package);
            let mut finding = self.failure(root, id, self.missing(id, &imports, provider), suspects);
            if let Some(voucher) = package.and_then(|provider| self.voucher(id, provider)) {
                finding.excuse_with(Excuse::Vouched { by: voucher.party() });
            }
            loading.findings.push(finding);
        }
    }

    fn missing(&self, id: Id, imports: &[&Import], provider: Option<Provider>) -> Problem {
        let (layout, package) = (self.layout, provider.and_then(Provider::package));
        let host_file = if let Some(Provider::HostFile(file)) = provider { Some(file) } else { None };
        Problem::Symbol(MissingSymbol {
            name: imports[0].name.clone(),
            version: layout.library(id).version_of(imports[0]).map(|need| need.name.clone()),
            provider: package.map(|at| layout.packages[at].party()),
            host_file: host_file.map(|file| layout.path(file).to_owned()),
            searched: package
                .and_then(|at| layout.packages[at].analysis)
                .or(host_file.map(|file| layout.wheel(file)))
                .map(|wheel| wheel.facts.clone()),
            defined_in: None,
            others: imports[1..].iter().map(|import| import.name.clone()).collect(),
        })
    }

    /// A package that nothing relates to the root's may ship its host library, and is then the likely one
    /// to be loaded. An unrelated package must not change a verdict, so what it lacks is only a warning.
    pub fn check_undeclared(&self, loading: &Loading<'a>) -> Option<Finding> {
        let layout = self.layout;
        let shipped: Vec<Id> = loading.unmet().filter_map(|soname| layout.any_offer(soname)).collect();
        let provider = shipped.first()?.package;
        let is_out_of_reach = |import: &Import| {
            loading.unmet().all(|soname| match layout.any_offer(soname) {
                Some(file) => !layout.wheel(file).defines(&import.name, None),
                None => !knowledge::system().may_export(soname, &import.name),
            })
        };
        let lacking: Vec<_> = loading.left_to_host.iter().filter(|(_, import)| is_out_of_reach(import)).collect();
        let id = lacking.first()?.0;
        let imports: Vec<&Import> = lacking.iter().filter(|(of, _)| *of == id).map(|(_, import)| *import).collect();
        let mut finding =
            self.failure(loading.root, id, self.missing(id, &imports, Some(Provider::Package(provider))), []);
        finding.excuse_with(Excuse::Undeclared);
        Some(finding)
    }

    /// A package that pins both sides has been tried with them. For a library that is one build among
    /// several, it is enough to pin the provider and to bring the wheel in: the rest get by without it.
    fn voucher(&self, id: Id, provider: usize) -> Option<&'a Package<'a>> {
        let packages = self.layout.packages;
        let pins =
            |voucher: usize, at: usize| packages[voucher].requires.iter().any(|wanted| wanted.pins(packages[at].name));
        let is_alternative = self.layout.wheel(id).are_alternatives(id.object, id.object);
        let brings_it = |voucher| is_alternative && self.layout.related(voucher).contains(&id.package);
        let vouches = |voucher: &usize| pins(*voucher, provider) && (pins(*voucher, id.package) || brings_it(*voucher));
        (0..packages.len()).filter(|_| provider != id.package).find(vouches).map(|at| &packages[at])
    }

    fn check_system(&self, id: Id, loading: &mut Loading<'a>) {
        let (library, available) = (self.layout.library(id), &self.layout.context.target.system);
        let from_system = |file: &str| {
            self.layout.needs(id).iter().any(|(soname, binding)| *soname == file && *binding == Binding::System)
        };
        let too_new = library
            .version_needs
            .iter()
            .filter(|need| !need.is_weak && from_system(&need.file))
            .filter_map(|need| Some((need, available.falls_short_of(&need.name)?)));
        if let Some((need, available)) =
            too_new.max_by_key(|(need, _)| (need.name.starts_with("GLIBC_"), text::numbers(&need.name)))
        {
            loading.findings.push(self.failure(
                loading.root,
                id,
                Problem::SystemTooOld { needed: need.name.clone(), available },
                [],
            ));
        }
        if library.wants_executable_stack && available.glibc_minor >= GLIBC_WITHOUT_EXECUTABLE_STACKS {
            loading.findings.push(self.failure(
                loading.root,
                id,
                Problem::ExecutableStack { glibc_minor: available.glibc_minor },
                [],
            ));
        }
    }

    /// A failure of `id` when `root` is loaded, unless a waiver covers either.
    pub fn failure(&self, root: Id, id: Id, problem: Problem, suspects: impl IntoIterator<Item = usize>) -> Finding {
        let layout = self.layout;
        let mut finding =
            Finding::new(Severity::Failure, layout.packages[id.package].party(), layout.path(id), problem);
        // A library that its own wheel never loads fails only because `root` does load it.
        let is_reached_anyway = || {
            layout.wheel(id).groups.iter().filter_map(Group::only_choice).any(|object| {
                layout.wheel(id).objects[object].reach.contains(&id.object) && self.counts(Id { object, ..id })
            })
        };
        let loader = (root.package != id.package && !is_reached_anyway()).then_some(root.package);
        finding.suspects = suspects
            .into_iter()
            .chain(loader)
            .filter(|at| *at != id.package)
            .map(|at| layout.packages[at].name.clone())
            .collect();
        if let Some(waiver) = [id, root].into_iter().find_map(|id| layout.wheel(id).waiver(layout.path(id))) {
            finding.excuse_with(Excuse::Waived { reason: waiver.reason.clone() });
        }
        finding
    }
}
