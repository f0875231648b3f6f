//! One timed run of a program.

use std::time::Instant;

use crate::support::{Output, Project};

pub const STACKLOCK: &str = env!("CARGO_BIN_EXE_stacklock");

#[derive(Clone, Copy)]
pub struct Sample {
    pub seconds: f64,
    /// Peak resident memory.
    pub megabytes: u64,
    /// Bytes and requests.
    pub traffic: Option<(u64, u64)>,
    pub wheel_bytes: Option<u64>,
}

impl Sample {
    /// GNU time measures the memory: a child of this process would start from this one's peak.
    pub fn take(project: &Project, program: &str, arguments: &str) -> Self {
        let mut command = project.command("/usr/bin/time");
        command.args(["--format", "%M", program]).args(arguments.split_whitespace());
        let started = Instant::now();
        let output = Output::from(command.output().unwrap()).exits(0);
        let seconds = started.elapsed().as_secs_f64();
        let stats = &serde_json::from_str::<serde_json::Value>(&output.stdout).unwrap_or_default()["stats"];
        Self {
            seconds,
            megabytes: output.stderr.lines().last().unwrap().parse::<u64>().unwrap() * 1024 / 1_000_000,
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
        Sample { megabytes: all.iter().map(|run| run[program].megabytes).max().unwrap(), ..all[runs / 2][program] }
    })
}
