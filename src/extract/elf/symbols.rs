//! The symbol, string, hash and version tables.

use std::collections::HashMap;
use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, Sym64, Verdaux, Verdef, Vernaux, Verneed};

use super::headers::Headers;
use super::image::{Image, read_range, read_ranges, record_at, records, span};
use crate::base::error::{Error, Result};
use crate::base::sync::{Gate, Place};
use crate::base::{limits, text};
use crate::model::facts::{Exports, Import, Library, VersionNeed};

pub const SYMBOL_BYTES: u64 = size_of::<Sym64<LE>>() as u64;
const VERSION_INDEX: u16 = 0x7fff;
const LARGE_BYTES: u64 = 2 << 20;

/// Bounds memory when many releases of a framework are read at once.
static LARGE_TABLES: Gate = Gate::new(5);

/// Where the tables lie in the file. An absent one is empty.
pub struct Layout {
    pub symbols: Range<u64>,
    pub strings: Range<u64>,
    pub versions: Range<u64>,
    pub definitions: Range<u64>,
    pub needs: Range<u64>,
    pub gnu_hash: Option<GnuHash>,
}

/// The hash of each exported symbol. It gives their number, and lets the names be checked.
#[derive(PartialEq)]
pub struct GnuHash {
    first_symbol: u64,
    hashes: Vec<u32>,
}

impl GnuHash {
    /// `None` if the table is absent or hashes nothing.
    pub fn read(image: &mut dyn Image, room: Range<u64>) -> Result<Option<Self>> {
        let mut words = |start: u64, count: u64| -> Result<Vec<u32>> {
            let range = span(start, count * 4);
            let bytes = read_range(image, range.start.min(room.end)..range.end.min(room.end))?;
            Ok(bytes
                .as_chunks()
                .0
                .iter()
                .copied()
                .map(u32::from_le_bytes)
                .collect())
        };
        let [bucket_count, first_symbol, bloom_count, _] = words(room.start, 4)?[..] else {
            return Ok(None);
        };
        let buckets_at = room.start.saturating_add(16 + u64::from(bloom_count) * 8);
        let last_bucket = words(buckets_at, bucket_count.into())?
            .into_iter()
            .max()
            .filter(|symbol| *symbol > 0);
        let Some(last_chain) = last_bucket.and_then(|symbol| symbol.checked_sub(first_symbol))
        else {
            return Ok(None);
        };
        let mut margin = 64;
        loop {
            let wanted = u64::from(last_chain) + margin;
            limits::check(wanted, limits::SYMBOLS, "symbols in one library")?;
            let mut hashes = words(
                buckets_at.saturating_add(u64::from(bucket_count) * 4),
                wanted,
            )?;
            if let Some(length) = hashes
                .iter()
                .skip(last_chain as usize)
                .position(|hash| hash & 1 == 1)
            {
                hashes.truncate(last_chain as usize + length + 1);
                return Ok(Some(Self {
                    first_symbol: first_symbol.into(),
                    hashes,
                }));
            }
            if (hashes.len() as u64) < wanted {
                return Err(Error::malformed("the hash table ends early"));
            }
            margin *= 16;
        }
    }

    pub fn symbol_count(&self) -> u64 {
        self.first_symbol + self.hashes.len() as u64
    }

    fn contradicts(&self, index: usize, name: &[u8]) -> bool {
        let stored = (index as u64)
            .checked_sub(self.first_symbol)
            .and_then(|at| self.hashes.get(at as usize));
        stored.is_some_and(|stored| stored | 1 != elf::gnu_hash(name) | 1)
    }
}

pub struct Tables {
    symbols: Vec<u8>,
    pub strings: Vec<u8>,
    versions: Vec<u8>,
    /// Each version's index and the offset of its name.
    definitions: Vec<(u16, u32)>,
    needs: Vec<RawNeed>,
    layout: Layout,
    _place: Option<Place<'static>>,
}

struct RawNeed {
    index: u16,
    file: u32,
    name: u32,
    is_weak: bool,
}

pub fn folders_in(search_path: &str) -> Vec<String> {
    search_path
        .split(':')
        .filter(|path| !path.is_empty())
        .map(str::to_owned)
        .collect()
}

impl Tables {
    pub fn read(image: &mut dyn Image, layout: Layout) -> Result<Self> {
        limits::check(
            (layout.symbols.end - layout.symbols.start) / SYMBOL_BYTES,
            limits::SYMBOLS,
            "symbols in one library",
        )?;
        let _place =
            (layout.strings.end - layout.strings.start > LARGE_BYTES).then(|| LARGE_TABLES.enter());
        let ranges = [
            &layout.symbols,
            &layout.strings,
            &layout.versions,
            &layout.definitions,
            &layout.needs,
        ];
        let [symbols, strings, versions, definitions, needs] =
            read_ranges(image, ranges.map(Range::clone))?;
        Ok(Self {
            symbols,
            strings,
            versions,
            definitions: parse_definitions(&definitions)?,
            needs: parse_needs(&needs)?,
            layout,
            _place,
        })
    }

    /// The version tables end where their own records say.
    pub fn lie_at(&self, other: &Layout) -> bool {
        let places = |it: &Layout| {
            (
                [&it.symbols, &it.strings, &it.versions].map(Range::clone),
                it.definitions.start,
                it.needs.start,
            )
        };
        places(&self.layout) == places(other) && self.layout.gnu_hash == other.gnu_hash
    }

    fn name(&self, offset: u64) -> Result<&[u8]> {
        let rest = usize::try_from(offset)
            .ok()
            .and_then(|offset| self.strings.get(offset..));
        rest.and_then(|rest| Some(&rest[..memchr::memchr(0, rest)?]))
            .ok_or_else(|| Error::malformed("a name lies outside the string table"))
    }

    /// A soname or a version.
    pub fn text(&self, offset: u64) -> Result<String> {
        let name = self.name(offset)?;
        limits::check(
            name.len() as u64,
            limits::PATH_BYTES,
            "bytes in one library name",
        )?;
        Ok(text::printable_bytes(name))
    }

    pub fn search_path(&self, offset: u64) -> Result<Vec<String>> {
        let list = self.name(offset)?;
        limits::check(
            list.len() as u64,
            limits::SEARCH_PATH_BYTES,
            "bytes in one search path",
        )?;
        Ok(folders_in(&text::printable_bytes(list)))
    }

    /// The offsets of all strings that symbols and versions use.
    pub fn used_strings(&self) -> impl Iterator<Item = u32> {
        let symbols = records::<Sym64<LE>>(&self.symbols)
            .iter()
            .map(|symbol| symbol.st_name.get(LE));
        let definitions = self
            .definitions
            .iter()
            .filter(|(index, _)| *index > 1)
            .map(|(_, name)| *name);
        symbols
            .chain(definitions)
            .chain(self.needs.iter().map(|need| need.name))
    }

    /// All facts but those that `.dynamic` states.
    pub fn library(&self, headers: &Headers) -> Result<Library> {
        let need_by_index: HashMap<u16, u16> = self
            .needs
            .iter()
            .zip(0..)
            .map(|(need, at)| (need.index, at))
            .collect();
        let (version_entries, _) = self.versions.as_chunks::<2>();
        let (mut imports, mut exports, mut name_bytes) = (Vec::new(), Vec::new(), 0);
        let symbols = records::<Sym64<LE>>(&self.symbols);
        // Exports lie in the order of their hashes. In that of their names, they are read faster and pack smaller.
        let place = |symbol: &Sym64<LE>| {
            if symbol.st_shndx.get(LE) == elf::SHN_UNDEF {
                0
            } else {
                symbol.st_name.get(LE)
            }
        };
        let mut order: Vec<u64> = symbols
            .iter()
            .zip(0..)
            .map(|(symbol, index)| u64::from(place(symbol)) << 32 | index)
            .collect();
        order.sort_unstable();
        for index in order.into_iter().map(|packed| packed as u32 as usize) {
            let symbol = &symbols[index];
            let name = self.name(symbol.st_name.get(LE).into())?;
            // Names may overlap, so the table's size does not bound their sum.
            name_bytes += name.len() as u64;
            limits::check(name_bytes, limits::TABLE_BYTES, "bytes of symbol names")?;
            let binding = symbol.st_bind();
            if name.is_empty() || binding == elf::STB_LOCAL {
                continue;
            }
            let version = version_entries
                .get(index)
                .map_or(1, |entry| u16::from_le_bytes(*entry));
            if symbol.st_shndx.get(LE) == elf::SHN_UNDEF {
                let version = need_by_index.get(&(version & VERSION_INDEX)).copied();
                imports.push(Import {
                    name: String::from_utf8_lossy(name).into_owned(),
                    version,
                    is_weak: binding == elf::STB_WEAK,
                });
            } else if self
                .layout
                .gnu_hash
                .as_ref()
                .is_some_and(|hash| hash.contradicts(index, name))
            {
                return Err(Error::malformed("a symbol's name does not match its hash"));
            } else if matches!(
                symbol.st_visibility(),
                elf::STV_DEFAULT | elf::STV_PROTECTED
            ) {
                let weak = if binding == elf::STB_WEAK {
                    Exports::WEAK
                } else {
                    0
                };
                exports.push((name, version & !Exports::WEAK | weak));
            }
        }
        imports.shrink_to_fit();
        let mut versions = Vec::new();
        for (index, name) in &self.definitions {
            versions.resize(versions.len().max(usize::from(*index) + 1), String::new());
            versions[usize::from(*index)] = self.text((*name).into())?;
        }
        let need = |need: &RawNeed| {
            Ok(VersionNeed {
                file: self.text(need.file.into())?,
                name: self.text(need.name.into())?,
                is_weak: need.is_weak,
            })
        };
        Ok(Library {
            machine: headers.machine,
            version_needs: self.needs.iter().map(need).collect::<Result<_>>()?,
            imports,
            exports: Exports::new(&exports, versions),
            wants_executable_stack: headers.wants_executable_stack,
            ..Library::default()
        })
    }
}

/// Visits a list whose records each hold the distance to the next.
fn follow(mut at: usize, mut visit: impl FnMut(usize) -> Result<u32>) -> Result<()> {
    loop {
        match visit(at)? {
            0 => return Ok(()),
            step => at = at.saturating_add(step as usize),
        }
    }
}

fn parse_definitions(table: &[u8]) -> Result<Vec<(u16, u32)>> {
    let mut definitions = Vec::new();
    if !table.is_empty() {
        follow(0, |at| {
            let definition: &Verdef<LE> = record_at(table, at)?;
            let first_name: &Verdaux<LE> =
                record_at(table, at.saturating_add(definition.vd_aux.get(LE) as usize))?;
            definitions.push((
                definition.vd_ndx.get(LE).0 & VERSION_INDEX,
                first_name.vda_name.get(LE),
            ));
            limits::check(
                definitions.len() as u64,
                limits::DYNAMIC_ENTRIES,
                "symbol versions",
            )?;
            Ok(definition.vd_next.get(LE))
        })?;
    }
    Ok(definitions)
}

fn parse_needs(table: &[u8]) -> Result<Vec<RawNeed>> {
    let mut needs = Vec::new();
    if !table.is_empty() {
        follow(0, |at| {
            let file: &Verneed<LE> = record_at(table, at)?;
            follow(at.saturating_add(file.vn_aux.get(LE) as usize), |at| {
                let version: &Vernaux<LE> = record_at(table, at)?;
                needs.push(RawNeed {
                    index: version.vna_other.get(LE).0 & VERSION_INDEX,
                    file: file.vn_file.get(LE),
                    name: version.vna_name.get(LE),
                    is_weak: version.vna_flags.get(LE).0 & elf::VER_FLG_WEAK.0 != 0,
                });
                limits::check(
                    needs.len() as u64,
                    limits::DYNAMIC_ENTRIES,
                    "symbol versions",
                )?;
                Ok(version.vna_next.get(LE))
            })?;
            Ok(file.vn_next.get(LE))
        })?;
    }
    Ok(needs)
}
