//! Evaluates a marker of any length, in one pass.
//!
//! uv's own parser builds a normal form, which can grow exponentially. Its locks have markers of many kilobytes where
//! extras conflict. So only each comparison goes to that parser, and the `and`s and `or`s are worked out here.

use super::{ExtraName, MarkerEnvironment, Requirement};

/// What is known of a bracket so far: an `or` of `and`s.
#[derive(Clone, Copy)]
struct Bracket {
    is_any_earlier_true: bool,
    are_all_current_true: bool,
}

const OPENED: Bracket = Bracket {
    is_any_earlier_true: false,
    are_all_current_true: true,
};

/// Whether a marker holds with all these extras and groups on. `None` if it is no marker.
pub fn marker_holds(
    marker: &str,
    environment: &MarkerEnvironment,
    extras: &[ExtraName],
    groups: &[ExtraName],
) -> Option<bool> {
    let mut outer = Vec::new();
    let mut current = OPENED;
    let mut rest = marker.trim_start();
    loop {
        while let Some(inside) = rest.strip_prefix('(') {
            outer.push(std::mem::replace(&mut current, OPENED));
            rest = inside.trim_start();
        }
        let (comparison, after) = rest.split_at(end_of_comparison(rest));
        let probe: Requirement = format!("x; {comparison}").parse().ok()?;
        current.are_all_current_true &= probe.applies_with(environment, extras, groups);
        rest = after;
        while let Some(after) = rest.strip_prefix(')') {
            let value = current.value();
            current = outer.pop()?;
            current.are_all_current_true &= value;
            rest = after.trim_start();
        }
        if rest.is_empty() {
            return outer.is_empty().then(|| current.value());
        }
        if let Some(after) = rest.strip_prefix("or") {
            current = Bracket {
                is_any_earlier_true: current.value(),
                are_all_current_true: true,
            };
            rest = after.trim_start();
        } else {
            rest = rest.strip_prefix("and")?.trim_start();
        }
    }
}

impl Bracket {
    fn value(self) -> bool {
        self.is_any_earlier_true || self.are_all_current_true
    }
}

/// Where the first `and`, `or` or closing bracket outside quotes begins.
fn end_of_comparison(text: &str) -> usize {
    let is_in_word = |c: char| c.is_alphanumeric() || "_.".contains(c);
    let mut quote = None;
    let mut previous = ' ';
    for (at, c) in text.char_indices() {
        let starts_word = |word| {
            let after = text[at..].strip_prefix(word);
            !is_in_word(previous) && after.is_some_and(|after| !after.starts_with(is_in_word))
        };
        match quote {
            Some(opening) if c == opening => quote = None,
            Some(_) => {}
            None if c == '\'' || c == '"' => quote = Some(c),
            None if c == ')' || starts_word("and") || starts_word("or") => return at,
            None => {}
        }
        previous = c;
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;
    use crate::model::target::Target;

    fn generate(random: &mut Rng, depth: u32) -> String {
        let comparisons = [
            "extra == 'on'",
            "extra != 'on'",
            "extra=='off'",
            "python_version < '3.12'",
            "'lin' in sys_platform",
            "os_name != \"a) or (b\"",
        ];
        if depth == 0 || random.u8(..4) == 0 {
            return random.choice(comparisons).unwrap().to_owned();
        }
        let [left, right] = [0; 2].map(|_| generate(random, depth - 1));
        let joiner = random.choice(["and", "or"]).unwrap();
        if random.bool() {
            format!("({left} {joiner} {right})")
        } else {
            format!("{left} {joiner} {right}")
        }
    }

    #[test]
    fn it_agrees_with_uv_and_takes_any_length() {
        let environment = Target::for_tests().markers().unwrap();
        let extras = ["on".parse().unwrap()];
        let holds = |marker: &str| marker_holds(marker, &environment, &extras, &[]);
        for seed in 0..500 {
            let marker = generate(&mut Rng::with_seed(seed), 3);
            let whole: Requirement = format!("x; {marker}").parse().unwrap();
            let expected = whole.applies_with(&environment, &extras, &[]);
            assert_eq!(holds(&marker), Some(expected), "{marker}");
        }
        let long = "(extra == 'a' and extra == 'b') or ".repeat(2000) + "extra == 'on'";
        assert_eq!(holds(&long), Some(true));
        for broken in [
            "",
            "(extra == 'a'",
            "extra == 'a')",
            "extra == 'a' and",
            "extra",
        ] {
            assert_eq!(holds(broken), None, "{broken}");
        }
    }
}
