//! The `lock` command: its answer, its flags and its file.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Project, Wheel};

#[test]
fn the_locked_pair_loads_and_the_newest_pair_does_not() {
    let index = broken_pair();
    let project = Project::new(&index, PAIR);
    insta::assert_snapshot!(
        project
            .run("lock")
            .exits(0)
            .says("Resolved 2 packages")
            .stdout
    );
    assert_eq!(project.pins(), "sgl-kernel==0.3.21 torch==2.9.1");

    project.install(&[torch("2.10.0", NEW), kernel("0.3.21", OLD)]);
    project
        .import("sgl_kernel")
        .exits(1)
        .says("undefined symbol");
    project
        .install(&[torch("2.9.1", OLD)])
        .import("sgl_kernel")
        .exits(0);
}

#[test]
fn an_undeclared_torch_is_inferred_and_marked() {
    let index = broken_pair();
    let project = Project::new(&index, "sgl-kernel = '*'");
    assert_eq!(project.solve(), "sgl-kernel==0.3.21 torch==2.9.1");
    let kernel = project.locked("sgl-kernel");
    assert_eq!(
        kernel["dependencies"],
        json!([{ "name": "torch", "inferred": true }])
    );
    assert_eq!(
        (&kernel["links"], kernel.get("url")),
        (&json!(["torch"]), None)
    );
}

#[test]
fn the_extension_stays_newest_unless_torch_is_pinned() {
    let index = broken_pair();
    index.publish(&kernel("0.3.20", NEW));
    let project = Project::new(&index, "torch = '*'\nsgl-kernel = '*'");
    assert_eq!(project.solve(), "sgl-kernel==0.3.21 torch==2.9.1");
    project.manifest("", "torch = '2.10.0'\nsgl-kernel = '*'");
    assert_eq!(project.solve(), "sgl-kernel==0.3.20 torch==2.10.0");
}

#[test]
fn a_refusal_leaves_the_old_lock() {
    let index = broken_pair();
    let project = Project::new(&index, PAIR);
    project.solve();
    let old = project.read("stack.lock");
    project.manifest("", "torch = '2.10.0'\nsgl-kernel = '0.3.21'");
    let answer = project.run("lock --json").exits(1).json();
    assert_eq!(answer["findings"][0]["symbol"]["parameter"], 4);
    assert_eq!(
        answer["fix"],
        json!({ "package": "torch", "version": "2.9.1" })
    );
    assert_eq!(project.read("stack.lock"), old);
}

#[test]
fn pins_are_kept_until_they_are_upgraded() {
    let index = Index::new(&[
        Wheel::new("a", "1"),
        Wheel::new("b", "1"),
        Wheel::new("c", "1"),
    ]);
    let project = Project::new(&index, "a = '*'\nb = '*'");
    project.solve();
    index.publish(&Wheel::new("a", "2"));
    index.publish(&Wheel::new("b", "2"));
    index.server.take_log();
    assert_eq!(project.run("lock").exits(0).stdout, "");
    assert!(
        index.server.take_log().is_empty(),
        "a fresh lock needs no network"
    );

    project.manifest("", "a = '*'\nb = '*'\nc = '*'");
    assert_eq!(project.run("lock").exits(0).stdout, "Added c v1\n");
    assert_eq!(
        project.run("lock --upgrade --dry-run").exits(0).stdout,
        "Updated a v1 -> v2\nUpdated b v1 -> v2\n"
    );
    assert_eq!(project.pins(), "a==1 b==1 c==1");
    assert_eq!(
        project.run("lock --upgrade-package B").exits(0).stdout,
        "Updated b v1 -> v2\n"
    );
    project.manifest("", "a = '*'");
    assert_eq!(
        project.run("lock").exits(0).stdout,
        "Removed b v2\nRemoved c v1\n"
    );
}

#[test]
fn other_pins_give_way_to_an_upgraded_package() {
    let index = broken_pair();
    let project = Project::new(&index, "torch = '*'\nsgl-kernel = '*'");
    project.solve();
    index.publish(&kernel("0.4.0", NEW));
    project.run("lock --upgrade-package sgl-kernel").exits(0);
    assert_eq!(project.pins(), "sgl-kernel==0.4.0 torch==2.10.0");
}

#[test]
fn the_lock_is_the_same_cold_warm_offline_and_from_a_mirror() {
    let (index, mirror) = (broken_pair(), broken_pair());
    let project = Project::new(&index, PAIR);
    project
        .run("lock --offline")
        .exits(2)
        .says("not in the cache");
    project.solve();
    let cold = project.read("stack.lock");
    for flags in [
        "",
        "--offline",
        &format!("--default-index {}", mirror.url()),
    ] {
        project
            .shell(&format!("rm stack.lock; $SL lock {flags}"))
            .exits(0);
        assert_eq!(project.read("stack.lock"), cold, "{flags}");
    }
}

#[test]
fn a_large_wheel_is_read_at_its_ends_and_the_statistics_say_so() {
    let large = torch_with("2.9.1", &c10(OLD).padded(12 << 20));
    let index = Index::new([&large, &kernel("0.3.21", OLD)]);
    let stats = Project::new(&index, PAIR)
        .run("lock --json")
        .exits(0)
        .json()["stats"]
        .clone();
    let log = index.server.take_log();
    let served: usize = log.iter().map(|(_, size)| size).sum();
    assert_eq!(
        (&stats["bytes_read"], &stats["requests"]),
        (&json!(served), &json!(log.len()))
    );
    assert!(
        served * 20 < stats["wheel_bytes"].as_u64().unwrap() as usize,
        "{stats}"
    );
}

#[test]
fn the_libraries_that_a_wrong_torch_pins_are_not_read() {
    let runtime = |version| cuda_runtime(version).library("nvidia/x", &c10(OLD).padded(1 << 20));
    let index = broken_pair();
    index.publish(&torch("2.10.0", NEW).requires("nvidia-cuda-runtime-cu12==12.9.1"));
    index.publish_with(&runtime("12.9.1"), json!({ "core-metadata": true }));
    assert_eq!(
        Project::new(&index, PAIR).solve(),
        "sgl-kernel==0.3.21 torch==2.9.1"
    );
    assert!(
        index
            .server
            .take_log()
            .iter()
            .all(|(request, _)| !request.is_for_wheel() || !request.path.contains("12.9"))
    );
}

#[test]
fn targets_are_solved_apart_and_share_files() {
    let for_arm = |wheel: Wheel, line_type| {
        let mut library = ops("common_ops.abi3.so", line_type).build();
        library[18] = object::elf::EM_AARCH64.0 as u8;
        wheel
            .file("sgl_kernel/common_ops.abi3.so", library)
            .tag("py3-none-manylinux_2_17_aarch64")
    };
    let arm_torch = |version, line_type| {
        let mut library = c10(line_type).build();
        library[18] = object::elf::EM_AARCH64.0 as u8;
        Wheel::new("torch", version)
            .file("torch/lib/libc10_cuda.so", library)
            .tag("py3-none-manylinux_2_17_aarch64")
    };
    let index = broken_pair();
    let more = [
        arm_torch("2.9.1", OLD),
        arm_torch("2.10.0", NEW),
        for_arm(Wheel::new("sgl-kernel", "0.3.21"), NEW),
    ];
    more.iter().for_each(|wheel| index.publish(wheel));
    index.publish(&Wheel::new("pure", "1").tag("py3-none-any"));
    index.publish(&Wheel::new("profiler", "1").tag("py3-none-any"));
    let project = Project::new(&index, "");
    let targets =
        "[targets.arm]\npython = '3.12'\nplatform = 'aarch64'\n[targets.intel]\npython = '3.12'";
    let profiler = "profiler = { targets = ['arm'] }";
    project.write(
        "stack.toml",
        format!("{targets}\n[packages]\n{PAIR}\npure = '*'\n{profiler}"),
    );
    project.solve();
    assert_eq!(project.locked("pure")["targets"], json!(["arm", "intel"]));
    project
        .run("tree --target arm")
        .exits(0)
        .says("torch v2.10.0")
        .says("profiler");
    project
        .run("tree --target intel")
        .exits(0)
        .says("torch v2.9.1")
        .never_says("profiler");
    project.run("export").exits(2).says("--target NAME");
}

#[test]
fn colour_follows_the_environment_and_a_closed_pipe_ends_quietly() {
    let index = broken_pair();
    let project = Project::new(&index, PAIR);
    project
        .shell("CLICOLOR_FORCE=1 $SL lock --dry-run")
        .exits(0)
        .says("\x1b[");
    project
        .shell("CLICOLOR_FORCE=1 NO_COLOR=1 $SL lock")
        .exits(0)
        .never_says("\x1b");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let closed = project.stacklock("tree").stdout(writer).output().unwrap();
    assert_eq!((closed.status.code(), closed.stderr.len()), (Some(0), 0));
    assert_eq!(project.run("lock --upgrade --quiet").exits(0).all(), "");
}

#[test]
fn a_terminal_gets_a_progress_display() {
    let index = broken_pair();
    index.tamper(|_, reply| {
        std::thread::sleep(std::time::Duration::from_millis(150));
        reply
    });
    let in_terminal =
        "TERM=xterm python -c 'import os, pty; pty.spawn([os.environ[\"SL\"], \"lock\"])'";
    Project::new(&index, PAIR)
        .shell(in_terminal)
        .says("Resolving: ")
        .says("fetched")
        .says("Resolved 2 packages");
}

#[test]
fn every_command_has_examples_and_completions() {
    let project = Project::empty();
    let completions = project.run("completions bash").exits(0).stdout;
    project
        .write("completions.bash", &completions)
        .shell("bash -n completions.bash")
        .exits(0);
    for command in
        "init lock check export download why tree matrix inspect doctor cache completions"
            .split(' ')
    {
        project
            .run(&format!("{command} --help"))
            .exits(0)
            .says("Example");
        assert!(
            completions.contains(&format!("stacklock,{command})")),
            "{command}"
        );
    }
}

#[test]
fn a_lock_is_written_through_a_link_that_leads_nowhere_yet() {
    let index = broken_pair();
    let line = "mkdir locks; ln -s locks/prod.lock stack.lock; $SL lock; test -L stack.lock; test -s locks/prod.lock";
    Project::new(&index, PAIR).shell(line).exits(0);
}
