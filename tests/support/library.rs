//! Shared libraries, built by the real compiler and linker.

use std::collections::HashMap;
use std::fs;
use std::process::Command;
use std::sync::{Arc, LazyLock, Mutex, OnceLock};

#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Library {
    pub soname: String,
    source: String,
    flags: Vec<String>,
    versions: String,
    linked: Vec<Library>,
}

impl Library {
    pub fn new(soname: &str) -> Self {
        Self {
            soname: soname.to_owned(),
            ..Self::default()
        }
    }

    /// Adds C++ source.
    pub fn code(mut self, source: &str) -> Self {
        self.source += &format!("{source}\n");
        self
    }

    /// Exports a function under each of these exact names.
    pub fn defines(self, names: &str) -> Self {
        names.split_whitespace().fold(self, |library, name| {
            library.code(&format!("extern \"C\" void {name}() {{}}"))
        })
    }

    pub fn imports(self, names: &str) -> Self {
        names
            .split_whitespace()
            .fold(self, |library, name| library.refer("", name))
    }

    pub fn imports_weakly(self, name: &str) -> Self {
        self.refer("__attribute__((weak))", name)
    }

    fn refer(self, attribute: &str, name: &str) -> Self {
        self.code(&format!(
            "extern \"C\" {attribute} void {name}(); __attribute__((used)) static auto use_{name} = &{name};"
        ))
    }

    /// Exports these names with a symbol version.
    pub fn defines_versioned(mut self, version: &str, names: &str) -> Self {
        self.versions += &format!("{version} {{ global: {}; }};\n", names.replace(' ', "; "));
        self.defines(names)
    }

    /// Adds `DT_NEEDED` entries.
    pub fn needs(self, sonames: &str) -> Self {
        sonames
            .split_whitespace()
            .fold(self, |library, soname| library.links(&Self::new(soname)))
    }

    /// Links against `other`, so that imports take its symbol versions.
    pub fn links(mut self, other: &Self) -> Self {
        self.linked.push(other.clone());
        self
    }

    pub fn runpath(self, path: &str) -> Self {
        self.flag(&format!("-Wl,--enable-new-dtags,-rpath,{path}"))
    }

    pub fn rpath(self, path: &str) -> Self {
        self.flag(&format!("-Wl,--disable-new-dtags,-rpath,{path}"))
    }

    pub fn defines_weakly(self, name: &str) -> Self {
        self.code(&format!(
            "extern \"C\" __attribute__((weak)) void {name}() {{}}"
        ))
    }

    pub fn flag(mut self, flag: &str) -> Self {
        self.flags.push(flag.to_owned());
        self
    }

    /// Adds `length` bytes that do not compress, between the symbol tables and `.dynamic`.
    pub fn padded(self, length: usize) -> Self {
        self.flag(&format!("{PADDING_FLAG}{length}"))
            .code(r#"asm(".section .rodata\n.incbin \"padding\"\n.text");"#)
    }

    pub fn build(&self) -> Vec<u8> {
        type Built = HashMap<Library, Arc<OnceLock<Vec<u8>>>>;
        static BUILT: LazyLock<Mutex<Built>> = LazyLock::new(Mutex::default);
        let cell = BUILT
            .lock()
            .unwrap()
            .entry(self.clone())
            .or_default()
            .clone();
        cell.get_or_init(|| self.compile()).clone()
    }

    fn compile(&self) -> Vec<u8> {
        let folder = tempfile::tempdir().unwrap();
        let write =
            |name: &str, contents: &[u8]| fs::write(folder.path().join(name), contents).unwrap();
        let mut gcc = Command::new("gcc");
        gcc.current_dir(&folder).args([
            "-shared",
            "-fPIC",
            "-fno-exceptions",
            "-o",
            "built",
            "source.cc",
        ]);
        gcc.arg(format!("-Wl,-soname,{},--no-as-needed", self.soname))
            .args(&self.flags);
        write("source.cc", self.source.as_bytes());
        for (at, other) in self.linked.iter().enumerate() {
            write(&format!("linked{at}.so"), &other.build());
            gcc.arg(format!("linked{at}.so"));
        }
        if !self.versions.is_empty() {
            write("versions", self.versions.as_bytes());
            gcc.arg("-Wl,--version-script,versions");
        }
        if let Some(length) = self
            .flags
            .iter()
            .find_map(|flag| flag.strip_prefix(PADDING_FLAG))
        {
            // Six bits a byte: deflate codes these with Huffman tables, as it does machine code.
            let mut random = fastrand::Rng::with_seed(1);
            write(
                "padding",
                &(0..length.parse().unwrap())
                    .map(|_: usize| random.u8(..64))
                    .collect::<Vec<_>>(),
            );
        }
        let output = gcc.output().expect("gcc is installed");
        assert!(
            output.status.success(),
            "{}",
            String::from_utf8_lossy(&output.stderr)
        );
        fs::read(folder.path().join("built")).unwrap()
    }
}

const PADDING_FLAG: &str = "-DPADDING=";
