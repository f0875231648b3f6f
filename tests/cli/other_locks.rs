//! `audit` on workspaces, stale locks, and the locks of other tools than uv.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Project, Wheel, tools};

/// `user` imports a name that `lib` 2 has dropped.
fn wheels() -> [Wheel; 3] {
    [
        python("lib", "1", "old = 1"),
        python("lib", "2", "new = 1"),
        python("user", "1", "from lib import old").requires("lib"),
    ]
}

fn folder(index: &Index) -> Project {
    Project::empty().env("UV_DEFAULT_INDEX", &index.url())
}

fn project_file(name: &str, rest: &str) -> String {
    let python = tools::python_series();
    format!("[project]\nname = '{name}'\nversion = '1'\nrequires-python = '>={python}'\n{rest}\n")
}

#[test]
fn a_plain_audit_covers_the_members_and_their_own_files_only() {
    let index = Index::new(&wheels());
    let project = folder(&index);
    let workspace = "dependencies = ['lib']\n[tool.uv.workspace]\nmembers = ['m']";
    project
        .write("pyproject.toml", project_file("app", workspace))
        .write(
            "m/pyproject.toml",
            project_file("m", "dependencies = ['user']"),
        )
        .write("m/main.py", "from lib import old");
    project.shell("uv lock").exits(0);
    project
        .run("audit")
        .exits(1)
        .says("--package m")
        .says("will not load");
    project.run("audit --package app").exits(0);
    project.shell("cd m && $SL audit").exits(1).says("lib.old");
    project
        .run("audit --package absent")
        .exits(2)
        .says("it has app, m");
    project.run("audit m --fix").exits(0).says("lib==1");
    project.run("audit").exits(1).says("out of date");
    project.shell("uv lock && $SL audit").exits(0);
}

#[test]
fn the_roots_files_count_for_a_member_only_if_it_imports_them() {
    let index = Index::new(&wheels());
    let project = folder(&index);
    let root = "dependencies = ['lib']\n[tool.uv.workspace]\nmembers = ['m']\n[tool.uv.sources]\napp = { workspace = true }";
    project
        .write("pyproject.toml", project_file("app", root))
        .write(
            "m/pyproject.toml",
            project_file("m", "dependencies = ['app']"),
        )
        .write("legacy.py", "from lib import old");
    project.shell("uv lock").exits(0);
    project.run("audit --package m").exits(0);
    project.run("audit").exits(1).says("legacy.py:1");
    project.write("m/main.py", "import legacy");
    project
        .run("audit --package m")
        .exits(1)
        .says("legacy.py:1");
}

#[test]
fn a_member_inside_another_member_is_locked_without_the_roots_sources() {
    let index = Index::new(&wheels());
    let project = folder(&index);
    let root = "dependencies = ['lib']\n[tool.uv.workspace]\nmembers = ['m', 'm/inner']\n[tool.uv.sources]\napp = { workspace = true }";
    project.write("pyproject.toml", project_file("app", root));
    for (name, place) in [("m", "m"), ("inner", "m/inner")] {
        project.write(
            &format!("{place}/pyproject.toml"),
            project_file(name, "dependencies = ['app']"),
        );
    }
    project.shell("uv lock && uv lock --check").exits(0);
    project.run("audit").exits(0);
}

#[test]
fn an_import_of_a_package_that_only_another_part_installs_is_no_mistake() {
    let index = Index::new(&wheels());
    let project = folder(&index);
    let parts = "dependencies = ['lib']\noptional-dependencies = { more = ['user'] }";
    project
        .write("pyproject.toml", project_file("app", parts))
        .write("more.py", "import user")
        .write("other.py", "import nowhere");
    project.shell("uv lock").exits(0);
    project
        .run("audit -v")
        .exits(0)
        .says("imports nowhere")
        .never_says("imports user");
}

#[test]
fn all_sets_are_checked_and_mended_together() {
    let index = Index::new(&wheels());
    let project = folder(&index);
    let parts = "optional-dependencies = { old = ['user', 'lib'], new = ['lib>=2'], other = ['lib>1'] }\n\
        [tool.uv]\nconflicts = [[{ extra = 'old' }, { extra = 'new' }, { extra = 'other' }]]";
    project.write("pyproject.toml", project_file("app", parts));
    project.shell("uv lock").exits(0);
    project.run("audit").exits(2).says("no package to check");
    project
        .run("audit --all-extras")
        .exits(2)
        .says("conflicts with");
    let answer = project.run("audit --all --json").exits(1).json();
    let sets = answer["sets"].as_array().unwrap().iter();
    let verdicts = Vec::from_iter(sets.map(|set| json!([set["selection"], set["ok"]])));
    let expected = json!([
        ["", true],
        ["--extra new", true],
        ["--extra old", false],
        ["--extra other", true]
    ]);
    assert_eq!(json!(verdicts), expected);
    project
        .run("audit --all --fix")
        .exits(0)
        .says("extra == 'old'");
    project
        .shell("uv lock && $SL audit --all && uv run --extra old python -c 'import user'")
        .exits(0);
}

#[test]
fn each_python_that_the_lock_forks_for_is_checked() {
    let index = Index::new(&wheels());
    let project = folder(&index);
    let forks = "dependencies = ['user', \"lib<2; python_version < '3.14'\", \"lib>=2; python_version >= '3.14'\"]";
    project.write("pyproject.toml", project_file("app", forks));
    project.shell("uv lock && $SL audit").exits(0);
    project.run("audit --all").exits(1).says("Python 3.14  ");
}

#[test]
fn a_lock_that_is_not_for_its_project_does_not_pass() {
    let index = Index::new(&wheels());
    let project = folder(&index);
    let original = "dependencies = ['lib<2']\n[dependency-groups]\ndev = []";
    project.write("pyproject.toml", project_file("app", original));
    project.shell("uv lock && $SL audit").exits(0);
    for (old, new, is_stale) in [
        ("'lib<2'", "'LIB <2.0'", false),
        ("'lib<2'", "'lib<2', 'user'", true),
        ("'lib<2'", "'lib'", true),
        ("'lib<2'", "", true),
        ("dev = []", "dev = ['user']", true),
        (
            "dev = []",
            "dev = []\n[tool.uv]\nconstraint-dependencies = ['lib>=1']",
            true,
        ),
    ] {
        project.write(
            "pyproject.toml",
            project_file("app", &original.replace(old, new)),
        );
        project.run("audit").exits(is_stale.into());
        assert_eq!(
            project.shell("uv lock --check").code != Some(0),
            is_stale,
            "{new}"
        );
    }
}

#[test]
fn changed_sources_settings_and_folders_make_a_lock_stale_as_in_uv() {
    let (index, other) = (Index::new(&wheels()), Index::new(&wheels()));
    let project = folder(&index);
    let (url, wheel) = (other.url(), index.host(&wheels()[0]));
    let original = format!(
        "dependencies = ['lib', 'f']\n[tool.uv]\n#settings\n\
        [tool.uv.sources]\nf = {{ path = 'f', package = false }}\nlib = {{ index = 'o' }}\n\
        [[tool.uv.index]]\nname = 'o'\nurl = '{url}'\nexplicit = true"
    );
    let originals = [
        ("pyproject.toml", project_file("app", &original)),
        ("f/pyproject.toml", project_file("f", "dependencies = []")),
    ];
    let write = |old: &str, new: &str| {
        for (path, text) in &originals {
            project.write(path, text.replace(old, new));
        }
    };
    write("#", "#");
    project.shell("uv lock && $SL audit").exits(0);
    for (old, new) in [
        ("lib = { index = 'o' }", ""),
        ("index = 'o'", &format!("url = '{wheel}'")),
        (&url, &index.url()),
        ("dependencies = []", "dependencies = ['user']"),
        ("version = '1'", "version = '2'"),
        (&format!(">={}", tools::python_series()), ">=3.8"),
        ("#settings", "resolution = 'lowest'"),
        ("#settings", "exclude-newer = '2001-01-01'"),
        ("#settings", "exclude-dependencies = ['lib']"),
        (
            "#settings",
            "dependency-metadata = [{ name = 'lib', requires-dist = ['user'] }]",
        ),
    ] {
        write(old, new);
        assert_ne!(project.shell("uv lock --check").code, Some(0), "{new}");
        project.run("audit").exits(1).says("out of date");
    }
}

#[test]
fn a_group_that_needs_another_python_is_not_passed_unchecked() {
    let index = Index::new(&wheels());
    let project = folder(&index);
    let groups = "dependencies = ['lib']\n[dependency-groups]\ng = ['user']\nall = [{ include-group = 'g' }]\n\
        [tool.uv.dependency-groups]\ng = { requires-python = '>=3.14' }";
    project.write("pyproject.toml", project_file("app", groups));
    project
        .shell("uv lock && mkdir src && cd src && $SL audit")
        .exits(0);
    project.run("audit --group all").exits(1).says("lib.old");
    project
        .run("audit --group g --python 3.13")
        .exits(2)
        .says("requires Python >=3.14");
}

#[test]
fn the_python_is_the_one_that_uv_would_take() {
    let index = Index::new(&wheels());
    let project = folder(&index);
    project.write(
        "pyproject.toml",
        project_file("app", "dependencies = ['lib']"),
    );
    project.shell("uv lock").exits(0);
    let audited = || {
        project.run("audit --json").json()["python"]
            .as_str()
            .unwrap()
            .to_owned()
    };
    assert_eq!(
        audited(),
        project.shell("uv python find --show-version").stdout.trim()
    );
    for form in [
        "# ours\n3.14\n3.13\n",
        "cpython@3.14",
        "cp314",
        "python3.14",
        "cpython-3.14-linux-x86_64-gnu",
        ">=3.14,<3.15",
    ] {
        project.write(".python-version", form);
        assert!(audited().starts_with("3.14"), "{form}");
    }
    project.write(".python-version", "3.14.2+freethreaded");
    assert_eq!(audited(), "3.14.2t");
    project
        .write(".python-version", "pypy@3.11")
        .run("audit")
        .exits(2)
        .says("only CPython");
}

#[test]
fn a_script_is_audited_and_fixed_with_its_lock() {
    let index = Index::new(&wheels());
    let project = folder(&index);
    project.write(
        "job.py",
        "# /// script\n# dependencies = ['user']\n# ///\nimport user\n",
    );
    project
        .run("audit job.py")
        .exits(2)
        .says("uv lock --script");
    project.shell("uv lock --script job.py").exits(0);
    project.run("audit job.py").exits(1).says("lib.old");
    project.run("audit job.py --fix").exits(0);
    project
        .shell("uv lock --script job.py && $SL audit job.py && uv run job.py")
        .exits(0);
}

#[test]
fn the_locks_of_pdm_pipenv_and_pixi_get_the_same_verdict() {
    let all = wheels();
    let index = Index::new(&all);
    for (lib, code) in [(&all[0], 0), (&all[1], 1)] {
        let (version, user) = (&lib.version, &all[2]);
        let address = |wheel: &Wheel| index.server.url(&format!("/files/{}", wheel.filename()));
        let pdm = format!(
            "[metadata]\ngroups = ['default', 'dev']\n\
             [[package]]\nname = 'lib'\nversion = '{version}'\ngroups = ['default']\nfiles = [{{ file = '{}' }}]\n\
             [[package]]\nname = 'user'\nversion = '1'\ngroups = ['dev']\n\
             [[package]]\nname = 'absent'\nversion = '1'\ngroups = ['dev']\nmarker = \"os_name == 'nt'\"\n",
            lib.filename()
        );
        let pipenv = json!({
            "_meta": { "sources": [{ "name": "ours", "url": "${INDEX}" }], "requires": { "python_version": "3.12" } },
            "default": { "lib": { "version": format!("=={version}"), "index": "ours" } },
            "develop": { "user": { "version": "==1" } },
        });
        let (platform, conda) = (
            if cfg!(target_arch = "x86_64") {
                "linux-64"
            } else {
                "linux-aarch64"
            },
            "https://example.com/python-3.12.7-h0_0.conda",
        );
        let (lib, user) = (address(lib), address(user));
        let pixi = format!(
            "version: 6\nenvironments:\n  default:\n    packages:\n      {platform}: [{{conda: '{conda}'}}, {{pypi: '{lib}'}}]\n  \
             dev:\n    packages:\n      {platform}: [{{conda: '{conda}'}}, {{pypi: '{lib}'}}, {{pypi: '{user}'}}]\n\
             packages:\n- conda: {conda}\n- pypi: {lib}\n  name: lib\n  version: '{version}'\n- pypi: {user}\n  name: user\n  version: '1'\n"
        );
        for (file, text) in [
            ("pdm.lock", pdm),
            ("Pipfile.lock", pipenv.to_string()),
            ("pixi.lock", pixi),
        ] {
            let project = folder(&index).env("INDEX", &index.url());
            project
                .write(file, text)
                .run("audit")
                .exits(0)
                .says("1 package");
            project
                .run("audit --group dev")
                .exits(code)
                .says("2 packages");
            project.run("audit --all").exits(code);
        }
    }
}

#[test]
fn a_list_is_read_whole_or_not_at_all() {
    let index = Index::new(&wheels());
    let project = folder(&index).env("VERSION", "2");
    let audit = |text: &str| project.write("requirements.txt", text).run("audit");
    audit("user==1\nlib==${VERSION}").exits(1).says("lib.old");
    audit("user==1\nlib==${UNSET}").exits(2).says("UNSET");
    audit("#    uv pip compile requirements.in --python-version 3.9\nlib==1")
        .exits(0)
        .says("Python 3.9");
    audit("# This file is autogenerated by pip-compile with Python 3.10\nlib==1")
        .exits(0)
        .says("Python 3.10");
    let of_conda = "brotli @ file:///croot/brotli_17/work\nsix @ file:///croot/six_1/six-1.0-py3-none-any.whl\nconda==24.1\n";
    audit(&format!("{of_conda}lib==1\nuser==1"))
        .exits(0)
        .says("no wheel to read of brotli, conda, six");
    audit(&format!("{of_conda}lib==2\nuser==1"))
        .exits(1)
        .says("lib.old");
}
