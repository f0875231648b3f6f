//! `stacklock add` and `stacklock remove`

use clap::builder::FalseyValueParser;
use std::path::PathBuf;

use super::context::Context;
use super::sync::InstallArgs;
use crate::base::error::Result;
use crate::base::pep::{self, ExtraName, PackageName};
use crate::formats::manifest::{Name, PackageTable, Part};
use crate::model::source::Revision;
use crate::ops::edit::{self, Edit, EditOptions};
use crate::ops::workspace::Settings;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock add 'torch>=2.9' sgl-kernel\n  stacklock add --dev pytest\n  stacklock add --editable ../mine"
)]
pub struct AddArgs {
    /// A name with any version, a wheel, a source archive, a project's folder, or git+URL
    #[arg(required_unless_present = "files", value_name = "REQUIREMENT")]
    requirements: Vec<String>,
    /// Add all that this requirements file lists; may be repeated
    #[arg(
        short = 'r',
        long = "requirements",
        alias = "requirement",
        value_name = "FILE"
    )]
    files: Vec<PathBuf>,
    /// Install a folder so that edits take effect at once
    #[arg(short, long)]
    editable: bool,
    /// The branch, tag or commit of a repository
    #[arg(long, aliases = ["branch", "tag"])]
    rev: Option<Revision>,
    /// Take it from the manifest's index of this name
    #[arg(long, value_name = "NAME")]
    index: Option<Name>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stacklock remove sgl-kernel\n  stacklock remove --dev pytest")]
pub struct RemoveArgs {
    /// The packages to remove
    #[arg(required = true, value_name = "NAME", value_parser = pep::package_name)]
    names: Vec<PackageName>,
    #[command(flatten)]
    shared: Shared,
}

#[derive(clap::Args)]
struct Shared {
    /// In this extra of the project
    #[arg(long, value_name = "EXTRA", group = "part")]
    optional: Option<ExtraName>,
    /// In this group
    #[arg(
        long,
        value_name = "NAME",
        group = "part",
        default_value_if("dev", "true", "dev")
    )]
    group: Option<ExtraName>,
    /// In the group dev
    #[arg(long, group = "part")]
    dev: bool,
    /// Change the manifest and the lock, and no environment
    #[arg(long, env = "UV_NO_SYNC", value_parser = FalseyValueParser::new())]
    no_sync: bool,
    /// Run a source package's build code if nothing else tells its dependencies
    #[arg(long)]
    build_metadata: bool,
    /// The target to install for, if the lock has several
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    #[command(flatten)]
    install: InstallArgs,
}

pub fn add(args: &AddArgs, context: &Context) -> Result<bool> {
    let keys = PackageTable {
        editable: args.editable,
        rev: args.rev.clone(),
        index: args.index.clone(),
        ..PackageTable::default()
    };
    args.shared.apply(
        &Edit::add(&args.requirements, &args.files, &keys.into())?,
        context,
    )
}

pub fn remove(args: &RemoveArgs, context: &Context) -> Result<bool> {
    args.shared
        .apply(&Edit::Remove(args.names.clone()), context)
}

impl Shared {
    fn apply(&self, edit: &Edit, context: &Context) -> Result<bool> {
        let options = EditOptions {
            part: self
                .optional
                .clone()
                .map(Part::Extra)
                .or(self.group.clone().map(Part::Group)),
            lock_policy: self.install.lock_policy(),
            install: if self.no_sync {
                None
            } else {
                Some(self.install.options())
            },
            target: self.target.clone(),
        };
        let settings = Settings {
            builds_metadata: self.build_metadata,
            ..self.install.settings(context)
        };
        edit::edit(context.ui, &settings, edit, &options)
    }
}
