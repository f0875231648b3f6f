//! `[tool.uv.sources]`: the project's own, its workspace's, and those of the folders that it depends on.

use std::collections::BTreeSet;
use std::path::Path;

use super::indexes::{from_index, preset_for};
use super::line::{Line, path_from, source_at};
use super::{Draft, entries, list, one_or_many, workspace};
use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::formats::foreign::uv::{UvSettings, UvSource};
use crate::formats::manifest::{PYPROJECT, PackageEntry, PackageTable, Part};
use crate::model::location::Location;
use crate::sources::settings;

impl Draft {
    /// The first source that is given for a package stays.
    pub(super) fn add_sources(&mut self, settings: &UvSettings, folder: &Path) -> Result<()> {
        for (package, source) in self.sources_in(settings)? {
            let part = source.part();
            let is_known = part
                .as_ref()
                .is_none_or(|part| self.manifest.parts().contains(part));
            if !is_known || part.is_none() && self.manifest.sources.contains_key(package) {
                continue;
            }
            if source.index.is_some() && self.is_whole && !self.names(package) {
                self.notes.push(format!(
                    "as in uv, the index for {package} does not count, since the project does not list it"
                ));
                continue;
            }
            let Some(found) = self.source(package, source, settings, folder)? else {
                continue;
            };
            if part.is_none() {
                self.manifest.sources.insert(package.clone(), found);
            } else if let Some(entry) = self.manifest.packages_mut(part.as_ref()).get_mut(package) {
                entry.combine(&found);
            }
        }
        Ok(())
    }

    /// Whether a project of the workspace lists a package, or limits it.
    fn names(&self, package: &PackageName) -> bool {
        self.own_listed.contains(package)
            || self.order.contains(package)
            || self.manifest.constraints.contains_key(package)
            || self.manifest.overrides.contains_key(package)
    }

    /// A folder's sources hold for its own dependencies, so they outrank the root's unless the root lists the package too.
    fn add_sources_of_folder(
        &mut self,
        name: &PackageName,
        settings: &UvSettings,
        folder: &Path,
    ) -> Result<()> {
        for (package, source) in self.sources_in(settings)? {
            let is_listed = self.own_listed.contains(package);
            if source.part().is_none() && is_listed && self.manifest.sources.contains_key(package) {
                continue;
            }
            let Some(found) = self.source(package, source, settings, folder)? else {
                continue;
            };
            let parts = match source.part() {
                Some(part) => self.parts_that_take(name, &part),
                None => Vec::new(),
            };
            for part in &parts {
                let packages = self.manifest.packages_mut(part.as_ref());
                packages.entry(package.clone()).or_default().combine(&found);
            }
            if source.part().is_none() {
                self.manifest.sources.insert(package.clone(), found);
            } else if parts.is_empty() {
                self.manifest
                    .sources
                    .entry(package.clone())
                    .or_insert(found);
            }
        }
        Ok(())
    }

    /// The root's lists that ask for a part of a folder's project. `None` is the root's own dependencies.
    fn parts_that_take(&mut self, folder: &PackageName, part: &Part) -> Vec<Option<Part>> {
        let mut lists = Vec::from_iter(
            [None]
                .into_iter()
                .chain(self.manifest.parts().into_iter().map(Some)),
        );
        lists.retain(|list| {
            let entry = self.manifest.packages_mut(list.as_ref()).get(folder);
            matches!(part, Part::Extra(extra) if entry.is_some_and(|it| it.extras.0.contains(extra)))
        });
        lists
    }

    /// Those that are for this machine, and that no setting turns off.
    fn sources_in<'s>(
        &self,
        settings: &'s UvSettings,
    ) -> Result<Vec<(&'s PackageName, &'s UvSource)>> {
        let mut found = Vec::new();
        for (package, sources) in &settings.sources {
            for source in sources.as_slice() {
                let marker = source.marker.as_ref();
                if self.resolver.follows_source_of(package)
                    && marker.map_or(Ok(true), |it| self.selection.holds(it))?
                {
                    found.push((package, source));
                }
            }
        }
        Ok(found)
    }

    fn source(
        &mut self,
        package: &PackageName,
        source: &UvSource,
        settings: &UvSettings,
        folder: &Path,
    ) -> Result<Option<PackageEntry>> {
        match &source.index {
            Some(index) => self.index_source(package, index, settings, folder),
            None => self.direct_source(package, source, folder),
        }
    }

    /// `None` if a preset serves the package from there anyway.
    fn index_source(
        &mut self,
        package: &PackageName,
        name: &str,
        settings: &UvSettings,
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
                settings
                    .index
                    .iter()
                    .find(|index| index.name.as_deref() == Some(name))?,
            ))
        });
        let (folder, index) = found.ok_or_else(|| {
            Error::input(format!(
                "{package} is to come from index `{name}`, and none has that name"
            ))
            .with_hint("add it as a [[tool.uv.index]]")
        })?;
        let url = self.location(&index.url, folder)?;
        if self.is_whole && is_replaced_by_variable(name, &url) {
            return Err(Error::input(format!(
                "UV_INDEX gives the project's index `{name}` another address, which the lock could not keep"
            ))
            .with_hint("change the address in the project, or take it out of the variable"));
        }
        let preset = preset_for(&url, index.default).filter(|_| !index.explicit);
        if preset.is_some_and(|(vendor, _)| vendor.route(package.as_str()).is_some()) {
            return Ok(None);
        }
        self.add_named_index(Some(name), url, index.is_flat(), false)
            .map(|name| Some(from_index(name)))
    }

    /// If it cannot be followed, the package must go: the one of that name on an index is a stranger's.
    pub(super) fn direct_source(
        &mut self,
        package: &PackageName,
        source: &UvSource,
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
        source: &UvSource,
        folder: &Path,
    ) -> Result<PackageEntry> {
        let unfit = |cause: String| Error::input(cause).context(format!("the source of {package}"));
        let mut entry = PackageEntry::default();
        if let Some(git) = &source.git {
            entry.git = Some(git.parse().map_err(unfit)?);
            entry.rev = source
                .rev
                .as_deref()
                .map(str::parse)
                .transpose()
                .map_err(unfit)?;
            entry.subdirectory = source
                .subdirectory
                .as_deref()
                .map(str::parse)
                .transpose()
                .map_err(unfit)?;
        } else if let Some(workspace) = &source.workspace {
            let folder = &folder.join(workspace.as_str().unwrap_or_default());
            let members = workspace::members(&self.root.join(folder));
            let member = members
                .get(package)
                .ok_or_else(|| unfit("no member of the workspace has that name".to_owned()))?;
            let editable = source.editable.unwrap_or(true);
            entry = PackageTable {
                path: path_from(&self.root, &folder.join(member)),
                editable,
                ..PackageTable::default()
            }
            .into();
        } else {
            let address = source
                .url
                .as_deref()
                .and_then(|address| source_at(address, &self.root, folder));
            entry = address.ok_or_else(|| {
                unfit("it is no index, wheel, source archive, folder or git repository".to_owned())
            })?;
            if let Some(folder) = source
                .subdirectory
                .as_deref()
                .filter(|_| !entry.urls.is_empty())
            {
                entry.subdirectory = Some(folder.parse().map_err(unfit)?);
            }
            entry.editable = entry.path.is_some() && source.editable == Some(true);
        }
        if source.package == Some(false) {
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
            let mut entries_with_paths = self
                .manifest
                .entries()
                .filter_map(|(name, entry)| Some((name.clone(), entry.path.as_ref()?.to_string())));
            let Some((name, folder)) =
                entries_with_paths.find(|(_, folder)| seen.insert(folder.clone()))
            else {
                return Ok(());
            };
            drop(entries_with_paths);
            let folder = Path::new(&folder);
            // Whatever is wrong with the folder is told if it is needed.
            let Ok(file) = self.read_toml(&folder.join(PYPROJECT)) else {
                continue;
            };
            let in_file = |error: Error| error.context(folder.join(PYPROJECT).display());
            if let Some(settings) = UvSettings::of_pyproject(&file).map_err(in_file)? {
                self.add_sources_of_folder(&name, &settings, folder)
                    .map_err(in_file)?;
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

/// The same address with a login is no replacement.
fn is_replaced_by_variable(name: &str, url: &Location) -> bool {
    let listed = settings::variable("UV_INDEX").unwrap_or_default();
    let mut named = listed
        .split_whitespace()
        .filter_map(|it| it.split_once('='));
    named.any(|(other, address)| {
        other == name
            && address
                .parse::<Location>()
                .is_ok_and(|it| it.to_string() != url.to_string())
    })
}
