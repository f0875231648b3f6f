//! Limits of the target machine: GPU, driver and system libraries. nvcc builds the device code.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::tools::device_library;
use crate::support::{Index, Library, Project, Wheel};

fn built_for(codes: &str) -> Vec<u8> {
    let flag = |code: &str| {
        format!(
            "-gencode arch=compute_{},code={code} ",
            code.split_once('_').unwrap().1
        )
    };
    device_library(&(codes.split(' ').map(flag).collect::<String>() + "-Xlinker --no-as-needed"))
}

fn kernels(version: &str, codes: &str) -> Wheel {
    Wheel::new("kernels", version).file("kernels/common_ops.abi3.so", built_for(codes))
}

#[test]
fn gpus_steer_the_solver_and_a_side_library_masks_nothing() {
    let side = built_for("compute_75");
    let index = Index::new(&[
        kernels("1", "sm_75 sm_80"),
        kernels("2", "sm_80 sm_90a sm_100f").file("kernels/side.abi3.so", side),
    ]);
    let project = Project::new(&index, "");
    for (gpus, version) in [
        ("'L4'", 2),
        ("'H100', 'B300'", 2),
        ("'T4'", 1),
        ("'7.5', 'sm_86'", 1),
    ] {
        let solved = project
            .manifest(&format!("gpus = [{gpus}]"), "kernels = '*'")
            .solve();
        assert_eq!(solved, format!("kernels=={version}"), "{gpus}");
    }
    project.run("check --deep").exits(0);
    project.manifest("gpus = 'RTX PRO 6000 Blackwell'", "kernels = '*'");
    insta::assert_snapshot!(project.run("lock").exits(1).stderr);
}

#[test]
fn lazily_loaded_and_nvidias_libraries_only_warn() {
    let hopper = built_for("sm_90a");
    let index = Index::new(&[
        kernels("1", "sm_120").file("kernels/flash_ops.abi3.so", hopper.clone()),
        Wheel::new("nvidia-cublas", "13").file("nvidia/blas.abi3.so", hopper),
    ]);
    let project = Project::new(&index, "");
    let output = project
        .manifest("gpus = 'sm_120'", "kernels = '*'\nnvidia-cublas = '*'")
        .run("lock")
        .exits(0);
    output
        .says("warning: kernels 1: kernels/flash_ops.abi3.so has no code for sm_120")
        .says("warning: nvidia-cublas");
}

#[test]
fn input_to_the_device_linker_counts_only_in_nvidias_libraries() {
    let project = Project::empty();
    project
        .write("unlinked.so", built_for("sm_90"))
        .write("library.so", built_for("sm_80"));
    let add = "objcopy --dump-section .nv_fatbin=code unlinked.so; objcopy --add-section __nv_relfatbin=code library.so";
    project.shell(add).exits(0);
    let library = std::fs::read(project.path("library.so")).unwrap();
    let index = Index::new(
        &["kernels", "nvidia-nccl-cu13"]
            .map(|name| Wheel::new(name, "1").file("x/x.abi3.so", library.clone())),
    );
    let project = project.env("UV_DEFAULT_INDEX", &index.url());
    project
        .manifest("gpus = 'H100'", "kernels = '*'")
        .run("lock")
        .exits(1)
        .says("it has sm_80; no PTX");
    project
        .manifest("gpus = 'H100'", "nvidia-nccl-cu13 = '*'")
        .run("lock --strict")
        .exits(0);
}

#[test]
fn ptx_serves_later_gpus_if_the_driver_knows_its_version() {
    let index = Index::new(&[kernels("1", "sm_80 compute_80")]);
    let project = Project::new(&index, "");
    project
        .manifest("gpus = 'H100'\ndriver = 580", "kernels = '*'")
        .solve();
    project
        .manifest("gpus = 'A100'\ndriver = 570", "kernels = '*'")
        .solve();
    project.manifest("gpus = 'H100'\ndriver = 570", "kernels = '*'");
    project
        .run("lock")
        .exits(1)
        .says("only through PTX 9.0, which driver 570 cannot compile");
}

#[test]
fn the_driver_must_have_every_imported_function_and_the_lock_records_the_oldest() {
    let calling = |version, names| {
        extension("kernels", version, |module| {
            module.needs("libcuda.so.1").imports(names)
        })
    };
    let index = Index::new(&[
        calling("1", "cuInit"),
        calling("2", "cuInit cuGreenCtxDestroy cuUnheardOf"),
    ]);
    let project = Project::new(&index, "kernels = '*'");
    assert_eq!(project.solve(), "kernels==2");
    assert_eq!(project.lock()["target"][0]["driver"], "545");
    project
        .manifest("driver = '535.104.05'", "kernels = '*'")
        .run("lock")
        .exits(0)
        .says("cuGreenCtxDestroy, which driver 535 lacks");
    assert_eq!(project.pins(), "kernels==1");
}

#[test]
fn glibc_and_libstdcxx_needs_come_from_the_binary_and_not_the_tag() {
    let needing = |version, soname, symbol_version| {
        let system = crate::support::Library::new(soname)
            .defines_versioned(symbol_version, "from_the_system");
        extension("app", version, |module| {
            module.links(&system).imports("from_the_system")
        })
    };
    let index = Index::new(&[
        needing("1", "libm.so.6", "GLIBC_2.17"),
        needing("2", "libm.so.6", "GLIBC_2.32"),
        needing("3", "libstdc++.so.6", "GLIBCXX_3.4.32"),
    ]);
    let project = Project::new(&index, "");
    let on = |os: &str| format!("platform = '{}'\nos = '{os}'", std::env::consts::ARCH);
    for (os, version) in [
        ("ubuntu-24.04", 3),
        ("ubuntu-20.04", 1),
        ("ubuntu-22.04", 2),
    ] {
        assert_eq!(
            project.manifest(&on(os), "app = '*'").solve(),
            format!("app=={version}"),
            "{os}"
        );
    }
    assert_eq!(project.lock()["target"][0]["glibc"], "2.32");
    project
        .manifest(&on("rhel-8"), "app = '2'")
        .run("lock")
        .exits(1)
        .says("needs GLIBC_2.32, and the system has only GLIBC_2.28");
}

#[test]
fn an_executable_stack_fails_from_glibc_2_41() {
    let index = Index::new(&[extension("app", "1", |module| {
        module.flag("-Wl,-z,execstack")
    })]);
    let project = Project::new(&index, "app = '*'");
    project.solve();
    project
        .replace("stack.toml", "2_40", "2_41")
        .run("lock")
        .exits(1)
        .says("wants an executable stack");
}

#[test]
fn init_and_doctor_ask_nvidia_smi() {
    let project = Project::empty();
    project.write(
        "fake/nvidia-smi",
        "#!/bin/sh\necho 'NVIDIA H100 80GB HBM3, 570.86.10, 9.0'\n",
    );
    let run = |command: &str| {
        project.shell(&format!(
            "chmod +x fake/*; PATH=$PWD/fake:$PATH $SL {command}"
        ))
    };
    run("init torch").exits(0);
    let target =
        toml::from_str::<serde_json::Value>(&project.read("stack.toml")).unwrap()["target"].clone();
    assert_eq!(
        (&target["gpus"], &target["driver"]),
        (&json!(["NVIDIA H100 80GB HBM3"]), &json!("570"))
    );

    project.install(&[kernels("1", "sm_80")]);
    run("doctor --offline")
        .exits(1)
        .says("has no code for sm_90");
    project.install(&[kernels("2", "sm_90")]);
    run("doctor --offline").exits(0);
    project.install(&[
        extension("app", "1", |module| module.needs("libcudart.so.13")),
        cuda_runtime("13.0"),
    ]);
    run("doctor --offline")
        .exits(1)
        .says("needs driver 580 or later");
}

#[test]
fn a_module_needs_an_interpreter_that_has_its_symbols() {
    // Python 3.13 renamed this function, so no interpreter has both.
    let (old, new) = ("_PyThreadState_UncheckedGet", "PyThreadState_GetUnchecked");
    let wheels = [("1", old), ("2", new)]
        .map(|(version, name)| extension("app", version, |it| it.imports(name)));
    let index = Index::new(&wheels);
    let project = Project::new(&index, "app = '*'");
    let chosen = project.solve();
    for wheel in &wheels {
        let loads = project.install([wheel]).import("app").code == Some(0);
        assert_eq!(loads, chosen == format!("app=={}", wheel.version));
        project
            .run("doctor --offline .venv")
            .exits(i32::from(!loads));
    }
    let refusal = project
        .manifest("python = '3.13'", "app = '1'")
        .run("lock")
        .exits(1);
    refusal.says(&format!(
        "needs {old}, which Python 3.13 lacks; it is in 3.8, 3.9, 3.10, 3.11, 3.12"
    ));
}

#[test]
fn of_untagged_builds_for_several_pythons_one_must_fit() {
    let build = |name| Library::new("_ext.so").defines("PyInit__ext").imports(name);
    let old = Wheel::new("app", "1").library("app/py312", &build("_PyThreadState_UncheckedGet"));
    let both = old
        .clone()
        .library("app/py313", &build("PyThreadState_GetUnchecked"));
    let threaded = both
        .clone()
        .library("app/py313t", &build("_Py_DecRefShared"));
    let by_feature = Wheel::new("app", "1")
        .library("app/f32", &build("PyThreadState_GetUnchecked"))
        .library("app/f64", &build("_PyThreadState_UncheckedGet"));
    for (wheel, code) in [(old, 1), (both, 0), (threaded, 0), (by_feature, 1)] {
        let index = Index::new(&[wheel]);
        Project::new(&index, "")
            .manifest("python = '3.13'", "app = '*'")
            .run("lock")
            .exits(code);
    }
}

#[test]
fn of_a_main_librarys_copies_for_different_gpus_one_must_serve() {
    let by_gpu =
        |wheel: Wheel, code| wheel.file(&format!("app/{code}/_C.abi3.so"), built_for(code));
    let index = Index::new(&[["sm_80", "sm_100"]
        .into_iter()
        .fold(Wheel::new("app", "1"), by_gpu)]);
    let project = Project::new(&index, "");
    project
        .manifest("gpus = 'A100'", "app = '*'")
        .run("lock")
        .exits(0);
    project
        .manifest("gpus = 'H100'", "app = '*'")
        .run("lock")
        .exits(1);
}

#[test]
fn naming_a_gpu_invents_no_cuda_version() {
    let index = Index::new(&[Wheel::new("app", "1")]);
    let project = Project::new(&index, "");
    project.manifest("gpus = 'V100'", "app = '*'").solve();
    assert_eq!(
        (
            &project.lock()["target"][0]["cuda"],
            project.lock()["target"][0].get("driver")
        ),
        (&json!("none"), None)
    );
}

#[test]
fn packed_relocations_count_as_the_glibc_that_reads_them() {
    let module = Library::new("_ext.abi3.so")
        .imports("getpid")
        .code("static int a; int *b = &a;");
    let index = Index::new(&[
        Wheel::new("app", "1").library("app", &module.flag("-Wl,-z,pack-relative-relocs"))
    ]);
    let project = Project::new(&index, "app = '*'");
    project.solve();
    assert_eq!(project.lock()["target"][0]["glibc"], "2.36");
}

#[test]
fn flags_that_contradict_each_other_are_refused_like_a_manifest() {
    let index = broken_pair();
    let project = Project::new(&index, "");
    project
        .run("matrix sgl-kernel torch --cuda 13 --driver 535")
        .exits(2)
        .says("driver 535 is too old for CUDA 13");
    project
        .run("matrix sgl-kernel torch --cuda none --gpu H100")
        .exits(2)
        .says("GPUs need CUDA");
    project
        .run("matrix sgl-kernel torch --os ubuntu-22.04")
        .exits(0);
}

#[test]
fn a_jetson_runs_server_code_only_from_cuda_13_2() {
    let index = Index::new(&[kernels("1", "sm_87"), kernels("2", "sm_80")]);
    let project = Project::new(&index, "");
    for (cuda, version) in [("12.6", 1), ("13.2", 2)] {
        let target = format!("gpus = 'Jetson Orin'\ncuda = '{cuda}'");
        assert_eq!(
            project.manifest(&target, "kernels = '*'").solve(),
            format!("kernels=={version}"),
            "{cuda}"
        );
    }
}

#[test]
fn a_library_that_the_import_reaches_is_a_main_one_whatever_its_name() {
    let vllm = |code| {
        python("vllm", "1", code)
            .file("vllm/_C_stable_libtorch.abi3.so", built_for("sm_80 sm_90"))
            .file("vllm/side.abi3.so", built_for("compute_75"))
    };
    for (code, exit) in [("from . import _C_stable_libtorch", 1), ("", 0)] {
        let index = Index::new(&[vllm(code)]);
        let project = Project::new(&index, "");
        project
            .manifest("gpus = 'RTX 5090D'", "vllm = '*'")
            .run("lock")
            .exits(exit)
            .says("no code for sm_120");
    }
}

#[test]
fn libgccs_versions_are_checked_too() {
    let libgcc = Library::new("libgcc_s.so.1").defines_versioned("GCC_13.0.0", "from_libgcc");
    let index = Index::new(&[extension("app", "1", |module| {
        module.links(&libgcc).imports("from_libgcc")
    })]);
    let project = Project::new(&index, "");
    let on = |os: &str| format!("platform = '{}'\nos = '{os}'", std::env::consts::ARCH);
    project
        .manifest(&on("ubuntu-22.04"), "app = '*'")
        .run("lock")
        .exits(1)
        .says("needs GCC_13.0.0");
    project.manifest(&on("ubuntu-26.04"), "app = '*'").solve();
    assert_eq!(project.lock()["target"][0]["libgcc"], "GCC_13.0.0");
}

#[test]
fn a_library_that_only_ctypes_could_open_warns_if_the_system_is_too_old() {
    let runtime = Library::new("libstdc++.so.6").defines_versioned("GLIBCXX_3.4.32", "fresh");
    let for_cpu = Library::new("libops_cpu.so")
        .links(&runtime)
        .imports("fresh");
    let index = Index::new(&[plain("ops", "1").library("ops", &for_cpu)]);
    let project = Project::new(&index, "");
    let arch = std::env::consts::ARCH;
    project.manifest(
        &format!("platform = '{arch}'\nos = 'ubuntu-22.04'"),
        "ops = '*'",
    );
    project
        .run("lock")
        .exits(0)
        .says("warning: ops 1: ops/libops_cpu.so needs GLIBCXX_3.4.32");
    project
        .manifest(
            &format!("platform = '{arch}'\nos = 'ubuntu-24.04'"),
            "ops = '*'",
        )
        .run("lock --strict")
        .exits(0);
}
