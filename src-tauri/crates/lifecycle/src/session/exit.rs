//! An agent's exit, and the work that it leaves unfinished.

use std::time::Duration;

use super::rest::LONG_WAIT;
use super::{Exit, Phase, Session};
use crate::roster::Group;
use crate::wakes::Wakes;
use crate::{Alert, AlertKind, Leader, Source, Task, Time};

/// A task that was killed this shortly before the exit was killed on the way out.
const WAY_OUT: Duration = Duration::from_secs(10);

impl Session {
    /// Only a word from the agent itself shows that it is still there.
    pub(super) fn regain_track(&mut self, source: Source) {
        if self.phase == Phase::Lost && source != Source::Observer {
            self.phase = Phase::Running;
        }
    }

    pub(super) fn begin_exit(&mut self, source: Source) {
        self.regain_track(source);
        if self.phase == Phase::Running {
            self.phase = Phase::Exiting;
        }
    }

    pub(super) fn exit(&mut self, source: Source) {
        self.regain_track(source);
        self.phase = match self.phase {
            Phase::Running => Phase::Exited(Exit::Abrupt),
            Phase::Exiting => Phase::Exited(Exit::Orderly),
            Phase::Lost => Phase::Exited(Exit::WhileLost),
            Phase::Exited(_) | Phase::Ended { .. } => self.phase,
        };
    }

    pub(super) fn abandon(&mut self, names: Vec<String>) {
        self.abandoned = Some(names).filter(|_| self.work.is_some() && !self.was_reset);
    }

    pub(super) fn judge_exit(&mut self, exit: Exit, now: Time) -> Option<Alert> {
        // A host ends what it has abandoned with a Reset, which is not the person's.
        self.was_reset &= self.abandoned.is_none();
        let unfinished = self.abandoned.take().unwrap_or_else(|| self.work_cut_short());
        let is_orderly = exit == Exit::Orderly || self.has_wound_its_work_down();
        let schedule_pending = self.roster.holding().any(Task::is_schedule);
        let was_lost_at_work = exit == Exit::WhileLost && self.is_busy();
        self.phase = Phase::Ended { left_unfinished: !unfinished.is_empty() || was_lost_at_work };
        (self.turns.open, self.wakes, self.activity) = (None, Wakes::default(), None);
        self.calls.clear();
        // Only a process can outlive its agent.
        self.roster.drop_where(Group::Live, now, |task| !matches!(task.leader, Leader::Found(_)));
        if exit == Exit::WhileLost || (is_orderly && !self.identity.headless) {
            None
        } else if !unfinished.is_empty() {
            let text = format!("The agent exited with work unfinished: {}.", unfinished.join(", "));
            // A program that interrupts its agent and then hangs up knows what it has cut short.
            let asked =
                self.interrupted_at.filter(|at| self.identity.headless && Some(*at) >= self.turns.typed_at);
            let is_news = asked.is_none_or(|asked| now > asked + LONG_WAIT);
            Some(self.come_to_rest(AlertKind::Unfinished, Some(text), now, self.identity.started_at))
                .filter(|_| is_news)
        } else if schedule_pending {
            None
        } else {
            self.end_work(now)
        }
    }

    /// The tasks that an exit at this moment leaves unfinished: live, or killed on the way out.
    pub fn tasks_cut_short(&self) -> impl Iterator<Item = &Task> {
        let was_just_killed = |task: &Task| {
            task.running_since.is_some()
                && task.was_cut_short()
                && task.stop.asked_at().is_none()
                && task.ended_at() >= self.turns.spoke_at
                && task.ended_at().is_some_and(|ended| self.quiet_since <= ended + WAY_OUT)
        };
        let tasks =
            self.roster.all().filter(|task| self.work.is_some() && !task.is_schedule() && !task.is_ignored());
        tasks.filter(move |task| task.is_live() || was_just_killed(task))
    }

    /// An agent that is killed writes no notices.
    fn has_wound_its_work_down(&self) -> bool {
        let mut cut_short = self.tasks_cut_short().peekable();
        !self.is_mid_turn()
            && cut_short.peek().is_some()
            && cut_short.all(|it| it.has_end_notice() && it.was_cut_short())
    }

    pub fn is_mid_turn(&self) -> bool {
        self.turns.open.as_ref().is_some_and(|turn| turn.replied_at.is_none())
    }

    fn work_cut_short(&self) -> Vec<String> {
        // A task that its agent kills on the way out may be reported as failed.
        let just_failed = self.unread_results().filter(|task| self.work.is_some() && task.has_failed());
        let cut_short = self.tasks_cut_short().chain(just_failed.filter(|task| !task.is_live()));
        let mut names: Vec<_> = cut_short.map(Task::name_for_alerts).collect();
        if self.is_mid_turn() {
            names.insert(0, "its turn".into());
        } else if names.is_empty() && self.work.is_some() && !self.stream.proves_idle() && self.wakes.owed() {
            names.push("a result that it had not read".into());
        }
        names
    }
}
