//! Inputs far larger than real ones, each at two sizes, to show how the work grows.

use crate::measure::{STACKLOCK, Sample, median_of};
use crate::support::fixtures::plain;
use crate::support::{Index, Library, Project, Wheel};

type Publish = fn(&Index, usize);

const INPUTS: [(&str, usize, Publish); 4] = [
    ("`Requires-Dist` lines", 20_000, requirements),
    ("Compiled modules in one wheel", 5000, modules),
    ("Libraries that each need the next", 5000, chain),
    ("kB of index page", 60_000, page),
];

pub fn run() {
    println!(
        "| Input | Count | Time | Memory | A tenth of it | Memory |\n|---|--:|--:|--:|--:|--:|"
    );
    for (name, count, publish) in INPUTS {
        let cells = [count, count / 10].map(|count| {
            let index = Index::new([]);
            publish(&index, count);
            let project = Project::new(&index, "app = '*'");
            let [sample] = median_of(3, || {
                [Sample::take(
                    project.forget_cache(),
                    STACKLOCK,
                    "lock --upgrade",
                )]
            });
            format!("{:.2} s | {} MB", sample.seconds, sample.megabytes)
        });
        println!("| {name} | {count} | {} |", cells.join(" | "));
    }
}

fn requirements(index: &Index, count: usize) {
    index.publish(&plain("base", "0"));
    index.publish(&(1..=count).fold(plain("app", "1"), |wheel, at| {
        wheel.requires(&format!("base!={at}"))
    }));
}

fn modules(index: &Index, count: usize) {
    let module = Library::new("m00000.abi3.so").build();
    let add = |wheel: Wheel, at| {
        wheel.file(
            &format!("app/m{at:05}.abi3.so"),
            renumbered(&module, &[("m00000", at)]),
        )
    };
    index.publish(&(0..count).fold(plain("app", "1"), add));
}

fn chain(index: &Index, count: usize) {
    let link = Library::new("libl00000.so")
        .needs("libl99999.so")
        .runpath("$ORIGIN")
        .build();
    let add = |wheel: Wheel, at| {
        wheel.file(
            &format!("app/libl{at:05}.so"),
            renumbered(&link, &[("l00000", at), ("l99999", (at + 1).min(count))]),
        )
    };
    let first = plain("app", "1").library(
        "app",
        &Library::new("_ext.abi3.so")
            .needs("libl00001.so")
            .runpath("$ORIGIN"),
    );
    index.publish(&(1..=count).fold(first, add));
}

fn page(index: &Index, kilobytes: usize) {
    let others = (0..kilobytes * 1000 / 59).map(|at| format!("/app-0.{at:07}-py3-none-any.whl"));
    index.anchors(
        "/simple/app/",
        others.chain([index.host(&plain("app", "1"))]),
    );
}

/// A copy of a library with other numbers in its names, which spares compiling thousands.
fn renumbered(library: &[u8], names: &[(&str, usize)]) -> Vec<u8> {
    let mut copy = library.to_vec();
    for (name, number) in names {
        for at in memchr::memmem::find_iter(library, name) {
            copy[at + 1..at + name.len()].copy_from_slice(format!("{number:05}").as_bytes());
        }
    }
    copy
}
