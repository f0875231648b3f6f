//! Python names and NumPy's ABI as needs, in each command. The real interpreter confirms each lock.

use serde_json::json;

use crate::support::fixtures::{lock_and_import, python};
use crate::support::{Index, Library, Project, Wheel, sdist};

const HF_FOLDER: &str = "\nfrom hub import HfFolder";

/// The last release renames `HfFolder`.
fn hubs() -> Vec<Wheel> {
    let old = |version| python("hub", version, "class HfFolder: pass");
    vec![
        old("0.9"),
        old("1.0"),
        python("hub", "2.0", "class HfFolders: pass"),
        python("hub", "2.1", "HfFolders = 1"),
    ]
}

fn app(code: &str) -> Wheel {
    python("app", "1.0", "from . import auth")
        .file("app/auth.py", code)
        .requires("hub")
}

fn with_hubs(wheel: Wheel) -> Vec<Wheel> {
    [hubs(), vec![wheel]].concat()
}

#[test]
fn a_removed_name_holds_its_package_back_and_the_report_tells_the_way_there() {
    let wheels = with_hubs(app(HF_FOLDER));
    assert_eq!(
        lock_and_import(&wheels, "", "app = '*'", "app"),
        "app==1.0 hub==1.0"
    );
    let index = Index::new(&wheels);
    let project = Project::new(&index, "app = '*'");
    let note = project
        .run("lock")
        .exits(0)
        .says("hub 1.0 was chosen over 2.1");
    let note = note
        .says("app/auth.py:2 needs hub.HfFolder")
        .says("app > app.auth");
    note.says("it was removed after hub 1.0")
        .says("hub.HfFolders");
    project.run("why hub").exits(0).says("hub.HfFolder");
    project.run("check --deep").exits(0);
}

#[test]
fn what_an_assignment_reaches_into_is_needed_and_what_it_sets_is_not() {
    for (code, hub) in [
        ("hub.HfFolder.path = ''", "1.0"),
        ("hub.HfFolder = 1", "2.1"),
    ] {
        let wheels = with_hubs(app(&format!("import hub\n{code}")));
        assert_eq!(
            lock_and_import(&wheels, "", "app = '*'", "app"),
            format!("app==1.0 hub=={hub}")
        );
    }
}

#[test]
fn a_name_that_is_not_there_yet_holds_its_user_back() {
    let peft =
        |version, name| python("peft", version, &format!("from hub import {name}")).requires("hub");
    let wheels = [
        hubs(),
        vec![
            peft("1", "HfFolder"),
            peft("2", "HfFolder"),
            peft("3", "HfFolders"),
        ],
    ]
    .concat();
    assert_eq!(
        lock_and_import(&wheels, "", "hub = '1.0'\npeft = '*'", "peft"),
        "hub==1.0 peft==2"
    );
}

#[test]
fn a_module_that_nothing_declares_any_more_is_inferred_at_a_version_that_has_it() {
    let index = Index::new([]);
    let wheels = [
        (python("hub", "1", "").requires("requests"), "2024-01-01"),
        (python("hub", "2", ""), "2025-01-01"),
        (python("requests", "2", ""), "2023-01-01"),
        (
            python("app", "1", "import hub, requests, pkg_resources").requires("hub"),
            "2024-06-01",
        ),
        (
            python("setuptools", "81", "").file("pkg_resources/__init__.py", ""),
            "2024-01-01",
        ),
        (python("setuptools", "82", ""), "2026-01-01"),
    ];
    for (wheel, day) in &wheels {
        index.publish_with(wheel, json!({ "upload-time": format!("{day}T00:00:00Z") }));
    }
    let project = Project::new(&index, "app = '*'");
    assert_eq!(project.solve(), "app==1 hub==2 requests==2 setuptools==81");
    assert!(
        project.locked("app")["dependencies"]
            .to_string()
            .contains("inferred")
    );
    project
        .shell("$SL export -o install.sh; sh install.sh")
        .exits(0)
        .says("Imported app");
}

#[test]
fn a_module_that_only_a_later_release_declares_is_inferred() {
    let search = |version| python("search", version, "import versions");
    let wheels = [
        search("1"),
        search("2").requires("versions"),
        python("versions", "24", ""),
    ];
    assert_eq!(
        lock_and_import(&wheels, "", "search = '1'", "search"),
        "search==1 versions==24"
    );
}

fn numpy(version: &str) -> Wheel {
    let folder = if version.starts_with('2') {
        "numpy/_core"
    } else {
        "numpy/core"
    };
    python("numpy", version, "").library(folder, &Library::new("_multiarray_umath.abi3.so"))
}

fn built_against_numpy(strings: &str) -> Wheel {
    let module = Library::new("core.abi3.so").imports("PyImport_ImportModule PyCapsule_GetPointer");
    let module = module.code(&format!("const char *marks[] = {{ {strings} }};"));
    python("h5", "1", "from . import core")
        .library("h5", &module)
        .requires("numpy")
}

#[test]
fn a_module_for_numpy_1_holds_numpy_back_and_one_for_both_does_not() {
    let old = "\"numpy.core.multiarray failed to import\"";
    for (strings, locked) in [
        (old.to_owned(), "1.26"),
        (format!("{old}, \"numpy._core._multiarray_umath\""), "2.1"),
    ] {
        let index = Index::new(&[
            numpy("1.26"),
            numpy("2.0"),
            numpy("2.1"),
            built_against_numpy(&strings),
        ]);
        let project = Project::new(&index, "");
        assert_eq!(
            project.manifest("python = '3.12'", "h5 = '*'").solve(),
            format!("h5==1 numpy=={locked}")
        );
    }
}

#[test]
fn a_plain_version_check_is_obeyed() {
    let check = "import hub\nclass Version(tuple):\n def __new__(c, t): return tuple(map(int, t.split('.')))\n\
                 if Version(hub.__version__) >= Version('2.0'):\n raise ImportError('too new')";
    let hub = |version| python("hub", version, &format!("__version__ = '{version}'"));
    let wheels = [hub("1.0"), hub("2.0"), hub("3.0"), app(check)];
    assert_eq!(
        lock_and_import(&wheels, "", "app = '*'", "app"),
        "app==1.0 hub==1.0"
    );
}

#[test]
fn generated_protobuf_code_gets_a_runtime_that_takes_it() {
    let protobuf = |version| {
        let files = ["__init__", "descriptor"].map(|name| format!("google/protobuf/{name}.py"));
        let runtime = Wheel::new("protobuf", version)
            .file(&files[0], "")
            .file(&files[1], "def Descriptor(): pass");
        runtime.file(
            "google/protobuf/runtime_version.py",
            "def ValidateProtobufRuntimeVersion(*all): pass",
        )
    };
    let generated = |version, code| python("api", version, code).requires("protobuf");
    let index = Index::new(&[
        protobuf("3.20"),
        protobuf("5.28.0"),
        generated(
            "1",
            "from google.protobuf import descriptor as d\nX = d.Descriptor()",
        ),
        generated(
            "2",
            "from google.protobuf import runtime_version as v\nv.ValidateProtobufRuntimeVersion(0, 6, 31, 1)",
        ),
    ]);
    assert_eq!(
        Project::new(&index, "api = '*'").solve(),
        "api==1 protobuf==3.20"
    );
}

#[test]
fn where_no_version_helps_the_lock_is_refused_unless_the_manifest_says_otherwise() {
    let index = Index::new(&with_hubs(app(HF_FOLDER)));
    let pair = "app = '*'\nhub = '2.1'\n";
    let project = Project::new(&index, pair);
    project
        .run("lock")
        .exits(1)
        .says("app 1.0 does not import with hub 2.1")
        .says("files = \"app/auth.py\"");
    let waiver = "[[waiver]]\npackage = 'app'\nfiles = 'app/auth.py'\nreason = 'patched'";
    for excuse in [waiver, "[imports]\ncheck = 'warn'"] {
        project
            .manifest("", &format!("{pair}{excuse}"))
            .run("lock")
            .exits(0)
            .says("warning")
            .says("hub.HfFolder");
        project.run("check --strict").exits(1);
    }
    project
        .manifest("", &format!("{pair}[imports]\ncheck = 'off'"))
        .run("lock --strict")
        .exits(0);
}

#[test]
fn a_name_that_no_release_shows_is_no_evidence() {
    let hub = |version| {
        python(
            "hub",
            version,
            "import builtins\nbuiltins.vars(builtins.__import__('hub'))['Po' + 'ol'] = 1",
        )
    };
    let wheels = [hub("1"), hub("2"), app("from hub import Pool")];
    assert_eq!(
        lock_and_import(&wheels, "", "app = '*'", "app"),
        "app==1.0 hub==2"
    );
}

#[test]
fn the_projects_own_code_and_named_modules_count_too() {
    let index = Index::new(&with_hubs(
        python("app", "1.0", "")
            .file("app/auth.py", HF_FOLDER)
            .requires("hub"),
    ));
    let project = Project::new(&index, "app = '*'");
    assert_eq!(project.solve(), "app==1.0 hub==2.1");
    project
        .write("serve.py", HF_FOLDER)
        .run("lock --upgrade")
        .exits(0)
        .says("serve.py:2 needs hub.HfFolder");
    assert_eq!(project.pins(), "app==1.0 hub==1.0");
    project
        .manifest("", "hub = '2.1'")
        .run("lock")
        .exits(1)
        .says("serve.py:2")
        .says("package = \"project\"");
    project
        .write("serve.py", "")
        .manifest("", "app = '*'\n[imports]\nmodules = ['app.auth']");
    assert_eq!(project.solve(), "app==1.0 hub==1.0");
    project
        .shell("$SL export -o install.sh; sh install.sh")
        .exits(0)
        .says("Imported app app.auth");
    project
        .manifest("", "[imports]\nmodules = ['os; rm']")
        .run("lock")
        .exits(2)
        .says("not a module's name");
}

#[test]
fn a_file_that_cannot_be_read_is_not_checked() {
    let deep = format!("x = {}1{}", "(1, ".repeat(5000), ")".repeat(5000));
    for (code, reason) in [
        ("def (", "not valid Python"),
        (&deep, ""),
        (&"#\n".repeat(3 << 20), "larger than 4 MiB"),
    ] {
        let index = Index::new(&with_hubs(app(&format!("{HF_FOLDER}\n{code}"))));
        let project = Project::new(&index, "app = '*'");
        project
            .run("lock --strict")
            .exits(0)
            .says("app/auth.py could not be read")
            .says(reason);
        assert_eq!(project.pins(), "app==1.0 hub==2.1");
    }
}

#[test]
fn audit_doctor_matrix_and_inspect_tell_of_the_same_need() {
    let wheels = with_hubs(app(HF_FOLDER));
    let index = Index::new(&wheels);
    let project = Project::new(&index, "app = '*'");
    let matrix = project.run("matrix app hub").exits(0);
    assert!(
        matrix
            .stdout
            .starts_with("app \\ hub  2.0..2.1  0.9..1.0\n1.0        x1*       ok\n"),
        "{}",
        matrix.stdout
    );
    matrix.says("hub lacks hub.HfFolder");
    project
        .run("matrix hub>=2 app")
        .exits(1)
        .says("hub lacks hub.HfFolder");
    assert_eq!(
        project.run("inspect app --json").exits(0).json()["python"]["imports"],
        json!({ "hub": ["HfFolder"] })
    );

    project
        .install([&wheels[3], &wheels[4]])
        .import("app")
        .exits(1)
        .says("HfFolder");
    project
        .run("doctor")
        .exits(1)
        .says("app/auth.py:2 needs hub.HfFolder")
        .says("hub==1.0");
    let audit = project
        .write("requirements.txt", "app==1.0\nhub==2.1\n")
        .run("audit --json")
        .exits(1)
        .json();
    assert_eq!(
        (
            &audit["findings"][0]["kind"],
            &audit["findings"][0]["import"]["found_in"]
        ),
        (&json!("missing-import"), &json!("1.0"))
    );
    project.run("audit --fix").exits(0);
    assert!(project.read("constraints.txt").contains("hub==1.0"));
}

#[test]
fn a_star_from_a_cython_module_hides_only_the_names_that_its_binary_has() {
    let fast = Library::new("_fast.abi3.so")
        .code(r#"const char *strings[] = { "hub._fast.solve", "hub._fast.__pyx_fuse_1_0beta" };"#);
    let hub = |version, code| {
        let init = "from ._fast import *\nfrom ._plain import *\ntest = Tester(__name__)";
        python("hub", version, init)
            .file("hub/_plain.py", code)
            .library("hub", &fast)
    };
    for (name, locked) in [("triu", "1"), ("solve", "2"), ("beta", "2")] {
        let user = app(&format!("from hub import {name}"));
        let index = Index::new(&[hub("1", "triu = solve = beta = 1"), hub("2", ""), user]);
        assert_eq!(
            Project::new(&index, "app = '*'").solve(),
            format!("app==1.0 hub=={locked}")
        );
    }
}

#[test]
fn compiled_code_may_give_attributes_to_an_object_that_it_is_handed() {
    let old = "class Limits:\n    @property\n    def tiny(self): return 0";
    let class = "\nclass Limits:\n    def __init__(self): fill(self)";
    for (fill, locked) in [
        ("from ._fast import fill", "2"),
        ("def fill(it): pass", "1"),
    ] {
        let new = format!("{fill}{class}");
        let index = Index::new(&[
            python("hub", "1", old),
            python("hub", "2", &new).library("hub", &Library::new("_fast.abi3.so")),
        ]);
        let project = Project::new(&index, "hub = '*'");
        project.write("main.py", "import hub\nhub.Limits().tiny");
        assert_eq!(project.solve(), format!("hub=={locked}"));
    }
}

#[test]
fn a_part_that_is_loaded_by_its_stub_may_need_an_undeclared_module() {
    let loader = "import importlib\ndef attach(at): yield lambda name: getattr(importlib.import_module(at + '.core'), name); yield 0";
    let wheels = [
        python(
            "audio",
            "1",
            "from .lazy import attach\n__getattr__, _ = attach(__name__)",
        )
        .file("audio/lazy.py", loader)
        .file("audio/__init__.pyi", "from .core import load as load")
        .file("audio/core.py", "import pkg_resources\nload = 1"),
        python("setuptools", "81", "").file("pkg_resources/__init__.py", ""),
        python("app", "1", "from audio import load").requires("audio"),
    ];
    assert_eq!(
        lock_and_import(&wheels, "", "app = '*'", "app"),
        "app==1 audio==1 setuptools==81"
    );
}

#[test]
fn audit_reads_a_source_archive_of_python_alone() {
    let index = Index::new(&hubs());
    let files = [
        (
            "PKG-INFO",
            "Metadata-Version: 2.2\nName: app\nVersion: 1.0\n",
        ),
        ("app.egg-info/top_level.txt", "app"),
        ("app/__init__.py", HF_FOLDER),
    ];
    index.publish_file("app", "app-1.0.tar.gz", sdist("app-1.0", &files), json!({}));
    let project = Project::new(&index, "");
    project
        .write("requirements.txt", "app==1.0\nhub==2.1\n")
        .run("audit")
        .exits(1)
        .says("needs hub.HfFolder");
    project
        .write("requirements.txt", "app==1.0\nhub==1.0\n")
        .run("audit")
        .exits(0);
}

#[test]
fn a_source_archive_that_compiles_is_walked_and_may_have_modules_that_are_no_files_yet() {
    let user = python("user", "1", "from app import fast\nimport app.fast").requires("app");
    let index = Index::new(
        &[
            hubs(),
            vec![python("app", "0.9", "").file("app/fast.py", ""), user],
        ]
        .concat(),
    );
    let files = [
        (
            "PKG-INFO",
            "Metadata-Version: 2.2\nName: app\nVersion: 1.0\nRequires-Dist: hub\n",
        ),
        ("app.egg-info/top_level.txt", "app"),
        ("app/__init__.py", HF_FOLDER),
        ("native/speed.c", ""),
    ];
    index.publish_file("app", "app-1.0.tar.gz", sdist("app-1.0", &files), json!({}));
    assert_eq!(
        Project::new(&index, "user = '*'").solve(),
        "app==1.0 hub==1.0 user==1"
    );
}
