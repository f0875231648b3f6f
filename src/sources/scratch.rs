//! The folder in which `bisect` keeps its environment, its logs and what it has learned.

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use super::file_lock::FolderLock;
use super::files;
use crate::base::error::{Error, Result};
use crate::base::hash;
use crate::repair::culprits::Outcome;

const JOURNAL: &str = "trials.json";

/// One for each project, under the user's state folder. It is not in the cache, which people publish, since a log may
/// hold anything that the command prints.
pub struct Scratch {
    pub folder: PathBuf,
    _others_wait: Option<FolderLock>,
}

/// The outcomes of a search that has not ended.
#[derive(Default, serde::Serialize, serde::Deserialize)]
pub struct Journal {
    /// Tells the command and the code that they were seen with.
    pub subject: String,
    /// How many runs there have been, which numbers the logs.
    pub runs: usize,
    /// By a digest of the Python and the files that were installed.
    pub outcomes: BTreeMap<String, Outcome>,
}

impl Scratch {
    pub fn open(project: &Path, on_wait: impl Fn()) -> Result<Self> {
        let state = etcetera::choose_base_strategy()
            .ok()
            .and_then(|it| it.state_dir());
        let state = state.ok_or_else(|| {
            Error::input("there is no home folder to work in").with_hint("set HOME")
        })?;
        let key = hash::sha256(files::real_path(project).as_os_str().as_encoded_bytes());
        let folder = state.join("stacklock/bisect").join(&key[..12]);
        let mut builder = std::fs::DirBuilder::new();
        let made = builder.recursive(true).mode(0o700).create(&folder);
        made.map_err(|cause| {
            Error::io("create", &folder, cause)
                .with_hint("set XDG_STATE_HOME to a folder that you can write to")
        })?;
        Ok(Self {
            _others_wait: FolderLock::acquire(&folder, on_wait)?,
            folder,
        })
    }

    pub fn environment(&self) -> PathBuf {
        self.folder.join("env")
    }

    pub fn log(&self, run: usize) -> PathBuf {
        self.folder.join(format!("trial-{run}.log"))
    }

    /// That of an earlier search for the same subject, or else an empty one. Another search's logs then go.
    pub fn journal(&self, subject: String) -> Journal {
        let text = files::read_text(&self.folder.join(JOURNAL)).unwrap_or_default();
        if let Ok(journal) = serde_json::from_str::<Journal>(&text)
            && journal.subject == subject
        {
            return journal;
        }
        for log in files::children(&self.folder) {
            if files::has_extension(&log, "log") {
                let _ = std::fs::remove_file(log);
            }
        }
        Journal {
            subject,
            ..Journal::default()
        }
    }

    pub fn save(&self, journal: &Journal) -> Result<()> {
        let path = self.folder.join(JOURNAL);
        let bytes =
            serde_json::to_vec(journal).map_err(|cause| Error::io("write", &path, cause))?;
        files::write_atomically(&path, &bytes)
    }

    /// The next search starts afresh.
    pub fn forget_journal(&self) {
        let _ = std::fs::remove_file(self.folder.join(JOURNAL));
    }

    /// It may hold gigabytes, and uv's cache makes it again in seconds.
    pub fn remove_environment(&self) {
        let _ = std::fs::remove_dir_all(self.environment());
    }
}
