//! Other tools' indexes. They try each for every package, and stacklock gives each package one.

use super::Draft;
use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::formats::manifest::{IndexEntry, Name};
use crate::model::address::Location;
use crate::model::knowledge::{self, Vendor};
use crate::model::target::{CudaConstraint, CudaVersion};

impl Draft {
    /// An index for any package. Returns the vendor if its preset stands in for it.
    pub fn add_index(
        &mut self,
        name: Option<&str>,
        url: Location,
        flat: bool,
        default: bool,
    ) -> Result<Option<&'static Vendor>> {
        let address = url.to_string();
        let vendor = knowledge::vendors()
            .iter()
            .filter(|vendor| address.starts_with(&vendor.url))
            .max_by_key(|vendor| vendor.url.len());
        let folder = vendor.map_or("", |vendor| address[vendor.url.len()..].trim_start_matches('/'));
        // Beside the default index, CPU builds of torch say nothing of what other packages may use.
        let Some(vendor) = vendor.filter(|vendor| has_folder(vendor, folder) && (folder != "cpu" || default)) else {
            let name = self.add_named_index(name, url, flat, default)?;
            self.extra_indexes.retain(|(earlier, _)| *earlier != name);
            self.extra_indexes.extend((!default).then_some((name, vendor)));
            return Ok(None);
        };
        self.manifest.resolve.vendor_indexes.0.insert(vendor.name.parse().map_err(Error::input)?);
        match (folder.parse::<CudaConstraint>().ok().filter(|cuda| !cuda.is_any()), &self.cuda) {
            (Some(cuda), Some(earlier)) if cuda != *earlier => {
                self.notes
                    .push("its indexes are for different CUDA versions; set `cuda` to the one you want".to_owned());
                self.cuda = Some(CudaConstraint::Any);
            }
            (cuda, _) => self.cuda = cuda.or(self.cuda.take()),
        }
        Ok(Some(vendor))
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
        let name: Name =
            name.map_or(format!("index-{}", indexes.len() + 1), str::to_owned).parse().map_err(Error::input)?;
        if default || indexes.iter().all(|earlier| earlier.name != name) {
            indexes.retain(|earlier| earlier.name != name);
            indexes.iter_mut().for_each(|earlier| earlier.default &= !default);
            indexes.push(IndexEntry { name: name.clone(), url, flat, default });
        }
        Ok(name)
    }

    pub(super) fn take_from(&mut self, package: &PackageName, index: Name) {
        match self.manifest.packages.get_mut(package) {
            Some(entry) => entry.index = Some(index),
            None => self.notes.push(format!(
                "`{package}` is not among the packages; to take it from index `{index}`, list it with `index = \"{index}\"`"
            )),
        }
    }

    /// A vendor's index gets the vendor's projects. Which packages any other one has, only the user knows.
    pub(super) fn share_out_extra_indexes(&mut self) {
        if self.has_no_index {
            match self.manifest.index.iter().find(|index| index.flat).map(|index| index.name.clone()) {
                Some(first) => {
                    self.manifest.index.iter_mut().for_each(|index| index.default = index.name == first);
                    self.extra_indexes.retain(|(name, _)| *name != first);
                }
                None => {
                    self.notes.push("`--no-index` was left out: no `--find-links` takes the index's place".to_owned())
                }
            }
        }
        for (name, vendor) in std::mem::take(&mut self.extra_indexes) {
            let mut is_settled = false;
            for (package, entry) in &mut self.manifest.packages {
                if entry.index.is_none()
                    && entry.urls.is_empty()
                    && vendor.is_some_and(|vendor| vendor.route(package.as_str()).is_some())
                {
                    (entry.index, is_settled) = (Some(name.clone()), true);
                }
            }
            if !is_settled {
                self.notes.push(format!(
                    "index `{name}` serves only the packages that name it; give them `index = \"{name}\"`"
                ));
            }
        }
    }
}

/// Whether the preset serves what lies at this path below the vendor's address.
fn has_folder(vendor: &Vendor, folder: &str) -> bool {
    let mut known = vendor.routes.iter().flat_map(|route| &route.folders);
    let newest = known.clone().filter_map(|known| CudaVersion::from_label(known)).max();
    let is_newer = CudaVersion::from_label(folder) > newest;
    !folder.contains('/')
        && (folder.is_empty() || folder.ends_with(".html") || is_newer || known.any(|known| known == folder))
}
