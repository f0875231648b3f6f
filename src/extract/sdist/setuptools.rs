//! setuptools' own files. Each reader gives `None` unless it understands every requirement.

use configparser::ini::Ini;

use crate::base::pep::{ExtraName, Requirement};
use crate::extract::python::{SetupItem, SetupScript};

pub type Declared = (Vec<Requirement>, Vec<ExtraName>);

/// An egg-info's `requires.txt`, whose sections are named `[extra:marker]`.
pub fn requires_txt(text: &str) -> Option<Declared> {
    let (mut declared, mut section) = (Declared::default(), "");
    for line in lines(text) {
        match line
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
        {
            Some(name) => {
                section = name;
                add(&mut declared, section, [])?;
            }
            None => add(&mut declared, section, [line])?,
        }
    }
    Some(declared)
}

/// `None` also if `setup.py` may have a say, or if the list is in another file.
pub fn setup_cfg(text: &str, setup_py: Option<&str>) -> Option<Declared> {
    let settings = parse(text)?;
    let own = settings
        .get("options", "install_requires")
        .or(settings.get("options", "install-requires"));
    let is_overridable = setup_py.is_some_and(|code| {
        ["install_requires", "extras_require", "**", "pbr"]
            .iter()
            .any(|sign| code.contains(sign))
            || lines(code).any(uses_another_setup)
    });
    if is_overridable || own.is_none() && settings.get("metadata", "name").is_none() {
        return None;
    }
    let mut declared = Declared::default();
    add(&mut declared, "", items(&own.unwrap_or_default()))?;
    let mut extras = Vec::from_iter(
        settings
            .get_map_ref()
            .get("options.extras_require")
            .into_iter()
            .flatten(),
    );
    extras.sort();
    for (extra, list) in extras {
        add(
            &mut declared,
            extra,
            items(list.as_deref().unwrap_or_default()),
        )?;
    }
    Some(declared)
}

/// For a project's own `setup.cfg`, of which all is wanted that can be had.
pub fn read_setup_cfg(text: &str) -> Result<SetupScript, String> {
    let settings = parse(text).ok_or("it is not a valid INI file")?;
    let option = |key: &str| {
        let spellings = [key.to_owned(), key.replace('_', "-")];
        spellings
            .iter()
            .find_map(|key| settings.get("options", key))
    };
    let mut lists = vec![(String::new(), option("install_requires"))];
    lists.extend(
        settings
            .get_map_ref()
            .get("options.extras_require")
            .cloned()
            .unwrap_or_default(),
    );
    lists.sort();
    let mut script = SetupScript {
        name: settings.get("metadata", "name"),
        requires_python: option("python_requires"),
        items: Vec::new(),
    };
    for (section, list) in lists {
        let list = list.unwrap_or_default();
        let found = match list.trim().strip_prefix("file:") {
            Some(names) => Vec::from_iter(
                names
                    .split(',')
                    .map(|it| SetupItem::File(it.trim().to_owned())),
            ),
            None => Vec::from_iter(items(&list).map(|it| SetupItem::Requirement(it.to_owned()))),
        };
        script
            .items
            .extend(found.into_iter().map(|item| (section.clone(), item)));
    }
    Ok(script)
}

/// A helper's `setup` may add anything.
fn uses_another_setup(line: &str) -> bool {
    let imports_it = line.starts_with("from ")
        && line
            .split([' ', ',', '('])
            .skip(2)
            .any(|name| ["setup", "*"].contains(&name));
    (imports_it || line.contains(".setup("))
        && !line.contains("setuptools")
        && !line.contains("distutils")
}

/// distutils wrote no egg-info and knew no dependencies, so a script that uses it alone has none.
pub fn is_plain_distutils(setup_py: &str, setup_cfg: &str) -> bool {
    let signs = ["setuptools", "_require", "**", "exec", "pbr"];
    lines(setup_py)
        .any(|line| line.starts_with("from distutils.core import") && line.contains("setup"))
        && !signs
            .iter()
            .any(|sign| setup_py.contains(sign) || setup_cfg.contains(sign))
}

/// The `setup_requires` of either file, as far as they are spelled out.
pub fn setup_requires(setup_cfg: &str, setup_py: &str) -> Vec<String> {
    let configured = parse(setup_cfg)
        .and_then(|settings| settings.get("options", "setup_requires"))
        .unwrap_or_default();
    let after_keyword = setup_py.split("setup_requires").skip(1);
    let lists = after_keyword.filter_map(|rest| {
        rest.trim_start()
            .strip_prefix('=')?
            .trim_start()
            .strip_prefix('[')?
            .split_once(']')
    });
    let strings = lists
        .flat_map(|(list, _)| lines(list))
        .flat_map(|line| line.split(['"', '\'']).skip(1).step_by(2));
    items(&configured)
        .chain(strings)
        .map(str::to_owned)
        .collect()
}

/// The top-level modules that a script's `import` lines name.
pub fn imported_modules(code: &str) -> impl Iterator<Item = &str> {
    let imports =
        lines(code).filter_map(|line| line.strip_prefix("import ").or(line.strip_prefix("from ")));
    imports
        .flat_map(|names| {
            names
                .split(" import ")
                .take(1)
                .flat_map(|names| names.split(','))
        })
        .filter_map(|name| name.trim().split(['.', ' ']).next())
}

fn parse(setup_cfg: &str) -> Option<Ini> {
    let mut settings = Ini::new();
    settings.set_multiline(true);
    // A semicolon starts a marker.
    settings.set_inline_comment_symbols(Some(&[]));
    settings.read(setup_cfg.to_owned()).ok().map(|_| settings)
}

fn lines(text: &str) -> impl Iterator<Item = &str> {
    let uncommented = text
        .lines()
        .map(|line| line.split(" #").next().unwrap_or_default().trim());
    uncommented.filter(|line| !line.is_empty() && !line.starts_with('#'))
}

/// A list in `setup.cfg` has an item on each line, or is one line with semicolons between them.
fn items(list: &str) -> impl Iterator<Item = &str> {
    let is_one_line = !list.contains(['\n', '"', '\'']);
    lines(list)
        .flat_map(move |line| line.split(move |c| c == ';' && is_one_line))
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

fn add<'a>(
    declared: &mut Declared,
    section: &str,
    written: impl IntoIterator<Item = &'a str>,
) -> Option<()> {
    let (extra, condition) = section.split_once(':').unwrap_or((section, ""));
    let extra: Option<ExtraName> = (!extra.is_empty())
        .then(|| extra.trim().parse())
        .transpose()
        .ok()?;
    let for_extra = extra
        .as_ref()
        .map(|extra| format!("extra == '{extra}'"))
        .unwrap_or_default();
    declared
        .1
        .extend(extra.filter(|extra| !declared.1.contains(extra)));
    for line in written {
        let (requirement, own) = line.split_once(';').unwrap_or((line, ""));
        let parts: Vec<String> = [own, condition, &for_extra]
            .iter()
            .filter(|part| !part.trim().is_empty())
            .map(|part| format!("({part})"))
            .collect();
        let marker = if parts.is_empty() {
            String::new()
        } else {
            format!(" ; {}", parts.join(" and "))
        };
        declared
            .0
            .push(format!("{requirement}{marker}").parse().ok()?);
    }
    Some(())
}
