//! Where a task's output file is.

use std::path::{Path, PathBuf};

use trueidle_lifecycle::{Session, SessionId, Task};
use trueidle_system::System;
use trueidle_system::files::{entries, user_id};

use crate::claude::layout;
use crate::claude::sessions::follower::ClaudeSession;

/// No record names a monitor's file. It lies beside its siblings', or in the usual place.
pub fn path_of(
    session: &Session,
    task: &Task,
    follower: Option<&ClaudeSession>,
) -> Option<PathBuf> {
    if let Some(path) = &task.facts.output {
        return Some(path.into());
    }
    let siblings = session
        .tasks()
        .filter_map(|other| Some(Path::new(other.facts.output.as_ref()?).parent()?.to_owned()));
    let conversations = follower
        .into_iter()
        .flat_map(|follower| follower.conversations.ids())
        .chain([session.id()]);
    let usual = conversations.flat_map(|id| match System::THIS {
        System::Windows => folders_on_windows(&std::env::temp_dir(), id),
        _ => session
            .cwd()
            .map(|cwd| layout::output_folder(user_id(), cwd, id))
            .into_iter()
            .collect(),
    });
    let name = format!("{}.output", task.facts.id);
    let paths: Vec<_> = siblings
        .chain(usual)
        .map(|folder| folder.join(&name))
        .collect();
    paths
        .iter()
        .find(|path| path.symlink_metadata().is_ok_and(|file| file.is_file()))
        .or(paths.last())
        .cloned()
}

/// There a project's folder is named by a hash that we cannot compute.
fn folders_on_windows(temporary: &Path, conversation: &SessionId) -> Vec<PathBuf> {
    let candidates = entries(&temporary.join("claude"))
        .map(|project| project.join(conversation.as_str()).join("tasks"));
    candidates.filter(|folder| folder.is_dir()).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn on_windows_a_conversations_folder_is_found_under_any_project() {
        let temporary = tempfile::tempdir().unwrap();
        let folders = [
            "37698314a6aef6e5/ours/tasks",
            "0123456789abcdef/other/tasks",
        ]
        .map(|folder| temporary.path().join("claude").join(folder));
        for folder in &folders {
            std::fs::create_dir_all(folder).unwrap();
        }
        assert_eq!(
            super::folders_on_windows(temporary.path(), &"ours".into()),
            folders[..1]
        );
    }
}
