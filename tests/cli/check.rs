//! The CI gate.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Project, Reply, Wheel, sha256};

fn locked() -> (Index, Project) {
    let index = broken_pair();
    let project = Project::new(&index, PAIR);
    project.solve();
    project.forget_cache();
    (index, project)
}

/// The check must fail as `kind`, and the command that it names must mend it.
#[track_caller]
fn assert_fails_and_mends(project: &Project, flags: &str, kind: &str, message: &str) {
    let answer = project
        .run(&format!("check --json {flags}"))
        .exits(1)
        .json();
    assert_eq!(
        (&answer["ok"], &answer["problems"][0]["kind"]),
        (&json!(false), &json!(kind)),
        "{answer}"
    );
    let fix = answer["problems"][0]["fix"].as_str().unwrap();
    project
        .run(&format!("check {flags}"))
        .exits(1)
        .says(message)
        .says(fix);
    project.shell(&fix.replace("stacklock ", "$SL ")).exits(0);
    project.run(&format!("check {flags}")).exits(0);
}

#[test]
fn only_the_manifests_meaning_counts_and_no_network_is_used() {
    let (index, project) = locked();
    index.publish(&torch("2.9.2", OLD));
    index.server.take_log();
    project.manifest(
        "# a comment",
        "SGL_Kernel = { version = '==0.3.21' }\ntorch = '<2.11,>=2.9'",
    );
    project.write(
        "stack.lock",
        project.read("stack.lock").replace('\n', "\r\n"),
    );
    project.run("check").exits(0).says("up to date");
    project.run("lock --check").exits(0);
    assert!(index.server.take_log().is_empty() && !project.path("home/cache").exists());
}

#[test]
fn another_spelling_of_a_limit_is_no_change() {
    let (_index, project) = locked();
    project
        .manifest("cuda = '12'", "torch = '>=2.9, ~=2.9'")
        .solve();
    project
        .manifest("cuda = '>=12, <13'", "torch = '>=2.9.0, ~=2.9'")
        .run("check")
        .exits(0);
    project
        .manifest("cuda = '12'", "torch = '>=2.9, ~=2.9.0'")
        .run("check")
        .exits(1);
    project
        .manifest("cuda = '>=12'", "torch = '>=2.9, ~=2.9'")
        .run("check")
        .exits(1);
}

#[test]
fn a_changed_constraint_or_target() {
    let (_index, project) = locked();
    project
        .replace("stack.toml", "<2.11", "<2.12")
        .run("lock --check")
        .exits(1);
    assert_fails_and_mends(
        &project,
        "",
        "manifest-changed",
        "`packages.torch` is \">=2.9,<2.12\"",
    );
    project.replace("stack.toml", "2_40", "2_39");
    assert_fails_and_mends(&project, "", "manifest-changed", "`target.platform`");
}

#[test]
fn an_edited_version_hash_or_package_list() {
    let (_index, project) = locked();
    let whole = project.read("stack.lock");
    project.replace("stack.lock", "version = \"2.9.1\"", "version = \"2.10.0\"");
    assert_fails_and_mends(
        &project,
        "",
        "inconsistent",
        "torch is locked as 2.10.0, but its file is torch-2.9.1",
    );
    project.replace("stack.lock", "2.9.1", "2.10.0");
    assert_fails_and_mends(&project, "", "edited", "checksum");
    project.replace(
        "stack.lock",
        project.locked("torch")["sha256"].as_str().unwrap(),
        &"0".repeat(64),
    );
    assert_fails_and_mends(&project, "", "edited", "checksum");
    project.write("stack.lock", whole.rsplit_once("[[package]]").unwrap().0);
    assert_fails_and_mends(
        &project,
        "",
        "inconsistent",
        "needs torch, which is not in the lock",
    );
    assert_eq!(project.read("stack.lock"), whole);
}

#[test]
fn a_merge_conflict_a_damaged_lock_and_no_lock() {
    let (_index, project) = locked();
    let line = "version = \"2.9.1\"\n";
    project.replace(
        "stack.lock",
        line,
        &format!("<<<<<<< HEAD\n{line}=======\nversion = \"2.9.0\"\n>>>>>>> theirs\n"),
    );
    assert_fails_and_mends(&project, "", "merge-conflict", "merge conflict");
    project
        .write("stack.lock", "version = 1\n[[pack")
        .run("lock")
        .exits(2)
        .says("damaged");
    assert_fails_and_mends(&project, "", "unreadable", "line 2");
    project.write("stack.lock", [0x80, 0xff, 0xff]);
    assert_fails_and_mends(&project, "", "unreadable", "damaged");
    project.shell("rm stack.lock").exits(0);
    assert_fails_and_mends(&project, "", "no-lock", "there is no stack.lock");
}

#[test]
fn a_reuploaded_yanked_or_vanished_wheel() {
    let (index, project) = locked();
    project.run("check --online").exits(0);
    index.publish(&kernel("0.3.21", OLD).file("sgl_kernel/more.py", ""));
    project.run("check").exits(0);
    assert_fails_and_mends(&project, "--online", "replaced", "sgl_kernel-0.3.21");

    index.publish(&torch("2.9.0", OLD));
    index.publish_with(&torch("2.9.1", OLD), json!({ "yanked": true }));
    assert_fails_and_mends(&project, "--online", "yanked", "was yanked");

    index.publish(&torch("2.9.1", OLD));
    index.remove(&torch("2.9.0", OLD));
    assert_fails_and_mends(&project, "--online", "vanished", "no longer listed");
    index.tamper(|request, reply| {
        if request.is_for_wheel() {
            Reply::status(404)
        } else {
            reply
        }
    });
    project
        .run("check --online")
        .exits(1)
        .says("no longer served");
}

#[test]
fn an_index_that_is_down_is_no_verdict() {
    let (index, project) = locked();
    index.tamper(|_, _| Reply::status(503));
    for flag in ["--online", "--deep"] {
        project
            .run(&format!("check {flag}"))
            .exits(2)
            .says(&index.url());
    }
}

#[test]
fn deep_hashes_the_bytes_and_proves_the_links_from_them() {
    // While it is locked, the index serves a kernel that links under the hash of one that does not.
    // Both are too large to be fetched whole, which would give that away.
    let mut noise = fastrand::Rng::with_seed(1);
    let ballast: Vec<u8> = std::iter::repeat_with(|| noise.u8(..))
        .take(70_000)
        .collect();
    let [shown, real] =
        [OLD, NEW].map(|abi| kernel("0.3.21", abi).file("sgl_kernel/weights.bin", ballast.clone()));
    let padded = |wheel: &Wheel| {
        let mut bytes = wheel.build();
        let comment = 100_000;
        let length = (comment - bytes.len()) as u16;
        bytes.splice(bytes.len() - 2.., length.to_le_bytes());
        bytes.resize(comment, b' ');
        bytes
    };
    let index = broken_pair();
    let claim = json!({ "hashes": { "sha256": sha256(&padded(&real)) } });
    index.publish_file(
        "sgl-kernel",
        &real.filename(),
        padded(&shown),
        claim.clone(),
    );
    let project = Project::new(&index, PAIR);
    project.solve();
    project.run("check --online").exits(0);
    project
        .run("check --deep")
        .exits(1)
        .says("was replaced: its sha256 is");
    index.publish_file("sgl-kernel", &real.filename(), padded(&real), claim);
    project
        .run("check --deep")
        .exits(1)
        .says("c10_cuda_check_implementation, which torch 2.9.1 lacks");
}

#[test]
fn an_environment_must_have_exactly_the_locked_packages() {
    let (_index, project) = locked();
    project.install(&[torch("2.10.0", NEW), Wheel::new("stray", "1")]);
    let output = project.run("check --env .venv").exits(1);
    output
        .says("torch 2.10.0 is installed, and the lock has 2.9.1")
        .says("stray 1 is installed");
    assert_fails_and_mends(
        &project,
        "--env .venv",
        "not-installed",
        "sgl-kernel 0.3.21 is not installed",
    );
}

#[test]
fn an_environment_must_have_the_locked_build_of_a_version() {
    let build = |label| {
        Wheel::new("kernels", "1")
            .file("kernels/__init__.py", format!("# {label}"))
            .renamed(label)
    };
    let index = Index::new(&[build("a"), build("b")]);
    let project = Project::new(&index, "kernels = '1+a'");
    project.solve();
    project
        .shell("$SL export -o install.sh && sh install.sh && $SL check --env .venv")
        .exits(0);
    project.install(&[build("b")]);
    assert_fails_and_mends(
        &project,
        "--env .venv",
        "other-file",
        &build("b").filename(),
    );
}

#[test]
fn github_gets_an_annotation_at_the_packages_line() {
    let (_index, project) = locked();
    let project = project.env("GITHUB_ACTIONS", "true");
    project.replace("stack.lock", "version = \"2.9.1\"", "version = \"2.9.2\"");
    let line = project
        .read("stack.lock")
        .lines()
        .position(|line| line == "name = \"torch\"")
        .unwrap()
        + 1;
    let output = project
        .run("check --json")
        .exits(1)
        .says(&format!("::error file=stack.lock,line={line},"));
    assert_eq!(output.json()["ok"], false);
}
