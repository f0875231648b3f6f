//! Most of a module is the bodies of functions that no import calls. Those are blanked before it is parsed.

use memchr::memmem;

use super::definitions::{CACHING_DECORATORS, LONGEST_FUNCTION};
use super::dynamic_features::TELLING_WORDS;
use super::lines::{self, Line};

/// Code for older Pythons mostly breaks on one of these, which only the parser can tell.
const REDEFINED_WORDS: [&str; 2] = ["async", "print"];
/// An outline keeps no generator, as it would have kept none of these functions.
const STAND_IN: &[u8] = b"yield";

/// Every line keeps its number. `None` if there is nothing to blank, or if only a parser can find its way.
pub fn without_idle_bodies(source: &[u8]) -> Option<Vec<u8>> {
    let is_notable = |word: &[u8]| {
        TELLING_WORDS
            .iter()
            .chain(&REDEFINED_WORDS)
            .any(|it| it.as_bytes() == word)
    };
    let lines = lines::split(source, is_notable)?;
    let (mut trimmed, mut copied, mut rest) = (Vec::new(), 0, &lines[..]);
    let (mut class_indent, mut is_wrapped) = (None, false);
    while let Some((line, after)) = rest.split_first() {
        let text = &source[line.range.start + line.indent..line.range.end];
        class_indent = class_indent.filter(|indent| *indent < line.indent);
        rest = after;
        if text.starts_with(b"@") {
            is_wrapped |= CACHING_DECORATORS
                .iter()
                .all(|name| memmem::find(text, name.as_bytes()).is_none());
            continue;
        }
        if text.starts_with(b"class ") {
            class_indent.get_or_insert(line.indent);
        } else if text.starts_with(b"def ") || text.starts_with(b"async def ") {
            let body;
            (body, rest) = after.split_at(
                after
                    .iter()
                    .take_while(|inner| inner.indent > line.indent)
                    .count(),
            );
            let is_long = |last: &Line| {
                last.range.start - line.range.start > LONGEST_FUNCTION as usize + line.indent
            };
            if let Some((first, last)) = body.first().zip(body.last())
                && (class_indent.is_some() || is_wrapped || is_long(last))
                && !body.iter().any(|inner| inner.is_notable)
            {
                let line_breaks =
                    memchr::memchr_iter(b'\n', &source[first.range.start..last.range.end]).count();
                trimmed.extend_from_slice(&source[copied..first.range.start + first.indent]);
                trimmed.extend_from_slice(STAND_IN);
                trimmed.resize(trimmed.len() + line_breaks, b'\n');
                copied = last.range.end;
            }
        }
        is_wrapped = false;
    }
    trimmed.extend_from_slice(source.get(copied..).filter(|_| copied > 0)?);
    Some(trimmed)
}
