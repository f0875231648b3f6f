//! Looks up each import in the scope that the rules give it.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

use super::layout::{Binding, Id, Layout};
use crate::base::text;
use crate::model::facts::{Import, SymbolKey};
use crate::model::knowledge::{self, Owner, projects, python};

/// An import that nothing in the stack defines.
pub enum Unbound<'a> {
    Missing {
        import: &'a Import,
        provider: Option<Provider>,
    },
    Driver(&'a Import),
    /// Only these other series of Python have it.
    Interpreter(&'a Import, &'static [&'static str]),
    LeftToHost(&'a Import),
}

/// Who should define an import.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Provider {
    Package(usize),
    HostFile(Id),
}

impl Provider {
    pub fn package(self) -> Option<usize> {
        if let Self::Package(at) = self { Some(at) } else { None }
    }
}

pub struct Symbols<'a> {
    layout: &'a Layout<'a>,
    python_series: String,
    /// What a library's own scope leaves open. Whoever loads it may still define these.
    open: RefCell<HashMap<Id, Rc<[&'a Import]>>>,
}

impl<'a> Symbols<'a> {
    pub fn new(layout: &'a Layout<'a>) -> Self {
        Self { layout, python_series: layout.context.target.python.series(), open: RefCell::default() }
    }

    /// The imports of `id` that stay unbound when `root` is loaded. Those that an unread or absent
    /// package could still define are left out.
    pub fn unbound(&self, root: Id, id: Id) -> Vec<Unbound<'a>> {
        let open = self
            .open
            .borrow_mut()
            .entry(id)
            .or_insert_with(|| self.library_imports(id).filter(|import| !self.is_bound(id, id, import)).collect())
            .clone();
        open.iter()
            .filter(|import| root == id || !self.is_bound(root, id, import))
            .filter_map(|import| self.classify(root, id, import))
            .collect()
    }

    /// Weak imports never fail, but the version that one names must exist.
    fn library_imports(&self, id: Id) -> impl Iterator<Item = &'a Import> {
        // What the wheel itself defines is settled, unless the machine's copy is loaded in its place.
        let is_shadowed = !self.layout.shadowed(id).is_empty();
        let all = is_shadowed.then(|| self.layout.library(id).imports.iter());
        let outward = (!is_shadowed).then(|| self.layout.wheel(id).outward_imports(id.object));
        all.into_iter()
            .flatten()
            .chain(outward.into_iter().flatten())
            .filter(move |import| !import.is_weak || self.lacks_version(id, import))
    }

    fn versioned_by(&self, id: Id, import: &Import) -> Option<Binding> {
        self.layout.versioning_files(id).get(usize::from(import.version?)).copied()
    }

    fn lacks_version(&self, id: Id, import: &Import) -> bool {
        let Some(need) = self.layout.library(id).version_of(import).filter(|need| !need.is_weak) else { return false };
        self.versioned_by(id, import)
            .and_then(Binding::library)
            .is_some_and(|file| !self.layout.library(file).exports.satisfies_version(&need.name))
    }

    fn is_bound(&self, root: Id, id: Id, import: &Import) -> bool {
        let layout = self.layout;
        let version = layout.library(id).version_of(import).map(|need| need.name.as_str());
        let named_file = self.versioned_by(id, import);
        // Whatever is not at hand answers for its own versions.
        if named_file.is_some_and(|binding| binding.library().is_none()) {
            return true;
        }
        if self.lacks_version(id, import) {
            return false;
        }
        let key = SymbolKey::new(&import.name);
        let is_passed_over = |other: Id| layout.shadowed(root).iter().any(|(copy, _)| *copy == other);
        let defines = |other: Id| layout.library(other).exports.defines(key, version) && !is_passed_over(other);
        let whole = |package: usize| {
            let wheel = layout.packages.get(package).and_then(|found| found.analysis);
            wheel
                .into_iter()
                .flat_map(move |wheel| wheel.most_exporting_first().map(move |object| Id { package, object }))
        };
        let named_file = named_file.and_then(Binding::library);
        if named_file.is_some_and(defines) {
            return true;
        }
        let owner = version.is_none().then(|| projects().owner_of_symbol(&import.name)).flatten();
        let in_scope = |other: &Id| {
            other.package == id.package
                || named_file.is_some_and(|file| file.package == other.package)
                || self.may_supply(other.package, owner, version.is_some())
        };
        let is_from_system = || {
            knowledge::is_system_symbol(&import.name)
                && python::only_in_others(&import.name, &self.python_series).is_none()
        };
        version.is_none() && owner.is_none() && is_from_system()
            || layout.closure(root).iter().any(|other| defines(*other) && in_scope(other))
            || owner.is_some_and(|owner| layout.packages_of(owner).into_iter().flat_map(whole).any(defines))
            || layout.preloaded().any(defines)
            || whole(root.package)
                .any(|other| defines(other) && !layout.wheel(root).are_alternatives(root.object, other.object))
    }

    /// NVIDIA's wheels never define another project's symbols. The solver's lessons rely on the same rule.
    fn may_supply(&self, package: usize, owner: Option<Owner>, is_versioned: bool) -> bool {
        let Some(name) = self.layout.packages.get(package).map(|package| package.name.as_str()) else { return true };
        owner.map_or(!is_versioned, |owner| owner.is(name)) || !projects().is_cuda_library(name)
    }

    fn classify(&self, root: Id, id: Id, import: &'a Import) -> Option<Unbound<'a>> {
        let layout = self.layout;
        let provider_of =
            |file: Id| if layout.is_host(file) { Provider::HostFile(file) } else { Provider::Package(file.package) };
        let bindings = || layout.closure(root).iter().flat_map(|loaded| layout.needs(*loaded));
        if bindings().any(|(_, binding)| *binding == Binding::Pending { is_known_provider: false }) {
            return None;
        }
        if let Some(binding) = self.versioned_by(id, import) {
            let file = binding.library()?;
            return Some(Unbound::Missing { import, provider: Some(provider_of(file)) });
        }
        let had_it = |copy: Id| layout.library(copy).exports.defines(SymbolKey::new(&import.name), None);
        if let Some((_, taken)) = layout.shadowed(root).iter().find(|(copy, _)| had_it(*copy)) {
            return Some(Unbound::Missing { import, provider: Some(provider_of(*taken)) });
        }
        if let Some(having) = python::only_in_others(&import.name, &self.python_series) {
            let brings_its_python = bindings().any(|(soname, _)| soname.starts_with("libpython"));
            return Some(if brings_its_python {
                Unbound::LeftToHost(import)
            } else {
                Unbound::Interpreter(import, having)
            });
        }
        if let Some(owner) = projects().owner_of_symbol(&import.name) {
            if bindings().any(|(soname, binding)| *binding == Binding::Host && is_named_after(&import.name, soname)) {
                return Some(Unbound::LeftToHost(import));
            }
            let of_owner = || bindings().filter(|(soname, _)| projects().owner_of_soname(soname) == Some(owner));
            let owners = layout.packages_of(owner);
            if of_owner().any(|(_, binding)| binding.library().is_none())
                || owners.iter().any(|package| layout.packages[*package].analysis.is_none())
            {
                return None;
            }
            let loaded = of_owner().find_map(|(_, binding)| binding.library()).map(provider_of);
            return Some(Unbound::Missing {
                import,
                provider: Some(loaded.or(owners.first().copied().map(Provider::Package))?),
            });
        }
        let is_driver_function =
            import.name.strip_prefix("cu").is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_uppercase()));
        if is_driver_function
            && bindings().any(|(soname, binding)| *soname == "libcuda.so.1" && *binding == Binding::Host)
        {
            return Some(Unbound::Driver(import));
        }
        if bindings().any(|(_, binding)| {
            matches!(binding, Binding::Pending { .. } | Binding::ProjectAbsent(_) | Binding::NotShipped { .. })
        }) {
            return None;
        }
        // A known provider's symbols mostly have an owner, so any other package is the likelier source.
        let elsewhere =
            layout.closure(id).iter().filter(|other| other.package != id.package && !layout.is_host(**other));
        let is_suspect = |other: &Id| !projects().is_provider(layout.packages[other.package].name.as_str());
        let likeliest = elsewhere.min_by_key(|other| !is_suspect(other));
        let may_have_it =
            |soname| !likeliest.is_some_and(is_suspect) || knowledge::system().may_export(soname, &import.name);
        if bindings().any(|(soname, binding)| *binding == Binding::Host && may_have_it(soname)) {
            return Some(Unbound::LeftToHost(import));
        }
        Some(Unbound::Missing { import, provider: likeliest.copied().map(provider_of) })
    }

    /// The packages in whose other versions `import` might be found.
    pub fn possible_suppliers(&self, root: Id, id: Id, import: &Import) -> BTreeSet<usize> {
        let is_versioned = self.layout.library(id).version_of(import).is_some();
        let owner = (!is_versioned).then(|| projects().owner_of_symbol(&import.name)).flatten();
        let loaded =
            self.layout.closure(root).iter().filter(|other| !self.layout.is_host(**other)).map(|other| other.package);
        loaded
            .filter(|package| self.may_supply(*package, owner, is_versioned))
            .chain(owner.into_iter().flat_map(|owner| self.layout.packages_of(owner)))
            .collect()
    }
}

/// Whether a library that no known project has claims a part of a namespace by its name, as
/// `libnccl_ep.so.0` claims `ncclEpCombine` from NCCL.
fn is_named_after(symbol: &str, soname: &str) -> bool {
    let letters = |name: &str| name.replace(['_', '-'], "").to_lowercase();
    let name = text::stem(soname).trim_start_matches("lib");
    name.contains(['_', '-'])
        && projects().owner_of_soname(soname).is_none()
        && letters(symbol).starts_with(&letters(name))
}
