//! Which of several stacks that pass is the one to lock.

use crate::support::fixtures::*;
use crate::support::{Index, Project, Wheel};

fn server() -> Wheel {
    Wheel::new("server", "1")
        .requires("torch==2.10.0")
        .requires("sgl-kernel==0.3.21")
}

#[test]
fn a_build_that_links_beats_one_that_is_vouched_for() {
    let builds = [("a", OLD), ("b", NEW), ("c", OLD)]
        .map(|(label, built_for)| kernel("0.3.21", built_for).renamed(label));
    let index = Index::new(builds.iter().chain(&[server(), torch("2.10.0", NEW)]));
    let project = Project::new(&index, "server = '*'");
    project.run("lock --strict").exits(0);
    assert_eq!(project.locked("sgl-kernel")["version"], "0.3.21+b");
    index.remove(&builds[1]);
    let for_amd = ops("common_ops.abi3.so", OLD).needs("libamdhip64.so.6");
    index.publish(
        &Wheel::new("sgl-kernel", "0.3.21")
            .library("sgl_kernel", &for_amd)
            .renamed("rocm6.4"),
    );
    project
        .run("lock --upgrade")
        .exits(0)
        .says("server 1 pins this pair");
    assert_eq!(project.locked("sgl-kernel")["version"], "0.3.21+c");
}

#[test]
fn an_override_vouches_only_where_it_repeats_the_packages_pin() {
    let index = Index::new(&[
        server(),
        torch("2.10.0", NEW),
        torch("2.11.0", NEW),
        kernel("0.3.21", OLD),
    ]);
    let project = Project::new(&index, "server = '*'\n[overrides]\ntorch = '2.11.0'");
    project
        .run("lock")
        .exits(1)
        .says("c10_cuda_check_implementation");
    project
        .replace("stack.toml", "2.11.0", "2.10.0")
        .run("lock")
        .exits(0)
        .says("pins this pair");
}

#[test]
fn pins_give_way_to_an_upgraded_package_that_the_manifest_does_not_name() {
    let index = Index::new(&[torch("2.9.1", OLD), kernel("1", OLD)]);
    let project = Project::new(&index, "sgl-kernel = '*'");
    project.solve();
    [torch("2.10.0", NEW), kernel("2", NEW)]
        .iter()
        .for_each(|wheel| index.publish(wheel));
    project.run("lock --upgrade-package torch").exits(0);
    assert_eq!(project.pins(), "sgl-kernel==2 torch==2.10.0");
}

#[test]
fn an_upgraded_dependency_downgrades_nothing_that_the_manifest_names() {
    let app = |version| Wheel::new("app", version).requires(&format!("helper=={version}"));
    let index = Index::new(&[
        Wheel::new("app", "0.1").requires("helper"),
        app("1"),
        Wheel::new("helper", "1"),
    ]);
    let project = Project::new(&index, "app = '*'");
    project.solve();
    [
        app("2"),
        Wheel::new("helper", "2"),
        Wheel::new("helper", "3"),
    ]
    .iter()
    .for_each(|wheel| index.publish(wheel));
    project.run("lock --upgrade-package helper").exits(0);
    assert_eq!(project.pins(), "app==2 helper==2");
}

#[test]
fn a_package_that_is_new_to_the_manifest_can_be_upgraded_at_once() {
    let new = |version| Wheel::new("new", version).requires(&format!("old=={version}"));
    let index = Index::new(&[Wheel::new("old", "1"), new("1"), new("2")]);
    let project = Project::new(&index, "old = '*'");
    project.solve();
    index.publish(&Wheel::new("old", "2"));
    project
        .manifest("", "old = '*'\nnew = '*'")
        .run("lock --upgrade-package new")
        .exits(0);
    assert_eq!(project.pins(), "new==2 old==2");
}

#[test]
fn an_upgraded_package_that_nothing_needs_any_more_is_not_kept() {
    let index = Index::new(&[
        Wheel::new("app", "1").requires("helper<2"),
        Wheel::new("helper", "1"),
    ]);
    let project = Project::new(&index, "app = '*'");
    project.solve();
    [Wheel::new("app", "2"), Wheel::new("helper", "2")]
        .iter()
        .for_each(|wheel| index.publish(wheel));
    project.run("lock --upgrade-package helper").exits(0);
    assert_eq!(project.pins(), "app==1 helper==1");
}

#[test]
fn falling_back_to_a_releases_pure_wheel_is_a_warning() {
    let pure = Wheel::new("sgl-kernel", "1")
        .tag("py3-none-any")
        .file("sgl_kernel/__init__.py", "");
    let index = Index::new(&[torch("2.10.0", NEW), kernel("1", OLD), pure]);
    let project = Project::new(&index, "sgl-kernel = '*'\ntorch = '*'");
    project
        .run("lock --strict")
        .exits(1)
        .says("sgl_kernel-1-py3-none-any.whl was chosen because");
}

#[test]
fn a_short_name_also_constrains_its_project() {
    let index =
        Index::new(&["0.6.3", "0.6.5"].map(|version| Wheel::new("flashinfer-python", version)));
    let project = Project::new(
        &index,
        "flashinfer = '*'\n[constraints]\nflashinfer = '<0.6.4'\nflashinfer-python = '>0'",
    );
    assert_eq!(project.solve(), "flashinfer-python==0.6.3");
}
