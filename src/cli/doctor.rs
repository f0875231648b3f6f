//! `stacklock doctor`

use std::path::PathBuf;

use super::context::Context;
use crate::base::error::Result;
use crate::ops::doctor;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stacklock doctor\n  stacklock doctor /opt/venv --offline")]
pub struct Args {
    /// A virtual or conda environment. Without it: the active one, or .venv
    env: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args, context: &Context) -> Result<bool> {
    doctor::doctor(
        context.ui,
        &context.settings,
        args.env.as_deref(),
        args.json,
    )
}
