//! `stacklock init`

use std::path::{Path, PathBuf};

use toml_edit::{DocumentMut, Item, Value};

use super::context::{Answer, Context};
use super::target::{PartArgs, TargetArgs, checked};
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::formats::foreign::{Pinned, Selection, Supply};
use crate::formats::manifest::{self, DEFAULT, Manifest, TargetEntry};
use crate::formats::schema;
use crate::model::target::{CudaConstraint, Gpu};
use crate::ops::audit::Subject;
use crate::ops::import::{self, Draft};
use crate::ops::project;
use crate::sources::output::Output;
use crate::sources::{files, host};

/// Beside the manifest, so that editors need no network and the schema matches this stacklock.
const SCHEMA_FILE: &str = ".stack.schema.json";

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  stacklock init 'torch>=2.9' sgl-kernel\n  stacklock init --from requirements.txt --python 3.12 --cuda 12"
)]
pub struct Args {
    /// Packages to lock, such as 'torch>=2.9'
    #[arg(value_name = "REQUIREMENT")]
    requirements: Vec<String>,
    /// Take packages and indexes from a requirements.txt, a pyproject.toml or another tool's lock
    #[arg(long, value_name = "FILE")]
    from: Vec<PathBuf>,
    #[command(flatten)]
    parts: PartArgs,
    #[command(flatten)]
    machine: TargetArgs,
}

pub fn run(args: &Args, context: &Context) -> Result<Answer> {
    let hides_pyproject = args.from.is_empty() && project::lists_packages(Path::new("."));
    if hides_pyproject && project::is_locked_from_pyproject(Path::new(".")) {
        return Err(Error::input(
            "pyproject.toml is already this project's manifest, and a stack.toml would take its place",
        )
        .with_hint("add packages with `stacklock add`, or move over with `stacklock init --from pyproject.toml`"));
    }
    let mut target = args.machine.over(None);
    if args.machine.python.is_none() {
        target.python = args.from.iter().fold(target.python, |python, path| {
            import::python_for(&project_file(path), python)
        });
    }
    let selection = args.parts.select(&target.named(DEFAULT))?;
    let mut draft = Draft::new(selection.clone());
    args.from
        .iter()
        .try_for_each(|path| add_file(&mut draft, path, &selection))?;
    args.requirements
        .iter()
        .try_for_each(|written| draft.add(written))?;
    if let Some(url) = &context.settings.default_index {
        draft.add_index(Some(DEFAULT), url.clone(), false, true)?;
        if url.has_secret() {
            draft.notes.push(
                "the credentials of --default-index were left out; put them in ~/.netrc or the environment".to_owned(),
            );
        }
    }
    draft.finish()?;
    draft.notes.extend(hides_pyproject.then(|| {
        "stack.toml takes the place of pyproject.toml, whose dependencies are not in it; \
        to lock those, delete stack.toml and run `stacklock lock`"
            .to_owned()
    }));
    target.cuda = args
        .machine
        .cuda
        .clone()
        .or(draft.cuda.clone())
        .unwrap_or_default();
    target.rocm = target.rocm.or(draft.rocm);
    let detected = if target.named(DEFAULT).cuda == CudaConstraint::NoCuda {
        host::Nvidia::default()
    } else {
        host::nvidia()
    };
    draft.notes.extend(
        detected
            .fault
            .iter()
            .map(|fault| format!("nvidia-smi fails ({fault}), so no GPU was detected")),
    );
    if target.gpus.is_empty() {
        target
            .gpus
            .0
            .extend(detected.gpus.iter().map(|(gpu, _)| *gpu));
    }
    match detected.driver.filter(|_| target.driver.is_none()) {
        Some(driver)
            if manifest::check_target(&TargetEntry {
                driver: Some(driver),
                ..target.clone()
            })
            .is_err() =>
        {
            draft.notes.push(format!(
                "this machine's driver {driver} is too old for CUDA {}, and was left out",
                target.cuda
            ));
        }
        driver => target.driver = target.driver.or(driver),
    }
    checked(&target, DEFAULT)?;

    let text = render(&target, &detected.gpus, &draft.manifest)?;
    manifest::parse(&text)?;
    let path = Path::new(manifest::FILE_NAME);
    let write = || {
        files::stage(path, text.as_bytes())?
            .persist_noclobber(path)
            .map_err(|failure| failure.error)
    };
    write().map_err(|cause| match cause.kind() {
        std::io::ErrorKind::AlreadyExists => {
            Error::input("stack.toml already exists").with_hint("edit it, or move it away first")
        }
        _ => Error::io("write", path, cause),
    })?;
    let is_schema = |old: &Path| {
        files::read_text(old).is_ok_and(|old| old.contains("\"title\": \"stack.toml\""))
    };
    let output = Output {
        inputs: &[],
        is_ours: &is_schema,
        force: false,
    };
    if let Err(error) = output.write(Path::new(SCHEMA_FILE), schema::of::<Manifest>().as_bytes()) {
        draft
            .notes
            .push(format!("the schema for editors was not written: {error}"));
    }
    draft
        .notes
        .iter()
        .for_each(|note| context.ui.status(&format!("warning: {note}")));
    context.ui.status(&format!(
        "Wrote stack.toml with {}; next, run `stacklock lock`",
        text::count(draft.manifest.packages.len(), "package")
    ));
    Ok(Answer::Yes)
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
fn add_file(draft: &mut Draft, path: &Path, selection: &Selection) -> Result<()> {
    if !is_lock(path) {
        return draft.add_file(path);
    }
    let pins = Subject::find(path)?.read(selection)?.pins;
    draft.manifest.resolve.start_from = import::path_from(Path::new(""), path);
    let mut with_project = Draft::new(selection.clone());
    if with_project.add_file(&project_file(path)).is_ok() {
        return draft.add_file(&project_file(path));
    }
    for Pinned { name, supply, .. } in pins {
        match supply {
            Supply::Built(_) => draft.notes.push(format!(
                "`{name}` was left out: it comes from a folder or a repository"
            )),
            _ => draft.add(name.as_str())?,
        }
    }
    draft.notes.push(format!(
        "without a project beside {}, all its packages are listed, and none of its indexes",
        path.display()
    ));
    Ok(())
}

fn render(target: &TargetEntry, products: &[(Gpu, String)], manifest: &Manifest) -> Result<String> {
    let quoted = |value: &dyn std::fmt::Display| Value::from(value.to_string()).to_string();
    let line = |key: &str, value: Option<String>, example: &str, comment: &str| {
        let setting = value.map_or(format!("# {key} = {example}"), |value| {
            format!("{key} = {value}")
        });
        format!("{setting:37} # {comment}\n")
    };
    let gpu = |gpu: &Gpu| {
        products
            .iter()
            .find(|(known, name)| known == gpu && name.parse() == Ok(*gpu))
            .map_or(quoted(gpu), |(_, name)| quoted(name))
    };
    let platform = target.platform.map(|platform| {
        if target.os.is_some() {
            quoted(&platform.arch.name())
        } else {
            quoted(&platform)
        }
    });
    let mut text = format!(
        "#:schema ./{SCHEMA_FILE}\n\n# The machine that will run the stack, which need not be the one that locks it.\n[target]\npython = {}\n",
        quoted(&target.python)
    );
    text += &line(
        "platform",
        platform,
        "\"x86_64-manylinux_2_35\"",
        "CPU and glibc",
    );
    text += &line(
        "os",
        target.os.map(|os| quoted(&os)),
        "\"ubuntu-22.04\"",
        "stands for its glibc and libstdc++",
    );
    text += &line(
        "cuda",
        (!target.cuda.is_any()).then(|| quoted(&target.cuda)),
        "\">=12.8, <14\"",
        "solved for; absent: any; \"none\": no CUDA",
    );
    text.extend(
        target
            .rocm
            .map(|rocm| line("rocm", Some(quoted(&rocm)), "", "for AMD's GPUs")),
    );
    text += &line(
        "gpus",
        (!target.gpus.is_empty())
            .then(|| format!("[{}]", text::join(target.gpus.iter().map(gpu), ", "))),
        "[\"H100\"]",
        "each needs usable device code",
    );
    text += &line(
        "driver",
        target.driver.map(|driver| quoted(&driver)),
        "\"580\"",
        "limits CUDA, PTX and driver functions",
    );

    let cannot_write =
        |cause: &dyn std::fmt::Display| Error::input(format!("cannot write stack.toml: {cause}"));
    let mut rest: DocumentMut = toml::to_string(manifest)
        .map_err(|cause| cannot_write(&cause))?
        .parse()
        .map_err(|cause| cannot_write(&cause))?;
    // A flat page's links are relative to its final slash, which a lock leaves out.
    let tables = rest
        .get_mut("index")
        .and_then(Item::as_array_of_tables_mut)
        .into_iter()
        .flat_map(|it| it.iter_mut());
    for (table, index) in tables
        .zip(&manifest.index)
        .filter(|(_, index)| index.flat && !index.url.is_path())
    {
        table["url"] = toml_edit::value(index.url.with_final_slash());
    }
    if let Some(sources) = rest.get_mut("sources").and_then(Item::as_table_mut) {
        sources.set_implicit(false);
        sources.iter_mut().for_each(|(_, entry)| entry.make_value());
        sources.fmt();
    }
    if let Some(packages) = rest.get_mut("packages").and_then(Item::as_table_mut) {
        packages.set_implicit(false);
        packages
            .iter_mut()
            .for_each(|(_, entry)| entry.make_value());
        packages.fmt();
        let place = |key: &toml_edit::Key| {
            manifest
                .packages
                .keys()
                .position(|name| name.as_str() == key.get())
        };
        packages.sort_values_by(|a, _, b, _| place(a).cmp(&place(b)));
    }
    text += &format!(
        "\n# Version constraints, such as torch = \">=2.9\". \"*\" is any version.\n{}",
        rest.to_string().trim_start()
    );
    if manifest::is_default(&manifest.resolve) {
        text += "\n# CUDA builds that PyPI lacks:\n# [resolve]\n# vendor-indexes = [\"pytorch\", \"sglang\", \"flashinfer\"]\n";
    }
    Ok(text)
}
