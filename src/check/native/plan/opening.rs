//! Opens one library in a process that has loaded what Python would have by then.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::index::{LibraryId, StackIndex};
use super::supply::{Supply, supply};
use crate::base::text;
use crate::check::native::loader::{Files, Found, Mode, ObjectId, Opened, Process};
use crate::model::facts::{Import, Library};
use crate::model::family::Family;
use crate::model::knowledge::Owner;
use crate::model::target::CudaConstraint;
use crate::stack::{LoaderSettings, PackageId};

pub struct Plan<'a> {
    pub stack: &'a StackIndex<'a>,
    /// The interpreter as it starts.
    started: Process,
    after_importing: RefCell<HashMap<Vec<PackageId>, Process>>,
}

/// A process in which `root` has just been opened.
pub struct Loading {
    pub root: LibraryId,
    pub process: Process,
    pub opened: Opened,
    /// The part of the scope that is in wheels.
    pub libraries: Vec<(ObjectId, LibraryId)>,
    /// What those need, and what the root is known to open with `dlopen`.
    pub needs: Vec<LibraryNeed>,
}

pub struct LibraryNeed {
    pub object: ObjectId,
    pub from: LibraryId,
    pub soname: String,
    pub supply: Supply,
}

impl Loading {
    pub fn library(&self, object: ObjectId) -> Option<LibraryId> {
        self.libraries
            .iter()
            .find(|(known, _)| *known == object)
            .map(|(_, id)| *id)
    }

    /// The imports of a newly loaded object that nothing defines.
    pub fn unbound(&self, stack: &StackIndex<'_>, object: ObjectId) -> Vec<&Import> {
        self.process.unbound(
            &View { stack, first: None },
            &self.opened,
            object,
            stack.context.bindings,
        )
    }

    pub fn host_sonames(&self) -> impl Iterator<Item = &str> {
        self.needs
            .iter()
            .filter(|need| need.supply == Supply::Host)
            .map(|need| need.soname.as_str())
    }

    /// The other packages in scope, nearest first and some more than once.
    pub fn other_packages(&self) -> impl Iterator<Item = PackageId> {
        self.libraries
            .iter()
            .map(|(_, id)| id.package)
            .filter(|package| *package != self.root.package)
    }
}

impl<'a> Plan<'a> {
    pub fn new(stack: &'a StackIndex<'a>) -> Self {
        let mut started = Process::default();
        for path in &stack.context.host.settings().preloaded {
            started.open(&View { stack, first: None }, path, Mode::Global);
        }
        Self {
            stack,
            started,
            after_importing: RefCell::default(),
        }
    }

    /// Each root gets a process of its own, since nothing tells in which order a package opens them.
    pub fn open(&self, root: LibraryId) -> Option<Loading> {
        let (stack, profile) = (
            self.stack,
            &self.stack.wheel(root).contents.profiles[root.at],
        );
        let files = View {
            stack,
            first: Some(root.package),
        };
        let mut process = self.with_frameworks(stack.frameworks_for(root));
        // Such a library can only be counting on the global scope.
        for owner in &profile.unnamed_owners {
            self.open_all(&mut process, self.libraries_of(*owner), Mode::Global);
        }
        let opened = process.open(&files, &stack.absolute_path(root), Mode::Local)?;
        let in_wheel = |object: ObjectId| files.id_at(&process.object(object).path);
        let libraries: Vec<_> = opened
            .scope
            .iter()
            .filter_map(|object| Some((*object, in_wheel(*object)?)))
            .collect();
        let mut needs = Vec::new();
        for &(object, from) in &libraries {
            needs.extend(process.needs(object).map(|(soname, found)| {
                let supply = match found {
                    Found::LoadedOrOnPath(file) => in_wheel(file).map_or_else(
                        || Supply::Machine(process.object(file).path.clone()),
                        Supply::Wheel,
                    ),
                    Found::AsLastResort(_) | Found::Nowhere => supply(stack, from, soname),
                };
                LibraryNeed {
                    object,
                    from,
                    soname: soname.to_owned(),
                    supply,
                }
            }));
        }
        // What it merely may open counts only where the project is there, under another number.
        let is_outdated = |soname: &&String| matches!(supply(stack, root, soname), Supply::NotShipped(id) if Self::has_other_number(stack, id, soname));
        let dlopens = profile
            .dlopens
            .iter()
            .chain(profile.may_open.iter().filter(is_outdated))
            .filter(|_| self.may_use_cuda());
        needs.extend(dlopens.map(|soname| LibraryNeed {
            object: opened.scope[0],
            from: root,
            soname: soname.clone(),
            supply: supply(stack, root, soname),
        }));
        Some(Loading {
            root,
            process,
            opened,
            libraries,
            needs,
        })
    }

    fn has_other_number(stack: &StackIndex<'_>, id: PackageId, soname: &str) -> bool {
        stack
            .analysis(id)
            .is_some_and(|wheel| wheel.contents.in_place_of(soname, &[]).is_some())
    }

    fn may_use_cuda(&self) -> bool {
        let context = self.stack.context;
        context.target.cuda != CudaConstraint::NoCuda
            && context
                .accelerator
                .family()
                .is_none_or(|family| family == Family::Cuda)
    }

    fn with_frameworks(&self, frameworks: Vec<PackageId>) -> Process {
        let mut known = self.after_importing.borrow_mut();
        let import = |frameworks: &Vec<PackageId>| {
            let mut process = self.started.clone();
            for (package, wheel) in self
                .stack
                .wheels()
                .filter(|(id, _)| frameworks.contains(id))
            {
                for (libraries, mode) in wheel.at_import.iter().zip([Mode::Global, Mode::Local]) {
                    self.open_all(
                        &mut process,
                        libraries.iter().map(|&at| LibraryId { package, at }),
                        mode,
                    );
                }
            }
            process
        };
        known.entry(frameworks).or_insert_with_key(import).clone()
    }

    fn open_all(
        &self,
        process: &mut Process,
        libraries: impl IntoIterator<Item = LibraryId>,
        mode: Mode,
    ) {
        for id in libraries {
            process.open(
                &View {
                    stack: self.stack,
                    first: Some(id.package),
                },
                &self.stack.absolute_path(id),
                mode,
            );
        }
    }

    fn libraries_of(&self, owner: Owner) -> Vec<LibraryId> {
        let (stack, projects) = (self.stack, &self.stack.context.knowledge.projects);
        let wheels = stack
            .wheels()
            .filter(|(id, _)| stack.as_owner(*id) == Some(owner));
        let all = wheels.flat_map(|(package, wheel)| {
            wheel
                .contents
                .usable()
                .map(move |at| LibraryId { package, at })
        });
        all.filter(|id| projects.owner_of_soname(text::file_name(stack.path(*id))) == Some(owner))
            .collect()
    }
}

/// The stack's files. Where two wheels install one path, `first` is judged by its own.
struct View<'a> {
    stack: &'a StackIndex<'a>,
    first: Option<PackageId>,
}

impl View<'_> {
    fn id_at(&self, path: &str) -> Option<LibraryId> {
        let copies = self.stack.libraries_at(path);
        copies
            .iter()
            .find(|id| Some(id.package) == self.first)
            .or(copies.first())
            .copied()
    }
}

impl Files for View<'_> {
    fn settings(&self) -> &LoaderSettings {
        self.stack.context.host.settings()
    }

    fn library_at(&self, path: &str) -> Option<Arc<Library>> {
        let installed = self
            .id_at(path)
            .map(|id| self.stack.wheel(id).contents.library(id.at).clone());
        installed.or_else(|| self.stack.context.host.library_at(path))
    }

    fn may_have(&self, file_name: &str) -> bool {
        self.stack.context.host.may_have_on_a_path(file_name)
            || self.stack.has_file_named(file_name)
    }

    fn program_defines(&self, symbol: &str) -> bool {
        let (knowledge, series) = (self.stack.context.knowledge, &self.stack.python_series);
        knowledge.system.is_system_symbol(symbol)
            && knowledge.system.pythons_with(symbol, series).is_none()
    }

    fn last_resort(&self, soname: &str, needed_by: &str) -> Option<String> {
        let Some(from) = self.id_at(needed_by) else {
            return self.stack.context.host.system_path(soname);
        };
        match supply(self.stack, from, soname) {
            Supply::Machine(path) => Some(path),
            other => other.library().map(|id| self.stack.absolute_path(id)),
        }
    }
}
