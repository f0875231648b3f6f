//! Files of every released format must open whole. Those under `tests/formats` never change.

use crate::support::{Project, tools};

fn released(version: &str) -> Project {
    let project = Project::empty();
    project
        .shell(&format!(
            "cp -R '{}/tests/formats/{version}/.' .",
            tools::repository().display()
        ))
        .exits(0);
    project
}

#[test]
fn version_1_opens_whole_and_is_left_as_it_is() {
    for project in ["v1", "v1-sources"].map(released) {
        let before = project.read("stack.lock");
        project.run("check --offline").exits(0);
        let answer = project.run("lock --offline --json").exits(0).json();
        assert_eq!(
            (&answer["packages"], &answer["targets"]),
            (&project.lock()["package"], &project.lock()["target"])
        );
        assert_eq!(project.read("stack.lock"), before);
    }
}

#[test]
fn versions_2_and_3_open_whole_and_are_left_as_they_are() {
    for project in ["v2", "v2-pyproject", "v3", "v3-pyproject"].map(released) {
        let before = project.read("stack.lock");
        project.run("check --offline").exits(0);
        let answer = project.run("lock --offline --json").exits(0).json();
        assert_eq!(answer["packages"], project.lock()["package"]);
        assert_eq!(
            answer["targets"][0]["finding"],
            project.lock()["target"][0]["finding"]
        );
        assert_eq!(project.read("stack.lock"), before);
    }
    released("v2")
        .run("check --strict")
        .exits(1)
        .says("which torch 2.9.0 lacks (waived: never loaded)");
    released("v2")
        .manifest(
            "base = 'stack.base'\npython = '3.11'\nplatform = 'x86_64'",
            "torch = '*'",
        )
        .run("lock --offline")
        .exits(0);
}

#[test]
fn a_lock_of_version_1_keeps_its_format_until_it_changes() {
    let project = released("v1-local");
    let before = project.read("stack.lock");
    assert_eq!(
        project
            .run("lock --upgrade --offline --json")
            .exits(0)
            .json()["written"],
        false
    );
    assert_eq!(project.read("stack.lock"), before);
    project
        .replace("stack.toml", "app = '*'", "app = '>0'")
        .run("lock --offline")
        .exits(0);
    assert_eq!(
        (
            &project.lock()["version"],
            &project.lock()["target"][0]["finding"][0]["kind"]
        ),
        (&3.into(), &"unreadable".into())
    );
}

#[test]
fn a_lock_of_version_2_keeps_its_format_until_it_changes_and_still_shows_an_edit() {
    let project = released("v2-pyproject");
    assert_eq!(
        project
            .run("lock --upgrade --offline --json")
            .exits(0)
            .json()["written"],
        false
    );
    project
        .replace("stack.lock", "size = 626", "size = 627")
        .run("check --offline")
        .exits(1)
        .says("checksum");
    project.run("lock --offline").exits(0);
    assert_eq!(project.lock()["version"], 3);
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let project = released("v1");
    let newer = "version = 99\n[[something-else]]\n";
    for command in ["lock", "lock --upgrade", "check", "export", "tree"] {
        project
            .write("stack.lock", newer)
            .run(&format!("{command} --offline"))
            .exits(2)
            .says("upgrade stacklock");
        assert_eq!(project.read("stack.lock"), newer);
    }
}
