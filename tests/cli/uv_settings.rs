//! A `pyproject.toml` is locked under uv's settings, wherever they stand.

use crate::support::fixtures::*;
use crate::support::{Index, Project};

fn with(index: &Index, rest: &str) -> Project {
    Project::with_pyproject(
        index,
        &format!("[project]\nname = 'app'\nversion = '1'\n{rest}\n"),
    )
}

fn releases() -> Index {
    Index::new(&[plain("lib", "1"), plain("lib", "2"), plain("lib", "3rc1")])
}

#[test]
fn a_flag_outranks_a_variable_and_that_each_file_in_turn() {
    let index = releases();
    let project = with(
        &index,
        "dependencies = ['lib']\n[tool.uv.pip]\nresolution = 'lowest'",
    );
    assert_eq!(project.solve(), "lib==2");
    project.write("home/.config/uv/uv.toml", "resolution = 'lowest'");
    assert_eq!(project.solve(), "lib==1");
    project.replace(
        "pyproject.toml",
        "[tool.uv.pip]\nresolution = 'lowest'",
        "[tool.uv]\nresolution = 'highest'",
    );
    assert_eq!(project.solve(), "lib==2");
    project.write("uv.toml", "");
    assert_eq!(project.solve(), "lib==1");
    let project = project.env("UV_RESOLUTION", "highest");
    assert_eq!(project.solve(), "lib==2");
    project.run("lock --resolution lowest").exits(0);
    assert_eq!(project.pins(), "lib==1");
}

#[test]
fn what_cannot_be_followed_is_refused_by_name() {
    let index = releases();
    for (key, value) in [
        (
            "override-dependencies",
            "[{ package = { name = 'a' }, dependencies = ['lib==1'] }]",
        ),
        (
            "exclude-dependencies",
            "[{ package = { name = 'a' }, dependencies = ['lib'] }]",
        ),
        ("conflicts", "[[{ package = 'app' }, { group = 'dev' }]]"),
        ("environments", "[\"sys_platform == 'darwin'\"]"),
        ("torch-backend", "'xpu'"),
        ("upgrade", "true"),
        ("resolution", "'middle'"),
        ("default-groups", "3"),
    ] {
        let project = with(
            &index,
            &format!("dependencies = ['lib']\n[tool.uv]\n{key} = {value}"),
        );
        project.run("lock").exits(2).says(key);
    }
}

#[test]
fn each_index_strategy_takes_what_uv_takes() {
    let (default, first) = (releases(), Index::new(&[plain("lib", "1.5")]));
    for strategy in ["first-index", "unsafe-first-match", "unsafe-best-match"] {
        for wanted in ["lib", "lib!=1.5"] {
            let settings = format!(
                "index-strategy = '{strategy}'\nindex = [{{ url = '{}' }}]",
                first.url()
            );
            let project = with(
                &default,
                &format!("dependencies = ['{wanted}']\n[tool.uv]\n{settings}"),
            );
            let theirs =
                project.shell("uv export -q --no-hashes --no-header --no-annotate && rm uv.lock");
            project.run("lock").exits(theirs.code.unwrap());
            if theirs.code == Some(0) {
                assert_eq!(project.pins(), theirs.stdout.trim(), "{strategy}");
            }
        }
    }
}

#[test]
fn the_oldest_versions_that_pass_show_which_lower_bounds_are_untrue() {
    let index = Index::new(&[
        python("lib", "1", ""),
        python("lib", "2", "new = 1").requires("base"),
        python("lib", "3", "new = 1"),
        plain("base", "1"),
        plain("base", "2"),
    ]);
    let project = with(&index, "dependencies = ['lib>=1']");
    project.write("main.py", "from lib import new");
    project
        .run("lock --resolution lowest-direct")
        .exits(0)
        .says("`lib>=1` allows lib 1, but the oldest that passes is 2")
        .says("lib.new");
    assert_eq!(project.pins(), "base==2 lib==2");
    project.replace("pyproject.toml", ">=1", ">=2");
    project
        .run("lock --resolution lowest-direct --strict")
        .exits(0);
}

#[test]
fn habits_from_uv_work() {
    let index = releases();
    let project = with(
        &index,
        "[dependency-groups]\ndev = []\ndocs = ['lib']\n[tool.uv]\ndefault-groups = 'all'",
    );
    project.run("sync --no-dev").exits(0);
    assert_eq!(project.installed(), "lib");
    project
        .write("more.txt", "lib<2 ; os_name == 'posix'  # old\n")
        .write("all.txt", "-r more.txt\n");
    project.run("add -r all.txt --no-sync").exits(0);
    assert!(
        project
            .read("pyproject.toml")
            .contains("lib<2; os_name == 'posix'")
    );
    project
        .write("all.txt", "--pre\nlib")
        .run("add -r all.txt")
        .exits(2)
        .says("--pre");
    project.run("lock --python 3.9").exits(0);
    project.run("check").exits(0);
    assert!(
        project.lock()["target"][0]["python"]
            .as_str()
            .unwrap()
            .starts_with("3.9")
    );
}

#[test]
fn a_dependency_on_the_project_itself_is_never_met_from_an_index() {
    let index = Index::new(&[
        plain("app", "9"),
        plain("plugin", "1").requires("app"),
        plain("plugin", "2").requires("app>=9"),
    ]);
    assert_eq!(
        with(&index, "dependencies = ['plugin==1']").solve(),
        "plugin==1"
    );
    with(&index, "dependencies = ['plugin==2']")
        .run("lock")
        .exits(2)
        .says("app>=9");
}
