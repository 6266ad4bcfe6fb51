//! A detached shell's lease names the supervisor that leads it.

use std::path::Path;
use std::time::Duration;

use trueidle_lifecycle::{Event, Probe, Process, SessionKey, TaskEvent, TaskId, Time};
use trueidle_system::files::{entries, read_small};
use trueidle_system::{ProcessTable, System};

use crate::context::AdapterContext;
use crate::copilot::layout::{self, Lease};
use crate::copilot::records::shells::{Shell, ShellPhase, Shells};
use crate::processes::{lacks_a_leader, probe_of};
use crate::recorded_process::RecordedProcess;

const LEASING_TAKES: Duration = Duration::from_secs(2);

pub fn leases_in(folder: &Path) -> Vec<Lease> {
    let leases = entries(&folder.join(layout::LEASES)).filter(|path| layout::is_a_lease(path));
    leases
        .filter_map(|path| serde_json::from_slice(&read_small(&path).ok()?.0).ok())
        .collect()
}

/// Shells' names come again, so the lease's time must fit too.
pub fn is_lease_of(lease: &Lease, shell: &Shell) -> bool {
    let made_at = Time::from_millis(lease.created_unix_ms);
    let fits = shell
        .facts
        .launch
        .is_some_and(|launch| (launch.called_at..=launch.answered_at).contains(&made_at));
    shell.is_detached && shell.name == lease.shell_id && fits
}

pub fn live_supervisor(lease: &Lease, table: &dyn ProcessTable) -> Probe {
    let made_at = Time::from_millis(lease.created_unix_ms);
    let supervisor = RecordedProcess {
        pid: lease.supervisor.pid,
        // What a lease holds here on other systems is not known.
        ticks: lease
            .supervisor
            .start_ticks
            .filter(|_| table.system() == System::Linux),
        boot: None,
        namespace: None,
        started: made_at - LEASING_TAKES..=made_at + LEASING_TAKES,
        program: None,
    };
    probe_of(&supervisor.find(table))
}

/// Gives each detached shell its leader. A resumed session also takes over the shells of an earlier
/// process.
pub fn follow_leases(
    folder: &Path,
    agent: Process,
    shells: &mut Shells,
    key: &SessionKey,
    context: &mut AdapterContext,
) {
    let is_unmatched = |task: &TaskId, context: &AdapterContext| {
        let task = context.session(key).and_then(|session| session.task(task));
        task.is_some_and(|task| task.is_live() && lacks_a_leader(task))
    };
    let needs_its_lease = |shell: &Shell| {
        shell.is_detached
            && (shell.standing == ShellPhase::Former || is_unmatched(&shell.facts.id, context))
    };
    if !shells.unended.iter().any(needs_its_lease) {
        return;
    }
    for lease in leases_in(folder)
        .into_iter()
        .filter(|lease| lease.owner.pid == agent.pid)
    {
        let Some(shell) = shells
            .unended
            .iter_mut()
            .find(|shell| is_lease_of(&lease, shell))
        else {
            continue;
        };
        let task = shell.facts.id.clone();
        let found = live_supervisor(&lease, context.table);
        shell.facts.output = Some(lease.log_path);
        if shell.standing == ShellPhase::Former && matches!(found, Probe::Found(_)) {
            shell.standing = ShellPhase::Adopted;
            take_from_ended_sessions(&task, context);
            context
                .sink(key)
                .observe(Event::Task(TaskEvent::Started(shell.facts.clone())));
        }
        if is_unmatched(&task, context) {
            let mut sink = context.sink(key);
            sink.observe(Event::Task(TaskEvent::Described(shell.facts.clone())));
            sink.observe(Event::Task(TaskEvent::LeaderProbed { task, found }));
        }
    }
}

fn take_from_ended_sessions(task: &TaskId, context: &mut AdapterContext) {
    let givers = context
        .state
        .lifecycle
        .sessions()
        .filter(|session| session.has_exited() && session.task(task).is_some());
    for giver in givers
        .map(|session| session.key().clone())
        .collect::<Vec<_>>()
    {
        context
            .sink(&giver)
            .observe(Event::Task(TaskEvent::Disowned(task.clone())));
    }
}
