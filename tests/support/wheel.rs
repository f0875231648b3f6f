//! Wheels and source archives.

use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};

use base64::Engine;
use sha2::{Digest, Sha256};
use zip::write::SimpleFileOptions;

use super::Library;

#[derive(Clone)]
pub struct Wheel {
    pub name: String,
    pub version: String,
    metadata_version: String,
    tag: String,
    headers: String,
    files: BTreeMap<String, Vec<u8>>,
}

impl Wheel {
    pub fn new(name: &str, version: &str) -> Self {
        Self {
            name: name.to_owned(),
            version: version.to_owned(),
            metadata_version: version.to_owned(),
            tag: format!("py3-none-manylinux_2_17_{}", std::env::consts::ARCH),
            headers: String::new(),
            files: BTreeMap::new(),
        }
    }

    pub fn requires(self, requirement: &str) -> Self {
        self.header("Requires-Dist", requirement)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\n");
        self
    }

    /// Any build tag, then Python, ABI and platform.
    pub fn tag(mut self, tag: &str) -> Self {
        self.tag = tag.to_owned();
        self
    }

    /// Adds a local version to the file name alone, as vendors do with `mv`.
    pub fn renamed(mut self, label: &str) -> Self {
        self.version += &format!("+{label}");
        self
    }

    pub fn file(mut self, path: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.to_owned(), contents.into());
        self
    }

    pub fn library(self, folder: &str, library: &Library) -> Self {
        self.file(&format!("{folder}/{}", library.soname), library.build())
    }

    /// Makes `import <the project>` run `first`, and then open `library` as Python opens an extension.
    pub fn loads(self, first: &str, library: &Library) -> Self {
        let (package, file) = (self.name.replace('-', "_"), &library.soname);
        let code = format!("{first}\nimport ctypes\nctypes.CDLL(__path__[0] + '/{file}')\n");
        self.library(&package, library)
            .file(&format!("{package}/__init__.py"), code)
    }

    pub fn filename(&self) -> String {
        format!(
            "{}-{}-{}.whl",
            self.name.replace('-', "_"),
            self.version,
            self.tag
        )
    }

    pub fn metadata(&self) -> String {
        format!(
            "Metadata-Version: 2.1\nName: {}\nVersion: {}\n{}",
            self.name, self.metadata_version, self.headers
        )
    }

    pub fn build(&self) -> Vec<u8> {
        let info = format!(
            "{}-{}.dist-info",
            self.name.replace('-', "_"),
            self.metadata_version
        );
        let about = format!(
            "Wheel-Version: 1.0\nRoot-Is-Purelib: false\nTag: {}\n",
            self.tag
        );
        let mut files: Vec<(String, Vec<u8>)> = self.files.clone().into_iter().collect();
        files.extend([
            (format!("{info}/METADATA"), self.metadata().into()),
            (format!("{info}/WHEEL"), about.into()),
        ]);
        let line = |(path, bytes): &(String, Vec<u8>)| {
            let digest =
                base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(Sha256::digest(bytes));
            format!("{path},sha256={digest},{}\n", bytes.len())
        };
        let record = files.iter().map(line).collect::<String>() + &format!("{info}/RECORD,,\n");
        files.push((format!("{info}/RECORD"), record.into()));

        let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
        for (path, bytes) in files {
            archive
                .start_file(
                    path,
                    SimpleFileOptions::default().compression_level(Some(2)),
                )
                .unwrap();
            archive.write_all(&bytes).unwrap();
        }
        archive.finish().unwrap().into_inner()
    }

    pub fn write_into(&self, folder: &Path) -> PathBuf {
        std::fs::create_dir_all(folder).unwrap();
        let path = folder.join(self.filename());
        std::fs::write(&path, self.build()).unwrap();
        path
    }
}

/// A `.tar.gz` with these files in its one folder.
pub fn sdist(folder: &str, files: &[(&str, &str)]) -> Vec<u8> {
    let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(
        Vec::new(),
        flate2::Compression::fast(),
    ));
    for (name, contents) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(contents.len() as u64);
        archive
            .append_data(&mut header, format!("{folder}/{name}"), contents.as_bytes())
            .unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}
