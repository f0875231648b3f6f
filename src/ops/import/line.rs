//! One requirement as pip takes it: by name, by name and address, or by an address alone.

use std::path::Path;

use crate::base::error::{Error, Result};
use crate::base::paths;
use crate::base::pep::{self, MarkerEnvironment, Requirement};
use crate::formats::manifest::{Names, PackageEntry, PackageTable};
use crate::model::index_file::IndexFile;
use crate::model::location::Location;
use crate::model::release::version_in_filename;
use crate::sources::folder;

pub struct Line {
    /// The name with any version. Absent if neither the line nor its address tells it.
    pub named: Option<String>,
    extras_and_marker: String,
    /// Absent without an address, and for one that cannot be locked.
    pub source: Option<PackageEntry>,
    pub address: Option<String>,
}

impl Line {
    /// A relative path starts at `folder`, which in turn starts at `root`.
    pub fn parse(written: &str, root: &Path, folder: &Path) -> Self {
        let (body, marker) = written
            .split_once(';')
            .map_or((written.trim(), ""), |(body, _)| {
                (body.trim(), &written[body.len()..])
            });
        let (named, address) = match body
            .split_once('@')
            .filter(|(name, _)| !name.contains([':', '/']))
        {
            Some((name, address)) => (Some(name.trim()), Some(address.trim())),
            None if body.contains('/')
                || [".whl", ".zip", ".tar.gz"]
                    .iter()
                    .any(|ending| body.ends_with(ending))
                || body.starts_with('.') =>
            {
                (None, Some(body))
            }
            None => (Some(body), None),
        };
        let with_extras = address
            .filter(|address| address.ends_with(']'))
            .and_then(|address| address.split_at_checked(address.rfind('[')?));
        let (address, extras) =
            with_extras.map_or((address, ""), |(address, extras)| (Some(address), extras));
        let source = address.and_then(|address| source_at(address, root, folder));
        let told = || {
            fragment(address?, "egg")
                .map(str::to_owned)
                .or_else(|| project_of(source.as_ref()?, root))
        };
        Self {
            named: named.map(str::to_owned).or_else(told),
            extras_and_marker: format!("{extras}{marker}"),
            address: address.map(str::to_owned),
            source,
        }
    }

    /// `None` if the line cannot be locked.
    pub fn requirement(&self) -> Result<Option<Requirement>> {
        let named = self
            .named
            .as_ref()
            .filter(|_| self.address.is_none() || self.source.is_some());
        named
            .map(|named| {
                format!("{named}{}", self.extras_and_marker)
                    .parse()
                    .map_err(Error::input)
            })
            .transpose()
    }

    /// Whether its marker, if it has one, may hold on this machine.
    pub fn applies(&self, markers: &MarkerEnvironment) -> bool {
        let stand_in = format!("any{}", self.extras_and_marker).parse::<Requirement>();
        stand_in
            .ok()
            .is_none_or(|requirement| requirement.applies(markers, None))
    }

    /// A short name that holds no password.
    pub fn shown(&self) -> &str {
        let address = self
            .address
            .as_deref()
            .unwrap_or_default()
            .split(['?', '#'])
            .next()
            .unwrap_or_default();
        self.named
            .as_deref()
            .unwrap_or(crate::base::text::file_name(address.trim_end_matches('/')))
    }
}

fn fragment<'a>(address: &'a str, key: &str) -> Option<&'a str> {
    address
        .split_once('#')?
        .1
        .split('&')
        .find_map(|pair| pair.strip_prefix(key)?.strip_prefix('='))
}

pub fn source_at(address: &str, root: &Path, folder: &Path) -> Option<PackageEntry> {
    // uv, PDM and Hatch write a path in the project so.
    let in_project = [
        "file:///${PROJECT_ROOT}/",
        "file://${PROJECT_ROOT}/",
        "${PROJECT_ROOT}/",
    ]
    .iter()
    .find_map(|start| Some(format!("./{}", address.strip_prefix(start)?)));
    let address = in_project.as_deref().unwrap_or(address);
    let mut table = PackageTable::default();
    let place = address.split('#').next()?;
    if place.starts_with("git+") {
        // An `@` before the path belongs to the account.
        let path_start = place.match_indices('/').nth(2)?.0;
        let (git, rev) = place
            .rsplit_once('@')
            .filter(|(git, _)| git.len() > path_start)
            .unzip();
        table.git = Some(git.unwrap_or(place).parse().ok()?);
        table.rev = rev.map(str::parse).transpose().ok()?;
        table.subdirectory = fragment(address, "subdirectory")
            .map(str::parse)
            .transpose()
            .ok()?;
        return Some(table.into());
    }
    let location: Location = place.parse().ok()?;
    let url = location.address(&root.join(folder)).ok()?;
    let from_root = || path_from(root, &folder.join(place));
    if location.is_source_archive() || IndexFile::at_address(&url).is_some() {
        table.subdirectory = fragment(address, "subdirectory")
            .map(str::parse)
            .transpose()
            .ok()?;
        // A release keeps the hash in its fragment.
        let is_release =
            table.subdirectory.is_none() && release_in(&location.file_name()).is_some();
        let location = if is_release {
            address.parse().ok()?
        } else {
            location
        };
        if !is_release && !location.is_source_archive() {
            return None;
        }
        table.urls = Names(
            [if location.is_path() {
                from_root()?
            } else {
                location
            }]
            .into(),
        );
        return Some(table.into());
    }
    table.path = if location.is_path() {
        from_root()
    } else {
        path_from(root, &url.local_path()?)
    };
    Some(table.into())
}

/// One spelling for each place, however it was reached. An absolute path stays so unless it lies in the project.
pub fn path_from(root: &Path, path: &Path) -> Option<Location> {
    let root = std::path::absolute(Path::new(".").join(root)).ok()?;
    let whole = path_clean::clean(root.join(path));
    let spelled = if path.is_absolute() && !whole.starts_with(&root) {
        whole
    } else {
        paths::relative(&whole, &root)
    };
    spelled.to_str()?.parse().ok()
}

/// The project that a folder, a wheel or an sdist is named for. A repository's `main.zip` has none.
fn project_of(source: &PackageEntry, root: &Path) -> Option<String> {
    if let Some(path) = &source.path {
        return folder::name(&root.join(path.to_string())).map(|name| name.to_string());
    }
    release_in(&source.urls.iter().next()?.file_name()).map(str::to_owned)
}

/// The project's name, if this is the name of one of its wheels or sdists.
fn release_in(filename: &str) -> Option<&str> {
    let name = if filename.ends_with(".whl") {
        filename.split_once('-')?.0
    } else {
        filename.rsplit_once('-')?.0
    };
    version_in_filename(&pep::package_name(name).ok()?, filename).map(|_| name)
}
