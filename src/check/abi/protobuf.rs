//! Code that `protoc` generates runs only with some versions of protobuf.

use crate::base::pep::{Specifier, Version};
use crate::check::python::value::Value;

/// protobuf 4 forbids these, which code from `protoc` before 3.19 calls.
const OLD_CONSTRUCTORS: [&str; 4] = [
    "Descriptor",
    "FieldDescriptor",
    "EnumDescriptor",
    "EnumValueDescriptor",
];

/// The versions of protobuf with which a call of one of its functions raises.
pub fn refused_by(module: &str, function: &str, arguments: &[Value]) -> Option<Specifier> {
    if module == "google.protobuf.descriptor" && OLD_CONSTRUCTORS.contains(&function) {
        return Some(Specifier::at_least(&Version::new([4])));
    }
    if module == "google.protobuf.runtime_version"
        && function == "ValidateProtobufRuntimeVersion"
        && let [
            _,
            Value::Int(major),
            Value::Int(minor),
            Value::Int(patch),
            ..,
        ] = arguments
    {
        let generated_by = Version::new([major, minor, patch].map(|part| part.unsigned_abs()));
        return Some(Specifier::older_than(&generated_by));
    }
    None
}
