//! `stacklock inspect`

use super::context::Context;
use super::target::TargetArgs;
use crate::base::error::Result;
use crate::model::waiver::FilePattern;
use crate::ops::inspect::{self, InspectOptions};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock inspect sgl-kernel==0.3.21\n  stacklock inspect torch==2.10.0 --symbol c10_cuda_check\n  stacklock inspect kernel.ptx"
)]
pub struct Args {
    /// A wheel, library or PTX file, by path or URL; or a requirement
    subject: String,
    /// List the symbols whose name, as stored or as in C++, holds TEXT; "" lists all. Exit 1 if there are none
    #[arg(short, long, value_name = "TEXT")]
    symbol: Option<String>,
    /// Show only the wheel's files that match
    #[arg(long, value_name = "GLOB")]
    member: Option<FilePattern>,
    /// List GPU architectures of a remote file too, which fetches its libraries whole
    #[arg(long)]
    archs: bool,
    /// Also check the PTX embedded in libraries
    #[arg(long)]
    ptx: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// The manifest's target, if it has several
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    #[command(flatten)]
    machine: TargetArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<bool> {
    let options = InspectOptions {
        subject: args.subject.clone(),
        symbol: args.symbol.clone(),
        member: args.member.clone(),
        lists_architectures: args.archs,
        checks_embedded_ptx: args.ptx,
        as_json: args.json,
        target: args.target.clone(),
        overrides: args.machine.overrides(),
    };
    inspect::inspect(context.ui, &context.settings, &options)
}
