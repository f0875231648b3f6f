//! The file that an installer would take for each pin.

use std::sync::Arc;

use crate::base::error::{Error, Result};
use crate::base::pep::Specifier;
use crate::formats::foreign::{Listed, Pinned, Supply};
use crate::model::index_file::{IndexFile, valid_hash};
use crate::model::location::Location;
use crate::model::release::Candidate;
use crate::ops::workspace::Workspace;
use crate::sources::catalog::IndexCatalog;
use crate::sources::index::{Filter, Index};
use crate::sources::settings::FileRules;

#[derive(Clone)]
pub enum Pick {
    Wheel(Arc<Candidate>),
    /// With its archive, if it is on an index.
    Built(Option<Arc<Candidate>>),
    /// The lock has no file that the target can install.
    Nothing,
}

impl Pick {
    pub fn candidate(&self) -> Option<&Arc<Candidate>> {
        match self {
            Self::Wheel(candidate) | Self::Built(Some(candidate)) => Some(candidate),
            Self::Built(None) | Self::Nothing => None,
        }
    }
}

pub fn pick(
    workspace: &Workspace,
    catalog: &IndexCatalog,
    filter: &Filter,
    pinned: &Pinned,
) -> Result<Pick> {
    let best = |files: &[Arc<IndexFile>]| {
        // The pins are another tool's, so they are judged whatever this machine would allow.
        let unrestricted = FileRules::default();
        let listing = filter.listing(
            &pinned.name,
            files.iter().map(|file| ("", &unrestricted, file)),
        );
        let wanted = pinned
            .version
            .as_ref()
            .map(Specifier::exactly)
            .unwrap_or_default();
        listing
            .candidates
            .into_iter()
            .rfind(|candidate| wanted.contains(&candidate.version))
    };
    let found = match &pinned.supply {
        Supply::Built(_) => return Ok(Pick::Built(None)),
        Supply::Files(listed) => {
            let files: Vec<_> = listed
                .iter()
                .map(|listed| file(workspace, listed))
                .collect::<Result<_>>()?;
            match best(&Vec::from_iter(files.into_iter().flatten())) {
                // An archive of a repository has any name.
                None if listed.iter().any(|listed| !listed.address.contains(".whl")) => {
                    return Ok(Pick::Built(None));
                }
                found => found,
            }
        }
        Supply::Index { address, filenames } => {
            let mut files = offered(workspace, catalog, pinned, address.as_deref())?;
            files.retain(|file| filenames.is_empty() || filenames.contains(&file.filename));
            best(&files)
        }
    };
    Ok(found.map_or(Pick::Nothing, |found| {
        if found.file.is_wheel() {
            Pick::Wheel(found)
        } else {
            Pick::Built(Some(found))
        }
    }))
}

fn file(workspace: &Workspace, listed: &Listed) -> Result<Option<Arc<IndexFile>>> {
    let location: Location = listed.address.parse().map_err(Error::input)?;
    let url = location.address(&workspace.root)?;
    location
        .credentials
        .into_iter()
        .for_each(|credentials| workspace.store.client.add_credentials(&url, credentials));
    Ok(IndexFile::at_address(&url).map(|mut file| {
        file.hashes = listed
            .sha256
            .as_deref()
            .and_then(valid_hash)
            .map_or(file.hashes, |hash| vec![hash]);
        Arc::new(IndexFile {
            size: listed.size,
            uploaded: listed.uploaded,
            ..file
        })
    }))
}

/// Without an address, all of the project's indexes count, as they do for pip.
fn offered(
    workspace: &Workspace,
    catalog: &IndexCatalog,
    pinned: &Pinned,
    address: Option<&str>,
) -> Result<Vec<Arc<IndexFile>>> {
    let (mut files, mut indexes) = (Vec::new(), Vec::new());
    if let Some(address) = address {
        let location: Location = address.parse().map_err(Error::input)?;
        indexes.push(Index::new("", location.address(&workspace.root)?, false));
    } else {
        files.extend(catalog.files(&pinned.name)?);
        for entry in workspace
            .manifest
            .index
            .iter()
            .filter(|entry| !entry.default)
        {
            indexes.push(workspace.indexes.by_name(entry.name.as_str())?);
        }
    }
    for index in indexes {
        files.extend(
            workspace
                .store
                .page(&index, &pinned.name)?
                .iter()
                .flat_map(|page| page.files.clone()),
        );
    }
    Ok(files)
}
