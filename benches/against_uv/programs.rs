//! How often a short program runs, when its main package is at an old release and all else is left open.

use serde::Deserialize;

use crate::measure::{uv_compile, with_tools};
use crate::support::Project;

/// The main package is pinned at what was its newest release on each of these days.
const DAYS: [&str; 2] = ["2023-06-01", "2024-12-01"];
const PYTHON: &str = "3.11";
const RUN: &str = "timeout 300 python -W ignore main.py";

#[derive(Deserialize)]
struct Programs {
    program: Vec<Program>,
}

#[derive(Deserialize)]
struct Program {
    requirements: Vec<String>,
    code: String,
}

pub fn run() {
    let Programs { program: all } = toml::from_str(include_str!("programs.toml")).unwrap();
    // One project serves all, so that each wheel is downloaded once.
    let project = with_tools(Project::online())
        .env("MPLBACKEND", "agg")
        .env("HF_HUB_OFFLINE", "1")
        .env("NO_ALBUMENTATIONS_UPDATE", "1");
    println!("| Pin | With uv | With stacklock | After bisect |\n|---|---|---|---|");
    let (mut count, mut running) = (0, [0; 3]);
    for (program, day) in all.iter().flat_map(|it| DAYS.map(|day| (it, day))) {
        project.write("main.py", &program.code);
        let Some(requirements) = pinned_on(&project, program, day) else {
            println!(
                "| {}, left out: it did not run on {day} | | | |",
                program.requirements[0]
            );
            continue;
        };
        let outcomes = outcomes(&project, &requirements);
        let words = outcomes.map(|runs| if runs { "runs" } else { "fails" });
        println!("| {} | {} |", requirements[0], words.join(" | "));
        count += 1;
        for (total, runs) in running.iter_mut().zip(outcomes) {
            *total += usize::from(runs);
        }
    }
    let [uv, locked, bisected] = running;
    println!("| all {count} | {uv} | {locked} | {bisected} |");
}

/// `None` if the program does not run with the versions of that day.
fn pinned_on(project: &Project, program: &Program, day: &str) -> Option<Vec<String>> {
    let mut requirements = program.requirements.clone();
    let of_that_day = uv_compile("requirements.in", PYTHON).replace("2026-12-25", day);
    if !runs_with_uv(project, &requirements, &of_that_day) {
        return None;
    }
    let start = format!("{}==", requirements[0].split('[').next()?);
    let pins = project.read("pins.txt");
    let version = pins.lines().find_map(|line| line.strip_prefix(&start))?;
    requirements[0] += &format!("=={version}");
    Some(requirements)
}

/// Whether it runs with uv's lock, with stacklock's, and with stacklock's after any `bisect` that it takes.
fn outcomes(project: &Project, requirements: &[String]) -> [bool; 3] {
    let with_uv = runs_with_uv(
        project,
        requirements,
        &uv_compile("requirements.in", PYTHON),
    );
    let manifest = format!(
        "[project]\nname = 'app'\nversion = '1'\ndependencies = {requirements:?}\n\
         [tool.uv]\nexclude-newer = '2026-12-25T00:00:00Z'\n\
         [tool.stacklock.target]\npython = '{PYTHON}'\nplatform = 'x86_64-manylinux_2_35'\n"
    );
    project.write("pyproject.toml", manifest);
    let locked = succeeds(
        project,
        &format!("rm -rf .venv stack.lock; $SL lock && $SL run {RUN}"),
    );
    let bisected = locked || succeeds(project, &format!("$SL bisect -- {RUN} && $SL run {RUN}"));
    project.shell("rm pyproject.toml").exits(0);
    [with_uv, locked, bisected]
}

fn runs_with_uv(project: &Project, requirements: &[String], compile: &str) -> bool {
    project.write("requirements.in", requirements.join("\n"));
    let steps = [
        "rm -rf .venv pins.txt",
        &format!("uv {compile} -o pins.txt"),
        &format!("uv venv --python {PYTHON}"),
        "uv pip sync pins.txt",
        &format!("PATH=$PWD/.venv/bin:$PATH {RUN}"),
    ];
    succeeds(project, &steps.join(" && "))
}

fn succeeds(project: &Project, line: &str) -> bool {
    project.shell(line).code == Some(0)
}
