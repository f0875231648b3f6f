//! `stacklock record`

use std::path::PathBuf;

use super::context::Context;
use crate::base::error::Result;
use crate::base::pep::{self, PackageName};
use crate::ops::record;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock record\n  stacklock record /opt/conda -o ngc.base --without numpy"
)]
pub struct Args {
    /// The image's interpreter, or its environment
    #[arg(default_value = "python3")]
    python: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "stack.base")]
    output: PathBuf,
    /// Replace the file even if it is no record
    #[arg(long)]
    force: bool,
    /// Leave this package out, so that a lock may install another version; may be repeated
    #[arg(long, value_name = "NAME", value_parser = pep::package_name)]
    without: Vec<PackageName>,
}

pub fn run(args: &Args, context: &Context) -> Result<bool> {
    record::write_record(
        context.ui,
        &args.python,
        &args.without,
        &args.output,
        args.force,
    )?;
    Ok(true)
}
