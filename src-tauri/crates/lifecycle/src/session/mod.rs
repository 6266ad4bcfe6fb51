//! One session's state. `apply` changes it by events, and `timers` by the passing of time.

mod apply;
mod describe;
mod exit;
mod finish;
mod person;
mod rest;
mod stoppable;
mod stream;
mod tasks;
mod timers;
mod turns;
mod unexplained;
mod waiting;

use stream::Stream;
use waiting::Waiting;

use crate::roster::{Group, Roster};
use crate::turn::Turns;
use crate::wakes::Wakes;
use crate::{
    Activity, AlertKind, Checkout, Doing, Finished, Identity, NoPluginReason, Process, Profile, Rest,
    SessionId, SessionKey, Task, TaskId, Time,
};

#[derive(Debug)]
pub struct Session {
    key: SessionKey,
    identity: Identity,
    pub(crate) profile: Profile,
    id: SessionId,
    cwd: Option<String>,
    title: Option<String>,
    checkout: Option<Checkout>,
    phase: Phase,
    /// The agent's own word on its state, and since when.
    activity: Option<(Activity, Time)>,
    /// Nothing reports its activity, so nothing will report its exit either.
    is_unregistered: bool,
    turns: Turns,
    wakes: Wakes,
    roster: Roster,
    calls: Vec<Call>,
    described_calls: Vec<DescribedCall>,
    /// The schedule that began the running turn, or is about to begin one.
    fired: Option<TaskId>,
    stream: Stream,
    helper: Option<Process>,
    absence: Option<NoPluginReason>,
    /// When the last event that changed something arrived. Timers count from it.
    quiet_since: Time,
    work: Option<Work>,
    last_rest: Option<Rest>,
    last_reply: Option<String>,
    /// The reply to the person's latest prompt, once a later turn of the same work has followed it.
    prompt_reply: Option<String>,
    /// When the model last heard of a Stop, if its agent had kept that back.
    stop_told_at: Time,
    /// The person's latest Interrupt, unless it failed.
    interrupted_at: Option<Time>,
    was_reset: bool,
    abandoned: Option<Vec<String>>,
    pub(crate) is_nested: bool,
    question_announced: bool,
    pub(crate) reminds: bool,
    waiting: Waiting,
    /// The `cause_at` of its latest rest.
    finished_for: Option<Time>,
    /// The rests that it came to before we looked, until they are collected.
    pub(crate) past_rests: Vec<Finished>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    Running,
    /// Its process cannot be probed, and it has been silent for too long.
    Lost,
    Exiting,
    /// Gone, and not yet judged.
    Exited(Exit),
    Ended {
        left_unfinished: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Exit {
    Orderly,
    Abrupt,
    WhileLost,
}

/// A tool call that has no result yet.
#[derive(Debug)]
struct Call {
    id: String,
    summary: String,
    asks: bool,
    at: Time,
    /// We will be told of its end. It may be a subagent's, which outlasts the turn.
    is_watched: bool,
}

#[derive(Debug)]
struct DescribedCall {
    id: String,
    doing: Doing,
    at: Time,
    is_a_subagents: bool,
}

/// All that happens between one rest and the next.
#[derive(Clone, Copy, Debug)]
struct Work {
    since: Time,
    /// The alert to give if it came to rest now. `None` if the person caused that.
    verdict: Option<AlertKind>,
    origin: Origin,
}

/// What set the work going. A later variant overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Unknown,
    /// Wakes from monitors or crons that are not waited for. The rest after them is silent.
    IgnoredWakes,
    /// A prompt, a task that is waited for, or any other wake.
    Awaited,
}

impl Work {
    fn since(since: Time) -> Self {
        Self { since, verdict: None, origin: Origin::Unknown }
    }
}

impl Session {
    pub(crate) fn new(key: SessionKey, now: Time) -> Self {
        Self {
            key,
            identity: Identity::default(),
            profile: Profile::UNKNOWN,
            id: SessionId::default(),
            cwd: None,
            title: None,
            checkout: None,
            phase: Phase::Running,
            activity: None,
            is_unregistered: false,
            turns: Turns::default(),
            wakes: Wakes::default(),
            roster: Roster::default(),
            calls: Vec::new(),
            described_calls: Vec::new(),
            fired: None,
            stream: Stream::default(),
            helper: None,
            absence: None,
            quiet_since: now,
            work: None,
            last_rest: None,
            last_reply: None,
            prompt_reply: None,
            stop_told_at: Time::default(),
            interrupted_at: None,
            was_reset: false,
            abandoned: None,
            is_nested: false,
            question_announced: false,
            reminds: false,
            waiting: Waiting::default(),
            finished_for: None,
            past_rests: Vec::new(),
        }
    }

    pub fn key(&self) -> &SessionKey {
        &self.key
    }

    pub fn id(&self) -> &SessionId {
        &self.id
    }

    pub fn cwd(&self) -> Option<&str> {
        self.cwd.as_deref()
    }

    pub(crate) fn title(&self) -> Option<&str> {
        self.title.as_deref()
    }

    pub fn checkout(&self) -> Option<&Checkout> {
        self.checkout.as_ref()
    }

    /// When the person last gave it a prompt.
    pub fn typed_at(&self) -> Option<Time> {
        self.turns.typed_at
    }

    /// It is part of another session's work, and does not alert by itself.
    pub fn is_nested(&self) -> bool {
        self.is_nested
    }

    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    pub fn identity(&self) -> &Identity {
        &self.identity
    }

    /// Its live tasks.
    pub fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.roster.live()
    }

    /// Any task that it remembers, live or not.
    pub fn task(&self, id: &TaskId) -> Option<&Task> {
        self.roster.get(id)
    }

    /// The remembered tasks that failed or were stopped, oldest first.
    pub fn setbacks(&self) -> impl DoubleEndedIterator<Item = &Task> {
        self.roster.of(Group::Setback)
    }

    /// The subagents above a task, nearest first. Some may have finished.
    pub fn owners_of(&self, task: &TaskId) -> impl Iterator<Item = &TaskId> {
        const DEEPEST: usize = 64;
        let parent = |id: &TaskId| self.roster.get(id)?.facts.parent.as_ref();
        std::iter::successors(parent(task), move |id| parent(id)).take(DEEPEST)
    }

    pub fn task_count(&self) -> usize {
        self.roster.of(Group::Live).len()
    }

    /// Since when a turn or a subagent has run without a break. What the agent has started since may be
    /// a foreground command.
    pub fn model_works_since(&self) -> Option<Time> {
        let agents = self.roster.of(Group::LiveAgent).map(Task::started_at);
        agents.chain(self.turns.open.as_ref().map(|turn| turn.began_at)).min()
    }

    /// The tasks whose news the agent may be keeping back.
    pub fn expected_wakes(&self) -> impl Iterator<Item = &TaskId> {
        self.wakes.expected().map(|(task, _)| task)
    }

    /// When its running turn began, or else its last.
    pub fn latest_turn_began_at(&self) -> Option<Time> {
        let last = self.turns.last.as_ref().map(|last| last.began_at);
        self.turns.open.as_ref().map(|turn| turn.began_at).or(last)
    }

    pub fn has_had_a_turn(&self) -> bool {
        self.turns.open.is_some() || self.turns.last.is_some()
    }

    pub fn has_exited(&self) -> bool {
        matches!(self.phase, Phase::Exited(_) | Phase::Ended { .. })
    }

    pub fn is_listed(&self) -> bool {
        !self.identity.hidden && !self.id.as_str().is_empty()
    }

    pub(crate) fn left_unfinished(&self) -> bool {
        self.phase == Phase::Ended { left_unfinished: true }
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.last_rest.as_ref().is_some_and(|rest| rest.kind == AlertKind::Failed)
    }

    pub(crate) fn is_over(&self) -> bool {
        matches!(self.phase, Phase::Ended { .. }) && self.tasks().next().is_none()
    }

    pub(crate) fn inherit(&mut self, giver: &mut Self) {
        self.roster.inherit(&mut giver.roster);
        self.title = giver.title.clone().or(self.title.take());
        self.last_reply = self.last_reply.take().or(giver.last_reply.take());
        self.prompt_reply = self.prompt_reply.take().or(giver.prompt_reply.take());
        if let Some(work) = giver.work.take() {
            self.work.get_or_insert(Work { verdict: None, ..work }).since = work.since;
        }
    }

    fn activity(&self) -> Option<Activity> {
        self.activity.map(|(activity, _)| activity)
    }
}
