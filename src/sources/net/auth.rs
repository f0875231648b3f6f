//! Credentials, and the rule that each goes to its own origin only.

use std::sync::{Mutex, OnceLock};

use url::Url;
use uv_netrc::Netrc;

use crate::base::sync::locked;
use crate::base::text;
use crate::model::address::Credentials;
use crate::model::index_file::IndexFile;

/// `STACKLOCK_INDEX_<NAME>_USERNAME` and `_PASSWORD`, or uv's variables of the same form.
pub fn credentials_from_environment(index: &str) -> Option<Credentials> {
    ["STACKLOCK", "UV"].into_iter().find_map(|tool| {
        let read = |part| {
            std::env::var(credentials_variable(tool, index, part))
                .ok()
                .filter(|value| !value.is_empty())
        };
        let (user, password) = (read("USERNAME"), read("PASSWORD"));
        (user.is_some() || password.is_some()).then(|| Credentials {
            user: user.unwrap_or_default(),
            password,
        })
    })
}

pub fn credentials_variable(tool: &str, index: &str, part: &str) -> String {
    format!(
        "{tool}_INDEX_{}_{part}",
        index.to_uppercase().replace(['-', '.'], "_")
    )
}

#[derive(Default)]
pub(super) struct Keyring {
    given: Mutex<Vec<(Url, Credentials)>>,
    netrc: OnceLock<Option<Netrc>>,
}

impl Keyring {
    pub fn add(&self, url: &Url, credentials: Credentials) {
        // A page repeats its login in each of its links, and one entry serves all of a host's files.
        let (mut given, is_file) = (
            locked(&self.given),
            IndexFile::is_safe_name(text::file_name(url.path())),
        );
        let is_repeated = is_file
            && given
                .iter()
                .any(|(other, known)| *known == credentials && other.origin() == url.origin());
        given.extend((!is_repeated).then(|| (url.clone(), credentials)));
    }

    /// netrc's `default` entry is not used: it would go to every host that a page links to.
    pub fn for_url(&self, url: &Url) -> Option<Credentials> {
        // One host may have several indexes, each with its own login.
        let shared_folders = |other: &Url| {
            other
                .path()
                .split('/')
                .zip(url.path().split('/'))
                .take_while(|(a, b)| a == b)
                .count()
        };
        let given = locked(&self.given)
            .iter()
            .filter(|(index, _)| index.origin() == url.origin())
            .max_by_key(|(index, _)| shared_folders(index))
            .map(|(_, credentials)| credentials.clone());
        given.or_else(|| {
            let entry = self
                .netrc
                .get_or_init(|| Netrc::new().ok())
                .as_ref()?
                .hosts
                .get(url.host_str().filter(|host| *host != "default")?)?;
            Some(Credentials {
                user: entry.login.clone(),
                password: Some(entry.password.clone()),
            })
        })
    }
}
