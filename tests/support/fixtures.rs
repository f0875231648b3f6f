//! Small wheels in the shape of the real ones, with the real break between them.

use serde_json::json;

use super::{Index, Library, Project, Wheel, tools};

/// The type of the fourth parameter of `c10_cuda_check_implementation`, before and from torch 2.10.
pub const OLD: &str = "int";
pub const NEW: &str = "unsigned";

fn check_function(line_type: &str) -> String {
    format!(
        "void c10_cuda_check_implementation(int, const char *, const char *, {line_type}, bool)"
    )
}

pub fn c10(line_type: &str) -> Library {
    Library::new("libc10_cuda.so").code(&format!(
        "namespace c10::cuda {{ {} {{}} }}",
        check_function(line_type)
    ))
}

pub fn torch(version: &str, line_type: &str) -> Wheel {
    torch_with(version, &c10(line_type))
}

pub fn torch_with(version: &str, c10: &Library) -> Wheel {
    let module = Library::new("_C.abi3.so")
        .needs(&c10.soname)
        .runpath("$ORIGIN/lib");
    Wheel::new("torch", version)
        .library("torch/lib", c10)
        .loads("", &module)
}

/// Like sgl-kernel's, it has no search path and counts on `import torch`.
pub fn ops(file_name: &str, line_type: &str) -> Library {
    Library::new(file_name).needs("libc10_cuda.so").code(&format!(
        "namespace c10::cuda {{ {}; }} void run() {{ c10::cuda::c10_cuda_check_implementation(0, 0, 0, 0, 0); }}",
        check_function(line_type)
    ))
}

/// It declares no dependency.
pub fn kernel(version: &str, line_type: &str) -> Wheel {
    Wheel::new("sgl-kernel", version).loads("import torch", &ops("common_ops.abi3.so", line_type))
}

/// A wheel whose import opens `library`, which is named as an extension module.
pub fn extension(name: &str, version: &str, library: impl FnOnce(Library) -> Library) -> Wheel {
    Wheel::new(name, version).loads("", &library(Library::new("_ext.abi3.so")))
}

/// NVIDIA's runtime wheel, under the name and in the folder that its major has.
pub fn cuda_runtime(version: &str) -> Wheel {
    let major = version.split('.').next().unwrap();
    let (name, folder) = match major {
        "13" => ("nvidia-cuda-runtime".to_owned(), "nvidia/cu13/lib"),
        _ => (
            format!("nvidia-cuda-runtime-cu{major}"),
            "nvidia/cuda_runtime/lib",
        ),
    };
    Wheel::new(&name, version).library(
        folder,
        &Library::new(&format!("libcudart.so.{major}")).defines("cudaMalloc"),
    )
}

/// The packages of `broken_pair`, for which uv picks a pair that cannot load.
pub const PAIR: &str = "torch = \">=2.9, <2.11\"\nsgl-kernel = \"0.3.21\"";

pub fn broken_pair() -> Index {
    Index::new(&[
        torch("2.9.1", OLD),
        torch("2.10.0", NEW),
        kernel("0.3.21", OLD),
    ])
}

/// Locks `packages` from `wheels`, and lets the real loader confirm that `modules` then import.
#[track_caller]
pub fn lock_and_import(wheels: &[Wheel], target: &str, packages: &str, modules: &str) -> String {
    let index = Index::new(wheels);
    let project = Project::new(&index, "");
    let pins = project.manifest(target, packages).solve();
    let is_locked = |wheel: &&Wheel| {
        pins.split(' ')
            .any(|pin| pin == format!("{}=={}", wheel.name, wheel.version))
    };
    project
        .install(wheels.iter().filter(is_locked))
        .import(modules)
        .exits(0);
    pins
}

/// A torch that needs this CUDA major, and finds NVIDIA's wheel for it.
pub fn cuda_torch(version: &str, line_type: &str, major: u32) -> Wheel {
    torch_with(
        version,
        &with_runtime(c10(line_type), major, "$ORIGIN/../.."),
    )
}

/// `site_packages` is that folder as the library sees it.
pub fn with_runtime(library: Library, major: u32, site_packages: &str) -> Library {
    let folder = if major == 13 { "cu13" } else { "cuda_runtime" };
    library
        .needs(&format!("libcudart.so.{major}"))
        .runpath(&format!("{site_packages}/nvidia/{folder}/lib"))
}

/// An index that also has what source packages are built with.
pub fn with_setuptools(wheels: &[Wheel]) -> Index {
    let index = Index::new(wheels);
    for file in std::fs::read_dir(tools::folder().join("build-wheels"))
        .unwrap()
        .flatten()
    {
        let filename = file.file_name().into_string().unwrap();
        index.publish_file(
            filename.split('-').next().unwrap(),
            &filename,
            std::fs::read(file.path()).unwrap(),
            json!({}),
        );
    }
    index
}

/// A pure wheel whose module tells its version.
pub fn plain(name: &str, version: &str) -> Wheel {
    Wheel::new(name, version).file(
        &format!("{}/__init__.py", name.replace('-', "_")),
        format!("version = '{version}'"),
    )
}

/// A `pyproject.toml` for setuptools. `rest` continues its `[project]` table.
pub fn pyproject(name: &str, rest: &str) -> String {
    format!(
        "[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n\n\
         [project]\nname = '{name}'\nversion = '1.0'\n{rest}\n"
    )
}

/// A pure wheel whose package has this `__init__.py`.
pub fn python(name: &str, version: &str, code: &str) -> Wheel {
    Wheel::new(name, version).file(&format!("{}/__init__.py", name.replace('-', "_")), code)
}
