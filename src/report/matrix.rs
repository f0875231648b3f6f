//! A matrix as text, Markdown, HTML and JSON. Neighbouring versions that behave alike are folded.

use std::fmt::Write;

use serde_json::{Value, json};

use super::finding::FindingJson;
use super::message::Message;
use super::refusal::explain;
use crate::base::pep::Version;
use crate::base::text;
use crate::model::target::Target;
use crate::report::gist;
use crate::solve::matrix::{Axis, Cell, Compatibility, Matrix};

const PAGE: &str = include_str!("matrix.html");

struct Grid<'a> {
    /// Headings, and for each row its cells.
    columns: Vec<String>,
    rows: Vec<(String, Vec<Mark<'a>>)>,
    reasons: Vec<String>,
}

#[derive(Clone)]
struct Mark<'a> {
    /// `ok`, `?`, `-`, or a reason's number, with `*` where the metadata disagrees.
    text: String,
    cell: &'a Cell,
}

impl PartialEq for Mark<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl<'a> Grid<'a> {
    fn new(matrix: &'a Matrix, target: &Target) -> Self {
        let mut reasons: Vec<String> = Vec::new();
        let mut mark = |cell: &'a Cell| {
            let verdict = match &cell.verdict {
                Compatibility::Links => "ok".to_owned(),
                Compatibility::Unproven => "?".to_owned(),
                Compatibility::Unrelated => "-".to_owned(),
                Compatibility::Fails(refusal) => {
                    let reason = gist(refusal, target);
                    let known = reasons.iter().position(|known| *known == reason);
                    reasons.extend(known.is_none().then_some(reason));
                    format!("x{}", known.map_or(reasons.len(), |at| at + 1))
                }
            };
            Mark {
                text: verdict + if cell.disagrees() { "*" } else { "" },
                cell,
            }
        };
        let marks: Vec<Vec<Mark<'a>>> = matrix
            .cells
            .iter()
            .map(|row| row.iter().map(&mut mark).collect())
            .collect();
        let [rows, columns] = &matrix.axes;
        let columns = fold(&columns.versions, |a, b| {
            marks.iter().all(|row| row[a] == row[b])
        });
        let row = |(heading, at): (String, usize)| {
            (
                heading,
                columns
                    .iter()
                    .map(|(_, column)| marks[at][*column].clone())
                    .collect(),
            )
        };
        let rows = fold(&rows.versions, |a, b| marks[a] == marks[b])
            .into_iter()
            .map(row)
            .collect();
        Self {
            rows,
            columns: columns.into_iter().map(|(heading, _)| heading).collect(),
            reasons,
        }
    }

    /// Each mark that appears, with its meaning.
    fn legend(&self, matrix: &Matrix) -> Vec<(String, String)> {
        let [first, second] = matrix.axes.each_ref().map(|axis| &axis.name);
        let plain = [
            ("ok", "every symbol and imported name is there".to_owned()),
            ("?", "nothing fails, but some symbols can only come from host libraries, or could not be read".to_owned()),
            ("-", "nothing fails, and neither is seen to use the other".to_owned()),
            ("*", format!("{first}'s declared requirement on {second} says otherwise")),
        ];
        let is_used = |mark: &str| {
            self.rows
                .iter()
                .flat_map(|(_, marks)| marks)
                .any(|used| used.text.contains(mark))
        };
        let plain = plain
            .into_iter()
            .filter(|(mark, _)| is_used(mark))
            .map(|(mark, meaning)| (mark.to_owned(), meaning));
        plain
            .chain(
                self.reasons
                    .iter()
                    .zip(1..)
                    .map(|(reason, number)| (format!("x{number}"), reason.clone())),
            )
            .collect()
    }
}

/// A heading for each run of alike versions, with the position of its newest.
fn fold(versions: &[Version], are_alike: impl Fn(usize, usize) -> bool) -> Vec<(String, usize)> {
    let positions: Vec<usize> = (0..versions.len()).collect();
    let heading = |run: &[usize]| match run {
        [newest, .., oldest] => format!("{}..{}", versions[*oldest], versions[*newest]),
        _ => versions[run[0]].to_string(),
    };
    positions
        .chunk_by(|a, b| are_alike(*a, *b))
        .map(|run| (heading(run), run[0]))
        .collect()
}

fn corner(matrix: &Matrix) -> String {
    format!("{} \\ {}", matrix.axes[0].name, matrix.axes[1].name)
}

pub fn as_text(matrix: &Matrix, target: &Target) -> String {
    let grid = Grid::new(matrix, target);
    let header = [corner(matrix)]
        .into_iter()
        .chain(grid.columns.iter().cloned())
        .collect::<Vec<_>>();
    let body = grid.rows.iter().map(|(heading, marks)| {
        [heading.clone()]
            .into_iter()
            .chain(marks.iter().map(|mark| mark.text.clone()))
            .collect()
    });
    let lines: Vec<Vec<String>> = [header].into_iter().chain(body).collect();
    let legend = grid
        .legend(matrix)
        .into_iter()
        .map(|(mark, meaning)| format!("{mark:4}{meaning}"));
    // One pair has room for the whole story.
    let story = match matrix.cells.iter().flatten().collect::<Vec<_>>()[..] {
        [
            Cell {
                verdict: Compatibility::Fails(refusal),
                ..
            },
        ] => format!("\n\n{}", explain(refusal, target)),
        _ => String::new(),
    };
    format!(
        "{}\n\n{}{story}",
        super::layout::table(&lines),
        text::join(legend, "\n")
    )
}

pub fn as_markdown(matrix: &Matrix, target: &Target) -> String {
    let grid = Grid::new(matrix, target);
    let plain = |text: &str| {
        text.chars()
            .flat_map(|c| ["\\`*_[]<>|&~$@#!".contains(c).then_some('\\'), Some(c)])
            .flatten()
            .collect::<String>()
    };
    let mut page = format!(
        "| {} | {} |\n|---|{}\n",
        plain(&corner(matrix)),
        text::join(grid.columns.iter().map(|heading| plain(heading)), " | "),
        ":-:|".repeat(grid.columns.len())
    );
    for (heading, marks) in &grid.rows {
        let _ = writeln!(
            page,
            "| {} | {} |",
            plain(heading),
            text::join(marks.iter().map(|mark| plain(&mark.text)), " | ")
        );
    }
    page + "\n"
        + &text::join(
            grid.legend(matrix)
                .iter()
                .map(|(mark, meaning)| format!("- `{mark}`: {}", plain(meaning))),
            "\n",
        )
}

pub fn as_html(matrix: &Matrix, target: &Target) -> String {
    let grid = Grid::new(matrix, target);
    let escape = |text: &str| {
        text.replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .replace('"', "&quot;")
    };
    let [first, second] = matrix
        .axes
        .each_ref()
        .map(|axis| escape(axis.name.as_str()));
    let heading = |scope: &str, text: &str| {
        format!(
            "<th scope=\"{scope}\">{}</th>",
            escape(text).replace("..", " –<wbr> ")
        )
    };
    let mut table = format!(
        "<tr><th>{first} ↓ {second} →</th>{}</tr>\n",
        text::join(grid.columns.iter().map(|text| heading("col", text)), "")
    );
    for (versions, marks) in &grid.rows {
        let cell = |Mark { text, cell }: &Mark<'_>| {
            let (class, story) = match &cell.verdict {
                Compatibility::Links => ("links", String::new()),
                Compatibility::Unproven | Compatibility::Unrelated => ("unrelated", String::new()),
                Compatibility::Fails(refusal) => (
                    if refusal.findings().next().is_some() {
                        "fails"
                    } else {
                        "excluded"
                    },
                    explain(refusal, target),
                ),
            };
            let mark = text.trim_end_matches('*');
            format!(
                "<td class=\"{class}\" title=\"{}\"><a href=\"#mark{mark}\">{text}</a></td>",
                escape(&story)
            )
        };
        let _ = writeln!(
            table,
            "<tr>{}{}</tr>",
            heading("row", versions),
            text::join(marks.iter().map(cell), "")
        );
    }
    let legend = text::join(
        grid.legend(matrix).iter().map(|(mark, meaning)| {
            format!(
                "<dt id=\"mark{mark}\">{mark}</dt><dd>{}</dd>",
                escape(meaning)
            )
        }),
        "\n",
    );
    let about = escape(&format!(
        "Python {} on {}",
        target.python,
        target.platform()
    ));
    // Split first, so that no value can pose as a slot.
    let values = [
        format!("{first} with {second}"),
        format!("Which {first} works with which {second}"),
        about,
        table,
        legend,
        String::new(),
    ];
    PAGE.split("<!-- slot -->")
        .zip(values)
        .map(|(fixed, value)| format!("{fixed}{value}"))
        .collect()
}

pub fn as_json(matrix: &Matrix, target: &Target) -> Value {
    let [rows, columns] = &matrix.axes;
    let pairs = rows
        .versions
        .iter()
        .zip(&matrix.cells)
        .flat_map(|(a, row)| {
            columns
                .versions
                .iter()
                .zip(row)
                .map(move |(b, cell)| (a, b, cell))
        });
    let pair = |(a, b, cell): (&Version, &Version, &Cell)| {
        let (verdict, refusal) = match &cell.verdict {
            Compatibility::Links => ("links", None),
            Compatibility::Unproven => ("unproven", None),
            Compatibility::Unrelated => ("unrelated", None),
            Compatibility::Fails(refusal) => ("fails", Some(refusal)),
        };
        let findings: Vec<FindingJson> = refusal
            .iter()
            .flat_map(|refusal| refusal.findings())
            .map(Into::into)
            .collect();
        json!({ "a": a, "b": b, "verdict": verdict, "declared": cell.is_declared, "disagrees": cell.disagrees(), "reason": refusal.map(|refusal| gist(refusal, target)), "findings": findings })
    };
    let axis = |axis: &Axis| json!({ "name": axis.name, "versions": axis.versions, "omitted": axis.omitted });
    json!({ "ok": matrix.any_holds(), "a": axis(rows), "b": axis(columns), "cells": pairs.map(pair).collect::<Vec<_>>() })
}

pub fn omissions(matrix: &Matrix) -> impl Iterator<Item = Message> {
    matrix
        .axes
        .iter()
        .filter(|axis| axis.omitted > 0)
        .map(|axis| {
            let versions = text::count(axis.omitted, "older version");
            Message::Status(format!(
                "note: left out {versions} of {}; raise --limit to see them",
                axis.name
            ))
        })
}
