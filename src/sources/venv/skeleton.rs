//! The part of an environment that is no package: the links to its interpreter, its settings and its `activate` scripts.

use std::path::{Path, PathBuf};
use std::process::Command;

use super::layout::{Venv, remove, rename};
use super::relocate::{is_activation_script, relocate};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::model::target::Python;
use crate::sources::file_lock::FolderLock;
use crate::sources::files;
use crate::sources::host::output_of;
use crate::sources::settings::variable;

const STAGING: &str = ".stacklock-new";
const PROBE: &str = "import os, sys, sysconfig
print('%d.%d%s' % (*sys.version_info[:2], 't' if sysconfig.get_config_var('Py_GIL_DISABLED') else ''))
print(os.path.realpath(getattr(sys, '_base_executable', sys.executable)))
print(*[folder for folder in sys.path if folder.endswith('-packages')], sep='\\n')";

/// A Python of this machine.
pub struct Interpreter {
    /// As it was found, for messages.
    pub command: String,
    /// Outside any virtual environment.
    pub executable: PathBuf,
    /// Where the command takes packages from.
    pub sites: Vec<PathBuf>,
}

impl Interpreter {
    /// Those of this series, the likeliest first. `PYTHON` names the only one.
    pub fn candidates(python: Python) -> impl Iterator<Item = Self> {
        let series = python.series();
        let named = variable("PYTHON");
        let asks_uv = named.is_none();
        let commands = named.map_or_else(
            || {
                vec![
                    format!("python{series}"),
                    "python3".to_owned(),
                    "python".to_owned(),
                ]
            },
            |only| vec![only],
        );
        let of_uv = std::iter::once_with(move || {
            let found = asks_uv.then(|| {
                output_of(Command::new("uv").args([
                    "python",
                    "find",
                    "--no-project",
                    &python.series(),
                ]))
            });
            found.flatten().map(|path| path.trim().to_owned())
        });
        commands
            .into_iter()
            .chain(of_uv.flatten())
            .filter_map(move |command| Self::probe(command, &series))
    }

    fn probe(command: String, series: &str) -> Option<Self> {
        let answer = output_of(Command::new(&command).args(["-I", "-c", PROBE]))?;
        let mut lines = answer.lines().filter(|line| !line.is_empty());
        if lines.next()? != series {
            return None;
        }
        let executable = lines.next()?.into();
        Some(Self {
            command,
            executable,
            sites: lines.map(PathBuf::from).collect(),
        })
    }
}

/// Makes the folder an environment for `interpreter`, and leaves every package and file that it has.
///
/// The skeleton is made aside and then moved in, `pyvenv.cfg` last. So a folder with that file has all the rest.
pub fn make_skeleton(
    venv: &Venv,
    interpreter: &Interpreter,
    uv: Option<&Path>,
    lock: Option<&FolderLock>,
) -> Result<()> {
    let staging = venv.cleared(STAGING)?;
    // The prompt is named after the folder.
    let made = staging.join(venv.folder.file_name().unwrap_or(".venv".as_ref()));
    let mut command = Command::new(uv.unwrap_or(&interpreter.executable));
    match uv {
        Some(_) => command
            .args(["venv", "--quiet", "--no-project", "--no-config", "--python"])
            .arg(&interpreter.executable),
        None => command.args(["-I", "-m", "venv", "--without-pip"]),
    };
    command.arg(&made).env_remove("UV_VENV_SEED");
    let output = FolderLock::as_input(lock).and_then(|input| command.stdin(input).output());
    let output = output.map_err(|cause| Error::io("run", command.get_program().as_ref(), cause))?;
    if !output.status.success() {
        remove(&staging)?;
        return Err(Error::io(
            "make",
            &venv.folder,
            text::printable_bytes(output.stderr.trim_ascii()),
        ));
    }
    let made = made
        .canonicalize()
        .map_err(|cause| Error::io("open", &made, cause))?;
    relocate(&made, &made.to_string_lossy(), &venv.folder)?;
    // These lead to the old interpreter, and the new skeleton may have other names for its own.
    for link in files::children(&venv.folder.join("bin"))
        .iter()
        .filter(|path| is_interpreter_link(path))
    {
        remove(link)?;
    }
    move_in(&made, &venv.folder)?;
    remove(&staging)
}

fn is_interpreter_link(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    path.is_symlink()
        && name.strip_prefix("python").is_some_and(|version| {
            version.is_empty()
                || version.parse::<f64>().is_ok()
                || version.parse::<Python>().is_ok()
        })
}

fn move_in(from: &Path, to: &Path) -> Result<()> {
    let mut entries = files::children(from);
    entries.sort_by_key(|entry| entry.ends_with("pyvenv.cfg"));
    for entry in entries {
        let place = to.join(entry.file_name().unwrap_or_default());
        // People add their own lines to these, and none of them depends on the Python.
        let may_be_edited = is_activation_script(&entry) || entry.ends_with(".gitignore");
        if !place.exists() {
            rename(&entry, &place)?;
        } else if entry.is_dir() && !entry.is_symlink() {
            move_in(&entry, &place)?;
        } else if !may_be_edited && !place.is_dir() {
            rename(&entry, &place)?;
        }
    }
    Ok(())
}
