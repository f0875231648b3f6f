//! What lies outside the wheels.

use std::sync::Arc;

use crate::model::facts::Library;
use crate::model::target::Python;

pub trait Host {
    fn settings(&self) -> &Settings;

    /// The library at an absolute path, if it is for this CPU.
    fn library_at(&self, path: &str) -> Option<Arc<Library>>;

    /// Where `ld.so.cache` or the default folders have a soname.
    fn system_path(&self, soname: &str) -> Option<String>;

    /// Whether a library that it does not find is missing, and not merely unknown.
    fn is_real(&self) -> bool;
}

/// How the interpreter is started. All paths are absolute.
#[derive(Default)]
pub struct Settings {
    pub site_packages: String,
    /// The interpreter's own `DT_RPATH`.
    pub program_rpath: Vec<String>,
    /// `LD_LIBRARY_PATH`.
    pub library_path: Vec<String>,
    /// `LD_PRELOAD`.
    pub preloaded: Vec<String>,
}

/// A target machine, which is not at hand. It is trusted to have what no wheel has.
pub struct Trusted(Settings);

impl Trusted {
    pub fn new(python: Python) -> Self {
        Self(Settings {
            site_packages: format!("/env/lib/python{}/site-packages", python.series()),
            ..Settings::default()
        })
    }
}

impl Host for Trusted {
    fn settings(&self) -> &Settings {
        &self.0
    }

    fn library_at(&self, _: &str) -> Option<Arc<Library>> {
        None
    }

    fn system_path(&self, _: &str) -> Option<String> {
        None
    }

    fn is_real(&self) -> bool {
        false
    }
}
