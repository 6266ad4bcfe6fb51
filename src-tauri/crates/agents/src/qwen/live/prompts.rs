//! What only the plugin's notes tell: a permission prompt, and a turn that was interrupted while the model thought.

use std::path::PathBuf;
use std::time::Duration;

use trueidle_lifecycle::{Doing, Event, Time, Verb};

use super::follower::Follower;
use crate::qwen::hooks::{Note, Says};
use crate::reader::{Reader, Sink};

/// A turn's last record is mostly written by then. If not, it opens the turn again.
const RECORD_IS_AWAITED: Duration = Duration::from_secs(3);

const QUESTION: &str = "permission";

#[derive(Default)]
pub(super) struct Prompts {
    pub path: PathBuf,
    reader: Reader,
    needs_leave: Option<Doing>,
    asked: Option<(Time, Doing)>,
    /// When the question that the reducer knows of was asked.
    told: Option<Time>,
    idle_at: Option<Time>,
}

impl Prompts {
    pub fn noted_in(path: PathBuf) -> Self {
        Self { path, ..Self::default() }
    }
}

impl Follower {
    pub(super) fn read_prompts(&mut self, sink: &mut Sink) {
        let Prompts { path, reader, needs_leave, asked, idle_at, .. } = &mut self.prompts;
        reader.read(path, sink, |line, _| {
            let Ok(note) = serde_json::from_slice::<Note>(line) else { return false };
            match note.says {
                _ if self.conversations.iter().all(|it| it.id != note.session) => {}
                Says::NeedsLeave(doing) => *needs_leave = Some(doing),
                Says::Asks => {
                    *asked = Some((note.at, needs_leave.clone().unwrap_or_else(|| Doing::new(Verb::Use, ""))))
                }
                Says::RunsATool(_) => *asked = None,
                Says::Idle => (*idle_at, *asked) = (Some(note.at), None),
            }
            true
        });
    }

    pub(super) fn turn_is_given_up_at(&self) -> Option<Time> {
        let heard_at = self.conversations.last()?.decoder().turn_heard_at?;
        self.prompts.idle_at.filter(|idle_at| *idle_at > heard_at).map(|idle_at| idle_at + RECORD_IS_AWAITED)
    }

    pub(super) fn review_prompts(&mut self, sink: &mut Sink) {
        if self.turn_is_given_up_at().is_some_and(|at| at <= sink.now) {
            self.conversations.last_mut().into_iter().for_each(|it| it.give_up_turn(sink));
        }
        let Prompts { asked, told, .. } = &mut self.prompts;
        // A refusal runs no tool, and shows only in the transcript. A subagent with a row of its own cannot ask.
        let transcripts = self.conversations.iter().flat_map(|it| &it.transcripts);
        let askers =
            transcripts.filter(|(owner, _)| owner.as_ref().is_none_or(|id| sink.started_at(id).is_none()));
        let answered_at = askers.map(|(_, it)| it.decoder.answered_at).max();
        asked.take_if(|(at, _)| answered_at >= Some(*at));
        if told.take_if(|told| asked.as_ref().is_none_or(|(at, _)| at != told)).is_some() {
            sink.observe(Event::CallClosed { id: QUESTION.into() });
        }
        if let Some((at, about)) = asked.clone().filter(|_| told.is_none()) {
            sink.observe_at(Event::QuestionAsked { id: QUESTION.into(), about }, at);
            *told = Some(at);
        }
    }
}
