//! The few functions of Python and its library whose results decide what a package imports.

use std::rc::Rc;

use super::imports::relative_to;
use crate::base::text;
use crate::check::python::flow::{Exception, Mode, Purpose};
use crate::check::python::site::Found;
use crate::check::python::surface::Lookup;
use crate::check::python::value::{Arguments, ModuleId, Value};
use crate::check::python::walker::{FrameKind, Walker};
use crate::model::python::Text;
use crate::model::source::unknown_version;

/// By any of these names, a function makes a version of a string.
const VERSION_PARSERS: [&str; 5] = [
    "parse",
    "Version",
    "LooseVersion",
    "StrictVersion",
    "parse_version",
];

impl Walker<'_> {
    /// Only the module that a package is known by has its version.
    pub fn version_of(&self, id: ModuleId) -> Value {
        let module = &self.modules[id.0];
        let is_main = |package: &_| {
            let package = self.site.package(*package);
            let main = package.facts.main_module(package.name.as_str());
            package.code.is_some() && main.is_some_and(|main| main == module.name)
        };
        module
            .owner()
            .filter(is_main)
            .map_or(Value::Undecided, Value::VersionText)
    }

    /// The result of a call, if it is of one of these. `object` is what it is a method of.
    pub(super) fn builtin(
        &mut self,
        callee: &Value,
        object: Option<&Value>,
        name: &str,
        arguments: &Arguments,
    ) -> Option<Value> {
        if arguments.is_partial {
            return None;
        }
        match (object, &arguments.positional[..]) {
            (Some(table @ (Value::Table(_) | Value::Dictionary(_))), [key, rest @ ..])
                if name == "get" =>
            {
                Some(self.entry(table, key, Some(rest.first().unwrap_or(&Value::None))))
            }
            (Some(Value::Str(text)), given) => string_method(text, name, given),
            (Some(Value::VersionText(package)), given) => {
                let version = self.site.package(*package).version.to_string();
                Some(string_method(&version.into(), name, given).unwrap_or(Value::Undecided))
            }
            (_, [Value::VersionText(package)]) if VERSION_PARSERS.contains(&name) => {
                let version = self.site.package(*package).version.clone();
                Some(Value::Version(version.without_local(), Some(*package)))
            }
            (_, [Value::Str(text)]) if VERSION_PARSERS.contains(&name) => text
                .parse()
                .ok()
                .map(|version| Value::Version(version, None)),
            _ => match callee {
                Value::Outside(function) => self.standard_function(function, arguments),
                _ => None,
            },
        }
    }

    fn standard_function(&mut self, function: &str, arguments: &Arguments) -> Option<Value> {
        let text = |text: &str| Some(Value::Str(text.into()));
        match (function, &arguments.positional[..]) {
            ("pkgutil.walk_packages", _) if self.mode() == Mode::Runs && !self.is_in_program() => {
                let mut frames = self.frames.iter();
                let running = frames
                    .rfind(|it| it.kind == FrameKind::Module)
                    .map(|it| it.module);
                self.self_loading
                    .extend(running.filter(|id| self.modules[id.0].is_package()));
                None
            }
            ("platform.system", []) => text("Linux"),
            ("platform.machine", []) => text(self.site.target.arch.name()),
            ("platform.python_implementation", []) => text("CPython"),
            ("os.environ.get" | "os.getenv", [name, rest @ ..])
                if arguments.keywords.is_empty() =>
            {
                let default = rest.first().cloned().unwrap_or(Value::None);
                Some(self.variable_of_process(name.as_str().unwrap_or_default(), default))
            }
            ("bool", [value]) => Some(Value::Bool(value.truth()?, value.premises().to_vec())),
            ("str", [value @ (Value::Str(_) | Value::VersionText(_))]) => Some(value.clone()),
            ("len", [Value::Tuple(items)]) => Some(Value::Int(items.len() as i64)),
            ("int", [Value::Str(digits)]) => digits.parse().ok().map(Value::Int),
            ("typing.cast", [_, value]) => Some(value.clone()),
            ("copy.copy" | "copy.deepcopy", [object @ Value::Instance(_)]) => Some(object.clone()),
            ("super", given) => self.super_of(given),
            ("hasattr", [Value::Module(id), Value::Str(name)]) => self.has_attribute(*id, name),
            ("getattr", [module @ Value::Module(_), Value::Str(name)]) => {
                Some(self.attribute(module.clone(), name, Purpose::Read))
            }
            (
                "getattr",
                [
                    Value::Module(_) | Value::Class(_) | Value::Outside(_) | Value::Compiled,
                    _,
                    _,
                ],
            ) => Some(Value::Undecided),
            ("importlib.import_module", [name, rest @ ..]) => {
                let package = rest
                    .first()
                    .or(arguments.keywords.first().map(|(_, value)| value));
                self.import_module(name.as_str()?, package.and_then(Value::as_str))
            }
            ("__import__", [Value::Str(name)]) if !name.contains('.') => Some(self.import(name)),
            ("importlib.util.find_spec", [Value::Str(name)]) => self.find_spec(name),
            ("importlib.metadata.version", [Value::Str(name)]) => self.installed_version(name),
            _ => None,
        }
    }

    /// During an import, a variable that no code has set is taken to be unset.
    pub(super) fn variable_of_process(&mut self, name: &str, if_unset: Value) -> Value {
        if self.is_in_program() || self.set_variables.contains(name) {
            return self.data();
        }
        self.has_guessed = true;
        if_unset
    }

    fn super_of(&mut self, given: &[Value]) -> Option<Value> {
        let frame = self.frame();
        let (receiver, class) = match given {
            [] => (frame.receiver.as_ref()?, frame.class.as_ref()?),
            [Value::Class(class), receiver] => (receiver, class),
            _ => return None,
        };
        receiver.class()?;
        Some(Value::Super(Rc::new((receiver.clone(), class.clone()))))
    }

    /// Only a yes is certain. It holds for this release, so what it leads to is checked.
    fn has_attribute(&mut self, id: ModuleId, name: &str) -> Option<Value> {
        if name == "__version__" {
            return self.version_of(id).truth().map(Value::from);
        }
        if self.mode() == Mode::Names {
            return None;
        }
        let found = self.in_mode(Mode::Names, |walker| walker.look_up(id, name, false));
        matches!(found, Lookup::Bound(Value::Function(_))).then(|| true.into())
    }

    fn installed_version(&mut self, name: &str) -> Option<Value> {
        if self.site.is_partial {
            return None;
        }
        let Some(package) = self.site.named(name) else {
            if self.caught.has(Exception::Other) || self.caught.has(Exception::ModuleNotFound) {
                self.raised = Some("PackageNotFoundError".into());
            }
            return Some(Value::Undecided);
        };
        (self.site.package(package).version != unknown_version())
            .then_some(Value::VersionText(package))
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
