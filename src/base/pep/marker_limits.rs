//! Refuses markers before uv's parser sees them: it recurses into brackets, and its normal forms can
//! grow exponentially.

use crate::base::limits;

pub fn are_headers_within_limits(metadata: &[u8]) -> bool {
    let unfolded = String::from_utf8_lossy(metadata)
        .replace("\n ", " ")
        .replace("\n\t", " ");
    let is_requirement = |line: &&str| {
        line.get(..13)
            .is_some_and(|name| name.eq_ignore_ascii_case("requires-dist"))
    };
    unfolded
        .split('\n')
        .filter(is_requirement)
        .all(is_within_limits)
}

pub fn is_within_limits(requirement: &str) -> bool {
    let Some((_, marker)) = requirement.split_once(';') else {
        return true;
    };
    let spaced = marker.replace('(', " ( ").replace(')', " ) ");
    let words: Vec<&str> = spaced
        .split(|c: char| !c.is_ascii_alphabetic() && !"()".contains(c))
        .collect();
    let count = |wanted: &str| words.iter().filter(|word| **word == wanted).count();
    count("(") <= limits::MARKER_BRACKETS
        && count("and").min(count("or")) <= limits::MARKER_ALTERNATIONS
        && count("and") + count("or") <= limits::MARKER_CLAUSES
        // A bracket in a quoted value would hide what follows it from the count.
        && (count("(") == count(")") || count("and") + count("or") <= limits::MARKER_ALTERNATIONS)
        && clauses(&mut words.into_iter()).iter().all(|count| *count <= limits::MARKER_CLAUSES)
}

/// How many clauses a marker has once it is multiplied out, as an `or` of `and`s and as an `and` of `or`s.
/// Only `extra` and `in` count: other comparisons share a few variables, which keeps their forms small.
fn clauses<'a>(words: &mut impl Iterator<Item = &'a str>) -> [usize; 2] {
    let times = |a: usize, b: usize| a.saturating_mul(b).max(a).max(b);
    let either = |a: [usize; 2], b: [usize; 2]| [a[0].saturating_add(b[0]), times(a[1], b[1])];
    let both = |a: [usize; 2], b: [usize; 2]| [times(a[0], b[0]), a[1].saturating_add(b[1])];
    let (mut before, mut current) = ([0, 0], [0, 0]);
    while let Some(word) = words.next() {
        match word {
            "extra" | "in" => current = both(current, [1, 1]),
            "(" => current = both(current, clauses(words)),
            "or" => (before, current) = (either(before, current), [0, 0]),
            ")" => break,
            _ => {}
        }
    }
    either(before, current)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn long_markers_pass_and_explosive_ones_do_not() {
        let chain = |count: usize, joiner: &str, term: &str| {
            let terms: Vec<String> = (0..count)
                .map(|at| term.replace('#', &at.to_string()))
                .collect();
            is_within_limits(&format!("a; {}", terms.join(joiner)))
        };
        assert!(chain(200, " or ", "extra == 'e#'"));
        assert!(chain(
            16,
            " or ",
            "(python_version == '3.#' and extra == 'e#')"
        ));
        assert!(!chain(2000, " or ", "extra == 'e#'"));
        assert!(!chain(16, " or ", "(extra == 'm#' and extra == 'n#')"));
        assert!(!chain(
            16,
            " and ",
            "(extra == 'm#' or 'n#' in platform_release)"
        ));
    }
}
