//! The log that `-v`, `-vv` and `RUST_LOG` turn on.

use std::io;

use tracing::Level;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::fmt::format::FmtSpan;
use tracing_subscriber::fmt::time::uptime;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use super::ui::Ui;

const OWN_TARGET: &str = env!("CARGO_CRATE_NAME");

impl Ui {
    /// `verbosity` counts the `-v` flags. `RUST_LOG` outranks them.
    pub fn start_log(self, verbosity: u8) {
        let from_environment = std::env::var("RUST_LOG")
            .ok()
            .filter(|filter| !filter.is_empty());
        let filter = match (
            from_environment.and_then(|filter| filter.parse().ok()),
            verbosity,
        ) {
            (Some(filter), _) => filter,
            (None, 0) => return,
            (None, 1) => Targets::new().with_default(Level::INFO),
            (None, _) => Targets::new().with_default(Level::DEBUG),
        };
        let lines = tracing_subscriber::fmt::layer()
            .with_timer(uptime())
            .with_target(false)
            .with_span_events(FmtSpan::CLOSE)
            .with_writer(move || LogWriter(self));
        // Other crates' logs may hold whole addresses, tokens and all.
        let only_own = filter_fn(|metadata| metadata.target().starts_with(OWN_TARGET));
        // It fails only if the program around this library has a log of its own.
        let _ = tracing_subscriber::registry()
            .with(filter)
            .with(only_own)
            .with(lines)
            .try_init();
    }
}

/// Is given one whole line at a time, and shows it as any other message.
struct LogWriter(Ui);

impl io::Write for LogWriter {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.alert(String::from_utf8_lossy(line).trim());
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
