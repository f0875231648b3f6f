//! Arranges lines.

/// `text` with each line moved right.
pub fn indent(text: &str, columns: usize) -> String {
    crate::base::text::join(
        text.lines()
            .map(|line| format!("{:columns$}{line}", "").trim_end().to_owned()),
        "\n",
    )
}
