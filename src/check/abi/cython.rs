//! One Cython module takes C functions from another when it is imported. The provider's `.pxd` file lists them.

use super::headers::has_declaration;
use crate::base::error::Result;
use crate::check::python::need::{Need, Presence};
use crate::check::python::site::{Package, Site};
use crate::model::facts::LibraryFile;
use crate::model::imports::Want;
use crate::model::target::CudaVersion;
use crate::stack::PackageId;

pub fn needs(site: &Site<'_>, id: PackageId) -> Result<Vec<Need>> {
    let mut needs: Vec<Need> = Vec::new();
    for LibraryFile { path, library } in &site.package(id).facts.libraries {
        // A library tells which modules and which functions it takes, and not which is whose.
        let mut modules = Vec::new();
        for module in &library.hints.cython_modules {
            modules.extend(
                site.with_file(&header(module))
                    .map(|provider| (module, provider)),
            );
        }
        let mut outside = modules.clone();
        outside
            .retain(|(_, provider)| *provider != id && is_built_for(path, site.package(*provider)));
        if outside.is_empty() {
            continue;
        }
        for name in &library.hints.cython_functions {
            let mut is_absent = true;
            for (module, provider) in &modules {
                is_absent &=
                    has_function(site.package(*provider), module, name)? == Presence::Absent;
            }
            if !is_absent {
                continue;
            }
            for &(module, provider) in &outside {
                let want = Want::CythonFunction {
                    module: module.clone(),
                    name: name.clone(),
                };
                if needs.iter().all(|known| known.want != want) {
                    needs.push(Need::of_build(want, id, provider, path));
                }
            }
        }
    }
    Ok(needs)
}

/// A wheel with a folder for each CUDA major takes the one of its provider's version.
fn is_built_for(path: &str, provider: &Package) -> bool {
    CudaVersion::from_label(path)
        .is_none_or(|(major, _)| provider.version.release()[0] == u64::from(major))
}

pub fn has_function(package: &Package, module: &str, name: &str) -> Result<Presence> {
    has_declaration(package, &header(module), |found| found.text == name)
}

fn header(module: &str) -> String {
    format!("{}.pxd", module.replace('.', "/"))
}
