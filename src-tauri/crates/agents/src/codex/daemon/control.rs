//! What TrueIdle says on the daemon's control socket: JSON-RPC, one message a frame.

use serde_json::{Value, json};
use trueidle_lifecycle::SessionId;

use super::unfound::Listed;

/// The way to the daemon.
pub trait Link {
    fn send(&mut self, message: String) -> Result<(), String>;
    fn receive(&mut self) -> Result<String, String>;
}

/// The daemon subscribes every client to each new subagent, and keeps a thread loaded while it has
/// a subscriber.
pub fn unsubscribe(thread: &str) -> Value {
    json!({"id": format!("unsubscribe {thread}"), "method": "thread/unsubscribe", "params": {"threadId": thread}})
}

pub struct Client<To> {
    link: To,
    calls: u64,
}

impl<To: Link> Client<To> {
    pub fn greet(link: To) -> Result<Self, String> {
        let mut client = Self { link, calls: 0 };
        let about_us = json!({"name": "trueidle", "version": env!("CARGO_PKG_VERSION")});
        client.call(
            "initialize",
            json!({"clientInfo": about_us, "capabilities": {"experimentalApi": true}}),
        )?;
        client
            .link
            .send(json!({"method": "initialized"}).to_string())?;
        Ok(client)
    }

    /// The daemon's own notices and requests are left unanswered, which leaves them to the person's
    /// client.
    fn call(&mut self, method: &str, params: Value) -> Result<Value, String> {
        self.calls += 1;
        self.link
            .send(json!({"id": self.calls, "method": method, "params": params}).to_string())?;
        loop {
            let mut reply: Value = serde_json::from_str(&self.link.receive()?).unwrap_or_default();
            if reply["id"] == self.calls && reply["method"].is_null() {
                return match reply["error"]["message"].as_str() {
                    Some(message) => Err(message.to_owned()),
                    None => Ok(reply["result"].take()),
                };
            }
        }
    }

    pub fn into_link(self) -> To {
        self.link
    }

    /// A thread that is not loaded is left so, since subscribing would load it.
    pub fn subscribe(&mut self, thread: &SessionId) -> Result<(), String> {
        let loaded = self.call("thread/loaded/list", json!({}))?;
        if !loaded["data"]
            .as_array()
            .is_some_and(|all| all.iter().any(|id| id == thread.as_str()))
        {
            return Err("it has closed the thread".into());
        }
        self.call(
            "thread/resume",
            json!({"threadId": thread, "excludeTurns": true}),
        )
        .map(drop)
    }

    pub fn interrupt(&mut self, thread: &SessionId, turn: &str) -> Result<(), String> {
        match self.call(
            "turn/interrupt",
            json!({"threadId": thread, "turnId": turn}),
        ) {
            Err(message) if !message.contains("no active turn") => Err(message),
            _ => Ok(()),
        }
    }

    /// An active goal would start the next turn by itself. Where goals are switched off, there is
    /// none to pause.
    pub fn pause_goal(&mut self, thread: &SessionId) -> Result<(), String> {
        let goal = self
            .call("thread/goal/get", json!({"threadId": thread}))
            .unwrap_or_default();
        if goal["goal"]["status"] == "active" {
            self.call(
                "thread/goal/set",
                json!({"threadId": thread, "status": "paused"}),
            )?;
        }
        Ok(())
    }

    pub fn terminals(&mut self, thread: &SessionId) -> Result<Vec<Listed>, String> {
        let mut listed = self.call(
            "thread/backgroundTerminals/list",
            json!({"threadId": thread}),
        )?;
        serde_json::from_value(listed["data"].take())
            .map_err(|error| format!("its list cannot be read: {error}"))
    }

    pub fn end_terminal(&mut self, thread: &SessionId, terminal: &str) -> Result<(), String> {
        let answer = self.call(
            "thread/backgroundTerminals/terminate",
            json!({"threadId": thread, "processId": terminal}),
        )?;
        if answer["terminated"] == false {
            return Err("it did not end the terminal".into());
        }
        Ok(())
    }

    pub fn end_terminals(&mut self, thread: &SessionId) -> Result<(), String> {
        self.call(
            "thread/backgroundTerminals/clean",
            json!({"threadId": thread}),
        )
        .map(drop)
    }
}
