//! What `init` has written, and what it has left out.

use std::path::Path;

use super::message::Message;
use crate::base::error::Error;
use crate::base::pep::{PackageName, Requirement};
use crate::base::text;
use crate::formats::manifest::Manifest;
use crate::model::target::{CudaConstraint, Driver, Python};

pub const CREDENTIALS_LEFT_OUT: &str =
    "the credentials of --default-index were left out; put them in ~/.netrc or the environment";
pub const HIDES_PYPROJECT: &str = "stack.toml takes the place of pyproject.toml, whose dependencies are not in it; \
    to lock those, delete stack.toml and run `stacklock lock`";

pub fn no_gpu_detected(fault: &str) -> String {
    format!("nvidia-smi fails ({fault}), so no GPU was detected")
}

pub fn driver_left_out(driver: Driver, cuda: &CudaConstraint) -> String {
    format!("this machine's driver {driver} is too old for CUDA {cuda}, and was left out")
}

pub fn chose_python(chosen: Python, usual: Python, without_wheels: &[Requirement]) -> String {
    let packages = text::join(without_wheels, ", ");
    format!("note: the target has Python {chosen}, since {usual} has no wheel of {packages}")
}

pub fn only_in_conda(requirements: &[Requirement]) -> Option<String> {
    let packages = text::join(requirements, ", ");
    (!requirements.is_empty())
        .then(|| format!("what no index has for this Python was left out: {packages}"))
}

pub fn indexes_unread(error: &Error) -> String {
    format!("it is not known whether the listed releases have wheels for this Python: {error}")
}

pub fn renamed(retired: &PackageName, name: &PackageName) -> String {
    format!("`{retired}` no longer installs, so `{name}` takes its place")
}

pub fn no_schema(error: &Error) -> String {
    format!("the schema for editors was not written: {error}")
}

pub fn built_package_left_out(name: &PackageName) -> String {
    format!("`{name}` was left out: it comes from a folder or a repository")
}

pub fn lock_without_project(lock: &Path) -> String {
    format!(
        "without a project beside {}, all its packages are listed, and none of its indexes",
        lock.display()
    )
}

pub fn wrote(manifest: &Manifest, notes: &[String]) -> Vec<Message> {
    let mut lines: Vec<String> = notes
        .iter()
        .map(|note| format!("warning: {note}"))
        .collect();
    lines.push(format!(
        "Wrote stack.toml with {}; next, run `stacklock lock`",
        text::count(manifest.packages.len(), "package")
    ));
    lines.into_iter().map(Message::Status).collect()
}
