//! stacklock beside uv, as Markdown tables: `cargo bench -- [pypi] [far] [scale] [refusals]`. It needs PyPI.

mod far_index;
mod measure;
mod refusals;
mod scale;
#[path = "../../tests/support/mod.rs"]
mod support;

use far_index::FarIndex;
use measure::{STACKLOCK, Sample, median_of};
use support::Project;

const STACKS: [(&str, &[(&str, &str)]); 3] = [
    ("top-level", &[("torch", ">=2.9,<2.11"), ("sgl-kernel", "==0.3.21"), ("flashinfer-python", "==0.6.4")]),
    ("unpinned", &[("torch", ""), ("sgl-kernel", "")]),
    ("sglang", &[("sglang", "==0.5.9")]),
];
const UV: &str = "pip compile requirements.in --quiet --python tools/bin/python --python-version 3.12 \
                  --python-platform x86_64-manylinux_2_35 --exclude-newer 2026-12-25T00:00:00Z";

fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let is_chosen = |part: &str| chosen.is_empty() || chosen.iter().any(|word| word == part);
    let installed = std::process::Command::new(support::tools::repository().join("scripts/install-tools.sh")).status();
    assert!(installed.unwrap().success());
    if is_chosen("pypi") {
        println!("\nFrom the default index:\n");
        compare(&STACKS, None);
    }
    if is_chosen("far") {
        println!("\nThrough {}:\n", far_index::DESCRIPTION);
        compare(&STACKS[..1], Some(&FarIndex::start()));
    }
    if is_chosen("scale") {
        println!("\nOn a synthetic index:\n");
        scale::run();
    }
    if is_chosen("refusals") {
        println!("\nRefusals on a synthetic index:\n");
        refusals::run();
    }
}

fn compare(stacks: &[(&str, &[(&str, &str)])], far: Option<&FarIndex>) {
    println!(
        "| Stack | Run | Time | uv's | Ratio | Read | Requests | Memory | uv's |\n|---|---|--:|--:|--:|--:|--:|--:|--:|"
    );
    for (name, packages) in stacks {
        let mut project = project(packages);
        if let Some(far) = far {
            project = project.env("UV_DEFAULT_INDEX", &far.url);
        }
        // The first runs fill whatever caches lie between here and PyPI, and the cache to publish.
        project.shell(&format!("$SL lock --cache-dir published; uv {UV}")).exits(0);
        let published = project.serve("published", &[]);
        let shared = format!("lock --upgrade --shared-cache {}", published.url);
        for (run, is_cold, ours, theirs) in [
            ("cold", true, "lock --upgrade", ""),
            ("cold, published cache", true, &shared, ""),
            ("warm", false, "lock --upgrade", ""),
            ("offline", false, "lock --upgrade --offline", "--offline"),
            ("check", false, "check", "--offline"),
        ] {
            let [ours, uv] = median_of(if is_cold { 3 } else { 7 }, || {
                if is_cold {
                    project.forget_cache();
                }
                let ours = Sample::take(&project, STACKLOCK, &format!("{ours} --json"));
                far.map(FarIndex::take_traffic);
                let uv = Sample::take(&project, "uv", &format!("{UV} {theirs}"));
                [ours, Sample { traffic: far.map(FarIndex::take_traffic), ..uv }]
            });
            let (bytes, requests) = ours.traffic.unwrap_or_default();
            let (uv_bytes, uv_requests) = uv.traffic.map_or_else(Default::default, |(bytes, requests)| {
                (format!(" (uv: {:.1})", bytes as f64 / 1e6), format!(" (uv: {requests})"))
            });
            let share = ours.wheel_bytes.filter(|_| run == "cold");
            let share = share.map(|all| format!(", {:.1}%", 100.0 * bytes as f64 / all as f64)).unwrap_or_default();
            println!(
                "| {name} | {run} | {:.3} s | {:.3} s | {:.2} | {:.1} MB{share}{uv_bytes} | {requests}{uv_requests} | {} MB | {} MB |",
                ours.seconds,
                uv.seconds,
                ours.seconds / uv.seconds,
                bytes as f64 / 1e6,
                ours.megabytes,
                uv.megabytes,
            );
        }
    }
}

fn project(packages: &[(&str, &str)]) -> Project {
    let project = Project::online();
    // Given an interpreter, uv spends no time searching for one.
    std::os::unix::fs::symlink(support::tools::folder(), project.path("tools")).unwrap();
    let lines = |line: fn(&(&str, &str)) -> String| packages.iter().map(line).collect::<String>();
    project.write("requirements.in", lines(|(name, versions)| format!("{name}{versions}\n"))).manifest(
        "python = '3.12'\nplatform = 'x86_64-manylinux_2_35'\ncuda = '12'",
        &(lines(|(name, versions)| format!("{name} = '{versions}'\n")) + "[resolve]\nexclude-newer = 2026-12-24"),
    );
    project
}
