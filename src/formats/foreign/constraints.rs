//! Adds constraints, each with its reason, where another tool reads them. The rest of the file stays as it is.

use crate::base::error::Result;
use crate::base::pep::Requirement;
use crate::base::text;
use crate::formats::edit::{self, Document};

pub fn comment(reason: &str) -> String {
    format!(
        "# stacklock: {}",
        text::printable(&reason.replace('\n', " "))
    )
}

pub fn into_list(list: &str, constraints: &[Requirement], reason: &str) -> String {
    let gap = if list.is_empty() || list.ends_with('\n') {
        ""
    } else {
        "\n"
    };
    format!(
        "{list}{gap}{}",
        with_line_ends_of(
            list,
            format!("{}\n{}\n", comment(reason), text::join(constraints, "\n"))
        )
    )
}

pub fn into_pyproject(
    pyproject: &str,
    constraints: &[Requirement],
    reason: &str,
) -> Result<String> {
    let (mut document, mut reason) = (Document::parse(pyproject)?, Some(comment(reason)));
    let list = document.list(&["tool", "uv"], "constraint-dependencies")?;
    constraints
        .iter()
        .for_each(|constraint| edit::push(list, constraint.to_string(), reason.take().as_deref()));
    Ok(document.render())
}

fn with_line_ends_of(original: &str, text: String) -> String {
    if original.contains("\r\n") {
        text.replace("\r\n", "\n").replace('\n', "\r\n")
    } else {
        text
    }
}
