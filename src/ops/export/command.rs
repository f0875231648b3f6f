//! `stacklock export` and `stacklock download`

use std::path::{Path, PathBuf};

use super::render::{self, Format};
use super::wheelhouse;
use crate::base::error::Result;
use crate::console::Ui;
use crate::formats::lock::InstallSelection;
use crate::ops::lock::fresh_lock;
use crate::ops::workspace::Settings;
use crate::report;
use crate::report::download::Downloaded;

pub struct ExportOptions {
    /// Absent: by the output's extension.
    pub format: Option<Format>,
    /// Absent, or `-`: stdout.
    pub output: Option<PathBuf>,
    pub with_hashes: bool,
    pub force: bool,
    pub selection: InstallSelection,
}

pub struct DownloadOptions {
    pub folder: PathBuf,
    pub force: bool,
    pub as_json: bool,
    pub selection: InstallSelection,
}

/// Says whether there is a fresh lock to export.
pub fn export(ui: Ui, settings: &Settings, options: &ExportOptions) -> Result<bool> {
    let Some((workspace, lock)) = fresh_lock(ui, settings, false)? else {
        return Ok(false);
    };
    let output = options
        .output
        .as_deref()
        .filter(|path| *path != Path::new("-"));
    let format = options
        .format
        .unwrap_or(Format::of(output.unwrap_or(Path::new(""))));
    let selected = lock.select(&options.selection)?;
    let mut export = render::export(&workspace, &selected, format, output, options.with_hashes)?;
    match output {
        Some(path) => {
            render::write(&workspace, path, &export.text, options.force)?;
            export.remarks.push(report::export::wrote(path));
        }
        None => ui.result(&export.text)?,
    }
    ui.status(&export.remarks.join("\n"));
    Ok(true)
}

/// Says whether the folder now has every locked file.
pub fn download(ui: Ui, settings: &Settings, options: &DownloadOptions) -> Result<bool> {
    let Some((workspace, lock)) = fresh_lock(ui, settings, options.as_json)? else {
        return Ok(false);
    };
    let selected = lock.select(&options.selection)?;
    let packages = selected.files();
    let folder = &options.folder;
    ui.tell(report::download::gaps(&selected.lock))?;
    if !options.force {
        wheelhouse::check_room(&lock, &packages, folder)?;
    }
    let missing = wheelhouse::missing_bytes(&packages, folder);
    let statuses = ui.with_progress("Downloading", &workspace.store, Some(missing), || {
        wheelhouse::download(&workspace, &packages, folder, options.force)
    })?;
    let downloaded = Downloaded {
        folder,
        files: packages.into_iter().zip(statuses).collect(),
    };
    if options.as_json {
        ui.json(&downloaded.as_json())?;
    } else {
        ui.tell(downloaded.messages())?;
    }
    Ok(downloaded.is_whole())
}
