use serde_json::Value;
use trueidle_tests::agent::Pane;
use trueidle_tests::cli::{Watch, sessions, status, tasks};
use trueidle_tests::model::{Model, Rules, held, release};
use trueidle_tests::other_agents::{Agent, submit};
use trueidle_tests::sandbox::{is_running, pids_running};
use trueidle_tests::{eventually, until};

pub const SERVE: &str = "sleep 900; echo served";

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

pub fn pid(session: &Value) -> u32 {
    session["pid"].as_u64().unwrap() as u32
}

/// A `watch`, and a neighbour of the same agent that is at work on [`SERVE`] and on a held command.
pub struct Scene {
    pub watch: Watch,
    pub model: Model,
    agent: Agent,
    neighbour: Value,
    served: Vec<u32>,
    _pane: Pane,
}

impl Scene {
    pub fn of(agent: Agent, mut rules: Rules) -> Self {
        let command = format!("sleep 900 >/dev/null 2>&1 & {}", held("neighbour"));
        let work = if agent == Agent::OpenCode {
            agent.foreground(&command)
        } else {
            agent.shell("Next door", &command)
        };
        rules.push(("Stay busy", vec![work]));
        let watch = Watch::start(&[]);
        let model = Model::start(rules);
        let pane = agent.open(
            &model,
            if agent == Agent::OpenCode {
                &[]
            } else {
                &["--yolo"]
            },
        );
        submit(&pane, "Stay busy");
        let served = eventually("its server", || {
            Some(pids_running("sleep 900")).filter(|pids| !pids.is_empty())
        });
        let is_settled = |session: &Value| {
            session["state"]
                == if agent == Agent::OpenCode {
                    "working"
                } else {
                    "background"
                }
        };
        let neighbour = eventually("the neighbour", || {
            sessions(&watch.latest())
                .first()
                .cloned()
                .filter(is_settled)
        });
        Self {
            watch,
            model,
            agent,
            neighbour,
            served,
            _pane: pane,
        }
    }

    pub fn open(&self, arguments: &[&str], prompt: &str) -> Pane {
        let pane = self.agent.open(&self.model, arguments);
        submit(&pane, prompt);
        pane
    }

    /// Waits for a session other than the neighbour that passes the test.
    #[track_caller]
    pub fn session_where(&self, test: impl Fn(&Value) -> bool) -> Value {
        eventually("a session", || {
            sessions(&self.watch.latest())
                .iter()
                .find(|session| session["key"] != self.neighbour["key"] && test(session))
                .cloned()
        })
    }

    #[track_caller]
    pub fn session(&self, state: &str, rows: usize) -> Value {
        self.session_where(|session| {
            session["state"] == state && session["tasks"].as_array().unwrap().len() == rows
        })
    }

    /// The id of a row that `status` lists too.
    #[track_caller]
    pub fn row(&self, field: &str, value: &str) -> String {
        let find = |snapshot| {
            tasks(&snapshot)
                .into_iter()
                .find(|task| task[field] == value)
                .map(|task| text(&task["id"]).to_owned())
        };
        eventually(value, || {
            find(self.watch.latest()).filter(|id| Some(id) == find(status()).as_ref())
        })
    }

    /// How many run [`SERVE`], apart from the neighbour's.
    pub fn servers(&self) -> Vec<u32> {
        pids_running("sleep 900")
            .into_iter()
            .filter(|pid| !self.served.contains(pid))
            .collect()
    }

    /// Checks that these alerts have come, and that the neighbour has not been touched and still
    /// gives its own.
    #[track_caller]
    pub fn finish(self, alerts: &[&str]) {
        self.watch.assert_alerts(alerts);
        assert!(is_running(pid(&self.neighbour)) && self.served.iter().all(|pid| is_running(*pid)));
        release("neighbour");
        until("the neighbour's alert", || {
            self.watch.alert_kinds().len() > alerts.len()
        });
        let last = self.watch.lines_of_type("alert").pop().unwrap();
        let snapshot = status();
        assert_eq!(
            (&last["kind"], &last["key"]),
            (&"done".into(), &self.neighbour["key"])
        );
        assert_eq!(
            (
                snapshot["problems"].to_string(),
                snapshot["unrecognised"].to_string()
            ),
            ("[]".into(), "{}".into())
        );
    }
}
