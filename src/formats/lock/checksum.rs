//! The checksums that show a hand edit or a bad merge. They cover values and not their layout, so line endings and
//! formatters do not matter.
//!
//! Each entry has its own, so that two branches which upgrade unrelated packages change different lines, and merge.
//! A package's checksum also covers what was true of its surroundings when it was checked. If one branch upgrades
//! torch and another adds a kernel for the old torch, git sees no conflict, but the kernel's checksum no longer fits.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::base::hash;

/// A checksum guards against accidents, not attackers, so it can be short.
const DIGITS: usize = 16;
/// The tables of `[inputs]` that branches add to independently. The packages themselves are held against them.
const MERGING_INPUTS: [&str; 7] = [
    "packages",
    "extras",
    "groups",
    "sources",
    "constraints",
    "overrides",
    "derived",
];

/// The checksums that a lock's entries should have, in their order.
pub struct Checksums {
    pub targets: Vec<String>,
    pub packages: Vec<String>,
}

impl Checksums {
    pub fn of(lock: &Value) -> Self {
        let mut by_name: BTreeMap<&str, Vec<&Value>> = BTreeMap::new();
        for package in items(&lock["package"]) {
            by_name
                .entry(package["name"].as_str().unwrap_or_default())
                .or_default()
                .push(package);
        }
        Self {
            targets: items(&lock["target"])
                .map(|target| of_target(lock, target, &by_name))
                .collect(),
            packages: items(&lock["package"])
                .map(|package| of_package(lock, package, &by_name))
                .collect(),
        }
    }
}

pub fn of_all_but_checksum(lock: &Value) -> String {
    digest(without(lock, &["checksum"]))
}

/// Covers the machine and the settings that it was solved with. What is about one package counts for that package.
fn of_target(lock: &Value, target: &Value, packages: &BTreeMap<&str, Vec<&Value>>) -> String {
    let mut own = without(target, &["checksum", "finding"]);
    for kind in ["extras", "groups"] {
        for part in own[kind]
            .as_object_mut()
            .into_iter()
            .flat_map(|parts| parts.values_mut())
        {
            *part = without(part, &["packages"]);
        }
    }
    let is_about_a_package = |finding: &Value| {
        let name = finding["package"]["name"].as_str().unwrap_or_default();
        packages
            .get(name)
            .into_iter()
            .flatten()
            .any(|package| is_for(package, target))
    };
    let other_findings: Vec<&Value> = items(&target["finding"])
        .filter(|finding| !is_about_a_package(finding))
        .collect();
    short_digest(json!([
        own,
        other_findings,
        without(&lock["inputs"], &MERGING_INPUTS)
    ]))
}

/// Covers the entry, its findings, the files that it links to, and which extras and groups bring it and its dependencies.
fn of_package(lock: &Value, package: &Value, packages: &BTreeMap<&str, Vec<&Value>>) -> String {
    let mut covered = vec![without(package, &["checksum"])];
    for target in items(&lock["target"]).filter(|target| is_for(package, target)) {
        let findings = items(&target["finding"])
            .filter(|finding| finding["package"]["name"] == package["name"]);
        covered.extend(findings.cloned());
        for name in items(&package["links"]).filter_map(Value::as_str) {
            for linked in packages
                .get(name)
                .into_iter()
                .flatten()
                .filter(|linked| is_for(linked, target))
            {
                covered.push(json!([
                    linked["version"],
                    linked["sha256"],
                    linked["source"]
                ]));
            }
        }
        for entry in [package].into_iter().chain(items(&package["dependencies"])) {
            covered.push(json!(parts_with(target, &entry["name"])));
        }
    }
    short_digest(Value::Array(covered))
}

fn parts_with(target: &Value, package: &Value) -> Vec<String> {
    let mut found = Vec::new();
    for kind in ["extras", "groups"] {
        for (name, part) in target[kind].as_object().into_iter().flatten() {
            if items(&part["packages"]).any(|listed| listed == package) {
                found.push(format!("{kind}.{name}"));
            }
        }
    }
    found.sort();
    found
}

fn is_for(package: &Value, target: &Value) -> bool {
    items(&package["targets"]).any(|name| *name == target["name"])
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn without(table: &Value, keys: &[&str]) -> Value {
    let kept = table
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !keys.contains(&key.as_str()));
    Value::Object(
        kept.map(|(key, value)| (key.clone(), value.clone()))
            .collect(),
    )
}

fn digest(mut value: Value) -> String {
    value.sort_all_objects();
    hash::sha256(value.to_string().as_bytes())
}

fn short_digest(value: Value) -> String {
    digest(value)[..DIGITS].to_owned()
}
