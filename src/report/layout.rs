//! Arranges lines.

/// `text` with each line moved right.
pub fn indent(text: &str, columns: usize) -> String {
    crate::base::text::join(
        text.lines()
            .map(|line| format!("{:columns$}{line}", "").trim_end().to_owned()),
        "\n",
    )
}

/// Rows of cells, with each column as wide as its widest cell.
pub fn table<Row: AsRef<[String]>>(rows: &[Row]) -> String {
    let width = |column: usize| {
        rows.iter()
            .map(|row| row.as_ref()[column].len())
            .max()
            .unwrap_or(0)
    };
    let line = |row: &Row| {
        let cells = row.as_ref().iter().enumerate();
        let padded = cells.map(|(at, cell)| format!("{cell:0$}", width(at)));
        crate::base::text::join(padded, "  ").trim_end().to_owned()
    };
    crate::base::text::join(rows.iter().map(line), "\n")
}
