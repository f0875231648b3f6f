//! The rules of `docs/link-rules.md`, in its order.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Library, Output, Project, Wheel};

/// Locks all of `wheels` together, each at its own version.
fn lock(wheels: &[Wheel]) -> (Project, Output) {
    let index = Index::new(wheels);
    let pins: Vec<String> = wheels
        .iter()
        .map(|wheel| format!("{} = '{}'", wheel.name, wheel.version))
        .collect();
    let project = Project::new(&index, &pins.join("\n"));
    let output = project.run("lock");
    (project, output)
}

#[track_caller]
fn links(wheels: &[Wheel]) -> Project {
    let (project, output) = lock(wheels);
    output.exits(0).never_says("warning");
    project
}

#[track_caller]
fn refused(wheels: &[Wheel]) -> Output {
    lock(wheels).1.exits(1)
}

fn app() -> Wheel {
    Wheel::new("app", "1")
}

#[test]
fn a_library_that_uses_another_wheel_is_checked_though_it_is_no_module() {
    refused(&[
        torch("2.10.0", NEW),
        app().library("app", &ops("_C.so", OLD)),
    ])
    .says("app/_C.so");
}

#[test]
fn files_that_nothing_on_the_target_loads_never_refuse() {
    let mut other_cpu = ops("other.abi3.so", OLD).build();
    other_cpu[18] = object::elf::EM_PPC64.0 as u8;
    let wheel = extension("app", "1", |module| module)
        .file("app/other.abi3.so", other_cpu)
        .library("app", &ops("old.cpython-36m-x86_64-linux-gnu.so", OLD))
        .library("app", &ops("amd.abi3.so", OLD).needs("libamdhip64.so.6"))
        .library(
            "app/plugins",
            &Library::new("libplugin.so").imports("from_its_host"),
        )
        .file("app/bin/tool", ops("tool", OLD).build())
        .file("app/libscript.so", "INPUT(libc.so.6)");
    links(&[torch("2.10.0", NEW), wheel]);
}

#[test]
fn the_interpreter_the_system_and_weak_symbols_need_no_provider() {
    links(&[extension("app", "1", |module| {
        module
            .imports("PyLong_FromLong deflate")
            .imports_weakly("optional")
    })]);
}

#[test]
fn an_unrelated_package_changes_no_verdict() {
    let needy = extension("app", "1", |module| module.imports("helper"));
    refused(&[
        needy,
        extension("stranger", "1", |module| module.defines("helper")),
    ])
    .says("helper");
}

#[test]
fn an_undeclared_link_is_checked_like_any_other() {
    let core =
        |names| Wheel::new("core", "1").loads("", &Library::new("libcore.so.1").defines(names));
    let user = |sonames| extension("app", "1", |module| module.needs(sonames).imports("old"));
    let pair = [user("libcore.so.1"), core("fresh")];
    let (project, output) = lock(&pair);
    output
        .exits(1)
        .says("app 1 does not link with core 1")
        .says("needs  old");
    project
        .install(&pair)
        .import("core, app")
        .exits(1)
        .says("undefined symbol: old");
    links(&[user("libcore.so.1"), core("old")]);
    links(&[user("libcore.so.1 libmpi.so.40"), core("fresh")]);
}

#[test]
fn a_symbol_must_have_the_version_that_was_linked() {
    let linker =
        |version| Library::new("libnvJitLink.so.12").defines_versioned(version, "complete");
    let provider = |version| {
        Wheel::new("nvidia-nvjitlink-cu12", "12").library("nvidia/nvjitlink/lib", &linker(version))
    };
    let user = extension("app", "1", |module| {
        module.links(&linker("V2")).imports("complete")
    });
    links(&[user.clone(), provider("V2")]);
    refused(&[user, provider("V1")])
        .says("complete@V2")
        .says("complete@V1");
}

#[test]
fn a_library_is_dormant_without_the_owner_of_its_symbols() {
    let bridge = extension("app", "1", |module| module.imports("aoti_torch_get_dim"));
    assert_eq!(links(std::slice::from_ref(&bridge)).pins(), "app==1");
    refused(&[bridge, torch("2.9.1", OLD)]).says("aoti_torch_get_dim");
}

#[test]
fn a_known_soname_brings_its_project_and_a_library_path() {
    let index = Index::new(&[
        extension("app", "1", |module| {
            module.needs("libcudart.so.13").imports("cudaMalloc")
        }),
        cuda_runtime("13.0.96"),
    ]);
    let project = Project::new(&index, "app = '*'");
    assert_eq!(project.solve(), "app==1 nvidia-cuda-runtime==13.0.96");
    let target = &project.lock()["target"][0];
    assert_eq!(
        (&target["cuda"], &target["library-paths"]),
        (&json!("13.0"), &json!(["nvidia/cu13/lib"]))
    );
}

#[test]
fn a_vendored_copy_serves_its_own_wheel_alone() {
    let codec = Library::new("libcodec.so.1").defines("decode");
    let user = |module: Library| {
        module
            .links(&codec)
            .imports("decode")
            .runpath("$ORIGIN/../vision.libs")
    };
    let vision = extension("vision", "1", user).library("vision.libs", &codec);
    let other =
        extension("app", "1", |module| module.links(&codec).imports("decode")).requires("vision");
    let project = links(&[vision, other]);
    assert_eq!(
        project.lock()["target"][0]["host-libraries"],
        json!(["libcodec.so.1"])
    );
    assert_eq!(project.locked("app").get("links"), None);
}

#[test]
fn host_libraries_are_recorded_and_excuse_only_ownerless_symbols() {
    let wheel = |line_type| {
        app()
            .library(
                "app",
                &ops("common_ops.abi3.so", line_type)
                    .needs("libnuma.so.1")
                    .imports("numa_bind"),
            )
            .library("app", &Library::new("mpi.abi3.so").needs("libmpi.so.40"))
    };
    let target = links(&[wheel(OLD), torch("2.9.1", OLD)]).lock()["target"][0].clone();
    assert_eq!(target["host-libraries"], json!(["libnuma.so.1"]));
    assert_eq!(target["optional-host-libraries"], json!(["libmpi.so.40"]));
    let finding = json!({ "severity": "unproven", "package": { "name": "app", "version": "1" }, "library": "app/common_ops.abi3.so", "kind": "left-to-host", "symbols": 1, "sonames": ["libnuma.so.1"] });
    assert_eq!(target["finding"], json!([finding]));
    refused(&[wheel(OLD), torch("2.10.0", NEW)]).says("c10_cuda_check_implementation");
}

#[test]
fn a_dependency_is_held_to_its_symbols_and_sonames_beside_a_host_library() {
    let core = |version, soname, names| {
        Wheel::new("core", version).library("core", &Library::new(soname).defines(names))
    };
    let user = extension("app", "1", |module| {
        module
            .needs("libcore.so.1 libgomp.so.1")
            .imports("old omp_get_thread_num")
    });
    let index = Index::new(&[
        user.requires("core"),
        core("1", "libcore.so.1", "old"),
        core("2", "libcore.so.1", "fresh"),
        core("3", "libcore.so.2", "old"),
    ]);
    let project = Project::new(&index, "app = '*'");
    assert_eq!(project.solve(), "app==1 core==1");
    project
        .run("matrix app core")
        .exits(0)
        .says("1           x1*  x2*  ?")
        .says("libcore.so.1, which core 3 does not have");
}

#[test]
fn a_dependency_is_held_to_the_hash_of_a_library_that_it_vendors() {
    let core =
        |version, soname| Wheel::new("core", version).library("core.libs", &Library::new(soname));
    let user = extension("app", "1", |module| {
        module
            .needs("libz-1a2b3c4d.so.1")
            .runpath("$ORIGIN/../core.libs")
    });
    let index = Index::new(&[
        user.requires("bystander").requires("core"),
        Wheel::new("bystander", "1").library("bystander.libs", &Library::new("libz-cccccccc.so.1")),
        core("1", "libz-1a2b3c4d.so.1"),
        core("2", "libz-99999999.so.1"),
    ]);
    assert_eq!(
        Project::new(&index, "app = '*'").solve(),
        "app==1 bystander==1 core==1"
    );
}

#[test]
fn a_library_that_a_dependency_moved_gets_a_library_path() {
    let core = Wheel::new("core", "2").library("core/lib64", &Library::new("libcore.so"));
    let user = extension("app", "1", |module| {
        module.needs("libcore.so").runpath("$ORIGIN/../core/lib")
    });
    let index = Index::new(&[user.requires("core"), core]);
    let project = Project::new(&index, "app = '*'");
    project
        .shell("$SL lock && $SL export -o install.sh && sh install.sh")
        .exits(0)
        .says("Imported app");
}

#[test]
fn a_host_library_takes_the_part_of_a_namespace_that_it_is_named_after() {
    let nccl = || {
        Wheel::new("nvidia-nccl-cu13", "2.32")
            .library("nvidia/nccl/lib", &Library::new("libnccl.so.2"))
    };
    let user = |symbol| {
        extension("app", "1", |module| {
            module.needs("libnccl_ep.so.0").imports(symbol)
        })
    };
    links(&[user("ncclEpCombine"), nccl()]);
    refused(&[user("ncclCommResume"), nccl()]);
}

#[test]
fn one_of_a_group_of_alternatives_must_link() {
    let both = app()
        .library("app", &ops("libops_torch29.so", OLD))
        .library("app", &ops("libops_torch210.so", NEW));
    links(&[both.clone(), torch("2.9.1", OLD)]);
    links(&[both.clone(), torch("2.10.0", NEW)]);
    refused(&[both, torch("3.0", "long")]);
}

#[test]
fn only_the_alternative_in_use_infers_dependencies() {
    let build = |major| {
        Library::new(&format!("libops_cuda{major}0.so")).needs(&format!("libcudart.so.{major}"))
    };
    let wheel = app().library("app", &build(12)).library("app", &build(13));
    let index = Index::new(&[wheel, cuda_runtime("12.8.90"), cuda_runtime("13.0.96")]);
    let project = Project::new(&index, "");
    assert_eq!(
        project.manifest("cuda = '12'", "app = '*'").solve(),
        "app==1 nvidia-cuda-runtime-cu12==12.8.90"
    );
    assert_eq!(
        project.manifest("cuda = '13'", "app = '*'").solve(),
        "app==1 nvidia-cuda-runtime==13.0.96"
    );
}

#[test]
fn an_unlabelled_copy_belongs_to_its_group() {
    let build = |name, major| Library::new(name).needs(&format!("libcudart.so.{major}"));
    let builds = [
        build("hook.abi3.so", 12),
        build("hook_cu12.abi3.so", 12),
        build("hook_cu13.abi3.so", 13),
    ];
    let wheel = builds
        .iter()
        .fold(app(), |wheel, build| wheel.library("app", build));
    let torch = torch_with("2.13.0", &c10(NEW).needs("libcudart.so.13"));
    assert_eq!(
        links(&[wheel, torch, cuda_runtime("13.0")]).lock()["target"][0]["cuda"],
        "13.0"
    );
}

#[test]
fn of_twin_packages_for_two_cuda_majors_one_must_fit() {
    let twin = |major| {
        extension(&format!("nixl-cu{major}"), "1", |module| {
            module.needs(&format!("libcudart.so.{major}"))
        })
    };
    let both = Wheel::new("nixl", "1")
        .requires("nixl-cu12")
        .requires("nixl-cu13");
    let index = Index::new(&[
        both,
        twin(12),
        twin(13),
        cuda_runtime("12.8"),
        cuda_runtime("13.0"),
    ]);
    let project = Project::new(&index, "");
    project.manifest("cuda = '12'", "nixl = '*'");
    assert_eq!(
        project.solve(),
        "nixl==1 nixl-cu12==1 nixl-cu13==1 nvidia-cuda-runtime-cu12==12.8"
    );
    project
        .manifest("cuda = '12'", "nixl-cu13 = '*'")
        .run("lock")
        .exits(1)
        .says("is built for CUDA 13");
    project
        .manifest("cuda = '11'", "nixl = '*'")
        .run("lock")
        .exits(1)
        .says("is built for CUDA");
}

#[test]
fn a_plugin_neither_brings_its_framework_in_nor_holds_it_back() {
    let wheel = extension("app", "1", |module| module).library("app", &ops("torch_ops.so", OLD));
    assert_eq!(links(std::slice::from_ref(&wheel)).pins(), "app==1");
    let index = Index::new(&[wheel, torch("2.9.1", OLD), torch("2.10.0", NEW)]);
    let project = Project::new(&index, "app = '*'\ntorch = '*'");
    project
        .run("lock")
        .exits(0)
        .says("warning: app 1: app/torch_ops.so")
        .says("optional plugin");
    assert_eq!(project.pins(), "app==1 torch==2.10.0");
}

#[test]
fn a_package_that_pins_torch_vouches_for_alternatives_at_any_depth() {
    let addon = Wheel::new("addon", "1")
        .library("addon", &ops("lib_torch28.so", OLD))
        .library("addon", &ops("lib_torch29.so", OLD));
    let stack = |server: Wheel| {
        [
            server.requires("torch==2.10.0"),
            Wheel::new("middle", "1").requires("addon"),
            addon.clone(),
            torch("2.10.0", NEW),
        ]
    };
    lock(&stack(app().requires("middle")))
        .1
        .exits(0)
        .says("app 1 pins this pair");
    refused(&stack(app()));
}

#[test]
fn a_library_known_to_be_dispensable_is_not_checked() {
    links(&[
        app().library("app", &ops("libtorch_c_dlpack_addon_torch29-cpu.so", OLD)),
        torch("2.10.0", NEW),
    ]);
}

#[test]
fn files_for_different_gpus_or_features_must_each_link() {
    let by_gpu = app()
        .library("app/sm90", &ops("ops.abi3.so", NEW))
        .library("app/sm100", &ops("ops.abi3.so", OLD));
    refused(&[by_gpu, torch("2.10.0", NEW)]).says("sm100/ops.abi3.so");
    let by_feature = app()
        .library("app", &ops("_fa2.abi3.so", NEW))
        .library("app", &ops("_fa3.abi3.so", OLD));
    refused(&[by_feature, torch("2.10.0", NEW)]).says("_fa3.abi3.so");
}

#[test]
fn one_cuda_major_is_preferred_and_a_second_needs_the_targets_leave() {
    let audio = |version, major: u32| {
        extension("audio", version, |module| {
            module.needs(&format!("libcudart.so.{major}"))
        })
    };
    let index = Index::new(&[
        torch_with("2.9.1", &c10(OLD).needs("libcudart.so.12")).requires("headers-cu13"),
        Wheel::new("headers-cu13", "1"),
        audio("2.9.1", 12),
        audio("2.11.0", 13),
        cuda_runtime("12.8.90"),
        cuda_runtime("12.9.79"),
        cuda_runtime("13.0.96"),
    ]);
    let project = Project::new(&index, "");
    project.manifest("cuda = '<12.9'", "torch = '*'\naudio = '*'");
    assert_eq!(
        project.solve(),
        "audio==2.9.1 headers-cu13==1 nvidia-cuda-runtime-cu12==12.8.90 torch==2.9.1"
    );
    assert_eq!(project.lock()["target"][0]["cuda"], "12.8");
    project
        .manifest("cuda = '12'", "torch = '*'\naudio = '2.11.0'")
        .run("lock")
        .exits(1)
        .says("the target allows cuda = \"12\"");
    project
        .manifest("", "torch = '*'\naudio = '2.11.0'")
        .shell("$SL sync --skip-host-checks")
        .exits(0)
        .says("audio 2.11.0 runs on CUDA 13, side by side with the stack's CUDA 12");
    project.import("torch, audio").exits(0);
}

#[test]
fn a_package_that_pins_both_sides_vouches_and_the_user_does_not() {
    let pair = [torch("2.10.0", NEW), kernel("0.3.21", OLD)];
    refused(&pair);
    let voucher = |specifier: &str| {
        app()
            .requires(&format!("torch{specifier}"))
            .requires("sgl-kernel==0.3.21")
    };
    refused(&[&pair[..], &[voucher(">=2.10")]].concat());
    lock(&[&pair[..], &[voucher("==2.10.0")]].concat())
        .1
        .exits(0)
        .says("warning")
        .says("app 1 pins this pair");
}

#[test]
fn a_clash_fails_only_where_another_wheel_links_to_the_file() {
    let shipper = |name, symbol| {
        Wheel::new(name, "1").library("shared", &Library::new("libshared.so").defines(symbol))
    };
    let pair = [shipper("one", "f"), shipper("two", "f g")];
    lock(&pair)
        .1
        .exits(0)
        .says("warning: one 1: shared/libshared.so is also installed by two 1");
    links(&[shipper("one", "f"), shipper("two", "f")]);
    let user = extension("app", "1", |module| {
        module.needs("libshared.so").runpath("$ORIGIN/../shared")
    });
    refused(&[&pair[..], &[user]].concat()).says("app links to it");
}

#[test]
fn a_library_that_breaks_its_format_is_unproven() {
    let cut = Library::new("x").build()[..600].to_vec();
    lock(&[app().file("app/cut.abi3.so", cut)])
        .1
        .exits(0)
        .says("unproven: app 1: app/cut.abi3.so could not be read");
    lock(&[app().file("app/lfs.abi3.so", "version 1")])
        .1
        .exits(0)
        .says("(it is no ELF library)");
}
