//! What `download` has done with each file.

use std::path::Path;

use serde_json::json;

use super::message::Message;
use crate::base::text;
use crate::formats::lock::{Lock, LockedPackage};

#[derive(Debug, Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Present,
    Downloaded,
    /// The index no longer has the file, or serves other bytes under its name.
    Gone,
    Mismatch,
}

pub struct Downloaded<'a> {
    pub folder: &'a Path,
    pub files: Vec<(&'a LockedPackage, Status)>,
}

/// What a wheelhouse cannot hold of a lock.
pub fn gaps(lock: &Lock) -> impl Iterator<Item = Message> {
    lock.packages.iter().filter(|package| package.is_built()).map(|package| {
        Message::Status(match &package.source {
            Some(source) => {
                format!("warning: {} is no file; installing it takes {source} and wheels of its build tools", package.name)
            }
            None => format!("warning: {} needs building; add wheels of its build tools to this folder", package.filename),
        })
    })
}

impl Downloaded<'_> {
    pub fn is_whole(&self) -> bool {
        self.files
            .iter()
            .all(|(_, status)| matches!(status, Status::Present | Status::Downloaded))
    }

    pub fn messages(&self) -> Vec<Message> {
        if self.is_whole() {
            let present = self
                .files
                .iter()
                .filter(|(_, status)| *status == Status::Present)
                .count();
            let files = text::count(self.files.len(), "file");
            return vec![Message::Confirmation(format!(
                "{files} verified in {} ({present} already there)",
                self.folder.display()
            ))];
        }
        let mut errors = Vec::new();
        for (LockedPackage { name, filename, .. }, status) in &self.files {
            let what = match status {
                Status::Present | Status::Downloaded => continue,
                Status::Gone => "is no longer served",
                Status::Mismatch => "does not have the locked sha256",
            };
            errors.push(Message::Alert(format!(
                "error: {filename} {what}\nhint: run `stacklock lock --upgrade-package {name}`"
            )));
        }
        errors
    }

    pub fn as_json(&self) -> serde_json::Value {
        let files = self
            .files
            .iter()
            .map(|(package, status)| json!({ "filename": package.filename, "status": status }));
        json!({ "ok": self.is_whole(), "files": Vec::from_iter(files) })
    }
}
