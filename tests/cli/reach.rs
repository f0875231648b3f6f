//! No version goes back for a file that nothing needs.

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel};

/// `server` 2 brings a `backend` that never loads. `server` 1 does not.
fn servers(code: &str) -> Vec<Wheel> {
    vec![
        python("server", "1", ""),
        python("server", "2", "")
            .file("server/attention.py", code)
            .requires("backend"),
        extension("backend", "1", |module| module.imports("defined_nowhere")),
    ]
}

const GUARDED: &str = "try:\n    import backend\nexcept Exception:\n    backend = None\n";

const ASKS_FOR_IT: &str = "def pick():\n    try:\n        import backend\n    except ImportError:\n        raise ValueError\n";

#[test]
fn a_package_behind_a_try_moves_no_version_in_any_command() {
    let index = Index::new(&servers(&format!("{GUARDED}{ASKS_FOR_IT}")));
    let project = Project::new(&index, "server = '*'");
    project
        .run("sync")
        .exits(0)
        .says("server 2 does without backend");
    project.import("server.attention").exits(0);
    project.import("backend").exits(1);
    project.write("pins.txt", "server==2\nbackend==1\n");
    project.run("check --deep").exits(0);
    for command in ["doctor .venv", "audit pins.txt"] {
        project.run(command).exits(0).says("does without backend");
    }
}

#[test]
fn an_extra_that_is_there_whole_does_not_count_as_asking_for_its_packages() {
    let mut wheels = servers(GUARDED);
    wheels[1] = python("server", "2", "")
        .file("server/attention.py", GUARDED)
        .header("Provides-Extra", "all")
        .requires("backend; extra == 'all'")
        .requires("helper; extra == 'all'");
    wheels.push(plain("helper", "1"));
    let index = Index::new(&wheels);
    let project = Project::new(&index, "");
    std::fs::remove_file(project.path("stack.toml")).unwrap();
    project.write("pins.txt", "server==2\nbackend==1\nhelper==1\n");
    project.install(&wheels[1..]);
    for command in ["doctor .venv", "audit pins.txt"] {
        project.run(command).exits(0).says("does without backend");
    }
    project.write("pins.txt", "server==2\nbackend==1\n");
    project.run("audit pins.txt").exits(1);
}

#[test]
fn catching_import_error_is_enough_for_a_module_that_python_imports() {
    let mut wheels = servers(&GUARDED.replace("Exception", "ImportError"));
    let backend = wheels.pop().unwrap();
    wheels.push(backend.file("backend/__init__.py", "from . import _ext"));
    let index = Index::new(&wheels);
    let project = Project::new(&index, "server = '*'");
    project.run("sync").exits(0).says("server 2 does without");
    project.import("server.attention").exits(0);
    project.import("backend").exits(1);
}

#[test]
fn a_guard_counts_only_if_the_code_goes_on() {
    for code in [
        "import backend",
        ASKS_FOR_IT,
        "if is_backend_available():\n    import backend\n",
        "def attend():\n    if is_cuda_available():\n        import backend\n",
        "def attend():\n    from backend import kernel\n",
        "try:\n    import backend\nexcept ModuleNotFoundError:\n    pass\n",
        // The back end opens its library through `ctypes`, which raises another error.
        "try:\n    import backend\nexcept ImportError:\n    pass\n",
        "try:\n    import backend\nexcept Exception:\n    raise SystemExit\n",
        "try:\n    def attend():\n        import backend\nexcept Exception:\n    pass\n",
        &format!("{GUARDED}def attend():\n    import backend.kernel\n"),
        "# It finds its back ends by their entry points.",
    ] {
        let index = Index::new(&servers(code));
        let project = Project::new(&index, "server = '*'");
        assert_eq!(project.solve(), "server==1", "{code}");
    }
}

#[test]
fn a_function_that_first_tests_whether_it_is_there_does_without_it() {
    for test in ["is_backend_available()", "find_spec('backend') is not None"] {
        let index = Index::new(&servers(&format!(
            "def attend():\n    if {test}:\n        import backend\n"
        )));
        let project = Project::new(&index, "server = '*'");
        assert_eq!(project.solve(), "backend==1 server==2", "{test}");
    }
}

#[test]
fn a_second_cuda_spares_a_requested_package_and_no_other() {
    let arrays = extension("arrays", "1", |module| {
        with_runtime(module, 12, "$ORIGIN/..")
    });
    let wheels = [
        arrays,
        cuda_torch("2.10.0", NEW, 12).requires("nvidia-cuda-runtime-cu12"),
        cuda_torch("2.11.0", NEW, 13).requires("nvidia-cuda-runtime"),
        cuda_runtime("12.8.0"),
        cuda_runtime("13.0.0"),
        python("nets", "1", "import torch").requires("torch"),
    ];
    for (other, torch) in [("torch", "torch==2.11.0"), ("nets", "torch==2.10.0")] {
        let packages = format!("arrays = '*'\n{other} = '*'");
        let pins = lock_and_import(&wheels, "", &packages, "arrays, torch");
        assert!(pins.contains(torch), "{pins}");
    }
}

#[test]
fn two_majors_of_a_library_that_overwrite_each_other_are_not_tried_release_by_release() {
    let collectives = |major: u32, version: u32| {
        let library = Library::new("libnccl.so.2").defines(&format!("of_{major}_{version}"));
        Wheel::new(&format!("nvidia-nccl-cu{major}"), &version.to_string())
            .library("nvidia/nccl/lib", &library)
    };
    let arrays = extension("arrays", "1", |module| {
        with_runtime(
            module.needs("libnccl.so.2"),
            12,
            "$ORIGIN/../nvidia/nccl/lib:$ORIGIN/..",
        )
    });
    let mut wheels = vec![
        arrays.requires("nvidia-nccl-cu12"),
        cuda_torch("2.10.0", NEW, 12).requires("nvidia-cuda-runtime-cu12"),
        cuda_torch("2.11.0", NEW, 13)
            .requires("nvidia-cuda-runtime")
            .requires("nvidia-nccl-cu13"),
        cuda_runtime("12.8.0"),
        cuda_runtime("13.0.0"),
        collectives(13, 12),
    ];
    wheels.extend((1..=12).map(|version| collectives(12, version)));
    let index = Index::new(&wheels);
    let pins = Project::new(&index, "arrays = '*'\ntorch = '*'").solve();
    assert!(pins.contains("torch==2.10.0"), "{pins}");
    assert_eq!(index.take_bytes_of("nvidia_nccl_cu12-2-"), 0);
}

#[test]
fn a_package_that_pins_two_copies_of_a_library_vouches_for_either() {
    let copy = |name: &str, symbols: &str| {
        Wheel::new(name, "1").library("dsl", &Library::new("libdsl.so").defines(symbols))
    };
    let kernels = extension("kernels", "1", |it| {
        it.needs("libdsl.so").runpath("$ORIGIN/../dsl")
    });
    for (limit, server) in [("==1", "server==2"), (">=1", "server==1")] {
        let wheels = [
            copy("dsl-base", "run"),
            copy("dsl-extra", "run faster"),
            plain("dsl-all", "1")
                .requires(&format!("dsl-base{limit}"))
                .requires(&format!("dsl-extra{limit}")),
            kernels.clone().requires("dsl-all"),
            python("server", "1", ""),
            python("server", "2", "import kernels").requires("kernels"),
        ];
        let pins = lock_and_import(&wheels, "", "server = '*'", "server");
        assert!(pins.contains(server), "{pins}");
    }
}

#[test]
fn a_name_that_no_release_shows_is_no_warning_where_a_hook_may_make_it() {
    for (hook, warnings) in [
        ("", 1),
        ("def install(): sys.meta_path.append(Finder())", 0),
    ] {
        let index = Index::new(&[
            python("lib", "1", "").file("lib/hook.py", hook),
            python("user", "1", "from lib import made").requires("lib"),
        ]);
        let answer = Project::new(&index, "user = '*'").run("lock --json").json();
        assert_eq!(answer["warnings"].as_array().unwrap().len(), warnings);
    }
}

#[test]
fn listing_or_importing_an_optional_package_requires_it() {
    let stranger = python("stranger", "1", "import backend");
    let index = Index::new(&[servers(GUARDED), vec![stranger]].concat());
    for (more, own_code) in [
        ("backend = '*'", ""),
        ("stranger = '*'", ""),
        ("", "import backend"),
    ] {
        Project::new(&index, &format!("server = '2'\n{more}"))
            .write("main.py", own_code)
            .run("lock")
            .exits(1)
            .says("defined_nowhere");
    }
}

#[test]
fn a_side_feature_holds_back_only_what_is_there_for_its_sake() {
    let cudnn = |major: u32| {
        let library = Library::new(&format!("libcudnn.so.{major}"));
        Wheel::new("nvidia-cudnn-cu12", &major.to_string()).library("nvidia/cudnn/lib", &library)
    };
    let arrays = |other_modules: usize| {
        let side = Library::new("dnn.abi3.so").needs("libcudnn.so.8");
        let mut wheel = python("arrays", "1", "").library("arrays", &side);
        for at in 0..other_modules {
            wheel = wheel.library("arrays", &Library::new(&format!("part{at}.abi3.so")));
        }
        wheel
    };
    for (other_modules, packages, major) in [
        (12, "arrays = '*'\nnets = '*'", 9),
        (12, "arrays = '*'", 8),
        (2, "arrays = '*'\nnets = '*'", 8),
    ] {
        let index = Index::new(&[
            arrays(other_modules),
            cudnn(8),
            cudnn(9),
            python("nets", "1", "").requires("nvidia-cudnn-cu12==8"),
            python("nets", "2", "").requires("nvidia-cudnn-cu12==9"),
        ]);
        let project = Project::new(&index, "");
        let pins = project.manifest("cuda = '12'", packages).solve();
        assert!(pins.contains(&format!("cudnn-cu12=={major}")), "{pins}");
    }
}

#[test]
fn a_link_that_is_not_at_fault_leaves_the_order_as_uv_has_it() {
    let grammar = |version| {
        Wheel::new("grammar", version)
            .loads("import torch", &ops("ops.abi3.so", NEW))
            .requires("torch")
    };
    let index = Index::new(&[
        python("server", "1", "")
            .requires("models")
            .requires("grammar"),
        python("models", "4", ""),
        python("models", "5", ""),
        grammar("1"),
        grammar("2").requires("models<5"),
        torch("2.10.0", NEW),
    ]);
    assert_eq!(
        Project::new(&index, "server = '*'").solve(),
        "grammar==1 models==5 server==1 torch==2.10.0"
    );
}
