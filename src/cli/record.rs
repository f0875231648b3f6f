//! `stacklock record`

use std::path::{Path, PathBuf};

use super::context::{Answer, Context};
use crate::base::error::Result;
use crate::base::pep::{self, PackageName};
use crate::base::text;
use crate::formats::base::Record;
use crate::ops::record;
use crate::sources::files;
use crate::sources::output::Output;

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

pub fn run(args: &Args, context: &Context) -> Result<Answer> {
    let path = args.output.display();
    let is_record = |old: &Path| files::read_text(old).is_ok_and(|old| Record::is_one(&old));
    let output = Output {
        inputs: &[files::real_path(&args.python)],
        is_ours: &is_record,
        force: args.force,
    };
    output.check(&args.output)?;
    let record = record::record(&args.python, &args.without)?;
    output.write(&args.output, record.render()?.as_bytes())?;
    context.ui.status(&format!(
        "Wrote {path} with {}. Commit it, and name it in the manifest's target:\n  python = \"{}\"\n  base = {}",
        text::count(record.packages.len(), "package"),
        record.python,
        toml_edit::Value::from(path.to_string())
    ));
    Ok(Answer::Yes)
}
