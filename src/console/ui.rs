//! The terminal. Results go to stdout and all else to stderr, with foreign control codes spelled out.

use std::io::{ErrorKind, Write};
use std::sync::LazyLock;

use anstyle::{AnsiColor, Style};
use indicatif::MultiProgress;
use serde::Serialize;

use crate::base::error::{Error, Kind, Result};
use crate::base::text;
use crate::report::Message;

const HIGHLIGHTS: [(&str, AnsiColor); 8] = [
    ("error:", AnsiColor::Red),
    ("warning:", AnsiColor::Yellow),
    ("unproven:", AnsiColor::Yellow),
    ("note:", AnsiColor::Cyan),
    ("hint:", AnsiColor::Cyan),
    ("Added", AnsiColor::Green),
    ("Updated", AnsiColor::Green),
    ("Removed", AnsiColor::Red),
];

/// What is drawn here steps aside for a message.
pub static PROGRESS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

#[derive(Clone, Copy)]
pub struct Ui {
    pub is_quiet: bool,
    pub is_verbose: bool,
    /// Another program is about to write its results there.
    pub keeps_stdout_free: bool,
}

impl Ui {
    pub fn with_stdout_kept_free(self) -> Self {
        Self {
            keeps_stdout_free: true,
            ..self
        }
    }

    pub fn tell(self, messages: impl IntoIterator<Item = Message>) -> Result<()> {
        for message in messages {
            match message {
                Message::Result(text) => self.result(&text)?,
                Message::Detail(text) => self.detail(&text),
                Message::Confirmation(text) => self.confirmation(&text)?,
                Message::Status(text) => self.status(&text),
                Message::Alert(text) => self.alert(&text),
            }
        }
        Ok(())
    }

    pub fn result(self, text: &str) -> Result<()> {
        if self.keeps_stdout_free {
            self.alert(text);
            return Ok(());
        }
        let mut stdout = anstream::stdout().lock();
        match stdout
            .write_all(styled(text).as_bytes())
            .and_then(|()| stdout.flush())
        {
            // Whoever closed the pipe has read enough.
            Err(cause) if cause.kind() != ErrorKind::BrokenPipe => Err(Error::new(
                Kind::Io,
                format!("cannot write the output: {cause}"),
            )),
            _ => Ok(()),
        }
    }

    /// A result that only confirms what the exit code says.
    pub fn confirmation(self, text: &str) -> Result<()> {
        if self.is_quiet {
            Ok(())
        } else {
            self.result(text)
        }
    }

    pub fn json(self, value: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string_pretty(value)
            .map_err(|cause| Error::input(format!("cannot write JSON: {cause}")))?;
        // JSON's own escapes, for the control characters that serde leaves as they are.
        let escape = |c: char| {
            if c != '\n' && text::is_unprintable(c) {
                format!("\\u{:04x}", u32::from(c))
            } else {
                c.to_string()
            }
        };
        self.result(&if json.is_ascii() && !json.contains('\x7f') {
            json
        } else {
            json.chars().map(escape).collect()
        })
    }

    pub fn status(self, text: &str) {
        if !self.is_quiet {
            self.alert(text);
        }
    }

    pub fn detail(self, text: &str) {
        if self.is_verbose {
            self.alert(text);
        }
    }

    /// Shown even when quiet.
    pub fn alert(self, text: &str) {
        // With stderr gone there is nobody left to tell.
        let _ = PROGRESS.suspend(|| anstream::stderr().write_all(styled(text).as_bytes()));
    }

    pub fn error(self, error: &Error) {
        self.alert(&format!(
            "error: {error}{}",
            error
                .hint()
                .map(|hint| format!("\nhint: {hint}"))
                .unwrap_or_default()
        ));
    }
}

fn styled(text: &str) -> String {
    let mut output = String::with_capacity(text.len() + 1);
    for line in text.lines().map(text::printable) {
        match HIGHLIGHTS
            .iter()
            .find_map(|(word, colour)| Some((word, colour, line.strip_prefix(word)?)))
        {
            Some((word, colour, rest)) => {
                let style = Style::new().bold().fg_color(Some((*colour).into()));
                output.push_str(&format!("{style}{word}{style:#}{rest}"));
            }
            None => output.push_str(&line),
        }
        output.push('\n');
    }
    output
}
