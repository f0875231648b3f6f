//! `audit` in a pull request: only what is new fails, and each format names its place.

use serde_json::json;

use crate::support::fixtures::{pyproject, python};
use crate::support::{Index, Project, tools};

/// `legacy.py` has long been broken.
fn repository() -> (Index, Project) {
    let index = Index::new(&[
        python("lib", "1", "gone = area = size = 1"),
        python("lib", "2", "area = size = 1"),
        python("lib", "3", "size = 1"),
        python("user", "1", "import lib\ndef plot(): lib.area").requires("lib"),
    ]);
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    project
        .write(".gitignore", "home\n")
        .write("app/requirements.txt", "user==1\nlib==2\n")
        .write("app/legacy.py", "import lib\nlib.gone\n")
        .write("app/train.py", "import lib, user\nlib.size\n")
        .commit(".");
    (index, project)
}

#[test]
fn an_old_failure_passes_wherever_it_moves_and_a_new_one_is_put_on_its_line() {
    let (_index, project) = repository();
    project.run("audit app").exits(1);
    project.write("app/legacy.py", "# notes\n\nimport lib\nlib.gone\n");
    project
        .run("audit app --baseline HEAD --strict")
        .exits(0)
        .says("HEAD already has 1 failure and 0 warnings")
        .says("has no new failure");
    project.write("app/train.py", "import lib, user\n\nlib.gone\n");
    let sarif = project
        .run("audit app --baseline HEAD --format sarif")
        .exits(1)
        .json();
    let results = sarif["runs"][0]["results"].as_array().unwrap();
    assert_eq!(results.len(), 1);
    assert_eq!(
        (&results[0]["ruleId"], &results[0]["level"]),
        (&json!("missing-import"), &json!("error"))
    );
    let place = &results[0]["locations"][0]["physicalLocation"];
    assert_eq!(
        (
            &place["artifactLocation"]["uri"],
            &place["region"]["startLine"]
        ),
        (&json!("app/train.py"), &json!(3))
    );
    assert_eq!(
        project.shell("git status --short").stdout,
        " M app/legacy.py\n M app/train.py\n"
    );
}

#[test]
fn an_upgrade_is_told_with_what_it_breaks_and_what_it_mends() {
    let (_index, project) = repository();
    project
        .write("app/train.py", "import user\nuser.plot()\n")
        .commit(".");
    project.write("old.txt", project.read("app/requirements.txt"));
    project.write("old.json", project.run("audit app --json").exits(1).stdout);
    for baseline in ["HEAD", "old.txt", "old.json"] {
        let audit = |flags| project.run(&format!("audit app --baseline {baseline} {flags}"));
        project.write("app/requirements.txt", "user==1\nlib==3\n");
        audit("")
            .exits(1)
            .says("Updated lib v2 -> v3")
            .says("needs lib.area")
            .never_says("lib.gone");
        let sarif = audit("--format sarif").exits(1).json();
        let place = &sarif["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
        assert_eq!(
            (
                &place["artifactLocation"]["uri"],
                &place["region"]["startLine"]
            ),
            (&json!("app/train.py"), &json!(2))
        );
        project.write("app/requirements.txt", "user==1\nlib==1\n");
        audit("")
            .exits(0)
            .says("Mended project: legacy.py:2 needs lib.gone");
        let page = audit("--format markdown").exits(0).stdout;
        assert!(
            page.starts_with("## stacklock audit passes")
                && page.contains("### Mended")
                && page.contains("### Changed"),
            "{page}"
        );
    }
}

#[test]
fn a_baseline_excuses_neither_a_lock_that_cannot_be_checked_nor_one_that_it_did_not_have() {
    let (_index, project) = repository();
    project
        .write("other/requirements.txt", "lib==2\n")
        .write("other/a.py", "from lib import gone");
    project.run("audit other --baseline HEAD").exits(1);
    project
        .write("app/requirements.txt", "user==1\nlib==9\n")
        .commit(".");
    project
        .run("audit app --baseline HEAD")
        .exits(1)
        .says("has no file");
    project
        .run("audit app --baseline absent")
        .exits(2)
        .says("no file, and no commit");
}

#[test]
fn a_packages_fault_is_put_on_its_line_in_the_lock_and_foreign_text_stays_text() {
    let index = Index::new(&[
        python("lib", "1", "old = 1"),
        python("lib", "2", ""),
        python("user", "1", "from lib import old").requires("lib"),
    ]);
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    project
        .write("requirements.txt", "lib==2\nUser==1\n")
        .write("a ```[b](c).py", "import nowhere");
    let sarif = project.run("audit --format sarif").exits(1).json();
    let places = Vec::from_iter(
        sarif["runs"][0]["results"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| {
                let place = &it["locations"][0]["physicalLocation"];
                format!(
                    "{}:{}",
                    place["artifactLocation"]["uri"].as_str().unwrap(),
                    place["region"]["startLine"]
                )
            }),
    );
    assert!(
        places.contains(&"requirements.txt:2".to_owned()),
        "{places:?}"
    );
    assert!(
        places.contains(&"a%20%60%60%60%5Bb%5D%28c%29.py:1".to_owned()),
        "{places:?}"
    );
    let page = project.run("audit --format markdown").exits(1).stdout;
    assert!(
        page.contains("````text\nproject: a ```[b](c).py:1"),
        "{page}"
    );
}

#[test]
fn the_action_installs_a_wheel_and_audits_against_the_base() {
    let (_index, project) = repository();
    let launcher = format!(
        "#!/bin/sh\nexec {} \"$@\"\n",
        env!("CARGO_BIN_EXE_stacklock")
    );
    let wheel = python("stacklock", "1", "").file("stacklock-1.data/scripts/stacklock", launcher);
    let wheel = wheel.write_into(&project.path("home"));
    let base = project.shell("git rev-parse HEAD").stdout;
    let project = project
        .env("RUNNER_TEMP", "home/temp")
        .env("GITHUB_PATH", "home/path")
        .env("GITHUB_STEP_SUMMARY", "home/summary.md")
        .env("WHEEL", &wheel.display().to_string())
        .env("LOCK", "app")
        .env("BASELINE", base.trim())
        .env("ARGUMENTS", "--strict --python 3.12")
        .env("SARIF", "home/audit.sarif");
    let script = tools::repository().join("scripts/action.sh");
    let step = |name| {
        project.shell(&format!(
            "PATH=$(cat home/path 2>/dev/null):$PATH sh {} {name}",
            script.display()
        ))
    };
    step("install").exits(0);
    step("audit").exits(0);
    assert!(
        project
            .read("home/summary.md")
            .contains("stacklock audit passes")
    );
    let in_clone = |baseline: &str| {
        let audit = format!(
            "BASELINE={baseline} SARIF= GITHUB_STEP_SUMMARY=summary sh {} audit",
            script.display()
        );
        let clone = "rm -rf home/clone; git clone -q --depth 1 -b feature file://$PWD home/clone";
        project.shell(&format!(
            "{clone}; PATH=$PWD/$(cat home/path):$PATH; cd home/clone; {audit}"
        ))
    };
    project.shell("git branch feature").exits(0);
    in_clone("main").exits(0);
    in_clone("origin/main").exits(0);
    in_clone(&"0".repeat(40)).exits(1).says("legacy.py");
    project.write("app/train.py", "from lib import gone");
    step("audit").exits(1);
    assert!(project.read("home/audit.sarif").contains("app/train.py"));
}

#[test]
fn a_failure_that_moves_is_old_and_one_more_of_it_is_new() {
    let (_index, project) = repository();
    let audit = || project.run("audit app --baseline HEAD");
    project.shell("git mv app/legacy.py app/old.py").exits(0);
    audit().exits(0).never_says("Mended");
    project.write("app/new.py", "import lib\nlib.gone\n");
    let failures = audit().exits(1).stdout;
    assert_eq!(failures.matches("error:").count(), 1, "{failures}");
}

#[test]
fn one_sets_old_failure_does_not_excuse_anothers_and_nothing_excuses_a_stale_lock() {
    let (index, _) = repository();
    let extras = "[project.optional-dependencies]\nnow = ['lib==1']\nnext = ['lib==2']\n\
                  [tool.uv]\nconflicts = [[{ extra = 'now' }, { extra = 'next' }]]\n";
    let project = Project::with_pyproject(&index, &pyproject("app", extras));
    project
        .write(".gitignore", "home\n")
        .write("main.py", "from lib import gone");
    project.shell("uv lock").exits(0);
    project.commit(".");
    let audit = || project.run("audit --all --baseline HEAD");
    audit().exits(0);
    project
        .replace("pyproject.toml", "lib==1", "lib==2")
        .shell("uv lock")
        .exits(0);
    audit().exits(1).says("lib.gone");
    project
        .replace("pyproject.toml", "now = ['lib==2']", "now = ['lib==3']")
        .commit(".");
    audit().exits(1).says("is out of date");
}

#[test]
fn a_baseline_that_cannot_be_audited_excuses_nothing_and_blocks_no_repair() {
    let (_index, project) = repository();
    project
        .write("app/requirements.txt", "<<<<<<< ours\n")
        .commit(".");
    project.write("app/requirements.txt", "user==1\nlib==2\n");
    let audit = || project.run("audit app --baseline HEAD");
    audit().exits(1).says("all findings count as new");
    project.shell("rm app/legacy.py").exits(0);
    audit().exits(0);
    project.shell("rm -rf .git; git init").exits(0);
    audit().exits(0);
}

#[test]
fn an_unchanged_tree_passes_in_a_hook_and_with_files_that_git_does_not_hold() {
    let (_index, project) = repository();
    project
        .write(".git/info/exclude", "scratch.py")
        .write("app/scratch.py", "from lib import gone")
        .write("app/vendored/tool.py", "from lib import gone")
        .commit("app/vendored");
    let audit = || project.shell("GIT_DIR=.git $SL audit app --baseline HEAD");
    audit().exits(1).says("tool.py").never_says("scratch.py");
    project.commit(".");
    audit().exits(0);
    project
        .write("app/vendored/more.py", "from lib import gone")
        .commit("app/vendored");
    audit().exits(1);
}
