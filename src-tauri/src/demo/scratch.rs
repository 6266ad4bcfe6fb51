//! The folder that a demo plays in.

use std::fs;
use std::path::Path;

pub const PREFIX: &str = "trueidle-demo-";

/// The folder is moved first, so that whoever still writes there cannot add to it while it is being
/// removed. The tray and each agent all try, and the log is in it, so a failure is passed over.
pub fn remove(folder: &Path) {
    let is_ours = folder
        .file_name()
        .is_some_and(|name| name.to_string_lossy().starts_with(PREFIX));
    let moved = folder.with_extension("gone");
    if is_ours && fs::rename(folder, &moved).is_ok() {
        _ = fs::remove_dir_all(moved);
    }
}
