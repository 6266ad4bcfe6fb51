//! What the model will say, and all that it has heard.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::sync::{Condvar, Mutex, MutexGuard};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use serde_json::Value;
use trueidle_harness::model::{Request, is_models, say};

use crate::check::costs::Call;

/// One reply of the script.
#[derive(Clone, Copy, Debug)]
pub struct Line(usize);

/// Whom the model is talking to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Asker {
    Main,
    Subagent(usize),
}

/// The prompt by which the model knows a subagent.
pub fn brief_of(subagent: usize) -> String {
    format!("Run subagent {subagent} now")
}

enum Stage {
    Unasked,
    /// The number of the request tells it from a retry, which takes its place.
    Waiting {
        request: usize,
        connection: TcpStream,
    },
    Over,
}

struct Reply {
    cue: String,
    /// With none, it ends the turn.
    calls: Vec<Value>,
    is_withheld: bool,
    stage: Stage,
}

#[derive(Default)]
struct State {
    replies: Vec<Reply>,
    heard: Vec<(Asker, String)>,
    results: BTreeMap<String, String>,
    last_words: BTreeMap<Asker, String>,
    wakes: usize,
    calls: Vec<Call>,
}

#[derive(Default)]
pub struct Script {
    state: Mutex<State>,
    changed: Condvar,
}

impl Script {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    /// The answer to the next request that has `cue` in its latest messages.
    pub fn add(&self, cue: &str, calls: Vec<Value>, is_withheld: bool) -> Line {
        let mut state = self.state();
        state.replies.push(Reply {
            cue: cue.to_owned(),
            calls,
            is_withheld,
            stage: Stage::Unasked,
        });
        Line(state.replies.len() - 1)
    }

    pub fn release(&self, line: Line) {
        self.state().replies[line.0].is_withheld = false;
        self.changed.notify_all();
    }

    /// A cancelled line's cue stays in the conversation, and must not bring it back.
    pub fn cancel(&self, line: Line) {
        self.state().replies[line.0].stage = Stage::Over;
        self.changed.notify_all();
    }

    pub fn was_asked_for(&self, line: Line) -> bool {
        !matches!(self.state().replies[line.0].stage, Stage::Unasked)
    }

    /// The agent has asked for it, and has not hung up.
    pub fn is_awaited(&self, line: Line) -> bool {
        matches!(&self.state().replies[line.0].stage, Stage::Waiting { connection, .. } if is_open(connection))
    }

    pub fn was_given(&self, line: Line) -> bool {
        matches!(self.state().replies[line.0].stage, Stage::Over)
    }

    pub fn result_of(&self, call: &str) -> Option<String> {
        self.state().results.get(call).cloned()
    }

    /// How many requests pass the test.
    pub fn count_heard(&self, test: impl Fn(Asker, &str) -> bool) -> usize {
        self.state()
            .heard
            .iter()
            .filter(|(asker, cue)| test(*asker, cue))
            .count()
    }

    pub fn times_heard(&self, text: &str) -> usize {
        self.count_heard(|_, cue| cue.contains(text))
    }

    /// The text with which it last ended a turn. No two are alike.
    pub fn last_words(&self, asker: Asker) -> Option<String> {
        self.state().last_words.get(&asker).cloned()
    }

    pub fn forget_last_words(&self, asker: Asker) {
        self.state().last_words.remove(&asker);
    }

    /// How many turns the agents have begun by themselves since the last call.
    pub fn take_wakes(&self) -> usize {
        std::mem::take(&mut self.state().wakes)
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state().calls.clone()
    }

    pub fn answer(&self, request: &Request) -> Vec<Value> {
        let mut state = self.state();
        let asker = asker_of(request);
        state.heard.push((asker, request.cue.to_owned()));
        let number = state.heard.len();
        state.results.extend(results_in(request));
        let is_cued =
            |reply: &Reply| !matches!(reply.stage, Stage::Over) && request.cue.contains(&reply.cue);
        if let Some(line) = state.replies.iter().rposition(is_cued) {
            let connection = request.connection.try_clone().unwrap();
            state.replies[line].stage = Stage::Waiting {
                request: number,
                connection,
            };
            let is_ours = |reply: &Reply| matches!(reply.stage, Stage::Waiting { request, .. } if request == number);
            let must_wait = |state: &mut State| {
                state.replies[line].is_withheld && is_ours(&state.replies[line])
            };
            state = self.changed.wait_while(state, must_wait).unwrap();
            let reply = &mut state.replies[line];
            if !is_ours(reply) {
                return Vec::new();
            }
            reply.stage = Stage::Over;
            let calls = reply.calls.clone();
            // A step can script the reply to a notice too.
            let is_a_wake = reply.cue.contains("<task-id>");
            state.calls.extend(call_for(request, asker, is_a_wake));
            if !calls.is_empty() {
                return calls;
            }
        } else {
            state.wakes += usize::from(asker == Asker::Main);
            state
                .calls
                .extend(call_for(request, asker, asker == Asker::Main));
        }
        let words = format!("Reply number {number}.");
        state.last_words.insert(asker, words.clone());
        vec![say(&words)]
    }
}

/// `None` if the agent no longer listens.
fn call_for(request: &Request, asker: Asker, is_a_wake: bool) -> Option<Call> {
    is_open(request.connection).then(|| Call {
        tokens: request.tokens,
        conversation: request.conversation.map(str::to_owned),
        subagent: match asker {
            Asker::Main => None,
            Asker::Subagent(subagent) => Some(subagent),
        },
        wake: is_a_wake.then(|| request.cue.to_owned()),
        is_recorded: true,
    })
}

/// Whether the agent has not hung up on a request.
pub fn is_open(connection: &TcpStream) -> bool {
    let mut polled = [PollFd::new(connection, PollFlags::IN)];
    poll(&mut polled, Some(&Timespec::default())) == Ok(0)
}

fn asker_of(request: &Request) -> Asker {
    let mut opening = request
        .messages
        .iter()
        .take_while(|message| !is_models(message));
    let subagent = opening.find_map(|message| {
        message
            .to_string()
            .split_once("Run subagent ")?
            .1
            .split_once(" now")?
            .0
            .parse()
            .ok()
    });
    subagent.map_or(Asker::Main, Asker::Subagent)
}

/// The results of Claude Code's tools, by call.
fn results_in(request: &Request) -> Vec<(String, String)> {
    let blocks = request
        .latest
        .iter()
        .filter_map(|message| message["content"].as_array())
        .flatten();
    let result = |block: &Value| {
        let content = &block["content"];
        Some((
            block["tool_use_id"].as_str()?.to_owned(),
            content.as_str().map_or(content.to_string(), str::to_owned),
        ))
    };
    blocks.filter_map(result).collect()
}
