//! The `trueidle` command, as a script would use it.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

use crate::eventually;
use crate::sandbox::program;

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
    command(arguments).output().unwrap().into()
}

#[track_caller]
pub fn succeeds(arguments: &[&str]) -> String {
    let outcome = trueidle(arguments);
    assert_eq!(outcome.code, 0, "{outcome:?}");
    outcome.out
}

pub fn status() -> Value {
    serde_json::from_str(&succeeds(&["status", "--json"])).unwrap()
}

pub fn tasks(snapshot: &Value) -> Vec<Value> {
    let sessions = snapshot["sessions"].as_array().into_iter().flatten();
    sessions.flat_map(|session| session["tasks"].as_array().cloned().unwrap_or_default()).collect()
}

pub fn descriptions(snapshot: &Value) -> Vec<String> {
    tasks(snapshot).iter().map(|task| task["description"].as_str().unwrap_or_default().to_owned()).collect()
}

/// Waits for a row with this description, and returns its id.
#[track_caller]
pub fn task_id(description: &str) -> String {
    eventually(description, || {
        let task = tasks(&status()).into_iter().find(|task| task["description"] == description)?;
        task["id"].as_str().map(str::to_owned)
    })
}

#[track_caller]
pub fn await_state(state: &str) -> Value {
    eventually(state, || Some(status()).filter(|snapshot| snapshot["sessions"][0]["state"] == state))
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

    pub fn of(command: &mut Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let watch = Self { child, lines: Arc::default() };
        let lines = watch.lines.clone();
        std::thread::spawn(move || {
            // The last line is cut short if the command is killed.
            for line in output.lines().map_while(|line| serde_json::from_str(&line.ok()?).ok()) {
                let arrived = (Instant::now(), line);
                lines.lock().unwrap().push(arrived);
            }
        });
        watch.arrival(Instant::now() - std::time::Duration::from_secs(1), |_| true);
        watch
    }

    /// Waits for a line that arrives after `since` and passes the test, and returns when it arrived.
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

    pub fn lines_of_type(&self, kind: &str) -> Vec<Value> {
        self.lines
            .lock()
            .unwrap()
            .iter()
            .filter(|(_, line)| line["type"] == kind)
            .map(|(_, line)| line.clone())
            .collect()
    }

    pub fn latest(&self) -> Value {
        self.lines_of_type("snapshot").pop().unwrap()
    }

    pub fn alert_kinds(&self) -> Vec<String> {
        self.lines_of_type("alert").iter().map(|alert| alert["kind"].as_str().unwrap().to_owned()).collect()
    }

    /// Waits for these alerts, and then for long enough that another would have come.
    #[track_caller]
    pub fn assert_alerts(&self, kinds: &[&str]) {
        crate::until("the alerts", || self.alert_kinds().len() >= kinds.len());
        crate::let_alerts_fall_due();
        assert_eq!(self.alert_kinds(), kinds);
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("The last snapshot: {}\nAlerts: {:?}", self.latest(), self.lines_of_type("alert"));
        }
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
