//! Finished work, and the tasks that came to a bad end, in words.

use std::time::Duration;

use trueidle_lifecycle::{Ending, RestKind, Time};

use crate::markdown::{self, Span};
use crate::{EndedTask, EndedTaskView, Finished, text};

pub(super) fn state_of(kind: RestKind) -> &'static str {
    match kind {
        RestKind::Done => "Finished",
        RestKind::Failed => "Failed",
        RestKind::Unfinished => "Cut short",
        RestKind::Stalled => "Stalled",
        RestKind::Stopped => "Stopped",
    }
}

impl Finished {
    /// Whether the work ended while its machine was disconnected, so nobody saw how.
    fn went_unobserved(&self) -> bool {
        self.kind == RestKind::Unfinished
            && self.machine.is_some()
            && self.work_started_at == self.at
    }

    pub fn state(&self) -> &'static str {
        if self.went_unobserved() {
            "Ended"
        } else {
            state_of(self.kind)
        }
    }

    /// Returns words such as "Finished after 4 min 12 s".
    pub fn state_with_duration(&self) -> String {
        match self.took() {
            Some(took) if self.duration_seconds > 0 => format!("{} after {took}", self.state()),
            _ => self.state().into(),
        }
    }

    /// Returns words such as "Finished 14 min ago".
    pub fn state_with_time(&self, now: Time) -> String {
        with_age(self.state(), now.since(self.at))
    }

    fn took(&self) -> Option<String> {
        (!self.went_unobserved()).then(|| text::span(Duration::from_secs(self.duration_seconds)))
    }

    /// Returns a line such as "Took 4 min 12 s · Codex · main · /home/dev/shop".
    pub fn facts(&self) -> String {
        let took = self.took().map(|took| format!("Took {took}"));
        let facts = [
            took,
            Some(self.profile.name.into()),
            self.branch.clone(),
            self.cwd.clone(),
        ];
        facts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }

    /// What its alert said, if that was not its reply.
    pub fn report(&self) -> Option<&str> {
        self.text
            .as_deref()
            .filter(|_| self.text != self.reply.as_deref().map(text::for_alert))
    }

    /// What its alert said, and then the reply if that was something else.
    pub fn words(&self) -> Vec<Span> {
        let said = self.report();
        let reply = markdown::spans(self.reply.as_deref().unwrap_or_default());
        let gap = if reply.is_empty() { "" } else { "\n" };
        said.map(|text| Span::words(format!("{text}{gap}")))
            .into_iter()
            .chain(reply)
            .collect()
    }

    /// Whether each word of the filter is somewhere in it, in any letter case.
    pub fn matches(&self, filter: &str) -> bool {
        let optional = [
            &self.title,
            &self.branch,
            &self.cwd,
            &self.text,
            &self.reply,
            &self.prompt_reply,
            &self.machine,
        ];
        let fixed = [
            self.label.as_str(),
            self.state(),
            self.profile.name,
            self.session.as_str(),
        ];
        let tasks = self.tasks.iter().map(|task| task.description.as_str());
        let all: Vec<_> = optional
            .into_iter()
            .flat_map(Option::as_deref)
            .chain(fixed)
            .chain(tasks)
            .collect();
        let all = all.join("\n").to_lowercase();
        filter
            .to_lowercase()
            .split_whitespace()
            .all(|word| all.contains(word))
    }
}

impl EndedTaskView {
    /// Returns words such as "Failed: Build".
    pub fn label(&self) -> String {
        format!(
            "{}: {}",
            if self.how == Ending::Failed {
                "Failed"
            } else {
                "Stopped"
            },
            self.name
        )
    }

    /// Returns words such as "failed after 3:12", to follow its name.
    pub fn fate(&self) -> String {
        let how = if self.how == Ending::Failed {
            "failed"
        } else {
            "was stopped"
        };
        let ran = self
            .ended_at
            .map(|at| format!(" after {}", text::clock(at.since(self.started_at))));
        format!("{how}{}", ran.unwrap_or_default())
    }

    pub fn may_have_output(&self) -> bool {
        self.how == Ending::Failed && self.kind.has_process()
    }
}

impl From<&EndedTask> for EndedTaskView {
    fn from(task: &EndedTask) -> Self {
        let EndedTask {
            kind,
            started_at,
            ended_at,
            ..
        } = *task;
        Self {
            name: task.description.clone(),
            how: task.outcome,
            id: task.id.clone(),
            kind,
            started_at,
            ended_at,
        }
    }
}

pub(super) fn with_age(what: &str, age: Duration) -> String {
    if age.as_secs() < 60 {
        format!("{what} just now")
    } else {
        format!("{what} {}", text::ago(age))
    }
}
