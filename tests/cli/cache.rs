//! The cache only ever saves time.

use std::collections::BTreeSet;

use crate::support::fixtures::*;
use crate::support::{Index, Project, Reply, Server};

#[test]
fn a_warm_solve_only_revalidates_pages() {
    let index = broken_pair();
    let project = Project::new(&index, PAIR);
    project.solve();
    index.server.take_log();
    project.solve();
    let log = index.server.take_log();
    assert!(
        log.len() == 2
            && log
                .iter()
                .all(|(request, size)| request.header("if-none-match").is_some() && *size == 0)
    );
}

#[test]
fn damaged_entries_are_fetched_again() {
    let index = broken_pair();
    let project = Project::new(&index, PAIR);
    let pins = project.solve();
    for damage in [
        "truncate -s 9 $entry",
        "printf x | dd of=$entry bs=1 seek=20 conv=notrunc",
        ": >$entry",
        "cp stack.lock $entry",
    ] {
        project
            .shell(&format!("for entry in home/cache/*/*; do {damage}; done"))
            .exits(0);
        index.server.take_log();
        assert_eq!(project.solve(), pins, "{damage}");
        assert!(index.take_bytes_of(".whl") > 0);
    }
    assert_eq!(
        project
            .env("STACKLOCK_CACHE_DIR", "/dev/null/cache")
            .solve(),
        pins
    );
}

#[test]
fn a_published_cache_spares_every_wheel_and_its_faults_cost_nothing() {
    let index = broken_pair();
    let publisher = Project::new(&index, PAIR);
    publisher.solve();
    let published = publisher.serve("home/cache", &[]);
    let lock_with = |shared: &str| {
        let runner = Project::new(&index, PAIR).env("STACKLOCK_SHARED_CACHE", shared);
        index.server.take_log();
        let output = runner.run("lock").exits(0);
        assert_eq!(runner.read("stack.lock"), publisher.read("stack.lock"));
        (index.take_bytes_of(".whl"), output)
    };
    assert_eq!(lock_with(&published.url).0, 0);
    assert_eq!(
        lock_with(&publisher.path("home/cache").to_string_lossy()).0,
        0
    );
    assert!(lock_with(&Server::start(|_| Reply::ok("text/html", "Sign in")).url("")).0 > 0);
    lock_with(&Server::start(|_| Reply::status(500)).url(""))
        .1
        .says("the shared cache did not answer");
}

#[test]
fn cleaning_removes_only_what_stacklock_wrote() {
    let index = broken_pair();
    let project = Project::new(&index, PAIR);
    project.solve();
    project.run("cache dir").exits(0).says("home/cache");
    let files = |command: &str| {
        project
            .run(&format!("cache {command} --json"))
            .exits(0)
            .json()["files"]
            .as_u64()
            .unwrap()
    };
    let held = files("size");
    project
        .write(&format!("home/cache/facts-v0/{}", "a".repeat(64)), "old")
        .write("home/cache/notes.txt", "mine");
    assert_eq!(
        [files("prune"), files("clean"), files("size")],
        [1, held, 0]
    );
    assert!(held > 0 && project.path("home/cache/notes.txt").exists());
}

/// Each step changes one input of the walk over imports, and often back to what it has been.
#[test]
fn a_cached_verdict_is_the_one_that_an_empty_cache_gives() {
    let index = Index::new(&[
        python("lib", "1", "old = size = 1"),
        python("lib", "2", "size = 1"),
        python("user", "1", "from lib import size").requires("lib"),
    ]);
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    project.write("requirements.txt", "lib==2\nuser==1\n");
    let mut random = fastrand::Rng::with_seed(1);
    let mut python_series = "3.11";
    let mut answers = BTreeSet::new();
    for _ in 0..60 {
        let change = random.usize(..5);
        let mut one_of = |options: &[&'static str]| *random.choice(options).unwrap();
        match change {
            0 => {
                let pins = one_of(&["lib==1\nuser==1", "lib==2\nuser==1", "lib==2"]);
                project.write("requirements.txt", pins);
            }
            1 => {
                let code = one_of(&[
                    "import imp",
                    "from lib import old",
                    "def (",
                    "import helper",
                ]);
                project.write("main.py", code);
            }
            2 => {
                project.shell(one_of(&["touch helper.py", "rm -f helper.py"]));
            }
            3 => {
                let uploaded_again = one_of(&["from lib import old", "from lib import size"]);
                index.publish(&python("user", "1", uploaded_again).requires("lib"));
            }
            _ => python_series = one_of(&["3.11", "3.12"]),
        }
        let audit = |cache: &str| {
            let flags = format!("--json --python {python_series} --cache-dir {cache}");
            project.run(&format!("audit {flags}")).json()
        };
        let fresh = audit("home/empty");
        project.shell("rm -r home/empty").exits(0);
        assert_eq!(audit("home/kept"), fresh);
        answers.insert(fresh["findings"].to_string());
    }
    assert!(answers.len() > 4, "{answers:?}");
    // Only a cached verdict can do without the packages' Python files.
    project
        .write("requirements.txt", "lib==1\nuser==1")
        .write("main.py", "");
    project.run("audit --cache-dir home/kept").exits(0);
    project.shell("rm -r home/kept/python-*").exits(0);
    project
        .run("audit --cache-dir home/kept --offline")
        .exits(0);
}
