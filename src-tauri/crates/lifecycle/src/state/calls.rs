//! The tool calls that have no result yet.

use crate::{Doing, TaskId, Time, Verb};

const MOST_OPEN_CALLS: usize = 128;

#[derive(Debug, Default)]
pub(crate) struct Calls(Vec<Call>);

/// An open tool call. One source may know what it does, and another that it waits for an answer.
#[derive(Debug, Default)]
struct Call {
    id: String,
    opening: Option<Opening>,
    description: Option<Description>,
}

#[derive(Debug)]
pub(crate) struct Opening {
    pub summary: String,
    pub asks: bool,
    pub is_a_guess: bool,
    pub at: Time,
    /// The call may be a subagent's, and we will be told of its end.
    pub outlasts_its_turn: bool,
}

#[derive(Debug)]
pub(crate) struct Description {
    pub doing: Doing,
    pub at: Time,
    pub caller: Caller,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Caller {
    Model,
    Subagent(TaskId),
    /// Only a question tells of the call.
    Unknown,
}

impl Calls {
    fn entry(&mut self, id: String) -> &mut Call {
        let index = self
            .0
            .iter()
            .position(|call| call.id == id)
            .unwrap_or_else(|| {
                if self.0.len() == MOST_OPEN_CALLS {
                    self.0.remove(0);
                }
                self.0.push(Call {
                    id,
                    ..Call::default()
                });
                self.0.len() - 1
            });
        &mut self.0[index]
    }

    pub fn open(&mut self, id: String, new: Opening) {
        match &mut self.entry(id).opening {
            Some(known) => {
                known.asks |= new.asks;
                if !new.summary.is_empty() {
                    known.summary = new.summary;
                }
            }
            unknown => *unknown = Some(new),
        }
    }

    pub fn describe(&mut self, id: String, description: Description) {
        self.entry(id).description.get_or_insert(description);
    }

    pub fn close(&mut self, id: &str) {
        self.0.retain(|call| call.id != id);
    }

    pub fn turn_ended(&mut self) {
        for call in &mut self.0 {
            call.opening.take_if(|opening| !opening.outlasts_its_turn);
        }
        self.0
            .retain(|call| call.opening.is_some() || call.description.is_some());
    }

    fn opened(&self) -> impl Iterator<Item = (&Opening, Option<&Doing>)> {
        self.0.iter().filter_map(|call| {
            let doing = call
                .description
                .as_ref()
                .map(|description| &description.doing);
            Some((call.opening.as_ref()?, doing))
        })
    }

    pub fn any_asks(&self) -> bool {
        self.opened().any(|(opening, _)| opening.asks)
    }

    /// The call that the person is most likely being asked about, and what it would do.
    pub fn in_question(&self) -> Option<(&Opening, Option<&Doing>)> {
        self.opened()
            .filter(|(opening, _)| opening.asks)
            .min_by_key(|(opening, _)| opening.is_a_guess)
            .or_else(|| self.opened().next())
    }

    fn descriptions(&self) -> impl Iterator<Item = &Description> {
        self.0.iter().filter_map(|call| call.description.as_ref())
    }

    /// The oldest call that the model itself may have made since then.
    pub fn doing_since(&self, since: Time) -> Option<&Doing> {
        self.descriptions()
            .find(|call| !matches!(call.caller, Caller::Subagent(_)) && call.at >= since)
            .map(|call| &call.doing)
    }

    /// Whether the model has made a call since then that may need the person, and that is no way of
    /// waiting for a subagent.
    pub fn model_may_ask_since(&self, since: Time) -> bool {
        self.descriptions().any(|call| {
            call.caller == Caller::Model
                && call.at >= since
                && !matches!(call.doing.verb, Verb::Delegate | Verb::Use)
        })
    }

    pub fn commands(&self) -> impl Iterator<Item = &str> {
        let runs = self
            .descriptions()
            .filter(|call| call.doing.verb == Verb::Run);
        runs.map(|call| call.doing.subject.as_str())
    }

    pub fn has_one_of(&self, subagent: &TaskId) -> bool {
        self.descriptions()
            .any(|call| matches!(&call.caller, Caller::Subagent(caller) if caller == subagent))
    }
}
