//! The text of a Python file, which may declare its encoding in one of its first two lines.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8};

pub fn decode(bytes: &[u8]) -> Cow<'_, str> {
    declared(bytes).unwrap_or(UTF_8).decode(bytes).0
}

fn declared(bytes: &[u8]) -> Option<&'static Encoding> {
    let mut lines = bytes.split(|byte| *byte == b'\n').take(2);
    let label = lines.find_map(|line| {
        let comment = String::from_utf8_lossy(line.trim_ascii_start().strip_prefix(b"#")?);
        let (_, rest) = comment.split_once("coding")?;
        let rest = rest.strip_prefix([':', '='])?.trim_start();
        let end = |c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c);
        Some(rest.split(end).next()?.to_lowercase())
    })?;
    // Python has other names than the web for some.
    let label = match label.replace('_', "-").as_str() {
        "latin-1" => "latin1".to_owned(),
        "cp932" | "shiftjis" => "shift_jis".to_owned(),
        "cp936" => "gbk".to_owned(),
        "cp949" => "euc-kr".to_owned(),
        "cp950" => "big5".to_owned(),
        other => other.to_owned(),
    };
    Encoding::for_label(label.as_bytes())
}
