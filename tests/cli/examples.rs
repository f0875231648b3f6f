//! The committed manifests and locks are valid, for stacklock and for the schemas.

use std::path::PathBuf;

use crate::support::{Project, tools};

fn folders() -> Vec<PathBuf> {
    let examples = std::fs::read_dir(tools::repository().join("examples"))
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let others = ["", "tests/formats/v1"].map(|folder| tools::repository().join(folder));
    examples
        .chain(others)
        .filter(|folder| folder.join("stack.toml").is_file())
        .collect()
}

#[test]
fn every_manifest_parses_and_every_lock_is_fresh() {
    assert_eq!(folders().len(), 11);
    for folder in folders() {
        let answer = Project::empty()
            .stacklock("check --json --directory")
            .arg(&folder)
            .output()
            .unwrap();
        let problems = crate::support::Output::from(answer).json()["problems"].clone();
        let kinds: Vec<_> = problems
            .as_array()
            .unwrap()
            .iter()
            .map(|problem| problem["kind"].clone())
            .collect();
        assert_eq!(
            kinds,
            Vec::from_iter((!folder.join("stack.lock").exists()).then_some("no-lock")),
            "{folder:?}"
        );
    }
}

#[test]
fn a_real_validator_accepts_them_and_rejects_a_wrong_key() {
    let project = Project::empty();
    let validate = |schema: &str, files: Vec<PathBuf>| {
        let script = "import json, sys, tomllib, jsonschema\n\
                      for path in sys.argv[2:]: jsonschema.validate(tomllib.load(open(path, 'rb')), json.load(open(sys.argv[1])))";
        let mut python = project.command("python");
        python
            .args(["-c", script])
            .arg(tools::repository().join("schemas").join(schema))
            .args(files);
        crate::support::Output::from(python.output().unwrap())
    };
    let named = |name| {
        folders()
            .iter()
            .map(|folder| folder.join(name))
            .filter(|path| path.exists())
            .collect()
    };
    validate("stack.schema.json", named("stack.toml")).exits(0);
    validate("stack-lock.schema.json", named("stack.lock")).exits(0);
    project.manifest("gpu = 'H100'", "");
    validate("stack.schema.json", vec![project.path("stack.toml")])
        .exits(1)
        .says("gpu");
}
