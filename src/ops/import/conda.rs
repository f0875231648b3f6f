//! A conda environment's packages, as far as PyPI has them.

use std::path::Path;

use super::{Draft, Role};
use crate::base::error::Result;
use crate::base::pep::Requirement;
use crate::base::text;
use crate::formats::foreign::conda::CondaEnvironment;
use crate::sources::files;

pub fn is_conda_file(path: &Path) -> bool {
    files::has_extension(path, "yml") || files::has_extension(path, "yaml")
}

pub fn read_environment(path: &Path) -> Result<CondaEnvironment> {
    CondaEnvironment::parse(&files::read_text(path)?).map_err(|it| it.context(path.display()))
}

impl Draft {
    pub(super) fn add_conda_environment(&mut self, path: &Path) -> Result<()> {
        let environment = read_environment(path)?;
        let mut of_the_system = Vec::new();
        for package in environment
            .packages()
            .filter(|it| !["python", "pip"].contains(&it.name))
        {
            let Some(name) = package.name_on_pypi() else {
                of_the_system.push(package.name);
                continue;
            };
            let written = format!("{name}{}", package.specifier());
            match written.parse::<Requirement>() {
                Ok(requirement) => {
                    self.from_conda.insert(requirement.name);
                    self.add(&written)?;
                }
                Err(_) => self.leave_out(
                    &format!("`{written}`"),
                    "pip has no such way to name versions",
                )?,
            }
        }
        if !of_the_system.is_empty() {
            let names = text::join(of_the_system, ", ");
            self.notes
                .push(format!("what is no Python package was left out: {names}"));
        }
        let folder = path.parent().unwrap_or(Path::new(""));
        for line in environment.for_pip() {
            self.add_statement(line.trim(), Role::Wanted, folder)
                .map_err(|it| it.context(path.display()))?;
        }
        Ok(())
    }
}
