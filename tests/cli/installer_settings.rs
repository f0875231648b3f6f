//! The indexes that the user has set for uv and pip.

use crate::support::fixtures::*;
use crate::support::{Index, Project, Reply, Wheel};

#[test]
fn the_default_index_is_the_installers() {
    let indexes = ["1", "2", "3", "4", "5"].map(|version| Index::new(&[Wheel::new("a", version)]));
    let [pip, uv, variable, manifest, flag] = indexes.each_ref().map(Index::url);
    let project = Project::empty();
    project.manifest("", "a = '*'");
    project
        .shell("PATH=/nowhere $SL lock")
        .exits(2)
        .says("--default-index");

    project.write("pip.conf", format!("[global]\nindex-url = {pip}\n"));
    project
        .shell("mkdir only; ln -s \"$(command -v pip)\" only/; PIP_CONFIG_FILE=pip.conf PATH=only $SL lock")
        .exits(0);
    assert_eq!(project.pins(), "a==1");
    assert_eq!(
        project
            .write(
                "uv.toml",
                format!("[[index]]\nurl = '{uv}'\ndefault = true")
            )
            .solve(),
        "a==2"
    );
    let project = project.env("PIP_INDEX_URL", &variable);
    assert_eq!(project.solve(), "a==3");
    project.manifest(
        "",
        &format!("a = '*'\n[[index]]\nname = 'corp'\nurl = '{manifest}'\ndefault = true"),
    );
    assert_eq!(project.solve(), "a==4");
    project
        .run(&format!("lock --upgrade --default-index {flag}"))
        .exits(0)
        .says("v4 -> v5");
}

#[test]
fn the_projects_other_settings_for_uv_do_not_matter() {
    let (index, project) = (Index::new(&[Wheel::new("a", "1")]), Project::empty());
    let settings = format!(
        "[tool.uv]\nrequired-version = '<0.1'\n[tool.uv.pip]\noutput-file = 'requirements.txt'\nall-extras = true\nindex-url = '{}'",
        index.url()
    );
    project
        .manifest("", "a = '*'")
        .write("pyproject.toml", settings)
        .write("requirements.txt", "precious==1\n");
    project.run("lock --dry-run").exits(0).says("Added a v1");
    assert_eq!(project.read("requirements.txt"), "precious==1\n");
}

/// The default index, on which a stranger has published a higher version, and the company's.
fn confusable() -> (Index, Index, Project) {
    let public = Index::new(&[plain("corp-utils", "9.0"), plain("six", "1")]);
    let corp = Index::new(&[plain("corp-utils", "1.0").requires("six")]);
    let project = Project::new(&public, "corp-utils = '*'");
    (public, corp, project)
}

#[test]
fn uvs_extra_indexes_give_what_they_give_uv() {
    let (_public, corp, project) = confusable();
    let url = corp.url();
    for (setting, pins) in [
        (
            format!("printf '[[index]]\\nname = \"corp\"\\nurl = \"{url}\"' >uv.toml;"),
            "corp-utils==1.0 six==1",
        ),
        (
            format!("echo 'tool.uv.extra-index-url = [\"{url}\"]' >pyproject.toml;"),
            "corp-utils==1.0 six==1",
        ),
        (
            format!("export UV_INDEX=corp={url};"),
            "corp-utils==1.0 six==1",
        ),
        (
            format!("export UV_EXTRA_INDEX_URL={url} UV_INDEX_STRATEGY=unsafe-best-match;"),
            "corp-utils==9.0",
        ),
    ] {
        let run = |command| {
            project
                .shell(&format!(
                    "rm -f uv.toml pyproject.toml; {setting} {command}"
                ))
                .exits(0)
        };
        run("$SL lock --upgrade").says(&url);
        assert_eq!(project.pins(), pins, "{setting}");
        assert_eq!(
            run("echo corp-utils | uv pip compile -q --no-header --no-annotate - | xargs")
                .stdout
                .trim(),
            pins
        );
        run("$SL export -o install.sh; sh install.sh; $SL check --online --env .venv");
    }
}

#[test]
fn pips_extra_index_is_used_or_said_not_to_be() {
    let (_public, corp, project) = confusable();
    let project = project.env("PIP_CONFIG_FILE", "pip.conf");
    project.write(
        "pip.conf",
        format!("[install]\nextra_index_url =\n  {}\n", corp.url()),
    );
    project
        .run("lock")
        .exits(0)
        .says("is pip's and is not used");
    let project = project.env("INSTALLER", "pip");
    project
        .run("lock --upgrade")
        .exits(0)
        .says("unlike in pip it alone serves");
    assert_eq!(project.pins(), "corp-utils==1.0 six==1");
    project
        .shell("PIP_CONFIG_FILE=/dev/null $SL check --online")
        .exits(2)
        .says("uv's and pip's settings here do not have");
}

#[test]
fn a_folder_can_take_the_place_of_every_index() {
    for (installer, file, settings) in [
        ("uv", "uv.toml", "no-index = true\nfind-links = ['wheels']"),
        (
            "uv",
            "uv.toml",
            "[[index]]\nurl = 'wheels'\nformat = 'flat'\ndefault = true",
        ),
        (
            "pip",
            "pip.conf",
            "[global]\nno-index = yes\nfind-links = wheels",
        ),
    ] {
        let project = Project::empty()
            .env("INSTALLER", installer)
            .env("PIP_CONFIG_FILE", "pip.conf");
        plain("a", "1").write_into(&project.path("wheels"));
        assert_eq!(
            project
                .write(file, settings)
                .manifest("", "a = '*'")
                .solve(),
            "a==1"
        );
        project
            .shell("$SL export -o install.sh; sh install.sh")
            .exits(0)
            .says("Imported a");
    }
}

#[test]
fn settings_that_cannot_be_read_are_an_error_once_an_index_is_needed() {
    let (_public, _corp, project) = confusable();
    project.solve();
    project.write("uv.toml", "index = 3").run("check").exits(0);
    project.run("lock --upgrade").exits(2).says("uv.toml");
}

#[test]
fn a_named_index_gets_its_own_variables_in_the_lock_and_in_the_script() {
    let (public, corp, _) = confusable();
    corp.publish(&plain("six", "1"));
    corp.tamper(|request, reply| {
        if request.header("authorization").is_some() {
            reply
        } else {
            Reply::status(401)
        }
    });
    let (url, other) = (corp.url(), public.url());
    for indexes in [
        format!("{{ name = 'corp', url = '{url}', default = true }}"),
        format!("{{ name = 'corp', url = '{url}' }}, {{ url = '{other}', default = true }}"),
    ] {
        let project = Project::empty()
            .env("UV_INDEX_CORP_USERNAME", "me")
            .env("UV_INDEX_CORP_PASSWORD", "p@ss");
        project
            .write("uv.toml", format!("index = [{indexes}]"))
            .manifest("", "corp-utils = '*'");
        assert_eq!(project.solve(), "corp-utils==1.0 six==1");
        project
            .shell("$SL export -o install.sh; sh install.sh; INSTALLER=pip sh install.sh other")
            .exits(0);
        project
            .shell("grep -r 'p@ss' install.sh stack.lock home/cache")
            .exits(1);
    }
}
