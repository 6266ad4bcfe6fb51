//! Takes a step, waits for the agents, and holds TrueIdle's rows, alerts and signals to the truth.

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_harness::model::{refuses, release};
use trueidle_harness::other_agents::{Agent, detached, submit, wrapped};
use trueidle_harness::processes::Process;
use trueidle_harness::waiting::{PATIENCE, within};
use trueidle_harness::{eventually, sandbox, until};

use super::script::{Script, subagent};
use super::{Order, Session, Step, Task, Truth};
use crate::check::alerts::{self, Alert};
use crate::check::fault;
use crate::job::{self, Run};
use crate::product::{self, Watch, items, text};
use crate::step::kind_of;
use crate::tally::count;

pub(super) struct World {
    pub truth: Truth,
    watch: Watch,
    /// The alert that this step has earned, and its session.
    owed: Option<(&'static str, usize)>,
    prompts: usize,
}

fn run(arguments: &[&str]) {
    product::run(arguments).unwrap_or_else(|error| fault(format!("{arguments:?} failed: {error}")));
}

fn processes_of(run: &Run) -> Vec<Process> {
    Process::all()
        .into_iter()
        .filter(|process| process.command.contains(&run.token))
        .collect()
}

impl World {
    pub fn new() -> Self {
        job::install();
        Self {
            truth: Truth::default(),
            watch: Watch::start(),
            owed: None,
            prompts: 0,
        }
    }

    pub fn take(&mut self, step: Step) {
        match step {
            Step::Open(agent) => self.open(agent),
            Step::Prompt { session, order } => self.prompt(session, order),
            Step::End { task, code } => {
                match &self.truth.tasks[task].job {
                    Some((run, _)) => run.tell(&code.to_string()),
                    None => release(&format!("subagent{task}")),
                }
                self.have_ended(self.truth.tasks[task].session, &[task], Some("done"));
            }
            Step::Stop { task } => {
                let session = self.truth.tasks[task].session;
                self.hear_every_end(session);
                let listed = product::status();
                let mut rows = items(&listed["sessions"])
                    .iter()
                    .flat_map(|session| items(&session["tasks"]));
                let row = rows.find(|row| self.name_of(row) == format!("Task {task}"));
                run(&["stop", text(&row.expect("a true snapshot lists it")["id"])]);
                self.have_ended(session, &[task], None);
            }
            Step::StopAll { session } => {
                self.hear_every_end(session);
                run(&["stop", "--all", &self.truth.sessions[session].id]);
                self.have_ended(session, &self.truth.running_tasks(session), None);
            }
            Step::Reset { session } => {
                run(&["reset", "--yes", &self.truth.sessions[session].id]);
                self.truth.sessions[session].is_running = false;
                self.have_ended(session, &self.truth.running_tasks(session), None);
            }
            Step::Kill { session } => {
                sandbox::signal(self.truth.sessions[session].pid, Signal::KILL);
                self.truth.sessions[session].is_running = false;
                let subagents = self
                    .truth
                    .tasks
                    .iter_mut()
                    .filter(|task| task.session == session && task.job.is_none());
                for subagent in subagents {
                    subagent.is_running = false;
                }
                self.owed = Some(("unfinished", session));
            }
            Step::RestartWatch => {
                self.finish();
                self.watch = Watch::start();
            }
        }
        count("steps", &kind_of(&step));
        self.check();
    }

    pub fn finish(&self) {
        self.watch.outwait_every_rest();
        alerts::are_exactly(&self.watch, Vec::new());
    }

    fn open(&mut self, agent: Agent) {
        let script = Script::start();
        let pane = agent.open(&script.model, &["--yolo"]);
        let is_new = |view: &&Value| {
            self.truth
                .sessions
                .iter()
                .all(|session| view["key"] != session.key && view["id"] != session.id)
        };
        let view = within(PATIENCE, || {
            items(&self.watch.snapshot()["sessions"])
                .iter()
                .find(is_new)
                .cloned()
        });
        let view = view.unwrap_or_else(|| fault("the new session is not listed".into()));
        let pid = view["pid"].as_u64().unwrap() as u32;
        let id = text(&view["id"]).into();
        let key = text(&view["key"]).into();
        self.truth.sessions.push(Session {
            agent,
            pane,
            script,
            pid,
            id,
            key,
            is_running: true,
            ends: 0,
        });
    }

    fn prompt(&mut self, index: usize, order: Order) {
        self.prompts += 1;
        let session = &self.truth.sessions[index];
        let task = self.truth.tasks.len();
        let prompt = format!("Order {}.", self.prompts);
        let description = format!("Task {task}");
        let before = Run::all();
        let answer = match order {
            Order::Reply => None,
            Order::Fail => Some(refuses("No credit")),
            Order::Shell(command) => Some(session.agent.shell(&description, &command.text())),
            Order::OwnKind(command) if session.agent == Agent::Copilot => {
                Some(detached(&description, &command.text()))
            }
            Order::OwnKind(command) => Some(wrapped(
                "monitor",
                json!({"description": description, "command": command.text()}),
            )),
            Order::Subagent => Some(session.agent.subagent(&description, &subagent(task))),
        };
        session.script.expect(&prompt, answer);
        submit(&session.pane, &prompt);
        until("the model to answer", || session.script.has_answered());
        count("turns", &format!("{:?}", session.agent));
        let job = match order {
            Order::Shell(command) | Order::OwnKind(command) => {
                let run = eventually("its job", || Run::all().difference(&before).next().cloned());
                until("its part", || {
                    processes_of(&run).iter().any(job::is_part) == command.shape.has_a_part()
                });
                Some((run, command.shape))
            }
            Order::Subagent => None,
            Order::Reply | Order::Fail => {
                let kind = if matches!(order, Order::Fail) {
                    "failed"
                } else {
                    "done"
                };
                return self.owed = self
                    .truth
                    .running_tasks(index)
                    .is_empty()
                    .then_some((kind, index));
            }
        };
        let is_detached = session.agent == Agent::Copilot && matches!(order, Order::OwnKind(_));
        self.truth.tasks.push(Task {
            session: index,
            is_running: true,
            is_detached,
            job,
        });
    }

    /// `alert` is owed if that was the last of a running session's work.
    fn have_ended(&mut self, session: usize, tasks: &[usize], alert: Option<&'static str>) {
        for task in tasks {
            self.truth.tasks[*task].is_running = false;
        }
        self.truth.sessions[session].ends += tasks.len();
        if self.truth.sessions[session].is_running && self.truth.running_tasks(session).is_empty() {
            self.hear_every_end(session);
            self.owed = alert.map(|kind| (kind, session));
        }
    }

    /// Until the model has heard and answered, the rest after a Stop would also be the rest after
    /// other news.
    fn hear_every_end(&self, session: usize) {
        let Session {
            script,
            ends,
            is_running,
            key,
            ..
        } = &self.truth.sessions[session];
        let heard = within(PATIENCE * 3, || {
            (!is_running || script.ends_heard() >= *ends).then_some(())
        });
        assert!(
            heard.is_some(),
            "the model heard of {} ends, and not {ends}",
            script.ends_heard()
        );
        until("the end of that turn", || {
            let is_in_a_turn = |view: &Value| view["key"] == *key && view["turn_running"] == true;
            !items(&product::status()["sessions"])
                .iter()
                .any(is_in_a_turn)
        });
    }

    fn check(&mut self) {
        self.become_true("watch", || self.watch.snapshot());
        self.become_true("status", product::status);
        let owed = self
            .owed
            .take()
            .map(|(kind, session)| (kind, &self.truth.sessions[session]));
        let alert = owed.map(|(kind, session)| Alert {
            kind: kind.into(),
            session: session.key.clone(),
        });
        let given = alerts::are_exactly(&self.watch, Vec::from_iter(alert));
        if let Some(("done", session)) = owed
            && given[0]["text"] != session.script.last_reply()
        {
            fault(format!("its done came before the last reply: {}", given[0]));
        }
        for (index, task) in self.truth.tasks.iter().enumerate() {
            let Some((run, shape)) = &task.job else {
                continue;
            };
            let due = if task.is_running {
                1 + usize::from(shape.has_a_part())
            } else {
                0
            };
            if within(PATIENCE, || (processes_of(run).len() == due).then_some(())).is_none() {
                fault(format!(
                    "task {index} has {:?}, and not {due} processes",
                    processes_of(run)
                ));
            }
        }
        if self
            .truth
            .sessions
            .iter()
            .any(|session| session.is_running != Process::find(session.pid).is_some())
        {
            fault("an agent has gone that should run, or runs that should have gone".into());
        }
    }

    /// To an engine that starts after its agent has gone, a job that has changed its arguments is a
    /// mere leftover.
    fn name_of(&self, row: &Value) -> String {
        let is_it = |task: &Task| {
            let is_an_orphan =
                row["leftover"] == true && !self.truth.sessions[task.session].is_running;
            is_an_orphan
                && task
                    .job
                    .as_ref()
                    .is_some_and(|(run, _)| text(&row["command"]).contains(&run.token))
        };
        self.truth
            .tasks
            .iter()
            .position(is_it)
            .map_or(text(&row["description"]).into(), |task| {
                format!("Task {task}")
            })
    }

    fn become_true(&self, viewer: &str, look: impl Fn() -> Value) {
        let of_session = |(index, session): (usize, &Session)| {
            let rows: Vec<_> = self
                .truth
                .running_tasks(index)
                .iter()
                .map(|task| format!("Task {task}"))
                .collect();
            let state = match (session.is_running, rows.is_empty()) {
                (true, true) => "at rest",
                (true, false) => "background",
                (false, false) => "ended",
                (false, true) => return None,
            };
            Some((session.id.clone(), state.to_owned(), rows))
        };
        let of_view = |view: &Value| {
            let name = |row: &Value| {
                format!(
                    "{}{}",
                    self.name_of(row),
                    if row["kind"] == "subagent" || row["stoppable"] == true {
                        ""
                    } else {
                        " with no Stop"
                    }
                )
            };
            let state = if view["state"] == "idle" && view["at_rest"] == true {
                "at rest"
            } else {
                text(&view["state"])
            };
            let mut rows: Vec<_> = items(&view["tasks"]).iter().map(name).collect();
            rows.sort_by_key(|row| (row.len(), row.clone()));
            (text(&view["id"]).to_owned(), state.to_owned(), rows)
        };
        let mut due: Vec<_> = self
            .truth
            .sessions
            .iter()
            .enumerate()
            .filter_map(of_session)
            .collect();
        due.sort();
        let shown = || {
            let mut shown: Vec<_> = items(&look()["sessions"]).iter().map(of_view).collect();
            shown.sort();
            shown
        };
        // Copilot may keep the notice of a stopped shell back for a minute, and rests only after
        // that.
        if within(PATIENCE * 2, || (shown() == due).then_some(())).is_none() {
            fault(format!(
                "{viewer} shows {:?}, and not {due:?}: {}",
                shown(),
                look()["sessions"]
            ));
        }
        count("checks", "rows");
    }
}
