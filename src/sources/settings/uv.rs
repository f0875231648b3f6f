//! uv's variables, `uv.toml` and `[tool.uv]`.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::found::{InstallerSettings, Origin, Role};
use super::places::{is_on, system_folders, user_folder, variable};
use crate::base::error::Error;
use crate::sources::files;
use crate::sources::net::Proxy;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct File {
    index: Vec<Entry>,
    index_url: Option<String>,
    extra_index_url: Vec<String>,
    find_links: Vec<String>,
    no_index: bool,
    index_strategy: Option<String>,
    #[serde(alias = "trusted-host")]
    allow_insecure_host: Vec<String>,
    http_proxy: Option<String>,
    https_proxy: Option<String>,
    pip: Option<Box<File>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: Option<String>,
    url: String,
    default: bool,
    explicit: bool,
    format: String,
}

pub fn read_variables(settings: &mut InstallerSettings) {
    for (name, separator, role) in [
        ("UV_DEFAULT_INDEX", '\n', Role::Default),
        ("UV_INDEX_URL", '\n', Role::Default),
        ("UV_INDEX", ' ', Role::Extra),
        ("UV_EXTRA_INDEX_URL", ' ', Role::Extra),
        ("UV_FIND_LINKS", ',', Role::Extra),
    ] {
        for address in variable(name).unwrap_or_default().split([separator, '\n']).filter(|it| !it.trim().is_empty()) {
            settings.add(&Origin::variable(name), address, role, name == "UV_FIND_LINKS");
        }
    }
    settings.merges_indexes = variable("UV_INDEX_STRATEGY").is_some_and(|name| name.starts_with("unsafe"));
    let hosts = variable("UV_INSECURE_HOST").unwrap_or_default();
    settings.connection.unverified_hosts.extend(hosts.split_whitespace().map(str::to_owned));
    settings.connection.identity = variable("SSL_CLIENT_CERT").map(|path| ("SSL_CLIENT_CERT".to_owned(), path.into()));
}

pub fn read_files(settings: &mut InstallerSettings, project: &Path) {
    for path in paths(project) {
        let origin = Origin { name: path.display().to_string(), base: path.with_file_name(""), is_pips: false };
        let file = match in_pyproject(&path) {
            Some(table) => table.try_into().map_err(|cause| Error::input(cause.message()).context(&origin.name)),
            None => files::read_toml(&path),
        };
        match file {
            Ok(file) => take(settings, &origin, file),
            Err(error) => settings.fail(error),
        }
    }
}

/// The project's file, the user's and the system's. The earlier one wins.
fn paths(project: &Path) -> Vec<PathBuf> {
    if let Some(only) = variable("UV_CONFIG_FILE") {
        return vec![only.into()];
    }
    if variable("UV_NO_CONFIG").is_some_and(|value| is_on(&value)) {
        return Vec::new();
    }
    let of_folder = |folder: &Path| {
        let own = Some(folder.join("uv.toml")).filter(|path| path.is_file());
        own.or_else(|| Some(folder.join("pyproject.toml")).filter(|path| in_pyproject(path).is_some()))
    };
    let existing = |folder: PathBuf| Some(folder.join("uv/uv.toml")).filter(|path| path.is_file());
    let nearest = std::path::absolute(project).ok().and_then(|project| project.ancestors().find_map(of_folder));
    let system = system_folders().into_iter().chain(["/etc".into()]).find_map(existing);
    [nearest, user_folder().and_then(existing), system].into_iter().flatten().collect()
}

fn in_pyproject(path: &Path) -> Option<toml::Value> {
    let file: toml::Value = path.ends_with("pyproject.toml").then(|| files::read_toml(path).ok())??;
    file.get("tool")?.get("uv").cloned()
}

pub fn take(settings: &mut InstallerSettings, origin: &Origin, file: File) {
    if let Some(for_pip_commands) = file.pip {
        take(settings, origin, *for_pip_commands);
    }
    for Entry { name, url, default, explicit, format } in file.index {
        let role = match (default, explicit) {
            (true, _) => Role::Default,
            (_, true) => Role::Explicit,
            _ => Role::Extra,
        };
        settings.add(origin, &name.map_or(url.clone(), |name| format!("{name}={url}")), role, format == "flat");
    }
    file.index_url.iter().for_each(|address| settings.add(origin, address, Role::Default, false));
    file.extra_index_url.iter().for_each(|address| settings.add(origin, address, Role::Extra, false));
    file.find_links.iter().for_each(|address| settings.add(origin, address, Role::Extra, true));
    settings.no_index = settings.no_index.take().or(file.no_index.then(|| origin.name.clone()));
    settings.merges_indexes |= file.index_strategy.is_some_and(|name| name.starts_with("unsafe"));
    settings.connection.unverified_hosts.extend(file.allow_insecure_host);
    settings
        .connection
        .proxies
        .extend(file.http_proxy.map(Proxy::Http).into_iter().chain(file.https_proxy.map(Proxy::Https)));
}
