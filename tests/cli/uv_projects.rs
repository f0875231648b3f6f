//! Generated uv workspaces, with settings and selections. `uv sync` judges what `audit` checks and what `lock` chooses.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::{Index, Output, Project, Wheel, tools};

const PACKAGES: [&str; 6] = ["a", "b", "c", "d", "e", "f"];
const RELEASES: u32 = 4;

type Pins = BTreeMap<String, String>;

fn one_in(random: &mut Rng, count: u8) -> bool {
    random.u8(..count) == 0
}

fn requirement(random: &mut Rng, among: &[&str]) -> String {
    let name = random.choice(among).unwrap();
    let extra = if one_in(random, 6) { "[x]" } else { "" };
    let limit = match random.choice(["", "", "", "", ">=", "<=", "!="]).unwrap() {
        "" => String::new(),
        operator => format!("{operator}{}", random.u32(1..=RELEASES)),
    };
    let marker = if one_in(random, 8) {
        "; os_name == 'posix'"
    } else {
        ""
    };
    format!("{name}{extra}{limit}{marker}")
}

fn requirements(random: &mut Rng) -> Vec<String> {
    (0..random.u8(1..3))
        .map(|_| requirement(random, &PACKAGES))
        .collect()
}

fn index(random: &mut Rng) -> Index {
    let index = Index::new([]);
    for (at, name) in PACKAGES.into_iter().enumerate() {
        for number in 1..=RELEASES + 1 {
            let suffix = if number > RELEASES { "rc1" } else { "" };
            let mut wheel = Wheel::new(name, &format!("{number}{suffix}"))
                .tag("py3-none-any")
                .header("Provides-Extra", "x");
            let later = &PACKAGES[at + 1..];
            if !later.is_empty() && random.bool() {
                wheel = wheel.requires(&requirement(random, later));
            }
            if !later.is_empty() && one_in(random, 3) {
                wheel = wheel.requires(&format!("{}; extra == 'x'", random.choice(later).unwrap()));
            }
            index.publish_with(
                &wheel,
                json!({ "upload-time": format!("202{number}-01-01T00:00:00Z") }),
            );
        }
    }
    index
}

fn project(random: &mut Rng, name: &str) -> Value {
    let mut file = json!({
        "project": {
            "name": name,
            "version": "1",
            "requires-python": format!("=={}.*", tools::python_series()),
            "dependencies": requirements(random),
            "optional-dependencies": { "one": requirements(random), "two": requirements(random) },
        },
        "dependency-groups": { "dev": requirements(random), "docs": requirements(random) },
        "tool": { "uv": {} },
    });
    if random.bool() {
        file["build-system"] =
            json!({ "requires": ["setuptools"], "build-backend": "setuptools.build_meta" });
    }
    if one_in(random, 4) {
        file["tool"]["uv"]["default-groups"] = random
            .choice([json!("all"), json!(["docs"]), json!([])])
            .unwrap();
    }
    file
}

fn push(list: &mut Value, item: impl Into<Value>) {
    list.as_array_mut().unwrap().push(item.into());
}

/// Two parts that want other versions of one package.
fn add_conflict(random: &mut Rng, file: &mut Value) {
    let name = random.choice(PACKAGES).unwrap();
    let (table, kind, parts) = if random.bool() {
        (
            &mut file["project"]["optional-dependencies"],
            "extra",
            ["one", "two"],
        )
    } else {
        (&mut file["dependency-groups"], "group", ["dev", "docs"])
    };
    push(&mut table[parts[0]], format!("{name}<3"));
    push(&mut table[parts[1]], format!("{name}>=3"));
    file["tool"]["uv"]["conflicts"] = json!([parts.map(|part| json!({ kind: part }))]);
}

fn add_setting(random: &mut Rng, settings: &mut Value) {
    let name = random.choice(PACKAGES).unwrap();
    let (key, value) = match random.u8(..9) {
        0 => (
            "resolution",
            json!(random.choice(["lowest", "lowest-direct"])),
        ),
        1 => (
            "prerelease",
            json!(random.choice(["allow", "disallow", "explicit"])),
        ),
        2 => ("prerelease-package", json!({ name: "allow" })),
        3 => ("exclude-newer", json!("2023-06-01")),
        4 => ("exclude-newer-package", json!({ name: "2022-06-01" })),
        5 => (
            "constraint-dependencies",
            json!([requirement(random, &PACKAGES)]),
        ),
        6 => (
            "override-dependencies",
            json!([requirement(random, &PACKAGES)]),
        ),
        7 => ("exclude-dependencies", json!([name])),
        _ => (
            "dependency-metadata",
            json!([{ "name": name, "requires-dist": [] }]),
        ),
    };
    settings[key] = value;
}

/// Writes a workspace, and returns its members. Only `audit` is given conflicts, across which uv carries its choices.
fn write_workspace(random: &mut Rng, folder: &Project, has_conflicts: bool) -> Vec<&'static str> {
    let members = random
        .choice([&[][..], &["core"], &["core", "tools"]])
        .unwrap();
    let mut root = project(random, "root");
    for name in members {
        let mut file = project(random, name);
        if has_conflicts && one_in(random, 4) {
            add_conflict(random, &mut file);
        }
        folder.write(
            &format!("{name}/pyproject.toml"),
            toml::to_string(&file).unwrap(),
        );
        root["tool"]["uv"]["workspace"] = json!({ "members": members });
        root["tool"]["uv"]["sources"][name] = json!({ "workspace": true });
        match random.u8(..3) {
            0 => push(&mut root["project"]["dependencies"], *name),
            1 => push(
                &mut root["project"]["optional-dependencies"]["one"],
                format!("{name}[one]"),
            ),
            _ => {}
        }
    }
    if !members.is_empty() && one_in(random, 4) {
        let table = root.as_object_mut().unwrap();
        table.retain(|key, _| !["project", "build-system"].contains(&key.as_str()));
    } else if has_conflicts && random.bool() {
        add_conflict(random, &mut root);
    }
    for _ in 0..random.u8(..3) {
        add_setting(random, &mut root["tool"]["uv"]);
    }
    folder.write("pyproject.toml", toml::to_string(&root).unwrap());
    members.to_vec()
}

fn flags(random: &mut Rng) -> String {
    let extras = [
        "",
        "",
        "--extra one",
        "--extra two",
        "--all-extras",
        "--all-extras --no-extra one",
    ];
    let groups = [
        "",
        "",
        "--no-dev",
        "--group docs",
        "--all-groups",
        "--no-default-groups",
        "--no-group dev --group docs",
    ];
    format!(
        "{} {}",
        random.choice(extras).unwrap(),
        random.choice(groups).unwrap()
    )
}

fn from_the_index(pins: impl Iterator<Item = (String, String)>) -> Pins {
    pins.filter(|(name, _)| PACKAGES.contains(&name.as_str()))
        .collect()
}

fn installed_by_uv(folder: &Project, flags: &str) -> Option<Pins> {
    let output = folder.shell(&format!("uv sync --dry-run {flags}"));
    let lines = output
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix(" + ")?.split_once("=="));
    let pins = from_the_index(lines.map(|(name, version)| (name.to_owned(), version.to_owned())));
    (output.code == Some(0)).then_some(pins)
}

/// uv cannot install its own lock if a root that is no project has an excluded package in a group. It is no judge there.
fn trips_uv(folder: &Project, flags: &str) -> bool {
    let output = folder.shell(&format!("uv sync --dry-run {flags}"));
    output.stderr.contains("Could not find root package")
}

fn listed(packages: &Value) -> Pins {
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let packages = packages.as_array().into_iter().flatten();
    from_the_index(packages.map(|package| (text(&package["name"]), text(&package["version"]))))
}

fn describe(folder: &Project, seed: u64, flags: &str, output: &Output) -> String {
    let files = folder.shell("tail -n 99 pyproject.toml */pyproject.toml || true");
    format!("seed {seed}, {flags}\n{}\n{}", files.stdout, output.stderr)
}

/// Runs `compare` on each generated project. It says whether uv had an answer.
fn for_each_project(compare: impl Fn(&mut Rng, &Project, u64) -> bool) {
    let seeds: u64 = std::env::var("UV_PROJECTS").map_or(25, |count| count.parse().unwrap());
    let mut answered = 0;
    for seed in 0..seeds {
        let random = &mut Rng::with_seed(seed);
        let index = index(random);
        let folder = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
        answered += u64::from(compare(random, &folder, seed));
    }
    assert!(answered > seeds / 2, "{answered}");
}

#[test]
fn audit_checks_what_uv_would_install() {
    for_each_project(|random, folder, seed| {
        let members = write_workspace(random, folder, true);
        if folder.shell("uv lock").code != Some(0) {
            return false;
        }
        let of_all = folder.run("audit --all --json").exits(0).json();
        for _ in 0..3 {
            let mut flags = if one_in(random, 6) {
                "--only-group docs".to_owned()
            } else {
                flags(random)
            };
            match (random.choice(&members), random.u8(..3)) {
                (Some(name), 0) => flags += &format!(" --package {name}"),
                (Some(_), 1) => flags += " --all-packages",
                _ => {}
            }
            let output = folder.run(&format!("audit --json {flags}"));
            let ours = match output.code {
                Some(0) => Some(listed(&output.json()["packages"])),
                _ => output
                    .stderr
                    .contains("has no package to check")
                    .then(Pins::new),
            };
            let theirs = installed_by_uv(folder, &flags);
            if theirs.is_none() && trips_uv(folder, &flags) {
                return false;
            }
            assert_eq!(ours, theirs, "{}", describe(folder, seed, &flags, &output));
            let sets = of_all["sets"].as_array().unwrap();
            for (name, version) in theirs.into_iter().flatten() {
                let has_it = |set: &Value| listed(&set["packages"]).get(&name) == Some(&version);
                assert!(
                    sets.iter().any(has_it),
                    "seed {seed}: --all lacks {name} {version}"
                );
            }
        }
        true
    });
}

#[test]
fn lock_chooses_what_uv_would() {
    for_each_project(|random, folder, seed| {
        write_workspace(random, folder, false);
        let flags = flags(random);
        let mut output = folder.run("lock");
        let mut ours = None;
        if output.code == Some(0) {
            output = folder.run(&format!("export --format pylock {flags}"));
            let exported: Value = toml::from_str(&output.stdout).unwrap();
            ours = (output.code == Some(0)).then(|| listed(&exported["packages"]));
        }
        let theirs = installed_by_uv(folder, &flags);
        if theirs.is_none() && trips_uv(folder, &flags) {
            return false;
        }
        assert_eq!(ours, theirs, "{}", describe(folder, seed, &flags, &output));
        theirs.is_some()
    });
}
