//! Putting a plugin's files in place, and taking them away. No other file is ever touched.

use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use trueidle_system::files::{
    draft_folder, entries, read_small, remove_abandoned_drafts, write_atomically,
};

/// Left in the plugin's folder when we had to make the folder above it too.
const MADE_PARENT: &str = ".made-parent";

/// Whether anything but empty folders is there.
pub(super) fn is_taken(place: &Path) -> bool {
    place
        .symlink_metadata()
        .is_ok_and(|found| !found.is_dir() || entries(place).any(|path| is_taken(&path)))
}

/// `place` is the plugin's folder, or its one file. A failure leaves it as it was.
pub(super) fn write(place: &Path, mut files: Vec<(PathBuf, String)>) -> io::Result<()> {
    // A session restarts a plugin whose file is written, so what has not changed is left alone.
    files.retain(|(path, text)| {
        read_small(path).map_or(true, |(present, _)| present != text.as_bytes())
    });
    match &files[..] {
        [] => Ok(()),
        [(path, text)] if path == place => write_atomically(path, text.as_bytes()),
        _ if is_taken(place) => update_folder(place, &files),
        _ => make_folder(place, files),
    }
}

fn make_folder(folder: &Path, mut files: Vec<(PathBuf, String)>) -> io::Result<()> {
    let parent = folder.parent().ok_or(ErrorKind::InvalidInput)?;
    let makes_parent = !parent.exists();
    if makes_parent {
        files.push((folder.join(MADE_PARENT), String::new()));
    }
    fs::create_dir_all(parent)?;
    let made = draft_folder(parent).and_then(|draft| {
        let built = build(draft.path(), folder, &files)?;
        remove_empty_folders(folder);
        fs::rename(built, folder)
    });
    if made.is_err() && makes_parent {
        _ = fs::remove_dir(parent);
    }
    made
}

fn update_folder(folder: &Path, files: &[(PathBuf, String)]) -> io::Result<()> {
    let draft = draft_folder(folder)?;
    let built = build(draft.path(), folder, files)?;
    for (path, _) in files {
        fs::create_dir_all(path.parent().unwrap_or(folder))?;
        fs::rename(
            built.join(path.strip_prefix(folder).map_err(io::Error::other)?),
            path,
        )?;
    }
    Ok(())
}

/// Writes the files below `draft`, one level deeper than an agent looks for plugins. Returns their
/// folder.
fn build(draft: &Path, folder: &Path, files: &[(PathBuf, String)]) -> io::Result<PathBuf> {
    let built = draft.join("plugin");
    for (path, text) in files {
        write_atomically(
            &built.join(path.strip_prefix(folder).map_err(io::Error::other)?),
            text.as_bytes(),
        )?;
    }
    Ok(built)
}

/// The first of `files` shows that the plugin is ours, so it goes last.
pub(super) fn remove(place: &Path, files: Vec<PathBuf>) -> io::Result<()> {
    let made_parent = place.join(MADE_PARENT);
    let parent_is_ours = made_parent.exists() || place.is_file();
    remove_abandoned_drafts(place);
    for path in files
        .iter()
        .chain([&made_parent])
        .rev()
        .filter(|path| path.symlink_metadata().is_ok())
    {
        fs::remove_file(path)?;
        for folder in path
            .ancestors()
            .skip(1)
            .take_while(|folder| folder.starts_with(place))
        {
            // This fails, as it should, if anything else is there.
            _ = fs::remove_dir(folder);
        }
    }
    if let Some(parent) = place.parent().filter(|_| parent_is_ours) {
        _ = fs::remove_dir(parent);
    }
    Ok(())
}

fn remove_empty_folders(folder: &Path) {
    for inner in entries(folder) {
        remove_empty_folders(&inner);
    }
    _ = fs::remove_dir(folder);
}

/// Removes the empty files that a plugin has left in a folder, and then that folder and the one
/// above it.
pub(super) fn remove_marks(folder: &Path) {
    for mark in entries(folder) {
        if mark
            .symlink_metadata()
            .is_ok_and(|file| file.is_file() && file.len() == 0)
        {
            _ = fs::remove_file(mark);
        }
    }
    for folder in folder.ancestors().take(2) {
        // This fails, as it should, if anything else has been put there.
        _ = fs::remove_dir(folder);
    }
}
