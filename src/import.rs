//! Reads what to lock from a `requirements.txt` or a `pyproject.toml`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use crate::error::{Error, Result};
use crate::index::IndexFile;
use crate::knowledge::{self, Vendor};
use crate::manifest::{IndexEntry, Location, Manifest, Name, Prerelease};
use crate::pep::{MarkerEnvironment, PackageName, Requirement, Specifier};
use crate::resolve::version_in_filename;
use crate::target::{CudaConstraint, CudaVersion, Python};
use crate::{files, pep};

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

/// A manifest in the making.
pub struct Draft {
    pub manifest: Manifest,
    /// What an index's address says about CUDA.
    pub cuda: Option<CudaConstraint>,
    /// What could not be carried over.
    pub notes: Vec<String>,
    markers: MarkerEnvironment,
    open_files: Vec<PathBuf>,
    /// An index's project of that name is a stranger's.
    own_name: Option<PackageName>,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Wanted,
    Constraint,
    Override,
}

impl Draft {
    pub fn new(markers: MarkerEnvironment) -> Self {
        Self {
            manifest: Manifest::default(),
            cuda: None,
            notes: Vec::new(),
            markers,
            open_files: Vec::new(),
            own_name: None,
        }
    }

    pub fn add_file(&mut self, path: &Path) -> Result<()> {
        if path.extension().is_some_and(|extension| extension == "toml") {
            self.add_pyproject(path)
        } else {
            self.add_requirements(path, Role::Wanted)
        }
    }

    /// A requirement, `name @ URL`, or a wheel's path or URL.
    pub fn add(&mut self, written: &str) -> Result<()> {
        self.add_as(written, Role::Wanted)
    }

    fn add_as(&mut self, written: &str, role: Role) -> Result<()> {
        let (body, marker) = written
            .split_once(';')
            .map_or((written.trim(), String::new()), |(body, marker)| (body.trim(), format!(";{marker}")));
        let (named, address) = match body.split_once('@').filter(|(name, _)| !name.contains([':', '/'])) {
            Some((name, address)) => (Some(name.trim()), Some(address.trim())),
            None if body.contains('/') || body.ends_with(".whl") || body.starts_with('.') => (None, Some(body)),
            None => (Some(body), None),
        };
        let location = address.and_then(|address| self.location(address, Path::new("")).ok());
        let project = location.as_ref().and_then(project_of);
        let Some(named) = named.or(project.as_deref()).filter(|_| address.is_none() || project.is_some()) else {
            let last_part = body.split(['?', '#']).next().unwrap_or_default().trim_end_matches('/').rsplit_once('/');
            let shown = named.unwrap_or(last_part.map_or(body, |(_, last)| last));
            self.notes.push(format!("`{shown}` was left out: only wheels and released source archives can be locked"));
            return Ok(());
        };
        let requirement: Requirement = format!("{named}{marker}").parse().map_err(Error::input)?;
        if Some(&requirement.name) == self.own_name.as_ref() {
            self.notes.push(format!("`{named}` was left out: it is the project itself"));
            return Ok(());
        }
        if !requirement.applies(&self.markers, None) {
            return Ok(());
        }
        let manifest = &mut self.manifest;
        let specifier: &mut Specifier = match role {
            Role::Constraint => manifest.constraints.entry(requirement.name).or_default(),
            Role::Override => manifest.overrides.entry(requirement.name).or_default(),
            Role::Wanted => {
                let entry = manifest.packages.entry(requirement.name).or_default();
                entry.extras.0.extend(requirement.extras);
                entry.urls.0.extend(location);
                &mut entry.version
            }
        };
        *specifier = specifier.and(&requirement.specifier);
        Ok(())
    }

    fn location(&mut self, address: &str, folder: &Path) -> Result<Location> {
        let location: Location = address.parse().map_err(Error::input)?;
        if location.credentials.is_some() {
            self.notes
                .push(format!("the credentials for {location} were left out; put them in ~/.netrc or the environment"));
        }
        if location.is_path() {
            folder.join(address).to_string_lossy().parse().map_err(Error::input)
        } else {
            Ok(location)
        }
    }

    fn add_requirements(&mut self, path: &Path, role: Role) -> Result<()> {
        let identity = path.canonicalize().map_err(|cause| Error::io("read", path, cause))?;
        if self.open_files.contains(&identity) {
            return Err(Error::input(format!("{} includes itself", path.display()))
                .with_hint("remove the -r or -c line that leads back to it"));
        }
        self.open_files.push(identity);
        let mut statement = String::new();
        for (line, number) in files::read_text(path)?.lines().chain([""]).zip(1..) {
            let comment = line
                .match_indices('#')
                .map(|(at, _)| at)
                .find(|at| line[..*at].chars().next_back().is_none_or(char::is_whitespace));
            let line = line[..comment.unwrap_or(line.len())].trim_end();
            statement.push_str(line.trim_end_matches('\\'));
            if !line.ends_with('\\') {
                let statement = std::mem::take(&mut statement);
                self.add_statement(statement.trim(), role, path.parent().unwrap_or(Path::new("")))
                    .map_err(|error| error.context(format_args!("{}:{number}", path.display())))?;
            }
        }
        self.open_files.pop();
        Ok(())
    }

    fn add_statement(&mut self, statement: &str, role: Role, folder: &Path) -> Result<()> {
        // Expanding a variable could write a secret into the manifest. Credentials are left out in any case.
        let after_credentials =
            statement.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rfind('@').map(|at| &rest[at..]));
        if let Some((variable, _)) =
            after_credentials.unwrap_or(statement).split_once("${").and_then(|(_, rest)| rest.split_once('}'))
        {
            let what = if statement.starts_with('-') { "an index or option" } else { "a requirement" };
            self.notes.push(format!("{what} with `${{{variable}}}` was left out; add it to stack.toml before you lock"));
            return Ok(());
        }
        if !statement.starts_with('-') {
            // Hashes and build options follow the requirement.
            let requirement =
                statement.split_whitespace().take_while(|word| !word.starts_with("--")).collect::<Vec<_>>().join(" ");
            return if requirement.is_empty() { Ok(()) } else { self.add_as(&requirement, role) };
        }
        let (option, value) = if statement.starts_with("--") {
            statement.split_once([' ', '\t', '='])
        } else {
            statement.split_at_checked(2)
        }
        .unwrap_or((statement, ""));
        let value = value.trim().trim_matches(['"', '\'']);
        match option {
            "-r" | "--requirement" => return self.add_requirements(&folder.join(value), role),
            "-c" | "--constraint" => return self.add_requirements(&folder.join(value), Role::Constraint),
            "-i" | "--index-url" | "--extra-index-url" | "-f" | "--find-links" => {
                let url = self.location(value, folder)?;
                self.add_index(
                    None,
                    url,
                    matches!(option, "-f" | "--find-links"),
                    matches!(option, "-i" | "--index-url"),
                )?;
            }
            "--pre" => self.manifest.resolve.prerelease = Prerelease::Allow,
            _ => self.notes.push(format!("a line with `{option}` was left out")),
        }
        Ok(())
    }

    /// A vendor's address becomes its preset. Returns the name of any other index.
    pub fn add_index(&mut self, name: Option<&str>, url: Location, flat: bool, default: bool) -> Result<Option<Name>> {
        let address = url.to_string();
        let vendor = knowledge::vendors().iter().filter(|vendor| address.starts_with(&vendor.url));
        let below = |vendor: &Vendor| address[vendor.url.len()..].split('/').nth(1).unwrap_or_default();
        // ROCm folders and test channels are not what a preset serves.
        let is_preset = |vendor: &&Vendor| match below(vendor) {
            "" | "cpu" => true,
            folder => folder.ends_with(".html") || CudaVersion::from_label(folder).is_some(),
        };
        if let Some(vendor) = vendor.max_by_key(|vendor| vendor.url.len()).filter(is_preset) {
            self.manifest.resolve.vendor_indexes.0.insert(vendor.name.parse().map_err(Error::input)?);
            match (below(vendor).parse::<CudaConstraint>().ok().filter(|cuda| !cuda.is_any()), &self.cuda) {
                (Some(cuda), Some(earlier)) if cuda != *earlier => {
                    self.notes
                        .push("its indexes are for different CUDA versions; set `cuda` to the one you want".to_owned());
                    self.cuda = Some(CudaConstraint::Any);
                }
                (cuda, _) => self.cuda = cuda.or(self.cuda.take()),
            }
            return Ok(None);
        }
        let indexes = &mut self.manifest.index;
        let name: Name =
            name.map_or(format!("index-{}", indexes.len() + 1), str::to_owned).parse().map_err(Error::input)?;
        indexes.iter_mut().for_each(|earlier| earlier.default &= !default);
        if !default && name.as_str().starts_with("index-") {
            self.notes.push(format!("{url} serves only the packages that name it; give them `index = \"{name}\"`"));
        }
        indexes.push(IndexEntry { name: name.clone(), url, flat, default });
        Ok(Some(name))
    }

    fn add_pyproject(&mut self, path: &Path) -> Result<()> {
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
                text(source, "marker").is_none_or(|marker| {
                    format!("x; {marker}").parse::<Requirement>().is_ok_and(|probe| probe.applies(&self.markers, None))
                })
            };
            let source = sources.as_array().map_or(std::slice::from_ref(sources), Vec::as_slice).iter().find(applies);
            let package = pep::package_name(package).map_err(Error::input)?;
            let Some((source, entry)) = source.zip(self.manifest.packages.get_mut(&package)) else { continue };
            match text(source, "index").and_then(|index| names.get(&index)) {
                Some(name) => entry.index.clone_from(name),
                // Keeping it would lock a stranger's package of that name.
                None => {
                    self.manifest.packages.remove(&package);
                    match text(source, "url").or_else(|| text(source, "path")) {
                        Some(address) => self.add(&format!("{package} @ {address}"))?,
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

/// The project that a wheel or an sdist is named for. A repository's `main.zip` has none.
fn project_of(location: &Location) -> Option<String> {
    let url = location.url(Path::new(".")).ok()?;
    let filename = IndexFile::linked(&url, url.as_str())?.filename;
    let name = if filename.ends_with(".whl") { filename.split_once('-')?.0 } else { filename.rsplit_once('-')?.0 };
    version_in_filename(&pep::package_name(name).ok()?, &filename).map(|_| name.to_owned())
}
