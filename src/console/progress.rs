//! Signs of life during long work: a bar on a terminal, and else a line now and then.

use std::io::IsTerminal;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::ui::{PROGRESS, Ui};
use crate::base::text;
use crate::sources::store::Store;

const BETWEEN_FRAMES: Duration = Duration::from_millis(100);
const BETWEEN_LINES: Duration = Duration::from_secs(10);

impl Ui {
    /// `total_bytes` is what `work` will fetch, if that is known.
    pub fn with_progress<T>(
        self,
        action: &'static str,
        store: &Store,
        total_bytes: Option<u64>,
        work: impl FnOnce() -> T,
    ) -> T {
        let (started, bytes) = (Instant::now(), || store.client.traffic.bytes.load(Relaxed));
        let wheels = || {
            format!(
                "{} read",
                text::count(store.wheels_read.load(Relaxed) as usize, "wheel")
            )
        };
        if self.is_quiet {
            return work();
        }
        if !std::io::stderr().is_terminal() {
            return with_ticks(BETWEEN_LINES, work, || {
                let of_total = total_bytes.map_or(format!(", {}", wheels()), |all| {
                    format!(" of {}", text::size(all))
                });
                let (fetched, seconds) = (text::size(bytes()), started.elapsed().as_secs());
                self.status(&format!(
                    "{action} for {seconds}s: fetched {fetched}{of_total}"
                ));
            });
        }
        let bar = PROGRESS.add(bar(total_bytes).with_prefix(action));
        let result = with_ticks(BETWEEN_FRAMES, work, || {
            bar.set_position(bytes());
            bar.set_message(wheels());
        });
        bar.finish_and_clear();
        result
    }
}

fn bar(total_bytes: Option<u64>) -> ProgressBar {
    let template = match total_bytes {
        Some(_) => "{prefix} {wide_bar} {decimal_bytes} of {decimal_total_bytes}, {eta} left",
        None => "{spinner} {prefix}: {msg}, {decimal_bytes} fetched",
    };
    let style =
        ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner());
    total_bytes
        .map_or_else(ProgressBar::new_spinner, ProgressBar::new)
        .with_style(style)
}

fn with_ticks<T>(interval: Duration, work: impl FnOnce() -> T, tick: impl Fn() + Send) -> T {
    let (working, finished) = mpsc::channel::<()>();
    std::thread::scope(|scope| {
        // With no thread to be had, the work goes on in silence.
        let _ = std::thread::Builder::new().spawn_scoped(scope, move || {
            while finished.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
                tick();
            }
        });
        let _until_done = working;
        work()
    })
}
