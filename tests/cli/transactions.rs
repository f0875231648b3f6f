//! `add` and `remove` change the manifest and the lock together or not at all, and lose nobody's edit.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Project, sdist};

const HEAD: &str = "[project]\nname = 'me'\nversion = '1'\ndependencies = ['a']\n";

fn index() -> Index {
    Index::new(&["a", "b", "c", "d", "e"].map(|name| plain(name, "1")))
}

#[test]
fn an_editors_save_during_an_add_is_kept() {
    for (argument, code) in [("b", 0), ("b==9", 1)] {
        let index = index();
        let project = Project::with_pyproject(&index, HEAD);
        project.run("lock").exits(0);
        let manifest = project.path("pyproject.toml");
        let has_saved = AtomicBool::new(false);
        index.tamper(move |request, reply| {
            if request.path == "/simple/b/" && !has_saved.swap(true, SeqCst) {
                std::fs::write(&manifest, HEAD.replace("['a']", "['a', 'c']")).unwrap();
            }
            reply
        });
        project.run(&format!("add {argument}")).exits(code);
        assert!(project.read("pyproject.toml").contains("'c'"));
        if code == 0 {
            assert_eq!(project.pins(), "a==1 b==1 c==1");
            project.run("check --env .venv").exits(0);
        }
    }
}

#[test]
fn adds_at_the_same_time_all_count() {
    for flags in ["--no-sync", ""] {
        let index = index();
        let project = Project::with_pyproject(&index, HEAD);
        let all = format!(
            "for it in b c d e; do $SL add $it {flags} & all=\"$all $!\"; done; for it in $all; do wait $it; done"
        );
        project.shell(&all).exits(0);
        assert_eq!(project.pins(), "a==1 b==1 c==1 d==1 e==1");
        project
            .run(if flags.is_empty() {
                "check --env .venv"
            } else {
                "check"
            })
            .exits(0);
    }
}

#[test]
fn a_package_that_does_not_build_leaves_the_project_and_its_environment_as_they_were() {
    let index = index();
    let settings = "[project]\nname = 'bad'\nversion = '1'\ndependencies = ['a>1', 'b']\n[build-system]\nrequires = []\nbuild-backend = 'absent'";
    index.publish_file(
        "bad",
        "bad-1.tar.gz",
        sdist("bad-1", &[("pyproject.toml", settings)]),
        json!({}),
    );
    let project = Project::with_pyproject(&index, HEAD);
    project.run("sync").exits(0);
    index.publish(&plain("a", "2"));
    let before = [project.read("pyproject.toml"), project.read("stack.lock")];
    project
        .run("add bad")
        .exits(1)
        .says("bad did not build")
        .says("is as it was");
    assert_eq!(
        [project.read("pyproject.toml"), project.read("stack.lock")],
        before
    );
    project.run("check --env .venv").exits(0);
}

#[test]
fn a_full_disk_leaves_both_files_old() {
    let index = index();
    let project = Project::with_pyproject(&index, HEAD);
    project.run("lock").exits(0);
    let before = [project.read("pyproject.toml"), project.read("stack.lock")];
    // The manifest fits into one block, and the lock does not.
    project
        .shell("trap '' XFSZ; ulimit -f 1; $SL add b c d --no-sync")
        .exits(2)
        .says("cannot write");
    assert_eq!(
        [project.read("pyproject.toml"), project.read("stack.lock")],
        before
    );
    assert_eq!(
        project.shell("ls -A").stdout,
        "home\npyproject.toml\nstack.lock\n"
    );
}

#[test]
fn a_kill_between_the_two_renames_is_made_good() {
    let index = index();
    let project = Project::with_pyproject(&index, HEAD);
    project
        .shell("$SL lock; cp stack.lock old.lock; $SL add b --no-sync; cp stack.lock new.lock")
        .exits(0);
    project
        .shell("cp new.lock .stack.lock.new; cp old.lock stack.lock; $SL check --offline; cmp stack.lock new.lock")
        .exits(0);
    // The manifest was not saved yet.
    project.write("pyproject.toml", HEAD);
    project
        .shell("cp new.lock .stack.lock.new; cp old.lock stack.lock; $SL check --offline; cmp stack.lock old.lock")
        .exits(0);
    assert!(!project.path(".stack.lock.new").exists());
}

#[test]
fn a_manifest_that_is_not_the_nearest_is_named() {
    let index = index();
    let project = Project::new(&index, "a = '*'");
    project.write("app/pyproject.toml", HEAD);
    project
        .run("add b --no-sync -q --directory app")
        .exits(0)
        .says("stack.toml, and not the pyproject.toml");
    project
        .run("add c --no-sync")
        .exits(0)
        .never_says("and not the");
}

#[test]
fn uvs_variables_for_the_lock_are_followed() {
    let index = index();
    let project = Project::with_pyproject(&index, HEAD);
    project.run("lock").exits(0);
    let before = project.read("stack.lock");
    project
        .shell("UV_LOCKED=1 $SL add b")
        .exits(1)
        .says("UV_LOCKED");
    assert_eq!(project.read("pyproject.toml"), HEAD);
    project
        .shell("UV_FROZEN=true $SL add b; grep '\"b\"' pyproject.toml")
        .exits(0);
    for command in ["sync", "run true", "lock"] {
        project
            .shell(&format!("UV_LOCKED=1 $SL {command}"))
            .exits(1)
            .says("stacklock lock");
        project
            .shell(&format!("UV_FROZEN=1 $SL {command}"))
            .exits(0);
    }
    assert_eq!(
        (project.installed(), project.read("stack.lock")),
        ("a".to_owned(), before)
    );
    project
        .shell("UV_LOCKED=0 UV_FROZEN= $SL sync")
        .exits(0)
        .says("Added b");
}
