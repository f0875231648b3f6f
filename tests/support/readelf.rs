//! One library's facts as lines, from `readelf` and from `stacklock inspect --json --symbol ""`.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

pub fn facts(path: &Path) -> Vec<String> {
    let print = |flag| {
        String::from_utf8(
            Command::new("readelf")
                .args(["-W", flag])
                .arg(path)
                .output()
                .unwrap()
                .stdout,
        )
        .unwrap()
    };
    let mut lines = Vec::new();
    for entry in print("--dynamic").lines() {
        let Some((tag, value)) = entry
            .split_once('(')
            .and_then(|(_, rest)| rest.split_once(')'))
        else {
            continue;
        };
        if let ("NEEDED" | "SONAME" | "RPATH" | "RUNPATH", Some((_, list))) =
            (tag, value.split_once('['))
        {
            let items = list
                .trim_end_matches(']')
                .split(':')
                .filter(|item| !item.is_empty());
            lines.extend(items.map(|item| format!("{tag} {item}")));
        }
    }
    for symbol in print("--dyn-syms")
        .replace("<OS specific>: 10", "UNIQUE")
        .replace("[VARIANT_PCS]", "")
        .lines()
    {
        lines.extend(match symbol.split_whitespace().collect::<Vec<_>>()[..] {
            [
                _,
                _,
                _,
                _,
                binding @ ("GLOBAL" | "WEAK"),
                _,
                "UND",
                name,
                ..,
            ] => Some(format!("imports {name} {binding}")),
            [
                _,
                _,
                _,
                _,
                "GLOBAL" | "WEAK" | "UNIQUE",
                "DEFAULT" | "PROTECTED",
                _,
                name,
                ..,
            ] => Some(format!("exports {name}")),
            _ => None,
        });
    }
    lines.sort();
    lines
}

pub fn inspected(library: &Value) -> Vec<String> {
    let list = |key: &str| library[key].as_array().unwrap().iter();
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    let mut lines = Vec::from_iter(
        library["soname"]
            .as_str()
            .map(|soname| format!("SONAME {soname}")),
    );
    lines.extend(list("needed").map(|needed| format!("NEEDED {}", text(&needed["soname"]))));
    lines.extend(list("rpath").map(|path| format!("RPATH {}", text(path))));
    lines.extend(list("runpath").map(|path| format!("RUNPATH {}", text(path))));
    let line = |symbol: &Value, form: fn(&str, Option<&str>, bool) -> String, flag: &str| {
        form(
            &text(&symbol["name"]),
            symbol["version"].as_str(),
            symbol[flag] == true,
        )
    };
    lines.extend(list("exports").map(|symbol| line(symbol, export, "default")));
    lines.extend(list("imports").map(|symbol| line(symbol, import, "weak")));
    lines.sort();
    lines
}

pub fn export(name: &str, version: Option<&str>, is_default: bool) -> String {
    // readelf prints the symbol that stands for a version without one.
    let version = version.filter(|version| *version != name);
    let version =
        version.map(|version| format!("{}{version}", if is_default { "@@" } else { "@" }));
    format!("exports {name}{}", version.unwrap_or_default())
}

pub fn import(name: &str, version: Option<&str>, is_weak: bool) -> String {
    let version = version
        .map(|version| format!("@{version}"))
        .unwrap_or_default();
    format!(
        "imports {name}{version} {}",
        if is_weak { "WEAK" } else { "GLOBAL" }
    )
}
