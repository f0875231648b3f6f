//! `setup.py` and `setup.cfg`. Neither is run.

use std::path::Path;

use super::{Draft, Role};
use crate::base::error::{Error, Result};
use crate::base::pep::{self, Specifier};
use crate::extract::python::{self, SetupItem, SetupScript};
use crate::extract::sdist;
use crate::formats::manifest::Part;
use crate::sources::files;

pub fn is_setup_file(path: &Path) -> bool {
    path.ends_with("setup.py") || path.ends_with("setup.cfg")
}

/// setuptools reads both files, whichever is named.
fn read_both(path: &Path) -> Result<Vec<(&'static str, SetupScript)>> {
    let mut both = Vec::new();
    for name in ["setup.cfg", "setup.py"] {
        let file = path.with_file_name(name);
        if file != path && !file.is_file() {
            continue;
        }
        let read = if name == "setup.py" {
            let bytes = std::fs::read(&file).map_err(|cause| Error::io("read", &file, cause))?;
            python::read_setup_script(&bytes)
        } else {
            sdist::read_setup_cfg(&files::read_text(&file)?)
        };
        both.push((
            name,
            read.map_err(|reason| Error::input(reason).context(file.display()))?,
        ));
    }
    Ok(both)
}

/// Whatever is wrong with the files is told where they are read in full.
pub fn requires_python(path: &Path) -> Specifier {
    let both = read_both(path).unwrap_or_default();
    let limits = both
        .iter()
        .filter_map(|(_, it)| it.requires_python.as_ref()?.parse().ok());
    Specifier::all(&Vec::from_iter(limits))
}

impl Draft {
    pub(super) fn add_setup_files(&mut self, path: &Path) -> Result<()> {
        let both = read_both(path)?;
        let mut names = both
            .iter()
            .filter_map(|(_, it)| pep::package_name(it.name.as_ref()?).ok());
        self.own_name = names.next_back();
        if both.iter().all(|(_, it)| it.items.is_empty()) {
            self.notes
                .push(format!("{} lists no package", path.display()));
        }
        for (name, script) in both {
            let file = path.with_file_name(name);
            for (section, item) in script.items {
                self.add_setup_item(&file, &section, item)
                    .map_err(|it| it.context(file.display()))?;
            }
        }
        self.part = None;
        Ok(())
    }

    fn add_setup_item(&mut self, file: &Path, section: &str, item: SetupItem) -> Result<()> {
        let (extra, marker) = section.split_once(':').unwrap_or((section, ""));
        self.part = match extra.parse() {
            _ if extra.is_empty() => None,
            Ok(extra) => Some(Part::Extra(extra)),
            Err(_) => {
                return self.leave_out(&format!("the extra `{extra}`"), "that is not a valid name");
            }
        };
        self.manifest.packages_mut(self.part.as_ref());
        match item {
            SetupItem::Requirement(written) if marker.is_empty() => self.add(&written),
            SetupItem::Requirement(written) => match written.split_once(';') {
                Some((plain, own)) => self.add(&format!("{plain}; ({own}) and ({marker})")),
                None => self.add(&format!("{written}; {marker}")),
            },
            SetupItem::File(name) if file.with_file_name(&name).is_file() => {
                self.add_requirements(&file.with_file_name(name), Role::Wanted)
            }
            SetupItem::File(name) => self.leave_out(
                &format!("the list in {name}"),
                "there is no such file beside it",
            ),
            SetupItem::Unread(line) => self.leave_out(
                &format!("what {}:{line} may add", file.display()),
                "only running it would tell; add those packages yourself",
            ),
        }
    }
}
