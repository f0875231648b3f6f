//! Where a requirement is to come from, in a form in which a project and its lock can be compared.

use std::path::{Path, PathBuf};

use url::Url;

use super::lock::Wanted;
use super::settings::{UvIndex, UvSource};

#[derive(PartialEq)]
pub enum Origin {
    /// The first index that has it.
    AnyIndex,
    Index(Place),
    Repository {
        place: Place,
        revision: Option<String>,
    },
    /// A wheel, an archive or a folder.
    Files(Place),
    Workspace,
}

/// Without a login, a query, a final slash or `.git`, which a lock need not keep.
#[derive(PartialEq)]
pub enum Place {
    Remote(String),
    Local(PathBuf),
}

impl Place {
    /// `folder` is absolute.
    fn new(written: &str, folder: &Path) -> Self {
        let path = match Url::parse(written.trim_start_matches("git+")) {
            Ok(url) if url.scheme() == "file" => url.to_file_path().unwrap_or_default(),
            Ok(url) => {
                let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
                let path = path.trim_end_matches('/').trim_end_matches(".git");
                let host = url.host_str().unwrap_or_default();
                let port = url.port().unwrap_or_default();
                return Self::Remote(format!("{host}:{port}{path}").to_lowercase());
            }
            Err(_) => folder.join(written),
        };
        Self::Local(path.canonicalize().unwrap_or(path_clean::clean(path)))
    }
}

impl Origin {
    pub fn of_locked(wanted: &Wanted, root: &Path) -> Self {
        let value = |key: &str| wanted.source.get(key)?.as_str();
        if let Some(address) = value("index") {
            return Self::Index(Place::new(address, root));
        }
        if let Some(url) = value("git").and_then(|it| Url::parse(it).ok()) {
            let mut pairs = url.query_pairs();
            let named = pairs.find(|(key, _)| ["rev", "tag", "branch"].contains(&key.as_ref()));
            return Self::Repository {
                place: Place::new(url.as_str(), root),
                revision: named.map(|(_, value)| value.into_owned()),
            };
        }
        let kinds = ["url", "path", "directory", "editable", "virtual"];
        match kinds.into_iter().find_map(value) {
            Some(address) => Self::Files(Place::new(address, root)),
            None => Self::AnyIndex,
        }
    }

    /// For what follows the `@` of a requirement.
    pub fn of_address(written: &str, folder: &Path) -> Self {
        let address = written.split('#').next().unwrap_or_default();
        if !address.starts_with("git+") {
            return Self::Files(Place::new(address, folder));
        }
        // An `@` before the path belongs to a login.
        let after_scheme = address.find("://").map_or(0, |at| at + 3);
        let path_start = after_scheme + address[after_scheme..].find('/').unwrap_or(0);
        let (repository, revision) = match address.rfind('@').filter(|at| *at > path_start) {
            Some(at) => (&address[..at], Some(address[at + 1..].to_owned())),
            None => (address, None),
        };
        Self::Repository {
            place: Place::new(repository, folder),
            revision,
        }
    }

    /// `indexes` each come with the folder of the file that has them.
    pub fn of_source(source: &UvSource, folder: &Path, indexes: &[(&UvIndex, &Path)]) -> Self {
        if let Some(repository) = &source.git {
            return Self::Repository {
                place: Place::new(repository, folder),
                revision: source.rev.clone(),
            };
        }
        if let Some(address) = &source.url {
            return Self::Files(Place::new(address, folder));
        }
        if source.workspace.is_some() {
            return Self::Workspace;
        }
        match indexes.iter().find(|(it, _)| it.name == source.index) {
            Some((index, folder)) => Self::Index(Place::new(&index.url, folder)),
            None => Self::AnyIndex,
        }
    }

    pub fn is_met_by(&self, locked: &Self) -> bool {
        match self {
            Self::Workspace => matches!(locked, Self::Files(Place::Local(_))),
            _ => self == locked,
        }
    }
}
