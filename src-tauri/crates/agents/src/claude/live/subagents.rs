//! The files of a conversation's subagents.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use trueidle_lifecycle::{Event, TaskId, Time};
use trueidle_system::files::read_small;

use super::follower::{Follower, unless_failed};
use super::transcript::Transcript;
use crate::claude::layout::{self, SubagentFile};
use crate::claude::subagent;
use crate::reader::{Problem, Sink};

/// `subagents/workflows/<run>` is the deepest folder that holds transcripts.
const FOLDER_DEPTH: usize = 3;

#[derive(Default)]
pub(super) struct Subagents {
    /// Each with its conversation.
    folders: BTreeMap<PathBuf, usize>,
    metas: BTreeMap<PathBuf, Vec<u8>>,
    /// Files in a shared conversation that are not known to be of this process's subagents.
    unclaimed: BTreeMap<PathBuf, TaskId>,
}

impl Follower {
    /// Adds the folders that must be watched to `folders`.
    pub fn read_subagents(
        &mut self,
        folder: &Path,
        conversation: usize,
        folders: &mut BTreeSet<PathBuf>,
        sink: &mut Sink,
    ) {
        let (mut files, mut next) = (Vec::new(), vec![(folder.to_owned(), FOLDER_DEPTH)]);
        while let Some((folder, depth)) = next.pop() {
            let Some(entries) = unless_failed(&folder, fs::read_dir(&folder), &mut self.failures) else {
                continue;
            };
            for entry in entries.flatten() {
                match entry.file_type() {
                    Ok(kind) if kind.is_dir() => next.extend((depth > 1).then(|| (entry.path(), depth - 1))),
                    _ => files.push(entry.path()),
                }
            }
            self.subagents.folders.insert(folder.clone(), conversation);
            folders.insert(folder);
        }
        for path in files {
            folders.extend(self.read_subagent_file(&path, sink));
        }
    }

    /// Reads that file alone. Returns false if it is no subagent's.
    pub fn subagent_file_changed(&mut self, path: &Path, sink: &mut Sink) -> bool {
        let is_watched = path
            .parent()
            .is_some_and(|it| self.subagents.folders.contains_key(it) && self.folders.contains(it));
        let is_subagents = is_watched && layout::subagent_file(path).is_some();
        if is_subagents && let Some(folder) = self.read_subagent_file(path, sink) {
            self.folders_changed |= self.folders.insert(folder);
        }
        is_subagents
    }

    /// A subagent's files appear before the row that tells of its launch.
    pub fn claim_subagents(&mut self, sink: &mut Sink) {
        let claimed = self.subagents.unclaimed.extract_if(.., |_, task| sink.started_at(task).is_some());
        for (path, _) in claimed.collect::<Vec<_>>() {
            self.subagent_file_changed(&path, sink);
        }
    }

    /// Returns the folder that the file leads to, if it is a link. A hand-over leaves one.
    fn read_subagent_file(&mut self, path: &Path, sink: &mut Sink) -> Option<PathBuf> {
        let (file, conversation) =
            (layout::subagent_file(path)?, *self.subagents.folders.get(path.parent()?)?);
        let written = path.metadata().ok()?.modified().map_or(sink.now, Time::from);
        let (SubagentFile::Meta(task) | SubagentFile::Transcript(task)) = &file;
        // A link is newer than what it leads to.
        if written < self.entry.started_at && !path.is_symlink() {
            return None;
        }
        let is_ours = || sink.started_at(task).is_some() || self.transcripts.contains_key(path);
        if self.is_shared_at(conversation, written) && !is_ours() {
            self.subagents.unclaimed.insert(path.to_owned(), task.clone());
            return None;
        }
        match file {
            SubagentFile::Meta(task) => {
                self.read_meta(path, task, written, sink);
                None
            }
            SubagentFile::Transcript(task) => {
                let target = fs::read_link(path).ok().and_then(|target| Some(path.parent()?.join(target)));
                let path = target.as_deref().unwrap_or(path);
                self.transcripts.entry(path.to_owned()).or_insert_with(|| Transcript::of_subagent(task));
                self.read_transcript(path, sink);
                Some(target?.parent()?.to_owned())
            }
        }
    }

    /// A read that catches the file empty is followed by another when it has been written.
    fn read_meta(&mut self, path: &Path, task: TaskId, written: Time, sink: &mut Sink) {
        self.failures
            .retain(|failure| !matches!(failure, Problem::Unreadable { path: failed, .. } if failed == path));
        let Some((bytes, _)) = unless_failed(path, read_small(path), &mut self.failures) else { return };
        if bytes.is_empty() || self.subagents.metas.get(path) == Some(&bytes) {
            return;
        }
        match subagent::decode_meta(task.clone(), &bytes) {
            Ok(event) => {
                if subagent::is_teammate(&bytes) {
                    self.team.add_inside(task.clone(), layout::transcript_beside(path, &task));
                }
                match event {
                    // `/clear` writes the file anew, also for a subagent that has been stopped.
                    Some(Event::TaskStarted(facts)) => {
                        sink.record(Event::TaskFound(facts), written);
                        // A job that takes a subagent over goes on from the row that says it was interrupted.
                        if self.entry.job.is_some() {
                            sink.record(Event::TaskResumed(task), written);
                        }
                    }
                    Some(end) => sink.record(end, written),
                    None => {}
                }
                self.subagents.metas.insert(path.to_owned(), bytes);
            }
            Err(error) => self.failures.push(Problem::unreadable(path, &error)),
        }
    }
}
