//! What only the plugin's notes tell: a permission prompt, and a turn that was interrupted while
//! the model thought.

use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_lifecycle::{CallEvent, Doing, Event, Time, Verb};

use crate::plugin::BEHIND;
use crate::problem::Problem;
use crate::qwen::plugin::hooks::{Note, NoteKind};
use crate::qwen::sessions::conversation::Conversation;
use crate::reader::Reader;
use crate::sink::Sink;

/// A turn's last record is mostly written by then. If not, that record opens the turn again.
const RECORD_IS_AWAITED: Duration = Duration::from_secs(3);

const QUESTION: &str = "permission";

#[derive(Default)]
pub struct Prompts {
    path: PathBuf,
    reader: Reader,
    /// The latest call that needed permission.
    requested: Option<Doing>,
    asked: Option<(Time, Doing)>,
    /// When the question that the reducer knows of was asked.
    told: Option<Time>,
    idle_at: Option<Time>,
    latest_at: Time,
    has_unwritten_notes: bool,
}

impl Prompts {
    pub fn noted_in(path: PathBuf) -> Self {
        Self {
            path,
            ..Self::default()
        }
    }

    pub fn read(&mut self, conversations: &[Conversation], sink: &mut Sink) {
        self.has_unwritten_notes = self.path.with_added_extension(BEHIND).exists();
        // The clock may have been set back.
        self.latest_at = self.latest_at.min(sink.now);
        self.reader.read(&self.path, sink, |line, _| {
            let Ok(note) = serde_json::from_slice::<Note>(line) else {
                return false;
            };
            if conversations
                .iter()
                .all(|conversation| conversation.id != note.session)
            {
                return true;
            }
            // A note that had to be tried again can come after a later one.
            let is_outdated = note.at < self.latest_at;
            self.latest_at = self.latest_at.max(note.at);
            match note.says {
                NoteKind::PermissionRequested(doing) => self.requested = Some(doing),
                _ if is_outdated => {}
                NoteKind::Asks => {
                    let about = self
                        .requested
                        .clone()
                        .unwrap_or_else(|| Doing::new(Verb::Use, ""));
                    self.asked = Some((note.at, about));
                }
                NoteKind::RunsATool(_) => self.asked = None,
                NoteKind::Idle => {
                    self.idle_at = Some(note.at);
                    self.asked = None;
                }
            }
            true
        });
    }

    pub fn is_asking(&self) -> bool {
        self.told.is_some()
    }

    pub fn is_concerned_by(&self, path: &Path) -> bool {
        path == self.path || path == self.path.with_added_extension(BEHIND)
    }

    pub fn problem(&self) -> Option<Problem> {
        self.has_unwritten_notes.then(|| {
            Problem::Other(format!(
                "Qwen Code's plugin cannot write {}, so that session is out of date. It keeps trying.",
                self.path.display()
            ))
        })
    }

    pub fn turn_is_given_up_at(&self, conversations: &[Conversation]) -> Option<Time> {
        let heard_at = conversations.last()?.decoder().turn_heard_at?;
        self.idle_at
            .filter(|idle_at| *idle_at > heard_at)
            .map(|idle_at| idle_at + RECORD_IS_AWAITED)
    }

    pub fn review(&mut self, conversations: &mut [Conversation], sink: &mut Sink) {
        if self
            .turn_is_given_up_at(conversations)
            .is_some_and(|at| at <= sink.now)
            && let Some(present) = conversations.last_mut()
        {
            present.give_up_turn(sink);
        }
        // A refusal runs no tool, and shows only in the transcript. A subagent with a row of its
        // own cannot ask.
        let transcripts = conversations
            .iter()
            .flat_map(|conversation| &conversation.transcripts);
        let askers = transcripts.filter(|(owner, _)| {
            owner
                .as_ref()
                .is_none_or(|id| sink.started_at(id).is_none())
        });
        if let Some(answered_at) = askers
            .map(|(_, transcript)| transcript.decoder.answered_at)
            .max()
        {
            self.asked.take_if(|(asked_at, _)| answered_at >= *asked_at);
        }
        let asked_at = self.asked.as_ref().map(|(at, _)| *at);
        if self.told == asked_at {
            return;
        }
        if self.told.is_some() {
            sink.observe(Event::Call(CallEvent::Closed {
                id: QUESTION.into(),
            }));
        }
        if let Some((at, about)) = self.asked.clone() {
            sink.observe_at(
                Event::Call(CallEvent::QuestionAsked {
                    id: QUESTION.into(),
                    about,
                }),
                at,
            );
        }
        self.told = asked_at;
    }
}
