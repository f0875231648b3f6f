//! `audit`: other tools' locks, as uv itself writes them wherever it can.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel, sdist, tools};

const SYMBOL: &str = "c10_cuda_check_implementation";
const BROKEN: &str = "dependencies = ['torch>=2.9,<2.11', 'sgl-kernel==0.3.21']";

fn uv_project(index: &Index, rest: &str) -> Project {
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    let python = tools::python_series();
    let head = format!(
        "# Ours.\n[project]\nname = 'app'\nversion = '1'\nrequires-python = '>={python}'\n"
    );
    project
        .write("pyproject.toml", format!("{head}{rest}\n"))
        .shell("uv lock")
        .exits(0);
    project
}

fn audited(project: &Project, arguments: &str) -> String {
    let answer = project.run(&format!("audit --json {arguments}")).json();
    let pins = answer["packages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| format!("{}=={}", it["name"], it["version"]));
    pins.collect::<Vec<_>>().join(" ").replace('"', "")
}

#[test]
fn a_uv_project_fails_is_fixed_and_then_imports() {
    let index = broken_pair();
    let project = uv_project(&index, BROKEN);
    project
        .shell("uv run python -c 'import sgl_kernel'")
        .exits(1)
        .says("undefined symbol");
    project
        .run("audit")
        .exits(1)
        .says(SYMBOL)
        .says("will not load");
    let before = project.read("pyproject.toml");
    project
        .run("audit --fix")
        .exits(0)
        .says("Wrote torch==2.9.1 to pyproject.toml");
    let after = project.read("pyproject.toml");
    assert!(
        after.starts_with(&before) && after.contains("# stacklock: sgl-kernel 0.3.21:"),
        "{after}"
    );
    project.run("audit --fix").exits(0);
    assert_eq!(project.read("pyproject.toml"), after);
    project
        .shell("uv lock && uv run python -c 'import sgl_kernel'")
        .exits(0);
    project.run("audit").exits(0).says("links");
    assert_eq!(
        audited(&project, "--offline"),
        "sgl-kernel==0.3.21 torch==2.9.1"
    );
}

#[test]
fn a_fix_keeps_the_constraints_and_comments_that_are_there() {
    let index = broken_pair();
    for list in [
        "['six<2']",
        "[\n    'six<2'  # why\n]",
        "[\r\n  'six<2',  # why\r\n]",
    ] {
        let project = uv_project(
            &index,
            &format!("{BROKEN}\n[tool.uv]\nconstraint-dependencies = {list}\n# Last."),
        );
        project
            .shell("$SL audit --fix && uv lock && $SL audit")
            .exits(0);
        let after = project.read("pyproject.toml");
        let parsed: serde_json::Value = toml::from_str(&after).unwrap();
        assert_eq!(
            parsed["tool"]["uv"]["constraint-dependencies"],
            json!(["six<2", "torch==2.9.1"])
        );
        assert!(
            after.contains("# Last.") && after.contains("# why") == list.contains("# why"),
            "{after}"
        );
        assert_eq!(after.contains("\r\n"), list.contains("\r\n"));
    }
}

#[test]
fn where_no_version_helps_nothing_is_written() {
    let index = broken_pair();
    let project = uv_project(&index, "dependencies = ['torch==2.10.0', 'sgl-kernel']");
    let before = project.read("pyproject.toml");
    project
        .run("audit --fix")
        .exits(1)
        .says("No change of versions passes")
        .says("asks for torch==2.10.0")
        .never_says("stack.toml");
    assert_eq!(project.read("pyproject.toml"), before);
    let waiver =
        "[[tool.stacklock.waiver]]\npackage = 'sgl-kernel'\nfiles = '*.so'\nreason = 'unused'";
    project
        .write("pyproject.toml", before + waiver)
        .run("audit")
        .exits(0)
        .says("warning: sgl-kernel");
    project.run("audit --strict").exits(1);
}

#[test]
fn extras_groups_conflicts_and_markers_select_what_uv_would_install() {
    let index = broken_pair();
    for name in ["linter", "windows", "sound"] {
        index.publish(&Wheel::new(name, "1").tag("py3-none-any"));
    }
    index.publish(
        &Wheel::new("lib", "1")
            .header("Provides-Extra", "audio")
            .requires("sound; extra == 'audio'")
            .requires("torch"),
    );
    let project = uv_project(
        &index,
        "dependencies = ['sgl-kernel', 'lib', 'windows; os_name == \"nt\"']\n\
         optional-dependencies = { old = ['torch<2.10'], new = ['torch>=2.10'] }\n\
         [dependency-groups]\ndev = ['linter']\nmusic = ['lib[audio]']\n\
         [tool.uv]\nconflicts = [[{ extra = 'old' }, { extra = 'new' }]]",
    );
    for (arguments, code) in [
        ("--extra old", 0),
        ("--extra new", 1),
        ("--extra old --group music", 0),
    ] {
        project.run(&format!("audit {arguments}")).exits(code);
        let installed = project
            .shell(&format!("uv sync -q {arguments} && uv pip freeze -q"))
            .exits(0)
            .stdout;
        assert_eq!(
            audited(&project, arguments),
            installed.trim().replace('\n', " ")
        );
    }
    project
        .run("audit --extra old --extra new")
        .exits(2)
        .says("conflicts with");
    project
        .run("audit --extra odl")
        .exits(2)
        .says("no extra `odl`")
        .says("new, old");
}

#[test]
fn the_target_comes_from_flags_or_the_project_and_needs_a_file_of_each_package() {
    let index = Index::new(&[Wheel::new("narrow", "1").tag("py3-none-manylinux_2_28_x86_64")]);
    let project = uv_project(
        &index,
        "dependencies = ['narrow']\n[tool.stacklock.target]\npython = '3.14'\nplatform = 'aarch64'",
    );
    project
        .run("audit")
        .exits(1)
        .says("narrow 1 has no file")
        .says("Python 3.14");
    project
        .run("audit --platform x86_64-manylinux_2_28")
        .exits(0)
        .says("no library to check");
    project
        .replace("pyproject.toml", "platform =", "platfrom =")
        .run("audit")
        .exits(2)
        .says("platfrom");
}

#[test]
fn wheels_in_folders_are_read_and_what_is_built_is_unproven() {
    let index = Index::new([]);
    let about = "[project]\nname = 'built'\nversion = '1'\ndependencies = []";
    index.publish_file(
        "built",
        "built-1.tar.gz",
        sdist("built-1", &[("pyproject.toml", about)]),
        json!({}),
    );
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    torch("2.10.0", NEW).write_into(&project.path("app/wheels"));
    kernel("1", OLD).write_into(&project.path("elsewhere"));
    let settings = format!(
        "[project]\nname = 'app'\nversion = '1'\ndependencies = ['torch', 'sgl-kernel', 'built']\n\
         [tool.uv]\nfind-links = ['wheels']\nsources.sgl-kernel.path = '../elsewhere/{}'",
        kernel("1", OLD).filename()
    );
    project
        .write("app/pyproject.toml", settings)
        .shell("cd app && uv lock")
        .exits(0);
    project
        .run("audit app -v")
        .exits(1)
        .says(SYMBOL)
        .says("unproven: built 1");
}

#[test]
fn a_pylock_and_a_requirements_file_get_a_constraints_file() {
    let index = broken_pair();
    for name in ["pylock.toml", "requirements.txt"] {
        let project = Project::empty()
            .env("UV_DEFAULT_INDEX", &index.url())
            .env("GITHUB_ACTIONS", "true");
        let compile = format!("uv pip compile -q --generate-hashes wanted.in -o {name}");
        project
            .write("wanted.in", "torch\nsgl-kernel\n")
            .write("constraints.txt", "six<2")
            .shell(&compile)
            .exits(0);
        project
            .run("audit")
            .exits(1)
            .says(SYMBOL)
            .says(&format!("::error file={name},line="));
        let answer = project.run("audit --fix --json").exits(0).json();
        assert_eq!(
            (&answer["ok"], &answer["fix"]["constraints"]),
            (&json!(false), &json!(["torch==2.9.1"]))
        );
        assert!(
            project
                .read("constraints.txt")
                .starts_with("six<2\n# stacklock: ")
        );
        project
            .shell(&format!("{compile} -c constraints.txt && $SL audit"))
            .exits(0);
    }
}

#[test]
fn a_poetry_lock_is_looked_up_on_its_indexes() {
    let (public, private) = (
        Index::new(&[torch("2.10.0", NEW)]),
        Index::new(&[kernel("1", OLD)]),
    );
    let project = Project::empty().env("UV_DEFAULT_INDEX", &public.url());
    let entry = |wheel: Wheel, rest: &str| {
        format!(
            "[[package]]\nname = '{}'\nversion = '{}'\nfiles = [{{ file = '{}', hash = '' }}]\n{rest}\n",
            wheel.name,
            wheel.version,
            wheel.filename()
        )
    };
    let source = format!(
        "groups = ['gpu']\nsource = {{ type = 'legacy', url = '{}', reference = 'corp' }}",
        private.url()
    );
    let entries = [
        entry(torch("2.10.0", NEW), "groups = ['main', 'gpu']"),
        entry(kernel("1", OLD), &source),
        entry(
            Wheel::new("absent", "1"),
            "groups = ['main']\nmarkers = { main = 'os_name == \"nt\"' }",
        ),
    ];
    project
        .write("poetry.lock", entries.concat())
        .run("audit")
        .exits(0)
        .says("1 package");
    project.run("audit --group gpu").exits(1).says(SYMBOL);
    project
        .write("poetry.lock", entry(torch("2.10.0", NEW), ""))
        .run("audit")
        .exits(2)
        .says("Poetry 2");
}

#[test]
fn what_is_no_whole_lock_is_an_error_that_says_what_to_do() {
    let index = Index::new(&[
        Wheel::new("app", "1").requires("dep"),
        Wheel::new("dep", "1"),
    ]);
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    project.run("audit").exits(2).says("there is no uv.lock");
    for (name, contents, message) in [
        ("requirements.txt", "", "lists no package"),
        ("requirements.txt", "dep==1\ndep==2", "which no version is"),
        ("uv.lock", "version = 1\nrequires-python = '<3'", "--python"),
        ("uv.lock", "version = 1", "no package to check"),
        ("poetry.lock", "", "no package to check"),
        ("requirements.txt", "app>=1", "does not pin app"),
        (
            "requirements.txt",
            "app==1",
            "does not pin dep, which app needs",
        ),
        ("uv.lock", "version = 2", "upgrade stacklock"),
        ("uv.lock", "<<<<<<< HEAD", "uv.lock: "),
        (
            "pylock.toml",
            "lock-version = '1.0'\nenvironments = ['os_name == \"nt\"']",
            "is only for",
        ),
    ] {
        project
            .write(name, contents)
            .run(&format!("audit {name}"))
            .exits(2)
            .says(message);
    }
}

#[test]
fn two_cuda_majors_pass_if_each_has_its_runtime_and_the_target_allows_both() {
    let user = |name, major| {
        extension(name, "1", |module| {
            with_runtime(module, major, "$ORIGIN/..")
        })
    };
    let wheels = [
        user("old", 12),
        user("new", 13),
        cuda_runtime("12.8"),
        cuda_runtime("13.0"),
    ];
    let index = Index::new(&wheels);
    let project = uv_project(
        &index,
        "dependencies = ['old', 'new', 'nvidia-cuda-runtime']",
    );
    project.shell("uv run python -c 'import old'").exits(1);
    project.run("audit --fix").exits(1).says("libcudart.so.12");
    project
        .shell("uv add nvidia-cuda-runtime-cu12 && uv run python -c 'import old, new'")
        .exits(0);
    project.run("audit").exits(0);
    project.run("audit --cuda 13").exits(1).says("of CUDA 12");
}

#[test]
fn two_cuda_majors_fail_if_nvidias_wheels_overwrite_each_other() {
    let user = |name, major| {
        extension(name, "1", |module| {
            with_runtime(module, major, "$ORIGIN/..")
        })
        .requires(&format!("nvidia-cuda-runtime-cu{major}"))
    };
    let runtime =
        |version| cuda_runtime(version).file("nvidia/cuda_runtime/include/cuda.h", version);
    let index = Index::new(&[
        user("old", 11),
        user("new", 12),
        runtime("11.8"),
        runtime("12.8"),
    ]);
    let project = uv_project(&index, "dependencies = ['old', 'new']");
    project.run("audit").exits(1).says("libcudart.so.11");
    Project::new(&index, "old = '*'\nnew = '*'")
        .run("lock")
        .exits(1)
        .says("libcudart.so.1");
}

#[test]
fn a_pin_whose_metadata_needs_a_newer_python_fails() {
    let index = Index::new(&[Wheel::new("late", "1").header("Requires-Python", ">=3.99")]);
    Project::empty()
        .env("UV_DEFAULT_INDEX", &index.url())
        .write("requirements.txt", "late==1\n")
        .run("audit")
        .exits(1)
        .says("late 1");
}

#[test]
fn a_clash_of_a_linked_library_fails_since_the_order_of_installing_decides() {
    let nccl = |name, symbol| {
        Wheel::new(name, "2").library(
            "nvidia/nccl/lib",
            &Library::new("libnccl.so.2").defines(symbol),
        )
    };
    let torch = torch_with("2.11.0", &c10(NEW).needs("libnccl.so.2")).requires("nvidia-nccl-cu13");
    let index = Index::new(&[
        torch,
        nccl("nvidia-nccl-cu12", "ncclOld"),
        nccl("nvidia-nccl-cu13", "ncclNew"),
    ]);
    uv_project(&index, "dependencies = ['torch', 'nvidia-nccl-cu12']")
        .run("audit")
        .exits(1)
        .says("is also installed by");
}

#[test]
fn a_fix_that_another_part_of_the_project_rules_out_is_not_written() {
    let index = broken_pair();
    index.publish(&Wheel::new("vision", "1").requires("torch==2.10.0"));
    for other in [
        "optional-dependencies.see = ['vision']",
        "[tool.uv]\ndev-dependencies = ['torch>=2.10']",
    ] {
        let project = uv_project(&index, &format!("{BROKEN}\n{other}"));
        project
            .run("audit --fix")
            .exits(1)
            .says("No change of versions passes");
        assert!(!project.read("pyproject.toml").contains("constraint"));
    }
}

#[test]
fn a_fix_leaves_other_machines_their_own_version() {
    let index = broken_pair();
    index.publish(&Wheel::new("torch", "1").tag("py3-none-any"));
    let wanted = "['torch>=2.9; os_name == \"posix\"', 'torch<2; sys_platform == \"win32\" and os_name == \"nt\"', 'sgl-kernel']";
    let project = uv_project(&index, &format!("dependencies = {wanted}"));
    project
        .shell("$SL audit --fix && uv lock && $SL audit")
        .exits(0)
        .says("sys_platform == 'linux'");
}

#[test]
fn repositories_and_folders_in_a_list_are_unproven() {
    let index = Index::new(&[Wheel::new("app", "1").requires("mine")]);
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    project.write(
        "requirements.txt",
        "app==1\n-e .\nmine @ git+https://a.example/mine@v1\n",
    );
    project
        .run("audit -v")
        .exits(0)
        .says("2 unproven parts")
        .says("unproven: mine")
        .says("`.` is built");
}
