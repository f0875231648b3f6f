//! Finds the tables as the loader does: through `.dynamic`, with no section headers.

use std::ops::Range;

use object::LittleEndian as LE;
use object::elf::{self, Dyn64, DynamicTag, Rela64};

use super::headers::Headers;
use super::image::{Image, Pattern, read_range, read_records, records, span};
use super::symbols::{GnuHash, Layout, SYMBOL_BYTES, Tables};
use crate::base::error::{Error, Result};
use crate::base::limits;
use crate::model::facts::Library;

/// No table says how long the version tables are. Real ones are a few kilobytes.
const VERSION_TABLE_BYTES: u64 = 1 << 20;

const TABLE_TAGS: [DynamicTag; 10] = [
    elf::DT_SYMTAB,
    elf::DT_STRTAB,
    elf::DT_HASH,
    elf::DT_GNU_HASH,
    elf::DT_VERSYM,
    elf::DT_VERDEF,
    elf::DT_VERNEED,
    elf::DT_RELA,
    elf::DT_JMPREL,
    elf::DT_INIT,
];

struct Dynamic<'a> {
    entries: Vec<(DynamicTag, u64)>,
    headers: &'a Headers,
}

/// `known` are the tables that the section headers led to. They count if `.dynamic` leads there too.
pub fn read(
    image: &mut dyn Image,
    headers: &Headers,
    location: Range<u64>,
    known: Option<Tables>,
) -> Result<Library> {
    // The tops of tag and value.
    let bytes = read_records(
        image,
        location,
        Pattern::new(16, &[4..8, 14..16], &[]),
        u64::MAX,
    )?
    .unwrap_or_default();
    let entries = records::<Dyn64<LE>>(&bytes)
        .iter()
        .map(|entry| (entry.d_tag.get(LE), entry.d_val.get(LE)));
    let dynamic = Dynamic {
        entries: entries
            .take_while(|(tag, _)| *tag != elf::DT_NULL)
            .collect(),
        headers,
    };
    limits::check(
        dynamic.entries.len() as u64,
        limits::DYNAMIC_ENTRIES,
        "dynamic entries",
    )?;

    let layout = dynamic.layout(image)?;
    let tables = known
        .filter(|known| known.lie_at(&layout))
        .map_or_else(|| Tables::read(image, layout), Ok)?;
    let texts = |tag| {
        dynamic
            .values(tag)
            .map(|offset| tables.text(offset))
            .collect::<Result<Vec<String>>>()
    };
    // Of several, glibc takes the last.
    let paths = |tag| {
        dynamic
            .values(tag)
            .last()
            .map_or(Ok(Vec::new()), |offset| tables.search_path(offset))
    };
    Ok(Library {
        soname: texts(elf::DT_SONAME)?.pop(),
        needed: texts(elf::DT_NEEDED)?,
        rpath: paths(elf::DT_RPATH)?,
        runpath: paths(elf::DT_RUNPATH)?,
        ..tables.library(headers)?
    })
}

impl Dynamic<'_> {
    fn values(&self, wanted: DynamicTag) -> impl Iterator<Item = u64> {
        self.entries
            .iter()
            .filter(move |(tag, _)| *tag == wanted)
            .map(|(_, value)| *value)
    }

    /// A table's first `length` bytes, or nothing if it is absent.
    fn table(&self, tag: DynamicTag, length: u64) -> Result<Range<u64>> {
        self.values(tag).last().map_or(Ok(0..0), |address| {
            Ok(span(self.headers.locate(address)?.start, length))
        })
    }

    /// The most that a table of unstated length can cover: up to the next table, or its segment's end.
    fn room(&self, tag: DynamicTag) -> Result<Range<u64>> {
        let Some(address) = self.values(tag).last() else {
            return Ok(0..0);
        };
        let rest = self.headers.locate(address)?;
        let next = TABLE_TAGS
            .iter()
            .flat_map(|tag| self.values(*tag))
            .filter(|other| *other > address)
            .min();
        Ok(span(
            rest.start,
            next.map_or(u64::MAX, |next| next - address)
                .min(rest.end - rest.start),
        ))
    }

    fn layout(&self, image: &mut dyn Image) -> Result<Layout> {
        let string_bytes = self
            .values(elf::DT_STRSZ)
            .last()
            .ok_or_else(|| Error::malformed("the dynamic section has no string table"))?;
        let gnu_hash = GnuHash::read(image, self.room(elf::DT_GNU_HASH)?)?;
        let count = match &gnu_hash {
            Some(hash) => hash.symbol_count(),
            None => self.count_without_gnu_hash(image)?,
        };
        limits::check(count, limits::SYMBOLS, "symbols in one library")?;
        let version_table = |tag| {
            self.room(tag)
                .map(|room| span(room.start, (room.end - room.start).min(VERSION_TABLE_BYTES)))
        };
        Ok(Layout {
            symbols: self.table(elf::DT_SYMTAB, count * SYMBOL_BYTES)?,
            strings: self.table(elf::DT_STRTAB, string_bytes)?,
            versions: self.table(elf::DT_VERSYM, count * 2)?,
            definitions: version_table(elf::DT_VERDEF)?,
            needs: version_table(elf::DT_VERNEED)?,
            gnu_hash,
        })
    }

    /// The classic hash table states the count. A library that exports nothing has neither kind to
    /// count by, so its relocations tell which symbols it uses.
    fn count_without_gnu_hash(&self, image: &mut dyn Image) -> Result<u64> {
        if let [_, _, _, _, a, b, c, d] = read_range(image, self.table(elf::DT_HASH, 8)?)?[..] {
            return Ok(u32::from_le_bytes([a, b, c, d]).into());
        }
        let mut count = 0;
        for (table, length) in [
            (elf::DT_RELA, elf::DT_RELASZ),
            (elf::DT_JMPREL, elf::DT_PLTRELSZ),
        ] {
            let Some(length) = self.values(length).last().filter(|length| *length > 0) else {
                continue;
            };
            let bytes = read_range(image, self.table(table, length)?)?;
            count = records::<Rela64<LE>>(&bytes)
                .iter()
                .map(|relocation| (relocation.r_info.get(LE) >> 32) + 1)
                .fold(count, u64::max);
        }
        Ok(count)
    }
}
