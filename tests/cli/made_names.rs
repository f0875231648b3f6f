//! Names that a module makes as it runs, or on demand. The real interpreter says which release must be locked.

use crate::support::fixtures::python;
use crate::support::{Index, Project, Wheel};

const HELPERS: &str = "
import functools
def deprecating(module, table):
    @functools.cache
    def hook(name):
        if name in table:
            message, value = table[name]
            if value is None:
                raise AttributeError(message)
            return value
        raise AttributeError(f'{module} has no {name}')
    return hook
def redirect(name, moved):
    if place := moved.get(name):
        return place
    raise AttributeError(name)
def forwarding(table):
    def hook(name):
        if name in table:
            return table[name]
        return int
    return hook
";

fn library(version: &str, code: &str) -> Wheel {
    let helpers = python(
        "lib",
        version,
        &format!("from .helpers import deprecating, forwarding, redirect\n{code}"),
    );
    helpers
        .file("lib/helpers.py", HELPERS)
        .file("lib/api.py", "__all__ = ['Kept']\nKept = 1")
}

fn assert_locks(releases: &[&str], newest_that_imports: usize) {
    assert_locks_for(
        python("app", "1", "from lib import Name"),
        releases,
        newest_that_imports,
    );
}

/// Each text is the code of one release.
fn assert_locks_for(app: Wheel, releases: &[&str], newest_that_imports: usize) {
    let app = app.requires("lib");
    let libraries: Vec<Wheel> = releases
        .iter()
        .zip(1..)
        .map(|(code, at)| library(&at.to_string(), code))
        .collect();
    let index = Index::new(libraries.iter().chain([&app]));
    let project = Project::new(&index, "app = '*'");
    let imports = |library: &Wheel| {
        let path = [library, &app].map(|wheel| {
            wheel
                .write_into(&project.path("home"))
                .display()
                .to_string()
        });
        project
            .shell(&format!(
                "PYTHONPATH={} python -S -c 'import app'",
                path.join(":")
            ))
            .code
            == Some(0)
    };
    assert_eq!(
        libraries.iter().rposition(imports),
        Some(newest_that_imports - 1),
        "{releases:?}"
    );
    assert_eq!(
        project.solve(),
        format!("app==1 lib=={newest_that_imports}"),
        "{releases:?}"
    );
}

#[test]
fn a_table_of_deprecations_serves_a_name_until_it_marks_it_as_gone() {
    let with = |entry| format!("_table = {{{entry}}}\n__getattr__ = deprecating(__name__, _table)");
    let [served, gone, forgotten] = [
        "'Name': ('old', int)",
        "'Name': ('gone', None)",
        "'Other': ('', int)",
    ]
    .map(with);
    assert_locks(&["Name = 1", &served, &gone], 2);
    assert_locks(&["Name = 1", &served, &gone, &forgotten], 2);
    assert_locks(&["Name = 1", &forgotten], 1);
}

#[test]
fn a_hook_is_followed_into_its_helper_and_its_table() {
    let with = |names| {
        format!(
            "_MOVED = {{it: 'io' for it in ({names})}}\ndef __getattr__(name):\n return redirect(name, moved=_MOVED)"
        )
    };
    assert_locks(
        &["Name = 1", &with("'Name', 'Other'"), &with("'Other',")],
        2,
    );
    let by_key = "_T = {'Other': 1}\ndef __getattr__(name):\n try: return _T[name]\n except KeyError: raise AttributeError";
    assert_locks(&["Name = 1", by_key], 1);
}

#[test]
fn a_hook_that_may_serve_the_name_moves_nothing() {
    for hook in [
        "__getattr__ = forwarding({'Other': 1})",
        "_T = {'Other': 1}\ndef __getattr__(name):\n try: return _T[name]\n except KeyError: return int",
        "_T = {'Other': ('', None)}\n_T['Na' + 'me'] = ('', int)\n__getattr__ = deprecating(__name__, _T)",
        "__getattr__ = deprecating(__name__, {'Other': ('', None)})\n__getattr__ = forwarding({})",
    ] {
        assert_locks(&["Name = 1", hook], 2);
    }
}

#[test]
fn a_loop_that_fills_the_namespace_binds_the_names_that_it_goes_through() {
    let over = |names| format!("from . import api\nfor name in {names}:\n globals()[name] = int");
    let listed = over("('Name', 'Other')");
    assert_locks(&[&listed, &over("['Other']")], 1);
    assert_locks(&[&listed, &over("api.__all__")], 1);
    assert_locks(&[&listed, &over("'Name Other'.split()")], 2);
    assert_locks(
        &[
            &listed,
            "for name in ['name']:\n name = name.title()\n globals()[name] = int",
        ],
        2,
    );
}

#[test]
fn a_package_that_walks_its_subpackages_needs_what_they_need() {
    let loader = "from pkgutil import walk_packages\ndef load(path):\n    for found in walk_packages(path, 'app.'):\n        pass";
    let app = python("app", "1", "from .loader import load\nload(__path__)")
        .file("app/loader.py", loader)
        .file("app/nets/__init__.py", "")
        .file("app/nets/deep/__init__.py", "import lib\nlib.Name")
        .file("app/data/unreached/__init__.py", "import lib\nlib.Other")
        .file("app/plain.py", "import lib\nlib.Other");
    assert_locks_for(app, &["Name = Other = 1", "Name = 1", ""], 2);
}
