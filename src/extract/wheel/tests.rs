//! Reading from both ends must give what streaming gives, however the bytes were laid out and packed.

use std::io::{Cursor, Write};
use std::ops::Range;
use std::process::Command;
use std::sync::Mutex;

use fastrand::Rng;
use zip::write::SimpleFileOptions;

use super::*;
use crate::base::error::{Kind, Result};
use crate::base::read_at::ReadAt;
use crate::extract::elf::Image;
use crate::extract::elf::{self, Detail, Plain};
use crate::model::facts::Library;
use crate::test_support::library::Library as Source;
use bytes::Bytes;
use std::sync::Arc;

/// Level 0 is a stored member. zlib-rs codes level 1 with fixed tables, which leave no block to find.
const LEVELS: [i64; 5] = [0, 1, 2, 6, 9];

/// Notes each range that is read.
struct Logged(Bytes, Mutex<Vec<Range<u64>>>);

impl ReadAt for Logged {
    fn size(&self) -> u64 {
        self.0.size()
    }

    fn read_at(&self, range: Range<u64>) -> Result<Bytes> {
        self.1.lock().unwrap().push(range.clone());
        self.0.read_at(range)
    }
}

fn pack(contents: &[u8], level: i64) -> Vec<u8> {
    let options = match level {
        0 => SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored),
        _ => SimpleFileOptions::default().compression_level(Some(level)),
    };
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    archive.start_file("lib/libx.so", options).unwrap();
    archive.write_all(contents).unwrap();
    archive.finish().unwrap().into_inner()
}

fn open(archive: &[u8]) -> (Wheel, Arc<Logged>) {
    let source = Arc::new(Logged(Bytes::copy_from_slice(archive), Mutex::default()));
    let wheel = Wheel::open(source.clone(), None).unwrap();
    source.1.lock().unwrap().clear();
    (wheel, source)
}

/// The library's facts, and how many bytes they cost.
fn read(archive: &[u8], strategy: Strategy, detail: Detail) -> (Library, u64) {
    let (wheel, source) = open(archive);
    let mut facts = wheel
        .facts(strategy, detail, &KnownLibraries::default())
        .unwrap();
    let mut ranges = source.1.lock().unwrap().clone();
    ranges.sort_by_key(|range| range.start);
    assert!(
        ranges.windows(2).all(|pair| pair[0].end <= pair[1].start),
        "a byte was fetched twice: {ranges:?}"
    );
    let library = Arc::into_inner(facts.libraries.remove(0).library).unwrap();
    (
        Library {
            lacks_device_code: false,
            hints: Default::default(),
            ..library
        },
        ranges.iter().map(|range| range.end - range.start).sum(),
    )
}

fn unpacked_facts(file: &[u8]) -> Library {
    let library = elf::read_library(
        &mut Plain(&Bytes::copy_from_slice(file)),
        "libx.so",
        Detail::Exact,
    );
    Library {
        lacks_device_code: false,
        hints: Default::default(),
        ..library.unwrap().unwrap()
    }
}

fn library(random: &mut Rng) -> Source {
    let mut names = |prefix: &str| {
        let count = random.usize(1..300);
        (0..count)
            .map(|_| format!("{prefix}_{:x} ", random.u64(..)))
            .collect::<String>()
    };
    let provider_names = names("theirs");
    let provider = Source::new("libprovider.so.1").defines_versioned("V1", provider_names.trim());
    Source::new("libx.so")
        .defines(&names("ours"))
        .links(&provider)
        .imports(&provider_names)
        .padded(3 << 20)
}

/// patchelf moves the tables that grow to the end of the file.
fn patched(file: &[u8]) -> Vec<u8> {
    let copy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&copy, file).unwrap();
    for change in [
        ["--set-rpath", "$ORIGIN/../x.libs"],
        ["--add-needed", "libadded-0123abcd.so.1"],
    ] {
        assert!(
            Command::new("patchelf")
                .args(change)
                .arg(copy.path())
                .status()
                .unwrap()
                .success()
        );
    }
    std::fs::read(&copy).unwrap()
}

#[test]
fn both_ends_give_the_facts_of_the_unpacked_library() {
    for seed in 0..3 {
        let built = library(&mut Rng::with_seed(seed)).build();
        for file in [patched(&built), built] {
            let expected = unpacked_facts(&file);
            for level in LEVELS {
                let archive = pack(&file, level);
                let (facts, cost) = read(&archive, Strategy::HeadAndTail, Detail::Exact);
                assert_eq!(facts, expected, "seed {seed}, level {level}");
                assert!(
                    level == 1 || cost < archive.len() as u64 / 3,
                    "seed {seed}, level {level}: {cost} bytes"
                );
                assert_eq!(
                    read(&archive, Strategy::Streaming, Detail::Exact).0,
                    expected
                );
            }
        }
    }
}

#[test]
fn a_deep_dynamic_section_is_skipped_only_where_it_names_nothing_of_note() {
    let deep = |source: Source| {
        let data = r#"asm(".data\n.incbin \"padding\"\n.text");"#;
        source
            .defines("ours")
            .imports("puts")
            .needs("libm.so.6")
            .padded(3 << 20)
            .code(data)
            .build()
    };
    for (source, is_skipped) in [
        (Source::new("libx.so"), true),
        (Source::new("libx.so").needs("libnuma.so.1"), false),
    ] {
        let file = deep(source);
        let (facts, cost) = read(&pack(&file, 6), Strategy::HeadAndTail, Detail::ForVerdicts);
        assert_eq!((facts, cost < 1 << 20), (unpacked_facts(&file), is_skipped));
    }
}

/// Stretches of zeros, noise, text and far repeats, each of which a deflate stream treats differently.
fn mixed_bytes(random: &mut Rng) -> Vec<u8> {
    let mut bytes = vec![1];
    while bytes.len() < 3 << 20 {
        let (length, distance) = (
            1 << random.u32(4..19),
            random.usize(1..=bytes.len().min(32 << 10)),
        );
        match random.u8(..5) {
            0 => bytes.resize(bytes.len() + length, 0),
            1 => bytes.extend((0..length).map(|_| random.u8(..))),
            2 => (0..length).for_each(|_| bytes.push(bytes[bytes.len() - distance])),
            _ => bytes.extend((0..length).map(|_| random.u8(b'a'..=b'z'))),
        }
    }
    bytes
}

#[test]
fn any_range_of_any_stream_reads_right() {
    for seed in 0..20 {
        let random = &mut Rng::with_seed(seed);
        let bytes = mixed_bytes(random);
        let (wheel, _) = open(&pack(&bytes, LEVELS[seed as usize % LEVELS.len()]));
        let mut member = wheel
            .member(&wheel.entries()[0], Strategy::HeadAndTail)
            .unwrap();
        for from_end in [1 << 10, 1 << 16, 1 << 19, 1 << 20, 3 << 20] {
            let start = bytes.len() - random.usize(1..from_end);
            let end = bytes.len().min(start + random.usize(1..1 << 16));
            let read = member
                .read(std::slice::from_ref(&(start as u64..end as u64)))
                .unwrap();
            assert!(read[0] == bytes[start..end], "seed {seed}: {start}..{end}");
        }
    }
}

#[test]
fn damage_in_transit_is_an_error_and_never_a_fact() {
    let mut archive = pack(&Source::new("libx.so").defines("ours").build(), 0);
    let name = memchr::memmem::find(&archive, b"ours").unwrap();
    archive[name] = b'y';
    let facts = open(&archive).0.facts(
        Strategy::HeadAndTail,
        Detail::Exact,
        &KnownLibraries::default(),
    );
    assert!(facts.unwrap_err().is(Kind::Network));
}

#[test]
fn every_true_block_start_is_guessed_and_few_others_are() {
    let (wheel, source) = open(&pack(&mixed_bytes(&mut Rng::with_seed(1)), 6));
    let mut bytes =
        compressed::Compressed::new(&*source, 30 + 11..wheel.entries()[0].end, Bytes::new());
    let stream = bytes.read(0..bytes.size()).unwrap();
    let guesses = Vec::from_iter(finder::block_starts(&stream));
    let (mut inflater, mut scratch, mut found) =
        (inflate::Inflater::new().unwrap(), vec![0; 1 << 16], 0);
    loop {
        match inflater.step(&mut bytes, &mut scratch, u64::MAX).unwrap().1 {
            inflate::Stop::Boundary(bit) => {
                let header =
                    u16::from_le_bytes([stream[bit as usize / 8], stream[bit as usize / 8 + 1]])
                        >> (bit % 8);
                let is_dynamic_and_not_last = header & 7 == 4;
                assert!(
                    !is_dynamic_and_not_last || guesses.contains(&bit),
                    "bit {bit}"
                );
                found += usize::from(is_dynamic_and_not_last);
            }
            inflate::Stop::Paused => {}
            inflate::Stop::End | inflate::Stop::Corrupt => break,
        }
    }
    assert!(
        found > 10 && guesses.len() < stream.len() / 100,
        "{found} blocks, {} guesses",
        guesses.len()
    );
}
