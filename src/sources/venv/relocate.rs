//! Mends an environment whose folder was moved or copied. Only its scripts know where it was.

use std::path::{Path, PathBuf};

use crate::base::error::Result;
use crate::formats::export::script::quote;
use crate::sources::files;

/// Linux reads no more of a script's first line.
const LONGEST_SHEBANG: usize = 127;
/// A larger file in `bin` is a compiled program.
const LARGEST_SCRIPT_BYTES: u64 = 1 << 20;

/// Where the environment was made, if that is not where it is.
pub fn former_place(folder: &Path) -> Option<String> {
    let activate = files::read_text(&folder.join("bin/activate")).ok()?;
    let mut stated = None;
    for line in activate.lines() {
        let Some(value) = line
            .trim()
            .trim_start_matches("export ")
            .strip_prefix("VIRTUAL_ENV=")
        else {
            continue;
        };
        stated = shlex::split(value)
            .and_then(|mut words| words.pop())
            .filter(|path| path.starts_with('/'))
            .or(stated);
    }
    stated.filter(|path| Path::new(path).canonicalize().ok() != folder.canonicalize().ok())
}

/// Makes the scripts in `folder` name `new` wherever they name `old`. Whatever else the user has written there stays.
pub fn relocate(folder: &Path, old: &str, new: &Path) -> Result<()> {
    let new = new.to_string_lossy();
    let mut scripts: Vec<PathBuf> = files::children(&folder.join("bin"));
    // That one shows the move, so it goes last, in case this is cut off.
    scripts.sort_by_key(|path| path.ends_with("activate"));
    for path in scripts {
        let is_small_file = path
            .symlink_metadata()
            .is_ok_and(|about| about.is_file() && about.len() <= LARGEST_SCRIPT_BYTES);
        if !is_small_file {
            continue;
        }
        let Ok(before) = std::fs::read_to_string(&path) else {
            continue;
        };
        let after = if is_activation_script(&path) {
            with_folder(&before, old, &new)
        } else {
            with_interpreter(&before, old, &new)
        };
        if after != before {
            files::write_atomically(&path, after.as_bytes())?;
        }
    }
    Ok(())
}

pub fn is_activation_script(path: &Path) -> bool {
    path.file_name().is_some_and(|name| {
        name.to_string_lossy()
            .to_lowercase()
            .starts_with("activate")
    })
}

/// Each tool and each shell quotes the path in its own way.
fn with_folder(script: &str, old: &str, new: &str) -> String {
    let spellings = [
        format!("'{}'", old.replace('\'', "'\"'\"'")),
        format!("'{}'", old.replace('\'', r"'\''")),
        format!("\"{old}\""),
        old.to_owned(),
    ];
    let mut changed = String::new();
    let mut rest = script;
    while let Some(next) = rest.chars().next() {
        let goes_on =
            |after: &&str| after.starts_with(|c: char| c.is_alphanumeric() || "._-".contains(c));
        match spellings.iter().find_map(|spelling| {
            rest.strip_prefix(spelling.as_str())
                .filter(|after| !goes_on(after))
        }) {
            Some(after) if next == '/' => {
                changed += &quote(new);
                rest = after;
            }
            Some(after) => {
                changed += &format!("'{}'", new.replace('\'', r"'\''"));
                rest = after;
            }
            None => {
                changed.push(next);
                rest = &rest[next.len_utf8()..];
            }
        }
    }
    changed
}

/// A script names its interpreter in the first line, or in the second where the path is too long or has a space.
fn with_interpreter(script: &str, old: &str, new: &str) -> String {
    let lines: Vec<&str> = script.splitn(4, '\n').collect();
    let (interpreter, header_lines) = match lines[..] {
        ["#!/bin/sh", second, "' '''", _] if second.starts_with("'''exec' ") => (
            shlex::split(second)
                .and_then(|words| words.get(1).cloned())
                .unwrap_or_default(),
            3,
        ),
        [first, _, ..] => (first.strip_prefix("#!").unwrap_or_default().to_owned(), 1),
        _ => return script.to_owned(),
    };
    let Some(program) = interpreter.strip_prefix(&format!("{old}/bin/")) else {
        return script.to_owned();
    };
    let (program, options) = program.split_at(program.find(' ').unwrap_or(program.len()));
    let path = format!("{new}/bin/{program}");
    let body = script
        .splitn(header_lines + 1, '\n')
        .last()
        .unwrap_or_default();
    if path.len() + 2 <= LONGEST_SHEBANG && !path.contains(char::is_whitespace) {
        format!("#!{path}{options}\n{body}")
    } else {
        format!(
            "#!/bin/sh\n'''exec' {}{options} \"$0\" \"$@\"\n' '''\n{body}",
            quote(&path)
        )
    }
}
