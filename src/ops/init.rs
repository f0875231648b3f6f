//! `stacklock init`

use std::path::{Path, PathBuf};

use super::audit::Subject;
use super::import::{self, Draft};
use super::python::{self, PythonChoice};
use super::target::{TargetOverrides, checked};
use super::wheels::fit_to_indexes;
use super::workspace::Settings;
use crate::base::error::{Error, Result};
use crate::base::pep::{self, Specifier};
use crate::console::Ui;
use crate::formats::foreign::{Pinned, Selection, Supply};
use crate::formats::manifest::Choice;
use crate::formats::manifest::template::{self, SCHEMA_FILE};
use crate::formats::manifest::{self, DEFAULT, Manifest, TargetEntry};
use crate::formats::schema;
use crate::model::target::CudaConstraint;
use crate::model::target::Python;
use crate::ops::project;
use crate::report;
use crate::sources::output::Output;
use crate::sources::{files, host};

pub struct InitOptions {
    pub requirements: Vec<String>,
    /// Other tools' files to take packages and indexes from.
    pub files: Vec<PathBuf>,
    pub choice: Choice,
    pub overrides: TargetOverrides,
}

pub fn init(ui: Ui, settings: &Settings, options: &InitOptions) -> Result<()> {
    let here = Path::new(".");
    let hides_pyproject = options.files.is_empty() && project::lists_packages(here);
    if hides_pyproject && project::is_locked_from_pyproject(here) {
        return Err(Error::input("pyproject.toml is already this project's manifest, and a stack.toml would take its place")
            .with_hint("add packages with `stacklock add`, or move over with `stacklock init --from pyproject.toml`"));
    }
    let limits = Vec::from_iter(options.files.iter().map(|path| requires_python(path)));
    let mut environments = options
        .files
        .iter()
        .filter(|path| import::is_conda_file(path));
    let of_conda = environments
        .next()
        .map(|path| import::read_environment(path))
        .transpose()?;
    let choice = PythonChoice {
        named: options
            .overrides
            .python
            .or(of_conda.and_then(|it| it.python())),
        project: here,
        requires_python: Specifier::all(&limits),
        of_groups: Default::default(),
        locked: None,
    };
    // A manifest that the user goes on to edit names a series, unless more was asked for.
    let python = Python {
        patch: None,
        ..choice.choose()?
    };
    let mut target = options.overrides.over_this_machine(|| python);
    let mut draft = draft(options, settings, &target)?;
    let mut reason = None;
    if !options.files.is_empty() {
        let allowed = choice.is_open()?.then_some(&choice.requires_python);
        match fit_to_indexes(settings, &target, &draft, allowed) {
            Ok(fit) => {
                if fit.python != target.python {
                    reason = Some(report::init::chose_python(
                        fit.python,
                        target.python,
                        &fit.without_wheels,
                    ));
                    target.python = fit.python;
                    // Markers may come out otherwise now.
                    draft = self::draft(options, settings, &target)?;
                }
                draft
                    .manifest
                    .packages
                    .retain(|name, _| fit.only_in_conda.iter().all(|it| it.name != *name));
                draft
                    .notes
                    .extend(report::init::only_in_conda(&fit.only_in_conda));
            }
            Err(error) => draft.notes.push(report::init::indexes_unread(&error)),
        }
    }
    if hides_pyproject {
        draft.notes.push(report::init::HIDES_PYPROJECT.to_owned());
    }
    target.cuda = options
        .overrides
        .cuda
        .clone()
        .or(draft.cuda.clone())
        .unwrap_or_default();
    target.rocm = target.rocm.or(draft.rocm);
    let may_use_cuda = target.named(DEFAULT).cuda != CudaConstraint::NoCuda;
    let detected = if may_use_cuda {
        host::nvidia()
    } else {
        host::Nvidia::default()
    };
    add_detected(&mut target, &detected, &mut draft.notes);
    checked(&target, DEFAULT)?;

    let text = template::render(&target, &detected.gpus, &draft.manifest)?;
    manifest::parse(&text)?;
    write_new_manifest(&text)?;
    let is_schema = |old: &Path| {
        files::read_text(old).is_ok_and(|old| old.contains("\"title\": \"stack.toml\""))
    };
    let output = Output {
        inputs: &[],
        is_ours: &is_schema,
        force: false,
    };
    if let Err(error) = output.write(Path::new(SCHEMA_FILE), schema::of::<Manifest>().as_bytes()) {
        draft.notes.push(report::init::no_schema(&error));
    }
    reason.inspect(|reason| ui.status(reason));
    ui.tell(report::init::wrote(&draft.manifest, &draft.notes))
}

fn requires_python(path: &Path) -> Specifier {
    if import::is_setup_file(path) {
        import::requires_python_of_setup(path)
    } else {
        python::requires_python(&project_file(path))
    }
}

fn draft(options: &InitOptions, settings: &Settings, target: &TargetEntry) -> Result<Draft> {
    let mut selection = Selection::usual(target.named(DEFAULT).markers()?);
    selection.choice = options.choice.clone();
    let mut draft = Draft::new(selection.markers.clone());
    for path in &options.files {
        if is_lock(path) {
            add_lock(&mut draft, path, &selection)?;
        } else {
            draft.add_file(path)?;
        }
    }
    for written in &options.requirements {
        draft.add(written)?;
    }
    if let Some(url) = &settings.default_index {
        draft.add_index(Some(DEFAULT), url.clone(), false, true)?;
        if url.has_secret() {
            draft
                .notes
                .push(report::init::CREDENTIALS_LEFT_OUT.to_owned());
        }
    }
    draft.finish(&options.choice)?;
    // Many old lists name it by its module. That project now only has a build that fails, and says so.
    let [retired, renamed] =
        ["sklearn", "scikit-learn"].map(|it| pep::package_name(it).expect("it is a valid name"));
    if draft.manifest.packages.shift_remove(&retired).is_some() {
        draft.notes.push(report::init::renamed(&retired, &renamed));
        draft.manifest.packages.entry(renamed).or_default();
    }
    Ok(draft)
}

/// Fills in the GPUs and the driver that the user has not named.
fn add_detected(target: &mut TargetEntry, detected: &host::Nvidia, notes: &mut Vec<String>) {
    notes.extend(detected.fault.as_deref().map(report::init::no_gpu_detected));
    if target.gpus.is_empty() {
        target
            .gpus
            .0
            .extend(detected.gpus.iter().map(|(gpu, _)| *gpu));
    }
    if let (None, Some(driver)) = (target.driver, detected.driver) {
        if manifest::check_target(&TargetEntry {
            driver: Some(driver),
            ..target.clone()
        })
        .is_ok()
        {
            target.driver = Some(driver);
        } else {
            notes.push(report::init::driver_left_out(driver, &target.cuda));
        }
    }
}

fn write_new_manifest(text: &str) -> Result<()> {
    let path = Path::new(manifest::FILE_NAME);
    let staged =
        files::stage(path, text.as_bytes()).map_err(|cause| Error::io("write", path, cause))?;
    match staged.persist_noclobber(path) {
        Ok(_) => Ok(()),
        Err(failure) if failure.error.kind() == std::io::ErrorKind::AlreadyExists => {
            Err(Error::input("stack.toml already exists")
                .with_hint("edit it, or move it away first"))
        }
        Err(failure) => Err(Error::io("write", path, failure.error)),
    }
}

fn is_lock(path: &Path) -> bool {
    path.file_name()
        .and_then(|name| name.to_str())
        .is_some_and(|name| {
            ["uv.lock", "poetry.lock"].contains(&name) || name.starts_with("pylock.")
        })
}

fn project_file(path: &Path) -> PathBuf {
    if is_lock(path) {
        path.with_file_name(manifest::PYPROJECT)
    } else {
        path.to_owned()
    }
}

/// A lock gives the pins to start from. What is asked for is its project's, or else all that it has.
fn add_lock(draft: &mut Draft, path: &Path, selection: &Selection) -> Result<()> {
    let pins = Subject::find(path)?.read(selection)?.pins;
    draft.manifest.resolve.start_from = import::path_from(Path::new(""), path);
    if Draft::new(selection.markers.clone())
        .add_file(&project_file(path))
        .is_ok()
    {
        return draft.add_file(&project_file(path));
    }
    for Pinned { name, supply, .. } in pins {
        match supply {
            Supply::Built(_) => draft
                .notes
                .push(report::init::built_package_left_out(&name)),
            Supply::Files(_) | Supply::Index { .. } => draft.add(name.as_str())?,
        }
    }
    draft.notes.push(report::init::lock_without_project(path));
    Ok(())
}
