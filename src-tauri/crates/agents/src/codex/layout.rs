//! Where Codex keeps things under its home folder.

use std::path::{Path, PathBuf};

use trueidle_lifecycle::SessionId;
use trueidle_system::files::entries;

pub const ROOT_VARIABLE: &str = "CODEX_HOME";
pub const ROOT_NAME: &str = ".codex";
/// `sessions/YYYY/MM/DD` holds the rollouts of the threads that were made on that local date.
pub const DAY_FOLDER: &str = "sessions/%Y/%m/%d";
const LOCKS: &str = "thread-writer-locks";
const ID_LENGTH: usize = 36;

/// A process makes a lock file when it loads a thread, and removes it when it unloads the thread in
/// good order.
pub fn locks_folder(root: &Path) -> PathBuf {
    root.join(LOCKS)
}

pub fn rollouts_folder(root: &Path) -> PathBuf {
    root.join("sessions")
}

pub fn all_rollouts(root: &Path) -> impl Iterator<Item = PathBuf> {
    let months = entries(&rollouts_folder(root)).flat_map(|year| entries(&year));
    months
        .flat_map(|month| entries(&month))
        .flat_map(|day| entries(&day))
}

pub fn titles_file(root: &Path) -> PathBuf {
    root.join("session_index.jsonl")
}

pub fn daemon_file(root: &Path) -> PathBuf {
    root.join("app-server-daemon/daemon.pid")
}

pub fn control_socket(root: &Path) -> PathBuf {
    root.join("app-server-control/app-server-control.sock")
}

pub fn lock_of(root: &Path, thread: &SessionId) -> PathBuf {
    locks_folder(root).join(format!("{thread}.lock"))
}

fn as_id(text: &str) -> Option<SessionId> {
    (text.len() == ID_LENGTH
        && text
            .bytes()
            .all(|byte| byte.is_ascii_hexdigit() || byte == b'-'))
    .then(|| text.into())
}

pub fn thread_of_lock(path: &Path) -> Option<SessionId> {
    as_id(
        path.file_name()?
            .to_str()?
            .strip_suffix(".lock")
            .filter(|_| path.parent().is_some_and(|folder| folder.ends_with(LOCKS)))?,
    )
}

/// `rollout-<time>-<thread>.jsonl`, with `_<another id>` after the thread once it has been
/// reverted.
pub fn thread_of_rollout(path: &Path) -> Option<SessionId> {
    let name = path
        .file_name()?
        .to_str()?
        .strip_prefix("rollout-")?
        .strip_suffix(".jsonl")?;
    let name = name.split('_').next()?;
    as_id(name.get(name.len().checked_sub(ID_LENGTH)?..)?)
}

/// Spells a rollout's path with our name for the root. Its process may know the root by another.
pub fn rollout_under(root: &Path, path: &Path) -> PathBuf {
    let parts: Vec<_> = path.iter().collect();
    rollouts_folder(root).join(
        parts[parts.len().saturating_sub(4)..]
            .iter()
            .collect::<PathBuf>(),
    )
}

pub fn daemon_pid(file: &[u8]) -> Option<u32> {
    serde_json::from_slice::<serde_json::Value>(file).ok()?["pid"]
        .as_u64()?
        .try_into()
        .ok()
}
