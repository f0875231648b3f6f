//! An environment keeps what is the user's, and is mended after whatever happened to it.

use crate::support::fixtures::*;
use crate::support::{Index, Project, Wheel};

const OWN_FILES: [&str; 3] = [
    "bin/my-tool",
    "etc/jupyter/conf.json",
    "share/nltk_data/corpus",
];

fn with_script(name: &str) -> Wheel {
    python(name, "1", "import sys\ndef main(): print(sys.prefix)").file(
        &format!("{name}-1.dist-info/entry_points.txt"),
        format!("[console_scripts]\n{name} = {name}:main\n"),
    )
}

/// `a` is locked, and the user has added `hand` and some files.
fn lived_in(index: &Index, install: &str) -> Project {
    let project = Project::new(index, "a = '*'");
    project
        .shell(&format!(
            "{install}; uv pip install -q hand; echo 'export MINE=1' >>.venv/bin/activate"
        ))
        .exits(0);
    for name in OWN_FILES {
        project.write(&format!(".venv/{name}"), "mine");
    }
    project
}

#[test]
fn a_moved_environment_is_mended_in_place() {
    let index = Index::new(&[with_script("a"), with_script("hand")]);
    for installer in ["uv", "pip"] {
        let project = lived_in(&index, &format!("INSTALLER={installer} $SL sync"));
        let mut place = ".".to_owned();
        for next in ["with space", "plain", "plain2"] {
            project
                .shell(&format!(
                    "mkdir '{next}'; cd '{place}'; mv stack.* .venv \"$HOME/../{next}\""
                ))
                .exits(0);
            place = next.to_owned();
            let environment = format!("{}\n", project.path(next).join(".venv").display());
            let there = |line: &str| project.shell(&format!("cd '{next}'; {line}")).exits(0);
            assert_eq!(
                there("$SL run a")
                    .says("Mending")
                    .never_says("Installing")
                    .stdout,
                environment
            );
            assert_eq!(there("$SL run hand").stdout, environment);
            assert_eq!(
                there("bash -c '. .venv/bin/activate; [ $MINE = 1 ] && echo \"$VIRTUAL_ENV\"'")
                    .stdout,
                environment
            );
            assert!(
                OWN_FILES
                    .iter()
                    .all(|name| project.read(&format!("{next}/.venv/{name}")) == "mine")
            );
        }
    }
}

#[test]
fn an_environment_for_another_python_keeps_or_sets_aside_what_is_not_ours() {
    let index = Index::new(&[with_script("a"), with_script("hand")]);
    for (install, again) in [
        ("$SL sync", "$SL run true"),
        ("$SL lock; $SL export -o i.sh; sh i.sh", "sh i.sh"),
    ] {
        let project = lived_in(&index, install);
        project
            .shell("cd .venv; mv lib/python3.* lib/python3.7; sed -i 's/= 3[.][0-9.]*$/= 3.7.1/' pyvenv.cfg")
            .exits(0);
        project.shell(again).exits(0).says("set aside");
        project
            .shell(".venv/bin/a; $SL check --env .venv; ! ls .venv/lib/python3.7")
            .exits(0);
        assert!(
            OWN_FILES
                .iter()
                .all(|name| project.read(&format!(".venv/{name}")) == "mine")
        );
        let aside = project
            .shell("ls .venv/.stacklock-set-aside/1/lib/python3.7/site-packages")
            .stdout;
        assert_eq!(aside, "hand\nhand-1.dist-info\n");
    }
}

#[test]
fn an_environment_that_has_lost_its_interpreter_keeps_its_packages() {
    let index = Index::new(&[with_script("a"), with_script("hand")]);
    let project = lived_in(&index, "$SL sync");
    project
        .shell("ln -sf /absent .venv/bin/python; $SL run hand; grep MINE .venv/bin/activate")
        .exits(0)
        .never_says("Installing");
}

#[test]
fn first_runs_at_the_same_time_install_once() {
    let index = Index::new(&[plain("a", "1")]);
    let project = Project::new(&index, "a = '*'");
    project.write(
        "job.py",
        "import a, os, time\nfor _ in range(200): assert os.path.exists(a.__file__); time.sleep(0.002)",
    );
    let all = "$SL lock; for it in 1 2 3; do $SL run job.py & all=\"$all $!\"; done; for it in $all; do wait $it; done";
    assert_eq!(
        project
            .shell(all)
            .exits(0)
            .stderr
            .matches("Installing")
            .count(),
        1
    );
}

#[test]
fn a_package_that_an_installer_left_half_done_is_never_taken_for_installed() {
    let index = Index::new(&[plain("a", "1").file("a/more.py", "")]);
    let project = Project::new(&index, "a = '*'");
    let half_done = "#!/bin/sh\nPATH=${PATH#*:} uv \"$@\"\n[ $1 != pip ] || { rm .venv/lib/*/*/a/more.py; kill -9 $PPID; }";
    project
        .write("fake/uv", half_done)
        .shell("chmod +x fake/uv; ! PATH=$PWD/fake:$PATH $SL sync")
        .exits(0);
    project
        .run("check --env .venv")
        .exits(1)
        .says("was cut off");
    project
        .run("sync --dry-run")
        .exits(0)
        .says("Would clear up")
        .never_says("matches");
    project
        .shell("$SL run python -c 'import a.more'; $SL check --env .venv")
        .exits(0);
}

#[test]
fn sync_takes_over_from_a_script_that_was_killed() {
    let index = Index::new(&[with_script("a"), with_script("hand")]);
    let project = lived_in(&index, "$SL sync; $SL export -o install.sh");
    project.write(
        "fake/uv",
        "#!/bin/sh\n[ $1 != pip ] || exec kill -9 $PPID\nPATH=${PATH#*:} exec uv \"$@\"",
    );
    project
        .shell("chmod +x fake/uv; ! PATH=$PWD/fake:$PATH sh install.sh; ! $SL check --env .venv")
        .exits(0);
    project
        .shell("$SL run a; $SL run hand; test -f .venv/bin/my-tool")
        .exits(0);
}

#[test]
fn uvs_variable_names_the_environment_from_the_projects_folder() {
    let index = Index::new(&[plain("a", "1")]);
    let project = Project::new(&index, "a = '*'").env("UV_PROJECT_ENVIRONMENT", "envs/main");
    project
        .shell("mkdir below; cd below; $SL run python -c 'import a'; $SL check --env ../envs/main")
        .exits(0);
    assert!(!project.path(".venv").exists());
    project
        .write("work/notes.txt", "mine")
        .run("sync --env work")
        .exits(2)
        .says("not a virtual environment");
    assert_eq!(project.shell("ls -A work").stdout, "notes.txt\n");
}

#[test]
fn a_version_that_only_its_build_tells_is_held_to_its_users_limits() {
    let index = with_setuptools(&[plain("wants", "1").requires("mine>=2")]);
    let project = Project::new(&index, "wants = '*'\nmine.path = 'mine'");
    let settings = pyproject(
        "mine",
        "[tool.setuptools.dynamic]\nversion.file = 'VERSION'",
    )
    .replace("version = '1.0'", "dynamic = ['version']");
    project
        .write("mine/pyproject.toml", settings)
        .write("mine/mine.py", "")
        .write("mine/VERSION", "1");
    project
        .run("sync")
        .exits(1)
        .says("wants needs mine>=2, and its build gave 1");
    project
        .run("check --env .venv")
        .exits(1)
        .says("wants needs mine>=2");
    project
        .shell("$SL export -o install.sh; sh install.sh other")
        .exits(1)
        .says("wants needs mine>=2");
    project.write("mine/VERSION", "2");
    project
        .shell("$SL sync; uv pip check; sh install.sh other; INSTALLER=pip sh install.sh third")
        .exits(0);
}
