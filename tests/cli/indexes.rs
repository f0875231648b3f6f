//! Indexes as they really behave. `docs/indexes.md` says which product does what.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Project, Reply, Request, Wheel, sha256};

/// Large enough to be read in several ranges.
fn large_torch() -> Wheel {
    torch_with("2.9.1", &c10(OLD).padded(2 << 20))
}

/// The pair behind pages of bare anchors, which give no size, hash or time.
fn bare_index() -> Index {
    let index = Index::new([]);
    for (name, wheels) in [
        ("torch", vec![large_torch(), torch("2.10.0", NEW)]),
        ("sgl-kernel", vec![kernel("0.3.21", OLD)]),
    ] {
        index.anchors(
            &format!("/simple/{name}/"),
            wheels
                .iter()
                .map(|wheel| format!("../..{}", index.host(wheel))),
        );
    }
    index
}

#[track_caller]
fn assert_locks_the_pair(project: &Project) {
    assert_eq!(project.solve(), "sgl-kernel==0.3.21 torch==2.9.1");
    let (locked, bytes) = (project.locked("torch"), large_torch().build());
    assert_eq!(
        (&locked["sha256"], &locked["size"]),
        (&json!(sha256(&bytes)), &json!(bytes.len()))
    );
}

#[test]
fn without_hashes_the_chosen_file_is_hashed_once_and_no_head_is_sent() {
    let index = bare_index();
    let project = Project::new(&index, PAIR);
    assert_locks_the_pair(&project);
    assert!(
        index
            .server
            .take_log()
            .iter()
            .all(|(request, _)| request.method == "GET")
    );
    assert_locks_the_pair(&project);
    assert!(
        index.take_bytes_of(".whl") < 10,
        "a warm run only asks whether the files changed"
    );
    project.run("lock --upgrade --offline").exits(0);
}

#[test]
fn a_server_that_ignores_or_refuses_ranges_is_read_once() {
    let servers: [fn(&Request, Reply) -> Reply; 4] = [
        |_, reply| reply.with("Accept-Ranges", "bytes"),
        |request, reply| {
            if request.header("range").is_some() {
                Reply::status(404)
            } else {
                reply
            }
        },
        |request, reply| {
            if request.header("range").is_some() {
                Reply::status(416)
            } else {
                reply
            }
        },
        |request, reply| {
            if request.header("range").is_some() {
                Reply::status(501)
            } else {
                reply
            }
        },
    ];
    for server in servers {
        let index = bare_index();
        index.tamper_with_ranges(server);
        assert_locks_the_pair(&Project::new(&index, PAIR));
        assert_eq!(
            index.take_bytes_of("torch-2.9.1"),
            large_torch().build().len()
        );
    }
}

#[test]
fn md5_only_and_conflicting_hashes_are_settled_by_the_bytes() {
    let index = bare_index();
    let (path, right, stale) = (
        index.host(&large_torch()),
        sha256(&large_torch().build()),
        "0".repeat(64),
    );
    let project = Project::new(&index, PAIR);
    index.anchors("/simple/torch/", [format!("{path}#md5={}", "0".repeat(32))]);
    assert_locks_the_pair(&project);
    for order in [[&stale, &right], [&right, &stale]] {
        index.anchors(
            "/simple/torch/",
            order.map(|hash| format!("{path}#sha256={hash}")),
        );
        assert_locks_the_pair(project.forget_cache());
        project
            .run("lock --upgrade")
            .exits(0)
            .says("listed with 2 different hashes");
    }
}

#[test]
fn a_reupload_is_read_again() {
    for is_hashed in [true, false] {
        let index = if is_hashed {
            broken_pair()
        } else {
            bare_index()
        };
        let project = Project::new(&index, PAIR);
        project.solve();
        index.publish(&kernel("0.3.21", NEW));
        assert_eq!(project.solve(), "sgl-kernel==0.3.21 torch==2.10.0");
    }
}

#[test]
fn signed_addresses_are_reused_until_they_expire_and_never_locked() {
    let index = bare_index();
    let (issued, uses) = (AtomicUsize::new(0), AtomicUsize::new(0));
    index.tamper(
        move |request, reply| match request.path.split_once("?signature=a%2Fb%3D") {
            None if request.path.contains("torch-2.9.1") => {
                uses.store(0, SeqCst);
                Reply::redirect(&format!(
                    "{}?signature=a%2Fb%3D{}",
                    request.path,
                    issued.fetch_add(1, SeqCst)
                ))
            }
            Some(_) if uses.fetch_add(1, SeqCst) >= 2 => Reply::status(403),
            _ => reply,
        },
    );
    let project = Project::new(&index, PAIR);
    assert_locks_the_pair(&project);
    let log = index.server.take_log();
    let count = |part: &str| {
        log.iter()
            .filter(|(request, _)| request.path.ends_with(part))
            .count()
    };
    assert!(count("%3D0") >= 3, "two uses, and a refusal");
    assert!(count("%3D1") > 0 && !project.read("stack.lock").contains("signature"));
}

#[test]
fn served_metadata_is_used_unless_its_hash_is_wrong() {
    let (app, index) = (
        Wheel::new("app", "1").requires("real"),
        Index::new(&[Wheel::new("real", "1")]),
    );
    index.publish_with(
        &app,
        json!({ "core-metadata": { "sha256": sha256(app.metadata().as_bytes()) } }),
    );
    let project = Project::new(&index, "app = '*'");
    assert_eq!(project.solve(), "app==1 real==1");
    assert_eq!(index.take_bytes_of(".metadata"), app.metadata().len());
    index.put(
        &format!("/files/{}.metadata", app.filename()),
        "text/plain",
        Wheel::new("app", "1").metadata(),
    );
    assert_eq!(project.forget_cache().solve(), "app==1 real==1");
}

#[test]
fn a_renamed_wheel_keeps_both_versions_and_a_mislabelled_one_is_passed_over() {
    let index = Index::new(&[Wheel::new("a", "1.0").renamed("cu130")]);
    index.publish_file(
        "a",
        "a-2.0-py3-none-any.whl",
        Wheel::new("a", "1.5").build(),
        json!({}),
    );
    let project = Project::new(&index, "a = '*'");
    assert_eq!(project.solve(), "a==1.0+cu130");
    assert_eq!(project.locked("a")["installed-version"], "1.0");
}

#[test]
fn missing_upload_times_are_pointed_out() {
    let index = bare_index();
    let project = Project::new(
        &index,
        &format!("{PAIR}\n[resolve]\nexclude-newer = 2020-01-01"),
    );
    project
        .run("lock")
        .exits(0)
        .says("`exclude-newer` does not apply to sgl-kernel, torch");
}

#[test]
fn forbidden_is_an_error_and_not_found_is_an_answer() {
    let index = broken_pair();
    let project = Project::new(&index, "unknown = '*'");
    project.run("lock").exits(1).says("no index lists unknown");
    index.tamper(|_, _| Reply::status(403));
    project.run("lock").exits(2).says("403").says("credentials");
}

#[test]
fn relative_links_start_at_the_page_after_redirects() {
    let index = bare_index();
    index.anchors(
        "/moved/far/away/",
        [format!("../../..{}", index.host(&large_torch()))],
    );
    index.tamper(|request, reply| {
        if request.path == "/simple/torch/" {
            Reply::redirect("/moved/far/away/")
        } else {
            reply
        }
    });
    assert_locks_the_pair(&Project::new(&index, PAIR));
}

#[test]
fn a_named_index_serves_only_who_names_it_and_may_be_flat() {
    let (index, other) = (broken_pair(), Index::new([]));
    let mixed = [
        kernel("0.3.21+pt29cu128", OLD),
        torch("2.9.9", OLD),
        Wheel::new("stranger", "9"),
    ];
    other.anchors(
        "/torch-2.9.html",
        mixed
            .iter()
            .map(|wheel| other.host(wheel).replace('+', "%2B")),
    );
    let flat = format!(
        "[[index]]\nname = 'pyg'\nurl = '{}'\nflat = true",
        other.server.url("/torch-2.9.html")
    );
    let project = Project::new(&index, &format!("sgl-kernel = {{ index = 'pyg' }}\n{flat}"));
    assert_eq!(project.solve(), "sgl-kernel==0.3.21+pt29cu128 torch==2.9.1");
    let locked = project.locked("sgl-kernel");
    assert!(
        locked["index"] == "pyg"
            && locked["url"]
                .as_str()
                .unwrap()
                .contains("0.3.21%2Bpt29cu128")
    );
}

#[test]
fn folders_are_indexes_flat_or_by_project() {
    for (flat, torches, kernels) in [
        (true, "wheels", "wheels"),
        (false, "wheels/torch", "wheels/sgl-kernel"),
    ] {
        let project = Project::empty();
        project.manifest(
            "",
            &format!(
                "{PAIR}\n[[index]]\nname = 'here'\nurl = 'wheels'\nflat = {flat}\ndefault = true"
            ),
        );
        project.run("lock").exits(2).says("does not exist");
        large_torch().write_into(&project.path(torches));
        torch("2.10.0", NEW).write_into(&project.path(torches));
        kernel("0.3.21", OLD).write_into(&project.path(kernels));
        assert_locks_the_pair(&project);
    }
}

#[test]
fn symbols_choose_among_listed_wheels() {
    let index = broken_pair();
    let build = |label, line_type| {
        Wheel::new("flash-attn", "2.8.3")
            .loads("import torch", &ops("ops.abi3.so", line_type))
            .renamed(label)
    };
    let (old, new) = (
        build("cu12torch2.9cxx11abiTRUE", OLD),
        build("cu12torch2.10cxx11abiTRUE", NEW),
    );
    let (url, path) = (
        index.server.url(&index.host(&old)),
        format!("wheels/{}", new.filename()),
    );
    let project = Project::new(&index, "");
    new.write_into(&project.path("wheels"));
    for (torch, address) in [("2.9.1", &url), ("2.10.0", &path)] {
        project
            .manifest(
                "",
                &format!("torch = '{torch}'\nflash-attn = {{ urls = ['{url}', '{path}'] }}"),
            )
            .solve();
        assert_eq!(project.locked("flash-attn")["url"], **address);
    }
}

#[test]
fn a_flat_page_is_asked_for_with_its_final_slash() {
    let (index, wheel) = (Index::new([]), Wheel::new("app", "1"));
    index.host(&wheel);
    index.anchors("/files/", [wheel.filename()]);
    let flat = format!(
        "[[index]]\nname = 'flat'\nflat = true\nurl = '{}'",
        index.server.url("/files/")
    );
    assert_eq!(
        Project::new(&index, &format!("app.index = 'flat'\n{flat}")).solve(),
        "app==1"
    );
}

#[test]
fn a_json_page_may_name_a_file_whose_address_does_not() {
    let (index, wheel) = (Index::new([]), Wheel::new("app", "1"));
    index.put("/blob/123", "application/octet-stream", wheel.build());
    index.publish_with(&wheel, json!({ "url": "/blob/123" }));
    assert_eq!(Project::new(&index, "app = '*'").solve(), "app==1");
}

#[test]
fn a_page_that_the_cache_calls_fresh_hides_no_release_from_a_solve() {
    let index = Index::new(&[Wheel::new("app", "1")]);
    index.tamper(|_, reply| reply.with("Cache-Control", "max-age=600"));
    let project = Project::new(&index, "app = '*'");
    project.solve();
    index.publish(&Wheel::new("app", "2"));
    project.manifest("", "app = '2'").run("lock").exits(0);
}

#[test]
fn servers_that_pip_and_uv_accept_are_accepted() {
    let servers: [fn(&Request, Reply) -> Reply; 3] = [
        |request, reply| match (reply.ranged(request), request.header("range")) {
            (part @ Reply { status: 206, .. }, Some(range)) => {
                part.with("Content-Range", &format!("{}/*", range.replace('=', " ")))
            }
            (whole, _) => whole,
        },
        |_, reply| reply.with("Content-Type", "text/html"),
        |request, reply| match request.path.as_str() {
            "/simple/sgl-kernel/" | "/simple/torch/" => reply,
            _ if request.is_for_wheel() => reply.ranged(request),
            _ => Reply::ok(
                "text/html",
                "<h1>Links for it</h1><a href='/login'>Log in</a><form><input name=q></form>",
            ),
        },
    ];
    for server in servers {
        let index = bare_index();
        index.tamper_with_ranges(server);
        let extra = format!(
            "[[index]]\nname = 'other'\nsearch = true\nurl = '{}'",
            index.server.url("/other")
        );
        assert_locks_the_pair(&Project::new(&index, &format!("{PAIR}\n{extra}")));
    }
}

#[test]
fn the_servers_of_one_hashed_file_may_each_have_their_own_etag() {
    let (index, turn) = (broken_pair(), AtomicUsize::new(0));
    index.publish(&large_torch());
    index.tamper(move |request, reply| match request.is_for_wheel() {
        true => reply.with("ETag", &format!("\"{}\"", turn.fetch_add(1, SeqCst))),
        false => reply,
    });
    assert_locks_the_pair(&Project::new(&index, PAIR));
}
