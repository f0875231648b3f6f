//! The block of comments in which a script lists what it needs (PEP 723).

use std::ops::Range;

/// The TOML inside a script's block, and where its lines lie in the script.
pub struct Block {
    pub toml: String,
    place: Range<usize>,
}

impl Block {
    pub fn find(script: &str) -> Option<Self> {
        let mut start = None;
        let mut end = None;
        let mut at = 0;
        for line in script.split_inclusive('\n') {
            match (start, line.trim_end()) {
                (None, "# /// script") => start = Some(at + line.len()),
                (None, _) => {}
                // The last of these closes it, since a string in the TOML may hold one.
                (Some(_), "# ///") => end = Some(at),
                (Some(_), comment) if comment.starts_with('#') => {}
                (Some(_), _) => break,
            }
            at += line.len();
        }
        let place = start?..end?;
        let mut toml = String::new();
        for line in script[place.clone()].split_inclusive('\n') {
            toml += line.strip_prefix("# ").unwrap_or(&line[1..]);
        }
        Some(Self { toml, place })
    }

    /// The script that this block was found in, with other TOML.
    pub fn replaced(&self, script: &str, toml: &str) -> String {
        let mut comments = String::new();
        for line in toml.split_inclusive('\n') {
            comments += if line.trim().is_empty() { "#" } else { "# " };
            comments += line;
        }
        let mut script = script.to_owned();
        script.replace_range(self.place.clone(), &comments);
        script
    }
}
