//! Which process a registry entry means. A pid alone is no proof, since it may have passed to
//! another.

use std::time::{Duration, SystemTime};

use trueidle_lifecycle::{Process, Time};
use trueidle_system::{ProcessTable, System};

use crate::claude::records::registry::Registration;
use crate::processes::is_alive;

pub enum Owner {
    /// The process may have exited since.
    Proved(Process),
    Unproved,
    Gone,
}

pub fn whose(entry: &Registration, table: &dyn ProcessTable, our_domain: Option<&str>) -> Owner {
    let is_ours = |domain: &str| our_domain.is_some_and(|ours| ours.eq_ignore_ascii_case(domain));
    let exact = entry.process_start.map(|start| Process {
        pid: entry.pid,
        start,
    });
    if let Some(domain) = entry
        .pid_domain
        .as_deref()
        .filter(|domain| !is_ours(domain))
    {
        // A machine has several names, and Windows gives a start to a ten-millionth of a second.
        let may_be_ours = table.system() == System::Windows && domain.starts_with("win32:");
        return exact
            .filter(|process| may_be_ours && is_alive(table, *process) == Some(true))
            .map_or(Owner::Unproved, Owner::Proved);
    }
    if let Some(process) = exact {
        return Owner::Proved(process);
    }
    let Ok(found) = table.find(entry.pid) else {
        return Owner::Unproved;
    };
    let began = found.as_ref().map(|found| Time::from(found.started_at));
    match (entry.process_started_at, found.zip(began)) {
        (Some(second), Some((found, began)))
            if began.as_millis() / 1000 == second.as_millis() / 1000 =>
        {
            Owner::Proved(found.id)
        }
        // A start to the second is near enough to tell which orphans are its.
        (Some(second), _) => {
            let start = table.system().start_at(
                SystemTime::UNIX_EPOCH + Duration::from_millis(second.as_millis().unsigned_abs()),
            );
            start.map_or(Owner::Gone, |start| {
                Owner::Proved(Process {
                    pid: entry.pid,
                    start,
                })
            })
        }
        // Linux's start times move when its clock is set.
        (None, Some((_, began)))
            if began <= entry.started_at || table.system() == System::Linux =>
        {
            Owner::Unproved
        }
        (None, _) => Owner::Gone,
    }
}
