//! The selections that together cover all that a `uv.lock` can install on one machine.

use std::path::Path;

use super::lock::UvLock;
use super::settings::DefaultGroups;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::pep::MarkerEnvironment;
use crate::formats::foreign::selection::{Members, Selection, parts};
use crate::formats::manifest::{Choice, Part, Parts};

/// One allowed combination of conflicting parts, with all the parts that conflict with none.
pub struct Combination {
    pub selection: Selection,
    /// What tells it from the others.
    pub contested: Parts,
}

impl UvLock {
    /// For the root and then for each other member.
    pub fn combinations(
        &self,
        path: &Path,
        markers: &MarkerEnvironment,
    ) -> Result<Vec<Combination>> {
        let root = self.root().map(|root| &root.name);
        let others = self.members().filter(|member| Some(&member.name) != root);
        let mut projects = Vec::from_iter(others.map(|it| Members::Named(vec![it.name.clone()])));
        // The members of a workspace that is no project may conflict, so that they cannot all be installed.
        let usual = Selection::usual(markers.clone());
        if root.is_some()
            || projects.is_empty()
            || self.installed(path, &usual, &DefaultGroups::none()).is_ok()
        {
            projects.insert(0, Members::Root);
        }
        let mut all = Vec::new();
        for members in projects {
            all.extend(self.combinations_of(
                path,
                &Selection {
                    members,
                    ..usual.clone()
                },
            )?);
        }
        Ok(all)
    }

    fn combinations_of(&self, path: &Path, bare: &Selection) -> Result<Vec<Combination>> {
        let with = |parts: Parts, only_groups: bool| Selection {
            choice: Choice {
                parts,
                only_groups,
                no_default_groups: true,
                ..Choice::default()
            },
            ..bare.clone()
        };
        let install =
            |selection: &Selection| self.installed(path, selection, &DefaultGroups::none());
        let selected = self.selected(path, &bare.members)?;
        let mut known: Parts = selected.iter().flat_map(|member| member.parts()).collect();
        if bare.members == Members::Root {
            known.extend(parts([], self.manifest.dependency_groups.keys()));
        }
        let always = install(&with(Parts::new(), false))?.contested;
        let is_named = |part: &Part| {
            self.conflicts
                .iter()
                .flatten()
                .any(|it| it.part().as_ref() == Some(part))
        };
        let is_free = |part: &Part| {
            let alone = install(&with(Parts::from([part.clone()]), false));
            !is_named(part) && alone.is_ok_and(|installed| installed.contested == always)
        };
        let (free, contested): (Parts, Parts) = known.into_iter().partition(is_free);
        let mut sides = vec![Parts::new()];
        let mut found = Vec::new();
        for part in contested {
            let alone = Parts::from([part.clone()]);
            let mut larger = Vec::from_iter(sides.iter().map(|side| side | &alone));
            larger.retain(|side| install(&with(side | &free, false)).is_ok());
            // A group may conflict with the project itself.
            let selection = with(alone.clone(), true);
            if larger.is_empty() && matches!(part, Part::Group(_)) && install(&selection).is_ok() {
                found.push(Combination {
                    selection,
                    contested: alone,
                });
            }
            sides.extend(larger);
            if sides.len() > limits::AUDITED_COMBINATIONS {
                let limit = limits::AUDITED_COMBINATIONS;
                return Err(Error::input(format!(
                    "{} allows over {limit} combinations of conflicting parts",
                    path.display()
                ))
                .with_hint("audit the ones that you install, with --extra and --group"));
            }
        }
        sides.sort_by_key(Parts::len);
        let together = sides.into_iter().map(|side| Combination {
            selection: with(&side | &free, false),
            contested: side,
        });
        Ok(together.chain(found).collect())
    }
}
