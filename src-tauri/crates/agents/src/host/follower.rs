//! What an agent supplies for each of its sessions.

use std::path::{Path, PathBuf};

use trueidle_lifecycle::{Process, Session, Task, Time};

use crate::adapter::{Health, SessionRecords};
use crate::host::matching::{Case, Claim, Suspect};
use crate::processes::{Processes, TaggedProcess, lacks_a_leader, leader_of};
use crate::sink::Sink;

/// Reads one session's files. The host decides when. Only the first few methods are required.
pub trait Follower: SessionRecords + Send {
    /// The agent's process, if that is proved to be on this machine.
    fn process(&self) -> Option<Process>;

    /// Says who the session is, with [`Sink::identify`], and reads its files for the first time.
    fn introduce(&mut self, sink: &mut Sink);

    /// Reads what is new in all of the session's files.
    fn read(&mut self, sink: &mut Sink);

    /// Whether a change to this path may be news of the session.
    fn is_concerned_by(&self, path: &Path) -> bool;

    /// Whether a command that carries this session tag may be the session's.
    fn has_had(&self, conversation: &str) -> bool;

    /// Whether the files show that the agent, which has exited, did so in good order.
    fn has_left_in_order(&self) -> bool;

    fn health(&self) -> Health;

    /// The version of the session's process, where that may differ from the one in its records.
    fn running_version(&self) -> Option<String> {
        self.version()
    }

    /// The folders to watch for this session, beyond the driver's.
    fn folders(&self) -> Vec<PathBuf> {
        Vec::new()
    }

    /// Reads after a change to one path. A follower with many files may read only that one.
    fn read_changed(&mut self, _path: &Path, sink: &mut Sink) {
        self.read(sink);
    }

    /// Called late in each round, once all of the session's files are read and its processes are
    /// probed.
    fn review(&mut self, _sink: &mut Sink) {}

    /// When the session needs a round although nothing has changed.
    fn next_deadline(&self) -> Option<Time> {
        None
    }

    /// Reads any records that could change [`Self::cases`], now that the processes have been
    /// listed.
    fn before_matching(&mut self, _processes: &Processes, _sink: &mut Sink) {}

    /// The tasks that have no process yet, with the processes that may be theirs. Each case is
    /// matched by itself.
    fn cases(&self, session: &Session, processes: &Processes) -> Vec<Case> {
        let Some(agent) = self.process() else {
            return Vec::new();
        };
        let claims = session
            .tasks()
            .filter(|task| lacks_a_leader(task))
            .map(|task| Claim::of(&task.facts));
        let commands = processes.commands_without_a_row(agent, session);
        let may_be_ours = |command: &&TaggedProcess| {
            command
                .conversation
                .as_deref()
                .is_none_or(|id| self.has_had(id))
        };
        let suspects = commands.iter().filter(may_be_ours).map(Suspect::of);
        vec![Case {
            claims: claims.collect(),
            suspects: suspects.collect(),
        }]
    }

    /// The processes of a task and of all that cannot be told from it. `None` if any could be
    /// something else's.
    fn leaders_of_twins(
        &self,
        session: &Session,
        task: &Task,
        processes: &Processes,
    ) -> Option<Vec<Process>> {
        let command = task.facts.command.as_deref()?;
        let is_a_task = |claim: &Claim| claim.task.is_some();
        let mut leaders = Vec::new();
        for case in self.cases(session, processes) {
            if case
                .claims
                .iter()
                .any(|claim| is_a_task(claim) && claim.asks_for(command))
            {
                leaders.extend(case.solve().leaders_of_twins(command, is_a_task)?);
            }
        }
        leaders.retain(|leader| {
            session
                .tasks()
                .all(|other| leader_of(other) != Some(*leader))
        });
        Some(leaders)
    }

    /// Whether the driver's own probe should see this session, although no task lacks a process.
    fn wants_probe(&self, _now: Time, _is_past: bool) -> bool {
        false
    }

    /// The probe was due, and the processes could not be listed. The host tries again.
    fn probe_failed(&mut self, _sink: &mut Sink) {}

    /// Every command that the session runs, in the foreground too. A Reset ends them, and not the
    /// agent's helpers.
    fn commands(&self, processes: &Processes) -> Vec<Process> {
        let commands = self
            .process()
            .map(|agent| processes.commands_of(agent))
            .unwrap_or_default();
        let is_ours = |command: &&TaggedProcess| {
            let is_a_helper = command.reads_a_pipe() && command.command.is_none();
            !is_a_helper
                && command
                    .conversation
                    .as_deref()
                    .is_some_and(|id| self.has_had(id))
        };
        commands
            .iter()
            .filter(is_ours)
            .map(|command| command.entry.id)
            .collect()
    }
}
