//! stacklock beside uv, as Markdown tables. It needs PyPI.
//!
//! `cargo bench -- [pypi] [gpu] [projects] [far] [backtracking] [scale] [refusals] [large]`

mod backtracking;
mod far_index;
mod large;
mod measure;
mod projects;
mod refusals;
mod scale;
mod stacks;
#[path = "../../tests/support/mod.rs"]
mod support;

const PARTS: [(&str, &str, fn()); 8] = [
    ("pypi", "From the default index", stacks::nearby),
    ("gpu", "With a GPU named", stacks::for_a_gpu),
    ("projects", "Whole projects", projects::run),
    ("far", far_index::DESCRIPTION, stacks::distant),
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
