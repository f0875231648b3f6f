//! pip's requirements files.

use std::path::Path;

use super::line::Line;
use super::{Draft, Role};
use crate::base::error::{Error, Result};
use crate::base::pep;
use crate::model::release::Prerelease;
use crate::sources::settings::format_list;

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
        let mut statement = String::new();
        for (line, number) in self
            .files
            .read_text(&self.root.join(path))?
            .lines()
            .chain([""])
            .zip(1..)
        {
            let comment = line
                .match_indices('#')
                .map(|(at, _)| at)
                .find(|at| starts_word(line, *at));
            let line = line[..comment.unwrap_or(line.len())].trim_end();
            statement.push_str(line.trim_end_matches('\\'));
            if !line.ends_with('\\') {
                let statement = std::mem::take(&mut statement);
                self.add_statement(
                    statement.trim(),
                    role,
                    path.parent().unwrap_or(Path::new("")),
                )
                .map_err(|error| error.context(format_args!("{}:{number}", path.display())))?;
            }
        }
        self.open_files.pop();
        Ok(())
    }

    fn add_statement(&mut self, statement: &str, role: Role, folder: &Path) -> Result<()> {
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
        // As in pip, the options start at the first word with a dash.
        let start = statement
            .match_indices('-')
            .map(|(at, _)| at)
            .find(|at| starts_word(statement, *at));
        let (requirement, options) = statement.split_at(start.unwrap_or(statement.len()));
        if !requirement.trim().is_empty() {
            self.add_as(requirement.trim(), role, Path::new(""))?;
        }
        let mut words = shlex::split(options)
            .ok_or_else(|| Error::input("a quote is not closed"))?
            .into_iter();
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
            self.add_option(option, &value, role, folder)?;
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

fn starts_word(line: &str, at: usize) -> bool {
    line[..at]
        .chars()
        .next_back()
        .is_none_or(char::is_whitespace)
}
