//! What the targets in `fuzz/` call. Each must return for any input, and some also check the answer.

use std::io::Write;
use std::sync::Arc;

use bytes::Bytes;

use crate::extract::elf::{Detail, Image, Plain};
use crate::extract::wheel::{KnownLibraries, Strategy, Wheel};
use crate::sources::net::Document;

/// The input is tried as a deflate stream, and as the contents of one with many small blocks.
pub fn tail_inflate(input: &[u8]) {
    let Some((&[level, block, start, length], rest)) = input.split_first_chunk() else {
        return;
    };
    let mut packer = flate2::write::DeflateEncoder::new(
        Vec::new(),
        flate2::Compression::new(u32::from(level % 10)),
    );
    for piece in rest.chunks(64 + 4 * usize::from(block)).take(16) {
        packer
            .write_all(piece)
            .and_then(|()| packer.flush())
            .expect("memory takes any write");
    }
    for stream in [rest, &packer.finish().expect("memory takes any write")] {
        let (mut decoder, mut plain) =
            (flate2::Decompress::new(false), Vec::with_capacity(1 << 17));
        let status = decoder.decompress_vec(stream, &mut plain, flate2::FlushDecompress::Finish);
        let is_valid = status.is_ok_and(|status| status == flate2::Status::StreamEnd)
            && decoder.total_in() == stream.len() as u64;
        let start = plain.len() * usize::from(start) / 256;
        let range = start..plain.len().min(start + 1 + usize::from(length));
        let read = crate::extract::wheel::read_from_tail(
            stream,
            plain.len() as u64,
            range.start as u64..range.end as u64,
        );
        assert!(
            !is_valid || read.is_none_or(|read| read == plain[range]),
            "the tail differs from the stream"
        );
    }
}

pub fn elf(input: &[u8]) {
    /// Makes `.dynamic` look far away, so that the way round it is taken.
    struct Costly<'a>(Plain<'a>);
    impl Image for Costly<'_> {
        fn size(&self) -> u64 {
            self.0.size()
        }
        fn read(
            &mut self,
            ranges: &[std::ops::Range<u64>],
        ) -> crate::base::error::Result<Vec<Vec<u8>>> {
            self.0.read(ranges)
        }
        fn cost(&self, _: &std::ops::Range<u64>) -> u64 {
            1 << 30
        }
    }
    let bytes = Bytes::copy_from_slice(input);
    let _ = crate::extract::elf::read_library(
        &mut Costly(Plain(&bytes)),
        "libx.so",
        Detail::ForVerdicts,
    );
    if let Ok(Some(library)) =
        crate::extract::elf::read_library(&mut Plain(&bytes), "libx.so", Detail::Exact)
    {
        assert_eq!(
            library.exports.containing("").len(),
            library.exports.count()
        );
        library
            .imports
            .iter()
            .for_each(|import| drop(crate::report::demangle(&import.name)));
    }
    if let Ok(wheel) = Wheel::open(Arc::new(bytes), None) {
        let _ = wheel.facts(
            Strategy::HeadAndTail,
            Detail::ForVerdicts,
            &KnownLibraries::default(),
        );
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
        let url = "https://wheels.example.com/simple/a/"
            .parse()
            .expect("this is a URL");
        let document = Document {
            url,
            content_type: content_type.into(),
            body: input.into(),
        };
        let address = crate::model::address::Address::new(document.url.clone());
        for file in crate::sources::index::Page::parse(&document, &address)
            .unwrap_or_default()
            .files
        {
            assert!(
                file.url.starts_with("http") && !file.filename.contains(['/', '\\', '\n']),
                "{file:?}"
            );
            crate::model::release::version_in_filename(
                &"a".parse().expect("this is a name"),
                &file.filename,
            );
            file.requires_python.as_ref().map(|range| {
                crate::base::pep::python_is_new_enough(range, &crate::base::pep::Version::new([3]))
            });
        }
    }
}

/// The input is tried as an archive, and as each file in one.
pub fn source_archive(input: &[u8]) {
    use crate::extract::sdist;
    let (name, version) = (
        "a".parse().expect("this is a name"),
        crate::base::pep::Version::new([1]),
    );
    let projects = crate::model::knowledge::projects();
    let _ = sdist::metadata(
        Arc::new(Bytes::copy_from_slice(input)),
        "a-1.tar.gz",
        (&name, &version),
        projects,
    );
    for path in [
        "PKG-INFO",
        "pyproject.toml",
        "setup.cfg",
        "setup.py",
        "a.egg-info/requires.txt",
    ] {
        let files = [(path.to_owned(), String::from_utf8_lossy(input).into_owned())].into();
        sdist::describe(&files, (&name, &version), projects);
    }
}

/// The input is each module of two packages that import each other, and is also scanned as a binary.
pub fn python(input: &[u8]) {
    use crate::check::python::{self, Package, Site};
    use crate::model::facts::{InstalledFile, WheelFacts};
    use crate::model::own_code::{OwnCode, OwnFile, Parsed};
    use crate::model::python::{ExtensionStrings, Module};
    use crate::stack::Code;
    struct Same(Result<Arc<Module>, String>);
    impl Code for Same {
        fn module(
            &self,
            _: &InstalledFile,
            _: bool,
        ) -> crate::base::error::Result<Result<Arc<Module>, String>> {
            Ok(self.0.clone())
        }
        fn extension_strings(
            &self,
            _: &str,
            _: u64,
        ) -> crate::base::error::Result<Option<Arc<ExtensionStrings>>> {
            Ok(None)
        }
        fn scripts(&self) -> crate::base::error::Result<Vec<String>> {
            Ok(Vec::new())
        }
    }
    let _ = crate::extract::python::extension_strings(
        &mut Plain(&Bytes::copy_from_slice(input)),
        "a.so",
    );
    let code = Arc::new(Same(
        crate::extract::python::read(input, crate::model::python::Detail::Whole).map(Arc::new),
    ));
    let packages = ["a", "b"].map(|name| {
        let files = ["__init__.py", "__init__.pyi", "c.py"].map(|file| InstalledFile {
            path: format!("{name}/{file}"),
            crc32: 0,
        });
        Package {
            name: name.parse().expect("this is a name"),
            version: crate::base::pep::Version::new([1]),
            requires: Vec::new(),
            uploaded: None,
            facts: Arc::new(WheelFacts {
                files: files.into(),
                ..WheelFacts::default()
            }),
            code: Some(code.clone()),
        }
    });
    let manifest = crate::formats::manifest::parse("target.python = '3.12'\npackages.a = '*'")
        .expect("this is a manifest");
    let mut request = manifest.request(
        &manifest
            .target
            .as_ref()
            .expect("it has one")
            .named("default"),
    );
    let _ = crate::extract::python::read(input, crate::model::python::Detail::Outline);
    let _ = crate::extract::python::read_notebook(input);
    // As the user's own file too, so that its functions are gone through.
    let parsed = Parsed {
        module: code.0.clone().ok(),
        ..Parsed::default()
    };
    request.imports.own = Arc::new(OwnCode {
        files: vec![OwnFile::new("main.py", || parsed)],
        ..OwnCode::default()
    });
    let _ = python::walk(
        &Site::new(&packages, &request.target, &request.knowledge),
        &request.imports,
    );
}

/// The files of a project besides its lock: `pyproject.toml`, a base image's record, other tools' locks and their settings.
pub fn project(input: &[u8]) {
    use crate::formats::{base, edit, foreign, manifest};
    let text = String::from_utf8_lossy(input);
    crate::sources::settings::parse_as_either(&text);
    let _ = manifest::parse_tool_table(&text)
        .map(|settings| settings.map(|settings| settings.variants()));
    if let Ok(record) = base::Record::parse(&text) {
        record
            .packages
            .keys()
            .for_each(|name| drop((record.package(name), record.host_libraries())));
    }
    if let (Ok(mut document), Ok(wanted)) = (
        edit::Document::parse(&text),
        "a>1".parse::<crate::base::pep::Requirement>(),
    ) {
        let _ = (
            document.remove_requirement(None, &wanted.name),
            document.add_requirement(None, &wanted, None, true),
            document.remove_entry(None, &wanted.name),
        );
        assert!(
            edit::Document::parse(&document.render()).is_ok(),
            "an edit broke the file"
        );
    }
    let target = manifest::parse("target.python = '3.12'")
        .ok()
        .and_then(|it| it.target)
        .expect("this is a manifest")
        .named("default");
    let selection = foreign::Selection::usual(target.markers().expect("it is usual"));
    let path = std::path::Path::new("lock");
    let _ = toml::from_str::<foreign::UvLock>(&text).map(|lock| {
        (
            lock.installed(path, &selection, &Default::default())
                .is_ok(),
            lock.combinations(path, &selection.markers).is_ok(),
            lock.demands(&selection),
        )
    });
    let _ =
        toml::from_str::<foreign::Pylock>(&text).map(|lock| lock.pins(path, &selection).is_ok());
    let _ =
        toml::from_str::<foreign::PdmLock>(&text).map(|lock| lock.pins(path, &selection).is_ok());
    let _ = foreign::PixiLock::parse(&text).map(|lock| lock.pins(path, &selection).is_ok());
    let _ = foreign::PipfileLock::parse(&text)
        .map(|lock| lock.pins(path, &selection, |it| Ok(it.to_owned())).is_ok());
    let _ = foreign::script::Block::find(&text).map(|block| block.replaced(&text, &block.toml));
    let _ = text.parse::<crate::model::target::PythonRequest>();
    let _ = toml::from_str::<foreign::PoetryLock>(&text)
        .map(|lock| lock.pins(path, &selection).is_ok());
}

/// A lock holds a manifest, so both are tried.
pub fn lock(input: &[u8]) {
    let text = String::from_utf8_lossy(input);
    let manifest = crate::formats::manifest::parse(&text).ok();
    let Ok(stored) = crate::formats::lock::parse(&text) else {
        return;
    };
    crate::formats::lock::differences(&stored, manifest.as_ref());
    for (lock, target) in stored
        .lock()
        .iter()
        .flat_map(|lock| lock.targets.iter().map(move |target| (lock, target)))
    {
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
            ("python", super::python),
            ("project", super::project),
        ];
        for (name, target) in targets {
            let folder = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
                .join("fuzz/inputs")
                .join(name);
            let inputs = std::fs::read_dir(folder)
                .unwrap()
                .map(|entry| std::fs::read(entry.unwrap().path()).unwrap());
            assert!(inputs.inspect(|input| target(input)).count() > 0, "{name}");
        }
    }
}
