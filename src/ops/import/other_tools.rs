//! Poetry's and PDM's indexes. Without them, a private name would be looked up on the public index.

use std::path::Path;

use super::{Draft, entries, list, one_or_many, setting};
use crate::base::error::{Error, Result};
use crate::base::pep;

impl Draft {
    pub(super) fn add_poetry_sources(
        &mut self,
        settings: &toml::Value,
        folder: &Path,
    ) -> Result<()> {
        for (package, written) in entries(settings, "dependencies") {
            let Some(package) = pep::package_name(package)
                .ok()
                .filter(|name| self.manifest.packages.contains_key(name))
            else {
                continue;
            };
            let is_only_an_index = |entry: &toml::Value| {
                entry
                    .as_table()
                    .is_some_and(|keys| keys.keys().all(|key| key == "source"))
            };
            match one_or_many(written).find(|entry| ["git", "path", "url"].iter().any(|key| entry.get(key).is_some())) {
                Some(source) => {
                    let source = source.clone().try_into().map_err(|cause: toml::de::Error| Error::input(cause.message()).context(&package))?;
                    let source = self.direct_source(&package, &source, folder)?;
                    self.manifest.sources.extend(source.map(|source| (package, source)));
                }
                None if one_or_many(written).all(is_only_an_index) => {}
                None => self.notes.push(format!(
                    "what [tool.poetry.dependencies] adds to `{package}` was left out, but for its source"
                )),
            }
        }
        let is_primary = |source| {
            setting(source, "priority")
                .is_none_or(|priority| ["primary", "default"].contains(&priority))
        };
        // A primary source turns PyPI off, unless PyPI is listed too, which it is without an address.
        let mut replaces_default =
            list(settings, "source").all(|source| source.get("url").is_some());
        for source in list(settings, "source") {
            let (name, Some(address)) = (setting(source, "name"), setting(source, "url")) else {
                continue;
            };
            let url = self.location(address, folder)?;
            if setting(source, "priority") != Some("explicit") {
                let is_default = is_primary(source) && std::mem::take(&mut replaces_default);
                self.add_index(name, url.clone(), false, is_default)?;
            }
            let names_it =
                |entry| setting(entry, "source").is_some_and(|named| Some(named) == name);
            for (package, written) in entries(settings, "dependencies") {
                if one_or_many(written).any(names_it) {
                    let index = self.add_named_index(name, url.clone(), false, false)?;
                    self.take_from(&pep::package_name(package).map_err(Error::input)?, index);
                }
            }
        }
        Ok(())
    }

    pub(super) fn add_pdm_sources(&mut self, settings: &toml::Value, folder: &Path) -> Result<()> {
        self.notes.extend(
            settings
                .get("resolution")
                .map(|_| "[tool.pdm.resolution] was left out".to_owned()),
        );
        for source in list(settings, "source") {
            let (name, Some(address)) = (setting(source, "name"), setting(source, "url")) else {
                continue;
            };
            let (url, is_flat) = (
                self.location(address, folder)?,
                setting(source, "type") == Some("find_links"),
            );
            let patterns: Vec<_> = list(source, "include_packages")
                .filter_map(|pattern| glob::Pattern::new(pattern.as_str()?).ok())
                .collect();
            if patterns.is_empty() {
                self.add_index(name, url, is_flat, name == Some("pypi"))?;
                continue;
            }
            let index = self.add_named_index(name, url, is_flat, false)?;
            let packages = self.manifest.entries().map(|(package, _)| package.clone());
            let included = packages.filter(|package| {
                patterns
                    .iter()
                    .any(|pattern| pattern.matches(package.as_str()))
            });
            included
                .collect::<Vec<_>>()
                .iter()
                .for_each(|package| self.take_from(package, index.clone()));
            self.notes.push(format!(
                "index `{index}` serves only listed packages; put any indirect one under [sources], with `index = \"{index}\"`"
            ));
        }
        Ok(())
    }
}
