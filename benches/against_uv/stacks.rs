//! Real stacks from the default index.

use std::time::Duration;

use crate::measure::{STACKLOCK, Sample, median_of, uv_compile, with_tools};
use crate::replay::{Link, Replay};
use crate::support::Project;

type Packages = &'static [(&'static str, &'static str)];

const TOP_LEVEL: Packages = &[
    ("torch", ">=2.9,<2.11"),
    ("sgl-kernel", "==0.3.21"),
    ("flashinfer-python", "==0.6.4"),
];
const STACKS: [(&str, Packages); 3] = [
    ("top-level", TOP_LEVEL),
    ("unpinned", &[("torch", ""), ("sgl-kernel", "")]),
    ("sglang", &[("sglang", "==0.5.9")]),
];

pub fn nearby() {
    compare(&STACKS, None);
}

pub fn replayed() {
    let link = Link {
        delay: Duration::from_millis(20),
        megabits_per_second: 1000.0,
    };
    compare(&STACKS, Some(&Replay::start(link)));
}

pub fn distant() {
    let link = Link {
        delay: Duration::from_millis(50),
        megabits_per_second: 200.0,
    };
    compare(&STACKS[..1], Some(&Replay::start(link)));
}

pub fn for_a_gpu() {
    println!("| Stack | GPU | Result | Time | Read | Memory |\n|---|---|---|--:|--:|--:|");
    for (name, packages, gpu, code) in [
        ("top-level", TOP_LEVEL, "H100", 0),
        ("top-level", TOP_LEVEL, "RTX PRO 6000 Blackwell", 0),
        ("torch 2.5.1", &[("torch", "==2.5.1")], "RTX 5090", 1),
    ] {
        let project = project(&format!("gpus = ['{gpu}']"), packages);
        let [ours] = median_of(3, || {
            [Sample::ending(
                code,
                project.forget_cache(),
                STACKLOCK,
                "lock -U --json",
            )]
        });
        let result = if code == 0 { "locked" } else { "refused" };
        println!(
            "| {name} | {gpu} | {result} | {:.1} s | {} | {} MB |",
            ours.seconds,
            ours.read(),
            ours.megabytes
        );
    }
}

fn compare(stacks: &[(&str, Packages)], replay: Option<&Replay>) {
    println!("| Stack | Run | Time | uv's | Ratio | Read | Requests | Memory | uv's |");
    println!("|---|---|--:|--:|--:|--:|--:|--:|--:|");
    let compile = uv_compile("requirements.in", "3.12");
    for (name, packages) in stacks {
        let mut project = project("", packages);
        if let Some(replay) = replay {
            project = project.env("UV_DEFAULT_INDEX", &replay.url);
        }
        // The first runs fill whatever caches lie between here and PyPI, and the cache to publish.
        project
            .shell(&format!("$SL lock --cache-dir published; uv {compile}"))
            .exits(0);
        let published = project.serve("published", &[]);
        let shared = format!("lock --upgrade --shared-cache {}", published.url);
        for (run, is_cold, ours, theirs) in [
            ("cold", true, "lock --upgrade", ""),
            ("cold, published cache", true, &shared, ""),
            ("warm", false, "lock --upgrade", "--upgrade"),
            ("offline", false, "lock --upgrade --offline", "--offline"),
            ("check", false, "check", "--offline"),
        ] {
            let [ours, uv] = median_of(if is_cold { 3 } else { 7 }, || {
                if is_cold {
                    project.forget_cache();
                }
                let ours = Sample::take(&project, STACKLOCK, &format!("{ours} --json"));
                replay.map(Replay::take_traffic);
                let uv = Sample::take(&project, "uv", &format!("{compile} {theirs}"));
                [
                    ours,
                    Sample {
                        traffic: replay.map(Replay::take_traffic),
                        ..uv
                    },
                ]
            });
            let (uv_bytes, uv_requests) =
                uv.traffic
                    .map_or_else(Default::default, |(bytes, requests)| {
                        (
                            format!(" (uv: {:.1})", bytes as f64 / 1e6),
                            format!(" (uv: {requests})"),
                        )
                    });
            println!(
                "| {name} | {run} | {} | {}{uv_bytes} | {}{uv_requests} | {} MB | {} MB |",
                ours.beside(&uv),
                Sample {
                    wheel_bytes: ours.wheel_bytes.filter(|_| run == "cold"),
                    ..ours
                }
                .read(),
                ours.traffic.unwrap_or_default().1,
                ours.megabytes,
                uv.megabytes,
            );
        }
    }
}

fn project(more_of_target: &str, packages: Packages) -> Project {
    let project = with_tools(Project::online());
    let lines = |line: fn(&(&str, &str)) -> String| packages.iter().map(line).collect::<String>();
    project
        .write(
            "requirements.in",
            lines(|(name, versions)| format!("{name}{versions}\n")),
        )
        .manifest(
            &format!(
                "python = '3.12'\nplatform = 'x86_64-manylinux_2_35'\ncuda = '12'\n{more_of_target}"
            ),
            &(lines(|(name, versions)| format!("{name} = '{versions}'\n"))
                + "[resolve]\nexclude-newer = 2026-12-24"),
        );
    project
}
