//! `stacklock tree`

use serde_json::json;

use super::context::{Answer, Context};
use super::selection::SelectionArgs;
use crate::base::error::Result;
use crate::report::tree::Graph;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock tree --links\n  stacklock tree --format dot | dot -Tsvg > stack.svg"
)]
pub struct Args {
    /// Show only who links to whom
    #[arg(long)]
    links: bool,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Print JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "graphviz")]
    Dot,
    Mermaid,
}

pub fn run(args: &Args, context: &Context) -> Result<Answer> {
    let Some((_, lock)) = context.fresh_lock(args.json)? else {
        return Ok(Answer::No);
    };
    let selected = lock.select(&args.selection.selection())?;
    let mut graph = Graph::new(&selected.lock, &selected.target);
    if args.links {
        graph.keep_only_links();
    }
    match args.format {
        _ if args.json => {
            let packages = graph
                .packages
                .values()
                .map(|package| json!({ "name": package.name, "version": package.version }));
            context.ui.json(&json!({ "ok": true, "roots": graph.roots, "packages": packages.collect::<Vec<_>>(), "edges": graph.edges }))?;
        }
        Format::Text => context.ui.result(&graph.as_text())?,
        Format::Dot => context.ui.result(&graph.as_dot())?,
        Format::Mermaid => context.ui.result(&graph.as_mermaid())?,
    }
    Ok(Answer::Yes)
}
