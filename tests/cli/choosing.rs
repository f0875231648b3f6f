//! Versions are uv's unless there is evidence, and every step away from them is explained.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel};

fn releases(name: &str, newest: u32, requires: impl Fn(u32) -> Option<String>) -> Vec<Wheel> {
    let release = |number: u32| {
        requires(number)
            .iter()
            .fold(Wheel::new(name, &number.to_string()), |wheel, wanted| {
                wheel.requires(wanted)
            })
    };
    (1..=newest).map(release).collect()
}

#[test]
fn as_in_uv_a_prerelease_is_taken_before_an_earlier_choice_moves() {
    let mut wheels = releases("numpy", 2, |_| None);
    wheels.extend([
        Wheel::new("numba", "1").requires("numpy<2"),
        Wheel::new("numba", "2b1").requires("numpy"),
    ]);
    let index = Index::new(&wheels);
    let project = Project::new(&index, "numpy = '*'\nnumba = '*'");
    assert_eq!(project.solve(), "numba==2b1 numpy==2");
    for (packages, rule) in [
        ("numba = '>=1a1'\nnumpy = '*'", ""),
        ("numpy = '*'\nnumba = '*'", "prerelease = 'explicit'"),
        ("numpy = '*'\nnumba = '>=1a1'", "prerelease = 'disallow'"),
    ] {
        project.manifest("", &format!("{packages}\n[resolve]\n{rule}"));
        assert_eq!(project.solve(), "numba==1 numpy==1", "{rule}");
    }
    project
        .manifest("", "numba = '>1'\n[resolve]\nprerelease = 'disallow'")
        .run("lock")
        .exits(1)
        .says("numba 2b1 is a pre-release");
}

#[test]
fn a_fault_moves_an_extension_before_it_leads_to_a_prerelease() {
    let index = Index::new(&[
        torch("2.9.1", OLD),
        torch("2.10.0rc1", NEW),
        kernel("1", OLD),
        kernel("2", NEW),
    ]);
    let project = Project::new(&index, "sgl-kernel = '*'\ntorch = '*'");
    assert_eq!(project.solve(), "sgl-kernel==1 torch==2.9.1");
}

#[test]
fn of_two_that_cannot_both_be_newest_the_first_listed_is() {
    let index = Index::new(
        &[
            releases("a", 2, |_| None),
            releases("z", 2, |n| (n == 2).then(|| "a<2".into())),
        ]
        .concat(),
    );
    let project = Project::new(&index, "a = '*'\nz = '*'");
    assert_eq!(project.solve(), "a==2 z==1");
    project
        .manifest("", "z = '*'\na = '*'")
        .run("check")
        .exits(0);
    project.run("lock --upgrade").exits(0);
    assert_eq!(project.pins(), "a==1 z==2");

    let imported = Project::empty();
    imported
        .write("requirements.txt", "z\na\n")
        .run("init --offline --from requirements.txt")
        .exits(0);
    assert!(imported.read("stack.toml").contains("z = \"*\"\na = \"*\""));
}

#[test]
fn one_newest_release_does_not_send_another_package_through_its_history() {
    let server = releases("server", 9, |n| (n > 1).then(|| "base<2".into()));
    let index = Index::new(&[releases("base", 2, |_| None), server].concat());
    assert_eq!(
        Project::new(&index, "base = '*'\nserver = '*'").solve(),
        "base==1 server==9"
    );
}

#[test]
fn an_added_package_gets_what_a_fresh_solve_gives_and_only_pins_in_its_way_move() {
    let server = releases("server", 9, |n| (n > 1).then(|| "base==2".into()));
    let index = Index::new(
        &[
            releases("base", 3, |_| None),
            releases("other", 1, |_| None),
            server,
        ]
        .concat(),
    );
    let project = Project::new(&index, "base = '*'\nother = '*'");
    project.solve();
    index.publish(&Wheel::new("other", "2"));
    project
        .manifest("", "base = '*'\nother = '*'\nserver = '*'")
        .run("lock")
        .exits(0);
    assert_eq!(project.pins(), "base==2 other==1 server==9");
}

#[test]
fn a_release_without_the_requested_extra_is_no_way_out() {
    let newest = Wheel::new("engine", "2")
        .header("Provides-Extra", "gpu")
        .requires("absent; extra == 'gpu'");
    let index = Index::new(&[Wheel::new("engine", "1"), newest]);
    Project::new(&index, "engine = { extras = ['gpu'] }")
        .run("lock")
        .exits(1)
        .says("lacks the extra `gpu`");
}

#[test]
fn a_cpu_wheel_in_place_of_one_with_cuda_built_in_is_a_warning() {
    let nccl = |name, symbol| {
        Wheel::new(name, "2").library(
            "nvidia/nccl/lib",
            &Library::new("libnccl.so.2").defines(symbol),
        )
    };
    let boost = |version| extension("boost", version, |module| module);
    let index = Index::new(&[
        torch_with("2.11.0", &c10(NEW).needs("libnccl.so.2")).requires("nvidia-nccl-cu13"),
        nccl("nvidia-nccl-cu12", "ncclOld"),
        nccl("nvidia-nccl-cu13", "ncclNew"),
        boost("1"),
        boost("2").requires("nvidia-nccl-cu12"),
    ]);
    let project = Project::new(&index, "torch = '*'\nboost = '*'");
    project
        .run("lock --strict")
        .exits(1)
        .says("boost 1 was chosen only because it is not built for CUDA");
}

#[test]
fn files_named_for_a_torch_version_are_alternatives_in_any_spelling() {
    for (old, new, code) in [
        ("2_9_1", "2_10_0", 0),
        ("2.9", "2.10", 0),
        ("29", "210", 0),
        ("128", "256", 1),
    ] {
        let build = |label, line_type| ops(&format!("ep_{label}.abi3.so"), line_type);
        let wheel = Wheel::new("app", "1")
            .library("app", &build(old, OLD))
            .library("app", &build(new, NEW));
        let index = Index::new(&[wheel, torch("2.10.0", NEW)]);
        Project::new(&index, "app = '*'\ntorch = '*'")
            .run("lock")
            .exits(code);
    }
}

#[test]
fn notes_and_why_lead_past_a_pair_that_pins_each_other_to_the_cause() {
    let vision =
        |version, torch: &str| Wheel::new("vision", version).requires(&format!("torch=={torch}"));
    let index = Index::new(&[
        torch("2.9.1", OLD),
        torch("2.10.0", NEW),
        vision("1", "2.9.1"),
        vision("2", "2.10.0"),
        kernel("1", OLD),
    ]);
    let project = Project::new(&index, "vision = '*'\ntorch = '*'\nsgl-kernel = '*'");
    let answer = project.run("lock --json --dry-run").exits(0).json();
    assert_eq!(
        json!([
            answer["held_back"][0]["name"],
            answer["held_back"][1]["name"]
        ]),
        json!(["torch", "vision"])
    );
    assert_eq!(
        answer["held_back"][1]["ways_out"],
        json!(["waive common_ops.abi3.so of sgl-kernel if it is never loaded"])
    );
    project
        .run("lock")
        .exits(0)
        .says("with it: vision 1 (not 2)");
    for name in ["torch", "vision"] {
        project
            .run(&format!("why {name}"))
            .exits(0)
            .says("sgl-kernel 1 does not link with torch 2.10.0");
    }
}

#[test]
fn a_missing_symbol_is_put_down_to_the_package_with_its_namespace() {
    let provider = |name: &str, code| {
        Wheel::new(name, "1").library(name, &Library::new(&format!("lib{name}.so")).code(code))
    };
    let user = extension("app", "1", |module| {
        let linked = module
            .needs("libsat.so")
            .needs("libtvm.so")
            .runpath("$ORIGIN/../sat:$ORIGIN/../tvm");
        linked.code("namespace tvm { void gone(); } void run() { tvm::gone(); }")
    });
    let index = Index::new(&[
        provider("sat", "namespace z3 { void solve() {} }"),
        provider("tvm", "namespace tvm { void kept() {} }"),
        user.requires("sat").requires("tvm"),
    ]);
    Project::new(&index, "app = '*'")
        .run("lock")
        .exits(1)
        .says("needs a symbol that tvm 1 lacks");
}
