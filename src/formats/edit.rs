//! Changes to a manifest that leave the rest of it as it is: comments, order and line ends.

use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, TableLike, Value};

use super::manifest::{PackageEntry, Part};
use crate::base::error::{Error, Result};
use crate::base::pep::{self, PackageName, Requirement};

pub struct Document {
    toml: DocumentMut,
    has_crlf: bool,
}

impl Document {
    pub fn parse(text: &str) -> Result<Self> {
        let toml = text
            .parse()
            .map_err(|cause: toml_edit::TomlError| Error::input(cause.message()))?;
        Ok(Self {
            toml,
            has_crlf: text.contains("\r\n"),
        })
    }

    pub fn render(&self) -> String {
        let text = self.toml.to_string();
        if self.has_crlf {
            text.replace("\r\n", "\n").replace('\n', "\r\n")
        } else {
            text
        }
    }

    /// Missing tables are added.
    fn table(&mut self, path: &[&str]) -> Result<&mut dyn TableLike> {
        let unfit = || Error::input(format!("`{}` is not a table", path.join(".")));
        let mut item = self.toml.as_item_mut();
        for key in path {
            let mut new = Table::new();
            new.set_implicit(true);
            let table = item.as_table_like_mut().ok_or_else(unfit)?;
            let key = spelling(table, key);
            item = table.entry(&key).or_insert(Item::Table(new));
        }
        item.as_table_like_mut().ok_or_else(unfit)
    }

    pub fn list(&mut self, path: &[&str], key: &str) -> Result<&mut Array> {
        let table = self.table(path)?;
        let list = table
            .entry(&spelling(table, key))
            .or_insert(toml_edit::value(Array::new()))
            .as_array_mut();
        list.ok_or_else(|| Error::input(format!("`{}.{key}` is not a list", path.join("."))))
    }

    fn requirements(&mut self, part: Option<&Part>) -> Result<&mut Array> {
        let key = if part.is_none() {
            "dependencies"
        } else {
            "optional-dependencies"
        };
        let dynamic = self
            .toml
            .get("project")
            .map(|project| project.get("dynamic").and_then(Item::as_array));
        match dynamic {
            _ if matches!(part, Some(Part::Group(_))) => {}
            None => {
                return Err(Error::input("pyproject.toml has no [project]")
                    .with_hint("run this in a member's folder, or name a --group"));
            }
            Some(Some(keys)) if keys.iter().any(|it| it.as_str() == Some(key)) => {
                return Err(Error::input(format!("the project's {key} are dynamic"))
                    .with_hint("edit the file that they come from"));
            }
            Some(_) => {}
        }
        match part {
            None => self.list(&["project"], "dependencies"),
            Some(Part::Extra(name)) => {
                self.list(&["project", "optional-dependencies"], name.as_str())
            }
            Some(Part::Group(name))
                if name.as_str() == "dev" && self.has(&["tool", "uv", "dev-dependencies"]) =>
            {
                self.list(&["tool", "uv"], "dev-dependencies")
            }
            Some(Part::Group(name)) => self.list(&["dependency-groups"], name.as_str()),
        }
    }

    fn has(&self, path: &[&str]) -> bool {
        path.iter()
            .try_fold(self.toml.as_item(), |item, key| item.get(key))
            .is_some()
    }

    fn packages(&mut self, part: Option<&Part>) -> Result<&mut dyn TableLike> {
        match part {
            None => self.table(&["packages"]),
            Some(Part::Extra(name)) => self.table(&["extras", name.as_str()]),
            Some(Part::Group(name)) => self.table(&["groups", name.as_str()]),
        }
    }

    /// For `stack.toml`. What the entry does not say stays as it was.
    pub fn add_entry(
        &mut self,
        part: Option<&Part>,
        name: &PackageName,
        new: &PackageEntry,
    ) -> Result<()> {
        let table = self.packages(part)?;
        let key = spelling(table, name.as_str());
        let mut entry = table
            .get(&key)
            .and_then(|old| entry_in(old.clone().into_value().ok()?))
            .unwrap_or_default();
        entry.extras.0.extend(new.extras.iter().cloned());
        new.source().inspect(|source| entry.take_from(source));
        if !new.version.is_any() {
            entry.version = new.version.clone();
        }
        set(table, &key, inline(&entry)?);
        Ok(())
    }

    /// For `stack.toml`. It narrows a constraint that is there, and puts `comment` on the line above.
    pub fn add_constraint(&mut self, new: &Requirement, comment: &str) -> Result<()> {
        let is_inline = self
            .toml
            .get("constraints")
            .is_some_and(Item::is_inline_table);
        let table = self.table(&["constraints"])?;
        let key = spelling(table, new.name.as_str());
        let old = table
            .get(&key)
            .and_then(|old| entry_in(old.as_value()?.clone()));
        let limit = old.unwrap_or_default().version.and(&new.specifier);
        set(table, &key, limit.to_string().into());
        if let Some(mut key) = table.key_mut(&key).filter(|_| !is_inline) {
            let decor = key.leaf_decor_mut();
            let above = decor
                .prefix()
                .and_then(|it| it.as_str())
                .unwrap_or_default();
            decor.set_prefix(format!("{above}{comment}\n"));
        }
        Ok(())
    }

    /// For `pyproject.toml`. It replaces a requirement on that package with the same marker.
    pub fn add_requirement(
        &mut self,
        part: Option<&Part>,
        new: &Requirement,
        source: Option<&PackageEntry>,
        is_member: bool,
    ) -> Result<()> {
        let list = self.requirements(part)?;
        let same = |item: &Value| {
            requirement_in(item).filter(|old| old.name == new.name && old.has_marker_of(new))
        };
        let listed = list
            .iter()
            .enumerate()
            .find_map(|(at, item)| Some((at, same(item)?)));
        match listed {
            Some((at, old)) => {
                let mut new = new.clone();
                new.extras.extend(
                    old.extras
                        .iter()
                        .filter(|extra| !new.extras.contains(extra))
                        .cloned()
                        .collect::<Vec<_>>(),
                );
                if new.specifier.is_any() {
                    (new.specifier, new.is_url) =
                        (old.specifier.clone(), old.is_url && source.is_none());
                }
                if new != old {
                    new.is_url = false;
                    list.replace(at, new.to_string());
                }
            }
            None => push(list, new.to_string(), None),
        }
        let value = match (source, source.and_then(|source| source.urls.iter().next())) {
            _ if is_member => InlineTable::from_iter([("workspace", true)]).into(),
            (Some(source), Some(file)) => {
                let place = (
                    if file.is_path() { "path" } else { "url" },
                    file.to_string(),
                );
                let folder = source
                    .subdirectory
                    .as_ref()
                    .map(|folder| ("subdirectory", folder.to_string()));
                InlineTable::from_iter([place].into_iter().chain(folder)).into()
            }
            (Some(source), None) => inline(source)?,
            (None, _) => return Ok(()),
        };
        let sources = self.table(&["tool", "uv", "sources"])?;
        set(sources, new.name.as_str(), value);
        Ok(())
    }

    /// Whether it was there. Comments above it go to the next entry, since they may head a section.
    pub fn remove_entry(&mut self, part: Option<&Part>, name: &PackageName) -> Result<bool> {
        let table = self.packages(part)?;
        let key = spelling(table, name.as_str());
        let above = |table: &dyn TableLike, key: &str| {
            table
                .key(key)
                .and_then(|key| key.leaf_decor().prefix()?.as_str())
                .unwrap_or_default()
                .to_owned()
        };
        let next = table
            .iter()
            .map(|(key, _)| key.to_owned())
            .skip_while(|other| *other != key)
            .nth(1);
        if let Some(next) = next {
            let comments = above(table, &key) + &above(table, &next);
            table
                .key_mut(&next)
                .into_iter()
                .for_each(|mut key| key.leaf_decor_mut().set_prefix(comments.as_str()));
        }
        Ok(table.remove(&key).is_some())
    }

    /// Whether it was there. Its source goes too, unless the project still lists it elsewhere.
    pub fn remove_requirement(&mut self, part: Option<&Part>, name: &PackageName) -> Result<bool> {
        let (list, names_it) = (self.requirements(part)?, |item: &Value| {
            requirement_in(item).is_some_and(|old| old.name == *name)
        });
        let places: Vec<usize> = (0..list.len())
            .rev()
            .filter(|at| list.get(*at).is_some_and(names_it))
            .collect();
        places.iter().for_each(|at| remove(list, *at));
        if !is_listed(self.toml.as_item(), &names_it)
            && self.has(&["tool", "uv", "sources"])
            && !self.has(&["tool", "uv", "workspace"])
        {
            let sources = self.table(&["tool", "uv", "sources"])?;
            sources.remove(&spelling(sources, name.as_str()));
        }
        Ok(!places.is_empty())
    }
}

fn is_listed(item: &Item, names_it: &dyn Fn(&Value) -> bool) -> bool {
    item.as_array()
        .is_some_and(|list| list.iter().any(names_it))
        || item
            .as_table_like()
            .is_some_and(|table| table.iter().any(|(_, item)| is_listed(item, names_it)))
}

fn requirement_in(item: &Value) -> Option<Requirement> {
    item.as_str()?.parse().ok()
}

fn entry_in(value: Value) -> Option<PackageEntry> {
    // A version may stand without quotes.
    let text = value.decorated("", "").to_string();
    toml::de::ValueDeserializer::parse(&text)
        .and_then(serde::Deserialize::deserialize)
        .ok()
        .or_else(|| Some(text.parse::<pep::Specifier>().ok()?.into()))
}

fn inline(entry: &PackageEntry) -> Result<Value> {
    let mut text = String::new();
    serde::Serialize::serialize(entry, toml::ser::ValueSerializer::new(&mut text))
        .map_err(|cause| Error::input(cause.to_string()))?;
    text.parse()
        .map_err(|cause: toml_edit::TomlError| Error::input(cause.message()))
}

/// The key under which a table has this name, which it may spell otherwise.
fn spelling(table: &dyn TableLike, name: &str) -> String {
    let is_it = |key: &&str| pep::package_name(key).is_ok_and(|key| key.as_str() == name);
    table
        .iter()
        .map(|(key, _)| key)
        .find(is_it)
        .unwrap_or(name)
        .to_owned()
}

fn set(table: &mut dyn TableLike, name: &str, mut value: Value) {
    let key = &spelling(table, name);
    match table.get_mut(key).and_then(Item::as_value_mut) {
        Some(old) => {
            value.decor_mut().clone_from(old.decor());
            *old = value;
        }
        None => drop(table.insert(key, value.into())),
    }
}

fn prefix(item: &Value) -> &str {
    item.decor()
        .prefix()
        .and_then(|text| text.as_str())
        .unwrap_or_default()
}

/// Moves what follows the last item, where no comma does, behind the list's end.
fn take_ending(list: &mut Array) -> String {
    let after_last = list.iter_mut().last().and_then(|last| {
        let suffix = last.decor().suffix()?.as_str()?.to_owned();
        last.decor_mut().set_suffix("");
        Some(suffix)
    });
    after_last.unwrap_or_default() + list.trailing().as_str().unwrap_or_default()
}

/// Appends in the list's own layout. A comment gets a line of its own above the item.
pub fn push(list: &mut Array, item: String, comment: Option<&str>) {
    let indent = list
        .iter()
        .filter_map(|item| prefix(item).rsplit_once('\n'))
        .map(|(_, indent)| indent.to_owned())
        .last();
    if indent.is_none()
        && comment.is_none()
        && !list.is_empty()
        && !list.to_string().trim_end().contains('\n')
    {
        return list.push(item);
    }
    let (ending, indent) = (take_ending(list), indent.unwrap_or("    ".to_owned()));
    let comment = comment
        .map(|comment| format!("\n{indent}{comment}"))
        .unwrap_or_default();
    list.push_formatted(
        Value::from(item).decorated(format!("{}{comment}\n{indent}", ending.trim_end()), ""),
    );
    list.set_trailing(format!(
        "\n{}",
        ending.rsplit_once('\n').map_or("", |(_, indent)| indent)
    ));
    list.set_trailing_comma(true);
}

/// A comment on an item's line is stored ahead of the next item.
fn remove(list: &mut Array, at: usize) {
    let ending = take_ending(list);
    let before = prefix(&list.remove(at)).to_owned();
    let joined = |after: &str| match (before.rsplit_once('\n'), after.split_once('\n')) {
        (Some((earlier, _)), Some((_, later))) => format!("{earlier}\n{later}"),
        (None, Some(_)) => after.to_owned(),
        (_, None) => before.clone(),
    };
    match list.get_mut(at) {
        Some(next) => {
            let lead = joined(prefix(next));
            next.decor_mut().set_prefix(lead);
            list.set_trailing(ending);
        }
        None if ending.contains('\n') || before.contains('#') => list.set_trailing(joined(&ending)),
        None => list.set_trailing(ending),
    }
}
