//! The guides, on small stand-ins for the packages that they name.

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel, guide, tools};

fn torch_for(version: &str, line_type: &str, cuda: &str, arch: u32) -> Wheel {
    let (runtime, major) = (cuda_runtime(cuda), cuda[..2].parse().unwrap());
    let kernels = tools::device_library(&format!("-gencode arch=compute_{arch},code=sm_{arch}"));
    let module = Library::new("_C.abi3.so")
        .needs("libc10_cuda.so libtorch_cuda.so")
        .runpath("$ORIGIN/lib");
    Wheel::new("torch", version)
        .library(
            "torch/lib",
            &with_runtime(c10(line_type), major, "$ORIGIN/../.."),
        )
        .file("torch/lib/libtorch_cuda.so", kernels)
        .loads("", &module)
        .requires(&format!("{}=={cuda}", runtime.name))
}

fn stand_ins() -> Index {
    let kernels = ops("common_ops.abi3.so", OLD).needs("libcuda.so.1 libnuma.so.1");
    let gradio = |version| {
        let oauth = "\n".repeat(11) + "from huggingface_hub import HfFolder";
        python("gradio", version, "from . import oauth")
            .file("gradio/oauth.py", oauth)
            .requires("huggingface-hub")
    };
    let hub = |version, code| python("huggingface-hub", version, code);
    let pandas = |version, options| {
        let code = format!(
            "from .errors import OptionError\ndef option(name):\n    if name not in {options}: raise OptionError(f'No such keys(s): {{name!r}}')"
        );
        python("pandas", version, &code)
            .file("pandas/errors.py", "class OptionError(Exception): pass")
    };
    let seaborn = "import pandas\ndef histplot(values): pandas.option('mode.use_inf_as_na')";
    Index::new(&[
        python("seaborn", "0.12.2", seaborn).requires("pandas"),
        pandas("2.3.3", "['mode.use_inf_as_na']"),
        pandas("3.0.0", "[]"),
        torch_for("2.5.1", OLD, "12.4.1", 90),
        torch_for("2.9.1", OLD, "12.8.1", 120),
        torch_for("2.10.0", NEW, "12.8.1", 120),
        torch_for("2.11.0", NEW, "13.0.1", 120),
        cuda_runtime("12.4.1"),
        cuda_runtime("12.8.1"),
        cuda_runtime("13.0.1"),
        plain("sgl-kernel", "0.3.21").library("sgl_kernel/sm100", &kernels),
        plain("einops", "0.8.0"),
        gradio("4.19.0"),
        gradio("4.19.2"),
        gradio("5.0.2"),
        hub("0.34.0", "class HfFolder: pass"),
        hub("0.36.2", "class HfFolder: pass"),
        hub("1.0.0", ""),
    ])
}

#[test]
fn each_command_prints_what_its_guide_shows() {
    let index = stand_ins();
    for name in guide::ALL {
        let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
        guide::follow(name, &project, tools::python_series());
    }
    assert_eq!(
        std::fs::read_dir(tools::repository().join("docs/guides"))
            .unwrap()
            .count(),
        guide::ALL.len()
    );
}

#[test]
fn every_link_in_the_manual_leads_somewhere() {
    let root = tools::repository();
    let pages = glob::glob(&format!(
        "{}/docs/**/*.md",
        glob::Pattern::escape(root.to_str().unwrap())
    ))
    .unwrap();
    let anchor = |heading: &str| {
        heading
            .to_lowercase()
            .replace(' ', "-")
            .replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for page in pages.flatten().chain([root.join("README.md")]) {
        let text = std::fs::read_to_string(&page).unwrap();
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| Some(rest.split_once(')')?.0))
        {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.clone()
            } else {
                page.with_file_name(file)
            };
            let contents = std::fs::read_to_string(&target).unwrap_or_default();
            let mut headings = contents
                .lines()
                .filter_map(|line| Some(line.strip_prefix('#')?.split_once(' ')?.1));
            let is_there = target.exists()
                && (wanted.is_empty() || headings.any(|heading| anchor(heading) == wanted));
            assert!(is_there, "{}: {link}", page.display());
        }
    }
}
