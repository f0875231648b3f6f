//! Python itself as a provider: its library and its syntax.

use crate::check::python::flow::{Exception, Mode};
use crate::check::python::value::Value;
use crate::check::python::walker::Walker;
use crate::model::imports::Want;
use crate::model::knowledge::python::library_has;
use crate::model::python::{Module, Text};

/// What these give tells of the installation, and not of the program's input.
const INTROSPECTIVE: [&str; 6] = [
    "importlib",
    "inspect",
    "pkgutil",
    "platform",
    "sys",
    "sysconfig",
];
/// They have long been there, so a `try` around them is not about which Python this is.
const SETTLED: [&str; 3] = ["importlib", "os.environ", "sys.implementation"];

impl Walker<'_> {
    pub(super) fn import_standard(&mut self, name: &str) -> Value {
        for end in name
            .match_indices('.')
            .map(|(at, _)| at)
            .chain([name.len()])
        {
            if library_has(&name[..end], self.site.target.python.minor) == Some(false) {
                return self.miss_standard(&name[..end], Exception::ModuleNotFound);
            }
        }
        Value::Outside(name.into())
    }

    pub(super) fn standard_attribute(&mut self, name: Text, exception: Exception) -> Value {
        match library_has(&name, self.site.target.python.minor) {
            Some(false) => self.miss_standard(&name, exception),
            Some(true) => self.standard_value(name),
            None => {
                let is_settled = SETTLED.iter().any(|known| name.starts_with(known));
                let value = self.standard_value(name);
                // The table has only what differs between the Pythons that it knows.
                if matches!(value, Value::Outside(_)) && !is_settled {
                    self.may_raise(exception);
                }
                value
            }
        }
    }

    fn miss_standard(&mut self, name: &str, exception: Exception) -> Value {
        if self.caught.has(exception) && self.mode() != Mode::Names {
            self.raised = Some(exception.name().into());
        } else if self.mode() == Mode::Runs {
            let name = name.to_owned();
            self.need(Want::Standard { name }, Vec::new());
        }
        Value::Unknown
    }

    pub fn standard_value(&self, name: Text) -> Value {
        let python = self.site.target.python;
        match name.as_str() {
            "sys.version_info" => {
                let patch = python.patch.map(|patch| Value::Int(patch.into()));
                let minor = Value::Int(python.minor.into());
                let patch = patch.unwrap_or(Value::Undecided);
                Value::Tuple(
                    [
                        Value::Int(3),
                        minor,
                        patch,
                        Value::Undecided,
                        Value::Undecided,
                    ]
                    .into(),
                )
            }
            "sys.platform" => Value::Str("linux".into()),
            "sys.implementation.name" => Value::Str("cpython".into()),
            "os.name" => Value::Str("posix".into()),
            "sys.argv" | "sys.stdin" => self.data(),
            "sys.version" | "sys.hexversion" | "sys.modules" => Value::Undecided,
            _ => Value::Outside(name),
        }
    }

    /// For a call of the standard library's that is not followed.
    pub(super) fn result_of_standard(&mut self, function: &str, arguments: &[Value]) -> Value {
        let made = self.made_from(arguments);
        match function.split_once('.') {
            Some((module, _)) if INTROSPECTIVE.contains(&module) => Value::Undecided,
            None if ["hasattr", "dir", "vars"].contains(&function) => Value::Undecided,
            _ if made != Value::Unknown || arguments.contains(&Value::Unknown) => made,
            None if !arguments.is_empty() && !["input", "open", "range"].contains(&function) => {
                made
            }
            _ => self.data(),
        }
    }

    pub(super) fn check_syntax(&mut self, source: &Module) {
        let Some(syntax) = &source.newest_syntax else {
            return;
        };
        if syntax.since > self.site.target.python.minor
            && self.mode() == Mode::Runs
            && !self.caught.has(Exception::Other)
        {
            self.frame().line = syntax.line;
            let want = Want::Syntax {
                feature: syntax.feature.to_string(),
                since: format!("3.{}", syntax.since),
            };
            self.need(want, Vec::new());
        }
    }
}
