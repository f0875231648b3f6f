//! Bad networks, sudden deaths and full disks. Whatever happens, a lock is right or it is not written.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Output, Project, Reply, Request, Wheel};
use crate::support::{sdist, sha256};
use bytes::Bytes;

pub type Fault = fn(&Request, Reply) -> Reply;

fn cut(request: &Request, reply: Reply, wait: Duration) -> Reply {
    let reply = reply.ranged(request);
    Reply {
        cut: Some((reply.body.len() / 2, wait)),
        ..reply
    }
}

/// Faults that a second try gets past.
pub const PASSING: [Fault; 6] = [
    |request, reply| cut(request, reply, Duration::ZERO),
    |request, reply| cut(request, reply, Duration::from_secs(3)),
    |_, _| Reply::status(429).with("Retry-After", "0"),
    |_, _| Reply::status(503),
    |request, reply| match reply.ranged(request) {
        short @ Reply { status: 206, .. } => Reply {
            body: short.body.slice(..short.body.len() / 2),
            ..short
        },
        other => other,
    },
    |request, reply| match request.header("range") {
        Some(_) => {
            let range = format!("bytes 7-9/{}", reply.body.len());
            Reply {
                status: 206,
                body: reply.body.slice(7..10),
                ..reply
            }
            .with("Content-Range", &range)
        }
        None => reply,
    },
];

/// Faults that must end the run, each with what the error says.
pub const FATAL: [(Fault, &str); 3] = [
    (
        |request, _| Reply::redirect(&request.path),
        "redirects in a loop",
    ),
    (
        |_, _| Reply::ok("text/html", "<title>Sign in</title><form></form>"),
        "login",
    ),
    (
        |_, _| Reply::status(429).with("Retry-After", "86400"),
        "429",
    ),
];

/// The pair, with a torch that takes several ranges, and the lock that it has without faults.
fn setting() -> (Index, Project, String) {
    let index = broken_pair();
    index.publish(&torch_with("2.9.1", &c10(OLD).padded(1 << 20)));
    let project = Project::new(&index, PAIR).env("STACKLOCK_HTTP_TIMEOUT", "1");
    project.solve();
    let lock = project.read("stack.lock");
    project.forget_cache().shell("rm stack.lock").exits(0);
    (index, project, lock)
}

/// How many times this very request was made before.
pub fn counter() -> impl Fn(&Request) -> usize {
    let seen = Mutex::new(HashMap::<String, usize>::new());
    move |request| {
        let end = request
            .header("range")
            .and_then(|range| range.rsplit('-').next());
        *seen
            .lock()
            .unwrap()
            .entry(format!("{} {end:?}", request.path))
            .and_modify(|count| *count += 1)
            .or_default()
    }
}

#[test]
fn passing_faults_are_retried_and_resumed() {
    std::thread::scope(|scope| {
        for fault in PASSING {
            scope.spawn(move || {
                let ((index, project, right), tries) = (setting(), counter());
                index.tamper_with_ranges(move |request, reply| match tries(request) {
                    0 => fault(request, reply),
                    _ => reply.ranged(request),
                });
                project.run("lock").exits(0);
                assert_eq!(project.read("stack.lock"), right);
            });
        }
    });
}

#[test]
fn a_lasting_fault_ends_with_the_address() {
    let (index, project, _) = setting();
    for (fault, cause) in FATAL
        .into_iter()
        .chain([(PASSING[3], "503 Service Unavailable (6 tries)")])
    {
        for place in ["/simple/torch/", "/files/torch-2.9.1"] {
            index.tamper_with_ranges(
                move |request, reply| match request.path.starts_with(place) {
                    true => fault(request, reply),
                    false => reply.ranged(request),
                },
            );
            project
                .forget_cache()
                .run("lock")
                .exits(2)
                .says(&index.server.url(place))
                .says(cause);
        }
    }
    assert!(!project.path("stack.lock").exists());
}

pub fn ended_by_hanging_up(reply: Reply, length: usize) -> Reply {
    Reply {
        cut: Some((length, Duration::ZERO)),
        hides_length: true,
        ..reply
    }
}

#[test]
fn only_an_index_page_can_say_that_a_project_has_no_files() {
    let page = |body: &'static str| Reply::ok("text/html", body);
    let (index, project, _) = setting();
    for (reply, code) in [
        (page(""), 2),
        (
            page("<h1>Down for maintenance</h1><a href='/status'>Status</a>"),
            2,
        ),
        (page("Access denied: your session has expired"), 2),
        (Reply::redirect("/login"), 2),
        (
            ended_by_hanging_up(page("<html><body><h1>Links for torch</h1>"), 999),
            2,
        ),
        (
            ended_by_hanging_up(page("<h1>Links for torch</h1><a href='torch-2"), 999),
            2,
        ),
        (
            ended_by_hanging_up(
                page("<html><body><h1>Links for torch</h1></body></html>"),
                999,
            ),
            1,
        ),
        (page("<html><body></body></html>"), 2),
        (
            page("<a href='torch-0.1.win32.exe'>torch-0.1.win32.exe</a>"),
            1,
        ),
        (page("<h1>Down</h1>Our wheels will be back soon"), 2),
        (page("<a href='../'>../</a>"), 2),
        (
            page("<title>host - /simple/Torch/</title>[To Parent Directory]"),
            1,
        ),
        (Reply::redirect("/404.html"), 2),
    ] {
        index.tamper(move |request, other| {
            if request.path == "/simple/torch/" {
                reply.clone()
            } else {
                other
            }
        });
        project.forget_cache().run("lock").exits(code);
    }
}

#[test]
fn metadata_that_may_be_cut_short_is_read_from_the_wheel() {
    let index = Index::new(&[Wheel::new("helper", "1")]);
    index.publish_with(
        &Wheel::new("app", "1").requires("helper"),
        json!({ "core-metadata": true }),
    );
    let without_last_line = Wheel::new("app", "1").metadata().len();
    index.tamper(
        move |request, reply| match request.path.ends_with(".metadata") {
            true => ended_by_hanging_up(reply, without_last_line),
            false => reply,
        },
    );
    assert_eq!(
        Project::new(&index, "app = '*'").solve(),
        "app==1 helper==1"
    );
}

#[test]
fn a_file_that_changes_between_ranges_is_not_judged() {
    let ((index, project, right), requests) = (setting(), AtomicUsize::new(0));
    index.tamper_with_ranges(move |request, reply| {
        let is_later = request.path.contains("torch-2.9.1") && requests.fetch_add(1, SeqCst) > 0;
        let other = || Bytes::from_iter(reply.body.iter().rev().copied());
        if is_later {
            Reply {
                body: other(),
                ..reply
            }
            .with("ETag", "\"other\"")
        } else {
            reply
        }
        .ranged(request)
    });
    project.run("lock").exits(2).says("torch-2.9.1");
    index.tamper(|_, reply| reply);
    project.run("lock").exits(0);
    assert_eq!(project.read("stack.lock"), right);
}

#[test]
fn a_signal_at_any_request_leaves_the_old_lock_and_a_usable_cache() {
    let (index, project, right) = setting();
    let old = right.replace("Do not edit", "The old one");
    index.publish(&torch("2.9.2", OLD));
    index.server.take_log();
    project.solve();
    let (new, requests) = (project.read("stack.lock"), index.server.take_log().len());
    for (moment, signal) in (0..requests).flat_map(|moment| [(moment, "INT"), (moment, "KILL")]) {
        let (reached, is_reached) = mpsc::channel();
        let (seen, gate) = (AtomicUsize::new(0), Arc::new(Mutex::new(())));
        let closed = gate.lock().unwrap();
        let waiting = gate.clone();
        index.tamper(move |_, reply| {
            if seen.fetch_add(1, SeqCst) >= moment && reached.send(()).is_ok() {
                drop(waiting.lock());
            }
            reply
        });
        let child = project
            .forget_cache()
            .write("stack.lock", &old)
            .stacklock("lock --upgrade")
            .spawn()
            .unwrap();
        is_reached.recv_timeout(Duration::from_secs(60)).unwrap();
        project
            .shell(&format!("kill -s {signal} {}", child.id()))
            .exits(0);
        drop(closed);
        // A shell's background job ignores Ctrl-C, and then simply finishes.
        let finished = Output::from(child.wait_with_output().unwrap()).code == Some(0);
        assert_eq!(
            &project.read("stack.lock"),
            if finished { &new } else { &old }
        );
        project.solve();
        assert_eq!(project.read("stack.lock"), new);
    }
}

#[test]
fn a_full_disk_or_a_death_in_mid_write_leaves_the_old_lock() {
    let (index, project, old) = setting();
    index.publish(&torch("2.9.2", OLD));
    project.write("stack.lock", &old);
    // Past the size limit, a write kills the process or, with the signal ignored, fails as on a full disk.
    for blocks in [0, 1] {
        project
            .shell(&format!(
                "trap '' XFSZ; ulimit -f {blocks}; $SL lock --upgrade"
            ))
            .exits(2)
            .says("cannot write");
        assert_eq!(
            project
                .shell(&format!(
                    "ulimit -c 0; ulimit -f {blocks}; exec $SL lock --upgrade"
                ))
                .code,
            None
        );
        assert_eq!(project.read("stack.lock"), old);
    }
    assert_eq!(project.solve(), "sgl-kernel==0.3.21 torch==2.9.2");
}

#[test]
fn eight_concurrent_runs_agree() {
    let (_index, project, right) = setting();
    let runs: Vec<_> = (0..8)
        .map(|_| project.stacklock("lock --upgrade --json").spawn().unwrap())
        .collect();
    for run in runs {
        assert_eq!(
            Output::from(run.wait_with_output().unwrap())
                .exits(0)
                .json()["packages"],
            project.lock()["package"]
        );
    }
    assert_eq!(project.read("stack.lock"), right);
}

#[test]
fn a_release_is_never_passed_over_in_silence_for_a_page_without_files() {
    let page = |body: &'static str| Reply::ok("text/html", body);
    let index = Index::new(&[plain("app", "1"), plain("app", "2").requires("helper")]);
    let project = Project::new(&index, "app = '*'");
    for (reply, code) in [
        (page("<h1>503</h1>"), 2),
        (page("<html><body><div></div></body></html>"), 2),
        (page("<!DOCTYPE html>"), 2),
        (Reply::redirect("/404.html"), 2),
        (Reply::redirect("/upstream/helper/"), 0),
        (page("<h1>Links for helper</h1>"), 0),
        (Reply::status(404), 0),
    ] {
        index.tamper(move |request, other| {
            if request.path == "/simple/helper/" {
                reply.clone()
            } else {
                other
            }
        });
        let output = project.run("lock --upgrade").exits(code);
        output.says(if code == 0 {
            "app 2 was passed over, because no index lists any file of helper"
        } else {
            "/simple/helper/"
        });
    }
}

#[test]
fn the_hash_of_a_damaged_download_is_never_locked() {
    let source = sdist(
        "app-1",
        &[
            ("PKG-INFO", "Metadata-Version: 2.2\nName: app\nVersion: 1\n"),
            ("data.c", "int a;"),
        ],
    );
    let wheel = plain("app", "1")
        .file("app/data", "some data that nothing reads")
        .build();
    for (name, bytes) in [("app-1.tar.gz", source), ("app-1-py3-none-any.whl", wheel)] {
        let index = Index::new([]);
        index.put(
            &format!("/files/{name}"),
            "application/octet-stream",
            bytes.clone(),
        );
        index.anchors("/simple/app/", [format!("/files/{name}")]);
        let (project, mut damaged) = (Project::new(&index, "app = '*'"), bytes.clone());
        damaged[if name.ends_with(".whl") {
            110
        } else {
            bytes.len() - 6
        }] ^= 1;
        for body in [damaged, bytes[..bytes.len() - 3].to_vec()].map(Bytes::from) {
            index.tamper_with_ranges(move |request, reply| {
                match request.path.starts_with("/files") {
                    true => ended_by_hanging_up(
                        Reply {
                            body: body.clone(),
                            ..reply
                        },
                        usize::MAX,
                    ),
                    false => reply,
                }
            });
            project.run("lock").exits(2).says(name);
        }
        index.tamper(|_, reply| reply);
        project.solve();
        assert_eq!(project.locked("app")["sha256"], sha256(&bytes));
    }
}

#[test]
fn a_trickle_an_endless_file_and_huge_metadata_end_with_an_error() {
    let index = Index::new([]);
    index.publish_with(&plain("app", "1"), json!({ "core-metadata": true }));
    let project = Project::new(&index, "app = '*'").env("STACKLOCK_HTTP_TIMEOUT", "0.5");
    let faults: [(Fault, &str); 3] = [
        (
            |_, reply| Reply {
                pause_between_bytes: Duration::from_millis(50),
                ..reply
            },
            "too slowly",
        ),
        (
            |request, reply| {
                if request.is_for_wheel() {
                    Reply {
                        body: vec![0; 64 << 20].into(),
                        ..reply
                    }
                } else {
                    reply
                }
            },
            "not the file",
        ),
        (
            |request, reply| {
                if request.path.ends_with(".metadata") {
                    Reply::ok("text/plain", vec![b'a'; 17 << 20])
                } else {
                    reply
                }
            },
            "limit of 16777216",
        ),
    ];
    for (fault, cause) in faults {
        index.tamper_with_ranges(fault);
        project.forget_cache().run("lock").exits(2).says(cause);
    }
}
