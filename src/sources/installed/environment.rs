//! What a virtual or conda environment has installed, from its files alone.

use std::path::{Path, PathBuf};

use super::distribution::{Distribution, distributions_in};
use crate::base::error::{Error, Result};
use crate::base::paths;
use crate::model::target::Python;
use crate::sources::files::{children, has_extension};
use crate::sources::project;
use crate::sources::settings::variable;

pub struct Environment {
    pub prefix: PathBuf,
    pub site_packages: PathBuf,
    pub python: Python,
    /// Sorted by name.
    pub distributions: Vec<Distribution>,
}

impl Environment {
    /// The active environment, or else the nearest `.venv`.
    pub fn locate() -> Result<PathBuf> {
        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"]
            .into_iter()
            .find_map(|name| {
                std::env::var_os(name)
                    .filter(|value| !value.is_empty())
                    .map(PathBuf::from)
            });
        let of_uv = || {
            Some(
                project::find(Path::new("."), "pyproject.toml")?
                    .join(variable("UV_PROJECT_ENVIRONMENT")?),
            )
        };
        let nearest = || Some(project::find(Path::new("."), ".venv/pyvenv.cfg")?.join(".venv"));
        active.or_else(of_uv).or_else(nearest).ok_or_else(|| {
            Error::input("no environment is active, and there is no .venv here")
                .with_hint("name one: stacklock doctor PATH")
        })
    }

    /// Takes the environment's folder, its interpreter or its `site-packages`. `python_path` is searched ahead of it.
    pub fn open(path: &Path, python_path: Vec<PathBuf>) -> Result<Self> {
        // The interpreter is a link that leads out of the environment.
        let folder = if path.is_file() {
            path.ancestors()
                .nth(2)
                .map_or(path.to_owned(), |prefix| prefix.join("."))
        } else {
            path.to_owned()
        };
        let folder = folder
            .canonicalize()
            .map_err(|cause| Error::io("open", path, cause))?;
        let python_of = |site_packages: &Path| {
            site_packages
                .parent()?
                .file_name()?
                .to_str()?
                .parse::<Python>()
                .ok()
        };
        let below = children(&folder.join("lib"))
            .into_iter()
            .flat_map(|version| ["site-packages", "dist-packages"].map(|name| version.join(name)));
        // A change of Python that failed leaves the other one's packages there.
        let is_current = |python: Python| {
            folder
                .join(format!("bin/python{}", python.series()))
                .exists()
        };
        // conda links `python3.1` to `python3.12`, which does not parse as a version from 3.6 on.
        let found = [folder.clone()].into_iter().chain(below).filter(|site| {
            site.is_dir()
                && site
                    .file_name()
                    .is_some_and(|name| name.to_string_lossy().ends_with("-packages"))
        });
        let Some((python, site_packages)) = found
            .filter_map(|site| Some((python_of(&site)?, site)))
            .max_by_key(|(python, site)| (is_current(*python), children(site).len(), python.minor))
        else {
            return Err(Error::input(format!(
                "{} is not a Python environment: it has no lib/python3.X/site-packages",
                path.display()
            ))
            .with_hint("name a virtual or conda environment's folder"));
        };
        let prefix = site_packages
            .ancestors()
            .nth(3)
            .unwrap_or(&folder)
            .to_owned();
        let mut sites = python_path;
        sites.push(site_packages.clone());
        sites.extend(other_sites(&prefix, &site_packages, python));
        let distributions = read_sites(&sites, &site_packages);
        Ok(Self {
            prefix,
            site_packages,
            python,
            distributions,
        })
    }

    /// The text of the import hook that an install script left here, which names the libraries that it loads.
    pub fn preload_hook(&self) -> String {
        let file = |extension| {
            std::fs::read_to_string(
                self.site_packages
                    .join("_stacklock_preload")
                    .with_extension(extension),
            )
        };
        file("pth").and(file("py")).unwrap_or_default()
    }

    pub fn is_conda(&self) -> bool {
        self.prefix.join("conda-meta").is_dir()
    }
}

/// Of a package in several folders, Python takes the first.
fn read_sites(sites: &[PathBuf], own: &Path) -> Vec<Distribution> {
    let mut found: Vec<Distribution> = Vec::new();
    for site in sites {
        let route = if site == own {
            String::new()
        } else {
            format!("{}/", paths::relative(site, own).display())
        };
        let mut more = distributions_in(site, &route);
        more.retain(|hidden| {
            found
                .iter()
                .all(|known| known.metadata.name != hidden.metadata.name)
        });
        found.extend(more);
    }
    found.sort_by(|a, b| {
        (&a.metadata.name, &a.metadata.version).cmp(&(&b.metadata.name, &b.metadata.version))
    });
    found
}

/// Where else Python would look: the folders in `.pth` files, then the user's and the base
/// interpreter's if they are included.
fn other_sites(prefix: &Path, site_packages: &Path, python: Python) -> Vec<PathBuf> {
    let text = |path: &PathBuf| std::fs::read_to_string(path).unwrap_or_default();
    let lists: Vec<String> = children(site_packages)
        .iter()
        .filter(|path| has_extension(path, "pth"))
        .map(text)
        .collect();
    let mut folders: Vec<PathBuf> = lists
        .iter()
        .flat_map(|list| list.lines())
        .map(|line| site_packages.join(line.trim()))
        .collect();
    let settings = text(&prefix.join("pyvenv.cfg"));
    let setting = |key: &str| {
        settings.lines().find_map(|line| {
            Some(
                line.strip_prefix(key)?
                    .trim_start()
                    .strip_prefix('=')?
                    .trim(),
            )
        })
    };
    if let Some(home) =
        setting("home").filter(|_| setting("include-system-site-packages") == Some("true"))
    {
        let series = python.series();
        folders.extend(
            std::env::home_dir()
                .map(|user| user.join(format!(".local/lib/python{series}/site-packages"))),
        );
        let below = [
            format!("local/lib/python{series}/dist-packages"),
            format!("lib/python{series}/site-packages"),
            "lib/python3/dist-packages".to_owned(),
        ];
        folders.extend(below.map(|folder| Path::new(home).join("..").join(folder)));
    }
    folders
        .iter()
        .filter_map(|folder| folder.canonicalize().ok())
        .filter(|folder| folder != site_packages)
        .collect()
}
