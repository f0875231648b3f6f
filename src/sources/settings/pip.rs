//! pip's variables and `pip.conf`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::found::{InstallerSettings, Origin, Role};
use super::places::{is_on, on_path, system_folders, user_folder, variable, variable_for};
use super::restrictions::Keys;
use crate::base::error::{Error, Result};
use crate::sources::files;
use crate::sources::net::Proxy;

/// Those that cannot change what is installed, or where.
pub const HARMLESS_KEYS: [&str; 12] = [
    "cache-dir",
    "cert",
    "client-cert",
    "default-timeout",
    "keyring-provider",
    "no-cache-dir",
    "progress-bar",
    "proxy",
    "resume-retries",
    "retries",
    "timeout",
    "trusted-host",
];
const OTHER_KEYS: [&str; 7] = [
    "index-url",
    "extra-index-url",
    "find-links",
    "no-index",
    "only-binary",
    "no-binary",
    "uploaded-prior-to",
];

/// Each key's origin and value.
pub type Options = BTreeMap<String, (String, String)>;

pub fn read(settings: &mut InstallerSettings) -> Options {
    // A later one replaces an earlier one.
    let mut values = Options::new();
    for path in paths().into_iter().filter(|path| path.is_file()) {
        let name = path.display().to_string();
        match files::read_text(&path)
            .and_then(|text| options(&text).map_err(|error| error.context(&name)))
        {
            Ok(found) => values.extend(
                found
                    .into_iter()
                    .map(|(key, value)| (key, (name.clone(), value))),
            ),
            Err(error) => settings.fail(error),
        }
        settings.files.push(path);
    }
    for key in HARMLESS_KEYS.into_iter().chain(OTHER_KEYS) {
        let name = variable_for("PIP", key);
        values.extend(variable(&name).map(|value| (key.to_owned(), (name, value))));
    }
    let for_requests = ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"]
        .map(|name| Some((name.to_owned(), variable(name)?.into())));
    settings
        .connection
        .authorities
        .extend(for_requests.into_iter().flatten());
    for (key, (name, value)) in values.clone() {
        let (origin, words) = (
            Origin {
                is_pips: true,
                ..Origin::variable(&name)
            },
            value.split_whitespace(),
        );
        match key.as_str() {
            "index-url" => settings.add(&origin, &value, Role::Default, false),
            "extra-index-url" | "find-links" => words.for_each(|address| {
                settings.add(&origin, address, Role::Extra, key == "find-links")
            }),
            "no-index" => settings.no_index = is_on(&value).then_some(name),
            "cert" => settings.connection.authorities.push((name, value.into())),
            "client-cert" => settings.connection.identity = Some((name, value.into())),
            "trusted-host" => settings
                .connection
                .unverified_hosts
                .extend(words.map(str::to_owned)),
            "proxy" => settings
                .connection
                .proxies
                .extend([Proxy::Http(value.clone()), Proxy::Https(value)]),
            _ => {}
        }
    }
    values
}

pub fn pass_on(settings: &mut InstallerSettings, options: &Options) {
    for (key, (_, value)) in options
        .iter()
        .filter(|(key, _)| HARMLESS_KEYS.contains(&key.as_str()))
    {
        settings
            .passed_on
            .insert(variable_for("PIP", key), value.clone());
    }
}

pub fn add_restrictions(settings: &mut InstallerSettings, options: &Options) {
    for (key, (origin, value)) in options {
        let mut keys = Keys::default();
        match key.as_str() {
            "uploaded-prior-to" => keys.exclude_newer = Some(value.as_str().into()),
            "only-binary" => (keys.no_build, keys.no_build_package) = format_list(value),
            "no-binary" => (keys.no_binary, keys.no_binary_package) = format_list(value),
            _ => continue,
        }
        settings.restrict(keys, origin);
    }
}

/// Whether a list such as `:all:` or `a,b` names all packages, and those that it names one by one.
pub fn format_list(value: &str) -> (Option<bool>, Vec<String>) {
    let mut all = None;
    let mut packages = Vec::new();
    for word in value
        .split([',', ' ', '\n'])
        .filter(|word| !word.is_empty())
    {
        match word {
            ":all:" => all = Some(true),
            ":none:" => (all, packages) = (None, Vec::new()),
            name => packages.push(name.to_owned()),
        }
    }
    (all, packages)
}

/// In the order in which pip reads them.
fn paths() -> Vec<PathBuf> {
    let named = variable("PIP_CONFIG_FILE").map(PathBuf::from);
    if named
        .as_ref()
        .is_some_and(|path| path.as_os_str() == "/dev/null")
    {
        return Vec::new();
    }
    let mut folders: Vec<PathBuf> = system_folders()
        .iter()
        .map(|folder| folder.join("pip"))
        .collect();
    folders.push("/etc".into());
    if !named.as_ref().is_some_and(|path| path.exists()) {
        let in_home = [".pip", "Library/Application Support/pip"]
            .map(|folder| Some(std::env::home_dir()?.join(folder)));
        folders.extend(
            in_home
                .into_iter()
                .chain([user_folder().map(|folder| folder.join("pip"))])
                .flatten(),
        );
    }
    folders.extend(
        on_path("pip")
            .or_else(|| on_path("python3"))
            .and_then(|path| Some(path.parent()?.parent()?.into())),
    );
    folders
        .iter()
        .map(|folder| folder.join("pip.conf"))
        .chain(named)
        .collect()
}

/// Those that `pip install` takes.
pub fn options(text: &str) -> Result<Vec<(String, String)>> {
    let mut parser = configparser::ini::Ini::new();
    parser.set_multiline(true);
    parser.set_inline_comment_symbols(Some(&[]));
    let mut sections = parser
        .read(text.to_owned())
        .map_err(|_| Error::input("it is no valid pip.conf"))?;
    let entries = ["global", "install"]
        .into_iter()
        .filter_map(|name| sections.remove(name))
        .flatten();
    let set = entries
        .filter_map(|(key, value)| Some((key, value.filter(|value| !value.trim().is_empty())?)));
    Ok(set
        .map(|(key, value)| (key.trim_start_matches('-').replace('_', "-"), value))
        .collect())
}
