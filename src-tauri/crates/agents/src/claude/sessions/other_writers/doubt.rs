//! A session whose turns cannot be told from those of another process reads `unknown`.

use trueidle_lifecycle::{Event, SessionEvent};

use crate::problem::Problem;
use crate::sink::Sink;

#[derive(Default)]
pub struct Doubt {
    is_shown: bool,
}

impl Doubt {
    /// A stream tells of its own process alone, so a session that has one is never in doubt.
    pub fn review(&mut self, is_transcript_in_doubt: bool, sink: &mut Sink) {
        let Some(session) = sink.session() else {
            return;
        };
        self.is_shown = is_transcript_in_doubt && session.stream_writer().is_none();
        if self.is_shown && !session.is_lost() {
            sink.observe(Event::Session(SessionEvent::Indistinct));
        }
    }

    pub fn problem(&self, pid: u32) -> Option<Problem> {
        self.is_shown.then(|| Problem::WithRemedy {
            found: format!(
                "The turns of Claude Code's process {pid} cannot be told from those of another \
                headless run on its conversation, so it sends no alert."
            ),
            remedy: "Close one of the two, or update Claude Code.",
        })
    }
}
