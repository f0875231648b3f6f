//! What the check asks of one package. Releases that answer alike are alike to it.

use std::collections::BTreeSet;
use std::sync::Arc;

use fixedbitset::FixedBitSet;

use crate::base::pep::{ExtraName, PackageName, Requirement, Specifier, Version};
use crate::base::text;
use crate::model::accelerator::Accelerator;
use crate::model::family::Family;
use crate::model::knowledge::{Knowledge, Owner};
use crate::stack::{Analysis, Contents, Lack, Package};

/// One thing that a verdict depends on, asked so that any release of the package can answer it.
///
/// `Ships("libcudnn.so.9")` is answered by a wheel's list of files, and `Requires(torch)` by its metadata. A coarser
/// question covers more releases with one answer, so the check asks the coarsest that still decides the matter.
#[derive(Debug, Clone, PartialEq)]
pub enum Question {
    /// Which file is it? No other release answers alike, so this is the last resort.
    File,
    /// Which accelerators does it run on?
    Accelerators,
    /// Does it always open a library like this one, with this want?
    Opens(Box<Entry>),
    /// What comes into scope with this soname of its own?
    Behind(String, Symbol),
    /// What does it load when it is imported, or when its symbols are wanted globally?
    AtImport(Symbol),
    LoadsAtImport(String),
    Ships(String),
    Offers(String),
    /// What does it have in place of this soname, which is looked for in these folders?
    InPlaceOf(String, Vec<String>),
    /// Does it install this path, and then with this checksum?
    Installs(String, u32),
    HasModule,
    HasCode,
    HasEntries,
    IsBuiltFor(Family),
    /// The rest are answered from its metadata.
    IsPresent,
    /// Is its version among these?
    IsAmong(Specifier),
    Requires(PackageName),
    RequiresTwinOf(PackageName),
    PinsAll(Vec<PackageName>),
    /// Does it require any of these packages, or an extra of one, other than in the ways listed?
    RequiresMoreOf(
        BTreeSet<PackageName>,
        BTreeSet<(PackageName, Option<ExtraName>)>,
    ),
}

#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    No,
    Yes,
    /// The address of its facts, which the catalog keeps for as long as it lives.
    File(usize),
    Accelerators(Vec<Accelerator>),
    SymbolScope(SymbolScope),
    InPlace(Lack),
    OtherBytes,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Symbol {
    pub name: String,
    /// The file that versions it, and the version.
    pub version: Option<(String, String)>,
}

/// What some libraries of one wheel mean for a symbol.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct SymbolScope {
    pub defines: bool,
    /// The sonames that they need from outside, and that could lead to a definition.
    pub outside: BTreeSet<String>,
    /// Where they lie and where they search, as far as that decides who finds whom.
    places: BTreeSet<String>,
}

/// A library that Python opens, told by all that its failure depends on and nothing else.
#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    want: Missing,
    /// The name of the file that has the want: the entry, or one that it needs from its wheel.
    wanted_by: String,
    reach: SymbolScope,
    frameworks: BTreeSet<Owner>,
    unnamed_owners: BTreeSet<Owner>,
    is_entry: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Missing {
    Symbol(Symbol),
    Soname(String),
}

impl From<bool> for Answer {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

impl Question {
    pub fn needs_facts(&self) -> bool {
        !matches!(self, Self::IsPresent | Self::IsAmong(_)) && !self.is_about_requirements()
    }

    pub fn is_about_requirements(&self) -> bool {
        matches!(
            self,
            Self::Requires(_)
                | Self::RequiresTwinOf(_)
                | Self::PinsAll(_)
                | Self::RequiresMoreOf(..)
        )
    }

    /// `None` if it takes facts, and too little of the package has been read.
    pub fn ask(&self, package: &Package, knowledge: &Knowledge) -> Option<Answer> {
        if self.needs_facts() {
            self.ask_if_sure(package.analysis.as_ref()?, knowledge)
        } else {
            Some(
                self.ask_release(&package.version, &package.requires, knowledge)
                    .into(),
            )
        }
    }

    pub fn ask_if_sure(&self, wheel: &Analysis, knowledge: &Knowledge) -> Option<Answer> {
        Some(self.ask_wheel(wheel, knowledge))
            .filter(|answer| !wheel.is_sketch() || self.shows_in_sketch(answer, wheel))
    }

    /// Whether an answer stays the same if the wheel's libraries turn out to need less than they seem to.
    pub fn shows_in_sketch(&self, answer: &Answer, wheel: &Analysis) -> bool {
        match (self, answer) {
            (Self::Behind(..) | Self::AtImport(_), Answer::SymbolScope(reach)) => {
                !reach.defines && reach.outside.is_empty()
            }
            (Self::Accelerators, _) => wheel.runtime_needs.iter().all(|need| {
                let mut versions = wheel
                    .facts()
                    .libraries
                    .iter()
                    .flat_map(|file| &file.library.version_needs);
                need.majors.as_ref().is_some_and(|majors| majors.len() == 1)
                    && versions.any(|it| it.file == need.soname)
            }),
            (Self::Ships(_) | Self::Offers(_) | Self::InPlaceOf(..) | Self::Installs(..), _) => {
                true
            }
            _ => !self.needs_facts(),
        }
    }

    pub fn ask_release(
        &self,
        version: &Version,
        requires: &[Requirement],
        knowledge: &Knowledge,
    ) -> bool {
        if let Self::IsAmong(versions) = self {
            versions.contains(version)
        } else {
            self.ask_requirements(requires, knowledge)
        }
    }

    pub fn ask_requirements(&self, requires: &[Requirement], knowledge: &Knowledge) -> bool {
        let any = |test: &dyn Fn(&Requirement) -> bool| requires.iter().any(test);
        match self {
            Self::Requires(name) => any(&|wanted| wanted.name == *name),
            Self::RequiresTwinOf(name) => any(&|wanted| {
                knowledge
                    .projects
                    .are_twins(wanted.name.as_str(), name.as_str())
            }),
            Self::PinsAll(names) => names.iter().all(|name| any(&|wanted| wanted.pins(name))),
            Self::RequiresMoreOf(names, known) => any(&|wanted| {
                names.contains(&wanted.name) && wanted.parts().any(|part| !known.contains(&part))
            }),
            other => *other == Self::IsPresent,
        }
    }

    pub fn ask_wheel(&self, wheel: &Analysis, knowledge: &Knowledge) -> Answer {
        let contents = &wheel.contents;
        match self {
            Self::File => Answer::File(Arc::as_ptr(wheel.facts()).addr()),
            Self::Accelerators => Answer::Accelerators(
                Accelerator::kinds()
                    .filter(|kind| wheel.runs_on(*kind))
                    .collect(),
            ),
            Self::Opens(entry) => entry.is_opened_by(wheel, knowledge).into(),
            Self::Behind(soname, symbol) => {
                let mut reach =
                    SymbolScope::of(contents, contents.copies(soname), symbol, knowledge);
                reach.places.extend(
                    contents
                        .copies(soname)
                        .iter()
                        .map(|at| contents.path(*at).to_owned()),
                );
                Answer::SymbolScope(reach)
            }
            Self::AtImport(symbol) => {
                let is_known = |at: &usize| {
                    knowledge
                        .projects
                        .owner_of_soname(text::file_name(contents.path(*at)))
                        .is_some()
                };
                let roots: Vec<usize> = wheel
                    .at_import
                    .concat()
                    .into_iter()
                    .chain(contents.usable().filter(is_known))
                    .collect();
                Answer::SymbolScope(SymbolScope::of(contents, &roots, symbol, knowledge))
            }
            Self::LoadsAtImport(soname) => {
                let mut loaded = wheel
                    .at_import
                    .iter()
                    .flatten()
                    .map(|root| &contents.profiles[*root]);
                loaded
                    .any(|root| {
                        root.outside.contains(soname)
                            || contents.copies(soname).iter().any(|at| root.reach[*at])
                    })
                    .into()
            }
            Self::Ships(soname) => (!contents.copies(soname).is_empty()).into(),
            Self::Offers(soname) => contents.offers(soname).is_some().into(),
            Self::InPlaceOf(soname, folders) => contents
                .in_place_of(soname, folders)
                .map_or(Answer::No, Answer::InPlace),
            Self::Installs(path, crc32) => match wheel.facts().file(path) {
                Some(file) if file.crc32 != *crc32 => Answer::OtherBytes,
                file => file.is_some().into(),
            },
            Self::HasModule => wheel.has_module().into(),
            Self::HasCode => wheel.has_code().into(),
            Self::HasEntries => contents
                .usable()
                .any(|at| contents.profiles[at].is_entry())
                .into(),
            Self::IsBuiltFor(family) => {
                let mut needed = contents
                    .usable()
                    .flat_map(|at| &contents.library(at).needed);
                (wheel
                    .runtime_needs
                    .iter()
                    .any(|need| need.family == *family)
                    || needed.any(|soname| knowledge.system.family_of(soname) == Some(*family)))
                .into()
            }
            _ => Answer::No,
        }
    }
}

impl Symbol {
    fn version_name(&self) -> Option<&str> {
        self.version.as_ref().map(|(_, name)| name.as_str())
    }

    /// NVIDIA's libraries and well-known host libraries never define what belongs to someone else.
    fn may_come_from(&self, soname: &str, knowledge: &Knowledge) -> bool {
        let supplier = knowledge.projects.owner_of_soname(soname);
        let is_unlikely = matches!(supplier, Some(Owner::Cuda(_)))
            || !knowledge.system.may_export(soname, &self.name);
        match (
            &self.version,
            knowledge.projects.owner_of_symbol(&self.name),
        ) {
            (Some((file, _)), _) => file == soname || !is_unlikely,
            (None, Some(owner)) => supplier == Some(owner) || !is_unlikely,
            (None, None) => true,
        }
    }
}

impl SymbolScope {
    pub fn of(wheel: &Contents, roots: &[usize], symbol: &Symbol, knowledge: &Knowledge) -> Self {
        let profiles = || roots.iter().map(|root| &wheel.profiles[*root]);
        let libraries: FixedBitSet = profiles().flat_map(|root| root.reach.ones()).collect();
        let outside = profiles()
            .flat_map(|root| &root.outside)
            .filter(|soname| symbol.may_come_from(soname, knowledge));
        let defines = wheel.any_defines(&libraries, &symbol.name, symbol.version_name());
        Self {
            defines,
            ..Self::leading_to(outside.cloned().collect(), wheel, &libraries, knowledge)
        }
    }

    fn leading_to(
        outside: BTreeSet<String>,
        wheel: &Contents,
        libraries: &FixedBitSet,
        knowledge: &Knowledge,
    ) -> Self {
        // A known project's library is found wherever it lies.
        let is_searched_for = outside
            .iter()
            .any(|soname| knowledge.projects.owner_of_soname(soname).is_none());
        let places = libraries
            .ones()
            .filter(|_| is_searched_for)
            .flat_map(|at| wheel.searched_by(at))
            .collect();
        Self {
            defines: false,
            outside,
            places,
        }
    }
}

impl Entry {
    /// `None` if the failure of `root` does not follow from these few traits alone.
    pub fn of(
        wheel: &Analysis,
        root: usize,
        wanted_by: usize,
        want: &Missing,
        knowledge: &Knowledge,
    ) -> Option<Self> {
        let (contents, profile) = (&wheel.contents, &wheel.contents.profiles[root]);
        let library = contents.library(wanted_by);
        let reach = match want {
            Missing::Soname(soname) => {
                let is_wanted = library.needed.contains(soname) && profile.outside.contains(soname);
                is_wanted.then(|| {
                    SymbolScope::leading_to(
                        [soname.clone()].into(),
                        contents,
                        &profile.reach,
                        knowledge,
                    )
                })?
            }
            Missing::Symbol(symbol) => {
                let version = |import| {
                    library
                        .version_of(import)
                        .map(|need| (need.file.clone(), need.name.clone()))
                };
                let is_wanted = library
                    .strong_imports()
                    .any(|import| import.name == symbol.name && version(import) == symbol.version);
                is_wanted
                    .then(|| SymbolScope::of(contents, &[root], symbol, knowledge))
                    .filter(|reach| !reach.defines && !wheel.has_sibling_with(root, &symbol.name))?
            }
        };
        let is_excused = wheel.is_plugin(root)
            || [root, wanted_by]
                .iter()
                .any(|at| wheel.waiver(contents.path(*at)).is_some());
        (profile.reach[wanted_by] && !is_excused).then(|| Self {
            want: want.clone(),
            wanted_by: text::file_name(contents.path(wanted_by)).to_owned(),
            reach,
            frameworks: wheel.frameworks_for(root),
            unnamed_owners: profile.unnamed_owners.clone(),
            is_entry: profile.is_entry(),
        })
    }

    fn is_opened_by(&self, wheel: &Analysis, knowledge: &Knowledge) -> bool {
        let is_alike = |root: usize, at: usize| {
            Self::of(wheel, root, at, &self.want, knowledge).as_ref() == Some(self)
        };
        let copies = wheel.contents.copies(&self.wanted_by);
        let reaches = |root: usize, at: usize| wheel.contents.profiles[root].reach[at];
        copies.iter().any(|at| {
            wheel
                .certain
                .iter()
                .any(|root| reaches(*root, *at) && is_alike(*root, *at))
        })
    }
}
