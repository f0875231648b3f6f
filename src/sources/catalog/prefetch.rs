//! Guesses at what the solver will ask for next, and fetches it in the background.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::{Shared, threads};
use crate::base::error::Result;
use crate::base::pep::{Requirement, Specifier};
use crate::base::sync::{locked, parallel_map};
use crate::check::python::{self, Package, Site};
use crate::model::facts::Depth;
use crate::model::imports::Check;
use crate::model::release::Candidate;
use crate::solve::Request;

impl Shared {
    /// A walk waits for one file after another, so a rehearsal of it runs while the libraries are read.
    pub(super) fn prefetch_imports(self: &Arc<Self>, stack: Vec<Arc<Candidate>>) {
        if self.request.imports.check == Check::Off || self.store.client.offline {
            return;
        }
        let archives = stack.iter().filter(|it| !it.file.is_wheel());
        for archive in archives {
            let (shared, archive) = (self.clone(), archive.clone());
            self.light_work.spawn(move || drop(shared.code(&archive)));
        }
        let (shared, turn) = (self.clone(), self.walks.fetch_add(1, Relaxed));
        self.light_work
            .spawn(move || drop(shared.rehearse_walk(&stack, turn)));
    }

    fn rehearse_walk(&self, stack: &[Arc<Candidate>], turn: usize) -> Result<()> {
        let Request {
            imports, knowledge, ..
        } = &self.request;
        let wheels: Vec<_> = stack
            .iter()
            .filter(|it| it.file.is_wheel() && it.given.is_none())
            .collect();
        let open = |wheel: &&Arc<Candidate>| {
            Ok((
                self.wheel_code(wheel)?,
                self.store.files_at_hand(&wheel.file)?,
            ))
        };
        let opened = parallel_map(&wheels, threads(&self.store, 8), open)?;
        let is_started = |wheel: &Candidate| imports.packages.contains(&wheel.name);
        let mut each = wheels.iter().zip(&opened);
        // The walk itself is then likely to be in the cache too.
        if each.all(|(wheel, (code, _))| !is_started(wheel) || code.is_in_cache()) {
            return Ok(());
        }
        let started = wheels
            .iter()
            .zip(&opened)
            .filter(|(wheel, _)| is_started(wheel));
        let starts =
            started.filter_map(|(wheel, (_, facts))| facts.main_module(wheel.name.as_str()));
        self.reading_ahead.begin(&opened, &Vec::from_iter(starts));
        // Later stacks share most of their files with the first.
        if turn > 0 {
            return Ok(());
        }
        let packages =
            Vec::from_iter(
                wheels
                    .iter()
                    .zip(opened)
                    .map(|(wheel, (code, facts))| Package {
                        name: wheel.name.clone(),
                        version: wheel.version.clone(),
                        requires: Vec::new(),
                        uploaded: wheel.file.uploaded,
                        facts,
                        code: Some(code),
                    }),
            );
        let is_called_off = || self.walks.load(Relaxed) > 1;
        python::walk(
            &Site::new(&packages, &self.target, knowledge).until(&is_called_off),
            imports,
        )
        .map(drop)
    }

    pub(super) fn prefetch_analysis(self: &Arc<Self>, candidate: &Arc<Candidate>, depth: Depth) {
        if !self.analyses.has(&(candidate.file.url.clone(), depth)) {
            let (shared, candidate) = (self.clone(), candidate.clone());
            self.heavy_work
                .spawn(move || drop(shared.analysis(&candidate, depth)));
        }
    }

    pub(super) fn prefetch_pins_of(self: &Arc<Self>, candidate: &Arc<Candidate>) {
        let (shared, candidate) = (self.clone(), candidate.clone());
        self.light_work.spawn(move || {
            let Ok(Ok(metadata)) = shared.metadata(&candidate) else {
                return;
            };
            for wanted in &metadata.requires {
                if wanted.specifier.is_pin()
                    && wanted.applies(&shared.markers, None)
                    && let Some(pinned) = shared.guess(wanted)
                {
                    shared.prefetch_analysis(&pinned, Depth::Whole);
                }
            }
        });
    }

    /// Guesses the solver's choice for a requirement, and fetches its metadata and its dependencies in turn.
    pub(super) fn follow(self: &Arc<Self>, requirement: &Requirement) {
        if requirement.is_url || !locked(&self.followed).insert(requirement.clone()) {
            return;
        }
        if requirement.specifier.is_pin() {
            locked(&self.pins)
                .entry(requirement.name.clone())
                .or_insert(requirement.specifier.clone());
        }
        let (shared, requirement) = (self.clone(), requirement.clone());
        self.light_work.spawn(move || {
            let Some(candidate) = shared.guess(&requirement) else {
                return;
            };
            // Verifying starts with what the manifest names, so that need not wait for the rest of the metadata.
            if shared.request.requirements.contains(&requirement) {
                shared.prefetch_analysis(&candidate, shared.request.first_look(&candidate.name));
            }
            let Ok(Ok(metadata)) = shared.metadata(&candidate) else {
                return;
            };
            if shared
                .request
                .ignore_declared
                .as_ref()
                .is_some_and(|(name, _)| *name == requirement.name)
            {
                return;
            }
            let extras = || {
                [None]
                    .into_iter()
                    .chain(requirement.extras.iter().map(Some))
            };
            for dependency in metadata.requires.iter().filter(|dependency| {
                extras().any(|extra| dependency.applies(&shared.markers, extra))
            }) {
                shared.follow(dependency);
            }
        });
    }

    fn guess(&self, requirement: &Requirement) -> Option<Arc<Candidate>> {
        let Request {
            overrides,
            constraints,
            preferences,
            ..
        } = &self.request;
        let name = &requirement.name;
        let listing = self.listing(name).ok()?;
        // A package that something pins is seldom chosen in any other version.
        let pin = locked(&self.pins).get(name).cloned();
        let own = Some(overrides.get(name).unwrap_or(&requirement.specifier));
        let limits = [
            own,
            constraints.get(name),
            self.request
                .requirement(name)
                .map(|requested| &requested.specifier),
            pin.as_ref().filter(|_| !requirement.specifier.is_pin()),
        ];
        let allowed = Specifier::all(limits.into_iter().flatten());
        let fitting = listing
            .fitting(&allowed)
            .filter(|at| !listing.candidates[*at].file.is_yanked);
        let best = preferences.best(&listing, fitting, &self.target)?;
        Some(listing.candidates[best].clone())
    }
}
