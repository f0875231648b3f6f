//! Credentials go to their own host, and nowhere else.

use crate::support::fixtures::*;
use crate::support::{Index, Project, Reply, sha256};

const PASSWORD: &str = "s3cret";
/// `printf me:s3cret | base64`
const ENCODED: &str = "bWU6czNjcmV0";

/// An index that wants a login. Another host has one file, and is redirected to for the other.
fn guarded_index() -> (Index, Index) {
    let (index, storage) = (Index::new(&[kernel("0.3.21", OLD)]), broken_pair());
    let torch = torch("2.9.1", OLD);
    let elsewhere = storage.server.url("").replace("127.0.0.1", "localhost");
    index.anchors(
        "/simple/torch/",
        [format!(
            "{elsewhere}{}#sha256={}",
            storage.host(&torch),
            sha256(&torch.build())
        )],
    );
    index.tamper(
        move |request, reply| match request.header("authorization") {
            Some(given) if given.ends_with(ENCODED) && request.is_for_wheel() => {
                Reply::redirect(&format!("{elsewhere}{}", request.path))
            }
            Some(given) if given.ends_with(ENCODED) => reply,
            _ => Reply::status(401),
        },
    );
    (index, storage)
}

fn project(url: &str) -> Project {
    let project = Project::empty();
    let packages = "torch = { index = 'my-corp' }\nsgl-kernel = { index = 'my-corp' }";
    project.manifest(
        "",
        &format!("{packages}\n[[index]]\nname = 'my-corp'\nurl = '{url}'"),
    );
    project
}

#[test]
fn each_source_logs_in_and_nothing_leaks() {
    let (index, storage) = guarded_index();
    project(&index.url())
        .run("lock")
        .exits(2)
        .says("401")
        .says("STACKLOCK_INDEX_");

    let with_variables = |tool: &str| {
        let variable = |part| format!("{tool}_INDEX_MY_CORP_{part}");
        project(&index.url())
            .env(&variable("USERNAME"), "me")
            .env(&variable("PASSWORD"), PASSWORD)
    };
    let with_netrc = project(&index.url());
    with_netrc.write(
        "home/.netrc",
        format!("machine 127.0.0.1 login me password {PASSWORD}\ndefault login a password b\n"),
    );
    let in_url = project(&index.url().replace("//", &format!("//me:{PASSWORD}@")));
    for project in [
        with_variables("STACKLOCK"),
        with_variables("UV"),
        with_netrc,
        in_url,
    ] {
        for command in [
            "lock -v --json",
            "check --online -v",
            "export",
            "export --format pylock",
            "why torch -v",
        ] {
            project
                .run(command)
                .exits(0)
                .never_says(PASSWORD)
                .never_says(ENCODED);
        }
        project
            .shell(&format!(
                "grep -r -e {PASSWORD} -e {ENCODED} stack.lock home/cache"
            ))
            .exits(1);
        let log = storage.server.take_log();
        assert!(
            !log.is_empty()
                && log
                    .iter()
                    .all(|(request, _)| request.header("authorization").is_none())
        );
    }
}

#[test]
fn errors_never_show_a_password() {
    let (index, _storage) = guarded_index();
    let url = index.url().replace("//", &format!("//wrong:{PASSWORD}@"));
    let project = project(&url);
    project
        .run("lock -v")
        .exits(2)
        .says("401")
        .never_says(PASSWORD);
    project
        .run(&format!("lock --default-index ftp{url}"))
        .exits(2)
        .never_says(PASSWORD);
    project
        .replace("stack.toml", "url =", "uri =")
        .run("lock")
        .exits(2)
        .says("did you mean `url`")
        .never_says(PASSWORD);
}

#[test]
fn two_indexes_on_one_host_keep_their_own_logins() {
    let index = Index::new([]);
    for name in ["a", "b"] {
        index.anchors(
            &format!("/{name}/{name}/"),
            [index.host(&crate::support::Wheel::new(name, "1"))],
        );
    }
    index.tamper(|request, reply| {
        let is_mine = request
            .header("authorization")
            .is_some_and(|given| given.ends_with(ENCODED));
        if request.is_for_wheel() || is_mine == request.path.starts_with("/a/") {
            reply
        } else {
            Reply::status(401)
        }
    });
    let entry = |name, login| {
        format!(
            "[[index]]\nname = '{name}'\nurl = '{}/{name}'\n",
            index.server.url("").replace("//", login)
        )
    };
    let indexes = entry("a", "//me:s3cret@") + &entry("b", "//you:other@");
    assert_eq!(
        Project::new(&index, &format!("a.index = 'a'\nb.index = 'b'\n{indexes}")).solve(),
        "a==1 b==1"
    );
}

#[test]
fn an_address_without_its_scheme_keeps_its_password_to_itself() {
    let index = Index::new([]);
    let project = Project::new(
        &index,
        "app.index = 'corp'\n[[index]]\nname = 'corp'\nurl = 'me:s3cret@example.com/simple'",
    );
    project
        .run("lock")
        .exits(2)
        .says("without its scheme")
        .never_says("s3cret");
}

#[test]
fn a_login_in_a_pages_own_links_is_used_and_never_stored() {
    let (index, storage) = (Index::new([]), Index::new([]));
    let link = storage
        .server
        .url(&storage.host(&plain("app", "1")))
        .replace("//", &format!("//me:{PASSWORD}@"));
    index.anchors("/corp/app/", [link]);
    storage.tamper(|request, reply| match request.header("authorization") {
        Some(given) if given.ends_with(ENCODED) => reply,
        _ => Reply::status(401),
    });
    let project = Project::new(
        &index,
        &format!(
            "app.index = 'corp'\n[[index]]\nname = 'corp'\nurl = '{}'",
            index.server.url("/corp")
        ),
    );
    project
        .shell("$SL lock; $SL lock --upgrade; $SL download wheels")
        .exits(0)
        .never_says(PASSWORD);
    project
        .shell(&format!(
            "grep -r -e {PASSWORD} -e {ENCODED} stack.lock home/cache"
        ))
        .exits(1);
}
