//! Solves a folder's `stack.toml` through the library: `cargo run --example solve -- FOLDER`.

use std::process::ExitCode;

use stacklock::{Project, Resolution};

fn main() -> Result<ExitCode, stacklock::Error> {
    let folder = std::env::args().nth(1).unwrap_or(".".to_owned());
    match Project::find(folder)?.solve()? {
        Resolution::Locked(lock) => {
            lock.packages()
                .iter()
                .for_each(|package| println!("{}=={}", package.name, package.version));
            return Ok(ExitCode::SUCCESS);
        }
        Resolution::Refused(why) => eprintln!("{why}"),
        other => eprintln!("{other:?}"),
    }
    Ok(ExitCode::FAILURE)
}
