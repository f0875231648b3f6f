//! What the targets in `fuzz/` call. Each must return for any input, and some also check the answer.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;

use crate::extract::elf::{Detail, Image, Plain};
use crate::extract::wheel::{KnownLibraries, Strategy, Wheel};
use crate::sources::net::Document;

/// The input is tried as a deflate stream, and as the contents of one with many small blocks.
pub fn tail_inflate(input: &[u8]) {
    let Some((&[level, block, start, length], rest)) = input.split_first_chunk() else { return };
    let mut packer = flate2::write::DeflateEncoder::new(Vec::new(), flate2::Compression::new(u32::from(level % 10)));
    for piece in rest.chunks(64 + 4 * usize::from(block)).take(16) {
        packer.write_all(piece).and_then(|()| packer.flush()).expect("memory takes any write");
    }
    for stream in [rest, &packer.finish().expect("memory takes any write")] {
        let (mut decoder, mut plain) = (flate2::Decompress::new(false), Vec::with_capacity(1 << 17));
        let status = decoder.decompress_vec(stream, &mut plain, flate2::FlushDecompress::Finish);
        let is_valid =
            status.is_ok_and(|status| status == flate2::Status::StreamEnd) && decoder.total_in() == stream.len() as u64;
        let start = plain.len() * usize::from(start) / 256;
        let range = start..plain.len().min(start + 1 + usize::from(length));
        let read =
            crate::extract::wheel::read_from_tail(stream, plain.len() as u64, range.start as u64..range.end as u64);
        assert!(!is_valid || read.is_none_or(|read| read == plain[range]), "the tail differs from the stream");
    }
}

pub fn elf(input: &[u8]) {
    /// Makes `.dynamic` look far away, so that the way round it is taken.
    struct Costly<'a>(Plain<'a>);
    impl Image for Costly<'_> {
        fn size(&self) -> u64 {
            self.0.size()
        }
        fn read(&mut self, ranges: &[std::ops::Range<u64>]) -> crate::base::error::Result<Vec<Vec<u8>>> {
            self.0.read(ranges)
        }
        fn cost(&self, _: &std::ops::Range<u64>) -> u64 {
            1 << 30
        }
    }
    let bytes = Bytes::copy_from_slice(input);
    let _ = crate::extract::elf::read_library(&mut Costly(Plain(&bytes)), "libx.so", Detail::ForVerdicts);
    if let Ok(Some(library)) = crate::extract::elf::read_library(&mut Plain(&bytes), "libx.so", Detail::Exact) {
        assert_eq!(library.exports.containing("").len(), library.exports.count());
        library.imports.iter().for_each(|import| drop(crate::report::demangle(&import.name)));
    }
    if let Ok(wheel) = Wheel::open(Arc::new(bytes), None) {
        let _ = wheel.facts(Strategy::HeadAndTail, Detail::ForVerdicts, &KnownLibraries::default());
    }
}

pub fn fat_binary(input: &[u8]) {
    let bytes = Bytes::copy_from_slice(input);
    let _ = crate::extract::device::scan_whole(&mut Plain(&bytes));
    let _ = crate::extract::device::embedded_ptx(&mut Plain(&bytes), |_| {});
    let piece = 1 + usize::from(input.last().copied().unwrap_or(0));
    assert_eq!(
        crate::extract::device::code_in_pieces(input, piece),
        crate::extract::device::code_in_pieces(input, input.len() + 1)
    );
}

pub fn ptx(input: &[u8]) {
    crate::extract::device::ptx::check(&String::from_utf8_lossy(input));
}

pub fn index_page(input: &[u8]) {
    for content_type in ["text/html", "application/json"] {
        let url = "https://wheels.example.com/simple/a/".parse().expect("this is a URL");
        let document = Document { url, content_type: content_type.into(), body: input.into() };
        for file in crate::sources::index::Page::parse(&document).unwrap_or_default().files {
            assert!(file.url.starts_with("http") && !file.filename.contains(['/', '\\', '\n']), "{file:?}");
            crate::model::release::version_in_filename(&"a".parse().expect("this is a name"), &file.filename);
            file.requires_python
                .map(|range| crate::base::pep::python_is_new_enough(&range, &crate::base::pep::Version::new([3])));
        }
    }
}

/// The input is tried as an archive, and as each file in one.
pub fn source_archive(input: &[u8]) {
    use crate::extract::sdist;
    let (name, version) = ("a".parse().expect("this is a name"), crate::base::pep::Version::new([1]));
    let projects = crate::model::knowledge::projects();
    let _ = sdist::metadata(Arc::new(Bytes::copy_from_slice(input)), "a-1.tar.gz", (&name, &version), projects);
    for path in ["PKG-INFO", "pyproject.toml", "setup.cfg", "setup.py", "a.egg-info/requires.txt"] {
        let files = [(path.to_owned(), String::from_utf8_lossy(input).into_owned())].into();
        sdist::describe(&files, (&name, &version), projects);
    }
}

/// A lock holds a manifest, so both are tried.
pub fn lock(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let manifest = crate::formats::manifest::parse(&text).ok();
    let Ok(stored) = crate::formats::lock::parse(&text) else { return };
    crate::formats::lock::differences(&stored, manifest.as_ref());
    for (lock, target) in stored.lock().iter().flat_map(|lock| lock.targets.iter().map(move |target| (lock, target))) {
        crate::report::tree::Graph::new(lock, target).as_text();
    }
}

#[cfg(test)]
mod tests {
    /// Each input is a starting point for the fuzzer, or once made a target fail.
    #[test]
    fn the_kept_inputs_pass() {
        let targets = [
            ("tail_inflate", super::tail_inflate as fn(&[u8])),
            ("elf", super::elf),
            ("fat_binary", super::fat_binary),
            ("ptx", super::ptx),
            ("index_page", super::index_page),
            ("source_archive", super::source_archive),
            ("lock", super::lock),
        ];
        for (name, target) in targets {
            let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("fuzz/inputs").join(name);
            let inputs = std::fs::read_dir(folder).unwrap().map(|entry| std::fs::read(entry.unwrap().path()).unwrap());
            assert!(inputs.inspect(|input| target(input)).count() > 0, "{name}");
        }
    }
}
