//! The list as a whole: its order, its sections and its summary.

use super::{Action, Offer};
use crate::markdown::Span;
use crate::{
    Agent, Finished, Section, SessionKey, SessionState, SessionView, Setback, Snapshot, TaskKind, text,
};

/// One entry of the list.
#[derive(Clone, Copy, Debug)]
pub enum Listed<'a> {
    Session(&'a SessionView),
    /// A session that has gone, and whose last rest is unseen.
    Ended(&'a Finished),
}

impl<'a> Listed<'a> {
    pub fn section(self) -> Section {
        match self {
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

    pub fn agent(self) -> Agent {
        match self {
            Self::Session(session) => session.agent,
            Self::Ended(rest) => rest.agent,
        }
    }

    pub fn session(self) -> Option<&'a SessionView> {
        match self {
            Self::Session(session) => Some(session),
            Self::Ended(_) => None,
        }
    }

    /// Unless its label says that already.
    pub fn title(self) -> Option<&'a str> {
        let title = match self {
            Self::Session(session) => &session.title,
            Self::Ended(rest) => &rest.title,
        };
        title.as_deref().filter(|title| !self.label().split(" · ").skip(1).any(|part| part == *title))
    }

    /// What it is doing, or else what it last said.
    pub fn words(self) -> Vec<Span> {
        match self {
            Self::Session(session) if session.state == SessionState::Working => session.activity(),
            Self::Session(session) => session.last_words(),
            Self::Ended(rest) => rest.words(),
        }
    }

    pub fn setbacks(self) -> Vec<Setback> {
        match self {
            Self::Session(session) => session.setbacks.clone(),
            Self::Ended(rest) => rest.tasks.iter().map(Setback::from).collect(),
        }
    }

    /// Its state, in words that do not change with the time.
    pub fn state(self) -> String {
        match self {
            Self::Session(session) => session.standing(),
            Self::Ended(rest) => rest.kind.label().into(),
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
            Self::Finished => "Finished, not yet seen",
            Self::Running => "Running",
            Self::Idle => "Idle",
        }
    }

    pub fn offer(self) -> Option<Offer> {
        (self == Self::Finished)
            .then(|| Offer::new("Mark as seen", Action::MarkAllSeen).in_full("Mark all as seen"))
    }
}

impl Snapshot {
    /// Such as "2 need you · 1 new · 3 running".
    pub fn summary(&self) -> String {
        let working = self.sessions.iter().filter(|session| session.state == SessionState::Working).count();
        let tasks = || self.sessions.iter().flat_map(|session| &session.tasks);
        let scheduled = tasks().filter(|task| task.kind == TaskKind::Schedule).count();
        let counts = [
            (self.needing_you(), if self.needing_you() == 1 { "needs you" } else { "need you" }),
            (self.unseen(), "new"),
            (tasks().filter(|task| task.runaway.is_some()).count(), "runaway"),
            (tasks().count() - scheduled, "running"),
            (working, "working"),
            (scheduled, "scheduled"),
        ];
        let parts: Vec<_> =
            counts.iter().filter(|(n, _)| *n > 0).map(|(n, what)| format!("{n} {what}")).collect();
        match (parts.is_empty(), self.sessions.is_empty()) {
            (false, _) => parts.join(" · "),
            (_, true) => "No sessions".into(),
            _ if self.sessions.iter().any(|session| session.busy) => "Waiting".into(),
            _ => "All idle".into(),
        }
    }
}

#[doc(hidden)]
impl Snapshot {
    /// By section. Questions come before replies, and whatever has waited longer comes first. Sessions
    /// that have gone come after those that the person can still go to.
    pub fn in_order(&self) -> Vec<Listed<'_>> {
        let sessions = self.sessions.iter().map(Listed::Session);
        let mut all: Vec<_> = sessions.chain(self.ended.iter().map(Listed::Ended)).collect();
        all.sort_by_key(|listed| match listed {
            Listed::Session(it) if it.section <= Section::Finished => {
                (it.section, it.state == SessionState::Ended, it.question.is_none(), it.waiting_since)
            }
            _ => (listed.section(), true, true, None),
        });
        all
    }

    /// Where the person should go next.
    pub fn next_to_visit(&self) -> Option<Listed<'_>> {
        let waiting = self.in_order().into_iter().filter(|listed| listed.section() <= Section::Finished);
        let unseen_at_work = self.sessions.iter().filter(|session| session.unseen).map(Listed::Session);
        waiting.chain(unseen_at_work).next()
    }

    /// Such as "4 idle sessions", if there are any.
    pub fn idle_sessions(&self) -> Option<String> {
        let count = self.sessions.iter().filter(|session| session.section == Section::Idle).count();
        (count > 0).then(|| text::counted(count, "idle session", "idle sessions"))
    }

    pub fn needing_you(&self) -> usize {
        self.sessions.iter().filter(|session| session.section == Section::NeedsYou).count()
    }

    /// The other sessions that have an unseen rest, listed or not.
    pub fn unseen(&self) -> usize {
        let listed = self.sessions.iter().filter(|it| it.unseen && it.section != Section::NeedsYou);
        listed.count() + self.ended.len() + self.more_ended
    }
}
