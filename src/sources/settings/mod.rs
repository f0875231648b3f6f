//! What the user has told uv and pip about indexes, read from their files and variables.

mod found;
mod pip;
mod places;
mod uv;

use std::path::Path;

use found::Origin;
pub use found::{ConfiguredIndex, InstallerSettings, Role};
pub use places::on_path;
use places::variable;

impl InstallerSettings {
    pub fn read(project: &Path) -> Self {
        let (mut settings, mut of_pip) = (Self::default(), Self::default());
        uv::read_variables(&mut settings);
        // The install script gives this one to either installer.
        if let Some(address) = variable("PIP_INDEX_URL") {
            settings.add(&Origin::variable("PIP_INDEX_URL"), &address, Role::Default, false);
        }
        uv::read_files(&mut settings, project);
        pip::read(&mut of_pip);
        let uses_pip = variable("INSTALLER").map_or_else(|| on_path("uv").is_none(), |name| name == "pip");
        if uses_pip {
            settings.indexes.append(&mut of_pip.indexes);
            settings.no_index = settings.no_index.or(of_pip.no_index);
            settings.fault = settings.fault.or(of_pip.fault);
            settings.connection.proxies.append(&mut of_pip.connection.proxies);
        }
        let has_default = settings.indexes.iter().any(|index| index.role == Role::Default);
        settings.unused =
            of_pip.indexes.into_iter().filter(|index| index.role != Role::Default || !has_default).collect();
        let connection = &mut settings.connection;
        connection.authorities = of_pip.connection.authorities;
        connection.identity = connection.identity.take().or(of_pip.connection.identity);
        connection.unverified_hosts.append(&mut of_pip.connection.unverified_hosts);
        settings
    }
}

#[cfg(any(test, fuzzing))]
pub fn parse_as_either(text: &str) {
    let mut settings = InstallerSettings::default();
    let _ = toml::from_str(text).map(|file| uv::take(&mut settings, &Origin::variable("file"), file));
    let _ = pip::options(text);
}
