//! Workflow commands, with which GitHub Actions marks a line of a file.

use std::path::{Path, PathBuf};

use super::ui::Ui;
use crate::base::pep::PackageName;

impl Ui {
    /// On GitHub Actions, marks the package's entry in a lock or a list of pins, or else the first line. The runner
    /// reads both streams, so stderr serves where stdout is taken by JSON.
    pub fn annotate(
        self,
        path: &Path,
        package: Option<&PackageName>,
        message: &str,
        is_stdout_taken: bool,
    ) {
        if std::env::var_os("GITHUB_ACTIONS").is_none_or(|value| value != "true") {
            return;
        }
        let line = package
            .and_then(|package| line_of(package, path))
            .unwrap_or(0)
            + 1;
        let file =
            within_checkout(path).unwrap_or_else(|| path.file_name().unwrap_or_default().into());
        let file = escape(&file.to_string_lossy())
            .replace(':', "%3A")
            .replace(',', "%2C");
        let command = format!(
            "::error file={file},line={line},title=stacklock::{}",
            escape(message)
        );
        if is_stdout_taken || self.result(&command).is_err() {
            self.alert(&command);
        }
    }
}

fn line_of(package: &PackageName, path: &Path) -> Option<usize> {
    let key = format!("name = \"{package}\"");
    let pin = format!("{package}==");
    std::fs::read_to_string(path)
        .ok()?
        .lines()
        .position(|line| line == key || line.starts_with(&pin))
}

fn within_checkout(path: &Path) -> Option<PathBuf> {
    let checkout = std::env::var_os("GITHUB_WORKSPACE")?;
    Some(
        std::path::absolute(path)
            .ok()?
            .strip_prefix(checkout)
            .ok()?
            .to_owned(),
    )
}

fn escape(text: &str) -> String {
    text.replace('%', "%25")
        .replace('\r', "%0D")
        .replace('\n', "%0A")
}
