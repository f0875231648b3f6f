//! One wheel's libraries on a target, and what each needs from outside the wheel.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use fixedbitset::FixedBitSet;

use super::by_hand::{only_in_versions, opened_by_hand};
use super::vendored;
use crate::base::pep::{PackageName, Version};
use crate::base::{paths, text};
use crate::model::accelerator::RuntimeNeed;
use crate::model::facts::{Library, SymbolKey, WheelFacts};
use crate::model::family::Family;
use crate::model::knowledge::{Knowledge, Owner};
use crate::model::target::{Arch, Target};
use crate::stack::host::expand;

pub struct Contents {
    pub facts: Arc<WheelFacts>,
    /// One for each of `facts.libraries`.
    pub profiles: Vec<Profile>,
    by_name: HashMap<String, Vec<usize>>,
}

#[derive(Default)]
pub struct Profile {
    /// It is for the target's CPU and Python, and is no stub.
    is_usable: bool,
    pub is_module: bool,
    /// Itself, and all that it needs within the wheel. The rest of the profile covers all of these.
    pub reach: FixedBitSet,
    /// The sonames that it needs from outside the wheel, apart from system libraries.
    pub outside: BTreeSet<String>,
    /// The known projects whose libraries it names as needed.
    pub named_owners: BTreeSet<Owner>,
    /// Those whose symbols it imports without naming any of their libraries.
    pub unnamed_owners: BTreeSet<Owner>,
    /// The sonames that it is sure to open by hand, or to have opened for it.
    pub dlopens: Vec<String>,
    /// NVIDIA's sonames that it may open, and of which it knows no other number.
    pub may_open: Vec<String>,
    pub runtime: Option<RuntimeNeed>,
}

impl Profile {
    pub fn owners(&self) -> impl Iterator<Item = Owner> {
        self.named_owners
            .iter()
            .chain(&self.unnamed_owners)
            .copied()
    }

    pub fn frameworks(&self) -> impl Iterator<Item = Owner> {
        self.owners().filter(|owner| owner.is_framework())
    }

    /// Whether Python is taken to open it, even if no other wheel turns out to have what it needs.
    pub fn is_entry(&self) -> bool {
        self.is_module || self.owners().next().is_some() || !self.dlopens.is_empty()
    }
}

/// One library's part of a `Profile`, without what it reaches.
#[derive(Default, PartialEq)]
struct OwnNeeds {
    outside: Vec<String>,
    /// The known projects whose libraries it needs, inside the wheel or not.
    named: BTreeSet<Owner>,
    /// Those whose symbols it imports.
    used: BTreeSet<Owner>,
    /// Further sonames that tell its accelerator.
    runtimes: Vec<String>,
    dlopens: Vec<String>,
    may_open: Vec<String>,
}

/// What a wheel that does not ship a soname has in its place.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Lack {
    /// `libarrow.so.2100`, where `libarrow.so.1900` is wanted.
    OtherNumber,
    /// A private copy under another hash, just where it is looked for.
    OtherHash,
}

impl Contents {
    pub fn new(
        facts: Arc<WheelFacts>,
        (name, version): (&PackageName, &Version),
        target: &Target,
        knowledge: &Knowledge,
    ) -> Self {
        let dlopens = knowledge
            .projects
            .dlopened_by(name.as_str(), &version.to_string());
        let for_other_pythons = for_other_pythons(&facts, target, knowledge);
        let (mut profiles, mut by_name) = (Vec::new(), HashMap::<String, Vec<usize>>::new());
        for (at, file) in facts.libraries.iter().enumerate() {
            let (file_name, library) = (text::file_name(&file.path), &file.library);
            let (stem, tag_fits) = (text::stem(file_name), python_tag_fits(file_name, target));
            let is_usable = Arch::from_elf_machine(library.machine) == Some(target.arch)
                && tag_fits != Some(false)
                && !for_other_pythons.contains(&at)
                && !file.path.contains("/stubs/")
                && !knowledge.projects.is_dispensable(file_name);
            // `libx.so.1.2` answers to `libx.so.1` once it is loaded. A renamed private copy does not count.
            let soname = library
                .soname
                .as_deref()
                .filter(|soname| *soname != file_name && file_name.starts_with(soname));
            for name in soname.into_iter().chain([file_name]).filter(|_| is_usable) {
                by_name.entry(name.to_owned()).or_default().push(at);
            }
            let opened = dlopens
                .iter()
                .filter(|(stand_in, _)| library.exports.defines(SymbolKey::new(stand_in), None));
            let (sure, may_open) = opened_by_hand(file, knowledge);
            profiles.push(Profile {
                is_usable,
                is_module: tag_fits == Some(true)
                    || library
                        .exports
                        .defines(SymbolKey::new(format!("PyInit_{stem}")), None),
                dlopens: opened
                    .map(|(_, soname)| (*soname).to_owned())
                    .chain(sure)
                    .collect(),
                may_open,
                ..Profile::default()
            });
        }
        let mut contents = Self {
            facts,
            profiles,
            by_name,
        };
        contents.trace(knowledge.projects.as_owner(name.as_str()), knowledge);
        contents
    }

    /// Follows each library's needs within the wheel. `itself` is the known project that the wheel is.
    fn trace(&mut self, itself: Option<Owner>, knowledge: &Knowledge) {
        let (all, projects) = (0..self.profiles.len(), &knowledge.projects);
        let needs_of = |at| {
            self.library(at)
                .needed
                .iter()
                .filter_map(|soname| self.find(soname, at))
                .collect()
        };
        let direct: Vec<Vec<usize>> = all.clone().map(needs_of).collect();
        all.clone()
            .for_each(|at| self.profiles[at].reach = reach(at, &direct));

        // Most libraries of a large wheel need nothing of note.
        let own = all.map(|at| (at, self.own_needs(at, itself, knowledge)));
        let own: Vec<(usize, OwnNeeds)> = own
            .filter(|(_, needs)| *needs != OwnNeeds::default())
            .collect();
        for (profile, file) in self.profiles.iter_mut().zip(&self.facts.libraries) {
            let reached = || {
                own.iter()
                    .filter(|(at, _)| profile.reach[*at])
                    .map(|(_, needs)| needs)
            };
            let gather =
                |part: fn(&OwnNeeds) -> &Vec<String>| BTreeSet::from_iter(reached().flat_map(part));
            let (outside, runtimes) = (
                gather(|needs| &needs.outside),
                gather(|needs| &needs.runtimes),
            );
            profile.named_owners = outside
                .iter()
                .filter_map(|soname| projects.owner_of_soname(soname))
                .collect();
            let named: BTreeSet<Owner> =
                reached().flat_map(|needs| &needs.named).copied().collect();
            profile.unnamed_owners =
                &reached().flat_map(|needs| &needs.used).copied().collect() - &named;
            profile.runtime = runtime(&file.path, outside.union(&runtimes).copied(), knowledge);
            profile.dlopens = gather(|needs| &needs.dlopens)
                .into_iter()
                .cloned()
                .collect();
            profile.may_open = gather(|needs| &needs.may_open)
                .into_iter()
                .cloned()
                .collect();
            profile.outside = outside.into_iter().cloned().collect();
        }
    }

    fn own_needs(&self, at: usize, itself: Option<Owner>, knowledge: &Knowledge) -> OwnNeeds {
        let (library, profile) = (self.library(at), &self.profiles[at]);
        let needed = library.needed.iter().filter(|soname| {
            !self.copies(soname).is_empty() || !knowledge.system.is_system_library(soname)
        });
        let (outside, inside): (Vec<&String>, Vec<_>) =
            needed.clone().partition(|it| self.copies(it).is_empty());
        // A private runtime serves its wheel alone, but a framework's sets that of all that links to it.
        let carried = inside
            .into_iter()
            .filter(|_| itself.is_some_and(Owner::is_framework));
        let carried =
            carried.map(|soname| vendored::original_name(soname).unwrap_or(soname.clone()));
        let is_outside = |soname: &&String| itself.is_none() && !self.by_name.contains_key(*soname);
        OwnNeeds {
            outside: outside.into_iter().cloned().collect(),
            named: needed
                .filter_map(|soname| knowledge.projects.owner_of_soname(soname))
                .collect(),
            used: self.owners_of_imports(at, itself, knowledge),
            runtimes: carried
                .chain(only_in_versions(library, knowledge))
                .collect(),
            dlopens: profile.dlopens.iter().filter(is_outside).cloned().collect(),
            may_open: profile
                .may_open
                .iter()
                .filter(is_outside)
                .cloned()
                .collect(),
        }
    }

    /// The owners of what a library imports, and nothing within its reach defines.
    fn owners_of_imports(
        &self,
        at: usize,
        itself: Option<Owner>,
        knowledge: &Knowledge,
    ) -> BTreeSet<Owner> {
        let mut owners = BTreeSet::new();
        for import in self
            .library(at)
            .strong_imports()
            .filter(|import| import.version.is_none())
        {
            let owner = knowledge
                .projects
                .owner_of_symbol(&import.name)
                .filter(|owner| Some(*owner) != itself && !owners.contains(owner));
            owners.extend(
                owner.filter(|_| !self.any_defines(&self.profiles[at].reach, &import.name, None)),
            );
        }
        owners
    }

    pub fn library(&self, at: usize) -> &Arc<Library> {
        &self.facts.libraries[at].library
    }

    pub fn path(&self, at: usize) -> &str {
        &self.facts.libraries[at].path
    }

    pub fn usable(&self) -> impl Iterator<Item = usize> {
        (0..self.profiles.len()).filter(|at| self.profiles[*at].is_usable)
    }

    pub fn any_defines(
        &self,
        libraries: &FixedBitSet,
        symbol: &str,
        version: Option<&str>,
    ) -> bool {
        let key = SymbolKey::new(symbol);
        libraries
            .ones()
            .any(|at| self.library(at).exports.defines(key, version))
    }

    pub fn copies(&self, soname: &str) -> &[usize] {
        self.by_name
            .get(text::file_name(soname))
            .map_or(&[], Vec::as_slice)
    }

    /// The folders on a library's own search path, from `site-packages` and with a leading slash.
    pub fn searched_by(&self, at: usize) -> Vec<String> {
        let (library, origin) = (self.library(at), format!("/{}", self.path(at)));
        expand(
            library
                .runpath
                .iter()
                .chain(&library.rpath)
                .filter(|entry| entry.starts_with('$')),
            &origin,
        )
    }

    fn folder(&self, at: usize) -> String {
        paths::normalize(text::folder(self.path(at)))
    }

    /// The wheel's own copy of a library that `from` needs: the one on its search path, else the nearest.
    pub fn find(&self, soname: &str, from: usize) -> Option<usize> {
        let copies = self.copies(soname);
        let searched = if copies.len() > 1 {
            self.searched_by(from)
        } else {
            Vec::new()
        };
        copies.iter().copied().min_by_key(|at| {
            let on_path = searched
                .iter()
                .position(|folder| *folder == self.folder(*at));
            let shared = self
                .path(*at)
                .bytes()
                .zip(self.path(from).bytes())
                .take_while(|(a, b)| a == b)
                .count();
            (on_path.unwrap_or(usize::MAX), Reverse(shared))
        })
    }

    /// The copy that other wheels can use. Those in `x.libs/` serve this wheel alone.
    pub fn offers(&self, soname: &str) -> Option<usize> {
        self.copies(soname)
            .iter()
            .copied()
            .find(|at| !text::folder(self.path(*at)).ends_with(".libs"))
    }

    /// Whether any of its files lies under the same top-level folder as one of `folders`.
    pub fn is_entered_by(&self, folders: &[String]) -> bool {
        let tops: HashSet<&str> = folders
            .iter()
            .filter_map(|folder| folder.split('/').nth(1))
            .collect();
        self.facts.files.iter().any(|file| {
            file.path
                .split_once('/')
                .is_some_and(|(top, _)| tops.contains(top))
        })
    }

    /// What it has in place of a soname that is looked for in `folders`.
    pub fn in_place_of(&self, soname: &str, folders: &[String]) -> Option<Lack> {
        let unnumbered = soname
            .split_once(".so.")
            .map(|(library, _)| format!("{library}.so."));
        let has_other_number = |name: &String| {
            name != soname
                && unnumbered
                    .as_ref()
                    .is_some_and(|start| name.starts_with(start))
                && self.offers(name).is_some()
        };
        let has_other_hash = |at: usize| {
            vendored::are_builds_of_one(soname, text::file_name(self.path(at)))
                && folders.contains(&self.folder(at))
        };
        if self.copies(soname).is_empty() && self.usable().any(has_other_hash) {
            return Some(Lack::OtherHash);
        }
        self.by_name
            .keys()
            .any(has_other_number)
            .then_some(Lack::OtherNumber)
    }
}

fn reach(root: usize, direct: &[Vec<usize>]) -> FixedBitSet {
    let (mut reach, mut open) = (FixedBitSet::with_capacity(direct.len()), vec![root]);
    while let Some(at) = open.pop() {
        if !reach.put(at) {
            open.extend(&direct[at]);
        }
    }
    reach
}

/// The accelerator that a library with these needs is built for.
fn runtime<'s>(
    path: &str,
    sonames: impl Iterator<Item = &'s String>,
    knowledge: &Knowledge,
) -> Option<RuntimeNeed> {
    let told = sonames.filter_map(|soname| {
        let (family, major) = match knowledge.projects.owner_of_soname(soname) {
            Some(Owner::Cuda(_)) => (Family::Cuda, knowledge.projects.cuda_major_of(soname)),
            _ => (
                knowledge
                    .system
                    .family_of(soname)
                    .filter(|family| *family != Family::Cuda)?,
                soname
                    .strip_prefix("libamdhip64.so.")
                    .and_then(|number| text::numbers(number).first().copied()),
            ),
        };
        Some((family, major, soname.starts_with("libcudart"), soname))
    });
    let (family, major, _, soname) = told.max()?;
    Some(RuntimeNeed {
        family,
        majors: major.map(|major| [major].into()),
        is_optional: false,
        library: path.to_owned(),
        soname: soname.clone(),
    })
}

/// The builds for other Pythons, where a wheel has one for each and no ABI tag tells them apart.
fn for_other_pythons(facts: &WheelFacts, target: &Target, knowledge: &Knowledge) -> Vec<usize> {
    let series = target.python.series();
    let fits = |at: &usize| {
        let mut imports = facts.libraries[*at].library.strong_imports();
        imports.all(|import| {
            knowledge
                .system
                .pythons_with(&import.name, &series)
                .is_none()
        })
    };
    let (fitting, mut others): (Vec<usize>, Vec<usize>) =
        (0..facts.libraries.len()).partition(fits);
    let spellings = || {
        (6..=20)
            .rev()
            .flat_map(|minor| ["", ".", "_"].map(|dot| format!("3{dot}{minor}")))
    };
    let pattern = |at: &usize| {
        spellings()
            .fold(facts.libraries[*at].path.clone(), |path, it| {
                path.replace(&it, "#")
            })
            .replace("#t", "#")
    };
    let served = std::cell::LazyCell::new(|| fitting.iter().map(pattern).collect::<BTreeSet<_>>());
    others.retain(|other| served.contains(&pattern(other)));
    others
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
