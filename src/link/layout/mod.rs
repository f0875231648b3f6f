//! The wheels installed side by side: where each library lies, and what it loads.

mod binding;

use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap, HashSet};

pub use binding::Binding;

use super::{Analysis, Context, Package};
use crate::base::text;
use crate::model::facts::Library;
use crate::model::knowledge::{Owner, projects};

/// A library: its package's position, and its position there. The machine's libraries come after all packages.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id {
    pub package: usize,
    pub object: usize,
}

/// A list for each library, by package and then position, filled when it is first asked for.
type PerLibrary<T> = Vec<Vec<OnceCell<Vec<T>>>>;

fn unfilled<T>(wheels: &[Option<&Analysis>]) -> PerLibrary<T> {
    wheels
        .iter()
        .map(|wheel| wheel.iter().flat_map(|wheel| &wheel.objects).map(|_| OnceCell::new()).collect())
        .collect()
}

pub struct Layout<'a> {
    pub packages: &'a [Package<'a>],
    pub context: Context<'a>,
    site_packages: String,
    by_path: HashMap<String, Id>,
    /// Spares searching for what no wheel has.
    file_names: HashSet<&'a str>,
    by_name: HashMap<&'a str, usize>,
    needs: PerLibrary<(&'a str, Binding)>,
    versioning_files: PerLibrary<Binding>,
    closures: PerLibrary<Id>,
    shadowed: PerLibrary<(Id, Id)>,
    related: Vec<OnceCell<Vec<usize>>>,
}

impl<'a> Layout<'a> {
    pub fn new(packages: &'a [Package<'a>], context: Context<'a>) -> Self {
        let site_packages = context.machine.map_or_else(
            || format!("/env/lib/python{}/site-packages", context.target.python.series()),
            |machine| machine.site_packages.clone(),
        );
        let wheels: Vec<Option<&Analysis>> = packages
            .iter()
            .map(|package| package.analysis)
            .chain([context.machine.map(|machine| &machine.libraries)])
            .collect();

        let mut layout = Self {
            packages,
            context,
            site_packages,
            by_path: HashMap::new(),
            file_names: HashSet::new(),
            by_name: packages.iter().enumerate().map(|(at, package)| (package.name.as_str(), at)).collect(),
            needs: unfilled(&wheels),
            versioning_files: unfilled(&wheels),
            closures: unfilled(&wheels),
            shadowed: unfilled(&wheels),
            related: packages.iter().map(|_| OnceCell::new()).collect(),
        };
        for (package, wheel) in wheels.iter().enumerate() {
            for id in wheel.iter().flat_map(|wheel| wheel.usable()).map(|object| Id { package, object }) {
                let path = layout.absolute_path(id);
                layout.by_path.entry(path).or_insert(id);
                layout.file_names.insert(text::file_name(layout.path(id)));
            }
        }
        layout
    }

    pub fn is_host(&self, id: Id) -> bool {
        id.package == self.packages.len()
    }

    /// The wheel of a library. An `Id` exists only for what has been read.
    pub fn wheel(&self, id: Id) -> &'a Analysis {
        let wheel = self
            .packages
            .get(id.package)
            .map_or(self.context.machine.map(|machine| &machine.libraries), |package| package.analysis);
        wheel.expect("ids are made from read wheels")
    }

    pub fn library(&self, id: Id) -> &'a Library {
        self.wheel(id).library(id.object)
    }

    pub fn path(&self, id: Id) -> &'a str {
        self.wheel(id).path(id.object)
    }

    fn absolute_path(&self, id: Id) -> String {
        if self.is_host(id) {
            self.path(id).to_owned()
        } else {
            normalize(&format!("{}/{}", self.site_packages, self.path(id)))
        }
    }

    /// The locked packages that are `owner`, the one for the stack's CUDA major first.
    pub fn packages_of(&self, owner: Owner) -> Vec<usize> {
        let expected = owner.project(self.context.cuda_major);
        let mut found: Vec<usize> =
            (0..self.packages.len()).filter(|at| owner.is(self.packages[*at].name.as_str())).collect();
        found.sort_by_key(|at| expected.as_deref() != Some(self.packages[*at].name.as_str()));
        found
    }

    /// The library's `DT_NEEDED`, each with what the loader would make of it.
    pub fn needs(&self, id: Id) -> &[(&'a str, Binding)] {
        self.needs[id.package][id.object].get_or_init(|| {
            self.library(id).needed.iter().map(|soname| (soname.as_str(), self.bind(id, soname))).collect()
        })
    }

    /// The file that each of the library's version needs names.
    pub fn versioning_files(&self, id: Id) -> &[Binding] {
        self.versioning_files[id.package][id.object].get_or_init(|| {
            let file = |soname: &str| {
                self.needs(id)
                    .iter()
                    .find(|(needed, _)| *needed == soname)
                    .map_or_else(|| self.bind(id, soname), |(_, binding)| *binding)
            };
            self.library(id).version_needs.iter().map(|need| file(&need.file)).collect()
        })
    }

    /// The library and all that it loads, in the loader's order.
    pub fn closure(&self, id: Id) -> &[Id] {
        self.closures[id.package][id.object].get_or_init(|| {
            let (mut order, mut seen, mut next) = (vec![id], HashSet::from([id]), 0);
            while let Some(&current) = order.get(next) {
                order.extend(
                    self.needs(current)
                        .iter()
                        .filter_map(|(_, binding)| binding.library())
                        .filter(|found| seen.insert(*found)),
                );
                next += 1;
            }
            order
        })
    }

    pub fn preloaded(&self) -> impl Iterator<Item = Id> {
        let paths = self.context.machine.into_iter().flat_map(|machine| &machine.preloaded);
        paths.filter_map(|path| self.by_path.get(path).copied())
    }

    /// What importing a framework has loaded by the time that `package`'s libraries are opened.
    pub fn loaded_for(&self, package: usize) -> impl Iterator<Item = Id> {
        let frameworks =
            self.frameworks_used_by(package).into_iter().filter_map(|at| Some((at, self.packages[at].analysis?)));
        let modules = frameworks.flat_map(|(package, wheel)| {
            let is_opened =
                |at: &usize| wheel.objects[*at].is_extension || wheel.path(*at).ends_with("_global_deps.so");
            wheel.usable().filter(is_opened).map(move |object| Id { package, object })
        });
        modules.flat_map(|module| self.closure(module).iter().copied())
    }

    fn frameworks_used_by(&self, package: usize) -> BTreeSet<usize> {
        let Some(user) = self.packages.get(package).filter(|user| !projects().is_provider(user.name.as_str())) else {
            return BTreeSet::new();
        };
        let objects = user.analysis.into_iter().flat_map(|wheel| wheel.usable().map(move |at| &wheel.objects[at]));
        objects.flat_map(|object| object.frameworks()).filter_map(|name| self.position(name)).collect()
    }

    pub fn position(&self, project: &str) -> Option<usize> {
        self.by_name.get(project).copied()
    }

    /// The packages that may load libraries for this one: its frameworks and its dependencies.
    /// An unrelated package must never change a verdict.
    pub fn related(&self, package: usize) -> &[usize] {
        self.related[package].get_or_init(|| {
            let mut found = vec![package];
            let mut next = 0;
            while let Some(&current) = found.get(next) {
                for dependency in self.packages[current]
                    .requires
                    .iter()
                    .filter_map(|requirement| self.position(requirement.name.as_str()))
                {
                    if !found.contains(&dependency) {
                        found.push(dependency);
                    }
                }
                next += 1;
            }
            self.frameworks_used_by(package).into_iter().chain(found.split_off(1)).collect()
        })
    }

    /// The wheels' libraries that loading `root` passes over for a copy on the machine, each with that copy.
    pub fn shadowed(&self, root: Id) -> &[(Id, Id)] {
        self.shadowed[root.package][root.object].get_or_init(|| {
            let users =
                self.closure(root).iter().filter(|user| self.context.machine.is_some() && !self.is_host(**user));
            let needs = users.flat_map(|user| self.needs(*user).iter().map(move |need| (*user, need)));
            let passed_over = |(user, (soname, binding)): (Id, &(&str, Binding))| {
                let taken = binding.library().filter(|file| self.is_host(*file))?;
                let own = self.wheel(user).find(soname, user.object).map(|object| Id { object, ..user });
                Some((own.or_else(|| self.any_offer(soname))?, taken))
            };
            needs.filter_map(passed_over).collect()
        })
    }
}

/// The absolute folders of an `RPATH` or `RUNPATH`, for the library at `origin`.
pub fn search_folders<'p>(entries: impl IntoIterator<Item = &'p String>, origin: &str) -> Vec<String> {
    let expand = |entry: &String| {
        entry.replace("${ORIGIN}", "$ORIGIN").replace("$ORIGIN", &format!("{}/", text::folder(origin)))
    };
    entries.into_iter().map(expand).filter(|folder| folder.starts_with('/')).map(|folder| normalize(&folder)).collect()
}

/// An absolute path without `.`, `..` or empty parts.
pub fn normalize(path: &str) -> String {
    let mut normal = String::with_capacity(path.len());
    for part in path.split('/') {
        match part {
            "" | "." => {}
            ".." => normal.truncate(text::folder(&normal).len()),
            name => normal.extend(["/", name]),
        }
    }
    normal
}
