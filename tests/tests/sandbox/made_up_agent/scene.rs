//! A running Mole, and an engine that follows it.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use trueidle_agents::adapter::Adapter;
use trueidle_agents::processes::process_of;
use trueidle_engine::{Engine, Places, Role, Update, now};
use trueidle_lifecycle::{Alert, Process, SessionKey, SessionView, Snapshot, TaskRef};
use trueidle_system::{ProcessTable, SystemTable};
use trueidle_tests::eventually;

use super::mole::Row;

pub struct Burrow {
    pub agent: Process,
    children: Vec<Child>,
}

fn sleeper(children: &mut Vec<Child>) -> Process {
    children.push(Command::new("setsid").args(["sleep", "600"]).spawn().unwrap());
    let pid = children.last().unwrap().id();
    process_of(
        eventually("its own session", || SystemTable.find(pid).unwrap().filter(|it| it.session == pid)).id,
    )
}

impl Burrow {
    pub fn start(id: &str, shared: bool) -> Self {
        let mut children = Vec::new();
        let burrow = Self { agent: sleeper(&mut children), children };
        burrow.write(&[Row::Hello {
            id: id.into(),
            cwd: format!("/tmp/home/{id}"),
            agent: burrow.agent,
            shared,
        }]);
        burrow
    }

    pub fn key(&self) -> SessionKey {
        self.agent.into()
    }

    pub fn task(&self, job: &str) -> TaskRef {
        TaskRef { session: self.key(), task: job.into() }
    }

    /// In one write.
    pub fn write(&self, rows: &[Row]) {
        fs::create_dir_all("/tmp/home/.mole").unwrap();
        let line = |row| serde_json::to_string(&(now().as_millis(), row)).unwrap() + "\n";
        let path = format!("/tmp/home/.mole/{}.log", self.key());
        let mut log = OpenOptions::new().create(true).append(true).open(path).unwrap();
        log.write_all(rows.iter().map(line).collect::<String>().as_bytes()).unwrap();
    }

    /// A whole turn that leaves a job running. Returns its leader.
    pub fn launch(&mut self, job: &str) -> Process {
        let leader = sleeper(&mut self.children);
        let launched = Row::Launched { job: job.into(), command: "dig".into(), leader };
        self.write(&[Row::Prompt, launched, Row::Reply("Digging.".into())]);
        leader
    }
}

impl Drop for Burrow {
    fn drop(&mut self) {
        for child in &mut self.children {
            _ = child.kill();
            _ = child.wait();
        }
    }
}

pub struct Running {
    pub engine: Engine,
    updates: Arc<Mutex<Vec<Update>>>,
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

pub fn finish<T>(action: impl Future<Output = T>) -> T {
    runtime().block_on(async { tokio::time::timeout(Duration::from_secs(60), action).await.unwrap() })
}

impl Running {
    /// Beside the real agents, but for the one whose `Agent` value it borrows.
    pub fn with(adapter: impl Adapter + 'static) -> Self {
        let mut adapters = trueidle_agents::all();
        adapters.retain(|real| real.about().agent != adapter.about().agent);
        adapters.push(Box::new(adapter));
        let updates = Arc::<Mutex<Vec<_>>>::default();
        let (places, kept) = (Places::from_environment().unwrap(), updates.clone());
        let (engine, task) =
            Engine::start(adapters, places, Role::ThisMachine, move |it| kept.lock().unwrap().push(it));
        std::thread::spawn(move || runtime().block_on(task));
        let running = Self { engine, updates };
        eventually("the first snapshot", || running.snapshots().pop());
        running
    }

    pub fn snapshots(&self) -> Vec<Snapshot> {
        let snapshot =
            |update: &Update| if let Update::Snapshot(it) = update { Some(it.clone()) } else { None };
        self.updates.lock().unwrap().iter().filter_map(snapshot).collect()
    }

    pub fn alerts(&self) -> Vec<Alert> {
        let alert = |update: &Update| if let Update::Alert(it) = update { Some(it.clone()) } else { None };
        self.updates.lock().unwrap().iter().filter_map(alert).collect()
    }

    #[track_caller]
    pub fn await_session(&self, key: &SessionKey, test: impl Fn(&SessionView) -> bool) -> SessionView {
        eventually("the session", || {
            self.snapshots().pop()?.sessions.into_iter().find(|session| session.key == *key && test(session))
        })
    }
}
