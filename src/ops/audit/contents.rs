//! What one selection of a lock comes to.

use std::collections::BTreeSet;

use crate::base::pep::{ExtraName, PackageName, Requirement};
use crate::formats::foreign::Pinned;
use crate::formats::foreign::uv::Outdated;
use crate::formats::manifest::Manifest;

/// What one selection installs, and what a fix to it must keep to.
#[derive(Default)]
pub struct Contents {
    pub pins: Vec<Pinned>,
    /// Folders and repositories that are installed, and whose project the file does not name.
    pub unnamed: Vec<String>,
    /// A package that the project asks for otherwise than the lock was made for.
    pub outdated: Option<Outdated>,
    /// Whether conda installs some of the environment, which may then have libraries that no wheel has.
    pub has_conda: bool,
    /// The project's requirements and indexes, as far as they can be read.
    pub manifest: Manifest,
    /// The packages that the project asks for, if the lock tells.
    pub direct: BTreeSet<PackageName>,
    /// The members of a workspace that are installed.
    pub members: BTreeSet<PackageName>,
    /// Whether the workspace's root is installed only because a selected member needs it.
    pub is_root_a_dependency: bool,
    /// The requirements of the project's other parts too.
    pub demands: Vec<Requirement>,
    /// Limits that hold here, though they may be written for another machine.
    pub limits: Vec<Requirement>,
    /// Packages that other machines or parts may get in other versions.
    pub forked: BTreeSet<PackageName>,
    /// The packages that a selected extra lists while it conflicts with another, each with that extra.
    pub listed_by_rivals: Vec<(PackageName, ExtraName)>,
}
