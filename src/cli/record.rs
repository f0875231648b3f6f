//! `stacklock record`

use std::path::PathBuf;

use super::context::{Answer, Context};
use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName};
use crate::base::text;
use crate::formats::base::Record;
use crate::ops::record;
use crate::sources::files;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stacklock record\n  stacklock record /opt/conda -o ngc.base --without numpy")]
pub struct Args {
    /// The image's interpreter, or its environment
    #[arg(default_value = "python3")]
    python: PathBuf,
    /// The file to write
    #[arg(short, long, value_name = "FILE", default_value = "stack.base")]
    output: PathBuf,
    /// Leave this package out, so that a lock may install another version; may be repeated
    #[arg(long, value_name = "NAME", value_parser = pep::package_name)]
    without: Vec<PackageName>,
}

pub fn run(args: &Args, context: &Context) -> Result<Answer> {
    let path = args.output.display();
    if args.output.is_file() && files::read_text(&args.output).is_ok_and(|old| !old.is_empty() && !Record::is_one(&old))
    {
        return Err(
            Error::input(format!("{path} is not the record of an image")).with_hint("name another file with --output")
        );
    }
    let record = record::record(&args.python, &args.without)?;
    files::write_atomically(&args.output, record.render()?.as_bytes())?;
    context.ui.status(&format!(
        "Wrote {path} with {}. Commit it, and name it in the manifest's target:\n  python = \"{}\"\n  base = {}",
        text::count(record.packages.len(), "package"),
        record.python,
        toml_edit::Value::from(path.to_string())
    ));
    Ok(Answer::Yes)
}
