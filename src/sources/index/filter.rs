//! Picks the files that a target could install from those that its indexes list.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::str::FromStr;
use std::sync::Arc;

use crate::base::pep::{
    self, BuildTag, PackageName, TagCompatibility, TagPriority, Tags, Version, WheelFilename,
};
use crate::model::index_file::IndexFile;
use crate::model::release::{Candidate, Exclusion, Listing, version_in_filename};
use crate::sources::settings::FileRules;

/// What a file must fit.
pub struct Filter {
    pub tags: Tags,
    pub python: Version,
}

impl Filter {
    /// Takes each file with its index's name and rules, earlier indexes first.
    pub fn listing<'a>(
        &self,
        name: &PackageName,
        files: impl Iterator<Item = (&'a str, &'a FileRules, &'a Arc<IndexFile>)>,
    ) -> Listing {
        let (mut fitting, mut excluded, mut seen) = (Vec::new(), BTreeMap::new(), HashSet::new());
        let (mut last_unfit_release, mut unfit_tags) = ("", HashSet::new());
        let mut python_fits: HashMap<&str, bool> = HashMap::new();
        for (position, (index, rules, file)) in files.enumerate() {
            // Most files are for other Pythons, and one of them tells all there is to tell of a release.
            let (release, tags) = file.filename.split_at(
                file.filename
                    .match_indices('-')
                    .nth(1)
                    .map_or(0, |(at, _)| at),
            );
            if release == last_unfit_release && unfit_tags.contains(tags) {
                continue;
            }
            let Some((version, fit)) = self.parse(name, &file.filename) else {
                continue;
            };
            if fit.is_none() {
                last_unfit_release = release;
                unfit_tags.insert(tags);
            }
            let too_old = file.requires_python.as_deref().filter(|range| {
                !*python_fits
                    .entry(range)
                    .or_insert_with(|| pep::python_is_new_enough(range, &self.python))
            });
            let exclusion = match (
                fit,
                too_old,
                rules.objection(file.is_wheel(), file.uploaded),
            ) {
                (_, _, Some(too_new @ Exclusion::TooNew(_))) => too_new,
                (_, Some(range), _) => {
                    Exclusion::NeedsPython(crate::base::text::printable(range).into_owned())
                }
                (None, None, _) => Exclusion::OtherPlatform,
                (Some(_), None, Some(objection)) => objection,
                (Some(fit), None, None) => {
                    // Vendors list one file in several folders.
                    if seen.insert((&file.filename, file.sha256().unwrap_or(&file.url))) {
                        let candidate = Candidate {
                            name: name.clone(),
                            version,
                            index: index.to_owned(),
                            file: file.clone(),
                            given: None,
                        };
                        fitting.push((fit, position, Arc::new(candidate)));
                    }
                    continue;
                }
            };
            let known = excluded.entry(version).or_insert(Exclusion::OtherPlatform);
            *known = exclusion.max(known.clone());
        }
        // Link order means nothing, so only an index's place breaks the last tie.
        fitting.sort_by(|(fit_a, at_a, a), (fit_b, at_b, b)| {
            (&a.version, fit_a, &a.file.filename)
                .cmp(&(&b.version, fit_b, &b.file.filename))
                .then(if a.index == b.index {
                    a.file.url.cmp(&b.file.url)
                } else {
                    at_b.cmp(at_a)
                })
        });
        fitting
            .iter()
            .for_each(|(_, _, candidate)| drop(excluded.remove(&candidate.version)));
        Listing {
            candidates: fitting
                .into_iter()
                .map(|(_, _, candidate)| candidate)
                .collect(),
            excluded,
            doubtful_page: None,
        }
    }

    /// One wheel of each final release, oldest first: the one in `listing`, or else one for another Python.
    pub fn history<'a>(
        &self,
        listing: &Listing,
        name: &PackageName,
        files: impl Iterator<Item = &'a Arc<IndexFile>>,
    ) -> Vec<Arc<Candidate>> {
        let is_usual = |candidate: &Arc<Candidate>| {
            candidate.file.is_wheel()
                && !candidate.file.is_yanked
                && !candidate.version.any_prerelease()
        };
        let for_linux = files
            .filter(|file| file.filename.ends_with("-any.whl") || file.filename.contains("linux"));
        let others = for_linux.filter_map(|file| {
            let version = version_in_filename(name, &file.filename)?;
            let is_unfit = matches!(
                listing.excluded.get(&version),
                Some(Exclusion::OtherPlatform | Exclusion::NeedsPython(_) | Exclusion::Banned(_))
            );
            let mut usable = listing.candidates.iter();
            (is_unfit || usable.any(|it| it.version == version && !it.file.is_wheel())).then(|| {
                Arc::new(Candidate {
                    name: name.clone(),
                    version,
                    index: String::new(),
                    file: file.clone(),
                    given: None,
                })
            })
        });
        let mut others: Vec<_> = others.collect();
        others.sort_by(|a, b| a.file.filename.cmp(&b.file.filename));
        let by_release = others
            .into_iter()
            .chain(listing.candidates.iter().cloned())
            .filter(is_usual);
        BTreeMap::from_iter(
            by_release.map(|candidate| (candidate.version.clone().without_local(), candidate)),
        )
        .into_values()
        .collect()
    }

    /// A file's version and, if the target can install it, how well it fits.
    fn parse(&self, name: &PackageName, filename: &str) -> Option<(Version, Option<Fit>)> {
        if !filename.ends_with(".whl") {
            return Some((version_in_filename(name, filename)?, Some(Fit::Source)));
        }
        let wheel = WheelFilename::from_str(filename)
            .ok()
            .filter(|wheel| wheel.name == *name)?;
        let fit = match wheel.compatibility(&self.tags) {
            TagCompatibility::Compatible(priority) => {
                Some(Fit::Wheel(priority, wheel.build_tag().cloned()))
            }
            TagCompatibility::Incompatible(_) => None,
        };
        Some((wheel.version, fit))
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    Source,
    Wheel(TagPriority, Option<BuildTag>),
}
