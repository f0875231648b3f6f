//! What steers the choice of versions, apart from symbols.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel};

#[test]
fn markers_and_extras_are_those_of_the_target() {
    let app = Wheel::new("app", "1")
        .header("Provides-Extra", "audio")
        .requires("old; python_version < '3.12'")
        .requires("windows; sys_platform == 'win32'")
        .requires("toolkit[blas]; extra == 'audio'");
    let toolkit = Wheel::new("toolkit", "1")
        .requires("blas; extra == 'blas'")
        .requires("fft; extra == 'fft'");
    let index = Index::new(&[
        app,
        toolkit,
        Wheel::new("old", "1"),
        Wheel::new("blas", "1"),
    ]);
    let project = Project::new(&index, "");
    assert_eq!(
        project.manifest("python = '3.11'", "app = '*'").solve(),
        "app==1 old==1"
    );
    project.manifest("python = '3.12'", "app = { extras = ['audio', 'vidoe'] }");
    project.run("lock").exits(0).says("no extra named `vidoe`");
    assert_eq!(project.pins(), "app==1 blas==1 toolkit==1");
}

#[test]
fn tags_build_tags_and_python_bounds_choose_the_file() {
    let wheel = |version, tag| Wheel::new("a", version).tag(tag);
    let index = Index::new(&[
        wheel("1", "py3-none-any"),
        wheel("1", "2-cp310-abi3-manylinux_2_28_x86_64"),
        wheel("1", "10-cp310-abi3-manylinux_2_28_x86_64"),
        wheel("2", "cp313-cp313-manylinux_2_28_x86_64"),
        wheel("3", "py3-none-manylinux_2_39_x86_64"),
        wheel("4", "py3-none-win_amd64"),
        wheel("5", "py3-none-any").header("Requires-Python", ">=3.13"),
    ]);
    index.publish_with(
        &wheel("6", "py3-none-any"),
        json!({ "requires-python": ">=3.13" }),
    );
    let project = Project::new(&index, "");
    let target = "python = '3.12'\nplatform = 'x86_64-manylinux_2_35'";
    project.manifest(target, "a = '*'").solve();
    assert_eq!(
        project.locked("a")["filename"],
        "a-1-10-cp310-abi3-manylinux_2_28_x86_64.whl"
    );
    project
        .manifest(target, "a = '4'")
        .run("lock")
        .exits(1)
        .says("has no wheel for Python 3.12");
    project
        .manifest(target, "a = '6'")
        .run("lock")
        .exits(1)
        .says("requires Python >=3.13");
}

#[test]
fn yanked_pre_release_and_too_new_files_count_only_when_asked_for() {
    let index = Index::new(&[
        Wheel::new("a", "1"),
        Wheel::new("a", "4rc1"),
        Wheel::new("b", "1rc1"),
    ]);
    index.publish_with(
        &Wheel::new("a", "2"),
        json!({ "upload-time": "2026-06-01T23:59:59Z" }),
    );
    index.publish_with(&Wheel::new("a", "3"), json!({ "yanked": "broken" }));
    let project = Project::new(&index, "a = '*'\nb = '*'");
    assert_eq!(project.solve(), "a==2 b==1rc1");
    for (packages, pins) in [
        ("a = '*'\n[resolve]\nexclude-newer = '2026-05-31'", "a==1"),
        ("a = '*'\n[resolve]\nexclude-newer = '2026-06-01'", "a==2"),
        ("a = '*'\n[resolve]\nprerelease = 'allow'", "a==4rc1"),
        ("a = '>2'", "a==4rc1"),
        ("a = '3'", "a==3"),
    ] {
        assert_eq!(project.manifest("", packages).solve(), pins, "{packages}");
    }
    project.run("lock --upgrade").exits(0).says("a 3 is yanked");
}

#[test]
fn constraints_limit_and_overrides_replace() {
    let index = Index::new(&[Wheel::new("app", "1").requires("b<3")]);
    (1..=3).for_each(|version| index.publish(&Wheel::new("b", &version.to_string())));
    let project = Project::new(&index, "app = '*'\n[constraints]\nb = '<2'\nunused = '1'");
    assert_eq!(project.solve(), "app==1 b==1");
    assert_eq!(
        project
            .manifest("", "app = '*'\n[overrides]\nb = '3'")
            .solve(),
        "app==1 b==3"
    );
    project.run("check").exits(0);
    project
        .manifest("", "app = '*'\nb = '1'\n[overrides]\nb = '3'")
        .run("lock")
        .exits(1)
        .says("b==3 comes from [overrides]");
    project
        .manifest("", "app = '*'\n[constraints]\nb = '3'")
        .run("lock")
        .exits(1)
        .says("constrained to ==3");
}

#[test]
fn the_waiver_in_a_refusal_can_be_pasted_and_strict_refuses_it() {
    let index = broken_pair();
    let project = Project::new(&index, "torch = '2.10.0'\nsgl-kernel = '*'");
    let refusal = project.run("lock").exits(1).stderr;
    let waiver: Vec<&str> = refusal
        .lines()
        .skip_while(|line| !line.contains("[[waiver]]"))
        .take(4)
        .collect();
    project.write(
        "stack.toml",
        project.read("stack.toml") + &waiver.join("\n"),
    );
    project
        .run("lock --strict")
        .exits(1)
        .says("--strict refuses 1 warning");
    assert!(!project.path("stack.lock").exists());
    project.run("lock").exits(0).says("(waived: ...)");
    assert_eq!(
        project.lock()["target"][0]["finding"][0]["excuse"]["kind"],
        "waived"
    );
    assert_eq!(
        project.run("lock --json").json()["targets"][0]["warnings"]
            .as_array()
            .unwrap()
            .len(),
        1
    );
    project.run("check --strict").exits(1);
}

#[test]
fn a_family_has_one_version_and_the_short_name_finds_it() {
    let member = |name: &str, version| Wheel::new(&format!("flashinfer-{name}"), version);
    let index = Index::new(&[
        member("python", "0.6.4"),
        member("python", "0.7.0"),
        member("cubin", "0.6.4"),
        member("cubin", "0.6.13"),
        member("jit-cache", "0.6.4+cu130"),
    ]);
    let project = Project::new(
        &index,
        "flashinfer = '*'\nflashinfer-cubin = '*'\nflashinfer-jit-cache = '*'",
    );
    assert_eq!(
        project.solve(),
        "flashinfer-cubin==0.6.4 flashinfer-jit-cache==0.6.4+cu130 flashinfer-python==0.6.4"
    );
    project.run("check").exits(0);
    project
        .manifest("", "flashinfer = '0.7.0'\nflashinfer-cubin = '*'")
        .run("lock")
        .exits(1)
        .says("the same version");
}

#[test]
fn a_known_dlopen_is_a_dependency() {
    let cublas = Wheel::new("nvidia-cublas-cu12", "12.8")
        .library("nvidia/cublas/lib", &Library::new("libcublas.so.12"));
    let index = Index::new(&[
        extension("ctranslate2", "4.6", |library| {
            library.defines("cublasCreate_v2")
        }),
        cublas,
    ]);
    let project = Project::new(&index, "ctranslate2 = '*'");
    assert_eq!(project.solve(), "ctranslate2==4.6 nvidia-cublas-cu12==12.8");
    assert_eq!(
        project
            .manifest("cuda = 'none'", "ctranslate2 = '*'")
            .solve(),
        "ctranslate2==4.6"
    );
    index.publish(&extension("ctranslate2", "4.7", |without_cuda| {
        without_cuda
    }));
    assert_eq!(
        project.manifest("", "ctranslate2 = '4.7'").solve(),
        "ctranslate2==4.7"
    );
}

#[test]
fn a_library_that_only_a_gpu_call_opens_fails_no_stack_for_the_cpu() {
    let index = Index::new(&[extension("ctranslate2", "4.6", |library| {
        library.defines("cublasCreate_v2")
    })]);
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    project.write("requirements.txt", "ctranslate2==4.6\n");
    project
        .run("audit")
        .exits(0)
        .says("libcublas.so.12")
        .says("only some features need it");
    project.run("audit --gpu H100").exits(1);
}

#[test]
fn a_renamed_project_is_pointed_out() {
    let index = broken_pair();
    Project::new(&index, "sgl-kernel = '>=0.4'")
        .run("lock")
        .exits(1)
        .says("continues as sglang-kernel from 0.4");
}

#[test]
fn a_release_without_native_code_is_the_last_resort_and_an_empty_one_is_none() {
    let index = broken_pair();
    index.publish(&Wheel::new("sgl-kernel", "0.0.1"));
    let project = Project::new(&index, "torch = '2.10.0'\nsgl-kernel = '*'");
    project
        .run("lock")
        .exits(1)
        .says("sgl-kernel 0.0.1 would pass only for lack of the code");
    index.publish(&Wheel::new("sgl-kernel", "0.0.2").file("sgl_kernel/__init__.py", ""));
    project
        .run("lock")
        .exits(0)
        .says("sgl-kernel 0.0.2 was chosen only because it has no native code");
    project.run("lock --upgrade --strict").exits(1);
}

#[test]
fn an_empty_placeholder_does_not_settle_a_clash() {
    let nccl = |name, version, symbol| {
        Wheel::new(name, version).library(
            "nvidia/nccl/lib",
            &Library::new("libnccl.so.2").defines(symbol),
        )
    };
    let index = Index::new(&[
        torch_with("2.9.1", &c10(OLD).needs("libnccl.so.2")).requires("nvidia-nccl-cu12"),
        nccl("nvidia-nccl-cu12", "2.27", "ncclOld"),
        nccl("nvidia-nccl-cu13", "2.28", "ncclNew"),
        Wheel::new("nvidia-nccl-cu13", "0.0.1"),
        Wheel::new("xgboost", "3.3").requires("nvidia-nccl-cu12"),
        Wheel::new("xgboost", "3.4").requires("nvidia-nccl-cu13"),
    ]);
    let project = Project::new(&index, "");
    project.manifest("cuda = '12'", "torch = '*'\nxgboost = '*'");
    assert_eq!(
        project.solve(),
        "nvidia-nccl-cu12==2.27 torch==2.9.1 xgboost==3.3"
    );
}
