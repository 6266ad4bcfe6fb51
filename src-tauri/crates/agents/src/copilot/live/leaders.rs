//! Which process leads each shell. A detached one's lease names it, and an attached one's must be searched for.

use std::collections::BTreeSet;
use std::path::Path;
use std::time::Duration;

use trueidle_lifecycle::{
    Event, Leader, Probe, Process, Reach, Session, SessionKey, Task, TaskFacts, TaskId, TaskKind, Time,
};
use trueidle_system::files::{entries, read_small};
use trueidle_system::{Entry, ProcessTable, System};

use super::follower::Follower;
use crate::adapter::World;
use crate::binding::{Binding, Claim, Suspect};
use crate::copilot::COMMANDS;
use crate::copilot::events::Decoder;
use crate::copilot::layout::{self, Lease};
use crate::copilot::shells::{Shell, Standing};
use crate::processes::{Processes, Recorded, leader_of, probe_of};
use crate::tagged::Tagged;

const LEASING_TAKES: Duration = Duration::from_secs(2);

pub(super) fn leases_in(folder: &Path) -> Vec<Lease> {
    let leases = entries(&folder.join(layout::LEASES)).filter(|path| layout::is_a_lease(path));
    leases.filter_map(|path| serde_json::from_slice(&read_small(&path).ok()?.0).ok()).collect()
}

impl Lease {
    /// Shells' names come again, so its time must fit too.
    pub(super) fn is_of(&self, shell: &Shell) -> bool {
        let made_at = Time::from_millis(self.created_unix_ms);
        let fits = shell.facts.launch.is_some_and(|it| (it.called_at..=it.answered_at).contains(&made_at));
        shell.is_detached && shell.name == self.shell_id && fits
    }

    pub(super) fn live_supervisor(&self, table: &dyn ProcessTable) -> Probe {
        let made_at = Time::from_millis(self.created_unix_ms);
        let supervisor = Recorded {
            pid: self.supervisor.pid,
            // What a lease holds here on other systems is not known.
            ticks: self.supervisor.start_ticks.filter(|_| table.system() == System::Linux),
            boot: None,
            namespace: None,
            started: made_at - LEASING_TAKES..=made_at + LEASING_TAKES,
            program: None,
        };
        probe_of(&supervisor.find(table))
    }
}

impl Decoder {
    /// What the commands of the session, or of one of its subagents, carry.
    pub(super) fn tag_of<'a>(&'a self, owner: Option<&TaskId>, session: &'a str) -> Option<&'a str> {
        owner.map_or(Some(session), |owner| self.subagents.0.get(owner)?.tag.as_deref())
    }

    pub(super) fn has_tag(&self, tag: &str, session: &str) -> bool {
        tag == session || self.subagents.0.values().any(|subagent| subagent.tag.as_deref() == Some(tag))
    }
}

fn is_unbound(task: &Task) -> bool {
    task.is_live() && matches!(task.leader, Leader::Unprobed | Leader::Unclear(_))
}

impl Follower {
    pub(super) fn probe(&mut self, key: &SessionKey, entries: &[Entry], world: &mut dyn World) {
        self.follow_leases(key, world);
        let is_a_neighbour =
            |it: &Session| it.key() != key && it.identity().reach == Reach::Local(self.process);
        self.has_had_company |= world.lifecycle().sessions().any(is_a_neighbour);
        let Some(session) = world.lifecycle().session(key) else { return };
        let owners: BTreeSet<_> = self.unbound(session).map(|shell| shell.facts.parent.as_ref()).collect();
        let seeks_unrecorded = world.reading(key).is_past && session.model_works_since().is_none();
        let children = match owners.is_empty() && !seeks_unrecorded {
            true => Vec::new(),
            false => self.children(session, world.table(), entries),
        };
        let (mut events, mut undecided, mut claimed) = (Vec::new(), Vec::new(), Vec::new());
        for owner in owners {
            let (claims, suspects) = self.case_of(owner, session, &children);
            let binding = Binding::of(&claims, &suspects);
            undecided.extend(binding.undecided());
            for (task, found) in binding.answers() {
                claimed.extend(if let Probe::Found(leader) = found { Some(leader) } else { None });
                events.push(Event::LeaderProbed { task, found });
            }
        }
        // A rewind has taken their records away.
        let is_unrecorded = |it: &&Tagged| {
            let is_ours = self.decoder.has_tag(&it.tag, session.id().as_str());
            seeks_unrecorded
                && is_ours
                && (!it.suspect.is_fed || it.suspect.command.is_some())
                && !claimed.contains(&it.suspect.process)
                && !undecided.contains(&it.suspect.process)
        };
        events.extend(children.iter().filter(is_unrecorded).map(|child| {
            let Suspect { process, started_at, .. } = child.suspect;
            let facts = TaskFacts::new(TaskId::of_process(process), TaskKind::Shell);
            Event::UnrecordedFound {
                facts: TaskFacts { command: child.command(), started_at: Some(started_at), ..facts },
                process,
            }
        }));
        self.undecided = undecided;
        events.into_iter().for_each(|event| world.sink(key).observe(event));
    }

    fn follow_leases(&mut self, key: &SessionKey, world: &mut dyn World) {
        for lease in leases_in(&self.folder).into_iter().filter(|lease| lease.owner.pid == self.process.pid) {
            let Some(shell) = self.decoder.shells.unended.iter_mut().find(|shell| lease.is_of(shell)) else {
                continue;
            };
            let (task, found) = (shell.facts.id.clone(), lease.live_supervisor(world.table()));
            shell.facts.output = Some(lease.log_path);
            if shell.standing == Standing::Former && matches!(found, Probe::Found(_)) {
                shell.standing = Standing::Adopted;
                let givers =
                    world.lifecycle().sessions().filter(|it| it.has_exited() && it.task(&task).is_some());
                for giver in givers.map(|it| it.key().clone()).collect::<Vec<_>>() {
                    world.sink(&giver).observe(Event::TaskDisowned(task.clone()));
                }
                world.sink(key).observe(Event::TaskStarted(shell.facts.clone()));
            }
            let mut sink = world.sink(key);
            if sink.task(&task).is_some_and(is_unbound) {
                sink.observe(Event::TaskDescribed(shell.facts.clone()));
                sink.observe(Event::LeaderProbed { task, found });
            }
        }
    }

    fn unbound<'a>(&'a self, session: &'a Session) -> impl Iterator<Item = &'a Shell> {
        self.decoder
            .shells
            .unended
            .iter()
            .filter(|shell| session.task(&shell.facts.id).is_some_and(is_unbound))
    }

    /// The commands that have no row yet.
    fn children(&self, session: &Session, table: &dyn ProcessTable, entries: &[Entry]) -> Vec<Tagged> {
        let taken: Vec<_> = session.tasks().filter_map(leader_of).collect();
        COMMANDS.of(self.process, &taken, table, entries)
    }

    /// The calls of one speaker that have no process yet, and the processes that may be theirs.
    fn case_of(
        &self,
        owner: Option<&TaskId>,
        session: &Session,
        children: &[Tagged],
    ) -> (Vec<Claim>, Vec<Suspect>) {
        let tag = self.decoder.tag_of(owner, session.id().as_str());
        let claims_of = |owner| {
            let shells = self.unbound(session).filter(move |shell| shell.facts.parent.as_ref() == owner);
            shells.filter_map(|it| Claim::of(&it.facts)).chain(self.decoder.shells.rivals(owner))
        };
        let mut claims: Vec<_> = claims_of(owner).collect();
        if children.iter().any(|child| child.is_hidden) {
            let speakers = self.decoder.subagents.0.keys().map(Some).chain([None]).filter(|it| *it != owner);
            claims.extend(speakers.flat_map(claims_of).map(Claim::into_rival));
        }
        let suspect = |child: &Tagged| match child.is_hidden && !self.has_had_company {
            true => Some(child.suspect.clone().by_its_arguments()),
            false => child.suspect_for(tag),
        };
        (claims, children.iter().filter_map(suspect).collect())
    }

    pub(super) fn leaders_of_twins(
        &self,
        session: &Session,
        task: &Task,
        processes: &Processes,
    ) -> Vec<Process> {
        let children = self.children(session, processes.table, processes.entries);
        let twins = self.unbound(session).filter(|shell| shell.facts.command == task.facts.command);
        let of_owner = |owner| {
            let (claims, suspects) = self.case_of(owner, session, &children);
            Binding::of(&claims, &suspects).leaders_of_twins(task.facts.command.as_ref()?)
        };
        let owners: BTreeSet<_> = twins.map(|shell| shell.facts.parent.as_ref()).collect();
        owners.into_iter().map(of_owner).collect::<Option<Vec<_>>>().unwrap_or_default().concat()
    }

    /// Every command that it runs, in the foreground too.
    pub(super) fn commands(&self, processes: &Processes) -> Vec<Process> {
        let id = layout::id_of(&self.folder);
        let children = COMMANDS.of(self.process, &[], processes.table, processes.entries).into_iter();
        children
            .filter(|it| {
                (!it.suspect.is_fed || it.suspect.command.is_some())
                    && self.decoder.has_tag(&it.tag, id.as_str())
            })
            .map(|it| it.suspect.process)
            .collect()
    }
}
