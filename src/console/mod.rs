//! The terminal: where messages go, and signs of life during long work.

mod annotation;
mod log;
mod progress;
mod ui;

pub use ui::Ui;
