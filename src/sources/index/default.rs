//! The index that an installer uses when nothing names one. Its help tells the address, so none is built in.

use std::process::Command;

use crate::base::error::{Error, Result};
use crate::model::location::Location;
use crate::sources::cache::{Bucket, Cache};
use crate::sources::host::output_of;
use crate::sources::settings::on_path;

/// Each program, and its arguments.
const INSTALLERS: [(&str, &str); 5] = [
    ("uv", "pip compile --help"),
    ("pip", "install --help"),
    ("pip3", "install --help"),
    ("python3", "-I -m pip install --help"),
    ("python", "-I -m pip install --help"),
];

pub fn installers_own(cache: &Cache) -> Result<Location> {
    let ask = |(program, arguments): (&str, &str)| {
        let path = on_path(program)?;
        let key = format!(
            "built-in index of {} {:?}",
            path.display(),
            path.metadata().ok()?.modified().ok()
        );
        cache.get(Bucket::Settings, &key).or_else(|| {
            let mut command = Command::new(path);
            command
                .args(arguments.split(' '))
                .env("COLUMNS", "500")
                .env("PIP_CONFIG_FILE", "/dev/null");
            let address = in_help(&output_of(command.env_remove("PIP_INDEX_URL"))?);
            address.inspect(|address| cache.put(Bucket::Settings, &key, address))
        })
    };
    INSTALLERS.into_iter().find_map(ask).ok_or_else(|| {
        Error::input("no default index is named, and neither uv nor pip is installed to ask").with_hint(
            "pass --default-index URL, set UV_DEFAULT_INDEX, or add an [[index]] with `default = true` to stack.toml",
        )
    })
}

fn in_help(help: &str) -> Option<Location> {
    let about_option = help.split_once("--index-url <")?.1;
    let address = &about_option[about_option.find("https://")?..];
    address[..address.find(['>', ')'])?]
        .split_whitespace()
        .collect::<String>()
        .parse()
        .ok()
}
