//! The project to search in, whichever tool locks it.

use std::path::Path;

use crate::base::error::Result;
use crate::base::pep::Specifier;
use crate::formats::foreign::Selection;
use crate::formats::lock::{self, Stored};
use crate::formats::manifest::{self, Choice, DEFAULT, Manifest};
use crate::model::target::Python;
use crate::ops::audit::Subject;
use crate::ops::import::Draft;
use crate::ops::python::{self, PythonChoice};
use crate::ops::target::TargetOverrides;
use crate::ops::workspace::{Settings, Workspace};
use crate::ops::{import, project};
use crate::sources::{host, interpreters};

pub struct Project {
    pub workspace: Workspace,
    pub stored: Stored,
    /// Another tool's lock or list, if that is what the project is installed from.
    pub foreign: Option<Subject>,
    pub settings: Settings,
}

impl Project {
    pub fn find(settings: &Settings, choice: &Choice) -> Result<Self> {
        let here = Path::new(".");
        let is_adopted = project::find_adopted(here).is_some_and(|root| {
            let has = |name| root.join(name).is_file();
            has(manifest::FILE_NAME) || has(lock::FILE_NAME)
        });
        let foreign = if is_adopted || !Subject::is_at_hand() {
            None
        } else {
            Some(Subject::find(here)?)
        };
        let workspace = match &foreign {
            Some(subject) if !project::lists_packages(subject.folder()) => {
                let manifest = manifest_of(subject, choice)?;
                Workspace::new(manifest, subject.folder().to_owned(), settings)?
            }
            _ => Workspace::find(here, settings)?,
        };
        Ok(Self {
            stored: workspace.read_lock()?,
            workspace,
            foreign,
            settings: settings.clone(),
        })
    }

    /// The older Pythons on this machine that `requires-python` allows, the newest first. A target, `.python-version`
    /// or another tool's lock leaves no choice.
    pub fn other_pythons(&self) -> Vec<Python> {
        let Workspace { root, manifest, .. } = &self.workspace;
        let is_open = manifest.derived.target_is_implied
            && self.foreign.is_none()
            && python::version_file(root).is_none();
        let Some(target) = manifest.target.as_ref().filter(|_| is_open) else {
            return Vec::new();
        };
        let allowed = python::requires_python_of_workspace(root);
        let mut older = Vec::new();
        for minor in (0..target.python.minor).rev() {
            let fits = |it: Python| it.minor == minor && !it.free_threaded && it.is_among(&allowed);
            older.extend(interpreters::find(root, fits));
        }
        older
    }

    pub fn with_python(&self, python: Python, choice: &Choice) -> Result<Self> {
        let mut settings = self.settings.clone();
        settings.flags.python = Some(python);
        Self::find(&settings, choice)
    }
}

/// For a project without a `pyproject.toml` that lists its packages.
///
/// What a list is compiled from says what is asked for. A list of nothing but pins is itself the lock, so its packages
/// may move. Any other list is what is asked for.
fn manifest_of(subject: &Subject, choice: &Choice) -> Result<Manifest> {
    let overrides = TargetOverrides::default();
    let markers = overrides
        .over_this_machine(host::python)
        .named(DEFAULT)
        .markers()?;
    let python = PythonChoice {
        named: subject.python(&Selection::usual(markers))?,
        project: subject.folder(),
        requires_python: subject.requires_python(),
        of_groups: Specifier::default(),
        locked: None,
    };
    let python = python.choose()?;
    let target = overrides.over_this_machine(|| python);
    let mut selection = Selection::usual(target.named(DEFAULT).markers()?);
    selection.choice = choice.clone();

    let mut draft = Draft::new(selection.markers.clone());
    draft.expands_variables = true;
    let source = subject.path.with_extension("in");
    let is_compiled = subject.is_list() && source.is_file();
    let locked = subject.read(&selection);
    if subject.is_list() {
        draft.add_file(if is_compiled { &source } else { &subject.path })?;
    } else {
        for pin in &locked.as_ref().map_err(Clone::clone)?.pins {
            draft.add(pin.name.as_str())?;
        }
    }
    let constraints = subject.constraints_file();
    if constraints.is_file() {
        draft.add_constraints(&constraints)?;
    }
    draft.finish(&Choice::default())?;

    let mut manifest = draft.manifest;
    if locked.is_ok() {
        manifest.resolve.start_from = import::path_from(subject.folder(), &subject.path);
        for entry in manifest.packages.values_mut().filter(|_| !is_compiled) {
            entry.version = Specifier::default();
        }
    }
    manifest.target = Some(target);
    Ok(manifest)
}
