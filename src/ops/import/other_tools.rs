//! Poetry's and PDM's indexes. Without them, a private name would be looked up on the public index.

use std::path::Path;

use super::{Draft, list, setting};
use crate::base::error::{Error, Result};
use crate::base::pep;

impl Draft {
    pub(super) fn add_poetry_sources(&mut self, settings: &toml::Value, folder: &Path) -> Result<()> {
        let is_primary =
            |source| setting(source, "priority").is_none_or(|priority| ["primary", "default"].contains(&priority));
        // A primary source turns PyPI off, unless PyPI is listed too, which it is without an address.
        let mut replaces_default = list(settings, "source").all(|source| source.get("url").is_some());
        for source in list(settings, "source") {
            let (name, Some(address)) = (setting(source, "name"), setting(source, "url")) else { continue };
            let url = self.location(address, folder)?;
            if setting(source, "priority") != Some("explicit") {
                let is_default = is_primary(source) && std::mem::take(&mut replaces_default);
                self.add_index(name, url.clone(), false, is_default)?;
            }
            let dependencies = settings.get("dependencies").and_then(toml::Value::as_table).into_iter().flatten();
            let names_it = |entry| setting(entry, "source").is_some_and(|named| Some(named) == name);
            for (package, entries) in dependencies {
                if names_it(entries) || entries.as_array().into_iter().flatten().any(names_it) {
                    let index = self.add_named_index(name, url.clone(), false, false)?;
                    self.take_from(&pep::package_name(package).map_err(Error::input)?, index);
                }
            }
        }
        Ok(())
    }

    pub(super) fn add_pdm_sources(&mut self, settings: &toml::Value, folder: &Path) -> Result<()> {
        for source in list(settings, "source") {
            let (name, Some(address)) = (setting(source, "name"), setting(source, "url")) else { continue };
            let (url, is_flat) = (self.location(address, folder)?, setting(source, "type") == Some("find_links"));
            let patterns: Vec<_> = list(source, "include_packages")
                .filter_map(|pattern| glob::Pattern::new(pattern.as_str()?).ok())
                .collect();
            if patterns.is_empty() {
                self.add_index(name, url, is_flat, name == Some("pypi"))?;
                continue;
            }
            let index = self.add_named_index(name, url, is_flat, false)?;
            let packages = self.manifest.packages.iter_mut();
            let included =
                packages.filter(|(package, _)| patterns.iter().any(|pattern| pattern.matches(package.as_str())));
            included.for_each(|(_, entry)| entry.index = Some(index.clone()));
            self.notes.push(format!(
                "index `{index}` serves only listed packages; list any indirect one with `index = \"{index}\"`"
            ));
        }
        Ok(())
    }
}
