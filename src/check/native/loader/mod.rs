//! glibc's `dlopen(RTLD_NOW)`, on paper. It knows files and symbols, and no project.
//!
//! Where glibc stops at the first error, this goes on, so that all errors can be weighed.

use std::cell::{OnceCell, RefCell};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use std::sync::Arc;

use crate::model::facts::{Import, Library, SymbolKey};
use crate::stack::{LoaderSettings, expand};

pub trait Files {
    fn settings(&self) -> &LoaderSettings;
    fn library_at(&self, path: &str) -> Option<Arc<Library>>;
    /// False if no folder has a file of this name, which spares searching them.
    fn may_have(&self, file_name: &str) -> bool;
    /// Whether the program, or a library that it starts with, defines a symbol that is imported without a version.
    fn program_defines(&self, symbol: &str) -> bool;
    /// The path of a soname that is on no search path. For glibc, this step is `ld.so.cache`.
    fn last_resort(&self, soname: &str, needed_by: &str) -> Option<String>;
}

/// A loaded library, by its place in the order of loading.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectId(usize);

pub struct Object {
    pub path: String,
    pub library: Arc<Library>,
    /// The first library that needed it.
    loaded_by: Option<ObjectId>,
}

/// What came of one `DT_NEEDED`.
#[derive(Clone, Copy)]
pub enum Found {
    LoadedOrOnPath(ObjectId),
    AsLastResort(ObjectId),
    Nowhere,
}

impl Found {
    pub fn object(self) -> Option<ObjectId> {
        match self {
            Self::LoadedOrOnPath(id) | Self::AsLastResort(id) => Some(id),
            Self::Nowhere => None,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Local,
    Global,
}

/// One call of `dlopen`.
pub struct Opened {
    /// The library and all that it needs, breadth first.
    pub scope: Vec<ObjectId>,
    first_new: ObjectId,
}

impl Opened {
    /// Only what a call loads is bound by it.
    pub fn is_new(&self, id: ObjectId) -> bool {
        id >= self.first_new
    }
}

#[derive(Clone, Default)]
pub struct Process {
    objects: Vec<Rc<Object>>,
    /// For each object, one for each `DT_NEEDED`.
    needs: Vec<Rc<[Found]>>,
    /// By path, by soname, and by each name that it was asked for under. The first to have a name keeps it.
    by_name: HashMap<Rc<str>, ObjectId>,
    global_scope: Vec<ObjectId>,
}

/// What earlier lookups in one program found, since many roots and many stacks load the same large library.
#[derive(Clone, Default)]
pub struct Bindings(Rc<RefCell<HashMap<*const Library, Binding>>>);

/// Wherever `suppliers` are in scope, only the imports at the positions in `open` need a lookup.
struct Binding {
    suppliers: Vec<Arc<Library>>,
    open: Vec<usize>,
}

impl Process {
    /// `None` if there is no library at `path`.
    pub fn open(&mut self, files: &dyn Files, path: &str, mode: Mode) -> Option<Opened> {
        let first_new = ObjectId(self.objects.len());
        let root = self.load(files, path, None)?;
        let (mut scope, mut seen, mut next) = (vec![root], HashSet::from([root]), 0);
        while let Some(&id) = scope.get(next) {
            if id.0 == self.needs.len() {
                let library = self.object(id).library.clone();
                let folders = OnceCell::new();
                let found = library
                    .needed
                    .iter()
                    .map(|soname| self.find(files, soname, id, &folders))
                    .collect();
                self.needs.push(found);
            }
            scope.extend(
                self.needs[id.0]
                    .iter()
                    .filter_map(|found| found.object())
                    .filter(|id| seen.insert(*id)),
            );
            next += 1;
        }
        if mode == Mode::Global {
            self.global_scope.extend(&scope);
        }
        Some(Opened { scope, first_new })
    }

    pub fn object(&self, id: ObjectId) -> &Object {
        &self.objects[id.0]
    }

    pub fn needs(&self, id: ObjectId) -> impl Iterator<Item = (&str, Found)> {
        self.object(id)
            .library
            .needed
            .iter()
            .map(String::as_str)
            .zip(self.needs[id.0].iter().copied())
    }

    /// The object, the one that loaded it, and so on up to one that was opened by its path.
    pub fn lineage(&self, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        std::iter::successors(Some(id), |id| self.object(*id).loaded_by)
    }

    fn find(
        &mut self,
        files: &dyn Files,
        soname: &str,
        by: ObjectId,
        folders: &OnceCell<Vec<String>>,
    ) -> Found {
        if let Some(loaded) = self.by_name.get(soname) {
            return Found::LoadedOrOnPath(*loaded);
        }
        let places = match soname.contains('/') {
            true => expand([&soname.to_owned()], &self.object(by).path),
            false if !files.may_have(soname) => Vec::new(),
            false => {
                let folders = folders.get_or_init(|| self.search_path(files.settings(), by));
                folders
                    .iter()
                    .flat_map(|folder| files.settings().places_in(folder, soname))
                    .collect()
            }
        };
        let found = match places
            .iter()
            .find_map(|path| self.load(files, path, Some(by)))
        {
            Some(id) => Found::LoadedOrOnPath(id),
            None => files
                .last_resort(soname, &self.object(by).path)
                .and_then(|path| self.load(files, &path, Some(by)))
                .map_or(Found::Nowhere, Found::AsLastResort),
        };
        self.by_name.extend(
            found
                .object()
                .filter(|_| !soname.contains('/'))
                .map(|id| (soname.into(), id)),
        );
        found
    }

    /// `DT_RPATH` is inherited and `DT_RUNPATH` is not. A library with a `DT_RUNPATH` neither uses nor passes on a `DT_RPATH` of its own.
    fn search_path(&self, settings: &LoaderSettings, by: ObjectId) -> Vec<String> {
        let (Object { path, library, .. }, mut folders) = (self.object(by), Vec::new());
        if library.runpath.is_empty() {
            let heirs = self
                .lineage(by)
                .map(|id| self.object(id))
                .filter(|object| object.library.runpath.is_empty());
            folders.extend(heirs.flat_map(|object| expand(&object.library.rpath, &object.path)));
            folders.extend_from_slice(&settings.program_rpath);
        }
        folders.extend_from_slice(&settings.library_path);
        folders.extend(expand(&library.runpath, path));
        folders
    }

    fn load(
        &mut self,
        files: &dyn Files,
        path: &str,
        loaded_by: Option<ObjectId>,
    ) -> Option<ObjectId> {
        if let Some(loaded) = self.by_name.get(path) {
            return Some(*loaded);
        }
        let (library, id) = (files.library_at(path)?, ObjectId(self.objects.len()));
        for name in library.soname.as_deref().into_iter().chain([path]) {
            self.by_name.entry(name.into()).or_insert(id);
        }
        self.objects.push(Rc::new(Object {
            path: path.to_owned(),
            library,
            loaded_by,
        }));
        Some(id)
    }

    /// The file that an import's version names. `None` for an import without a version.
    pub fn versioning_file(&self, id: ObjectId, import: &Import) -> Option<Found> {
        Some(self.named_by(id, &self.object(id).library.version_of(import)?.file))
    }

    /// The imports of a new object that make the call fail. Those versioned by a file that was not
    /// found are left out, since that file answers for them.
    pub fn unbound(
        &self,
        files: &dyn Files,
        opened: &Opened,
        id: ObjectId,
        earlier: &Bindings,
    ) -> Vec<&Import> {
        let library = &self.object(id).library;
        let scope = || {
            self.global_scope
                .iter()
                .chain(&opened.scope)
                .map(|id| &self.object(*id).library)
        };
        let mut earlier = earlier.0.borrow_mut();
        let is_in_scope =
            |supplier: &Arc<Library>| scope().any(|other| Arc::ptr_eq(supplier, other));
        let binding = earlier
            .remove(&Arc::as_ptr(library))
            .filter(|binding| binding.suppliers.iter().all(is_in_scope));
        // It lists itself, so that its address stays in use for as long as it is a key.
        let Binding {
            mut suppliers,
            mut open,
        } = binding.unwrap_or_else(|| Binding {
            suppliers: vec![library.clone()],
            open: (0..library.imports.len()).collect(),
        });
        let (is_judged, lacks_version) = self.versions_of(id);
        let is_judged = |import: &Import| {
            import
                .version
                .is_none_or(|at| is_judged.get(usize::from(at)) != Some(&false))
        };
        open.retain(|at| {
            let import = &library.imports[*at];
            let is_settled =
                import.is_weak || import.version.is_none() && files.program_defines(&import.name);
            !is_settled && (!is_judged(import) || !bind(library, import, scope(), &mut suppliers))
        });
        let fails = |at: usize, import: &Import| {
            import
                .version
                .is_some_and(|version| lacks_version.contains(&version))
                || is_judged(import) && open.binary_search(&at).is_ok()
        };
        let suspects = if lacks_version.is_empty() {
            open.clone()
        } else {
            (0..library.imports.len()).collect()
        };
        let unbound = suspects
            .into_iter()
            .filter(|at| fails(*at, &library.imports[*at]))
            .map(|at| &library.imports[at])
            .collect();
        earlier.insert(Arc::as_ptr(library), Binding { suppliers, open });
        unbound
    }

    /// For each version that an object needs, whether its file was found; and those that their file lacks.
    /// These fail even a weak import.
    fn versions_of(&self, id: ObjectId) -> (Vec<bool>, Vec<u16>) {
        let (mut is_found, mut lacking) = (Vec::new(), Vec::new());
        for (need, at) in self.object(id).library.version_needs.iter().zip(0..) {
            let file = self
                .named_by(id, &need.file)
                .object()
                .map(|file| &self.object(file).library);
            is_found.push(file.is_some());
            lacking.extend(
                file.filter(|file| !need.is_weak && !file.exports.satisfies_version(&need.name))
                    .map(|_| at),
            );
        }
        (is_found, lacking)
    }

    fn named_by(&self, id: ObjectId, file: &str) -> Found {
        let loaded = || self.by_name.get(file).copied().map(Found::LoadedOrOnPath);
        let needed = self
            .needs(id)
            .find(|(soname, _)| *soname == file)
            .map(|(_, found)| found);
        needed.or_else(loaded).unwrap_or(Found::Nowhere)
    }
}

/// Whether any library in scope defines the import. Which one does not matter here, so those that
/// have supplied others are asked first.
fn bind<'s>(
    library: &Library,
    import: &Import,
    mut scope: impl Iterator<Item = &'s Arc<Library>>,
    suppliers: &mut Vec<Arc<Library>>,
) -> bool {
    let (key, version) = (
        SymbolKey::new(&import.name),
        library.version_of(import).map(|need| need.name.as_str()),
    );
    if suppliers
        .iter()
        .rev()
        .any(|supplier| supplier.exports.defines(key, version))
    {
        return true;
    }
    let supplier = scope.find(|other| other.exports.defines(key, version));
    suppliers.extend(supplier.cloned());
    supplier.is_some()
}

#[cfg(test)]
mod tests;
