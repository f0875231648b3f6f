//! A `pyproject.toml`, with uv's settings.

use std::collections::BTreeMap;
use std::path::Path;

use super::{Draft, Role};
use crate::base::error::{Error, Result};
use crate::base::pep::{Requirement, Specifier};
use crate::base::{pep, text};
use crate::formats::manifest::Prerelease;
use crate::model::target::Python;
use crate::sources::files;

/// These change what uv resolves.
const UNSUPPORTED_UV_SETTINGS: [&str; 7] = [
    "dependency-metadata",
    "dev-dependencies",
    "exclude-dependencies",
    "exclude-newer-package",
    "no-binary-package",
    "resolution",
    "torch-backend",
];

impl Draft {
    pub(super) fn add_pyproject(&mut self, path: &Path) -> Result<()> {
        let file: toml::Value = toml::from_str(&files::read_text(path)?)
            .map_err(|cause| Error::input(format!("{}: {}", path.display(), cause.message())))?;
        let at = |keys: &[&str]| keys.iter().try_fold(&file, |value, key| value.get(key));
        let list = |keys: &[&str]| at(keys).and_then(toml::Value::as_array).into_iter().flatten();
        if at(&["project", "dependencies"]).is_none() {
            return Err(Error::input(format!("{} has no static [project] dependencies", path.display()))
                .with_hint("export them to a requirements.txt, and use that"));
        }
        self.own_name = at(&["project", "name"]).and_then(|name| pep::package_name(name.as_str()?).ok());
        let folder = path.parent().unwrap_or(Path::new(""));
        let lists: [(&[&str], Role); 3] = [
            (&["project", "dependencies"], Role::Wanted),
            (&["tool", "uv", "constraint-dependencies"], Role::Constraint),
            (&["tool", "uv", "override-dependencies"], Role::Override),
        ];
        for (keys, role) in lists {
            list(keys)
                .filter_map(toml::Value::as_str)
                .try_for_each(|written| self.add_as(written, role))
                .map_err(|error| error.context(path.display()))?;
        }
        let others: [&[&str]; 2] = [&["project", "optional-dependencies"], &["dependency-groups"]];
        let others = others.into_iter().filter(|keys| at(keys).is_some());
        self.notes.extend(others.map(|keys| format!("[{}] was left out", keys.join("."))));
        at(&["tool", "uv"]).map_or(Ok(()), |settings| self.add_uv_settings(settings, folder))
    }

    fn add_build_settings(&mut self, settings: &toml::Value) -> Result<()> {
        let by_package = |key| settings.get(key).and_then(toml::Value::as_table).into_iter().flatten();
        let name = |written: &str| pep::package_name(written).map_err(Error::input);
        let unisolated =
            settings.get("no-build-isolation-package").and_then(toml::Value::as_array).into_iter().flatten();
        for package in unisolated.filter_map(toml::Value::as_str) {
            self.manifest.build.entry(name(package)?).or_default();
        }
        for (package, list) in by_package("extra-build-dependencies") {
            // A locked package is always taken from the lock, which is what `match-runtime` asks for.
            let written = list
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(|item| item.get("requirement").unwrap_or(item).as_str());
            let requires: Result<_, String> = written.map(str::parse).collect();
            self.manifest.build.entry(name(package)?).or_default().requires = requires.map_err(Error::input)?;
        }
        for (package, variables) in by_package("extra-build-variables") {
            let env = variables
                .clone()
                .try_into()
                .map_err(|cause: toml::de::Error| Error::input(cause.message()).context("extra-build-variables"));
            self.manifest.build.entry(name(package)?).or_default().env = env?;
        }
        Ok(())
    }

    fn add_uv_settings(&mut self, settings: &toml::Value, folder: &Path) -> Result<()> {
        let text = |table: &toml::Value, key| table.get(key).and_then(toml::Value::as_str).map(str::to_owned);
        let is_set = |table: &toml::Value, key| table.get(key).and_then(toml::Value::as_bool) == Some(true);
        let list = |key| settings.get(key).and_then(toml::Value::as_array).into_iter().flatten();
        if let Some(cutoff) = text(settings, "exclude-newer") {
            self.manifest.resolve.exclude_newer = cutoff
                .parse()
                .inspect_err(|_| self.notes.push("`exclude-newer` was left out: it is no date".to_owned()))
                .ok();
        }
        if text(settings, "prerelease").as_deref() == Some("allow") {
            self.manifest.resolve.prerelease = Prerelease::Allow;
        }
        self.add_build_settings(settings)?;
        let ignored = UNSUPPORTED_UV_SETTINGS.iter().filter(|key| settings.get(**key).is_some());
        self.notes.extend(ignored.map(|key| format!("`tool.uv.{key}` was left out")));
        for (key, is_flat) in [("index-url", false), ("extra-index-url", false), ("find-links", true)] {
            for address in settings.get(key).into_iter().chain(list(key)).filter_map(toml::Value::as_str) {
                let url = self.location(address, folder)?;
                self.add_index(None, url, is_flat, key == "index-url")?;
            }
        }
        let mut names = BTreeMap::new();
        for index in list("index") {
            let (written, url) = (text(index, "name"), self.location(&text(index, "url").unwrap_or_default(), folder)?);
            let name = self.add_index(
                written.as_deref(),
                url,
                text(index, "format").as_deref() == Some("flat"),
                is_set(index, "default"),
            )?;
            if let Some(name) =
                name.as_ref().filter(|_| written.is_some() && !is_set(index, "default") && !is_set(index, "explicit"))
            {
                self.notes.push(format!(
                    "index `{name}` serves only the packages that name it; give them `index = \"{name}\"`"
                ));
            }
            names.extend(written.map(|written| (written, name)));
        }
        for (package, sources) in settings.get("sources").and_then(toml::Value::as_table).into_iter().flatten() {
            let applies = |source: &&toml::Value| {
                // Extras and groups are left out, and so are the sources that are limited to one.
                ["extra", "group"].iter().all(|key| source.get(key).is_none())
                    && text(source, "marker").is_none_or(|marker| {
                        format!("x; {marker}")
                            .parse::<Requirement>()
                            .is_ok_and(|probe| probe.applies(&self.markers, None))
                    })
            };
            let source = sources.as_array().map_or(std::slice::from_ref(sources), Vec::as_slice).iter().find(applies);
            let package = pep::package_name(package).map_err(Error::input)?;
            let Some((source, entry)) = source.zip(self.manifest.packages.get_mut(&package)) else { continue };
            match text(source, "index").and_then(|index| names.get(&index)) {
                Some(name) => entry.index.clone_from(name),
                // Keeping it would lock a stranger's package of that name.
                None => {
                    let extras = format!("[{}]", text::join(entry.extras.iter(), ",")).replace("[]", "");
                    self.manifest.packages.shift_remove(&package);
                    let path = text(source, "path").map(|path| folder.join(path).display().to_string());
                    match text(source, "url").or(path) {
                        Some(address) => self.add(&format!("{package}{extras} @ {address}"))?,
                        None => self.notes.push(format!("`{package}` was left out: its source is no index or wheel")),
                    }
                }
            }
        }
        Ok(())
    }
}

/// `python`, or the nearest series that the file's `requires-python` allows.
pub fn python_for(path: &Path, python: Python) -> Python {
    let allowed = || {
        let file: toml::Value = toml::from_str(&files::read_text(path).ok()?).ok()?;
        file.get("project")?.get("requires-python")?.as_str()?.parse::<Specifier>().ok()
    };
    let Some(allowed) = allowed() else { return python };
    let series = (6..=40).map(|minor| Python { minor, ..python });
    let fitting =
        series.filter(|it| (0..40).any(|patch| allowed.contains(&Python { patch: Some(patch), ..*it }.version())));
    fitting.min_by_key(|it| it.minor.abs_diff(python.minor)).unwrap_or(python)
}
