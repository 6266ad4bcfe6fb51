//! One session's model. A step can take it over, and then gives each reply by hand. Otherwise it
//! ends every turn at once, and no two of its replies are alike.

use std::collections::BTreeMap;
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard};

use serde_json::Value;
use trueidle_harness::model::{Model, Request, is_models, say};
use trueidle_harness::{eventually, until};

use crate::check::costs::Call;
use crate::script::is_open;

const BRIEF: &str = "Carry out subagent ";

/// How each agent tells its model of a task's end. Copilot does it as if the model had asked.
const NOTICES: [&str; 6] = [
    r#""kind":"tool","name":"read_bash""#,
    r#""kind":"tool","name":"read_agent""#,
    "<status>completed",
    "<status>failed",
    "<status>cancelled",
    "Background task completed",
];

static REPLIES: AtomicUsize = AtomicUsize::new(0);

/// The prompt by which the model knows a subagent.
pub fn brief_of(task: usize) -> String {
    format!("{BRIEF}{task}.")
}

/// A request that waits for its reply.
struct Held {
    cue: String,
    connection: TcpStream,
    reply: Option<Vec<Value>>,
}

#[derive(Default)]
struct State {
    /// A request is held if its cue has this.
    holds: Option<String>,
    held: Option<Held>,
    /// By task. Each waits until it is taken out.
    subagents: BTreeMap<usize, TcpStream>,
    /// How many notices the conversation had at its first request here, and at its last.
    notices: Option<(usize, usize)>,
    /// `None` unless it answered the last request.
    last_reply: Option<String>,
    wakes: usize,
    calls: Vec<Call>,
    /// Where in `calls` the one is whose tools have not all returned.
    unfinished_call: Option<usize>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

pub struct Script {
    pub model: Model,
    shared: Arc<Shared>,
}

impl Script {
    pub fn start() -> Self {
        let shared = Arc::<Shared>::default();
        let answerer = shared.clone();
        let model = Model::answering(move |request| answerer.answer(request));
        Self { model, shared }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.shared.state.lock().unwrap()
    }

    /// Holds the next request that has `cue`, and those that follow it in its turn.
    pub fn take_over(&self, cue: &str) {
        self.state().holds = Some(cue.to_owned());
    }

    pub fn is_asked(&self) -> bool {
        let state = self.state();
        state
            .held
            .as_ref()
            .is_some_and(|held| held.reply.is_none() && is_open(&held.connection))
    }

    /// Returns the request's cue.
    pub fn await_request(&self) -> String {
        until("the agent's request", || self.is_asked());
        self.state().held.as_ref().unwrap().cue.clone()
    }

    /// Answers the next request with calls, so that the turn goes on.
    pub fn call(&self, calls: Vec<Value>) {
        self.await_request();
        self.state().held.as_mut().unwrap().reply = Some(calls);
        self.shared.changed.notify_all();
    }

    /// Answers the next request, and holds no more. With no `error`, the answer is a reply.
    pub fn end_turn(&self, error: Option<Value>) {
        self.await_request();
        let mut state = self.state();
        let answer = error.unwrap_or_else(|| state.reply());
        state.holds = None;
        state.held.as_mut().unwrap().reply = Some(vec![answer]);
        self.shared.changed.notify_all();
    }

    /// The turn was cut short.
    pub fn let_go(&self) {
        let mut state = self.state();
        state.holds = None;
        state.unfinished_call = None;
    }

    /// One that has not been finished is not yet recorded by OpenCode.
    pub fn calls(&self) -> Vec<Call> {
        self.state().calls.clone()
    }

    pub fn serves_subagent(&self, task: usize) -> bool {
        self.state().subagents.get(&task).is_some_and(is_open)
    }

    pub fn release_subagent(&self, task: usize) {
        eventually("the subagent's request", || {
            self.state().subagents.remove(&task)
        });
        self.shared.changed.notify_all();
    }

    pub fn ends_heard(&self) -> usize {
        self.state()
            .notices
            .map_or(0, |(first, last)| last.saturating_sub(first))
    }

    pub fn forget_the_conversation(&self, id: &str) {
        let mut state = self.state();
        for call in &mut state.calls {
            call.conversation.get_or_insert(id.to_owned());
        }
        state.notices = None;
        state.last_reply = None;
    }

    pub fn last_reply(&self) -> Option<String> {
        self.state().last_reply.clone()
    }

    /// How many turns the agent has begun by itself since the last call.
    pub fn take_wakes(&self) -> usize {
        std::mem::take(&mut self.state().wakes)
    }
}

impl State {
    fn note_call(
        &mut self,
        request: &Request,
        subagent: Option<usize>,
        is_a_wake: bool,
        blocks: &[Value],
    ) {
        let is_a_reply = blocks.first().is_some_and(|block| block["type"] != "error");
        if !is_a_reply || !is_open(request.connection) {
            return;
        }
        let uses_tools = blocks.iter().any(|block| block["type"] != "text");
        if uses_tools {
            self.unfinished_call = Some(self.calls.len());
        }
        self.calls.push(Call {
            tokens: request.tokens,
            conversation: None,
            subagent,
            wake: is_a_wake.then(|| request.cue.to_owned()),
            is_recorded: !uses_tools,
        });
    }

    fn reply(&mut self) -> Value {
        let words = format!("Reply {}.", REPLIES.fetch_add(1, Ordering::Relaxed));
        say(self.last_reply.insert(words))
    }
}

impl Shared {
    fn answer(&self, request: &Request) -> Vec<Value> {
        let mut state = self.state.lock().unwrap();
        let connection = request.connection.try_clone().unwrap();
        if let Some(task) = subagent_of(request) {
            state.subagents.insert(task, connection);
            let must_wait = |state: &mut State| state.subagents.contains_key(&task);
            let mut state = self.changed.wait_while(state, must_wait).unwrap();
            let report = vec![say("Nothing found.")];
            state.note_call(request, Some(task), false, &report);
            return report;
        }
        if let Some(call) = state.unfinished_call.take() {
            state.calls[call].is_recorded = true;
        }
        let notices = notices_in(request);
        state.notices.get_or_insert((notices, notices)).1 = notices;
        if !state
            .holds
            .as_ref()
            .is_some_and(|cue| request.cue.contains(cue))
        {
            state.wakes += 1;
            let reply = vec![state.reply()];
            state.note_call(request, None, true, &reply);
            return reply;
        }
        state.holds = Some(String::new());
        state.last_reply = None;
        let peer = connection.peer_addr().ok();
        state.held = Some(Held {
            cue: request.cue.to_owned(),
            connection,
            reply: None,
        });
        // A request that the agent has given up is replaced by its next.
        let is_ours = |held: &Held| held.connection.peer_addr().ok() == peer;
        let must_wait = |state: &mut State| {
            state
                .held
                .as_ref()
                .is_some_and(|held| is_ours(held) && held.reply.is_none())
        };
        let mut state = self.changed.wait_while(state, must_wait).unwrap();
        let held = state.held.take_if(|held| is_ours(held));
        let reply = held.and_then(|held| held.reply).unwrap_or_default();
        state.note_call(request, None, false, &reply);
        reply
    }
}

fn subagent_of(request: &Request) -> Option<usize> {
    if request.messages.iter().any(is_models) {
        return None;
    }
    let (_, rest) = request.cue.split_once(BRIEF)?;
    rest.split('.').next()?.parse().ok()
}

fn notices_in(request: &Request) -> usize {
    let told: String = request
        .messages
        .iter()
        .filter(|message| message["role"] != "system")
        .map(Value::to_string)
        .collect();
    NOTICES
        .iter()
        .map(|notice| told.matches(notice).count())
        .sum()
}
