//! Notices in one file that the clock was set back between two turns. The later turn would
//! otherwise pass for a straggler of the earlier.

use std::collections::VecDeque;
use std::time::Duration;

use trueidle_lifecycle::{Event, SessionEvent, Time, TurnEvent};

use crate::sink::Sink;

/// An agent's records are out of order by less than this.
const MOST_DISORDER: Duration = Duration::from_secs(5);
const REMEMBERED_STARTS: usize = 16;

#[derive(Debug, Default)]
pub struct ClockSteps {
    /// The time of the latest record, if that ended a turn.
    turn_ended_at: Option<Time>,
    /// The start of a turn that is written again is no step of the clock.
    recent_starts: VecDeque<Time>,
}

impl ClockSteps {
    /// To be called before the event is applied.
    pub fn look_at(&mut self, event: &Event, at: Time, sink: &mut Sink) {
        match event {
            Event::Turn(TurnEvent::Ended(_) | TurnEvent::ModelSpoke { closing: true, .. }) => {
                self.turn_ended_at = Some(at);
            }
            Event::Turn(TurnEvent::Started(_)) if !self.recent_starts.contains(&at) => {
                self.recent_starts.truncate(REMEMBERED_STARTS - 1);
                self.recent_starts.push_front(at);
                let ended_at = self.turn_ended_at.take();
                if ended_at.is_some_and(|ended_at| at + MOST_DISORDER < ended_at) {
                    sink.record(Event::Session(SessionEvent::ClockSetBack), at);
                }
            }
            _ => {}
        }
    }
}
