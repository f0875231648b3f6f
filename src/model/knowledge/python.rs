//! Which CPython series have which symbols of the C API, and which names in their library.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::embedded::listed;

#[derive(Default)]
struct Table {
    /// Lists of series. The first names all that the table knows.
    headings: Vec<Vec<&'static str>>,
    heading_of: HashMap<&'static str, usize>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| Table::parse(include_str!("python-symbols.txt")));
static LIBRARY: LazyLock<Table> =
    LazyLock::new(|| Table::parse(include_str!("python-library.txt")));

impl Table {
    fn parse(text: &'static str) -> Self {
        let mut table = Self::default();
        for line in listed(text) {
            match line
                .strip_prefix('[')
                .and_then(|rest| rest.strip_suffix(']'))
            {
                Some(series) => table.headings.push(series.split_whitespace().collect()),
                None => {
                    let heading = table.headings.len() - 1;
                    table
                        .heading_of
                        .extend(line.split(' ').map(|name| (name, heading)));
                }
            }
        }
        table
    }
}

/// For a module or a name of the standard library that only some series have: those series, oldest first.
pub fn series_with(name: &str) -> Option<&'static [&'static str]> {
    Some(&LIBRARY.headings[*LIBRARY.heading_of.get(name)?])
}

/// `None` if all known series agree on it, or if this one is not known.
pub fn library_has(name: &str, minor: u8) -> Option<bool> {
    let having = series_with(name)?;
    let is_it =
        |series: &&str| series.strip_prefix("3.").and_then(|it| it.parse().ok()) == Some(minor);
    LIBRARY.headings[0]
        .iter()
        .any(is_it)
        .then(|| having.iter().any(is_it))
}

/// The oldest first.
pub fn known_series() -> impl Iterator<Item = &'static str> {
    TABLE.headings[0].iter().copied()
}

/// If `series` (such as `3.13t`) is known to lack `symbol`, the series that have it, oldest first.
pub fn only_in_others(symbol: &str, series: &str) -> Option<&'static [&'static str]> {
    symbol.trim_start_matches('_').strip_prefix("Py")?;
    let having = &TABLE.headings[*TABLE.heading_of.get(symbol)?];
    (TABLE.headings[0].contains(&series) && !having.contains(&series)).then_some(having)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_known_series_can_lack_a_known_symbol() {
        let renamed = "_PyThreadState_UncheckedGet";
        assert_eq!(
            only_in_others(renamed, "3.13").and_then(<[_]>::last),
            Some(&"3.12")
        );
        for (symbol, series) in [
            (renamed, "3.12"),
            (renamed, "3.40"),
            ("PyLong_FromLong", "3.13"),
            ("PyNew", "3.13"),
        ] {
            assert_eq!(only_in_others(symbol, series), None, "{symbol} in {series}");
        }
    }
}
