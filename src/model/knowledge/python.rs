//! Which CPython series export which symbols of the C API.

use std::collections::HashMap;
use std::sync::LazyLock;

use super::embedded::listed;

#[derive(Default)]
struct Table {
    /// Lists of series. The first names all that the table knows.
    headings: Vec<Vec<&'static str>>,
    heading_of: HashMap<&'static str, usize>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let mut table = Table::default();
    for line in listed(include_str!("python-symbols.txt")) {
        match line
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            Some(series) => table.headings.push(series.split(' ').collect()),
            None => table.heading_of.extend(
                line.split(' ')
                    .map(|symbol| (symbol, table.headings.len() - 1)),
            ),
        }
    }
    table
});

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
