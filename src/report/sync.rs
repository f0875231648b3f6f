//! What `sync`, `run`, `add` and `remove` say of their work.

use std::path::Path;

use crate::base::pep::{ExtraName, PackageName, Version};
use crate::base::text;
use crate::formats::lock::LockedPackage;
use crate::model::knowledge::system;
use crate::model::target::Driver;

pub const LOCK_WOULD_CHANGE: &str =
    "error: stack.lock would have to change, which --locked or UV_LOCKED forbids";
pub const RETRYING: &str = "Trying again, without uv's cache";
pub const NOT_INSTALLED_FOR_ANY_TARGET: &str =
    "note: nothing was installed; `stacklock sync --target NAME` does that";

/// How an environment has to change to match a selection.
pub struct Changes<'a> {
    /// Whether it lacks the wanted interpreter, as one that is not there yet does.
    pub needs_interpreter: bool,
    /// Where it was made, if it has been moved since.
    pub moved_from: Option<String>,
    pub is_unfinished: bool,
    pub install: Vec<&'a LockedPackage>,
    pub remove: Vec<(PackageName, Version)>,
    /// Whether the last sync was of this very selection, and ended well.
    pub is_confirmed: bool,
}

impl Changes<'_> {
    pub fn are_none(&self) -> bool {
        self.is_confirmed
            && !self.needs_interpreter
            && self.moved_from.is_none()
            && !self.is_unfinished
            && self.install.is_empty()
            && self.remove.is_empty()
    }

    pub fn describe(&self, folder: &Path, is_dry_run: bool) -> String {
        let verb = |doing, would| if is_dry_run { would } else { doing };
        let folder = folder.display();
        let mut lines = Vec::new();
        if self.is_unfinished {
            lines.push(format!(
                "{} up after an installation that was cut off",
                verb("Clearing", "Would clear")
            ));
        }
        if let Some(place) = &self.moved_from {
            lines.push(format!(
                "{} {folder}, which was made as {place}",
                verb("Mending", "Would mend")
            ));
        }
        if self.needs_interpreter {
            lines.push(format!("{} {folder}", verb("Making", "Would make")));
        }
        if !self.remove.is_empty() {
            let names = text::join(
                self.remove
                    .iter()
                    .map(|(name, version)| format!("{name} {version}")),
                ", ",
            );
            lines.push(format!("{} {names}", verb("Removing", "Would remove")));
        }
        if !self.install.is_empty() {
            let what = if self.needs_interpreter && !is_dry_run {
                text::count(self.install.len(), "package")
            } else {
                text::join(self.install.iter().map(|package| &package.name), ", ")
            };
            lines.push(format!("{} {what}", verb("Installing", "Would install")));
        }
        lines.join("\n")
    }
}

/// Something that this machine lacks for a stack.
pub enum HostProblem {
    OtherCpu {
        wanted: &'static str,
    },
    OldGlibc {
        wanted: String,
        found: Option<u16>,
    },
    OldLibstdcxx(String),
    OldLibgcc(String),
    OldDriver {
        wanted: Driver,
        found: Driver,
    },
    NoLibrary(String),
    NoTool {
        lack: String,
        is_required: bool,
    },
    /// These two do not stop an installation.
    NoDriver {
        wanted: Driver,
    },
    NoRocmDevice,
}

impl HostProblem {
    pub fn is_warning(&self) -> bool {
        matches!(
            self,
            Self::NoDriver { .. }
                | Self::NoRocmDevice
                | Self::NoTool {
                    is_required: false,
                    ..
                }
        )
    }

    pub fn describe(&self) -> String {
        match self {
            Self::OtherCpu { wanted } => {
                format!(
                    "error: the stack is for Linux {wanted}, and this is {} {}",
                    std::env::consts::OS,
                    std::env::consts::ARCH
                )
            }
            Self::OldGlibc { wanted, found } => {
                let found = found.map_or("none".to_owned(), |minor| format!("2.{minor}"));
                format!("error: the stack needs glibc {wanted} or later, and this machine has {found}")
            }
            Self::OldLibstdcxx(version) => {
                format!(
                    "error: the stack needs a libstdc++ with {version}: install or upgrade libstdc++6 (apt) or libstdc++ (dnf)"
                )
            }
            Self::OldLibgcc(version) => {
                format!("error: the stack needs a libgcc with {version}: upgrade libgcc-s1 (apt) or libgcc (dnf)")
            }
            Self::OldDriver { wanted, found } => {
                format!("error: the stack needs NVIDIA driver {wanted} or later, and this machine has {found}")
            }
            Self::NoLibrary(soname) => format!(
                "error: this machine lacks {}: {}",
                text::printable(soname),
                text::printable(&system().how_to_install(soname))
            ),
            Self::NoTool { lack, .. } if self.is_warning() => format!("warning: {lack}"),
            Self::NoTool { lack, .. } => format!("error: {lack}"),
            Self::NoDriver { wanted } => {
                format!("warning: nvidia-smi finds no driver; running on a GPU takes driver {wanted} or later")
            }
            Self::NoRocmDevice => {
                "warning: ROCm cannot use /dev/kfd; running on a GPU takes AMD's driver and the render group, \
                or in a container --device /dev/kfd --device /dev/dri"
                    .to_owned()
            }
        }
    }
}

/// Why an environment could not be made to match. This is an answer, and not an `Error`.
pub enum Failure {
    UnfitHost,
    NoPython(String),
    /// The interpreter that was tried, and each package that it lacks with the version that it has.
    NotInBaseImage(String, Vec<(LockedPackage, Option<Version>)>),
    HidesBaseImage(PackageName),
    NoPip(String),
    PipLacksCutoff(PackageName),
    NotInWheelhouse {
        file: String,
        folder: String,
    },
    Installer,
    Build(PackageName),
    /// What still differs from the lock after the installer has succeeded.
    StillDiffers(Vec<String>),
    ImportTest,
}

impl Failure {
    pub fn describe(&self) -> String {
        let cause = match self {
            Self::UnfitHost => {
                "nothing was installed; to build for another machine, pass --skip-host-checks"
                    .to_owned()
            }
            Self::NoPython(series) => {
                format!(
                    "the stack needs Python {series}: install it (uv python install {series}), or set PYTHON to its path"
                )
            }
            Self::NotInBaseImage(command, lacking) => {
                let lacking = lacking.iter().map(|(locked, found)| {
                    format!(
                        "{} {} (it has {})",
                        locked.name,
                        locked.version,
                        found.as_ref().map_or("none".to_owned(), Version::to_string)
                    )
                });
                format!(
                    "the stack is for a base image, and {command} lacks {}; run this in that image, or set PYTHON to its interpreter",
                    text::join(lacking, ", ")
                )
            }
            Self::HidesBaseImage(name) => {
                format!(
                    "the environment's own {name} hides the base image's; `stacklock sync` removes it"
                )
            }
            Self::NoPip(series) => {
                format!(
                    "Python cannot install pip: apt-get install python{series}-venv, or install uv"
                )
            }
            Self::PipLacksCutoff(name) => {
                format!(
                    "this pip cannot keep the build tools of {name} to `exclude-newer`; install uv"
                )
            }
            Self::NotInWheelhouse { file, folder } => {
                format!("{folder} lacks {file}; run: stacklock download {folder}")
            }
            Self::Installer => "the installer failed; the next run goes on from here".to_owned(),
            Self::Build(name) => format!(
                "{name} did not build; name what it lacks under [build.{name}] in the manifest, as `requires` or `env`"
            ),
            Self::StillDiffers(differences) => differences.join("\nerror: "),
            Self::ImportTest => "the import test failed".to_owned(),
        };
        format!("error: {cause}")
    }
}

pub fn waiting(folder: &Path) -> String {
    format!(
        "Waiting for another run to finish with {}",
        folder.display()
    )
}

pub fn building(name: &PackageName) -> String {
    format!("Building {name}")
}

pub fn building_apart(name: &PackageName) -> String {
    format!("{name} did not build against the locked packages; trying it apart from them")
}

pub fn no_build_tools(name: &PackageName, tools: &[String]) -> String {
    format!(
        "warning: could not install what building {name} needs: {}",
        tools.join(" ")
    )
}

pub fn set_aside(place: &Path) -> String {
    format!(
        "note: what stacklock had not installed for the former Python was set aside in {}",
        place.display()
    )
}

pub fn matches(folder: &Path, packages: usize) -> String {
    format!(
        "{} matches stack.lock ({})",
        folder.display(),
        text::count(packages, "package")
    )
}

pub fn editing(manifest: &Path) -> String {
    format!(
        "note: the manifest is {}, and not the pyproject.toml nearer by",
        manifest.display()
    )
}

pub fn left_as_it_was(manifest: &Path) -> String {
    format!("note: {} is as it was", manifest.display())
}

pub fn members_extra(extra: &ExtraName) -> String {
    format!(
        "note: a member's extra is locked only once something requires the member with `[{extra}]`"
    )
}
