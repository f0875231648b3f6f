//! Fetches one commit with the user's own git, so that their keys and credential helpers serve.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::host::output_of;
use crate::base::error::{Error, Result};
use crate::base::text;
use crate::model::source::{Repository, Revision};

pub struct Checkout<'a> {
    folder: tempfile::TempDir,
    repository: &'a Repository,
}

impl<'a> Checkout<'a> {
    /// Without a revision, the default branch. Submodules and symbolic links come only `for_build`.
    pub fn new(
        repository: &'a Repository,
        revision: Option<&Revision>,
        for_build: bool,
    ) -> Result<Self> {
        let folder = tempfile::tempdir()
            .map_err(|cause| Error::io("create", &std::env::temp_dir(), cause))?;
        let (checkout, wanted) = (
            Self { folder, repository },
            revision.map_or("HEAD", Revision::as_str),
        );
        checkout.git(&["init", "--quiet"])?;
        checkout.git(&["remote", "add", "origin", "--", repository.url().as_str()])?;
        let fetched = match checkout.git(&["fetch", "--quiet", "--depth=1", "origin", wanted]) {
            // A server knows no short commit, and need not hand out a whole one by its name.
            Err(_) if revision.is_some_and(Revision::is_hexadecimal) => checkout
                .git(&["fetch", "--quiet", "--tags", "origin"])
                .map(|_| wanted),
            shallow => shallow.map(|_| "FETCH_HEAD"),
        }?;
        let symlinks = format!("core.symlinks={for_build}");
        checkout.git(&[
            "-c",
            &symlinks,
            "checkout",
            "--quiet",
            "--detach",
            &format!("{fetched}^{{commit}}"),
            "--",
        ])?;
        if for_build {
            checkout.git(&["submodule", "update", "--quiet", "--init", "--recursive"])?;
        }
        Ok(checkout)
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    pub fn commit(&self) -> Result<Revision> {
        self.git(&["rev-parse", "HEAD"])?
            .trim()
            .parse()
            .map_err(Error::input)
    }

    fn git(&self, arguments: &[&str]) -> Result<String> {
        let mut git = git_in(self.path());
        git.args(["-c", "core.hooksPath=/dev/null"])
            .stdin(Stdio::null());
        git.env("GIT_TERMINAL_PROMPT", "0")
            .env("GIT_LFS_SKIP_SMUDGE", "1");
        if let Some(credentials) = &self.repository.credentials {
            // Through the environment, so that neither a list of processes nor an error shows them.
            git.args(["-c", r#"credential.helper=!printf 'username=%s\npassword=%s\n' "$SL_USER" "$SL_PASSWORD"; :"#]);
            git.env("SL_USER", &credentials.user).env(
                "SL_PASSWORD",
                credentials.password.as_deref().unwrap_or_default(),
            );
        }
        let output = git.args(arguments).output().map_err(|cause| {
            Error::io("run", Path::new("git"), cause)
                .with_hint("install git, which a git source needs")
        })?;
        if output.status.success() {
            return Ok(String::from_utf8_lossy(&output.stdout).into_owned());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        let cause = text::printable(
            said.lines()
                .next()
                .unwrap_or("git gives no reason")
                .trim_start_matches("fatal: "),
        );
        Err(
            Error::network(format!("cannot fetch {}: {cause}", self.repository))
                .with_hint("check the address and the revision, and that `git clone` works for it"),
        )
    }
}

/// When a revision of the user's own repository was committed, in microseconds since 1970.
pub fn time_of(folder: &Path, revision: &str) -> Option<i64> {
    let commit = format!("{revision}^{{commit}}");
    let seconds = in_own_repository(
        folder,
        &[
            "log",
            "-1",
            "--no-show-signature",
            "--format=%ct",
            "--end-of-options",
            &commit,
            "--",
        ],
    )?;
    seconds.trim().parse::<i64>().ok()?.checked_mul(1_000_000)
}

/// Whether `folder` is in a repository whose first commit is yet to be made.
pub fn has_no_commit(folder: &Path) -> bool {
    in_own_repository(folder, &["symbolic-ref", "HEAD"]).is_some()
        && time_of(folder, "HEAD").is_none()
}

/// Those of `paths` that no commit would hold: git ignores them, or they lie in a submodule that is as it was at `revision`.
pub fn beyond_its_sight<'a>(
    folder: &Path,
    revision: &str,
    paths: impl Iterator<Item = &'a str>,
) -> Vec<&'a str> {
    let list = |arguments: &[&str]| in_own_repository(folder, arguments);
    let seen = list(&[
        "ls-files",
        "-z",
        "--cached",
        "--others",
        "--exclude-standard",
    ]);
    let changed = list(&[
        "diff-index",
        "-z",
        "--name-only",
        "--relative",
        "--end-of-options",
        revision,
        "--",
    ]);
    let Some((seen, changed)) = seen.zip(changed) else {
        return Vec::new();
    };
    let seen: HashSet<&str> = seen.split_terminator('\0').collect();
    // A repository within this one that is yet to be added is listed with a final slash.
    let added = seen.iter().copied().filter(|it| it.ends_with('/'));
    let changed = Vec::from_iter(changed.split_terminator('\0').chain(added));
    let has_changed = |path: &str| changed.iter().any(|it| Path::new(path).starts_with(it));
    paths
        .filter(|path| !seen.contains(path) && !has_changed(path))
        .collect()
}

/// A file in `folder`, as that revision has it.
pub fn file_at(folder: &Path, revision: &str, name: &str) -> Option<String> {
    in_own_repository(
        folder,
        &[
            "cat-file",
            "blob",
            "--end-of-options",
            &format!("{revision}:./{name}"),
        ],
    )
}

/// Writes the files of a revision that match `patterns` below `into`, and gives the place of `folder` there. It has an
/// index of its own, so the user's is not touched.
pub fn copy_files(
    folder: &Path,
    revision: &str,
    patterns: &[&str],
    into: &Path,
) -> Result<PathBuf> {
    let copy = || {
        let ask = |flag| {
            Some(
                in_own_repository(folder, &["rev-parse", flag])?
                    .trim_end_matches('\n')
                    .to_owned(),
            )
        };
        let (top, prefix) = (ask("--show-toplevel")?, ask("--show-prefix")?);
        let git = |arguments: &[&str]| {
            let mut git = git_in(Path::new(&top));
            git.env("GIT_INDEX_FILE", into.join("index"))
                .args(arguments);
            git
        };
        output_of(&mut git(&[
            "read-tree",
            "--no-sparse-checkout",
            "--end-of-options",
            revision,
        ]))?;
        let mut list = git(&["ls-files", "-z", "--"])
            .args(patterns)
            .stdout(Stdio::piped())
            .spawn()
            .ok()?;
        let tree = into.join("tree");
        let place = format!("--prefix={}/", tree.display());
        let written = git(&["checkout-index", "-z", "--stdin", &place])
            .stdin(list.stdout.take()?)
            .status();
        (list.wait().ok()?.success() && written.ok()?.success()).then(|| tree.join(prefix))
    };
    copy().ok_or_else(|| Error::input("git cannot check its files out"))
}

fn in_own_repository(folder: &Path, arguments: &[&str]) -> Option<String> {
    output_of(git_in(folder).args(arguments))
}

/// For the repository that `folder` lies in.
fn git_in(folder: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(folder);
    // In a commit hook, these name the user's repository as it is seen from its top.
    for variable in [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_OBJECT_DIRECTORY",
        "GIT_COMMON_DIR",
    ] {
        git.env_remove(variable);
    }
    git
}
