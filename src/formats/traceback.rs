//! What a failed Python program has printed.

use crate::base::text;

const LONGEST_ERROR: usize = 300;
const HEADING: &str = "Traceback (most recent call last)";

/// The line that says what went wrong: the last exception's, or else the last one.
pub fn error_in(output: &str) -> Option<String> {
    let mut lines = output
        .lines()
        .map(str::trim_end)
        .filter(|it| !it.is_empty());
    let after_heading = output.rfind(HEADING).map(|at| output[at..].lines().skip(1));
    let raised =
        after_heading.and_then(|mut rest| rest.find(|it| it.starts_with(char::is_alphabetic)));
    // pytest marks an exception's lines so.
    let marked = || {
        lines
            .clone()
            .filter_map(|it| it.strip_prefix("E   "))
            .rfind(|it| kind_of(it).is_some())
    };
    let line = raised.or_else(marked).or_else(|| lines.next_back())?;
    let line = String::from_iter(
        text::without_secrets(line.trim())
            .chars()
            .take(LONGEST_ERROR),
    );
    Some(text::printable(&line).into_owned())
}

/// `KeyError` of `KeyError: 'token'`. Unlike the message, it is safe to write into a file.
pub fn kind_of(error: &str) -> Option<&str> {
    let kind = error.split(':').next()?;
    let is_name = kind
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "._".contains(c));
    let is_exception = ["Error", "Exception", "Warning"]
        .iter()
        .any(|end| kind.ends_with(end));
    (is_name && is_exception).then_some(kind)
}

/// Top-level modules and other words that may point to a package: those in the error, and then those whose files the
/// traceback goes through, from the innermost out.
pub fn clues<'a>(error: &'a str, output: &'a str) -> impl Iterator<Item = &'a str> {
    let is_in_name = |c: char| c.is_alphanumeric() || c == '_';
    let files = output.rsplit("site-packages/");
    let files = files.take(output.matches("site-packages/").count());
    let modules = files.filter_map(move |rest| rest.split(|c| !is_in_name(c)).next());
    error.split(move |c| !is_in_name(c)).chain(modules)
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHAINED: &str = "Traceback (most recent call last):\n  File \"a.py\", line 1\nKeyError: 1\n\nDuring handling:\n\n\
        Traceback (most recent call last):\n  File \"/e/site-packages/seaborn/core.py\", line 2\n    with option():\n  \
        File \"/e/site-packages/six.py\", line 3\npandas.errors.OptionError: no 'mode'\nsee the manual\nexiting\n";

    #[test]
    fn the_error_is_the_last_exception_and_its_clues_go_from_the_inside_out() {
        let error = error_in(CHAINED).unwrap();
        assert_eq!(error, "pandas.errors.OptionError: no 'mode'");
        assert_eq!(kind_of(&error), Some("pandas.errors.OptionError"));
        let mut clues = Vec::from_iter(clues(&error, CHAINED));
        clues.retain(|it| ["pandas", "seaborn", "six"].contains(it));
        assert_eq!(clues, ["pandas", "six", "seaborn"]);
    }

    #[test]
    fn other_output_gives_pytests_exception_or_its_last_line() {
        let pytest = "E   ValueError: no\nE   more\n=== 1 failed ===\n";
        assert_eq!(error_in(pytest).unwrap(), "ValueError: no");
        assert_eq!(error_in("one\nbad key sk-1\n\n").unwrap(), "bad key sk-1");
        assert_eq!(kind_of("bad key sk-1"), None);
        assert_eq!(error_in("\n"), None);
    }
}
