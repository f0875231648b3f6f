//! Extras and groups: locked together, and chosen at install or export.

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Project, Wheel};

fn exported(project: &Project, flags: &str) -> String {
    let list = project
        .run(&format!("export --format requirements --no-hashes {flags}"))
        .exits(0)
        .stdout;
    let names = list.lines().filter(|line| !line.starts_with('#'));
    names
        .map(|line| {
            line.rsplit('/')
                .next()
                .unwrap()
                .split("-py3")
                .next()
                .unwrap()
        })
        .collect::<Vec<_>>()
        .join(" ")
}

#[test]
fn every_part_has_a_say_and_only_the_chosen_ones_are_installed() {
    let app = plain("app", "1")
        .header("Provides-Extra", "fast")
        .requires("speed; extra == 'fast'");
    let index = Index::new(&[
        torch("2.9.1", OLD),
        torch("2.10.0", NEW),
        kernel("0.3.21", OLD),
        app,
        plain("speed", "1"),
        plain("lint", "1"),
    ]);
    let parts = "[extras.gpu]\nsgl-kernel = '*'\n[groups.dev]\nlint = '*'\n[groups.bench]\napp = { extras = 'fast' }";
    let project = Project::new(&index, &format!("torch = '*'\napp = '*'\n{parts}"));
    project.solve();
    assert_eq!(exported(&project, ""), "app==1 lint==1 torch==2.9.1");
    assert_eq!(
        exported(&project, "--no-default-groups --extra gpu"),
        "app==1 sgl-kernel==0.3.21 torch==2.9.1"
    );
    assert_eq!(
        exported(&project, "--all-groups --no-group dev"),
        "app==1 speed==1 torch==2.9.1"
    );
    project
        .run("export --extra cpu")
        .exits(2)
        .says("stack.toml has no extra `cpu`")
        .says("it has gpu");
    project
        .run("tree")
        .exits(0)
        .says("lint")
        .never_says("sgl-kernel");
    project
        .run("why sgl-kernel")
        .exits(0)
        .says("stack.toml asks for sgl-kernel");
    project
        .shell("$SL export -o install.sh; sh install.sh; $SL export --extra gpu -o install.sh; sh install.sh")
        .exits(0);
    project.import("sgl_kernel").exits(0);
    project
        .run("check --export install.sh --extra gpu")
        .exits(0);
    project
        .run("check --export install.sh")
        .exits(1)
        .says("install.sh is not what stack.lock exports");
    project
        .replace("stack.toml", "[groups.dev]", "[groups.empty]\n[groups.dev]")
        .run("check")
        .exits(1)
        .says("groups.empty");
}

#[test]
fn what_only_a_part_makes_necessary_goes_with_that_part() {
    let with_plugin =
        extension("app", "1", |module| module).library("app", &ops("libplugin.so", OLD));
    let needy = extension("needy", "1", |module| module.needs("libabsent.so.1"));
    let index = Index::new(&[with_plugin, needy, torch("2.9.1", OLD)]);
    let project = Project::new(&index, "app = '*'\n[extras.more]\ntorch = '*'\nneedy = '*'");
    project.solve();
    assert_eq!(exported(&project, ""), "app==1");
    assert_eq!(
        project.lock()["target"][0]["extras"]["more"],
        json!({ "packages": ["needy", "torch"], "host-libraries": ["libabsent.so.1"] })
    );
    project.run("sync").exits(0);
    project
        .run("sync --extra more")
        .exits(1)
        .says("lacks libabsent.so.1");
}

#[test]
fn conflicting_extras_are_solved_apart_each_from_its_own_index() {
    let index = Index::new(&[plain("torch", "1"), plain("tool", "1")]);
    let settings = "[project]\nname = 'me'\nversion = '1'\ndependencies = ['torch']\n\
        optional-dependencies = { cpu = ['torch'], gpu = ['torch'], all = ['me[gpu]', 'tool'] }\n[tool.uv]\n\
        conflicts = [[{ extra = 'cpu' }, { extra = 'gpu' }]]\n\
        sources.torch = [{ index = 'cpu', extra = 'cpu' }, { index = 'gpu', extra = 'gpu' }]\n\
        index = [{ name = 'cpu', url = 'cpu', format = 'flat', explicit = true }, { name = 'gpu', url = 'gpu', format = 'flat', explicit = true }]";
    let project = Project::with_pyproject(&index, settings);
    plain("torch", "1+cpu").write_into(&project.path("cpu"));
    plain("torch", "1+gpu").write_into(&project.path("gpu"));
    project.shell("$SL lock; $SL check --deep").exits(0);
    assert_eq!(exported(&project, ""), "torch==1");
    assert_eq!(exported(&project, "--extra cpu"), "torch-1+cpu");
    assert_eq!(exported(&project, "--extra all"), "tool==1 torch-1+gpu");
    project
        .run("sync --extra all --extra cpu")
        .exits(2)
        .says("extra `all` conflicts with extra `cpu`");
    project
        .replace("pyproject.toml", "conflicts", "# conflicts")
        .run("lock")
        .exits(2)
        .says("under `conflicts`");
}

#[test]
fn parts_that_cannot_go_together_are_pointed_to_conflicts() {
    let index = Index::new(&[Wheel::new("dep", "1"), Wheel::new("dep", "2")]);
    let project = Project::new(&index, "[groups.old]\ndep = '1'\n[groups.new]\ndep = '2'");
    project
        .run("lock")
        .exits(1)
        .says("if group `new` and group `old` never go together");
    project.write(
        "stack.toml",
        project.read("stack.toml")
            + "[resolve]\nconflicts = [[{ group = 'old' }, { group = 'new' }]]",
    );
    assert_eq!(project.solve(), "dep==1 dep==2");
    project
        .replace("stack.toml", "group = 'new'", "group = 'now'")
        .run("lock")
        .exits(2)
        .says("there is no group `now`");
}
