//! The record of a rest, whether or not it alerted.

use super::{Exit, Origin, Session, Work};
use crate::{Alert, AlertKind, EndedTask, Finished, RestKind, Task, Time, text};

const MOST_TASKS: usize = 20;
const DESCRIPTION_CHARACTERS: usize = 200;
const TITLE_CHARACTERS: usize = 200;

impl Session {
    /// `work` has just closed, by `exit` if there was one. Returns `None` if that was no new rest, as
    /// when an agent is busy for a moment with no turn.
    pub(super) fn finish(
        &mut self,
        work: Work,
        exit: Option<Exit>,
        alert: Option<&Alert>,
        now: Time,
    ) -> Option<Finished> {
        let last_turn = self.turns.last.as_ref().map(|last| last.ended_at);
        let cause_at = match alert {
            Some(alert) => alert.cause_at,
            None if self.left_unfinished() => self.identity.started_at,
            None => {
                let request = self.latest_request().filter(|asked| *asked >= work.since);
                last_turn?.max(request.unwrap_or_default())
            }
        };
        let is_new = alert.is_some()
            || self.finished_for.is_none_or(|last_cause| {
                last_cause < cause_at || (self.left_unfinished() && last_cause != cause_at)
            });
        if !is_new {
            return None;
        }
        self.finished_for = Some(cause_at);
        let since = Some(work.since.max(self.identity.started_at));
        let tasks = self.setbacks().rev().filter(|task| task.ended_at() >= since).take(MOST_TASKS);
        let mut tasks: Vec<_> = tasks.filter_map(ended_task).collect();
        tasks.reverse();
        let kind = match alert.map(|alert| alert.kind) {
            Some(AlertKind::Unfinished) => RestKind::Unfinished,
            Some(AlertKind::Stalled) => RestKind::Stalled,
            None if self.was_cut_short_by_the_person(work) => RestKind::Stopped,
            _ if self.turns.last.as_ref().is_some_and(|last| last.failed) => RestKind::Failed,
            _ => RestKind::Done,
        };
        let routine = work.origin == Origin::IgnoredWakes;
        // An exit with only a schedule left gives no alert, and nobody has read its reply.
        let went_unannounced = exit.is_some_and(|exit| exit == Exit::Abrupt || self.identity.headless)
            && kind != RestKind::Stopped
            && !routine;
        Some(Finished {
            at: now,
            kind,
            session: self.id.clone(),
            agent: self.identity.agent,
            label: String::new(),
            machine: None,
            cwd: self.cwd.clone(),
            text: alert.map_or_else(|| self.short_reply(), |alert| alert.text.clone()),
            unseen: (alert.is_some() || went_unannounced) && !self.is_nested,
            tasks,
            key: self.key.clone(),
            title: self.title.as_deref().map(|title| text::one_line(title, TITLE_CHARACTERS)),
            branch: self.checkout.as_ref().and_then(|checkout| checkout.branch.clone()),
            reply: self.last_reply.clone(),
            prompt_reply: self.prompt_reply.clone(),
            resume: None,
            work_started_at: work.since,
            duration_seconds: now.since(work.since).as_secs(),
            cause_at,
            routine,
            profile: self.profile,
        })
    }

    /// Only for a rest that gave no alert. "Don't wait" cuts nothing short.
    fn was_cut_short_by_the_person(&self, work: Work) -> bool {
        let stopped = |task: &Task| task.was_cut_short() && task.ended_at() >= Some(work.since);
        self.was_reset
            || self.left_unfinished()
            || self.latest_request() >= Some(work.since)
            || self.turns.last.as_ref().is_some_and(|last| last.interrupted)
            || (work.verdict.is_none() && self.roster.all().any(|task| !task.is_schedule() && stopped(task)))
    }
}

fn ended_task(task: &Task) -> Option<EndedTask> {
    Some(EndedTask {
        id: task.facts.id.clone(),
        description: text::one_line(task.name(), DESCRIPTION_CHARACTERS),
        outcome: task.setback()?,
        kind: task.facts.kind,
        started_at: task.started_at(),
        ended_at: task.ended_at(),
        output: task.last_output.clone(),
    })
}
