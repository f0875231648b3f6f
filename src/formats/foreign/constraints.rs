//! Adds constraints, each with its reason, where another tool reads them. The rest of the file stays as it is.

use toml_edit::{Array, DocumentMut, Item, Table, Value};

use crate::base::error::{Error, Result};
use crate::base::pep::Requirement;
use crate::base::text;

fn comment(reason: &str) -> String {
    format!("# stacklock: {}", text::printable(&reason.replace('\n', " ")))
}

pub fn into_list(list: &str, constraints: &[Requirement], reason: &str) -> String {
    let gap = if list.is_empty() || list.ends_with('\n') { "" } else { "\n" };
    format!(
        "{list}{gap}{}",
        with_line_ends_of(list, format!("{}\n{}\n", comment(reason), text::join(constraints, "\n")))
    )
}

pub fn into_pyproject(pyproject: &str, constraints: &[Requirement], reason: &str) -> Result<String> {
    let unfit = || Error::input("`tool.uv.constraint-dependencies` is not a list");
    let mut document: DocumentMut =
        pyproject.parse().map_err(|cause: toml_edit::TomlError| Error::input(cause.message()))?;
    let mut item = document.as_item_mut();
    for key in ["tool", "uv"] {
        let mut new = Table::new();
        new.set_implicit(true);
        item = item.as_table_like_mut().ok_or_else(unfit)?.entry(key).or_insert(Item::Table(new));
    }
    let entry = item.as_table_like_mut().ok_or_else(unfit)?.entry("constraint-dependencies");
    let list = entry.or_insert(toml_edit::value(Array::new())).as_array_mut().ok_or_else(unfit)?;
    // A comment after the last item stays with it.
    let after_last = list.iter_mut().last().and_then(|last| {
        let suffix = last.decor().suffix()?.as_str()?.to_owned();
        last.decor_mut().set_suffix("");
        Some(suffix)
    });
    let earlier = after_last.unwrap_or_default() + list.trailing().as_str().unwrap_or_default();
    let mut lead = format!("{}\n    {}", earlier.trim_end(), comment(reason));
    for constraint in constraints {
        list.push_formatted(
            Value::from(constraint.to_string()).decorated(format!("{}\n    ", std::mem::take(&mut lead)), ""),
        );
    }
    list.set_trailing("\n");
    list.set_trailing_comma(true);
    Ok(with_line_ends_of(pyproject, document.to_string()))
}

fn with_line_ends_of(original: &str, text: String) -> String {
    if original.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
}
