//! Checks PTX text for two mistakes that only show when the driver assembles it.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use crate::base::text;

/// The PTX ISA that introduced each target, as `ptxas` enforces it.
const FIRST_ISA: [(&str, (u32, u32)); 34] = [
    ("sm_50", (4, 0)),
    ("sm_52", (4, 1)),
    ("sm_53", (4, 2)),
    ("sm_60", (5, 0)),
    ("sm_61", (5, 0)),
    ("sm_62", (5, 0)),
    ("sm_70", (6, 0)),
    ("sm_72", (6, 1)),
    ("sm_75", (6, 3)),
    ("sm_80", (7, 0)),
    ("sm_86", (7, 1)),
    ("sm_87", (7, 4)),
    ("sm_88", (7, 3)),
    ("sm_89", (7, 8)),
    ("sm_90", (7, 8)),
    ("sm_90a", (8, 0)),
    ("sm_100", (8, 6)),
    ("sm_100a", (8, 6)),
    ("sm_100f", (8, 8)),
    ("sm_101", (8, 6)),
    ("sm_101a", (8, 6)),
    ("sm_101f", (8, 8)),
    ("sm_103", (8, 8)),
    ("sm_103a", (8, 8)),
    ("sm_103f", (8, 8)),
    ("sm_110", (9, 0)),
    ("sm_110a", (9, 0)),
    ("sm_110f", (9, 0)),
    ("sm_120", (8, 7)),
    ("sm_120a", (8, 7)),
    ("sm_120f", (8, 8)),
    ("sm_121", (8, 8)),
    ("sm_121a", (8, 8)),
    ("sm_121f", (8, 8)),
];

/// Directives that introduce names.
const DECLARATIONS: [&str; 13] = [
    ".global",
    ".const",
    ".shared",
    ".local",
    ".param",
    ".reg",
    ".func",
    ".entry",
    ".tex",
    ".texref",
    ".surfref",
    ".samplerref",
    ".callprototype",
];
/// Directives that end with their line, and name nothing.
const LINE_DIRECTIVES: [&str; 5] = [".version", ".target", ".address_size", ".file", ".loc"];
const BUILT_IN: [&str; 3] = ["_", "WARP_SZ", "generic"];
/// Finding a near match compares with every name, so only the first few get one.
const MOST_SUGGESTIONS: usize = 20;

#[derive(Debug, Default, Serialize)]
pub struct PtxReport {
    pub version: Option<String>,
    pub target: Option<String>,
    /// The ISA that the target needs, if `.version` is older.
    pub needs_version: Option<String>,
    pub undefined: Vec<Undefined>,
}

#[derive(Debug, Serialize)]
pub struct Undefined {
    pub name: String,
    pub line: usize,
    pub section: Option<String>,
    pub nearest: Option<String>,
}

impl PtxReport {
    pub fn is_sound(&self) -> bool {
        self.needs_version.is_none() && self.undefined.is_empty()
    }
}

pub fn check(source: &str) -> PtxReport {
    let mut reader = Reader::default();
    let mut tokens = tokens(source).peekable();
    while let Some((line, token)) = tokens.next() {
        if LINE_DIRECTIVES.contains(&token) {
            let rest: Vec<&str> = std::iter::from_fn(|| tokens.next_if(|(next, _)| *next == line))
                .map(|(_, token)| token)
                .collect();
            match token {
                ".version" => {
                    reader.report.version = rest.first().map(|version| (*version).to_owned())
                }
                ".target" => {
                    reader.report.target = rest
                        .iter()
                        .find(|word| word.starts_with("sm_"))
                        .map(|target| (*target).to_owned())
                }
                _ => {}
            }
        } else if token == ".section" {
            reader.section = tokens.next().map(|(_, name)| name);
        } else if is_name(token) && tokens.next_if(|(_, next)| *next == ":").is_some() {
            reader.defined.insert(token);
        } else if reader.place == Place::Operands
            && is_name(token)
            && tokens.next_if(|(_, next)| *next == "=").is_some()
        {
            // A sampler's `filter_mode = nearest` names nothing.
            tokens.next();
        } else {
            reader.take(
                line,
                token,
                tokens.peek().is_some_and(|(_, next)| *next == "<"),
            );
        }
    }
    reader.finish()
}

#[derive(Default, PartialEq, Clone, Copy)]
enum Place {
    #[default]
    StatementStart,
    /// After `@`, before the predicate.
    Guard,
    Declaration,
    Operands,
}

#[derive(Default)]
struct Reader<'a> {
    report: PtxReport,
    place: Place,
    section: Option<&'a str>,
    defined: HashSet<&'a str>,
    /// From `.reg .b32 r<9>`, which declares `r0` to `r8`.
    numbered: HashSet<&'a str>,
    /// Each name's first use.
    used: BTreeMap<&'a str, (usize, Option<&'a str>)>,
}

impl<'a> Reader<'a> {
    fn take(&mut self, line: usize, token: &'a str, precedes_count: bool) {
        match (token, self.place) {
            ("}", _) if self.section.is_some() => {
                (self.section, self.place) = (None, Place::StatementStart)
            }
            (_, _) if self.section.is_some() => self.refer(line, token),
            (";", _) | ("{", Place::Declaration) => self.place = Place::StatementStart,
            ("=", _) => self.place = Place::Operands,
            ("@", Place::StatementStart) => self.place = Place::Guard,
            (_, Place::StatementStart)
                if token.starts_with('.')
                    && DECLARATIONS.iter().any(|word| {
                        token
                            .split_inclusive('.')
                            .nth(1)
                            .map(|part| part.trim_end_matches('.'))
                            == word.get(1..)
                    }) =>
            {
                self.place = Place::Declaration;
            }
            (_, Place::Guard) if is_name(token) || token.starts_with('%') => {
                self.place = Place::StatementStart
            }
            (".alias" | ".branchtargets" | ".calltargets", Place::StatementStart) => {
                self.place = Place::Operands
            }
            // An instruction's own name.
            (_, Place::StatementStart) if is_name(token) => self.place = Place::Operands,
            (_, Place::Declaration) if is_name(token) => {
                if precedes_count {
                    &mut self.numbered
                } else {
                    &mut self.defined
                }
                .insert(token);
            }
            (_, Place::Operands) => self.refer(line, token),
            _ => {}
        }
    }

    fn refer(&mut self, line: usize, token: &'a str) {
        if is_name(token) {
            self.used.entry(token).or_insert((line, self.section));
        }
    }

    fn is_defined(&self, name: &str) -> bool {
        // `v.x` and `v.b0` select from a register.
        let base = name
            .split_once('.')
            .filter(|(_, selector)| {
                selector.len() <= 5 && selector.starts_with(|c: char| c.is_ascii_lowercase())
            })
            .map_or(name, |(base, _)| base);
        let is_numbered = (1..base.len())
            .rev()
            .take_while(|at| base.as_bytes()[*at].is_ascii_digit())
            .take(10)
            .any(|at| self.numbered.contains(&base[..at]));
        self.defined.contains(name)
            || self.defined.contains(base)
            || is_numbered
            || BUILT_IN.contains(&name)
    }

    fn finish(mut self) -> PtxReport {
        let mut undefined: Vec<_> = self
            .used
            .iter()
            .filter(|(name, _)| !self.is_defined(name))
            .collect();
        undefined.sort_by_key(|(_, (line, _))| *line);
        let mut defined: Vec<&str> = self
            .defined
            .iter()
            .copied()
            .filter(|name| name.len() <= 512)
            .collect();
        defined.sort_unstable();
        // LLVM spells a dot in a name as `_$_`.
        let nearest = |name: &str| {
            let respelled = self.defined.get(name.replace('.', "_$_").as_str()).copied();
            respelled
                .or_else(|| {
                    text::closest(
                        name.get(..name.len().min(512))?,
                        defined.iter().copied().take(20_000),
                    )
                })
                .map(str::to_owned)
        };
        let describe =
            |(at, (name, (line, section))): (usize, (&&str, &(usize, Option<&str>)))| Undefined {
                name: (*name).to_owned(),
                line: *line,
                section: section.map(str::to_owned),
                nearest: (at < MOST_SUGGESTIONS).then(|| nearest(name)).flatten(),
            };
        self.report.undefined = undefined.into_iter().enumerate().map(describe).collect();
        let first = FIRST_ISA
            .iter()
            .find(|(target, _)| Some(*target) == self.report.target.as_deref());
        if let (Some((_, (major, minor))), Some(version)) = (first, &self.report.version)
            && text::numbers(version) < vec![*major, *minor]
        {
            self.report.needs_version = Some(format!("{major}.{minor}"));
        }
        self.report
    }
}

/// Registers with `%` are left to the assembler: many are built in.
fn is_name(token: &str) -> bool {
    token.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '$')
}

/// Words and single punctuation marks, with their line numbers. Comments, strings and `#` lines are dropped.
fn tokens(source: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_word = |c: char| c.is_ascii_alphanumeric() || "_$%.".contains(c);
    let (mut rest, mut line) = (source, 1);
    std::iter::from_fn(move || {
        loop {
            let first = rest.chars().next()?;
            let until = |from: usize, end: &str| {
                rest[from..]
                    .find(end)
                    .map_or(rest.len(), |at| from + at + end.len())
            };
            let (length, is_token) = match first {
                '/' if rest.starts_with("//") => (until(2, "\n"), false),
                '/' if rest.starts_with("/*") => (until(2, "*/"), false),
                '#' => (until(1, "\n"), false),
                '"' => (until(1, "\""), false),
                _ if is_word(first) => {
                    // Qualifiers such as `.shared::cta` belong to their word.
                    let mut end = 0;
                    loop {
                        end += rest[end..]
                            .find(|c| !is_word(c))
                            .unwrap_or(rest.len() - end);
                        if !rest[end..].starts_with("::") {
                            break (end, true);
                        }
                        end += 2;
                    }
                }
                _ => (first.len_utf8(), !first.is_whitespace()),
            };
            let (token, at) = (&rest[..length], line);
            line += memchr::memchr_iter(b'\n', token.as_bytes()).count();
            rest = &rest[length..];
            if is_token {
                return Some((at, token));
            }
        }
    })
}
