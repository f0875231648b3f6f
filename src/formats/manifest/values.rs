//! The manifest's value types that accept more than one spelling.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;

use jiff::tz::TimeZone;
use jiff::{Timestamp, civil};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::de::value::{SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::base::error::Result;
use crate::base::text::written_as_string;

/// The name of a target, an index or a preset.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Name {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let is_plain = written
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
        if is_plain && written.starts_with(|c: char| c.is_ascii_alphanumeric()) {
            Ok(Self(written.to_owned()))
        } else {
            Err(format!(
                "`{written}` is not a valid name; use letters, digits, `-`, `_` and `.`"
            ))
        }
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

written_as_string!(Name, { "type": "string", "pattern": "^[A-Za-z0-9][A-Za-z0-9._-]*$" });

/// An unordered list, which may be written as its only item.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(transparent)]
pub struct Names<T: Ord>(pub BTreeSet<T>);

impl<T: Ord> Names<T> {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &T> {
        self.0.iter()
    }
}

impl<T: Ord> Default for Names<T> {
    fn default() -> Self {
        Self(BTreeSet::new())
    }
}

impl<'de, T: Ord + Deserialize<'de>> Deserialize<'de> for Names<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct OneOrMany<T>(PhantomData<T>);
        impl<'de, T: Ord + Deserialize<'de>> Visitor<'de> for OneOrMany<T> {
            type Value = BTreeSet<T>;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a string or a list of strings")
            }
            fn visit_str<E: de::Error>(self, written: &str) -> Result<Self::Value, E> {
                if written.contains(',') && !written.contains('/') {
                    return written
                        .split(',')
                        .map(|item| T::deserialize(StrDeserializer::new(item.trim())))
                        .collect();
                }
                Ok([T::deserialize(StrDeserializer::new(written))?].into())
            }
            fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Self::Value, A::Error> {
                BTreeSet::deserialize(SeqAccessDeserializer::new(items))
            }
        }
        deserializer
            .deserialize_any(OneOrMany(PhantomData))
            .map(Self)
    }
}

impl<T: Ord + JsonSchema> JsonSchema for Names<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}List", T::schema_name()).into()
    }
    fn inline_schema() -> bool {
        true
    }
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let item = generator.subschema_for::<T>();
        json_schema!({ "anyOf": [{ "type": "array", "items": item }, item] })
    }
}

/// The instant from which uploads are ignored. A day counts whole, as in uv, but in UTC so that
/// the locking machine's time zone does not matter.
#[derive(Debug, Clone)]
pub struct Cutoff {
    pub instant: Timestamp,
    /// A span such as `1 week` is kept as written, so that a lock does not go stale as time passes.
    span: Option<String>,
}

impl Cutoff {
    fn ago(span: &str) -> Option<Self> {
        let then = TimeZone::UTC
            .to_datetime(Timestamp::now())
            .checked_sub(span.parse::<jiff::Span>().ok()?.abs())
            .ok()?;
        Some(Self {
            instant: TimeZone::UTC.to_timestamp(then).ok()?,
            span: Some(span.to_owned()),
        })
    }
}

impl PartialEq for Cutoff {
    fn eq(&self, other: &Self) -> bool {
        self.to_string() == other.to_string()
    }
}

impl FromStr for Cutoff {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let parse = || {
            let written = written.trim();
            if let Ok(instant) = written.parse() {
                return Ok(instant);
            }
            let time = if written.contains(':') {
                written.parse()?
            } else {
                written.parse::<civil::Date>()?.tomorrow()?.at(0, 0, 0, 0)
            };
            TimeZone::UTC.to_timestamp(time)
        };
        let fixed = parse().map(|instant| Self {
            instant,
            span: None,
        });
        fixed.or_else(|cause| Self::ago(written.trim()).ok_or(cause)).map_err(|_: jiff::Error| {
            format!("`{written}` is not a date; write it year first, like \"2026-12-01\" or \"2026-12-01T12:00:00Z\"")
        })
    }
}

impl fmt::Display for Cutoff {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(span) = &self.span {
            return f.write_str(span);
        }
        let time = TimeZone::UTC.to_datetime(self.instant);
        match time.date().yesterday() {
            Ok(day) if time.time() == civil::Time::midnight() => day.fmt(f),
            _ => self.instant.fmt(f),
        }
    }
}

written_as_string!(Cutoff, { "type": "string", "examples": ["2026-12-01", "2026-12-01T12:00:00Z", "1 week"] });

/// A cut-off, or `false` for none.
#[derive(Debug, Clone, PartialEq)]
pub struct CutoffOrNone(pub Option<Cutoff>);

impl FromStr for CutoffOrNone {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        if written.trim() == "false" {
            Ok(Self(None))
        } else {
            written.parse().map(Some).map(Self)
        }
    }
}

impl Serialize for CutoffOrNone {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0 {
            Some(cutoff) => cutoff.serialize(serializer),
            None => serializer.serialize_bool(false),
        }
    }
}

impl<'de> Deserialize<'de> for CutoffOrNone {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = toml::Value::deserialize(deserializer)?;
        value
            .as_str()
            .map_or_else(|| value.to_string(), str::to_owned)
            .parse()
            .map_err(de::Error::custom)
    }
}

impl JsonSchema for CutoffOrNone {
    fn schema_name() -> Cow<'static, str> {
        "CutoffOrNone".into()
    }
    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        json_schema!({ "anyOf": [generator.subschema_for::<Cutoff>(), { "const": false }] })
    }
}

/// The name of an environment variable.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variable(String);

impl Variable {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Variable {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let is_plain = written
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || c == '_');
        if is_plain && written.starts_with(|c: char| !c.is_ascii_digit()) {
            Ok(Self(written.to_owned()))
        } else {
            Err(format!(
                "`{written}` is not a variable's name; use letters, digits and `_`"
            ))
        }
    }
}

impl fmt::Display for Variable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

written_as_string!(Variable, { "type": "string" });

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// A Python module's dotted name.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ModuleName(String);

impl FromStr for ModuleName {
    type Err = String;

    fn from_str(written: &str) -> Result<Self, String> {
        let is_identifier = |part: &str| {
            part.starts_with(|c: char| !c.is_numeric())
                && part.chars().all(|c| c.is_alphanumeric() || c == '_')
        };
        match written.split('.').all(is_identifier) {
            true => Ok(Self(written.to_owned())),
            false => Err(format!(
                "`{written}` is not a module's name; write one like \"skimage.io\""
            )),
        }
    }
}

impl fmt::Display for ModuleName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

written_as_string!(ModuleName, { "type": "string", "examples": ["skimage.io"] });
