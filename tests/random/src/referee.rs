//! The `watch` that runs beside the agents, and the alerts and history entries that it owes.

use jiff::Timestamp;
use rustix::process::Signal;
use serde_json::Value;

use crate::check::alerts::{self, Alert};
use crate::check::history::{self, Duty, Finish};
use crate::product::Watch;
use crate::tally::count;

/// An alert that a step has earned.
pub struct Owed {
    pub kind: &'static str,
    pub session: usize,
    /// TrueIdle's key.
    pub key: String,
    pub conversation: String,
}

#[derive(Default)]
pub struct Referee {
    pub watch: Option<Watch>,
    finishes: Vec<Finish>,
    has_ever_watched: bool,
}

/// TrueIdle's times are in whole milliseconds.
pub fn now() -> Timestamp {
    Timestamp::from_millisecond(Timestamp::now().as_millisecond()).unwrap()
}

impl Referee {
    /// The new engine must add what finished in the sessions that are still open. `is_open` is given
    /// a session and a conversation.
    pub fn start_watch(&mut self, is_open: impl Fn(usize, &str) -> bool) {
        self.has_ever_watched = true;
        for finish in &mut self.finishes {
            if finish.duty != Duty::Unwatched {
                continue;
            }
            finish.duty = if is_open(finish.session, &finish.conversation) {
                count("finishes", "caught up on");
                Duty::MustHaveIt
            } else {
                Duty::MayLackIt
            };
        }
        self.watch = Some(Watch::start());
    }

    pub fn end_watch(&mut self) {
        if let Some(watch) = self.watch.take() {
            watch.outwait_every_rest();
            alerts::are_exactly(&watch, Vec::new());
        }
    }

    pub fn freeze(&self) {
        if let Some(watch) = &self.watch {
            watch.signal(Signal::STOP);
            count("frozen steps", "watch");
        }
    }

    pub fn thaw(&self) {
        if let Some(watch) = &self.watch {
            watch.signal(Signal::CONT);
        }
    }

    /// Returns the alerts that were given, which is none if no `watch` runs.
    pub fn check_alerts(&mut self, owed: Vec<Owed>, step_began: Timestamp) -> Vec<Value> {
        let duty = match (self.watch.is_some(), self.has_ever_watched) {
            (true, _) => Duty::MustHaveIt,
            (false, true) => Duty::Unwatched,
            // A very first start has nothing to catch up on.
            (false, false) => Duty::MayLackIt,
        };
        let mut due = Vec::new();
        for alert in owed {
            due.push(Alert {
                kind: alert.kind.into(),
                session: alert.key.clone(),
            });
            if alert.kind != "needs_input" {
                self.finishes.push(Finish {
                    kind: alert.kind,
                    session: alert.session,
                    key: alert.key,
                    conversation: alert.conversation,
                    during: step_began..Timestamp::now(),
                    duty,
                });
            }
        }
        match &self.watch {
            Some(watch) => alerts::are_exactly(watch, due),
            None => Vec::new(),
        }
    }

    /// `live_keys` are those of the running sessions.
    pub fn check_history(&self, live_keys: &[&str]) {
        if self.watch.is_some() {
            history::has_each_once(&self.finishes, live_keys);
        }
    }
}
