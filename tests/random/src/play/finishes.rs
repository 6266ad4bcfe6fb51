//! Which finishes the history must hold.

use jiff::Timestamp;

use super::World;
use crate::check::history::{self, Duty, Finish};
use crate::tally::count;
use crate::truth::Life;

impl World {
    /// The finishes that the step which began then has earned.
    pub(super) fn note_finishes(&mut self, began: Timestamp) {
        let duty = match (self.truth.is_watched, self.has_ever_watched) {
            (true, _) => Duty::MustHaveIt,
            (false, true) => Duty::Unwatched,
            // A very first start has nothing to catch up on.
            (false, false) => Duty::MayLackIt,
        };
        for (kind, session) in &self.owed {
            self.finishes.push(Finish {
                kind,
                session: *session,
                key: self.keys[session].clone(),
                conversation: self.truth.sessions[*session].conversation.clone(),
                during: began..Timestamp::now(),
                duty,
            });
        }
    }

    /// An engine starts, and must add what finished in the sessions that are still open.
    pub(super) fn expect_a_catch_up(&mut self) {
        self.has_ever_watched = true;
        for finish in self
            .finishes
            .iter_mut()
            .filter(|finish| finish.duty == Duty::Unwatched)
        {
            let session = &self.truth.sessions[finish.session];
            let is_open =
                session.life == Life::Running && session.conversation == finish.conversation;
            finish.duty = if is_open {
                count("finishes", "caught up on");
                Duty::MustHaveIt
            } else {
                Duty::MayLackIt
            };
        }
    }

    pub(super) fn check_history(&self) {
        if self.truth.is_watched {
            let live: Vec<_> = self
                .truth
                .running_sessions()
                .map(|(session, _)| self.keys[&session].as_str())
                .collect();
            history::has_each_once(&self.finishes, &live);
        }
    }
}
