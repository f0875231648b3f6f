//! The `[tool.uv]` table.

use std::path::Path;

use super::{Draft, Role, entries, is_flat, is_set, list, one_or_many, setting, workspace};
use crate::base::error::{Error, Result};
use crate::base::pep;
use crate::formats::manifest::{Names, Part};
use crate::model::release::Prerelease;

/// These change what uv resolves.
const UNSUPPORTED: [&str; 7] = [
    "build-constraint-dependencies",
    "config-settings",
    "config-settings-package",
    "dependency-groups",
    "dependency-metadata",
    "resolution",
    "torch-backend",
];

impl Draft {
    /// A project's own table, then its workspace's and its `uv.toml`.
    pub(super) fn add_uv_project(
        &mut self,
        own: Option<&toml::Value>,
        folder: &Path,
    ) -> Result<()> {
        let own = own.cloned().unwrap_or(toml::Table::new().into());
        let shared = workspace::around(&self.root.join(folder))
            .map(|(up, settings)| (folder.join(up), settings));
        self.add_sources(&own, folder)?;
        if let Some((root, shared)) = shared {
            self.add_uv_settings(&shared, &root)?;
            self.add_sources(&shared, &root)?;
        }
        self.add_uv_settings(&own, folder)?;
        self.add_rules_for_parts(&own)?;
        let beside = folder.join("uv.toml");
        if self.root.join(&beside).is_file() {
            self.add_uv_settings(&self.read_toml(&beside)?, folder)
        } else {
            Ok(())
        }
    }

    fn add_rules_for_parts(&mut self, settings: &toml::Value) -> Result<()> {
        let unfit = |key| move |cause: toml::de::Error| Error::input(cause.message()).context(key);
        let groups = || Names(self.manifest.groups.keys().cloned().collect());
        self.manifest.resolve.default_groups = match settings.get("default-groups") {
            Some(all) if all.as_str() == Some("all") => Some(groups()),
            named => named
                .map(|names| names.clone().try_into())
                .transpose()
                .map_err(unfit("default-groups"))?,
        };
        for rivals in list(settings, "conflicts") {
            let is_own = |rival: &toml::Value| {
                setting(rival, "package")
                    .is_none_or(|name| pep::package_name(name).ok() == self.own_name)
            };
            let part = |rival: &toml::Value| {
                let named = |key| setting(rival, key).filter(|_| is_own(rival))?.parse().ok();
                named("extra")
                    .map(Part::Extra)
                    .or_else(|| named("group").map(Part::Group))
            };
            match one_or_many(rivals).map(part).collect() {
                Some(parts) => self.manifest.resolve.conflicts.push(parts),
                None => self.notes.push(
                    "an entry of `conflicts` was left out: it is about another package".to_owned(),
                ),
            }
        }
        Ok(())
    }

    fn add_uv_settings(&mut self, settings: &toml::Value, folder: &Path) -> Result<()> {
        for (key, role) in [
            ("constraint-dependencies", Role::Constraint),
            ("override-dependencies", Role::Override),
        ] {
            list(settings, key)
                .filter_map(toml::Value::as_str)
                .try_for_each(|written| self.add_as(written, role, folder))?;
        }
        for excluded in list(settings, "exclude-dependencies") {
            match excluded.as_str().map(pep::package_name) {
                Some(Ok(name)) => drop(self.manifest.resolve.exclude_dependencies.0.insert(name)),
                _ => self.notes.push(
                    "an entry of `exclude-dependencies` was left out: it is no plain name"
                        .to_owned(),
                ),
            }
        }
        self.add_build_settings(settings)?;
        // In the project itself they are read with the rest of uv's settings.
        if !self.is_whole {
            self.add_restrictions(settings)?;
        }
        // `uv pip` has the same keys again, and they go first.
        for (table, settings) in [
            ("tool.uv", Some(settings)),
            ("tool.uv.pip", settings.get("pip")),
        ] {
            let Some(settings) = settings else { continue };
            self.add_resolver_settings(settings, folder)?;
            let ignored = UNSUPPORTED
                .iter()
                .filter(|key| settings.get(**key).is_some());
            self.notes
                .extend(ignored.map(|key| format!("`{table}.{key}` was left out")));
        }
        // An explicit index means nothing until a source names it.
        for index in list(settings, "index").filter(|index| !is_set(index, "explicit")) {
            let url = self.location(setting(index, "url").unwrap_or_default(), folder)?;
            self.add_index(
                setting(index, "name"),
                url,
                is_flat(index),
                is_set(index, "default"),
            )?;
        }
        Ok(())
    }

    fn add_resolver_settings(&mut self, settings: &toml::Value, folder: &Path) -> Result<()> {
        if let Some(cutoff) = settings
            .get("exclude-newer")
            .filter(|cutoff| cutoff.as_bool() != Some(false))
        {
            let written = cutoff
                .as_str()
                .map_or_else(|| cutoff.to_string(), str::to_owned);
            self.manifest.resolve.exclude_newer = Some(
                written
                    .parse()
                    .map_err(|cause| Error::input(cause).context("exclude-newer"))?,
            );
        }
        self.has_no_index |= is_set(settings, "no-index");
        if setting(settings, "prerelease") == Some("allow") {
            self.manifest.resolve.prerelease = Prerelease::Allow;
        }
        for (key, is_flat) in [
            ("index-url", false),
            ("extra-index-url", false),
            ("find-links", true),
        ] {
            for address in settings
                .get(key)
                .into_iter()
                .chain(list(settings, key))
                .filter_map(toml::Value::as_str)
            {
                let url = self.location(address, folder)?;
                self.add_index(None, url, is_flat, key == "index-url")?;
            }
        }
        Ok(())
    }

    fn add_restrictions(&mut self, settings: &toml::Value) -> Result<()> {
        let unfit = |cause: toml::de::Error| Error::input(cause.message());
        let resolve = &mut self.manifest.resolve;
        resolve.no_build |= is_set(settings, "no-build");
        resolve.no_binary |= is_set(settings, "no-binary");
        let lists = [
            ("no-build-package", &mut resolve.no_build_package),
            ("no-binary-package", &mut resolve.no_binary_package),
        ];
        for (key, packages) in lists {
            for name in list(settings, key) {
                packages.0.insert(name.clone().try_into().map_err(unfit)?);
            }
        }
        for (name, cutoff) in entries(settings, "exclude-newer-package") {
            let name = pep::package_name(name).map_err(Error::input)?;
            resolve
                .exclude_newer_package
                .insert(name, cutoff.clone().try_into().map_err(unfit)?);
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
            self.manifest
                .build
                .entry(name(package)?)
                .or_default()
                .requires = requires.map_err(Error::input)?;
        }
        for (package, variables) in entries(settings, "extra-build-variables") {
            let env = variables
                .clone()
                .try_into()
                .map_err(|cause: toml::de::Error| {
                    Error::input(cause.message()).context("extra-build-variables")
                });
            self.manifest.build.entry(name(package)?).or_default().env = env?;
        }
        Ok(())
    }
}
