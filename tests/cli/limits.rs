//! Files built to do harm are refused, under a cap on memory and CPU time.

use std::io::{Cursor, Write};

use serde_json::json;
use zip::write::SimpleFileOptions;

use crate::support::fixtures::*;
use crate::support::{Index, Library, Output, Project, Wheel};

fn capped(index: &Index, command: &str) -> Output {
    Project::new(index, "app = '*'")
        .shell(&format!("ulimit -d 1000000; ulimit -t 20; $SL {command}"))
}

fn lock_file(bytes: Vec<u8>) -> Output {
    let index = Index::new([]);
    index.publish_file("app", "app-1-py3-none-any.whl", bytes, json!({}));
    capped(&index, "lock")
}

fn app() -> Wheel {
    Wheel::new("app", "1")
}

/// A zip64 directory of `count` members that each claim `size` bytes, with nothing behind it.
fn directory(count: u64, size: u64) -> Vec<u8> {
    let mut file = vec![0; count as usize * 2];
    let start = file.len() as u64;
    let put = |file: &mut Vec<u8>, fields: &[(u64, usize)]| {
        fields
            .iter()
            .for_each(|(value, length)| file.extend(&u128::from(*value).to_le_bytes()[..*length]));
    };
    for at in 0..count {
        let sizes = [
            (1, 4),
            (u32::MAX.into(), 4),
            (8, 2),
            (12, 2),
            (0, 10),
            (at * 2, 4),
        ];
        put(
            &mut file,
            &[(0x0201_4b50, 4), (45, 2), (45, 4), (8, 2), (0, 8)],
        );
        put(&mut file, &sizes);
        file.extend(format!("{at:08}").bytes());
        put(&mut file, &[(1, 2), (8, 2), (size, 8)]);
    }
    let end = file.len() as u64;
    put(
        &mut file,
        &[
            (0x0606_4b50, 4),
            (44, 8),
            (45, 2),
            (45, 10),
            (count, 8),
            (count, 8),
            (end - start, 8),
            (start, 8),
        ],
    );
    put(
        &mut file,
        &[
            (0x0706_4b50, 8),
            (end, 8),
            (1, 4),
            (0x0605_4b50, 8),
            (u64::MAX, 8),
            (u32::MAX.into(), 6),
        ],
    );
    file
}

#[test]
fn too_many_members_or_inflated_bytes() {
    lock_file(directory(250_001, 1))
        .exits(2)
        .says("limit of 250000 members");
    lock_file(directory(1, 17 << 30))
        .exits(2)
        .says("bytes in one member");
    lock_file(directory(5, 15 << 30))
        .exits(2)
        .says("bytes when unpacked");
    lock_file(app().header("Summary", &"x".repeat(17 << 20)).build())
        .exits(2)
        .says("METADATA")
        .says("limit");
}

#[test]
fn a_wheel_with_as_many_members_as_flashinfer_is_fine() {
    let mut archive = zip::ZipWriter::new_append(Cursor::new(app().build())).unwrap();
    let options = SimpleFileOptions::default()
        .compression_method(zip::CompressionMethod::Stored)
        .large_file(true);
    (0..70_000).for_each(|at| {
        archive
            .start_file(format!("cubins/{at}.cubin"), options)
            .unwrap()
    });
    lock_file(archive.finish().unwrap().into_inner()).exits(0);
}

#[test]
fn a_page_that_inflates_or_nests_without_end() {
    let index = Index::new([]);
    let mut packer = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packer.write_all(&[b' '; 1 << 20]).unwrap();
    index.put(
        "/simple/app/",
        "text/html",
        packer.finish().unwrap().repeat(2000),
    );
    index.tamper(|_, reply| reply.with("Content-Encoding", "gzip"));
    capped(&index, "lock")
        .exits(2)
        .says("limit of 67108864 bytes");

    index.tamper(|_, reply| reply);
    index.put(
        "/simple/app/",
        "application/json",
        format!("{{\"meta\": {{\"x\": {}", "[".repeat(1 << 20)),
    );
    capped(&index, "lock")
        .exits(2)
        .says("not a valid index page");
}

#[test]
fn nesting_in_a_requirement_a_manifest_or_a_lock() {
    let marker = format!(
        "b; {}os_name == 'posix'{}",
        "(".repeat(50_000),
        ")".repeat(50_000)
    );
    let pairs: String = (0..40)
        .map(|at| format!("extra == 'a{at}' and extra == 'b{at}' or "))
        .collect();
    for requirement in [
        marker.replace("((((", "((((\n "),
        marker,
        format!("b; {pairs} extra == 'c'"),
    ] {
        lock_file(app().requires(&requirement).build())
            .exits(1)
            .says("a marker that is too involved");
    }
    let index = Index::new([]);
    let (project, nested) = (
        Project::new(&index, "app = '*'"),
        format!("x = {}", "[".repeat(100_000)),
    );
    project
        .write("stack.lock", &nested)
        .run("check")
        .exits(1)
        .says("damaged");
    project.write("stack.toml", &nested).run("lock").exits(2);
}

#[test]
fn a_library_that_claims_too_many_symbols() {
    let mut library = Library::new("x.abi3.so")
        .flag("-Wl,--hash-style=sysv")
        .defines("f")
        .build();
    let project = Project::empty();
    let sections = project
        .write("x.so", &library)
        .shell("readelf -SW x.so | grep -o ' HASH.*'")
        .exits(0)
        .stdout;
    let table = usize::from_str_radix(sections.split_whitespace().nth(2).unwrap(), 16).unwrap();
    library[table + 4..table + 8].fill(0xff);
    lock_file(app().file("app/x.abi3.so", library).build())
        .exits(2)
        .says("limit of 2000000 symbols");
}

#[test]
fn a_symbol_that_nests_or_expands_without_end_is_still_reported() {
    let doubling: String = "0123456789ABCDEFGHIJKLMNOPQRSTUV"
        .chars()
        .map(|at| format!("S_IS{at}_S{at}_E"))
        .collect();
    for symbol in [
        format!("_Z1f1AIiiE{doubling}"),
        format!("_Z1f{}i", "P".repeat(4000)),
    ] {
        lock_file(extension("app", "1", |module| module.imports(&symbol)).build())
            .exits(1)
            .says(&symbol[..12]);
    }
}

#[test]
fn names_from_a_wheel_neither_escape_nor_steer_the_terminal() {
    lock_file(app().file("../../outside.py", "").build())
        .exits(2)
        .says("outside the environment");
    let module = Library::new("x.abi3.so")
        .needs("lib\x1b[2Jx.so")
        .code(r#"asm(".data\n.quad \"torch_\033]0;x\"");"#);
    let index = Index::new(&[
        app().library(
            "app/\x1b[31m\u{9b}\u{202e}\r",
            &module.needs("libc10_cuda.so"),
        ),
        torch("2", OLD),
    ]);
    for command in [
        "lock",
        "lock --json",
        "inspect app",
        "inspect app -v --symbol=",
        "inspect app --json",
        "matrix app torch",
    ] {
        let output = capped(&index, command).says("31m").all();
        assert!(
            !output.contains(|c: char| c.is_control() && c != '\n' || c == '\u{202e}'),
            "{command}: {output:?}"
        );
    }
}

#[test]
fn a_remote_page_cannot_name_a_local_file() {
    let index = Index::new([]);
    let project = Project::new(&index, "app = '*'");
    let local = format!(
        "file://{}",
        app().write_into(&project.path("home")).display()
    );
    index.anchors("/simple/app/", [local.clone()]);
    project.run("lock").exits(1).says("no index lists app");
    index.publish(&app());
    index.anchors("/simple/app/", [index.host(&app())]);
    index.tamper(move |request, reply| {
        if request.is_for_wheel() {
            crate::support::Reply::redirect(&local)
        } else {
            reply
        }
    });
    project.run("lock").exits(2).says("not HTTP");
}
