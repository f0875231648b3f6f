//! Which copy of a library the loader takes, and whose symbols it sees. The real loader confirms each.

use crate::support::fixtures::*;
use crate::support::{Library, Project, Wheel};

const OLD_CHECK: &str = "_ZN3c104cuda29c10_cuda_check_implementationEiPKcS2_ib";

fn torch_with_pool(version: &str, names: &str) -> Wheel {
    let pool = Library::new("libpool.so.1").defines(names);
    torch_with(version, &c10(OLD).needs(&pool.soname).runpath("$ORIGIN"))
        .library("torch/lib", &pool)
}

fn app_with_pool(names: &str) -> Wheel {
    let module = ops("_ext.abi3.so", OLD)
        .needs("libpool.so.1")
        .imports("grow")
        .runpath("$ORIGIN");
    Wheel::new("app", "1")
        .loads("import torch", &module)
        .library("app", &Library::new("libpool.so.1").defines(names))
}

#[test]
fn the_copy_that_torch_has_loaded_is_the_one_that_counts() {
    let harms = [
        app_with_pool("grow"),
        torch("1", OLD),
        torch_with_pool("2", "other"),
    ];
    assert_eq!(
        lock_and_import(&harms, "", "app = '*'", "app"),
        "app==1 torch==1"
    );
    let helps = [
        app_with_pool("other"),
        torch_with_pool("1", "grow"),
        torch("2", OLD),
    ];
    assert_eq!(
        lock_and_import(&helps, "", "app = '*'", "app"),
        "app==1 torch==1"
    );
}

#[test]
fn an_export_that_is_never_in_scope_supplies_nothing() {
    let by_product = |name| Library::new(name).defines_weakly(OLD_CHECK);
    let in_sibling = [
        kernel("1", OLD).library("sgl_kernel", &by_product("more.abi3.so")),
        torch("1", OLD),
        torch("2", NEW),
    ];
    let in_provider = [
        kernel("1", OLD),
        torch("1", OLD),
        torch("2", NEW).library("torch/lib", &by_product("libtest.so")),
    ];
    for wheels in [in_sibling, in_provider] {
        assert_eq!(
            lock_and_import(&wheels, "", "sgl-kernel = '*'", "sgl_kernel"),
            "sgl-kernel==1 torch==1"
        );
    }
}

#[test]
fn a_sibling_that_may_be_opened_globally_leaves_a_symbol_unchecked() {
    let opens = "import ctypes; ctypes.CDLL(__path__[0] + '/libbase.so', ctypes.RTLD_GLOBAL)";
    let wheel = Wheel::new("app", "1").loads(opens, &Library::new("_ext.abi3.so").imports("base"));
    let project = Project::empty();
    project
        .install(&[wheel.library("app", &Library::new("libbase.so").defines("base"))])
        .import("app")
        .exits(0);
    project
        .run("doctor --offline -v")
        .exits(0)
        .says("only come from another of its libraries")
        .never_says("every needed");
}

#[test]
fn an_rpath_is_inherited_and_a_runpath_is_not() {
    let (leaf, path) = (
        Library::new("libleaf-0a1b2c3d.so"),
        "$ORIGIN:$ORIGIN/../base.libs",
    );
    let module = Library::new("_ext.abi3.so").needs("libbranch.so");
    for (module, code) in [(module.clone().rpath(path), 0), (module.runpath(path), 1)] {
        let app = Wheel::new("app", "1")
            .loads("", &module)
            .library("app", &Library::new("libbranch.so").links(&leaf));
        let project = Project::empty();
        project
            .install(&[app, Wheel::new("base", "1").library("base.libs", &leaf)])
            .import("app")
            .exits(code);
        project.run("doctor --offline").exits(code);
    }
}

#[test]
fn a_library_is_not_dormant_for_symbols_that_another_wheel_has() {
    let with_nccl = |version, line_type| torch_with(version, &c10(line_type).defines("ncclSend"));
    let user = Wheel::new("app", "1").loads(
        "import torch",
        &ops("_ext.abi3.so", OLD).imports("ncclSend"),
    );
    let wheels = [
        user,
        with_nccl("1", OLD),
        with_nccl("2", NEW),
        torch("3", OLD),
    ];
    assert_eq!(
        lock_and_import(&wheels, "", "app = '*'", "app"),
        "app==1 torch==1"
    );

    let base = |version, names| {
        Wheel::new("base", version).library("base", &Library::new("libroute.so").defines(names))
    };
    let user = extension("app", "1", |module| {
        module
            .needs("libroute.so")
            .imports("ncclRoute")
            .runpath("$ORIGIN/../base")
    });
    let wheels = [
        user.requires("base"),
        base("1", "ncclRoute"),
        base("2", "ncclRoute2"),
    ];
    assert_eq!(
        lock_and_import(&wheels, "", "app = '*'", "app"),
        "app==1 base==1"
    );
}
