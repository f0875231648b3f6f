//! Other tools' settings keep their meaning in a manifest, or `init` says that they do not.

use serde_json::{Value, json};

use crate::support::{Index, Output, Project, Wheel};

const PYTORCH: &str = "https://download.pytorch.org/whl";

fn import(name: &str, contents: &str, flags: &str) -> (Value, Output) {
    let project = Project::empty();
    let output = project
        .write(name, contents)
        .run(&format!("init --offline --from {name} {flags}"))
        .exits(0);
    (toml::from_str(&project.read("stack.toml")).unwrap(), output)
}

fn from_list(contents: &str) -> (Value, Output) {
    import("r.txt", contents, "")
}

fn from_project(dependencies: &str, rest: &str) -> (Value, Output) {
    import(
        "pyproject.toml",
        &format!("[project]\nname = 'me'\ndependencies = [{dependencies}]\n{rest}"),
        "",
    )
}

#[test]
fn several_options_can_share_a_line() {
    let (written, output) = from_list("-i https://a.example/simple --trusted-host a.example");
    assert_eq!(written["index"][0]["url"], "https://a.example/simple");
    output.says("`--trusted-host` was left out");
    let (written, _) = from_list("--pre --extra-index-url=https://a.example/simple");
    assert_eq!(
        (
            &written["resolve"]["prerelease"],
            &written["index"][0]["url"]
        ),
        (&json!("allow"), &json!("https://a.example/simple"))
    );
    let (written, _) = from_list("--no-index --find-links 'my wheels'");
    assert_eq!(
        written["index"],
        json!([{ "name": "index-1", "url": "my wheels", "flat": true, "default": true }])
    );
    let (written, _) = from_list(&format!("torch==2.1.0 -f {PYTORCH}/torch_stable.html"));
    assert_eq!(
        (
            &written["packages"]["torch"],
            &written["resolve"]["vendor-indexes"]
        ),
        (&json!("==2.1.0"), &json!(["pytorch"]))
    );
    for line in ["-i", "--pre torch", "-f 'open"] {
        Project::empty()
            .write("r.txt", line)
            .run("init --from r.txt")
            .exits(2)
            .says("r.txt:1");
    }
}

#[test]
fn a_cpu_index_for_torch_leaves_cuda_to_the_others() {
    let (written, _) = from_list(&format!(
        "--extra-index-url {PYTORCH}/cpu\ntorch\ntensorflow[and-cuda]"
    ));
    assert_eq!(
        (written["target"].get("cuda"), &written["packages"]["torch"]),
        (None, &json!({ "index": "index-1" }))
    );
    assert_eq!(
        written["packages"]["tensorflow"],
        json!({ "extras": ["and-cuda"] })
    );
}

#[test]
fn only_the_source_for_this_machine_counts() {
    let index = |name| format!("{{ name = '{name}', url = '{PYTORCH}/{name}', explicit = true }}");
    let indexes = format!(
        "[tool.uv]\nindex = [{}, {}]\n",
        index("cpu"),
        index("cu130")
    );
    let elsewhere = "{ index = 'cpu', marker = 'sys_platform != \"linux\"' }";
    let (written, _) = from_project(
        "'torch'",
        &format!("{indexes}sources.torch = [{elsewhere}]"),
    );
    assert_eq!(
        (
            written["target"].get("cuda"),
            written.get("index"),
            &written["packages"]["torch"]
        ),
        (None, None, &json!("*"))
    );
    let here = "{ index = 'cu130', marker = 'sys_platform == \"linux\"' }";
    let (written, output) = from_project(
        "'torch'",
        &format!("{indexes}sources.torch = [{elsewhere}, {here}]"),
    );
    assert_eq!(
        written["index"],
        json!([{ "name": "cu130", "url": format!("{PYTORCH}/cu130") }])
    );
    assert_eq!(written["packages"]["torch"], json!({ "index": "cu130" }));
    output.never_says("warning");
}

#[test]
fn an_override_for_no_machine_removes_the_dependency() {
    let index = Index::new(&[
        Wheel::new("app", "1").requires("bulky").requires("noisy"),
        Wheel::new("bulky", "1"),
    ]);
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    let settings = "[project]\ndependencies = ['app']\n[tool.uv]\nexclude-dependencies = ['noisy']\n\
        override-dependencies = ['bulky; sys_platform == \"never\"']";
    project
        .write("pyproject.toml", settings)
        .run("init --from pyproject.toml")
        .exits(0);
    assert_eq!(project.solve(), "app==1");
    project.run("check --deep").exits(0);
}

#[test]
fn an_override_or_a_constraint_keeps_its_address() {
    for key in ["override", "constraint"] {
        let address = "https://a.example/x-1-py3-none-any.whl";
        let (written, output) = from_project(
            "'app'",
            &format!("[tool.uv]\n{key}-dependencies = ['x @ {address}']"),
        );
        assert_eq!(
            (written["packages"].get("x"), &written["sources"]["x"]),
            (None, &json!({ "urls": [address] }))
        );
        output.never_says("warning");
    }
}

#[test]
fn what_no_preset_serves_keeps_its_index() {
    let (written, _) = from_list(&format!("--extra-index-url {PYTORCH}/cu101\ntorch"));
    assert_eq!(
        (
            written.get("resolve"),
            &written["packages"]["torch"]["index"]
        ),
        (None, &json!("index-1"))
    );
    let (written, output) =
        from_list("-f https://flashinfer.ai/whl/cu124/torch2.5\nflashinfer-python");
    assert_eq!(
        (written.get("resolve"), &written["index"][0]["flat"]),
        (None, &json!(true))
    );
    assert_eq!(written["index"][0]["search"], true);
    output.never_says("warning");
    let settings = format!(
        "[tool.uv]\nindex = [{{ name = 'cu', url = '{PYTORCH}/cu128' }}]\n\
         sources = {{ torch.index = 'cu', kernels.index = 'cu', deep.index = 'cu' }}"
    );
    let (written, output) = from_project("'torch', 'kernels'", &settings);
    assert_eq!(
        written["packages"],
        json!({ "torch": "*", "kernels": { "index": "cu" } })
    );
    assert_eq!(written["sources"], json!({ "deep": { "index": "cu" } }));
    output.never_says("warning");
}

#[test]
fn a_private_name_stays_on_its_private_index() {
    let url = "url = 'https://a.example/simple'";
    for settings in [
        format!("[[tool.poetry.source]]\nname = 'corp'\n{url}"),
        format!("[[tool.pdm.source]]\nname = 'pypi'\n{url}"),
        format!("[tool.uv.pip]\nindex-{url}"),
    ] {
        assert_eq!(
            from_project("'inhouse'", &settings).0["index"][0]["default"],
            true,
            "{settings}"
        );
    }
    for settings in [
        format!(
            "[tool.poetry]\ndependencies.inhouse.source = 'corp'\nsource = [{{ name = 'corp', {url}, priority = 'explicit' }}]"
        ),
        format!("[[tool.pdm.source]]\nname = 'corp'\n{url}\ninclude_packages = ['in*']"),
    ] {
        let (written, _) = from_project("'inhouse', 'six'", &settings);
        assert_eq!(
            written["packages"],
            json!({ "inhouse": { "index": "corp" }, "six": "*" }),
            "{settings}"
        );
    }
}

#[test]
fn a_cutoff_can_be_unquoted_or_a_span() {
    let cutoff = |written| from_project("", &format!("[tool.uv]\nexclude-newer = {written}"));
    assert_eq!(
        cutoff("2026-12-01").0["resolve"]["exclude-newer"],
        "2026-12-01"
    );
    assert_eq!(
        cutoff("2026-12-01T10:00:00Z").0["resolve"]["exclude-newer"],
        "2026-12-01T10:00:00Z"
    );
    assert_eq!(cutoff("'1 week'").0["resolve"]["exclude-newer"], "1 week");
}

#[test]
fn extras_and_groups_are_taken_in_when_asked_for_with_what_they_include() {
    let settings = "[project]\nname = 'me'\ndependencies = ['a']\n\
        optional-dependencies = { all = ['me[GPU]'], gpu = ['b'], docs = ['c'] }\n\
        [dependency-groups]\ntest = ['d']\ndev = [{ include-group = 'test' }, { include-group = 'dev' }]";
    let (written, output) = import("pyproject.toml", settings, "--extra all --group dev");
    assert_eq!(written["packages"], json!({ "a": "*", "b": "*", "d": "*" }));
    output
        .says("extra `docs` was left out")
        .never_says("`test`");
    let project = Project::empty();
    project
        .write("pyproject.toml", settings)
        .run("init --from pyproject.toml --group docs")
        .exits(2)
        .says("it has dev, test");
}

#[test]
fn a_member_has_its_workspaces_sources_and_uv_toml() {
    let project = Project::empty();
    let shared = "[tool.uv]\nworkspace.members = ['libs/*']\n\
        index = [{ name = 'corp', url = 'https://a.example/simple', explicit = true }]\n\
        sources = { mine.path = 'libs/mine', inhouse.index = 'corp' }";
    let own = "[project]\ndependencies = ['mine', 'inhouse', 'more']\n[tool.uv]\nsources.more.index = 'corp'";
    project
        .write("pyproject.toml", shared)
        .write("libs/a/pyproject.toml", own)
        .write("uv.toml", "exclude-newer = '2026-01-01'");
    project
        .run("init --from libs/a/pyproject.toml")
        .exits(0)
        .never_says("warning");
    let written: Value = toml::from_str(&project.read("stack.toml")).unwrap();
    assert_eq!(
        written["packages"],
        json!({ "mine": { "path": "libs/mine" }, "inhouse": { "index": "corp" }, "more": { "index": "corp" } })
    );
    assert_eq!(written["resolve"]["exclude-newer"], "2026-01-01");
}

#[test]
fn what_poetry_adds_to_a_dependency_is_not_lost_in_silence() {
    let (written, output) = from_project(
        "'mine', 'six'",
        "[tool.poetry.dependencies]\nmine.git = 'x'\nsix = '<1.16'",
    );
    assert_eq!(written["packages"], json!({ "six": "*" }));
    output
        .says("`mine` was left out")
        .says("adds to `six` was left out");
}
