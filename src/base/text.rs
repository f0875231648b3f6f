//! Small text helpers, among them the guard that keeps foreign text from steering a terminal.

use std::borrow::Cow;
use std::fmt::Display;

/// Control codes, and the marks that reorder text on screen.
pub fn is_unprintable(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// `text` on one line, with unprintable characters spelled out.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if is_unprintable(c) {
            safe.extend(c.escape_unicode());
        } else {
            safe.push(c);
        }
    }
    Cow::Owned(safe)
}

pub fn printable_bytes(bytes: &[u8]) -> String {
    printable(&String::from_utf8_lossy(bytes)).into_owned()
}

/// The option that `typed` is most likely a slip for.
pub fn closest<'a>(typed: &str, options: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = typed.to_lowercase();
    options
        .into_iter()
        .map(|option| (strsim::jaro_winkler(&typed, &option.to_lowercase()), option))
        .filter(|(score, _)| *score > 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, option)| option)
}

/// "; did you mean `x`?", or else the list of options.
pub fn suggest(typed: &str, options: &[&str]) -> String {
    match closest(typed, options.iter().copied()) {
        Some(option) => format!("; did you mean `{option}`?"),
        None if options.is_empty() => String::new(),
        None => format!("; the choices are {}", join(options, ", ")),
    }
}

pub fn join(items: impl IntoIterator<Item = impl Display>, separator: &str) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(separator)
}

/// "1 package", "2 packages".
pub fn count(number: usize, noun: &str) -> String {
    match (number, noun.strip_suffix('y')) {
        (1, _) => format!("1 {noun}"),
        (_, Some(stem)) => format!("{number} {stem}ies"),
        _ => format!("{number} {noun}s"),
    }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        0..1_000 => format!("{bytes} B"),
        1_000..1_000_000 => format!("{:.0} kB", bytes as f64 / 1e3),
        1_000_000..1_000_000_000 => format!("{:.1} MB", bytes as f64 / 1e6),
        _ => format!("{:.2} GB", bytes as f64 / 1e9),
    }
}

/// The length of the `user:password` in `user:password@host`.
pub fn credentials_length(address: &str) -> Option<usize> {
    let start = address.split(['/', ' ', '"', '\'', '\n']).next()?;
    start.rfind('@').filter(|at| start[..*at].contains(':'))
}

/// Blanks the login and the query of every URL in `text`, byte for byte so that positions in it still fit.
pub fn without_secrets(text: &str) -> String {
    let mut masked = text.to_owned();
    let mut blank = |start: usize, length: usize| {
        masked.replace_range(start..start + length, &"*".repeat(length))
    };
    for (at, separator) in text.match_indices("://") {
        let start = at + separator.len();
        let url = text[start..]
            .split(['"', '\'', '`', '\n', ' '])
            .next()
            .unwrap_or_default();
        let (place, query) = url.split_once('?').unwrap_or((url, ""));
        // An `@` before a commit ends no login.
        let authority = place.split('/').next().unwrap_or_default();
        let may_have_slash_in_password = authority
            .split_once(':')
            .is_some_and(|(_, port)| port.parse::<u16>().is_err());
        let login = if may_have_slash_in_password {
            place.rfind('@')
        } else {
            authority.rfind('@')
        };
        if let Some(length) = login.filter(|length| &url[..*length] != "git") {
            blank(start, length);
        }
        if !query.is_empty() {
            blank(start + place.len() + 1, query.len());
        }
    }
    for (at, _) in text.match_indices(['"', '\'']) {
        if let Some(length) = credentials_length(&text[at + 1..]) {
            blank(at + 1, length);
        }
    }
    masked
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The numbers in `text`, for ordering `GLIBC_2.9` before `GLIBC_2.17`.
pub fn numbers(text: &str) -> Vec<u32> {
    text.split(|c: char| !c.is_ascii_digit())
        .filter_map(|run| run.parse().ok())
        .collect()
}

/// Matches a name against a data-file pattern, in which a final `*` stands for any ending.
pub fn matches_prefix_pattern(pattern: &str, name: &str) -> bool {
    pattern
        .strip_suffix('*')
        .map_or(pattern == name, |prefix| name.starts_with(prefix))
}

/// Implements serde and the JSON Schema for a type that is written as one string.
macro_rules! written_as_string {
    ($type:ty, $schema:tt) => {
        impl serde::Serialize for $type {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
        impl<'de> serde::Deserialize<'de> for $type {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?
                    .parse()
                    .map_err(serde::de::Error::custom)
            }
        }
        impl schemars::JsonSchema for $type {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($type).into()
            }
            fn inline_schema() -> bool {
                true
            }
            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!($schema)
            }
        }
    };
}
pub(crate) use written_as_string;

/// `libcudart` for `libcudart.so.12`, and `_C` for `_C.abi3.so`.
pub fn stem(file_name: &str) -> &str {
    file_name.split('.').next().unwrap_or(file_name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_codes_are_spelled_out() {
        assert_eq!(
            printable("a\x1b[2J\nb\u{202e}é"),
            "a\\u{1b}[2J\\u{a}b\\u{202e}é"
        );
    }

    #[test]
    fn numbers_order_versions() {
        assert!(numbers("GLIBC_2.9") < numbers("GLIBC_2.17"));
    }
}
