//! Clang's offload bundles, which hold code for AMD's GPUs. Only their lists of entries are read.

use std::io::Read;

use memchr::memmem;

use crate::model::device::{ArchSuffix, Code, Form};
use crate::model::target::Gpu;

const PLAIN: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED: &[u8] = b"CCOB";
const LIST_BYTES: usize = 16 << 10;
/// zstd gives nothing before it has a whole block, of up to 128 KiB.
const LOOKAHEAD_BYTES: usize = 160 << 10;

/// Takes a section piece by piece.
#[derive(Default)]
pub struct Scanner {
    pending: Vec<u8>,
}

impl Scanner {
    pub fn feed(&mut self, piece: &[u8], is_last: bool) -> Vec<Code> {
        self.pending.extend_from_slice(piece);
        let settled = if is_last {
            self.pending.len()
        } else {
            self.pending.len().saturating_sub(LOOKAHEAD_BYTES)
        };
        let starts = |magic: &'static [u8]| {
            let searched = &self.pending[..self.pending.len().min(settled + magic.len() - 1)];
            memmem::find_iter(searched, magic)
                .map(|at| &self.pending[at..self.pending.len().min(at + LOOKAHEAD_BYTES)])
        };
        let compressed = starts(COMPRESSED)
            .filter_map(unpack)
            .flat_map(|bundle| entries(&bundle));
        let found = starts(PLAIN).flat_map(entries).chain(compressed).collect();
        self.pending.drain(..settled);
        found
    }
}

/// The start of the bundle inside a compressed one.
fn unpack(bundle: &[u8]) -> Option<Vec<u8>> {
    let [version, 0, method, 0] = *bundle.get(COMPRESSED.len()..)?.first_chunk()? else {
        return None;
    };
    let stream = bundle.get(*[20, 24, 32].get(usize::from(version).checked_sub(1)?)?..)?;
    let decoder: Box<dyn Read> = match method {
        0 => Box::new(flate2::read::ZlibDecoder::new(stream)),
        _ => Box::new(zstd::Decoder::with_buffer(stream).ok()?.single_frame()),
    };
    let mut start = Vec::new();
    // The stream may be cut short behind the list.
    let _ = decoder.take(LIST_BYTES as u64).read_to_end(&mut start);
    Some(start)
}

/// Each entry is an offset, a size and a counted name, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
fn entries(bundle: &[u8]) -> Vec<Code> {
    let bundle = &bundle[..bundle.len().min(LIST_BYTES)];
    let Some((count, mut rest)) = bundle
        .strip_prefix(PLAIN)
        .and_then(<[u8]>::split_first_chunk)
    else {
        return Vec::new();
    };
    let names = (0..u64::from_le_bytes(*count)).map_while(|_| {
        let (length, tail) = rest.get(16..)?.split_first_chunk()?;
        let name;
        (name, rest) = tail.split_at_checked(usize::try_from(u64::from_le_bytes(*length)).ok()?)?;
        std::str::from_utf8(name).ok()
    });
    names.filter_map(code).collect()
}

fn code(name: &str) -> Option<Code> {
    let code = |arch, suffix| {
        Some(Code {
            form: Form::Amd,
            arch,
            suffix,
            is_zstd: false,
        })
    };
    if name.ends_with("amdgcnspirv") {
        return code(0, ArchSuffix::Family);
    }
    let target = &name[name.find("gfx")?..];
    match (target.split_once("-generic"), Gpu::from_gfx(target)) {
        (Some((generic, _)), _) => code(
            u32::from_str_radix(&generic["gfx".len()..].replace('-', ""), 16).ok()?,
            ArchSuffix::Family,
        ),
        (None, Some(Gpu::Amd(gfx))) => code(gfx, ArchSuffix::Plain),
        _ => None,
    }
}
