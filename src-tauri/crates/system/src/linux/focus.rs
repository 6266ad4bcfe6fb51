//! Whether the person is at a process's terminal.

use std::collections::BTreeSet;
use std::time::Duration;

use super::SystemTable;
use super::x11::focus_among;
use crate::family::ancestry;
use crate::{Entry, ProcessTable};

/// The number of its controlling terminal.
pub fn terminal_of(pid: u32) -> Option<u32> {
    let stat = procfs::process::Process::new(pid.cast_signed()).and_then(|process| process.stat());
    stat.ok()
        .map(|stat| stat.tty_nr.cast_unsigned())
        .filter(|number| *number != 0)
}

/// How long ago the person last touched the keyboard or mouse, if the window that has the focus is
/// proved to show this process's terminal and no other. Which of several tabs is in front cannot be
/// known.
pub fn idle_time_at_terminal(pid: u32) -> Option<Duration> {
    let table = SystemTable.list().ok()?;
    let focus = focus_among(&ancestry(pid, &table))?;
    let may_be_in_it = |child: &&Entry| {
        let named = || {
            SystemTable
                .tags(child.id, &["WINDOWID"])
                .ok()??
                .pop()?
                .1
                .parse::<u32>()
                .ok()
        };
        child.parent == focus.owner
            && (focus.is_the_only_window || named().is_none_or(|id| id == focus.window))
    };
    let mut terminals: BTreeSet<_> = table
        .iter()
        .filter(may_be_in_it)
        .filter_map(|entry| terminal_of(entry.id.pid))
        .collect();
    // An editor's helpers have the terminal from which it was launched.
    terminals.remove(&terminal_of(focus.owner).unwrap_or_default());
    (terminals == BTreeSet::from([terminal_of(pid)?])).then_some(focus.idle)
}
