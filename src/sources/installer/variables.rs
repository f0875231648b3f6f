//! The settings that an installer is run with.

use std::collections::BTreeMap;

use crate::model::address::{self, Address};
use crate::sources::index::Index;
use crate::sources::net::{Client, Proxy};
use crate::sources::settings::{self, InstallerSettings};

/// Environment variables for an installer, and the secrets among them.
///
/// An installer gets only the user's settings for reaching an index. Any other could change what is installed, as the
/// `PIP_CONSTRAINT` of NVIDIA's images does. Addresses travel in variables too, since a file could outlive a kill, and
/// any user of the machine can read a command line.
#[derive(Clone, Default)]
pub struct Variables {
    values: BTreeMap<String, String>,
    secrets: Vec<String>,
}

impl Variables {
    pub fn of(settings: &InstallerSettings, is_offline: bool) -> Self {
        let mut from_files = settings.passed_on.clone();
        for proxy in &settings.connection.proxies {
            match proxy {
                Proxy::Http(address) => from_files
                    .entry("HTTP_PROXY".to_owned())
                    .or_insert(address.clone()),
                Proxy::Https(address) => from_files
                    .entry("HTTPS_PROXY".to_owned())
                    .or_insert(address.clone()),
            };
        }
        from_files.retain(|name, _| settings::variable(name).is_none());
        let mut variables = Self {
            values: from_files,
            secrets: Vec::new(),
        };
        if !settings.connection.unverified_hosts.is_empty() {
            variables.set(
                "UV_INSECURE_HOST",
                settings.connection.unverified_hosts.join(" "),
            );
        }
        variables.set("UV_NO_CONFIG", "1");
        variables.set("PIP_CONFIG_FILE", "/dev/null");
        // An address that is broken across lines could not be redacted.
        variables.set("UV_NO_WRAP", "1");
        if is_offline {
            variables.set("UV_OFFLINE", "1");
            variables.set("PIP_NO_INDEX", "1");
        }
        variables
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.values.insert(name.to_owned(), value.into());
    }

    pub fn add_index(&mut self, index: &Index, is_default: bool, client: &Client) {
        self.hide_index(index);
        let address = with_login(&index.address, client);
        match (index.is_flat, is_default) {
            (true, _) => self.add_links(&address),
            (false, true) => {
                self.set("UV_DEFAULT_INDEX", &address);
                self.set("PIP_INDEX_URL", address);
            }
            (false, false) => {
                self.append("UV_INDEX", " ", &address);
                self.append("PIP_EXTRA_INDEX_URL", " ", &address);
            }
        }
    }

    pub fn add_links(&mut self, address: &str) {
        self.append("UV_FIND_LINKS", ",", address);
        self.append("PIP_FIND_LINKS", " ", address);
    }

    /// Keeps any token of this index out of what the installer prints.
    pub fn hide_index(&mut self, index: &Index) {
        self.hide(&index.address);
        self.secrets.extend(
            index
                .address
                .private_segments()
                .iter()
                .map(|segment| format!("/{segment}/")),
        );
    }

    /// Keeps any signature of this address out of what the installer prints.
    pub fn hide(&mut self, address: &Address) {
        if address.is_signed() {
            self.secrets
                .extend(address.expose().query().map(str::to_owned));
        }
    }

    pub(super) fn has_secrets(&self) -> bool {
        !self.secrets.is_empty()
    }

    pub(super) fn redact(&self, line: &str) -> String {
        // pip also prints a path without its host.
        self.secrets
            .iter()
            .fold(address::redact(line), |line, secret| {
                line.replace(secret, "/***/")
            })
    }

    pub(super) fn apply_to(&self, command: &mut std::process::Command) {
        for (name, _) in std::env::vars_os() {
            let text = name.to_string_lossy();
            if (text.starts_with("UV_") || text.starts_with("PIP_"))
                && !settings::is_harmless(&text)
            {
                command.env_remove(&name);
            }
        }
        command.envs(&self.values);
    }

    fn append(&mut self, name: &str, separator: &str, item: &str) {
        let list = self.values.entry(name.to_owned()).or_default();
        if !list.is_empty() {
            list.push_str(separator);
        }
        list.push_str(item);
    }
}

/// The whole address, with the login that stacklock itself would send there. Installers hide a login when they print it.
pub fn with_login(address: &Address, client: &Client) -> String {
    let mut url = address.expose().clone();
    if let Some(login) = client.credentials_for(address) {
        let encode = |text: &str| {
            percent_encoding::utf8_percent_encode(text, percent_encoding::NON_ALPHANUMERIC)
                .to_string()
        };
        // Neither can be set on a local path, which needs none.
        let _ = url.set_username(&encode(&login.user));
        let _ = url.set_password(login.password.as_deref().map(encode).as_deref());
    }
    crate::formats::export::address::encode(&Address::new(url))
}
