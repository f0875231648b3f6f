//! `stacklock tree`

use super::lock;
use super::workspace::Settings;
use crate::base::error::Result;
use crate::console::Ui;
use crate::formats::lock::InstallSelection;
use crate::report::tree::Graph;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum TreeFormat {
    Text,
    #[value(alias = "graphviz")]
    Dot,
    Mermaid,
}

pub struct TreeOptions {
    pub only_links: bool,
    pub format: TreeFormat,
    pub as_json: bool,
    pub selection: InstallSelection,
}

/// Says whether there is a fresh lock to show.
pub fn tree(ui: Ui, settings: &Settings, options: &TreeOptions) -> Result<bool> {
    let Some((_, lock)) = lock::fresh_lock(ui, settings, options.as_json)? else {
        return Ok(false);
    };
    let selected = lock.select(&options.selection)?;
    let mut graph = Graph::new(&selected.lock, &selected.target);
    if options.only_links {
        graph.keep_only_links();
    }
    match options.format {
        _ if options.as_json => ui.json(&graph.as_json())?,
        TreeFormat::Text => ui.result(&graph.as_text())?,
        TreeFormat::Dot => ui.result(&graph.as_dot())?,
        TreeFormat::Mermaid => ui.result(&graph.as_mermaid())?,
    }
    Ok(true)
}
