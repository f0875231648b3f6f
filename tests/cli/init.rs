//! `init`: from nothing, or from another tool's files, to a manifest that locks.

use serde_json::{Value, json};

use crate::support::fixtures::*;
use crate::support::{Index, Project, Wheel, tools};

fn manifest(project: &Project) -> Value {
    toml::from_str(&project.read("stack.toml")).unwrap()
}

#[test]
fn the_manifest_is_for_this_machine_locks_and_is_never_overwritten() {
    let index = broken_pair();
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    project.run("init Torch>=2.9 sgl_kernel").exits(0);
    assert_eq!(
        manifest(&project)["target"]["python"],
        tools::python_series()
    );
    assert_eq!(project.solve(), "sgl-kernel==0.3.21 torch==2.9.1");
    let written = project.read("stack.toml");
    assert!(
        project
            .path(
                written
                    .lines()
                    .next()
                    .unwrap()
                    .strip_prefix("#:schema ")
                    .unwrap()
            )
            .is_file()
    );
    project.run("init other").exits(2).says("already exists");
    assert_eq!(project.read("stack.toml"), written);
}

#[test]
fn from_a_requirements_file_with_options_and_includes() {
    let project = Project::empty();
    project
        .write("more/base.txt", "numpy<3  # pinned\n-c limits.txt\n")
        .write("more/limits.txt", "sympy<2\n");
    project.write(
        "requirements.txt",
        "-i https://me:s3cret@wheels.example.com/simple\r\n--extra-index-url https://download.pytorch.org/whl/cu128\r\n\
         --pre\r\n-r more/base.txt\r\nvllm[audio] >= 0.15 \\\r\n  --hash=sha256:00\r\ncolorama; os_name == 'nt'\r\n\
         -e .\r\nflash-attn @ https://wheels.example.com/flash_attn-2.8-py3-none-any.whl\r\n",
    );
    project
        .run("init --offline --from requirements.txt")
        .exits(0)
        .says("`.` was left out")
        .never_says("s3cret");
    let written = manifest(&project);
    let packages = json!({
        "numpy": "<3",
        "vllm": { "version": ">=0.15", "extras": ["audio"] },
        "flash-attn": { "urls": ["https://wheels.example.com/flash_attn-2.8-py3-none-any.whl"] },
    });
    assert_eq!(
        (&written["packages"], &written["constraints"]),
        (&packages, &json!({ "sympy": "<2" }))
    );
    assert_eq!(
        written["resolve"],
        json!({ "prerelease": "allow", "vendor-indexes": ["pytorch"] })
    );
    assert_eq!(written["target"]["cuda"], "12.8");
    assert_eq!(
        written["index"][0]["url"],
        "https://wheels.example.com/simple"
    );
}

#[test]
fn from_a_pyproject_with_uvs_settings() {
    let project = Project::empty();
    project.write(
        "pyproject.toml",
        "[project]\ndependencies = ['torch>=2.9', 'inhouse']\n[tool.uv]\noverride-dependencies = ['numpy==2.2']\n\
         sources = { inhouse = { index = 'corp' } }\nindex = [{ name = 'corp', url = 'https://wheels.example.com' }]",
    );
    project
        .run("init --offline --from pyproject.toml --python 3.13 --os ubuntu-24.04")
        .exits(0);
    let written = manifest(&project);
    assert_eq!(
        written["packages"],
        json!({ "torch": ">=2.9", "inhouse": { "index": "corp" } })
    );
    assert_eq!(
        (&written["overrides"]["numpy"], &written["target"]["os"]),
        (&json!("==2.2"), &json!("ubuntu-24.04"))
    );
}

#[test]
fn a_bad_file_is_named_with_its_line_and_nothing_is_written() {
    let project = Project::empty();
    project
        .write("a.txt", "torch\ntorch = 2\n")
        .run("init --offline --from a.txt")
        .exits(2)
        .says("a.txt:2");
    project
        .write("a.txt", "-r a.txt\n")
        .run("init --offline --from a.txt")
        .exits(2)
        .says("includes itself");
    assert!(!project.path("stack.toml").exists());
}

#[test]
fn what_cannot_be_locked_is_left_out_by_name() {
    let project = Project::empty();
    project.write(
        "r.txt",
        "https://example.com/archive/main.zip\nfoo @ hg+https://example.com/foo\n\
        git+https://example.com/flash-attention.git@v1#egg=b\nwheels/my-tool-1.0.tar.gz\n",
    );
    project.write(
        "pyproject.toml",
        "[project]\ndependencies = ['mine', 'torch']\noptional-dependencies.x = []\n\
        [tool.uv]\nexclude-newer = '2026-12-01'\nindex = [{ name = 'corp', url = 'https://wheels.example.com' }]\n\
        sources.mine = { path = '../mine' }\n\
        sources.torch = [{ git = 'x', marker = 'os_name == \"nt\"' }, { index = 'corp' }]",
    );
    let mut output = project
        .run("init --offline --from r.txt --from pyproject.toml --default-index wheels")
        .exits(0);
    for left_out in ["`main.zip`", "`foo`", "extra `x`"] {
        output = output.says(&format!("{left_out} was left out"));
    }
    output.never_says("`mine`");
    let written = manifest(&project);
    assert_eq!(
        written["packages"],
        json!({ "b": { "git": "https://example.com/flash-attention.git", "rev": "v1" }, "mine": { "path": "../mine" }, "torch": { "index": "corp" }, "my-tool": { "urls": ["wheels/my-tool-1.0.tar.gz"] } })
    );
    assert_eq!(
        (
            &written["resolve"]["exclude-newer"],
            &written["index"][1]["url"]
        ),
        (&json!("2026-12-01"), &json!("wheels"))
    );
}

#[test]
fn what_would_change_its_meaning_is_not_carried_over_in_silence() {
    let from = |name: &str, contents: &str| {
        let project = Project::empty();
        let output = project
            .write(name, contents)
            .run(&format!("init --offline --from {name}"))
            .exits(0);
        (manifest(&project), output)
    };
    let (written, _) = from(
        "r.txt",
        "-i https://download.pytorch.org/whl/rocm6.2\ntorch",
    );
    assert_eq!(
        (
            &written["target"]["rocm"],
            &written["resolve"]["vendor-indexes"]
        ),
        (&json!("6.2"), &json!(["pytorch"]))
    );
    let (written, _) = from("r.txt", "-i https://download.pytorch.org/whl/xpu\ntorch");
    assert_eq!(
        (written.get("resolve"), &written["index"][0]["default"]),
        (None, &json!(true))
    );
    let (written, _) = from("r.txt", "-f https://${USER}:${TOKEN}@example.com/wheels/");
    assert_eq!(written["index"][0]["url"], "https://example.com/wheels/");
    let both = "-f https://download.pytorch.org/whl/cu121\n-f https://download.pytorch.org/whl/cu124\n-i https://${HOST}/x";
    let (written, output) = from("r.txt", both);
    assert_eq!(
        (written["target"].get("cuda"), written.get("index")),
        (None, None)
    );
    output
        .says("different CUDA versions")
        .says("`${HOST}` was left out");
    let (written, output) = from(
        "pyproject.toml",
        "[project]\nname = 'Me'\nrequires-python = '==3.30.1'\ndependencies = ['me', 'a; python_version > \"3.29\"']\n\
         [tool.uv]\nprerelease = 'allow'\nresolution = 'lowest'",
    );
    assert_eq!(
        (&written["target"]["python"], &written["packages"]),
        (&json!("3.30"), &json!({ "a": "*" }))
    );
    assert_eq!(written["resolve"]["prerelease"], "allow");
    assert_eq!(written["resolve"]["resolution"], "lowest");
    output.says("`me` was left out");
}

#[test]
fn a_source_starts_from_its_file_keeps_extras_and_may_be_limited_to_an_extra() {
    let mine = Wheel::new("mine", "1")
        .header("Provides-Extra", "audio")
        .requires("sound; extra == 'audio'");
    let index = Index::new(&[
        Wheel::new("mine", "9"),
        Wheel::new("sound", "1"),
        Wheel::new("engine", "1"),
    ]);
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    for wheel in [&mine, &Wheel::new("engine", "1+cpu")] {
        wheel.write_into(&project.path("app/wheels"));
    }
    let settings = format!(
        "[project]\nname = 'app'\ndependencies = ['mine[audio]', 'engine']\n[tool.uv]\n\
         sources = {{ mine.path = 'wheels/{}', engine = [{{ index = 'cpu', extra = 'cpu' }}] }}\n\
         index = [{{ name = 'cpu', url = 'wheels', format = 'flat', explicit = true }}]",
        mine.filename()
    );
    project
        .write("app/pyproject.toml", settings)
        .run("init --offline --from app/pyproject.toml")
        .exits(0);
    assert_eq!(project.solve(), "engine==1 mine==1 sound==1");
}

#[test]
fn a_pyproject_is_not_hidden_in_silence() {
    let index = Index::new(&[plain("six", "1")]);
    let project = Project::with_pyproject(
        &index,
        "[project]\nname = 'app'\nversion = '1'\ndependencies = ['six']",
    );
    project
        .run("init")
        .exits(0)
        .says("warning: stack.toml takes the place of pyproject.toml");
    project.shell("rm stack.toml; $SL lock").exits(0);
    project
        .run("init")
        .exits(2)
        .says("already this project's manifest");
    assert!(!project.path("stack.toml").exists());
    project
        .run("init --offline --from pyproject.toml")
        .exits(0)
        .never_says("takes the place");
}
