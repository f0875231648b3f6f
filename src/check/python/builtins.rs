//! The few parts of Python and its library that decide what a package imports.

use super::evaluate::Arguments;
use super::importing::relative_to;
use super::machine::{Machine, Mode};
use super::names::Lookup;
use super::site::Found;
use super::value::{ModuleId, Value};
use crate::base::text;
use crate::model::python::Text;

/// By any of these names, a function makes a version of a string.
const VERSION_PARSERS: [&str; 5] = [
    "parse",
    "Version",
    "LooseVersion",
    "StrictVersion",
    "parse_version",
];

impl Machine<'_> {
    pub fn standard_attribute(&mut self, name: Text) -> Value {
        let python = self.site.target.python;
        match name.as_str() {
            "sys.version_info" => {
                let patch = python
                    .patch
                    .map_or(Value::Unknown, |patch| Value::Int(patch.into()));
                Value::Tuple(
                    [
                        Value::Int(3),
                        Value::Int(python.minor.into()),
                        patch,
                        Value::Unknown,
                        Value::Unknown,
                    ]
                    .into(),
                )
            }
            "sys.platform" => Value::Str("linux".into()),
            "sys.implementation.name" => Value::Str("cpython".into()),
            "os.name" => Value::Str("posix".into()),
            "typing.TYPE_CHECKING" => false.into(),
            _ => {
                // A `try` around a name of the standard library asks whether this Python has it.
                if !["importlib", "os.environ", "sys.implementation"]
                    .iter()
                    .any(|known| name.starts_with(known))
                {
                    self.doubt();
                }
                Value::Outside(name)
            }
        }
    }

    /// Only the module that a package is known by has its version.
    pub fn version_of(&mut self, id: ModuleId) -> Value {
        let module = &self.modules[id.0];
        let is_main = |package: &_| {
            let package = self.site.package(*package);
            package.code.is_some()
                && package
                    .facts
                    .main_module(package.name.as_str())
                    .is_some_and(|main| main == module.name)
        };
        module
            .owner()
            .filter(is_main)
            .map_or_else(|| self.unknown(), Value::VersionText)
    }

    /// The result of a call, if it is of one of these. `object` is what it is a method of.
    pub fn builtin(
        &mut self,
        callee: &Value,
        object: Option<&Value>,
        name: &str,
        (arguments, named): &Arguments,
    ) -> Option<Value> {
        let first = arguments.first().and_then(Value::as_str);
        match (object, &arguments[..]) {
            (Some(table @ (Value::Table(_) | Value::Dictionary(_))), [key, rest @ ..])
                if name == "get" =>
            {
                return Some(self.entry(table, key, Some(rest.first().unwrap_or(&Value::None))));
            }
            (Some(Value::Str(text)), _) => return string_method(text, name, arguments),
            (Some(Value::VersionText(package)), _) => {
                let version = &self.site.package(*package).version;
                return string_method(&version.to_string().into(), name, arguments);
            }
            (_, [Value::VersionText(package)]) if VERSION_PARSERS.contains(&name) => {
                return Some(Value::Version(
                    self.site.package(*package).version.clone().without_local(),
                    Some(*package),
                ));
            }
            (_, [Value::Str(text)]) if VERSION_PARSERS.contains(&name) => {
                return text
                    .parse()
                    .ok()
                    .map(|version| Value::Version(version, None));
            }
            _ => {}
        }
        let Value::Outside(function) = callee else {
            return None;
        };
        let text = |text: &str| Some(Value::Str(text.into()));
        match (function.as_str(), &arguments[..]) {
            ("pkgutil.walk_packages", _) if self.is_certain() => {
                let running = self
                    .frames
                    .iter()
                    .rfind(|frame| frame.scopes.is_empty())
                    .map(|frame| frame.module);
                self.self_loading
                    .extend(running.filter(|id| self.modules[id.0].is_package()));
                None
            }
            ("platform.system", []) => text("Linux"),
            ("platform.machine", []) => text(self.site.target.arch.name()),
            ("platform.python_implementation", []) => text("CPython"),
            // A variable is taken to be unset.
            ("os.environ.get" | "os.getenv", [_, rest @ ..]) if named.is_empty() => {
                Some(rest.first().cloned().unwrap_or(Value::None))
            }
            ("bool", [value]) => value
                .truth()
                .map(|holds| Value::Bool(holds, value.premises().to_vec())),
            ("str", [value @ (Value::Str(_) | Value::VersionText(_))]) => Some(value.clone()),
            ("len", [Value::Tuple(items)]) => Some(Value::Int(items.len() as i64)),
            ("hasattr", [Value::Module(id), Value::Str(name)]) if name == "__version__" => {
                self.version_of(*id).truth().map(Value::from)
            }
            ("int", [Value::Str(digits)]) => digits.parse().ok().map(Value::Int),
            ("getattr", [module @ Value::Module(_), Value::Str(name)]) => {
                Some(self.attribute(module.clone(), name, false))
            }
            ("hasattr", [Value::Module(id), Value::Str(name)]) if self.mode != Mode::Uncertain => {
                let is_bound = matches!(
                    self.in_mode(Mode::Uncertain, |it| it.look_up(*id, name, false)),
                    Lookup::Bound(Value::Function(..))
                );
                Some(if is_bound {
                    true.into()
                } else {
                    Value::Unknown
                })
            }
            ("importlib.import_module", [_, rest @ ..]) => {
                let package = rest
                    .first()
                    .or(named.first().map(|(_, value)| value))
                    .and_then(Value::as_str);
                self.import_module(first?, package)
            }
            ("__import__", [_]) if !first?.contains('.') => Some(self.import(first?)),
            ("importlib.util.find_spec", [_]) => self.find_spec(first?),
            ("importlib.metadata.version", [_]) if !self.site.is_partial => {
                match self.site.named(first?) {
                    Some(package)
                        if self.site.package(package).version
                            == crate::model::source::unknown_version() =>
                    {
                        None
                    }
                    Some(package) => Some(Value::VersionText(package)),
                    None if self.mode == Mode::Guarded => {
                        self.raised = Some("PackageNotFoundError".into());
                        Some(Value::Unknown)
                    }
                    None => None,
                }
            }
            _ => None,
        }
    }

    fn import_module(&mut self, name: &str, package: Option<&str>) -> Option<Value> {
        let rest = name.trim_start_matches('.');
        let name = match name.len() - rest.len() {
            0 => name.into(),
            level => relative_to(package?, level - 1, rest),
        };
        let running = self.frame().module;
        // A package that imports its own name again has put its folder on the path, to load its extension.
        let twin = format!("{name}.{name}");
        let is_loader = self.modules[running.0].name == name
            && matches!(self.site.find(&twin), Some(Found::Extension(..)));
        Some(self.import(if is_loader { &twin } else { &name }))
    }

    fn find_spec(&mut self, name: &str) -> Option<Value> {
        match self.site.is_standard(name) || self.module(name).is_some() {
            _ if self.site.is_partial || text::stem(name) != name => None,
            true => Some(Value::Object),
            false => (!self.site.may_uncover(name, self.consumer())).then_some(Value::None),
        }
    }
}

fn string_method(text: &Text, name: &str, arguments: &[Value]) -> Option<Value> {
    match (name, arguments) {
        ("lower", []) => Some(Value::Str(text.to_lowercase())),
        ("upper", []) => Some(Value::Str(text.to_uppercase())),
        ("split", [Value::Str(mark)]) if !mark.is_empty() => Some(Value::Tuple(
            text.split(mark.as_str())
                .map(|part| Value::Str(part.into()))
                .collect(),
        )),
        ("strip", []) => Some(Value::Str(text.trim().into())),
        ("startswith", [Value::Str(start)]) => Some(text.starts_with(start.as_str()).into()),
        ("endswith", [Value::Str(end)]) => Some(text.ends_with(end.as_str()).into()),
        _ => None,
    }
}
