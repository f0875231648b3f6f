//! Workflow commands, with which GitHub Actions marks a line of a file.

use std::path::{Path, PathBuf};

use super::ui::Ui;
use crate::base::pep::PackageName;
use crate::report::results::line_in_lock;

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
        let lock = std::fs::read_to_string(path).unwrap_or_default();
        let line = package.and_then(|package| line_in_lock(&lock, package));
        self.annotate_line(path, line.unwrap_or(1), message, is_stdout_taken);
    }

    pub fn annotate_line(self, path: &Path, line: usize, message: &str, is_stdout_taken: bool) {
        if std::env::var_os("GITHUB_ACTIONS").is_none_or(|value| value != "true") {
            return;
        }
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
