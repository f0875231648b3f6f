//! An import that would fail, in words.

use serde_json::{Value, json};

use crate::base::text;
use crate::model::facts::Assertion;
use crate::model::finding::MissingImport;
use crate::model::imports::{CallShape, Want};
use crate::model::knowledge::python::series_with;

/// Of a longer chain, the two ends are shown.
const LONGEST_CHAIN: usize = 6;
/// Of a longer signature, only the parameters that have changed are shown.
const LONGEST_SIGNATURE: usize = 6;

pub fn sentence(file: &str, missing: &MissingImport) -> String {
    let MissingImport {
        want,
        line,
        cell,
        provider,
        ..
    } = missing;
    let place = match (cell, line) {
        (_, 0) => file.to_owned(),
        (Some(cell), line) => format!("{file}:cell {cell}:{line}"),
        (None, line) => format!("{file}:{line}"),
    };
    let lacker = provider
        .as_ref()
        .map_or("no package has".to_owned(), |provider| {
            format!("{provider} lacks")
        });
    let provider = text::join(provider, "");
    let path = want.path().unwrap_or_default();
    match want {
        Want::Module { .. } => format!("{place} imports {path}, which {lacker}"),
        Want::Name { .. } | Want::Member { .. } => format!("{place} needs {path}, which {lacker}"),
        Want::Starred { module, name } => {
            format!(
                "{place} takes {name} from `from {module} import *`, which does not bring it in {provider}"
            )
        }
        Want::Call { shape, .. } if shape.is_partial => {
            format!(
                "{place} passes {} to {path}, which {provider} does not take",
                arguments(shape)
            )
        }
        Want::Call { .. } => {
            format!("{place} calls {path} without an argument that {provider} requires")
        }
        Want::Override { shape, .. } => format!(
            "{place} overrides {path}, and does not fit how {provider} calls it: with {}",
            arguments(shape)
        ),
        Want::Abstract { .. } => {
            format!("{place} defines a class without {path}, which {provider} requires")
        }
        Want::Importable { module } => format!("{place} raises an error when {module} is imported"),
        Want::Standard { name } => {
            format!(
                "{place} needs {name}, which this Python lacks; {}",
                pythons_with(name)
            )
        }
        Want::Syntax { feature, since } => {
            format!("{place} takes Python {since} or later, to {feature}")
        }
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

fn arguments(shape: &CallShape) -> String {
    match (&shape.keywords[..], shape.positional) {
        ([keyword], 0) => format!("`{keyword}`"),
        (_, count) => text::count(count, "positional argument"),
    }
}

fn pythons_with(name: &str) -> String {
    match series_with(name).unwrap_or_default() {
        [] => "no Python for Linux has it".to_owned(),
        [only] => format!("Python {only} has it"),
        [first, .., last] => format!("Python {first} to {last} has it"),
    }
}

/// Its parameters, with `...` for each run of those that the other list has in the same form.
fn signature(want: &Want, own: &[String], other: &[String]) -> String {
    let mut shown = Vec::new();
    for parameter in own {
        if own.len() <= LONGEST_SIGNATURE || !other.contains(parameter) {
            shown.push(parameter.as_str());
        } else if shown.last() != Some(&"...") {
            shown.push("...");
        }
    }
    let path = want.path().unwrap_or_default();
    let name = path.rsplit('.').next().unwrap_or_default();
    text::printable(&format!("{name}({})", shown.join(", "))).into_owned()
}

/// The lines below the sentence.
pub fn details(missing: &MissingImport, is_in_own_code: bool) -> String {
    let MissingImport {
        want,
        provider,
        chain,
        found_in,
        renamed,
        signatures,
        ..
    } = missing;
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
            true if matches!(
                want,
                Want::Call { .. } | Want::Override { .. } | Want::Abstract { .. }
            ) =>
            {
                format!("it was changed after {} {version}", provider.name)
            }
            true => format!("it was removed after {} {version}", provider.name),
            false => format!("it is too new: it came with {} {version}", provider.name),
        });
    let release = provider.as_ref().zip(found_in.as_ref());
    let fix = release
        .filter(|_| is_in_own_code)
        .map(|(provider, version)| {
            let bound = if *version < provider.version {
                "<="
            } else {
                ">="
            };
            format!(
                "edit the line, or require {}{bound}{version}",
                provider.name
            )
        });
    let signatures = signatures.as_deref();
    let rows = [
        ("via", (shown.len() > 1).then(|| shown.join(" > "))),
        (
            "fits",
            signatures.map(|[before, now]| signature(want, before, now)),
        ),
        (
            "has",
            signatures.map(|[before, now]| signature(want, now, before)),
        ),
        ("cause", cause),
        ("near", renamed.clone()),
        ("fix", fix),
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
        Want::Name { module, name }
        | Want::Starred { module, name }
        | Want::Member { module, name }
        | Want::CythonFunction { module, name } => {
            format!("{provider} lacks {module}.{name}")
        }
        Want::Call { module, name, .. }
        | Want::Override { module, name, .. }
        | Want::Abstract { module, name } => {
            format!("{provider} has another {module}.{name}")
        }
        Want::Importable { module } => format!("{module} raises an error"),
        Want::Standard { name } => format!("this Python lacks {name}"),
        Want::Syntax { since, .. } => format!("it takes Python {since}"),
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
        cell,
        found_in,
        renamed,
        signatures,
        ..
    }: &MissingImport,
) -> Value {
    json!({ "want": want, "line": line, "cell": cell, "signatures": signatures, "chain": chain, "found_in": found_in, "nearest": renamed })
}
