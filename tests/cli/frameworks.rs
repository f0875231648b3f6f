//! Frameworks other than torch, and needs that no `DT_NEEDED` entry shows. Each case is a public report in small form.

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel};

fn string(text: &str) -> String {
    format!("extern \"C\" {{ const char *text = R\"({text})\"; }}")
}

#[test]
fn an_undeclared_library_belongs_to_the_package_that_has_it() {
    let tensorflow = |version, name| {
        Wheel::new("tensorflow", version).loads(
            "",
            &Library::new("libtensorflow_framework.so.2").defines(name),
        )
    };
    let ops = Library::new("libtensorflow_io.so")
        .needs("libtensorflow_framework.so.2")
        .imports("old_status");
    let io = Wheel::new("tensorflow-io", "1").loads("import tensorflow", &ops);
    let wheels = [
        tensorflow("2.16", "old_status"),
        tensorflow("2.20", "new_status"),
        io,
    ];
    let pins = lock_and_import(
        &wheels,
        "",
        "tensorflow = '*'\ntensorflow-io = '*'",
        "tensorflow_io",
    );
    assert_eq!(pins, "tensorflow==2.16 tensorflow-io==1");
}

#[test]
fn a_library_may_count_on_nvrtc_being_loaded_globally() {
    let nvrtc = Wheel::new("nvidia-cuda-nvrtc-cu12", "12.8").library(
        "nvidia/cuda_nvrtc/lib",
        &Library::new("libnvrtc.so.12").defines("nvrtcVersion"),
    );
    let first = "import ctypes; ctypes.CDLL(__path__[0] + '/../nvidia/cuda_nvrtc/lib/libnvrtc.so.12', ctypes.RTLD_GLOBAL)";
    let core = with_runtime(
        Library::new("libengine.so").imports("nvrtcVersion"),
        12,
        "$ORIGIN/..",
    );
    let engine = Wheel::new("engine", "1")
        .loads(first, &core)
        .requires("nvidia-cuda-nvrtc-cu12");
    assert!(
        lock_and_import(
            &[engine, nvrtc, cuda_runtime("12.8")],
            "",
            "engine = '*'",
            "engine"
        )
        .contains("engine==1")
    );
}

#[test]
fn symbol_versions_alone_can_tell_the_cuda_major() {
    let work = Project::empty();
    let runtime =
        Library::new("libcudart.so.11.0").defines_versioned("libcudart.so.11.0", "cudaMalloc");
    work.write(
        "old.so",
        Library::new("_ext.abi3.so")
            .links(&runtime)
            .imports("cudaMalloc")
            .build(),
    );
    work.shell("patchelf --remove-needed libcudart.so.11.0 old.so")
        .exits(0);
    let old = python("runtime", "1.15", "").file(
        "runtime/_ext.abi3.so",
        std::fs::read(work.path("old.so")).unwrap(),
    );
    let index = Index::new(&[old, cuda_runtime("12.8")]);
    Project::new(&index, "")
        .manifest("cuda = '12'", "runtime = '*'")
        .run("lock")
        .exits(1)
        .says("CUDA 11");
}

#[test]
fn a_name_that_is_passed_to_dlopen_holds_its_project_to_that_number() {
    let cudnn = |version: &str| {
        let library = Library::new(&format!("libcudnn_ops_infer.so.{}", &version[..1]));
        Wheel::new("nvidia-cudnn-cu12", version).library("nvidia/cudnn/lib", &library)
    };
    let app = extension("app", "1", |module| {
        module
            .imports("dlopen")
            .code(&string("libcudnn_ops_infer.so.8"))
    });
    let index = Index::new(&[app, cudnn("8.9"), cudnn("9.1")]);
    let project = Project::new(&index, "");
    project.manifest("cuda = '12'", "app = '*'\nnvidia-cudnn-cu12 = '*'");
    assert_eq!(project.solve(), "app==1 nvidia-cudnn-cu12==8.9");
    assert_eq!(
        project.manifest("cuda = '12'", "app = '*'").solve(),
        "app==1"
    );
}

#[test]
fn jaxs_plugin_has_jaxlibs_version() {
    let wheels = [
        plain("jaxlib", "0.6.0"),
        plain("jax-cuda12-plugin", "0.6.0"),
        plain("jax-cuda12-plugin", "0.7.0"),
    ];
    let pins = lock_and_import(
        &wheels,
        "",
        "jaxlib = '*'\njax-cuda12-plugin = '*'",
        "jaxlib",
    );
    assert_eq!(pins, "jax-cuda12-plugin==0.6.0 jaxlib==0.6.0");
}

#[test]
fn nvcc_has_the_runtimes_minor_or_a_warning() {
    let nvcc = |version| Wheel::new("nvidia-cuda-nvcc", version).file("nvidia/cu13/bin/nvcc", "");
    let jit = plain("jit", "1")
        .requires("nvidia-cuda-nvcc")
        .requires("nvidia-cuda-runtime==13.0.96");
    let index = Index::new(&[
        jit,
        nvcc("13.0.88"),
        nvcc("13.2.51"),
        cuda_runtime("13.0.96"),
    ]);
    let project = Project::new(&index, "jit = '*'");
    assert!(project.solve().contains("nvidia-cuda-nvcc==13.0.88"));
    project
        .manifest("", "jit = '*'\nnvidia-cuda-nvcc = '13.2.51'")
        .run("lock")
        .exits(0)
        .says("may not build or load");
}

const HEADER: &str = "torch/include/c10/core/Stream.h";

fn with_assertion(torch: Wheel, line: usize) -> Wheel {
    torch.file(
        HEADER,
        "\n".repeat(line - 1) + "TORCH_INTERNAL_ASSERT(stream.is_valid());\n",
    )
}

fn codec(version: &str, core: Library, line: usize) -> Wheel {
    let message = format!(
        "stream.is_valid() INTERNAL ASSERT FAILED at \"/env/site-packages/{HEADER}\":{line}, please"
    );
    Wheel::new("codec", version).loads("import torch", &core.code(&string(&message)))
}

#[test]
fn a_compiled_in_assertion_tells_which_torch_a_binary_was_built_with() {
    let index = Index::new(&[
        with_assertion(torch("2.8.0", OLD), 10),
        with_assertion(torch("2.9.0", OLD), 20),
        codec("0.7", ops("core.abi3.so", OLD), 10),
        codec("0.9", ops("core.abi3.so", OLD), 20),
    ]);
    let project = Project::new(&index, "torch = '2.8.0'\ncodec = '*'");
    assert_eq!(project.solve(), "codec==0.7 torch==2.8.0");
    project
        .manifest("", "torch = '2.8.0'\ncodec = '0.9'")
        .run("lock")
        .exits(0)
        .says("was compiled against another");
}

#[test]
fn the_matching_build_is_preferred_among_those_for_the_cpu_too() {
    let index = Index::new(&[
        cuda_runtime("12.8"),
        with_assertion(cuda_torch("2.8.0", OLD, 12), 10),
        with_assertion(cuda_torch("2.9.0", OLD, 12), 20),
        codec("0.7", Library::new("core.abi3.so"), 10),
        codec("0.9", Library::new("core.abi3.so"), 20),
        codec("0.10", ops("core.abi3.so", NEW), 30),
    ]);
    let project = Project::new(&index, "torch = '2.8.0'\ncodec = '*'");
    project
        .run("lock")
        .exits(0)
        .says("codec 0.7 was chosen only because it is not built for CUDA");
}

#[test]
fn a_c_function_that_cython_imports_must_be_in_the_providers_header() {
    let bindings = |version, function: &str| {
        python("bindings", version, "").file(
            "bindings/cydriver.pxd",
            format!("cdef int {function}(int flags)"),
        )
    };
    let strings = "asm(\".section .rodata\\n.byte 0\\n.asciz \\\"int (int)\\\", \\\"cuOld\\\", \\\"bindings.cydriver\\\", \
        \\\"%s does not export expected C %.8s %s\\\"\\n.text\");";
    let user = extension("user", "1", |module| module.code(strings)).requires("bindings");
    let index = Index::new(&[bindings("1", "cuOld"), bindings("2", "cuNew"), user]);
    assert_eq!(
        Project::new(&index, "user = '*'").solve(),
        "bindings==1 user==1"
    );
}

#[test]
fn a_clash_names_the_module_and_the_libraries_that_are_replaced() {
    let opencv = |name, code: &str| {
        let module = Library::new("cv2.abi3.so").defines(code);
        let runtime = Library::new("libruntime.so").defines(code);
        Wheel::new(name, "1")
            .file("cv2/Error/__init__.pyi", code)
            .library("cv2", &module)
            .library("cv2/lib", &runtime)
    };
    let index = Index::new(&[opencv("full", "window"), opencv("headless", "no_window")]);
    Project::new(&index, "full = '*'\nheadless = '*'")
        .run("lock")
        .exits(0)
        .says("cv2/cv2.abi3.so (and 2 more files, with libruntime.so)");
}

#[test]
fn a_torch_for_the_cpu_is_no_pass_for_a_gpu() {
    let index = Index::new(&[torch_with("2.9.1", &Library::new("libc10.so"))]);
    let project = Project::new(&index, "");
    let refusal = project
        .manifest("gpus = 'GH200'", "torch = '*'")
        .run("lock --strict")
        .exits(1);
    refusal
        .says("built for the CPU alone")
        .never_says("for CUDA");
}

#[test]
fn torchaudio_without_a_label_is_held_to_torchs_cuda_minor_too() {
    let stating = |wheel: Wheel, version: &str| {
        let path = format!("{}/version.py", wheel.name);
        wheel.file(&path, format!("__version__ = '{version}'"))
    };
    let audio = |version, stated| {
        stating(python("torchaudio", version, "import torch"), stated).requires("torch")
    };
    let torch = stating(torch("2.9.1+cu126", OLD), "2.9.1+cu126");
    let index = Index::new(&[
        torch,
        audio("2.9.0", "2.9.0+cu126"),
        audio("2.9.1", "2.9.1+cu128"),
    ]);
    assert_eq!(
        Project::new(&index, "torchaudio = '*'").solve(),
        "torch==2.9.1+cu126 torchaudio==2.9.0"
    );
}
