//! A temporary project folder, and the commands run in it.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};

use serde_json::Value;

use super::{Index, Wheel, tools};

pub struct Project {
    folder: tempfile::TempDir,
    variables: BTreeMap<String, String>,
}

impl Project {
    /// A project whose `[packages]` table, and whatever follows it, is `packages`.
    pub fn new(index: &Index, packages: &str) -> Self {
        let project = Self::empty()
            .env("UV_DEFAULT_INDEX", &index.url())
            .env("PIP_INDEX_URL", &index.url());
        project.manifest("", packages);
        project
    }

    /// A project with this `pyproject.toml`, and no `stack.toml`.
    pub fn with_pyproject(index: &Index, text: &str) -> Self {
        let project = Self::empty()
            .env("UV_DEFAULT_INDEX", &index.url())
            .env("PIP_INDEX_URL", &index.url());
        project.write("pyproject.toml", text);
        project
    }

    /// Commits all that is in a folder, which becomes a repository if it is none. Returns the commit.
    pub fn commit(&self, folder: &str) -> String {
        let git = "git -c user.name=test -c user.email=test@example.com -c init.defaultBranch=main";
        let line = format!(
            "cd {folder}; {git} init -q; git add -A; {git} commit -qm change; git rev-parse HEAD"
        );
        self.shell(&line).exits(0).stdout.trim().to_owned()
    }

    /// The names of the packages that `.venv` has of its own, apart from pip's.
    pub fn installed(&self) -> String {
        let list = "ls -d .venv/lib/*/site-packages/*.dist-info | sed 's|.*/||; s|-.*||' | grep -vxE 'pip|setuptools' | xargs";
        self.shell(list).stdout.trim().to_owned()
    }

    pub fn empty() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().join("home").display().to_string();
        let path = format!("{}:/usr/bin:/bin", tools::folder().join("bin").display());
        let variables = [
            ("HOME", home.as_str()),
            ("PATH", &path),
            ("STACKLOCK_CACHE_DIR", &format!("{home}/cache")),
            ("STACKLOCK_HTTP_BACKOFF", "0.001"),
            ("PIP_CONFIG_FILE", "/dev/null"),
            ("UV_PYTHON_DOWNLOADS", "never"),
        ];
        std::fs::create_dir(&home).unwrap();
        Self {
            folder,
            variables: variables
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .into(),
        }
    }

    /// A project that reaches the default index with the caller's settings, and has caches of its own.
    pub fn online() -> Self {
        let mut project = Self::empty();
        let cache = project.path("home/cache").display().to_string();
        let path = format!(
            "{}:{}",
            tools::folder().join("bin").display(),
            std::env::var("PATH").unwrap()
        );
        project.variables = std::env::vars().collect();
        project
            .env("PATH", &path)
            .env("STACKLOCK_CACHE_DIR", &cache)
            .env("UV_CACHE_DIR", &format!("{cache}/uv"))
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.variables.insert(name.to_owned(), value.to_owned());
        self
    }

    /// Writes `stack.toml`. Unless `target` says otherwise, it is for the tools' Python on this CPU.
    pub fn manifest(&self, target: &str, packages: &str) -> &Self {
        let unless = |key: &str, line: String| {
            if target.contains(key) {
                String::new()
            } else {
                line
            }
        };
        let python = unless(
            "python",
            format!("python = \"{}\"\n", tools::python_series()),
        );
        let platform = unless(
            "platform",
            format!("platform = \"{}-manylinux_2_40\"\n", std::env::consts::ARCH),
        );
        self.write(
            "stack.toml",
            format!("[target]\n{python}{platform}{target}\n\n[packages]\n{packages}\n"),
        )
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_else(|cause| panic!("{name}: {cause}"))
    }

    #[track_caller]
    pub fn replace(&self, name: &str, old: &str, new: &str) -> &Self {
        let text = self.read(name);
        assert!(text.contains(old), "{name} lacks {old}:\n{text}");
        self.write(name, text.replace(old, new))
    }

    pub fn forget_cache(&self) -> &Self {
        let _may_be_absent = std::fs::remove_dir_all(self.path("home/cache"));
        self
    }

    /// A program in this folder, with none of the caller's settings.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(&self.folder)
            .env_clear()
            .envs(&self.variables)
            .env("SL", env!("CARGO_BIN_EXE_stacklock"));
        command
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn stacklock(&self, arguments: &str) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_stacklock"));
        command.args(arguments.split_whitespace());
        command
    }

    pub fn run(&self, arguments: &str) -> Output {
        self.stacklock(arguments).output().unwrap().into()
    }

    /// Runs a shell line, in which `$SL` is stacklock.
    pub fn shell(&self, line: &str) -> Output {
        self.command("/bin/sh")
            .args(["-ec", line])
            .output()
            .unwrap()
            .into()
    }

    /// Solves afresh, and returns `name==version` for each locked file.
    #[track_caller]
    pub fn solve(&self) -> String {
        self.run("lock --upgrade").exits(0);
        self.pins()
    }

    pub fn pins(&self) -> String {
        let packages = self.lock()["package"]
            .as_array()
            .cloned()
            .unwrap_or_default();
        let pin = |package: &Value| {
            format!("{}=={}", package["name"], package["version"]).replace('"', "")
        };
        packages.iter().map(pin).collect::<Vec<_>>().join(" ")
    }

    pub fn lock(&self) -> Value {
        toml::from_str(&self.read("stack.lock")).unwrap()
    }

    /// A package's entry in the lock.
    pub fn locked(&self, name: &str) -> Value {
        self.lock()["package"]
            .as_array()
            .unwrap()
            .iter()
            .find(|package| package["name"] == name)
            .unwrap()
            .clone()
    }

    /// Installs these wheels, one after another and with no check, into `.venv`.
    pub fn install<'a>(&self, wheels: impl IntoIterator<Item = &'a Wheel>) -> &Self {
        self.shell("[ -d .venv ] || uv venv --quiet --python python3 .venv")
            .exits(0);
        for wheel in wheels {
            let path = wheel.write_into(&self.path("home/wheels"));
            self.shell(&format!(
                "uv pip install --no-cache --no-index --no-deps '{}'",
                path.display()
            ))
            .exits(0);
        }
        self
    }

    /// Serves a folder with a real static server. `tls_files` are its certificate and key.
    pub fn serve(&self, folder: &str, tls_files: &[&str]) -> StaticServer {
        let mut python = self.command("python");
        python
            .arg(tools::repository().join("tests/support/static_server.py"))
            .arg(folder)
            .args(tls_files);
        let mut process = python.stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .next()
            .unwrap()
            .unwrap();
        StaticServer { url, process }
    }

    /// The real loader's verdict on `.venv`.
    pub fn import(&self, modules: &str) -> Output {
        self.shell(&format!(".venv/bin/python -c 'import {modules}'"))
    }
}

pub struct StaticServer {
    pub url: String,
    process: Child,
}

impl Drop for StaticServer {
    fn drop(&mut self) {
        self.process
            .kill()
            .and_then(|()| self.process.wait())
            .unwrap();
    }
}

pub struct Output {
    /// `None` after a signal.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Output {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

impl Output {
    pub fn all(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}", self.all());
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        assert!(
            self.all().contains(text),
            "`{text}` is not in:\n{}",
            self.all()
        );
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        assert!(
            !self.all().contains(text),
            "`{text}` is in:\n{}",
            self.all()
        );
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|cause| panic!("{cause}:\n{}", self.all()))
    }
}
