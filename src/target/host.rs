//! What this machine is, for commands that run without a manifest.

use std::process::{Command, Stdio};

use super::{Arch, Driver, Gpu, Platform, Python};
use crate::text;

/// The standard output of a program, if it is installed and succeeds.
pub fn output_of(command: &mut Command) -> Option<String> {
    let output = command.stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

/// This machine's platform, or a common one where it is not glibc Linux.
pub fn platform() -> Platform {
    let glibc = output_of(Command::new("getconf").arg("GNU_LIBC_VERSION"));
    let glibc_minor = glibc.and_then(|version| u16::try_from(*text::numbers(&version).get(1)?).ok());
    match (Arch::this_machine(), glibc_minor) {
        (Some(arch), Some(glibc_minor)) => Platform { arch, glibc_minor },
        _ => Platform { arch: Arch::X86_64, glibc_minor: Platform::DEFAULT_GLIBC_MINOR },
    }
}

/// The series of the `python3` on `PATH`, or 3.12.
pub fn python() -> Python {
    let found = output_of(Command::new("python3").arg("--version"));
    let minor = found.and_then(|version| u8::try_from(*text::numbers(&version).get(1)?).ok());
    Python { minor: minor.unwrap_or(12), patch: None, free_threaded: false }
}

#[derive(Default)]
pub struct Nvidia {
    /// Each kind of GPU, with the name that the driver gives it.
    pub gpus: Vec<(Gpu, String)>,
    pub driver: Option<Driver>,
}

pub fn nvidia() -> Nvidia {
    // Drivers before 510 do not know `compute_cap`.
    let query = |fields| {
        output_of(Command::new("nvidia-smi").arg(format!("--query-gpu={fields}")).arg("--format=csv,noheader"))
    };
    let rows = query("name,driver_version,compute_cap").or_else(|| query("name,driver_version")).unwrap_or_default();
    let mut found = Nvidia::default();
    for row in rows.lines() {
        let fields: Vec<&str> = row.split(',').map(str::trim).collect();
        let [name, driver, rest @ ..] = fields.as_slice() else { continue };
        found.driver = driver.parse().ok().or(found.driver);
        let gpu = rest.iter().chain([name]).find_map(|field| field.parse().ok());
        if let Some(gpu) = gpu.filter(|gpu| found.gpus.iter().all(|(known, _)| known != gpu)) {
            found.gpus.push((gpu, text::printable(name).into_owned()));
        }
    }
    found
}
