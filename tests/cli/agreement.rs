//! `lock`, `audit`, `check --deep` and `doctor` run one check, so the same files get the same findings from each.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::Value;

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel};

/// The packages of a generated stack that `app` requires.
const PARTS: [&str; 6] = ["torch", "sgl-kernel", "core", "ext", "lib", "user"];

/// One release of each package. Each of the faults is in about a fifth of the stacks.
fn generate(random: &mut Rng) -> Vec<Wheel> {
    let mut chance = || random.u8(..5) == 0;
    let mut app = python("app", "1", "import user, ext, sgl_kernel");
    for part in PARTS {
        app = app.requires(part);
    }
    let mut wheels = vec![
        torch("2.9.1", if chance() { NEW } else { OLD }),
        kernel("1", OLD),
        match (chance(), chance()) {
            (true, _) => core("2", None),
            (false, true) => core("2", Some("other_function")),
            (false, false) => core("2", Some("function")),
        },
        needs_core(),
        python("lib", "2", if chance() { "new = 1" } else { "old = 1" }),
        python(
            "user",
            "1",
            if chance() {
                "from lib import never"
            } else {
                "from lib import old"
            },
        )
        .requires("lib"),
    ];
    if chance() {
        app = app.requires("rival");
        wheels.push(plain("rival", "1").library(
            "core",
            &Library::new("libcore.so.1").defines("function more"),
        ));
    }
    if chance() {
        app = app.requires("garbled");
        wheels.push(plain("garbled", "1").file("garbled/_C.abi3.so", cut_short()));
    }
    wheels.push(app);
    wheels
}

/// With a library that defines `function`, or without one.
fn core(version: &str, function: Option<&str>) -> Wheel {
    match function {
        Some(function) => {
            plain("core", version).library("core", &Library::new("libcore.so.1").defines(function))
        }
        None => plain("core", version),
    }
}

fn needs_core() -> Wheel {
    extension("ext", "1", |it| {
        it.needs("libcore.so.1")
            .imports("function")
            .runpath("$ORIGIN/../core")
    })
    .requires("core")
}

fn cut_short() -> Vec<u8> {
    Library::new("libcore.so.1").defines("function").build()[..200].to_vec()
}

/// Earlier releases, which show that a library or a name was once there.
fn witnesses() -> Vec<Wheel> {
    vec![core("1", Some("function")), python("lib", "1", "old = 1")]
}

fn findings(answer: &Value) -> BTreeSet<String> {
    let all = answer["findings"].as_array().unwrap().iter();
    all.map(|finding| {
        format!(
            "{} {}",
            finding["severity"],
            finding["message"].as_str().unwrap()
        )
    })
    .collect()
}

/// What the lock keeps, in the same form.
fn kept_findings(answer: &Value) -> BTreeSet<String> {
    let mut kept = BTreeSet::new();
    for (key, severity) in [("warnings", "warning"), ("unproven", "unproven")] {
        for sentence in answer["targets"][0][key].as_array().into_iter().flatten() {
            kept.insert(format!("\"{severity}\" {}", sentence.as_str().unwrap()));
        }
    }
    kept
}

/// A project that asks for exactly these wheels, with a list of them to audit.
fn project_of(index: &Index, wheels: &[Wheel], waivers: &str) -> Project {
    let pins: Vec<String> = wheels
        .iter()
        .map(|wheel| format!("{}=={}", wheel.name, wheel.version))
        .collect();
    let head = "[project]\nname = 'me'\nversion = '1'\ndependencies = ['app']";
    let project = Project::with_pyproject(
        index,
        &format!("{head}\n[tool.uv]\nconstraint-dependencies = {pins:?}\n{waivers}"),
    );
    project.write("requirements.txt", pins.join("\n"));
    project
}

#[test]
fn generated_stacks_get_the_same_findings_from_every_command() {
    let seeds = std::env::var("AGREEMENT_SEEDS").map_or(16, |count| count.parse().unwrap());
    let mut kinds_seen = BTreeSet::new();
    for seed in 0..seeds {
        let wheels = generate(&mut Rng::with_seed(seed));
        let index = Index::new(&[wheels.clone(), witnesses()].concat());
        let waive = |name| {
            format!("[[tool.stacklock.waiver]]\npackage = '{name}'\nfiles = '*'\nreason = 'test'\n")
        };
        for waivers in [String::new(), PARTS.map(waive).concat()] {
            let project = project_of(&index, &wheels, &waivers);
            project
                .shell(
                    "uv venv -q --python python3; uv pip install -q --no-deps -r requirements.txt",
                )
                .exits(0);
            let audit = project.run("audit --json").json();
            let expected = findings(&audit);
            kinds_seen.extend(
                audit["findings"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(|it| it["kind"].to_string()),
            );

            let lock = project.run("lock --json").json();
            assert_eq!(lock["ok"], audit["ok"], "seed {seed}: {lock:#} {audit:#}");
            if lock["ok"] == true {
                assert_eq!(kept_findings(&lock), expected, "seed {seed}: lock");
                let deep = project.run("check --deep --json").exits(0).json();
                assert_eq!(findings(&deep), expected, "seed {seed}: check --deep");
            } else {
                // One reason is enough to refuse.
                let reasons = findings(&lock);
                assert!(
                    !reasons.is_empty() && reasons.is_subset(&expected),
                    "seed {seed}: {reasons:?} {expected:?}"
                );
            }

            // On a disk, only one of two clashing files is left.
            let has_clash = expected
                .iter()
                .any(|finding| finding.contains("also installed by"));
            if !has_clash {
                let doctor = project.run("doctor --json .venv").json();
                assert_eq!(findings(&doctor), expected, "seed {seed}: doctor");
                assert_eq!(doctor["ok"], audit["ok"], "seed {seed}");
            }
        }
    }
    assert!(
        kinds_seen.len() >= 5,
        "the stacks must have faults of many kinds: {kinds_seen:?}"
    );
}

#[test]
fn a_library_that_has_moved_fails_only_where_nothing_will_load_it() {
    let moved = |code: &str| {
        python("core", "3", code).library(
            "core/lib",
            &Library::new("libcore.so.1").defines("function"),
        )
    };
    let wheels = [needs_core(), moved("")];
    let index = Index::new(&[wheels.to_vec(), witnesses()].concat());
    let project = Project::new(&index, "ext = '*'");
    project
        .write("requirements.txt", "ext==1\ncore==3")
        .install(&wheels)
        .import("ext")
        .exits(1);
    project
        .run("audit")
        .exits(1)
        .says("which is on no search path");
    project
        .run("doctor .venv")
        .exits(1)
        .says("which is on no search path")
        .says("pip install core==1");
    project.run("audit --fix").exits(0).says("Wrote core==1");
    // stacklock's own installs have a hook that loads it.
    project
        .shell("$SL sync; $SL doctor .venv; $SL check --deep")
        .exits(0)
        .never_says("warning");
    assert_eq!(project.pins(), "core==3 ext==1");
    project.import("ext").exits(0);

    let index = Index::new(&[
        needs_core(),
        moved("import ctypes; ctypes.CDLL(__path__[0] + '/lib/libcore.so.1')"),
    ]);
    let project = Project::new(&index, "");
    project
        .write("requirements.txt", "ext==1\ncore==3")
        .run("audit")
        .exits(0)
        .says("warning: ext 1");
}

#[test]
fn a_library_that_cannot_be_read_is_not_called_absent() {
    let wheels = [
        needs_core(),
        plain("core", "2").file("core/libcore.so.1", cut_short()),
    ];
    let index = Index::new(&[wheels.to_vec(), witnesses()].concat());
    let project = Project::new(&index, "ext = '*'");
    project
        .write("requirements.txt", "ext==1\ncore==2")
        .install(&wheels);
    for command in ["lock", "audit -v", "doctor -v .venv"] {
        project
            .run(command)
            .exits(0)
            .says("could not be read")
            .never_says("lacks")
            .never_says("does not have");
    }
}

#[test]
fn a_framework_for_the_cpu_fails_a_target_that_names_a_gpu() {
    let index = Index::new(&[torch_with(
        "2.9.1",
        &Library::new("libtorch_cpu.so").defines("run"),
    )]);
    let project = Project::new(&index, "");
    project
        .manifest("gpus = ['H100']", "torch = '*'")
        .write("requirements.txt", "torch==2.9.1");
    for command in ["lock", "audit --gpu H100"] {
        project
            .run(command)
            .exits(1)
            .says("built for the CPU alone");
    }
    project
        .run("audit --cuda 12")
        .exits(0)
        .says("warning: torch 2.9.1: it is built for the CPU alone");
}

#[test]
fn the_log_tells_why_a_version_was_passed_over_and_where_the_time_went() {
    let index = broken_pair();
    let project = Project::new(&index, PAIR);
    let passed_over = "passing over sgl-kernel 0.3.21 with torch 2.10.0";
    project.run("lock -U").exits(0).never_says(passed_over);
    project
        .run("lock -U -v")
        .exits(0)
        .says(passed_over)
        .says("time.busy")
        .never_says("trying");
    project
        .run("lock -U -vv")
        .exits(0)
        .says("trying sgl_kernel-0.3.21");
    project
        .forget_cache()
        .shell("RUST_LOG=trace $SL lock -U")
        .exits(0)
        .says(passed_over)
        .never_says("http://");
}
