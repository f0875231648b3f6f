//! conda's `environment.yml`.

use serde::Deserialize;

use crate::base::error::{Error, Result};
use crate::base::text;
use crate::model::target::Python;

/// Packages that PyPI has under another name.
const RENAMED: [(&str, &str); 15] = [
    ("dask-core", "dask"),
    ("faiss", "faiss-cpu"),
    ("matplotlib-base", "matplotlib"),
    ("msgpack-python", "msgpack"),
    ("opencv", "opencv-python"),
    ("py-opencv", "opencv-python"),
    ("py-xgboost", "xgboost"),
    ("pyg", "torch-geometric"),
    ("pyqt", "pyqt5"),
    ("pytables", "tables"),
    ("python-graphviz", "graphviz"),
    ("pytorch", "torch"),
    ("pytorch-cpu", "torch"),
    ("pytorch-gpu", "torch"),
    ("seaborn-base", "seaborn"),
];
/// Libraries and tools of the system. A project of such a name on PyPI is another thing, or a stranger's.
const OF_THE_SYSTEM: [&str; 36] = [
    "_*",
    "blas",
    "bzip2",
    "ca-certificates",
    "cpuonly",
    "cuda",
    "cuda-nvcc",
    "cuda-toolkit",
    "cuda-version",
    "cudatoolkit*",
    "cudnn",
    "curl",
    "ffmpeg",
    "gcc*",
    "git",
    "graphviz",
    "gxx*",
    "hdf5",
    "intel-openmp",
    "ld_impl*",
    "libgcc*",
    "libstdcxx*",
    "make",
    "mkl*",
    "nccl",
    "ncurses",
    "nodejs",
    "openssl",
    "pytorch-cuda",
    "pytorch-mutex",
    "readline",
    "sqlite",
    "tk",
    "wget",
    "xz",
    "zlib",
];

#[derive(Deserialize)]
pub struct CondaEnvironment {
    #[serde(default)]
    dependencies: Vec<Dependency>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Dependency {
    Conda(String),
    Pip { pip: Option<Vec<String>> },
}

/// `pytorch::pytorch=1.7.0=py3.8_cuda10.2_0`
pub struct CondaPackage<'a> {
    pub name: &'a str,
    version: &'a str,
    build: Option<&'a str>,
}

impl CondaEnvironment {
    pub fn parse(text: &str) -> Result<Self> {
        serde_norway::from_str(text)
            .map_err(|cause| Error::input(format!("it is no conda environment: {cause}")))
    }

    pub fn packages(&self) -> impl Iterator<Item = CondaPackage<'_>> {
        self.dependencies.iter().filter_map(|it| match it {
            Dependency::Conda(written) => Some(CondaPackage::parse(written)),
            Dependency::Pip { .. } => None,
        })
    }

    /// Each is a line of a requirements file.
    pub fn for_pip(&self) -> impl Iterator<Item = &String> {
        self.dependencies.iter().flat_map(|it| match it {
            Dependency::Pip { pip: Some(lines) } => &lines[..],
            _ => &[],
        })
    }

    /// The series that it names, if it names just one.
    pub fn python(&self) -> Option<Python> {
        let python = self.packages().find(|it| it.name == "python")?;
        let version = python.version.trim_start_matches('=');
        text::join(version.split('.').take(2), ".")
            .trim_end_matches('*')
            .parse()
            .ok()
    }
}

impl<'a> CondaPackage<'a> {
    fn parse(written: &'a str) -> Self {
        let written = written.rsplit("::").next().unwrap_or_default().trim();
        let (name, rest) = written.split_at(
            written
                .find(['=', '<', '>', '!', '~', ' '])
                .unwrap_or(written.len()),
        );
        let rest = rest.trim();
        // A build follows a version's last character, while an operator's `=` follows another sign.
        let mut marks = rest.match_indices(['=', ' ']).map(|(at, _)| at);
        let is_build = |at: &usize| {
            rest[..*at].ends_with(|c: char| c.is_alphanumeric() || c == '*')
                && rest[at + 1..].starts_with(|c: char| c.is_alphanumeric() || c == '*')
        };
        let start = marks.find(is_build);
        Self {
            name,
            version: &rest[..start.unwrap_or(rest.len())],
            build: start.map(|at| &rest[at + 1..]),
        }
    }

    /// Its versions, as pip writes them. To conda, `=1.7` is any 1.7.
    pub fn specifier(&self) -> String {
        let version = self
            .version
            .strip_prefix('=')
            .filter(|it| !it.starts_with('='))
            .unwrap_or(self.version)
            .trim();
        let plain = version.trim_end_matches(['*', '.']);
        match version.chars().next() {
            None | Some('*') => String::new(),
            Some('0'..='9') if plain == version && version.matches('.').count() >= 2 => {
                format!("=={version}")
            }
            Some('0'..='9') => format!("=={plain}.*"),
            Some(_) => version.to_owned(),
        }
    }

    /// `None` if it is no Python package. The name of a Python package's build has `py` in it.
    pub fn name_on_pypi(&self) -> Option<&str> {
        if let Some((_, renamed)) = RENAMED.iter().find(|(own, _)| *own == self.name) {
            return Some(renamed);
        }
        let is_of_system = OF_THE_SYSTEM
            .iter()
            .any(|it| text::matches_prefix_pattern(it, self.name));
        let is_python = self
            .build
            .is_none_or(|build| build.contains("py") || build.contains('*'));
        (is_python && !is_of_system).then_some(self.name)
    }
}
