//! Which processes count towards a task's ports, CPU and memory.

use std::collections::{BTreeMap, BTreeSet};

use trueidle_lifecycle::Process;
use trueidle_system::Entry;

/// Each pid's children, and the members of its process session. It proves nothing, and serves no
/// signal.
pub(super) struct Relatives(BTreeMap<u32, Vec<Process>>);

impl Relatives {
    pub fn of(entries: &[Entry]) -> Self {
        let mut relatives = BTreeMap::<_, Vec<_>>::new();
        for entry in entries {
            for pid in [entry.parent, entry.session] {
                relatives.entry(pid).or_default().push(entry.id);
            }
        }
        Self(relatives)
    }

    pub fn under(&self, leader: Process) -> Vec<Process> {
        let mut found = BTreeSet::new();
        let mut next = vec![leader];
        while let Some(process) = next.pop() {
            if found.insert(process) {
                next.extend(self.0.get(&process.pid).into_iter().flatten());
            }
        }
        found.into_iter().collect()
    }
}
