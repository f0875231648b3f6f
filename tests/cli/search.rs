//! The search ends, and finds a stack wherever there is one. The real loader confirms each.

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel};

#[test]
fn a_pin_vouches_only_for_the_version_that_it_names() {
    let server = Wheel::new("server", "1")
        .requires("torch==2.9.1")
        .requires("sgl-kernel==1");
    let project = Project::empty();
    project
        .install(&[server, kernel("1", OLD), torch("2.10.0", NEW)])
        .import("sgl_kernel")
        .exits(1);
    project
        .run("doctor --offline")
        .exits(1)
        .says("parameter 4 changed type");
}

#[test]
fn a_voucher_is_found_in_an_extra_and_behind_releases_that_never_use_the_pair() {
    let pins = |wheel: Wheel, marker| {
        wheel
            .requires(&format!("torch==2{marker}"))
            .requires(&format!("sgl-kernel==1{marker}"))
    };
    let with_extra = |version| Wheel::new("server", version).header("Provides-Extra", "gpu");
    let index = Index::new(&[
        torch("2", NEW),
        kernel("1", OLD),
        pins(with_extra("1"), "; extra == 'gpu'"),
        with_extra("2").requires("sgl-kernel; extra == 'gpu'"),
        Wheel::new("app", "1").requires("inner"),
        Wheel::new("app", "2"),
        pins(Wheel::new("inner", "1"), ""),
        Wheel::new("inner", "2"),
    ]);
    let project = Project::new(&index, "server = { extras = ['gpu'] }");
    assert_eq!(project.solve(), "server==1 sgl-kernel==1 torch==2");
    assert_eq!(
        project.manifest("", "app = '*'\nsgl-kernel = '*'").solve(),
        "app==1 inner==1 sgl-kernel==1 torch==2"
    );
    project
        .manifest("", "server = '*'\nsgl-kernel = '*'")
        .run("lock")
        .exits(1);
}

#[test]
fn a_build_of_the_provider_that_links_beats_one_that_is_vouched_for() {
    let server = Wheel::new("server", "1")
        .requires("torch==2")
        .requires("sgl-kernel==1");
    let wheels = [
        server,
        kernel("1", OLD),
        torch("2+a", OLD),
        torch("2+b", NEW),
    ];
    assert_eq!(
        lock_and_import(&wheels, "", "server = '*'", "sgl_kernel"),
        "server==1 sgl-kernel==1 torch==2+a"
    );
}

#[test]
fn the_accelerator_gives_way_where_its_alternative_does_not_link() {
    let build = |major, line_type| {
        with_runtime(
            ops(&format!("ops_cuda{major}.abi3.so"), line_type),
            major,
            "$ORIGIN/..",
        )
    };
    let app = Wheel::new("app", "1")
        .loads("import torch", &build(12, OLD))
        .library("app", &build(13, NEW));
    let wheels = [
        app,
        torch("1", OLD),
        cuda_runtime("12.8"),
        cuda_runtime("13.0"),
    ];
    let pins = lock_and_import(&wheels, "cuda = '>=12, <14'", "app = '*'", "app");
    assert_eq!(pins, "app==1 nvidia-cuda-runtime-cu12==12.8 torch==1");
}

#[test]
fn alternatives_may_fail_in_different_wheels() {
    let base = |version, names, wants| {
        let compat = Library::new("libcompat.so").imports(wants);
        Wheel::new("base", version)
            .library("base", &Library::new("libnew.so").defines(names))
            .library("base", &compat)
    };
    let build = |name, soname| Library::new(name).needs(soname).runpath("$ORIGIN/../base");
    let app = Wheel::new("app", "1")
        .requires("base")
        .library("app", &build("io_ffmpeg6.abi3.so", "libcompat.so"));
    let app = app.loads(
        "",
        &build("io_ffmpeg7.abi3.so", "libnew.so").imports("play"),
    );
    let wheels = [app, base("1", "play", ""), base("2", "play2", "play")];
    assert_eq!(
        lock_and_import(&wheels, "", "app = '*'", "app"),
        "app==1 base==1"
    );
}

#[test]
fn a_twin_counts_after_a_stack_without_it_has_failed() {
    let twin = |major| {
        extension(&format!("link-cu{major}"), "1", |module| {
            with_runtime(module, major, "$ORIGIN/..")
        })
    };
    let user = |version| Wheel::new("link", version).requires("link-cu13");
    let wheels = [
        user("1").requires("link-cu12"),
        user("2"),
        twin(12),
        twin(13),
        cuda_runtime("12.8"),
        cuda_runtime("13.0"),
    ];
    let pins = lock_and_import(&wheels, "cuda = '12'", "link = '*'", "link_cu12");
    assert_eq!(
        pins,
        "link==1 link-cu12==1 link-cu13==1 nvidia-cuda-runtime-cu12==12.8"
    );
}

#[test]
fn a_release_that_gets_a_library_from_its_own_dependency_is_not_ruled_out() {
    let (old, new) = (Library::new("libbase.so.1"), Library::new("libbase.so.2"));
    let wheels = [
        Wheel::new("app", "1").requires("base").loads(
            "import base_libs",
            &Library::new("_ext.abi3.so").links(&old),
        ),
        Wheel::new("base", "1")
            .requires("base-libs")
            .library("base", &new),
        Wheel::new("base", "2").library("base", &new),
        Wheel::new("base-libs", "1").loads("", &old),
    ];
    assert_eq!(
        lock_and_import(&wheels, "", "app = '*'", "app"),
        "app==1 base==1 base-libs==1"
    );
}

#[test]
fn a_library_that_the_symbol_does_not_belong_to_is_not_read_in_every_release() {
    let helper = |version: u32| {
        Wheel::new("helper", &version.to_string()).loads("", &Library::new("libhelper.so"))
    };
    let app = Wheel::new("app", "1")
        .requires("helper")
        .loads("", &ops("_ext.abi3.so", OLD).needs("libhelper.so"));
    let index = Index::new(&[app, torch("1", OLD), torch("2", NEW)]);
    (1..=6).for_each(|version| index.publish(&helper(version)));
    assert_eq!(
        Project::new(&index, "app = '*'").solve(),
        "app==1 helper==6 torch==1"
    );
    assert_eq!(index.take_bytes_of("helper-5"), 0);
}
