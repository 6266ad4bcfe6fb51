//! A task's output, a piece at a time.

use std::io::ErrorKind;

use anyhow::Context;
use serde::{Deserialize, Serialize};
use trueidle_lifecycle::TaskRef;

use crate::error::ActionError;
use crate::observe::Sessions;
use crate::output_file::{Excerpt, OutputFile};

/// Some of a task's output.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Printed {
    /// The output, in a form that can do nothing to a terminal.
    pub text: String,
    /// The output as it was printed. Another machine sends only the text.
    #[serde(skip)]
    pub bytes: Option<Vec<u8>>,
    /// Where the next piece begins.
    pub size: u64,
    /// What is missing from output that is heard as it is printed.
    pub note: Option<String>,
    /// The task had ended before this was read, so no more will come.
    pub has_ended: bool,
}

/// Where the next piece of a task's output is to be had.
pub(crate) enum OutputSource {
    File {
        file: OutputFile,
        may_be_missing: bool,
        has_ended: bool,
    },
    Heard {
        excerpt: Excerpt,
        note: String,
        has_ended: bool,
    },
}

impl OutputSource {
    /// `None` for a task that has no output. One that has just ended still has its last lines to
    /// give.
    pub fn of(
        sessions: &Sessions,
        target: &TaskRef,
        offset: u64,
    ) -> Result<Option<Self>, ActionError> {
        let session = sessions.session(&target.session)?;
        let task = session
            .task(&target.task)
            .ok_or(ActionError::Gone { what: "task" })?;
        let has_ended = !task.is_live();
        if let Some(file) = sessions.output_of(session, task) {
            // A monitor's file appears with its first line, and no record names it.
            return Ok(Some(Self::File {
                file,
                may_be_missing: task.facts.output.is_none(),
                has_ended,
            }));
        }
        let heard = sessions.live_output_of(session, task, offset);
        Ok(heard.map(|(excerpt, note)| Self::Heard {
            excerpt,
            note,
            has_ended,
        }))
    }

    /// What is left to read should its session leave the list.
    pub fn after_its_end(&self) -> Option<Self> {
        match self {
            Self::File { file, .. } => Some(Self::File {
                file: file.clone(),
                may_be_missing: true,
                has_ended: true,
            }),
            Self::Heard { .. } => None,
        }
    }

    /// What follows `offset`, but at most the last `limit` bytes.
    pub fn read(self, offset: u64, limit: u64) -> anyhow::Result<Printed> {
        let (excerpt, note, has_ended) = match self {
            Self::File {
                file,
                may_be_missing,
                has_ended,
            } => match file.read(offset, limit) {
                Err(error) if may_be_missing && error.kind() == ErrorKind::NotFound => {
                    return Ok(Printed {
                        size: offset,
                        has_ended,
                        ..Printed::default()
                    });
                }
                read => (read.context("cannot read its output")?, None, has_ended),
            },
            Self::Heard {
                excerpt,
                note,
                has_ended,
            } => (excerpt.last(limit), Some(note), has_ended),
        };
        Ok(Printed {
            text: excerpt.text(),
            size: excerpt.size,
            bytes: Some(excerpt.bytes),
            note,
            has_ended,
        })
    }
}
