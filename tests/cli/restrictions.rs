//! Cut-offs and bans on builds or wheels hold wherever they are set, and for all that is installed or run.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Project, sdist};

const USER_SETTINGS: &str = "home/.config/uv/uv.toml";
/// It leaves a file `built` in the home folder, which holds the version of the `tool` that it was built with.
const BACKEND: &str = "import os, tool, zipfile
def build_wheel(out, config_settings=None, metadata_directory=None):
    open(os.path.expanduser('~/built'), 'w').write(tool.version)
    with zipfile.ZipFile(out + '/sd-2-py3-none-any.whl', 'w') as wheel:
        wheel.writestr('sd.py', '')
        wheel.writestr('sd-2.dist-info/RECORD', '')
        wheel.writestr('sd-2.dist-info/METADATA', 'Metadata-Version: 2.3\\nName: sd\\nVersion: 2\\n')
        wheel.writestr('sd-2.dist-info/WHEEL', 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n')
    return 'sd-2-py3-none-any.whl'";
const SETTINGS: &str = "[project]\nname = 'sd'\nversion = '2'\ndependencies = []\n\
    [build-system]\nrequires = ['tool']\nbuild-backend = 'backend'\nbackend-path = ['.']";

/// Version 1 of `a` and `tool` is from 2019, and version 2 from 2026. `sd` has a wheel of 1, and a source archive of 2.
fn index() -> Index {
    let index = Index::new(&[plain("a", "2"), plain("tool", "2")]);
    let old = json!({ "upload-time": "2019-01-01T00:00:00Z" });
    for name in ["a", "tool", "sd"] {
        index.publish_with(&plain(name, "1"), old.clone());
    }
    index.publish_file(
        "sd",
        "sd-2.tar.gz",
        sdist(
            "sd-2",
            &[("pyproject.toml", SETTINGS), ("backend.py", BACKEND)],
        ),
        old,
    );
    index
}

fn project(index: &Index, dependencies: &str, uv: &str) -> Project {
    Project::with_pyproject(
        index,
        &format!(
            "[project]\nname = 'me'\nversion = '1'\ndependencies = [{dependencies}]\n[tool.uv]\n{uv}"
        ),
    )
}

#[test]
fn each_setting_gives_what_it_gives_uv() {
    let index = index();
    let own_index = format!(
        "index = [{{ url = '{}', default = true, exclude-newer = '2020-01-01' }}]",
        index.url()
    );
    for (variables, of_project, of_user, pins) in [
        ("", "", "", "a==2 sd==2"),
        ("UV_EXCLUDE_NEWER=2020-01-01", "", "", "a==1 sd==2"),
        ("", "", "exclude-newer = '2020-01-01'", "a==1 sd==2"),
        (
            "",
            "exclude-newer = '2030-01-01'",
            "exclude-newer = '2020-01-01'",
            "a==2 sd==2",
        ),
        (
            "",
            "exclude-newer-package = { a = '2020-01-01' }",
            "",
            "a==1 sd==2",
        ),
        (
            "",
            "exclude-newer = '2020-01-01'\nexclude-newer-package = { a = false }",
            "",
            "a==2 sd==2",
        ),
        (
            "env -u UV_DEFAULT_INDEX",
            own_index.as_str(),
            "",
            "a==1 sd==2",
        ),
        ("", "no-build = true", "", "a==2 sd==1"),
        ("", "", "no-build-package = ['sd']", "a==2 sd==1"),
        ("UV_NO_BUILD=1", "", "", "a==2 sd==1"),
        ("UV_NO_BUILD_PACKAGE='other sd'", "", "", "a==2 sd==1"),
        (
            "UV_NO_BUILD=1",
            "no-binary-package = ['sd']",
            "",
            "a==2 sd==2",
        ),
    ] {
        let project = project(&index, "'a', 'sd'", of_project);
        project
            .write(USER_SETTINGS, of_user)
            .shell(&format!("{variables} $SL lock"))
            .exits(0);
        let of_uv = format!(
            "{variables} uv export -q --python python3 --no-header --no-hashes --no-annotate | xargs"
        );
        assert_eq!(
            (project.pins().as_str(), project.shell(&of_uv).stdout.trim()),
            (pins, pins),
            "{variables} {of_project} {of_user}"
        );
    }
}

#[test]
fn a_lock_that_breaks_a_setting_is_not_installed() {
    let index = index();
    for (variable, cause) in [
        ("UV_NO_BUILD=1", "UV_NO_BUILD"),
        ("UV_EXCLUDE_NEWER=2020-01-01", "UV_EXCLUDE_NEWER"),
        ("UV_NO_BINARY_PACKAGE=a", "UV_NO_BINARY_PACKAGE"),
    ] {
        let project = project(&index, "'a', 'sd'", "");
        project.shell("$SL lock; $SL export -o install.sh").exits(0);
        for command in ["sync --locked", "run --frozen true", "check --offline"] {
            project
                .shell(&format!("{variable} $SL {command}"))
                .exits(1)
                .says(cause);
        }
        project
            .shell(&format!("{variable} sh install.sh"))
            .exits(1)
            .says("the setting `");
        assert!(!project.path("home/built").exists() && !project.path(".venv").exists());
    }
    let project = project(&index, "'a', 'sd'", "");
    project
        .shell("$SL lock; UV_NO_BUILD=1 UV_EXCLUDE_NEWER=2020-01-01 $SL sync")
        .exits(0);
    assert_eq!(
        (project.pins().as_str(), project.path("home/built").exists()),
        ("a==1 sd==1", false)
    );
}

#[test]
fn build_tools_keep_to_the_cutoff() {
    let index = index();
    for (of_project, install) in [
        ("", "UV_EXCLUDE_NEWER=2020-01-01 $SL sync"),
        (
            "exclude-newer = '2020-01-01'",
            "$SL lock; $SL export -o i.sh; sh i.sh",
        ),
    ] {
        let project = project(&index, "'sd'", of_project);
        project.shell(install).exits(0);
        assert_eq!(project.read("home/built"), "1");
    }
}

#[test]
fn what_cannot_be_followed_is_refused_by_name() {
    let index = index();
    index.publish_with(&plain("undated", "1"), json!({ "upload-time": null }));
    project(&index, "'undated'", "")
        .shell("UV_EXCLUDE_NEWER=P7D $SL lock")
        .exits(1)
        .says("UV_EXCLUDE_NEWER needs the upload time of undated 1");
    project(&index, "'a'", "")
        .shell("UV_EXCLUDE_NEWER=soon $SL lock")
        .exits(2)
        .says("UV_EXCLUDE_NEWER");
    project(&index, "'a'", "no-binary = true")
        .run("lock")
        .exits(1)
        .says("`no-binary` in");
    let project = project(&index, "'sd'", "no-build = true\nsources.sd.path = 'sd'");
    project
        .write("sd/pyproject.toml", SETTINGS)
        .write("sd/backend.py", BACKEND);
    project
        .run("lock --build-metadata")
        .exits(2)
        .says("`no-build` in");
}

#[test]
fn pips_settings_count_where_pip_installs_and_a_manifest_has_keys_of_its_own() {
    let index = index();
    let project = Project::new(&index, "a = '*'\nsd = '*'");
    project.shell("INSTALLER=pip PIP_ONLY_BINARY=:all: PIP_UPLOADED_PRIOR_TO=2020-01-01T00:00:00Z $SL lock").exits(0);
    assert_eq!(project.pins(), "a==1 sd==1");
    project
        .write("r.txt", "--only-binary sd\na\nsd")
        .shell("rm stack.*; $SL init --from r.txt")
        .exits(0);
    assert_eq!(project.solve(), "a==2 sd==1");
    assert_eq!(
        project
            .manifest(
                "",
                "a = '*'\n[resolve]\nexclude-newer-package.a = 2020-01-01"
            )
            .solve(),
        "a==1"
    );
}
