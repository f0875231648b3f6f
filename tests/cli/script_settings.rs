//! The install script and the exports, among other people's settings and folders.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Project, tools};

fn locked() -> (Index, Project) {
    let index = Index::new(&[plain("app", "1").requires("torch"), torch("2.9.1", OLD)]);
    let project = Project::new(&index, "app = '*'");
    project.shell("$SL lock; $SL export -o install.sh").exits(0);
    (index, project)
}

#[test]
fn only_settings_for_reaching_the_index_pass_through() {
    let ((_index, project), stale) = (locked(), Index::new(&[plain("app", "0.1")]));
    let url = stale.url();
    project.write("limits.txt", "app<1").write(
        "pip.conf",
        "[install]\nuser = true\nconstraint = limits.txt\ntarget = x",
    );
    project.write(
        "pyproject.toml",
        format!("[tool.uv]\nindex = [{{ url = '{url}' }}]\npip.exclude-newer = '2001-01-01'"),
    );
    let settings = format!(
        "UV_EXTRA_INDEX_URL={url} UV_CONSTRAINT=limits.txt UV_TORCH_BACKEND=cpu \
        PIP_CONSTRAINT=limits.txt PIP_USER=1 PIP_CONFIG_FILE=pip.conf"
    );
    // Should a setting get through after all, the request stays on loopback.
    let project = project.env("HTTPS_PROXY", &stale.server.url(""));
    for installer in ["uv", "pip"] {
        project
            .shell(&format!(
                "{settings} INSTALLER={installer} sh install.sh {installer}"
            ))
            .exits(0)
            .says("Imported app");
    }
    assert!(stale.server.take_log().is_empty());
}

#[test]
fn the_environments_folder_itself_is_never_moved_or_made_anew() {
    let (index, project) = locked();
    let identity = || {
        project
            .shell("stat -c %i volume/env; stat -c %y volume")
            .exits(0)
            .stdout
    };
    project.shell("mkdir -p volume/env/lost+found").exits(0);
    let before = identity();
    project
        .shell("sh install.sh volume/env; rm volume/env/.stacklock; INSTALLER=pip sh install.sh volume/env")
        .exits(0);
    index.publish(&python("app", "2", "1 / 0"));
    project
        .shell("$SL lock --upgrade; $SL export -o install.sh; sh install.sh volume/env")
        .exits(1)
        .says("as it was");
    project
        .shell("test -d volume/env/lost+found; volume/env/bin/python -c 'import app'")
        .exits(0);
    assert_eq!(identity(), before);
    project.shell("sh install.sh fresh").exits(1);
    assert!(!project.path("fresh").exists());
}

#[test]
fn a_killed_run_is_undone_by_the_next() {
    let (_index, project) = locked();
    project.write(
        "fake/uv",
        "#!/bin/sh\n[ $1 != pip ] || exec kill -9 $PPID\nPATH=${PATH#*:} exec uv \"$@\"",
    );
    project
        .shell("sh install.sh; echo old >>.venv/.stacklock; chmod +x fake/uv")
        .exits(0);
    assert_ne!(
        project.shell("PATH=$PWD/fake:$PATH sh install.sh").code,
        Some(0)
    );
    project
        .shell("sh install.sh")
        .exits(0)
        .says("is as it was before")
        .says("Installed into");
}

#[test]
fn a_wheelhouse_may_have_any_name_and_a_moved_environment_is_built_again() {
    let (_index, project) = locked();
    project.shell("$SL download 'a#b,c d'; sh install.sh --wheelhouse 'a#b,c d' first; $SL check --env first").exits(0);
    project
        .shell("mv first .venv; INSTALLER=pip sh install.sh --wheelhouse 'a#b,c d'")
        .exits(0)
        .says("Installed into");
    project
        .shell("sh install.sh second; rm -r .venv; mv second .venv; $SL sync; ! grep second .venv/bin/activate")
        .exits(0);
}

#[test]
fn pip_is_told_what_it_must_overlook() {
    let capped = plain("capped", "1").header("Requires-Python", ">=3, <3.6");
    let index = Index::new(&[capped, plain("sloppy", "1").requires("capped>=0.1.*")]);
    let project = Project::new(&index, "sloppy = '*'");
    project.solve();
    assert_eq!(
        project.locked("capped")["pip-objects-to"],
        json!(["requires-python"])
    );
    project
        .run("export -o requirements.txt")
        .exits(0)
        .says("pip refuses the metadata of capped, sloppy");
    let flags = "$(sed -n 's/^# pip also needs://p' requirements.txt)";
    project
        .install([])
        .shell(&format!(
            "pip --python .venv/bin/python install --no-deps {flags} -r requirements.txt"
        ))
        .exits(0);
    project
        .shell("$SL export -o install.sh; INSTALLER=pip sh install.sh other")
        .exits(0)
        .says("Imported sloppy");
}

#[test]
fn a_pylock_that_uv_would_not_take_by_its_name_is_pointed_out() {
    let (_index, project) = locked();
    project
        .run("export -o gpu.toml")
        .exits(0)
        .says("name it pylock.gpu.toml");
    project
        .run("export -o pylock.cu12.8.toml")
        .exits(0)
        .says("name it pylock.cu12-8.toml");
    project
        .run("export -o pylock.cu12-8.toml")
        .exits(0)
        .never_says("warning");
    project
        .install([])
        .shell("uv pip install -r pylock.cu12-8.toml")
        .exits(0);
}

#[test]
fn the_pre_commit_hook_checks_a_manifest_in_a_subfolder() {
    let (_index, project) = locked();
    let example =
        std::fs::read_to_string(tools::repository().join("examples/ci/pre-commit-config.yaml"))
            .unwrap();
    let entry = example
        .lines()
        .find_map(|line| line.trim().strip_prefix("entry: "))
        .unwrap();
    project
        .shell("mkdir gpu bin; mv stack.* gpu; ln -s $SL bin/stacklock")
        .exits(0);
    let hook = || {
        project.shell(&format!(
            "PATH=$PWD/bin:$PATH {entry} other/pyproject.toml gpu/stack.toml"
        ))
    };
    hook().exits(0);
    project.replace("gpu/stack.toml", "'*'", "'>1'");
    hook().exits(1);
}

#[test]
fn a_bill_of_materials_has_links_and_host_libraries_and_is_valid() {
    let kernel = kernel("0.3.21", OLD)
        .loads("", &ops("common_ops.abi3.so", OLD).needs("libnuma.so.1"))
        .renamed("cu130");
    let index = Index::new(&[torch("2.9.1", OLD), kernel]);
    let project = Project::new(&index, "sgl-kernel = '*'");
    let validate = "from cyclonedx.schema import SchemaVersion as V; from cyclonedx.validation.json import JsonStrictValidator as J; \
        exit(J(V.V1_6).validate_str(open('bom.json').read()))";
    project
        .shell(&format!("$SL lock; $SL export -o bom.json; $SL check --export bom.json; python -c \"{validate}\""))
        .exits(0);
    let bom = project.run("export --format cyclonedx").exits(0).json();
    assert_eq!(
        bom["components"][0]["purl"],
        "pkg:pypi/sgl-kernel@0.3.21%2Bcu130"
    );
    assert_eq!(
        bom["components"][0]["properties"][1],
        json!({ "name": "stacklock:links", "value": "torch" })
    );
    assert_eq!(
        bom["dependencies"][0]["dependsOn"],
        json!(["package:sgl-kernel", "host:libnuma.so.1"])
    );
    assert_eq!(
        bom["dependencies"][1]["dependsOn"],
        json!(["package:torch"])
    );
}
