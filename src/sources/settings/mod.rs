//! What the user has told uv and pip about indexes, read from their files and variables.

mod found;
mod pip;
mod places;
mod restrictions;
mod uv;

use std::path::Path;

use found::Origin;
pub use found::{ConfiguredIndex, InstallerSettings, Role};
pub use pip::format_list;
pub use places::on_path;
pub use places::{user_folder, variable};
pub use restrictions::{FileRules, Keys, Restrictions};
pub use uv::{ignores_project_files, resolver_settings};

/// Whether one of uv's or pip's variables only says how to reach an index or where to cache. Any other could change
/// what is installed, or where.
pub fn is_harmless(name: &str) -> bool {
    let is_key_of = |tool: &str, keys: &[&str]| {
        keys.iter()
            .any(|key| places::variable_for(tool, key) == name)
    };
    let is_of_a_harmless_kind = ["UV_HTTP_", "UV_CONCURRENT_"]
        .iter()
        .any(|start| name.starts_with(start))
        || name.starts_with("UV_INDEX_")
            && (name.ends_with("_USERNAME") || name.ends_with("_PASSWORD"))
        || name.starts_with("UV_") && name.ends_with("_DIR") && name != "UV_WORKING_DIR";
    is_key_of("UV", &uv::HARMLESS_KEYS)
        || is_key_of("PIP", &pip::HARMLESS_KEYS)
        || is_of_a_harmless_kind
}

impl InstallerSettings {
    /// `is_for_uv_lock` passes over what only `uv pip` reads.
    pub fn read(project: &Path, is_for_uv_lock: bool) -> Self {
        let (mut settings, mut of_pip) = (Self::default(), Self::default());
        uv::read_variables(&mut settings);
        // The install script gives this one to either installer.
        if let Some(address) = variable("PIP_INDEX_URL") {
            settings.add(
                &Origin::variable("PIP_INDEX_URL"),
                &address,
                Role::Default,
                false,
            );
        }
        uv::read_files(&mut settings, project, !is_for_uv_lock);
        let pip_options = pip::read(&mut of_pip);
        let uses_pip =
            variable("INSTALLER").map_or_else(|| on_path("uv").is_none(), |name| name == "pip");
        settings.uses_pip = uses_pip;
        if uses_pip {
            pip::add_restrictions(&mut settings, &pip_options);
            pip::pass_on(&mut settings, &pip_options);
            settings.indexes.append(&mut of_pip.indexes);
            settings.no_index = settings.no_index.or(of_pip.no_index);
            settings.fault = settings.fault.or(of_pip.fault);
            settings
                .connection
                .proxies
                .append(&mut of_pip.connection.proxies);
        }
        settings.files.append(&mut of_pip.files);
        let has_default = settings
            .indexes
            .iter()
            .any(|index| index.role == Role::Default);
        settings.unused = of_pip
            .indexes
            .into_iter()
            .filter(|index| index.role != Role::Default || !has_default)
            .collect();
        let connection = &mut settings.connection;
        connection.authorities = of_pip.connection.authorities;
        connection.identity = connection.identity.take().or(of_pip.connection.identity);
        connection
            .unverified_hosts
            .append(&mut of_pip.connection.unverified_hosts);
        settings
    }
}

#[cfg(any(test, fuzzing))]
pub fn parse_as_either(text: &str) {
    let mut settings = InstallerSettings::default();
    let _ =
        toml::from_str(text).map(|file| uv::take(&mut settings, &Origin::variable("file"), file));
    let _ = pip::options(text);
}
