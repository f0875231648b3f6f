//! uv's settings: `[tool.uv]`, `uv.toml`, and for a project that is locked as it is, its variables and user-wide files.

use std::path::Path;

use super::{Draft, Role, workspace};
use crate::base::error::{Error, Result};
use crate::base::pep::{self, Requirement};
use crate::formats::foreign::uv::{DefaultGroups, UvSettings};
use crate::formats::manifest::{DeclaredMetadata, Names};
use crate::model::target::Rocm;
use crate::sources::settings;

/// These reach only the builds that uv itself starts.
const ABOUT_BUILDS: [&str; 3] = [
    "build-constraint-dependencies",
    "config-settings",
    "config-settings-package",
];

impl Draft {
    /// A member's sources go before its workspace's. All its other settings are the workspace's.
    pub(super) fn add_uv_project(&mut self, own: &UvSettings, folder: &Path) -> Result<()> {
        let around = workspace::around(&self.root.join(folder));
        let (root, project) = match &around {
            Some((up, shared)) => (folder.join(up), shared),
            None => (folder.to_owned(), own),
        };
        // A `uv.toml` hides the settings beside it, apart from those that describe the project.
        let beside = root.join("uv.toml");
        let in_file = if self.is_whole && settings::ignores_project_files() {
            Some(UvSettings::default())
        } else if self.root.join(&beside).is_file() {
            Some(
                UvSettings::parse(self.read_toml(&beside)?)
                    .map_err(|it| it.context(beside.display()))?,
            )
        } else {
            None
        };
        let general = in_file.as_ref().unwrap_or(project);
        self.resolver = if self.is_whole {
            settings::resolver_settings(&self.root)?
        } else {
            general.resolver()?
        };

        self.add_limits(project, &root)?;
        self.add_sources(own, folder)?;
        if around.is_some() {
            self.add_sources(project, &root)?;
        }
        self.add_rules_for_parts(own)?;
        self.add_resolver_settings()?;
        self.add_general_settings(general, &root)?;
        // `uv lock` passes this table over. A new `stack.toml` may be for someone who has used `uv pip`.
        if let Some(table) = general.pip.clone().filter(|_| !self.is_whole) {
            self.add_general_settings(&UvSettings::parse(table.into())?, &root)?;
        }
        for settings in in_file.iter().chain([project]) {
            self.add_indexes(settings, &root)?;
            let unknown = settings.unknown_keys();
            self.notes.extend(
                unknown.map(|key| format!("`{key}` is no setting of uv's that stacklock knows")),
            );
        }
        Ok(())
    }

    fn add_limits(&mut self, settings: &UvSettings, folder: &Path) -> Result<()> {
        const SCOPED: &str = "stacklock cannot limit it to one package's dependencies";
        if let (true, Some(environments)) = (self.is_whole, &settings.environments) {
            self.selection
                .check_environments(Path::new("the project"), environments.as_slice())?;
        }
        for written in &settings.constraint_dependencies {
            self.add_constraint(written, folder)?;
        }
        for entry in &settings.override_dependencies {
            match entry.plain() {
                Some(written) => self.add_as(written, Role::Override, folder)?,
                None => self.leave_out("an entry of `override-dependencies`", SCOPED)?,
            }
        }
        for entry in &settings.exclude_dependencies {
            match entry.plain() {
                Some(name) => {
                    self.manifest
                        .resolve
                        .exclude_dependencies
                        .0
                        .insert(name.clone());
                }
                None => self.leave_out("an entry of `exclude-dependencies`", SCOPED)?,
            }
        }
        Ok(())
    }

    /// One with a marker on an extra limits what the project's extra of that name lists.
    fn add_constraint(&mut self, written: &str, folder: &Path) -> Result<()> {
        let parsed = written.parse::<Requirement>().ok();
        let Some(constraint) = parsed.filter(Requirement::is_for_an_extra) else {
            return self.add_as(written, Role::Constraint, folder);
        };
        for (extra, packages) in &mut self.manifest.extras {
            if let Some(entry) = packages.get_mut(&constraint.name)
                && constraint.applies(&self.selection.markers, Some(extra))
            {
                entry.version = entry.version.and(&constraint.specifier);
            }
        }
        Ok(())
    }

    fn add_rules_for_parts(&mut self, settings: &UvSettings) -> Result<()> {
        let groups = match &settings.default_groups {
            Some(DefaultGroups::Named(groups)) => Some(groups.clone()),
            Some(DefaultGroups::All(_)) => Some(self.own_groups()),
            None => None,
        };
        if let Some(groups) = groups {
            self.manifest.resolve.default_groups = Some(Names(groups.into_iter().collect()));
        }
        self.add_conflicts(settings, self.own_name.clone().as_ref())
    }

    fn add_resolver_settings(&mut self) -> Result<()> {
        if self.resolver.upgrade == Some(true) || !self.resolver.upgrade_package.is_empty() {
            self.leave_out(
                "a project with uv's setting `upgrade` or `upgrade-package`",
                "stacklock upgrades only for the flags of `lock`",
            )?;
        }
        let mut replaced = self.resolver.dependency_metadata.iter();
        if replaced.any(|entry| Some(&entry.name) == self.own_name.as_ref()) {
            self.leave_out(
                "an entry of `dependency-metadata` for the project itself",
                "its dependencies are read from [project]",
            )?;
        }
        let resolve = &mut self.manifest.resolve;
        resolve.resolution = self.resolver.resolution.unwrap_or_default();
        resolve.prerelease = self.resolver.prerelease.unwrap_or(resolve.prerelease);
        resolve
            .prerelease_package
            .clone_from(&self.resolver.prerelease_package);
        for entry in &self.resolver.dependency_metadata {
            self.manifest.metadata.push(DeclaredMetadata {
                package: entry.name.clone(),
                version: entry.version.clone(),
                requires: entry.requires_dist.clone(),
                wheels: true,
            });
        }
        Ok(())
    }

    fn add_general_settings(&mut self, settings: &UvSettings, folder: &Path) -> Result<()> {
        let is_outranked = self.is_whole && settings::variable("UV_EXCLUDE_NEWER").is_some();
        if let Some(cutoff) = &settings.exclude_newer
            && cutoff.as_bool() != Some(false)
            && !is_outranked
        {
            let written = cutoff
                .as_str()
                .map_or_else(|| cutoff.to_string(), str::to_owned);
            let cutoff = written
                .parse()
                .map_err(|cause| Error::input(cause).context("exclude-newer"))?;
            self.manifest.resolve.exclude_newer = Some(cutoff);
        }
        // In the project itself they are read with the rest of uv's settings.
        if !self.is_whole {
            self.add_restrictions(settings)?;
        }
        self.add_build_settings(settings)?;
        if let Some(backend) = &settings.torch_backend {
            self.add_torch_backend(backend)?;
        }
        self.has_no_index |= settings.no_index;
        let lists = [
            (settings.index_url.as_slice(), false, true),
            (&settings.extra_index_url[..], false, false),
            (&settings.find_links[..], true, false),
        ];
        let has_variable = self.is_whole && settings::variable("UV_INDEX_URL").is_some();
        for (addresses, is_flat, is_default) in lists {
            for address in addresses.iter().filter(|_| !(is_default && has_variable)) {
                self.add_uv_index(None, address, folder, is_flat, is_default)?;
            }
        }
        Ok(())
    }

    /// An explicit index means nothing until a source names it.
    fn add_indexes(&mut self, settings: &UvSettings, folder: &Path) -> Result<()> {
        for index in settings.index.iter().filter(|index| !index.explicit) {
            self.add_uv_index(
                index.name.as_deref(),
                &index.url,
                folder,
                index.is_flat(),
                index.default,
            )?;
        }
        Ok(())
    }

    /// As in uv, `UV_DEFAULT_INDEX` outranks the project's files.
    fn add_uv_index(
        &mut self,
        name: Option<&str>,
        address: &str,
        folder: &Path,
        is_flat: bool,
        is_default: bool,
    ) -> Result<()> {
        if is_default && self.is_whole && settings::variable("UV_DEFAULT_INDEX").is_some() {
            return Ok(());
        }
        let url = self.location(address, folder)?;
        self.add_index(name, url, is_flat, is_default)
    }

    /// PyTorch's preset, for the accelerator that it names. With `auto`, the target decides.
    fn add_torch_backend(&mut self, backend: &str) -> Result<()> {
        if let Some(rocm) = Rocm::from_label(backend) {
            self.rocm = Some(rocm);
        } else if backend != "auto" {
            let Ok(cuda) = backend.parse() else {
                return self.leave_out(
                    &format!("`torch-backend = \"{backend}\"`"),
                    "stacklock knows cpu, CUDA and ROCm",
                );
            };
            self.cuda = Some(cuda);
        }
        let preset = "pytorch".parse().map_err(Error::input)?;
        self.manifest.resolve.vendor_indexes.0.insert(preset);
        Ok(())
    }

    fn add_restrictions(&mut self, settings: &UvSettings) -> Result<()> {
        let unfit = |cause: toml::de::Error| Error::input(cause.message());
        let bans: settings::Keys = settings.others.clone().try_into().map_err(unfit)?;
        let resolve = &mut self.manifest.resolve;
        resolve.no_build |= bans.no_build == Some(true);
        resolve.no_binary |= bans.no_binary == Some(true);
        let lists = [
            (&bans.no_build_package, &mut resolve.no_build_package),
            (&bans.no_binary_package, &mut resolve.no_binary_package),
        ];
        for (names, packages) in lists {
            for name in names {
                packages
                    .0
                    .insert(pep::package_name(name).map_err(Error::input)?);
            }
        }
        for (name, cutoff) in &settings.exclude_newer_package {
            resolve
                .exclude_newer_package
                .insert(name.clone(), cutoff.clone().try_into().map_err(unfit)?);
        }
        Ok(())
    }

    fn add_build_settings(&mut self, settings: &UvSettings) -> Result<()> {
        let builds = &mut self.manifest.build;
        for package in &settings.no_build_isolation_package {
            builds.entry(package.clone()).or_default();
        }
        for (package, list) in &settings.extra_build_dependencies {
            let requires = list.iter().map(|item| item.requirement().clone());
            builds.entry(package.clone()).or_default().requires = requires.collect();
        }
        for (package, variables) in &settings.extra_build_variables {
            let unfit = |cause: toml::de::Error| {
                Error::input(cause.message()).context("extra-build-variables")
            };
            builds.entry(package.clone()).or_default().env =
                variables.clone().try_into().map_err(unfit)?;
        }
        for key in ABOUT_BUILDS
            .iter()
            .filter(|key| settings.others.contains_key(**key))
        {
            self.notes.push(format!(
                "`tool.uv.{key}` changes no version, and stacklock's builds do without it"
            ));
        }
        Ok(())
    }
}
