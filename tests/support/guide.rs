//! Follows a page of `docs/guides` as its reader would.
//!
//! A block marked `file=NAME` is written, and the commands of a `console` block are run. What a block shows must be in
//! the output, in that order, with `...` for anything. A command fails exactly if an error is shown.

use super::{Project, tools};

pub const ALL: [&str; 6] = [
    "check-a-uv-project",
    "start-a-gpu-project",
    "cuda-13-on-blackwell",
    "build-an-image",
    "my-import-fails",
    "run-an-old-repository",
];

/// `python` takes the place of the page's 3.12.
pub fn follow(name: &str, project: &Project, python: &str) {
    let page = std::fs::read_to_string(tools::repository().join(format!("docs/guides/{name}.md")))
        .unwrap();
    let page = page.replace("3.12", python);
    let blocks = page
        .split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap());
    for (info, text) in blocks {
        match (info, info.split_once(" file=")) {
            (_, Some((_, file))) => drop(project.write(file, text)),
            ("console", _) => format!("\n{text}")
                .split("\n$ ")
                .skip(1)
                .for_each(|step| take_step(project, step)),
            ("dockerfile", _) => {
                let line = text
                    .lines()
                    .find_map(|line| line.strip_prefix("RUN sh "))
                    .unwrap();
                project
                    .shell(&format!(
                        "sh {}; test -x opt/venv/bin/python",
                        line.replace("/opt", "opt")
                    ))
                    .exits(0);
            }
            _ => {}
        }
    }
}

fn take_step(project: &Project, step: &str) {
    let (command, shown) = step.split_once('\n').unwrap_or((step, ""));
    let output = project.shell(&format!(
        "stacklock() {{ \"$SL\" \"$@\"; }}; {command} 2>&1"
    ));
    let mut lines = output.stdout.lines();
    for wanted in shown.lines().filter(|line| *line != "...") {
        assert!(
            lines.any(|line| fits(wanted, line)),
            "`{command}` does not print `{wanted}`:\n{}",
            output.stdout
        );
    }
    let fails = shown.lines().any(|line| {
        line.starts_with("error: ")
            || line
                .split(' ')
                .next()
                .is_some_and(|it| it.ends_with("Error:"))
    });
    output.exits(fails.into());
}

/// The widths of a table's columns do not count.
fn fits(pattern: &str, line: &str) -> bool {
    let squeezed = |text: &str| text.split_whitespace().collect::<String>();
    let parts: Vec<String> = pattern
        .split("...")
        .map(|part| glob::Pattern::escape(&squeezed(part)))
        .collect();
    glob::Pattern::new(&parts.join("*").replace("**", "*"))
        .unwrap()
        .matches(&squeezed(line))
}
