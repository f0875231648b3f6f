//! A module with its idle bodies blanked must give the facts that all of it gives.

use std::process::Command;

use super::*;

fn assert_same_facts(name: &str, source: &[u8]) {
    // Syntax inside a blanked body is not seen.
    let packed = |module| {
        postcard::to_stdvec(&Module {
            newest_syntax: None,
            ..module
        })
        .unwrap()
    };
    assert!(
        read(source, Detail::Outline).map(packed)
            == parse(&encoding::decode(source), Detail::Outline).map(|read| packed(read.module)),
        "{name}"
    );
}

fn in_a_method(body: &str) -> String {
    format!(
        "import os, sys\nclass A:\n    def f(self):\n        {body}\n        return 1\n    x = 2\nfrom b import c\n"
    )
}

#[test]
fn a_body_is_blanked_unless_it_can_change_a_module() {
    for (body, is_blanked) in [
        ("self.a.b = 1", true),
        ("print_all(os.sep == 'import')  # global", true),
        ("text = '''\nimport a\n\\''''", true),
        ("call(a,\nb)", true),
        ("a = 1 + \\\n2", true),
        ("a = f'{b[\"c\"]}'", true),
        ("global y", false),
        ("globals()['y'] = 1", false),
        ("os.extra = 1", false),
        ("setattr(os, 'extra', 1)", false),
        ("sys.modules['a.b'] = os", false),
        ("sys.meta_path.append(self)", false),
        ("print 'for Python 2'", false),
    ] {
        for source in [in_a_method(body), in_a_method(body).replace('\n', "\r\n")] {
            assert_eq!(
                trim::without_idle_bodies(source.as_bytes()).is_some(),
                is_blanked,
                "{body}"
            );
            assert_same_facts(body, source.as_bytes());
        }
    }
}

#[test]
fn a_module_that_serves_names_on_demand_keeps_the_strings_of_its_methods() {
    let source = in_a_method("serve('late')") + "def __getattr__(name):\n    return A().f()\n";
    assert!(
        read(source.as_bytes(), Detail::Outline)
            .unwrap()
            .dynamic_features
            .table
            .contains(&"late".into())
    );
}

#[test]
fn the_standard_library_reads_the_same_either_way() {
    let asked = Command::new("python3")
        .args([
            "-c",
            "import os; print(os.path.dirname(os.__file__), end='')",
        ])
        .output();
    let files = std::fs::read_dir(String::from_utf8(asked.unwrap().stdout).unwrap()).unwrap();
    let mut blanked = 0;
    for path in files
        .map(|file| file.unwrap().path())
        .filter(|path| path.extension().is_some_and(|it| it == "py"))
    {
        let source = std::fs::read(&path).unwrap();
        blanked += usize::from(trim::without_idle_bodies(&source).is_some());
        assert_same_facts(&path.to_string_lossy(), &source);
    }
    assert!(blanked > 50, "{blanked}");
}
