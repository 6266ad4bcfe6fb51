//! A conversation whose agent had gone before we started. It is listed for the sake of what it left
//! running.

use std::collections::BTreeSet;

use trueidle_lifecycle::{
    AgentId, Event, Identity, Probe, Process, Reach, SessionEvent, SessionId, SessionKey,
    TaskEvent, TaskFacts, Time,
};

use crate::context::AdapterContext;
use crate::host::matching::{Case, Claim, Suspect};
use crate::processes::TaggedProcess;

/// Stands for an agent that ran on this machine, and whose process is not known.
const UNKNOWN_AGENT: Process = Process {
    pid: u32::MAX,
    start: 0,
};

/// What a conversation's records say.
#[derive(Default)]
pub struct EndedSession {
    pub cwd: Option<String>,
    pub started_at: Time,
    pub headless: bool,
    /// The session tags that its subagents' commands carry, if they have their own.
    pub subagent_tags: Vec<String>,
    /// The tasks whose processes a record names.
    pub named_tasks: Vec<(TaskFacts, Process)>,
    /// The other tasks whose ends no record tells, each with the session tag that its command
    /// carries.
    pub unended_tasks: Vec<(TaskFacts, String)>,
}

impl EndedSession {
    /// The tasks that still run, each with its leader.
    pub(super) fn orphans_among(
        &self,
        strays: &[&TaggedProcess],
        now: Time,
    ) -> Vec<(TaskFacts, Process)> {
        let mut orphans = self.named_tasks.clone();
        orphans.retain(|(_, leader)| strays.iter().any(|stray| stray.entry.id == *leader));
        let tags: BTreeSet<_> = self.unended_tasks.iter().map(|(_, tag)| tag).collect();
        for tag in tags {
            let tasks: Vec<_> = self
                .unended_tasks
                .iter()
                .filter(|(_, own)| own == tag)
                .map(|(facts, _)| facts)
                .collect();
            // With no parent to go by, a stray must lead its process session and plainly run the
            // command.
            let may_lead = |stray: &&&TaggedProcess| {
                stray.conversation.as_ref() == Some(tag)
                    && stray.entry.session == stray.entry.id.pid
                    && orphans.iter().all(|(_, leader)| *leader != stray.entry.id)
            };
            let claims: Vec<_> = tasks.iter().map(|facts| Claim::of(facts)).collect();
            let mut suspects: Vec<_> = strays
                .iter()
                .filter(may_lead)
                .map(|stray| Suspect::of(stray))
                .collect();
            suspects.retain(|suspect| claims.iter().any(|claim| suspect.resembles(claim)));
            let case = Case { claims, suspects };
            let mut matching = case.solve();
            matching.pair_across_a_clock_step(now);
            for (task, found) in matching.answers() {
                if let (Some(facts), Probe::Found(leader)) =
                    (tasks.iter().find(|facts| facts.id == task), found)
                {
                    orphans.push(((*facts).clone(), leader));
                }
            }
        }
        orphans
    }

    pub(super) fn list(
        &self,
        agent: AgentId,
        id: SessionId,
        orphans: Vec<(TaskFacts, Process)>,
        context: &mut AdapterContext,
    ) -> SessionKey {
        let key = SessionKey::from(format!("ended-{id}"));
        let identity = Identity {
            agent,
            started_at: self.started_at,
            reach: Reach::Local(UNKNOWN_AGENT),
            headless: self.headless,
            ..Identity::default()
        };
        context.add_session(&key, Time::default(), |sink| {
            sink.identify(identity, id, self.cwd.clone());
            for (facts, leader) in orphans {
                let task = facts.id.clone();
                let started_at = facts.started_at.unwrap_or(self.started_at);
                sink.record(Event::Task(TaskEvent::Started(facts)), started_at);
                sink.observe(Event::Task(TaskEvent::LeaderProbed {
                    task,
                    found: Probe::Found(leader),
                }));
            }
            sink.observe(Event::Session(SessionEvent::Exited));
        });
        key
    }
}
