//! The projects in the TOML file that `BENCH_PROJECTS` names. Each `[[project]]` has a `name`, a `python`, its
//! `dependencies`, and perhaps uv's `override-dependencies` and `constraint-dependencies`.

use serde_json::{Value, json};

use crate::measure::{STACKLOCK, Sample, median_of, uv_compile, with_tools};
use crate::support::Project;

pub fn run() {
    let Ok(path) = std::env::var("BENCH_PROJECTS") else {
        return println!("Skipped: BENCH_PROJECTS is not set.");
    };
    let listed: Value = toml::from_str(&std::fs::read_to_string(path).unwrap()).unwrap();
    println!("| Project | Cold | uv's | Ratio | Warm | uv's | Ratio | Read | Memory | uv's |");
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|");
    let mut totals = [Sample::default(); 4];
    for entry in listed["project"].as_array().unwrap() {
        let (project, compile) = (
            project(entry),
            uv_compile("pyproject.toml", entry["python"].as_str().unwrap()),
        );
        let both = || {
            [
                Sample::take(&project, STACKLOCK, "lock -U --json"),
                Sample::take(&project, "uv", &compile),
            ]
        };
        let ([cold, uv_cold], [warm, uv_warm]) = (both(), median_of(3, both));
        print_row(
            entry["name"].as_str().unwrap(),
            [cold, uv_cold, warm, uv_warm],
        );
        for (total, sample) in totals.iter_mut().zip([cold, uv_cold, warm, uv_warm]) {
            total.seconds += sample.seconds;
            total.megabytes = total.megabytes.max(sample.megabytes);
            total.traffic.get_or_insert_default().0 += sample.traffic.unwrap_or_default().0;
        }
    }
    print_row("all", totals);
}

fn print_row(name: &str, [cold, uv_cold, warm, uv_warm]: [Sample; 4]) {
    let (times, read) = (
        format!("{} | {}", cold.beside(&uv_cold), warm.beside(&uv_warm)),
        cold.read(),
    );
    let (memory, uv_memory) = (
        cold.megabytes.max(warm.megabytes),
        uv_cold.megabytes.max(uv_warm.megabytes),
    );
    println!("| {name} | {times} | {read} | {memory} MB | {uv_memory} MB |");
}

fn project(entry: &Value) -> Project {
    // uv runs flash-attn's setup.py, which would otherwise download a wheel.
    let project = with_tools(Project::online().env("FLASH_ATTENTION_FORCE_BUILD", "TRUE"));
    let list = |key: &str| format!("{key} = {}\n", entry.get(key).unwrap_or(&json!([])));
    let text = [
        "[project]\nname = 'app'\nversion = '1'\n",
        &list("dependencies"),
        "[tool.uv]\nexclude-newer = '2026-12-25T00:00:00Z'\n",
        &list("override-dependencies"),
        &list("constraint-dependencies"),
        &format!(
            "[tool.stacklock.target]\npython = {}\nplatform = 'x86_64-manylinux_2_35'\n",
            entry["python"]
        ),
    ];
    project.write("pyproject.toml", text.concat());
    project
}
