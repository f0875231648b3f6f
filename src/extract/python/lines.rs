//! Splits Python source into logical lines, many times faster than a parser could.

use std::ops::Range;

/// A statement, or the head of a block, however many lines its brackets and strings take.
pub struct Line {
    /// From the start of its first line to after its last line break.
    pub range: Range<usize>,
    pub indent: usize,
    /// It has one of the words that were asked for, or assigns to an attribute of something other than `self`.
    pub is_notable: bool,
}

/// Leaves out blank lines and comments. `None` if its quotes or brackets do not pair off.
pub fn split(source: &[u8], is_notable_word: impl Fn(&[u8]) -> bool) -> Option<Vec<Line>> {
    let (mut lines, mut start) = (Vec::new(), 0);
    while start < source.len() {
        let indent = source[start..]
            .iter()
            .take_while(|byte| matches!(byte, b' ' | b'\t'))
            .count();
        let (end, is_notable) = scan(source, start + indent, &is_notable_word)?;
        if !matches!(
            source.get(start + indent),
            None | Some(b'#' | b'\r' | b'\n')
        ) {
            lines.push(Line {
                range: start..end,
                indent,
                is_notable,
            });
        }
        start = end;
    }
    Some(lines)
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || !byte.is_ascii()
}

/// Where the line ends, and whether it is notable.
fn scan(
    source: &[u8],
    mut at: usize,
    is_notable_word: impl Fn(&[u8]) -> bool,
) -> Option<(usize, bool)> {
    let (mut depth, mut is_notable, mut has_attribute) = (0usize, false, false);
    while let Some(&byte) = source.get(at) {
        let (before, rest) = (source[..at].last(), &source[at + 1..]);
        at += 1;
        match byte {
            b'\n' if depth == 0 => break,
            b'#' => at += memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
            b'\\' => at += if rest.starts_with(b"\r\n") { 2 } else { 1 },
            b'"' | b'\'' => at += rest_of_string(rest, byte)?,
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.checked_sub(1)?,
            b'=' if depth == 0 => {
                is_notable |= has_attribute
                    && !rest.starts_with(b"=")
                    && !matches!(before, Some(b'=' | b'!'));
            }
            _ if is_in_word(byte) => {
                let length = rest.iter().take_while(|byte| is_in_word(**byte)).count();
                let word = &source[at - 1..at + length];
                at += length;
                is_notable |= is_notable_word(word);
                has_attribute |= depth == 0
                    && source.get(at) == Some(&b'.')
                    && before != Some(&b'.')
                    && word != b"self";
            }
            _ => {}
        }
    }
    (depth == 0).then_some((at.min(source.len()), is_notable))
}

/// The length of what follows a string's first quote, up to its last.
fn rest_of_string(rest: &[u8], quote: u8) -> Option<usize> {
    let is_triple = rest.starts_with(&[quote; 2]);
    let (mut at, breaks_off) = if is_triple { (2, quote) } else { (0, b'\n') };
    loop {
        at += memchr::memchr3(quote, b'\\', breaks_off, rest.get(at..)?)?;
        match &rest[at..] {
            [b'\\', b'\r', b'\n', ..] => at += 3,
            [b'\\', ..] => at += 2,
            [b'\n', ..] => return None,
            _ if !is_triple => return Some(at + 1),
            end if end.starts_with(&[quote; 3]) => return Some(at + 3),
            _ => at += 1,
        }
    }
}
