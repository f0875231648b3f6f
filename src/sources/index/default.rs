//! The default index is the one that the user's installer uses, so no address is built in.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::base::error::{Error, Result};
use crate::model::address::Location;
use crate::sources::cache::{Bucket, Cache};
use crate::sources::host::output_of;

const VARIABLES: [&str; 3] = ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"];
const PIPS: [&[&str]; 4] = [&["pip"], &["pip3"], &["python3", "-I", "-m", "pip"], &["python", "-I", "-m", "pip"]];

pub fn find_default_index(project: &Path, cache: &Cache) -> Result<Location> {
    for name in VARIABLES {
        if let Some(value) = std::env::var(name).ok().filter(|value| !value.trim().is_empty()) {
            // uv also takes `name=address`.
            let address = value
                .split_once('=')
                .filter(|(name, _)| !name.contains([':', '/']))
                .map_or(value.as_str(), |(_, address)| address);
            return address.parse().map_err(|cause| Error::input(format!("{name}: {cause}")));
        }
    }
    let configuration = configuration_stamp(project);
    if let Some(known) = cache.get(Bucket::Settings, &configuration) {
        return Ok(known);
    }
    let answer = ask_uv(project).or_else(|| PIPS.iter().find_map(|pip| ask_pip(pip, project)));
    let location: Location = answer.and_then(|address| address.parse().ok()).ok_or_else(|| {
        Error::input("no default index is named, and neither uv nor pip is installed to ask").with_hint(
            "pass --default-index URL, set UV_DEFAULT_INDEX, or add an [[index]] with `default = true` to stack.toml",
        )
    })?;
    // Credentials never enter the cache, so an address that has them is asked for each time.
    if location.credentials.is_none() {
        cache.put(Bucket::Settings, &configuration, &location);
    }
    Ok(location)
}

fn ask_uv(project: &Path) -> Option<String> {
    // Without an output of ours, uv overwrites the `output-file` that the project's settings name.
    let scratch = tempfile::tempdir().ok()?;
    let arguments = ["pip", "compile", "--offline", "--no-python-downloads", "--emit-index-url", "-", "--output-file"];
    let output =
        output_of(Command::new("uv").args(arguments).arg(scratch.path().join("out.txt")).current_dir(project))?;
    output.lines().find_map(|line| line.strip_prefix("--index-url ")).map(str::to_owned)
}

fn ask_pip(pip: &[&str], project: &Path) -> Option<String> {
    let run = |arguments: [&str; 2]| {
        output_of(Command::new(pip[0]).args(&pip[1..]).args(arguments).current_dir(project).env("COLUMNS", "500"))
    };
    let configured = run(["config", "list"])?;
    let setting = |key: &str| {
        configured.lines().find_map(|line| line.strip_prefix(key)).map(|value| value.trim_matches('\'').to_owned())
    };
    setting("install.index-url=").or_else(|| setting("global.index-url=")).or_else(|| {
        let help = run(["install", "--help"])?;
        let about_option = help.split_once("--index-url <")?.1.split_once("(default")?.1;
        Some(about_option.split_once(')')?.0.trim_start_matches(':').split_whitespace().collect())
    })
}

/// Changes whenever the installers' answer might.
fn configuration_stamp(project: &Path) -> String {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let home = std::env::home_dir().unwrap_or_default();
    let mut folders = vec![
        variable("XDG_CONFIG_HOME").unwrap_or(home.join(".config")),
        "/etc".into(),
        "/etc/xdg".into(),
        home.join("Library/Application Support"),
    ];
    folders.extend(
        std::env::split_paths(&std::env::var_os("XDG_CONFIG_DIRS").unwrap_or_default()).chain(variable("APPDATA")),
    );
    let mut paths: Vec<PathBuf> = folders
        .iter()
        .flat_map(|folder| ["uv/uv.toml", "pip/pip.conf", "pip/pip.ini", "pip.conf"].map(|file| folder.join(file)))
        .collect();
    paths.extend(
        [home.join(".pip/pip.conf")].into_iter().chain(variable("UV_CONFIG_FILE")).chain(variable("PIP_CONFIG_FILE")),
    );
    paths.extend(project.ancestors().flat_map(|folder| ["uv.toml", "pyproject.toml"].map(|file| folder.join(file))));
    for folder in std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()) {
        paths.extend(["uv", "pip", "pip3", "python3", "../pip.conf"].map(|file| folder.join(file)));
    }
    let mut stamp = format!("{:?} {:?}", variable("UV_NO_CONFIG"), variable("PYENV_VERSION"));
    for path in paths {
        if let Ok(about) = std::fs::metadata(&path) {
            let _ = write!(stamp, "\n{} {} {:?}", path.display(), about.len(), about.modified().ok());
        }
    }
    stamp
}
