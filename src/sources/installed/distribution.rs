//! One installed package, and the files that belong to it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::code::InstalledCode;
use super::record::{self, RecordEntry};
use crate::base::error::{Error, Result};
use crate::base::pep::Metadata;
use crate::base::{paths, text};
use crate::model::facts::{InstalledFile, LibraryFile, WheelFacts, is_library_name};
use crate::model::source::PackageSource;
use crate::sources::files::{children, has_extension};
use crate::stack::Code;

/// How deep an editable package's folders are searched for libraries.
const MOST_LEVELS: usize = 6;

pub struct Distribution {
    pub metadata: Metadata,
    folder: PathBuf,
    /// What leads from `site_packages` to the folder that it is installed in: nothing, or a path with a final `/`.
    route: String,
}

pub fn distributions_in(site: &Path, route: &str) -> Vec<Distribution> {
    let read = |folder: PathBuf| {
        let name = [("dist-info", "METADATA"), ("egg-info", "PKG-INFO")]
            .into_iter()
            .find(|(kind, _)| has_extension(&folder, kind))?
            .1;
        let metadata = Metadata::parse(&std::fs::read(folder.join(name)).ok()?).ok()?;
        Some(Distribution {
            metadata,
            folder,
            route: route.to_owned(),
        })
    };
    let (mut found, eggs): (Vec<_>, Vec<_>) = children(site)
        .into_iter()
        .filter_map(read)
        .partition(|it| !it.is_egg());
    // Distributions' own packages often have both.
    let only_eggs: Vec<_> = eggs
        .into_iter()
        .filter(|egg| found.iter().all(|it| it.metadata.name != egg.metadata.name))
        .collect();
    found.extend(only_eggs);
    found
}

impl Distribution {
    fn is_egg(&self) -> bool {
        has_extension(&self.folder, "egg-info")
    }

    fn text(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.join(name)).unwrap_or_default()
    }

    /// Installers record it only for what they were given by URL or path (PEP 610).
    fn direct_url(&self) -> Option<serde_json::Value> {
        serde_json::from_str(&self.text("direct_url.json")).ok()
    }

    /// Whether it lies in the environment itself, and not in a folder that the environment only sees.
    pub fn is_own(&self) -> bool {
        self.route.is_empty()
    }

    /// A path from its record, as seen from the folder that it is installed in.
    pub fn without_route<'p>(&self, path: &'p str) -> &'p str {
        path.strip_prefix(&self.route).unwrap_or(path)
    }

    /// A folder's path starts at `root`.
    pub fn is_from(&self, source: &PackageSource, root: &Path) -> bool {
        match source {
            PackageSource::Git { commit, .. } => self
                .direct_url()
                .is_some_and(|origin| origin["vcs_info"]["commit_id"] == commit.as_str()),
            PackageSource::Folder { path, editable } => {
                self.is_editable() == *editable && self.is_from_folder(&root.join(path.to_string()))
            }
            // uv records no hash, and the last sync's own record tells one archive from the next.
            PackageSource::Archive {
                archive, sha256, ..
            } => self.origin().is_some_and(|(filename, recorded)| {
                recorded.map_or(filename == archive.file_name(), |recorded| {
                    recorded == *sha256
                })
            }),
            PackageSource::Base { .. } => true,
        }
    }

    pub fn is_from_folder(&self, folder: &Path) -> bool {
        self.project_folder()
            .and_then(|own| own.canonicalize().ok())
            .is_some_and(|own| folder.canonicalize().ok() == Some(own))
    }

    fn project_folder(&self) -> Option<PathBuf> {
        url::Url::parse(self.direct_url()?["url"].as_str()?)
            .ok()?
            .to_file_path()
            .ok()
    }

    pub fn is_editable(&self) -> bool {
        self.direct_url()
            .is_some_and(|origin| origin["dir_info"]["editable"] == true)
    }

    /// The last part of the address that it was installed from, and the file's sha256 if that was recorded.
    pub fn origin(&self) -> Option<(String, Option<String>)> {
        let origin = self.direct_url()?;
        let url = url::Url::parse(origin["url"].as_str()?).ok()?;
        let name =
            percent_encoding::percent_decode_str(text::file_name(url.path().trim_end_matches('/')));
        let sha256 = origin["archive_info"]["hashes"]["sha256"]
            .as_str()
            .map(str::to_owned);
        Some((name.decode_utf8_lossy().into_owned(), sha256))
    }

    pub fn has_record(&self) -> bool {
        self.is_egg() || self.folder.join("RECORD").is_file()
    }

    /// System package managers leave RECORD out.
    pub fn record(&self) -> Result<Vec<RecordEntry>> {
        let path = self.folder.join("RECORD");
        let read = || std::fs::read(&path).map_err(|cause| Error::io("read", &path, cause));
        let mut entries = if path.is_file() {
            record::parse(&String::from_utf8_lossy(&read()?))
        } else {
            Vec::new()
        };
        let listed = self.text("installed-files.txt");
        let in_site = listed
            .lines()
            .filter_map(|line| line.strip_prefix("../"))
            .filter(|path| is_library_name(path));
        entries.extend(in_site.map(|path| RecordEntry::unmeasured(path.to_owned())));
        entries
            .iter_mut()
            .for_each(|entry| entry.path.insert_str(0, &self.route));
        Ok(entries)
    }

    /// The libraries that Python would load: those of the RECORD, unless a module's tag puts another file
    /// ahead of one, and those of a package that is developed in place.
    pub fn libraries(
        &self,
        site_packages: &Path,
        record: &[RecordEntry],
        series: &str,
    ) -> BTreeSet<String> {
        let tag = format!(
            "cpython-{}-{}-linux-gnu",
            series.replace('.', ""),
            std::env::consts::ARCH
        );
        let in_its_place = |path: &str| {
            let tagged = format!(
                "{}.{tag}.so",
                path.strip_suffix(".abi3.so").or(path.strip_suffix(".so"))?
            );
            site_packages.join(&tagged).is_file().then_some(tagged)
        };
        let recorded = record.iter().filter(|entry| is_library_name(&entry.path));
        let recorded =
            recorded.map(|entry| in_its_place(&entry.path).unwrap_or(entry.path.clone()));
        let (mut level, mut found): (Vec<_>, Vec<_>) = self
            .redirected(site_packages, record)
            .into_iter()
            .partition(|path| path.is_dir());
        level.extend(self.source_folders());
        for _ in 0..MOST_LEVELS {
            let (folders, others): (_, Vec<_>) = level
                .iter()
                .flat_map(|folder| children(folder))
                .partition(|path| path.is_dir());
            found.extend(others);
            level = folders;
        }
        let paths = found
            .iter()
            .filter(|path| is_library_name(&path.to_string_lossy()) && path.is_file());
        paths
            .map(|path| {
                paths::relative(path, site_packages)
                    .to_string_lossy()
                    .into_owned()
            })
            .chain(recorded)
            .collect()
    }

    /// The packages and top-level modules that an editable install makes importable: through a `.pth` file that
    /// names their folder, or through setuptools' table of places.
    fn redirected(&self, site_packages: &Path, record: &[RecordEntry]) -> Vec<PathBuf> {
        let mut found = Vec::new();
        let is_hook = |entry: &&RecordEntry| {
            entry.path.ends_with(".pth") || entry.path.ends_with("_finder.py")
        };
        for hook in record.iter().filter(is_hook).filter(|_| self.is_editable()) {
            for line in std::fs::read_to_string(site_packages.join(&hook.path))
                .unwrap_or_default()
                .lines()
            {
                if line.starts_with('/') {
                    let is_importable =
                        |path: &PathBuf| !path.is_dir() || path.join("__init__.py").exists();
                    found.extend(
                        children(Path::new(line.trim()))
                            .into_iter()
                            .filter(is_importable),
                    );
                }
                let places = line
                    .split(['\'', '"'])
                    .filter(|part| line.starts_with("MAPPING") && part.starts_with('/'));
                for place in places {
                    let is_it = |path: &PathBuf| {
                        path.to_string_lossy()
                            .strip_prefix(place)
                            .is_some_and(|end| end.is_empty() || end.starts_with('.'))
                    };
                    found.extend(
                        children(Path::new(text::folder(place)))
                            .into_iter()
                            .filter(is_it),
                    );
                }
            }
        }
        found
    }

    /// The top-level packages of an editable install, or of an egg without a list of files.
    fn source_folders(&self) -> Vec<PathBuf> {
        let root = match self.folder.parent() {
            Some(site) if self.is_egg() && self.text("installed-files.txt").is_empty() => {
                Some(site.to_owned())
            }
            _ => self.project_folder().filter(|_| self.is_editable()),
        };
        let Some(root) = root else { return Vec::new() };
        let names = format!(
            "{} {}",
            self.text("top_level.txt"),
            self.metadata.name.as_str().replace('-', "_")
        );
        let names: BTreeSet<&str> = names.split_whitespace().collect();
        let place = |name: &&str| {
            ["", "src", "python"]
                .iter()
                .map(|below| root.join(below).join(name))
                .find(|it| it.is_dir())
        };
        names.iter().filter_map(place).collect()
    }

    /// Its files and the `libraries` that were read for it, by the paths that Python imports them under.
    pub fn outline(&self, record: &[RecordEntry], libraries: &[LibraryFile]) -> WheelFacts {
        let mut outline = WheelFacts::default();
        for entry in record {
            outline.files.push(InstalledFile {
                path: self.without_route(&entry.path).to_owned(),
                crc32: 0,
            });
        }
        outline.files.sort_by(|a, b| a.path.cmp(&b.path));
        for file in libraries {
            let path = self.without_route(&file.path).to_owned();
            outline.libraries.push(LibraryFile {
                path,
                library: file.library.clone(),
            });
        }
        outline
    }

    /// `None` if its record does not tell where its Python files are.
    pub fn code(&self, record: &[RecordEntry]) -> Option<Arc<dyn Code>> {
        if self.is_editable() || self.is_egg() || record.is_empty() {
            return None;
        }
        Some(Arc::new(InstalledCode {
            site: self.folder.with_file_name(""),
            entry_points: self.text("entry_points.txt"),
        }))
    }

    /// conda rewrites files as it installs them, and leaves RECORD as it was built.
    pub fn has_exact_record(&self) -> bool {
        self.text("INSTALLER").trim() != "conda"
    }
}
