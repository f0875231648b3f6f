//! Whether a package has code for the target's GPUs.

use super::{Excuse, Finding, Package, PackageOutcome, Problem, Severity};
use crate::base::pep::PackageName;
use crate::base::text;
use crate::model::device::{Coverage, Form};
use crate::model::knowledge::projects;
use crate::model::target::{Gpu, Target};

/// The package's checked libraries that may hold GPU code, main libraries first.
pub fn libraries_to_scan<'a>(package: &Package<'a>, outcome: &PackageOutcome) -> Vec<&'a str> {
    let Some(wheel) = package.analysis else { return Vec::new() };
    let mut paths: Vec<&str> =
        outcome.checked.iter().filter(|at| !wheel.library(**at).lacks_device_code).map(|at| wheel.path(*at)).collect();
    paths.sort_by_key(|path| !projects().is_main_library(path));
    paths
}

/// Whether scanning further could change nothing.
pub fn is_served(package: &PackageName, coverage: &Coverage, target: &Target) -> bool {
    target.gpus.iter().all(|gpu| serves(package, coverage, *gpu, target))
}

/// NVIDIA's libraries can only warn, which is not worth reading through 200 MB of NCCL's unlinked code.
fn serves(package: &PackageName, coverage: &Coverage, gpu: Gpu, target: &Target) -> bool {
    let was_compiled_for =
        || coverage.unlinked.iter().any(|code| code.form == Form::Cubin && code.runs_on(gpu, target.driver));
    coverage.serves(gpu, target.driver) || projects().is_cuda_library(package.as_str()) && was_compiled_for()
}

/// A package fails if a main library lacks a GPU or, where it has no known main library, if all of
/// its libraries do. Others are loaded lazily and only warn, as do NVIDIA's, which choose kernels at run time.
pub fn judge(package: &Package<'_>, scanned: &[(&str, Coverage)], target: &Target) -> Vec<Finding> {
    let with_code: Vec<_> = scanned.iter().filter(|(_, coverage)| !coverage.code.is_empty()).collect();
    let has_main = with_code.iter().any(|(path, _)| projects().is_main_library(path));
    let mut findings = Vec::new();
    for &gpu in &target.gpus {
        let lacking: Vec<_> =
            with_code.iter().filter(|(_, coverage)| !serves(package.name, coverage, gpu, target)).collect();
        for (path, coverage) in lacking.iter().copied().copied() {
            // Copies in folders such as `sm90/` and `sm100/` are chosen by GPU.
            let is_copy = |other: &&&(&str, Coverage)| text::file_name(other.0) == text::file_name(path);
            let all_copies_lack =
                lacking.iter().copied().filter(is_copy).count() == with_code.iter().filter(is_copy).count();
            let is_fatal = if has_main {
                projects().is_main_library(path) && all_copies_lack
            } else {
                lacking.len() == with_code.len()
            };
            let severity = if is_fatal && !projects().is_cuda_library(package.name.as_str()) {
                Severity::Failure
            } else {
                Severity::Warning
            };
            let mut finding = Finding::new(
                severity,
                package.party(),
                path,
                Problem::NoDeviceCode { gpu, driver: target.driver, coverage: coverage.clone() },
            );
            if let Some(waiver) = package.analysis.and_then(|wheel| wheel.waiver(path)) {
                finding.excuse_with(Excuse::Waived { reason: waiver.reason.clone() });
            }
            findings.push(finding);
        }
    }
    findings
}
