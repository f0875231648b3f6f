//! A token in a path or a query reaches no lock, export, cache or message.

use crate::support::fixtures::*;
use crate::support::{Index, Project, Reply};

const TOKEN: &str = "t0ps3cret";

/// Serves `a`, and a renamed `b`, below a folder that is a token. The pages give no hashes.
fn index_with_token() -> (Index, String) {
    let index = Index::new([]);
    for wheel in [plain("a", "1"), plain("b", "1").renamed("cu130")] {
        index.put(
            &format!("/t/{TOKEN}/files/{}", wheel.filename()),
            "application/octet-stream",
            wheel.build(),
        );
        index.anchors(
            &format!("/t/{TOKEN}/simple/{}/", wheel.name),
            [format!("../../files/{}", wheel.filename())],
        );
    }
    let url = index.server.url(&format!("/t/{TOKEN}/simple"));
    (index, url)
}

#[track_caller]
fn assert_nothing_holds_the_token(project: &Project, except: &str) {
    let found = project.shell(&format!(
        "grep -rl {TOKEN} . --exclude-dir=.venv --exclude-dir=.cache --exclude={except}"
    ));
    assert_eq!(found.stdout, "");
}

#[test]
fn an_index_from_the_environment_is_stored_by_name_and_asked_for_at_install_time() {
    let ((index, url), public) = (index_with_token(), Index::new([]));
    for (variable, name) in [
        ("UV_INDEX", "extra/UV_INDEX"),
        ("UV_DEFAULT_INDEX", "default"),
    ] {
        let project = Project::new(&public, "a = '*'").env(variable, &url);
        let commands = [
            "lock -v --json",
            "lock -U --offline",
            "export -o install.sh",
            "export -o r.txt",
            "export -o b.json",
        ];
        for command in commands.into_iter().chain([
            "check --online --deep",
            "download wheels",
            "why a",
            "sync",
        ]) {
            project.run(command).exits(0).never_says(TOKEN);
        }
        assert_eq!(project.locked("a")["index"], name);
        project
            .run("export -o pylock.toml")
            .exits(2)
            .says("may have a token")
            .never_says(TOKEN);
        project
            .shell("rm -r .venv; INSTALLER=pip $SL sync")
            .exits(0)
            .never_says(TOKEN);
        project
            .shell("rm -r .venv; sh install.sh; rm -r .venv; INSTALLER=pip sh install.sh")
            .exits(0);
        project
            .shell("rm -r .venv; uv venv -q --python python3; uv pip install -r r.txt")
            .exits(0);
        assert_nothing_holds_the_token(&project, "none");
    }
    let project = Project::new(&public, "a = '*'");
    project
        .shell(&format!(
            "UV_INDEX={url} $SL lock; $SL export -o install.sh"
        ))
        .exits(0)
        .says("set UV_INDEX");
    project.shell("sh install.sh").exits(1).says("set UV_INDEX");
    project.run("sync").exits(2).says("set UV_INDEX");
    // Another machine may have another name for it.
    project
        .shell(&format!("UV_INDEX=corp={url} $SL sync"))
        .exits(0);

    index.tamper(|_, _| Reply::status(500));
    let project = project
        .env("UV_DEFAULT_INDEX", &url)
        .env("UV_HTTP_RETRIES", "0");
    project
        .run("lock --upgrade")
        .exits(2)
        .says("/***/simple/a/")
        .never_says(TOKEN);
}

#[test]
fn a_file_that_must_go_by_address_gets_a_variable() {
    let (_index, url) = index_with_token();
    let project = Project::empty().env("UV_DEFAULT_INDEX", &url);
    project
        .manifest("", "b = '*'")
        .shell("$SL sync; $SL export -o install.sh")
        .exits(0)
        .never_says(TOKEN);
    project
        .shell("sh install.sh other")
        .exits(1)
        .says("set STACKLOCK_URL_B to the address of b-1+cu130");
    let address = url.replace(
        "simple",
        &format!(
            "files/{}",
            project.locked("b")["filename"].as_str().unwrap()
        ),
    );
    project
        .shell(&format!(
            "STACKLOCK_URL_B={address} sh install.sh other; rm -r other"
        ))
        .exits(0);
    assert_nothing_holds_the_token(&project, "none");
}

#[test]
fn a_signed_address_is_not_added_and_is_not_copied_out_of_the_manifest() {
    let index = Index::new([]);
    let address = index.server.url(&index.host(&plain("a", "1")));
    index.tamper(|request, reply| {
        if request.path.contains('?') {
            reply
        } else {
            Reply::status(403)
        }
    });
    let project = Project::new(&index, "");
    project
        .shell(&format!("$SL add 'a @ {address}?token={TOKEN}'"))
        .exits(2)
        .says("signed")
        .never_says(TOKEN);
    project
        .shell(&format!("$SL add --no-sync 'a @ {address}?download=true'"))
        .exits(0);

    project.manifest("", &format!("a.urls = '{address}?token={TOKEN}'"));
    project
        .shell("$SL sync; $SL check --online; $SL export -o install.sh; $SL export -o r.txt")
        .exits(0)
        .never_says(TOKEN);
    assert_nothing_holds_the_token(&project, "stack.toml");
    project
        .replace("stack.toml", "urls", "url")
        .run("lock")
        .exits(2)
        .never_says(TOKEN);
}

#[test]
fn a_pages_signed_links_are_used_and_never_stored() {
    let index = Index::new([]);
    index.anchors(
        "/corp/a/",
        [format!(
            "{}?signature={TOKEN}",
            index.host(&plain("a", "1"))
        )],
    );
    index.tamper(|request, reply| {
        if request.is_for_wheel() && !request.path.contains(TOKEN) {
            Reply::status(403)
        } else {
            reply
        }
    });
    let project = Project::new(
        &index,
        &format!(
            "a.index = 'corp'\n[[index]]\nname = 'corp'\nurl = '{}'",
            index.server.url("/corp")
        ),
    );
    project
        .shell("$SL sync; $SL lock -U; $SL lock -U --offline; $SL export -o install.sh")
        .exits(0)
        .never_says(TOKEN);
    project
        .shell("rm -r .venv; sh install.sh")
        .exits(0)
        .says("Imported a");
    assert_nothing_holds_the_token(&project, "none");
}
