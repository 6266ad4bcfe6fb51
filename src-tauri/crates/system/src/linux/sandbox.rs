//! A sandbox is a pid namespace. When its first process ends, or the shell that this waits for, the
//! kernel kills all inside at once, so those must be the last to go.

use std::collections::BTreeSet;

use procfs::process::{Process, Status};
use rustix::process::Signal;

use crate::family::ancestry;
use crate::{Entry, Handle};

fn status(entry: &Entry) -> Option<Status> {
    Process::new(entry.id.pid.cast_signed())
        .and_then(|process| process.status())
        .ok()
}

/// The members of a family to ask first. A sandbox's shell that a request would simply kill is
/// suspended instead, so that it neither ends the sandbox nor goes on to its next command.
pub(crate) fn first_to_end(family: Vec<Entry>) -> Vec<Entry> {
    let begins_a_sandbox = |entry: &&Entry| {
        status(entry)
            .and_then(|status| status.nspid)
            .is_some_and(|pids| matches!(pids[..], [_, .., 1]))
    };
    let firsts: BTreeSet<_> = family
        .iter()
        .filter(begins_a_sandbox)
        .map(|entry| entry.id.pid)
        .collect();
    let stages: BTreeSet<_> = firsts
        .iter()
        .flat_map(|first| ancestry(*first, &family))
        .collect();
    let dies_at_once = |entry: &Entry| {
        firsts.contains(&entry.parent)
            && status(entry)
                .is_some_and(|status| status.sigcgt & (1 << (Signal::TERM.as_raw() - 1)) == 0)
    };
    let inside = family
        .iter()
        .filter(|entry| !stages.contains(&entry.id.pid))
        .cloned();
    let (shells, work): (Vec<_>, Vec<_>) = inside.partition(dies_at_once);
    if work.is_empty() {
        return family;
    }
    // A shell that cannot be signalled is reported when its own turn comes.
    for shell in shells
        .iter()
        .filter_map(|shell| Handle::pin(shell.id).ok()?)
    {
        _ = shell.suspend();
    }
    work
}
