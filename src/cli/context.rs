//! What every command is given, and what it answers.

use crate::base::error::Result;
use crate::console::Ui;
use crate::formats::lock::Lock;
use crate::ops::lock;
use crate::ops::workspace::{Settings, Workspace};

pub struct Context {
    pub ui: Ui,
    pub settings: Settings,
}

impl Context {
    /// The lock, or `None` after saying why it cannot be relied on.
    pub fn fresh_lock(&self, as_json: bool) -> Result<Option<(Workspace, Lock)>> {
        lock::fresh_lock(self.ui, &self.settings, as_json)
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
