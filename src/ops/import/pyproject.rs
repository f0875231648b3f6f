//! A `pyproject.toml`: its dependencies, extras and groups.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Draft, Role, list, setting};
use crate::base::error::{Error, Result};
use crate::base::pep::{self, ExtraName, Requirement, Specifier};
use crate::formats::foreign::Selection;
use crate::model::target::Python;
use crate::sources::files;

impl Draft {
    pub(super) fn add_pyproject(&mut self, path: &Path) -> Result<()> {
        let file: toml::Value = files::read_toml(path)?;
        let at = |keys: &[&str]| keys.iter().try_fold(&file, |value, key| value.get(key));
        if at(&["project", "dependencies"]).is_none() {
            return Err(Error::input(format!("{} has no static [project] dependencies", path.display()))
                .with_hint("export them to a requirements.txt, and use that"));
        }
        self.own_name = at(&["project", "name"]).and_then(|name| pep::package_name(name.as_str()?).ok());
        let folder = path.parent().unwrap_or(Path::new(""));
        let mut wanted: Vec<&str> = list(&file["project"], "dependencies").filter_map(toml::Value::as_str).collect();
        wanted.extend(self.selected(&file, path)?);
        for written in wanted {
            // Its own extras are spelled out already.
            if self.own_extras(written).is_none_or(|extras| extras.is_empty()) {
                self.add_as(written, Role::Wanted).map_err(|error| error.context(path.display()))?;
            }
        }
        let add_settings = |draft: &mut Self| {
            draft.add_uv_project(at(&["tool", "uv"]), folder)?;
            at(&["tool", "poetry"]).map_or(Ok(()), |settings| draft.add_poetry_sources(settings, folder))?;
            at(&["tool", "pdm"]).map_or(Ok(()), |settings| draft.add_pdm_sources(settings, folder))
        };
        add_settings(self).map_err(|error| error.context(path.display()))
    }

    /// The extras that a requirement on the project itself turns on.
    fn own_extras(&self, written: &str) -> Option<Vec<ExtraName>> {
        let own = written.parse::<Requirement>().ok().filter(|wanted| Some(&wanted.name) == self.own_name.as_ref())?;
        own.applies(&self.selection.markers, None).then_some(own.extras)
    }

    /// The requirements of the selected extras and groups, and of those that they include.
    fn selected<'f>(&mut self, file: &'f toml::Value, path: &Path) -> Result<Vec<&'f str>> {
        let mut offered = BTreeMap::new();
        for (kind, table) in
            [("extra", file["project"].get("optional-dependencies")), ("group", file.get("dependency-groups"))]
        {
            for (name, items) in table.and_then(toml::Value::as_table).into_iter().flatten() {
                let name: ExtraName =
                    name.parse().map_err(|_| Error::input(format!("`{name}` is not a valid {kind}")))?;
                offered.insert((kind, name), Vec::from_iter(items.as_array().into_iter().flatten()));
            }
        }
        let older_dev = file.get("tool").and_then(|tools| tools.get("uv")?.get("dev-dependencies")?.as_array());
        if let Some((items, dev)) = older_dev.zip("dev".parse().ok()) {
            offered.entry(("group", dev)).or_default().extend(items);
        }
        let own = list(&file["project"], "dependencies").filter_map(|item| self.own_extras(item.as_str()?)).flatten();
        let extras = self.selection.extras.iter().cloned().chain(own).map(|name| ("extra", name));
        let mut open: Vec<_> = extras.chain(self.selection.groups.iter().map(|name| ("group", name.clone()))).collect();
        let (mut seen, mut requirements) = (BTreeSet::new(), Vec::new());
        while let Some(key) = open.pop() {
            let items = offered.get(&key).ok_or_else(|| {
                let known = offered.keys().filter(|(kind, _)| *kind == key.0).map(|(_, name)| name.as_str());
                Selection::unknown(path, key.0, &key.1, known)
            })?;
            for item in if seen.insert(key) { &items[..] } else { &[] } {
                open.extend(
                    setting(item, "include-group").and_then(|name| name.parse().ok()).map(|name| ("group", name)),
                );
                open.extend(
                    item.as_str()
                        .and_then(|written| self.own_extras(written))
                        .into_iter()
                        .flatten()
                        .map(|name| ("extra", name)),
                );
                requirements.extend(item.as_str());
            }
        }
        let left_out = offered.keys().filter(|key| !seen.contains(*key));
        self.notes.extend(
            left_out.map(|(kind, name)| format!("{kind} `{name}` was left out; `--{kind} {name}` takes it in")),
        );
        Ok(requirements)
    }
}

/// `python`, or the nearest series that the file's `requires-python` allows.
pub fn python_for(path: &Path, python: Python) -> Python {
    let allowed = || {
        let file: toml::Value = files::read_toml(path).ok()?;
        file.get("project")?.get("requires-python")?.as_str()?.parse::<Specifier>().ok()
    };
    let Some(allowed) = allowed() else { return python };
    let series = (6..=40).map(|minor| Python { minor, ..python });
    let fitting = series.filter(|it| allowed.allows_series(&[3, it.minor.into()]));
    fitting.min_by_key(|it| it.minor.abs_diff(python.minor)).unwrap_or(python)
}
