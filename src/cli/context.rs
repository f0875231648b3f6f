//! What every command is given.

use crate::console::Ui;
use crate::ops::workspace::Settings;

pub struct Context {
    pub ui: Ui,
    pub settings: Settings,
}
