//! What this machine is, for commands that run without a manifest.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::base::text;
use crate::model::target::{Arch, Driver, Gpu, Platform, Python};

const NO_ANSWER: &str = "it does not answer";

/// The standard output of a program, if it is installed and succeeds.
pub fn output_of(command: &mut Command) -> Option<String> {
    let output = command
        .stdin(Stdio::null())
        .stderr(Stdio::null())
        .output()
        .ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).into_owned())
}

/// This machine's platform, or a common one where it is not glibc Linux.
pub fn platform() -> Platform {
    match (Arch::this_machine(), glibc_minor()) {
        (Some(arch), Some(glibc_minor)) => Platform { arch, glibc_minor },
        _ => Platform {
            arch: Arch::X86_64,
            glibc_minor: Platform::DEFAULT_GLIBC_MINOR,
        },
    }
}

pub fn glibc_minor() -> Option<u16> {
    let version = output_of(Command::new("getconf").arg("GNU_LIBC_VERSION"))?;
    u16::try_from(*text::numbers(&version).get(1)?).ok()
}

/// The series of the `python3` on `PATH`, or 3.12.
pub fn python() -> Python {
    let found = output_of(Command::new("python3").arg("--version"));
    let minor = found.and_then(|version| u8::try_from(*text::numbers(&version).get(1)?).ok());
    Python {
        minor: minor.unwrap_or(12),
        patch: None,
        free_threaded: false,
    }
}

/// The folders of `LD_LIBRARY_PATH`, as glibc splits it. An empty one is the current folder.
pub fn library_path() -> Vec<PathBuf> {
    let listed = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let listed = listed.to_string_lossy();
    let folders = listed.split([':', ';']).filter(|_| !listed.is_empty());
    folders
        .map(|folder| PathBuf::from(if folder.is_empty() { "." } else { folder }))
        .collect()
}

/// The CPU levels for which the loader takes a tuned copy of a library, best first.
pub fn hwcaps() -> Vec<String> {
    let ask = |loader| output_of(Command::new(loader).arg("--help"));
    let help = ["/lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-aarch64.so.1"]
        .into_iter()
        .find_map(ask)
        .unwrap_or_default();
    let section = help
        .lines()
        .skip_while(|line| !line.contains("glibc-hwcaps directories"))
        .take_while(|line| !line.is_empty());
    section
        .filter_map(|line| line.trim().strip_suffix(" (supported, searched)"))
        .map(str::to_owned)
        .collect()
}

/// The folders of `PYTHONPATH` that exist.
pub fn python_path() -> Vec<PathBuf> {
    let listed = std::env::var_os("PYTHONPATH").unwrap_or_default();
    std::env::split_paths(&listed)
        .filter_map(|folder| folder.canonicalize().ok())
        .collect()
}

#[derive(Default)]
pub struct Nvidia {
    /// Each kind of GPU, with the name that the driver gives it.
    pub gpus: Vec<(Gpu, String)>,
    pub driver: Option<Driver>,
    /// What `nvidia-smi` said, if it is installed and fails.
    pub fault: Option<String>,
}

pub fn nvidia() -> Nvidia {
    // Drivers before 510 do not know `compute_cap`.
    let answer = match ask_nvidia_smi("name,driver_version,compute_cap") {
        Err(fault) if fault != NO_ANSWER => ask_nvidia_smi("name,driver_version"),
        answer => answer,
    };
    let mut found = Nvidia::default();
    let rows = answer
        .map_err(|fault| found.fault = Some(fault))
        .unwrap_or_default();
    for row in rows.lines() {
        let fields: Vec<&str> = row.split(',').map(str::trim).collect();
        let [name, driver, rest @ ..] = fields.as_slice() else {
            continue;
        };
        found.driver = driver.parse().ok().or(found.driver);
        let gpu = rest
            .iter()
            .chain([name])
            .find_map(|field| field.parse().ok());
        if let Some(gpu) = gpu.filter(|gpu| found.gpus.iter().all(|(known, _)| known != gpu)) {
            found.gpus.push((gpu, text::printable(name).into_owned()));
        }
    }
    found.driver = found
        .driver
        .max(compatibility_driver().filter(|_| found.driver.is_some()));
    found
}

/// Empty if it is not installed. It hangs when a GPU does.
fn ask_nvidia_smi(fields: &str) -> Result<String, String> {
    const PATIENCE: Duration = Duration::from_secs(15);
    let mut command = Command::new("nvidia-smi");
    command
        .arg(format!("--query-gpu={fields}"))
        .arg("--format=csv,noheader")
        .stdin(Stdio::null());
    let (sender, receiver) = std::sync::mpsc::channel();
    std::thread::spawn(move || sender.send(command.output()));
    let Ok(output) = receiver.recv_timeout(PATIENCE).map_err(|_| NO_ANSWER)? else {
        return Ok(String::new());
    };
    let said = String::from_utf8_lossy(&output.stdout).into_owned();
    if output.status.success() {
        return Ok(said);
    }
    let complaint = said + &String::from_utf8_lossy(&output.stderr);
    Err(text::printable(
        complaint
            .trim()
            .lines()
            .next()
            .unwrap_or("it gives no reason"),
    )
    .into_owned())
}

/// `cuda-compat` puts a newer driver's library, named for its version, on the library path.
fn compatibility_driver() -> Option<Driver> {
    let library = library_path()
        .iter()
        .find_map(|folder| folder.join("libcuda.so.1").canonicalize().ok())?;
    library
        .file_name()?
        .to_str()?
        .strip_prefix("libcuda.so.")?
        .parse()
        .ok()
}

/// ROCm's own tool, where it is installed, obeys the settings that make one GPU pass for another. The kernel always knows.
pub fn amd_gpus() -> Vec<Gpu> {
    let of_node = |node: PathBuf| {
        let properties = std::fs::read_to_string(node.join("properties")).ok()?;
        let number: u32 = properties
            .lines()
            .find_map(|line| line.strip_prefix("gfx_target_version "))?
            .parse()
            .ok()?;
        Some(format!(
            "gfx{}{:x}{:x}\n",
            number / 10_000,
            number / 100 % 100,
            number % 100
        ))
    };
    let by_kernel = || {
        super::files::children("/sys/class/kfd/kfd/topology/nodes".as_ref())
            .into_iter()
            .filter_map(of_node)
            .collect()
    };
    let listed = output_of(&mut Command::new("rocm_agent_enumerator")).unwrap_or_else(by_kernel);
    Vec::from_iter(
        listed
            .lines()
            .filter_map(Gpu::from_gfx)
            .collect::<std::collections::BTreeSet<_>>(),
    )
}
