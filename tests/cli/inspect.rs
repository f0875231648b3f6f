//! `inspect`, judged by readelf, nvcc and ptxas.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::tools::{self, device_library};
use crate::support::{Library, Project, readelf};

#[test]
fn a_wheel_is_named_by_requirement_url_or_path() {
    let index = broken_pair();
    let (project, wheel) = (Project::new(&index, ""), kernel("0.3.21", OLD));
    let by_requirement = project
        .run("inspect sgl-kernel")
        .exits(0)
        .says("libc10_cuda.so (torch)")
        .says("1 from torch")
        .stdout;
    for subject in [
        index.server.url(&index.host(&wheel)),
        wheel
            .write_into(&project.path("home"))
            .display()
            .to_string(),
    ] {
        assert_eq!(
            project.run(&format!("inspect {subject}")).exits(0).stdout,
            by_requirement
        );
    }
    insta::assert_snapshot!(
        project
            .run("inspect torch==2.10.0 --symbol cuda::c10_cuda")
            .exits(0)
            .stdout
    );
    project.run("inspect torch --symbol nowhere").exits(1);
    project
        .run("inspect stack.toml")
        .exits(2)
        .says("not a wheel");
}

#[test]
fn the_facts_are_those_that_readelf_prints() {
    let provider = Library::new("libprovider.so.1")
        .defines_versioned("OLD_1", "old")
        .defines_versioned("NEW_2", "fresh");
    let user = Library::new("libuser.so")
        .links(&provider)
        .imports("old fresh puts")
        .imports_weakly("maybe");
    let compatible = provider
        .clone()
        .code(r#"extern "C" void earlier() {} asm(".symver earlier,fresh@OLD_1");"#);
    let project = Project::empty();
    for library in [
        compatible,
        user.clone()
            .runpath("$ORIGIN:/opt/lib")
            .defines("own")
            .code("__thread int counter; int data = 1;"),
        user.clone()
            .flag("-Wl,--disable-new-dtags,-rpath,$ORIGIN/..")
            .flag("-Wl,--hash-style=sysv"),
        user.flag("-s"),
    ] {
        let answer = project
            .write("lib.so", library.build())
            .run("inspect lib.so --json --symbol=")
            .exits(0)
            .json();
        assert_eq!(
            readelf::inspected(&answer["libraries"][0]),
            readelf::facts(&project.path("lib.so"))
        );
    }
}

#[test]
fn architectures_and_embedded_ptx_are_read_under_any_compression() {
    let codes = "-gencode arch=compute_80,code=sm_80 -gencode arch=compute_90a,code=sm_90a \
                 -gencode arch=compute_100f,code=sm_100f -gencode arch=compute_120,code=compute_120";
    let project = Project::empty();
    for compression in [
        "--no-compress",
        "-Xfatbin -compress-all",
        "-Xfatbin -compress-all --compress-mode=speed",
    ] {
        project.write(
            "kernel.so",
            device_library(&format!("{codes} {compression}")),
        );
        let answer = project
            .run("inspect kernel.so --ptx --json")
            .exits(0)
            .json();
        let expected = json!({ "cubin": ["sm_80", "sm_90a", "sm_100f"], "ptx": ["sm_120"] });
        assert_eq!(
            answer["libraries"][0]["device_code"], expected,
            "{compression}"
        );
        assert_eq!(
            (&answer["ptx"][0]["version"], &answer["ptx"][0]["target"]),
            (&json!("9.0"), &json!("sm_120"))
        );
    }
}

/// Whether ptxas accepts `source`, after checking that stacklock says the same.
#[track_caller]
fn is_sound(project: &Project, source: &str, gpu: &str) -> bool {
    project.write("kernel.ptx", source);
    let mut ptxas = tools::cuda("ptxas");
    let judged = ptxas
        .args(["-c", "-arch", gpu, "kernel.ptx"])
        .current_dir(project.path(""))
        .output()
        .unwrap();
    let ours = project.run("inspect kernel.ptx");
    assert_eq!(
        ours.code,
        Some((!judged.status.success()).into()),
        "{source}\n{}{judged:?}",
        ours.all()
    );
    judged.status.success()
}

#[test]
fn a_target_needs_the_version_that_ptxas_demands() {
    let versions = "6.2 6.3 6.5 7.0 7.1 7.3 7.4 7.7 7.8 8.0 8.5 8.6 8.7 8.8 9.0";
    let project = Project::empty();
    for target in
        "75 80 86 87 88 89 90 90a 100 100a 100f 103 103a 103f 110 110a 110f 120 120a 120f 121 121a 121f".split(' ')
    {
        let module = |version: &str| {
            format!(".version {version}\n.target sm_{target}\n.address_size 64\n.entry k() {{ ret; }}\n")
        };
        let versions: Vec<&str> = versions.split(' ').collect();
        let first = versions.partition_point(|version| !is_sound(&project, &module(version), &format!("sm_{target}")));
        assert!((1..versions.len()).contains(&first), "{target}");
    }
}

#[test]
fn a_name_that_nothing_defines_is_found_where_ptxas_finds_it() {
    let module = |global: &str, call: &str, in_debug: &str| {
        format!(
            ".version 8.0\n.target sm_80, debug\n.address_size 64\n.file 1 \"lib.rs\"\n\
             .global .align 1 .b8 anon_$_9f3c_$_47[2] = {{104, 105}};\n\
             .extern .func helper();\n\
             .visible .entry kernel(.param .u64 out)\n{{\n.reg .b64 %rd<3>;\n.reg .pred p;\n.loc 1 1 0\n\
             ld.param.u64 %rd1, [out]; // no_such_name\nmov.u64 %rd2, {global};\nsetp.eq.u64 p, %rd1, 0;\n\
             @p bra $L_done;\ncall.uni {call}, ();\n$L_done:\nret;\n}}\n\
             .section .debug_abbrev\n{{\n.b8 1,52,0,17,1,0,0,0\n}}\n\
             .section .debug_info\n{{\n.b32 16\n.b8 2,0\n.b32 .debug_abbrev\n.b8 8,1\n.b64 {in_debug}\n}}\n"
        )
    };
    let (project, name) = (Project::empty(), "anon_$_9f3c_$_47");
    assert!(is_sound(&project, &module(name, "helper", name), "sm_80"));
    let sampler = ".version 8.0\n.target sm_80, texmode_independent\n.global .samplerref s = { filter_mode = nearest };";
    assert!(is_sound(&project, sampler, "sm_80"));
    assert!(!is_sound(
        &project,
        &module("absent", "helper", name),
        "sm_80"
    ));
    assert!(!is_sound(&project, &module(name, "helpre", name), "sm_80"));
    assert!(!is_sound(
        &project,
        &module(name, "helper", "anon.9f3c.47"),
        "sm_80"
    ));

    let wheel =
        crate::support::Wheel::new("app", "1").file("app/kernel.ptx", project.read("kernel.ptx"));
    insta::assert_snapshot!(
        project
            .run(&format!(
                "inspect {}",
                wheel.write_into(&project.path("home")).display()
            ))
            .exits(1)
            .stdout
            .lines()
            .skip(2)
            .collect::<Vec<_>>()
            .join("\n")
    );
}
