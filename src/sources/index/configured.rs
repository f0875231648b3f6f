//! The indexes that the installer's settings add to a manifest's.

use super::source::Index;
use crate::base::error::Result;
use crate::base::text;
use crate::model::address::Address;
use crate::model::index_file::EXTRA_PREFIX;
use crate::sources::net;
use crate::sources::settings::{ConfiguredIndex, InstallerSettings, Role};

#[derive(Default)]
pub struct Configured {
    pub default: Option<ConfiguredIndex>,
    pub extras: Vec<Index>,
    /// How many of them, from the first on, uv's variables name.
    pub from_variables: usize,
    /// What the user should know of both.
    pub notes: Vec<String>,
}

impl Configured {
    /// `is_known` tells the addresses that the manifest deals with itself.
    pub fn new(settings: &InstallerSettings, is_known: impl Fn(&Address) -> bool) -> Result<Self> {
        let mut found = Self::default();
        let mut usable = Vec::new();
        for index in settings
            .indexes
            .iter()
            .filter(|index| index.is_flat || settings.no_index.is_none())
        {
            let url = index.location.address(&index.base)?;
            match index.is_pips
                && index.is_flat
                && url.local_path().is_some_and(|path| !path.exists())
            {
                true => found.notes.push(format!(
                    "{} names {}, which does not exist",
                    index.origin, index.location
                )),
                false => usable.push((index, url)),
            }
        }
        let is_default = |(index, _): &(&ConfiguredIndex, Address)| {
            index.role == Role::Default || settings.no_index.is_some()
        };
        found.default = usable
            .iter()
            .position(is_default)
            .map(|at| usable.remove(at).0.clone());
        for (index, url) in usable
            .into_iter()
            .filter(|(index, url)| index.role == Role::Extra && !is_known(url))
        {
            // The vendors' indexes have stale copies of ordinary packages, which pip looks past.
            let is_vendors = url.vendor().is_some();
            let hides_later = !index.is_flat
                && if index.is_pips {
                    !is_vendors
                } else {
                    !settings.merges_indexes()
                };
            let how = match (hides_later, index.is_pips) {
                (true, true) => {
                    "is asked first, and unlike in pip it alone serves the packages that it has"
                }
                (true, false) => "is asked first",
                (false, _) => "is searched too",
            };
            if found.extras.iter().all(|known| known.address != url) {
                found
                    .notes
                    .push(format!("{}, from {}, {how}", url, index.origin));
                found.from_variables += usize::from(index.origin.starts_with("UV_"));
                found.extras.push(Index {
                    hides_later,
                    ..Index::new(&name(index, &found.extras), url, index.is_flat)
                });
            }
        }
        for index in &settings.unused {
            let url = index.location.address(&index.base)?;
            if !is_known(&url)
                && settings
                    .indexes
                    .iter()
                    .all(|used| used.location != index.location)
            {
                let (address, origin) = (&url, &index.origin);
                found
                    .notes
                    .push(format!("{address}, from {origin}, is pip's and is not used; for that, set INSTALLER=pip"));
            }
        }
        Ok(found)
    }
}

/// An index that has no name is called after the setting that holds it, since its address may hold a token.
fn name(index: &ConfiguredIndex, earlier: &[Index]) -> String {
    let own = index
        .name
        .as_deref()
        .unwrap_or(text::file_name(&index.origin));
    // A lock takes only these characters, since the name ends up in scripts.
    let is_unsafe = |c: char| !c.is_ascii_alphanumeric() && !"._-".contains(c);
    let name = format!("{EXTRA_PREFIX}{}", own.replace(is_unsafe, "_"));
    if earlier.iter().any(|other| other.name == name) {
        format!("{name}-{}", earlier.len() + 1)
    } else {
        name
    }
}

/// Tells the client the login of each index, from its variables or its address.
pub fn add_credentials(settings: &InstallerSettings, client: &net::Client) {
    for index in settings.unused.iter().chain(settings.indexes.iter().rev()) {
        let named = index
            .name
            .as_deref()
            .and_then(net::credentials_from_environment);
        if let (Some(credentials), Ok(url)) = (
            named.or(index.location.credentials.clone()),
            index.location.address(&index.base),
        ) {
            client.add_credentials(&url, credentials);
        }
    }
}
