//! One session's model. It carries out one order for each prompt, and no two of its replies are
//! alike.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::Value;
use trueidle_harness::model::{Model, Request, is_models, say};

const SUBAGENT_PROMPT: &str = "Carry out subagent";

#[derive(Default)]
struct State {
    /// A prompt that is on its way, and its answer.
    order: Option<(String, Value)>,
    replies: usize,
    ends_heard: usize,
    /// The model has asked for a tool, and not been called since.
    is_mid_turn: bool,
}

pub(super) struct Script {
    pub model: Model,
    state: Arc<Mutex<State>>,
}

pub(super) fn subagent(task: usize) -> String {
    format!("{SUBAGENT_PROMPT} {task}.")
}

impl Script {
    pub fn start() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let model = Model::answering(move |request| {
            vec![report(request).unwrap_or_else(|| shared.lock().unwrap().answer(request))]
        });
        Self { model, state }
    }

    pub fn expect(&self, prompt: &str, answer: Option<Value>) {
        self.state.lock().unwrap().order = Some((prompt.into(), answer.unwrap_or_default()));
    }

    pub fn has_answered(&self) -> bool {
        let state = self.state.lock().unwrap();
        state.order.is_none() && !state.is_mid_turn
    }

    pub fn ends_heard(&self) -> usize {
        self.state.lock().unwrap().ends_heard
    }

    pub fn last_reply(&self) -> String {
        self.state.lock().unwrap().last_reply()
    }
}

impl State {
    fn last_reply(&self) -> String {
        format!("Reply {}.", self.replies)
    }

    fn answer(&mut self, Request { messages, cue, .. }: &Request) -> Value {
        // Copilot tells of each end as if the model had asked for the result.
        let notices = [
            r#""kind":"tool","name":"read_bash""#,
            r#""kind":"tool","name":"read_agent""#,
            "<status>completed",
            "<status>failed",
        ];
        let told: String = messages
            .iter()
            .filter(|message| message["role"] != "system")
            .map(Value::to_string)
            .collect();
        self.ends_heard = notices
            .iter()
            .map(|notice| told.matches(notice).count())
            .sum();
        let order = self
            .order
            .take_if(|(prompt, _)| cue.contains(prompt.as_str()))
            .map(|(_, answer)| answer);
        self.is_mid_turn = order
            .as_ref()
            .is_some_and(|answer| answer["type"] == "tool_use");
        order.filter(|answer| !answer.is_null()).unwrap_or_else(|| {
            self.replies += 1;
            say(&self.last_reply())
        })
    }
}

/// A subagent thinks until it is released.
fn report(request: &Request) -> Option<Value> {
    let (_, rest) = request
        .cue
        .split_once(SUBAGENT_PROMPT)
        .filter(|_| !request.messages.iter().any(is_models))?;
    let task = rest.split('.').next()?.trim();
    while !Path::new(&format!("/tmp/subagent{task}.released")).exists() {
        std::thread::sleep(Duration::from_millis(50));
    }
    Some(say("Nothing found."))
}
