//! An alert in words.

use trueidle_lifecycle::AlertKind;

use crate::{Alert, markdown, text};

impl Alert {
    /// Returns a line such as "shop: done after 4 min 12 s".
    pub fn headline(&self) -> String {
        let project = if self.label.is_empty() {
            text::project_name(self.cwd.as_deref())
        } else {
            self.label.clone()
        };
        let took = self
            .work_started_at
            .map(|since| format!(" after {}", text::span(self.at.since(since))));
        let took = took.unwrap_or_default();
        match self.kind {
            AlertKind::Done => format!("{project}: done{took}"),
            AlertKind::Failed => format!("{project}: failed{took}"),
            // The session's machine was disconnected, so nobody saw how.
            AlertKind::Unfinished if self.machine.is_some() && took.is_empty() => {
                format!("{project}: ended")
            }
            AlertKind::Unfinished => format!("{project}: ended unfinished{took}"),
            AlertKind::Stalled => format!("{project}: stalled{took}"),
            AlertKind::Runaway => match &self.task_name {
                Some(name) => format!("{project}: runaway: {}", text::one_line(name, 60)),
                None => format!("{project}: a task has run away"),
            },
            AlertKind::OverBudget => format!("{project}: over budget"),
            AlertKind::NeedsInput => format!("{project}: needs you"),
            AlertKind::Waiting if self.is_of_a_question() => {
                format!("{project}: waits for your answer")
            }
            AlertKind::Waiting => format!("{project}: replied, and waits for you"),
        }
    }

    pub fn is_of_a_question(&self) -> bool {
        self.kind == AlertKind::NeedsInput
            || (self.kind == AlertKind::Waiting && self.held_by.is_empty())
    }

    /// The alert's text without a reply's Markdown. A question may name a path, and stays as it is.
    pub fn plain_text(&self) -> Option<String> {
        let is_a_reply =
            matches!(self.kind, AlertKind::Done | AlertKind::Waiting) && !self.is_of_a_question();
        self.text.as_deref().map(|text| {
            if is_a_reply {
                markdown::plain(text)
            } else {
                text.to_owned()
            }
        })
    }
}
