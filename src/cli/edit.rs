//! `stacklock add` and `stacklock remove`

use std::path::Path;

use super::context::{Answer, Context};
use super::lock;
use super::sync::{InstallArgs, Manner};
use crate::base::error::Result;
use crate::base::pep::{self, ExtraName, PackageName, Specifier};
use crate::formats::lock::Wish;
use crate::formats::manifest::{Choice, Name, PackageTable, Part};
use crate::model::source::Revision;
use crate::ops::edit::{Addition, Editor};
use crate::ops::lock::{self as locking, Upgrade, Verdict};
use crate::ops::sync::Removal;
use crate::ops::workspace::{Settings, Workspace};
use crate::sources::project;

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock add 'torch>=2.9' sgl-kernel\n  stacklock add --dev pytest\n  stacklock add --editable ../mine"
)]
pub struct AddArgs {
    /// A name with any version, a wheel, a project's folder, or git+URL
    #[arg(required = true, value_name = "REQUIREMENT")]
    requirements: Vec<String>,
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
    #[arg(long, value_name = "NAME", group = "part", default_value_if("dev", "true", "dev"))]
    group: Option<ExtraName>,
    /// In the group dev
    #[arg(long, group = "part")]
    dev: bool,
    /// Change the manifest and the lock, and no environment
    #[arg(long)]
    no_sync: bool,
    /// The target to install for, if the lock has several
    #[arg(long, value_name = "NAME")]
    target: Option<String>,
    #[command(flatten)]
    install: InstallArgs,
}

pub fn add(args: &AddArgs, context: &Context) -> Result<Answer> {
    let (editor, part) = (Editor::open()?, args.shared.part());
    let settings = PackageTable {
        editable: args.editable,
        rev: args.rev.clone(),
        index: args.index.clone(),
        ..PackageTable::default()
    }
    .into();
    let mut additions: Vec<Addition> =
        args.requirements.iter().map(|written| editor.addition(written, &settings)).collect::<Result<_>>()?;
    let listed = Workspace::find(Path::new("."), &context.settings)?.manifest.packages_mut(part.as_ref()).clone();
    let edit = || {
        editor.add(part.as_ref(), &additions)?;
        let is_bare = |it: &&mut Addition| {
            it.requirement.specifier.is_any() && it.source.is_none() && !listed.contains_key(&it.requirement.name)
        };
        set_lower_bounds(additions.iter_mut().filter(is_bare).collect(), context)?;
        editor.add(part.as_ref(), &additions)
    };
    args.shared.apply(&editor, edit, part.clone(), context)
}

/// As in uv, a bare name gets the version that it is locked at as its lower bound.
fn set_lower_bounds(bare: Vec<&mut Addition>, context: &Context) -> Result<()> {
    if bare.is_empty() {
        return Ok(());
    }
    let workspace = Workspace::find(Path::new("."), &Settings { refresh: true, ..context.settings.clone() })?;
    let stored = project::read_lock(&workspace.root)?;
    let solve = || locking::lock(&workspace, &stored, &Upgrade::Nothing, |_, _| ());
    let Verdict::Locked(locked) = context.ui.with_progress("Resolving", &workspace.store, None, solve)? else {
        return Ok(());
    };
    for Addition { requirement, .. } in bare {
        let files = locked.lock.packages.iter().filter(|package| package.name == requirement.name && package.is_file());
        requirement.specifier =
            files.map(|package| &package.version).min().map(Specifier::at_least).unwrap_or_default();
    }
    Ok(())
}

pub fn remove(args: &RemoveArgs, context: &Context) -> Result<Answer> {
    let editor = Editor::open()?;
    args.shared.apply(&editor, || editor.remove(args.shared.part().as_ref(), &args.names), None, context)
}

impl Shared {
    fn part(&self) -> Option<Part> {
        self.optional.clone().map(Part::Extra).or(self.group.clone().map(Part::Group))
    }

    /// Edits, locks and syncs. Unless it locks, the manifest stays as it was.
    fn apply(
        &self,
        editor: &Editor,
        edit: impl FnOnce() -> Result<()>,
        installed: Option<Part>,
        context: &Context,
    ) -> Result<Answer> {
        let before = project::read_lock(&crate::ops::project::find_root(Path::new("."))?)?;
        let answer = edit().and_then(|()| lock::run(&lock::Args::default(), context));
        if !matches!(answer, Ok(Answer::Yes)) {
            editor.undo()?;
            answer
                .as_ref()
                .ok()
                .inspect(|_| context.ui.alert(&format!("note: {} is as it was", editor.path.display())));
            return answer;
        }
        if let Some(extra) = self.optional.as_ref().filter(|_| editor.is_in_member()) {
            context.ui.status(&format!(
                "note: a member's extra is locked only once something requires the member with `[{extra}]`"
            ));
        }
        if self.no_sync {
            return answer;
        }
        let Some((_, lock)) = context.fresh_lock(false)? else { return Ok(Answer::No) };
        if self.target.is_none() && lock.inputs.targets.len() > 1 {
            context.ui.status("note: nothing was installed; `stacklock sync --target NAME` does that");
            return answer;
        }
        let parts = installed.into_iter().filter(|part| lock.inputs.parts().contains(part)).collect();
        let wish = Wish {
            machine: self.target.clone(),
            choice: Choice { parts, ..Choice::default() },
            without_project: false,
        };
        // Whatever else is installed stays, such as an extra that an earlier sync brought.
        let was_locked = before.lock().into_iter().flat_map(|old| &old.packages).map(|package| package.name.clone());
        let dropped = was_locked.filter(|name| lock.packages.iter().all(|package| package.name != *name)).collect();
        self.install.sync(&wish, Manner { removes: Removal::Only(dropped), ..Manner::default() }, context)
    }
}
