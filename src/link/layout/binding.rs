//! Where the loader would find a soname.

use super::{Id, Layout, search_folders};
use crate::base::text;
use crate::link::vendored;
use crate::model::knowledge::{Owner, projects, system};

#[derive(Clone, Copy, PartialEq)]
pub enum Binding {
    Found(Id),
    /// In a known project's wheel, but on no search path: something has to load it first.
    Offered(Id),
    System,
    Host,
    /// An unread package may have it. Unless that is a known provider, it may define anything.
    Pending {
        is_known_provider: bool,
    },
    ProjectAbsent(Owner),
    NotShipped {
        package: usize,
    },
}

impl Binding {
    pub fn library(self) -> Option<Id> {
        match self {
            Self::Found(id) | Self::Offered(id) => Some(id),
            _ => None,
        }
    }
}

impl Layout<'_> {
    pub fn bind(&self, from: Id, soname: &str) -> Binding {
        if self.context.machine.is_none()
            && !self.file_names.contains(text::file_name(soname))
            && system().is_system_library(soname)
        {
            return Binding::System;
        }
        let (library, origin) = (self.library(from), self.absolute_path(from));
        let in_folders = |folders: &[String]| {
            folders.iter().find_map(|folder| self.by_path.get(&format!("{folder}/{soname}")).copied())
        };
        let by_rpath =
            || library.runpath.is_empty().then(|| in_folders(&search_folders(&library.rpath, &origin))).flatten();
        let by_runpath = || in_folders(&search_folders(&library.runpath, &origin));
        let in_wheel = || {
            (!self.is_host(from))
                .then(|| self.wheel(from).find(soname, from.object))
                .flatten()
                .map(|object| Id { object, ..from })
        };
        let found = match self.context.machine {
            _ if soname.contains('/') => {
                search_folders([&soname.to_owned()], &origin).first().and_then(|path| self.by_path.get(path).copied())
            }
            None if system().is_system_library(soname) => {
                return by_rpath().or_else(by_runpath).map_or(Binding::System, Binding::Found);
            }
            None => by_rpath().or_else(by_runpath).or_else(in_wheel),
            // The loader reuses what is loaded before it searches anywhere.
            Some(machine) => (self.preloaded().find(|id| self.library(*id).soname.as_deref() == Some(soname)))
                .or_else(|| self.loaded_for(from.package).find(|loaded| text::file_name(self.path(*loaded)) == soname))
                .or_else(by_rpath)
                .or_else(|| in_folders(&machine.library_path))
                .or_else(by_runpath)
                .or_else(in_wheel)
                .or_else(|| self.by_path.get(machine.system.get(soname)?).copied()),
        };
        match found {
            Some(id) => Binding::Found(id),
            None if self.is_host(from) || system().is_system_library(soname) => Binding::System,
            None => match self.bind_in_other_wheels(from.package, soname) {
                Binding::Found(id) if self.has_moved(from, id) => Binding::Offered(id),
                Binding::Host => {
                    self.rebuilder(from, soname).map_or(Binding::Host, |package| Binding::NotShipped { package })
                }
                binding => binding,
            },
        }
    }

    /// The dependency that has a private library under another hash, just where `from` looks for it.
    fn rebuilder(&self, from: Id, soname: &str) -> Option<usize> {
        vendored::original_name(soname)?;
        let searched = self.searched_by(from);
        let is_in_its_place = |id: Id| {
            vendored::are_builds_of_one(soname, text::file_name(self.path(id)))
                && searched.iter().any(|folder| folder == text::folder(&self.absolute_path(id)))
        };
        self.related(from.package).iter().copied().find(|&package| {
            let wheel = self.packages[package].analysis.filter(|wheel| !wheel.ships(soname));
            wheel.is_some_and(|wheel| wheel.usable().any(|object| is_in_its_place(Id { package, object })))
        })
    }

    fn searched_by(&self, id: Id) -> Vec<String> {
        search_folders(self.library(id).runpath.iter().chain(&self.library(id).rpath), &self.absolute_path(id))
    }

    /// Whether `from` looks for `library` in another folder of that package, and so does not count on
    /// the package to load it.
    fn has_moved(&self, from: Id, library: Id) -> bool {
        let top_folder = self.path(library).split('/').next().unwrap_or_default();
        let inside = format!("{}/{top_folder}/", self.site_packages);
        !projects().is_provider(self.packages[library.package].name.as_str())
            && !self.path(from).starts_with(&format!("{top_folder}/"))
            && self.searched_by(from).iter().any(|folder| format!("{folder}/").starts_with(&inside))
    }

    /// A soname that no known project and no dependency has.
    fn bind_outside_dependencies(&self, package: usize, soname: &str) -> Binding {
        let mut declared =
            self.packages[package].requires.iter().filter_map(|wanted| self.position(wanted.name.as_str()));
        let has_other_number =
            |at: &usize| self.packages[*at].analysis.is_some_and(|wheel| wheel.offers_other_number(soname));
        match declared.find(has_other_number) {
            Some(package) => Binding::NotShipped { package },
            // In an installed environment, no solver depends on strangers being ignored.
            None => self.context.machine.and_then(|_| self.any_offer(soname)).map_or(Binding::Host, Binding::Offered),
        }
    }

    pub fn any_offer(&self, soname: &str) -> Option<Id> {
        (0..self.packages.len()).find_map(|package| self.offer(package, soname))
    }

    fn offer(&self, package: usize, soname: &str) -> Option<Id> {
        Some(Id { package, object: self.packages[package].analysis?.offers(soname)? })
    }

    fn bind_in_other_wheels(&self, package: usize, soname: &str) -> Binding {
        if system().is_driver_library(soname) {
            return Binding::Host;
        }
        let offer = |package: &usize| self.offer(*package, soname);
        let is_unread = |package: &usize| self.packages[*package].analysis.is_none();
        let related = self.related(package);
        let Some(owner) = projects().owner_of_soname(soname) else {
            let may_have_it = |package: &usize| {
                is_unread(package) && !projects().is_cuda_library(self.packages[*package].name.as_str())
            };
            return match related.iter().find_map(offer) {
                Some(id) => Binding::Found(id),
                None if related.iter().any(may_have_it) => Binding::Pending { is_known_provider: false },
                None => self.bind_outside_dependencies(package, soname),
            };
        };
        let providers = self.packages_of(owner);
        // A framework may carry the CUDA libraries itself.
        let carried = || self.frameworks_used_by(package).iter().find_map(offer);
        let expected = owner.project(projects().cuda_major_of(soname).or(self.context.cuda_major));
        match (providers.iter().find_map(offer), owner) {
            (Some(id), Owner::Framework(_)) => Binding::Found(id),
            (Some(id), Owner::Cuda(_)) => Binding::Offered(id),
            (None, _) if providers.iter().any(is_unread) => Binding::Pending { is_known_provider: true },
            (None, _) => match (carried(), expected.as_deref().map(|project| self.position(project))) {
                (Some(id), _) => Binding::Found(id),
                (None, Some(Some(package))) => Binding::NotShipped { package },
                (None, Some(None)) => Binding::ProjectAbsent(owner),
                (None, None) => Binding::Host,
            },
        }
    }
}
