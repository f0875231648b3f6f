//! Needs that are no names: NumPy's ABI, protobuf's generated code, and version checks that are not plain.

use crate::base::pep::{Specifier, Version};
use crate::base::text;
use crate::check::python::machine::Machine;
use crate::check::python::site::{Found, starting_with};
use crate::check::python::value::{ModuleId, Value};
use crate::model::facts::{Library, WheelFacts};
use crate::model::imports::Want;
use crate::stack::PackageId;

/// NumPy 1 has no build for a later Python.
const LAST_PYTHON_OF_NUMPY_1: u8 = 12;
/// When NumPy 2.0 came out, in microseconds since 1970. A later wheel is seldom for NumPy 1 alone, so less of it is read.
const NUMPY_2_RELEASED: i64 = 1_718_496_000_000_000;
const BYTES_OF_AN_OLDER_MODULE: u64 = 96 << 20;
const BYTES_OF_A_LATER_MODULE: u64 = 2 << 20;

/// protobuf 4 forbids these, which code from `protoc` before 3.19 calls.
const OLD_CONSTRUCTORS: [&str; 4] = [
    "Descriptor",
    "FieldDescriptor",
    "EnumDescriptor",
    "EnumValueDescriptor",
];

/// NumPy 2 has moved its core, and left a Python file in the old place.
pub fn has_numpy_2(facts: &WheelFacts) -> bool {
    starting_with(&facts.files, "numpy/_core/_multiarray_umath.")
        .iter()
        .any(|file| file.path.ends_with(".so"))
}

impl Machine<'_> {
    /// For a module that is about to run.
    pub fn apply_rules(&mut self, id: ModuleId) {
        let (site, module) = (self.site, &self.modules[id.0]);
        match module.found {
            _ if !self.is_certain() => {}
            Found::Extension(owner, file) => self.check_numpy(owner, &file.path),
            Found::Source(owner, _) if !module.name.contains('.') => {
                let companion = site
                    .knowledge
                    .projects
                    .never_newer_than(site.package(owner).name.as_str());
                let refused = Specifier::newer_than(&site.package(owner).version);
                companion.inspect(|companion| self.refuse(companion, refused));
            }
            _ => {}
        }
    }

    pub fn apply_rules_to_call(&mut self, object: &Value, function: &str, arguments: &[Value]) {
        let module = match object {
            Value::Module(id) => self.modules[id.0].name.as_str(),
            Value::Outside(name) => name,
            _ => return,
        };
        let refused = match (module, function, arguments) {
            ("google.protobuf.descriptor", _, _) if OLD_CONSTRUCTORS.contains(&function) => {
                Specifier::at_least(&Version::new([4]))
            }
            (
                "google.protobuf.runtime_version",
                "ValidateProtobufRuntimeVersion",
                [
                    _,
                    Value::Int(major),
                    Value::Int(minor),
                    Value::Int(patch),
                    ..,
                ],
            ) => Specifier::older_than(&Version::new(
                [major, minor, patch].map(|part| part.unsigned_abs()),
            )),
            _ => return,
        };
        self.refuse("protobuf", refused);
    }

    fn refuse(&mut self, project: &str, refused: Specifier) {
        let provider = self.site.named(project);
        if provider.is_some_and(|provider| refused.contains(&self.site.package(provider).version)) {
            self.need(Want::OtherVersion { refused }, provider);
        }
    }

    /// A wheel's modules are all built against one NumPy, so the first that tells settles it.
    fn check_numpy(&mut self, owner: PackageId, path: &str) {
        let (site, package) = (self.site, self.site.package(owner));
        let numpy = site
            .named("numpy")
            .filter(|numpy| has_numpy_2(&site.package(*numpy).facts));
        let is_older = package
            .uploaded
            .is_none_or(|uploaded| uploaded < NUMPY_2_RELEASED);
        let may_use_it = is_older
            || package
                .requires
                .iter()
                .any(|wanted| wanted.name.as_str() == "numpy");
        let may_clash = (numpy.is_some() || site.is_partial)
            && numpy != Some(owner)
            && site.target.python.minor <= LAST_PYTHON_OF_NUMPY_1;
        let Some(code) = package
            .code
            .as_ref()
            .filter(|_| may_use_it && may_clash && !self.knows_numpy_of.contains(&owner))
        else {
            return;
        };
        // A thin module may leave the work to a library of its wheel.
        let libraries = &package.facts.libraries;
        let needed = libraries
            .iter()
            .find(|file| file.path == path)
            .map_or(&[][..], |file| &file.library.needed);
        let loaded = libraries.iter().filter(|file| {
            file.path == path
                || needed
                    .iter()
                    .any(|soname| soname == text::file_name(&file.path))
        });
        for file in loaded.filter(|file| could_import_numpy(&file.library)) {
            let read = code.extension_strings(
                &file.path,
                if is_older {
                    BYTES_OF_AN_OLDER_MODULE
                } else {
                    BYTES_OF_A_LATER_MODULE
                },
            );
            if let Some(major) = self
                .unless_faulty(read)
                .flatten()
                .and_then(|extension_strings| extension_strings.numpy)
            {
                self.knows_numpy_of.insert(owner);
                self.frame().line = 0;
                return if major == 1 {
                    self.need(Want::NumPy1, numpy)
                };
            }
        }
    }
}

/// NumPy's C API is a capsule in one of its modules.
fn could_import_numpy(library: &Library) -> bool {
    ["PyImport_ImportModule", "PyCapsule_GetPointer"]
        .iter()
        .all(|name| library.imports.iter().any(|import| import.name == *name))
}
