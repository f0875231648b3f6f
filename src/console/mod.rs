//! The terminal: where messages go, and signs of life during long work.

mod progress;
mod ui;

pub use ui::Ui;
