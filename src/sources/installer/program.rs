//! Starts uv or pip, and passes on what it says.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use super::variables::Variables;
use crate::base::error::{Error, Result};
use crate::sources::file_lock::FolderLock;
use crate::sources::settings::{on_path, variable};

pub struct Installer<'a> {
    /// Absent: the environment's own pip.
    pub uv: Option<PathBuf>,
    /// The environment's interpreter.
    python: PathBuf,
    lock: Option<&'a FolderLock>,
}

/// One run of a program on the environment.
#[derive(Clone)]
pub struct Invocation {
    pub arguments: Vec<OsString>,
    pub variables: Variables,
    pub shown: Shown,
}

/// When the user sees what a program prints. It all goes to stderr.
#[derive(Clone, Copy, PartialEq)]
pub enum Shown {
    Always,
    OnFailure,
    Never,
}

impl<'a> Installer<'a> {
    /// `INSTALLER` chooses. Without it, uv serves if it is installed.
    pub fn find(python: PathBuf, lock: Option<&'a FolderLock>) -> Result<Self> {
        let uv = match variable("INSTALLER").as_deref() {
            None => on_path("uv"),
            Some("uv") => Some(
                on_path("uv")
                    .ok_or_else(|| Error::input("INSTALLER is uv, which is not installed"))?,
            ),
            Some("pip") => None,
            Some(other) => {
                return Err(Error::input(format!(
                    "INSTALLER is {other}; it can be uv or pip"
                )));
            }
        };
        Ok(Self { uv, python, lock })
    }

    /// Runs `pip install` or `pip uninstall`, or uv's version of it, and says whether that succeeded.
    pub fn pip(&self, action: &str, invocation: &Invocation) -> Result<bool> {
        let mut command = Command::new(self.uv.as_ref().unwrap_or(&self.python));
        match self.uv {
            Some(_) => command.args(["pip", action, "--python"]).arg(&self.python),
            None => command.args(["-I", "-m", "pip", action, "--disable-pip-version-check"]),
        };
        self.run(command, invocation)
    }

    /// Runs the environment's interpreter, and says whether it succeeded.
    pub fn python(&self, invocation: &Invocation) -> Result<bool> {
        let mut command = Command::new(&self.python);
        command.arg("-I");
        self.run(command, invocation)
    }

    fn run(&self, mut command: Command, invocation: &Invocation) -> Result<bool> {
        command.args(&invocation.arguments);
        invocation.variables.apply_to(&mut command);
        let program = PathBuf::from(command.get_program());
        self.wait_for(command, invocation)
            .map_err(|cause| Error::io("run", Path::new(&program), cause))
    }

    fn wait_for(
        &self,
        mut command: Command,
        Invocation {
            variables, shown, ..
        }: &Invocation,
    ) -> std::io::Result<bool> {
        command.stdin(FolderLock::as_input(self.lock)?);
        // With the terminal to itself, it can draw its progress.
        if *shown == Shown::Always && !variables.has_secrets() {
            return Ok(command.stdout(std::io::stderr()).status()?.success());
        }
        let (reader, writer) = std::io::pipe()?;
        let mut child = command.stdout(writer.try_clone()?).stderr(writer).spawn()?;
        // It holds the pipe open.
        drop(command);
        let mut held_back = String::new();
        for line in BufReader::new(reader).split(b'\n') {
            let line = variables.redact(&String::from_utf8_lossy(&line?)) + "\n";
            match shown {
                Shown::Always => tell(&line),
                Shown::OnFailure => held_back += &line,
                Shown::Never => {}
            }
        }
        let has_succeeded = child.wait()?.success();
        if !has_succeeded {
            tell(&held_back);
        }
        Ok(has_succeeded)
    }
}

fn tell(text: &str) {
    // With stderr gone there is nobody left to tell.
    let _ = std::io::stderr().write_all(text.as_bytes());
}
