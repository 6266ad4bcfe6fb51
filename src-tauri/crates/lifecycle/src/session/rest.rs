//! True idle, and the timers that lead to it.

use std::time::Duration;

use super::stream::REPLY_LANDS;
use super::{Phase, Session};
use crate::wakes::Wakes;
use crate::{Activity, Alert, AlertKind, Ending, Leader, Outcome, Reach, Rest, Task, Time, text};

/// The agent reports idle for a moment before a wake turn, and before a subagent restarts.
const SETTLE: Duration = Duration::from_millis(250);
/// The wait when the evidence for a rest is incomplete.
const SETTLE_LONG: Duration = Duration::from_secs(2);
/// How long we go on believing in a wake or a subagent that the agent seems to have dropped.
const DOUBT: Duration = Duration::from_secs(10);
const STOP_EXPLAINS: Duration = Duration::from_secs(30);
const STALL: Duration = Duration::from_secs(60);
const LOSE_TRACK: Duration = Duration::from_secs(600);

#[derive(Clone, Copy)]
enum Step {
    Expire,
    JudgeExit { orderly: bool },
    AnnounceQuestion,
    AnnounceRunaway,
    AbandonTurn,
    CancelWake,
    DropPassedOverWakes,
    DropSubagents,
    Stall,
    Settle,
    LoseTrack,
}

impl Session {
    pub(crate) fn next_deadline(&self) -> Option<Time> {
        self.next_step().map(|(due, _)| due)
    }

    pub(crate) fn advance(&mut self, now: Time, alerts: &mut Vec<Alert>) {
        self.notice_clock(now);
        // A step can set off another whose own wait is long over.
        let mut reached = Time::default();
        while let Some((due, step)) = self.next_step().filter(|(due, _)| *due <= now) {
            reached = if matches!(step, Step::AnnounceRunaway) { now } else { reached.max(due) };
            alerts.extend(self.take_step(step, reached).filter(|_| self.is_listed() && !self.was_reset));
        }
    }

    /// Runs out the timers that the past has set, and takes any rest that is under way as told.
    pub(super) fn forgive_the_past(&mut self, now: Time) {
        self.advance(now, &mut Vec::new());
        if !self.is_busy() && self.work.is_some() {
            self.settle(self.quiet_since);
        }
    }

    /// Truly idle, and for long enough to be sure of it.
    pub fn is_at_rest(&self) -> bool {
        self.phase == Phase::Ended || self.lost || (self.work.is_none() && !self.is_busy())
    }

    /// The one definition of true idle, negated.
    pub(super) fn is_busy(&self) -> bool {
        self.turns.open.is_some()
            || self.wakes.owed()
            || self.is_asking()
            || self.roster.holding().next().is_some()
            || self.reports_unexplained_work()
    }

    pub(super) fn is_asking(&self) -> bool {
        match self.activity() {
            Some(activity) => activity == Activity::Asking,
            None => self.calls.iter().any(|call| call.asks),
        }
    }

    /// The agent says that something runs, and no task marked "don't wait" accounts for it.
    pub(super) fn reports_unexplained_work(&self) -> bool {
        let mut ignored = self.roster.live().filter(|task| task.is_ignored());
        match self.activity() {
            Some(Activity::Busy) if self.stream.activity_is_stale => false,
            Some(Activity::Busy) => !ignored.any(|task| task.facts.kind.is_agent()),
            Some(Activity::Background) => !ignored.any(|task| task.facts.kind.has_process()),
            Some(Activity::Unknown) => true,
            Some(Activity::Idle | Activity::Asking | Activity::InDialog) | None => false,
        }
    }

    fn reports_rest(&self) -> bool {
        matches!(self.activity(), Some(Activity::Idle | Activity::Background))
    }

    /// A stream also reports idle with work live, after bookkeeping, and while killing its tasks at exit.
    pub(super) fn idle_report_is_proof(&self) -> bool {
        let Some(last) = self.turns.last.as_ref().filter(|_| self.turns.open.is_none()) else { return false };
        let stopped_since =
            |task: &Task| task.was_cut_short() && task.ended_at().is_some_and(|ended| ended >= last.began_at);
        self.activity() == Some(Activity::Idle)
            && self.roster.holding().next().is_none()
            && !self.wake_may_follow()
            && !self.roster.all().any(|task| !task.is_schedule() && !task.leftover && stopped_since(task))
    }

    /// A task has ended, and the model has not had a turn on it.
    fn wake_may_follow(&self) -> bool {
        let Some(last) = &self.turns.last else { return true };
        self.roster.all().filter(|task| !task.is_schedule() && !task.leftover).any(|task| match task.notice {
            Some((at, _)) => at > last.ended_at,
            None => task.gone_at.is_some_and(|at| at >= last.began_at),
        })
    }

    fn settling_time(&self) -> Duration {
        if self.stream.proved_idle {
            if self.last_reply.is_none() && self.stream.writer.is_some() {
                REPLY_LANDS
            } else {
                Duration::ZERO
            }
        } else if !self.stream.turns
            && self.reports_rest()
            && self.turns.last.as_ref().is_some_and(|last| last.marked)
            && !self.wake_may_follow()
        {
            SETTLE
        } else {
            SETTLE_LONG
        }
    }

    fn next_step(&self) -> Option<(Time, Step)> {
        if self.tasks().any(is_new_runaway) {
            return Some((Time::default(), Step::AnnounceRunaway));
        }
        let expiry = self.roster.next_expiry().map(|due| (due, Step::Expire));
        match self.phase {
            Phase::JustExited { orderly } => return Some((self.quiet_since, Step::JudgeExit { orderly })),
            Phase::Running if !self.lost => {}
            Phase::Running | Phase::Leaving | Phase::Ended => return expiry,
        }
        let in_turn = self.turns.open.is_some();
        let free_to_wake = !in_turn && (self.reports_rest() || self.activity.is_none());
        // Only an interactive agent can be trusted to report busy for as long as a subagent runs.
        let rules_out_subagents = !self.identity.headless && !self.stream.turns && self.reports_rest();
        let has_running_task = self.roster.holding().any(|task| !task.is_schedule());
        let timers = [
            (self.is_asking() && !self.question_announced, Duration::ZERO, Step::AnnounceQuestion),
            (in_turn && self.reports_rest(), SETTLE_LONG, Step::AbandonTurn),
            (free_to_wake && self.wakes.awaiting_turn(), SETTLE_LONG, Step::CancelWake),
            (free_to_wake && self.wakes.any_passed_over(), DOUBT, Step::DropPassedOverWakes),
            (rules_out_subagents && self.tasks().any(is_silent_agent), DOUBT, Step::DropSubagents),
            (free_to_wake && self.wakes.owed() && !has_running_task, STALL, Step::Stall),
            (self.work.is_some() && !self.is_busy(), self.settling_time(), Step::Settle),
            (self.identity.reach == Reach::Foreign, LOSE_TRACK, Step::LoseTrack),
        ];
        let set = timers.into_iter().filter(|(is_set, ..)| *is_set);
        set.map(|(_, wait, step)| (self.quiet_since + wait, step)).chain(expiry).min_by_key(|(due, _)| *due)
    }

    fn take_step(&mut self, step: Step, now: Time) -> Option<Alert> {
        match step {
            Step::Expire => {
                // A cron that expires weeks after the last turn is no news.
                if self.roster.expire(now) {
                    self.revise_verdict(None);
                }
                self.quiet_since = self.quiet_since.max(now);
            }
            Step::JudgeExit { orderly } => return self.judge_exit(orderly, now),
            Step::AnnounceQuestion => {
                self.question_announced = true;
                let question = self.question()?;
                return Some(self.alert(AlertKind::NeedsInput, question.text, now, question.since));
            }
            Step::AnnounceRunaway => {
                let id = self.tasks().find(|task| is_new_runaway(task))?.facts.id.clone();
                let task = self.roster.entry(&id, now);
                task.runaway_announced = true;
                let (text, started_at) = (
                    format!("\"{}\" {}.", text::one_line(task.name(), 80), task.runaway.as_ref()?),
                    task.started_at(),
                );
                return Some(self.alert(AlertKind::Runaway, Some(text), now, started_at));
            }
            Step::AbandonTurn => {
                let turn = self.turns.open.as_ref()?;
                let outcome =
                    if turn.replied_at.is_some() { Outcome::Completed } else { Outcome::Interrupted };
                self.end_turn(&outcome, turn.replied_at.unwrap_or(turn.began_at).max(turn.began_at), false);
            }
            Step::CancelWake => self.cancel_wake(),
            Step::DropPassedOverWakes => self.wakes.drop_passed_over(),
            Step::DropSubagents => self.roster.drop_where(self.quiet_since, is_silent_agent),
            Step::Stall => {
                let queued_at = std::mem::take(&mut self.wakes).queued_since().unwrap_or(now);
                let text = "Its background work ended a minute ago, but the agent has not woken up.";
                return Some(self.come_to_rest(AlertKind::Stalled, Some(text.into()), now, queued_at));
            }
            Step::Settle => return self.settle(now),
            Step::LoseTrack => (self.lost, self.work) = (true, None),
        }
        None
    }

    fn settle(&mut self, now: Time) -> Option<Alert> {
        if self.work.take_if(|work| work.had_beat && !work.had_news).is_some() {
            return None;
        }
        let verdict = self.work.as_ref()?.verdict.filter(|_| !self.intervention_explains_rest());
        let Some(kind) = verdict else {
            (self.work, self.last_rest) = (None, None);
            return None;
        };
        let turn_ended = self.turns.last.as_ref().map_or(now, |last| last.ended_at);
        let unread =
            self.unread_results().filter(|_| kind == AlertKind::Done).max_by_key(|task| task.ended_at());
        let (text, cause_at) = match unread {
            Some(task) => (Some(unread_result(task)), task.ended_at().unwrap_or(turn_ended)),
            None => (self.last_reply.clone(), turn_ended),
        };
        Some(self.come_to_rest(kind, text, now, cause_at))
    }

    /// A Stop wakes the model, and the rest after that turn is no news to the person who clicked.
    fn intervention_explains_rest(&self) -> bool {
        let Some(asked) = self.intervened_at else { return false };
        let moved_by_itself = |task: &Task| {
            let started = task.running_since.is_some_and(|since| since > asked);
            let ended = task.notice.is_some_and(|(at, how)| match how {
                Ending::Stopped => false,
                // An agent may report a task that it killed as failed.
                Ending::Failed if self.interrupted_at == Some(asked) => at > asked + SETTLE_LONG,
                _ => at > asked,
            });
            task.stop_asked_at.is_none() && (started || ended)
        };
        self.quiet_since <= asked + STOP_EXPLAINS
            && self.turns.typed_until.is_none_or(|until| until < asked)
            && !self.roster.all().any(moved_by_itself)
    }

    fn judge_exit(&mut self, orderly: bool, now: Time) -> Option<Alert> {
        let lost_work = self.work_cut_short();
        let schedule_pending = self.roster.holding().any(Task::is_schedule);
        self.phase = Phase::Ended;
        self.left_unfinished = !lost_work.is_empty();
        (self.turns.open, self.wakes, self.activity) = (None, Wakes::default(), None);
        self.calls.clear();
        // Only a process can outlive its agent.
        self.roster.drop_where(now, |task| !matches!(task.leader, Leader::Found(_)));
        if self.lost || (orderly && !self.identity.headless) {
            None
        } else if !lost_work.is_empty() {
            let text = format!("The agent exited with work unfinished: {}.", lost_work.join(", "));
            // A host that interrupts and then hangs up knows what it has cut short.
            let is_news = self.interrupted_at.is_none_or(|asked| now > asked + SETTLE_LONG);
            Some(self.come_to_rest(AlertKind::Unfinished, Some(text), now, self.identity.started_at))
                .filter(|_| is_news)
        } else if schedule_pending {
            None
        } else {
            self.settle(now)
        }
    }

    /// The tasks that an exit at this moment leaves unfinished: live, or killed on the way out.
    pub fn tasks_cut_short(&self) -> impl Iterator<Item = &Task> {
        let was_just_killed = |task: &Task| {
            task.running_since.is_some()
                && task.was_cut_short()
                && task.stop_asked_at.is_none()
                && task.ended_at() >= self.turns.spoke_at
                && task.ended_at().is_some_and(|ended| self.quiet_since <= ended + DOUBT)
        };
        let tasks =
            self.roster.all().filter(|task| self.work.is_some() && !task.is_schedule() && !task.is_ignored());
        tasks.filter(move |task| task.is_live() || was_just_killed(task))
    }

    /// The tasks that ran to their end after the last turn, which no turn has answered.
    pub fn unread_results(&self) -> impl Iterator<Item = &Task> {
        let last = self.turns.last.as_ref().filter(|_| self.turns.open.is_none()).map(|last| last.ended_at);
        let waited_for = self
            .roster
            .all()
            .filter(|task| task.running_since.is_some() && !task.is_schedule() && !task.is_ignored());
        waited_for.filter(move |task| {
            task.stop_asked_at.is_none()
                && task.notice.zip(last).is_some_and(|((at, how), last)| at > last && how != Ending::Stopped)
        })
    }

    pub fn is_mid_turn(&self) -> bool {
        self.turns.open.as_ref().is_some_and(|turn| turn.replied_at.is_none())
    }

    fn work_cut_short(&self) -> Vec<String> {
        // A task that its agent kills on the way out may be reported as failed.
        let just_failed = self.unread_results().filter(|task| self.work.is_some() && task.has_failed());
        let cut_short = self.tasks_cut_short().chain(just_failed.filter(|task| !task.is_live()));
        let mut names: Vec<_> = cut_short.map(|task| text::one_line(task.name(), 80)).collect();
        if self.is_mid_turn() {
            names.insert(0, "its turn".into());
        } else if names.is_empty() && self.work.is_some() && !self.stream.proved_idle && self.wakes.owed() {
            names.push("a result that it had not read".into());
        }
        names
    }

    fn come_to_rest(&mut self, kind: AlertKind, text: Option<String>, now: Time, cause_at: Time) -> Alert {
        let alert = self.alert(kind, text, now, cause_at);
        self.last_rest =
            Some(Rest { kind, at: cause_at.max(self.identity.started_at), text: alert.text.clone() });
        self.work = None;
        alert
    }

    fn alert(&self, kind: AlertKind, text: Option<String>, now: Time, cause_at: Time) -> Alert {
        Alert {
            kind,
            at: now,
            session: self.id.clone(),
            text,
            key: self.key.clone(),
            cwd: self.cwd.clone(),
            title: self.title.clone(),
            work_started_at: self.work.as_ref().map(|work| work.since),
            cause_at,
        }
    }
}

fn unread_result(task: &Task) -> String {
    let how = if task.has_failed() { "failed" } else { "finished" };
    format!("\"{}\" {how}. The agent has not seen its result.", text::one_line(task.name(), 80))
}

fn is_new_runaway(task: &Task) -> bool {
    task.runaway.is_some() && !task.runaway_announced
}

fn is_silent_agent(task: &Task) -> bool {
    task.facts.kind.is_agent() && task.gone_at.is_none()
}
