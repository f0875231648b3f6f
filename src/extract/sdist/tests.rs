use super::*;
use crate::model::knowledge::projects;

const OLD: (&str, &str) = ("PKG-INFO", "Metadata-Version: 1.1\nName: a\nVersion: 1\n");

fn read(files: &[(&str, &str)]) -> (Option<Origin>, String, String) {
    let files = files
        .iter()
        .map(|(path, text)| ((*path).to_owned(), (*text).to_owned()))
        .collect();
    let metadata = describe(
        &files,
        (&"a".parse().unwrap(), &Version::new([1])),
        projects(),
    );
    let source = metadata.source.unwrap();
    (
        source.origin,
        text::join(&metadata.requires, " | "),
        text::join(&source.build_requires, " | "),
    )
}

#[test]
fn an_egg_info_tells_markers_and_extras_and_without_a_list_none() {
    let list = "six>=1\n\n[:os_name == \"nt\"]\ncolorama\n\n[gpu]\ntorch\n[Old_Gpu:os_name=='posix']\ncupy\n";
    let (origin, requires, _) = read(&[OLD, ("src/a.egg-info/requires.txt", list)]);
    assert_eq!(origin, Some(Origin::EggInfo));
    assert_eq!(
        requires,
        "six>=1 | colorama; os_name == 'nt' | torch; extra == 'gpu' | cupy; os_name == 'posix' and extra == 'old-gpu'"
    );
    assert_eq!(
        read(&[OLD, ("a.egg-info/PKG-INFO", "")]).0,
        Some(Origin::EggInfo)
    );
    assert_eq!(
        read(&[OLD, ("a.egg-info/requires.txt", "not a requirement")]).0,
        None
    );
    assert!(!is_in_egg_info(
        "vendor/b.egg-info/requires.txt",
        &"a".parse().unwrap()
    ));
}

#[test]
fn a_setup_cfg_counts_unless_code_or_another_file_has_a_say() {
    let settings = "[options]\ninstall_requires =\n  six  # why\n\n  enum34; python_version<'3'\n[options.extras_require]\ngpu = torch; cupy\n";
    let (origin, requires, _) = read(&[OLD, ("setup.cfg", settings), ("setup.py", "setup()")]);
    assert_eq!(origin, Some(Origin::SetupCfg));
    assert_eq!(
        requires,
        "six | enum34; python_full_version < '3' | torch; extra == 'gpu' | cupy; extra == 'gpu'"
    );
    for (settings, code) in [
        (settings, "setup(install_requires=more())"),
        (settings, "setup(**more())"),
        (settings, "from helper import setup\nsetup()"),
        (settings, "import helper\nhelper.setup()"),
        (
            "[options]\ninstall_requires = file: requirements.txt",
            "setup()",
        ),
        ("[egg_info]\ntag_build =", "setup()"),
    ] {
        assert_eq!(
            read(&[OLD, ("setup.cfg", settings), ("setup.py", code)]).0,
            None,
            "{settings} {code}"
        );
    }
    for pyproject in [
        "tool.setuptools.dynamic.dependencies.file = 'r.txt'",
        "build-system.build-backend = 'other'",
    ] {
        assert_ne!(
            read(&[OLD, ("setup.cfg", settings), ("pyproject.toml", pyproject)]).0,
            Some(Origin::SetupCfg),
            "{pyproject}"
        );
    }
    assert_eq!(
        read(&[OLD, ("setup.cfg", "[options]\ninstall-requires = six")]).1,
        "six"
    );
}

#[test]
fn an_old_pkg_info_counts_if_it_lists_dependencies_or_is_not_from_setuptools() {
    let listing = (
        "PKG-INFO",
        "Metadata-Version: 2.1\nName: a\nVersion: 1\nRequires-Dist: six\n",
    );
    let poetry = (
        "pyproject.toml",
        "[build-system]\nrequires = ['poetry-core']",
    );
    assert_eq!(
        read(&[listing, poetry]),
        (Some(Origin::PkgInfo), "six".into(), "poetry-core".into())
    );
    assert_eq!(read(&[OLD, poetry]).0, Some(Origin::PkgInfo));
    assert_eq!(read(&[OLD, poetry, ("setup.py", "")]).0, None);
}

#[test]
fn a_build_needs_what_setup_py_asks_for_and_the_frameworks_that_it_imports() {
    let code = "import os\nfrom torch.utils import cpp_extension\nsetup(setup_requires=[\n 'psutil',  # for 'jobs'\n \"ninja>=1\"])";
    assert_eq!(
        read(&[OLD, ("setup.py", code)]).2,
        "setuptools>=40.8.0 | wheel | psutil | ninja>=1 | torch"
    );
}

#[test]
fn a_script_for_distutils_alone_has_no_dependencies() {
    let origin = |code: &str| {
        read(&[
            OLD,
            (
                "setup.py",
                &format!("from distutils.core import setup\n{code}"),
            ),
        ])
        .0
    };
    assert_eq!(origin("setup(name='a')"), Some(Origin::SetupPy));
    for code in [
        "setup(install_requires=['six'])",
        "setup(**more)",
        "import setuptools\nsetup()",
    ] {
        assert_eq!(origin(code), None, "{code}");
    }
}

#[test]
fn a_long_name_is_read_whole_in_either_tar_format() {
    let long = format!("app/{}.py", "module".repeat(20));
    for is_pax in [false, true] {
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
            Vec::new(),
            flate2::Compression::fast(),
        ));
        for (path, text) in [
            ("app.egg-info/top_level.txt", "app"),
            (long.as_str(), "x = 1"),
        ] {
            let (path, mut header) = (format!("app-1/{path}"), tar::Header::new_gnu());
            header.set_size(text.len() as u64);
            if is_pax {
                archive
                    .append_pax_extensions([("path", path.as_bytes())])
                    .unwrap();
            }
            archive
                .append_data(
                    &mut header,
                    if is_pax { "cut" } else { &path },
                    text.as_bytes(),
                )
                .unwrap();
        }
        let packed = bytes::Bytes::from(archive.into_inner().unwrap().finish().unwrap());
        let files = python_files(Arc::new(packed), "app-1.tar.gz")
            .unwrap()
            .unwrap();
        assert_eq!(Vec::from_iter(files.texts.keys()), [&long]);
    }
}
