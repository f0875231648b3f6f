//! The checks that look beyond the lock: at its indexes and its files.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::base::error::{Error, Kind, Result};
use crate::base::pep::Requirement;
use crate::base::read_at::ReadAt;
use crate::base::sync::parallel_map;
use crate::check::native::{self, Bindings, Context, Witnessed};
use crate::check::{imports, python};
use crate::extract::device;
use crate::extract::elf::Detail;
use crate::extract::wheel::{KnownLibraries, Strategy, Wheel};
use crate::formats::lock::{Difference, Lock, LockedPackage, LockedTarget};
use crate::formats::manifest::Variant;
use crate::model::address::Address;
use crate::model::device::Coverage;
use crate::model::facts::{self, WheelFacts};
use crate::model::finding::{Finding, Problem, Severity};
use crate::model::knowledge::Knowledge;
use crate::model::target::Target;
use crate::ops::workspace::Workspace;
use crate::report;
use crate::sources::code::{NoCode, WheelCode};
use crate::sources::net::{Listed, RemoteFile};
use crate::stack::{Analysis, Code, PackageId, Trusted};

fn about(package: &LockedPackage, kind: &'static str, what: &str) -> Difference {
    Difference::new(
        kind,
        Some(&package.name),
        format!("{} {what}", package.file_name()),
        format!("stacklock lock --upgrade-package {}", package.name),
    )
}

/// Opens a file afresh. That it is gone is an answer; any other fault is not.
fn open(workspace: &Workspace, url: &Address) -> Result<Option<RemoteFile>> {
    match RemoteFile::open(
        &workspace.store.client,
        url,
        Listed::default(),
        workspace.store.cache.root(),
    ) {
        Err(error) if error.is(Kind::Gone) => Ok(None),
        opened => opened.map(Some),
    }
}

fn replaced(package: &LockedPackage, size: u64, sha256: &str) -> Option<Difference> {
    if size != package.size {
        return Some(about(
            package,
            "replaced",
            &format!(
                "was replaced: it has {size} bytes, and the lock says {}",
                package.size
            ),
        ));
    }
    (sha256 != package.sha256).then(|| {
        about(
            package,
            "replaced",
            &format!(
                "was replaced: its sha256 is {sha256}, and the lock says {}",
                package.sha256
            ),
        )
    })
}

/// Only its bytes can tell of an archive that is on no index.
fn changed_archive(workspace: &Workspace, package: &LockedPackage) -> Result<Option<Difference>> {
    let Some(file) = open(workspace, &workspace.address(package)?)? else {
        return Ok(Some(about(package, "vanished", "is no longer served")));
    };
    let is_replaced = file.sha256()? != package.identity();
    Ok(is_replaced.then(|| {
        about(
            package,
            "replaced",
            "was replaced: it has another sha256 than the lock says",
        )
    }))
}

/// Is every file still listed, served and not yanked, with the same hash and size?
pub fn online(workspace: &Workspace, lock: &Lock) -> Result<Vec<Difference>> {
    let check = |package: &LockedPackage| {
        if !package.is_file() {
            return changed_archive(workspace, package);
        }
        let Some(listed) = workspace.listed_file(package)? else {
            return Ok(Some(about(
                package,
                "vanished",
                &format!(
                    "is no longer listed by index `{}`",
                    package.index_in_words()
                ),
            )));
        };
        let Some(file) = open(workspace, &listed.address()?)? else {
            return Ok(Some(about(package, "vanished", "is no longer served")));
        };
        // Without one hash from the index, only the bytes can tell.
        let sha256 = match listed.sha256() {
            _ if file.size() != package.size => String::new(),
            Some(claimed) if !file.is_on_disk() => claimed.to_owned(),
            _ => file.sha256()?,
        };
        let is_pinned = lock
            .inputs
            .entries()
            .any(|(name, entry)| *name == package.name && entry.version.is_pin());
        let what = if is_pinned {
            "was yanked; first loosen its pin in the manifest"
        } else {
            "was yanked"
        };
        if file.size() != package.size && listed.sha256() == Some(&package.sha256) {
            return Ok(Some(about(
                package,
                "replaced",
                "was replaced, and no lock can mend that until its index lists the new hash",
            )));
        }
        Ok(replaced(package, file.size(), &sha256)
            .or_else(|| listed.is_yanked.then(|| about(package, "yanked", what))))
    };
    let files: Vec<&LockedPackage> = lock
        .packages
        .iter()
        .filter(|package| package.is_download())
        .collect();
    Ok(parallel_map(&files, 16, |package| check(package))?
        .into_iter()
        .flatten()
        .collect())
}

/// What was read from a file whose hash was verified.
#[derive(Default)]
struct Verified {
    facts: Arc<WheelFacts>,
    coverage: BTreeMap<String, Coverage>,
    code: Option<Arc<dyn Code>>,
}

/// Downloads and hashes every file, and proves the links again from those bytes. No cached fact is used.
pub fn deep(workspace: &Workspace, lock: &Lock) -> Result<Vec<Difference>> {
    let variants = workspace.variants()?;
    let targets: Vec<&Target> = variants.iter().map(|variant| &variant.target).collect();
    let read = parallel_map(&lock.packages, 4, |package| {
        let users = targets.iter().copied().filter(|target| {
            package
                .targets
                .iter()
                .any(|name| name.as_str() == target.name)
        });
        if package.is_file() {
            return verify(workspace, package, &users.collect::<Vec<_>>());
        }
        if package.is_download()
            && let Some(difference) = changed_archive(workspace, package)?
        {
            return Ok(Err(difference));
        }
        let machine = lock
            .targets
            .iter()
            .find(|target| package.is_in_base() && package.targets.contains(&target.name));
        let base = machine
            .map(|target| workspace.base(target.machine()))
            .transpose()?
            .flatten();
        let recorded = base
            .map(|base| base.package(&package.name))
            .transpose()?
            .flatten();
        Ok(Ok(Verified {
            facts: recorded.map(|given| given.facts).unwrap_or_default(),
            ..Verified::default()
        }))
    })?;
    let differences: Vec<Difference> = read
        .iter()
        .filter_map(|read| read.as_ref().err())
        .cloned()
        .collect();
    if !differences.is_empty() {
        return Ok(differences);
    }
    let verified: Vec<(&LockedPackage, Verified)> = lock
        .packages
        .iter()
        .zip(read.into_iter().flatten())
        .collect();
    let proofs = variants
        .iter()
        .zip(&lock.targets)
        .map(|(variant, locked)| prove(workspace, lock, variant, locked, &verified));
    Ok(proofs.collect::<Result<Vec<_>>>()?.concat())
}

fn verify(
    workspace: &Workspace,
    package: &LockedPackage,
    targets: &[&Target],
) -> Result<Result<Verified, Difference>> {
    let url = match workspace.address(package) {
        Err(error) if error.is(Kind::Gone) => {
            return Ok(Err(about(
                package,
                "vanished",
                &format!(
                    "is no longer listed by index `{}`",
                    package.index_in_words()
                ),
            )));
        }
        url => url?,
    };
    let Some(file) = open(workspace, &url)? else {
        return Ok(Err(about(package, "vanished", "is no longer served")));
    };
    if let Some(difference) = replaced(package, file.size(), &file.sha256()?) {
        return Ok(Err(difference));
    }
    if !package.is_wheel() {
        return Ok(Ok(Verified::default()));
    }
    let read = || {
        let wheel = Wheel::open(Arc::new(file), None)?;
        let facts = wheel.facts(
            Strategy::Streaming,
            Detail::Exact,
            &KnownLibraries::default(),
        )?;
        let wanted = facts.libraries.iter().filter(|file| {
            !file.library.lacks_device_code && targets.iter().any(|target| !target.gpus.is_empty())
        });
        let is_enough = |coverage: &Coverage| {
            targets.iter().all(|target| {
                native::is_served(&package.name, coverage, target, &Knowledge::built_in())
            })
        };
        let coverage = wanted
            .map(|file| {
                Ok((
                    file.path.clone(),
                    wheel.with_library(&file.path, |image| device::scan(image, is_enough))?,
                ))
            })
            .collect::<Result<_>>()?;
        // Keeping it open keeps its download, so one whose Python files are all empty is let go.
        let has_code = facts.files.iter().any(|file| {
            file.path.ends_with(".py") && file.crc32 != 0 || facts::is_module_name(&file.path)
        });
        let code = if has_code {
            WheelCode::of(Arc::new(wheel)) as Arc<dyn Code>
        } else {
            Arc::new(NoCode)
        };
        Ok(Ok(Verified {
            facts: Arc::new(facts),
            coverage,
            code: Some(code),
        }))
    };
    read().map_err(|error: Error| error.context(&url))
}

fn prove(
    workspace: &Workspace,
    lock: &Lock,
    variant: &Variant,
    locked: &LockedTarget,
    verified: &[(&LockedPackage, Verified)],
) -> Result<Vec<Difference>> {
    let (knowledge, target) = (Knowledge::built_in(), &variant.target);
    let own: Vec<_> = verified
        .iter()
        .filter(|(package, _)| package.targets.contains(&locked.name))
        .collect();
    let prepare = |(package, read): &&(&LockedPackage, Verified)| {
        let declared = package
            .dependencies_for(locked)
            .filter(|dependency| !dependency.inferred);
        let requires: Vec<_> = declared
            .map(|dependency| Requirement::new(dependency.name.clone(), dependency.version.clone()))
            .collect();
        (
            Analysis::new(
                read.facts.clone(),
                (&package.name, &package.version, &requires),
                target,
                &knowledge,
                &lock.inputs.waiver,
            ),
            requires,
        )
    };
    let prepared: Vec<_> = own.iter().map(prepare).collect();
    let packages = own
        .iter()
        .zip(&prepared)
        .map(|((package, _), (analysis, requires))| native::Package {
            name: &package.name,
            version: &package.version,
            analysis: Some(analysis),
            requires,
            archive: None,
        });
    let packages: Vec<_> = packages.collect();
    let context = Context {
        target,
        knowledge: &knowledge,
        host: &Trusted::new(target),
        accelerator: native::choose_accelerator(&packages, target, &knowledge, |option| {
            option.cuda_in_words() == locked.cuda
        }),
        witnessed: &Witnessed::new(),
        bindings: &Bindings::default(),
        distrusted: None,
        is_given: false,
    };
    let for_imports = own
        .iter()
        .zip(&prepared)
        .map(|((package, read), (_, requires))| python::Package {
            name: package.name.clone(),
            version: package.version.clone(),
            requires: requires.clone(),
            uploaded: None,
            facts: read.facts.clone(),
            code: read.code.clone(),
        });
    let for_imports: Vec<_> = for_imports.collect();
    let scan = |id: PackageId, path: &str, _| {
        Ok(own[id].1.coverage.get(path).cloned().unwrap_or_default())
    };
    let outcome = native::verify(
        &packages,
        context,
        &native::Reader {
            scan: &scan,
            python: &|id| Ok(for_imports[id].clone()),
        },
    )?;
    let mut request = variant.manifest.request(target);
    let catalog = workspace.catalog_for(variant, &mut request)?;
    request
        .tolerated
        .extend(locked.findings.iter().filter_map(|finding| {
            if let Problem::Import(missing) = &finding.problem {
                Some(missing.want.clone())
            } else {
                None
            }
        }));
    let of_imports = imports::judge(&for_imports, request.policy(), Some(&catalog))?.findings;
    let failures = outcome
        .findings
        .iter()
        .chain(&of_imports)
        .filter(|finding| finding.severity == Severity::Failure);
    let broken = |finding: &Finding| {
        Difference::new(
            if of_imports.contains(finding) {
                "does-not-import"
            } else {
                "does-not-link"
            },
            Some(&finding.package.name),
            report::summary(finding),
            "stacklock lock --upgrade",
        )
    };
    Ok(failures.map(broken).collect())
}
