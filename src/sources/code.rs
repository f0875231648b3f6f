//! A wheel's Python facts, read as they are asked for, and cached as one entry for the wheel.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, Weak};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::cache::{Bucket, Cache};
use crate::base::error::{Error, Result};
use crate::base::sync::{Memo, Pool, locked};
use crate::base::{limits, text};
use crate::extract::python;
use crate::extract::sdist::PythonFiles;
use crate::extract::wheel::{Sources, Wheel};
use crate::link::imports::Code;
use crate::model::facts::{InstalledFile, WheelFacts};
use crate::model::python::Declaration;
use crate::model::python::{Marks, Module, Statement};

type Read = Result<Arc<Module>, String>;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    /// Each is packed on its own, since a walk takes only some.
    modules: BTreeMap<String, ByteBuf>,
    /// With the size of the file in the wheel. Absent if it was not read.
    marks: BTreeMap<String, (u64, Option<Arc<Marks>>)>,
    scripts: Option<Vec<String>>,
    headers: BTreeMap<String, Arc<Vec<Declaration>>>,
    #[serde(skip)]
    has_news: bool,
}

/// What the wheels of one project on one server share. Most files stay the same from one release to the next.
#[derive(Default)]
pub struct KnownModules(Memo<(String, u32), Result<Read>>);

pub struct Origin {
    pub open: Box<dyn Fn() -> Result<Sources> + Send + Sync>,
    /// Its files, for telling which modules to read ahead.
    pub outline: Box<dyn Fn() -> Result<Arc<WheelFacts>> + Send + Sync>,
    /// With the wheel's key there.
    pub cache: Option<(Arc<Cache>, String)>,
    pub known: Arc<KnownModules>,
    pub ahead: Arc<Pool>,
}

pub struct WheelCode {
    origin: Origin,
    sources: OnceLock<Result<Sources>>,
    stored: OnceLock<Mutex<Stored>>,
    read_ahead: Mutex<std::collections::HashSet<String>>,
    itself: Weak<Self>,
}

impl WheelCode {
    pub fn new(origin: Origin) -> Arc<Self> {
        Arc::new_cyclic(|itself| Self {
            origin,
            sources: OnceLock::new(),
            stored: OnceLock::new(),
            read_ahead: Mutex::default(),
            itself: itself.clone(),
        })
    }

    /// For a wheel that is open already. Nothing is cached.
    pub fn of(wheel: Arc<Wheel>) -> Arc<Self> {
        let outline = Arc::new(wheel.outline());
        Self::new(Origin {
            open: Box::new(move || Ok(Sources::new(wheel.clone()))),
            outline: Box::new(move || Ok(outline.clone())),
            cache: None,
            known: Arc::default(),
            ahead: Arc::new(Pool::new(4)),
        })
    }

    pub fn save(&self) {
        if let Some(((cache, key), stored)) = self.origin.cache.as_ref().zip(self.stored.get()) {
            let mut stored = locked(stored);
            if std::mem::take(&mut stored.has_news) {
                cache.put(Bucket::Python, key, &*stored);
            }
        }
    }

    fn stored(&self) -> std::sync::MutexGuard<'_, Stored> {
        let load =
            || self.origin.cache.as_ref().and_then(|(cache, key)| cache.get(Bucket::Python, key)).unwrap_or_default();
        locked(self.stored.get_or_init(|| Mutex::new(load())))
    }

    fn keep(&self, change: impl FnOnce(&mut Stored)) {
        let mut stored = self.stored();
        change(&mut stored);
        stored.has_news = true;
    }

    fn sources(&self) -> Result<&Sources> {
        self.sources.get_or_init(&self.origin.open).as_ref().map_err(Clone::clone)
    }

    fn parse(&self, path: &str) -> Result<Read> {
        let sources = self.sources()?;
        let entry = sources.entry(path).ok_or_else(|| Error::network(format!("its wheel no longer holds {path}")))?;
        Ok(if entry.size > limits::PYTHON_BYTES {
            Err(python::too_large())
        } else {
            python::read(&sources.contents(entry)?).map(Arc::new)
        })
    }

    /// The walk takes one module at a time, and each may cost a round trip.
    fn fetch_ahead(&self, path: &str, module: &Module) {
        let Ok(outline) = (self.origin.outline)() else { return };
        for file in imported_paths(path, module).iter().filter_map(|path| outline.file(path)) {
            if locked(&self.read_ahead).insert(file.path.clone()) {
                let (code, file) = (self.itself.clone(), InstalledFile { path: file.path.clone(), crc32: file.crc32 });
                self.origin.ahead.spawn(move || drop(code.upgrade().map(|code| code.module(&file, true))));
            }
        }
    }
}

impl Code for WheelCode {
    fn module(&self, file: &InstalledFile, will_run: bool) -> Result<Read> {
        let packed = self.stored().modules.get(&file.path).cloned();
        let unpack = || packed.as_ref().and_then(|packed| postcard::from_bytes(packed).ok());
        let read = self
            .origin
            .known
            .0
            .get(&(file.path.clone(), file.crc32), || unpack().map_or_else(|| self.parse(&file.path), Ok))?;
        if packed.is_none() {
            let packed = postcard::to_stdvec(&read).unwrap_or_default();
            self.keep(|stored| drop(stored.modules.insert(file.path.clone(), packed.into())));
            read.iter().filter(|_| will_run).for_each(|module| self.fetch_ahead(&file.path, module));
        }
        Ok(read)
    }

    fn marks(&self, path: &str, budget: u64) -> Result<Option<Arc<Marks>>> {
        match self.stored().marks.get(path) {
            Some((size, _)) if *size > budget => return Ok(None),
            Some((_, Some(marks))) => return Ok(Some(marks.clone())),
            _ => {}
        }
        let sources = self.sources()?;
        let size = sources.entry(path).map_or(u64::MAX, |entry| entry.compressed_size);
        let scan =
            || sources.wheel.with_library(path, |image| python::marks(image, text::file_name(path))).map(Arc::new);
        let marks = (size <= budget).then(scan).transpose()?;
        self.keep(|stored| drop(stored.marks.insert(path.to_owned(), (size, marks.clone()))));
        Ok(marks)
    }

    fn declarations(&self, path: &str) -> Result<Arc<Vec<Declaration>>> {
        if let Some(known) = self.stored().headers.get(path) {
            return Ok(known.clone());
        }
        let wheel = &self.sources()?.wheel;
        let entry =
            wheel.entries().iter().find(|entry| entry.name.ends_with(path) && entry.size <= limits::PYTHON_BYTES);
        let text = entry.map(|entry| wheel.contents(entry, limits::PYTHON_BYTES)).transpose()?.unwrap_or_default();
        let found = Arc::new(python::declarations(path, &text));
        self.keep(|stored| drop(stored.headers.insert(path.to_owned(), found.clone())));
        Ok(found)
    }

    fn scripts(&self) -> Result<Vec<String>> {
        if let Some(known) = self.stored().scripts.clone() {
            return Ok(known);
        }
        let wheel = &self.sources()?.wheel;
        let entry = wheel
            .entries()
            .iter()
            .find(|entry| entry.name.ends_with(".dist-info/entry_points.txt") && entry.name.matches('/').count() == 1);
        let listed = entry.map(|entry| wheel.contents(entry, limits::METADATA_BYTES)).transpose()?.unwrap_or_default();
        let scripts = python::script_modules(&String::from_utf8_lossy(&listed));
        self.keep(|stored| stored.scripts = Some(scripts.clone()));
        Ok(scripts)
    }
}

/// For a wheel whose Python files are all empty.
pub struct NoCode;

impl Code for NoCode {
    fn module(&self, _: &InstalledFile, _: bool) -> Result<Read> {
        Ok(Ok(Arc::default()))
    }
}

/// Where the modules could lie that the one at `path` imports at its top level.
fn imported_paths(path: &str, module: &Module) -> Vec<String> {
    let mut stems = Vec::new();
    for (_, statement) in &module.body {
        match statement {
            Statement::Import { module, .. } => stems.push(module.replace('.', "/")),
            Statement::From { level, module, names } => {
                let folder = if *level == 0 { "" } else { (0..*level).fold(path, |path, _| text::folder(path)) };
                let stem = format!("{folder}/{}", module.replace('.', "/")).trim_matches('/').to_owned();
                stems.extend(names.iter().map(|(name, _)| format!("{stem}/{name}")));
                stems.push(stem);
            }
            _ => {}
        }
    }
    stems.iter().rev().flat_map(|stem| [format!("{stem}.py"), format!("{stem}/__init__.py")]).collect()
}

/// The modules that a source archive copies.
#[derive(Serialize, Deserialize)]
pub struct SourceCode {
    by_path: BTreeMap<String, Read>,
    builds_more: bool,
}

impl SourceCode {
    pub fn of(PythonFiles { texts, builds_more }: PythonFiles) -> Self {
        let read = texts.into_iter().map(|(path, text)| (path, python::read(text.as_bytes()).map(Arc::new)));
        Self { by_path: read.collect(), builds_more }
    }

    pub fn outline(&self) -> WheelFacts {
        WheelFacts {
            files: self.by_path.keys().map(|path| InstalledFile { path: path.clone(), crc32: 0 }).collect(),
            ..WheelFacts::default()
        }
    }
}

impl Code for SourceCode {
    fn module(&self, file: &InstalledFile, _: bool) -> Result<Read> {
        Ok(self.by_path.get(&file.path).cloned().unwrap_or_else(|| Ok(Arc::default())))
    }

    fn builds_more(&self) -> bool {
        self.builds_more
    }
}
