//! A leftover that others have come to work in, such as a tmux server, has no Stop.

use std::collections::BTreeSet;
use std::time::Duration;

use trueidle_agents::processes::Listing;
use trueidle_lifecycle::{Deadline, Event, Leader, Process, Session, Task, TaskEvent, Time};
use trueidle_system::family::Family;
use trueidle_system::{Entry, ProcessTable};

use super::sessions::Sessions;

/// No event says that a leftover has opened a terminal, as a new tmux server is about to. So it is
/// judged again, at intervals that double.
const FIRST_INTERVAL: Duration = Duration::from_secs(1);
const LONGEST_INTERVAL: Duration = Duration::from_secs(300);

#[derive(Default)]
pub(super) struct Protection {
    /// The leftovers that were last judged, and the agents that lived then.
    judged: (BTreeSet<Process>, BTreeSet<u32>),
    interval: Duration,
    pub next_look: Option<Deadline>,
}

/// Why ending this leftover would end someone else's work.
pub(crate) fn protection_of(
    leftover: Process,
    table: &dyn ProcessTable,
    entries: &[Entry],
    agents: &BTreeSet<u32>,
) -> Option<&'static str> {
    let session = entries
        .iter()
        .find(|entry| entry.id == leftover)
        .map(|entry| entry.session);
    let peers = entries
        .iter()
        .filter(|entry| Some(entry.session) == session)
        .map(|entry| entry.id);
    let members = Family::of(peers).gather(entries, table);
    // Whoever serves a terminal holds the master's side of it open.
    let serves_a_terminal = |id| {
        let details = table.details(id, &[]).ok().flatten();
        details.is_some_and(|details| details.writes.iter().any(|path| path.ends_with("/ptmx")))
    };
    if members.iter().any(|member| agents.contains(&member.id.pid)) {
        Some("An agent runs inside it. End that session first.")
    } else if members.iter().any(|member| serves_a_terminal(member.id)) {
        Some("It holds a terminal, which may be yours. End it from there.")
    } else {
        None
    }
}

fn process_of_leftover(task: &Task) -> Option<Process> {
    match task.leader {
        Leader::Found(process) if task.is_leftover() => Some(process),
        _ => None,
    }
}

impl Protection {
    /// For the list alone. A click is judged afresh.
    pub fn update(&mut self, sessions: &mut Sessions, listing: &Listing, now: Time) {
        let tasks = sessions.state.lifecycle.sessions().flat_map(Session::tasks);
        let leftovers: BTreeSet<_> = tasks.filter_map(process_of_leftover).collect();
        if leftovers.is_empty() {
            self.next_look = None;
            return;
        }
        let judged = (leftovers, sessions.state.live_agent_pids());
        self.interval = if judged != self.judged {
            FIRST_INTERVAL
        } else if self.next_look.is_none_or(|look| look.has_passed(now)) {
            (2 * self.interval).min(LONGEST_INTERVAL)
        } else {
            return;
        };
        self.next_look = Some(Deadline::after(now, self.interval));
        let listed = listing
            .entries(&*sessions.table)
            .inspect_err(|error| tracing::warn!("Cannot list processes: {error}"));
        let Ok(entries) = listed else { return };
        sessions.review_tasks(now, |sessions, _, task| {
            let reason = protection_of(
                process_of_leftover(task)?,
                &*sessions.table,
                entries,
                &judged.1,
            );
            Some(Event::Task(TaskEvent::ProtectionChanged {
                task: task.facts.id.clone(),
                reason: reason.map(str::to_owned),
            }))
        });
        self.judged = judged;
    }
}
