//! The folders of `src` are layers. Each uses only those before it, and no two files import each other.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use syn::visit::{self, Visit};

const LAYERS: [&str; 14] = [
    "base", "model", "extract", "stack", "check", "solve", "repair", "formats", "sources",
    "report", "console", "ops", "api", "cli",
];
const WITH_IO: [&str; 5] = ["sources", "console", "ops", "api", "cli"];
const IO: [&str; 6] = [
    "std::fs",
    "std::net",
    "std::process",
    "std::env::var",
    "std::env::var_os",
    "reqwest",
];
/// These layers are given their knowledge. Their tests may use the built-in one.
const GIVEN_KNOWLEDGE: [&str; 4] = ["stack", "check", "solve", "repair"];

type Segments = Vec<String>;

/// What one file imports, re-exports and mentions, apart from its tests.
#[derive(Default)]
struct File {
    bindings: BTreeMap<String, Segments>,
    used: Vec<Segments>,
}

impl File {
    fn bind(&mut self, tree: &syn::UseTree, mut path: Segments, is_import: bool) {
        let name = match tree {
            syn::UseTree::Path(step) => {
                return self.bind(
                    &step.tree,
                    [path, vec![step.ident.to_string()]].concat(),
                    is_import,
                );
            }
            syn::UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|item| self.bind(item, path.clone(), is_import));
            }
            syn::UseTree::Glob(_) => panic!("{path:?}: a glob hides what is imported"),
            syn::UseTree::Name(leaf) => (&leaf.ident, None),
            syn::UseTree::Rename(leaf) => (&leaf.ident, Some(leaf.rename.to_string())),
        };
        path.extend((name.0 != "self").then(|| name.0.to_string()));
        self.used.extend(is_import.then(|| path.clone()));
        self.bindings
            .insert(name.1.unwrap_or(path.last().unwrap().clone()), path);
    }
}

impl Visit<'_> for File {
    fn visit_item_mod(&mut self, module: &syn::ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        self.bind(
            &item.tree,
            Vec::new(),
            matches!(item.vis, syn::Visibility::Inherited),
        );
    }

    fn visit_visibility(&mut self, _: &syn::Visibility) {}

    fn visit_path(&mut self, path: &syn::Path) {
        let segments: Segments = path
            .segments
            .iter()
            .map(|segment| segment.ident.to_string())
            .collect();
        // One word in lower case is most likely a variable.
        if segments.len() > 1 || segments[0].starts_with(char::is_uppercase) {
            self.used.push(segments);
        }
        visit::visit_path(self, path);
    }
}

/// Each file by its module's path.
fn read_files() -> BTreeMap<Segments, File> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut files = BTreeMap::new();
    for path in glob::glob(&format!(
        "{}/**/*.rs",
        glob::Pattern::escape(root.to_str().unwrap())
    ))
    .unwrap()
    .flatten()
    {
        let relative = path.strip_prefix(&root).unwrap().with_extension("");
        let module: Segments = relative
            .iter()
            .map(|part| part.to_str().unwrap().to_owned())
            .filter(|part| part != "mod")
            .collect();
        if !module.contains(&"tests".to_owned())
            && !["lib", "main", "fuzzing", "test_support"].contains(&module[0].as_str())
        {
            let mut file = File::default();
            file.visit_file(&syn::parse_file(&std::fs::read_to_string(&path).unwrap()).unwrap());
            files.insert(module, file);
        }
    }
    files
}

/// The file that defines what `path` names in `module`, through any re-exports.
fn definer(
    files: &BTreeMap<Segments, File>,
    module: &[String],
    path: &[String],
    is_start: bool,
) -> Option<Segments> {
    let Some((first, rest)) = path.split_first() else {
        return Some(module.to_vec());
    };
    let child = [module, std::slice::from_ref(first)].concat();
    match (
        first.as_str(),
        files.get(module).and_then(|file| file.bindings.get(first)),
    ) {
        ("crate", _) => definer(files, &[], rest, false),
        ("super", _) => definer(files, &module[..module.len() - 1], rest, false),
        (_, Some(bound))
            if bound.len() > 1
                && (rest.is_empty() || !files.contains_key(&child))
                && path != bound =>
        {
            definer(files, module, &[bound, rest].concat(), true)
        }
        _ if files.contains_key(&child) => definer(files, &child, rest, false),
        _ => (!is_start).then(|| module.to_vec()),
    }
}

fn imports(files: &BTreeMap<Segments, File>) -> BTreeMap<&Segments, BTreeSet<Segments>> {
    let of = |module: &Segments, file: &File| {
        file.used
            .iter()
            .filter_map(|path| definer(files, module, path, true))
            .filter(|other| other != module)
            .collect()
    };
    files
        .iter()
        .map(|(module, file)| (module, of(module, file)))
        .collect()
}

#[test]
fn each_layer_uses_only_those_before_it() {
    let files = read_files();
    let layer = |module: &Segments| {
        LAYERS
            .iter()
            .position(|name| *name == module[0])
            .unwrap_or_else(|| panic!("{module:?} is in no layer"))
    };
    let imports = imports(&files);
    assert!(
        imports.values().map(BTreeSet::len).sum::<usize>() > 3 * files.len(),
        "too few imports were found"
    );
    for (module, others) in imports {
        others
            .iter()
            .for_each(|other| assert!(layer(other) <= layer(module), "{module:?} uses {other:?}"));
    }
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    let files = read_files();
    let mut left = imports(&files);
    // Whatever is on no circle goes, from either end.
    while let Some(&free) = left.keys().find(|module| {
        left[*module].iter().all(|other| !left.contains_key(other))
            || left.values().all(|others| !others.contains(**module))
    }) {
        left.remove(free);
    }
    assert!(
        left.is_empty(),
        "these are on circles: {:?}",
        left.keys()
            .map(|module| module.join("/"))
            .collect::<Vec<_>>()
    );
}

#[test]
fn the_inner_layers_do_no_io_and_are_given_their_knowledge() {
    for (module, file) in read_files() {
        for path in file.used.iter().map(|path| path.join("::")) {
            let is_io = IO
                .iter()
                .any(|start| path == *start || path.starts_with(&format!("{start}::")));
            assert!(
                !is_io || WITH_IO.contains(&module[0].as_str()),
                "{module:?} uses {path}"
            );
            let is_built_in = [
                "knowledge::projects",
                "knowledge::system",
                "Knowledge::built_in",
            ]
            .iter()
            .any(|end| path.ends_with(end));
            assert!(
                !is_built_in || !GIVEN_KNOWLEDGE.contains(&module[0].as_str()),
                "{module:?} uses {path}"
            );
        }
    }
}

/// `cli` names the types of its flags, and starts the terminal. All else goes through `ops`.
#[test]
fn the_command_line_only_passes_flags_on() {
    let allowed = ["base", "model", "formats", "console", "ops", "cli"];
    for (module, others) in imports(&read_files()) {
        if module[0] == "cli" {
            let stray = others
                .iter()
                .find(|other| !allowed.contains(&other[0].as_str()));
            assert_eq!(stray, None, "{module:?}");
        }
    }
}
