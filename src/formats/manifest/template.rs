//! The text of a new `stack.toml`, with comments that show the keys it does not use.

use toml_edit::{DocumentMut, Item, Value};

use super::types::{Manifest, TargetEntry};
use super::values::is_default;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::model::target::Gpu;

/// Beside the manifest, so that editors need no network and the schema matches this stacklock.
pub const SCHEMA_FILE: &str = ".stack.schema.json";

/// `products` are the names that this machine's GPUs go by.
pub fn render(
    target: &TargetEntry,
    products: &[(Gpu, String)],
    manifest: &Manifest,
) -> Result<String> {
    let quoted = |value: &dyn std::fmt::Display| Value::from(value.to_string()).to_string();
    let line = |key: &str, value: Option<String>, example: &str, comment: &str| {
        let setting = value.map_or(format!("# {key} = {example}"), |value| {
            format!("{key} = {value}")
        });
        format!("{setting:37} # {comment}\n")
    };
    let gpu = |gpu: &Gpu| {
        products
            .iter()
            .find(|(known, name)| known == gpu && name.parse() == Ok(*gpu))
            .map_or(quoted(gpu), |(_, name)| quoted(name))
    };
    let platform = target.platform.map(|platform| {
        if target.os.is_some() {
            quoted(&platform.arch.name())
        } else {
            quoted(&platform)
        }
    });
    let mut text = format!(
        "#:schema ./{SCHEMA_FILE}\n\n# The machine that will run the stack, which need not be the one that locks it.\n[target]\npython = {}\n",
        quoted(&target.python)
    );
    text += &line(
        "platform",
        platform,
        "\"x86_64-manylinux_2_35\"",
        "CPU and glibc",
    );
    text += &line(
        "os",
        target.os.map(|os| quoted(&os)),
        "\"ubuntu-22.04\"",
        "stands for its glibc and libstdc++",
    );
    text += &line(
        "cuda",
        (!target.cuda.is_any()).then(|| quoted(&target.cuda)),
        "\">=12.8, <14\"",
        "solved for; absent: any; \"none\": no CUDA",
    );
    text.extend(
        target
            .rocm
            .map(|rocm| line("rocm", Some(quoted(&rocm)), "", "for AMD's GPUs")),
    );
    text += &line(
        "gpus",
        (!target.gpus.is_empty())
            .then(|| format!("[{}]", text::join(target.gpus.iter().map(gpu), ", "))),
        "[\"H100\"]",
        "each needs usable device code",
    );
    text += &line(
        "driver",
        target.driver.map(|driver| quoted(&driver)),
        "\"580\"",
        "limits CUDA, PTX and driver functions",
    );

    let cannot_write =
        |cause: &dyn std::fmt::Display| Error::input(format!("cannot write stack.toml: {cause}"));
    let mut rest: DocumentMut = toml::to_string(manifest)
        .map_err(|cause| cannot_write(&cause))?
        .parse()
        .map_err(|cause| cannot_write(&cause))?;
    // A flat page's links are relative to its final slash, which a lock leaves out.
    let tables = rest
        .get_mut("index")
        .and_then(Item::as_array_of_tables_mut)
        .into_iter()
        .flat_map(|it| it.iter_mut());
    for (table, index) in tables
        .zip(&manifest.index)
        .filter(|(_, index)| index.flat && !index.url.is_path())
    {
        table["url"] = toml_edit::value(index.url.with_final_slash());
    }
    if let Some(sources) = rest.get_mut("sources").and_then(Item::as_table_mut) {
        sources.set_implicit(false);
        sources.iter_mut().for_each(|(_, entry)| entry.make_value());
        sources.fmt();
    }
    if let Some(packages) = rest.get_mut("packages").and_then(Item::as_table_mut) {
        packages.set_implicit(false);
        packages
            .iter_mut()
            .for_each(|(_, entry)| entry.make_value());
        packages.fmt();
        let place = |key: &toml_edit::Key| {
            manifest
                .packages
                .keys()
                .position(|name| name.as_str() == key.get())
        };
        packages.sort_values_by(|a, _, b, _| place(a).cmp(&place(b)));
    }
    text += &format!(
        "\n# Version constraints, such as torch = \">=2.9\". \"*\" is any version.\n{}",
        rest.to_string().trim_start()
    );
    if is_default(&manifest.resolve) {
        text += "\n# CUDA builds that PyPI lacks:\n# [resolve]\n# vendor-indexes = [\"pytorch\", \"sglang\", \"flashinfer\"]\n";
    }
    Ok(text)
}
