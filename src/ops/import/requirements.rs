//! pip's requirements files.

use std::path::Path;

use super::{Draft, Role};
use crate::base::error::{Error, Result};
use crate::formats::manifest::Prerelease;
use crate::sources::files;

impl Draft {
    pub(super) fn add_requirements(&mut self, path: &Path, role: Role) -> Result<()> {
        let identity = path.canonicalize().map_err(|cause| Error::io("read", path, cause))?;
        if self.open_files.contains(&identity) {
            return Err(Error::input(format!("{} includes itself", path.display()))
                .with_hint("remove the -r or -c line that leads back to it"));
        }
        self.open_files.push(identity);
        let mut statement = String::new();
        for (line, number) in files::read_text(path)?.lines().chain([""]).zip(1..) {
            let comment = line
                .match_indices('#')
                .map(|(at, _)| at)
                .find(|at| line[..*at].chars().next_back().is_none_or(char::is_whitespace));
            let line = line[..comment.unwrap_or(line.len())].trim_end();
            statement.push_str(line.trim_end_matches('\\'));
            if !line.ends_with('\\') {
                let statement = std::mem::take(&mut statement);
                self.add_statement(statement.trim(), role, path.parent().unwrap_or(Path::new("")))
                    .map_err(|error| error.context(format_args!("{}:{number}", path.display())))?;
            }
        }
        self.open_files.pop();
        Ok(())
    }

    fn add_statement(&mut self, statement: &str, role: Role, folder: &Path) -> Result<()> {
        // Expanding a variable could write a secret into the manifest. Credentials are left out in any case.
        let after_credentials =
            statement.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.rfind('@').map(|at| &rest[at..]));
        if let Some((variable, _)) =
            after_credentials.unwrap_or(statement).split_once("${").and_then(|(_, rest)| rest.split_once('}'))
        {
            let what = if statement.starts_with('-') { "an index or option" } else { "a requirement" };
            self.notes
                .push(format!("{what} with `${{{variable}}}` was left out; add it to stack.toml before you lock"));
            return Ok(());
        }
        if !statement.starts_with('-') {
            // Hashes and build options follow the requirement.
            let requirement =
                statement.split_whitespace().take_while(|word| !word.starts_with("--")).collect::<Vec<_>>().join(" ");
            return if requirement.is_empty() { Ok(()) } else { self.add_as(&requirement, role) };
        }
        let (option, value) = if statement.starts_with("--") {
            statement.split_once([' ', '\t', '='])
        } else {
            statement.split_at_checked(2)
        }
        .unwrap_or((statement, ""));
        let value = value.trim().trim_matches(['"', '\'']);
        match option {
            "-r" | "--requirement" => return self.add_requirements(&folder.join(value), role),
            "-c" | "--constraint" => return self.add_requirements(&folder.join(value), Role::Constraint),
            "-i" | "--index-url" | "--extra-index-url" | "-f" | "--find-links" => {
                let url = self.location(value, folder)?;
                self.add_index(
                    None,
                    url,
                    matches!(option, "-f" | "--find-links"),
                    matches!(option, "-i" | "--index-url"),
                )?;
            }
            "--pre" => self.manifest.resolve.prerelease = Prerelease::Allow,
            _ => self.notes.push(format!("a line with `{option}` was left out")),
        }
        Ok(())
    }
}
