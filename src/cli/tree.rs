//! `stacklock tree`

use super::context::Context;
use super::selection::SelectionArgs;
use crate::base::error::Result;
use crate::ops::tree::{TreeFormat, TreeOptions, tree};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock tree --links\n  stacklock tree --format dot | dot -Tsvg > stack.svg"
)]
pub struct Args {
    /// Show only who links to whom
    #[arg(long)]
    links: bool,
    #[arg(long, value_enum, default_value_t = TreeFormat::Text)]
    format: TreeFormat,
    /// Print the result as JSON
    #[arg(long, conflicts_with = "format")]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<bool> {
    let options = TreeOptions {
        only_links: args.links,
        format: args.format,
        as_json: args.json,
        selection: args.selection.selection(),
    };
    tree(context.ui, &context.settings, &options)
}
