//! From Python source to facts, with Ruff's parser. None of it is run.

mod declarations;
mod dynamic_features;
mod expression;
mod extension_strings;
mod guards;
mod lines;
mod statement;
mod trim;

pub use declarations::declarations;
pub use extension_strings::extension_strings;
pub use guards::import_use;
use ruff_python_ast::PySourceType;

use crate::base::limits;
use crate::base::sync::Gate;
use crate::model::python::Module;

/// A syntax tree is dozens of times the size of its source, and parsing waits for nothing.
static PARSERS: Gate = Gate::new(3);

/// The module, or why it is not checked.
pub fn read(bytes: &[u8]) -> Result<Module, String> {
    if bytes.len() as u64 > limits::PYTHON_BYTES {
        return Err(too_large());
    }
    let module =
        PARSERS.pass(
            || match trim::without_idle_bodies(bytes).map(|trimmed| parse(&trimmed)) {
                // Any string of a module that serves names on demand may be such a name.
                Some(Ok((module, false))) => Ok(module),
                _ => parse(bytes).map(|(module, _)| module),
            },
        )?;
    // A copy has no spare room in its lists, and thousands of modules are kept.
    Ok(postcard::to_stdvec(&module)
        .and_then(|packed| postcard::from_bytes(&packed))
        .unwrap_or(module))
}

/// With whether it serves names on demand.
fn parse(bytes: &[u8]) -> Result<(Module, bool), String> {
    // Another encoding shows only in strings and comments.
    let source = String::from_utf8_lossy(bytes);
    let parsed = ruff_python_parser::parse_unchecked_source(&source, PySourceType::Python);
    let Some((dynamic_features, serves_on_demand)) = dynamic_features::find(parsed.suite()) else {
        // Freeing a tree recurses as deep as the tree is.
        std::mem::forget(parsed);
        return Err("it is nested too deeply".to_owned());
    };
    let mut lowering = statement::Lowering::new(&source, parsed.suite());
    if let Some(error) = parsed.errors().first() {
        return Err(format!(
            "line {} is not valid Python",
            lowering.line(error.location.start())
        ));
    }
    let body = lowering.block(parsed.suite());
    Ok((
        Module {
            body,
            functions: lowering.functions,
            hook: lowering.hook,
            dynamic_features,
        },
        serves_on_demand,
    ))
}

pub fn too_large() -> String {
    format!("it is larger than {} MiB", limits::PYTHON_BYTES >> 20)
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
