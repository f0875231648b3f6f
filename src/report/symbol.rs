//! Demangles a missing symbol, finds the provider's nearest export, and says what changed.

use std::fmt::{self, Write};
use std::ops::Range;

use serde::Serialize;

use crate::base::{limits, text};
use crate::model::facts::{Export, WheelFacts};
use crate::model::finding::MissingSymbol;

/// A C++ or Rust name as people write it. Anything else, or anything too large, stays as it is.
pub fn demangle(symbol: &str) -> String {
    text::printable(
        &try_demangle(symbol, cpp_demangle::DemangleOptions::new())
            .unwrap_or(symbol.chars().take(limits::MANGLED_BYTES).collect()),
    )
    .into_owned()
}

fn try_demangle(symbol: &str, options: cpp_demangle::DemangleOptions) -> Option<String> {
    /// A short name can refer back to itself so often that it expands without end.
    struct Bounded(String);
    impl Write for Bounded {
        fn write_str(&mut self, part: &str) -> fmt::Result {
            self.0.push_str(part);
            if self.0.len() > limits::DEMANGLED_BYTES {
                Err(fmt::Error)
            } else {
                Ok(())
            }
        }
    }
    if symbol.len() > limits::MANGLED_BYTES
        || !symbol.starts_with("_Z") && !symbol.starts_with("_R")
    {
        return None;
    }
    let mut output = Bounded(String::new());
    let has_rust_hash = symbol.len() > 20
        && symbol.ends_with('E')
        && symbol
            .get(symbol.len() - 20..)
            .is_some_and(|end| end.starts_with("17h"));
    if has_rust_hash || symbol.starts_with("_R") {
        write!(output, "{}", rustc_demangle::try_demangle(symbol).ok()?).ok()?;
    } else {
        cpp_demangle::Symbol::new(symbol)
            .ok()?
            .structured_demangle(&mut output, &options)
            .ok()?;
    }
    // The two string ABIs stay apart, in fewer words.
    let long_string =
        "std::__cxx11::basic_string<char, std::char_traits<char>, std::allocator<char> >";
    Some(
        output
            .0
            .replace(long_string, "std::__cxx11::string")
            .replace("string >", "string>"),
    )
}

/// The qualified name alone, which stays the same when a signature or an ABI changes.
pub fn short_name(symbol: &str) -> String {
    let name = try_demangle(
        symbol,
        cpp_demangle::DemangleOptions::new()
            .no_params()
            .no_return_type(),
    )
    .unwrap_or_else(|| demangle(symbol));
    let without_rust_hash = name
        .rsplit_once("::h")
        .filter(|(_, hash)| hash.len() == 16)
        .map_or(name.as_str(), |(path, _)| path);
    let without_crate_ids = without_rust_hash
        .split('[')
        .map(|part| part.split_once(']').map_or(part, |(_, rest)| rest));
    text::printable(&without_crate_ids.collect::<String>()).into_owned()
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Break {
    ParameterType,
    Signature,
    StringAbi,
    SymbolVersion,
    Removed,
    TooNew,
    /// Removed or too new: no other release was seen.
    Absent,
}

pub struct Diagnosis {
    pub kind: Break,
    pub needed: String,
    pub nearest: Option<String>,
    /// The first parameter that differs: its number, and where it stands in `nearest`.
    pub parameter: Option<(usize, Range<usize>)>,
}

pub fn diagnose(missing: &MissingSymbol) -> Diagnosis {
    let with_version = |name: &str, version: &Option<String>| {
        demangle(name)
            + &version
                .as_ref()
                .map(|version| format!("@{version}"))
                .unwrap_or_default()
    };
    let found = missing
        .searched
        .as_deref()
        .and_then(|facts| nearest_export(&missing.name, facts));
    let needed = with_version(&missing.name, &missing.version);
    let nearest = found
        .as_ref()
        .map(|export| with_version(&export.name, &export.version));
    let parameter = nearest
        .as_deref()
        .and_then(|nearest| first_difference(&needed, nearest));
    let is_new_abi = |name: &str| name.contains("cxx11");
    let kind = match (
        &found,
        missing.defined_in.as_ref().zip(missing.provider.as_ref()),
    ) {
        (Some(export), _)
            if export.name == missing.name
                || missing.version.is_some() && !missing.name.starts_with("_Z") =>
        {
            Break::SymbolVersion
        }
        (Some(export), _)
            if is_new_abi(&export.name) != is_new_abi(&missing.name)
                && [&export.name, &missing.name]
                    .iter()
                    .any(|name| name.contains("Ss") || name.contains("B5cxx11")) =>
        {
            Break::StringAbi
        }
        (Some(_), _)
            if parameter.is_some()
                && nearest.as_deref().map(|nearest| parameters(nearest).len())
                    == Some(parameters(&needed).len()) =>
        {
            Break::ParameterType
        }
        (Some(export), _) if export.name.starts_with("_Z") || export.name.starts_with("_R") => {
            Break::Signature
        }
        (_, Some((has_it, provider))) if *has_it < provider.version => Break::Removed,
        (_, Some(_)) => Break::TooNew,
        (_, None) => Break::Absent,
    };
    Diagnosis {
        kind,
        needed,
        nearest,
        parameter,
    }
}

/// An export of the same name: the same but for its signature, or but for a version number at its end.
fn nearest_export(symbol: &str, provider: &WheelFacts) -> Option<Export> {
    const MOST_COMPARED: usize = 2000;
    let base = |name: &str| {
        let short = short_name(name);
        if short == name {
            short
                .trim_end_matches(|c: char| c.is_ascii_digit() || c == '_')
                .to_owned()
        } else {
            short
        }
    };
    let (wanted, signature) = (base(symbol), demangle(symbol));
    let outside_templates = wanted.split('<').next().unwrap_or_default();
    let word = outside_templates
        .rsplit(|c: char| !c.is_alphanumeric() && c != '_')
        .find(|word| !word.is_empty() && symbol.contains(word))?;
    let part = if wanted.contains("::") {
        format!("{}{word}", word.len())
    } else {
        word.to_owned()
    };
    // Unpacking a large library's names is slow, and the match is often in a small one.
    let mut libraries: Vec<_> = provider
        .libraries
        .iter()
        .map(|file| &file.library.exports)
        .collect();
    libraries.sort_by_key(|exports| exports.count());
    libraries.into_iter().find_map(|exports| {
        let mut alike = exports.containing(&part);
        alike.sort_by_key(|export| {
            std::cmp::Reverse(
                export
                    .name
                    .bytes()
                    .zip(symbol.bytes())
                    .take_while(|(a, b)| a == b)
                    .count(),
            )
        });
        let same_name = alike
            .into_iter()
            .take(MOST_COMPARED)
            .filter(|export| base(&export.name) == wanted)
            .take(50);
        let distance = |export: &Export| {
            strsim::levenshtein(
                &demangle(&export.name).replace("__cxx11::", ""),
                &signature.replace("__cxx11::", ""),
            )
        };
        same_name.min_by_key(|export| {
            (
                distance(export),
                std::cmp::Reverse((export.default, text::numbers(&export.name))),
            )
        })
    })
}

fn first_difference(needed: &str, nearest: &str) -> Option<(usize, Range<usize>)> {
    let ours = parameters(needed);
    let differs = |(at, theirs): &(usize, Range<usize>)| {
        ours.get(*at)
            .is_none_or(|ours| needed[ours.clone()] != nearest[theirs.clone()])
    };
    parameters(nearest)
        .into_iter()
        .enumerate()
        .find(differs)
        .map(|(at, place)| (at + 1, place))
}

/// Where each parameter stands in a demangled signature. Commas within brackets do not count.
fn parameters(signature: &str) -> Vec<Range<usize>> {
    let Some(mut end) = signature.rfind(')') else {
        return Vec::new();
    };
    let (mut depth, mut found) = (0, Vec::new());
    for (at, byte) in signature[..end].bytes().enumerate().rev() {
        match byte {
            b')' | b'>' => depth += 1,
            b'(' | b'<' if depth > 0 => depth -= 1,
            b',' | b'(' if depth == 0 => {
                found.push(end - signature[at + 1..end].trim_start().len()..end);
                end = at;
                if byte == b'(' {
                    break;
                }
            }
            _ => {}
        }
    }
    found
        .into_iter()
        .rev()
        .filter(|place| !place.is_empty())
        .collect()
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::facts::{Exports, Library, LibraryFile};

    fn diagnosis(symbol: &str, exported: &[&str]) -> Diagnosis {
        let symbols: Vec<(&[u8], u16)> = exported.iter().map(|name| (name.as_bytes(), 1)).collect();
        let library = Arc::new(Library {
            exports: Exports::new(&symbols, Vec::new()),
            ..Library::default()
        });
        let facts = WheelFacts {
            libraries: vec![LibraryFile {
                path: "libx.so".into(),
                library,
            }],
            ..WheelFacts::default()
        };
        diagnose(&MissingSymbol {
            name: symbol.into(),
            version: None,
            provider: None,
            host_file: None,
            searched: Some(Arc::new(facts)),
            defined_in: None,
            others: Vec::new(),
        })
    }

    #[test]
    fn the_fourth_parameter_changed_and_not_the_first() {
        let found = diagnosis(
            "_ZN3c104cuda29c10_cuda_check_implementationEiPKcS2_ib",
            &[
                "_ZN3c104cuda5otherEv",
                "_ZN3c104cuda29c10_cuda_check_implementationEiPKcS2_jb",
            ],
        );
        let (number, place) = found.parameter.unwrap();
        assert_eq!(
            (found.kind, number, &found.nearest.unwrap()[place]),
            (Break::ParameterType, 4, "unsigned int")
        );
    }

    #[test]
    fn kinds_of_break() {
        let new_abi =
            "_ZN5torch3jit11parseSchemaERKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE";
        assert_eq!(
            diagnosis("_ZN5torch3jit11parseSchemaERKSs", &[new_abi]).kind,
            Break::StringAbi
        );
        assert_eq!(
            diagnosis("_ZNK5torch4Node4nameB5cxx11Ev", &["_ZNK5torch4Node4nameEv"]).kind,
            Break::StringAbi
        );
        assert_eq!(
            diagnosis("_ZN3c104cuda9SetDeviceEab", &["_ZN3c104cuda9SetDeviceEa"]).kind,
            Break::Signature
        );
        assert_eq!(
            diagnosis("_ZN3c106SymInt6sym_neEv", &["_ZN2at6sym_neEv"]).kind,
            Break::Absent
        );
        assert_eq!(
            diagnosis("__link_12_9", &["__link_12_7", "__link_12_8"])
                .nearest
                .as_deref(),
            Some("__link_12_8")
        );
    }

    #[test]
    fn rust_names_in_both_schemes() {
        assert_eq!(
            demangle("_ZN4core3fmt5write17h0123456789abcdefE"),
            "core::fmt::write::h0123456789abcdef"
        );
        assert_eq!(
            short_name("_RNvCs15kBYyAo9fc_7mycrate7example"),
            "mycrate::example"
        );
        assert_eq!(
            diagnosis(
                "_ZN4core3fmt5write17h0123456789abcdefE",
                &["_ZN4core3fmt5write17hfedcba9876543210E"]
            )
            .kind,
            Break::Signature
        );
    }

    #[test]
    fn a_name_that_expands_without_end_stays_mangled() {
        let doubling: String = (0..30u32)
            .map(|level| {
                format!(
                    "S_IS{0}_S{0}_E",
                    char::from_digit(level, 36).unwrap().to_ascii_uppercase()
                )
            })
            .collect();
        let symbol = format!("_Z1f1AIiiE{doubling}");
        assert_eq!(demangle(&symbol), symbol);
    }
}
