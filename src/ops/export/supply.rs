//! How an export leads an installer to each file, without writing down an address that may hold a secret.

use crate::base::error::Result;
use crate::base::pep::PackageName;
use crate::formats::lock::LockedPackage;
use crate::model::address::Address;
use crate::model::index_file::{EXTRA_PREFIX, URLS};
use crate::ops::workspace::Workspace;
use crate::sources::index::Index;

pub enum Supply {
    /// By name and hash, so that any mirror serves.
    DefaultIndex,
    /// By name and hash, from an index that is set where the export is installed.
    OtherIndex,
    Address(Address),
    /// At the address in this variable. Both pip and uv fill it in.
    Variable(String),
}

pub fn supply(workspace: &Workspace, package: &LockedPackage) -> Result<Supply> {
    // pip rejects a renamed wheel when it finds it by name.
    let can_go_by_name =
        package.installed_version.is_none() && package.is_file() && package.index != URLS;
    // Installers cannot read every folder layout that stacklock can.
    let is_default_a_folder = workspace
        .indexes
        .named_default()?
        .is_some_and(|index| index.address.local_path().is_some());
    if can_go_by_name && package.is_from_default_index() && !is_default_a_folder {
        return Ok(Supply::DefaultIndex);
    }
    if can_go_by_name && package.index.starts_with(EXTRA_PREFIX) {
        return Ok(Supply::OtherIndex);
    }
    let address = workspace.address(package)?;
    if !is_private(workspace, package, &address)? {
        return Ok(Supply::Address(address));
    }
    let is_index_known = !package.is_from_default_index() && can_go_by_name && {
        let mut own = workspace
            .manifest
            .index
            .iter()
            .filter(|entry| entry.name.as_str() == package.index);
        own.any(|entry| {
            entry
                .url
                .address(&workspace.root)
                .is_ok_and(|index| !index.is_signed())
        })
    };
    Ok(if is_index_known {
        Supply::OtherIndex
    } else {
        Supply::Variable(variable_for(&package.name))
    })
}

pub fn variable_for(package: &PackageName) -> String {
    format!(
        "STACKLOCK_URL_{}",
        package.as_str().to_uppercase().replace('-', "_")
    )
}

/// Whether a file's address may hold a secret that the project's own files do not have.
pub fn is_private(
    workspace: &Workspace,
    package: &LockedPackage,
    address: &Address,
) -> Result<bool> {
    if address.is_signed() {
        return Ok(true);
    }
    let outside = match package.index.starts_with(EXTRA_PREFIX) {
        // Without the setting, nothing tells which part of a locked address is the secret.
        true if package.url.is_some() => return Ok(!address.private_segments().is_empty()),
        true => workspace.indexes.extras()?.to_vec(),
        false if package.is_from_default_index() && !workspace.indexes.is_default_in_manifest() => {
            Vec::from_iter(workspace.indexes.chosen_default()?)
        }
        false => Vec::new(),
    };
    let own_segments = address.private_segments();
    Ok(outside
        .iter()
        .flat_map(|index| index.address.private_segments())
        .any(|segment| own_segments.contains(&segment)))
}

/// The default index, if an export may name it: the manifest's, or a plain one from the command line.
pub fn public_default(workspace: &Workspace) -> Result<Option<Index>> {
    let is_public = |index: &Index| {
        !index.address.is_signed()
            && (workspace.indexes.is_default_in_manifest()
                || index.address.private_segments().is_empty())
    };
    Ok(workspace.indexes.named_default()?.filter(is_public))
}
