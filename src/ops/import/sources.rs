//! `[tool.uv.sources]`: the project's own, its workspace's, and those of the folders that it depends on.

use std::collections::BTreeSet;
use std::path::Path;

use super::indexes::{from_index, preset_for};
use super::line::{Line, path_from, source_at};
use super::{Draft, entries, is_flat, is_set, list, one_or_many, setting, workspace};
use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName};
use crate::formats::manifest::{PYPROJECT, PackageEntry, PackageTable, Part};

impl Draft {
    /// The first source that is given for a package stays.
    pub(super) fn add_sources(&mut self, settings: &toml::Value, folder: &Path) -> Result<()> {
        for (package, sources) in
            entries(settings, "sources").filter(|_| !is_set(settings, "no-sources"))
        {
            let package = pep::package_name(package).map_err(Error::input)?;
            for source in one_or_many(sources) {
                let named = |key| setting(source, key)?.parse().ok();
                let part = named("extra")
                    .map(Part::Extra)
                    .or_else(|| named("group").map(Part::Group));
                let is_known = part
                    .as_ref()
                    .is_none_or(|part| self.manifest.parts().contains(part));
                let is_settled = part.is_none() && self.manifest.sources.contains_key(&package);
                if is_settled
                    || !is_known
                    || !setting(source, "marker")
                        .map_or(Ok(true), |marker| self.selection.holds(marker))?
                {
                    continue;
                }
                let found = match setting(source, "index") {
                    Some(index) => self.index_source(&package, index, settings, folder)?,
                    None => self.direct_source(&package, source, folder)?,
                };
                match (found, part) {
                    (Some(found), None) => {
                        drop(self.manifest.sources.insert(package.clone(), found))
                    }
                    (Some(found), part) => {
                        self.manifest
                            .packages_mut(part.as_ref())
                            .entry(package.clone())
                            .and_modify(|entry| entry.combine(&found));
                    }
                    (None, _) => {}
                }
            }
        }
        Ok(())
    }

    /// `None` if a preset serves the package from there anyway.
    fn index_source(
        &mut self,
        package: &PackageName,
        name: &str,
        settings: &toml::Value,
        folder: &Path,
    ) -> Result<Option<PackageEntry>> {
        let shared = workspace::around(&self.root.join(folder))
            .map(|(up, settings)| (folder.join(up), settings));
        let mut places = [(folder, settings)].into_iter().chain(
            shared
                .as_ref()
                .map(|(root, settings)| (root.as_path(), settings)),
        );
        let found = places.find_map(|(folder, settings)| {
            Some((
                folder,
                list(settings, "index").find(|index| setting(index, "name") == Some(name))?,
            ))
        });
        let (folder, index) = found.ok_or_else(|| {
            Error::input(format!(
                "{package} is to come from index `{name}`, and none has that name"
            ))
            .with_hint("add it as a [[tool.uv.index]]")
        })?;
        let url = self.location(setting(index, "url").unwrap_or_default(), folder)?;
        let preset =
            preset_for(&url, is_set(index, "default")).filter(|_| !is_set(index, "explicit"));
        if preset.is_some_and(|(vendor, _)| vendor.route(package.as_str()).is_some()) {
            return Ok(None);
        }
        self.add_named_index(Some(name), url, is_flat(index), false)
            .map(|name| Some(from_index(name)))
    }

    /// If it cannot be followed, the package must go: the one of that name on an index is a stranger's.
    pub(super) fn direct_source(
        &mut self,
        package: &PackageName,
        source: &toml::Value,
        folder: &Path,
    ) -> Result<Option<PackageEntry>> {
        match self.follow(package, source, folder) {
            Err(error)
                if !self.is_whole || self.manifest.entries().all(|(name, _)| name != package) =>
            {
                self.notes
                    .push(format!("`{package}` was left out: {error}"));
                self.unfollowed.insert(package.clone(), error);
                self.manifest
                    .resolve
                    .exclude_dependencies
                    .0
                    .insert(package.clone());
                Ok(None)
            }
            found => found.map(Some),
        }
    }

    fn follow(
        &mut self,
        package: &PackageName,
        source: &toml::Value,
        folder: &Path,
    ) -> Result<PackageEntry> {
        let unfit = |cause: String| Error::input(cause).context(format!("the source of {package}"));
        let mut entry = PackageEntry::default();
        if let Some(git) = setting(source, "git") {
            entry.git = Some(git.parse().map_err(unfit)?);
            let rev = ["rev", "tag", "branch"]
                .into_iter()
                .find_map(|key| setting(source, key));
            entry.rev = rev.map(str::parse).transpose().map_err(unfit)?;
            entry.subdirectory = setting(source, "subdirectory")
                .map(str::parse)
                .transpose()
                .map_err(unfit)?;
        } else if is_set(source, "workspace") {
            let members = workspace::members(&self.root.join(folder));
            let member = members
                .get(package)
                .ok_or_else(|| unfit("no member of the workspace has that name".to_owned()))?;
            let editable = source.get("editable").is_none() || is_set(source, "editable");
            entry = PackageTable {
                path: path_from(&self.root, &folder.join(member)),
                editable,
                ..PackageTable::default()
            }
            .into();
        } else {
            let address = setting(source, "url")
                .or(setting(source, "path"))
                .and_then(|address| source_at(address, &self.root, folder));
            entry = address.ok_or_else(|| {
                unfit("it is no index, wheel, source archive, folder or git repository".to_owned())
            })?;
            if let Some(folder) = setting(source, "subdirectory").filter(|_| !entry.urls.is_empty())
            {
                entry.subdirectory = Some(folder.parse().map_err(unfit)?);
            }
            entry.editable =
                entry.path.is_some() && (is_set(source, "editable") || is_set(source, "develop"));
        }
        if source.get("package").is_some() && !is_set(source, "package") {
            self.notes.push(format!(
                "`package = false` was left out: {package} is built and installed"
            ));
        }
        self.note_credentials(&entry);
        Ok(entry)
    }

    /// A folder is the user's own code, so it too may say where its dependencies come from.
    pub(super) fn add_sources_of_folders(&mut self) -> Result<()> {
        let mut seen = BTreeSet::from([".".to_owned()]);
        loop {
            let mut folders = self
                .manifest
                .entries()
                .filter_map(|(_, entry)| entry.path.as_ref())
                .map(ToString::to_string);
            let Some(folder) = folders.find(|folder| seen.insert(folder.clone())) else {
                return Ok(());
            };
            drop(folders);
            let folder = Path::new(&folder);
            // Whatever is wrong with the folder is told if it is needed.
            let Ok(file) = self.read_toml(&folder.join(PYPROJECT)) else {
                continue;
            };
            if let Some(settings) = file.get("tool").and_then(|tools| tools.get("uv")) {
                self.add_sources(settings, folder)
                    .map_err(|error| error.context(folder.join(PYPROJECT).display()))?;
            }
            let Some(project) = file.get("project") else {
                continue;
            };
            let optional =
                entries(project, "optional-dependencies").flat_map(|(_, items)| one_or_many(items));
            for written in list(project, "dependencies")
                .chain(optional)
                .filter_map(toml::Value::as_str)
            {
                let line = Line::parse(written, &self.root, folder);
                let wanted = line
                    .requirement()
                    .ok()
                    .flatten()
                    .filter(|wanted| wanted.applies(&self.selection.markers, None));
                if let Some((wanted, source)) = wanted.zip(line.source) {
                    self.manifest.sources.entry(wanted.name).or_insert(source);
                }
            }
        }
    }
}
