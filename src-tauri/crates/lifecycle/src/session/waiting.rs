//! A session that needs the person although it is not at rest: it has a question, or its reply stands
//! behind work that may never end.

use std::time::Duration;

use super::{Phase, Session};
use crate::roster::Group;
use crate::{Alert, AlertKind, Cause, Task, TaskKind, Time};

pub(super) const REMIND_OF_QUESTION: Duration = Duration::from_secs(60);
/// Work that has not woken the model for this long is not about to.
pub(super) const REPLY_STANDS: Duration = Duration::from_secs(120);

#[derive(Debug, Default)]
pub(super) struct Waiting {
    /// Nothing has followed the last turn for [`REPLY_STANDS`].
    pub reply_stands: bool,
    /// It did so before we started, so it is no news.
    pub stood_in_the_past: bool,
    /// The end of the last turn that was more than a cron's routine.
    pub news_at: Time,
    pub question_reminded: bool,
    /// Since the last typed prompt.
    reply_reminded: bool,
    attended_at: Option<Time>,
}

impl Waiting {
    pub fn attend(&mut self, at: Time) {
        self.attended_at = self.attended_at.max(Some(at));
    }

    pub fn turn_began(&mut self, cause: &Cause) {
        (self.reply_stands, self.stood_in_the_past) = (false, false);
        self.reply_reminded &= *cause != Cause::Typed;
    }
}

impl Session {
    /// When the person last typed in it or looked at it.
    pub fn attended_at(&self) -> Option<Time> {
        self.waiting.attended_at.max(self.turns.typed_at)
    }

    /// When its last turn ended, if no other runs or is owed and it still has work.
    pub fn left_work_running_at(&self) -> Option<Time> {
        let is_between_turns =
            self.phase == Phase::Running && self.turns.open.is_none() && !self.wakes.owed();
        let last = self.turns.last.as_ref().filter(|_| is_between_turns && self.roster.has(Group::Live));
        last.map(|last| last.ended_at)
    }

    pub(super) fn reply_may_come_to_stand(&self) -> bool {
        !self.waiting.reply_stands && self.roster.has(Group::Holding) && self.left_work_running_at().is_some()
    }

    /// When it gave the reply that waits for the person, if one does.
    pub(super) fn waiting_reply(&self) -> Option<Time> {
        let Waiting { reply_stands, attended_at, news_at, .. } = self.waiting;
        let is_unseen = reply_stands && attended_at < Some(news_at) && !self.is_nested;
        let waits = is_unseen
            && self.turns.last.as_ref().is_some_and(|last| !last.interrupted)
            && !self.is_asking()
            && self.roster.has(Group::Holding)
            && self.roster.holding().all(looks_endless);
        self.left_work_running_at().filter(|_| waits)
    }

    pub(super) fn owes_reminder_of_question(&self) -> bool {
        self.reminds && self.is_asking() && !self.waiting.question_reminded
    }

    pub(super) fn owes_reminder_of_reply(&self) -> bool {
        let Waiting { reply_reminded, stood_in_the_past, .. } = self.waiting;
        self.reminds && !reply_reminded && !stood_in_the_past && self.waiting_reply().is_some()
    }

    pub(super) fn remind_of_question(&mut self, now: Time) -> Option<Alert> {
        self.waiting.question_reminded = true;
        let question = self.question()?;
        Some(self.alert(AlertKind::Waiting, question.text_for_alerts(), now, question.since))
    }

    pub(super) fn remind_of_reply(&mut self, now: Time) -> Option<Alert> {
        self.waiting.reply_reminded = true;
        let held_by = self.roster.holding().map(|task| task.facts.id.clone()).collect();
        let alert = self.alert(AlertKind::Waiting, self.short_reply(), now, self.waiting_reply()?);
        Some(Alert { held_by, ..alert })
    }
}

fn looks_endless(task: &Task) -> bool {
    !task.stop.is_under_way()
        && (task.facts.kind == TaskKind::Monitor || task.is_recurring() || !task.ports.is_empty())
}
