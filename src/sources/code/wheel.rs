//! A wheel's Python facts, read as they are asked for, and cached as one entry for the wheel.

use std::collections::{BTreeMap, HashSet};
use std::sync::{Arc, Mutex, OnceLock, Weak};

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::ahead::{Follow, ReadAhead, Reader};
use crate::base::error::{Error, Result};
use crate::base::sync::{Memo, locked};
use crate::base::{limits, text};
use crate::extract::python;
use crate::extract::wheel::{Entry, Sources, Wheel};
use crate::model::facts::{InstalledFile, WheelFacts};
use crate::model::python::{Declaration, Detail, ExtensionStrings, ImportUse, Module};
use crate::sources::cache::{Bucket, Cache};
use crate::stack::Code;

pub(super) type Read = Result<Arc<Module>, String>;

#[derive(Default, Serialize, Deserialize)]
struct Stored {
    modules: BTreeMap<(String, Detail), Slot>,
    path_folders: BTreeMap<String, Vec<String>>,
    /// With the size of the file in the wheel. Absent if it was not read.
    extension_strings: BTreeMap<String, (u64, Option<Arc<ExtensionStrings>>)>,
    scripts: Option<Vec<String>>,
    mentions: BTreeMap<String, bool>,
    import_uses: BTreeMap<String, ImportUse>,
    headers: BTreeMap<String, Arc<Vec<Declaration>>>,
    #[serde(skip)]
    has_news: bool,
}

/// In the cache each module is packed on its own, since a walk takes only some.
#[derive(Clone, Serialize, Deserialize)]
#[serde(from = "ByteBuf", into = "ByteBuf")]
enum Slot {
    Packed(ByteBuf),
    Cached(Read),
    /// What it leads to is not in the cache either.
    New(Read),
}

impl From<ByteBuf> for Slot {
    fn from(packed: ByteBuf) -> Self {
        Self::Packed(packed)
    }
}

impl From<Slot> for ByteBuf {
    fn from(slot: Slot) -> Self {
        match slot {
            Slot::Packed(packed) => packed,
            Slot::Cached(read) | Slot::New(read) => {
                postcard::to_stdvec(&read).unwrap_or_default().into()
            }
        }
    }
}

/// What the wheels of one project on one server share. Most files stay the same from one release to the next.
#[derive(Default)]
pub struct KnownModules(Memo<(String, Detail, u32), Result<Read>>);

pub struct Origin {
    pub open: Box<dyn Fn() -> Result<Sources> + Send + Sync>,
    /// Its files, for telling which modules to read ahead.
    pub outline: Box<dyn Fn() -> Result<Arc<WheelFacts>> + Send + Sync>,
    /// With the wheel's key there.
    pub cache: Option<(Arc<Cache>, String)>,
    pub known: Arc<KnownModules>,
    pub ahead: Arc<ReadAhead>,
}

pub struct WheelCode {
    origin: Origin,
    sources: OnceLock<Result<Sources>>,
    stored: OnceLock<Mutex<Stored>>,
    /// The modules that have been handed to the threads that read ahead.
    expected: Mutex<HashSet<(String, Follow)>>,
    itself: Weak<Self>,
}

impl WheelCode {
    pub fn new(origin: Origin) -> Arc<Self> {
        Arc::new_cyclic(|itself| Self {
            origin,
            sources: OnceLock::new(),
            stored: OnceLock::new(),
            expected: Mutex::default(),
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
            ahead: ReadAhead::new(4),
        })
    }

    pub fn is_in_cache(&self) -> bool {
        let cache = self.origin.cache.as_ref();
        cache.is_some_and(|(cache, key)| cache.has(Bucket::Python, key))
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
        let load = || {
            self.origin
                .cache
                .as_ref()
                .and_then(|(cache, key)| cache.get(Bucket::Python, key))
                .unwrap_or_default()
        };
        locked(self.stored.get_or_init(|| Mutex::new(load())))
    }

    fn keep(&self, change: impl FnOnce(&mut Stored)) {
        let mut stored = self.stored();
        change(&mut stored);
        stored.has_news = true;
    }

    fn sources(&self) -> Result<&Sources> {
        self.sources
            .get_or_init(&self.origin.open)
            .as_ref()
            .map_err(Clone::clone)
    }

    fn parse(&self, path: &str, detail: Detail) -> Result<Read> {
        let sources = self.sources()?;
        let entry = sources
            .entry(path)
            .ok_or_else(|| Error::network(format!("its wheel no longer holds {path}")))?;
        Ok(if entry.size > limits::PYTHON_BYTES {
            Err(python::too_large())
        } else {
            python::read(&sources.contents(entry)?, detail).map(Arc::new)
        })
    }

    /// With whether it is new to the cache.
    fn read(&self, file: &InstalledFile, detail: Detail) -> Result<(Read, bool)> {
        let place = (file.path.clone(), detail);
        let packed = match self.stored().modules.get(&place).cloned() {
            Some(Slot::Cached(read)) => return Ok((read, false)),
            Some(Slot::New(read)) => return Ok((read, true)),
            Some(Slot::Packed(packed)) => Some(packed),
            None => None,
        };
        let unpack = || {
            packed
                .as_ref()
                .and_then(|packed| postcard::from_bytes(packed).ok())
        };
        let key = (file.path.clone(), detail, file.crc32);
        let is_new = packed.is_none();
        let read = self.origin.known.0.get(&key, || {
            unpack().map_or_else(|| self.parse(&file.path, detail), Ok)
        })?;
        let mut stored = self.stored();
        stored.modules.insert(
            place,
            if is_new {
                Slot::New(read.clone())
            } else {
                Slot::Cached(read.clone())
            },
        );
        stored.has_news |= is_new;
        Ok((read, is_new))
    }
}

impl Reader for WheelCode {
    fn files(&self) -> Result<Arc<WheelFacts>> {
        (self.origin.outline)()
    }

    fn read_ahead(&self, file: &InstalledFile, follow: Follow) {
        if !locked(&self.expected).insert((file.path.clone(), follow)) {
            return;
        }
        let (itself, file) = (self.itself.clone(), file.clone());
        self.origin.ahead.pool.spawn(move || {
            if let Some(code) = itself.upgrade()
                && let Ok((Ok(module), true)) = code.read(&file, Detail::Outline)
            {
                code.origin
                    .ahead
                    .follow(&*code, &file.path, &module, follow);
            }
        });
    }
}

impl Code for WheelCode {
    fn module(&self, file: &InstalledFile, will_run: bool) -> Result<Read> {
        let (read, is_new) = self.read(file, Detail::Outline)?;
        if let Ok(module) = &read
            && is_new
            && will_run
            && locked(&self.expected).insert((file.path.clone(), Follow::Imports))
        {
            self.origin
                .ahead
                .follow(self, &file.path, module, Follow::Imports);
        }
        Ok(read)
    }

    fn whole_module(&self, file: &InstalledFile) -> Result<Read> {
        Ok(self.read(file, Detail::Whole)?.0)
    }

    fn expect_whole(&self, file: &InstalledFile) {
        let key = (file.path.clone(), Detail::Whole, file.crc32);
        if self.origin.known.0.has(&key) || self.stored().modules.contains_key(&(key.0, key.1)) {
            return;
        }
        let (itself, file) = (self.itself.clone(), file.clone());
        self.origin.ahead.pool.spawn(move || {
            if let Some(code) = itself.upgrade() {
                let _is_told_when_asked_for = code.read(&file, Detail::Whole);
            }
        });
    }

    fn path_folders(&self, file: &InstalledFile) -> Result<Vec<String>> {
        if let Some(known) = self.stored().path_folders.get(&file.path) {
            return Ok(known.clone());
        }
        let sources = self.sources()?;
        let entry = sources.entry(&file.path);
        let entry = entry.filter(|entry| entry.size <= limits::PYTHON_BYTES);
        let listed = entry.map(|entry| sources.contents(entry)).transpose()?;
        let folders = python::path_folders(&listed.unwrap_or_default());
        self.keep(|stored| {
            drop(
                stored
                    .path_folders
                    .insert(file.path.clone(), folders.clone()),
            )
        });
        Ok(folders)
    }

    fn expect_search(&self, file: &InstalledFile) {
        if !self
            .stored()
            .modules
            .contains_key(&(file.path.clone(), Detail::Outline))
        {
            self.read_ahead(file, Follow::Stars);
        }
    }

    fn extension_strings(&self, path: &str, budget: u64) -> Result<Option<Arc<ExtensionStrings>>> {
        match self.stored().extension_strings.get(path) {
            Some((size, _)) if *size > budget => return Ok(None),
            Some((_, Some(extension_strings))) => return Ok(Some(extension_strings.clone())),
            _ => {}
        }
        let sources = self.sources()?;
        let size = sources
            .entry(path)
            .map_or(u64::MAX, |entry| entry.compressed_size);
        let scan = || {
            sources
                .wheel
                .with_library(path, |image| {
                    python::extension_strings(image, text::file_name(path))
                })
                .map(Arc::new)
        };
        let extension_strings = (size <= budget).then(scan).transpose()?;
        self.keep(|stored| {
            drop(
                stored
                    .extension_strings
                    .insert(path.to_owned(), (size, extension_strings.clone())),
            )
        });
        Ok(extension_strings)
    }

    fn declarations(&self, path: &str) -> Result<Arc<Vec<Declaration>>> {
        if let Some(known) = self.stored().headers.get(path) {
            return Ok(known.clone());
        }
        let sources = self.sources()?;
        let is_it =
            |entry: &&Entry| entry.name.ends_with(path) && entry.size <= limits::PYTHON_BYTES;
        let entry = sources.wheel.entries().iter().find(is_it);
        let text = entry
            .map(|entry| sources.contents(entry))
            .transpose()?
            .unwrap_or_default();
        let found = Arc::new(python::declarations(path, &text));
        self.keep(|stored| drop(stored.headers.insert(path.to_owned(), found.clone())));
        Ok(found)
    }

    fn mentions(&self, files: &[InstalledFile], text: &str) -> Result<bool> {
        if let Some(known) = self.stored().mentions.get(text) {
            return Ok(*known);
        }
        let sources = self.sources()?;
        let python_files = files.iter().filter(|file| file.path.ends_with(".py"));
        let entries = python_files.filter_map(|file| sources.entry(&file.path));
        let mut is_there = false;
        for entry in entries.filter(|entry| entry.size <= limits::PYTHON_BYTES) {
            if memchr::memmem::find(&sources.contents(entry)?, text.as_bytes()).is_some() {
                is_there = true;
                break;
            }
        }
        self.keep(|stored| {
            stored.mentions.insert(text.to_owned(), is_there);
        });
        Ok(is_there)
    }

    fn import_use(&self, files: &[InstalledFile], module: &str) -> Result<ImportUse> {
        if let Some(known) = self.stored().import_uses.get(module) {
            return Ok(*known);
        }
        let sources = self.sources()?;
        let python_files = files.iter().filter(|file| file.path.ends_with(".py"));
        let entries = python_files.filter_map(|file| sources.entry(&file.path));
        let mut found = ImportUse::Never;
        for entry in entries.filter(|entry| entry.size <= limits::PYTHON_BYTES) {
            found = found.max(python::import_use(&sources.contents(entry)?, module));
            if found == ImportUse::Unguarded {
                break;
            }
        }
        self.keep(|stored| {
            stored.import_uses.insert(module.to_owned(), found);
        });
        Ok(found)
    }

    fn scripts(&self) -> Result<Vec<String>> {
        if let Some(known) = self.stored().scripts.clone() {
            return Ok(known);
        }
        let wheel = &self.sources()?.wheel;
        let entry = wheel.entries().iter().find(|entry| {
            entry.name.ends_with(".dist-info/entry_points.txt")
                && entry.name.matches('/').count() == 1
        });
        let listed = entry
            .map(|entry| wheel.contents(entry, limits::METADATA_BYTES))
            .transpose()?
            .unwrap_or_default();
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
