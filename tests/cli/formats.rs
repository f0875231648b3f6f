//! Files of every released format must open whole. Those under `tests/formats` never change.

use crate::support::{Project, tools};
use serde_json::Value;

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

/// Whether `answer` has every value that is `stored`. A later format may add keys.
fn has_all_of(answer: &Value, stored: &Value) -> bool {
    match (answer, stored) {
        (Value::Object(_), Value::Object(stored)) => stored
            .iter()
            .all(|(key, value)| has_all_of(&answer[key], value)),
        (Value::Array(items), Value::Array(stored)) => {
            items.len() == stored.len()
                && items
                    .iter()
                    .zip(stored)
                    .all(|(item, stored)| has_all_of(item, stored))
        }
        _ => answer == stored,
    }
}

#[test]
fn every_format_opens_whole_and_is_left_as_it_is() {
    for format in [
        "v1",
        "v1-sources",
        "v1-local",
        "v2",
        "v2-pyproject",
        "v3",
        "v3-pyproject",
    ] {
        let project = released(format);
        let before = project.read("stack.lock");
        project.run("check --offline").exits(0);
        let answer = project.run("lock --offline --json").exits(0).json();
        assert!(
            has_all_of(&answer["packages"], &project.lock()["package"]),
            "{format}: {answer:#}"
        );
        assert!(
            has_all_of(&answer["targets"], &project.lock()["target"]),
            "{format}: {answer:#}"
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
fn a_lock_of_version_1_gets_todays_format_when_it_is_solved_again() {
    let project = released("v1-local");
    project.run("lock --upgrade --offline").exits(0);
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
