//! `stacklock export` and `stacklock download`

use std::path::PathBuf;

use super::context::Context;
use super::selection::SelectionArgs;
use crate::base::error::Result;
use crate::ops::export::{self, DownloadOptions, ExportOptions, Format};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock export -o install.sh\n  stacklock export --format requirements --target gpu\n  stacklock export -o pylock.toml\n  stacklock export -o Dockerfile"
)]
pub struct ExportArgs {
    /// Without it: by the output's name (.txt, .toml, .json, Dockerfile), else sh
    #[arg(long, value_enum)]
    format: Option<Format>,
    /// Write to this file in place of stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Leave hashes out of a requirements file; pip takes none beside a folder or a repository
    #[arg(long)]
    no_hashes: bool,
    /// Replace the file even if it is no export of stacklock's
    #[arg(long, requires = "output")]
    force: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

pub fn export(args: &ExportArgs, context: &Context) -> Result<bool> {
    let options = ExportOptions {
        format: args.format,
        output: args.output.clone(),
        with_hashes: !args.no_hashes,
        force: args.force,
        selection: args.selection.selection(),
    };
    export::export(context.ui, &context.settings, &options)
}

#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  stacklock download wheels\n  sh install.sh --wheelhouse wheels"
)]
pub struct DownloadArgs {
    /// The folder to fill. Verified files are kept, and partial ones resumed
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Replace files that have a locked file's name, and other contents
    #[arg(long)]
    force: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

pub fn download(args: &DownloadArgs, context: &Context) -> Result<bool> {
    let options = DownloadOptions {
        folder: args.folder.clone(),
        force: args.force,
        as_json: args.json,
        selection: args.selection.selection(),
    };
    export::download(context.ui, &context.settings, &options)
}
