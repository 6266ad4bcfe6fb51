//! Which git checkout a folder is in, read from git's own files.

use std::path::{Component, Path, PathBuf};

use trueidle_lifecycle::Checkout;
use trueidle_system::files::read_small;

/// This file names the branch.
pub(crate) const HEAD: &str = "HEAD";
/// What the head reads in a repository that keeps its references in a table.
const PLACEHOLDER_BRANCH: &str = ".invalid";

/// Also returns the folder that holds its [`HEAD`].
pub(crate) fn checkout_of(folder: &Path) -> Option<(Checkout, PathBuf)> {
    let mut above = folder.ancestors().filter(|top| top.is_absolute());
    let (top, git, head) = above.find_map(|top| {
        let dot_git = top.join(".git");
        let git = match line_in(&dot_git) {
            Some(link) => resolve(top, link.strip_prefix("gitdir:")?.trim_start()),
            None => dot_git,
        };
        line_in(&git.join(HEAD)).map(|head| (top, git, head))
    })?;
    let common = line_in(&git.join("commondir")).map(|path| resolve(&git, &path));
    let main_top = common.as_deref().map_or(top, checkout_around);
    let checkout = Checkout {
        branch: head
            .strip_prefix("ref: refs/heads/")
            .filter(|branch| *branch != PLACEHOLDER_BRANCH)
            .map(str::to_owned),
        worktree: common
            .as_ref()
            .and(git.file_name())
            .map(|name| name.to_string_lossy().into_owned()),
        main_folder: resolve(main_top, folder.strip_prefix(top).ok()?)
            .to_string_lossy()
            .into_owned(),
    };
    Some((checkout, git))
}

/// A bare repository stands for its own checkout, unless it is tucked away as `.git` or `.bare`.
fn checkout_around(repository: &Path) -> &Path {
    let is_hidden = repository
        .file_name()
        .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    repository
        .parent()
        .filter(|_| is_hidden)
        .unwrap_or(repository)
}

fn line_in(file: &Path) -> Option<String> {
    Some(
        String::from_utf8_lossy(&read_small(file).ok()?.0)
            .lines()
            .next()?
            .trim()
            .to_owned(),
    )
}

/// Links are not followed, so that the result is spelt as the agent spells its folder.
fn resolve(base: &Path, path: impl AsRef<Path>) -> PathBuf {
    let mut resolved = PathBuf::new();
    for part in base.join(path).components() {
        match part {
            Component::ParentDir => _ = resolved.pop(),
            part => resolved.push(part),
        }
    }
    resolved
}
