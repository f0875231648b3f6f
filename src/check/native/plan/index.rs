//! A stack, with its libraries indexed by path and by name.

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};

use crate::base::pep::PackageName;
use crate::base::{paths, text};
use crate::check::native::loader::Bindings;
use crate::check::reach::Reach;
use crate::model::accelerator::Accelerator;
use crate::model::knowledge::{Knowledge, Owner};
use crate::model::target::Target;
use crate::stack::{Analysis, Host, Package, PackageId, Preloads};

/// Sonames, each with a project that was seen to ship it in some release.
pub type Witnessed = BTreeSet<(String, PackageName)>;

/// All that the loading of a stack depends on, besides its packages.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub target: &'a Target,
    pub knowledge: &'a Knowledge,
    pub host: &'a dyn Host,
    pub accelerator: Accelerator,
    pub reach: &'a Reach,
    pub witnessed: &'a Witnessed,
    pub bindings: &'a Bindings,
    /// A package whose failures no pin excuses.
    pub distrusted: Option<&'a PackageName>,
    pub preloads: &'a Preloads,
}

/// A library of a package that has been read, by its position in that package's facts.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LibraryId {
    pub package: PackageId,
    pub at: usize,
}

pub struct StackIndex<'a> {
    pub packages: &'a Vec<Package>,
    pub context: Context<'a>,
    pub python_series: String,
    by_name: HashMap<&'a str, PackageId>,
    file_names: HashSet<&'a str>,
    by_path: HashMap<String, Vec<LibraryId>>,
    owners: Vec<(Owner, PackageId)>,
    dependencies: Vec<OnceCell<Vec<Dependency>>>,
}

/// A package that another one leads to, and the last step on the way there.
#[derive(Clone, Copy)]
pub struct Dependency {
    pub package: PackageId,
    pub required_by: PackageId,
}

impl<'a> StackIndex<'a> {
    pub fn new(packages: &'a Vec<Package>, context: Context<'a>) -> Self {
        let named = || {
            packages
                .iter()
                .enumerate()
                .map(|(at, package)| (package.name.as_str(), PackageId(at)))
        };
        let mut stack = Self {
            packages,
            context,
            by_name: named().collect(),
            python_series: context.target.python.series(),
            file_names: HashSet::new(),
            by_path: HashMap::new(),
            owners: named()
                .filter_map(|(name, id)| Some((context.knowledge.projects.as_owner(name)?, id)))
                .collect(),
            dependencies: vec![OnceCell::new(); packages.len()],
        };
        for (package, wheel) in stack.wheels().collect::<Vec<_>>() {
            for id in wheel.contents.usable().map(|at| LibraryId { package, at }) {
                stack
                    .by_path
                    .entry(stack.absolute_path(id))
                    .or_default()
                    .push(id);
                stack.file_names.insert(text::file_name(stack.path(id)));
            }
        }
        stack
    }

    pub fn ids(&self) -> impl Iterator<Item = PackageId> + use<> {
        (0..self.packages.len()).map(PackageId)
    }

    /// The packages that have been read.
    pub fn wheels(&self) -> impl Iterator<Item = (PackageId, &'a Analysis)> {
        self.ids().filter_map(|id| Some((id, self.analysis(id)?)))
    }

    pub fn analysis(&self, id: PackageId) -> Option<&'a Analysis> {
        self.packages[id].analysis.as_deref()
    }

    pub fn has_pending(&self) -> bool {
        self.packages.iter().any(Package::is_pending)
    }

    /// Whether a wheel has a file of this name that could not be read.
    pub fn has_unreadable(&self, file_name: &str) -> bool {
        let mut unreadable = self
            .wheels()
            .flat_map(|(_, wheel)| &wheel.facts().unreadable);
        unreadable.any(|(path, _)| text::file_name(path) == file_name)
    }

    pub fn is_read(&self, id: PackageId) -> bool {
        self.packages[id].analysis.is_some()
    }

    pub fn named(&self, project: &str) -> Option<PackageId> {
        self.by_name.get(project).copied()
    }

    pub fn name(&self, id: PackageId) -> &'a PackageName {
        &self.packages[id].name
    }

    pub fn wheel(&self, id: LibraryId) -> &'a Analysis {
        self.analysis(id.package)
            .expect("library ids are made from read wheels")
    }

    pub fn path(&self, id: LibraryId) -> &'a str {
        self.wheel(id).contents.path(id.at)
    }

    pub fn absolute_path(&self, id: LibraryId) -> String {
        paths::normalize(&format!(
            "{}/{}",
            self.context.host.settings().site_packages,
            self.path(id)
        ))
    }

    pub fn has_file_named(&self, file_name: &str) -> bool {
        self.file_names.contains(file_name)
    }

    pub fn libraries_at(&self, path: &str) -> &[LibraryId] {
        self.by_path.get(path).map_or(&[], Vec::as_slice)
    }

    /// The copy of a soname that a package has for others.
    pub fn offer(&self, package: PackageId, soname: &str) -> Option<LibraryId> {
        Some(LibraryId {
            package,
            at: self.analysis(package)?.contents.offers(soname)?,
        })
    }

    pub fn any_offer(&self, soname: &str) -> Option<LibraryId> {
        self.ids().find_map(|package| self.offer(package, soname))
    }

    pub fn as_owner(&self, id: PackageId) -> Option<Owner> {
        self.owners
            .iter()
            .find(|(_, package)| *package == id)
            .map(|(owner, _)| *owner)
    }

    /// The packages that are `owner`, the one for the stack's accelerator first.
    pub fn providers(&self, owner: Owner) -> Vec<PackageId> {
        let mut found: Vec<PackageId> = self
            .owners
            .iter()
            .filter(|(known, _)| *known == owner)
            .map(|(_, id)| *id)
            .collect();
        if found.len() > 1 {
            let expected = self
                .context
                .knowledge
                .projects
                .project_of(owner, self.context.accelerator.cuda_major());
            found.sort_by_key(|id| expected.as_deref() != Some(self.name(*id).as_str()));
        }
        found
    }

    /// The frameworks in the stack that are imported by the time that `root` is opened.
    pub fn frameworks_for(&self, root: LibraryId) -> Vec<PackageId> {
        self.wheel(root)
            .frameworks_for(root.at)
            .into_iter()
            .flat_map(|owner| self.providers(owner))
            .collect()
    }

    /// What a package requires, directly or through others, nearest first.
    pub fn dependencies(&self, package: PackageId) -> &[Dependency] {
        self.dependencies[package].get_or_init(|| {
            let (mut found, mut seen) = (
                vec![Dependency {
                    package,
                    required_by: package,
                }],
                HashSet::from([package]),
            );
            let mut next = 0;
            while let Some(&Dependency {
                package: required_by,
                ..
            }) = found.get(next)
            {
                let required = self.packages[required_by]
                    .requires
                    .iter()
                    .filter_map(|wanted| self.named(wanted.name.as_str()));
                found.extend(
                    required
                        .filter(|id| seen.insert(*id))
                        .map(|package| Dependency {
                            package,
                            required_by,
                        }),
                );
                next += 1;
            }
            found.split_off(1)
        })
    }
}
