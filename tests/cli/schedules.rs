//! Seeded schedules of network faults. `FAULT_SCHEDULES` says how many.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use fastrand::Rng;

use crate::faults::{FATAL, PASSING, counter, ended_by_hanging_up};
use crate::support::fixtures::*;
use crate::support::{Index, Project, Reply, Request, sha256};

const WRONG_PAGES: [&str; 4] = [
    "<h1>503</h1>",
    "<html><body></body></html>",
    "<!DOCTYPE html>",
    "<h1>Links for it</h1><a hr",
];

#[derive(Clone, Copy)]
struct Abilities {
    hashes: bool,
    ranges: bool,
    etags: bool,
}

/// The newest torch does not link, the next takes several ranges, and the newest kernel alone needs `helper`.
fn index(abilities: Abilities) -> Index {
    let index = Index::new([]);
    for wheels in [
        vec![
            torch("2.8.0", OLD),
            torch_with("2.9.1", &c10(OLD).padded(600 << 10)),
            torch("2.10.0", NEW),
        ],
        vec![
            kernel("0.3.20", OLD),
            kernel("0.3.21", OLD).requires("helper"),
        ],
        vec![plain("helper", "1")],
    ] {
        match abilities.hashes {
            true => wheels.iter().for_each(|wheel| index.publish(wheel)),
            false => index.anchors(
                &format!("/simple/{}/", wheels[0].name),
                wheels.iter().map(|wheel| index.host(wheel)),
            ),
        }
    }
    index
}

fn healthy(abilities: Abilities, request: &Request, mut reply: Reply) -> Reply {
    reply
        .headers
        .retain(|(name, _)| abilities.etags || name != "ETag");
    if abilities.ranges {
        reply.ranged(request)
    } else {
        reply
    }
}

fn faulty(abilities: Abilities, random: &mut Rng, request: &Request, whole: Reply) -> Reply {
    let reply = healthy(abilities, request, whole.clone());
    match (
        random.u8(..12),
        request.is_for_wheel() && !reply.body.is_empty(),
    ) {
        (0..4, _) => PASSING[[0, 2, 3, 4, 5][random.usize(..5)]](request, whole),
        (4, _) => FATAL[random.usize(..FATAL.len())].0(request, whole),
        (5 | 6, true) => ended_by_hanging_up(reply.clone(), random.usize(..reply.body.len())),
        (_, true) => {
            // The tables and the directory lie near the ends.
            let (mut body, near_an_end) = (
                reply.body.to_vec(),
                random.usize(..reply.body.len().min(2000)),
            );
            let at = [
                near_an_end,
                body.len() - 1 - near_an_end,
                random.usize(..body.len()),
            ][random.usize(..3)];
            body[at] ^= 1 << random.u8(..8);
            Reply {
                body: body.into(),
                ..reply
            }
        }
        (5, false) => Reply::redirect("/404.html"),
        (6, false) => Reply {
            cut: Some((0, Default::default())),
            ..reply
        },
        (_, false) => Reply::ok("text/html", WRONG_PAGES[random.usize(..WRONG_PAGES.len())]),
    }
}

/// Returns how many of the schedules ended in a lock.
fn run(abilities: Abilities, seeds: impl Iterator<Item = usize>) -> usize {
    let index = index(abilities);
    let project = Project::new(&index, "torch = '*'\nsgl-kernel = '*'");
    let heal =
        || index.tamper_with_ranges(move |request, reply| healthy(abilities, request, reply));
    heal();
    assert_eq!(project.solve(), "helper==1 sgl-kernel==0.3.21 torch==2.9.1");
    assert_eq!(
        project.locked("helper")["sha256"],
        sha256(&plain("helper", "1").build())
    );
    let (right, mut locked) = (project.read("stack.lock"), 0);
    for seed in seeds {
        let tries = counter();
        index.tamper_with_ranges(move |request, reply| {
            // By request and not by order, so that a schedule is the same however threads run.
            let key = format!(
                "{seed} {} {:?} {}",
                request.path,
                request.header("range"),
                tries(request)
            );
            let random = &mut Rng::with_seed(xxhash_rust::xxh3::xxh3_64(key.as_bytes()));
            match random.usize(..4 + seed / 8 % 16) == 0 && request.path != "/404.html" {
                true => faulty(abilities, random, request, reply),
                false => healthy(abilities, request, reply),
            }
        });
        let output = project.forget_cache().shell("rm -f stack.lock; $SL lock");
        match output.code {
            Some(0) => locked += 1,
            code => assert!(
                code == Some(2) && !project.path("stack.lock").exists(),
                "seed {seed}: {}",
                output.all()
            ),
        }
        assert!(
            output.code != Some(0) || project.read("stack.lock") == right,
            "seed {seed}: {}",
            output.all()
        );
        // What the faulty run left in the cache must be sound too.
        heal();
        let output = project.run("lock --upgrade");
        assert!(
            output.code == Some(0) && project.read("stack.lock") == right,
            "after seed {seed}: {}",
            output.all()
        );
        index.server.take_log();
    }
    locked
}

#[test]
fn no_schedule_of_faults_gives_another_lock() {
    let count: usize = std::env::var("FAULT_SCHEDULES").map_or(200, |count| count.parse().unwrap());
    let locked = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        for kind in 0..8 {
            let (abilities, locked) = (
                Abilities {
                    hashes: kind & 1 > 0,
                    ranges: kind & 2 > 0,
                    etags: kind & 4 > 0,
                },
                &locked,
            );
            scope.spawn(move || locked.fetch_add(run(abilities, (kind..count).step_by(8)), SeqCst));
        }
    });
    println!("{locked:?} of {count} schedules ended in a lock");
    assert!(
        (count / 20..count * 9 / 10).contains(&locked.load(SeqCst)),
        "both outcomes must be common"
    );
}
