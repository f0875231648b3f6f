//! `stacklock matrix`

use super::context::{Answer, Context};
use super::target::TargetArgs;
use crate::base::error::Result;
use crate::base::pep::Requirement;
use crate::base::text;
use crate::ops::matrix;
use crate::report::matrix as render;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock matrix 'sgl-kernel>=0.3.17' 'torch>=2.8,<2.11'\n  stacklock matrix torchvision torch --html > matrix.html"
)]
pub struct Args {
    /// The extension, with any version constraint. Its declared requirements are ignored
    a: Requirement,
    /// What it links to
    b: Requirement,
    /// The most versions of each, newest first
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u16).range(1..))]
    limit: u16,
    /// Print JSON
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

pub fn run(args: &Args, context: &Context) -> Result<Answer> {
    let (workspace, target) = args.machine.open(args.target.as_deref(), context)?;
    let matrix = context
        .ui
        .with_progress("Reading", &workspace.store, None, || {
            matrix::compute(&workspace, &target, [&args.a, &args.b], args.limit.into())
        })?;
    match args {
        Args { json: true, .. } => context.ui.json(&render::as_json(&matrix, &target))?,
        Args { markdown: true, .. } => context.ui.result(&render::as_markdown(&matrix, &target))?,
        Args { html: true, .. } => context.ui.result(&render::as_html(&matrix, &target))?,
        _ => context.ui.result(&render::as_text(&matrix, &target))?,
    }
    for axis in matrix.axes.iter().filter(|axis| axis.omitted > 0) {
        context.ui.status(&format!(
            "note: left out {} of {}; raise --limit to see them",
            text::count(axis.omitted, "older version"),
            axis.name
        ));
    }
    Ok(matrix.any_holds().into())
}
