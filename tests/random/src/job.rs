//! The commands that tasks run, and which processes are whose. `programs/job.sh` is the other half.

use std::collections::BTreeSet;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::{fmt, iter};

use rustix::process::Signal;
use trueidle_harness::agent::PROJECT;
use trueidle_harness::processes::Process;
use trueidle_harness::{eventually, until};

use crate::step::kind_of;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shape {
    Plain,
    /// Ends as soon as it has begun.
    Brief,
    Piped,
    /// Takes the place of the agent's shell.
    Exec,
    /// Has a child that ignores SIGTERM.
    Stubborn,
    /// Has a child in a process session of its own.
    Setsid,
    /// Leaves a process that no longer descends from it, in its own process session.
    DoubleFork,
    /// Leaves a process that has left both.
    Daemon,
    /// A daemon that keeps the task's output open.
    DaemonWithOutput,
    Tmux,
}

impl Shape {
    /// Those that run until they are told to end, and leave the task's output alone.
    pub const LASTING: [Self; 8] = [
        Self::Plain,
        Self::Piped,
        Self::Exec,
        Self::Stubborn,
        Self::Setsid,
        Self::DoubleFork,
        Self::Daemon,
        Self::Tmux,
    ];
}

#[derive(Clone, Copy, PartialEq)]
pub struct Command {
    pub name: usize,
    pub shape: Shape,
}

impl Command {
    /// The part of it that is in the arguments of whatever runs it.
    pub fn program(self) -> String {
        format!(
            "./job work{} {}",
            self.name,
            kind_of(&self.shape).to_lowercase()
        )
    }

    pub fn text(self) -> String {
        match self.shape {
            Shape::Piped => format!("{} | cat", self.program()),
            Shape::Exec => format!("exec {}", self.program()),
            _ => self.program(),
        }
    }
}

impl fmt::Debug for Command {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "`{}`", self.text())
    }
}

pub fn folder() -> PathBuf {
    Path::new(PROJECT).join("jobs")
}

pub fn install() {
    fs::create_dir_all(folder()).unwrap();
    for (name, text) in [
        ("job", include_str!("../programs/job.sh")),
        ("depot", include_str!("../programs/depot.sh")),
    ] {
        let file = OpenOptions::new()
            .write(true)
            .create_new(true)
            .mode(0o755)
            .open(Path::new(PROJECT).join(name));
        file.unwrap().write_all(text.as_bytes()).unwrap();
    }
}

/// Whether it is the child that a command of some shapes has, and no daemon.
pub fn is_part(process: &Process) -> bool {
    process.command.ends_with("-part infinity")
}

pub fn await_end(processes: &[Process]) {
    until(&format!("the end of {processes:#?}"), || {
        !processes.iter().any(Process::is_running)
    });
}

pub fn kill_all(processes: &[Process]) {
    let pids = processes
        .iter()
        .filter_map(|process| rustix::process::Pid::from_raw(process.pid.cast_signed()));
    // A process may have gone with another.
    for pid in pids {
        _ = rustix::process::kill_process(pid, Signal::KILL);
    }
    await_end(processes);
}

/// Opened for reading too, so that it cannot block if the reader has gone.
pub fn write_to_pipe(pipe: &Path, line: &str) {
    let mut pipe = OpenOptions::new()
        .read(true)
        .write(true)
        .open(pipe)
        .unwrap();
    pipe.write_all(format!("{line}\n").as_bytes()).unwrap();
}

/// One run of a command. Its token tells it from its twins.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Run {
    pub token: String,
}

impl Run {
    /// The runs that have started all their processes.
    pub fn all() -> BTreeSet<Self> {
        let folders = fs::read_dir(folder()).unwrap().flatten();
        let runs = folders.map(|folder| Self {
            token: folder.file_name().into_string().unwrap(),
        });
        runs.filter(|run| run.codex_call().is_some()).collect()
    }

    pub fn is_of(&self, command: Command) -> bool {
        self.token.starts_with(&format!("work{}.", command.name))
    }

    pub fn tell(&self, order: &str) {
        write_to_pipe(&folder().join(&self.token).join("orders"), order);
    }

    /// Empty if Codex did not start it.
    pub fn codex_call(&self) -> Option<String> {
        let ready = fs::read_to_string(folder().join(&self.token).join("ready")).ok()?;
        ready.strip_suffix('\n').map(str::to_owned)
    }

    /// The file in which Claude Code keeps its output.
    pub fn output(&self) -> Option<PathBuf> {
        let inside = |folder: PathBuf| {
            fs::read_dir(folder)
                .into_iter()
                .flatten()
                .flatten()
                .map(|entry| entry.path())
        };
        let mut files = inside("/tmp/claude-0".into())
            .flat_map(inside)
            .flat_map(|folder| inside(folder.join("tasks")));
        // A subagent's is a link to its transcript.
        files.find(|file| {
            !file.is_symlink()
                && fs::read_to_string(file).is_ok_and(|text| text.contains(&self.token))
        })
    }

    pub fn claude_task(&self) -> Option<String> {
        Some(self.output()?.file_stem()?.to_str()?.to_owned())
    }

    pub fn daemon_name(&self) -> String {
        format!("{}-daemon", self.token)
    }

    /// The process table, once the run's children are in it under their own names.
    fn table(&self, shape: Shape) -> Vec<Process> {
        let (sleepers, sleeper) = match shape {
            Shape::Brief | Shape::Plain | Shape::Piped | Shape::Exec => (0, String::new()),
            Shape::Stubborn | Shape::Setsid | Shape::DoubleFork => {
                (1, format!("{}-part infinity", self.token))
            }
            Shape::Daemon | Shape::DaemonWithOutput | Shape::Tmux => {
                (1, format!("{} infinity", self.daemon_name()))
            }
        };
        eventually("a job's children", || {
            Some(Process::all()).filter(|table| {
                table
                    .iter()
                    .filter(|process| process.command == sleeper)
                    .count()
                    >= sleepers
            })
        })
    }

    /// The processes that have the run's token in their arguments: its own, and then its daemon's.
    pub fn marked_processes(&self, shape: Shape) -> (Vec<Process>, Vec<Process>) {
        let table = self.table(shape).into_iter();
        table
            .filter(|process| process.command.contains(&self.token))
            .partition(|process| !process.command.contains(&self.daemon_name()))
    }

    /// The run's own processes with the leader first, and then its daemon's. `starter` is the
    /// leader's parent.
    pub fn processes(&self, shape: Shape, starter: u32) -> (Vec<Process>, Vec<Process>) {
        if shape == Shape::Brief {
            return Default::default();
        }
        let table = self.table(shape);
        let ancestry = |process| {
            iter::successors(Some(process), |child: &&Process| {
                table.iter().find(|process| process.pid == child.parent)
            })
        };
        let main = table
            .iter()
            .find(|process| process.command.ends_with(&format!(" {}", self.token)));
        let leader = main.and_then(|main| ancestry(main).find(|process| process.parent == starter));
        let leader = leader
            .unwrap_or_else(|| panic!("{} does not run under {starter}: {table:#?}", self.token));
        let is_daemon = |process: &&Process| process.command.contains(&self.daemon_name());
        let is_own = |process| {
            ancestry(process).any(|ancestor| {
                ancestor.pid == leader.pid || ancestor.command.contains(&self.token)
            })
        };
        let others = table
            .iter()
            .filter(|process| process.pid != leader.pid && is_own(process) && !is_daemon(process));
        (
            iter::once(leader).chain(others).cloned().collect(),
            table.iter().filter(is_daemon).cloned().collect(),
        )
    }
}
