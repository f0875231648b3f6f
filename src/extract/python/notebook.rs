//! A Jupyter notebook, as one module of all its cells.

use ruff_python_ast::PySourceType;
use serde::Deserialize;

use crate::model::python::{Detail, Module};

/// A cell that starts with any other `%%` is not Python.
const PYTHON_MAGICS: [&str; 4] = ["time", "timeit", "capture", "prun"];

pub struct Notebook {
    pub module: Module,
    /// The line of the module at which each cell begins. Those that are no code count too.
    pub cell_starts: Vec<u32>,
    /// The cells that are no valid Python, counted from 1.
    pub unread_cells: Vec<usize>,
}

#[derive(Deserialize)]
struct File {
    cells: Vec<Cell>,
    #[serde(default)]
    metadata: Metadata,
}

#[derive(Default, Deserialize)]
struct Metadata {
    language_info: Option<Language>,
}

#[derive(Deserialize)]
struct Language {
    name: Option<String>,
}

#[derive(Deserialize)]
struct Cell {
    cell_type: String,
    source: Source,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Source {
    Lines(Vec<String>),
    Text(String),
}

/// The notebook, or why it is not checked.
pub fn read_notebook(bytes: &[u8]) -> Result<Notebook, String> {
    let text = encoding_rs::UTF_8.decode(bytes).0;
    let file: File = serde_json::from_str(&text)
        .map_err(|error| format!("it is no notebook of format 4: {error}"))?;
    let language = file.metadata.language_info.and_then(|it| it.name);
    let is_python = language.is_none_or(|name| name.to_lowercase().contains("python"));
    let mut source = String::new();
    let mut next_line = 1;
    let mut cell_starts = Vec::new();
    let mut unread_cells = Vec::new();
    for (at, cell) in file.cells.into_iter().enumerate() {
        cell_starts.push(next_line);
        if cell.cell_type != "code" || !is_python {
            continue;
        }
        let written = match cell.source {
            Source::Lines(lines) => lines.concat(),
            Source::Text(text) => text,
        };
        match python_of(&written) {
            Some(code) => {
                next_line += code.matches('\n').count() as u32;
                source += &code;
            }
            None => unread_cells.push(at + 1),
        }
    }
    Ok(Notebook {
        module: super::read(source.as_bytes(), Detail::Whole)?,
        cell_starts,
        unread_cells,
    })
}

/// A cell's code, with `pass` for each of IPython's commands. Every line keeps its number.
fn python_of(cell: &str) -> Option<String> {
    if let Some(rest) = cell.trim_start().strip_prefix("%%")
        && !PYTHON_MAGICS.contains(&rest.split_whitespace().next().unwrap_or_default())
    {
        return Some(String::new());
    }
    let plain = format!("{cell}\n");
    if is_valid(&plain) {
        return Some(plain);
    }
    let mut code = String::new();
    let mut is_continued = false;
    for line in cell.lines() {
        let text = line.trim_start();
        let indent = &line[..line.len() - text.len()];
        let value = text
            .split_once('=')
            .map_or("", |(_, value)| value.trim_start());
        let is_command = text.starts_with(['!', '%', '?'])
            || text.ends_with('?') && !text.contains(' ')
            || value.starts_with(['!', '%'])
            || ["pip ", "cd ", "ls "].iter().any(|it| text.starts_with(it));
        if is_command && !is_continued {
            code += indent;
            code += "pass";
        } else if !is_continued {
            code += line;
        }
        code.push('\n');
        is_continued = (is_command || is_continued) && line.ends_with('\\');
    }
    is_valid(&code).then_some(code)
}

fn is_valid(code: &str) -> bool {
    let Ok(parsed) = super::parse_as(code, PySourceType::Python) else {
        return false;
    };
    if super::dynamic_features::find(parsed.suite()).is_none() {
        std::mem::forget(parsed);
        return false;
    }
    parsed.errors().is_empty()
}
