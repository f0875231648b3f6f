//! A CycloneDX 1.6 bill of materials. Beside the packages, it has what they link to and what the host must supply.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::formats::lock::{LockedPackage, LockedTarget, Selected};
use crate::model::source::PackageSource;

const RESERVED_IN_PURL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');
const STACK: &str = "stack";

/// It has no time or serial number, so that one lock gives one document.
pub fn render(Selected { lock, target }: &Selected) -> String {
    let required = target
        .host_libraries
        .iter()
        .map(|soname| host_library(soname, "required"));
    let optional = target
        .optional_host_libraries
        .iter()
        .filter(|soname| !target.host_libraries.contains(soname));
    let hosts: Vec<Value> = required
        .chain(optional.map(|soname| host_library(soname, "optional")))
        .collect();
    let requested = lock
        .requested(target)
        .into_iter()
        .map(|package| json!(reference(package)));
    let of_stack: Vec<Value> = requested
        .chain(hosts.iter().map(|library| library["bom-ref"].clone()))
        .collect();
    let edges = |package: &LockedPackage| {
        let names = package
            .dependencies_for(target)
            .map(|dependency| &dependency.name)
            .chain(&package.links);
        let others = names
            .filter_map(|name| lock.package(target, name))
            .map(reference);
        json!({ "ref": reference(package), "dependsOn": others.collect::<std::collections::BTreeSet<_>>() })
    };
    let dependencies: Vec<Value> = [json!({ "ref": STACK, "dependsOn": of_stack })]
        .into_iter()
        .chain(lock.packages.iter().map(edges))
        .collect();
    let document = json!({
        "bomFormat": "CycloneDX",
        "specVersion": "1.6",
        "version": 1,
        "metadata": {
            "tools": { "components": [{ "type": "application", "name": "stacklock" }] },
            "component": { "type": "application", "bom-ref": STACK, "name": target.name, "properties": machine(target) },
        },
        "components": lock.packages.iter().map(|package| component(package, target)).chain(hosts).collect::<Vec<_>>(),
        "dependencies": dependencies,
    });
    format!("{document:#}\n")
}

fn reference(package: &LockedPackage) -> String {
    format!("package:{}", package.name)
}

fn property(name: &str, value: impl ToString) -> Value {
    json!({ "name": format!("stacklock:{name}"), "value": value.to_string() })
}

fn machine(target: &LockedTarget) -> Vec<Value> {
    let always = [
        property("python", target.python),
        property("platform", target.platform),
        property("cuda", &target.cuda),
        property("glibc", &target.glibc),
    ];
    let sometimes = [
        target.rocm.map(|rocm| property("rocm", rocm)),
        target.driver.map(|driver| property("driver", driver)),
    ];
    always
        .into_iter()
        .chain(sometimes.into_iter().flatten())
        .collect()
}

fn host_library(soname: &str, scope: &str) -> Value {
    let properties = [property("supplied-by", "host")];
    json!({ "type": "library", "bom-ref": format!("host:{soname}"), "name": soname, "scope": scope, "properties": properties })
}

fn component(package: &LockedPackage, target: &LockedTarget) -> Value {
    let inferred = package
        .dependencies_for(target)
        .filter(|dependency| dependency.inferred);
    let links = package.links.iter().map(|name| property("links", name));
    let properties = links.chain(inferred.map(|dependency| property("inferred", &dependency.name)));
    let origin = package.source.as_ref().map_or_else(
        || property("filename", &package.filename),
        |source| property("source", source),
    );
    let properties: Vec<Value> = [origin].into_iter().chain(properties).collect();
    let mut component = json!({
        "type": "library",
        "bom-ref": reference(package),
        "name": package.name,
        "version": package.version,
        "properties": properties,
    });
    if package.source.as_ref().is_none_or(PackageSource::is_base) {
        let version = package.version.to_string();
        component["purl"] = format!(
            "pkg:pypi/{}@{}",
            package.name,
            utf8_percent_encode(&version, RESERVED_IN_PURL)
        )
        .into();
    }
    if package.is_file() {
        component["hashes"] = json!([{ "alg": "SHA-256", "content": package.sha256 }]);
    }
    component
}
