//! Locks merge in git, and `check` catches the merges and edits that are wrong.

use crate::support::fixtures::*;
use crate::support::{Index, Project};

const GIT: &str = "git -c user.name=test -c user.email=test@example.com";

/// Runs each command on a branch of its own, and merges them.
fn merge(project: &Project, [one, other]: [&str; 2]) {
    let on_branch = |name: &str, command: &str| {
        format!("{GIT} checkout -qb {name} main; {command}; {GIT} commit -qam {name}")
    };
    let line = format!(
        "{}; {}; {GIT} merge -q --no-edit one",
        on_branch("one", one),
        on_branch("other", other)
    );
    project.shell(&line).exits(0);
}

fn committed(index: &Index, packages: &str) -> Project {
    let project = Project::new(index, packages);
    project.write(".gitignore", "home").solve();
    project.commit(".");
    project
}

#[test]
fn upgrades_of_unrelated_packages_merge_even_if_they_are_neighbours_with_findings() {
    let unreadable = |name: &str, version: &str| {
        plain(name, version).file(&format!("{name}/_ext.abi3.so"), "no library")
    };
    let index = Index::new(&[
        unreadable("a", "1"),
        unreadable("b", "1"),
        plain("x", "1"),
        plain("y", "1"),
    ]);
    let project = committed(&index, "[groups.dev]\na = '*'\nb = '*'");
    index.publish(&unreadable("a", "2").requires("x"));
    index.publish(&unreadable("b", "2"));
    merge(&project, ["$SL lock -P a", "$SL lock -P b"]);
    assert_eq!(project.pins(), "a==2 b==2 x==1");
    project.run("check --offline").exits(0);
    assert_eq!(
        project.run("lock --upgrade --json").exits(0).json()["written"],
        false
    );
}

#[test]
fn a_merge_of_a_new_torch_and_a_kernel_for_the_old_one_is_caught() {
    let index = Index::new(&[
        torch("2.9.1", OLD),
        kernel("0.3.21", OLD),
        plain("a", "1"),
        plain("t", "1"),
    ]);
    let project = committed(&index, "a = '*'\nt = '*'\ntorch = '*'");
    index.publish(&torch("2.10.0", NEW));
    merge(
        &project,
        ["$SL lock -P torch", "$SL add --no-sync sgl-kernel"],
    );
    project
        .run("check --offline")
        .exits(1)
        .says("the checksum of sgl-kernel does not match");
    project.run("lock").exits(0);
    assert_eq!(project.locked("torch")["version"], "2.9.1");
}

#[test]
fn a_merge_that_leaves_a_package_missing_or_unneeded_is_caught() {
    let user = |name: &str, version: &str| plain(name, version).requires("shared");
    for (old_z, new_z, message) in [
        (
            user("z", "1"),
            plain("z", "2"),
            "shared is locked, and nothing needs it",
        ),
        (
            plain("z", "1"),
            user("z", "2"),
            "z needs shared, which is not in the lock",
        ),
    ] {
        let index = Index::new(&[
            user("a", "1"),
            old_z,
            plain("shared", "1"),
            plain("m", "1"),
            plain("t", "1"),
        ]);
        let project = committed(&index, "a = '*'\nm = '*'\nt = '*'\nz = '*'");
        index.publish(&plain("a", "2"));
        index.publish(&new_z);
        merge(&project, ["$SL lock -P a", "$SL lock -P z"]);
        project.run("check --offline").exits(1).says(message);
    }
}

#[test]
fn no_value_can_be_changed_and_no_line_dropped_unseen() {
    let needy = extension("app", "1", |module| module.needs("libabsent.so.1"))
        .file("app/bad.so", "no library")
        .requires("dep>=1");
    let index = Index::new(&[needy, plain("dep", "1"), plain("tool", "1")]);
    let project = committed(
        &index,
        "app = '*'\n[groups.dev]\ntool = '*'\n[constraints]\ndep = '<2'",
    );
    let whole = project.read("stack.lock");
    let lines: Vec<&str> = whole.lines().collect();
    for (at, line) in lines
        .iter()
        .enumerate()
        .filter(|(_, line)| line.contains(['"', '=']))
    {
        let changed = line.replace('1', "2").replace("\",", "x\",");
        for replacement in ["", &changed]
            .into_iter()
            .filter(|replacement| replacement != line)
        {
            let edited = [&lines[..at], &[replacement], &lines[at + 1..]]
                .concat()
                .join("\n");
            assert_eq!(
                project
                    .write("stack.lock", edited)
                    .run("check --offline")
                    .code,
                Some(1),
                "{line} -> {replacement}"
            );
        }
    }
}
