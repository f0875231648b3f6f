//! The solver's version sets.

use std::fmt;

use pubgrub::VersionSet;

/// A set of one package's candidates, as a row of bits.
///
/// To PubGrub, a version is an *ordinal*: a position in the package's sorted files. With torch 2.9.1+cu128, 2.9.1+cu130
/// and 2.10.0, the requirement `torch<2.10` is the set {0, 1}. So two builds of one release are distinct.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Choices {
    /// Without trailing words that equal `rest`, so that equal sets compare equal.
    words: Vec<u64>,
    /// All zeros or all ones: every later word.
    rest: u64,
}

impl Choices {
    fn new(mut words: Vec<u64>, rest: u64) -> Self {
        while words.last() == Some(&rest) {
            words.pop();
        }
        Self { words, rest }
    }

    fn word(&self, at: usize) -> u64 {
        self.words.get(at).copied().unwrap_or(self.rest)
    }

    fn pairs(&self, other: &Self) -> impl Iterator<Item = (u64, u64)> {
        (0..=self.words.len().max(other.words.len())).map(|at| (self.word(at), other.word(at)))
    }

    pub fn is_empty(&self) -> bool {
        self.words.is_empty() && self.rest == 0
    }

    pub fn without(&self, ordinal: usize) -> Self {
        self.intersection(&Self::singleton(ordinal).complement())
    }

    /// `None` if it has no end.
    pub fn count(&self) -> Option<u32> {
        (self.rest == 0).then(|| self.words.iter().map(|word| word.count_ones()).sum())
    }

    /// The members below `count`, ascending.
    pub fn below(&self, count: usize) -> impl DoubleEndedIterator<Item = usize> {
        let words = (0..count.div_ceil(64)).filter(|at| self.word(*at) != 0);
        words
            .flat_map(move |at| at * 64..count.min(at * 64 + 64))
            .filter(|ordinal| self.contains(ordinal))
    }
}

impl FromIterator<usize> for Choices {
    fn from_iter<I: IntoIterator<Item = usize>>(ordinals: I) -> Self {
        let mut words = Vec::new();
        for ordinal in ordinals {
            words.resize(words.len().max(ordinal / 64 + 1), 0);
            words[ordinal / 64] |= 1 << (ordinal % 64);
        }
        Self::new(words, 0)
    }
}

impl VersionSet for Choices {
    type V = usize;

    fn empty() -> Self {
        Self::new(Vec::new(), 0)
    }

    fn singleton(ordinal: usize) -> Self {
        [ordinal].into_iter().collect()
    }

    fn complement(&self) -> Self {
        Self::new(self.words.iter().map(|word| !word).collect(), !self.rest)
    }

    fn intersection(&self, other: &Self) -> Self {
        Self::new(
            self.pairs(other).map(|(a, b)| a & b).collect(),
            self.rest & other.rest,
        )
    }

    fn union(&self, other: &Self) -> Self {
        Self::new(
            self.pairs(other).map(|(a, b)| a | b).collect(),
            self.rest | other.rest,
        )
    }

    fn contains(&self, ordinal: &usize) -> bool {
        self.word(ordinal / 64) >> (ordinal % 64) & 1 == 1
    }

    fn is_disjoint(&self, other: &Self) -> bool {
        self.pairs(other).all(|(a, b)| a & b == 0)
    }

    fn subset_of(&self, other: &Self) -> bool {
        self.pairs(other).all(|(a, b)| a & !b == 0)
    }
}

impl fmt::Display for Choices {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}
