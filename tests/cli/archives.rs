//! A source archive that is no release is locked by its hash, and a lock never lacks a dependency.

use crate::support::fixtures::*;
use crate::support::{Project, sdist, sha256};

fn archive(folder: &str, word: &str) -> Vec<u8> {
    let settings = pyproject("b", "dependencies = ['dep']");
    sdist(
        "repo-main",
        &[
            (&format!("{folder}pyproject.toml"), &settings),
            (&format!("{folder}b.py"), &format!("word = '{word}'")),
        ],
    )
}

fn head(dependencies: &str) -> String {
    format!("[project]\nname = 'me'\nversion = '1'\ndependencies = [{dependencies}]\n")
}

#[test]
fn an_archive_on_a_server_is_locked_and_every_export_installs_it() {
    let index = with_setuptools(&[plain("dep", "1"), plain("more", "1")]);
    index.put(
        "/archive/main.tar.gz",
        "application/gzip",
        archive("py/", "first"),
    );
    let address = index.server.url("/archive/main.tar.gz");
    let project =
        Project::with_pyproject(&index, &head(&format!("'b @ {address}#subdirectory=py'")));
    assert_eq!(project.solve(), "b==1.0 dep==1");
    assert_eq!(
        project.locked("b")["source"]["sha256"],
        sha256(&archive("py/", "first"))
    );
    let fresh = "uv venv -q --python python3";
    for install in [
        "$SL sync".to_owned(),
        "INSTALLER=pip $SL sync".to_owned(),
        "$SL export -o install.sh; sh install.sh".to_owned(),
        format!("{fresh}; $SL export -o r.txt; uv pip install --no-deps --require-hashes -r r.txt"),
        format!("{fresh}; $SL export -o pylock.toml; uv pip install -r pylock.toml"),
    ] {
        project
            .shell(&format!("rm -rf .venv; {install}; $SL check --env .venv"))
            .exits(0);
        project.import("b").exits(0);
    }

    index.put(
        "/archive/main.tar.gz",
        "application/gzip",
        archive("py/", "second"),
    );
    project.run("check --online").exits(1).says("was replaced");
    project
        .run("add more --no-sync")
        .exits(0)
        .never_says("Updated b");
    project
        .forget_cache()
        .run("remove more --no-sync")
        .exits(2)
        .says("no longer the archive that was locked");
    project
        .shell("$SL lock -P b; $SL run python -c 'import b; print(b.word)'")
        .exits(0)
        .says("Updated b")
        .says("second");
}

#[test]
fn a_local_archive_is_added_and_a_change_of_it_makes_the_lock_stale() {
    let index = with_setuptools(&[plain("dep", "1")]);
    let project = Project::with_pyproject(&index, &head(""));
    project
        .write("vendor/main.tar.gz", archive("", "first"))
        .shell("$SL add 'b @ vendor/main.tar.gz'")
        .exits(0);
    project
        .write("vendor/main.tar.gz", archive("", "second"))
        .run("check")
        .exits(1)
        .says("vendor/main.tar.gz");
    project
        .shell("$SL run python -c 'import b; print(b.word)'")
        .exits(0)
        .says("second");
    project
        .shell("$SL export -o install.sh; sh install.sh other; other/bin/python -c 'import b'")
        .exits(0);
}

#[test]
fn what_cannot_be_locked_leaves_no_lock() {
    let index = with_setuptools(&[plain("user", "1").requires("inner"), plain("inner", "9")]);
    for (dependencies, rest, cause) in [
        ("'b @ hg+https://example.com/b'", "", "`b` cannot be locked"),
        (
            "'b @ https://example.com/b.tar.xz'",
            "",
            "`b` cannot be locked",
        ),
        (
            "'user'",
            "[tool.uv.sources]\ninner.git = 'nowhere'",
            "user needs inner",
        ),
    ] {
        let project = Project::with_pyproject(&index, &(head(dependencies) + rest));
        project.run("lock").exits(2).says(cause);
        assert!(!project.path("stack.lock").exists());
    }
    Project::with_pyproject(
        &index,
        &head("'b @ hg+https://example.com/b ; os_name == \"nt\"'"),
    )
    .run("lock")
    .exits(0);
}
