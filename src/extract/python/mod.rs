//! From Python source to facts, with Ruff's parser. None of it is run.

mod declarations;
mod definitions;
mod dynamic_features;
mod encoding;
mod expression;
mod extension_strings;
mod guards;
mod lines;
mod notebook;
mod scope;
mod setup_script;
mod statement;
mod trim;
mod wrappers;

pub use declarations::declarations;
pub use extension_strings::extension_strings;
pub use guards::import_use;
pub use notebook::read_notebook;
use ruff_python_ast::{ModModule, PySourceType, PythonVersion};
use ruff_python_parser::{ParseOptions, Parsed};

use crate::base::limits;
use crate::base::sync::Gate;
use crate::base::text;
use crate::model::python::{Detail, Module, Syntax};
pub use setup_script::{Item as SetupItem, SetupScript};
use statement::Lowering;

/// A syntax tree is dozens of times the size of its source, and parsing waits for nothing.
static PARSERS: Gate = Gate::new(3);

/// The module, or why it is not checked.
pub fn read(bytes: &[u8], detail: Detail) -> Result<Module, String> {
    if bytes.len() as u64 > limits::PYTHON_BYTES {
        return Err(too_large());
    }
    let source = encoding::decode(bytes);
    let module = PARSERS.pass(|| {
        if detail == Detail::Outline
            && let Some(trimmed) = trim::without_idle_bodies(source.as_bytes())
            && let Ok(read) = parse(&String::from_utf8_lossy(&trimmed), detail)
            && !read.tells_by_its_strings
        {
            return Ok(read.module);
        }
        parse(&source, detail).map(|read| read.module)
    })?;
    // A copy has no spare room in its lists, and thousands of modules are kept.
    Ok(postcard::to_stdvec(&module)
        .and_then(|packed| postcard::from_bytes(&packed))
        .unwrap_or(module))
}

/// A script for Python 2 does not parse in full, but its lists mostly do.
pub fn read_setup_script(bytes: &[u8]) -> Result<SetupScript, String> {
    if bytes.len() as u64 > limits::PYTHON_BYTES {
        return Err(too_large());
    }
    let source = encoding::decode(bytes);
    let parsed = parse_as(&source, PySourceType::Python)?;
    if dynamic_features::find(parsed.suite()).is_none() {
        std::mem::forget(parsed);
        return Err("it is nested too deeply".to_owned());
    }
    let mut script = setup_script::read(&source, parsed.suite());
    if let Some(error) = parsed.errors().first() {
        let line = expression::LineIndex::new(&source).at(error.location.start());
        script.items.push((String::new(), SetupItem::Unread(line)));
    }
    Ok(script)
}

struct Read {
    module: Module,
    /// Whether any string in it, even in a method, may be a name that it makes.
    tells_by_its_strings: bool,
}

fn parse(source: &str, detail: Detail) -> Result<Read, String> {
    let parsed = parse_as(source, PySourceType::Python)?;
    let Some(found) = dynamic_features::find(parsed.suite()) else {
        // Freeing a tree recurses as deep as the tree is.
        std::mem::forget(parsed);
        return Err("it is nested too deeply".to_owned());
    };
    let mut lowering = Lowering::new(source, parsed.suite(), detail);
    if let Some(error) = parsed.errors().first() {
        let line = lowering.lines.at(error.location.start());
        return Err(format!("line {line} is not valid Python"));
    }
    let body = lowering.block(parsed.suite());
    lowering.functions.sort_by_key(|function| function.line);
    lowering.classes.sort_by_key(|class| class.line);
    Ok(Read {
        module: Module {
            body,
            newest_syntax: newest_syntax(&parsed, &lowering),
            functions: lowering.functions,
            classes: lowering.classes,
            hook: lowering.hook,
            dynamic_features: found.features,
        },
        tells_by_its_strings: found.tells_by_its_strings,
    })
}

/// For the oldest Python that the parser knows, so that it lists all later syntax.
fn parse_as(source: &str, kind: PySourceType) -> Result<Parsed<ModModule>, String> {
    let options = ParseOptions::from(kind).with_target_version(PythonVersion::PY37);
    ruff_python_parser::parse_unchecked(source, options)
        .try_into_module()
        .ok_or_else(|| "it is no module".to_owned())
}

/// The parser tells the version only in its message: "Cannot use X on Python 3.7 (syntax was added in Python 3.10)".
fn newest_syntax(parsed: &Parsed<ModModule>, lowering: &Lowering) -> Option<Syntax> {
    let mut newest: Option<Syntax> = None;
    for error in parsed.unsupported_syntax_errors() {
        let message = error.to_string();
        let Some((start, version)) = message.split_once("added in Python 3.") else {
            continue;
        };
        let since = u8::try_from(*text::numbers(version).first()?).ok()?;
        if newest.as_ref().is_none_or(|known| known.since < since) {
            let feature = start.split(" on Python").next().unwrap_or_default();
            newest = Some(Syntax {
                line: lowering.lines.at(error.range.start()),
                feature: feature.trim_start_matches("Cannot ").into(),
                since,
            });
        }
    }
    newest
}

pub fn too_large() -> String {
    format!("it is larger than {} MiB", limits::PYTHON_BYTES >> 20)
}

/// The folders below `site-packages` that a `.pth` file lists.
pub fn path_folders(listed: &[u8]) -> Vec<String> {
    let listed = String::from_utf8_lossy(listed);
    let lines = listed.lines().map(str::trim);
    let folders = lines.filter(|line| !line.starts_with(['#', '/']) && !line.starts_with("import"));
    let folders = folders.map(|line| line.trim_start_matches("./").trim_end_matches('/'));
    folders
        .filter(|it| !it.is_empty())
        .map(str::to_owned)
        .collect()
}

/// The modules that `entry_points.txt` makes programs of.
pub fn script_modules(entry_points: &str) -> Vec<String> {
    let mut lines = entry_points
        .lines()
        .map(str::trim)
        .skip_while(|line| *line != "[console_scripts]")
        .skip(1);
    let entries = lines
        .by_ref()
        .take_while(|line| !line.starts_with('['))
        .filter_map(|line| line.split_once('='));
    entries
        .filter_map(|(_, target)| target.split(':').next())
        .map(|module| module.trim().to_owned())
        .collect()
}

#[cfg(test)]
mod tests;
