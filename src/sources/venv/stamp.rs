//! What the last sync did, of which the installed files do not tell everything.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::base::error::{Error, Result};
use crate::base::pep::PackageName;
use crate::sources::files;

const PATH: &str = "share/stacklock.json";

/// For each package that stacklock has installed, its file and all that it was built against.
pub type Builds = BTreeMap<PackageName, String>;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Stamp {
    /// The digest of the selection that was last installed and tested. Empty while a sync is under way.
    pub selection: String,
    /// The series of the Python that `builds` is about.
    pub python: Option<String>,
    pub builds: Builds,
    /// The same for each Python that the environment had before, until its packages are cleared away.
    pub earlier: BTreeMap<String, Builds>,
}

impl Stamp {
    /// Without one, nothing is confirmed.
    pub fn read(folder: &Path) -> Self {
        let bytes = std::fs::read(folder.join(PATH)).unwrap_or_default();
        serde_json::from_slice(&bytes).unwrap_or_default()
    }

    pub fn write(&self, folder: &Path) -> Result<()> {
        let path = folder.join(PATH);
        std::fs::create_dir_all(path.with_file_name(""))
            .map_err(|cause| Error::io("write", &path, cause))?;
        files::write_atomically(&path, serde_json::json!(self).to_string().as_bytes())
    }

    /// Has the package installed again, if a lock wants it.
    pub fn distrust(&mut self, name: &PackageName) {
        self.builds.insert(name.clone(), "unknown".to_owned());
    }

    /// Makes `builds` be about this series of Python.
    pub fn turn_to(&mut self, series: &str) {
        if let Some(before) = self
            .python
            .replace(series.to_owned())
            .filter(|before| before != series)
        {
            let resumed = self.earlier.remove(series).unwrap_or_default();
            self.earlier
                .insert(before, std::mem::replace(&mut self.builds, resumed));
        }
    }
}
