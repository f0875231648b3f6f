//! How a cold solve grows with the index. Every package links to torch, whose newer half breaks them all.

use crate::measure::{STACKLOCK, Sample, median_of};
use crate::support::fixtures::{NEW, OLD, ops, torch};
use crate::support::{Index, Project, Wheel};

pub fn run() {
    println!("| Packages | Versions of each | Time | Requests | Memory |\n|--:|--:|--:|--:|--:|");
    for (packages, versions) in [(20, 10), (200, 10), (20, 100), (200, 100)] {
        let index = Index::new([]);
        for version in 1..=versions {
            index.publish(&torch(
                &version.to_string(),
                if version <= versions / 2 { OLD } else { NEW },
            ));
            for number in 1..packages {
                let wheel = Wheel::new(&format!("p{number}"), &version.to_string())
                    .loads("", &ops("ops.abi3.so", OLD));
                let children = [2 * number, 2 * number + 1]
                    .into_iter()
                    .filter(|child| *child < packages);
                index.publish(&children.fold(wheel.requires("torch"), |wheel, child| {
                    wheel.requires(&format!("p{child}"))
                }));
            }
        }
        let project = Project::new(&index, "p1 = '*'");
        let [sample] = median_of(5, || {
            [Sample::take(
                project.forget_cache(),
                STACKLOCK,
                "lock --upgrade --json",
            )]
        });
        assert_eq!(
            project.locked("torch")["version"],
            (versions / 2).to_string()
        );
        let (_, requests) = sample.traffic.unwrap();
        println!(
            "| {packages} | {versions} | {:.2} s | {requests} | {} MB |",
            sample.seconds, sample.megabytes
        );
    }
}
