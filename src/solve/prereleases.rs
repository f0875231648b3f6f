//! Which pre-releases count. A stable release is taken wherever one fits, even if others must give way to it.

use std::collections::{BTreeMap, BTreeSet};

use super::choices::Choices;
use super::order::Preferences;
use crate::base::pep::PackageName;
use crate::model::release::Listing;

#[derive(Default)]
pub struct Prereleases {
    admitted: BTreeMap<PackageName, BTreeSet<usize>>,
    withheld: BTreeMap<PackageName, BTreeSet<usize>>,
    /// Whether one is admitted by now that was withheld from an earlier requirement.
    has_changed: bool,
}

impl Prereleases {
    /// Those of a requirement's `fitting` candidates that count.
    pub fn filter(
        &mut self,
        listing: &Listing,
        fitting: Vec<usize>,
        preferences: &Preferences,
    ) -> Choices {
        let (doubtful, mut counted): (Vec<usize>, Vec<usize>) =
            fitting.into_iter().partition(|at| {
                let candidate = &listing.candidates[*at];
                candidate.version.any_prerelease()
                    && !preferences.takes_prereleases(&candidate.name)
                    && !preferences.is_pinned(candidate)
            });
        if let Some(first) = doubtful.first() {
            let name = &listing.candidates[*first].name;
            if counted.is_empty() {
                self.admit(name, doubtful.iter().copied().collect());
            }
            for at in doubtful {
                if self
                    .admitted
                    .get(name)
                    .is_some_and(|admitted| admitted.contains(&at))
                {
                    counted.push(at);
                } else {
                    self.withheld.entry(name.clone()).or_default().insert(at);
                }
            }
        }
        counted.into_iter().collect()
    }

    /// For a package whose stable releases have come to nothing.
    pub fn admit_all(&mut self, name: &PackageName) {
        self.admit(name, self.withheld.get(name).cloned().unwrap_or_default());
    }

    fn admit(&mut self, name: &PackageName, ordinals: BTreeSet<usize>) {
        let withheld = self.withheld.entry(name.clone()).or_default();
        self.has_changed |= withheld.extract_if(.., |at| ordinals.contains(at)).count() > 0;
        self.admitted
            .entry(name.clone())
            .or_default()
            .extend(ordinals);
    }

    pub fn take_change(&mut self) -> bool {
        std::mem::take(&mut self.has_changed)
    }
}
