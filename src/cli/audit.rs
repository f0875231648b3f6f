//! `stacklock audit`

use std::path::PathBuf;

use super::context::Context;
use super::selection::PartArgs;
use super::target::TargetArgs;
use crate::base::error::Result;
use crate::base::pep::{self, ExtraName, PackageName};
use crate::formats::foreign::Members;
use crate::formats::manifest::Part;
use crate::ops::audit::{self, AuditOptions, Format};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock audit\n  stacklock audit --all --baseline origin/main\n  stacklock audit --extra cuda --fix\n  stacklock audit requirements.txt --python 3.12 --gpu H100"
)]
pub struct Args {
    /// Another tool's lock, a pinned requirements file or a locked script, or the folder that has one
    #[arg(default_value = ".")]
    file: PathBuf,
    /// Find the smallest change that passes, and write it as constraints
    #[arg(long)]
    fix: bool,
    /// Also fail on warnings
    #[arg(long)]
    strict: bool,
    /// Fail only on what this git revision, earlier lock or saved JSON report does not have
    #[arg(long, value_name = "REV|FILE", conflicts_with = "fix")]
    baseline: Option<String>,
    /// What to print
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The same as --format json
    #[arg(long, conflicts_with = "format")]
    json: bool,
    /// The target to audit for, if [tool.stacklock] has several
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    #[command(flatten)]
    parts: PartArgs,
    /// Only this group, without the project; may be repeated
    #[arg(long = "only-group", value_name = "NAME", default_value_if("only_dev", "true", "dev"), conflicts_with_all = ["groups", "all_groups", "extras", "all_extras"])]
    only_groups: Vec<ExtraName>,
    /// The same as --only-group dev
    #[arg(long)]
    only_dev: bool,
    /// This member of the workspace; may be repeated
    #[arg(long = "package", value_name = "NAME", value_parser = pep::package_name)]
    packages: Vec<PackageName>,
    /// All members of the workspace together
    #[arg(long, conflicts_with = "packages")]
    all_packages: bool,
    /// Every set that the lock can install: each member, target, Python and combination of conflicting parts
    #[arg(long, conflicts_with_all = ["extras", "all_extras", "without_extras", "groups", "all_groups", "without_groups", "only_groups", "only_dev", "packages", "all_packages"])]
    all: bool,
    #[command(flatten)]
    machine: TargetArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<bool> {
    let mut choice = args.parts.choice();
    choice.only_groups = !args.only_groups.is_empty();
    choice
        .parts
        .extend(args.only_groups.iter().cloned().map(Part::Group));
    let members = match (args.all_packages, &args.packages[..]) {
        (true, _) => Some(Members::All),
        (false, []) => None,
        (false, names) => Some(Members::Named(names.to_vec())),
    };
    let options = AuditOptions {
        file: args.file.clone(),
        fixes: args.fix,
        is_strict: args.strict,
        format: if args.json { Format::Json } else { args.format },
        baseline: args.baseline.clone(),
        target: args.target.clone(),
        overrides: args.machine.overrides(),
        choice,
        members,
        covers_all: args.all,
    };
    audit::audit(context.ui, &context.settings, &options)
}
