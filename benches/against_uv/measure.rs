//! One timed run of a program.

use std::time::Instant;

use crate::support::{Output, Project};

pub const STACKLOCK: &str = env!("CARGO_BIN_EXE_stacklock");

#[derive(Clone, Copy, Default)]
pub struct Sample {
    pub seconds: f64,
    /// Peak resident memory.
    pub megabytes: u64,
    /// Bytes and requests.
    pub traffic: Option<(u64, u64)>,
    pub wheel_bytes: Option<u64>,
}

impl Sample {
    pub fn take(project: &Project, program: &str, arguments: &str) -> Self {
        Self::ending(0, project, program, arguments)
    }

    /// The cells for both times and their ratio.
    pub fn beside(&self, uv: &Self) -> String {
        format!(
            "{:.3} s | {:.3} s | {:.2}",
            self.seconds,
            uv.seconds,
            self.seconds / uv.seconds
        )
    }

    /// The bytes read, and their share of the locked files.
    pub fn read(&self) -> String {
        let bytes = self.traffic.unwrap_or_default().0 as f64;
        let share = self
            .wheel_bytes
            .filter(|all| *all > 0)
            .map(|all| format!(", {:.1}%", 100.0 * bytes / all as f64));
        format!("{:.1} MB{}", bytes / 1e6, share.unwrap_or_default())
    }

    /// GNU time measures the memory: a child of this process would start from this one's peak.
    pub fn ending(code: i32, project: &Project, program: &str, arguments: &str) -> Self {
        let mut command = project.command("/usr/bin/time");
        command
            .args(["--format", "%M", program])
            .args(arguments.split_whitespace());
        let started = Instant::now();
        let output = Output::from(command.output().unwrap()).exits(code);
        let seconds = started.elapsed().as_secs_f64();
        let stats =
            &serde_json::from_str::<serde_json::Value>(&output.stdout).unwrap_or_default()["stats"];
        Self {
            seconds,
            megabytes: output
                .stderr
                .lines()
                .last()
                .unwrap()
                .parse::<u64>()
                .unwrap()
                * 1024
                / 1_000_000,
            traffic: stats["bytes_read"].as_u64().zip(stats["requests"].as_u64()),
            wheel_bytes: stats["wheel_bytes"].as_u64(),
        }
    }
}

/// For each program, the run of median time, with the most memory of any run.
pub fn median_of<const N: usize>(runs: usize, take: impl FnMut() -> [Sample; N]) -> [Sample; N] {
    let mut all: Vec<[Sample; N]> = std::iter::repeat_with(take).take(runs).collect();
    std::array::from_fn(|program| {
        all.sort_by(|a, b| a[program].seconds.total_cmp(&b[program].seconds));
        Sample {
            megabytes: all.iter().map(|run| run[program].megabytes).max().unwrap(),
            ..all[runs / 2][program]
        }
    })
}

/// uv's arguments for the same solve, in a project `with_tools`.
pub fn uv_compile(file: &str, python: &str) -> String {
    format!(
        "pip compile {file} --quiet --python tools/bin/python --python-version {python} \
         --python-platform x86_64-manylinux_2_35 --exclude-newer 2026-12-25T00:00:00Z"
    )
}

/// Given an interpreter, uv spends no time searching for one.
pub fn with_tools(project: Project) -> Project {
    std::os::unix::fs::symlink(crate::support::tools::folder(), project.path("tools")).unwrap();
    project
}
