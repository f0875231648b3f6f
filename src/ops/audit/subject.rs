//! The file to audit, and the project around it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::Deserialize;

use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, PackageName, Requirement};
use crate::formats::foreign::{Listed, Pinned, PoetryLock, Pylock, Selection, Supply, UvLock};
use crate::formats::manifest::{DEFAULT, Manifest, Name, TargetEntry};
use crate::model::target::Python;
use crate::model::waiver::Waiver;
use crate::ops::import::{self, Draft};
use crate::sources::{files, host};

const NAMES: [&str; 4] = ["uv.lock", "pylock.toml", "poetry.lock", "requirements.txt"];

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Uv,
    Pylock,
    Poetry,
    Requirements,
}

pub struct Subject {
    pub path: PathBuf,
    pub kind: Kind,
    tools: Tools,
}

#[derive(Default)]
pub struct Contents {
    pub pins: Vec<Pinned>,
    /// Folders and repositories that are installed, and whose project the file does not name.
    pub unnamed: Vec<String>,
    /// The project's requirements and indexes, as far as they can be read.
    pub manifest: Manifest,
    /// What a fix must leave possible: the requirements of the project's other parts too.
    pub demands: Vec<Requirement>,
    /// Packages that other machines get in other versions.
    pub forked: BTreeSet<PackageName>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pyproject {
    tool: Tools,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Tools {
    stacklock: Settings,
    uv: UvSettings,
}

/// `[tool.stacklock]`
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    target: Option<TargetEntry>,
    targets: BTreeMap<Name, TargetEntry>,
    waiver: Vec<Waiver>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct UvSettings {
    /// A list, or "all".
    default_groups: Option<toml::Value>,
}

impl Subject {
    /// `path` is a file, or a folder to look in.
    pub fn find(path: &Path) -> Result<Self> {
        let in_folder = || {
            NAMES.iter().map(|name| path.join(name)).find(|file| file.is_file()).ok_or_else(|| {
                Error::input(format!("there is no {} in {}", NAMES.join(", "), path.display()))
                    .with_hint("name the file to audit; for a stack.lock, use `stacklock check`")
            })
        };
        let path = if path.is_dir() { in_folder()? } else { path.to_owned() };
        let path = path.strip_prefix(".").unwrap_or(&path).to_owned();
        let kind = match path.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
            "uv.lock" => Kind::Uv,
            "poetry.lock" => Kind::Poetry,
            name if name.starts_with("pylock.") => Kind::Pylock,
            name if name.ends_with(".toml") || name == "stack.lock" => {
                return Err(Error::input(format!("{name} cannot be audited"))
                    .with_hint(format!("name one of {}", NAMES.join(", "))));
            }
            _ => Kind::Requirements,
        };
        let mut subject = Self { path, kind, tools: Tools::default() };
        if subject.pyproject().is_file() {
            subject.tools = files::read_toml::<Pyproject>(&subject.pyproject())?.tool;
        }
        Ok(subject)
    }

    pub fn folder(&self) -> &Path {
        self.path.parent().filter(|folder| *folder != "").unwrap_or(Path::new("."))
    }

    pub fn pyproject(&self) -> PathBuf {
        self.path.with_file_name("pyproject.toml")
    }

    pub fn targets(&self) -> Vec<(&str, &TargetEntry)> {
        let Settings { target, targets, .. } = &self.tools.stacklock;
        target
            .iter()
            .map(|entry| (DEFAULT, entry))
            .chain(targets.iter().map(|(name, entry)| (name.as_str(), entry)))
            .collect()
    }

    /// The Python that the project's own tools would take.
    pub fn python(&self) -> Python {
        let pinned = files::read_text(&self.path.with_file_name(".python-version")).ok();
        pinned
            .and_then(|text| text.trim().parse().ok())
            .unwrap_or_else(|| import::python_for(&self.pyproject(), host::python()))
    }

    pub fn read(&self, selection: &Selection) -> Result<Contents> {
        let (path, mut draft, mut contents) = (&self.path, Draft::new(selection.clone()), Contents::default());
        contents.pins = match self.kind {
            Kind::Uv => {
                let lock: UvLock = files::read_toml(path)?;
                (contents.demands, contents.forked) = (lock.demands(selection), lock.forked());
                lock.pins(path, selection, |group| self.is_default_group(group))?
            }
            Kind::Pylock => files::read_toml::<Pylock>(path)?.pins(path, selection)?,
            Kind::Poetry => files::read_toml::<PoetryLock>(path)?.pins(path, selection)?,
            Kind::Requirements => {
                selection.check(path, &[], &[])?;
                draft.add_file(path)?;
                let mut pins = self.pins_of(&draft.manifest)?;
                for source in draft.unreleased.drain(..) {
                    match source.parse::<Requirement>().ok().filter(|_| !source.contains('.')) {
                        Some(Requirement { name, extras, .. }) => {
                            pins.push(Pinned { name, version: None, extras, supply: Supply::Built })
                        }
                        None => contents.unnamed.push(source),
                    }
                }
                pins
            }
        };
        // The lock alone gives the verdict. A project file that cannot be read only makes a fix less informed.
        if self.kind != Kind::Requirements && draft.add_file(&self.pyproject()).is_err() {
            draft = Draft::new(selection.clone());
        }
        draft.finish();
        Ok(Contents {
            manifest: Manifest { waiver: self.tools.stacklock.waiver.clone(), ..draft.manifest },
            ..contents
        })
    }

    fn is_default_group(&self, group: &ExtraName) -> bool {
        let is_named = |name: &toml::Value| name.as_str().is_some_and(|name| name.parse().as_ref().ok() == Some(group));
        match &self.tools.uv.default_groups {
            None => group.as_str() == "dev",
            Some(groups) => groups.as_array().is_none_or(|names| names.iter().any(is_named)),
        }
    }

    fn pins_of(&self, manifest: &Manifest) -> Result<Vec<Pinned>> {
        if manifest.packages.is_empty() {
            return Err(Error::input(format!("{} lists no package", self.path.display())).with_hint("export it again"));
        }
        let mut pins = Vec::new();
        for (name, entry) in &manifest.packages {
            let version = entry.version.pinned_version().cloned();
            if version.as_ref().is_some_and(|version| !entry.version.contains(version)) {
                return Err(Error::input(format!(
                    "{} asks for {}, which no version is",
                    self.path.display(),
                    entry.version.after(name)
                ))
                .with_hint("keep one of those lines"));
            }
            let supply = match entry.urls.iter().next() {
                Some(location) => Supply::Files(vec![Listed::at(&location.to_string())]),
                None if version.is_some() => Supply::Index { address: None, filenames: Vec::new() },
                None => {
                    return Err(Error::input(format!("{} does not pin {name} with `==`", self.path.display()))
                        .with_hint("audit the output of `uv pip compile` or `pip freeze`; or lock it, with `stacklock init --from`"));
                }
            };
            pins.push(Pinned { name: name.clone(), version, extras: entry.extras.iter().cloned().collect(), supply });
        }
        Ok(pins)
    }
}
