//! Workflow commands, with which GitHub Actions marks a line of a file.

use std::path::{Path, PathBuf};

use crate::base::pep::PackageName;

pub fn is_wanted() -> bool {
    std::env::var_os("GITHUB_ACTIONS").is_some_and(|value| value == "true")
}

/// Marks the package's entry in a lock or a list of pins, or else the first line.
pub fn error(path: &Path, package: Option<&PackageName>, message: &str) -> String {
    let entry = |package: &PackageName| {
        let (key, pin) = (format!("name = \"{package}\""), format!("{package}=="));
        std::fs::read_to_string(path)
            .ok()?
            .lines()
            .position(|line| line == key || line.starts_with(&pin))
    };
    let line = package.and_then(entry).unwrap_or(0) + 1;
    let checkout = std::env::var_os("GITHUB_WORKSPACE").map(PathBuf::from);
    let in_checkout = checkout.and_then(|checkout| {
        Some(
            std::path::absolute(path)
                .ok()?
                .strip_prefix(checkout)
                .ok()?
                .to_owned(),
        )
    });
    let file = in_checkout.unwrap_or_else(|| path.file_name().unwrap_or_default().into());
    let escape = |text: &str| {
        text.replace('%', "%25")
            .replace('\r', "%0D")
            .replace('\n', "%0A")
    };
    let file = escape(&file.to_string_lossy())
        .replace(':', "%3A")
        .replace(',', "%2C");
    format!(
        "::error file={file},line={line},title=stacklock::{}",
        escape(message)
    )
}
