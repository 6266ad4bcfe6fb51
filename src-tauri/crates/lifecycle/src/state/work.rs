//! The plain records of a session: its phase, its present work, and what the person has done.

use crate::{AlertKind, Silence, Time};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Phase {
    Running,
    Lost(LostBecause),
    Exiting,
    /// Gone, and not yet judged.
    Exited(Exit),
    Ended {
        left_unfinished: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Exit {
    Orderly,
    Abrupt,
    WhileLost(LostBecause),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LostBecause {
    /// The agent's process cannot be probed, and it has been silent for too long.
    Silent,
    /// A turn has begun that may be its own or another process's.
    Indistinct,
}

/// All that happens between one rest and the next.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Work {
    pub since: Time,
    pub verdict: Verdict,
    pub origin: Origin,
}

/// What it would mean if the work came to rest now.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    Alert(AlertKind),
    Silent(Silence),
}

/// What set the work going. A later variant overrides an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    Unknown,
    /// Wakes from monitors or crons that are not waited for. The rest after them is silent.
    IgnoredWakes,
    /// A prompt, a task that is waited for, or any other wake.
    Awaited,
}

impl Work {
    pub fn since(since: Time) -> Self {
        Self {
            since,
            verdict: Verdict::Silent(Silence::NoTurn),
            origin: Origin::Unknown,
        }
    }
}

/// What the person has done to the whole session. Each task keeps its own Stop.
#[derive(Debug, Default)]
pub(crate) struct Person {
    pub attended_at: Option<Time>,
    /// When a question was last closed.
    pub answered_at: Option<Time>,
    /// The latest Interrupt, unless it failed.
    pub interrupted_at: Option<Time>,
    /// The Reset, unless it failed.
    pub reset_at: Option<Time>,
    /// When the model last heard of a Stop, if its agent had kept that back.
    pub stop_told_at: Time,
}

/// How far the person has been told that the session waits for them.
#[derive(Debug, Default)]
pub(crate) struct Waiting {
    pub question_announced: bool,
    pub question_reminded: bool,
    /// Nothing has followed the last turn for so long that its reply is the last word.
    pub reply_stands: bool,
    /// The reply stood before we started, so it is no news.
    pub stood_in_the_past: bool,
    /// A reminder of a reply has been given since the last typed prompt.
    pub reply_reminded: bool,
    /// The end of the last turn that was more than a cron's routine.
    pub news_at: Time,
    /// The first reply since the last typed prompt that ended in a question, and when it was given.
    pub closing_question: Option<(Time, String)>,
}

#[derive(Debug, Default)]
pub(crate) struct BudgetState {
    pub passed: Option<OverBudget>,
    /// A prompt, and the earlier time to which the clock has been set back since.
    pub set_back: Option<(Time, Time)>,
}

#[derive(Debug)]
pub(crate) struct OverBudget {
    /// The prompt from which the budget counted.
    pub prompt_at: Time,
    pub at: Time,
    /// What the engine that acted says of it.
    pub report: Option<String>,
    pub is_announced: bool,
}

/// Which [`AlertKind::Waiting`] alerts are given.
#[derive(Clone, Copy, Debug, Default)]
pub struct Reminders {
    /// Of an open question, once none of the session's subagents is at work.
    pub when_blocked: bool,
    /// Of an open question, whatever else goes on.
    pub of_questions: bool,
    /// Of a reply behind work that looks endless.
    pub of_replies: bool,
}
