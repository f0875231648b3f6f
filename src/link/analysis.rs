//! What can be said about one wheel for a target, whatever else is installed.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use super::alternatives::{self, Group};
use super::cuda::CudaNeed;
use super::layout::{normalize, search_folders};
use super::vendored;
use crate::base::pep::{PackageName, Version};
use crate::base::text;
use crate::model::facts::{Import, Library, SymbolKey, WheelFacts};
use crate::model::knowledge::{Owner, projects, system};
use crate::model::target::{Arch, Target};
use crate::model::waiver::Waiver;

#[derive(Default)]
pub struct Analysis {
    pub facts: Arc<WheelFacts>,
    /// One for each of `facts.libraries`.
    pub(super) objects: Vec<Object>,
    /// What the wheel might load itself. One member of each group must link; most groups have just one.
    pub(super) groups: Vec<Group>,
    pub cuda: Option<CudaNeed>,
    by_name: HashMap<String, Vec<usize>>,
    by_exports: Vec<usize>,
    waivers: Vec<Waiver>,
}

#[derive(Default)]
pub(super) struct Object {
    /// For another CPU, Python or accelerator, or otherwise never of use.
    pub is_foreign: bool,
    pub is_extension: bool,
    /// It extends a framework, in a wheel whose Python modules all do without one.
    pub is_plugin: bool,
    /// Itself, and all that it needs within the wheel.
    pub reach: Vec<usize>,
    /// The sonames that those need from outside the wheel, apart from system libraries.
    pub external: BTreeSet<String>,
    /// The owners of symbols that those import, and that the wheel does not define.
    pub owners: Vec<Owner>,
    pub dlopens: Vec<&'static str>,
    /// The CUDA library that it needs, and the major if the soname tells.
    pub cuda: Option<(String, Option<u32>)>,
    /// Kept, since most of a link check's lookups find a wheel's own symbols.
    outward_imports: OnceLock<Vec<usize>>,
}

impl Object {
    /// The frameworks whose libraries or symbols it uses, some more than once.
    pub fn frameworks(&self) -> impl Iterator<Item = &'static str> + '_ {
        let owners = self.external.iter().filter_map(|soname| projects().owner_of_soname(soname));
        owners.chain(self.owners.iter().copied()).filter_map(|owner| match owner {
            Owner::Framework(framework) => Some(framework.project.as_str()),
            Owner::Cuda(_) => None,
        })
    }

    /// Whether it is checked even if no other package turns out to provide what it needs.
    pub fn is_entry(&self) -> bool {
        self.is_extension
            || !self.owners.is_empty()
            || !self.dlopens.is_empty()
            || self.external.iter().any(|soname| projects().owner_of_soname(soname).is_some())
    }
}

impl Analysis {
    pub fn new(
        facts: Arc<WheelFacts>,
        name: &PackageName,
        version: &Version,
        target: &Target,
        waivers: &[Waiver],
    ) -> Self {
        let mut analysis = Self::of_host(facts.clone());
        analysis.waivers = waivers.iter().filter(|waiver| waiver.package == *name).cloned().collect();
        let dlopens = projects().dlopened_by(name.as_str(), &version.to_string());
        for (object, file) in analysis.objects.iter_mut().zip(&facts.libraries) {
            let file_name = text::file_name(&file.path);
            let for_python = python_tag_fits(file_name, target);
            object.is_foreign = Arch::from_elf_machine(file.library.machine) != Some(target.arch)
                || for_python == Some(false)
                || file.path.contains("/stubs/")
                || projects().is_dispensable(file_name);
            let init = SymbolKey::new(format!("PyInit_{}", text::stem(file_name)));
            object.is_extension = for_python == Some(true) || file.library.exports.defines(init, None);
            object.dlopens = dlopens
                .iter()
                .filter(|(opener, _)| *opener == text::stem(file_name))
                .map(|(_, soname)| *soname)
                .collect();
        }
        for at in alternatives::for_other_pythons(&analysis, &target.python.series()) {
            analysis.objects[at].is_foreign = true;
        }
        analysis.by_exports = analysis.usable().collect();
        analysis.by_exports.sort_by_key(|at| std::cmp::Reverse(facts.libraries[*at].library.exports.count()));
        analysis.trace(projects().framework(name.as_str()).is_some());
        analysis.mark_plugins();
        analysis.groups = alternatives::groups(&analysis);
        analysis.cuda = CudaNeed::of(&analysis);
        analysis
    }

    /// Libraries that only provide, and are not checked themselves.
    pub fn of_host(facts: Arc<WheelFacts>) -> Self {
        let mut by_name: HashMap<String, Vec<usize>> = HashMap::new();
        for (at, file) in facts.libraries.iter().enumerate() {
            let name = text::file_name(&file.path);
            // `libx.so.1.2` answers to `libx.so.1` once it is loaded. A renamed vendored copy does not count.
            let soname = file.library.soname.as_deref().filter(|soname| *soname != name && name.starts_with(soname));
            for name in [Some(name), soname].into_iter().flatten() {
                by_name.entry(name.to_owned()).or_default().push(at);
            }
        }
        Self { objects: facts.libraries.iter().map(|_| Object::default()).collect(), facts, by_name, ..Self::default() }
    }

    /// Follows each library's needs within the wheel.
    fn trace(&mut self, is_framework: bool) {
        let all = 0..self.objects.len();
        let direct: Vec<Vec<(&String, Option<usize>)>> = all
            .clone()
            .map(|at| self.library(at).needed.iter().map(|soname| (soname, self.find(soname, at))).collect())
            .collect();
        let owners: Vec<Vec<Owner>> = all.clone().map(|at| self.foreign_owners(at, is_framework)).collect();
        let trace = |at: usize| {
            let (mut reach, mut next) = (vec![at], 0);
            while let Some(&current) = reach.get(next) {
                for found in direct[current].iter().filter_map(|(_, found)| *found) {
                    if !reach.contains(&found) {
                        reach.push(found);
                    }
                }
                next += 1;
            }
            let needs = || reach.iter().flat_map(|at| &direct[*at]);
            let external: BTreeSet<String> = needs()
                .filter(|(soname, found)| found.is_none() && !system().is_system_library(soname))
                .map(|(soname, _)| (*soname).clone())
                .collect();
            // A vendored runtime serves its wheel alone, but a framework's sets the CUDA of all that links to it.
            let vendored = needs()
                .filter(|(_, found)| found.is_some() && is_framework)
                .map(|(soname, _)| vendored::original_name(soname).unwrap_or((*soname).clone()));
            let cuda_libraries = external
                .iter()
                .cloned()
                .chain(vendored)
                .filter(|soname| matches!(projects().owner_of_soname(soname), Some(Owner::Cuda(_))));
            let cuda = cuda_libraries
                .map(|soname| (projects().cuda_major_of(&soname), soname))
                .max_by_key(|(major, soname)| (*major, soname.starts_with("libcudart")));
            let is_vendored = |owner: &Owner| {
                needs().any(|(soname, found)| found.is_some() && projects().owner_of_soname(soname) == Some(*owner))
            };
            let owners = reach.iter().flat_map(|at| owners[*at].clone()).filter(|owner| !is_vendored(owner)).collect();
            (reach, external, owners, cuda.map(|(major, soname)| (soname, major)))
        };
        let traced: Vec<_> = all.map(trace).collect();
        for (object, traced) in self.objects.iter_mut().zip(traced) {
            (object.reach, object.external, object.owners, object.cuda) = traced;
            object.is_foreign |= object.external.iter().any(|soname| system().is_for_other_accelerator(soname));
        }
    }

    fn mark_plugins(&mut self) {
        let usable: Vec<usize> = self.usable().collect();
        let is_core = |at: &&usize| self.objects[**at].is_extension || projects().is_main_library(self.path(**at));
        let core: Vec<&Object> = usable.iter().filter(is_core).map(|at| &self.objects[*at]).collect();
        if !core.is_empty() && core.iter().all(|object| object.frameworks().next().is_none()) {
            self.objects.iter_mut().for_each(|object| object.is_plugin = object.frameworks().count() > 0);
        }
    }

    fn foreign_owners(&self, at: usize, is_framework: bool) -> Vec<Owner> {
        let mut owners: Vec<Owner> = Vec::new();
        for import in self.library(at).strong_imports().filter(|import| import.version.is_none() && !is_framework) {
            if let Some(owner) = projects().owner_of_symbol(&import.name)
                && !owners.contains(&owner)
                && !self.defines(&import.name, None)
            {
                owners.push(owner);
            }
        }
        owners
    }

    pub(super) fn library(&self, at: usize) -> &Library {
        &self.facts.libraries[at].library
    }

    pub(super) fn path(&self, at: usize) -> &str {
        &self.facts.libraries[at].path
    }

    pub(super) fn usable(&self) -> impl Iterator<Item = usize> {
        (0..self.objects.len()).filter(|at| !self.objects[*at].is_foreign)
    }

    /// The usable libraries, in the order that finds a symbol soonest.
    pub(super) fn most_exporting_first(&self) -> impl Iterator<Item = usize> {
        self.by_exports.iter().copied()
    }

    fn named(&self, soname: &str) -> impl Iterator<Item = usize> {
        self.by_name
            .get(text::file_name(soname))
            .into_iter()
            .flatten()
            .copied()
            .filter(|at| !self.objects[*at].is_foreign)
    }

    /// The wheel's own copy of a library that `from` needs: the one on its search path, else the nearest.
    pub(super) fn find(&self, soname: &str, from: usize) -> Option<usize> {
        let mut copies = self.named(soname).peekable();
        copies.peek()?;
        let (library, path) = (self.library(from), self.path(from));
        let searched = search_folders(library.runpath.iter().chain(&library.rpath), &format!("/{path}"));
        copies.min_by_key(|at| {
            let on_path =
                searched.iter().position(|folder| *folder == normalize(&format!("/{}", text::folder(self.path(*at)))));
            let shared = self.path(*at).bytes().zip(path.bytes()).take_while(|(a, b)| a == b).count();
            (on_path.unwrap_or(usize::MAX), std::cmp::Reverse(shared))
        })
    }

    /// The copy that other wheels can use. Those in `x.libs/` serve this wheel alone.
    pub fn offers(&self, soname: &str) -> Option<usize> {
        self.named(soname).find(|at| !text::folder(self.path(*at)).ends_with(".libs"))
    }

    pub fn has_code(&self) -> bool {
        !self.facts.libraries.is_empty()
    }

    pub fn ships(&self, soname: &str) -> bool {
        self.named(soname).next().is_some()
    }

    /// Whether it offers `libarrow.so.2100`, say, where `libarrow.so.1900` is wanted.
    pub(super) fn offers_other_number(&self, soname: &str) -> bool {
        let library = |name: &'_ str| name.split_once(".so.").map(|(library, _)| library.to_owned());
        library(soname).is_some_and(|wanted| {
            self.by_name.keys().any(|name| {
                name.starts_with(&wanted) && library(name).as_ref() == Some(&wanted) && self.offers(name).is_some()
            })
        })
    }

    pub fn defines(&self, symbol: &str, version: Option<&str>) -> bool {
        let key = SymbolKey::new(symbol);
        self.most_exporting_first().any(|at| self.library(at).exports.defines(key, version))
    }

    /// A library's imports, less those that bind the same in every stack.
    pub(super) fn outward_imports(&self, at: usize) -> impl Iterator<Item = &Import> {
        let imports = &self.library(at).imports;
        let is_settled = |import: &Import| {
            let key = SymbolKey::new(&import.name);
            let defines =
                |other: usize| self.library(other).exports.defines(key, None) && !self.are_alternatives(at, other);
            import.is_weak || self.most_exporting_first().any(defines)
        };
        let is_outward = |position: &usize| imports[*position].version.is_some() || !is_settled(&imports[*position]);
        let positions =
            self.objects[at].outward_imports.get_or_init(|| (0..imports.len()).filter(is_outward).collect());
        positions.iter().map(|position| &imports[*position])
    }

    pub(super) fn are_alternatives(&self, a: usize, b: usize) -> bool {
        self.groups
            .iter()
            .any(|group| group.members.len() > 1 && group.members.contains(&a) && group.members.contains(&b))
    }

    pub(super) fn waiver(&self, path: &str) -> Option<&Waiver> {
        self.waivers.iter().find(|waiver| waiver.files.matches(path))
    }

    /// Every soname that the wheel may need from outside.
    pub fn external(&self) -> BTreeSet<&str> {
        self.usable().flat_map(|at| &self.objects[at].external).map(String::as_str).collect()
    }

    /// The libraries that must link in every stack that has `partner`.
    fn certainly_checked(&self, partner: Option<&PackageName>) -> impl Iterator<Item = usize> {
        let has_one_cuda =
            self.cuda.as_ref().is_none_or(|need| need.majors.as_ref().is_none_or(|majors| majors.len() == 1));
        let is_certain = move |at: &usize| {
            let object = &self.objects[*at];
            let is_present = |owner: &Owner| {
                partner.is_some_and(|partner| owner.is(partner.as_str()))
                    || object.external.iter().any(|soname| projects().owner_of_soname(soname) == Some(*owner))
            };
            object.is_entry()
                && (!object.is_plugin || partner.is_some())
                && object.owners.iter().all(is_present)
                && self.waiver(self.path(*at)).is_none()
                && (has_one_cuda || object.cuda.is_none())
        };
        let roots = self.groups.iter().filter_map(Group::only_choice).filter(is_certain);
        roots
            .flat_map(|root| self.objects[root].reach.iter().copied())
            .filter(|at| self.waiver(self.path(*at)).is_none())
    }

    pub fn certainly_imports(&self, symbol: &str, version: Option<&str>, partner: Option<&PackageName>) -> bool {
        let imports = |library: &Library| {
            library.strong_imports().any(|import| {
                import.name == symbol && library.version_of(import).map(|need| need.name.as_str()) == version
            })
        };
        self.certainly_checked(partner).any(|at| imports(self.library(at))) && !self.defines(symbol, version)
    }

    pub fn certainly_needs(&self, soname: &str, partner: Option<&PackageName>) -> bool {
        self.certainly_checked(partner).any(|at| self.objects[at].external.contains(soname))
    }
}

/// Whether a module's ABI tag is the target's. `None` if the name has no tag.
fn python_tag_fits(file_name: &str, target: &Target) -> Option<bool> {
    let tag = file_name.strip_suffix(".so")?.rsplit_once('.')?.1;
    match tag.strip_prefix("cpython-") {
        Some(rest) => Some(
            rest.split('-').next().map(|abi| abi.trim_end_matches('m'))
                == Some(&target.python.series().replace('.', ""))
                && !rest.ends_with("musl"),
        ),
        None if tag == "abi3" => Some(!target.python.free_threaded),
        None => (tag.starts_with("pypy") || tag.starts_with("graalpy")).then_some(false),
    }
}
