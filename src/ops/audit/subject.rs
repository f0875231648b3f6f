//! The file to audit, and the project around it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::pep::Specifier;
use crate::base::pep::{PackageName, Requirement};
use crate::formats::foreign::{Listed, Pinned, PoetryLock, Pylock, Selection, Supply, UvLock};
use crate::formats::manifest::Manifest;
use crate::ops::import::Draft;
use crate::ops::project;
use crate::sources::files;

pub const NAMES: [&str; 4] = ["uv.lock", "pylock.toml", "poetry.lock", "requirements.txt"];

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
    /// `[tool.stacklock]`
    pub settings: Manifest,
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
    /// What a fix must keep to, though it may be written for another machine.
    pub limits: Vec<Requirement>,
    /// Packages that other machines may get in other versions.
    pub forked: BTreeSet<PackageName>,
    /// The Pythons that are locked together with the audited one.
    pub pythons: Option<Specifier>,
}

impl Subject {
    /// `path` is a file, or a folder to look in.
    pub fn find(path: &Path) -> Result<Self> {
        let in_folder = || {
            NAMES
                .iter()
                .map(|name| path.join(name))
                .find(|file| file.is_file())
                .ok_or_else(|| {
                    Error::input(format!(
                        "there is no {} in {}",
                        NAMES.join(", "),
                        path.display()
                    ))
                    .with_hint("name the file to audit; for a stack.lock, use `stacklock check`")
                })
        };
        let path = if path.is_dir() {
            in_folder()?
        } else {
            path.to_owned()
        };
        let path = path.strip_prefix(".").unwrap_or(&path).to_owned();
        let kind = match path
            .file_name()
            .and_then(|name| name.to_str())
            .unwrap_or_default()
        {
            "uv.lock" => Kind::Uv,
            "poetry.lock" => Kind::Poetry,
            name if name.starts_with("pylock.") => Kind::Pylock,
            name if name.ends_with(".toml") || name == "stack.lock" => {
                return Err(Error::input(format!("{name} cannot be audited"))
                    .with_hint(format!("name one of {}", NAMES.join(", "))));
            }
            _ => Kind::Requirements,
        };
        let mut subject = Self {
            path,
            kind,
            settings: Manifest::default(),
        };
        subject.settings = project::settings(subject.folder())?;
        Ok(subject)
    }

    pub fn folder(&self) -> &Path {
        self.path
            .parent()
            .filter(|folder| *folder != "")
            .unwrap_or(Path::new("."))
    }

    pub fn pyproject(&self) -> PathBuf {
        self.path.with_file_name("pyproject.toml")
    }

    pub fn read(&self, selection: &Selection) -> Result<Contents> {
        let (path, mut draft, mut contents) = (
            &self.path,
            Draft::new(selection.clone()),
            Contents::default(),
        );
        // The lock alone gives the verdict. A project file that cannot be read only makes a fix less informed.
        let is_read = self.kind != Kind::Requirements && draft.add_file(&self.pyproject()).is_ok();
        let project = draft.manifest.clone();
        if !is_read || draft.finish().is_err() {
            draft = Draft::new(selection.clone());
        }
        contents.pins = match self.kind {
            Kind::Uv => {
                let lock: UvLock = files::read_toml(path)?;
                contents.demands = lock.demands(selection);
                contents.limits = lock.limits_for_all_machines();
                contents.forked = lock.forked();
                contents.pythons = lock.pythons().cloned();
                lock.pins(path, selection, |group| project.is_default_group(group))?
            }
            Kind::Pylock => files::read_toml::<Pylock>(path)?.pins(path, selection)?,
            Kind::Poetry => files::read_toml::<PoetryLock>(path)?.pins(path, selection)?,
            Kind::Requirements => {
                selection.check(path, &[], &[])?;
                draft.add_file(path)?;
                draft.finish()?;
                let mut pins = self.pins_of(&draft.manifest)?;
                for source in draft.unreleased.drain(..) {
                    match source
                        .parse::<Requirement>()
                        .ok()
                        .filter(|_| !source.contains('.'))
                    {
                        Some(Requirement { name, extras, .. }) => pins.push(Pinned {
                            name,
                            version: None,
                            extras,
                            supply: Supply::Built(None),
                        }),
                        None => contents.unnamed.push(format!("`{source}`")),
                    }
                }
                pins
            }
        };
        Ok(Contents {
            manifest: Manifest {
                waiver: self.settings.waiver.clone(),
                imports: self.settings.imports.clone(),
                ..draft.manifest
            },
            ..contents
        })
    }

    fn pins_of(&self, manifest: &Manifest) -> Result<Vec<Pinned>> {
        if manifest.packages.is_empty() {
            return Err(
                Error::input(format!("{} lists no package", self.path.display()))
                    .with_hint("export it again"),
            );
        }
        let mut pins = Vec::new();
        for (name, entry) in &manifest.packages {
            let version = entry.version.pinned_version().cloned();
            if version
                .as_ref()
                .is_some_and(|version| !entry.version.contains(version))
            {
                return Err(Error::input(format!(
                    "{} asks for {}, which no version is",
                    self.path.display(),
                    entry.version.after(name)
                ))
                .with_hint("keep one of those lines"));
            }
            let supply = match entry.urls.iter().next() {
                Some(_) if entry.archive(name).is_some() => Supply::Built(None),
                Some(location) => Supply::Files(vec![Listed::at(
                    location.address(self.folder())?.expose().as_str(),
                )]),
                None if entry.git.is_some() || entry.path.is_some() => Supply::Built(None),
                None if version.is_some() => Supply::Index {
                    address: None,
                    filenames: Vec::new(),
                },
                None => {
                    return Err(Error::input(format!("{} does not pin {name} with `==`", self.path.display()))
                        .with_hint("audit the output of `uv pip compile` or `pip freeze`; or lock it, with `stacklock init --from`"));
                }
            };
            pins.push(Pinned {
                name: name.clone(),
                version,
                extras: entry.extras.iter().cloned().collect(),
                supply,
            });
        }
        Ok(pins)
    }
}
