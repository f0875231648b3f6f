//! Runs the link check on the pinned files.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::files::{Pick, pick};
use super::subject::{Kind, Subject};
use crate::base::error::{Error, Result};
use crate::base::pep::{ExtraName, Metadata, PackageName, Requirement, Version};
use crate::base::sync::parallel_map;
use crate::check::native::{self, Bindings, Context, Witnessed};
use crate::check::{Releases, Report, imports, python};
use crate::formats::foreign::Pinned;
use crate::model::finding::{Finding, Severity};
use crate::model::imports::Starts;
use crate::model::release::Candidate;
use crate::model::source::unknown_version;
use crate::model::target::Target;
use crate::ops::workspace::Workspace;
use crate::solve::{Catalog, Request};
use crate::sources::index::Filter;
use crate::sources::installed::SEEDED;
use crate::stack::{Analysis, PackageId, Trusted};

pub struct Audit {
    /// `outcome` refers to them by position.
    pub packages: Vec<Audited>,
    /// Those of which the target can install no file.
    pub uninstallable: Vec<(PackageName, Version)>,
    pub cuda: String,
    pub outcome: Report,
    /// Where the walk over its imports began.
    pub starts: Starts,
}

pub struct Audited {
    pub name: PackageName,
    pub version: Version,
    pub extras: Vec<ExtraName>,
    pub requires: Vec<Requirement>,
    /// Absent if it is built at install time.
    pub wheel: Option<(Arc<Candidate>, Arc<Metadata>)>,
    archive: Option<Arc<Candidate>>,
    analysis: Option<Arc<Analysis>>,
}

impl Audited {
    fn for_imports(&self, catalog: &dyn Catalog) -> Result<python::Package> {
        let file = self
            .wheel
            .as_ref()
            .map(|(wheel, _)| wheel)
            .or(self.archive.as_ref());
        let code = file.map(|file| catalog.code(file)).transpose()?.flatten();
        let facts = match &self.archive {
            Some(archive) if code.is_some() => catalog.outline(archive)?,
            _ => self
                .analysis
                .as_ref()
                .map(|wheel| wheel.facts().clone())
                .unwrap_or_default(),
        };
        Ok(python::Package {
            name: self.name.clone(),
            version: self.version.clone(),
            requires: self.requires.clone(),
            uploaded: file.and_then(|file| file.file.uploaded),
            facts,
            code,
        })
    }
}

impl Audit {
    pub fn findings(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.outcome
            .findings
            .iter()
            .filter(move |finding| finding.severity == severity)
    }
}

pub fn audit(
    workspace: &Workspace,
    subject: &Subject,
    target: &Target,
    pins: &[Pinned],
) -> Result<Audit> {
    let mut request = workspace.manifest.request(target);
    request.requirements.clear();
    let catalog = workspace.catalog(&mut request)?;
    let filter = Filter {
        tags: target.tags()?,
        python: target.python.version(),
    };
    let read = |pinned: &Pinned| {
        let (name, version) = (
            pinned.name.clone(),
            pinned.version.clone().unwrap_or(unknown_version()),
        );
        let mut package = Audited {
            name,
            version,
            extras: pinned.extras.clone(),
            requires: Vec::new(),
            wheel: None,
            archive: None,
            analysis: None,
        };
        match pick(workspace, &catalog, &filter, pinned)? {
            Pick::Nothing => return Ok(Err((package.name, package.version))),
            // A torch that is yet to be built may define anything. Any other such package is taken to have no library.
            Pick::Built(_) if request.knowledge.projects.is_provider(pinned.name.as_str()) => {}
            Pick::Built(archive) => {
                package.archive = archive;
                let release = (&package.name, &package.version, &[][..]);
                package.analysis = Some(Arc::new(Analysis::new(
                    Arc::default(),
                    release,
                    target,
                    &request.knowledge,
                    &[],
                )));
            }
            Pick::Wheel(wheel) => {
                let metadata = catalog
                    .metadata(&wheel)?
                    .map_err(|cause| Error::malformed(cause).context(&wheel.file.filename))?;
                (package.version, package.analysis) =
                    (wheel.version.clone(), Some(catalog.analysis(&wheel)?));
                package.wheel = Some((wheel, metadata));
            }
        }
        Ok(Ok(package))
    };
    let (mut packages, mut uninstallable) = (Vec::new(), Vec::new());
    for package in parallel_map(pins, 24, read)? {
        match package {
            Ok(package) => packages.push(package),
            Err(pin) => uninstallable.push(pin),
        }
    }
    packages.sort_by(|a, b| a.name.cmp(&b.name));
    if let Some([twice, _]) = packages.array_windows().find(|[a, b]| a.name == b.name) {
        return Err(Error::input(format!(
            "{} gives two builds of {} for this selection",
            subject.path.display(),
            twice.name
        ))
        .with_hint("choose extras and groups that do not conflict"));
    }
    if !uninstallable.is_empty() {
        return Ok(Audit {
            packages,
            uninstallable,
            cuda: "none".to_owned(),
            outcome: Report::default(),
            starts: request.imports,
        });
    }
    fill_in_requirements(&mut packages, target)?;
    let names: BTreeSet<PackageName> = packages
        .iter()
        .map(|package| package.name.clone())
        .collect();
    for package in &mut packages {
        // A lock lacks a dependency only if its author has excluded it. A list may simply be partial.
        let mut absent = package
            .requires
            .extract_if(.., |wanted| !names.contains(&wanted.name))
            .collect::<Vec<_>>()
            .into_iter();
        if let Some(wanted) = absent.find(|wanted| {
            subject.kind == Kind::Requirements && !SEEDED.contains(&wanted.name.as_str())
        }) {
            return Err(Error::input(format!(
                "{} does not pin {}, which {} needs",
                subject.path.display(),
                wanted.name,
                package.name
            ))
            .with_hint(
                "audit the output of `uv pip compile` or `pip freeze`, which pin everything",
            ));
        }
    }
    let (cuda, mut outcome) = verify(&packages, &request, &catalog)?;
    // A list of pins does not tell which of them were asked for.
    if subject.kind == Kind::Requirements || request.imports.packages.is_empty() {
        request.imports.packages = Starts::leaves(
            packages
                .iter()
                .map(|package| (&package.name, &package.requires[..])),
        );
    }
    request.imports.sources = workspace.own_sources();
    let for_imports: Vec<_> = packages
        .iter()
        .map(|package| package.for_imports(&catalog))
        .collect::<Result<_>>()?;
    outcome
        .findings
        .extend(imports::judge(&for_imports, request.policy(), Some(&catalog))?.of_a_given_stack());
    Ok(Audit {
        packages,
        uninstallable,
        cuda,
        outcome,
        starts: request.imports,
    })
}

/// One package's requirement can turn another's extra on, and so add to its requirements.
fn fill_in_requirements(packages: &mut [Audited], target: &Target) -> Result<()> {
    let markers = target.markers()?;
    let places: BTreeMap<PackageName, usize> = packages
        .iter()
        .map(|package| package.name.clone())
        .zip(0..)
        .collect();
    let mut open: Vec<usize> = (0..packages.len()).collect();
    while let Some(at) = open.pop() {
        let Audited {
            name,
            extras,
            wheel,
            ..
        } = &packages[at];
        let declared = wheel.iter().flat_map(|(_, metadata)| &metadata.requires);
        let is_on = |wanted: &&Requirement| {
            [None]
                .into_iter()
                .chain(extras.iter().map(Some))
                .any(|extra| wanted.applies(&markers, extra))
        };
        let (name, requires): (_, Vec<Requirement>) =
            (name.clone(), declared.filter(is_on).cloned().collect());
        for (other, extra) in requires.iter().flat_map(Requirement::parts) {
            if let Some((&other, extra)) = places
                .get(&other)
                .zip(extra)
                .filter(|(other, extra)| !packages[**other].extras.contains(extra))
            {
                packages[other].extras.push(extra);
                open.push(other);
            }
        }
        packages[at].requires = requires
            .into_iter()
            .filter(|wanted| wanted.name != name)
            .collect();
    }
    Ok(())
}

fn verify(
    packages: &[Audited],
    Request {
        target, knowledge, ..
    }: &Request,
    catalog: &dyn Catalog,
) -> Result<(String, Report)> {
    let for_link: Vec<_> = packages
        .iter()
        .map(|package| native::Package {
            name: &package.name,
            version: &package.version,
            analysis: package.analysis.as_deref(),
            requires: &package.requires,
            archive: package.wheel.is_none().then_some("its source"),
        })
        .collect();
    let accelerator = native::choose_accelerator(&for_link, target, knowledge, |_| true);
    let context = Context {
        target,
        knowledge,
        host: &Trusted::new(target),
        accelerator,
        witnessed: &Witnessed::new(),
        bindings: &Bindings::default(),
        distrusted: None,
        is_given: true,
    };
    let scan = |id: PackageId, path: &str, certainty| {
        packages[id.0]
            .wheel
            .as_ref()
            .map_or(Ok(Default::default()), |(wheel, _)| {
                catalog.coverage(wheel, path, certainty)
            })
    };
    Ok((
        accelerator.cuda_in_words(),
        native::verify(
            &for_link,
            context,
            &native::Reader {
                scan: &scan,
                python: &|id| packages[id.0].for_imports(catalog),
            },
        )?,
    ))
}
