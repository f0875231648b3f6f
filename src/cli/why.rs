//! `stacklock why`

use super::context::Context;
use super::selection::SelectionArgs;
use crate::base::error::Result;
use crate::base::pep::Requirement;
use crate::ops::why::why;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stacklock why torch\n  stacklock why torch==2.10.0")]
pub struct Args {
    /// A locked package. With a version: why not that one (exit 1 if it cannot be used)
    #[arg(value_name = "PACKAGE[==VERSION]")]
    package: Requirement,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<bool> {
    let selection = args.selection.selection();
    why(
        context.ui,
        &context.settings,
        &args.package,
        &selection,
        args.json,
    )
}
