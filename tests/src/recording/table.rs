//! A process table that holds what a recording says.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::SystemTime;

use trueidle_lifecycle::Process;
use trueidle_system::{Details, Entry, ProcessId, ProcessTable};

use super::Recorded;

type Processes = BTreeMap<u32, (Entry, Recorded)>;

#[derive(Clone, Default)]
pub struct RecordedTable {
    processes: Arc<Mutex<Processes>>,
    is_like_windows: bool,
}

impl RecordedTable {
    pub(super) fn new(is_like_windows: bool) -> Self {
        Self { is_like_windows, ..Self::default() }
    }

    fn processes(&self) -> MutexGuard<'_, Processes> {
        self.processes.lock().unwrap()
    }

    /// A process that is there already has only changed, and keeps its start.
    pub(super) fn add(&self, recorded: &Recorded, now: SystemTime) {
        let id = ProcessId { pid: recorded.pid, start: recorded.start };
        let started_at = self.find(id.pid).unwrap().map_or(now, |known| known.started_at);
        let entry =
            Entry { id, parent: recorded.parent, session: recorded.session, name: String::new(), started_at };
        self.processes().insert(id.pid, (entry, recorded.clone()));
    }

    pub(super) fn remove(&self, pid: u32) -> Process {
        Process { pid, start: self.processes().remove(&pid).unwrap().0.id.start }
    }
}

impl ProcessTable for RecordedTable {
    fn list(&self) -> io::Result<Vec<Entry>> {
        Ok(self.processes().values().map(|(entry, _)| entry.clone()).collect())
    }

    fn find(&self, pid: u32) -> io::Result<Option<Entry>> {
        Ok(self.processes().get(&pid).map(|(entry, _)| entry.clone()))
    }

    fn details(&self, process: ProcessId, _: &[&str]) -> io::Result<Option<Details>> {
        Ok(self.processes().get(&process.pid).cloned().map(|(_, recorded)| Details {
            arguments: recorded.arguments,
            writes: if self.is_like_windows { Vec::new() } else { recorded.writes },
            reads_nothing: recorded.reads_nothing,
            reads_a_file: false,
            tags: recorded.tags.into_iter().collect(),
        }))
    }

    fn holders(&self, file: &Path) -> Vec<ProcessId> {
        let holds = |(_, recorded): &&(Entry, Recorded)| {
            recorded.writes.iter().any(|path| Path::new(path).file_name() == file.file_name())
        };
        self.processes()
            .values()
            .filter(|_| self.is_like_windows)
            .filter(holds)
            .map(|(entry, _)| entry.id)
            .collect()
    }

    fn domain(&self) -> Option<String> {
        (!self.is_like_windows).then(|| "recording".into())
    }
}
