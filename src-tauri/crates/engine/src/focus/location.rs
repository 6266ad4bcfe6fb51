//! A process that has a terminal, and all that it runs inside.

use trueidle_system::family::ancestry;
use trueidle_system::{Entry, ProcessTable, SystemTable, terminal_of};

pub(super) struct TerminalLocation<'a> {
    /// The process itself comes first.
    pub lineage: Vec<&'a Entry>,
}

pub(super) fn variable(process: &Entry, name: &str) -> Option<String> {
    SystemTable
        .tags(process.id, &[name])
        .ok()??
        .pop()
        .map(|(_, value)| value)
}

pub(super) fn arguments(process: &Entry) -> Vec<String> {
    SystemTable
        .details(process.id, &[])
        .ok()
        .flatten()
        .unwrap_or_default()
        .arguments
}

impl<'a> TerminalLocation<'a> {
    pub fn of(pid: u32, table: &'a [Entry]) -> Self {
        let entry = |pid| table.iter().find(|entry| entry.id.pid == pid);
        Self {
            lineage: ancestry(pid, table).into_iter().filter_map(entry).collect(),
        }
    }

    pub fn pids(&self) -> Vec<u32> {
        self.lineage.iter().map(|entry| entry.id.pid).collect()
    }

    /// This location without `host` and what is above it.
    pub fn inside(&self, host: u32) -> Self {
        Self {
            lineage: self
                .lineage
                .iter()
                .copied()
                .take_while(|entry| entry.id.pid != host)
                .collect(),
        }
    }

    /// As the outermost process has it, since those inside may have changed it. macOS hides a
    /// shell's.
    pub fn variable(&self, name: &str) -> Option<String> {
        self.lineage
            .iter()
            .rev()
            .find_map(|process| variable(process, name))
    }

    /// The outermost process that has a terminal, and that terminal.
    pub fn terminal(&self) -> Option<(u32, u32)> {
        self.lineage
            .iter()
            .rev()
            .find_map(|process| Some((process.id.pid, terminal_of(process.id.pid)?)))
    }

    /// The program, such as an editor, that has given it a terminal within the outermost one.
    pub fn inner_host(&self) -> Option<&'a Entry> {
        let own = self
            .lineage
            .iter()
            .find_map(|process| terminal_of(process.id.pid))?;
        self.lineage
            .iter()
            .copied()
            .find(|process| terminal_of(process.id.pid).is_some_and(|other| other != own))
    }
}
