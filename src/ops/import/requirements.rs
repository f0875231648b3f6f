//! pip's requirements files.

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;

use super::line::Line;
use super::{Draft, Role};
use crate::base::error::{Error, Result};
use crate::base::pep;
use crate::model::release::Prerelease;
use crate::model::target::Python;
use crate::sources::files;
use crate::sources::settings::{format_list, variable};

#[rustfmt::skip]
const TAKE_A_VALUE: [&str; 21] = [
    "-r", "--requirement", "-c", "--constraint", "-e", "--editable", "-i", "--index-url", "--extra-index-url",
    "-f", "--find-links", "--trusted-host", "--no-binary", "--only-binary", "--use-feature", "--hash",
    "-C", "--config-settings", "--global-option", "--all-releases", "--only-final",
];

impl Draft {
    pub(super) fn add_requirements(&mut self, path: &Path, role: Role) -> Result<()> {
        let identity = self
            .root
            .join(path)
            .canonicalize()
            .map_err(|cause| Error::io("read", path, cause))?;
        if self.open_files.contains(&identity) {
            return Err(Error::input(format!("{} includes itself", path.display()))
                .with_hint("remove the -r or -c line that leads back to it"));
        }
        self.open_files.push(identity);
        let folder = path.parent().unwrap_or(Path::new(""));
        for (number, statement) in statements(&self.files.read_text(&self.root.join(path))?) {
            self.add_statement(&statement, role, folder)
                .map_err(|error| error.context(format_args!("{}:{number}", path.display())))?;
        }
        self.open_files.pop();
        Ok(())
    }

    pub(super) fn add_statement(
        &mut self,
        statement: &str,
        role: Role,
        folder: &Path,
    ) -> Result<()> {
        let expanded = self
            .expands_variables
            .then(|| expand_variables(statement))
            .transpose()?;
        let statement = expanded.as_deref().unwrap_or(statement);
        // Expanding a variable could write a secret into the manifest. Credentials are left out in any case.
        let after_credentials = statement
            .split_once("://")
            .and_then(|(_, rest)| rest.split('/').next()?.rfind('@').map(|at| &rest[at..]));
        if let Some((variable, _)) = after_credentials
            .unwrap_or(statement)
            .split_once("${")
            .and_then(|(_, rest)| rest.split_once('}'))
        {
            let what = if statement.starts_with('-') {
                "an index or option"
            } else {
                "a requirement"
            };
            return self.leave_out(
                &format!("{what} with `${{{variable}}}`"),
                "write it out in the manifest before you lock",
            );
        }
        let (requirement, options) = split(statement)?;
        if !requirement.is_empty() {
            self.add_as(requirement, role, Path::new(""))?;
        }
        for (option, value) in options {
            self.add_option(&option, &value, role, folder)?;
        }
        Ok(())
    }

    fn add_option(&mut self, option: &str, value: &str, role: Role, folder: &Path) -> Result<()> {
        match option {
            "-r" | "--requirement" => return self.add_requirements(&folder.join(value), role),
            "-c" | "--constraint" => {
                return self.add_requirements(&folder.join(value), Role::Constraint);
            }
            "-i" | "--index-url" | "--extra-index-url" | "-f" | "--find-links" => {
                let url = self.location(value, folder)?;
                self.add_index(
                    None,
                    url,
                    matches!(option, "-f" | "--find-links"),
                    matches!(option, "-i" | "--index-url"),
                )?;
            }
            "-e" | "--editable" => {
                let mut line = Line::parse(value, &self.root, Path::new(""));
                line.source
                    .iter_mut()
                    .for_each(|source| source.editable = source.path.is_some());
                self.add_line(line, role)?;
            }
            "--only-binary" | "--no-binary" => {
                let (is_for_all, names) = format_list(value);
                let resolve = &mut self.manifest.resolve;
                let (on_all, on_packages) = match option {
                    "--only-binary" => (&mut resolve.no_build, &mut resolve.no_build_package),
                    _ => (&mut resolve.no_binary, &mut resolve.no_binary_package),
                };
                *on_all |= is_for_all.is_some();
                for name in names {
                    on_packages
                        .0
                        .insert(pep::package_name(&name).map_err(Error::input)?);
                }
            }
            "--no-index" => self.has_no_index = true,
            "--pre" => self.manifest.resolve.prerelease = Prerelease::Allow,
            // A lock has hashes of its own.
            "--hash" | "--require-hashes" => {}
            _ if option.starts_with('-') => {
                self.notes.push(format!("option `{option}` was left out"))
            }
            _ => {
                return Err(Error::input(
                    "a word follows an option that takes no value; give it a line of its own",
                ));
            }
        }
        Ok(())
    }
}

/// The lines without comments, joined where they end in a backslash, each after the number of its last.
fn statements(text: &str) -> Vec<(usize, String)> {
    let mut found = Vec::new();
    let mut statement = String::new();
    for (line, number) in text.lines().chain([""]).zip(1..) {
        let mut hashes = line.match_indices('#').map(|(at, _)| at);
        let comment = hashes.find(|at| starts_word(line, *at));
        let line = line[..comment.unwrap_or(line.len())].trim_end();
        statement.push_str(line.trim_end_matches('\\'));
        if !line.ends_with('\\') {
            found.push((number, std::mem::take(&mut statement).trim().to_owned()));
        }
    }
    found
}

/// A statement's requirement, and its options with their values. As in pip, they start at the first word with a dash.
fn split(statement: &str) -> Result<(&str, Vec<(String, String)>)> {
    let mut dashes = statement.match_indices('-').map(|(at, _)| at);
    let start = dashes.find(|at| starts_word(statement, *at));
    let (requirement, rest) = statement.split_at(start.unwrap_or(statement.len()));
    let words = shlex::split(rest).ok_or_else(|| Error::input("a quote is not closed"))?;
    let mut words = words.into_iter();
    let mut options = Vec::new();
    while let Some(word) = words.next() {
        let attached = if word.starts_with("--") {
            word.split_once('=')
        } else {
            word.split_at_checked(2)
        };
        let (option, attached) = attached.unwrap_or((&word, ""));
        let value = match attached {
            "" if TAKE_A_VALUE.contains(&option) => words
                .next()
                .ok_or_else(|| Error::input(format!("`{option}` needs a value after it")))?,
            _ => attached.to_owned(),
        };
        options.push((option.to_owned(), value));
    }
    Ok((requirement.trim(), options))
}

/// Each requirement of a file and of those that it includes, as it is written and with whether it is editable.
pub fn requirements_in(path: &Path) -> Result<Vec<(String, bool)>> {
    let mut found = Vec::new();
    let mut open = VecDeque::from([path.to_owned()]);
    let mut seen = BTreeSet::new();
    while let Some(path) = open.pop_front() {
        if !seen.insert(files::real_path(&path)) {
            continue;
        }
        for (number, statement) in statements(&files::read_text(&path)?) {
            let here = |error: Error| error.context(format_args!("{}:{number}", path.display()));
            let (requirement, options) = split(&statement).map_err(here)?;
            if !requirement.is_empty() {
                found.push((requirement.to_owned(), false));
            }
            for (option, value) in options {
                match option.as_str() {
                    "-r" | "--requirement" => open.push_back(path.with_file_name("").join(value)),
                    "-e" | "--editable" => found.push((value, true)),
                    "--hash" | "--require-hashes" => {}
                    _ => {
                        let error =
                            Error::input(format!("`add` cannot take the option `{option}`"));
                        return Err(here(error).with_hint(
                            "put that setting into the manifest, and take the line out",
                        ));
                    }
                }
            }
        }
    }
    Ok(found)
}

/// Fills in each `${NAME}` from the environment, as pip does.
pub fn expand_variables(text: &str) -> Result<String> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${")
        && let Some((name, after)) = after.split_once('}')
    {
        let value = match variable(name) {
            Some(value) => value,
            None if name == "PROJECT_ROOT" => format!("${{{name}}}"),
            None => {
                return Err(Error::input(format!("`${{{name}}}` is not set"))
                    .with_hint("set it, as you do to install"));
            }
        };
        expanded = expanded + before + &value;
        rest = after;
    }
    Ok(expanded + rest)
}

/// The Python that the comment at the top of a compiled list names.
pub fn python_in_header(text: &str) -> Option<Python> {
    let header = text.lines().take_while(|line| line.starts_with('#'));
    let words = Vec::from_iter(header.flat_map(|line| line.split([' ', '='])));
    let keys = ["--python-version", "--python", "-p", "Python", "python"];
    let mut values = words.array_windows().filter(|[key, _]| keys.contains(key));
    values.find_map(|[_, value]| value.parse().ok())
}

fn starts_word(line: &str, at: usize) -> bool {
    line[..at]
        .chars()
        .next_back()
        .is_none_or(char::is_whitespace)
}
