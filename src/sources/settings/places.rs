//! Where both installers look for settings.

use std::path::PathBuf;

pub fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|value| !value.trim().is_empty())
}

/// `UV_CACHE_DIR` for uv's `cache-dir`.
pub fn variable_for(tool: &str, key: &str) -> String {
    format!("{tool}_{}", key.to_uppercase().replace('-', "_"))
}

pub(super) fn is_on(value: &str) -> bool {
    ["1", "true", "t", "yes", "y", "on"].contains(&value.trim().to_lowercase().as_str())
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH")?)
        .map(|folder| folder.join(program))
        .find(|path| path.is_file())
}

pub fn user_folder() -> Option<PathBuf> {
    etcetera::choose_base_strategy()
        .ok()
        .map(|folders| etcetera::BaseStrategy::config_dir(&folders))
}

pub(super) fn system_folders() -> Vec<PathBuf> {
    std::env::split_paths(&variable("XDG_CONFIG_DIRS").unwrap_or("/etc/xdg".to_owned())).collect()
}
