//! Vendor presets, on loopback copies of the shape of the vendors' indexes.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Reply, Wheel, sha256, tools};

fn cuda_torch(version: &str, line_type: &str, runtime: &str) -> Wheel {
    let runtime = cuda_runtime(runtime);
    let c10 = c10(line_type).needs(&format!("libcudart.so.{}", &runtime.version[..2]));
    torch_with(version, &c10)
        .requires(&format!("{}=={}", runtime.name, runtime.version))
        .requires("filelock")
}

fn cuda_kernel(major: u32) -> Wheel {
    let module = ops("common_ops.abi3.so", OLD).needs(&format!("libcudart.so.{major}"));
    Wheel::new("sgl-kernel", "0.3.21").loads("import torch", &module)
}

/// One server stands for PyPI, and another for the three vendors.
fn copies() -> (Index, Index) {
    let pypi = Index::new(&[
        cuda_torch("2.9.1", OLD, "12.8.90"),
        cuda_kernel(12),
        Wheel::new("filelock", "3.20"),
        Wheel::new("flashinfer-python", "0.6.4").requires("torch"),
    ]);
    ["12.6.77", "12.8.90", "13.0.48"]
        .into_iter()
        .for_each(|version| pypi.publish(&cuda_runtime(version)));

    let vendors = Index::new([]);
    let hashed =
        |wheel: &Wheel| format!("{}#sha256={}", vendors.host(wheel), sha256(&wheel.build()));
    let pytorch = |page: &str, wheels: &[Wheel]| {
        let link = |wheel| {
            if page.contains("nightly") {
                vendors.host(wheel)
            } else {
                hashed(wheel)
            }
        };
        vendors.anchors(
            &format!("/pytorch/{page}/"),
            wheels.iter().map(|wheel| link(wheel).replace('+', "%2B")),
        );
    };
    pytorch("cpu/torch", &[torch("2.9.1+cpu", OLD).requires("filelock")]);
    pytorch("cu126/torch", &[cuda_torch("2.9.1+cu126", OLD, "12.6.77")]);
    pytorch("cu128/torch", &[cuda_torch("2.9.1+cu128", OLD, "12.8.90")]);
    pytorch(
        "cu130/torch",
        &[
            cuda_torch("2.9.1+cu130", OLD, "13.0.48"),
            cuda_torch("2.10.0+cu130", NEW, "13.0.48"),
        ],
    );
    pytorch(
        "nightly/cu130/torch",
        &[cuda_torch("2.12.0.dev20260226+cu130", NEW, "13.0.48")],
    );
    pytorch("cu130/filelock", &[Wheel::new("filelock", "3.9")]);

    // A re-upload left its old hash behind, and the folder also holds a build for another CUDA.
    let renamed = cuda_kernel(13).renamed("cu130");
    let stale = format!("{}#sha256={}", vendors.host(&renamed), "0".repeat(64));
    vendors.anchors(
        "/sglang/cu130/sgl-kernel/",
        [
            stale,
            hashed(&renamed),
            hashed(&cuda_kernel(12).renamed("cu131")),
        ],
    );
    let jit_cache = |version| {
        Wheel::new("flashinfer-jit-cache", version)
            .library("cache", &Library::new("norm.so").needs("libcudart.so.13"))
    };
    let caches = [jit_cache("0.6.13+cu130"), jit_cache("0.6.4+cu130")];
    vendors.anchors(
        "/flashinfer/cu130/flashinfer-jit-cache/",
        caches.iter().map(hashed),
    );
    vendors.tamper(|request, reply| match reply.status {
        404 if request.path.starts_with("/pytorch") => Reply::status(403),
        _ => reply,
    });
    (pypi, vendors)
}

fn mirrors(vendors: &Index) -> String {
    let line = |preset: &str| {
        format!(
            "{preset} = '{}'\n",
            vendors
                .server
                .url(&format!("/{}", preset.replace('-', "/")))
        )
    };
    format!(
        "\n[resolve.mirrors]\n{}",
        [
            "pytorch",
            "pytorch-nightly",
            "sglang",
            "flashinfer",
            "pyg",
            "nvidia"
        ]
        .map(line)
        .concat()
    )
}

#[test]
fn the_cuda_13_example_passes_over_two_newer_torches() {
    let (pypi, vendors) = copies();
    let project = Project::new(&pypi, "");
    let example =
        std::fs::read_to_string(tools::repository().join("examples/cuda13-blackwell/stack.toml"))
            .unwrap();
    project.write(
        "stack.toml",
        example.replace("x86_64", std::env::consts::ARCH) + &mirrors(&vendors),
    );
    project
        .run("lock")
        .exits(0)
        .says("torch 2.9.1+cu130 was chosen over 2.12.0.dev20260226+cu130")
        .says("2.10.0+cu130");
    assert_eq!(
        project.pins(),
        "filelock==3.20 flashinfer-jit-cache==0.6.4+cu130 flashinfer-python==0.6.4 nvidia-cuda-runtime==13.0.48 \
         sgl-kernel==0.3.21+cu130 torch==2.9.1+cu130"
    );
    assert_eq!(
        (
            &project.locked("torch")["index"],
            &project.lock()["target"][0]["cuda"]
        ),
        (&json!("pytorch/cu130"), &json!("13.0"))
    );
    assert!(
        vendors
            .server
            .take_log()
            .iter()
            .all(|(request, _)| !request.path.contains("filelock"))
    );
    project.run("check --online --deep").exits(0);
}

#[test]
fn the_constraint_the_driver_and_the_binaries_choose_the_build() {
    let (pypi, vendors) = copies();
    let project = Project::new(&pypi, "");
    let resolve = |presets: &str| {
        format!(
            "[resolve]\nvendor-indexes = [{presets}]{}",
            mirrors(&vendors)
        )
    };
    for (target, more, torch, cuda) in [
        ("cuda = 'none'", "", "2.9.1+cpu", "none"),
        ("cuda = '12.6'", "", "2.9.1+cu126", "12.6"),
        ("cuda = '>=12.6, <14'", "", "2.9.1+cu130", "13.0"),
        ("driver = '570'", "", "2.9.1+cu128", "12.8"),
        ("", "sgl-kernel = '*'", "2.9.1+cu128", "12.8"),
    ] {
        project
            .manifest(
                target,
                &format!("torch = '2.9.1'\n{more}\n{}", resolve("'pytorch'")),
            )
            .solve();
        let solved = (
            &project.locked("torch")["version"],
            &project.lock()["target"][0]["cuda"],
        );
        assert_eq!(solved, (&json!(torch), &json!(cuda)), "{target}{more}");
    }
}

#[test]
fn the_presets_are_suggested_when_a_cuda_constraint_fails() {
    let (pypi, _vendors) = copies();
    let project = Project::new(&pypi, "");
    project
        .manifest("cuda = '13'", "torch = '2.9.1'")
        .run("lock")
        .exits(1)
        .says("vendor-indexes = [\"pytorch\"]");
}

fn with_pytorch(vendors: &Index, packages: &str) -> String {
    format!(
        "{packages}\n[resolve]\nvendor-indexes = ['pytorch']{}",
        mirrors(vendors)
    )
}

#[test]
fn torchaudio_gets_a_torch_of_its_cuda_minor_while_it_checks_that() {
    let (pypi, vendors) = copies();
    let audio = |version| {
        extension("torchaudio", version, |module| {
            module.needs("libcudart.so.12")
        })
    };
    vendors.anchors(
        "/pytorch/cu126/torchaudio/",
        ["2.9.1+cu126", "2.11.1+cu126"].map(|it| vendors.host(&audio(it))),
    );
    let project = Project::new(&pypi, "");
    for (audio, torch) in [("2.9.1", "2.9.1+cu126"), ("2.11.1", "2.9.1+cu128")] {
        project
            .manifest(
                "",
                &with_pytorch(
                    &vendors,
                    &format!("torch = '2.9.1'\ntorchaudio = '{audio}'"),
                ),
            )
            .solve();
        assert_eq!(project.locked("torch")["version"], torch);
    }
}

#[test]
fn a_pinned_release_stays_when_its_build_must_change() {
    let (pypi, vendors) = copies();
    let project = Project::new(&pypi, "");
    project
        .manifest("cuda = '12.8'", &with_pytorch(&vendors, "torch = '*'"))
        .solve();
    project
        .replace("stack.toml", "'12.8'", "'13.0'")
        .run("lock")
        .exits(0);
    assert_eq!(project.locked("torch")["version"], "2.9.1+cu130");
}

#[test]
fn a_cpu_build_can_be_asked_for_by_its_label() {
    let (pypi, vendors) = copies();
    let project = Project::new(&pypi, &with_pytorch(&vendors, "torch = '2.9.1+cpu'"));
    assert_eq!(project.solve(), "filelock==3.20 torch==2.9.1+cpu");
}

#[test]
fn a_vendors_blank_page_lists_nothing() {
    let (pypi, vendors) = copies();
    vendors.anchors("/pytorch/cu129/torch/", []);
    assert!(
        Project::new(&pypi, &with_pytorch(&vendors, "torch = '2.9.1'"))
            .solve()
            .contains("torch==2.9.1+cu130")
    );
}

fn with_presets(vendors: &Index, presets: &str, packages: &str) -> String {
    format!(
        "{packages}\n[resolve]\nvendor-indexes = [{presets}]{}",
        mirrors(vendors)
    )
}

#[test]
fn a_project_that_skips_a_cuda_minor_comes_from_a_nearby_folder() {
    let (pypi, vendors) = copies();
    let kernel = extension("sglang-kernel", "0.4+cu129", |module| {
        module.needs("libcudart.so.12")
    });
    vendors.anchors("/sglang/cu129/sglang-kernel/", [vendors.host(&kernel)]);
    let project = Project::new(&pypi, "");
    project.manifest(
        "cuda = '12.8'",
        &with_presets(&vendors, "'sglang'", "sglang-kernel = '*'"),
    );
    assert_eq!(
        project.solve(),
        "nvidia-cuda-runtime-cu12==12.8.90 sglang-kernel==0.4+cu129"
    );
}

#[test]
fn the_pytorch_preset_has_old_folders_and_more_projects_and_hides_no_older_release() {
    let (pypi, vendors) = copies();
    pypi.publish(&torch("1.12.1", OLD));
    vendors.anchors(
        "/pytorch/cu117/torch/",
        [vendors.host(&torch("1.13.1+cu117", OLD))],
    );
    let project = Project::new(&pypi, "");
    for (version, locked) in [
        ("1.13.1", "torch==1.13.1+cu117"),
        ("1.12.1", "torch==1.12.1"),
    ] {
        assert_eq!(
            project
                .manifest("", &with_pytorch(&vendors, &format!("torch = '{version}'")))
                .solve(),
            locked
        );
    }
    for name in [
        "fbgemm-gpu",
        "torchrec",
        "torch-tensorrt",
        "torchtext",
        "flash-attn-3",
    ] {
        vendors.anchors(
            &format!("/pytorch/cu128/{name}/"),
            [vendors.host(&plain(name, "1+cu128"))],
        );
        let pins = project
            .manifest(
                "cuda = '12.8'",
                &with_pytorch(&vendors, &format!("{name} = '*'")),
            )
            .solve();
        assert_eq!(pins, format!("{name}==1+cu128"));
    }
}

#[test]
fn pyg_has_a_page_for_each_torch_and_nvidia_one_index() {
    let (pypi, vendors) = copies();
    let scatter = Wheel::new("torch-scatter", "2.1.2+pt29cu128")
        .loads("import torch", &ops("ops.abi3.so", OLD));
    vendors.anchors("/pyg/torch-2.9.0+cu128.html", [vendors.host(&scatter)]);
    vendors.anchors(
        "/nvidia/tensorrt-cu12/",
        [vendors.host(&plain("tensorrt-cu12", "10"))],
    );
    let packages = with_presets(
        &vendors,
        "'pyg', 'nvidia'",
        "torch = '2.9.1'\ntorch-scatter = '*'\ntensorrt-cu12 = '*'",
    );
    let project = Project::new(&pypi, "");
    let pins = project.manifest("cuda = '12.8'", &packages).solve();
    assert!(
        pins.ends_with("tensorrt-cu12==10 torch==2.9.1 torch-scatter==2.1.2+pt29cu128"),
        "{pins}"
    );
}
