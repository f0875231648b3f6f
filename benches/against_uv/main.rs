//! stacklock beside uv, as Markdown tables. It needs PyPI.
//!
//! `cargo bench -- [programs] [replay] [far] [pypi] [gpu] [projects] [own] [backtracking] [scale] [refusals] [large]`

mod backtracking;
mod large;
mod measure;
mod own_code;
mod programs;
mod projects;
mod refusals;
mod replay;
mod scale;
mod stacks;
#[path = "../../tests/support/mod.rs"]
mod support;

const PARTS: [(&str, &str, fn()); 11] = [
    ("programs", "Programs that run", programs::run),
    (
        "replay",
        "As on PyPI, 20 ms away at 1 Gbit/s",
        stacks::replayed,
    ),
    (
        "far",
        "As on PyPI, 50 ms away at 200 Mbit/s",
        stacks::distant,
    ),
    ("pypi", "From the default index", stacks::nearby),
    ("gpu", "With a GPU named", stacks::for_a_gpu),
    ("projects", "Whole projects", projects::run),
    ("own", "With code of the user's", own_code::run),
    (
        "backtracking",
        "Going back through a long history",
        backtracking::run,
    ),
    ("scale", "On a growing index", scale::run),
    ("refusals", "Refusals", refusals::run),
    ("large", "Inputs near the limits", large::run),
];

fn main() {
    let chosen: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let installed =
        std::process::Command::new(support::tools::repository().join("scripts/install-tools.sh"))
            .status();
    assert!(installed.unwrap().success());
    for (name, title, run) in PARTS {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            println!("\n{title}:\n");
            run();
        }
    }
}
