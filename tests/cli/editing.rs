//! `add` and `remove` change what they are asked to, and nothing else.

use crate::support::fixtures::*;
use crate::support::{Index, Project};

fn index() -> Index {
    Index::new(&["a", "b", "c"].map(|name| plain(name, "1").header("Provides-Extra", "x")))
}

#[test]
fn a_list_keeps_its_layout_and_its_comments() {
    let index = index();
    for (before, command, after) in [
        ("['a']", "add b>0", "['a', \"b>0\"]"),
        ("[]", "add b", "[\n    \"b>=1\",\n]"),
        (
            "[\n\t'a'  # why\n]",
            "add b<2",
            "[\n\t'a',  # why\n\t\"b<2\",\n]",
        ),
        (
            "[\n  'A>=0.1',  # why\n  'b',\n]",
            "add a[x]",
            "[\n  \"a[x]>=0.1\",  # why\n  'b',\n]",
        ),
        ("['A >= 0.1']", "add a", "['A >= 0.1']"),
        ("['a', 'b', 'c']", "remove a c", "['b']"),
        (
            "[\n  'a',  # one\n  # section\n  'b',  # two\n  'c',  # three\n]",
            "remove b",
            "[\n  'a',  # one\n  # section\n  'c',  # three\n]",
        ),
        (
            "[\n  'a',  # one\n  'b',  # two\n]",
            "remove b",
            "[\n  'a',  # one\n]",
        ),
    ] {
        let file = |list: &str| {
            format!("# top\n[project]\nname = 'me'\ndependencies = {list}  # end\n")
                .replace('\n', "\r\n")
        };
        let project = Project::with_pyproject(&index, &file(before));
        project.run(&format!("{command} --no-sync")).exits(0);
        assert_eq!(project.read("pyproject.toml"), file(after));
        project.run("check").exits(0);
    }
}

#[test]
fn a_stack_toml_gets_entries_in_its_tables() {
    let index = index();
    let project = Project::new(&index, "# section\nA = 1  # why\nb = '*'");
    project
        .shell("$SL add --no-sync 'a[x]'; $SL add --no-sync --dev c; $SL add --no-sync --optional more 'c<2'")
        .exits(0);
    let text = project.read("stack.toml");
    assert!(
        text.contains("# section\nA = { version = \"==1\", extras = [\"x\"] }  # why\nb = '*'\n"),
        "{text}"
    );
    assert!(
        text.contains("[groups.dev]\nc = \">=1\"\n")
            && text.contains("[extras.more]\nc = \"<2\"\n"),
        "{text}"
    );
    project
        .run("remove a --no-sync")
        .exits(0)
        .says("Removed a v1");
    assert!(project.read("stack.toml").contains("# section\nb = '*'\n"));
    project.run("remove c").exits(2).says("--group");
}

#[test]
fn a_folder_and_a_repository_become_sources_that_uv_reads_too() {
    let index = index();
    let project = Project::with_pyproject(&index, "[project]\nname = 'me'\nversion = '1'\n");
    project
        .write("libs/mine/pyproject.toml", pyproject("mine", ""))
        .write("home/repo/pyproject.toml", pyproject("lib", ""))
        .commit("home/repo");
    project
        .shell("cd libs; $SL add --no-sync -e ./mine; $SL add --no-sync --branch main git+file://$HOME/repo")
        .exits(0);
    assert!(
        project
            .read("pyproject.toml")
            .contains("mine = { path = \"libs/mine\", editable = true }")
    );
    project
        .shell("uv lock --python python3")
        .exits(0)
        .says("Resolved 3 packages");
    project.run("remove lib mine --no-sync").exits(0);
    assert!(!project.read("pyproject.toml").contains("repo"));
    project
        .run("add -e a")
        .exits(2)
        .says("--editable does not go with `a`");
}

#[test]
fn what_does_not_lock_is_not_added() {
    let index = broken_pair();
    let project = Project::new(&index, "torch = '2.10.0'");
    project.solve();
    let before = [project.read("stack.toml"), project.read("stack.lock")];
    project
        .run("add sgl-kernel")
        .exits(1)
        .says("does not link")
        .says("is as it was");
    project.run("add torch --index absent").exits(2);
    assert_eq!(
        [project.read("stack.toml"), project.read("stack.lock")],
        before
    );
}

#[test]
fn an_edit_that_would_break_the_project_is_refused() {
    let index = index();
    let add = |text: &str, name: &str| {
        let project = Project::with_pyproject(&index, text);
        let output = project
            .write("needs.txt", "")
            .run(&format!("add {name}"))
            .exits(2);
        assert_eq!(project.read("pyproject.toml"), text);
        output
    };
    add("[tool.uv.workspace]\nmembers = []", "a").says("has no [project]");
    add(
        &pyproject("me", "dynamic = ['dependencies']\n[tool.setuptools.dynamic]\ndependencies.file = 'needs.txt'"),
        "a",
    )
    .says("are dynamic");
    add(&pyproject("me", ""), ".").says("me is the project itself");
}

#[test]
fn a_member_is_added_as_one_and_is_installed_in_its_own_folder() {
    let index = with_setuptools(&[]);
    let project = Project::with_pyproject(
        &index,
        "[project]\nname = 'top'\nversion = '1'\n[tool.uv.workspace]\nmembers = ['pk/*']",
    );
    for name in ["aa", "bb"] {
        project
            .write(&format!("pk/{name}/pyproject.toml"), pyproject(name, ""))
            .write(&format!("pk/{name}/{name}.py"), "");
    }
    project
        .shell("cd pk/aa; $SL add bb; uv lock --python python3; $SL run python -c 'import bb'")
        .exits(0);
    assert!(
        project
            .read("pk/aa/pyproject.toml")
            .contains("bb = { workspace = true }")
    );
}
