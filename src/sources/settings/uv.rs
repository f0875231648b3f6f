//! uv's variables, `uv.toml` and `[tool.uv]`.

use std::path::{Path, PathBuf};

use super::found::{InstallerSettings, Origin, Role};
use super::places::{is_on, system_folders, user_folder, variable, variable_for};
use super::restrictions::Keys;
use crate::base::error::{Error, Result};
use crate::formats::foreign::uv::{ResolverSettings, UvSettings};
use crate::model::location::Location;
use crate::sources::files;
use crate::sources::net::Proxy;

/// Those that cannot change what is installed, or where.
pub const HARMLESS_KEYS: [&str; 10] = [
    "cache-dir",
    "compile-bytecode",
    "insecure-host",
    "keyring-provider",
    "link-mode",
    "native-tls",
    "no-cache",
    "no-progress",
    "offline",
    "system-certs",
];

pub fn read_variables(settings: &mut InstallerSettings) {
    for (name, separator, role) in [
        ("UV_DEFAULT_INDEX", '\n', Role::Default),
        ("UV_INDEX_URL", '\n', Role::Default),
        ("UV_INDEX", ' ', Role::Extra),
        ("UV_EXTRA_INDEX_URL", ' ', Role::Extra),
        ("UV_FIND_LINKS", ',', Role::Extra),
    ] {
        for address in variable(name)
            .unwrap_or_default()
            .split([separator, '\n'])
            .filter(|it| !it.trim().is_empty())
        {
            settings.add(
                &Origin::variable(name),
                address,
                role,
                name == "UV_FIND_LINKS",
            );
        }
    }
    let hosts = variable("UV_INSECURE_HOST").unwrap_or_default();
    settings
        .connection
        .unverified_hosts
        .extend(hosts.split_whitespace().map(str::to_owned));
    settings.connection.identity =
        variable("SSL_CLIENT_CERT").map(|path| ("SSL_CLIENT_CERT".to_owned(), path.into()));
    read_restricting_variables(settings);
    match resolver_variables() {
        Ok(resolver) => settings.index_strategy = resolver.index_strategy,
        Err(error) => settings.fail(error),
    }
}

fn read_restricting_variables(settings: &mut InstallerSettings) {
    let names = [
        "UV_EXCLUDE_NEWER",
        "UV_NO_BUILD",
        "UV_NO_BUILD_PACKAGE",
        "UV_NO_BINARY",
        "UV_NO_BINARY_PACKAGE",
    ];
    for name in names {
        let Some(value) = variable(name) else {
            continue;
        };
        let words = value.split_whitespace().map(str::to_owned).collect();
        let mut keys = Keys::default();
        match name {
            "UV_EXCLUDE_NEWER" => keys.exclude_newer = Some(value.into()),
            "UV_NO_BUILD" => keys.no_build = Some(is_on(&value)),
            "UV_NO_BUILD_PACKAGE" => keys.no_build_package = words,
            "UV_NO_BINARY" => keys.no_binary = Some(is_on(&value)),
            _ => keys.no_binary_package = words,
        }
        settings.restrict(keys, name);
    }
}

/// `follows_pip_table` is for projects that are no `pyproject.toml`, since `uv lock` passes that table over.
pub fn read_files(settings: &mut InstallerSettings, project: &Path, follows_pip_table: bool) {
    for path in paths(project) {
        let origin = Origin {
            name: path.display().to_string(),
            base: path.with_file_name(""),
            is_pips: false,
        };
        match read_file(&path) {
            Ok(file) => {
                take_restrictions(settings, &origin, &file);
                if let Some(table) = file.pip.clone().filter(|_| follows_pip_table) {
                    match UvSettings::parse(table.into()) {
                        Ok(of_pip) => take(settings, &origin, of_pip),
                        Err(error) => settings.fail(error.context(&origin.name)),
                    }
                }
                take(settings, &origin, file);
            }
            Err(error) => settings.fail(error),
        }
        settings.files.push(path);
    }
}

fn read_file(path: &Path) -> Result<UvSettings> {
    let table = match in_pyproject(path) {
        Some(table) => table,
        None => files::read_toml(path)?,
    };
    UvSettings::parse(table).map_err(|error| error.context(path.display()))
}

/// By uv's precedence: its variables, then the project's file, the user's and the system's.
pub fn resolver_settings(project: &Path) -> Result<ResolverSettings> {
    let mut merged = resolver_variables()?;
    for path in paths(project) {
        let of_file = read_file(&path)?.resolver();
        merged.add(of_file.map_err(|error| error.context(path.display()))?);
    }
    Ok(merged)
}

fn resolver_variables() -> Result<ResolverSettings> {
    let mut merged = ResolverSettings::default();
    for key in [
        "resolution",
        "prerelease",
        "index-strategy",
        "no-sources",
        "no-sources-package",
    ] {
        let name = variable_for("UV", key);
        let Some(text) = variable(&name) else {
            continue;
        };
        let value = match key {
            "no-sources" => toml::Value::from(is_on(&text)),
            "no-sources-package" => Vec::from_iter(text.split_whitespace()).into(),
            _ => text.trim().into(),
        };
        let table = toml::Table::from_iter([(key.to_owned(), value)]);
        merged.add(
            table
                .try_into()
                .map_err(|cause: toml::de::Error| Error::input(cause.message()).context(&name))?,
        );
    }
    Ok(merged)
}

/// Whether uv is told to pass over the settings in a project's own files.
pub fn ignores_project_files() -> bool {
    variable("UV_CONFIG_FILE").is_some()
        || variable("UV_NO_CONFIG").is_some_and(|value| is_on(&value))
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
        own.or_else(|| {
            Some(folder.join("pyproject.toml")).filter(|path| in_pyproject(path).is_some())
        })
    };
    let existing = |folder: PathBuf| Some(folder.join("uv/uv.toml")).filter(|path| path.is_file());
    let nearest = std::path::absolute(project)
        .ok()
        .and_then(|project| project.ancestors().find_map(of_folder));
    let system = system_folders()
        .into_iter()
        .chain(["/etc".into()])
        .find_map(existing);
    [nearest, user_folder().and_then(existing), system]
        .into_iter()
        .flatten()
        .collect()
}

fn in_pyproject(path: &Path) -> Option<toml::Value> {
    let file: toml::Value = path
        .ends_with("pyproject.toml")
        .then(|| files::read_toml(path).ok())??;
    file.get("tool")?.get("uv").cloned()
}

/// Those under `pip` are for `uv pip` alone, and `uv sync` does not follow them either.
fn take_restrictions(settings: &mut InstallerSettings, origin: &Origin, file: &UvSettings) {
    match file.others.clone().try_into::<Keys>() {
        Ok(bans) => {
            let keys = Keys {
                exclude_newer: file.exclude_newer.clone(),
                exclude_newer_package: file.exclude_newer_package.clone(),
                ..bans
            };
            settings.restrict(keys, &origin.name);
        }
        Err(cause) => settings.fail(Error::input(cause.message()).context(&origin.name)),
    }
    for entry in &file.index {
        let address = entry
            .url
            .parse::<Location>()
            .ok()
            .and_then(|location| location.address(&origin.base).ok());
        if let (Some(address), Some(cutoff)) = (address, &entry.exclude_newer)
            && let Err(error) = settings
                .restrictions
                .add_for_index(address, cutoff, &origin.name)
        {
            settings.fail(error);
        }
    }
}

pub fn take(settings: &mut InstallerSettings, origin: &Origin, file: UvSettings) {
    match file.resolver() {
        Ok(resolver) => {
            settings.index_strategy = settings.index_strategy.or(resolver.index_strategy)
        }
        Err(error) => settings.fail(error.context(&origin.name)),
    }
    for (key, value) in file
        .others
        .iter()
        .filter(|(key, _)| HARMLESS_KEYS.contains(&key.as_str()))
    {
        let text = value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned);
        settings
            .passed_on
            .entry(variable_for("UV", key))
            .or_insert(text);
    }
    for index in &file.index {
        let role = match (index.default, index.explicit) {
            (true, _) => Role::Default,
            (_, true) => Role::Explicit,
            _ => Role::Extra,
        };
        let written = match &index.name {
            Some(name) => format!("{name}={}", index.url),
            None => index.url.clone(),
        };
        settings.add(origin, &written, role, index.is_flat());
    }
    file.index_url
        .iter()
        .for_each(|address| settings.add(origin, address, Role::Default, false));
    file.extra_index_url
        .iter()
        .for_each(|address| settings.add(origin, address, Role::Extra, false));
    file.find_links
        .iter()
        .for_each(|address| settings.add(origin, address, Role::Extra, true));
    settings.no_index = settings
        .no_index
        .take()
        .or(file.no_index.then(|| origin.name.clone()));
    settings
        .connection
        .unverified_hosts
        .extend(file.allow_insecure_host);
    settings.connection.proxies.extend(
        file.http_proxy
            .map(Proxy::Http)
            .into_iter()
            .chain(file.https_proxy.map(Proxy::Https)),
    );
}
