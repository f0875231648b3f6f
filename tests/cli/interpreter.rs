//! The walk over imports against the real interpreter, on generated packages.

use fastrand::Rng;

use crate::support::fixtures::python;
use crate::support::{Index, Project, Wheel};

const RELEASES: usize = 4;

/// Ways in which `lib/__init__.py` has NAME, each with whether the files show it for certain.
const DEFINITIONS: [(&str, bool); 9] = [
    ("class NAME: pass", true),
    ("NAME = type('NAME', (), {})", true),
    ("from .parts import NAME", true),
    ("from .parts import *", true),
    (
        "import sys\nif sys.version_info >= (3,):\n    class NAME: pass",
        true,
    ),
    (
        "try:\n    from nowhere import NAME\nexcept ImportError:\n    class NAME: pass",
        true,
    ),
    ("globals()['NAME'.strip()] = int", false),
    (
        "import sys\nsetattr(sys.modules[__name__], ''.join('NAME'), int)",
        false,
    ),
    (
        "def make():\n    global NAME\n    NAME = int\nmake()",
        false,
    ),
];

/// Ways to use it. Under the first, an import fails without it, and under the others it never does.
const NEEDS: [&str; 11] = [
    "from lib import NAME",
    "from lib import NAME as other",
    "import lib\nclass Own(lib.NAME): pass",
    "import lib as alias\ndef run(kind=alias.NAME): pass",
    "import lib\ndef run(kind: lib.NAME): pass",
    "import lib\nclass Own:\n    kinds = [lib.NAME]",
    "import lib\ndef setup():\n    return lib.NAME\nsetup()",
    "import importlib\nimportlib.import_module('lib').NAME",
    "import sys\nif sys.platform == 'linux':\n    from lib import NAME",
    "from .flags import OFF\nif not OFF:\n    from lib import NAME",
    "try:\n    from lib import NAME\nexcept ImportError as cause:\n    raise RuntimeError('old') from cause",
];
const MENTIONS: [&str; 10] = [
    "try:\n    from lib import NAME\nexcept ImportError:\n    pass",
    "import contextlib\nwith contextlib.suppress(ImportError):\n    from lib import NAME",
    "from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from lib import NAME",
    "import sys\nif sys.version_info < (3, 6):\n    from lib import NAME",
    "from .flags import OFF\nif OFF:\n    from lib import NAME",
    "import lib\nif hasattr(lib, 'NAME'):\n    lib.NAME",
    "import lib\ndef never_called():\n    return lib.NAME",
    "from __future__ import annotations\nimport lib\ndef run(kind: lib.NAME): pass",
    "import lib\nkind = getattr(lib, 'NAME', None)",
    "import lib\nif __name__ == '__main__':\n    lib.NAME",
];

/// A name that the first `releases` of the library have.
struct Name {
    text: String,
    definition: usize,
    releases: usize,
}

fn library(version: usize, names: &[Name]) -> Wheel {
    let present = || names.iter().filter(|name| version <= name.releases);
    let define = |name: &Name| DEFINITIONS[name.definition].0.replace("NAME", &name.text) + "\n";
    let parts = present()
        .filter(|name| define(name).contains(".parts"))
        .map(|name| format!("class {}: pass\n", name.text));
    python(
        "lib",
        &version.to_string(),
        &present().map(define).collect::<String>(),
    )
    .file("lib/parts.py", parts.collect::<String>())
}

fn application(random: &mut Rng, names: &[Name]) -> Wheel {
    let imports: String = (0..names.len())
        .map(|at| format!("from . import part{at}\n"))
        .collect();
    let app = python("app", "1", &imports)
        .requires("lib")
        .file("app/flags.py", "OFF = False");
    names.iter().enumerate().fold(app, |app, (at, name)| {
        let uses = if random.bool() {
            &NEEDS[..]
        } else {
            &MENTIONS[..]
        };
        app.file(
            &format!("app/part{at}.py"),
            uses[random.usize(..uses.len())].replace("NAME", &name.text),
        )
    })
}

#[test]
fn the_lock_is_the_newest_release_that_really_imports() {
    let seeds = std::env::var("IMPORT_SEEDS").map_or(60, |seeds| seeds.parse().unwrap());
    let mut held_back = 0;
    for seed in 0..seeds {
        let mut random = Rng::with_seed(seed);
        let kinds = if seed % 3 == 0 { DEFINITIONS.len() } else { 6 };
        let name = |at| Name {
            text: format!("Name{at}"),
            definition: random.usize(..kinds),
            releases: random.usize(1..=RELEASES),
        };
        let names: Vec<Name> = (0..3).map(name).collect();
        let app = application(&mut random, &names);
        let libraries: Vec<Wheel> = (1..=RELEASES)
            .map(|version| library(version, &names))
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
        let newest = libraries.iter().rposition(imports).unwrap() + 1;
        let locked: usize = project
            .solve()
            .rsplit("==")
            .next()
            .unwrap()
            .parse()
            .unwrap();
        assert!(
            locked >= newest,
            "seed {seed}: a false alarm, since lib {newest} imports"
        );
        assert!(
            locked == newest || names.iter().any(|name| !DEFINITIONS[name.definition].1),
            "seed {seed}: a miss"
        );
        held_back += u64::from(locked < RELEASES);
    }
    assert!(held_back > seeds / 4);
}
