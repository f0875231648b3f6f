//! JSON Schemas, generated from the types that read and write the files.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use serde_json::Value;

pub fn of<T: JsonSchema>() -> String {
    // TOML has no null: an optional value is left out.
    let without_null = RecursiveTransform(|schema: &mut schemars::Schema| {
        if let Some(Value::Array(types)) = schema.get_mut("type") {
            types.retain(|name| name != "null");
        }
        if let Some(Value::Array(options)) = schema.get_mut("anyOf") {
            options.retain(|option| option["type"] != "null");
        }
    });
    // Editors' TOML plugins read draft 7.
    let schema = SchemaSettings::draft07()
        .with_transform(without_null)
        .into_generator()
        .into_root_schema_for::<T>();
    serde_json::to_string_pretty(&schema).unwrap_or_default() + "\n"
}

#[cfg(test)]
mod tests {
    use crate::formats::lock::Lock;
    use crate::formats::manifest::Manifest;

    #[test]
    fn committed_schemas_match_the_types() {
        for (name, generated) in [
            ("stack.schema.json", super::of::<Manifest>()),
            ("stack-lock.schema.json", super::of::<Lock>()),
        ] {
            let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("schemas")
                .join(name);
            if std::env::var_os("UPDATE_SCHEMAS").is_some() {
                std::fs::write(&path, &generated).unwrap();
            }
            assert!(
                std::fs::read_to_string(&path).unwrap() == generated,
                "{name} is out of date; run UPDATE_SCHEMAS=1 cargo test --lib schemas"
            );
        }
    }
}
