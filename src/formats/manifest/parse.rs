//! Parses `stack.toml`, and shows mistakes in place.

use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

use super::{Manifest, validate};
use crate::base::error::{Error, Result};
use crate::base::text;

pub const FILE_NAME: &str = "stack.toml";

pub fn parse(source: &str) -> Result<Manifest> {
    let located = |error: toml::de::Error| in_place(source, error.span(), &reword(error.message()));
    let mut table = DeTable::parse(source).map_err(|error| match pasted_character(source, error.span()) {
        Some(cause) => in_place(source, error.span(), cause),
        None => located(error),
    })?;
    table.get_mut().iter_mut().for_each(|(_, value)| quote_scalars(value, source));
    let mut manifest = Manifest::deserialize(Deserializer::from(table.clone())).map_err(located)?;
    validate::check(&manifest, table.get_ref()).map_err(|(span, message)| in_place(source, span, &message))?;
    let place = |name: &str| validate::span(table.get_ref(), &["packages", name]).map(|span| span.start);
    manifest.packages.sort_by_cached_key(|name, _| place(name.as_str()));
    manifest.index.sort_by(|a, b| a.name.cmp(&b.name));
    manifest.waiver.sort();
    manifest.metadata.sort_by(|a, b| (&a.package, &a.version).cmp(&(&b.package, &b.version)));
    manifest.metadata.iter_mut().for_each(|declared| declared.requires.sort_by_cached_key(ToString::to_string));
    Ok(manifest)
}

/// No value is a number or a date, so take each as it was typed: `3.10` is not 3.1.
fn quote_scalars<'a>(value: &mut Spanned<DeValue<'a>>, source: &'a str) {
    let typed = source.get(value.span()).unwrap_or_default();
    match value.get_mut() {
        DeValue::Table(table) => table.iter_mut().for_each(|(_, value)| quote_scalars(value, source)),
        DeValue::Array(items) => items.iter_mut().for_each(|value| quote_scalars(value, source)),
        DeValue::String(_) | DeValue::Boolean(_) => {}
        scalar => *scalar = DeValue::String(typed.into()),
    }
}

/// What a web page or a chat left on the line of a syntax error, and is hard to see there.
fn pasted_character(source: &str, span: Option<Range<usize>>) -> Option<&'static str> {
    let line = source.lines().nth(source.get(..span?.start)?.matches('\n').count())?.split('#').next()?;
    let causes = [
        ("\u{a0}", "this line has a no-break space; retype its spaces"),
        ("\u{201c}", "this line has curly quotes; use straight ones"),
        ("```", "this is a Markdown fence; remove the line"),
    ];
    causes.into_iter().find(|(mark, _)| line.contains(mark)).map(|(_, cause)| cause)
}

/// Turns serde's wording into the user's.
fn reword(message: &str) -> String {
    let quoted: Vec<&str> = message.split('`').skip(1).step_by(2).collect();
    match quoted.as_slice() {
        [typed, options @ ..]
            if options.contains(&"extras") && text::closest(typed, options.iter().copied()).is_none() =>
        {
            format!("unknown key `{typed}`{}; a package name with a dot needs quotes", text::suggest(typed, options))
        }
        _ if message == "wanted string or table" => "this takes a word in quotes, such as \"allow\"".to_owned(),
        [typed, options @ ..] if message.starts_with("unknown field") => {
            format!("unknown key `{typed}`{}", text::suggest(typed, options))
        }
        [typed, options @ ..] if message.starts_with("unknown variant") => {
            format!("unknown value `{typed}`{}", text::suggest(typed, options))
        }
        [key] if message.starts_with("missing field") => format!("this table needs the key `{key}`"),
        _ if message.starts_with("invalid float") || message.starts_with("string values must be quoted") => {
            "this is not a TOML value; put it in double quotes".to_owned()
        }
        _ if message.contains("expected a sequence") => {
            format!("{message}; a table in a list has double brackets, like [[index]]")
        }
        _ => message.replace("struct ", "a table: "),
    }
}

fn in_place(source: &str, span: Option<Range<usize>>, message: &str) -> Error {
    let source = without_passwords(source);
    let Some(span) = span.filter(|span| source.get(span.clone()).is_some()) else {
        return Error::input(format!("{FILE_NAME}: {}", without_passwords(message)));
    };
    let snippet = Snippet::source(&source).path(FILE_NAME).annotation(AnnotationKind::Primary.span(span));
    let message = without_passwords(message);
    let report = [Level::ERROR.no_name().primary_title(&message).element(snippet)];
    Error::input(Renderer::plain().render(&report))
}

/// Blanks the user and password of every URL, byte for byte so that spans still fit.
fn without_passwords(source: &str) -> String {
    let mut masked = source.to_owned();
    for (at, _) in source.match_indices("://") {
        let rest = &source[at + 3..];
        let url = &rest[..rest.find(['"', '\'', '\n']).unwrap_or(rest.len())];
        if let Some(length) = url.rfind('@') {
            masked.replace_range(at + 3..at + 3 + length, &"*".repeat(length));
        }
    }
    for (at, _) in source.match_indices(['"', '\'']) {
        if let Some(length) = text::credentials_length(&source[at + 1..]) {
            masked.replace_range(at + 1..at + 1 + length, &"*".repeat(length));
        }
    }
    masked
}
