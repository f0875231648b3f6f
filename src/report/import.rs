//! An import that would fail, in words.

use serde_json::{Value, json};

use crate::base::text;
use crate::model::facts::Assertion;
use crate::model::finding::MissingImport;
use crate::model::imports::Want;

/// Of a longer chain, the two ends are shown.
const LONGEST_CHAIN: usize = 6;

pub fn sentence(
    file: &str,
    MissingImport {
        want,
        line,
        provider,
        ..
    }: &MissingImport,
) -> String {
    let place = if *line == 0 {
        file.to_owned()
    } else {
        format!("{file}:{line}")
    };
    let lacker = provider
        .as_ref()
        .map_or("no package has".to_owned(), |provider| {
            format!("{provider} lacks")
        });
    let provider = text::join(provider, "");
    match want {
        Want::Module { module } => format!("{place} imports {module}, which {lacker}"),
        Want::Name { module, name } => format!("{place} needs {module}.{name}, which {lacker}"),
        Want::NumPy1 => format!("{place} was built for NumPy 1, and cannot use {provider}"),
        Want::OtherVersion { refused } => {
            format!("{place} raises beside {provider}, as for any version {refused}")
        }
        Want::SameCuda { cuda } => {
            format!(
                "{place} is for CUDA {cuda}, and raises beside {provider}, which is for another"
            )
        }
        Want::Header(Assertion { header, .. }) => {
            format!(
                "{place} was compiled against another {header} than that of {provider}, and may crash"
            )
        }
        Want::CythonFunction { module, name } => {
            format!("{place} needs the C function {module}.{name}, which {lacker}")
        }
        Want::Compiler { cuda } => {
            format!(
                "{place} is CUDA {cuda}'s, and kernels that {provider} compiles for it may not build or load"
            )
        }
    }
}

/// The lines below the sentence.
pub fn details(
    MissingImport {
        want,
        provider,
        chain,
        found_in,
        renamed,
        ..
    }: &MissingImport,
) -> String {
    let shown = match chain.len().checked_sub(LONGEST_CHAIN + 1) {
        Some(_) => [
            &chain[..LONGEST_CHAIN / 2],
            &["...".to_owned()],
            &chain[chain.len() - LONGEST_CHAIN / 2..],
        ]
        .concat(),
        None => chain.clone(),
    };
    let cause = provider
        .as_ref()
        .zip(found_in.as_ref())
        .map(|(provider, version)| match *version < provider.version {
            _ if matches!(want, Want::Header(_)) => format!("it fits {} {version}", provider.name),
            true => format!("it was removed after {} {version}", provider.name),
            false => format!("it is too new: it came with {} {version}", provider.name),
        });
    let rows = [
        ("via", (shown.len() > 1).then(|| shown.join(" > "))),
        ("cause", cause),
        ("near", renamed.clone()),
    ];
    rows.into_iter()
        .filter_map(|(label, value)| Some(format!("\n  {label:7}{}", value?)))
        .collect()
}

/// Without the versions that it is about.
pub fn gist(MissingImport { want, provider, .. }: &MissingImport) -> String {
    let provider = provider
        .as_ref()
        .map_or("the stack", |provider| provider.name.as_str());
    match want {
        Want::Module { module } => format!("{provider} lacks the module {module}"),
        Want::Name { module, name } | Want::CythonFunction { module, name } => {
            format!("{provider} lacks {module}.{name}")
        }
        Want::NumPy1 => "it was built for NumPy 1".to_owned(),
        Want::OtherVersion { refused } => format!("it raises beside {provider}{refused}"),
        Want::SameCuda { cuda } => format!("it needs a {provider} for CUDA {cuda}"),
        Want::Header(_) => format!("it was compiled against another {provider}"),
        Want::Compiler { cuda } => format!("{provider} is not CUDA {cuda}'s"),
    }
}

pub fn as_json(
    MissingImport {
        want,
        line,
        chain,
        found_in,
        renamed,
        ..
    }: &MissingImport,
) -> Value {
    json!({ "want": want, "line": line, "chain": chain, "found_in": found_in, "nearest": renamed })
}
