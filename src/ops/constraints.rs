//! Other tools' files, read only for the versions that they allow.

use std::path::PathBuf;

use super::import::Draft;
use crate::base::error::Result;
use crate::base::pep::Requirement;
use crate::formats::manifest::{Choice, DEFAULT};
use crate::model::target::Target;
use crate::sources::settings::variable;

/// The files that pip and uv apply to every install.
pub fn installers_constraint_files() -> Vec<PathBuf> {
    let lists = ["PIP_CONSTRAINT", "UV_CONSTRAINT"]
        .into_iter()
        .filter_map(variable);
    let files = lists.flat_map(|list| Vec::from_iter(list.split_whitespace().map(PathBuf::from)));
    files.filter(|file| file.is_file()).collect()
}

/// Every requirement and constraint in these files that applies to the target.
pub fn limits_in(files: &[PathBuf], target: &Target) -> Result<Vec<Requirement>> {
    let mut limits = Vec::new();
    for file in files {
        let mut draft = Draft::new(target.markers()?);
        draft.expands_variables = true;
        draft.add_file(file)?;
        draft.finish(&Choice::default())?;
        limits.extend(draft.manifest.requirements(DEFAULT));
        limits.extend(
            draft
                .manifest
                .constraints
                .into_iter()
                .map(|(name, limit)| Requirement::new(name, limit)),
        );
    }
    Ok(limits)
}
