//! `init` on the files that old repositories have, and the Python that their pins take.

use serde_json::{Value, json};

use crate::support::fixtures::{plain, python};
use crate::support::{Index, Output, Project, Wheel, sdist, tools};

fn init(index: &Index, files: &[(&str, &str)], flags: &str) -> (Value, Output) {
    let project = Project::empty().env("UV_DEFAULT_INDEX", &index.url());
    for (name, text) in files {
        project.write(name, text);
    }
    let output = project
        .run(&format!("init --from {} {flags}", files[0].0))
        .exits(0);
    assert!(!project.path("ran").exists());
    (toml::from_str(&project.read("stack.toml")).unwrap(), output)
}

fn for_python(minor: u8, name: &str, version: &str) -> Wheel {
    plain(name, version).tag(&format!("cp3{minor}-none-any"))
}

#[test]
fn a_setup_script_is_read_however_it_spells_its_list_and_is_never_run() {
    let index = Index::new([]);
    for script in [
        "setup(name='me', install_requires=['numpy>=1', \"six\"])",
        "BASE = ['numpy>=1']\nMORE = ('six',)\nsetuptools.setup(install_requires=BASE + [*MORE])",
        "wanted = []\nwanted.append('numpy>=1')\nwanted += ['six']\nif __name__ == '__main__':\n    setup(install_requires=wanted)",
        "setup(install_requires=\'\'\'\n  numpy>=1\n  six\n\'\'\')",
        "about = {'name': 'me', 'install_requires': ['numpy>=1', 'six']}\nsetup(**about)",
        "with open('README.txt') as f: text = f.read()\nwith open(join(here, 'needs.txt')) as g: lines = g.read().split()\n\
         setup(install_requires=[it for it in lines if it], long_description=text)",
        "def read(name): return open(name).readlines()\nsetup(install_requires=read('needs.txt'))",
        "\u{feff}setup(\r\n\tinstall_requires=['numpy>=1', 'six'])\r\n",
    ] {
        let script = format!("{script}\nopen('ran', 'w')");
        let (written, output) = init(
            &index,
            &[("setup.py", &script), ("needs.txt", "numpy>=1\nsix")],
            "",
        );
        assert_eq!(
            written["packages"],
            json!({ "numpy": ">=1", "six": "*" }),
            "{script}"
        );
        output.never_says("warning");
    }
}

#[test]
fn what_only_a_run_could_tell_is_named_by_its_line() {
    let script = "wanted = ['six']\nif has_gpu():\n    wanted.append('cupy')\nsetup(install_requires=wanted + more())";
    let (written, output) = init(&Index::new([]), &[("setup.py", script)], "");
    assert_eq!(written["packages"], json!({ "six": "*" }));
    output
        .says("setup.py:3 may add was left out")
        .says("setup.py:4 may add was left out");
}

#[test]
fn both_of_setuptools_files_count_with_their_extras() {
    let files = [
        (
            "setup.cfg",
            "[metadata]\nname = me\n[options]\ninstall_requires =\n  six\n  pywin32; os_name == 'nt'\n\
                       [options.extras_require]\ndocs = sphinx\n",
        ),
        (
            "setup.py",
            "setup(extras_require={'plots': ['seaborn'], ':python_version<\"3\"': ['futures']})",
        ),
    ];
    let (written, output) = init(&Index::new([]), &files, "--extra plots");
    assert_eq!(written["packages"], json!({ "six": "*", "seaborn": "*" }));
    output.says("extra `docs` was left out");
}

#[test]
fn a_conda_environment_gives_its_python_and_what_the_index_has() {
    let wheels = [
        plain("torch", "1.7.0"),
        plain("numpy", "1.19.2"),
        plain("tqdm", "4"),
        plain("cairo", "1.14.12"),
        plain("certifi", "2020.6"),
    ];
    let file = "name: old\nchannels: [pytorch]\ndependencies:\n  - python=3.8.5\n  - pip=20.3\n  - cudatoolkit=10.2\n  \
                - pytorch::pytorch=1.7.0=py3.8_cuda10.2_0\n  - numpy=1.19\n  - tqdm >=4\n  - cairo=1.14.12=h8948797_3\n  \
                - certifi=2019.1.1=py38_0\n  - pip:\n    - einops==0.3.0\n    - -r more.txt\n";
    let (written, output) = init(
        &Index::new(&wheels),
        &[("environment.yml", file), ("more.txt", "six")],
        "",
    );
    assert_eq!(written["target"]["python"], "3.8");
    assert_eq!(
        written["packages"],
        json!({ "torch": "==1.7.0", "numpy": "==1.19.*", "tqdm": ">=4", "einops": "==0.3.0", "six": "*" })
    );
    output
        .says("what is no Python package was left out: cudatoolkit, cairo")
        .says("was left out: certifi==2019.1.1");
}

#[test]
fn the_python_is_one_for_which_the_pins_have_wheels_unless_one_is_named() {
    let wheels = [
        for_python(7, "torch", "1.4"),
        for_python(8, "torch", "1.4"),
        for_python(7, "scipy", "1.1"),
        plain("torch", "2"),
    ];
    let index = Index::new(&wheels);
    let files = [("requirements.txt", "torch==1.4\nscipy<1.2")];
    let (written, output) = init(&index, &files, "");
    assert_eq!(written["target"]["python"], "3.7");
    output
        .says("the target has Python 3.7, since")
        .says("has no wheel of torch==1.4, scipy<1.2");
    assert_eq!(
        init(&index, &files, "--python 3.12").0["target"]["python"],
        "3.12"
    );
    assert_eq!(
        init(&index, &[files[0], (".python-version", "3.9")], "").0["target"]["python"],
        "3.9"
    );
    let (written, _) = init(&index, &[("requirements.txt", "torch<3")], "");
    assert_eq!(written["target"]["python"], tools::python_series());
    let script = "setup(install_requires=['torch==1.4'], python_requires='!=3.8.*')";
    assert_eq!(
        init(&index, &[("setup.py", script)], "").0["target"]["python"],
        "3.7"
    );
}

#[test]
fn a_refusal_names_the_python_that_would_mend_it() {
    let legacy = python("legacy", "1", "from collections import Mapping");
    let index = Index::new(&[for_python(8, "torch", "1.4"), legacy]);
    Project::new(&index, "torch = '==1.4'")
        .run("lock")
        .exits(1)
        .says("hint: use Python 3.8, which was verified to solve");
    Project::new(&index, "legacy = '*'")
        .run("lock")
        .exits(1)
        .says("hint: use Python 3.9,");
    Project::new(&index, "torch = '==1.5'")
        .run("lock")
        .exits(1)
        .never_says("use Python");
}

#[test]
fn a_release_that_has_wheels_only_for_older_pythons_is_still_asked_what_it_has() {
    let index = Index::new(&[
        python("topics", "1", "size = 1"),
        python("topics", "2", "size = 1").tag("cp38-none-any"),
        python("topics", "3", ""),
    ]);
    let about = "Metadata-Version: 2.2\nName: topics\nVersion: 2\n";
    let archive = sdist("topics-2", &[("PKG-INFO", about)]);
    index.publish_file("topics", "topics-2.tar.gz", archive, json!({}));
    let project = Project::new(&index, "topics = '>=2'");
    project.write("main.py", "from topics import size");
    project
        .run("lock")
        .exits(1)
        .says("it was removed after topics 2")
        .says("use Python 3.8");
}

#[test]
fn an_old_python_has_its_own_library() {
    let index = Index::new(&[python("parsing", "1", "import sre_constants")]);
    let project = Project::new(&index, "parsing = '*'");
    project.replace("stack.toml", tools::python_series(), "3.6");
    assert_eq!(project.solve(), "parsing==1");
}

#[test]
fn sklearn_is_given_the_name_that_installs() {
    let (written, output) = init(&Index::new([]), &[("requirements.txt", "sklearn")], "");
    assert_eq!(written["packages"], json!({ "scikit-learn": "*" }));
    output.says("`sklearn` no longer installs");
}
