//! A running Mole, and an engine that follows it.

use std::fs::{self, OpenOptions};
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use trueidle_agents::host::{Driver, Host};
use trueidle_engine::{Engine, Places, Role, Update, now};
use trueidle_lifecycle::{Process, SessionKey, TaskRef};
use trueidle_system::{Entry, ProcessTable, SystemTable};
use trueidle_tests::eventually;
use trueidle_view::{Alert, SessionView, Snapshot};

use super::mole::{Hello, Row};

/// A shell plays the agent, and starts whatever it is told to.
pub struct Burrow {
    pub agent: Process,
    id: String,
    shell: Child,
}

fn await_process(pid: u32, name: &str) -> Process {
    let has_started = |entry: &Entry| entry.session == pid && entry.name == name;
    eventually("its own session", || {
        SystemTable.find(pid).unwrap().filter(has_started)
    })
    .id
}

impl Burrow {
    pub fn start(id: &str, shared: bool) -> Self {
        let shell = Command::new("setsid")
            .arg("sh")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let burrow = Self {
            agent: await_process(shell.id(), "sh"),
            id: id.into(),
            shell,
        };
        burrow.write(&[Row::Hello(Hello {
            id: id.into(),
            cwd: format!("/tmp/home/{id}"),
            shared,
        })]);
        burrow
    }

    pub fn kill(&mut self) {
        _ = self.shell.kill();
        _ = self.shell.wait();
    }

    /// Runs a line that prints a pid, and returns that.
    fn run(&mut self, line: &str) -> u32 {
        writeln!(
            self.shell.stdin.as_mut().unwrap(),
            "export MOLE_SESSION={}; {line}",
            self.id
        )
        .unwrap();
        let mut pid = String::new();
        BufReader::new(self.shell.stdout.as_mut().unwrap())
            .read_line(&mut pid)
            .unwrap();
        pid.trim().parse().unwrap()
    }

    pub fn key(&self) -> SessionKey {
        self.agent.into()
    }

    pub fn task(&self, job: &str) -> TaskRef {
        TaskRef {
            session: self.key(),
            task: job.into(),
        }
    }

    /// In one write.
    pub fn write(&self, rows: &[Row]) {
        fs::create_dir_all("/tmp/home/.mole").unwrap();
        let line = |row| serde_json::to_string(&(now().as_millis(), row)).unwrap() + "\n";
        let path = format!("/tmp/home/.mole/{}.log", self.key());
        let mut log = OpenOptions::new()
            .create(true)
            .append(true)
            .open(path)
            .unwrap();
        log.write_all(rows.iter().map(line).collect::<String>().as_bytes())
            .unwrap();
    }

    /// A whole turn that leaves a job running. Returns its leader.
    pub fn launch(&mut self, job: &str) -> Process {
        let command = format!("sleep 600; echo {job}");
        let called_at = now();
        let pid = self.run(&format!("setsid sh -c '{command}' >/dev/null & echo $!"));
        let leader = await_process(pid, "sh");
        let launched = Row::Launched {
            job: job.into(),
            command,
            called_at,
        };
        self.write(&[Row::Prompt, launched, Row::Reply("Digging.".into())]);
        leader
    }

    /// A whole turn whose command ends, and leaves a process behind. Returns its pid.
    pub fn leave_a_daemon(&mut self) -> u32 {
        let pid = self.run("echo $(setsid sleep 600 >/dev/null & echo $!)");
        await_process(pid, "sleep");
        self.write(&[Row::Prompt, Row::Reply("It runs by itself now.".into())]);
        pid
    }
}

impl Drop for Burrow {
    fn drop(&mut self) {
        self.kill();
    }
}

pub struct Running {
    pub engine: Engine,
    updates: Arc<Mutex<Vec<Update>>>,
}

fn runtime() -> tokio::runtime::Runtime {
    tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()
        .unwrap()
}

pub fn finish<T>(action: impl Future<Output = T>) -> T {
    runtime().block_on(async {
        tokio::time::timeout(Duration::from_secs(60), action)
            .await
            .unwrap()
    })
}

impl Running {
    /// Beside the real agents.
    pub fn with(driver: impl Driver + 'static) -> Self {
        let mut adapters = trueidle_agents::all();
        adapters.push(Box::new(Host::new(driver)));
        let updates = Arc::<Mutex<Vec<_>>>::default();
        let places = Places::from_environment().unwrap();
        let kept = updates.clone();
        let (engine, task) = Engine::start(adapters, places, Role::ThisMachine, move |update| {
            kept.lock().unwrap().push(update)
        });
        std::thread::spawn(move || runtime().block_on(task));
        let running = Self { engine, updates };
        eventually("the first snapshot", || running.snapshots().pop());
        running
    }

    pub fn snapshots(&self) -> Vec<Snapshot> {
        let snapshot = |update: &Update| {
            if let Update::Snapshot(snapshot) = update {
                Some(Snapshot::clone(snapshot))
            } else {
                None
            }
        };
        self.updates
            .lock()
            .unwrap()
            .iter()
            .filter_map(snapshot)
            .collect()
    }

    pub fn alerts(&self) -> Vec<Alert> {
        let alert = |update: &Update| {
            if let Update::Alert(alert) = update {
                Some(alert.clone())
            } else {
                None
            }
        };
        self.updates
            .lock()
            .unwrap()
            .iter()
            .filter_map(alert)
            .collect()
    }

    #[track_caller]
    pub fn await_session(
        &self,
        key: &SessionKey,
        test: impl Fn(&SessionView) -> bool,
    ) -> SessionView {
        eventually("the session", || {
            self.snapshots()
                .pop()?
                .sessions
                .into_iter()
                .find(|session| session.key == *key && test(session))
        })
    }
}
