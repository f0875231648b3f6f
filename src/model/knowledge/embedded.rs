//! Reads the tables that are compiled in.

use serde::de::DeserializeOwned;

pub fn parse<T: DeserializeOwned>(embedded: &str) -> T {
    toml::from_str(embedded).expect("embedded data is checked by tests")
}

/// The lines of a generated list.
pub fn listed(embedded: &str) -> impl Iterator<Item = &str> {
    embedded.lines().filter(|line| !line.starts_with('#'))
}
