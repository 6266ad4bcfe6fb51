//! What Qwen's terminal tells of an open turn, where no record does. Qwen draws it all the time
//! that it works, and never while it waits for the person.

use std::path::PathBuf;
use std::time::Duration;

use trueidle_lifecycle::{CallEvent, Doing, Event, Process, Time, Verb};
use trueidle_system::ProcessTable;

use crate::files::modified;
use crate::processes::terminal_of;
use crate::qwen::sessions::conversation::Conversation;
use crate::sink::Sink;

const STILL_AFTER: Duration = Duration::from_secs(15);
const LOOK_FOR_AN_ANSWER: Duration = Duration::from_secs(1);

const QUESTION: &str = "still";

pub struct Screen {
    agent: Process,
    pub terminal: PathBuf,
    has_asked: bool,
    pub next_look: Option<Time>,
}

impl Screen {
    /// `None` if the agent draws on no terminal that we can see.
    pub fn of(agent: Process, table: &dyn ProcessTable) -> Option<Self> {
        Some(Self {
            agent,
            terminal: terminal_of(agent, table)?,
            has_asked: false,
            next_look: None,
        })
    }

    /// `is_asking` is whether the plugin has told of a question.
    pub fn review(&mut self, present: &mut Conversation, is_asking: bool, sink: &mut Sink) {
        self.next_look = None;
        let mut question = None;
        if let Some((drawn_at, heard_at)) =
            modified(&self.terminal).zip(present.decoder().turn_heard_at)
        {
            // A time well ahead of now is from before the clock was set back.
            let times = [drawn_at, heard_at].into_iter();
            let latest = times.filter(|at| *at < sink.now + STILL_AFTER).max();
            let still_since = latest.unwrap_or(sink.now - STILL_AFTER);
            if self.is_still(still_since, sink) && !is_asking {
                question = explain_stillness(present, sink).map(|about| (about, still_since));
            }
        }
        if self.has_asked == question.is_some() {
            return;
        }
        self.has_asked = question.is_some();
        let id = QUESTION.into();
        match question {
            Some((about, since)) => {
                sink.observe_at(Event::Call(CallEvent::QuestionAsked { id, about }), since)
            }
            None => sink.observe(Event::Call(CallEvent::Closed { id })),
        }
    }

    fn is_still(&mut self, since: Time, sink: &Sink) -> bool {
        let due = since + STILL_AFTER;
        if sink.now < due {
            self.next_look = Some(due);
            return false;
        }
        self.next_look = Some(sink.now + LOOK_FOR_AN_ANSWER);
        !sink.table.is_suspended(self.agent)
    }
}

/// Returns what the person is asked. With no call open the turn is over, as after Esc.
fn explain_stillness(present: &mut Conversation, sink: &mut Sink) -> Option<Doing> {
    let Some(call) = present.call_that_may_ask(sink) else {
        present.give_up_turn(sink);
        return None;
    };
    // The transcript has told of such a call as a question.
    Some(call).filter(|call| call.verb != Verb::Ask)
}
