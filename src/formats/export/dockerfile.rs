//! A Dockerfile that has the install script written in.

use indexmap::IndexSet;

use super::plan::InstallPlan;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::formats::lock::Selected;
use crate::model::knowledge::{Distribution, PackageManager, system};
use crate::model::target::{Arch, SystemVersions};
use crate::model::toolchain::Tool;

pub const FIRST_WORDS: &str =
    "# An image with a stack that stacklock locked. Written by `stacklock export`";
/// No line of the script can equal it, since every requirement has a version or an address.
const SCRIPT_END: &str = "END_OF_INSTALL_SCRIPT";
/// Gives a step the variables in the build's secret `settings`, which no layer keeps.
const WITH_SETTINGS: &str = "RUN --mount=type=secret,id=settings \\\n    \
    if [ -f /run/secrets/settings ]; then set -a; . /run/secrets/settings; set +a; fi \\\n    && ";

pub struct Dockerfile {
    pub text: String,
    /// What the image must have, and no known package of its distribution has.
    pub unmet: Vec<String>,
}

/// `script` must take the folder that it lies in for the project's.
pub fn render(plan: &InstallPlan<'_>, script: &str) -> Result<Dockerfile> {
    let Selected { target, .. } = plan.selected;
    let needs_toolkit = plan.host_tools.iter().any(|it| it.tool == Tool::Nvcc);
    let distribution = distribution(plan.selected, needs_toolkit)?;
    let mut unmet = Vec::new();
    let image = match toolkit_image(distribution, &target.cuda) {
        _ if plan.selected.has_base() => None,
        Some(image) if needs_toolkit => Some(image),
        _ => {
            unmet.extend(needs_toolkit.then(|| format!("the CUDA {} toolkit", target.cuda)));
            distribution.image.clone()
        }
    };

    let mut text = format!("{FIRST_WORDS}; do not edit.\n#\n#   docker build .\n#\n");
    text += "# To pass an index's address or login, put UV_DEFAULT_INDEX=... and the like in a file, and add\n\
             # `--secret id=settings,src=FILE`.\n";
    text += &match image {
        Some(image) => format!("ARG BASE_IMAGE={image}\n"),
        None => "# Name the image that was recorded with `--build-arg BASE_IMAGE=NAME`.\nARG BASE_IMAGE\n".to_owned(),
    };
    let cpu = match target.platform.arch {
        Arch::X86_64 => "amd64",
        Arch::Aarch64 => "arm64",
    };
    text += &format!("FROM --platform=linux/{cpu} ${{BASE_IMAGE}}\n\n");
    text += &system_step(plan, distribution, &mut unmet);
    text += &python_step(plan.selected, distribution);
    text += &format!(
        "WORKDIR /app\nCOPY <<'{SCRIPT_END}' /app/.stacklock-install.sh\n{script}{SCRIPT_END}\n\n"
    );
    let install = |stage: &str| {
        format!(
            "{WITH_SETTINGS}sh .stacklock-install.sh --skip-host-checks --stage {stage} /opt/venv\n"
        )
    };
    text += "# This layer stays cached until the lock changes.\n";
    text += &install("dependencies");
    text += "\nCOPY . /app\n";
    text += &install("project");
    text += "\nENV VIRTUAL_ENV=/opt/venv PATH=/opt/venv/bin:$PATH\n";
    if target.driver.is_some() {
        text += "ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility\n";
    }
    Ok(Dockerfile { text, unmet })
}

/// The target's. Without one, the oldest common one whose glibc will do, since a later glibc refuses some old wheels.
fn distribution(selected: &Selected, needs_toolkit: bool) -> Result<&'static Distribution> {
    let target = &selected.target;
    if let Some(os) = selected.entry().and_then(|entry| entry.os) {
        let distribution = os.distribution();
        if distribution.image.is_none() && !selected.has_base() {
            return Err(
                Error::input(format!("{os} has no image that is still supported"))
                    .with_hint("export a script, and run it in an image of your own"),
            );
        }
        return Ok(distribution);
    }
    let glibc = text::numbers(&target.glibc).get(1).copied().unwrap_or(0);
    let names = if needs_toolkit {
        ["ubuntu-22.04", "ubuntu-24.04", "ubuntu-26.04"]
    } else {
        ["debian-12", "debian-13", "ubuntu-26.04"]
    };
    let known = &system().distributions;
    let mut common = names
        .iter()
        .filter_map(|name| known.iter().find(|it| it.names[0] == *name));
    let has_libstdcxx = |distribution: &Distribution| {
        let versions = SystemVersions {
            glibc_minor: distribution.glibc_minor,
            cxx: distribution.cxx.clone(),
        };
        let mut needed = target.libstdcxx.iter().chain(&target.libgcc);
        needed.all(|version| versions.falls_short_of(version).is_none())
    };
    common
        .find(|it| u32::from(it.glibc_minor) >= glibc && has_libstdcxx(it))
        .ok_or_else(|| {
            Error::input("no known image is new enough for this stack")
                .with_hint("set `os` in the target")
        })
}

fn toolkit_image(distribution: &Distribution, cuda: &str) -> Option<String> {
    let ending = distribution.cuda_image.as_ref()?;
    cuda.contains('.')
        .then(|| format!("nvidia/cuda:{cuda}.0-devel-{ending}"))
}

fn system_step(
    plan: &InstallPlan<'_>,
    distribution: &Distribution,
    unmet: &mut Vec<String>,
) -> String {
    let Selected { lock, target } = plan.selected;
    let manager = distribution.package_manager();
    let python = distribution.python.as_deref().unwrap_or("python3");
    let mut packages = IndexSet::from(["ca-certificates".to_owned()]);
    if !plan.selected.has_base() {
        packages.insert(match manager {
            PackageManager::Apt => format!("{python}-venv"),
            PackageManager::Dnf => python.to_owned(),
        });
    }
    let mut needs = Vec::from_iter(target.host_libraries.iter().map(String::as_str));
    needs.retain(|soname| !system().is_driver_library(soname));
    needs.push("libstdc++.so.6");
    let tools = plan.host_tools.iter().filter(|it| it.tool != Tool::Nvcc);
    needs.extend(tools.map(|it| it.tool.key()));
    if plan
        .builds
        .iter()
        .any(|build| !build.package.is_in_project_folder())
    {
        needs.extend([Tool::CxxCompiler.key(), Tool::PythonHeaders.key()]);
    }
    for need in needs {
        match system().packages_for(need, manager) {
            Some(names) => {
                packages.extend(names.split(' ').map(|it| it.replace("python3", python)))
            }
            None => unmet.push(text::printable(need).into_owned()),
        }
    }
    if lock.packages.iter().any(|it| it.is_from_git()) {
        packages.insert("git".to_owned());
    }
    let packages = text::join(packages, " ");
    match manager {
        PackageManager::Apt => format!(
            "RUN apt-get update \\\n    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends {packages} \\\n    \
             && rm -rf /var/lib/apt/lists/*\n\n"
        ),
        PackageManager::Dnf => {
            format!("RUN dnf install -y findutils {packages} && dnf clean all\n\n")
        }
    }
}

/// uv installs the packages, and the target's Python where the distribution has another.
fn python_step(selected: &Selected, distribution: &Distribution) -> String {
    if selected.has_base() {
        return "ENV UV_NO_CACHE=1 PIP_NO_CACHE_DIR=1\n".to_owned();
    }
    let python = distribution.python.as_deref().unwrap_or("python3");
    let series = selected.target.python.series();
    format!(
        "ENV UV_NO_CACHE=1 UV_PYTHON_INSTALL_DIR=/opt/python\n\
         {WITH_SETTINGS}{python} -m venv /opt/uv \\\n    \
         && PIP_INDEX_URL=${{PIP_INDEX_URL:-${{UV_DEFAULT_INDEX:-}}}} /opt/uv/bin/pip install --no-cache-dir uv \\\n    \
         && ln -s /opt/uv/bin/uv /usr/local/bin/uv \\\n    \
         && {{ uv python find {series} || uv python install {series}; }}\n\n"
    )
}
