//! A walk takes one module at a time, and each may cost a round trip. These threads fetch what it will take next.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, Weak};

use crate::base::error::Result;
use crate::base::sync::{Pool, locked};
use crate::base::text;
use crate::model::facts::{InstalledFile, WheelFacts};
use crate::model::python::{Block, Module, Statement};

/// Which of a module's imports to follow.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Follow {
    /// Those that are sure to run.
    Imports,
    /// Those of `*`, where a search for a name goes.
    Stars,
}

pub trait Reader: Send + Sync {
    fn files(&self) -> Result<Arc<WheelFacts>>;
    /// Reads a module in the background, and follows it.
    fn read_ahead(&self, file: &InstalledFile, follow: Follow);
}

pub struct ReadAhead {
    pub pool: Pool,
    /// The wheels of the stack that is likely to be walked, by their top-level names.
    stack: Mutex<HashMap<String, Vec<Weak<dyn Reader>>>>,
}

impl ReadAhead {
    pub fn new(threads: usize) -> Arc<Self> {
        Arc::new(Self {
            pool: Pool::new(threads),
            stack: Mutex::default(),
        })
    }

    /// `starts` are the modules that a walk over these wheels will begin with.
    pub fn begin<R: Reader + 'static>(
        &self,
        wheels: &[(Arc<R>, Arc<WheelFacts>)],
        starts: &[String],
    ) {
        let mut stack = HashMap::<_, Vec<Weak<dyn Reader>>>::new();
        for (wheel, facts) in wheels {
            for files in facts
                .files
                .chunk_by(|a, b| top_name(&a.path) == top_name(&b.path))
            {
                stack
                    .entry(top_name(&files[0].path).to_owned())
                    .or_default()
                    .push(Arc::<R>::downgrade(wheel));
            }
        }
        *locked(&self.stack) = stack;
        self.read(
            None,
            starts
                .iter()
                .map(|module| module.replace('.', "/"))
                .collect(),
            Follow::Imports,
        );
    }

    pub(super) fn follow(&self, wheel: &dyn Reader, path: &str, module: &Module, follow: Follow) {
        let mut stems = BTreeSet::new();
        add_imported(&module.body, path, follow, &mut stems);
        self.read(Some((wheel, top_name(path))), stems, follow);
    }

    /// `stems` are paths without their ending. `own` is the wheel that names them, with its top-level name.
    fn read(&self, own: Option<(&dyn Reader, &str)>, stems: BTreeSet<String>, follow: Follow) {
        let stems = Vec::from_iter(stems);
        for stems in stems.chunk_by(|a, b| top_name(a) == top_name(b)) {
            let top = top_name(&stems[0]);
            match own {
                Some((wheel, own_top)) if own_top == top => read_from(wheel, stems, follow),
                _ if follow == Follow::Stars => {}
                _ => {
                    let wheels = locked(&self.stack).get(top).cloned().unwrap_or_default();
                    wheels
                        .iter()
                        .filter_map(Weak::upgrade)
                        .for_each(|wheel| read_from(&*wheel, stems, follow));
                }
            }
        }
    }
}

fn read_from(wheel: &dyn Reader, stems: &[String], follow: Follow) {
    let Ok(facts) = wheel.files() else { return };
    for stem in stems {
        // An import runs the packages that its module lies in.
        let outer = stem
            .match_indices('/')
            .map(|(end, _)| &stem[..end])
            .filter(|_| follow == Follow::Imports);
        let packages = outer
            .chain([stem.as_str()])
            .map(|folder| format!("{folder}/__init__.py"));
        let paths = packages.chain([format!("{stem}.py")]);
        paths
            .filter_map(|path| facts.file(&path))
            .for_each(|file| wheel.read_ahead(file, follow));
    }
}

fn top_name(path: &str) -> &str {
    path.split(['/', '.']).next().unwrap_or_default()
}

fn add_imported(block: &Block, path: &str, follow: Follow, stems: &mut BTreeSet<String>) {
    for (_, statement) in block {
        match (statement, follow) {
            (Statement::Import { module, .. }, Follow::Imports) => {
                stems.insert(module.replace('.', "/"));
            }
            (
                Statement::From {
                    level,
                    module,
                    names,
                },
                _,
            ) if follow == Follow::Imports || names.iter().any(|(name, _)| name == "*") => {
                let folder = if *level == 0 {
                    ""
                } else {
                    (0..*level).fold(path, |path, _| text::folder(path))
                };
                let stem = format!("{folder}/{}", module.replace('.', "/"))
                    .trim_matches('/')
                    .to_owned();
                stems.extend(names.iter().map(|(name, _)| format!("{stem}/{name}")));
                stems.insert(stem);
            }
            (Statement::TypeChecking(typed), Follow::Stars) => {
                add_imported(typed, path, follow, stems)
            }
            _ => {}
        }
    }
}
