//! What a session does when nothing has happened for a while. No timer is stored: the next one
//! follows from the state.

use std::time::Duration;

use super::rest::LONG_WAIT;
use super::waiting::{REMIND_OF_QUESTION, REPLY_STANDS};
use super::{Exit, Phase, Session};
use crate::roster::Group;
use crate::{Activity, Alert, AlertKind, Finished, Outcome, Reach, Task, Time};

/// How long we go on believing in a wake or a subagent that the agent seems to have dropped.
const GIVE_UP_AFTER: Duration = Duration::from_secs(10);
const STALL_AFTER: Duration = Duration::from_secs(60);
const LOSE_TRACK_AFTER: Duration = Duration::from_secs(600);
/// Observations from several files are out of order by less than this.
const CLOCK_WAS_SET_BACK: Duration = Duration::from_secs(5);

/// In one round, apart from those that are about a single task.
const MOST_STEPS: usize = 64;

#[derive(Clone, Copy)]
enum Step {
    Expire,
    JudgeExit(Exit),
    AnnounceQuestion,
    AnnounceRunaway,
    RemindOfQuestion,
    LetReplyStand,
    RemindOfReply,
    AbandonTurn,
    CancelWake,
    DropSkippedWakes,
    DropDoubtfulWakes,
    DropSubagents,
    ShowUnnamedRow,
    HideUnnamedRow,
    Stall,
    EndWork,
    LoseTrack,
}

impl Session {
    pub(crate) fn next_deadline(&self) -> Option<Time> {
        self.next_step().map(|(due, _)| due)
    }

    pub(crate) fn advance(&mut self, now: Time, alerts: &mut Vec<Alert>, finished: &mut Vec<Finished>) {
        if now + CLOCK_WAS_SET_BACK < self.quiet_since {
            self.restart_timers(now);
        }
        // A step can set off another whose own wait is long over.
        let mut reached = Time::default();
        // Each step settles one thing. One that changed nothing would otherwise hold the engine here for ever.
        let most_steps = MOST_STEPS + 2 * self.task_count();
        for _ in 0..most_steps {
            let Some((due, step)) = self.next_step().filter(|(due, _)| *due <= now) else { return };
            let follows_a_probe = matches!(step, Step::AnnounceRunaway | Step::RemindOfReply);
            reached = if follows_a_probe { now } else { reached.max(due) };
            let work = self.work.filter(|_| self.is_listed());
            let alert = self.take_step(step, reached).filter(|_| self.is_listed() && !self.was_reset);
            finished.extend(work.and_then(|work| match step {
                Step::EndWork | Step::Stall => self.finish(work, None, alert.as_ref(), reached),
                Step::JudgeExit(exit) => self.finish(work, Some(exit), alert.as_ref(), reached),
                _ => None,
            }));
            alerts.extend(alert);
        }
        self.quiet_since = self.quiet_since.max(now);
    }

    /// Runs out the timers that the past has set, and takes any rest that is under way as told.
    /// Its rests are put in `past_rests`, for a history that lacks them.
    pub(super) fn catch_up_silently(&mut self, now: Time) {
        // The timer for this counts from our latest probe, and a listing cannot wait for it.
        if let Some((_, rested_at)) = self.activity.filter(|_| self.rules_out_subagents())
            && rested_at + GIVE_UP_AFTER <= now
        {
            let is_older = |task: &Task| task.running_since < Some(rested_at);
            self.roster.drop_where(Group::LiveAgent, rested_at, is_older);
        }
        let mut rests = std::mem::take(&mut self.past_rests);
        // A probe may since have found work that the records alone did not show.
        if let Some(earliest) = self.roster.holding().filter_map(|task| task.running_since).min() {
            for rest in rests.extract_if(.., |rest| rest.cause_at >= earliest) {
                self.finished_for.take_if(|cause| *cause == rest.cause_at);
            }
        }
        self.advance(now, &mut Vec::new(), &mut rests);
        self.waiting.stood_in_the_past |= self.waiting.reply_stands;
        if let Some(work) = self.work.filter(|_| !self.is_busy()) {
            let alert = self.end_work(self.quiet_since);
            rests.extend(
                self.finish(work, None, alert.as_ref(), self.quiet_since).filter(|_| self.is_listed()),
            );
        }
        self.past_rests = rests;
    }

    pub(crate) fn restart_timers(&mut self, now: Time) {
        self.quiet_since = now;
        self.finished_for = self.finished_for.map(|cause| cause.min(now));
        self.turns.rewind(now);
        self.roster.rewind(now);
    }

    /// Only an interactive agent can be trusted to report busy for as long as a subagent runs.
    fn rules_out_subagents(&self) -> bool {
        !self.identity.headless && !self.stream.reports_turns && self.reports_rest()
    }

    fn next_step(&self) -> Option<(Time, Step)> {
        if self.roster.has(Group::NewRunaway) {
            return Some((Time::default(), Step::AnnounceRunaway));
        }
        let expiry = self.roster.next_expiry().map(|due| (due, Step::Expire));
        match self.phase {
            Phase::Running => {}
            Phase::Exited(exit) => return Some((self.quiet_since, Step::JudgeExit(exit))),
            Phase::Lost | Phase::Exiting | Phase::Ended { .. } => return expiry,
        }
        let is_masked = self.activity() == Some(Activity::Masked);
        let in_turn = self.turns.open.is_some();
        let free_to_wake = !in_turn && (self.reports_rest() || is_masked || self.activity.is_none());
        let has_replied = self.turns.open.as_ref().is_some_and(|turn| turn.replied_at.is_some());
        let (needs_row, has_row) = (self.needs_unnamed_row(), self.roster.unnamed().is_some());
        let has_running_task = self.roster.has(Group::Running);
        let is_resting = self.work.is_some() && !self.is_busy();
        let expected_by = self.wakes.expected().map(|(_, by)| by).max();
        let until_expected = expected_by.map_or(Duration::ZERO, |by| by.since(self.quiet_since));
        let timers = [
            (self.is_asking() && !self.question_announced, Duration::ZERO, Step::AnnounceQuestion),
            ((in_turn && self.reports_rest()) || (has_replied && is_masked), LONG_WAIT, Step::AbandonTurn),
            (free_to_wake && self.wakes.awaiting_turn(), LONG_WAIT, Step::CancelWake),
            (free_to_wake && self.wakes.any_skipped(), GIVE_UP_AFTER, Step::DropSkippedWakes),
            (
                free_to_wake && self.wakes.doubtful(|task| self.was_stopped(task)).next().is_some(),
                until_expected + GIVE_UP_AFTER,
                Step::DropDoubtfulWakes,
            ),
            (
                self.rules_out_subagents() && self.roster.of(Group::LiveAgent).any(is_not_gone),
                GIVE_UP_AFTER,
                Step::DropSubagents,
            ),
            (needs_row && !has_row, self.wait_before_unnamed_row(), Step::ShowUnnamedRow),
            (has_row && !needs_row, Duration::ZERO, Step::HideUnnamedRow),
            (
                free_to_wake && self.wakes.owed() && !has_running_task,
                until_expected + STALL_AFTER,
                Step::Stall,
            ),
            (is_resting, if is_resting { self.wait_before_rest() } else { LONG_WAIT }, Step::EndWork),
            (self.reply_may_come_to_stand(), REPLY_STANDS, Step::LetReplyStand),
            (self.owes_reminder_of_reply(), REPLY_STANDS, Step::RemindOfReply),
            (self.identity.reach == Reach::Foreign, LOSE_TRACK_AFTER, Step::LoseTrack),
        ];
        let set = timers.into_iter().filter(|(is_set, ..)| *is_set);
        // Subagents and monitors go on while a question is open, so this does not wait for quiet.
        let question = self.owes_reminder_of_question().then(|| self.question()).flatten();
        let reminder = question.map(|it| (it.since + REMIND_OF_QUESTION, Step::RemindOfQuestion));
        let waits = set.map(|(_, wait, step)| (self.quiet_since + wait, step));
        waits.chain(expiry).chain(reminder).min_by_key(|(due, _)| *due)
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
            Step::JudgeExit(exit) => return self.judge_exit(exit, now),
            Step::AnnounceQuestion => {
                self.question_announced = true;
                let question = self.question()?;
                return Some(self.alert(
                    AlertKind::NeedsInput,
                    question.text_for_alerts(),
                    now,
                    question.since,
                ));
            }
            Step::AnnounceRunaway => {
                let id = self.roster.of(Group::NewRunaway).next()?.facts.id.clone();
                self.roster.entry(&id, now).runaway_announced = true;
                let task = self.roster.get(&id)?;
                let (text, started_at) = (
                    format!("\"{}\" {}.", task.name_for_alerts(), task.runaway.as_ref()?),
                    task.started_at(),
                );
                return Some(self.alert(AlertKind::Runaway, Some(text), now, started_at));
            }
            Step::RemindOfQuestion => return self.remind_of_question(now),
            Step::LetReplyStand => self.waiting.reply_stands = true,
            Step::RemindOfReply => return self.remind_of_reply(now),
            Step::AbandonTurn => {
                let turn = self.turns.open.as_ref()?;
                let outcome =
                    if turn.replied_at.is_some() { Outcome::Completed } else { Outcome::Interrupted };
                self.end_turn(&outcome, turn.replied_at.unwrap_or(turn.began_at).max(turn.began_at), false);
            }
            Step::CancelWake => self.cancel_wake(),
            Step::DropSkippedWakes => self.wakes.drop_skipped(),
            Step::DropDoubtfulWakes => {
                let doubtful: Vec<_> = self.wakes.doubtful(|task| self.was_stopped(task)).cloned().collect();
                doubtful.iter().for_each(|task| self.drop_wake(Some(task), now));
            }
            Step::DropSubagents => self.roster.drop_where(Group::LiveAgent, self.quiet_since, is_not_gone),
            Step::ShowUnnamedRow => self.show_unnamed_row(),
            Step::HideUnnamedRow => self.roster.hide_unnamed(),
            Step::Stall => {
                let queued_at = std::mem::take(&mut self.wakes).queued_since().unwrap_or(now);
                let text = "Its background work ended a minute ago, but the agent has not woken up.";
                return Some(self.come_to_rest(AlertKind::Stalled, Some(text.into()), now, queued_at));
            }
            Step::EndWork => return self.end_work(now),
            Step::LoseTrack if self.is_unregistered => {
                (self.phase, self.work) = (Phase::Exited(Exit::WhileLost), None)
            }
            Step::LoseTrack => (self.phase, self.work) = (Phase::Lost, None),
        }
        None
    }
}

fn is_not_gone(task: &Task) -> bool {
    task.gone_at.is_none()
}
