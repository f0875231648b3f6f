//! The stack of an installed environment, on this machine.

use std::rc::Rc;
use std::sync::Arc;

use tracing::info_span;

use crate::base::error::Result;
use crate::base::pep::{Metadata, Requirement};
use crate::base::sync::parallel_map;
use crate::extract::device;
use crate::extract::elf::Plain;
use crate::model::accelerator::Accelerator;
use crate::model::target::Target;
use crate::solve::Request;
use crate::sources::installed::{Distribution, Environment, Machine, RecordEntry, read_facts};
use crate::sources::net::LocalFile;
use crate::stack::{
    Analysis, FilesAtHand, Package, Preloads, Source, Stack, likeliest_accelerator, turn_on_extras,
};

/// `records` are those of the environment's distributions.
pub fn of_environment(
    environment: &Environment,
    records: &[Vec<RecordEntry>],
    request: &Request,
) -> Result<Stack> {
    let _span = info_span!("read").entered();
    let installed: Vec<_> = environment.distributions.iter().zip(records).collect();
    let mut packages = parallel_map(&installed, cores(), |(distribution, record)| {
        package(environment, distribution, record, request)
    })?;
    turn_on_extras(
        &mut packages,
        &request.requirements,
        &request.target.markers()?,
    );

    // What is installed tells the accelerator, whether or not this machine can run it.
    let any_machine = Target {
        driver: None,
        gpus: Vec::new(),
        ..request.target.clone()
    };
    let options = Accelerator::options(&any_machine);
    let accelerator = likeliest_accelerator(
        &packages,
        &options,
        &any_machine,
        &request.knowledge.projects,
    );

    let hook = environment.preload_hook();
    let libraries = packages
        .iter()
        .flat_map(|package| &package.analysis)
        .flat_map(|wheel| &wheel.facts().libraries);
    let preloaded = libraries
        .map(|file| &file.path)
        .filter(|path| hook.contains(*path))
        .cloned()
        .collect();
    Ok(Stack {
        packages,
        accelerator,
        host: Rc::new(Machine::new(environment, request.target.arch)),
        preloads: Preloads::Only(preloaded),
    })
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from)
}

fn package(
    environment: &Environment,
    installed: &Distribution,
    record: &[RecordEntry],
    request: &Request,
) -> Result<Package> {
    let Request {
        target,
        knowledge,
        waivers,
        ..
    } = request;
    let Metadata {
        name,
        version,
        extras,
        requires,
        ..
    } = &installed.metadata;
    let site = environment.site_packages.clone();
    let facts = read_facts(
        &site,
        &installed.libraries(&site, record, &environment.python.series()),
    )?;
    let markers = target.markers()?;
    let files = FilesAtHand {
        outline: Arc::new(installed.outline(record, &facts.libraries)),
        code: installed.code(record),
        scan_device_code: Box::new(move |path, is_enough| {
            device::scan(&mut Plain(&LocalFile::open(&site.join(path))?), is_enough)
        }),
    };
    let mut package = Package {
        name: name.clone(),
        version: version.clone(),
        // Nothing records which extras were asked for, so any of them may be why two packages are there.
        extras: Vec::new(),
        requires: requires
            .iter()
            .filter(|wanted| wanted.applies_under(&markers, extras))
            .cloned()
            .collect(),
        analysis: None,
        source: Source::AtHand(Arc::new(files)),
        built_from: None,
    };
    // A torch that is developed in place may have its libraries anywhere.
    let is_unknown = facts.libraries.is_empty()
        && knowledge.projects.is_framework(name.as_str())
        && (record.is_empty() || installed.is_editable());
    if !is_unknown {
        let always: Vec<Requirement> = package.firm_requirements(&markers).cloned().collect();
        let analysis = Analysis::new(
            Arc::new(facts),
            (name, version, &always),
            target,
            knowledge,
            waivers,
        );
        package.analysis = Some(Arc::new(analysis));
    }
    Ok(package)
}
