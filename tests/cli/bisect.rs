//! `bisect`, on packages whose behaviour changes with no trace in their names or signatures.

use std::time::Duration;

use fastrand::Rng;
use serde_json::json;

use crate::support::fixtures::python;
use crate::support::{Index, Project, tools};

/// One release a month, from January 2024 on.
const RELEASES: usize = 8;

/// `check()` raises from the release `breaks_at` on.
fn publish(index: &Index, name: &str, breaks_at: usize) {
    for release in 1..=RELEASES {
        let code = format!(
            "def check():\n    if int('{release}') >= int('{breaks_at}'):\n        raise ValueError('{name} has changed')"
        );
        let time = format!("2024-{release:02}-01T00:00:00Z");
        let wheel = python(name, &format!("1.{release}"), &code);
        index.publish_with(&wheel, json!({ "upload-time": time }));
    }
}

/// `frames` breaks at 1.5, and `plots` never does.
fn index() -> Index {
    let index = Index::new([]);
    publish(&index, "frames", 5);
    publish(&index, "plots", 99);
    index
}

const PROGRAM: &str = "import frames, plots\nplots.check()\nframes.check()\n";

fn locked(index: &Index) -> Project {
    let project = Project::new(index, "frames = '*'\nplots = '*'");
    project.write("main.py", PROGRAM).run("lock").exits(0);
    project
}

fn files(project: &Project) -> String {
    let line = "find . -path ./home -prune -o -type f -print | sort | xargs sha256sum";
    project.shell(line).exits(0).stdout
}

fn uv_project(index: &Index) -> Project {
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    let file = format!(
        "[project]\nname = 'app'\nversion = '1'\nrequires-python = '>={}'\ndependencies = ['frames', 'plots']\n",
        tools::python_series()
    );
    project
        .write("pyproject.toml", file)
        .write("main.py", PROGRAM);
    project
}

#[test]
fn the_culprit_is_held_with_its_reason_and_all_else_stays_new() {
    let index = index();
    let project = locked(&index);
    project.run("sync").exits(0);
    let environment = project.installed();
    project
        .run("bisect -- python main.py")
        .exits(0)
        .says("frames breaks the command")
        .says("last good  1.4 (2024-04-01)")
        .says("first bad  1.5 (2024-05-01)")
        .says("ValueError: frames has changed")
        .says("releases of frames in question")
        .says("trial-1.log");
    assert!(project.read("stack.toml").ends_with(
        "[constraints]\n# stacklock: bisect found that 1.4 works, and that 1.5 fails with ValueError\nframes = \"<1.5\"\n"
    ));
    assert_eq!(project.pins(), "frames==1.4 plots==1.8");
    assert_eq!(project.installed(), environment);
    project.run("check").exits(0);
    project.run("run python main.py").exits(0);
    project
        .run("bisect main.py")
        .exits(0)
        .says("already passes");
}

#[test]
fn generated_histories_give_the_newest_set_that_passes() {
    let seeds = std::env::var("BISECT_SEEDS").map_or(3, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let mut names = ["p0", "p1", "p2", "p3", "p4"];
        random.shuffle(&mut names);
        let index = Index::new([]);
        let mut newest = Vec::new();
        for (at, name) in names.iter().enumerate() {
            let is_culprit = at as u64 <= seed % 3;
            let breaks_at = if is_culprit {
                random.usize(2..=RELEASES)
            } else {
                RELEASES + 1
            };
            publish(&index, name, breaks_at);
            newest.push(format!("{name}==1.{}", breaks_at - 1));
        }
        newest.sort();
        let project = Project::new(&index, &names.map(|it| format!("{it} = '*'\n")).concat());
        random.shuffle(&mut names);
        project.write(
            "main.py",
            names
                .map(|it| format!("import {it}\n{it}.check()\n"))
                .concat(),
        );
        let answer = project.run("bisect --json main.py").exits(0).json();
        assert_eq!(project.pins(), newest.join(" "), "seed {seed}");
        assert_eq!(
            answer["constraints"].as_array().unwrap().len() as u64,
            seed % 3 + 1
        );
    }
}

#[test]
fn the_users_own_constraints_hold_and_are_narrowed_in_place() {
    let index = index();
    let project = Project::new(
        &index,
        "frames = '*'\nplots = '==1.7'\n[constraints]\n# ours\nframes = '>=1.3' # why",
    );
    project.write("main.py", PROGRAM);
    project.run("bisect main.py").exits(0);
    assert_eq!(project.pins(), "frames==1.4 plots==1.7");
    let manifest = project.read("stack.toml");
    assert!(
        manifest.contains("# ours\n# stacklock: ") && manifest.contains("<1.5\" # why"),
        "{manifest}"
    );
    assert!(manifest.contains(">=1.3"), "{manifest}");
}

#[test]
fn a_dry_run_writes_nothing_and_spares_the_real_one_its_search() {
    let index = index();
    let project = locked(&index);
    let before = files(&project);
    let answer = project
        .run("bisect --dry-run --json main.py")
        .exits(0)
        .json();
    assert_eq!(files(&project), before);
    assert_eq!(answer["written"], false);
    assert_eq!(answer["constraints"], json!(["frames<1.5"]));
    assert_eq!(
        answer["culprits"][0]["first_bad"],
        json!({ "version": "1.5", "date": "2024-05-01" })
    );
    let again = project
        .run("bisect --json main.py")
        .exits(0)
        .says("Going on")
        .json();
    // The start, and each side of the answer.
    assert_eq!(
        again["trials"].as_u64(),
        answer["trials"].as_u64().map(|it| it + 3)
    );
    assert_eq!(project.pins(), "frames==1.4 plots==1.8");
}

#[test]
fn a_search_that_runs_out_of_trials_goes_on_where_it_was() {
    let index = index();
    let project = locked(&index);
    let before = files(&project);
    project
        .run("bisect --max-trials 3 main.py")
        .exits(2)
        .says("to go on");
    assert_eq!(files(&project), before);
    project
        .run("bisect main.py")
        .exits(0)
        .says("which has tried 3 sets");
}

#[test]
fn a_command_that_never_passes_or_is_unsteady_has_nothing_written() {
    let index = index();
    let counter = "import os, sys\nmark = os.path.expanduser('~/mark')\nopen(mark, 'a').write('x')\nruns = os.path.getsize(mark)\n";
    for (program, told) in [
        ("raise KeyError('data')".to_owned(), "fails with every set"),
        (
            format!("{counter}sys.exit(runs == 1)"),
            "both passed and failed",
        ),
        (
            format!("{counter}sys.exit(runs != 2)"),
            "both passed and failed",
        ),
        (
            format!("import os\nos.mkdir(os.path.expanduser('~/rows'))\n{PROGRAM}"),
            "leaves behind",
        ),
    ] {
        let project = locked(&index);
        project.write("main.py", program);
        let before = files(&project);
        project.run("bisect main.py").exits(1).says(told);
        assert_eq!(files(&project), before);
    }
}

#[test]
fn exit_125_skips_a_release() {
    let index = index();
    let project = locked(&index);
    let skip =
        "import sys, importlib.metadata as m\nif m.version('frames') == '1.4': sys.exit(125)\n";
    project.write("main.py", format!("{skip}{PROGRAM}"));
    project
        .run("bisect main.py")
        .exits(0)
        .says("last good  1.3")
        .says("first bad  1.5");
    assert_eq!(project.pins(), "frames==1.3 plots==1.8");
}

#[test]
fn a_run_that_hangs_fails_and_leaves_no_process_behind() {
    let index = index();
    let project = locked(&index);
    project.write("main.py", PROGRAM);
    let hang = "python main.py || { sleep 600 & echo $! >>$HOME/sleepers; wait; }";
    project.write("hang.sh", hang);
    project
        .run("bisect --timeout 3 --good 2024-04-15 sh hang.sh")
        .exits(0)
        .says("ran out of time");
    assert_eq!(project.pins(), "frames==1.4 plots==1.8");
    for process in project.read("home/sleepers").lines() {
        let state = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap_or_default();
        assert!(state.is_empty() || state.contains(") Z"), "{state}");
    }
}

#[test]
fn good_takes_a_date_a_lock_or_a_revision() {
    let index = index();
    let project = Project::new(&index, "frames = '==1.2'\nplots = '*'");
    project
        .write("main.py", PROGRAM)
        .write(".gitignore", "home\n")
        .run("lock")
        .exits(0);
    project.commit(".");
    project.write("old.lock", project.read("stack.lock"));
    project.write("old.txt", "frames==1.1\nplots==1.1\n");
    project
        .replace("stack.toml", "==1.2", "*")
        .run("lock --upgrade")
        .exits(0);
    for good in ["2024-03-15", "old.lock", "old.txt", "HEAD"] {
        project
            .run(&format!("bisect --dry-run --good {good} main.py {good}"))
            .exits(0)
            .says("Would write frames<1.5");
    }
    project
        .run("bisect --good 2024-06-15 main.py")
        .exits(1)
        .says("name another --good");
    project
        .run("bisect --good nonsense main.py")
        .exits(2)
        .says("no date, no file and no git revision");
}

#[test]
fn a_uv_project_gets_constraints_under_which_uv_runs_it() {
    let index = index();
    let project = uv_project(&index);
    project.shell("uv lock").exits(0);
    let lock = project.read("uv.lock");
    project
        .run("bisect -- uv run main.py")
        .exits(0)
        .says("Wrote frames<1.5 to pyproject.toml; next, run `uv lock`");
    assert_eq!(project.read("uv.lock"), lock);
    assert!(!project.path("stack.lock").exists() && !project.path(".venv").exists());
    project.shell("uv run main.py").exits(0);
}

#[test]
fn another_tool_is_also_told_of_what_the_check_has_moved() {
    let index = index();
    index.publish(&python("plots", "2", ""));
    let project = uv_project(&index);
    project.shell("uv lock").exits(0);
    project
        .run("bisect main.py")
        .exits(0)
        .says("frames<1.5, plots==1.8");
    project.shell("uv run main.py").exits(0);
}

#[test]
fn a_pip_project_gets_a_constraints_file() {
    let index = index();
    for files in [
        &[("requirements.txt", "frames\nplots>=1.6\n")][..],
        &[("requirements.txt", "frames==1.8\nplots==1.8\n")],
        &[
            ("requirements.txt", "frames==1.7\nplots==1.8\n"),
            ("requirements.in", "frames\nplots\n"),
        ],
    ] {
        let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
        project.write("main.py", PROGRAM);
        for (name, text) in files {
            project.write(name, text);
        }
        project
            .run("bisect main.py")
            .exits(0)
            .says("Wrote frames<1.5 to constraints.txt");
        assert!(
            project
                .read("constraints.txt")
                .ends_with("ValueError\nframes<1.5\n")
        );
        assert_eq!(project.read(files[0].0), files[0].1);
    }
}

#[test]
fn an_interpreter_of_another_environment_is_refused() {
    let index = index();
    let project = locked(&index);
    project.run("sync").exits(0);
    project
        .run("bisect .venv/bin/python main.py")
        .exits(2)
        .says("would not see the versions");
}

#[test]
fn a_kill_at_any_point_leaves_the_project_as_it_was_or_mended() {
    let index = index();
    let kills = std::env::var("KILLS").map_or(6, |kills| kills.parse().unwrap());
    let mut random = Rng::with_seed(1);
    let project = locked(&index);
    let before = files(&project);
    for _ in 0..kills {
        let mut search = project.stacklock("bisect main.py").spawn().unwrap();
        std::thread::sleep(Duration::from_millis(random.u64(..700)));
        search.kill().unwrap();
        search.wait().unwrap();
        project.run("check").exits(0);
        if project.pins() != "frames==1.8 plots==1.8" {
            break;
        }
        assert_eq!(files(&project), before);
    }
    project.run("bisect main.py").exits(0);
    assert_eq!(project.pins(), "frames==1.4 plots==1.8");
}
