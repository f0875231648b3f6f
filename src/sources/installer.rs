//! Runs an install script that was written a moment ago.

use std::ffi::OsString;
use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::base::error::{Error, Result};

/// Whether it succeeded. All that it prints goes to stderr.
pub fn run_script(
    script: &str,
    arguments: impl Iterator<Item = OsString>,
    is_offline: bool,
    is_quiet: bool,
) -> Result<bool> {
    let run = || {
        let mut file = tempfile::NamedTempFile::new()?;
        file.write_all(script.as_bytes())?;
        let mut shell = Command::new("sh");
        shell.arg(file.path()).args(arguments).stdin(Stdio::null());
        if is_offline {
            shell.envs([("UV_OFFLINE", "1"), ("PIP_NO_INDEX", "1")]);
        }
        if !is_quiet {
            return Ok(shell.stdout(std::io::stderr()).status()?.success());
        }
        let output = shell.output()?;
        if !output.status.success() {
            std::io::stderr().write_all(&output.stderr)?;
        }
        Ok(output.status.success())
    };
    run().map_err(|cause: std::io::Error| Error::io("run", Path::new("sh"), cause))
}
