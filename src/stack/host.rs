//! What lies outside the wheels.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::{paths, text};
use crate::model::facts::Library;
use crate::model::target::Target;

/// The machine around a stack: its system libraries, and how its loader is set up.
///
/// Asked for `libnuma.so.1`, this machine gives the library or knows that it is missing. A target that is not at hand
/// knows neither, so the library is listed in the lock as something that the machine must supply.
pub trait Host {
    fn settings(&self) -> &LoaderSettings;

    /// The library at an absolute path, if it is for this CPU.
    fn library_at(&self, path: &str) -> Option<Arc<Library>>;

    /// Where `ld.so.cache` or the default folders have a soname.
    fn system_path(&self, soname: &str) -> Option<String>;

    /// For a soname that it did not find: whether that is missing, and not merely unknown.
    fn is_known_to_lack(&self, soname: &str) -> bool;

    /// False if no search path can lead to a file of this name, which spares searching.
    fn may_have_on_a_path(&self, file_name: &str) -> bool;
}

/// How the interpreter is started. All paths are absolute.
#[derive(Default)]
pub struct LoaderSettings {
    pub site_packages: String,
    /// The interpreter's own `DT_RPATH`.
    pub program_rpath: Vec<String>,
    /// `LD_LIBRARY_PATH`.
    pub library_path: Vec<String>,
    /// The folders under `glibc-hwcaps` that the loader tries first in each place, best first.
    pub hwcaps: Vec<String>,
    /// `LD_PRELOAD`.
    pub preloaded: Vec<String>,
}

impl LoaderSettings {
    /// Where the loader looks for a soname when it is sent to a folder.
    pub fn places_in(&self, folder: &str, soname: &str) -> Vec<String> {
        let tuned = self
            .hwcaps
            .iter()
            .map(|level| format!("{folder}/glibc-hwcaps/{level}/{soname}"));
        tuned.chain([format!("{folder}/{soname}")]).collect()
    }
}

/// A target machine, which is not at hand. It is trusted to have what neither a wheel nor its base image has.
pub struct Trusted {
    settings: LoaderSettings,
    recorded: Arc<BTreeMap<String, Arc<Library>>>,
}

const RECORDED_FOLDER: &str = "/base image/";

impl Trusted {
    pub fn new(target: &Target) -> Self {
        let site_packages = format!("/env/lib/python{}/site-packages", target.python.series());
        Self {
            settings: LoaderSettings {
                site_packages,
                ..LoaderSettings::default()
            },
            recorded: target.libraries.clone(),
        }
    }
}

impl Host for Trusted {
    fn settings(&self) -> &LoaderSettings {
        &self.settings
    }

    fn library_at(&self, path: &str) -> Option<Arc<Library>> {
        self.recorded
            .get(path.strip_prefix(RECORDED_FOLDER)?)
            .cloned()
    }

    fn system_path(&self, soname: &str) -> Option<String> {
        self.recorded
            .contains_key(soname)
            .then(|| format!("{RECORDED_FOLDER}{soname}"))
    }

    fn is_known_to_lack(&self, _: &str) -> bool {
        false
    }

    fn may_have_on_a_path(&self, _: &str) -> bool {
        false
    }
}

/// The absolute paths that entries of a search path stand for, in the library at `origin`.
pub fn expand<'p>(entries: impl IntoIterator<Item = &'p String>, origin: &str) -> Vec<String> {
    let expanded = entries.into_iter().map(|entry| {
        entry
            .replace("${ORIGIN}", "$ORIGIN")
            .replace("$ORIGIN", &format!("{}/", text::folder(origin)))
    });
    expanded
        .filter(|path| path.starts_with('/'))
        .map(|path| paths::normalize(&path))
        .collect()
}
