//! The folder in which an agent's plugin leaves notes for its adapter. Each file's name begins with
//! its writer's pid.

use std::path::{Path, PathBuf};

/// The notes' folder lies two levels down in a folder that is always there.
pub(crate) fn folders_to_watch(notes: &Path) -> impl Iterator<Item = PathBuf> {
    notes.ancestors().take(3).map(Path::to_owned)
}

/// A change to this path may have made the folder.
pub(crate) fn may_have_appeared(notes: &Path, path: &Path) -> bool {
    notes.ancestors().take(2).any(|folder| folder == path)
}

pub(crate) fn pid_of(file: &Path) -> Option<u32> {
    file.file_name()?
        .to_str()?
        .split(['-', '.'])
        .next()?
        .parse()
        .ok()
}
