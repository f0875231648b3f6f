//! `stacklock sync` and `stacklock run`

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::context::{Answer, Context};
use super::lock;
use super::wish::WishArgs;
use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName};
use crate::base::text;
use crate::formats::lock::{Stored, Wish};
use crate::ops::project;
use crate::ops::sync::{self, Plan, Removal};
use crate::ops::workspace::Workspace;

/// What every command that installs takes.
#[derive(clap::Args)]
pub struct InstallArgs {
    /// The virtual environment. Without it: .venv beside the manifest
    #[arg(long, value_name = "PATH", env = "STACKLOCK_ENVIRONMENT")]
    env: Option<PathBuf>,
    /// Skip the checks of this machine, and the import test
    #[arg(long)]
    skip_host_checks: bool,
    /// Install from the folder of `stacklock download`
    #[arg(long, value_name = "DIR")]
    wheelhouse: Option<String>,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stacklock sync\n  stacklock sync --extra cuda --no-default-groups --locked")]
pub struct SyncArgs {
    /// Fail if the lock is stale, in place of locking again
    #[arg(long)]
    locked: bool,
    /// Keep packages that the lock does not have
    #[arg(long)]
    inexact: bool,
    /// Install this package again, as after a change to its compiled code; may be repeated
    #[arg(long, value_name = "NAME", value_parser = pep::package_name)]
    reinstall_package: Vec<PackageName>,
    /// Show the changes without making them. The lock must be fresh
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    install: InstallArgs,
    #[command(flatten)]
    selection: WishArgs,
}

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  stacklock run python train.py\n  stacklock run --group test pytest -x")]
pub struct RunArgs {
    /// The program and its arguments. A .py file is given to Python
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
    /// Fail if the lock is stale, in place of locking again
    #[arg(long)]
    locked: bool,
    /// Use the environment as it is
    #[arg(long)]
    no_sync: bool,
    #[command(flatten)]
    install: InstallArgs,
    #[command(flatten)]
    selection: WishArgs,
}

#[derive(Default)]
pub struct Manner {
    pub may_lock: bool,
    pub removes: Removal,
    pub reinstalls: Vec<PackageName>,
    pub is_dry: bool,
    /// Whether to say so if there is nothing to do.
    pub confirms: bool,
}

pub fn sync(args: &SyncArgs, context: &Context) -> Result<Answer> {
    let manner = Manner {
        may_lock: !args.locked && !args.dry_run,
        removes: if args.inexact { Removal::default() } else { Removal::All },
        reinstalls: args.reinstall_package.clone(),
        is_dry: args.dry_run,
        confirms: true,
    };
    args.install.sync(&args.selection.wish(), manner, context)
}

pub fn run(args: &RunArgs, context: &Context) -> Result<Answer> {
    let context = &context.with_stdout_kept_free();
    let manner = Manner { may_lock: !args.locked, ..Manner::default() };
    if !args.no_sync && args.install.sync(&args.selection.wish(), manner, context)? == Answer::No {
        return Ok(Answer::No);
    }
    let folder = args.install.folder(&project::find_root(Path::new("."))?)?;
    if !folder.join("pyvenv.cfg").is_file() {
        return Err(
            Error::input(format!("there is no environment in {}", folder.display())).with_hint("run `stacklock sync`")
        );
    }
    let inherited = std::env::var_os("PATH").unwrap_or_default();
    let path = std::env::join_paths(sync::programs(&folder).into_iter().chain(std::env::split_paths(&inherited)));
    let is_script = Path::new(&args.command[0]).extension().is_some_and(|extension| extension == "py");
    let words: Vec<OsString> =
        is_script.then(|| "python".into()).into_iter().chain(args.command.iter().cloned()).collect();
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]).env("PATH", path.map_err(|cause| Error::io("use", &folder, cause))?);
    let cause = take_over(command.env("VIRTUAL_ENV", &folder).env_remove("PYTHONHOME"));
    Err(Error::io("run", Path::new(&words[0]), cause)
        .with_hint("if a package brings it, add that package or name its group"))
}

/// The program gets this process's signals and exit status. It returns only if it cannot start.
#[cfg(unix)]
fn take_over(command: &mut Command) -> std::io::Error {
    std::os::unix::process::CommandExt::exec(command)
}

#[cfg(not(unix))]
fn take_over(_: &mut Command) -> std::io::Error {
    std::io::ErrorKind::Unsupported.into()
}

impl InstallArgs {
    fn folder(&self, root: &Path) -> Result<PathBuf> {
        let folder = self.env.clone().unwrap_or(root.join(".venv"));
        std::path::absolute(&folder).map_err(|cause| Error::io("open", &folder, cause))
    }

    pub fn sync(&self, wish: &Wish, manner: Manner, context: &Context) -> Result<Answer> {
        let (workspace, lock) = match Workspace::with_lock(&context.settings)? {
            (workspace, Stored::Whole(lock), differences) if differences.is_empty() => (workspace, lock),
            _ if manner.may_lock && lock::run(&lock::Args::default(), context)? == Answer::No => return Ok(Answer::No),
            _ => match context.fresh_lock(false)? {
                Some(fresh) => fresh,
                None => return Ok(Answer::No),
            },
        };
        let (selected, folder) =
            (lock.select(&project::with_members(wish, &lock.inputs, &workspace.root))?, self.folder(&workspace.root)?);
        let mut plan = sync::plan(&workspace.root, &selected, &folder, &manner.removes)?;
        manner.reinstalls.iter().try_for_each(|name| plan.reinstall(name))?;
        if !plan.is_done() {
            context.ui.status(&describe(&plan, &folder, manner.is_dry));
            let wheelhouse = self.wheelhouse.iter().flat_map(|folder| ["--wheelhouse".to_owned(), folder.clone()]);
            let options: Vec<String> =
                wheelhouse.chain(self.skip_host_checks.then(|| "--skip-host-checks".to_owned())).collect();
            if manner.is_dry || !plan.carry_out(&workspace, &options, context.ui.is_quiet)? {
                return Ok(manner.is_dry.into());
            }
        }
        if manner.confirms {
            let packages = text::count(selected.lock.packages.len(), "package");
            context.ui.confirmation(&format!("{} matches stack.lock ({packages})", folder.display()))?;
        }
        Ok(Answer::Yes)
    }
}

fn describe(plan: &Plan<'_>, folder: &Path, is_dry: bool) -> String {
    let verb = |doing, would| if is_dry { would } else { doing };
    let mut lines =
        Vec::from_iter(plan.is_new.then(|| format!("{} {}", verb("Making", "Would make"), folder.display())));
    if !plan.remove.is_empty() {
        let names = text::join(plan.remove.iter().map(|(name, version)| format!("{name} {version}")), ", ");
        lines.push(format!("{} {names}", verb("Removing", "Would remove")));
    }
    if !plan.install.is_empty() {
        let is_brief = plan.is_new && !is_dry;
        let names = text::join(plan.install.iter().map(|package| &package.name), ", ");
        let what = if is_brief { text::count(plan.install.len(), "package") } else { names };
        lines.push(format!("{} {what}", verb("Installing", "Would install")));
    }
    lines.join("\n")
}
