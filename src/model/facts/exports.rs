//! A library's exported symbols, in a form that is queried as it lies in the cache.

use std::io::Read;

use serde::{Deserialize, Serialize};

use crate::base::limits;

const HIDDEN: u16 = 0x8000;
const INDEX: u16 = 0x3fff;
/// Version indexes 0 and 1 mean "no version"; 2 is a library's oldest.
const FIRST_VERSION: u16 = 2;
const RECORD_BYTES: usize = 10;

/// Lookups compare 64-bit hashes: a false match among a stack's million symbols is about a one in 10^8
/// event. The names, many times larger, are unpacked only for reports.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Exports {
    /// Records of a hash and a version index, sorted.
    #[serde(with = "serde_bytes")]
    table: Vec<u8>,
    /// Version names, by index.
    versions: Vec<String>,
    /// zstd of, for each symbol, its version index, its name and a zero.
    #[serde(with = "serde_bytes")]
    names: Vec<u8>,
}

/// A name, hashed once for lookups in many libraries.
#[derive(Clone, Copy)]
pub struct SymbolKey(u64);

impl SymbolKey {
    pub fn new(name: impl AsRef<[u8]>) -> Self {
        Self(xxhash_rust::xxh3::xxh3_64(name.as_ref()))
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Export {
    pub name: String,
    pub version: Option<String>,
    /// False for `name@VERSION`, which only old binaries bind to.
    pub default: bool,
}

impl Exports {
    /// Marks a weak definition in its version entry, where ELF leaves this bit unused in practice.
    pub const WEAK: u16 = 0x4000;

    /// Takes each name with its entry from `.gnu.version`.
    pub fn new(symbols: &[(&[u8], u16)], versions: Vec<String>) -> Self {
        let mut records: Vec<(u64, u16)> = symbols
            .iter()
            .map(|(name, version)| (SymbolKey::new(name).0, *version))
            .collect();
        records.sort_unstable();
        let mut table = Vec::with_capacity(records.len() * RECORD_BYTES);
        for (hash, version) in records {
            table.extend(hash.to_le_bytes().into_iter().chain(version.to_le_bytes()));
        }
        Self {
            table,
            versions,
            names: pack_names(symbols).unwrap_or_default(),
        }
    }

    pub fn count(&self) -> usize {
        self.table.len() / RECORD_BYTES
    }

    /// Whether glibc would bind a reference with this version to a definition here.
    pub fn defines(&self, key: SymbolKey, version: Option<&str>) -> bool {
        self.entries(key).any(|entry| {
            let is_default = entry & HIDDEN == 0;
            match (version, self.version_name(entry)) {
                (Some(wanted), Some(defined)) => wanted == defined,
                (Some(_), None) => is_default,
                (None, _) => is_default || entry & INDEX <= FIRST_VERSION,
            }
        })
    }

    /// A weak definition is a by-product, such as a template's instance. A strong one is there on purpose.
    pub fn defines_strongly(&self, key: SymbolKey) -> bool {
        self.entries(key).any(|entry| entry & Self::WEAK == 0)
    }

    /// The version entries of a name's definitions.
    fn entries(&self, key: SymbolKey) -> impl Iterator<Item = u16> {
        let (records, _) = self.table.as_chunks::<RECORD_BYTES>();
        let hash = |[hash @ .., _, _]: &[u8; RECORD_BYTES]| u64::from_le_bytes(*hash);
        // Hashes are spread evenly, so a few proportional jumps land beside the record, with fewer
        // cache misses than a binary search.
        let mut near = 0usize;
        for from in 0..4 {
            let found = if from == 0 {
                0
            } else {
                records.get(near).map_or(u64::MAX, hash)
            };
            let jump = ((i128::from(key.0) - i128::from(found)) * records.len() as i128) >> 64;
            near = near.saturating_add_signed(jump as isize).min(records.len());
        }
        let mut window = near.saturating_sub(4)..records.len().min(near + 4);
        let is_below = |at: usize| hash(&records[at]) < key.0;
        if window.start > 0 && !is_below(window.start - 1)
            || window.end < records.len() && is_below(window.end)
        {
            window = 0..records.len();
        }
        let first = window.start + records[window].partition_point(|record| hash(record) < key.0);
        let found = records[first..]
            .iter()
            .take_while(move |record| hash(record) == key.0);
        found.map(|&[.., low, high]| u16::from_le_bytes([low, high]))
    }

    /// Whether glibc accepts this library for a version need. One without any versions passes.
    pub fn satisfies_version(&self, name: &str) -> bool {
        self.versions.is_empty() || self.versions.iter().any(|defined| defined == name)
    }

    pub fn version_names(&self) -> &[String] {
        self.versions
            .get(FIRST_VERSION.into()..)
            .unwrap_or_default()
    }

    /// The symbols whose mangled name holds `part`.
    pub fn containing(&self, part: &str) -> Vec<Export> {
        let (mut exports, finder) = (Vec::new(), memchr::memmem::Finder::new(part));
        self.for_each(|name, entry| {
            if finder.find(name).is_some() {
                let (name, version) = (
                    crate::base::text::printable_bytes(name),
                    self.version_name(entry).map(str::to_owned),
                );
                exports.push(Export {
                    name,
                    version,
                    default: entry & HIDDEN == 0,
                });
            }
        });
        exports
    }

    /// What `new` was given.
    pub fn parts(&self) -> (Vec<(String, u16)>, Vec<String>) {
        let mut symbols = Vec::new();
        self.for_each(|name, entry| {
            symbols.push((String::from_utf8_lossy(name).into_owned(), entry))
        });
        (symbols, self.versions.clone())
    }

    fn for_each(&self, mut visit: impl FnMut(&[u8], u16)) {
        let mut packed = Vec::new();
        // Without names a report only lacks its nearest match.
        let _ = zstd::Decoder::new(self.names.as_slice())
            .and_then(|names| names.take(2 * limits::TABLE_BYTES).read_to_end(&mut packed));
        let mut rest = packed.as_slice();
        while let Some((entry, tail)) = rest.split_first_chunk::<2>()
            && let Some(end) = memchr::memchr(0, tail)
        {
            visit(&tail[..end], u16::from_le_bytes(*entry));
            rest = &tail[end + 1..];
        }
    }

    fn version_name(&self, entry: u16) -> Option<&str> {
        let index = entry & INDEX;
        self.versions
            .get(usize::from(index))
            .filter(|name| index >= FIRST_VERSION && !name.is_empty())
            .map(String::as_str)
    }
}

fn pack_names(symbols: &[(&[u8], u16)]) -> std::io::Result<Vec<u8>> {
    use std::io::Write;
    let mut encoder = zstd::Encoder::new(Vec::new(), 1)?;
    // Knowing the size keeps the encoder's tables small for small libraries.
    encoder.set_pledged_src_size(Some(
        symbols.iter().map(|(name, _)| name.len() as u64 + 3).sum(),
    ))?;
    let mut writer = std::io::BufWriter::new(encoder);
    for (name, version) in symbols {
        [&version.to_le_bytes(), *name, &[0]]
            .iter()
            .try_for_each(|part| writer.write_all(part))?;
    }
    Ok(writer.into_inner()?.finish()?.into_boxed_slice().into_vec())
}
