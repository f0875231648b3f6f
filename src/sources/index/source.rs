//! Reading one index, over HTTP with revalidation or from a folder.

use std::path::Path;
use std::time::{SystemTime, UNIX_EPOCH};

use serde::{Deserialize, Serialize};
use url::Url;

use super::page::Page;
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::base::paths::local_path;
use crate::base::pep::PackageName;
use crate::model::index_file::IndexFile;
use crate::model::knowledge;
use crate::sources::cache::{Bucket, Cache};
use crate::sources::files;
use crate::sources::net::{Client, Document, Fetched, shown};

const ACCEPT: &str = "application/vnd.pypi.simple.v1+json, application/vnd.pypi.simple.v1+html;q=0.2, text/html;q=0.1";

#[derive(Debug, Clone, PartialEq)]
pub struct Index {
    /// What the lock calls it: `default`, `corp`, `pytorch/cu130`.
    pub name: String,
    pub url: Url,
    pub is_flat: bool,
    pub forbidden_means_absent: bool,
    /// Whether the indexes that are searched after it are not asked for a project that it has.
    pub hides_later: bool,
}

#[derive(Serialize, Deserialize)]
struct CachedPage {
    page: Option<Page>,
    etag: Option<String>,
    fresh_until: u64,
}

impl Index {
    fn is_preset(&self) -> bool {
        crate::model::knowledge::vendors().iter().any(|vendor| self.name.split('/').next() == Some(&vendor.name))
    }

    pub fn new(name: &str, url: Url, is_flat: bool) -> Self {
        // People also name a vendor's folder directly, as an [[index]].
        let is_vendor_bucket = knowledge::vendors()
            .iter()
            .any(|vendor| vendor.forbidden_means_absent && url.as_str().starts_with(&vendor.url));
        Self { name: name.to_owned(), url, is_flat, forbidden_means_absent: is_vendor_bucket, hides_later: !is_flat }
    }

    pub fn page_url(&self, project: &PackageName) -> Url {
        let mut url = self.url.clone();
        if !self.is_flat
            && let Ok(mut path) = url.path_segments_mut()
        {
            path.pop_if_empty().extend([project.as_str(), ""]);
        }
        url
    }

    /// The page that would list `project`, or `None` if the index does not know it.
    /// With `refresh`, a cached page is revalidated even while the server calls it fresh.
    pub fn read(&self, project: &PackageName, client: &Client, cache: &Cache, refresh: bool) -> Result<Option<Page>> {
        let url = self.page_url(project);
        if let (Some(root), Some(path)) = (local_path(&self.url), local_path(&url)) {
            if !root.exists() {
                return Err(Error::input(format!("the index folder {} does not exist", root.display()))
                    .with_hint("correct its path"));
            }
            return read_local(&path, url);
        }
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs();
        let cached: Option<CachedPage> = match cache.get(Bucket::Pages, url.as_str()) {
            Some(CachedPage { page, fresh_until, .. }) if client.offline || !refresh && now < fresh_until => {
                return Ok(page);
            }
            stale => stale,
        };
        let etag = cached.as_ref().and_then(|cached| cached.etag.clone());
        let (page, etag, max_age) = match client.document(&url, ACCEPT, etag.as_deref(), limits::DOCUMENT_BYTES)? {
            Fetched::Unchanged { max_age: 0 } => return Ok(cached.and_then(|cached| cached.page)),
            Fetched::Unchanged { max_age } => (cached.and_then(|cached| cached.page), etag, max_age),
            Fetched::New { document, may_be_cut, .. } if super::html::is_unfinished(&document.body, may_be_cut) => {
                return Err(Error::network(format!("{} broke off before its end", shown(&url))).with_hint("try again"));
            }
            // A vendor's page is bare anchors, and may have none.
            Fetched::New { document, etag, max_age, may_be_cut: false }
                if self.is_preset() && document.body.trim_ascii().is_empty() =>
            {
                (None, etag, max_age)
            }
            Fetched::New { document, etag, max_age, .. } => {
                (Some(Page::parse(&document).map_err(|error| error.context(shown(&url)))?), etag, max_age)
            }
            Fetched::Refused { status: 404 | 410, is_elsewhere: true, .. } if !self.is_flat => {
                (Some(Page::doubtful(&url)), None, 0)
            }
            Fetched::Refused { status: 404 | 410, .. } if !self.is_flat => (None, None, 0),
            Fetched::Refused { status: 403 | 404, .. }
                if self.forbidden_means_absent && (!self.is_flat || self.is_preset()) =>
            {
                (None, None, 0)
            }
            Fetched::Refused { error, .. } => return Err(error),
        };
        let logins = page
            .iter()
            .flat_map(|page| &page.files)
            .filter_map(|file| file.credentials.clone().and_then(|login| Some((file.parsed_url().ok()?, login))));
        // Neither a login nor a doubt can be taken from the cache.
        let must_be_fetched = logins.map(|(url, credentials)| client.add_credentials(&url, credentials)).count() > 0
            || page.as_ref().is_some_and(|page| page.doubtful.is_some());
        let (etag, max_age) = if must_be_fetched { (None, 0) } else { (etag, max_age) };
        let entry = CachedPage { page, etag, fresh_until: now.saturating_add(max_age) };
        cache.put(Bucket::Pages, url.as_str(), &entry);
        Ok(entry.page)
    }
}

/// An HTML file, a folder with an `index.html`, or a folder of files.
fn read_local(path: &Path, url: Url) -> Result<Option<Page>> {
    let html = if path.is_dir() { path.join("index.html") } else { path.to_owned() };
    if html.is_file() {
        let url = Url::from_file_path(&html).unwrap_or(url);
        return Page::parse(&Document { url, content_type: String::new(), body: files::read_text(&html)?.into() })
            .map(Some);
    }
    if !path.is_dir() {
        return Ok(None);
    }
    let entries = std::fs::read_dir(path)
        .and_then(Iterator::collect::<Result<Vec<_>, _>>)
        .map_err(|cause| Error::io("list", path, cause))?;
    let mut urls: Vec<Url> = entries.iter().filter_map(|entry| Url::from_file_path(entry.path()).ok()).collect();
    urls.sort();
    Ok(Some(Page::of(urls.iter().filter_map(|file| IndexFile::linked(&url, file.as_str())))))
}
