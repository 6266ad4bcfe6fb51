//! Holds a turn that has ended in the transcript while Qwen runs a Stop hook, or waits to try a
//! request again. No record tells of either, nor that a hook has sent the model back. A hook mostly
//! has a process, and Qwen goes on drawing its terminal through all of this.

use std::path::Path;
use std::time::Duration;

use trueidle_lifecycle::{Deadline, Event, Process, Time, TurnEvent};

use crate::files::modified;
use crate::processes::{Processes, TERMINAL_TIME_STEP, TaggedProcess};
use crate::qwen::LONGEST_LAG;
use crate::qwen::records::transcript::Decoder;
use crate::sink::Sink;

const LOOK_INTERVAL: Duration = Duration::from_millis(700);
/// So many fit between a turn's end and its alert.
const FEWEST_LOOKS: u32 = 3;
/// A hook's process can be this much older than the record of the reply.
const HOOK_MAY_LEAD_BY: Duration = Duration::from_secs(1);
/// Qwen waits a minute before it tries a throttled request again.
const RETRIES_WITHIN: Duration = Duration::from_secs(70);
/// The person's typing draws the terminal too, and a connection may be another session's.
const ANSWERS_A_HOOK_WITHIN: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct AfterTurn {
    /// The end of the turn that we look at, or have looked at.
    ended_at: Option<Time>,
    /// When the turn ended, or the time to which the clock has been set back.
    waits_since: Time,
    pub next_look: Option<Deadline>,
    looks: u32,
    has_seen_a_hook: bool,
    is_prolonged: bool,
}

/// What the session is run with.
pub struct Setup<'a> {
    pub agent: Process,
    pub terminal: Option<&'a Path>,
    pub has_a_stop_hook: bool,
    /// Another session of the process has worked since, so a connection is likelier to be that one's.
    pub is_overtaken: bool,
}

impl AfterTurn {
    pub fn review(&mut self, transcript: &Decoder, now: Time) {
        if self.ended_at != transcript.turn_ended_at {
            *self = Self {
                ended_at: transcript.turn_ended_at,
                waits_since: transcript.turn_ended_at.unwrap_or_default(),
                next_look: transcript
                    .turn_ended_at
                    .map(|_| Deadline::after(now, Duration::ZERO)),
                ..Self::default()
            };
        }
    }

    /// The processes could not be listed.
    pub fn put_off(&mut self, now: Time) {
        self.next_look = self.next_look.map(|_| Deadline::after(now, LOOK_INTERVAL));
    }

    pub fn look(
        &mut self,
        setup: Setup,
        transcript: &Decoder,
        processes: &Processes,
        sink: &mut Sink,
    ) {
        let (Some(ended_at), Some(session)) = (self.ended_at, sink.session()) else {
            return;
        };
        let Setup {
            agent, terminal, ..
        } = setup;
        let now = sink.now;
        self.waits_since = self.waits_since.min(now);
        // A subagent's command has a terminal of its own.
        let is_a_hook = |child: &TaggedProcess| {
            child.reads_a_pipe()
                && !child.has_a_terminal()
                && (ended_at - HOOK_MAY_LEAD_BY..ended_at + LONGEST_LAG)
                    .contains(&child.started_at())
        };
        let runs_a_hook = processes
            .commands_without_a_row(agent, session)
            .iter()
            .any(is_a_hook);
        let drawn_at = terminal.and_then(modified);
        let is_recently_drawn = drawn_at.is_some_and(|at| {
            // A time well ahead of now is from before the clock was set back.
            (now - TERMINAL_TIME_STEP..now + TERMINAL_TIME_STEP).contains(&at)
        });
        let awaits_a_retry = transcript.may_retry
            && if drawn_at.is_some() {
                is_recently_drawn
            } else {
                now < self.waits_since + RETRIES_WITHIN
            };

        self.has_seen_a_hook |= runs_a_hook;
        // A subagent's progress is drawn too, and its row holds the session anyway.
        let has_a_subagent = session.tasks().any(|task| task.facts.kind.is_agent());
        let may_have_been_sent_back = (self.has_seen_a_hook || setup.has_a_stop_hook)
            && !has_a_subagent
            && now < self.waits_since + ANSWERS_A_HOOK_WITHIN
            && match drawn_at {
                Some(_) => is_recently_drawn,
                None if setup.is_overtaken && !self.has_seen_a_hook => false,
                None => sink.table.has_a_connection(agent) == Some(true),
            };

        let is_prolonged = runs_a_hook || awaits_a_retry || may_have_been_sent_back;
        self.looks += 1;
        let hook_may_yet_start = self.looks < FEWEST_LOOKS && !sink.is_past();
        let must_look_again = is_prolonged || hook_may_yet_start;
        self.next_look = must_look_again.then(|| Deadline::after(now, LOOK_INTERVAL));
        let was_prolonged = std::mem::replace(&mut self.is_prolonged, is_prolonged);
        if is_prolonged && !was_prolonged {
            sink.observe(Event::Turn(TurnEvent::Prolonged));
        } else if was_prolonged && !is_prolonged {
            sink.observe(Event::Turn(TurnEvent::Released));
        }
    }
}
