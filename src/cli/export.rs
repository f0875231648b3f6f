//! `stacklock export` and `stacklock download`

use std::path::{Path, PathBuf};

use serde_json::json;

use super::context::{Answer, Context};
use super::selection::SelectionArgs;
use crate::base::error::Result;
use crate::base::text;
use crate::ops::export::wheelhouse::{self, Status};
use crate::ops::export::{self, Format};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock export -o install.sh\n  stacklock export --format requirements --target gpu\n  stacklock export -o pylock.toml"
)]
pub struct ExportArgs {
    /// Without it: by the output's extension (.txt, .toml, .json), else sh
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

pub fn export(args: &ExportArgs, context: &Context) -> Result<Answer> {
    let Some((workspace, lock)) = context.fresh_lock(false)? else {
        return Ok(Answer::No);
    };
    let output = args
        .output
        .as_deref()
        .filter(|path| *path != Path::new("-"));
    let format = args
        .format
        .unwrap_or(Format::of(output.unwrap_or(Path::new(""))));
    let selected = lock.select(&args.selection.selection())?;
    let export = export::export(&workspace, &selected, format, output, !args.no_hashes)?;
    match output {
        Some(path) => export::write(&workspace, path, &export.text, args.force)?,
        None => context.ui.result(&export.text)?,
    }
    context.ui.status(&export.remarks.join("\n"));
    if let Some(path) = output {
        context.ui.status(&format!("Wrote {}", path.display()));
    }
    Ok(Answer::Yes)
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

pub fn download(args: &DownloadArgs, context: &Context) -> Result<Answer> {
    let Some((workspace, lock)) = context.fresh_lock(args.json)? else {
        return Ok(Answer::No);
    };
    let selected = lock.select(&args.selection.selection())?;
    let packages = selected.files();
    for tree in selected
        .lock
        .packages
        .iter()
        .filter(|package| package.is_built() && !package.is_file())
    {
        context.ui.status(&format!(
            "warning: {} is no file; installing it takes {} and wheels of its build tools",
            tree.name,
            text::join(&tree.source, "")
        ));
    }
    if !args.force {
        wheelhouse::check_room(&lock, &packages, &args.folder)?;
    }
    let missing = wheelhouse::missing_bytes(&packages, &args.folder);
    let statuses =
        context
            .ui
            .with_progress("Downloading", &workspace.store, Some(missing), || {
                wheelhouse::download(&workspace, &packages, &args.folder, args.force)
            })?;
    for source in packages.iter().filter(|package| !package.is_wheel()) {
        context.ui.status(&format!(
            "warning: {} needs building; add wheels of its build tools to this folder",
            source.filename
        ));
    }
    let failed: Vec<_> = packages
        .iter()
        .zip(&statuses)
        .filter(|(_, status)| matches!(status, Status::Gone | Status::Mismatch))
        .collect();
    if args.json {
        let files: Vec<_> = packages
            .iter()
            .zip(&statuses)
            .map(|(package, status)| json!({ "filename": package.filename, "status": status }))
            .collect();
        context
            .ui
            .json(&json!({ "ok": failed.is_empty(), "files": files }))?;
    } else if failed.is_empty() {
        let present = statuses
            .iter()
            .filter(|status| **status == Status::Present)
            .count();
        context.ui.confirmation(&format!(
            "{} verified in {} ({present} already there)",
            text::count(packages.len(), "file"),
            args.folder.display()
        ))?;
    } else {
        for (package, status) in &failed {
            let what = if **status == Status::Gone {
                "is no longer served"
            } else {
                "does not have the locked sha256"
            };
            context.ui.alert(&format!(
                "error: {} {what}\nhint: run `stacklock lock --upgrade-package {}`",
                package.filename, package.name
            ));
        }
    }
    Ok(failed.is_empty().into())
}
