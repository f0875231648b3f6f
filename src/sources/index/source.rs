//! Reading one index, over HTTP with revalidation or from a folder.

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use url::Url;

use super::cached::CachedPage;
use super::page::Page;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::pep::PackageName;
use crate::model::address::Address;
use crate::model::index_file::IndexFile;
use crate::model::knowledge;
use crate::sources::cache::{Bucket, Cache};
use crate::sources::files;
use crate::sources::net::{Client, Document, Fetched};

const ACCEPT: &str = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1";

#[derive(Debug, Clone, PartialEq)]
pub struct Index {
    /// What the lock calls it: `default`, `corp`, `pytorch/cu130`.
    pub name: String,
    pub address: Address,
    pub is_flat: bool,
    pub forbidden_means_absent: bool,
    /// Whether the indexes that are searched after it are not asked for a project that it has.
    pub hides_later: bool,
}

impl Index {
    fn is_preset(&self) -> bool {
        knowledge::vendors()
            .iter()
            .any(|vendor| self.name.split('/').next() == Some(&vendor.name))
    }

    pub fn new(name: &str, address: Address, is_flat: bool) -> Self {
        // People also name a vendor's folder directly, as an [[index]].
        let forbidden_means_absent = address
            .vendor()
            .is_some_and(|vendor| vendor.forbidden_means_absent);
        Self {
            name: name.to_owned(),
            address,
            is_flat,
            forbidden_means_absent,
            hides_later: !is_flat,
        }
    }

    pub fn page_address(&self, project: &PackageName) -> Address {
        if self.is_flat {
            self.address.clone()
        } else {
            self.address.join([project.as_str(), ""])
        }
    }

    /// The page that would list `project`, or `None` if the index does not know it.
    /// With `refresh`, a cached page is revalidated even while the server calls it fresh.
    pub fn read(
        &self,
        project: &PackageName,
        client: &Client,
        cache: &Cache,
        refresh: bool,
    ) -> Result<Option<Page>> {
        let url = self.page_address(project);
        if let (Some(root), Some(path)) = (self.address.local_path(), url.local_path()) {
            if !root.exists() {
                return Err(Error::input(format!(
                    "the index folder {} does not exist",
                    root.display()
                ))
                .with_hint("correct its path"));
            }
            return read_local(&path, url.expose().clone());
        }
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_secs();
        let cached: Option<CachedPage> =
            match cache.get::<CachedPage>(Bucket::Pages, url.expose().as_str()) {
                Some(cached) if client.offline || !refresh && now < cached.fresh_until => {
                    return Ok(cached.into_page(&self.address));
                }
                stale => stale,
            };
        let etag = cached.as_ref().and_then(|cached| cached.etag.clone());
        let (page, etag, max_age) =
            match client.document(&url, ACCEPT, etag.as_deref(), limits::DOCUMENT_BYTES)? {
                Fetched::Unchanged { max_age: 0 } => {
                    return Ok(cached.and_then(|cached| cached.into_page(&self.address)));
                }
                Fetched::Unchanged { max_age } => (
                    cached.and_then(|cached| cached.into_page(&self.address)),
                    etag,
                    max_age,
                ),
                Fetched::New {
                    document,
                    may_be_cut,
                    ..
                } if super::html::is_unfinished(&document.body, may_be_cut) => {
                    return Err(Error::network(format!("{} broke off before its end", url))
                        .with_hint("try again"));
                }
                // A vendor's page is bare anchors, and may have none.
                Fetched::New {
                    document,
                    etag,
                    max_age,
                    may_be_cut: false,
                } if self.is_preset() && document.body.trim_ascii().is_empty() => {
                    (None, etag, max_age)
                }
                Fetched::New {
                    document,
                    etag,
                    max_age,
                    ..
                } => (
                    Some(Page::parse(&document, &url).map_err(|error| error.context(&url))?),
                    etag,
                    max_age,
                ),
                Fetched::Refused {
                    status: 404 | 410,
                    is_elsewhere: true,
                    ..
                } if !self.is_flat => (Some(Page::doubtful(&url)), None, 0),
                Fetched::Refused {
                    status: 404 | 410, ..
                } if !self.is_flat => (None, None, 0),
                Fetched::Refused {
                    status: 403 | 404, ..
                } if self.forbidden_means_absent && (!self.is_flat || self.is_preset()) => {
                    (None, None, 0)
                }
                Fetched::Refused { error, .. } => return Err(error),
            };
        for file in page.iter().flat_map(|page| &page.files) {
            if let Some(credentials) = &file.credentials {
                client.add_credentials(&file.address()?, credentials.clone());
            }
        }
        let entry = CachedPage::new(
            page.as_ref(),
            &self.address,
            etag,
            now.saturating_add(max_age),
        );
        cache.put(Bucket::Pages, url.expose().as_str(), &entry);
        Ok(page)
    }
}

/// An HTML file, a folder with an `index.html`, or a folder of files.
fn read_local(path: &Path, url: Url) -> Result<Option<Page>> {
    let html = if path.is_dir() {
        path.join("index.html")
    } else {
        path.to_owned()
    };
    if html.is_file() {
        let url = Url::from_file_path(&html).unwrap_or(url);
        let document = Document {
            url: url.clone(),
            content_type: String::new(),
            body: files::read_text(&html)?.into(),
        };
        return Page::parse(&document, &Address::new(url)).map(Some);
    }
    if !path.is_dir() {
        return Ok(None);
    }
    let entries = std::fs::read_dir(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .map_err(|cause| Error::io("list", path, cause))?;
    let mut urls: Vec<Url> = entries
        .iter()
        .filter_map(|entry| Url::from_file_path(entry.path()).ok())
        .collect();
    urls.sort();
    Ok(Some(Page::of(urls.iter().filter_map(|file| {
        IndexFile::linked(&url, file.as_str())
    }))))
}
