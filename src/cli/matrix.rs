//! `stacklock matrix`

use super::context::Context;
use super::target::TargetArgs;
use crate::base::error::Result;
use crate::base::pep::Requirement;
use crate::ops::matrix::{self, MatrixFormat, MatrixOptions};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock matrix 'sgl-kernel>=0.3.17' 'torch>=2.8,<2.11'\n  stacklock matrix torchvision torch --html > matrix.html"
)]
pub struct Args {
    /// The package that uses the other, with any version constraint. Its declared requirements are ignored
    a: Requirement,
    /// The package that it uses
    b: Requirement,
    /// The most versions of each, newest first
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..))]
    limit: u16,
    /// Print the result as JSON
    #[arg(long, group = "format")]
    json: bool,
    /// Print a Markdown table
    #[arg(long, group = "format")]
    markdown: bool,
    /// Print one self-contained page with a heat map
    #[arg(long, group = "format")]
    html: bool,
    /// The manifest's target, if it has several
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    #[command(flatten)]
    machine: TargetArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<bool> {
    let format = match args {
        Args { json: true, .. } => MatrixFormat::Json,
        Args { markdown: true, .. } => MatrixFormat::Markdown,
        Args { html: true, .. } => MatrixFormat::Html,
        _ => MatrixFormat::Text,
    };
    let options = MatrixOptions {
        pair: [args.a.clone(), args.b.clone()],
        most_versions: args.limit.into(),
        format,
        target: args.target.clone(),
        overrides: args.machine.overrides(),
    };
    matrix::matrix(context.ui, &context.settings, &options)
}
