//! The flags that choose a share of a project.

use clap::builder::FalseyValueParser;

use crate::base::pep::ExtraName;
use crate::formats::lock::InstallSelection;
use crate::formats::manifest::{Choice, Part, Parts};

/// They mean what they do in `uv sync`.
#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct PartArgs {
    /// Include this extra; may be repeated
    #[arg(long = "extra", value_name = "NAME")]
    extras: Vec<ExtraName>,
    /// Include every extra
    #[arg(long)]
    all_extras: bool,
    /// Leave this extra out; may be repeated
    #[arg(long = "no-extra", value_name = "NAME")]
    without_extras: Vec<ExtraName>,
    /// Include this group; may be repeated
    #[arg(long = "group", value_name = "NAME")]
    groups: Vec<ExtraName>,
    /// Include every group
    #[arg(long)]
    all_groups: bool,
    /// Leave this group out; may be repeated
    #[arg(
        long = "no-group",
        value_name = "NAME",
        env = "UV_NO_GROUP",
        value_delimiter = ' '
    )]
    without_groups: Vec<ExtraName>,
    /// Leave out the group dev
    #[arg(long, env = "UV_NO_DEV", value_parser = FalseyValueParser::new())]
    no_dev: bool,
    /// Leave out all groups that are included unasked
    #[arg(long, env = "UV_NO_DEFAULT_GROUPS", value_parser = FalseyValueParser::new())]
    no_default_groups: bool,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionArgs {
    /// The target, if the lock has several
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    #[command(flatten)]
    parts: PartArgs,
    /// Leave out the project itself, and keep its dependencies
    #[arg(long, aliases = ["no-install-project", "no-emit-project"])]
    no_project: bool,
}

impl PartArgs {
    pub fn choice(&self) -> Choice {
        Choice {
            parts: parts(&self.extras, &self.groups),
            all_extras: self.all_extras,
            all_groups: self.all_groups,
            no_default_groups: self.no_default_groups,
            no_dev: self.no_dev,
            without: parts(&self.without_extras, &self.without_groups),
            only_groups: false,
        }
    }
}

fn parts(extras: &[ExtraName], groups: &[ExtraName]) -> Parts {
    let extras = extras.iter().cloned().map(Part::Extra);
    extras
        .chain(groups.iter().cloned().map(Part::Group))
        .collect()
}

impl SelectionArgs {
    pub fn selection(&self) -> InstallSelection {
        InstallSelection {
            machine: self.target.clone(),
            choice: self.parts.choice(),
            without_project: self.no_project,
        }
    }

    /// As they were typed, each after a space.
    pub fn flags(&self) -> String {
        let parts = &self.parts;
        let mut flags =
            String::from_iter(self.target.iter().map(|name| format!(" --target {name}")));
        let lists = [
            ("extra", &parts.extras),
            ("no-extra", &parts.without_extras),
            ("group", &parts.groups),
            ("no-group", &parts.without_groups),
        ];
        for (flag, names) in lists {
            flags.extend(names.iter().map(|name| format!(" --{flag} {name}")));
        }
        let switches = [
            ("all-extras", parts.all_extras),
            ("all-groups", parts.all_groups),
            ("no-dev", parts.no_dev),
            ("no-default-groups", parts.no_default_groups),
            ("no-project", self.no_project),
        ];
        for (flag, _) in switches.iter().filter(|(_, is_on)| *is_on) {
            flags += &format!(" --{flag}");
        }
        flags
    }
}
