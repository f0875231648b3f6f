//! The command line: flags in, an exit status out. Each command's file turns its flags into the options of its `ops`.

mod audit;
mod bisect;
mod cache;
mod check;
mod context;
mod doctor;
mod edit;
mod export;
mod init;
mod inspect;
mod lock;
mod matrix;
mod record;
mod selection;
mod sync;
mod target;
mod tree;
mod why;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};
use context::Context;

use crate::base::error::{Error, Result};
use crate::console::Ui;
use crate::model::location::Location;
use crate::ops::workspace::Settings;

const AFTER_HELP: &str = "\
Examples:
  stacklock audit                       Check the uv.lock in this folder
  stacklock init torch sgl-kernel       Write a stack.toml for this machine
  stacklock lock                        Solve it, and write stack.lock
  stacklock run python serve.py         Install the lock into .venv, and run there
  stacklock bisect -- python train.py   Find the versions with which that works
  stacklock export -o install.sh        Write an install script
  stacklock matrix sgl-kernel torch     See which versions import together
  stacklock doctor .venv                Find out why an import fails

Exit status: 0 yes, 1 no (no solution, stale lock, broken environment), 2 could not tell.";

const JOBS: [(&str, &[&str]); 5] = [
    ("Find out what is wrong", &["audit", "doctor", "bisect"]),
    (
        "Work in a project",
        &["init", "lock", "add", "remove", "sync", "run"],
    ),
    ("Ship it", &["check", "export", "download", "record"]),
    ("Look inside", &["why", "tree", "matrix", "inspect"]),
    ("Set stacklock up", &["cache", "completions"]),
];

#[derive(Parser)]
#[command(name = "stacklock", version, about, after_help = AFTER_HELP, max_term_width = 110)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Check that another tool's lock, such as uv.lock, will import and fits your code
    Audit(audit::Args),
    /// Write a stack.toml for this machine
    Init(init::Args),
    /// Solve stack.toml or pyproject.toml for versions that import, and write stack.lock
    Lock(lock::Args),
    /// Check that stack.lock is whole and matches the manifest
    Check(check::Args),
    /// Add packages to the manifest, then lock and install them
    Add(edit::AddArgs),
    /// Remove packages from the manifest, the lock and the environment
    Remove(edit::RemoveArgs),
    /// Make .venv match the lock, through uv or pip
    Sync(sync::SyncArgs),
    /// Run a program in .venv, after bringing that up to date
    Run(sync::RunArgs),
    /// Find the newest versions with which a command works, by running it
    Bisect(bisect::Args),
    /// Record the packages of a base image, for a target to build on
    Record(record::Args),
    /// Write the lock as an install script, a Dockerfile or another tool's file
    Export(export::ExportArgs),
    /// Download and verify the locked files
    Download(export::DownloadArgs),
    /// Show who needs a package, and why not another version
    Why(why::Args),
    /// Show declared and link dependencies
    Tree(tree::Args),
    /// Show which versions of two packages import together
    Matrix(matrix::Args),
    /// Show what a wheel, library or PTX file provides and needs
    Inspect(inspect::Args),
    /// Check an installed environment, without importing anything
    Doctor(doctor::Args),
    /// Manage the cache
    Cache(cache::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(stacklock completions bash)")]
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
struct Global {
    /// Run as if started in this folder
    #[arg(long, global = true, value_name = "DIR")]
    directory: Option<PathBuf>,
    /// The cache folder [env: STACKLOCK_CACHE_DIR]
    #[arg(long, global = true, value_name = "DIR")]
    cache_dir: Option<PathBuf>,
    /// A published cache folder to read from too
    #[arg(
        long,
        global = true,
        value_name = "URL",
        env = "STACKLOCK_SHARED_CACHE",
        hide_env_values = true
    )]
    shared_cache: Option<String>,
    /// The index for packages that name none, in place of your installer's
    #[arg(long, global = true, value_name = "URL")]
    default_index: Option<String>,
    /// Use only the cache and local files
    #[arg(long, global = true)]
    offline: bool,
    /// Print only results that the exit status does not tell, and errors
    #[arg(short, long, global = true, action = clap::ArgAction::Count, conflicts_with = "verbose")]
    quiet: u8,
    /// Print more detail, why versions were passed over, and where the time went; twice for more
    #[arg(short, long, global = true, action = clap::ArgAction::Count)]
    verbose: u8,
}

/// clap has no headings for commands, so the list is put into its template.
fn with_commands_by_job(cli: clap::Command) -> clap::Command {
    let heading = cli.get_styles().get_header();
    let mut list = String::new();
    for (job, names) in JOBS {
        list += &format!("{heading}{job}:{heading:#}\n");
        for command in names.iter().filter_map(|name| cli.find_subcommand(name)) {
            let about = command
                .get_about()
                .map(ToString::to_string)
                .unwrap_or_default();
            list += &format!("  {:13}{about}\n", command.get_name());
        }
        list.push('\n');
    }
    let template = format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    );
    cli.help_template(template)
}

pub fn main() -> ExitCode {
    let matches = with_commands_by_job(Cli::command()).get_matches();
    let Cli { command, global } =
        Cli::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    // Huge pages and memory that is kept for reuse make a solve from the cache a quarter faster. With dozens of
    // threads waiting on a network, they only cost memory.
    if !global.offline {
        mimalloc::option_set(mimalloc::sys::mi_option_purge_delay, 0);
        #[cfg(target_os = "linux")]
        let _ = rustix::thread::disable_transparent_huge_pages(true);
    }
    let ui = Ui {
        is_quiet: global.quiet > 0,
        is_verbose: global.verbose > 0,
        keeps_stdout_free: false,
    };
    ui.start_log(global.verbose);
    match settings(&global).and_then(|settings| run(&command, &Context { ui, settings })) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::from(1),
        Err(error) => {
            ui.error(&error);
            ExitCode::from(2)
        }
    }
}

fn settings(global: &Global) -> Result<Settings> {
    if let Some(folder) = &global.directory {
        std::env::set_current_dir(folder).map_err(|cause| Error::io("enter", folder, cause))?;
    }
    // Parsed here because clap would echo a bad address, password and all.
    let location = |flag: &str, written: &Option<String>| {
        let written = written.as_deref().filter(|written| !written.is_empty());
        written
            .map(|written| {
                written
                    .parse::<Location>()
                    .map_err(|cause| Error::input(format!("{flag}: {cause}")))
            })
            .transpose()
    };
    Ok(Settings {
        cache_dir: global.cache_dir.clone(),
        shared_cache: location("--shared-cache", &global.shared_cache)?,
        default_index: location("--default-index", &global.default_index)?,
        offline: global.offline,
        ..Settings::default()
    })
}

/// Says yes or no, for the exit status.
fn run(command: &Command, context: &Context) -> Result<bool> {
    match command {
        Command::Audit(args) => audit::run(args, context),
        Command::Init(args) => init::run(args, context),
        Command::Lock(args) => lock::run(args, context),
        Command::Check(args) => check::run(args, context),
        Command::Export(args) => export::export(args, context),
        Command::Download(args) => export::download(args, context),
        Command::Add(args) => edit::add(args, context),
        Command::Remove(args) => edit::remove(args, context),
        Command::Sync(args) => sync::sync(args, context),
        Command::Run(args) => sync::run(args, context),
        Command::Bisect(args) => bisect::run(args, context),
        Command::Record(args) => record::run(args, context),
        Command::Why(args) => why::run(args, context),
        Command::Tree(args) => tree::run(args, context),
        Command::Matrix(args) => matrix::run(args, context),
        Command::Inspect(args) => inspect::run(args, context),
        Command::Doctor(args) => doctor::run(args, context),
        Command::Cache(args) => cache::run(args, context),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "stacklock", &mut script);
            context
                .ui
                .result(&String::from_utf8_lossy(&script).replace('\t', "    "))
                .map(|()| true)
        }
    }
}

#[test]
fn every_command_has_its_job() {
    let mut listed = Vec::from_iter(JOBS.iter().flat_map(|(_, names)| names.iter().copied()));
    let cli = Cli::command();
    let mut all = Vec::from_iter(cli.get_subcommands().map(clap::Command::get_name));
    listed.sort_unstable();
    all.sort_unstable();
    assert_eq!(listed, all);
}
