//! An index's page as the cache holds it, which is without the secrets in its links.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::page::Page;
use crate::model::address::Address;
use crate::model::index_file::IndexFile;

#[derive(Serialize, Deserialize)]
pub struct CachedPage {
    page: Option<Page>,
    pub etag: Option<String>,
    pub fresh_until: u64,
}

impl CachedPage {
    /// Links repeat the path of their `index`, which may hold a token. Numbered gaps take the place of those segments.
    /// A signature is dropped, and the page then serves only offline.
    pub fn new(
        page: Option<&Page>,
        index: &Address,
        etag: Option<String>,
        fresh_until: u64,
    ) -> Self {
        let Some(page) = page else {
            return Self {
                page: None,
                etag,
                fresh_until,
            };
        };
        let gaps = gaps(index);
        let mut is_complete = page.doubtful.is_none();
        let mut files = page.files.clone();
        for file in &mut files {
            is_complete &= !file.had_credentials;
            if file.is_signed() {
                is_complete = false;
                *file = Arc::new(IndexFile {
                    url: file.unsigned_url().to_owned(),
                    had_credentials: true,
                    ..(**file).clone()
                });
            }
            for (segment, gap) in &gaps {
                replace_in_link(file, segment, gap);
            }
        }
        let page = Some(Page {
            files,
            doubtful: page.doubtful.clone(),
        });
        if is_complete {
            Self {
                page,
                etag,
                fresh_until,
            }
        } else {
            Self {
                page,
                etag: None,
                fresh_until: 0,
            }
        }
    }

    pub fn into_page(self, index: &Address) -> Option<Page> {
        let mut page = self.page?;
        for (segment, gap) in gaps(index).iter().rev() {
            for file in &mut page.files {
                replace_in_link(file, gap, segment);
            }
        }
        Some(page)
    }
}

/// Each private segment with what stands for it. No URL has a space of its own.
fn gaps(index: &Address) -> Vec<(String, String)> {
    let segments = index.private_segments().into_iter().enumerate();
    segments
        .map(|(number, segment)| (format!("/{segment}/"), format!("/ {number} /")))
        .collect()
}

fn replace_in_link(file: &mut Arc<IndexFile>, old: &str, new: &str) {
    if file.url.contains(old) {
        let url = file.url.replace(old, new);
        Arc::make_mut(file).url = url;
    }
}
