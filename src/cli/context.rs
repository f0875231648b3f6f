//! What every command is given, and what it answers.

use super::ui::Ui;
use crate::base::error::Result;
use crate::formats::lock::{Lock, Stored};
use crate::ops::workspace::{Settings, Workspace};
use crate::report;

pub struct Context {
    pub ui: Ui,
    pub settings: Settings,
}

impl Context {
    pub fn with_stdout_kept_free(&self) -> Self {
        Self { ui: Ui { keeps_stdout_free: true, ..self.ui }, settings: self.settings.clone() }
    }

    /// The lock, or `None` after saying why it cannot be relied on.
    pub fn fresh_lock(&self, as_json: bool) -> Result<Option<(Workspace, Lock)>> {
        match Workspace::with_lock(&self.settings)? {
            (workspace, Stored::Whole(lock), differences) if differences.is_empty() => {
                return Ok(Some((workspace, lock)));
            }
            (_, _, differences) if as_json => {
                self.ui.json(&serde_json::json!({ "ok": false, "problems": differences }))?
            }
            (_, _, differences) => self.ui.alert(&report::differences(&differences)),
        }
        Ok(None)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Yes,
    No,
}

impl From<bool> for Answer {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}
