//! Where a root's daemon is.

use std::path::{Path, PathBuf};

use trueidle_system::files::read_small;

use crate::codex::layout;

/// The pid that a root's daemon had when it last started.
pub fn pid_in(root: &Path) -> Option<u32> {
    layout::daemon_pid(&read_small(&layout::daemon_file(root)).ok()?.0)
}

/// Where a server takes requests. `None` for one that listens only on the network, which we never
/// use.
pub fn socket_of(arguments: &[String], root: &Path) -> Option<PathBuf> {
    let address = |word: &String| {
        word.strip_prefix("--listen=")
            .unwrap_or(word)
            .strip_prefix("unix://")
            .map(PathBuf::from)
    };
    match arguments.iter().find_map(address) {
        Some(path) if path.as_os_str().is_empty() => Some(layout::control_socket(root)),
        Some(path) => Some(path).filter(|path| path.is_absolute()),
        None if arguments.iter().any(|word| word.starts_with("--listen")) => None,
        None => Some(layout::control_socket(root)),
    }
}
