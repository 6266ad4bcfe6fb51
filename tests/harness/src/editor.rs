//! Drives an agent over the Agent Client Protocol, as an editor does.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::agent::PROJECT;
use crate::eventually;

const QUESTIONS: [&str; 2] = ["session/request_permission", "elicitation/create"];
const METHOD_NOT_FOUND: i32 = -32601;

pub struct Editor {
    agent: Child,
    input: Arc<Mutex<ChildStdin>>,
    /// The agent's requests and answers that nothing has taken yet.
    heard: Arc<Mutex<Vec<Value>>>,
    requests: AtomicU32,
}

impl Editor {
    pub fn connect(mut agent: Command) -> Self {
        let mut agent = agent
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(agent.stdout.take().unwrap());
        let editor = Self {
            input: Arc::new(Mutex::new(agent.stdin.take().unwrap())),
            agent,
            heard: Arc::default(),
            requests: AtomicU32::default(),
        };
        let heard = editor.heard.clone();
        let input = editor.input.clone();
        std::thread::spawn(move || {
            let messages = output.lines().map_while(Result::ok);
            for message in messages.filter_map(|line| serde_json::from_str::<Value>(&line).ok()) {
                match message["method"].as_str() {
                    _ if message["id"].is_null() => {}
                    Some(method) if !QUESTIONS.contains(&method) => {
                        let error =
                            json!({"code": METHOD_NOT_FOUND, "message": "Method not found"});
                        send(&input, json!({"id": message["id"], "error": error}));
                    }
                    _ => heard.lock().unwrap().push(message),
                }
            }
        });
        let capabilities = json!({"elicitation": {"form": {}}});
        editor.call(
            "initialize",
            json!({"protocolVersion": 1, "clientCapabilities": capabilities}),
        );
        editor
    }

    /// Returns the session's id.
    pub fn open_session(&self) -> String {
        let opened = self.call("session/new", json!({"cwd": PROJECT, "mcpServers": []}));
        opened["sessionId"].as_str().unwrap().to_owned()
    }

    /// Returns at once, with the number of the request. Its answer comes at the end of the turn.
    pub fn prompt(&self, session: &str, text: &str) -> u32 {
        let prompt = json!([{"type": "text", "text": text}]);
        self.request(
            "session/prompt",
            json!({"sessionId": session, "prompt": prompt}),
        )
    }

    pub fn cancel(&self, session: &str) {
        send(
            &self.input,
            json!({"method": "session/cancel", "params": {"sessionId": session}}),
        );
    }

    /// Waits for the agent to ask the person something, and agrees to that once.
    pub fn agree(&self) {
        let request = self.take("a question", |message| message["method"].is_string());
        let options = request["params"]["options"]
            .as_array()
            .into_iter()
            .flatten();
        let result = match options.min_by_key(|option| option["kind"] != "allow_once") {
            Some(option) => {
                json!({"outcome": {"outcome": "selected", "optionId": option["optionId"]}})
            }
            None => json!({"action": "accept", "content": {}}),
        };
        send(&self.input, json!({"id": request["id"], "result": result}));
    }

    pub fn call(&self, method: &str, params: Value) -> Value {
        let mut answer = self.answer_to(self.request(method, params));
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].take()
    }

    pub fn answer_to(&self, request: u32) -> Value {
        self.take("an answer", |message| {
            message["id"] == request && message["method"].is_null()
        })
    }

    fn take(&self, what: &str, is_it: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || {
            let mut heard = self.heard.lock().unwrap();
            let index = heard.iter().position(&is_it)?;
            Some(heard.remove(index))
        })
    }

    fn request(&self, method: &str, params: Value) -> u32 {
        let id = self.requests.fetch_add(1, Ordering::Relaxed) + 1;
        send(
            &self.input,
            json!({"id": id, "method": method, "params": params}),
        );
        id
    }
}

fn send(input: &Mutex<ChildStdin>, mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    writeln!(input.lock().unwrap(), "{message}").unwrap();
}

impl Drop for Editor {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "The editor has heard: {}",
                json!(*self.heard.lock().unwrap())
            );
        }
        crate::sandbox::kill(&mut self.agent);
    }
}
