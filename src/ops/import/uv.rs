//! The `[tool.uv]` table.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::{Draft, Role, entries, list, one_or_many, setting};
use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName};
use crate::base::text;
use crate::formats::manifest::{Cutoff, Prerelease};
use crate::sources::files;

/// These change what uv resolves.
const UNSUPPORTED: [&str; 11] = [
    "build-constraint-dependencies",
    "config-settings",
    "config-settings-package",
    "dependency-metadata",
    "exclude-newer-package",
    "no-binary",
    "no-binary-package",
    "no-build",
    "no-build-package",
    "resolution",
    "torch-backend",
];

impl Draft {
    /// A project's own table, after its workspace's and before its `uv.toml`.
    pub(super) fn add_uv_project(&mut self, own: Option<&toml::Value>, folder: &Path) -> Result<()> {
        let mut own = own.and_then(toml::Value::as_table).cloned().unwrap_or_default();
        if let Some((root, mut shared)) = workspace_of(folder) {
            let is_inherited = |name: &str| {
                own.get("sources").and_then(|sources| sources.get(name)).is_none()
                    && pep::package_name(name).is_ok_and(|name| self.manifest.packages.contains_key(&name))
            };
            if let Some(sources) = shared.get_mut("sources").and_then(toml::Value::as_table_mut) {
                sources.retain(|name, _| is_inherited(name));
            }
            self.add_uv_settings(&shared, &root)?;
            let named = list(&shared, "index").filter(|index| index.get("name").is_some()).cloned();
            if let Some(indexes) = own.entry("index").or_insert(toml::Value::Array(Vec::new())).as_array_mut() {
                indexes.extend(named.filter(|index| setting(index, "url").is_some_and(|url| url.contains("://"))));
            }
        }
        self.add_uv_settings(&own.into(), folder)?;
        let beside = folder.join("uv.toml");
        if beside.is_file() { self.add_uv_settings(&files::read_toml(&beside)?, folder) } else { Ok(()) }
    }

    fn add_uv_settings(&mut self, settings: &toml::Value, folder: &Path) -> Result<()> {
        for (key, role) in [("constraint-dependencies", Role::Constraint), ("override-dependencies", Role::Override)] {
            list(settings, key).filter_map(toml::Value::as_str).try_for_each(|written| self.add_as(written, role))?;
        }
        for excluded in list(settings, "exclude-dependencies") {
            match excluded.as_str().map(pep::package_name) {
                Some(Ok(name)) => drop(self.manifest.resolve.exclude_dependencies.0.insert(name)),
                _ => self.notes.push("an entry of `exclude-dependencies` was left out: it is no plain name".to_owned()),
            }
        }
        self.add_build_settings(settings)?;
        // `uv pip` has the same keys again, and they go first.
        for (table, settings) in [("tool.uv", Some(settings)), ("tool.uv.pip", settings.get("pip"))] {
            let Some(settings) = settings else { continue };
            self.add_resolver_settings(settings, folder)?;
            let ignored = UNSUPPORTED.iter().filter(|key| settings.get(**key).is_some());
            self.notes.extend(ignored.map(|key| format!("`{table}.{key}` was left out")));
        }
        self.add_sources(settings, folder)
    }

    fn add_resolver_settings(&mut self, settings: &toml::Value, folder: &Path) -> Result<()> {
        if let Some(cutoff) = settings.get("exclude-newer") {
            let written = cutoff.as_str().map_or_else(|| cutoff.to_string(), str::to_owned);
            self.manifest.resolve.exclude_newer = written.parse().ok().or_else(|| {
                let instant = Cutoff::ago(&written);
                self.notes.push(match instant {
                    Some(instant) => {
                        format!("`exclude-newer = \"{written}\"` became {instant}, and does not move with time")
                    }
                    None => "`exclude-newer` was left out: it is no date".to_owned(),
                });
                instant
            });
        }
        self.has_no_index |= is_set(settings, "no-index");
        if setting(settings, "prerelease") == Some("allow") {
            self.manifest.resolve.prerelease = Prerelease::Allow;
        }
        for (key, is_flat) in [("index-url", false), ("extra-index-url", false), ("find-links", true)] {
            for address in settings.get(key).into_iter().chain(list(settings, key)).filter_map(toml::Value::as_str) {
                let url = self.location(address, folder)?;
                self.add_index(None, url, is_flat, key == "index-url")?;
            }
        }
        Ok(())
    }

    fn add_sources(&mut self, settings: &toml::Value, folder: &Path) -> Result<()> {
        let mut indexes = BTreeMap::new();
        for index in list(settings, "index") {
            let (name, url) =
                (setting(index, "name"), self.location(setting(index, "url").unwrap_or_default(), folder)?);
            let is_flat = setting(index, "format") == Some("flat");
            // An explicit index means nothing until a source names it.
            let preset = match is_set(index, "explicit") {
                true => None,
                false => self.add_index(name, url.clone(), is_flat, is_set(index, "default"))?,
            };
            indexes.extend(name.map(|name| (name, (url, is_flat, preset))));
        }
        for (package, sources) in entries(settings, "sources").filter(|_| !is_set(settings, "no-sources")) {
            let Some(source) = one_or_many(sources).find(|source| self.is_selected(source)) else { continue };
            let package = pep::package_name(package).map_err(Error::input)?;
            match setting(source, "index").and_then(|name| indexes.get_key_value(name)) {
                Some((_, (.., Some(preset)))) if preset.route(package.as_str()).is_some() => {}
                Some((name, (url, is_flat, _))) => {
                    let name = self.add_named_index(Some(name), url.clone(), *is_flat, false)?;
                    self.take_from(&package, name);
                }
                None => self.add_direct_source(&package, source, folder)?,
            }
        }
        Ok(())
    }

    fn is_selected(&self, source: &toml::Value) -> bool {
        let limits = [("extra", &self.selection.extras), ("group", &self.selection.groups)];
        let is_on = |(key, on): &(&str, &Vec<_>)| {
            setting(source, key).is_none_or(|name| name.parse().is_ok_and(|name| on.contains(&name)))
        };
        limits.iter().all(is_on)
            && setting(source, "marker").is_none_or(|marker| self.selection.holds(marker).unwrap_or(false))
    }

    pub(super) fn add_direct_source(
        &mut self,
        package: &PackageName,
        source: &toml::Value,
        folder: &Path,
    ) -> Result<()> {
        // Keeping it would lock a stranger's package of that name.
        let Some(entry) = self.manifest.packages.shift_remove(package) else {
            self.notes.push(format!("the source of `{package}` was left out: it is not among the packages"));
            return Ok(());
        };
        let extras = format!("[{}]", text::join(entry.extras.iter(), ",")).replace("[]", "");
        let path = setting(source, "path").map(|path| folder.join(path).display().to_string());
        match setting(source, "url").map(str::to_owned).or(path) {
            Some(address) => self.add(&format!("{package}{extras} @ {address}"))?,
            None => self.notes.push(format!("`{package}` was left out: its source is no index or wheel")),
        }
        Ok(())
    }

    fn add_build_settings(&mut self, settings: &toml::Value) -> Result<()> {
        let name = |written: &str| pep::package_name(written).map_err(Error::input);
        let unisolated = list(settings, "no-build-isolation-package");
        for package in unisolated.filter_map(toml::Value::as_str) {
            self.manifest.build.entry(name(package)?).or_default();
        }
        for (package, list) in entries(settings, "extra-build-dependencies") {
            // A locked package is always taken from the lock, which is what `match-runtime` asks for.
            let written = list
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|item| item.get("requirement").unwrap_or(item).as_str());
            let requires: Result<_, String> = written.map(str::parse).collect();
            self.manifest.build.entry(name(package)?).or_default().requires = requires.map_err(Error::input)?;
        }
        for (package, variables) in entries(settings, "extra-build-variables") {
            let env = variables
                .clone()
                .try_into()
                .map_err(|cause: toml::de::Error| Error::input(cause.message()).context("extra-build-variables"));
            self.manifest.build.entry(name(package)?).or_default().env = env?;
        }
        Ok(())
    }
}

/// The folder and the settings of the workspace that has this folder as a member.
fn workspace_of(folder: &Path) -> Option<(PathBuf, toml::Value)> {
    let member = Path::new(".").join(folder).canonicalize().ok()?;
    member.ancestors().zip(0..).skip(1).find_map(|(root, depth)| {
        let settings =
            files::read_toml::<toml::Value>(&root.join("pyproject.toml")).ok()?.get("tool")?.get("uv")?.clone();
        let (workspace, below) = (settings.get("workspace")?, member.strip_prefix(root).ok()?);
        let names_it = |key| {
            let mut patterns = list(workspace, key).filter_map(|pattern| {
                glob::Pattern::new(pattern.as_str()?.trim_start_matches("./").trim_end_matches('/')).ok()
            });
            patterns.any(|pattern| pattern.matches_path(below))
        };
        (names_it("members") && !names_it("exclude")).then(|| (folder.join("../".repeat(depth)), settings))
    })
}

fn is_set(table: &toml::Value, key: &str) -> bool {
    table.get(key).and_then(toml::Value::as_bool) == Some(true)
}
