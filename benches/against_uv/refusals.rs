//! How long it takes to refuse an index in which each kernel needs a symbol of its own that no provider has.

use std::time::Instant;

use crate::support::{Index, Library, Project, Wheel};

pub fn run() {
    println!("| Provider | Providers | Kernels | Helpers | Time |\n|---|--:|--:|--:|--:|");
    for (provider, soname, prefix, releases, helpers) in [
        ("torch", "libc10.so", "torch_", 25, 10),
        ("engine", "libengine.so", "engine_", 60, 0),
    ] {
        let index = Index::new([]);
        let library = |soname, symbol: String| Library::new(soname).defines(&symbol);
        for at in 1..=helpers {
            index.publish(
                &Wheel::new("helper", &at.to_string())
                    .loads("", &library("libhelper.so", format!("help help{at}"))),
            );
        }
        for at in 1..=releases {
            index.publish(
                &Wheel::new(provider, &at.to_string())
                    .loads("", &library(soname, format!("{prefix}has{at}"))),
            );
            let module = Library::new("_C.abi3.so")
                .needs(soname)
                .imports(&format!("{prefix}wants{at}"));
            let kernel = Wheel::new("kernel", &at.to_string()).requires(provider);
            index.publish(&match helpers {
                0 => kernel.loads("", &module),
                _ => kernel
                    .requires("helper")
                    .loads("", &module.needs("libhelper.so").imports("help")),
            });
        }
        let project = Project::new(&index, "kernel = '*'");
        let time = |_| {
            let started = (project.forget_cache(), Instant::now()).1;
            project.run("lock").exits(1).says("does not link");
            started.elapsed()
        };
        let mut times: Vec<_> = (0..5).map(time).collect();
        times.sort();
        println!(
            "| {provider} | {releases} | {releases} | {helpers} | {:.2} s |",
            times[2].as_secs_f64()
        );
    }
}
