//! Small programs against two releases of a library. The interpreter says whether the newer one runs them.

use serde_json::json;

use crate::support::fixtures::python;
use crate::support::{Index, Project, Wheel};

/// The source of `lib` 1 and `lib` 2, of a package `kit` that needs `lib`, and of the user's `main.py`.
///
/// A line `--- name.py` in a package's source starts another file of it.
#[derive(Clone, Copy)]
struct Program<'a> {
    old: &'a str,
    new: &'a str,
    kit: &'a str,
    main: &'a str,
}

fn package(name: &str, version: &str, source: &str) -> Wheel {
    let mut parts = source.split("\n--- ");
    let mut wheel = python(name, version, parts.next().unwrap());
    for part in parts {
        let (file, code) = part.split_once('\n').unwrap_or((part, ""));
        wheel = wheel.file(&format!("{name}/{file}"), code);
    }
    wheel
}

impl Program<'_> {
    fn breaks(self) {
        self.judge(false);
    }

    fn runs(self) {
        self.judge(true);
    }

    fn judge(self, runs_with_new: bool) {
        let old = package("lib", "1", self.old);
        let new = package("lib", "2", self.new);
        let kit = package("kit", "1", self.kit).requires("lib");
        let index = Index::new([]);
        for (wheel, year) in [(&old, 2023), (&kit, 2024), (&new, 2025)] {
            let time = format!("{year}-01-01T00:00:00Z");
            index.publish_with(wheel, json!({ "upload-time": time }));
        }
        let project = Project::new(&index, "kit = '*'\nlib = '*'");
        project.write("main.py", self.main);
        let runs_with = |lib: &Wheel| {
            let [lib, kit] = [lib, &kit].map(|it| it.write_into(&project.path("home")));
            let path = format!("{}:{}", lib.display(), kit.display());
            project
                .shell(&format!("PYTHONPATH={path} python -S main.py"))
                .code
                == Some(0)
        };
        let case = format!("{}\n----\n{}\n----\n{}", self.new, self.kit, self.main);
        assert!(runs_with(&old), "it never ran:\n{case}");
        assert_eq!(runs_with(&new), runs_with_new, "the interpreter:\n{case}");
        let locked = if runs_with_new { 2 } else { 1 };
        assert_eq!(project.solve(), format!("kit==1 lib=={locked}"), "\n{case}");
    }
}

fn change<'a>(old: &'a str, new: &'a str, main: &'a str) -> Program<'a> {
    Program {
        old,
        new,
        kit: "",
        main,
    }
}

/// `lib.area` is gone, and `kit` is what may use it.
fn through<'a>(kit: &'a str, main: &'a str) -> Program<'a> {
    Program {
        old: "def area(): pass",
        new: "def integral(): pass",
        kit,
        main,
    }
}

#[test]
fn a_name_counts_in_the_scope_that_has_it() {
    for new in [
        "def area(): pass\ndel area",
        "def outer():\n    def area(): pass",
        "class Shape:\n    def area(self): pass",
        "squares = [area for area in range(3)]",
        "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    def area(): pass",
    ] {
        change("def area(): pass", new, "from lib import area").breaks();
    }
    for new in [
        "for area in range(3): pass",
        "if (area := 1): pass",
        "import io\nwith io.StringIO() as area: pass",
        "(area, _), _ = (1, 2), 3",
    ] {
        change("def area(): pass", new, "from lib import area").runs();
    }
    for main in [
        "import lib\ndef size(lib): return lib.area\n",
        "import lib\nfrom types import SimpleNamespace\nlib = SimpleNamespace(area=1)\nlib.area",
    ] {
        through("", main).runs();
    }
}

#[test]
fn a_handler_guards_only_what_it_catches() {
    for (body, handler, is_guarded) in [
        ("from lib import area", "ImportError", true),
        ("from lib import area", "ModuleNotFoundError", false),
        ("from lib import area", "(KeyError, OSError)", false),
        ("lib.area()", "AttributeError", true),
        ("lib.area()", "ImportError", false),
        ("lib.area()", "Exception", true),
    ] {
        let code = format!("import lib\ntry:\n    {body}\nexcept {handler}:\n    pass");
        through(&code, "import kit").judge(is_guarded);
        through("", &code).judge(is_guarded);
    }
}

#[test]
fn a_star_import_passes_names_from_one_wheel_through_another() {
    through("from lib import *", "from kit import area").breaks();
    through("", "from lib import *\narea()").breaks();
    through(
        "from lib import *\ndef area(): pass",
        "from kit import area",
    )
    .runs();
    let unlisted = "__all__ = ['other']\ndef area(): pass\nother = 1";
    change("def area(): pass", unlisted, "from lib import *\narea()").breaks();
}

#[test]
fn a_name_that_is_made_at_run_time_is_not_missing() {
    for new in [
        "globals().update(area=1)",
        "def __getattr__(name): return 1",
        "from ._aliases import add\nadd({'area': 1})\n--- _aliases.py\nimport sys\n\
         def add(names): sys._getframe(1).f_globals.update(names)",
    ] {
        change("def area(): pass", new, "import lib\nlib.area").runs();
    }
}

#[test]
fn a_module_that_makes_a_few_listed_names_still_lacks_the_others() {
    let new = "for kind in ['wide', 'narrow']:\n    try:\n        globals()[kind] = 1\n    except KeyError:\n        pass";
    let old = "def area(): pass\nwide = 1";
    change(old, new, "import lib\nlib.area").breaks();
    change(old, new, "import lib\nlib.wide").runs();
}

#[test]
fn what_a_lazy_module_shows_to_type_checkers_alone_is_not_loaded() {
    let new = "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from ._typed import Shape\n\
               def __getattr__(name):\n    if name == 'Shape': return int\n    raise AttributeError(name)\n\
               --- _typed.py\nfrom typing import TYPE_CHECKING\nassert TYPE_CHECKING\nclass Shape: pass";
    change("class Shape: pass", new, "from lib import Shape").runs();
}

#[test]
fn a_branch_that_binds_what_the_user_takes_has_run() {
    let kit = "import traceback\nif len(traceback.extract_stack()) > 1:\n    from .tools import measure\n\
               --- tools.py\nfrom lib import area\ndef measure(): pass";
    through(kit, "import kit\nkit.measure()").breaks();
}

#[test]
fn a_call_must_fit_its_function() {
    let old = "def fetch(url, proxies=None): pass";
    for (new, call, fits) in [
        ("url, proxy=None", "'', proxies=1", false),
        ("url, proxy=None", "''", true),
        ("url, proxy=None", "'', 1", true),
        ("url, **options", "'', proxies=1", true),
        ("url, *, proxies=None", "'', 1", false),
        ("url, /, proxies=None", "url=''", false),
        ("url, timeout, proxies=None", "''", false),
        ("url, timeout, proxies=None", "*['', 1]", true),
    ] {
        let main = format!("import lib\nlib.fetch({call})");
        change(old, &format!("def fetch({new}): pass"), &main).judge(fits);
    }
}

#[test]
fn a_decorator_is_seen_through_only_if_it_passes_its_arguments_on() {
    let old = "def fetch(proxies=None): pass";
    let main = "import lib\nlib.fetch(proxies=1)";
    for (wrapper, fits) in [
        ("return function(*args, **kwargs)", false),
        (
            "kwargs.pop('proxies', None); return function(*args, **kwargs)",
            true,
        ),
    ] {
        let new = format!(
            "import functools\ndef wrap(function):\n    @functools.wraps(function)\n    \
             def wrapper(*args, **kwargs):\n        {wrapper}\n    return wrapper\n@wrap\ndef fetch(): pass"
        );
        change(old, &new, main).judge(fits);
    }
}

#[test]
fn a_class_must_have_the_members_that_are_used() {
    let table = "class Base:\n    def append(self): pass\nclass Table(Base): pass\nFrame = Table";
    let main = "import lib\nlib.Frame().append()";
    change(table, &table.replace("append", "concat"), main).breaks();
    change(table, "class Frame:\n    def append(self): pass", main).runs();
    let assigned = "class Frame:\n    def __init__(self): self.append = list";
    change(table, assigned, main).runs();
    let delegating = "class Frame:\n    def __getattr__(self, name): return getattr([], 'copy')";
    change(table, delegating, main).runs();
    let with_properties = "class Frame: pass\ndef option(name): setattr(Frame, name, property(id))";
    change(table, with_properties, main).breaks();

    let filters = "import enum\nclass Filter(enum.Enum):\n    SMOOTH = 1\n    SHARP = 2";
    let new = filters.replace("SMOOTH", "LANCZOS");
    change(filters, &new, "from lib import Filter\nFilter.SMOOTH").breaks();
    change(filters, &new, "from lib import Filter\nFilter.SHARP.value").runs();

    let options = "from dataclasses import dataclass\n@dataclass\nclass Base:\n    strategy: str = ''\n\
                   @dataclass\nclass Options(Base):\n    beams: int = 1";
    let new = options.replace("strategy", "plan");
    change(options, &new, "import lib\nlib.Options(strategy='')").breaks();
    change(options, &new, "import lib\nlib.Options(beams=2)").runs();
}

#[test]
fn a_subclass_must_fit_its_base() {
    let old = "class Base:\n    def show(self): return self.label()\n    def label(self): pass";
    let new =
        "class Base:\n    def show(self): return self.label(1)\n    def label(self, width): pass";
    for (parameters, fits) in [("self", false), ("self, *args", true)] {
        let main = format!(
            "import lib\nclass Own(lib.Base):\n    def label({parameters}): pass\nOwn().show()"
        );
        change(old, new, &main).judge(fits);
    }
    let plain = "import abc\nclass Base(abc.ABC): pass";
    let demanding =
        "import abc\nclass Base(abc.ABC):\n    @abc.abstractmethod\n    def close(self): pass";
    change(
        plain,
        demanding,
        "import lib\nclass Own(lib.Base): pass\nOwn()",
    )
    .breaks();
    let closing = "import lib\nclass Own(lib.Base):\n    def close(self): pass\nOwn()";
    change(plain, demanding, closing).runs();
}

#[test]
fn only_what_the_program_reaches_in_a_library_moves_a_version() {
    let kit = "import copy, lib\ndef used(): return helper()\ndef helper(): return lib.area()\ndef other(): pass\n\
               def late():\n    from lib import area\n\
               def choose(exact=False):\n    if exact: lib.area()\n\
               class Plot:\n    def save(self):\n        self = copy.deepcopy(self)\n        self.draw()\n    \
               def draw(self): lib.area()\n    def title(self): pass";
    for call in ["used()", "late()", "choose(exact=True)", "Plot().save()"] {
        through(kit, &format!("import kit\nkit.{call}")).breaks();
    }
    for call in ["other()", "choose()", "Plot().title()"] {
        through(kit, &format!("import kit\nkit.{call}")).runs();
    }
}

#[test]
fn keywords_are_followed_through_a_library() {
    let program = |main| Program {
        old: "class Client:\n    def __init__(self, proxies=None): pass",
        new: "class Client:\n    def __init__(self, proxy=None): pass",
        kit: "import lib\nclass Api(lib.Client):\n    def __init__(self, **options): super().__init__(**options)\n\
              def connect(): return Api(proxies=None)",
        main,
    };
    program("import kit\nkit.connect()").breaks();
    program("import kit\nkit.Api()").runs();
}

#[test]
fn code_that_asks_what_is_installed_holds_nothing_back() {
    for main in [
        "import lib\nif hasattr(lib, 'area'):\n    lib.area()",
        "import lib\n(lib.integral if hasattr(lib, 'integral') else lib.area)()",
        "import lib\ndef before(): lib.area()\nif not hasattr(lib, 'integral'):\n    before()",
    ] {
        through("", main).runs();
    }
}

#[test]
fn a_method_that_its_module_replaces_is_not_held_to_its_first_signature() {
    let old =
        "class Reader:\n    def __init__(self, model=None): pass\n    def read(self, size=1): pass";
    let new = "class Reader:\n    def __init__(self): pass\n    def read(self): pass\n    \
               def Init(self, model=None): pass\n    def Read(self, size=1): pass\n\
               setattr(Reader, '__init__', Reader.Init)\nReader.read = Reader.Read";
    change(old, new, "import lib\nlib.Reader(model=1).read(size=2)").runs();
}

#[test]
fn a_lazy_module_may_serve_a_family_of_names_by_their_ending() {
    let old = "class BertFast: pass\nclass Scorer: pass";
    let new = "import sys, typing\nfrom .lazy import Lazy\nif typing.TYPE_CHECKING:\n    from .models import Bert\n\
               else:\n    sys.modules[__name__] = Lazy(__name__)\n--- models.py\nclass Bert: pass\n\
               --- lazy.py\nimport types\nclass Lazy(types.ModuleType):\n    def __getattr__(self, name):\n        \
               if name.endswith('Fast'): return int\n        raise AttributeError(name)";
    change(old, new, "from lib import BertFast").runs();
    change(old, new, "from lib import Scorer").breaks();
}

#[test]
fn a_package_may_fill_one_of_its_modules_from_another() {
    let old = "def length(): pass\n--- types.py\nclass Vector: pass";
    let new = "from . import builtins\n--- types.py\n\
               \n--- registry.py\nimport lib\ndef add(key): setattr(lib, key, list)\
               \n--- builtins.py\nfrom .registry import add\nadd('length')";
    change(old, new, "import lib\nlib.length()").runs();
    change(old, new, "from lib.types import Vector").breaks();
}

#[test]
fn a_stand_in_that_only_a_function_can_name_ends_the_search() {
    let new = "import sys\ndef swap(other): sys.modules[__name__] = other\n\
               def __getattr__(name): return int";
    change("class Area: pass", new, "import lib\nlib.Area()").runs();
}

#[test]
fn a_helper_that_is_given_a_class_may_add_methods_to_it() {
    let old = "class Reader:\n    def load(self): pass";
    let helper = "class Reader:\n    def Load(self): pass\n\
                  def lower(it):\n    for key in ['Load']: setattr(it, key.lower(), getattr(it, key))";
    let main = "import lib\nlib.Reader().load()";
    change(old, &format!("{helper}\nlower(Reader)"), main).runs();
    change(old, helper, main).breaks();
    let decorator = "def member(it): setattr(Reader, it.__name__, it)\nclass Reader: pass\n\
                     @member\ndef load(reader): pass";
    change(old, decorator, main).runs();
}

#[test]
fn an_object_may_be_of_a_subclass_that_has_the_member() {
    let old = "class Matrix:\n    def dense(self): pass\nclass Rows(Matrix): pass";
    let moved = "class Matrix: pass\nclass Rows(Matrix):\n    def dense(self): pass";
    let annotated = "import lib\ndef show(it: lib.Matrix): it.dense()\nshow(eval('lib.Rows()'))";
    change(old, moved, annotated).runs();
    change(
        old,
        "class Matrix: pass\nclass Rows(Matrix): pass",
        annotated,
    )
    .breaks();
    let own = "import lib\nclass Base(lib.Matrix):\n    def show(self): self.dense()\n\
               class Mine(Base):\n    def dense(self): pass\nMine().show()";
    change(old, "class Matrix: pass", own).runs();
}

#[test]
fn a_stub_stands_for_a_submodule_that_other_code_makes() {
    let old = "from . import audio\n--- audio/__init__.py\nfrom . import fifo\n--- audio/fifo.py\nSIZE = 1";
    let new = "from . import audio\nimport types\nvars(audio).update(fifo=types.SimpleNamespace(SIZE=1))\n\
               --- audio/__init__.py\n\n--- audio/fifo.pyi\nSIZE: int";
    change(old, new, "import lib\nlib.audio.fifo.SIZE").runs();
}

#[test]
fn a_helper_that_is_given_a_modules_name_may_serve_the_names_that_come_with_it() {
    let old = "class App: pass\nclass Task: pass";
    let new = "from . import local\nold = local.recreate(__name__, ['App'])\n--- local.py\nimport sys\n\
               def recreate(name, served): vars(sys.modules[name]).update(dict.fromkeys(served, int))";
    change(old, new, "from lib import App").runs();
    change(old, new, "from lib import Task").breaks();
}

#[test]
fn a_star_leaves_out_a_decorated_function_that_its_module_only_imports() {
    let new = "from .solve import *\n--- solve.py\nfrom .base import triu\n__all__ = ['run']\nrun = 1\n\
               --- base.py\ndef mark(it): return it\n@mark\ndef triu(): pass";
    change("def triu(): pass", new, "from lib import triu").breaks();
}

#[test]
fn a_name_that_a_package_sets_on_itself_mends_no_other() {
    let main = "import kit, lib\nlib.area";
    let sets = "for name in ['area']: setattr(target, name, 1)";
    let own =
        format!("from .shapes import Shape as target\n{sets}\n--- shapes.py\nclass Shape: pass");
    through(&own, main).breaks();
    through(&format!("import lib as target\n{sets}"), main).runs();
}

#[test]
fn a_flag_may_remember_what_is_installed() {
    let main = "import lib\nclass Meter:\n    def __init__(self): self.is_on = False\n    def start(self):\n        \
                if not hasattr(lib, 'area'): return\n        self.is_on = True\n    def stop(self):\n        \
                if self.is_on: lib.area()\nmeter = Meter()\nmeter.start()\nmeter.stop()";
    through("", main).runs();
}

#[test]
fn a_hook_is_tried_though_its_maker_has_been_deleted() {
    let lib = |value| {
        format!(
            "from ._old import hook as _hook\n_table = {{'area': ('gone', {value})}}\n__getattr__ = _hook(_table)\ndel _hook\n\
             --- _old.py\nimport functools\ndef hook(table):\n    @functools.cache\n    def serve(name):\n        \
             if name in table:\n            message, value = table[name]\n            \
             if value is None: raise AttributeError(message)\n            return value\n        \
             raise AttributeError(name)\n    return serve"
        )
    };
    change(&lib("int"), &lib("None"), "import lib\nlib.area").breaks();
    change(&lib("int"), &lib("float"), "import lib\nlib.area").runs();
}

#[test]
fn a_hook_that_a_helper_in_the_same_file_makes_serves_what_is_declared() {
    let lib = |name| {
        format!(
            "import importlib, typing\ndef _attach(table):\n    def serve(name):\n        if name in table:\n            \
             return getattr(importlib.import_module(table[name]), name)\n        raise AttributeError(name)\n    \
             return serve, lambda: list(table)\n__getattr__, __dir__ = _attach({{'{name}': 'lib.files'}})\n\
             if typing.TYPE_CHECKING:\n    from .files import {name}\n--- files.py\ndef {name}(): pass"
        )
    };
    change(&lib("fetch"), &lib("download"), "from lib import fetch").breaks();
    change(&lib("fetch"), &lib("fetch"), "from lib import fetch").runs();
}
