//! What users read: refusals, `matrix`, `why` and `tree`.

use insta::assert_snapshot;
use serde_json::json;

use crate::support::fixtures::*;
use crate::support::{Index, Library, Project, Wheel};

/// The refusal of an extension built against `before`, beside a torch that has `after`.
fn refusal(
    before: impl Fn(Library) -> Library,
    uses: impl Fn(Library) -> Library,
    after: impl Fn(Library) -> Library,
) -> String {
    let (old, new) = (
        before(Library::new("libc10.so")),
        after(Library::new("libc10.so")),
    );
    let user = extension("kernels", "1.0", |module| uses(module.links(&old)));
    let index = Index::new(&[torch_with("2.9.1", &old), torch_with("2.10.0", &new), user]);
    Project::new(&index, "kernels = '*'\ntorch = '2.10.0'")
        .run("lock")
        .exits(1)
        .stderr
}

fn renamed(old: &str, new: &str) -> String {
    refusal(
        |library| library.defines(old),
        |module| module.imports(old),
        |library| library.defines(new),
    )
}

#[test]
fn a_changed_parameter() {
    let index = broken_pair();
    assert_snapshot!(
        Project::new(&index, "torch = '2.10.0'\nsgl-kernel = '0.3.21'")
            .run("lock")
            .exits(1)
            .stderr
    );
}

#[test]
fn another_string_abi() {
    let header = |abi: u8| {
        format!(
            "#define _GLIBCXX_USE_CXX11_ABI {abi}\n#include <string>\nnamespace torch {{ void parse(const std::string &); }}"
        )
    };
    let defines = |abi| {
        move |library: Library| {
            library
                .code(&header(abi))
                .code("void torch::parse(const std::string &) {}")
        }
    };
    assert_snapshot!(refusal(
        defines(0),
        |module| module.code(&header(0)).code("auto use = torch::parse;"),
        defines(1)
    ));
}

#[test]
fn a_removed_function() {
    assert_snapshot!(renamed("_ZN2at6Tensor4goneEv", "_ZN2at6Tensor5otherEv"));
}

#[test]
fn a_rust_function() {
    assert_snapshot!(renamed(
        "_ZN9tokenizer6encode17h0123456789abcdefE",
        "_ZN9tokenizer6encode17hfedcba9876543210E"
    ));
}

#[test]
fn another_symbol_version() {
    let defines = |version| move |library: Library| library.defines_versioned(version, "launch");
    assert_snapshot!(refusal(
        defines("V1"),
        |module| module.imports("launch"),
        defines("V2")
    ));
}

#[test]
fn a_function_that_is_too_new() {
    let added = "_ZN2at6Tensor5addedEv";
    let user = extension("kernels", "1.0", |module| {
        module.needs("libc10_cuda.so").imports(added)
    });
    let index = Index::new(&[
        torch("2.9.1", OLD),
        torch_with("2.10.0", &c10(OLD).defines(added)),
        user,
    ]);
    assert_snapshot!(
        Project::new(&index, "kernels = '*'\ntorch = '2.9.1'")
            .run("lock")
            .exits(1)
            .stderr
    );
}

#[test]
fn another_cuda_major() {
    let audio = |version, major: u32| {
        extension("audio", version, |module| {
            module.needs(&format!("libcudart.so.{major}"))
        })
    };
    let torch = torch_with("2.9.1", &c10(OLD).needs("libcudart.so.12"));
    let index = Index::new(&[
        torch,
        audio("2.9.1", 12),
        audio("2.11.0", 13),
        cuda_runtime("12.8"),
        cuda_runtime("13.0"),
    ]);
    assert_snapshot!(
        Project::new(&index, "")
            .manifest("cuda = '12'", "torch = '2.9.1'\naudio = '2.11.0'")
            .run("lock")
            .exits(1)
            .stderr
    );
}

#[test]
fn conflicting_metadata() {
    let wheels = [
        Wheel::new("a", "1").requires("c<2"),
        Wheel::new("b", "1").requires("c>=2"),
    ];
    let index = Index::new(
        wheels
            .iter()
            .chain(&[Wheel::new("c", "1"), Wheel::new("c", "2")]),
    );
    assert_snapshot!(
        Project::new(&index, "a = '*'\nb = '*'")
            .run("lock")
            .exits(1)
            .stderr
    );
}

#[test]
fn sixty_four_refused_releases_take_few_lines() {
    let index = Index::new(&[torch("2.10.0", NEW)]);
    for patch in 0..64 {
        let module = Library::new("common_ops.abi3.so")
            .needs("libc10_cuda.so")
            .imports(&format!("_ZN3c102f{}Ev", patch / 8));
        index.publish(
            &Wheel::new("sgl-kernel", &format!("0.3.{patch}")).library("sgl_kernel", &module),
        );
    }
    let refusal = Project::new(&index, "torch = '*'\nsgl-kernel = '*'")
        .run("lock")
        .exits(1)
        .stderr;
    assert!(refusal.lines().count() < 25);
    assert_snapshot!(refusal);
}

fn history() -> Index {
    let index = broken_pair();
    let more = [
        torch("2.8.0", OLD),
        torch("2.9.0", OLD),
        kernel("0.3.20", OLD),
        kernel("0.4.0", NEW).requires("torch==2.9.1"),
    ];
    more.iter().for_each(|wheel| index.publish(wheel));
    index
}

#[test]
fn a_matrix_folds_ranges_and_marks_where_metadata_disagrees() {
    let index = history();
    let project = Project::new(&index, "");
    assert_snapshot!(
        "matrix_text",
        project.run("matrix sgl-kernel torch").exits(0).stdout
    );
    assert_snapshot!(
        "matrix_markdown",
        project
            .run("matrix sgl-kernel torch --markdown")
            .exits(0)
            .stdout
    );
    let cells = project
        .run("matrix sgl-kernel==0.4.0 torch>=2.9.1 --json")
        .exits(0)
        .json()["cells"]
        .clone();
    let told = |at: usize| json!([cells[at]["b"], cells[at]["verdict"], cells[at]["declared"]]);
    assert_eq!(
        [told(0), told(1)],
        [
            json!(["2.10.0", "links", false]),
            json!(["2.9.1", "fails", true])
        ]
    );
}

#[test]
fn each_cell_speaks_of_its_own_releases() {
    let index = history();
    let matrix = Project::new(&index, "")
        .run("matrix sgl-kernel torch --json")
        .exits(0)
        .json();
    for cell in matrix["cells"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|cell| cell["verdict"] == "fails")
    {
        let finding = &cell["findings"][0];
        let lacker = format!("torch {} lacks", cell["b"].as_str().unwrap());
        assert!(
            finding["version"] == cell["a"]
                && finding["message"].as_str().unwrap().ends_with(&lacker),
            "{cell}"
        );
    }
}

#[test]
fn a_matrix_needs_no_manifest_and_fails_if_nothing_links() {
    let index = history();
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    project.run("matrix sgl-kernel<0.4 torch==2.10.0").exits(1);
    project
        .run("matrix sgl-kernel torch --python 3.12 --platform x86_64-manylinux_2_5")
        .exits(2)
        .says("no wheel");
    project
        .run("matrix torch torch")
        .exits(2)
        .says("both requirements");
}

#[test]
fn the_page_is_self_contained_and_a_wheels_text_stays_text() {
    let index = history();
    index.publish(
        &Wheel::new("sgl-kernel", "9")
            .library("\"><script>x", &ops("ops.abi3.so", "long").needs("<img>")),
    );
    let page = Project::new(&index, "")
        .run("matrix sgl-kernel torch --html")
        .exits(0);
    page.says("&lt;script&gt;")
        .says("<td class=\"links\"")
        .never_says("<script")
        .never_says("<img")
        .never_says("://");
}

#[test]
fn why_tells_who_needs_a_package_and_what_holds_it_back() {
    let index = broken_pair();
    let project = Project::new(&index, PAIR);
    project.solve();
    assert_snapshot!(project.run("why torch").exits(0).stdout);
    let named = project.run("why torch==2.10.0 --json").exits(1).json();
    assert_eq!(
        named["alternative"]["findings"][0]["symbol"]["cause"],
        "parameter-type"
    );
    index.publish(&torch("2.9.2", OLD));
    project
        .run("why torch==2.9.2")
        .exits(0)
        .says("would link too");
    project
        .run("why sgl-kernel")
        .exits(0)
        .says("newest release");
    project
        .run("why torhc")
        .exits(2)
        .says("did you mean `torch`");
}

#[test]
fn a_tree_shows_declared_and_link_dependencies() {
    let index = broken_pair();
    index.publish(
        &Wheel::new("server", "1")
            .requires("sgl-kernel")
            .requires("torch")
            .requires("click"),
    );
    index.publish(&Wheel::new("click", "8"));
    let project = Project::new(&index, "server = '*'");
    project.solve();
    let forms = ["", "--links", "--format dot", "--format mermaid"];
    assert_snapshot!(
        forms
            .map(|flags| project.run(&format!("tree {flags}")).exits(0).stdout)
            .join("\n")
    );
    let link = json!({ "from": "sgl-kernel", "to": "torch", "declared": null, "links": true });
    assert_eq!(
        project.run("tree --links --json").exits(0).json()["edges"],
        json!([link])
    );
}

#[test]
fn a_matrix_is_not_swayed_by_a_waiver_or_a_wheel_without_native_code() {
    let index = broken_pair();
    ["0.0.1", "0.3.21"]
        .into_iter()
        .for_each(|it| index.publish(&Wheel::new("sgl-kernel", it).tag("py3-none-any")));
    let project = Project::new(
        &index,
        "[[waiver]]\npackage = 'sgl-kernel'\nfiles = '*'\nreason = 'unused'",
    );
    project
        .run("matrix sgl-kernel torch==2.10.0")
        .exits(1)
        .says("c10_cuda_check_implementation");
    project
        .run("matrix sgl-kernel==0.0.1 torch==2.10.0")
        .exits(0);
}

#[test]
fn why_tells_what_else_would_have_to_move() {
    let index = Index::new(&[
        torch("2.9.1", OLD),
        torch("2.10.0", NEW),
        kernel("1", NEW),
        kernel("2", OLD),
    ]);
    let project = Project::new(&index, "torch = '*'\nsgl-kernel = '*'");
    project.solve();
    project
        .run("why sgl-kernel==1")
        .exits(0)
        .says("would link too, together with torch 2.10.0");
}
