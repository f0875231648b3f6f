//! The indexes that the installer's settings add to a manifest's.

use url::Url;

use super::source::Index;
use crate::base::error::Result;
use crate::base::paths::local_path;
use crate::model::knowledge;
use crate::sources::net::{self, shown};
use crate::sources::settings::{ConfiguredIndex, InstallerSettings, Role};

/// What a lock puts before the name of such an index.
pub const PREFIX: &str = "extra/";

#[derive(Default)]
pub struct Configured {
    pub default: Option<ConfiguredIndex>,
    pub extras: Vec<Index>,
    /// What the user should know of both.
    pub notes: Vec<String>,
}

impl Configured {
    /// `is_known` tells the addresses that the manifest deals with itself.
    pub fn new(settings: &InstallerSettings, is_known: impl Fn(&Url) -> bool) -> Result<Self> {
        let mut found = Self::default();
        let mut usable = Vec::new();
        for index in settings.indexes.iter().filter(|index| index.is_flat || settings.no_index.is_none()) {
            let url = index.location.url(&index.base)?;
            match index.is_pips && index.is_flat && local_path(&url).is_some_and(|path| !path.exists()) {
                true => found.notes.push(format!("{} names {}, which does not exist", index.origin, index.location)),
                false => usable.push((index, url)),
            }
        }
        let is_default =
            |(index, _): &(&ConfiguredIndex, Url)| index.role == Role::Default || settings.no_index.is_some();
        found.default = usable.iter().position(is_default).map(|at| usable.remove(at).0.clone());
        for (index, url) in usable.into_iter().filter(|(index, url)| index.role == Role::Extra && !is_known(url)) {
            // The vendors' indexes have stale copies of ordinary packages, which pip looks past.
            let is_vendors = knowledge::vendors().iter().any(|vendor| url.as_str().starts_with(&vendor.url));
            let hides_later = !index.is_flat && if index.is_pips { !is_vendors } else { !settings.merges_indexes };
            let how = match (hides_later, index.is_pips) {
                (true, true) => "is asked first, and unlike in pip it alone serves the packages that it has",
                (true, false) => "is asked first",
                (false, _) => "is searched too",
            };
            if found.extras.iter().all(|known| known.url != url) {
                found.notes.push(format!("{}, from {}, {how}", shown(&url), index.origin));
                found.extras.push(Index { hides_later, ..Index::new(&name(index, &url), url, index.is_flat) });
            }
        }
        for index in &settings.unused {
            let url = index.location.url(&index.base)?;
            if !is_known(&url) && settings.indexes.iter().all(|used| used.location != index.location) {
                let (address, origin) = (shown(&url), &index.origin);
                found
                    .notes
                    .push(format!("{address}, from {origin}, is pip's and is not used; for that, set INSTALLER=pip"));
            }
        }
        Ok(found)
    }
}

fn name(index: &ConfiguredIndex, url: &Url) -> String {
    let by_address = || match url.host_str() {
        Some(_) => format!("{}{}", url.authority(), url.path().trim_end_matches('/')),
        None => crate::base::text::file_name(url.path().trim_end_matches('/')).to_owned(),
    };
    // A lock takes only these characters, since the name ends up in scripts.
    let is_unsafe = |c: char| !c.is_ascii_alphanumeric() && !"._-/".contains(c);
    format!("{PREFIX}{}", index.name.clone().unwrap_or_else(by_address).replace(is_unsafe, "_"))
}

/// Tells the client the login of each index, from its variables or its address.
pub fn add_credentials(settings: &InstallerSettings, client: &net::Client) {
    for index in settings.unused.iter().chain(settings.indexes.iter().rev()) {
        let named = index.name.as_deref().and_then(net::credentials_from_environment);
        if let (Some(credentials), Ok(url)) =
            (named.or(index.location.credentials.clone()), index.location.url(&index.base))
        {
            client.add_credentials(&url, credentials);
        }
    }
}
