//! One entry of the list, and its sections.

use trueidle_lifecycle::{AgentId, Profile, SessionKey, SessionState};

use super::{Action, Offer};
use crate::markdown::{self, Span};
use crate::{EndedTaskView, Finished, Section, SessionView, UsageView};

/// One entry of the list.
#[derive(Clone, Copy, Debug)]
pub enum Listed<'a> {
    Session(&'a SessionView),
    /// A session that has gone, and whose last rest is unseen.
    Ended(&'a Finished),
}

impl<'a> Listed<'a> {
    /// Where the list shows it. A session's own `section` takes no account of its tasks.
    pub fn section(self) -> Section {
        match self {
            Self::Session(session) if session.has_a_runaway() => Section::NeedsYou,
            Self::Session(session)
                if session.section == Section::Finished
                    && session.tasks.iter().any(|task| !task.inherited) =>
            {
                Section::Running
            }
            Self::Session(session) => session.section,
            Self::Ended(_) => Section::Finished,
        }
    }

    pub fn key(self) -> &'a SessionKey {
        match self {
            Self::Session(session) => &session.key,
            Self::Ended(rest) => &rest.key,
        }
    }

    pub fn label(self) -> &'a str {
        match self {
            Self::Session(session) => &session.label,
            Self::Ended(rest) => &rest.label,
        }
    }

    pub fn agent(self) -> AgentId {
        match self {
            Self::Session(session) => session.agent,
            Self::Ended(rest) => rest.agent,
        }
    }

    pub fn profile(self) -> Profile {
        match self {
            Self::Session(session) => session.profile,
            Self::Ended(rest) => rest.profile,
        }
    }

    pub fn session(self) -> Option<&'a SessionView> {
        match self {
            Self::Session(session) => Some(session),
            Self::Ended(_) => None,
        }
    }

    /// What tells it from the other sessions of its project and machine.
    pub fn label_parts(self) -> impl Iterator<Item = &'a str> {
        let machine = match self {
            Self::Session(session) => &session.machine,
            Self::Ended(rest) => &rest.machine,
        };
        let there = machine
            .as_ref()
            .and_then(|_| self.label().rsplit_once(" @ "));
        there
            .map_or(self.label(), |(label, _)| label)
            .split(" · ")
            .skip(1)
    }

    /// Unless its label says that already.
    pub fn title(self) -> Option<&'a str> {
        let title = match self {
            Self::Session(session) => &session.title,
            Self::Ended(rest) => &rest.title,
        };
        title
            .as_deref()
            .filter(|title| !self.label_parts().any(|part| part == *title))
    }

    /// What it is doing, or else what it last said.
    pub fn words(self) -> Vec<Span> {
        match self {
            Self::Session(session) if session.state == SessionState::Working => session.activity(),
            Self::Session(session) => session.last_words(),
            Self::Ended(rest) => rest.words(),
        }
    }

    /// What it last said, in Markdown.
    pub fn reply(self) -> Option<&'a str> {
        match self {
            Self::Session(session) => session.last_reply.as_deref(),
            Self::Ended(rest) => rest.reply.as_deref(),
        }
    }

    /// The reply to the person's own prompt, if a wake led to a later one.
    pub fn prompt_reply(self) -> Option<&'a str> {
        match self {
            Self::Session(session) => session.prompt_reply.as_deref(),
            Self::Ended(rest) => rest.prompt_reply.as_deref(),
        }
    }

    /// What its alert said, if that was not its reply.
    pub fn report(self) -> Option<&'a str> {
        match self {
            Self::Session(session) => session.report(),
            Self::Ended(rest) => rest.report(),
        }
    }

    /// For one line: what it is doing, what went wrong, or the point of its reply.
    pub fn gist(self) -> Vec<Span> {
        self.in_brief(markdown::gist)
    }

    /// As [`Self::gist`], for a line with room for the words before a question.
    pub fn excerpt(self) -> Vec<Span> {
        self.in_brief(markdown::excerpt)
    }

    fn in_brief(self, part_of: fn(&str) -> Vec<Span>) -> Vec<Span> {
        match (self, self.report()) {
            (Self::Session(session), _) if session.state == SessionState::Working => {
                session.activity()
            }
            (_, Some(report)) => vec![Span::words(report)],
            (_, None) => part_of(self.reply().unwrap_or_default()),
        }
    }

    pub fn usage(self) -> UsageView {
        match self {
            Self::Session(session) => session.usage,
            Self::Ended(rest) => rest.usage,
        }
    }

    pub fn badly_ended_tasks(self) -> Vec<EndedTaskView> {
        match self {
            Self::Session(session) => session.setbacks.clone(),
            Self::Ended(rest) => rest.tasks.iter().map(EndedTaskView::from).collect(),
        }
    }

    /// The session's state, in words that do not change with the time.
    pub fn state(self) -> String {
        match self {
            Self::Session(session) => session.standing(),
            Self::Ended(rest) => rest.state().into(),
        }
    }

    pub fn offer_seen(self) -> Option<Offer> {
        let is_unseen = match self {
            Self::Session(session) => session.unseen || session.has_a_waiting_reply(),
            Self::Ended(rest) => rest.unseen,
        };
        is_unseen.then(|| {
            Offer::new("Mark as seen", Action::MarkSeen(self.key().clone()))
                .in_full(format!("Mark {} as seen", self.label()))
        })
    }
}

impl Section {
    pub fn heading(self) -> &'static str {
        match self {
            Self::NeedsYou => "Needs you",
            Self::Finished => "Finished",
            Self::Running => "Running",
            Self::Idle => "Idle",
        }
    }

    pub fn offer(self) -> Option<Offer> {
        (self == Self::Finished)
            .then(|| Offer::new("Mark as seen", Action::MarkAllSeen).in_full("Mark all as seen"))
    }

    /// Whether its sessions wait for the person to answer them, or to look.
    pub fn awaits_the_person(self) -> bool {
        matches!(self, Self::NeedsYou | Self::Finished)
    }
}
