//! Kills `add`, `sync` and `run` at random moments. `KILLS` sets how many times.

use std::os::unix::process::CommandExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::support::fixtures::*;
use crate::support::{Index, Project, Wheel};

const MODULES: usize = 150;
const OWN_FILES: [&str; 3] = ["notes.txt", ".venv/bin/my-tool", ".venv/share/data/corpus"];
/// Each installed package must have all the files of its version, and none of another's. No other package may import.
const JUDGE: &str = "import importlib.metadata, importlib.util, pathlib, sys
installed = {it.metadata['Name']: it.version for it in importlib.metadata.distributions()}
for name in ('big', 'added', 'hand'):
    spec = importlib.util.find_spec(name)
    assert (spec is not None) == (name in installed), name
    if spec:
        files = sorted(it.name for it in pathlib.Path(spec.origin).parent.glob('m*.py'))
        assert files == sorted(f'm{installed[name]}_{at}.py' for at in range(int(sys.argv[1]))), name
print(*sorted(f'{name}=={version}' for name, version in installed.items() if name in ('big', 'added')))";

fn bulky(name: &str, version: &str) -> Wheel {
    (0..MODULES).fold(plain(name, version), |wheel, at| {
        wheel.file(&format!("{name}/m{version}_{at}.py"), "x = 1")
    })
}

/// A project that has `big` 1 and a package that the user has installed, unless it has no environment yet.
fn project(index: &Index, installer: &str, has_environment: bool) -> Project {
    let project = Project::new(index, "big = '1'  # mine")
        .env("INSTALLER", installer)
        .env("UV_LINK_MODE", "copy");
    project
        .write("judge.py", JUDGE)
        .write(OWN_FILES[0], "mine")
        .run("lock")
        .exits(0);
    if has_environment {
        project.shell("$SL sync; uv pip install -q hand").exits(0);
        for name in OWN_FILES {
            project.write(name, "mine");
        }
    }
    project
}

#[track_caller]
fn assert_environment_is_the_locks(project: &Project, case: &str) {
    let judged = project.shell(&format!(".venv/bin/python judge.py {MODULES}"));
    assert_eq!(
        (judged.code, judged.stdout.trim()),
        (Some(0), project.pins().as_str()),
        "{case}\n{}",
        judged.stderr
    );
}

fn kill_and_run_again(index: &Index, seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let installer = if random.u8(..5) == 0 { "pip" } else { "uv" };
    let has_environment = random.u8(..4) > 0;
    let command = random
        .choice(["add added big==2", "sync --inexact", "run true"])
        .unwrap();
    let signal = random.choice(["KILL", "KILL", "INT", "TERM"]).unwrap();
    let is_group = random.u8(..4) > 0;
    let case = format!("seed {seed}: {signal} to `{command}` with {installer}");
    let prepare = || {
        let project = project(index, installer, has_environment);
        if !command.starts_with("add") {
            project.replace("stack.toml", "big = '1'", "added = '*'\nbig = '2'");
        }
        project
    };

    // The moment is a share of the time that the command takes on this machine.
    let rehearsal = prepare();
    let started = Instant::now();
    rehearsal.run(command).exits(0);
    let delay = Duration::from_secs_f64(started.elapsed().as_secs_f64() * random.f64());

    let project = prepare();
    let mut child = project
        .stacklock(command)
        .process_group(0)
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    std::thread::sleep(delay);
    project
        .shell(&format!(
            "kill -s {signal} -- {}{} || :",
            if is_group { "-" } else { "" },
            child.id()
        ))
        .exits(0);
    child.wait().unwrap();

    if command.starts_with("add") {
        assert_eq!(
            project.run("check --offline").code,
            Some(0),
            "{case}: the manifest and the lock are not both old or both new"
        );
    }
    if project
        .run("sync --inexact --dry-run")
        .stdout
        .contains("matches")
        && !command.starts_with("add")
    {
        assert_environment_is_the_locks(&project, &case);
    }
    let again = project.run(command);
    assert_eq!(again.code, Some(0), "{case}\n{}", again.all());
    assert_eq!(project.pins(), "added==1 big==2", "{case}");
    assert_environment_is_the_locks(&project, &case);
    assert!(project.read("stack.toml").contains("# mine"), "{case}");
    if has_environment {
        assert!(
            OWN_FILES.iter().all(|name| project.read(name) == "mine"),
            "{case}"
        );
        assert_eq!(project.import("hand").code, Some(0), "{case}");
    }
}

#[test]
fn no_kill_loses_a_file_or_leaves_an_environment_that_wrongly_passes() {
    let index = Index::new(&[
        bulky("big", "1"),
        bulky("big", "2"),
        bulky("added", "1"),
        bulky("hand", "1"),
    ]);
    let kills = std::env::var("KILLS").map_or(12, |count| count.parse().unwrap());
    for seed in 0..kills {
        kill_and_run_again(&index, seed);
    }
}

#[test]
fn a_run_waits_for_an_orphan_that_is_still_making_the_environment() {
    let index = Index::new(&[plain("big", "1")]);
    let project = project(&index, "uv", false);
    // It outlives stacklock, and goes on once the second run has said something.
    let slow_uv = r#"#!/bin/sh
if [ "$1" = venv ]; then
    kill -s KILL $PPID
    until [ -s said.txt ]; do sleep 0.05; done
fi
PATH=${PATH#*:} exec uv "$@"
"#;
    project.write("slow/uv", slow_uv);
    project
        .shell("chmod +x slow/uv; PATH=$PWD/slow:$PATH $SL sync || $SL sync 2> said.txt")
        .exits(0);
    let said = project.read("said.txt");
    assert!(said.starts_with("Waiting"), "{said}");
    assert_eq!(project.import("big").code, Some(0));
}
