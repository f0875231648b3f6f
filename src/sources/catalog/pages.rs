//! The pages that list a project, from the indexes that serve it.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::Shared;
use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName, Version};
use crate::base::sync::parallel_map;
use crate::base::text;
use crate::model::index_file::{IndexFile, URLS};
use crate::model::release::version_in_filename;
use crate::sources::index::{Folders, Index, Page, Routing};

impl Shared {
    pub(super) fn pages(&self, name: &PackageName) -> Result<Vec<(String, Arc<Page>)>> {
        let read = |index: &Index| {
            Ok(self
                .store
                .page(index, name)?
                .map(|page| (index.name.clone(), page)))
        };
        match self
            .indexes
            .route(name, &self.target, &self.manifest, |other| {
                self.series_of(other)
            })? {
            Routing::Files(files) => {
                let is_stranger =
                    |file: &&IndexFile| version_in_filename(name, &file.filename).is_none();
                match files.iter().find(is_stranger) {
                    Some(file) => Err(Error::input(format!(
                        "{} is not named like a file of {name}",
                        file.filename
                    ))
                    .with_hint("list it under its own project, with its original name")),
                    None => Ok(vec![(URLS.to_owned(), Arc::new(Page::of(files)))]),
                }
            }
            Routing::Only(index) => Ok(Vec::from_iter(read(&index)?)),
            Routing::Vendors(vendors) => {
                let (mut pages, lists_any) = (Vec::new(), |(_, page): &(String, Arc<Page>)| {
                    !page.files.is_empty()
                });
                for Folders { exact, nearby, .. } in &vendors {
                    let mut found: Vec<_> = parallel_map(exact, 8, read)?
                        .into_iter()
                        .flatten()
                        .collect();
                    if !found.iter().any(lists_any) {
                        found = parallel_map(nearby, 8, read)?
                            .into_iter()
                            .flatten()
                            .collect();
                    }
                    pages.extend(found);
                }
                // The newest folder first: it wins ties between unlabelled builds.
                pages.reverse();
                let mut others = self.unrouted_pages(read)?;
                if vendors.iter().all(|vendor| !vendor.also_default) && pages.iter().any(lists_any)
                {
                    keep_what_vendors_lack(name, &mut others, &pages);
                }
                Ok([pages, others].concat())
            }
        }
    }

    /// As in uv, the first index that has the project hides the later ones, and a flat one hides none.
    fn unrouted_pages(
        &self,
        read: impl Fn(&Index) -> Result<Option<(String, Arc<Page>)>>,
    ) -> Result<Vec<(String, Arc<Page>)>> {
        let (mut pages, mut flat, mut is_found) = (Vec::new(), Vec::new(), false);
        for index in self.indexes.searched()? {
            if is_found && !index.is_flat {
                continue;
            }
            let page = read(&index)?;
            is_found |= index.hides_later
                && page
                    .as_ref()
                    .is_some_and(|(_, page)| !page.files.is_empty());
            // Of two copies of a file, one in a folder of this machine is the worse to lock.
            if index.is_flat && index.name.contains('/') {
                &mut flat
            } else {
                &mut pages
            }
            .extend(page);
        }
        if !is_found {
            pages.extend(read(&self.indexes.default_index()?)?);
        }
        Ok([pages, flat].concat())
    }

    /// The newest few that the manifest allows.
    fn series_of(&self, project: &str) -> Result<Vec<String>> {
        const MOST: usize = 8;
        let name = pep::package_name(project).map_err(Error::input)?;
        let limits = [
            self.request
                .requirement(&name)
                .map(|wanted| &wanted.specifier),
            self.request.constraints.get(&name),
        ];
        let listing = self.listing(&name)?;
        let versions = listing
            .candidates
            .iter()
            .rev()
            .map(|candidate| &candidate.version);
        let allowed = versions.filter(|version| {
            !version.any_prerelease()
                && limits.iter().flatten().all(|limit| limit.contains(version))
        });
        let mut series: Vec<String> = allowed
            .map(|version| format!("{}.0", text::join(version.release().iter().take(2), ".")))
            .collect();
        series.dedup();
        series.truncate(MOST);
        Ok(series)
    }
}

/// A vendor's builds replace the default index's, but its folders begin later than the project did.
fn keep_what_vendors_lack(
    name: &PackageName,
    others: &mut [(String, Arc<Page>)],
    vendors: &[(String, Arc<Page>)],
) {
    let release = |file: &Arc<IndexFile>| {
        version_in_filename(name, &file.filename).map(Version::without_local)
    };
    let listed: BTreeSet<Version> = vendors
        .iter()
        .flat_map(|(_, page)| &page.files)
        .filter_map(release)
        .collect();
    let newest = listed.iter().rfind(|version| !version.any_prerelease());
    let is_lacking = |file: &&Arc<IndexFile>| {
        release(file).is_some_and(|version| Some(&version) < newest && !listed.contains(&version))
    };
    for (_, page) in others {
        *page = Arc::new(Page {
            files: page.files.iter().filter(is_lacking).cloned().collect(),
            doubtful: None,
        });
    }
}
