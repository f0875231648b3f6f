//! Downloads and hashes every locked file, and runs the check on those very bytes. No cached fact of them is used.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use super::online::{change_of_archive, open};
use crate::base::error::{Kind, Result};
use crate::base::limits;
use crate::base::pep::Requirement;
use crate::base::read_at::ReadAt;
use crate::base::sync::parallel_map;
use crate::check::{check, is_served};
use crate::extract::elf::Detail;
use crate::extract::wheel::{KnownLibraries, Strategy, Wheel};
use crate::extract::{device, sdist};
use crate::formats::lock::{Difference, Lock, LockedPackage, LockedTarget};
use crate::model::accelerator::Accelerator;
use crate::model::device::Coverage;
use crate::model::facts::{WheelFacts, is_module_name};
use crate::model::finding::{Finding, Severity};
use crate::model::knowledge::Knowledge;
use crate::model::target::Target;
use crate::ops::workspace::Workspace;
use crate::report;
use crate::report::check::FileChange;
use crate::solve::Request;
use crate::sources::code::{NoCode, SourceCode, WheelCode};
use crate::sources::net::RemoteFile;
use crate::stack::{
    Analysis, Code, FilesAtHand, Package, Preloads, Source, Stack, Trusted, likeliest_accelerator,
};

#[derive(Default)]
pub struct Verified {
    pub differences: Vec<Difference>,
    /// Those of all targets.
    pub findings: Vec<Finding>,
}

/// What was read of one package.
#[derive(Default)]
struct Contents {
    facts: Arc<WheelFacts>,
    coverage: BTreeMap<String, Coverage>,
    code: Option<Arc<dyn Code>>,
}

enum Download {
    Intact(Contents),
    Changed(FileChange),
}

pub fn verify(workspace: &Workspace, lock: &Lock) -> Result<Verified> {
    let variants = workspace.variants()?;
    let downloads = parallel_map(&lock.packages, 4, |package| {
        let mut targets: Vec<&Target> = variants.iter().map(|variant| &variant.target).collect();
        targets.retain(|target| {
            package
                .targets
                .iter()
                .any(|name| name.as_str() == target.name)
        });
        if package.is_file() {
            download(workspace, package, &targets)
        } else {
            without_file(workspace, lock, package)
        }
    })?;
    let mut verified = Verified::default();
    let mut contents = Vec::new();
    for (package, download) in lock.packages.iter().zip(downloads) {
        match download {
            Download::Intact(read) => contents.push((package, read)),
            Download::Changed(change) => verified.differences.push(change.of(package)),
        }
    }
    if !verified.differences.is_empty() {
        return Ok(verified);
    }
    for (variant, locked) in variants.iter().zip(&lock.targets) {
        let mut request = variant.manifest.request(&variant.target);
        let catalog = workspace.catalog_for(variant, &mut request)?;
        let report = check(
            &stack(locked, &contents, &request),
            request.policy(),
            &catalog,
        )?;
        verified.differences.extend(
            report
                .of_severity(Severity::Failure)
                .map(report::check::broken),
        );
        verified.findings.extend(report.findings);
    }
    Ok(verified)
}

fn download(
    workspace: &Workspace,
    package: &LockedPackage,
    targets: &[&Target],
) -> Result<Download> {
    let url = match workspace.address(package) {
        Err(error) if error.is(Kind::Gone) => return Ok(Download::Changed(FileChange::Unlisted)),
        url => url?,
    };
    let Some(file) = open(workspace, &url)? else {
        return Ok(Download::Changed(FileChange::Unserved));
    };
    if file.size() != package.size {
        return Ok(Download::Changed(FileChange::OtherSize(file.size())));
    }
    let sha256 = file.sha256()?;
    if sha256 != package.sha256 {
        return Ok(Download::Changed(FileChange::OtherHash(sha256)));
    }
    let contents = if package.is_wheel() {
        read_wheel(file, package, targets)
    } else {
        read_sdist(file, package)
    };
    Ok(Download::Intact(
        contents.map_err(|error| error.context(&url))?,
    ))
}

fn read_wheel(file: RemoteFile, package: &LockedPackage, targets: &[&Target]) -> Result<Contents> {
    let wheel = Wheel::open(Arc::new(file), None)?;
    let facts = wheel.facts(
        Strategy::Streaming,
        Detail::Exact,
        &KnownLibraries::default(),
    )?;
    let mut coverage = BTreeMap::new();
    if targets.iter().any(|target| !target.gpus.is_empty()) {
        let knowledge = Knowledge::built_in();
        let serves_all = |seen: &Coverage| {
            targets
                .iter()
                .all(|target| is_served(&package.name, seen, target, &knowledge))
        };
        for file in facts
            .libraries
            .iter()
            .filter(|file| !file.library.lacks_device_code)
        {
            coverage.insert(
                file.path.clone(),
                wheel.with_library(&file.path, |image| device::scan(image, serves_all))?,
            );
        }
    }
    // Keeping it open keeps its download, so one whose Python files are all empty is let go.
    let has_code = facts
        .files
        .iter()
        .any(|file| file.path.ends_with(".py") && file.crc32 != 0 || is_module_name(&file.path));
    let code: Arc<dyn Code> = if has_code {
        WheelCode::of(Arc::new(wheel))
    } else {
        Arc::new(NoCode)
    };
    Ok(Contents {
        facts: Arc::new(facts),
        coverage,
        code: Some(code),
    })
}

fn read_sdist(file: RemoteFile, package: &LockedPackage) -> Result<Contents> {
    if file.size() > limits::WALKED_ARCHIVE_BYTES {
        return Ok(Contents::default());
    }
    let Some(files) = sdist::python_files(Arc::new(file), &package.filename)? else {
        return Ok(Contents::default());
    };
    let code = SourceCode::of(files);
    Ok(Contents {
        facts: Arc::new(code.outline()),
        coverage: BTreeMap::new(),
        code: Some(Arc::new(code)),
    })
}

/// An archive, a commit, a folder or a package of the base image.
fn without_file(workspace: &Workspace, lock: &Lock, package: &LockedPackage) -> Result<Download> {
    if package.is_download()
        && let Some(change) = change_of_archive(workspace, package)?
    {
        return Ok(Download::Changed(change));
    }
    let mut contents = Contents::default();
    if package.is_in_base()
        && let Some(target) = lock
            .targets
            .iter()
            .find(|target| package.targets.contains(&target.name))
        && let Some(base) = workspace.base(target.machine())?
        && let Some(recorded) = base.package(&package.name)?
    {
        contents.facts = recorded.facts;
    }
    Ok(Download::Intact(contents))
}

/// The stack of one of a lock's targets.
fn stack(
    locked: &LockedTarget,
    contents: &[(&LockedPackage, Contents)],
    request: &Request,
) -> Stack {
    let target = &request.target;
    let own = contents
        .iter()
        .filter(|(package, _)| package.targets.contains(&locked.name));
    let packages: Vec<Package> = own
        .map(|(package, read)| as_package(package, read, locked, request))
        .collect();
    let mut options = Accelerator::options(target);
    options.retain(|option| option.cuda_in_words() == locked.cuda);
    Stack {
        accelerator: likeliest_accelerator(
            &packages,
            &options,
            target,
            &request.knowledge.projects,
        ),
        packages,
        host: Rc::new(Trusted::new(target)),
        preloads: Preloads::AsNeeded,
    }
}

fn as_package(
    package: &LockedPackage,
    read: &Contents,
    locked: &LockedTarget,
    request: &Request,
) -> Package {
    let declared = package
        .dependencies_for(locked)
        .filter(|dependency| !dependency.inferred);
    let requires: Vec<_> = declared
        .map(|dependency| Requirement::new(dependency.name.clone(), dependency.version.clone()))
        .collect();
    // What a build would install is not known, so its files clash with none.
    let facts = if package.is_built() {
        Arc::default()
    } else {
        read.facts.clone()
    };
    let release = (&package.name, &package.version, &requires[..]);
    let analysis = Analysis::new(
        facts,
        release,
        &request.target,
        &request.knowledge,
        &request.waivers,
    );
    let coverage = read.coverage.clone();
    let files = FilesAtHand {
        outline: read.facts.clone(),
        code: read.code.clone(),
        scan_device_code: Box::new(move |path, _| {
            Ok(coverage.get(path).cloned().unwrap_or_default())
        }),
    };
    let source_name = package
        .source
        .as_ref()
        .map_or(package.filename.clone(), ToString::to_string);
    Package {
        name: package.name.clone(),
        version: package.version.clone(),
        extras: Vec::new(),
        requires,
        analysis: Some(Arc::new(analysis)),
        source: Source::AtHand(Arc::new(files)),
        built_from: package.is_built().then_some(source_name),
    }
}
