//! What the user has told uv and pip about indexes, read from their files and variables.

mod pip;
mod uv;

use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::model::address::Location;
use crate::sources::net::Connection;

#[derive(Default)]
pub struct InstallerSettings {
    /// The first that is named to be the default counts. The others keep their order.
    pub indexes: Vec<ConfiguredIndex>,
    /// The setting that allows nothing but flat indexes.
    pub no_index: Option<String>,
    /// Whether uv is told to weigh the releases of all indexes together.
    pub merges_indexes: bool,
    /// pip's, where uv is the installer.
    pub unused: Vec<ConfiguredIndex>,
    pub connection: Connection,
    /// It matters only once an index is needed.
    pub fault: Option<Error>,
}

#[derive(Clone)]
pub struct ConfiguredIndex {
    pub name: Option<String>,
    pub location: Location,
    /// Where a relative path starts.
    pub base: PathBuf,
    pub role: Role,
    pub is_flat: bool,
    /// The file or variable that names it.
    pub origin: String,
    pub is_pips: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Default,
    Extra,
    /// It serves only the packages that name it, so only its credentials matter here.
    Explicit,
}

/// One file, or one variable.
struct Origin {
    name: String,
    base: PathBuf,
    is_pips: bool,
}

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

    /// uv also takes `name=address`.
    fn add(&mut self, origin: &Origin, written: &str, role: Role, is_flat: bool) {
        let named = written.split_once('=').filter(|(name, _)| !name.contains([':', '/']));
        let (name, address) = named.map_or((None, written), |(name, address)| (Some(name.to_owned()), address));
        match address.parse() {
            Ok(location) => self.indexes.push(ConfiguredIndex {
                name,
                location,
                base: origin.base.clone(),
                role,
                is_flat,
                origin: origin.name.clone(),
                is_pips: origin.is_pips,
            }),
            Err(cause) => self.fail(Error::input(cause).context(&origin.name)),
        }
    }

    fn fail(&mut self, error: Error) {
        self.fault.get_or_insert(error.with_hint("correct that setting, since it may name the index to use"));
    }

    pub fn unless_faulty(&self) -> Result<&Self> {
        self.fault.clone().map_or(Ok(self), Err)
    }
}

#[cfg(any(test, fuzzing))]
pub fn parse_as_either(text: &str) {
    let mut settings = InstallerSettings::default();
    let _ = toml::from_str(text).map(|file| uv::take(&mut settings, &Origin::variable("file"), file));
    let _ = pip::options(text);
}

impl Origin {
    fn variable(name: &str) -> Self {
        Self { name: name.to_owned(), base: ".".into(), is_pips: name.starts_with("PIP_") }
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

fn is_on(value: &str) -> bool {
    ["1", "true", "yes", "on"].contains(&value.trim().to_lowercase().as_str())
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?).map(|folder| folder.join(program)).find(|path| path.is_file())
}

fn user_folder() -> Option<PathBuf> {
    etcetera::choose_base_strategy().ok().map(|folders| etcetera::BaseStrategy::config_dir(&folders))
}

fn system_folders() -> Vec<PathBuf> {
    std::env::split_paths(&variable("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg".to_owned())).collect()
}
