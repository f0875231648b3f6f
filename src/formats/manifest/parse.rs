//! Parses `stack.toml`, and shows mistakes in place.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::types::{FILE_NAME, PYPROJECT};
use super::{Manifest, validate};
use crate::base::error::{Error, Result};
use crate::base::text;

pub fn parse(source: &str) -> Result<Manifest> {
    let file = File {
        name: FILE_NAME,
        source,
    };
    let manifest = file.manifest(file.table()?)?;
    match manifest.target.is_some() || !manifest.targets.is_empty() {
        true => Ok(manifest),
        false => Err(file.mistake(
            None,
            "there is no [target] table; add one with at least `python = \"3.12\"`",
        )),
    }
}

/// `[tool.stacklock]` of a `pyproject.toml`. It has the keys of `stack.toml`, but for the lists of packages.
pub fn parse_tool_table(source: &str) -> Result<Option<Manifest>> {
    let file = File {
        name: PYPROJECT,
        source,
    };
    let whole = file.table()?;
    let Some(own) = whole
        .get_ref()
        .get("tool")
        .and_then(|tools| tools.get_ref().get("stacklock"))
    else {
        return Ok(None);
    };
    let table = own
        .get_ref()
        .as_table()
        .ok_or_else(|| file.mistake(Some(own.span()), "this takes a table"))?;
    let homes = [
        ("packages", "project"),
        ("extras", "project.optional-dependencies"),
        ("groups", "dependency-groups"),
    ];
    match homes
        .iter()
        .find_map(|(key, home)| Some((table.get(*key)?, home)))
    {
        Some((value, home)) => {
            Err(file.mistake(Some(value.span()), &format!("list these under [{home}]")))
        }
        None => file
            .manifest(Spanned::new(own.span(), table.clone()))
            .map(Some),
    }
}

struct File<'a> {
    name: &'static str,
    source: &'a str,
}

impl<'a> File<'a> {
    fn table(&self) -> Result<Spanned<DeTable<'a>>> {
        DeTable::parse(self.source).map_err(|error| {
            let cause = pasted_character(self.source, error.span())
                .map_or_else(|| reword(error.message()), str::to_owned);
            self.mistake(error.span(), &cause)
        })
    }

    fn manifest(&self, mut table: Spanned<DeTable<'a>>) -> Result<Manifest> {
        table
            .get_mut()
            .iter_mut()
            .for_each(|(_, value)| quote_scalars(value, self.source));
        let mut manifest = Manifest::deserialize(Deserializer::from(table.clone()))
            .map_err(|error| self.mistake(error.span(), &reword(error.message())))?;
        manifest.derived.from_pyproject = self.name == PYPROJECT;
        validate::check(&manifest, table.get_ref())
            .map_err(|(span, message)| self.mistake(span, &message))?;
        for part in [None]
            .into_iter()
            .chain(manifest.parts().into_iter().map(Some))
        {
            let place = |name: &str| {
                validate::entry_span(table.get_ref(), part.as_ref(), &[name]).map(|span| span.start)
            };
            manifest
                .packages_mut(part.as_ref())
                .sort_by_cached_key(|name, _| place(name.as_str()));
        }
        // Only among the searched ones does the order count.
        manifest
            .index
            .sort_by_key(|index| (!index.search).then(|| index.name.clone()));
        manifest.waiver.sort();
        manifest
            .metadata
            .sort_by(|a, b| (&a.package, &a.version).cmp(&(&b.package, &b.version)));
        manifest
            .metadata
            .iter_mut()
            .for_each(|declared| declared.requires.sort_by_cached_key(ToString::to_string));
        Ok(manifest)
    }

    fn mistake(&self, span: Option<Range<usize>>, message: &str) -> Error {
        let source = text::without_secrets(self.source);
        let Some(span) = span.filter(|span| source.get(span.clone()).is_some()) else {
            return Error::input(format!("{}: {message}", self.name));
        };
        let snippet = Snippet::source(&source)
            .path(self.name)
            .annotation(AnnotationKind::Primary.span(span));
        Error::input(
            Renderer::plain().render(&[Level::ERROR
                .no_name()
                .primary_title(message)
                .element(snippet)]),
        )
    }
}

/// No value is a number or a date, so take each as it was typed: `3.10` is not 3.1.
fn quote_scalars<'a>(value: &mut Spanned<DeValue<'a>>, source: &'a str) {
    let typed = source.get(value.span()).unwrap_or_default();
    match value.get_mut() {
        DeValue::Table(table) => table
            .iter_mut()
            .for_each(|(_, value)| quote_scalars(value, source)),
        DeValue::Array(items) => items
            .iter_mut()
            .for_each(|value| quote_scalars(value, source)),
        DeValue::String(_) | DeValue::Boolean(_) => {}
        scalar => *scalar = DeValue::String(typed.into()),
    }
}

/// What a web page or a chat left on the line of a syntax error, and is hard to see there.
fn pasted_character(source: &str, span: Option<Range<usize>>) -> Option<&'static str> {
    let line = source
        .lines()
        .nth(source.get(..span?.start)?.matches('\n').count())?
        .split('#')
        .next()?;
    let causes = [
        (
            "\u{a0}",
            "this line has a no-break space; retype its spaces",
        ),
        ("\u{201c}", "this line has curly quotes; use straight ones"),
        ("```", "this is a Markdown fence; remove the line"),
    ];
    causes
        .into_iter()
        .find(|(mark, _)| line.contains(mark))
        .map(|(_, cause)| cause)
}

/// Turns serde's wording into the user's.
fn reword(message: &str) -> String {
    let quoted: Vec<&str> = message
        .split('`')
        .skip(1)
        .step_by(2)
        .filter(|key| *key != "derived")
        .collect();
    match quoted.as_slice() {
        [typed, options @ ..]
            if options.contains(&"urls")
                && text::closest(typed, options.iter().copied()).is_none() =>
        {
            format!(
                "unknown key `{typed}`{}; a package name with a dot needs quotes",
                text::suggest(typed, options)
            )
        }
        _ if message == "wanted string or table" => {
            "this takes a word in quotes, such as \"allow\"".to_owned()
        }
        [typed, options @ ..] if message.starts_with("unknown field") => {
            format!("unknown key `{typed}`{}", text::suggest(typed, options))
        }
        [typed, options @ ..] if message.starts_with("unknown variant") => {
            format!("unknown value `{typed}`{}", text::suggest(typed, options))
        }
        [key] if message.starts_with("missing field") => {
            format!("this table needs the key `{key}`")
        }
        _ if message.starts_with("invalid float")
            || message.starts_with("string values must be quoted") =>
        {
            "this is not a TOML value; put it in double quotes".to_owned()
        }
        _ if message.contains("expected a sequence") => {
            format!("{message}; a table in a list has double brackets, like [[index]]")
        }
        _ => message.replace("struct ", "a table: "),
    }
}
