//! One task, from the first thing heard about it until it is forgotten.

use std::collections::{BTreeSet, VecDeque};

use crate::{
    Doing, Ending, Firing, Load, Process, ScheduleOwner, Source, TaskFacts, TaskId, TaskKind, Time,
    command,
};

const REMEMBERED_WAKES: usize = 1000;
const REMEMBERED_RUN_CHANGES: usize = 32;

#[derive(Clone, Debug)]
pub struct Task {
    pub facts: TaskFacts,
    pub leader: Leader,
    /// The processes that a failed Stop left behind.
    pub survivors: Vec<Process>,
    /// The person has marked it "don't wait".
    pub marked: bool,
    pub under_rule: bool,
    /// The limit that it has passed.
    pub runaway: Option<String>,
    pub(crate) runaway_announced: bool,
    recent_wakes: VecDeque<Time>,
    pub evidence: Evidence,
    /// Why this leftover must not be stopped.
    pub protection: Option<String>,
    /// When its latest run began. `None` while we only have detail or an end for it.
    pub(crate) running_since: Option<Time>,
    /// `running_since` is only a time by which it had begun.
    pub(crate) is_undated: bool,
    pub(crate) first_seen: Time,
    /// The agent's word on how it ended.
    pub(crate) notice: Option<(Time, Ending)>,
    /// When it left the process table or the agent's list.
    pub(crate) gone_at: Option<Time>,
    pub(crate) stop: Stop,
    pub stop_error: Option<String>,
    /// The subagent had finished when the person stopped a task of its own, whose end makes it run
    /// again.
    pub(crate) roused_at: Option<Time>,
    /// When a subagent last ended and ran again. They are read in any order.
    run_changes: BTreeSet<(Time, RunChange)>,
    pub wakes: u32,
    /// Its cost is kept under this id, and not under its own.
    pub(crate) shared_account: Option<TaskId>,
    pub load: Option<Load>,
    pub last_tool: Option<String>,
    pub tool_calls: Option<u32>,
    pub doing: Option<Doing>,
    pub last_firing: Option<Firing>,
    pub ports: Vec<u16>,
    /// It has gone for minutes without using CPU or printing.
    pub is_quiet: bool,
    /// The end of what it printed, if it has failed.
    pub last_output: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Leader {
    Unprobed,
    Found(Process),
    Unclear(String),
    Gone,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum RunChange {
    Resumed,
    Ended,
}

/// What made the task a row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Evidence {
    Record,
    ProcessTable,
    /// The agent reports work, and nothing else says what that is.
    Activity,
    /// The row is no task of the agent's, but a process that outlived one.
    Leftover,
}

/// Where a task is in its life. Its sources disagree and come in any order, so this is worked out,
/// not stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Liveness {
    /// Only detail or an end is known of it.
    Described,
    Running,
    Stopping,
    Ended,
}

/// The latest request to stop a task.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Stop {
    NotAsked,
    /// The stop is under way until the task ends.
    ByAgent {
        asked_at: Time,
    },
    /// The stop goes on after the leader, until the task's whole family is gone.
    ByUs {
        asked_at: Time,
    },
    /// The task has ended, or there was nothing to stop. A Stop that had no effect is forgotten.
    Over {
        asked_at: Time,
    },
}

impl Stop {
    pub fn asked_at(self) -> Option<Time> {
        match self {
            Self::NotAsked => None,
            Self::ByAgent { asked_at } | Self::ByUs { asked_at } | Self::Over { asked_at } => {
                Some(asked_at)
            }
        }
    }

    pub fn is_under_way(self) -> bool {
        matches!(self, Self::ByAgent { .. } | Self::ByUs { .. })
    }

    pub fn end(&mut self) {
        *self = self
            .asked_at()
            .map_or(Self::NotAsked, |asked_at| Self::Over { asked_at });
    }
}

impl Task {
    pub(crate) fn new(facts: TaskFacts, at: Time) -> Self {
        // A late start reads the Stop of a leftover that has long gone, and knows only its id.
        let evidence = if facts.id.is_of_a_leftover() {
            Evidence::Leftover
        } else {
            Evidence::Record
        };
        Self {
            facts,
            leader: Leader::Unprobed,
            survivors: Vec::new(),
            marked: false,
            under_rule: false,
            runaway: None,
            runaway_announced: false,
            recent_wakes: VecDeque::new(),
            evidence,
            protection: None,
            running_since: None,
            is_undated: false,
            first_seen: at,
            notice: None,
            gone_at: None,
            stop: Stop::NotAsked,
            stop_error: None,
            roused_at: None,
            run_changes: BTreeSet::new(),
            wakes: 0,
            shared_account: None,
            load: None,
            last_tool: None,
            tool_calls: None,
            doing: None,
            last_firing: None,
            ports: Vec::new(),
            is_quiet: false,
            last_output: None,
        }
    }

    /// A process that is known to live outranks whatever the agent says.
    pub fn liveness(&self) -> Liveness {
        let has_processes = matches!(self.leader, Leader::Found(_))
            || !self.survivors.is_empty()
            || matches!(self.stop, Stop::ByUs { .. });
        if self.running_since.is_none() {
            Liveness::Described
        } else if self.ended_at().is_some() && !has_processes {
            Liveness::Ended
        } else if self.stop.is_under_way() {
            Liveness::Stopping
        } else {
            Liveness::Running
        }
    }

    pub fn is_live(&self) -> bool {
        matches!(self.liveness(), Liveness::Running | Liveness::Stopping)
    }

    pub fn is_leftover(&self) -> bool {
        self.evidence == Evidence::Leftover
    }

    pub fn has_started(&self) -> bool {
        self.liveness() != Liveness::Described
    }

    pub fn started_at(&self) -> Time {
        self.facts.started_at.unwrap_or(self.first_seen)
    }

    /// What to call it in a list or a sentence.
    pub fn name(&self) -> &str {
        let facts = &self.facts;
        facts
            .description
            .as_deref()
            .or(facts.command.as_deref())
            .unwrap_or(facts.id.as_str())
    }

    /// What to call it in an alert or a log, where a command's arguments must not go.
    pub fn name_for_alerts(&self) -> String {
        command::name_for_alerts(
            self.facts.description.as_deref(),
            self.facts.command.as_deref(),
            &self.facts.id,
        )
    }

    pub fn is_being_stopped(&self) -> bool {
        self.liveness() == Liveness::Stopping
    }

    /// When the person last asked to stop it, unless that failed.
    pub fn stop_asked_at(&self) -> Option<Time> {
        self.stop.asked_at()
    }

    /// When and how the agent has said that it ended.
    pub fn end_notice(&self) -> Option<(Time, Ending)> {
        self.notice
    }

    /// The agent has said that it ended.
    pub fn has_end_notice(&self) -> bool {
        self.notice.is_some()
    }

    pub fn is_ignored(&self) -> bool {
        self.marked || self.under_rule || self.is_leftover() || self.is_inherited()
    }

    pub fn is_inherited(&self) -> bool {
        self.facts.schedule_owner() == Some(ScheduleOwner::AnotherConversation)
    }

    pub fn is_durable(&self) -> bool {
        self.facts
            .schedule_owner()
            .is_some_and(ScheduleOwner::is_durable)
    }

    /// A late start reads what was asked of a subagent after the rows that tell of its next run.
    pub(crate) fn has_run_again_since(&self, at: Time) -> bool {
        self.facts.kind.is_agent()
            && !self.is_undated
            && self.running_since.is_some_and(|since| at < since)
    }

    pub(crate) fn note_run_change(&mut self, change: RunChange, at: Time) {
        self.run_changes.insert((at, change));
        if self.run_changes.len() > REMEMBERED_RUN_CHANGES {
            self.run_changes.pop_first();
        }
    }

    /// Whether a subagent was between runs at that time, whatever it has done since.
    pub(crate) fn had_finished_at(&self, at: Time) -> bool {
        if self
            .run_changes
            .last()
            .is_none_or(|(latest, _)| *latest <= at)
        {
            return !self.is_live();
        }
        let before = self.run_changes.iter().rfind(|(time, _)| *time <= at);
        matches!(before, Some((_, RunChange::Ended)))
    }

    pub(crate) fn begin_run(&mut self, at: Time) {
        self.running_since = Some(at);
        self.is_undated = false;
        self.notice = None;
        self.gone_at = None;
    }

    pub fn wakes_since(&self, time: Time) -> usize {
        self.recent_wakes
            .iter()
            .take_while(|at| **at >= time)
            .count()
    }

    pub(crate) fn count_wake(&mut self, at: Time) {
        self.wakes = self.wakes.saturating_add(1);
        self.recent_wakes.truncate(REMEMBERED_WAKES);
        self.recent_wakes
            .insert(self.recent_wakes.partition_point(|later| *later > at), at);
    }

    /// Every call of the turn that a schedule has begun tells of the same firing.
    pub(crate) fn count_firing(&mut self, at: Time) {
        let latest = self.recent_wakes.front();
        if latest.is_none_or(|latest| *latest != at) {
            self.count_wake(at);
        }
    }

    /// The id under which its cost is kept.
    pub(crate) fn account(&self) -> &TaskId {
        self.shared_account.as_ref().unwrap_or(&self.facts.id)
    }

    /// Makes it the next link of a chain.
    pub(crate) fn continue_from(&mut self, link: &Self) {
        self.shared_account = Some(link.account().clone());
        self.runaway_announced |= link.runaway_announced;
        self.add_wakes((link.wakes, link.recent_wakes.clone()));
    }

    /// How many there were, and when the latest were.
    pub(crate) fn take_wakes(&mut self) -> (u32, VecDeque<Time>) {
        (
            std::mem::take(&mut self.wakes),
            std::mem::take(&mut self.recent_wakes),
        )
    }

    pub(crate) fn add_wakes(&mut self, (count, latest): (u32, VecDeque<Time>)) {
        let total = self.wakes.saturating_add(count);
        for at in latest {
            self.count_wake(at);
        }
        self.wakes = total;
    }

    pub(crate) fn progress(&mut self, last_tool: Option<String>, tool_calls: Option<u32>) {
        self.last_tool = last_tool.or(self.last_tool.take());
        self.tool_calls = tool_calls.or(self.tool_calls);
    }

    pub(crate) fn set_due(&mut self, due: Time) {
        if let Some(schedule) = &mut self.facts.schedule {
            schedule.next_at = Some(due);
        }
    }

    pub(crate) fn request_stop(&mut self, source: Source, asked_at: Time) {
        self.stop_error = None;
        self.stop = if !self.is_live() || self.is_schedule() || self.has_run_again_since(asked_at) {
            Stop::Over { asked_at }
        } else if source == Source::Observer || matches!(self.stop, Stop::ByUs { .. }) {
            Stop::ByUs { asked_at }
        } else {
            Stop::ByAgent { asked_at }
        };
    }

    /// Whether the task's end is news: it runs or has run, is waited for, and is no schedule.
    pub(crate) fn is_awaited_work(&self) -> bool {
        self.has_started() && !self.is_ignored() && !self.is_schedule()
    }

    /// The rest after a turn that it began is routine, and gives no alert.
    pub(crate) fn wakes_silently(&self) -> bool {
        // Nobody has chosen to overlook another conversation's reminder, and it fires only once.
        let is_a_reminder = self.is_inherited() && !self.is_recurring();
        self.is_ignored()
            && !is_a_reminder
            && matches!(self.facts.kind, TaskKind::Monitor | TaskKind::Schedule)
    }

    /// Whether it keeps its session from true idle.
    pub(crate) fn holds(&self) -> bool {
        self.is_live() && !self.is_ignored()
    }

    pub fn is_schedule(&self) -> bool {
        self.facts.kind == TaskKind::Schedule
    }

    pub fn ended_at(&self) -> Option<Time> {
        self.notice.map(|(at, _)| at).or(self.gone_at)
    }

    pub fn has_ended_since(&self, time: Time) -> bool {
        self.ended_at().is_some_and(|ended_at| ended_at >= time)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.notice.is_some_and(|(_, how)| how == Ending::Failed)
    }

    /// How it ended, if it failed or was stopped.
    pub fn bad_ending(&self) -> Option<Ending> {
        if self.liveness() != Liveness::Ended || self.is_schedule() {
            return None;
        }
        let how = if self.stop_asked_at().is_some() {
            Ending::Stopped
        } else {
            self.notice?.1
        };
        (how != Ending::Completed).then_some(how)
    }

    /// When a schedule runs out by itself.
    pub(crate) fn expires_at(&self) -> Option<Time> {
        if self.has_end_notice() {
            None
        } else {
            self.facts.schedule.as_ref()?.expires_at
        }
    }

    pub(crate) fn is_recurring(&self) -> bool {
        self.facts
            .schedule
            .as_ref()
            .is_some_and(|schedule| schedule.recurring)
    }

    /// Whether it ended, and not by running to its end.
    pub(crate) fn was_cut_short(&self) -> bool {
        self.notice
            .map_or(self.gone_at.is_some(), |(_, how)| how == Ending::Stopped)
    }

    /// Fills the gaps in what is known. The first word on each point stands.
    pub(crate) fn learn(&mut self, new: TaskFacts) {
        let known = &mut self.facts;
        // A schedule that was carried over into a new conversation is described better by the call
        // that made it.
        if known.launch.is_none() && new.launch.is_some() && new.schedule.is_some() {
            known.started_at = None;
            known.schedule = None;
        }
        // A stream's list calls a monitor a shell.
        if known.kind == TaskKind::Other
            || (known.kind, new.kind) == (TaskKind::Shell, TaskKind::Monitor)
        {
            known.kind = new.kind;
        }
        known.description = known.description.take().or(new.description);
        known.command = known.command.take().or(new.command);
        known.parent = known.parent.take().or(new.parent);
        known.started_at = known.started_at.or(new.started_at);
        known.launch = known.launch.or(new.launch);
        known.output = known.output.take().or(new.output);
        known.schedule = known.schedule.take().or(new.schedule);
    }
}
