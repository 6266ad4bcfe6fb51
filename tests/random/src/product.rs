//! The `trueidle` program, and its JSON as plain values.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_harness::processes::Process;
use trueidle_harness::sandbox::{self, program};
use trueidle_harness::until;
use trueidle_harness::waiting::{EndsInTime, RunsInTime};

use crate::check::fault;
use crate::clock;

/// How the id begins of a made-up session, which shows how far `watch` has got.
const SENTINEL: &str = "sentinel-";

fn trueidle(arguments: &[&str]) -> Command {
    let mut command = Command::new(program("trueidle"));
    command.args(arguments).envs(clock::VARIABLES);
    command
}

/// What it printed, or why it failed.
pub fn run(arguments: &[&str]) -> Result<String, String> {
    let output = trueidle(arguments).run();
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() {
        Ok(text(&output.stdout))
    } else {
        Err(text(&output.stderr))
    }
}

pub fn must_succeed(arguments: &[&str]) {
    if let Err(why) = run(arguments) {
        fault(format!("`trueidle {}` failed: {why}", arguments.join(" ")));
    }
}

pub fn status() -> Value {
    serde_json::from_str(&run(&["status", "--json"]).expect("status")).expect("the JSON of status")
}

/// The log stays with the agents' files, which are kept when a seed fails.
pub fn keep_debug_log_of_status() {
    let output = trueidle(&["status"]).env("TRUEIDLE_LOG", "debug").run();
    std::fs::write("/tmp/home/status.log", output.stderr).unwrap();
}

pub fn history() -> Vec<Value> {
    let history: Value =
        serde_json::from_str(&run(&["history", "--json"]).expect("history")).expect("its JSON");
    items(&history["entries"]).to_vec()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

#[derive(Default)]
struct Printed {
    snapshot: Value,
    alerts: Vec<Value>,
    /// The sentinels that have alerted.
    sentinels: BTreeSet<String>,
    /// The questions that the person has been reminded of, each with its session's key.
    reminders: BTreeSet<String>,
}

impl Printed {
    /// Whether a question stays open long enough for one depends on the machine's speed.
    fn is_first_reminder(&mut self, alert: &Value) -> bool {
        let asking = items(&self.snapshot["sessions"])
            .iter()
            .find(|session| session["key"] == alert["key"] && session["state"] == "needs_input");
        alert["kind"] == "waiting"
            && asking.is_some_and(|session| {
                self.reminders
                    .insert(format!("{} {}", session["key"], session["question"]))
            })
    }
}

/// A running `trueidle watch --json`.
pub struct Watch {
    child: Child,
    printed: Arc<Mutex<Printed>>,
}

impl Watch {
    pub fn start() -> Self {
        let log = std::fs::File::options()
            .create(true)
            .append(true)
            .open("/tmp/home/watch.log");
        // `watch` gets frozen, and a frozen process is hung up on if the job whose group it shares
        // loses its shell.
        let mut child = trueidle(&["watch", "--json"])
            .env("TRUEIDLE_LOG", "debug")
            .stderr(log.unwrap())
            .process_group(0)
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let watch = Self {
            child,
            printed: Arc::default(),
        };
        let printed = watch.printed.clone();
        std::thread::spawn(move || {
            for line in output
                .lines()
                .map_while(|line| serde_json::from_str::<Value>(&line.ok()?).ok())
            {
                let mut printed = printed.lock().unwrap();
                match (text(&line["type"]), text(&line["session"])) {
                    ("alert", id) if id.starts_with(SENTINEL) => {
                        _ = printed.sentinels.insert(id.to_owned())
                    }
                    ("alert", _) => {
                        if !printed.is_first_reminder(&line) {
                            printed.alerts.push(line);
                        }
                    }
                    _ => printed.snapshot = line,
                }
            }
        });
        until("watch's first snapshot", || !watch.snapshot().is_null());
        watch
    }

    pub fn signal(&self, signal: Signal) {
        sandbox::signal(self.child.id(), signal);
    }

    pub fn snapshot(&self) -> Value {
        self.printed.lock().unwrap().snapshot.clone()
    }

    pub fn alert_count(&self) -> usize {
        self.printed.lock().unwrap().alerts.len()
    }

    pub fn take_alerts(&self) -> Vec<Value> {
        std::mem::take(&mut self.printed.lock().unwrap().alerts)
    }

    /// An alert follows its snapshot, so a later snapshot shows that it has been printed.
    pub fn flush(&self) {
        assert!(Process::find(self.child.id()).is_some(), "watch has exited");
        self.with_a_sentinel(&[], |_| true);
    }

    /// Waits out the longest wait before a rest, which a stream earns by ending a turn and never
    /// reporting idle.
    pub fn outwait_every_rest(&self) {
        let turn = [
            json!({"type": "assistant", "message": {"content": "Over."}}),
            json!({"type": "result", "num_turns": 1}),
        ];
        self.with_a_sentinel(&turn, |id| {
            self.printed.lock().unwrap().sentinels.contains(id)
        });
    }

    fn with_a_sentinel(&self, frames: &[Value], has_served: impl Fn(&str) -> bool) {
        let mut follow = trueidle(&["follow", "-"])
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let id = format!("{SENTINEL}{}", follow.id());
        let init =
            json!({"type": "system", "subtype": "init", "session_id": id, "cwd": "/srv/sentinel"});
        for frame in [&init].into_iter().chain(frames) {
            writeln!(follow.stdin.as_ref().unwrap(), "{frame}").unwrap();
        }
        let is_listed = || {
            items(&self.snapshot()["sessions"])
                .iter()
                .any(|session| session["id"] == id)
        };
        until("watch to list a sentinel", || {
            is_listed() && has_served(&id)
        });
        follow.await_exit();
        until("the sentinel to go", || !is_listed());
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        sandbox::kill(&mut self.child);
    }
}
