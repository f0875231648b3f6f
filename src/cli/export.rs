//! `stacklock export` and `stacklock download`

use std::path::{Path, PathBuf};

use serde_json::json;

use super::context::{Answer, Context};
use super::wish::WishArgs;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::formats::{lock, manifest};
use crate::ops::export::wheelhouse::{self, Status};
use crate::ops::export::{self, Format};
use crate::sources::files;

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
    #[command(flatten)]
    selection: WishArgs,
}

pub fn export(args: &ExportArgs, context: &Context) -> Result<Answer> {
    let Some((workspace, lock)) = context.fresh_lock(false)? else { return Ok(Answer::No) };
    let output = args.output.as_deref().filter(|path| *path != Path::new("-"));
    if output
        .and_then(Path::file_name)
        .is_some_and(|name| name == manifest::FILE_NAME || name == lock::FILE_NAME || name == "pyproject.toml")
    {
        return Err(Error::input("that would overwrite a project file")
            .with_hint("export to install.sh, requirements.txt or pylock.toml"));
    }
    let format = args.format.unwrap_or(Format::of(output.unwrap_or(Path::new(""))));
    let selected = lock.select(&args.selection.wish())?;
    let text = export::export(&workspace, &selected, format, output, !args.no_hashes)?;
    export::cautions(&selected, format, output).iter().for_each(|line| context.ui.status(&format!("warning: {line}")));
    if text.contains(" @ file://") {
        context
            .ui
            .status("note: local files are named by absolute path; to install elsewhere, use `stacklock download`");
    }
    match output {
        Some(path) => files::write_atomically(path, text.as_bytes())
            .inspect(|()| context.ui.status(&format!("Wrote {}", path.display())))?,
        None => context.ui.result(&text)?,
    }
    Ok(Answer::Yes)
}

#[derive(clap::Args)]
#[command(after_help = "Example:\n  stacklock download wheels\n  sh install.sh --wheelhouse wheels")]
pub struct DownloadArgs {
    /// The folder to fill. Verified files are kept, and partial ones resumed
    #[arg(value_name = "DIR")]
    folder: PathBuf,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    selection: WishArgs,
}

pub fn download(args: &DownloadArgs, context: &Context) -> Result<Answer> {
    let Some((workspace, lock)) = context.fresh_lock(args.json)? else { return Ok(Answer::No) };
    let selected = lock.select(&args.selection.wish())?;
    let packages = selected.files();
    for tree in selected.lock.packages.iter().filter(|package| package.is_built() && !package.is_file()) {
        context.ui.status(&format!(
            "warning: {} is no file; installing it takes {} and wheels of its build tools",
            tree.name,
            text::join(&tree.source, "")
        ));
    }
    wheelhouse::check_room(&lock, &packages, &args.folder)?;
    let missing = wheelhouse::missing_bytes(&packages, &args.folder);
    let statuses = context.ui.with_progress("Downloading", &workspace.store, Some(missing), || {
        wheelhouse::download(&workspace, &packages, &args.folder)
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
        context.ui.json(&json!({ "ok": failed.is_empty(), "files": files }))?;
    } else if failed.is_empty() {
        let present = statuses.iter().filter(|status| **status == Status::Present).count();
        context.ui.confirmation(&format!(
            "{} verified in {} ({present} already there)",
            text::count(packages.len(), "file"),
            args.folder.display()
        ))?;
    } else {
        for (package, status) in &failed {
            let what = if **status == Status::Gone { "is no longer served" } else { "does not have the locked sha256" };
            context.ui.alert(&format!(
                "error: {} {what}\nhint: run `stacklock lock --upgrade-package {}`",
                package.filename, package.name
            ));
        }
    }
    Ok(failed.is_empty().into())
}
