//! How a lock does not hold.

use crate::base::text;
use crate::formats::lock::Difference;

/// Each difference, and after each run of them the command that mends it.
pub fn differences(differences: &[Difference]) -> String {
    let with_fix = |alike: &[Difference]| {
        let errors = text::join(
            alike
                .iter()
                .map(|difference| format!("error: {}", text::printable(&difference.message))),
            "\n",
        );
        match alike[0].kind {
            "warning" => {
                format!(
                    "{errors}\nhint: change the manifest so that these warnings go, or check without --strict"
                )
            }
            _ => format!("{errors}\nhint: run `{}`", alike[0].fix),
        }
    };
    text::join(
        differences.chunk_by(|a, b| a.fix == b.fix).map(with_fix),
        "\n",
    )
}

pub fn differences_as_json(differences: &[Difference]) -> serde_json::Value {
    serde_json::json!({ "ok": differences.is_empty(), "problems": differences })
}
