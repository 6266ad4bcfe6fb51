//! The `trueidle` command, as a script would use it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

use crate::sandbox::program;
use crate::sentinel::Sentinel;
use crate::waiting::RunsInTime;
use crate::{eventually, until};

#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl From<std::process::Output> for Outcome {
    fn from(output: std::process::Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Self {
            code: output.status.code().unwrap_or(-1),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }
}

pub fn command(arguments: &[&str]) -> Command {
    let mut command = Command::new(program("trueidle"));
    command.args(arguments);
    command
}

/// Without the powers that root has over other people's files and processes.
pub fn unprivileged(arguments: &[&str]) -> Command {
    let mut command = Command::new("setpriv");
    command
        .arg("--bounding-set=-dac_override,-dac_read_search,-kill")
        .arg(program("trueidle"))
        .args(arguments);
    command
}

pub fn problems(snapshot: &Value) -> String {
    snapshot["problems"].to_string()
}

pub fn trueidle(arguments: &[&str]) -> Outcome {
    command(arguments).run().into()
}

#[track_caller]
pub fn succeeds(arguments: &[&str]) -> String {
    let outcome = trueidle(arguments);
    assert_eq!(outcome.code, 0, "{outcome:?}");
    outcome.out
}

pub fn status() -> Value {
    without_samples(status_with_samples())
}

pub fn status_with_samples() -> Value {
    serde_json::from_str(&succeeds(&["status", "--json"])).unwrap()
}

/// A task's CPU and memory differ from look to look, and tests compare whole rows.
fn without_samples(mut line: Value) -> Value {
    let sessions = line.get_mut("sessions").and_then(Value::as_array_mut);
    for session in sessions.into_iter().flatten() {
        for task in session["tasks"].as_array_mut().into_iter().flatten() {
            task["cpu_percent"] = Value::Null;
            task["memory_bytes"] = Value::Null;
        }
    }
    line
}

/// A fresh `status`, just after the clock was set by that much.
pub fn status_after_a_step(step: &str) -> Value {
    let output = Command::new("faketime")
        .args(["-f", step])
        .arg(program("trueidle"))
        .args(["status", "--json"])
        .envs([("DONT_FAKE_MONOTONIC", "1"), ("NO_FAKE_STAT", "1")])
        .run();
    without_samples(serde_json::from_slice(&output.stdout).unwrap())
}

pub fn history() -> Vec<Value> {
    let history: Value = serde_json::from_str(&succeeds(&["history", "--json"])).unwrap();
    assert_eq!(
        (&history["type"], &history["version"]),
        (&"history".into(), &1.into())
    );
    history["entries"].as_array().unwrap().clone()
}

/// One field of each of these objects.
pub fn column(objects: &[Value], field: &str) -> Value {
    objects.iter().map(|object| object[field].clone()).collect()
}

pub fn sessions(snapshot: &Value) -> &[Value] {
    snapshot["sessions"].as_array().unwrap()
}

pub fn tasks(snapshot: &Value) -> Vec<Value> {
    let sessions = snapshot["sessions"].as_array().into_iter().flatten();
    sessions
        .flat_map(|session| session["tasks"].as_array().cloned().unwrap_or_default())
        .collect()
}

pub fn descriptions(snapshot: &Value) -> Vec<String> {
    tasks(snapshot)
        .iter()
        .map(|task| task["description"].as_str().unwrap_or_default().to_owned())
        .collect()
}

/// Waits for a row with this description, and returns its id.
#[track_caller]
pub fn task_id(description: &str) -> String {
    eventually(description, || {
        let task = tasks(&status())
            .into_iter()
            .find(|task| task["description"] == description)?;
        task["id"].as_str().map(str::to_owned)
    })
}

/// Claude Code reports background work a moment before its transcript names any, so for that state
/// this waits for a row too.
#[track_caller]
pub fn await_state(state: &str) -> Value {
    eventually(state, || {
        let snapshot = status();
        let session = &snapshot["sessions"][0];
        let lacks_its_row = state == "background" && session["tasks"][0].is_null();
        (session["state"] == state && !lacks_its_row).then_some(snapshot)
    })
}

/// A running `trueidle watch --json`.
pub struct Watch {
    pub child: Child,
    lines: Arc<Mutex<Vec<(Instant, Value)>>>,
}

impl Watch {
    pub fn start(flags: &[&str]) -> Self {
        Self::of(command(&["watch", "--json"]).args(flags))
    }

    /// A `watch` that can watch one folder only. The limit belongs to a user namespace of its own.
    pub fn at_the_watch_limit() -> Self {
        let limited = format!(
            "echo 1 > /proc/sys/user/max_inotify_watches && exec {} watch --json",
            program("trueidle").display()
        );
        Self::of(Command::new("unshare").args(["--map-root-user", "sh", "-c", &limited]))
    }

    pub fn of(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let watch = Self {
            child,
            lines: Arc::default(),
        };
        let lines = watch.lines.clone();
        std::thread::spawn(move || {
            // The last line is cut short if the command is killed.
            for line in output
                .lines()
                .map_while(|line| serde_json::from_str(&line.ok()?).ok())
            {
                let arrived = (Instant::now(), without_samples(line));
                lines.lock().unwrap().push(arrived);
            }
        });
        watch.arrival(Instant::now() - std::time::Duration::from_secs(1), |_| true);
        watch
    }

    /// Waits for a line that arrives after `since` and passes the test, and returns when it
    /// arrived.
    #[track_caller]
    pub fn arrival(&self, since: Instant, test: impl Fn(&Value) -> bool) -> Instant {
        eventually("a line from watch", || {
            let lines = self.lines.lock().unwrap();
            lines[lines.partition_point(|(at, _)| *at < since)..]
                .iter()
                .find(|(_, line)| test(line))
                .map(|(at, _)| *at)
        })
    }

    /// Drops all but the last line, so that a long run does not pile them up.
    pub fn forget(&self) {
        let mut lines = self.lines.lock().unwrap();
        *lines = lines.pop().into_iter().collect();
    }

    /// The sentinels' alerts are left out.
    pub fn lines_of_type(&self, kind: &str) -> Vec<Value> {
        let lines = self.lines.lock().unwrap();
        let is_wanted = |line: &&Value| {
            line["type"] == kind && !line["session"].as_str().is_some_and(Sentinel::is_name)
        };
        lines
            .iter()
            .map(|(_, line)| line)
            .filter(is_wanted)
            .cloned()
            .collect()
    }

    pub fn latest(&self) -> Value {
        self.lines_of_type("snapshot").pop().unwrap()
    }

    pub fn alert_kinds(&self) -> Vec<String> {
        self.lines_of_type("alert")
            .iter()
            .map(|alert| alert["kind"].as_str().unwrap().to_owned())
            .collect()
    }

    /// Returns once it has read all that has been written, and printed each alert that this leads
    /// to.
    #[track_caller]
    pub fn settle(&self) {
        let since = Instant::now();
        let mut sentinel = Sentinel::start();
        self.arrival(since, |line| line["session"] == sentinel.name);
        // A real agent may have come to rest only after the sentinel did.
        let is_decided = |session: &Value| session["busy"] == true || session["at_rest"] == true;
        until("each rest to be decided", || {
            self.latest()["sessions"]
                .as_array()
                .unwrap()
                .iter()
                .all(is_decided)
        });
        // An alert follows its snapshot, so one more snapshot shows that it has been printed.
        sentinel.leave();
        until("the sentinel to go", || {
            !sentinel.is_listed_in(&self.latest())
        });
    }

    /// Checks that these alerts come, and that no other follows.
    #[track_caller]
    pub fn assert_alerts(&self, kinds: &[&str]) {
        until("the alerts", || self.alert_kinds().len() >= kinds.len());
        self.settle();
        assert_eq!(self.alert_kinds(), kinds);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!(
                "The last snapshot: {}\nAlerts: {:?}",
                self.latest(),
                self.lines_of_type("alert")
            );
        }
        crate::sandbox::kill(&mut self.child);
    }
}
