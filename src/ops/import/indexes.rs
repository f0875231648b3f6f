//! Other tools' indexes.

use super::Draft;
use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::formats::manifest::{IndexEntry, Name, PackageEntry, PackageTable};
use crate::model::knowledge::{self, Vendor};
use crate::model::location::Location;
use crate::model::target::Rocm;
use crate::model::target::{CudaConstraint, CudaVersion};

impl Draft {
    /// An index for any package.
    pub fn add_index(
        &mut self,
        name: Option<&str>,
        url: Location,
        flat: bool,
        default: bool,
    ) -> Result<()> {
        let Some((vendor, folder)) = preset_for(&url, default) else {
            let vendor = vendor_of(&url);
            let name = self.add_named_index(name, url, flat, default)?;
            self.extra_indexes.retain(|(earlier, _)| *earlier != name);
            // They are searched in the order in which they come here.
            self.manifest.index.sort_by_key(|index| index.name == name);
            self.extra_indexes
                .extend((!default).then_some((name, vendor)));
            return Ok(());
        };
        self.manifest
            .resolve
            .vendor_indexes
            .0
            .insert(vendor.name.parse().map_err(Error::input)?);
        self.rocm = Rocm::from_label(&folder).or(self.rocm);
        match (
            folder
                .parse::<CudaConstraint>()
                .ok()
                .filter(|cuda| !cuda.is_any()),
            &self.cuda,
        ) {
            (Some(cuda), Some(earlier)) if cuda != *earlier => {
                self.notes.push(
                    "its indexes are for different CUDA versions; set `cuda` to the one you want"
                        .to_owned(),
                );
                self.cuda = Some(CudaConstraint::Any);
            }
            (cuda, _) => self.cuda = cuda.or(self.cuda.take()),
        }
        Ok(())
    }

    /// Unless it is the default one, it serves only the packages that name it.
    pub(super) fn add_named_index(
        &mut self,
        name: Option<&str>,
        url: Location,
        flat: bool,
        default: bool,
    ) -> Result<Name> {
        let indexes = &mut self.manifest.index;
        let name: Name = name
            .map_or(format!("index-{}", indexes.len() + 1), str::to_owned)
            .parse()
            .map_err(Error::input)?;
        if default || indexes.iter().all(|earlier| earlier.name != name) {
            indexes.retain(|earlier| earlier.name != name);
            indexes
                .iter_mut()
                .for_each(|earlier| earlier.default &= !default);
            indexes.push(IndexEntry {
                name: name.clone(),
                url,
                flat,
                default,
                search: false,
            });
        }
        Ok(name)
    }

    pub(super) fn take_from(&mut self, package: &PackageName, index: Name) {
        self.manifest
            .sources
            .entry(package.clone())
            .or_insert(from_index(index));
    }

    /// A vendor's index gets the vendor's projects. Any other one is searched for every package.
    pub(super) fn share_out_extra_indexes(&mut self) {
        if self.has_no_index {
            match self
                .manifest
                .index
                .iter()
                .find(|index| index.flat)
                .map(|index| index.name.clone())
            {
                Some(first) => {
                    self.manifest
                        .index
                        .iter_mut()
                        .for_each(|index| index.default = index.name == first);
                    self.extra_indexes.retain(|(name, _)| *name != first);
                }
                None => self.notes.push(
                    "`--no-index` was left out: no `--find-links` takes the index's place"
                        .to_owned(),
                ),
            }
        }
        for (name, vendor) in std::mem::take(&mut self.extra_indexes) {
            let is_its_own = |package: &&PackageName| {
                vendor.is_some_and(|vendor| vendor.route(package.as_str()).is_some())
            };
            let its_own: Vec<PackageName> = self
                .manifest
                .entries()
                .map(|(package, _)| package)
                .filter(is_its_own)
                .cloned()
                .collect();
            its_own
                .iter()
                .for_each(|package| self.take_from(package, name.clone()));
            self.manifest
                .index
                .iter_mut()
                .filter(|index| index.name == name)
                .for_each(|index| index.search = its_own.is_empty());
        }
    }
}

pub(super) fn from_index(index: Name) -> PackageEntry {
    PackageTable {
        index: Some(index),
        ..PackageTable::default()
    }
    .into()
}

fn vendor_of(url: &Location) -> Option<&'static Vendor> {
    let address = url.to_string();
    knowledge::vendors()
        .iter()
        .filter(|vendor| address.starts_with(&vendor.url))
        .max_by_key(|vendor| vendor.url.len())
}

/// The vendor whose preset stands in for an index, and the index's folder there.
pub(super) fn preset_for(url: &Location, is_default: bool) -> Option<(&'static Vendor, String)> {
    let vendor = vendor_of(url)?;
    let folder = url.to_string()[vendor.url.len()..]
        .trim_start_matches('/')
        .to_owned();
    // Beside the default index, CPU builds of torch say nothing of what other packages may use.
    (has_folder(vendor, &folder) && (folder != "cpu" || is_default)).then_some((vendor, folder))
}

/// Whether the preset serves what lies at this path below the vendor's address.
fn has_folder(vendor: &Vendor, folder: &str) -> bool {
    let mut known = vendor.routes.iter().flat_map(|route| &route.folders);
    let newest = known
        .clone()
        .filter_map(|known| CudaVersion::from_label(known))
        .max();
    let is_newer = CudaVersion::from_label(folder) > newest;
    !folder.contains('/')
        && (folder.is_empty()
            || folder.ends_with(".html")
            || is_newer
            || known.any(|known| known == folder))
}
