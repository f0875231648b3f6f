//! The flags that choose a share of the lock.

use crate::base::pep::ExtraName;
use crate::formats::lock::InstallSelection;
use crate::formats::manifest::{Choice, Part};

#[derive(clap::Args)]
#[command(next_help_heading = "Selection")]
pub struct SelectionArgs {
    /// The target, if the lock has several
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    /// Include this extra; may be repeated
    #[arg(long = "extra", value_name = "NAME")]
    extras: Vec<ExtraName>,
    /// Include every extra
    #[arg(long)]
    all_extras: bool,
    /// Include this group; may be repeated
    #[arg(long = "group", value_name = "NAME")]
    groups: Vec<ExtraName>,
    /// Include every group
    #[arg(long)]
    all_groups: bool,
    /// Leave this group out; may be repeated
    #[arg(long = "no-group", value_name = "NAME")]
    without_groups: Vec<ExtraName>,
    /// Leave out the groups that are included unasked, such as dev
    #[arg(long, alias = "no-dev")]
    no_default_groups: bool,
    /// Leave out the project itself, and keep its dependencies
    #[arg(long, aliases = ["no-install-project", "no-emit-project"])]
    no_project: bool,
}

impl SelectionArgs {
    pub fn selection(&self) -> InstallSelection {
        let parts = self
            .extras
            .iter()
            .cloned()
            .map(Part::Extra)
            .chain(self.groups.iter().cloned().map(Part::Group));
        let Self {
            all_extras,
            all_groups,
            no_default_groups,
            ..
        } = *self;
        let choice = Choice {
            parts: parts.collect(),
            all_extras,
            all_groups,
            no_default_groups,
            without_groups: self.without_groups.clone(),
        };
        InstallSelection {
            machine: self.target.clone(),
            choice,
            without_project: self.no_project,
        }
    }

    /// As they were typed, each after a space.
    pub fn flags(&self) -> String {
        let lists = [
            ("extra", &self.extras),
            ("group", &self.groups),
            ("no-group", &self.without_groups),
        ];
        let switches = [
            ("all-extras", self.all_extras),
            ("all-groups", self.all_groups),
            ("no-default-groups", self.no_default_groups),
            ("no-project", self.no_project),
        ];
        let named = lists
            .into_iter()
            .flat_map(|(flag, names)| names.iter().map(move |name| format!(" --{flag} {name}")));
        let switched = switches
            .into_iter()
            .filter(|(_, is_on)| *is_on)
            .map(|(flag, _)| format!(" --{flag}"));
        self.target
            .iter()
            .map(|name| format!(" --target {name}"))
            .chain(named)
            .chain(switched)
            .collect()
    }
}
