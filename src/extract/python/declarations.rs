//! What compiled code can hold a package's header to: Cython's functions, and C++ assertions.

use crate::model::python::Declaration;

const LONGEST_ASSERTION: usize = 2048;

pub fn declarations(path: &str, bytes: &[u8]) -> Vec<Declaration> {
    let text = String::from_utf8_lossy(bytes);
    let (mut found, mut line, mut start) = (Vec::new(), 1, 0);
    for (at, _) in text.match_indices('(') {
        let before = &text[std::mem::replace(&mut start, at)..at];
        line += before.matches('\n').count() as u32;
        let name = before
            .trim_end()
            .rsplit(|c: char| !c.is_ascii_alphanumeric() && c != '_')
            .next()
            .unwrap_or_default();
        if path.ends_with(".pxd") {
            found.push(Declaration {
                lines: line..line + 1,
                text: name.into(),
            });
        } else if name.contains("ASSERT") {
            let call = parenthesised(&text[at..]);
            found.push(Declaration {
                lines: line..line + call.lines().count() as u32,
                text: call.split_whitespace().collect(),
            });
        }
    }
    found
}

fn parenthesised(text: &str) -> &str {
    let mut depth = 0;
    let end = text.bytes().take(LONGEST_ASSERTION).position(|byte| {
        depth += i32::from(byte == b'(') - i32::from(byte == b')');
        depth == 0
    });
    &text[..end.unwrap_or(0)]
}
