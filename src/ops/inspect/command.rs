//! `stacklock inspect`

use std::path::Path;
use std::sync::Arc;

use super::read::{self, Options};
use crate::base::error::{Error, Result};
use crate::base::pep::Requirement;
use crate::base::text;
use crate::check::Releases;
use crate::console::Ui;
use crate::model::address::Address;
use crate::model::facts::is_library_name;
use crate::model::location::Location;
use crate::model::target::Target;
use crate::model::waiver::FilePattern;
use crate::ops::target::TargetOverrides;
use crate::ops::workspace::{Settings, Workspace};
use crate::report;
use crate::solve::Request;
use crate::sources::net::{Listed, RemoteFile};

pub struct InspectOptions {
    /// A path, a URL or a requirement.
    pub subject: String,
    pub symbol: Option<String>,
    pub member: Option<FilePattern>,
    pub lists_architectures: bool,
    pub checks_embedded_ptx: bool,
    pub as_json: bool,
    pub target: Option<String>,
    pub overrides: TargetOverrides,
}

/// Says whether what was asked for is there, and its PTX has no fault.
pub fn inspect(ui: Ui, settings: &Settings, options: &InspectOptions) -> Result<bool> {
    let (workspace, target, url) = if names_a_file(&options.subject) {
        let (workspace, target) = options.overrides.open_without_project(settings)?;
        let url = address_of_file(&workspace, &options.subject)?;
        (workspace, target, url)
    } else {
        let (workspace, target) = options
            .overrides
            .open(options.target.as_deref(), settings)?;
        let url = address_of_best_wheel(
            &workspace,
            &target,
            options.subject.parse().map_err(Error::input)?,
        )?;
        (workspace, target, url)
    };
    let name = percent_encoding::percent_decode_str(text::file_name(url.expose().path()))
        .decode_utf8_lossy();
    let name = text::printable(&name);
    let file = RemoteFile::open(
        &workspace.store.client,
        &url,
        Listed::default(),
        workspace.store.cache.root(),
    )?;
    let to_read = Options {
        target,
        symbols: options.symbol.clone(),
        member: options.member.clone(),
        gpu: options.lists_architectures,
        embedded_ptx: options.checks_embedded_ptx,
    };
    let inspection = ui.with_progress("Reading", &workspace.store, None, || {
        read::read(&name, Arc::new(file), &to_read)
    });
    let inspection = inspection.map_err(|error| error.context(&url))?;

    let has_symbol = inspection
        .libraries
        .iter()
        .any(|library| !library.exports.is_empty() || !library.imports.is_empty());
    match &options.symbol {
        _ if options.as_json => ui.json(&inspection)?,
        Some(part) if !has_symbol => ui.status(&report::inspect::no_symbol(&name, part)),
        Some(_) => ui.result(&report::inspect::matching_symbols(
            &inspection,
            ui.is_verbose,
        ))?,
        None => ui.result(&report::inspect::overview(&inspection, ui.is_verbose))?,
    }
    if options.symbol.is_some() {
        return Ok(has_symbol);
    }
    let has_member =
        options.member.is_none() || !inspection.libraries.is_empty() || !inspection.ptx.is_empty();
    Ok(has_member && inspection.ptx.iter().all(|file| file.report.is_sound()))
}

fn names_a_file(subject: &str) -> bool {
    Path::new(subject).is_file()
        || subject.contains('/')
        || subject.ends_with(".whl")
        || subject.ends_with(".ptx")
        || is_library_name(subject)
}

fn address_of_file(workspace: &Workspace, written: &str) -> Result<Address> {
    let location: Location = written.parse().map_err(Error::input)?;
    let url = location.address(Path::new("."))?;
    if let Some(credentials) = location.credentials {
        workspace.store.client.add_credentials(&url, credentials);
    }
    Ok(url)
}

fn address_of_best_wheel(
    workspace: &Workspace,
    target: &Target,
    wanted: Requirement,
) -> Result<Address> {
    let mut request = Request {
        requirements: vec![wanted],
        ..workspace.manifest.request(target)
    };
    let catalog = workspace.catalog(&mut request)?;
    let wanted = &request.requirements[0];
    let listing = catalog.listing(&wanted.name)?;
    let wheels = listing
        .fitting(&wanted.specifier)
        .filter(|at| listing.candidates[*at].file.is_wheel());
    match request.preferences.best(&listing, wheels, target) {
        Some(best) => listing.candidates[best].file.address(),
        None => Err(report::no_wheel(wanted, &listing, target)),
    }
}
