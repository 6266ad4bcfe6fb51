//! Counts the tokens of subagents that were no longer loaded by the time that we heard of them. A
//! subagent's calls are in its own rollout only.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use trueidle_lifecycle::{Event, Observation, SessionId};
use trueidle_system::files::entries;

use crate::codex::layout;
use crate::codex::records::thread::Thread;
use crate::reader::Reader;
use crate::sink::Sink;

#[derive(Default)]
pub struct UnloadedSubagents {
    /// Those that are neither followed nor counted yet.
    pub uncounted: BTreeSet<SessionId>,
    counted: BTreeSet<SessionId>,
    /// The rollouts that have more to read.
    open: Vec<(PathBuf, Reader, Thread)>,
}

impl UnloadedSubagents {
    /// `beside` is the folder of the session's own rollout.
    pub fn read(&mut self, root: &Path, beside: &Path, sink: &mut Sink) -> Vec<Observation> {
        let mut observations = Vec::new();
        loop {
            self.open_rollouts(root, beside);
            let mut has_children = false;
            self.open.retain_mut(|(path, reader, thread)| {
                let is_at_end = reader.read(path, sink, |line, _| {
                    let decoded = thread.decode(line).unwrap_or_default().into_iter();
                    observations
                        .extend(decoded.filter(|said| matches!(said.event, Event::Usage(_))));
                    true
                });
                has_children |= !thread.children.is_empty();
                self.uncounted.extend(thread.children.drain(..));
                !is_at_end
            });
            if !has_children || sink.is_behind() {
                return observations;
            }
        }
    }

    fn open_rollouts(&mut self, root: &Path, beside: &Path) {
        let is_unloaded = |thread: &SessionId| !layout::lock_of(root, thread).exists();
        let mut wanted: BTreeSet<_> = self.uncounted.extract_if(.., is_unloaded).collect();
        wanted.retain(|thread| self.counted.insert(thread.clone()));
        if wanted.is_empty() {
            return;
        }
        for path in entries(beside).chain(layout::all_rollouts(root)) {
            if layout::thread_of_rollout(&path).is_some_and(|thread| wanted.remove(&thread)) {
                self.open.push((path, Reader::default(), Thread::default()));
            }
            if wanted.is_empty() {
                return;
            }
        }
    }
}
