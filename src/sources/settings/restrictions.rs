//! The settings with which people guard against bad uploads: cut-off dates, and bans on builds or on wheels.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName};
use crate::formats::manifest::{Cutoff, CutoffOrNone, Manifest};
use crate::model::address::Address;
use crate::model::release::Exclusion;

/// A value, with the file or variable that sets it.
#[derive(Debug, Clone)]
pub struct Setting<T> {
    pub value: T,
    pub origin: String,
}

/// Which files may be installed, by uv's settings, pip's and the manifest's together.
///
/// As in uv, the first place that sets a key wins, and a setting for one package outranks one for all. With
/// `no-build = true` and `no-binary-package = ["a"]`, `a` is built and nothing else is.
#[derive(Debug, Clone, Default)]
pub struct Restrictions {
    cutoff: Option<Setting<CutoffOrNone>>,
    /// The manifest's own `exclude-newer`, which holds beside the installer's.
    manifest_cutoff: Option<Cutoff>,
    cutoffs_by_package: BTreeMap<PackageName, Setting<CutoffOrNone>>,
    cutoffs_by_index: Vec<(Address, Setting<CutoffOrNone>)>,
    no_build: Ban,
    no_binary: Ban,
}

#[derive(Debug, Clone, Default)]
struct Ban {
    on_all: Option<Setting<bool>>,
    /// Each with its origin.
    on_packages: BTreeMap<PackageName, String>,
}

/// The keys as uv's files have them.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub struct Keys {
    pub exclude_newer: Option<toml::Value>,
    pub exclude_newer_package: BTreeMap<PackageName, toml::Value>,
    pub no_build: Option<bool>,
    pub no_build_package: Vec<String>,
    pub no_binary: Option<bool>,
    pub no_binary_package: Vec<String>,
}

/// The restrictions on one package's files from one index.
#[derive(Default)]
pub struct FileRules {
    cutoff: Option<Setting<Timestamp>>,
    /// The setting under which a file must show its upload time.
    needs_date: Option<String>,
    no_build: Option<String>,
    no_binary: Option<String>,
}

impl Restrictions {
    /// Takes what no earlier place has set.
    pub(super) fn add(&mut self, keys: Keys, origin: &str) -> Result<()> {
        if let Some(written) = &keys.exclude_newer {
            let cutoff = cutoff_setting(written, "exclude-newer", origin)?;
            self.cutoff.get_or_insert(cutoff);
        }
        for (package, written) in &keys.exclude_newer_package {
            let cutoff = cutoff_setting(written, "exclude-newer-package", origin)?;
            self.cutoffs_by_package
                .entry(package.clone())
                .or_insert(cutoff);
        }
        self.no_build
            .add(keys.no_build, &keys.no_build_package, "no-build", origin)?;
        self.no_binary
            .add(keys.no_binary, &keys.no_binary_package, "no-binary", origin)
    }

    pub(super) fn add_for_index(
        &mut self,
        index: Address,
        written: &toml::Value,
        origin: &str,
    ) -> Result<()> {
        self.cutoffs_by_index
            .push((index, cutoff_setting(written, "exclude-newer", origin)?));
        Ok(())
    }

    /// No setting of the installer's lifts one of the manifest's bans.
    pub fn with_manifest(mut self, manifest: &Manifest) -> Self {
        let resolve = &manifest.resolve;
        let file = manifest.file_name();
        self.manifest_cutoff = resolve.exclude_newer.clone();
        for (package, cutoff) in &resolve.exclude_newer_package {
            let setting = Setting {
                value: cutoff.clone(),
                origin: named("exclude-newer-package", file),
            };
            self.cutoffs_by_package.insert(package.clone(), setting);
        }
        self.no_build.impose(
            resolve.no_build,
            resolve.no_build_package.iter(),
            "no-build",
            file,
        );
        self.no_binary.impose(
            resolve.no_binary,
            resolve.no_binary_package.iter(),
            "no-binary",
            file,
        );
        self
    }

    pub fn is_empty(&self) -> bool {
        self.cutoff.is_none()
            && self.manifest_cutoff.is_none()
            && self.cutoffs_by_package.is_empty()
            && self.cutoffs_by_index.is_empty()
            && self.no_build.is_empty()
            && self.no_binary.is_empty()
    }

    /// As in uv, a flat index and a file that the manifest names need no upload times.
    pub fn for_files(
        &self,
        package: &PackageName,
        index: Option<&Address>,
        is_flat: bool,
    ) -> FileRules {
        let mut rules = FileRules {
            no_build: self.no_build.on(package, &self.no_binary),
            no_binary: self.no_binary.on(package, &self.no_build),
            ..FileRules::default()
        };
        let of_index = self
            .cutoffs_by_index
            .iter()
            .find(|(place, _)| index.is_some_and(|it| it.is_same_place(place)));
        let specific = self
            .cutoffs_by_package
            .get(package)
            .or(of_index.map(|(_, setting)| setting));
        if let Some(setting) = specific.or(self.cutoff.as_ref()) {
            rules.cutoff = setting.instant();
            if rules.cutoff.is_some() && !is_flat {
                rules.needs_date = Some(setting.origin.clone());
            }
        }
        if specific.is_none() {
            rules.cutoff = earlier(rules.cutoff, self.manifest_setting());
        }
        rules
    }

    /// Whether every solve of this manifest has kept to the package's cut-off, whatever else was set then.
    pub fn is_cutoff_in_manifest(&self, package: &PackageName) -> bool {
        let installers = self
            .cutoff
            .as_ref()
            .and_then(|setting| setting.value.0.as_ref());
        !self.cutoffs_by_package.contains_key(package)
            && installers.is_some()
            && installers == self.manifest_cutoff.as_ref()
    }

    /// The setting that forbids building a repository, an archive or a folder. As in uv, the user's own code is always built.
    pub fn ban_on_building(&self, package: &PackageName, is_own_code: bool) -> Option<String> {
        if is_own_code {
            None
        } else {
            self.no_build.on(package, &self.no_binary)
        }
    }

    /// The flags that hold uv to these restrictions when it chooses build tools.
    pub fn uv_flags(&self, has_upload_times: bool) -> Vec<String> {
        let mut flags = self.format_flags();
        if let Some(cutoff) = self.general_cutoff(has_upload_times) {
            flags.push(format!("--exclude-newer={}", cutoff.value));
        }
        for (package, setting) in &self.cutoffs_by_package {
            let instant = setting
                .instant()
                .map_or("false".to_owned(), |it| it.value.to_string());
            flags.push(format!("--exclude-newer-package={package}={instant}"));
        }
        flags
    }

    /// The same for pip, which has one cut-off for all packages, and that only from version 26.
    pub fn pip_flags(&self, has_upload_times: bool) -> Vec<String> {
        let mut flags = self.format_flags();
        let by_package = self.cutoffs_by_package.values().map(Setting::instant);
        if let Some(cutoff) = by_package.fold(self.general_cutoff(has_upload_times), earlier) {
            flags.push(format!(
                "--uploaded-prior-to={}",
                cutoff.value.strftime("%FT%TZ")
            ));
        }
        flags
    }

    /// The manifest's cut-off is documented to pass over an index that has no upload times.
    fn general_cutoff(&self, has_upload_times: bool) -> Option<Setting<Timestamp>> {
        let installers = self.cutoff.as_ref().and_then(Setting::instant);
        if has_upload_times {
            earlier(installers, self.manifest_setting())
        } else {
            installers
        }
    }

    fn manifest_setting(&self) -> Option<Setting<Timestamp>> {
        let cutoff = self.manifest_cutoff.as_ref()?;
        Some(Setting {
            value: cutoff.instant,
            origin: "`exclude-newer`".to_owned(),
        })
    }

    /// Later flags outrank earlier ones, so those for all packages go first.
    fn format_flags(&self) -> Vec<String> {
        let bans = [
            ("--only-binary", &self.no_build),
            ("--no-binary", &self.no_binary),
        ];
        let mut flags = Vec::new();
        for (flag, ban) in bans {
            if ban.origin_for_all().is_some() {
                flags.push(format!("{flag}=:all:"));
            }
        }
        for (flag, ban) in bans {
            flags.extend(
                ban.on_packages
                    .keys()
                    .map(|package| format!("{flag}={package}")),
            );
        }
        flags
    }
}

impl Ban {
    fn add(
        &mut self,
        on_all: Option<bool>,
        packages: &[String],
        key: &str,
        origin: &str,
    ) -> Result<()> {
        if let Some(value) = on_all {
            self.on_all.get_or_insert(Setting {
                value,
                origin: named(key, origin),
            });
        }
        for package in packages {
            self.on_packages
                .entry(package_name(package, origin)?)
                .or_insert(named(&format!("{key}-package"), origin));
        }
        Ok(())
    }

    fn impose<'a>(
        &mut self,
        on_all: bool,
        packages: impl Iterator<Item = &'a PackageName>,
        key: &str,
        file: &str,
    ) {
        if on_all {
            self.on_all = Some(Setting {
                value: true,
                origin: named(key, file),
            });
        }
        self.on_packages.extend(
            packages.map(|package| (package.clone(), named(&format!("{key}-package"), file))),
        );
    }

    fn is_empty(&self) -> bool {
        self.origin_for_all().is_none() && self.on_packages.is_empty()
    }

    fn origin_for_all(&self) -> Option<&String> {
        self.on_all
            .as_ref()
            .filter(|setting| setting.value)
            .map(|setting| &setting.origin)
    }

    /// The setting that bans it. Naming a package in the `opposite` ban lifts a ban on all.
    fn on(&self, package: &PackageName, opposite: &Self) -> Option<String> {
        if let Some(origin) = self.on_packages.get(package) {
            return Some(origin.clone());
        }
        if opposite.on_packages.contains_key(package) {
            None
        } else {
            self.origin_for_all().cloned()
        }
    }
}

impl Setting<CutoffOrNone> {
    fn instant(&self) -> Option<Setting<Timestamp>> {
        Some(Setting {
            value: self.value.0.as_ref()?.instant,
            origin: self.origin.clone(),
        })
    }
}

impl FileRules {
    /// Why a file may not be installed. `uploaded` is in microseconds since 1970.
    pub fn objection(&self, is_wheel: bool, uploaded: Option<i64>) -> Option<Exclusion> {
        let ban = if is_wheel {
            &self.no_binary
        } else {
            &self.no_build
        };
        match (uploaded, &self.cutoff) {
            (Some(uploaded), Some(cutoff)) if uploaded >= cutoff.value.as_microsecond() => {
                Some(Exclusion::TooNew(cutoff.origin.clone()))
            }
            _ if ban.is_some() => ban.clone().map(Exclusion::Banned),
            (None, _) => self.needs_date.clone().map(Exclusion::Undated),
            (Some(_), _) => None,
        }
    }
}

fn earlier(
    a: Option<Setting<Timestamp>>,
    b: Option<Setting<Timestamp>>,
) -> Option<Setting<Timestamp>> {
    a.into_iter().chain(b).min_by_key(|setting| setting.value)
}

/// How messages name a setting. A variable's name says all.
fn named(key: &str, origin: &str) -> String {
    let is_variable = origin.starts_with("UV_") || origin.starts_with("PIP_");
    if is_variable {
        origin.to_owned()
    } else {
        format!("`{key}` in {origin}")
    }
}

fn cutoff_setting(written: &toml::Value, key: &str, origin: &str) -> Result<Setting<CutoffOrNone>> {
    let text = written
        .as_str()
        .map_or_else(|| written.to_string(), str::to_owned);
    let origin = named(key, origin);
    let value = text
        .parse()
        .map_err(|cause| Error::input(cause).context(&origin))?;
    Ok(Setting { value, origin })
}

fn package_name(written: &str, origin: &str) -> Result<PackageName> {
    pep::package_name(written).map_err(|cause| Error::input(cause).context(origin))
}
