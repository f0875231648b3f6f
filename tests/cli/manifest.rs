//! Manifests as people type and save them.

use crate::support::fixtures::*;
use crate::support::{Index, Project};

const TIDY: &str = r#"[target]
python = "3.10"
cuda = "13.0"
gpus = ["H100"]
driver = "580"

[packages]
torch = ">=2.9,<2.11"
sgl-kernel = "==0.3.21"

[resolve]
exclude-newer = "2026-12-01"
"#;

fn project(index: &Index) -> Project {
    let project = Project::new(index, "");
    project.write("stack.toml", TIDY);
    project
}

#[test]
fn other_spellings_and_encodings_give_the_same_lock() {
    let index = broken_pair();
    let project = project(&index);
    project.solve();
    let expected = project.read("stack.lock");
    let spellings = [
        ("\n", "\r\n"),
        ("[target]", "\u{feff}[target]"),
        ("torch", "Torch"),
        ("sgl-kernel", "sgl_kernel"),
        (">=2.9,<2.11", " < 2.11 , >= 2.9 "),
        ("==0.3.21", "0.3.21"),
        ("\"13.0\"", "13.0"),
        ("13.0", "cu130"),
        ("13.0", "13.0.1"),
        ("\"580\"", "580"),
        ("580", "580.65.06"),
        ("\"3.10\"", "3.10"),
        ("\"2026-12-01\"", "2026-12-01"),
        ("[\"H100\"]", "\"NVIDIA H100 PCIe\""),
        ("[\"H100\"]", "[9.0]"),
    ];
    let with_bom = || format!("\u{feff}{}", TIDY.replace('\n', "\r\n"));
    let encodings = [u16::to_le_bytes, u16::to_be_bytes]
        .map(|unit| with_bom().encode_utf16().flat_map(unit).collect());
    for manifest in spellings
        .map(|(tidy, typed)| TIDY.replace(tidy, typed).into_bytes())
        .into_iter()
        .chain(encodings)
    {
        project
            .write("stack.toml", &manifest)
            .shell("rm stack.lock; $SL lock --offline")
            .exits(0);
        assert_eq!(
            project.read("stack.lock"),
            expected,
            "{}",
            String::from_utf8_lossy(&manifest)
        );
    }
    project
        .write("stack.toml", TIDY.replace("\"13.0\"", "13"))
        .solve();
    assert_eq!(project.lock()["target"][0]["cuda"], "13");
}

#[test]
fn mistakes_are_shown_in_place() {
    let index = Index::new([]);
    let project = project(&index);
    let mistakes = [
        ("python =", "pyhton ="),
        ("python =", "python\u{a0}="),
        ("\"3.10\"", "\u{201c}3.10\u{201d}"),
        ("[packages]", "[pakages]"),
        ("\"3.10\"", "3"),
        ("\"13.0\"", "130"),
        ("H100", "RTX 6000"),
        ("\"580\"", "\"13.0\""),
        ("\"580\"", "\"535\""),
        (">=2.9,<2.11", "^2.9"),
        ("\"==0.3.21\"", "0.3.21"),
        ("\"==0.3.21\"", "{ index = \"corp\" }"),
        ("sgl-kernel", "TORCH"),
        ("sgl-kernel", "ruamel.yaml"),
        ("exclude-newer = \"2026-12-01\"", "prerelease = true"),
        ("2026-12-01", "01/12/2026"),
        (
            "exclude-newer = \"2026-12-01\"",
            "vendor-indexes = [\"pytroch\"]",
        ),
    ];
    let errors = mistakes.map(|(tidy, typed)| {
        project
            .write("stack.toml", TIDY.replace(tidy, typed))
            .run("lock")
            .exits(2)
            .stderr
    });
    insta::assert_snapshot!(errors.join("\n"));
    project
        .write("stack.toml", b"# caf\xe9\n")
        .run("lock")
        .exits(2)
        .says("save it as UTF-8");
}

#[test]
fn the_manifest_is_found_from_a_subfolder() {
    let index = broken_pair();
    let project = project(&index);
    project
        .write("src/deep/main.py", "")
        .run("lock --directory src/deep")
        .exits(0);
    assert!(project.path("stack.lock").is_file());
    Project::empty().run("lock").exits(2).says("stacklock init");
}
