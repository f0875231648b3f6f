//! Files of every released format must open whole. Those under `tests/formats` never change.

use crate::support::{Project, tools};

fn released(version: &str) -> Project {
    let project = Project::empty();
    for name in ["stack.toml", "stack.lock"] {
        project.write(name, std::fs::read(tools::repository().join("tests/formats").join(version).join(name)).unwrap());
    }
    project
}

#[test]
fn version_1_opens_whole_and_is_left_as_it_is() {
    for project in ["v1", "v1-sources"].map(released) {
        let before = project.read("stack.lock");
        project.run("check --offline").exits(0);
        let answer = project.run("lock --offline --json").exits(0).json();
        assert_eq!((&answer["packages"], &answer["targets"]), (&project.lock()["package"], &project.lock()["target"]));
        assert_eq!(project.read("stack.lock"), before);
    }
}

#[test]
fn a_newer_format_is_refused_and_left_untouched() {
    let project = released("v1");
    let newer = "version = 99\n[[something-else]]\n";
    for command in ["lock", "lock --upgrade", "check", "export", "tree"] {
        project.write("stack.lock", newer).run(&format!("{command} --offline")).exits(2).says("upgrade stacklock");
        assert_eq!(project.read("stack.lock"), newer);
    }
}
