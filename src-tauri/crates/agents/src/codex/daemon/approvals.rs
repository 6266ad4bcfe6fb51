//! Which of a daemon's threads wait for an approval, from what its control socket says. Every
//! client hears of the wait, but only a subscriber is sent the request, so we subscribe for as long
//! as a wait lasts. Nothing here ever answers a request.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use trueidle_lifecycle::{Doing, Time, Verb};

use super::control::unsubscribe;
use crate::codex::commands::command_in;

#[derive(Debug, Default)]
pub struct Approvals {
    /// The threads whose status is still to be learnt. `None` until they have been listed.
    unread: Option<BTreeSet<String>>,
    waits: BTreeMap<String, Wait>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Wait {
    pub noticed_at: Time,
    /// Oldest first.
    pub requests: Vec<Request>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    id: Value,
    pub text: String,
    /// The command that it asks to run, if it does.
    pub about: Option<Doing>,
    pub made_at: Time,
}

/// The reply carries the id, which says what was asked.
fn call(method: &str, thread: &str, mut params: Value) -> Value {
    params["threadId"] = thread.into();
    json!({"id": format!("{method} {thread}"), "method": method, "params": params})
}

fn is_waiting(status: &Value) -> bool {
    status["activeFlags"]
        .as_array()
        .is_some_and(|flags| flags.iter().any(|flag| flag == "waitingOnApproval"))
}

fn text_of(method: &str, params: &Value) -> String {
    let command = params["command"].as_str().map(|line| {
        shlex::split(line)
            .and_then(|words| command_in(&words))
            .unwrap_or_else(|| line.to_owned())
    });
    let words = ["reason", "message"]
        .iter()
        .find_map(|field| params[field].as_str());
    let kind = method.contains("fileChange").then_some("Edit files");
    command.unwrap_or_else(|| words.or(kind).unwrap_or_default().to_owned())
}

impl Approvals {
    pub fn first_message() -> Value {
        json!({"id": "thread/loaded/list all", "method": "thread/loaded/list", "params": {}})
    }

    pub fn has_read_all(&self) -> bool {
        self.unread.as_ref().is_some_and(BTreeSet::is_empty)
    }

    /// By thread.
    pub fn waits(&self) -> &BTreeMap<String, Wait> {
        &self.waits
    }

    /// Returns what to send.
    pub fn hear(&mut self, message: &Value, now: Time) -> Vec<Value> {
        let params = &message["params"];
        let Some(method) = message["method"].as_str() else {
            return self.take_reply(message, now);
        };
        let Some(thread) = params["threadId"].as_str() else {
            return Vec::new();
        };
        match (method, self.waits.get_mut(thread)) {
            ("thread/status/changed", _) => {
                if let Some(unread) = &mut self.unread {
                    _ = unread.remove(thread);
                }
                if is_waiting(&params["status"]) {
                    return self.begin_wait(thread, now);
                }
                self.waits.remove(thread);
                return vec![unsubscribe(thread)];
            }
            ("serverRequest/resolved", Some(wait)) => wait
                .requests
                .retain(|request| request.id != params["requestId"]),
            // Subscribing replays those that are open.
            (_, Some(wait))
                if !message["id"].is_null()
                    && wait
                        .requests
                        .iter()
                        .all(|request| request.id != message["id"]) =>
            {
                let made_at = params["startedAtMs"]
                    .as_i64()
                    .map_or(wait.noticed_at, Time::from_millis);
                let text = text_of(method, params);
                let about = params["command"]
                    .is_string()
                    .then(|| Doing::new(Verb::Run, &text));
                wait.requests.push(Request {
                    id: message["id"].clone(),
                    text,
                    about,
                    made_at,
                });
            }
            _ => {}
        }
        Vec::new()
    }

    fn take_reply(&mut self, reply: &Value, now: Time) -> Vec<Value> {
        match reply["id"].as_str().and_then(|id| id.split_once(' ')) {
            Some(("thread/loaded/list", _)) => {
                let listed = reply["result"]["data"].as_array().into_iter().flatten();
                let unread = self.unread.insert(
                    listed
                        .filter_map(|id| Some(id.as_str()?.to_owned()))
                        .collect(),
                );
                unread
                    .iter()
                    .map(|thread| call("thread/read", thread, json!({})))
                    .collect()
            }
            // A notice that came in the meantime is newer.
            Some(("thread/read", thread))
                if self
                    .unread
                    .as_mut()
                    .is_some_and(|unread| unread.remove(thread))
                    && is_waiting(&reply["result"]["thread"]["status"]) =>
            {
                self.begin_wait(thread, now)
            }
            Some(("thread/resume", thread)) if !self.waits.contains_key(thread) => {
                vec![unsubscribe(thread)]
            }
            _ => Vec::new(),
        }
    }

    fn begin_wait(&mut self, thread: &str, now: Time) -> Vec<Value> {
        if self.waits.contains_key(thread) {
            return Vec::new();
        }
        self.waits.insert(
            thread.to_owned(),
            Wait {
                noticed_at: now,
                requests: Vec::new(),
            },
        );
        vec![call("thread/resume", thread, json!({"excludeTurns": true}))]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status(flags: &[&str]) -> Value {
        json!({"method": "thread/status/changed", "params": {"threadId": "t", "status": {"activeFlags": flags}}})
    }

    fn request(id: u32, method: &str, mut params: Value) -> Value {
        params["threadId"] = "t".into();
        json!({"id": id, "method": method, "params": params})
    }

    /// Returns the methods that are called in turn. An answer, which has none, would panic.
    fn play(approvals: &mut Approvals, messages: &[Value]) -> Vec<String> {
        let sent = messages
            .iter()
            .flat_map(|message| approvals.hear(message, Time::default()));
        sent.map(|message| message["method"].as_str().unwrap().to_owned())
            .collect()
    }

    fn texts(approvals: &Approvals) -> Vec<&str> {
        approvals
            .waits()
            .values()
            .flat_map(|wait| &wait.requests)
            .map(|request| request.text.as_str())
            .collect()
    }

    #[test]
    fn it_subscribes_for_as_long_as_a_wait_lasts_and_answers_nothing() {
        let mut approvals = Approvals::default();
        let command = request(
            0,
            "item/commandExecution/requestApproval",
            json!({"command": "/bin/bash -lc 'rm -r a'"}),
        );
        let edit = request(1, "item/fileChange/requestApproval", json!({}));
        let waiting = status(&["waitingOnApproval"]);
        assert_eq!(
            play(
                &mut approvals,
                &[waiting.clone(), command.clone(), waiting, command, edit]
            ),
            ["thread/resume"]
        );
        assert_eq!(texts(&approvals), ["rm -r a", "Edit files"]);
        play(
            &mut approvals,
            &[
                json!({"method": "serverRequest/resolved", "params": {"threadId": "t", "requestId": 0}}),
            ],
        );
        assert_eq!(texts(&approvals), ["Edit files"]);
        assert_eq!(play(&mut approvals, &[status(&[])]), ["thread/unsubscribe"]);
        assert!(approvals.waits().is_empty());
    }

    #[test]
    fn a_reply_that_was_overtaken_begins_no_wait_and_leaves_no_subscription() {
        let mut approvals = Approvals::default();
        let list = json!({"id": Approvals::first_message()["id"], "result": {"data": ["t"]}});
        let read = json!({"id": "thread/read t", "result": {"thread": {"status": {"activeFlags": ["waitingOnApproval"]}}}});
        assert_eq!(play(&mut approvals, &[list]), ["thread/read"]);
        assert!(!approvals.has_read_all());
        let late = [
            status(&["waitingOnUserInput"]),
            read,
            json!({"id": "thread/resume t", "result": {}}),
        ];
        assert_eq!(play(&mut approvals, &late), ["thread/unsubscribe"; 2]);
        assert!(approvals.has_read_all() && approvals.waits().is_empty());
    }
}
