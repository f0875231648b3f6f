//! pip's variables and `pip.conf`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::found::{InstallerSettings, Origin, Role};
use super::places::{is_on, on_path, system_folders, user_folder, variable};
use crate::base::error::{Error, Result};
use crate::sources::files;
use crate::sources::net::Proxy;

const KEYS: [&str; 8] =
    ["index-url", "extra-index-url", "find-links", "no-index", "cert", "client-cert", "trusted-host", "proxy"];

pub fn read(settings: &mut InstallerSettings) {
    // Each value with the name of its origin. A later one replaces an earlier one.
    let mut values: BTreeMap<String, (String, String)> = BTreeMap::new();
    for path in paths().into_iter().filter(|path| path.is_file()) {
        let name = path.display().to_string();
        match files::read_text(&path).and_then(|text| options(&text).map_err(|error| error.context(&name))) {
            Ok(found) => values.extend(found.into_iter().map(|(key, value)| (key, (name.clone(), value)))),
            Err(error) => settings.fail(error),
        }
    }
    for key in KEYS {
        let name = format!("PIP_{}", key.to_uppercase().replace('-', "_"));
        values.extend(variable(&name).map(|value| (key.to_owned(), (name, value))));
    }
    let for_requests =
        ["REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"].map(|name| Some((name.to_owned(), variable(name)?.into())));
    settings.connection.authorities.extend(for_requests.into_iter().flatten());
    for (key, (name, value)) in values {
        let (origin, words) = (Origin { is_pips: true, ..Origin::variable(&name) }, value.split_whitespace());
        match key.as_str() {
            "index-url" => settings.add(&origin, &value, Role::Default, false),
            "extra-index-url" | "find-links" => {
                words.for_each(|address| settings.add(&origin, address, Role::Extra, key == "find-links"))
            }
            "no-index" => settings.no_index = is_on(&value).then_some(name),
            "cert" => settings.connection.authorities.push((name, value.into())),
            "client-cert" => settings.connection.identity = Some((name, value.into())),
            "trusted-host" => settings.connection.unverified_hosts.extend(words.map(str::to_owned)),
            "proxy" => settings.connection.proxies.extend([Proxy::Http(value.clone()), Proxy::Https(value)]),
            _ => {}
        }
    }
}

/// In the order in which pip reads them.
fn paths() -> Vec<PathBuf> {
    let named = variable("PIP_CONFIG_FILE").map(PathBuf::from);
    if named.as_ref().is_some_and(|path| path.as_os_str() == "/dev/null") {
        return Vec::new();
    }
    let mut folders: Vec<PathBuf> = system_folders().iter().map(|folder| folder.join("pip")).collect();
    folders.push("/etc".into());
    if !named.as_ref().is_some_and(|path| path.exists()) {
        let in_home =
            [".pip", "Library/Application Support/pip"].map(|folder| Some(std::env::home_dir()?.join(folder)));
        folders.extend(in_home.into_iter().chain([user_folder().map(|folder| folder.join("pip"))]).flatten());
    }
    folders
        .extend(on_path("pip").or_else(|| on_path("python3")).and_then(|path| Some(path.parent()?.parent()?.into())));
    folders.iter().map(|folder| folder.join("pip.conf")).chain(named).collect()
}

/// Those that `pip install` takes.
pub fn options(text: &str) -> Result<Vec<(String, String)>> {
    let mut parser = configparser::ini::Ini::new();
    parser.set_multiline(true);
    parser.set_inline_comment_symbols(Some(&[]));
    let mut sections = parser.read(text.to_owned()).map_err(|_| Error::input("it is no valid pip.conf"))?;
    let entries = ["global", "install"].into_iter().filter_map(|name| sections.remove(name)).flatten();
    let set = entries.filter_map(|(key, value)| Some((key, value.filter(|value| !value.trim().is_empty())?)));
    Ok(set.map(|(key, value)| (key.trim_start_matches('-').replace('_', "-"), value)).collect())
}
