//! What the command line asks of `audit`.

use std::path::PathBuf;

use crate::formats::foreign::Members;
use crate::formats::manifest::Choice;
use crate::ops::target::TargetOverrides;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    Sarif,
    Markdown,
}

pub struct AuditOptions {
    pub file: PathBuf,
    pub fixes: bool,
    pub is_strict: bool,
    pub format: Format,
    /// A git revision or a file, whose findings do not count.
    pub baseline: Option<String>,
    pub target: Option<String>,
    pub overrides: TargetOverrides,
    pub choice: Choice,
    /// Absent: the member whose folder is named, or else the whole workspace.
    pub members: Option<Members>,
    /// Every set that the lock can install, whatever `choice` says.
    pub covers_all: bool,
}
