//! Plays a recording into a scratch config folder and a stand-in process table, on its own clock.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::time::{Duration, SystemTime};

use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use trueidle_agents::claude::StreamDecoder;
use trueidle_engine::{Observer, Places};
use trueidle_lifecycle::{Alert, Process, SessionKey, SessionView, Time};
use trueidle_system::{Details, Entry, ProcessId, ProcessTable};

#[derive(Clone, Debug, Deserialize)]
pub struct Recording {
    #[serde(skip)]
    pub name: String,
    /// The agent's folder in the home folder.
    #[serde(skip)]
    root: &'static str,
    /// Its process table names no pid domain, and says who holds a file instead of what a process holds.
    #[serde(skip)]
    pub is_like_windows: bool,
    pub epoch_ms: i64,
    pub end_ms: i64,
    pub expected: Value,
    #[serde(skip)]
    pub steps: Vec<(i64, Step)>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Append(String, Value),
    Write(String, Value),
    Process(Recorded),
    Exit(u32),
    Stream(Value),
    Stdin(Value),
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Recorded {
    pid: u32,
    parent: u32,
    session: u32,
    start: u64,
    arguments: Vec<String>,
    writes: Vec<String>,
    reads_nothing: bool,
    tags: BTreeMap<String, String>,
}

/// The sandbox hides the checkout, apart from this folder.
fn fixtures() -> &'static str {
    if crate::sandbox::is_inside() {
        "/tmp/fixtures"
    } else {
        concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures")
    }
}

fn names_in(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(Path::new(fixtures()).join(folder)).unwrap();
    let mut names: Vec<_> =
        entries.map(|entry| entry.unwrap().file_name().to_str().unwrap().replace(".jsonl", "")).collect();
    names.sort();
    names
}

impl Recording {
    /// All of Claude Code's recordings in the folders whose names begin with `prefix`.
    pub fn all(prefix: &str) -> Vec<Self> {
        let in_folder = |folder: String| {
            names_in(&format!("claude-code/{folder}")).into_iter().map(move |name| format!("{folder}/{name}"))
        };
        names_in("claude-code")
            .into_iter()
            .flat_map(in_folder)
            .filter(|name| name.starts_with(prefix))
            .map(|name| Self::load(&name))
            .collect()
    }

    pub fn all_of_codex() -> Vec<Self> {
        names_in("codex").iter().map(|name| Self::of_codex(name)).collect()
    }

    pub fn load(name: &str) -> Self {
        Self::read("claude-code", name, ".claude")
    }

    pub fn of_codex(name: &str) -> Self {
        Self::read("codex", name, ".codex")
    }

    fn read(agent: &str, name: &str, root: &'static str) -> Self {
        let text = fs::read_to_string(format!("{}/{agent}/{name}.jsonl", fixtures())).unwrap();
        let (header, steps) = text.split_once('\n').unwrap();
        let steps = steps.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        Self { name: name.into(), root, steps, ..serde_json::from_str(header).unwrap() }
    }

    pub fn without_stream(mut self) -> Self {
        self.steps.retain(|(_, step)| !matches!(step, Step::Stream(_) | Step::Stdin(_)));
        self
    }
}

#[derive(Clone, Default)]
pub struct RecordedTable {
    processes: Rc<RefCell<BTreeMap<u32, (Entry, Recorded)>>>,
    is_like_windows: bool,
}

impl ProcessTable for RecordedTable {
    fn list(&self) -> io::Result<Vec<Entry>> {
        Ok(self.processes.borrow().values().map(|(entry, _)| entry.clone()).collect())
    }

    fn find(&self, pid: u32) -> io::Result<Option<Entry>> {
        Ok(self.processes.borrow().get(&pid).map(|(entry, _)| entry.clone()))
    }

    fn details(&self, process: ProcessId, _: &[&str]) -> io::Result<Option<Details>> {
        Ok(self.processes.borrow().get(&process.pid).cloned().map(|(_, recorded)| Details {
            arguments: recorded.arguments,
            writes: if self.is_like_windows { Vec::new() } else { recorded.writes },
            reads_nothing: recorded.reads_nothing,
            tags: recorded.tags.into_iter().collect(),
        }))
    }

    fn holders(&self, file: &Path) -> Vec<ProcessId> {
        let holds = |(_, recorded): &&(Entry, Recorded)| {
            recorded.writes.iter().any(|path| Path::new(path).file_name() == file.file_name())
        };
        self.processes
            .borrow()
            .values()
            .filter(|_| self.is_like_windows)
            .filter(holds)
            .map(|(entry, _)| entry.id)
            .collect()
    }

    fn domain(&self) -> Option<String> {
        (!self.is_like_windows).then(|| "recording".into())
    }
}

pub struct Playback {
    pub observer: Observer<RecordedTable>,
    /// The view after each change, and each alert, by the recording's milliseconds.
    pub views: Vec<(i64, Vec<SessionView>)>,
    pub alerts: Vec<(i64, Alert)>,
    folder: TempDir,
    root: &'static str,
    table: RecordedTable,
    epoch_ms: i64,
    now_ms: i64,
    watched: Vec<PathBuf>,
    stream: Option<(SessionKey, StreamDecoder)>,
}

impl Playback {
    pub fn new(recording: &Recording) -> Self {
        let (folder, table) = (
            TempDir::new().unwrap(),
            RecordedTable { is_like_windows: recording.is_like_windows, ..RecordedTable::default() },
        );
        let start = Time::from_millis(recording.epoch_ms);
        let observer = Observer::start(Places::inside(folder.path()), table.clone(), start);
        let epoch_ms = recording.epoch_ms;
        let (views, alerts, watched) = Default::default();
        let mut playback = Self {
            observer,
            views,
            alerts,
            folder,
            root: recording.root,
            table,
            epoch_ms,
            now_ms: 0,
            watched,
            stream: None,
        };
        playback.settle();
        playback
    }

    /// Plays all of it, and lets the timers run out.
    pub fn of(recording: &Recording) -> Self {
        let mut playback = Self::new(recording);
        recording.steps.iter().for_each(|(at_ms, step)| playback.play(*at_ms, step));
        playback.run_until(recording.end_ms + 120_000);
        playback
    }

    pub fn now(&self) -> Time {
        Time::from_millis(self.epoch_ms + self.now_ms)
    }

    /// A second observer of the same files and processes, started at this moment.
    pub fn latecomer(&self) -> Observer<RecordedTable> {
        Observer::start(Places::inside(self.folder.path()), self.table.clone(), self.now())
    }

    pub fn run_until(&mut self, limit_ms: i64) {
        while let Some(due) = self.observer.next_deadline().map(|due| due.as_millis() - self.epoch_ms)
            && due <= limit_ms
        {
            self.now_ms = self.now_ms.max(due);
            self.settle();
        }
        self.now_ms = self.now_ms.max(limit_ms);
    }

    /// The machine sleeps until then, or its clock is set to then.
    pub fn jump_to(&mut self, at_ms: i64) {
        self.now_ms = at_ms;
        self.observer.clock_jumped(self.now());
        self.settle();
    }

    pub fn play(&mut self, at_ms: i64, step: &Step) {
        self.run_until(at_ms);
        let now = self.now();
        match step {
            Step::Append(path, row) => self.write(path, Some(format!("{row}\n")), true),
            Step::Write(path, Value::Null) => self.write(path, None, false),
            Step::Write(path, Value::String(torn)) => self.write(path, Some(torn.clone()), false),
            Step::Write(path, content) => self.write(path, Some(content.to_string()), false),
            Step::Process(recorded) => self.add_process(recorded),
            Step::Exit(pid) => {
                let (entry, _) = self.table.processes.borrow_mut().remove(pid).unwrap();
                let process = Process { pid: *pid, start: entry.id.start };
                if self.observer.processes().contains(&process) {
                    self.observer.process_exited(process, now);
                }
            }
            Step::Stream(frame) | Step::Stdin(frame) => {
                let Some((key, decoder)) = &mut self.stream else { return };
                let line = frame.to_string();
                let observations = match step {
                    Step::Stream(_) => decoder.decode(line.as_bytes(), Some(now)),
                    _ => decoder.decode_input(line.as_bytes(), now),
                };
                observations
                    .unwrap()
                    .into_iter()
                    .for_each(|observation| self.observer.observe(key, observation, now));
            }
        }
        self.settle();
    }

    fn add_process(&mut self, recorded: &Recorded) {
        let id = ProcessId { pid: recorded.pid, start: recorded.start };
        let started_at = self.table.find(id.pid).unwrap().map_or(self.wall_clock(), |known| known.started_at);
        let entry =
            Entry { id, parent: recorded.parent, session: recorded.session, name: String::new(), started_at };
        self.table.processes.borrow_mut().insert(id.pid, (entry, recorded.clone()));
        if recorded.arguments.is_empty() {
            self.stream = Some((Process { pid: id.pid, start: id.start }.into(), StreamDecoder::default()));
        }
    }

    fn wall_clock(&self) -> SystemTime {
        SystemTime::UNIX_EPOCH + Duration::from_millis(self.now().as_millis().unsigned_abs())
    }

    /// Reports only what a watch on the observer's folders would.
    fn write(&mut self, path: &str, content: Option<String>, append: bool) {
        let path = self.folder.path().canonicalize().unwrap().join(self.root).join(path);
        let changed = path.ancestors().find(|changed| changed.parent().unwrap().exists()).unwrap().to_owned();
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        if let Some(content) = content {
            let mut file = OpenOptions::new()
                .create(true)
                .write(true)
                .append(append)
                .truncate(!append)
                .open(&path)
                .unwrap();
            file.write_all(content.as_bytes()).unwrap();
            file.set_modified(self.wall_clock()).unwrap();
        } else {
            _ = fs::remove_file(&path);
        }
        if self.watched.iter().any(|folder| changed.parent() == Some(folder)) {
            self.observer.path_changed(&changed, self.now());
        }
    }

    fn watch_new_folders(&mut self) {
        while let Some(folders) = self.observer.folders() {
            let before = std::mem::replace(
                &mut self.watched,
                folders.into_iter().filter(|path| path.is_dir()).collect(),
            );
            for folder in self.watched.iter().filter(|folder| !before.contains(folder)) {
                self.observer.path_changed(folder, self.now());
            }
        }
    }

    fn settle(&mut self) {
        self.watch_new_folders();
        let alerts = self.observer.advance(self.now());
        self.watch_new_folders();
        self.alerts.extend(alerts.into_iter().map(|alert| (self.now_ms, alert)));
        let view = self.observer.snapshot(self.now()).sessions;
        if self.views.last().is_none_or(|(_, last)| *last != view) {
            self.views.push((self.now_ms, view));
        }
    }
}
