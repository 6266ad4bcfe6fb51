//! Where a task's output file is.

use std::path::{Path, PathBuf};

use trueidle_lifecycle::{Session, Task};
use trueidle_system::files::user_id;

use super::follower::Follower;
use crate::claude::layout;

/// No record names a monitor's file. It lies beside its siblings', or in the usual place.
pub(super) fn path_of(session: &Session, task: &Task, follower: Option<&Follower>) -> Option<PathBuf> {
    if let Some(path) = &task.facts.output {
        return Some(path.into());
    }
    let siblings = session
        .tasks()
        .filter_map(|other| Some(Path::new(other.facts.output.as_ref()?).parent()?.to_owned()));
    let conversations = follower.into_iter().flat_map(Follower::conversation_ids).chain([session.id()]);
    let usual = conversations.filter_map(|id| Some(layout::output_folder(user_id(), session.cwd()?, id)));
    let name = format!("{}.output", task.facts.id);
    let paths: Vec<_> = siblings.chain(usual).map(|folder| folder.join(&name)).collect();
    paths
        .iter()
        .find(|path| path.symlink_metadata().is_ok_and(|file| file.is_file()))
        .or(paths.last())
        .cloned()
}
