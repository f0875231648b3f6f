//! What a source archive tells of its dependencies and its build. None of its code is run.

mod archive;
mod python;
mod setuptools;

pub use setuptools::read_setup_cfg;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::error::Result;
use crate::base::pep::{
    self, Metadata, Origin, PackageName, Requirement, Source, Specifier, Version,
};
use crate::base::read_at::ReadAt;
use crate::base::text;
use crate::model::knowledge::Projects;

pub use archive::check_trailer;
pub use python::{PythonFiles, python_files};

pub const TOP_LEVEL: [&str; 4] = ["PKG-INFO", "pyproject.toml", "setup.cfg", "setup.py"];

type Files = BTreeMap<String, String>;

pub fn metadata(
    source: Arc<dyn ReadAt>,
    filename: &str,
    release: (&PackageName, &Version),
    projects: &Projects,
) -> Result<Metadata> {
    let is_wanted = |path: &str| TOP_LEVEL.contains(&path) || is_in_egg_info(path, release.0);
    Ok(describe(
        &archive::read(source, filename, is_wanted)?,
        release,
        projects,
    ))
}

/// The files that describe the project in `folder` of an archive, by their names.
pub fn settings_in(source: Arc<dyn ReadAt>, filename: &str, folder: &str) -> Result<Files> {
    let is_wanted =
        |path: &str| text::folder(path) == folder && TOP_LEVEL.contains(&text::file_name(path));
    let files = archive::read(source, filename, is_wanted)?;
    Ok(files
        .into_iter()
        .map(|(path, contents)| (text::file_name(&path).to_owned(), contents))
        .collect())
}

fn is_in_egg_info(path: &str, name: &PackageName) -> bool {
    let project = text::file_name(text::folder(path))
        .strip_suffix(".egg-info")
        .map(pep::package_name);
    ["PKG-INFO", "requires.txt"].contains(&text::file_name(path))
        && project.is_some_and(|project| project.as_ref() == Ok(name))
}

/// The `name` or the `version`, where a file states it plainly.
pub fn stated<T: std::str::FromStr>(files: &Files, key: &str) -> Option<T> {
    let in_pyproject = || {
        let file: toml::Table = files.get("pyproject.toml")?.parse().ok()?;
        let table = file
            .get("project")
            .or_else(|| file.get("tool")?.get("poetry"))?;
        table.get(key)?.as_str()?.parse().ok()
    };
    let in_setup_cfg = || {
        configparser::ini::Ini::new()
            .read(files.get("setup.cfg")?.clone())
            .ok()?
            .remove("metadata")?
            .remove(key)??
            .parse()
            .ok()
    };
    let in_pkg_info = || {
        let mut headers = files
            .get("PKG-INFO")?
            .lines()
            .filter_map(|line| line.split_once(": "));
        headers
            .find(|(name, _)| name.eq_ignore_ascii_case(key))?
            .1
            .parse()
            .ok()
    };
    in_pyproject().or_else(in_setup_cfg).or_else(in_pkg_info)
}

pub fn describe(
    files: &Files,
    (name, version): (&PackageName, &Version),
    projects: &Projects,
) -> Metadata {
    let found = dependencies(files, name, version);
    let source = Source {
        origin: found.as_ref().map(|(_, origin)| *origin),
        ..build_system(files, projects)
    };
    let metadata = found.map_or_else(
        || Metadata::new(name.clone(), version.clone(), Vec::new()),
        |(metadata, _)| metadata,
    );
    Metadata {
        source: Some(source),
        ..metadata
    }
}

/// The files that promise their answer come first, then those that record what the author's own build gave.
fn dependencies(
    files: &Files,
    name: &PackageName,
    version: &Version,
) -> Option<(Metadata, Origin)> {
    let file = |path: &str| files.get(path).map(String::as_str);
    let pkg_info = file("PKG-INFO").unwrap_or_default();
    let recorded = Metadata::parse(pkg_info.as_bytes()).ok();
    let with = |(requires, extras)| Metadata {
        extras,
        requires_python: recorded
            .as_ref()
            .and_then(|recorded| recorded.requires_python.clone()),
        ..Metadata::new(name.clone(), version.clone(), requires)
    };
    let promised = || {
        Some((
            Metadata::from_pkg_info(pkg_info.as_bytes())?,
            Origin::PkgInfo,
        ))
    };
    let pyproject = || {
        Some((
            Metadata::from_pyproject(file("pyproject.toml")?, version)?,
            Origin::Pyproject,
        ))
    };
    let egg_info = || {
        let folder = files
            .keys()
            .filter(|path| path.contains('/'))
            .map(|path| text::folder(path))
            .min_by_key(|folder| folder.len())?;
        Some((
            with(setuptools::requires_txt(
                file(&format!("{folder}/requires.txt")).unwrap_or_default(),
            )?),
            Origin::EggInfo,
        ))
    };
    let setup_cfg = || {
        let settings = file("setup.cfg")
            .filter(|_| file("pyproject.toml").is_none_or(leaves_it_to_setup_cfg))?;
        Some((
            with(setuptools::setup_cfg(settings, file("setup.py"))?),
            Origin::SetupCfg,
        ))
    };
    let distutils = || {
        setuptools::is_plain_distutils(file("setup.py")?, file("setup.cfg").unwrap_or_default())
            .then(|| (with(Default::default()), Origin::SetupPy))
    };
    // Only setuptools has left dependencies out of a PKG-INFO.
    let is_complete = |recorded: &Metadata| {
        !recorded.requires.is_empty()
            || file("pyproject.toml").is_some_and(|pyproject| !pyproject.contains("setuptools"))
                && file("setup.py").is_none()
                && !pkg_info.to_lowercase().contains("dynamic: requires-dist")
    };
    promised()
        .or_else(pyproject)
        .or_else(egg_info)
        .or_else(setup_cfg)
        .or_else(|| Some((recorded.clone().filter(is_complete)?, Origin::PkgInfo)))
        .or_else(distutils)
}

fn leaves_it_to_setup_cfg(pyproject: &str) -> bool {
    let Ok(pyproject) = pyproject.parse::<toml::Table>() else {
        return false;
    };
    let backend = pyproject
        .get("build-system")
        .and_then(|system| system.get("build-backend")?.as_str());
    let has_own_source = pyproject
        .get("tool")
        .and_then(|tools| tools.get("setuptools")?.get("dynamic"))
        .is_some();
    backend.is_none_or(|backend| backend.starts_with("setuptools.")) && !has_own_source
}

fn build_system(files: &Files, projects: &Projects) -> Source {
    let pyproject: Option<toml::Table> = files
        .get("pyproject.toml")
        .and_then(|text| text.parse().ok());
    let setting = |key: &str| pyproject.as_ref()?.get("build-system")?.get(key);
    let list = |key: &str| {
        Some(
            setting(key)?
                .as_array()?
                .iter()
                .filter_map(toml::Value::as_str)
                .map(str::to_owned)
                .collect(),
        )
    };
    let declared: Vec<String> =
        list("requires").unwrap_or(vec!["setuptools>=40.8.0".to_owned(), "wheel".to_owned()]);
    let setup_py = files.get("setup.py").map_or("", String::as_str);
    let more =
        setuptools::setup_requires(files.get("setup.cfg").map_or("", String::as_str), setup_py);
    let parsed = declared
        .iter()
        .chain(&more)
        .filter_map(|written| written.parse::<Requirement>().ok());
    let mut build_requires: Vec<Requirement> = parsed.filter(|wanted| !wanted.is_url).collect();
    // A setup.py often imports torch without asking for it.
    for framework in
        setuptools::imported_modules(setup_py).filter(|module| projects.is_framework(module))
    {
        if build_requires
            .iter()
            .all(|wanted| wanted.name.as_str() != framework)
        {
            build_requires.extend(
                pep::package_name(framework)
                    .map(|name| Requirement::new(name, Specifier::default())),
            );
        }
    }
    let backend = setting("build-backend")
        .and_then(toml::Value::as_str)
        .unwrap_or("setuptools.build_meta:__legacy__");
    Source {
        origin: None,
        build_requires,
        backend: backend.to_owned(),
        backend_path: list("backend-path").unwrap_or_default(),
    }
}

#[cfg(test)]
mod tests;
