//! An alert in words.

use std::time::Duration;

use trueidle_lifecycle::AlertKind;

use crate::{Alert, markdown, text};

/// Nobody walks away from shorter work, so its duration is left out.
const NOTABLE_DURATION: Duration = Duration::from_secs(30);
const TITLE_CHARACTERS: usize = 60;
const EXCERPT_CHARACTERS: usize = 200;

impl Alert {
    /// The session's label and title, as in "shop · Fix checkout".
    pub fn subject(&self) -> String {
        let label = if self.label.is_empty() {
            text::project_name(self.cwd.as_deref())
        } else {
            self.label.clone()
        };
        let is_in_the_label = |title: &&str| label.split(" · ").any(|part| part == *title);
        match self
            .title
            .as_deref()
            .filter(|title| !is_in_the_label(title))
        {
            Some(title) => format!("{label} · {}", text::one_line(title, TITLE_CHARACTERS)),
            None => label,
        }
    }

    /// Returns a line such as "shop · Fix checkout: Finished after 4 min 12 s".
    pub fn headline(&self) -> String {
        format!("{}: {}", self.subject(), self.outcome())
    }

    /// What a notification shows under [`Self::subject`]. Bad news says so first.
    pub fn body(&self) -> String {
        let outcome = self.outcome();
        let Some(excerpt) = self.excerpt() else {
            return outcome;
        };
        match self.kind {
            _ if self.is_of_a_question() => excerpt,
            AlertKind::Done if self.notable_duration().is_none() => excerpt,
            AlertKind::Done | AlertKind::Waiting => format!("{excerpt}\n{outcome}"),
            _ => format!("{outcome}\n{excerpt}"),
        }
    }

    pub fn is_of_a_question(&self) -> bool {
        self.kind == AlertKind::NeedsInput
            || (self.kind == AlertKind::Waiting && self.held_by.is_empty())
    }

    /// The alert's text on one line. A question may name a path, so only a reply is read as
    /// Markdown.
    pub fn excerpt(&self) -> Option<String> {
        let text = self.text.as_deref()?;
        let is_a_reply =
            matches!(self.kind, AlertKind::Done | AlertKind::Waiting) && !self.is_of_a_question();
        let line = if is_a_reply {
            text::short_line(
                &markdown::join(&markdown::excerpt(text)),
                EXCERPT_CHARACTERS,
            )
        } else {
            text::short_line(text, EXCERPT_CHARACTERS)
        };
        Some(line).filter(|line| !line.is_empty())
    }

    fn notable_duration(&self) -> Option<Duration> {
        Some(self.at.since(self.work_started_at?)).filter(|took| *took >= NOTABLE_DURATION)
    }

    fn outcome(&self) -> String {
        let took = self
            .notable_duration()
            .map(|took| format!(" after {}", text::span(took)))
            .unwrap_or_default();
        match self.kind {
            AlertKind::Done => format!("Finished{took}"),
            AlertKind::Failed => format!("Failed{took}"),
            // The session's machine was disconnected, so nobody saw how.
            AlertKind::Unfinished if self.machine.is_some() && self.work_started_at.is_none() => {
                "Ended".into()
            }
            AlertKind::Unfinished => format!("Cut short{took}"),
            AlertKind::Stalled => format!("Stalled{took}"),
            AlertKind::Runaway => match &self.task_name {
                Some(name) => format!("Runaway: {}", text::one_line(name, TITLE_CHARACTERS)),
                None => "Runaway".into(),
            },
            AlertKind::OverBudget => "Over budget".into(),
            AlertKind::Waiting if !self.is_of_a_question() => {
                let tasks = text::counted(self.held_by.len(), "task", "tasks");
                format!("Replied, with {tasks} still running")
            }
            AlertKind::NeedsInput | AlertKind::Waiting => "Needs you".into(),
        }
    }
}
