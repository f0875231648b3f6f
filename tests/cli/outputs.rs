//! A command replaces only the files that it wrote, and never one that it reads.

use crate::support::fixtures::*;
use crate::support::{Index, Project, tools};

fn locked() -> (Index, Project) {
    let index = Index::new(&[plain("a", "1")]);
    let settings = "[project]\nname = 'app'\nversion = '1'\ndynamic = ['dependencies']\n\
        [tool.setuptools.dynamic]\ndependencies.file = 'needs.txt'";
    let project = Project::with_pyproject(&index, settings);
    project
        .write("needs.txt", "a")
        .write("uv.toml", "")
        .write(".python-version", tools::python_series());
    project.run("lock").exits(0);
    (index, project)
}

#[test]
fn anyone_elses_file_takes_force_whatever_it_holds() {
    let (_index, project) = locked();
    let files: [(&str, &[u8]); 6] = [
        ("Dockerfile", b"FROM scratch"),
        ("empty.sh", b""),
        ("weights.txt", &[0x80, 0xff, 0]),
        (
            "notes.txt",
            b"mine\n# Written by `stacklock export` for Python 3.12",
        ),
        ("pylock.toml", b"created-by = 'uv'"),
        ("package.json", b"{\"name\": \"stacklock\"}"),
    ];
    for (name, contents) in files {
        for command in ["export", "record"] {
            project
                .write(name, contents)
                .run(&format!("{command} -o {name}"))
                .exits(2)
                .says("--force");
            assert_eq!(std::fs::read(project.path(name)).unwrap(), contents);
        }
        project
            .shell(&format!(
                "$SL export -o {name} --force; $SL export -o {name}; $SL check --export {name}"
            ))
            .exits(0);
    }
}

#[test]
fn not_even_force_replaces_an_input() {
    let (_index, project) = locked();
    project
        .shell("ln -s needs.txt link.txt; mkdir below")
        .exits(0);
    for name in [
        "needs.txt",
        "link.txt",
        "below/../needs.txt",
        "uv.toml",
        ".python-version",
        "pyproject.toml",
        "stack.lock",
    ] {
        let before = project.read(name);
        project
            .run(&format!("export --force -o {name}"))
            .exits(2)
            .says("which stacklock reads");
        assert_eq!(project.read(name), before);
    }
}

#[test]
fn the_exports_of_the_last_release_count_as_ours() {
    let (_index, project) = locked();
    project
        .shell(&format!(
            "cp '{}'/tests/formats/v2-exports/* .",
            tools::repository().display()
        ))
        .exits(0);
    for name in ["install.sh", "requirements.txt", "pylock.toml", "sbom.json"] {
        project
            .shell(&format!("$SL export -o {name}; $SL check --export {name}"))
            .exits(0);
    }
}

#[test]
fn a_stream_is_written_to() {
    let (_index, project) = locked();
    project
        .shell("echo first >all; $SL export --format requirements -o /dev/stdout >>all; $SL export -o /dev/null")
        .exits(0);
    assert!(project.read("all").starts_with("first\n# Written by"));
}

#[test]
fn a_download_keeps_the_users_own_build_of_a_wheel() {
    let (_index, project) = locked();
    let path = format!("wheels/{}", plain("a", "1").filename());
    project
        .write(&path, "my own build")
        .run("download wheels")
        .exits(2)
        .says("--force");
    assert_eq!(project.read(&path), "my own build");
    project
        .run("download wheels --force")
        .exits(0)
        .says("1 file verified");
}

#[test]
fn init_keeps_a_file_that_has_its_schemas_name() {
    let project = Project::empty();
    project
        .write(".stack.schema.json", "mine")
        .run("init a")
        .exits(0)
        .says("was not written");
    assert_eq!(project.read(".stack.schema.json"), "mine");
}
