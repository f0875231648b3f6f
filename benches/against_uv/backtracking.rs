//! Only the oldest of a package's releases fits, and only its metadata tells.

use serde_json::json;

use crate::measure::{STACKLOCK, Sample, median_of, uv_compile, with_tools};
use crate::support::fixtures::plain;
use crate::support::{Index, Project};

const VERSIONS: usize = 2000;

pub fn run() {
    println!(
        "| Versions | Run | Time | uv's | Ratio | Memory | uv's |\n|--:|---|--:|--:|--:|--:|--:|"
    );
    let index = Index::new([]);
    for version in (1..=VERSIONS).map(|number| number.to_string()) {
        for wheel in [
            plain("client", &version).requires(&format!("core=={version}")),
            plain("core", &version),
        ] {
            index.publish_with(&wheel, json!({ "core-metadata": true }));
        }
    }
    let project = with_tools(Project::new(&index, "client = '*'\ncore = '1'"));
    project.write("requirements.in", "client\ncore==1");
    let compile = uv_compile("requirements.in", "3.12") + " --cache-dir home/cache/uv";
    for (run, flag) in [("cold", ""), ("offline", "--offline")] {
        let [ours, uv] = median_of(5, || {
            if flag.is_empty() {
                project.forget_cache();
            }
            let ours = Sample::take(
                &project,
                STACKLOCK,
                &format!("lock --upgrade --json {flag}"),
            );
            [
                ours,
                Sample::take(&project, "uv", &format!("{compile} {flag}")),
            ]
        });
        assert_eq!(project.pins(), "client==1 core==1");
        println!(
            "| {VERSIONS} | {run} | {} | {} MB | {} MB |",
            ours.beside(&uv),
            ours.megabytes,
            uv.megabytes
        );
    }
}
