//! stacklock beside uv, on generated indexes. `docs/lock.md` says where they may differ.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use indexmap::IndexMap;

use crate::support::{Index, Library, Output, Project, Wheel, tools};

const NAMES: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];
const RELEASES: u32 = 5;

type Pins = BTreeMap<String, String>;

fn seeds() -> u64 {
    std::env::var("UV_SEEDS").map_or(40, |count| count.parse().unwrap())
}

fn limit(random: &mut Rng, newest: u32) -> String {
    let operator = random
        .choice(["", "", "", ">=", ">=", "<", "<=", "==", "!="])
        .unwrap();
    if operator.is_empty() {
        String::new()
    } else {
        format!("{operator}{}", random.u32(1..=newest))
    }
}

fn release(random: &mut Rng, at: usize, number: u32) -> Wheel {
    let version = if random.u8(..10) == 0 {
        format!("{number}rc1")
    } else {
        number.to_string()
    };
    let mut wheel = Wheel::new(NAMES[at], &version)
        .tag("py3-none-any")
        .header("Provides-Extra", "x");
    for other in NAMES.iter().filter(|other| **other != NAMES[at]) {
        // Mostly downwards, with the odd cycle.
        if random.u8(..100) < if *other > NAMES[at] { 30 } else { 3 } {
            let extra = if random.u8(..8) == 0 { "[x]" } else { "" };
            let marker = random
                .choice([
                    "",
                    "",
                    "",
                    "",
                    "; extra == 'x'",
                    "; os_name == 'nt'",
                    "; os_name == 'posix'",
                ])
                .unwrap();
            wheel = wheel.requires(&format!(
                "{other}{extra}{}{marker}",
                limit(random, number.max(2))
            ));
        }
    }
    wheel
}

fn parse(pins: &str) -> Pins {
    pins.split_whitespace()
        .filter_map(|pin| pin.split_once("=="))
        .map(|(name, version)| (name.to_owned(), version.to_owned()))
        .collect()
}

fn compile(project: &Project, flags: &str) -> Output {
    let python = tools::folder().join("bin/python");
    project.shell(&format!(
        "uv pip compile -q --refresh --no-header --no-annotate -p '{}' requirements.in {flags}",
        python.display()
    ))
}

/// Each tool's pins, if it finds any. Both start from what they wrote last.
fn solve_with_both(project: &Project, wanted: &IndexMap<&str, String>) -> [Option<Pins>; 2] {
    let lines = |line: fn((&&str, &String)) -> String| wanted.iter().map(line).collect::<String>();
    project.manifest("", &lines(|(name, limit)| format!("{name} = '{limit}'\n")));
    project.write(
        "requirements.in",
        lines(|(name, limit)| format!("{name}{limit}\n")),
    );
    let ours = project.run("lock");
    let theirs = compile(project, "-o uv.txt");
    assert!(
        [&ours, &theirs]
            .iter()
            .all(|output| matches!(output.code, Some(0 | 1))),
        "{}{}",
        ours.all(),
        theirs.all()
    );
    [
        (ours.code == Some(0)).then(|| parse(&project.pins())),
        (theirs.code == Some(0)).then(|| parse(&project.read("uv.txt"))),
    ]
}

#[test]
fn both_find_the_same_versions_fresh_and_from_a_lock() {
    let seeds = seeds();
    let mut tally: BTreeMap<&str, u64> = BTreeMap::new();
    for seed in 0..seeds {
        let (random, index) = (&mut Rng::with_seed(seed), Index::new([]));
        let project = Project::new(&index, "");
        let mut wanted: IndexMap<&str, String> = IndexMap::new();
        // The second round has newer releases, a lock from the first, and one more requirement.
        for (numbers, requirements) in [(1..=RELEASES - 2, 2), (RELEASES - 1..=RELEASES, 1)] {
            for (at, number) in
                (0..NAMES.len()).flat_map(|at| numbers.clone().map(move |number| (at, number)))
            {
                index.publish(&release(random, at, number));
            }
            let mut added = "";
            for _ in 0..requirements {
                added = NAMES[random.usize(..NAMES.len())];
                wanted.insert(added, limit(random, *numbers.end()));
            }
            let locked = project.path("stack.lock").exists().then(|| project.pins());
            let is_new_to_a_lock = locked
                .as_ref()
                .is_some_and(|pins| !pins.contains(&format!("{added}==")));
            let [ours, theirs] = solve_with_both(&project, &wanted);
            let case = format!(
                "seed {seed}, {wanted:?} from {locked:?}:\n  ours {ours:?}\n  uv's {theirs:?}"
            );
            assert_eq!(ours.is_some(), theirs.is_some(), "{case}");
            let outcome = match ours.zip(theirs) {
                None => "refused",
                Some((ours, theirs)) if locked.is_none() => {
                    assert_eq!(ours, theirs, "{case}");
                    "alike"
                }
                Some((ours, theirs)) if wanted.keys().all(|name| ours[*name] == theirs[*name]) => {
                    "alike"
                }
                Some((ours, theirs)) if is_new_to_a_lock && ours[added] > theirs[added] => {
                    "addition newer here"
                }
                Some(_) => panic!("{case}"),
            };
            *tally.entry(outcome).or_default() += 1;
            // Both must start the next round from the same pins.
            if project.path("stack.lock").exists() {
                project.write("uv.txt", project.pins().replace(' ', "\n"));
            }
        }
    }
    assert!(
        tally["alike"] > seeds && tally["refused"] > seeds / 20,
        "{tally:?}"
    );
}

/// Long histories, so that conflicts change the order. One release in six has a module that cannot load.
fn history_with_faults(random: &mut Rng) -> Vec<Wheel> {
    let broken = Library::new("_ext.abi3.so").imports("defined_nowhere");
    let sound = Library::new("_ext.abi3.so");
    let mut wheels = Vec::new();
    for at in 0..NAMES.len() {
        for number in 1..=12 {
            let module = if random.u8(..6) == 0 { &broken } else { &sound };
            wheels.push(release(random, at, number).loads("", module));
        }
    }
    wheels
}

#[test]
fn given_the_causes_as_constraints_uv_arrives_at_the_same_lock() {
    let mut with_causes = 0;
    for seed in 0..seeds() {
        let random = &mut Rng::with_seed(seed);
        let index = Index::new(&history_with_faults(random));
        let mut wanted = NAMES;
        random.shuffle(&mut wanted);
        let [first, second, ..] = wanted;
        let project = Project::new(&index, &format!("{first} = '*'\n{second} = '*'"));
        project.write("requirements.in", format!("{first}\n{second}\n"));
        let locked = project.run("lock --json");
        if locked.code == Some(1) {
            continue;
        }
        let mut causes = String::new();
        let mut noted = BTreeSet::new();
        for held in locked.exits(0).json()["held_back"].as_array().unwrap() {
            let name = held["name"].as_str().unwrap();
            noted.insert(name.to_owned());
            if let Some(followers) = held["followers"].as_array() {
                causes += &format!("{name}=={}\n", held["chosen"].as_str().unwrap());
                noted.extend(
                    followers
                        .iter()
                        .map(|it| it["name"].as_str().unwrap().to_owned()),
                );
            }
        }
        project.write("causes.txt", &causes);
        let ours = parse(&project.pins());
        let constrained = parse(&compile(&project, "-c causes.txt").exits(0).stdout);
        assert_eq!(ours, constrained, "seed {seed}, given {causes}");
        let free = parse(&compile(&project, "").exits(0).stdout);
        for name in NAMES {
            let is_same = ours.get(name) == free.get(name);
            assert!(
                is_same || noted.contains(name),
                "seed {seed}: no note on {name}"
            );
        }
        with_causes += u64::from(!causes.is_empty());
    }
    assert!(with_causes > seeds() / 5, "{with_causes}");
}
