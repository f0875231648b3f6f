//! Takes over from an install script that was killed, as `roll_back` in `install.sh` would.

use std::path::Path;

use super::layout::{SCRIPT_MARKER, remove, rename};
use crate::base::error::Result;
use crate::sources::{file_lock, files};

/// Where the script keeps the old environment while it builds the new one.
const PREVIOUS: &str = ".stacklock-previous";

pub fn undo_killed_script(folder: &Path) -> Result<()> {
    let marker = folder.join(SCRIPT_MARKER);
    if !marker.exists() {
        return Ok(());
    }
    if files::read_text(&marker)?.starts_with("building") {
        let never_moved = [
            "lost+found",
            ".stacklock-set-aside",
            PREVIOUS,
            SCRIPT_MARKER,
            file_lock::FILE_NAME,
        ];
        for entry in files::children(folder) {
            if !never_moved.iter().any(|name| entry.ends_with(name)) {
                remove(&entry)?;
            }
        }
        files::write_atomically(&marker, b"")?;
    }
    for entry in files::children(&folder.join(PREVIOUS)) {
        rename(&entry, &folder.join(entry.file_name().unwrap_or_default()))?;
    }
    let _may_be_absent = std::fs::remove_dir(folder.join(PREVIOUS));
    remove(&marker)
}
