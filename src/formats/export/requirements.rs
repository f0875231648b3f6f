//! The comments at the top of an exported requirements file.

use crate::base::text;
use crate::formats::lock::{LockedPackage, LockedTarget, Selected};

pub const FIRST_WORDS: &str = "# Written by `stacklock export`";

/// `settings_needed` says what to set in place of the addresses that the file does not hold.
pub fn header(
    Selected { lock, target }: &Selected,
    has_hashes: bool,
    settings_needed: &[String],
) -> String {
    let LockedTarget {
        python,
        platform,
        cuda,
        ..
    } = target;
    let mut header = format!("{FIRST_WORDS} for Python {python} on {platform}, CUDA {cuda}.\n");
    header += match (
        has_hashes,
        lock.packages
            .iter()
            .any(|package| package.is_built() && !package.is_download()),
    ) {
        (true, false) => "# Install with: pip install --no-deps --require-hashes -r FILE\n",
        (true, true) => {
            "# Install with: uv pip install --no-deps -r FILE. For pip, export with --no-hashes.\n"
        }
        (false, _) => "# Install with: pip install --no-deps -r FILE\n",
    };
    if !lock.pip_flags().is_empty() {
        header += &format!("# pip also needs: {}\n", lock.pip_flags().join(" "));
    }
    let named = |is_wanted: fn(&LockedPackage) -> bool| -> Vec<String> {
        lock.packages
            .iter()
            .filter(|it| is_wanted(it))
            .map(|it| it.name.to_string())
            .collect()
    };
    let tools = lock
        .host_tools(target)
        .into_iter()
        .filter(|it| it.is_required);
    let tools = Vec::from_iter(tools.map(|it| it.tool.name().to_owned()));
    let lists: [(&str, &[String]); 6] = [
        ("Before you install", settings_needed),
        (
            "Built from source, and not against these versions as the install script would",
            &named(LockedPackage::is_built),
        ),
        (
            "The base image must supply",
            &named(LockedPackage::is_in_base),
        ),
        ("The host must supply", &target.host_libraries),
        ("To compile kernels, the host must supply", &tools),
        (
            "Put on LD_LIBRARY_PATH, from site-packages",
            &target.library_paths,
        ),
    ];
    for (what, items) in lists {
        header.extend(
            items
                .iter()
                .map(|item| format!("# {what}: {}\n", text::printable(item).replace('\\', "/"))),
        );
    }
    header
}
