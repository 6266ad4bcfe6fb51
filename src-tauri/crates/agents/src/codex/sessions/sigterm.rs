//! Who has sent a command SIGTERM. The person's `/stop` leaves the same record as another program's
//! signal, but it has to be typed.

use std::time::Duration;

use trueidle_lifecycle::{Process, TaskId, Time};

use crate::codex::commands::clients;
use crate::processes::TERMINAL_TIME_STEP;
use crate::sink::Sink;

/// A Reset has ended its commands within this, even on a busy machine.
const RESET_TAKES: Duration = Duration::from_secs(30);

/// Whether nobody asked for the task's end: not through TrueIdle, and in none of Codex's terminals.
/// `false` if no terminal can be seen.
pub fn came_from_outside(task: &TaskId, agent: Process, ended_at: Time, sink: &Sink) -> bool {
    let Some(session) = sink.session() else {
        return false;
    };
    let was_stopped = sink
        .task(task)
        .is_some_and(|task| task.stop_asked_at().is_some());
    let was_reset = session
        .interrupted_or_reset_at()
        .is_some_and(|at| ended_at < at + RESET_TAKES);
    if was_stopped || was_reset {
        return false;
    }
    let typed_at = match sink.table.last_input(agent) {
        Some(own) => Some(own),
        None => {
            let clients = clients(sink.table).into_iter();
            clients
                .filter_map(|(client, _)| sink.table.last_input(client.id))
                .max()
        }
    };
    // The keys of the prompt itself do not count.
    let since = session
        .latest_turn_began_at()
        .unwrap_or_default()
        .max(ended_at - TERMINAL_TIME_STEP);
    typed_at.is_some_and(|at| Time::from(at) <= since)
}
