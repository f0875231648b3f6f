//! One run of the user's command, with its output in a file.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use crate::base::error::{Error, Result};

/// A traceback comes last, and a training run may print gigabytes before it.
const TAIL_BYTES: u64 = 256 << 10;
const POLL: Duration = Duration::from_millis(10);

/// A process group that ends with this process, however that ends.
///
/// Its leader is a shell that waits on a pipe from here, and kills the group when the pipe closes. So neither a time
/// limit nor a kill leaves a worker behind that holds a port or a GPU.
struct Group(Child);

impl Group {
    fn start() -> std::io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell
            .args(["-c", "read -r _; kill -s KILL 0"])
            .process_group(0);
        shell
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        shell.spawn().map(Self)
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // Waiting closes the pipe first.
        let _ = self.0.wait();
    }
}

/// `None` if it ran out of time.
pub fn run(
    command: &mut Command,
    log: &Path,
    limit: Option<Duration>,
) -> Result<Option<ExitStatus>> {
    let cannot_write = |cause| Error::io("write", log, cause);
    let output = File::create(log).map_err(cannot_write)?;
    let errors = output.try_clone().map_err(cannot_write)?;
    let program = Path::new(command.get_program()).to_owned();
    let cannot_run = |cause| Error::io("run", &program, cause);

    let group = Group::start().map_err(cannot_run)?;
    command.stdin(Stdio::null()).stdout(output).stderr(errors);
    let mut child = command
        .process_group(group.0.id() as i32)
        .spawn()
        .map_err(cannot_run)?;
    let started = Instant::now();
    while limit.is_none_or(|limit| started.elapsed() < limit) {
        if let Some(status) = child.try_wait().map_err(cannot_run)? {
            return Ok(Some(status));
        }
        std::thread::sleep(POLL);
    }
    drop(group);
    // It may have left the group.
    child
        .kill()
        .and_then(|()| child.wait())
        .map_err(cannot_run)?;
    Ok(None)
}

pub fn tail(log: &Path) -> Result<String> {
    let read = || {
        let mut file = File::open(log)?;
        let start = file.metadata()?.len().saturating_sub(TAIL_BYTES);
        file.seek(SeekFrom::Start(start))?;
        let mut bytes = Vec::new();
        file.take(TAIL_BYTES).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    };
    read().map_err(|cause: std::io::Error| Error::io("read", log, cause))
}
