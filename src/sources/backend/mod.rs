//! Asks a source archive's build back end for its dependencies. That runs the package's code, so it
//! happens only when the user has asked for it. uv or pip sets up the environment.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::{Command, Stdio};

use super::host::{self, output_of};
use super::index::Index;
use super::settings::Restrictions;
use crate::base::error::{Error, Result};
use crate::base::pep::{Metadata, Requirement, Source};
use crate::base::text;
use crate::model::address;
use crate::model::target::Python;

const PREPARE: &str = include_str!("prepare.py");
const LINES_SHOWN: usize = 8;

pub struct Build<'a> {
    pub source: &'a Source,
    pub requires: &'a [Requirement],
    pub variables: BTreeMap<&'a str, &'a str>,
    /// The project's folder in an archive, below the archive's own.
    pub subdirectory: String,
    pub python: Python,
    /// Absent: the installer's own.
    pub index: Option<Index>,
    pub restrictions: &'a Restrictions,
    pub is_offline: bool,
}

impl Build<'_> {
    /// `archive` may also be a project's folder.
    pub fn metadata(&self, archive: &Path) -> Result<Metadata> {
        let scratch = tempfile::tempdir()
            .map_err(|cause| Error::io("create", &std::env::temp_dir(), cause))?;
        let (environment, answer) = (
            scratch.path().join("environment"),
            scratch.path().join("answer"),
        );
        let (python, has_uv) = (environment.join("bin/python"), answers("uv"));
        let base = interpreter(self.python).unwrap_or("python3".to_owned());
        match has_uv {
            true => run(Command::new("uv")
                .args(["venv", "--quiet", "--no-project", "--python", &base])
                .arg(&environment))?,
            false => run(Command::new(base)
                .args(["-I", "-m", "venv"])
                .arg(&environment))?,
        }
        let ask = |question: &str| {
            let inherited = std::env::var_os("PATH").unwrap_or_default();
            let path = std::env::join_paths(
                [environment.join("bin")]
                    .into_iter()
                    .chain(std::env::split_paths(&inherited)),
            );
            let mut command = Command::new(&python);
            command
                .args(["-I", "-c", PREPARE, question])
                .args([archive, Path::new(&self.subdirectory), &answer])
                .arg(&self.source.backend)
                .args(&self.source.backend_path);
            run(command
                .env("PATH", path.unwrap_or(inherited))
                .envs(&self.variables))?;
            std::fs::read(&answer).map_err(|cause| Error::io("read", &answer, cause))
        };
        self.install(&python, has_uv, self.requires)?;
        let more: Result<Vec<Requirement>, _> = String::from_utf8_lossy(&ask("requires")?)
            .lines()
            .map(str::parse)
            .collect();
        self.install(
            &python,
            has_uv,
            &more.map_err(|cause| Error::input(text::printable(&cause)))?,
        )?;
        Metadata::parse(&ask("metadata")?).map_err(Error::input)
    }

    fn install(&self, python: &Path, has_uv: bool, requirements: &[Requirement]) -> Result<()> {
        if requirements.is_empty() {
            return Ok(());
        }
        let mut command = Command::new(if has_uv { Path::new("uv") } else { python });
        match has_uv {
            true => command
                .args(["pip", "install", "--quiet", "--python"])
                .arg(python)
                .args(self.is_offline.then_some("--offline")),
            false => command
                .args(["-I", "-m", "pip", "install", "--quiet"])
                .args(self.is_offline.then_some("--no-index")),
        };
        command.args(if has_uv {
            self.restrictions.uv_flags(true)
        } else {
            self.restrictions.pip_flags(true)
        });
        match &self.index {
            Some(index) if index.is_flat => command.args([
                "--no-index",
                "--find-links",
                index.address.expose().as_str(),
            ]),
            Some(index) => command
                .env("UV_DEFAULT_INDEX", index.address.expose().as_str())
                .env("PIP_INDEX_URL", index.address.expose().as_str()),
            None => &mut command,
        };
        run(command.args(requirements.iter().map(ToString::to_string)))
    }
}

/// The command for that series of Python, if this machine has it. Otherwise `python3` stands in.
pub fn interpreter(python: Python) -> Option<String> {
    let own = Some(format!("python{}", python.series())).filter(|name| answers(name));
    own.or_else(|| (host::python().series() == python.series()).then(|| "python3".to_owned()))
}

fn answers(program: &str) -> bool {
    output_of(Command::new(program).arg("--version")).is_some()
}

fn run(command: &mut Command) -> Result<()> {
    let program = command.get_program().to_owned();
    let output = command
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| Error::io("run", program.as_ref(), cause))?;
    let said = String::from_utf8_lossy(&output.stderr);
    let lines: Vec<&str> = said
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let last = lines[lines.len().saturating_sub(LINES_SHOWN)..]
        .iter()
        .map(|line| format!("\n  {}", text::printable(&address::redact(line))));
    if output.status.success() {
        Ok(())
    } else {
        Err(Error::input(format!(
            "its build failed:{}",
            text::join(last, "")
        )))
    }
}
