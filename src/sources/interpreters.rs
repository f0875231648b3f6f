//! The Pythons on this machine, in the order in which uv considers them.

use std::cmp::Reverse;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::files;
use super::host::output_of;
use super::settings::variable;
use crate::model::target::{Python, PythonRequest};

/// The first that fits: the project's environment, one that uv has installed, or one on `PATH`.
pub fn find(project: &Path, fits: impl Fn(Python) -> bool) -> Option<Python> {
    let environment = variable("UV_PROJECT_ENVIRONMENT").unwrap_or(".venv".to_owned());
    let mut at_hand = of_environment(&project.join(environment))
        .into_iter()
        .chain(installed_by_uv());
    at_hand
        .find(|python| fits(*python))
        .or_else(|| on_path(&fits))
}

/// That of an interpreter or an environment. It is told from names and links, since nothing that a project names is run.
pub fn at(path: &Path) -> Option<Python> {
    if let Some(python) = path.ancestors().take(3).find_map(of_environment) {
        return Some(python);
    }
    let program = if path.is_dir() {
        path.join("bin/python3")
    } else {
        path.to_owned()
    };
    let real = files::real_path(&program);
    real.file_name()?
        .to_str()?
        .strip_prefix("python")?
        .parse()
        .ok()
}

fn of_environment(folder: &Path) -> Option<Python> {
    let settings = files::read_text(&folder.join("pyvenv.cfg")).ok()?;
    let mut pairs = settings.lines().filter_map(|line| line.split_once('='));
    let (_, version) = pairs.find(|(key, _)| ["version", "version_info"].contains(&key.trim()))?;
    let python: Python = Vec::from_iter(version.trim().split('.').take(3))
        .join(".")
        .parse()
        .ok()?;
    Some(Python {
        free_threaded: folder
            .join(format!("lib/python3.{}t", python.minor))
            .is_dir(),
        ..python
    })
}

/// The newest first.
fn installed_by_uv() -> Vec<Python> {
    let usual = || {
        let folders = etcetera::choose_base_strategy().ok()?;
        Some(etcetera::BaseStrategy::data_dir(&folders).join("uv/python"))
    };
    let folder = variable("UV_PYTHON_INSTALL_DIR")
        .map(PathBuf::from)
        .or_else(usual);
    let mut found = Vec::new();
    for path in folder.iter().flat_map(|folder| files::children(folder)) {
        let request = path.to_string_lossy().parse::<PythonRequest>();
        found.extend(request.ok().and_then(|request| request.exact()));
    }
    found.sort_by_key(|python| Reverse(python.version()));
    found
}

fn on_path(fits: &impl Fn(Python) -> bool) -> Option<Python> {
    let mut names = vec!["python3".to_owned(), "python".to_owned()];
    for minor in (6..=40).rev() {
        for free_threaded in [false, true] {
            let series = Python {
                minor,
                patch: None,
                free_threaded,
            };
            if fits(series) {
                names.push(format!("python{series}"));
            }
        }
    }
    for folder in std::env::split_paths(&std::env::var_os("PATH")?) {
        let programs = names
            .iter()
            .map(|name| folder.join(name))
            .filter(|it| it.is_file());
        if let Some(python) = programs.filter_map(|it| ask(&it)).find(|it| fits(*it)) {
            return Some(python);
        }
    }
    None
}

fn ask(program: &Path) -> Option<Python> {
    let answer = output_of(Command::new(program).arg("-VV"))?;
    let version = answer.split_whitespace().nth(1)?;
    let python = version.parse::<PythonRequest>().ok()?.exact()?;
    Some(Python {
        free_threaded: answer.contains("free-threading"),
        ..python
    })
}
