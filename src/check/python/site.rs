//! Which file an import would find, among packages that are installed side by side.

use std::sync::Arc;

use ruff_python_stdlib::sys::is_known_standard_library;
use rustc_hash::FxHashMap;

use crate::base::pep::{PackageName, Requirement, Version};
use crate::base::text;
use crate::model::facts::{InstalledFile, WheelFacts};
use crate::model::finding::Party;
use crate::model::knowledge::Knowledge;
use crate::model::knowledge::python::library_has;
use crate::model::own_code::OwnSource;
use crate::model::target::Target;
use crate::stack::{Code, PackageId};

/// What the walk needs of a package.
#[derive(Clone)]
pub struct Package {
    pub name: PackageName,
    pub version: Version,
    pub requires: Vec<Requirement>,
    /// In microseconds since 1970.
    pub uploaded: Option<i64>,
    pub facts: Arc<WheelFacts>,
    /// Absent if its files are not at hand, as for what is built at install time.
    pub code: Option<Arc<dyn Code>>,
}

impl Package {
    pub fn party(&self) -> Party {
        Party {
            name: self.name.clone(),
            version: self.version.clone(),
        }
    }
}

pub struct Site<'a> {
    pub packages: &'a [Package],
    pub target: &'a Target,
    pub knowledge: &'a Knowledge,
    /// Whether other packages are taken to be there too, unseen.
    pub is_partial: bool,
    /// Once this holds, no further module is read, and what a walk finds is of no use.
    pub is_called_off: &'a (dyn Fn() -> bool + Sync),
    by_top_name: FxHashMap<&'a str, Vec<PackageId>>,
    /// The packages with a `.pth` file.
    path_extenders: Vec<PackageId>,
    /// The folders that those files put on Python's path, each with a final slash.
    pub more_roots: Vec<(PackageId, String)>,
}

#[derive(Clone, Copy)]
pub enum Found<'a> {
    Source(PackageId, &'a InstalledFile),
    Extension(PackageId, &'a InstalledFile),
    /// A folder without an `__init__.py`, with its package if only one has it.
    Namespace(Option<PackageId>),
    /// It is there, and cannot be looked into.
    Opaque(Option<PackageId>),
    /// A file of the user's, or a folder of such files.
    Own(Option<&'a OwnSource>),
}

impl<'a> Site<'a> {
    pub fn new(packages: &'a [Package], target: &'a Target, knowledge: &'a Knowledge) -> Self {
        let mut by_top_name: FxHashMap<&str, Vec<PackageId>> = FxHashMap::default();
        let mut path_extenders = Vec::new();
        let mut more_roots = Vec::new();
        for (package, id) in packages.iter().zip((0..).map(PackageId)) {
            let mut rest = &package.facts.files[..];
            while let Some(file) = rest.first() {
                let owners = by_top_name
                    .entry(file.path.split(['/', '.']).next().unwrap_or_default())
                    .or_default();
                owners.extend((owners.last() != Some(&id)).then_some(id));
                let folder = file.path.find('/').map(|end| &file.path[..=end]);
                // setuptools has such a file for distutils alone, and many private copies.
                if folder.is_none()
                    && file.path.ends_with(".pth")
                    && package.name.as_str() != "setuptools"
                {
                    path_extenders.push(id);
                    let code = package.code.iter();
                    let folders = code.flat_map(|code| code.path_folders(file).unwrap_or_default());
                    more_roots.extend(folders.map(|folder| (id, format!("{folder}/"))));
                }
                rest = &rest[folder
                    .map_or(1, |folder| {
                        rest.partition_point(|other| other.path.starts_with(folder))
                    })
                    .max(1)..];
            }
        }
        Self {
            packages,
            target,
            knowledge,
            is_partial: false,
            is_called_off: &|| false,
            by_top_name,
            path_extenders,
            more_roots,
        }
    }

    pub fn until(self, is_called_off: &'a (dyn Fn() -> bool + Sync)) -> Self {
        Self {
            is_called_off,
            ..self
        }
    }

    /// One package, without those that it needs.
    pub fn alone(package: &'a Package, target: &'a Target, knowledge: &'a Knowledge) -> Self {
        Self {
            is_partial: true,
            ..Self::new(std::slice::from_ref(package), target, knowledge)
        }
    }

    pub fn package(&self, id: PackageId) -> &'a Package {
        &self.packages[id.0]
    }

    pub fn named(&self, name: &str) -> Option<PackageId> {
        let name = crate::base::pep::package_name(name).ok()?;
        self.packages
            .iter()
            .position(|package| package.name == name)
            .map(PackageId)
    }

    pub fn is_standard(&self, module: &str) -> bool {
        let top = text::stem(module);
        let python = self.target.python;
        top.starts_with("__")
            || library_has(top, python.minor)
                .unwrap_or_else(|| is_known_standard_library(python.minor.clamp(7, 14), top))
    }

    pub fn find(&self, module: &str) -> Option<Found<'a>> {
        let path = module.replace('.', "/");
        let in_site = self
            .sharing_top_of(module)
            .iter()
            .map(|id| (*id, path.clone()));
        let further = self
            .more_roots
            .iter()
            .map(|(id, root)| (*id, format!("{root}{path}")));
        let mut folders = Vec::new();
        for (id, path) in in_site.chain(further) {
            let package = self.package(id);
            let Some(code) = &package.code else {
                return Some(Found::Opaque(Some(id)));
            };
            // One search among all files serves for the three that follow.
            let near = starting_with(&package.facts.files, &path);
            let [folder, as_package, as_module] =
                ["/", "/__init__.", "."].map(|end| [&path, end].concat());
            if let Some(found) =
                module_file(near, id, &as_package).or_else(|| module_file(near, id, &as_module))
            {
                return Some(found);
            }
            if code.builds_more() {
                return Some(Found::Opaque(Some(id)));
            }
            // A folder of data imports too. At the top level, nothing counts on that.
            let is_inner = module.contains('.');
            if starting_with(near, &folder)
                .iter()
                .any(|file| is_inner || is_code(&file.path))
            {
                folders.push(id);
            }
        }
        match folders[..] {
            [] => self.built_later(module).map(|id| Found::Opaque(Some(id))),
            [only] => Some(Found::Namespace(Some(only))),
            _ => Some(Found::Namespace(None)),
        }
    }

    /// The packages that have files under a module's top-level name.
    pub fn sharing_top_of(&self, module: &str) -> &[PackageId] {
        self.by_top_name
            .get(text::stem(module))
            .map_or(&[], Vec::as_slice)
    }

    pub fn with_file(&self, path: &str) -> Option<PackageId> {
        let owners = self.by_top_name.get(path.split('/').next()?)?;
        owners
            .iter()
            .copied()
            .find(|id| self.package(*id).facts.file(path).is_some())
    }

    /// A folder that other projects may share does not count.
    pub fn has_module(&self, module: &str) -> bool {
        matches!(
            self.find(module),
            Some(Found::Source(..) | Found::Extension(..))
        )
    }

    /// A package that is yet to be built is taken to bring the module that it is named like.
    fn built_later(&self, module: &str) -> Option<PackageId> {
        let name = module.to_lowercase().replace(['_', '.'], "-");
        let is_alike = |package: &Package| {
            package.name.as_str().contains(&name) || name.contains(package.name.as_str())
        };
        self.packages
            .iter()
            .position(|package| package.code.is_none() && is_alike(package))
            .map(PackageId)
    }

    /// Whether a package has a top-level module further down, which a `.pth` file or `sys.path` may bring into sight.
    pub fn may_uncover(&self, module: &str, consumer: Option<PackageId>) -> bool {
        let stem = format!("/{}", module.replace('.', "/"));
        let starts = ["/", ".py", ".cpython-", ".abi3.so"].map(|end| format!("{stem}{end}"));
        let finder = memchr::memmem::Finder::new(&stem);
        let is_it = |path: &str| {
            finder.find(path.as_bytes()).is_some() && starts.iter().any(|it| path.contains(it))
        };
        let has_it = |id: &PackageId| {
            self.package(*id)
                .facts
                .files
                .iter()
                .any(|file| is_it(&file.path))
        };
        module == "distutils" && self.find("_distutils_hack").is_some()
            || consumer.iter().chain(&self.path_extenders).any(has_it)
    }
}

fn is_code(path: &str) -> bool {
    [".py", ".so", ".pyc"].iter().any(|end| path.ends_with(end))
}

/// `files` are sorted.
pub fn starting_with<'a>(files: &'a [InstalledFile], start: &str) -> &'a [InstalledFile] {
    let rest = &files[files.partition_point(|file| file.path.as_str() < start)..];
    // Mostly there are few.
    let is_past = |at: &usize| {
        rest.get(*at)
            .is_none_or(|file| !file.path.starts_with(start))
    };
    let bound = (0..usize::BITS)
        .map(|power| 1 << power)
        .find(is_past)
        .unwrap_or(usize::MAX);
    &rest[..rest[..bound.min(rest.len())].partition_point(|file| file.path.starts_with(start))]
}

/// As in Python, an extension goes before the source.
fn module_file<'a>(files: &'a [InstalledFile], id: PackageId, start: &str) -> Option<Found<'a>> {
    let files = starting_with(files, start);
    let ending = |test: fn(&str) -> bool| files.iter().find(|file| test(&file.path[start.len()..]));
    let extension = ending(|end| end == "so" || end.ends_with(".so") && !end.contains('/'))
        .map(|file| Found::Extension(id, file));
    extension
        .or_else(|| ending(|end| end == "py").map(|file| Found::Source(id, file)))
        .or_else(|| ending(|end| end == "pyc").map(|_| Found::Opaque(Some(id))))
}
