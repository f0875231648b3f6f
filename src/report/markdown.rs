//! An audit as a CI job's summary. All foreign text is inside code blocks, so it stays text.

use super::results::{Comparison, Entry};
use crate::model::finding::Severity;

/// GitHub takes 1 MiB for a summary.
const MOST_ITEMS: usize = 100;

pub fn render(
    passes: bool,
    verdict: &str,
    entries: &[Entry],
    comparison: Option<&Comparison>,
) -> String {
    let of = |severity| {
        Vec::from_iter(
            entries
                .iter()
                .filter(|it| it.severity == severity)
                .map(|it| it.message.as_str()),
        )
    };
    let outcome = if passes { "passes" } else { "fails" };
    let mut page = format!("## stacklock audit {outcome}\n\n{}", block(verdict));
    let mut sections = vec![
        ("Failures", of(Severity::Failure)),
        ("Warnings", of(Severity::Warning)),
    ];
    if let Some(comparison) = comparison {
        page.extend(
            comparison
                .known_in_words()
                .map(|known| format!("\n{}", block(&known))),
        );
        (sections[0].0, sections[1].0) = ("New failures", "New warnings");
        sections.push((
            "Mended",
            comparison.mended.iter().map(Entry::headline).collect(),
        ));
        sections.push((
            "Changed",
            comparison.changes.iter().map(String::as_str).collect(),
        ));
    }
    for (title, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
        let shown = &items[..items.len().min(MOST_ITEMS)];
        page += &format!("\n### {title}\n\n{}", block(&shown.join("\n")));
        if shown.len() < items.len() {
            page += &format!("\nThe job's log has {} more.\n", items.len() - shown.len());
        }
    }
    page
}

/// Its fence is longer than any run of backticks in it.
fn block(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}text\n{}\n{fence}\n", text.trim_end())
}
