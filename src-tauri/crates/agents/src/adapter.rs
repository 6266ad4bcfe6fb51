//! The boundary between the engine and one agent. The engine tells each [`Adapter`] what changed, and
//! lends it the [`World`] to report to.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::task::Waker;

use trueidle_lifecycle::{
    Agent, Lifecycle, Observation, Process, Profile, Reach, Session, SessionId, SessionKey, Task, Time,
};
use trueidle_system::ProcessTable;

use crate::command_line::Resuming;
use crate::plan::{Plan, Refusal, Target};
use crate::processes::Processes;
use crate::reader::{Problem, Reading, Sink};
use crate::recap::{Errand, Later, Recap};
use crate::{BadLine, Clues, Format, Unknowns};

/// It runs on the task that owns the state, so none of its methods may wait for another program.
pub trait Adapter: Send {
    fn about(&self) -> About;

    fn changed(&mut self, change: Change, world: &mut dyn World);

    /// The folders whose entries must be watched. It is asked after [`Change::Roots`],
    /// [`Change::Forgotten`], [`World::found`] and [`World::renew_watches`].
    fn folders(&self) -> Vec<PathBuf>;

    fn health(&self) -> Health;

    /// Proposes what a Stop, an Interrupt or a Reset should end. It must signal nothing itself.
    fn plan(&self, target: Target, processes: &Processes) -> Result<Plan, Refusal>;

    /// The command line that picks a conversation up again.
    fn resume(&self, id: &SessionId) -> Vec<String>;

    /// How to read the command line that it was started with. Without that, a conversation is never resumed for the person.
    fn resuming(&self) -> Option<&'static Resuming> {
        None
    }

    /// The person's settings, as JSON, whenever they have been read. Its own are in a table of its own.
    fn configure(&mut self, _settings: &serde_json::Value) {}

    /// Called after each batch of changes, before the timers run. The place for probes.
    fn advance(&mut self, _world: &mut dyn World) {}

    /// When [`Self::advance`] must be called although nothing has changed.
    fn next_deadline(&self) -> Option<Time> {
        None
    }

    /// It has asked its agent something, and will have the answer or give up in a moment.
    fn awaits_answer(&self) -> bool {
        false
    }

    /// More processes whose exits it must hear of. Agents and tasks' leaders are watched already.
    fn awaited_exits(&self) -> Vec<Process> {
        Vec::new()
    }

    /// Its processes that wait for other people's work, with or without a session. They are never signalled.
    fn servers(&self, _table: &dyn ProcessTable) -> Vec<u32> {
        Vec::new()
    }

    /// Whether it has this session's files, and so can go on without the session's stream.
    fn follows(&self, _key: &SessionKey) -> bool {
        false
    }

    /// The process whose helper can stop this task, if that is not the session's own.
    fn runner(&self, _session: &Session, _task: &Task) -> Option<Process> {
        None
    }

    fn version(&self, _key: &SessionKey) -> Option<String> {
        None
    }

    /// The process in whose terminal the person sees a server's session, if that is certain.
    fn client(&self, _session: &Session, _table: &dyn ProcessTable) -> Option<Process> {
        None
    }

    fn output(&self, _session: &Session, _task: &Task) -> Option<Output> {
        None
    }

    /// For output that is in no file. Asking starts the listening, which ends soon after the last time that
    /// anyone asks. It returns what follows `offset`.
    fn live_output(&self, _session: &Session, _task: &Task, _offset: u64) -> Option<LiveOutput> {
        None
    }

    /// What the session has done since that time.
    fn recap(&self, _session: &Session, _since: Time) -> Option<Later<Recap>> {
        None
    }

    /// The saved files of the conversations that a session has had, which [`Formats::replay`] can play.
    fn records(&self, _key: &SessionKey) -> Vec<PathBuf> {
        Vec::new()
    }

    fn errand(&self, _session: &Session, _subagent: &Task) -> Option<Later<Errand>> {
        None
    }

    fn plugin(&self) -> Option<&dyn Plugin> {
        None
    }

    fn formats(&self) -> Option<&dyn Formats> {
        None
    }
}

#[derive(Clone, Copy, Debug)]
pub struct About {
    pub agent: Agent,
    pub profile: Profile,
    /// The command that starts it.
    pub program: &'static str,
    /// The usual name of its root in the home folder. One in `.config` follows `XDG_CONFIG_HOME` too.
    pub root_name: &'static str,
    /// Which other names in the home folder are roots too.
    pub is_root_name: fn(&str) -> bool,
    /// The environment variable that names a root.
    pub root_variable: &'static str,
    /// Whether a folder from the settings is plainly its root, so that other agents should pass it over.
    pub owns_root: fn(&Path) -> bool,
    /// The variable that tells a command which session runs it.
    pub session_tag: Option<&'static str>,
}

impl About {
    /// Its agent's name in the JSON.
    pub fn id(&self) -> String {
        serde_json::json!(self.agent).as_str().unwrap_or_default().to_owned()
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Change<'a> {
    /// Its roots as they are now. Anything in them may have changed.
    Roots(&'a BTreeSet<PathBuf>),
    /// An entry of any watched folder, or a folder that has just come under watch.
    Path(&'a Path),
    /// The session's files may hold more than has been read.
    Unread(&'a SessionKey),
    /// A task has started, ended or been described.
    TasksChanged(&'a SessionKey),
    /// One of the session's tasks has lost a process.
    TaskExited(&'a SessionKey),
    /// The last chance to read the session's files, with no budget. The engine then ends the session.
    AgentExited(&'a SessionKey),
    /// Any watched process, as one of [`Adapter::awaited_exits`].
    Exit(Process),
    /// The reducer has dropped the session.
    Forgotten(&'a SessionKey),
}

/// What the engine lends to an adapter.
pub trait World {
    fn now(&self) -> Time;

    /// This is the engine's first look, before it serves anyone.
    fn is_starting(&self) -> bool;

    fn table(&self) -> &dyn ProcessTable;

    fn lifecycle(&self) -> &Lifecycle;

    /// A private folder for what this agent's plugin tells its adapter. It is there once the plugin is installed.
    fn notes_folder(&self, about: &About) -> PathBuf;

    /// Takes in a new session. `introduce` identifies it and reads its files. If it `began` before we
    /// could have seen it, all of that is its past, which does not alert.
    fn found(&mut self, key: &SessionKey, began: Time, introduce: &mut dyn FnMut(&mut Sink));

    /// The one way to the reducer.
    fn sink<'a>(&'a mut self, key: &'a SessionKey) -> Sink<'a>;

    fn reading(&self, key: &SessionKey) -> Reading;

    /// Moves one session's work to the process that took it over.
    fn hand_over(&mut self, from: &SessionKey, to: &SessionKey);

    /// [`Adapter::folders`] has changed.
    fn renew_watches(&mut self);

    /// Lets a thread of the adapter's have [`Adapter::advance`] called. `None` if nobody would wait for that.
    fn waker(&self) -> Option<Waker> {
        None
    }

    /// The processes that sessions share, and the other adapters' [`Adapter::servers`].
    fn servers(&self) -> BTreeSet<u32>;

    /// The processes of all live sessions, and [`Self::servers`].
    fn agents(&self) -> BTreeSet<u32> {
        live_agents(self.lifecycle()).map(|(pid, _)| pid).chain(self.servers()).collect()
    }
}

/// The live sessions on this machine, each with its pid.
pub fn live_agents(lifecycle: &Lifecycle) -> impl Iterator<Item = (u32, &Session)> {
    lifecycle.sessions().filter_map(|session| Some((live_agent(session)?.pid, session)))
}

pub fn live_agent(session: &Session) -> Option<Process> {
    match session.identity().reach {
        Reach::Local(agent) if !session.has_exited() => Some(agent),
        _ => None,
    }
}

#[derive(Debug, Default)]
pub struct Health {
    pub problems: Vec<Problem>,
    pub unknowns: Unknowns,
}

/// How much of the end of a failed task's output is kept.
pub const KEPT_OUTPUT_BYTES: usize = 4 << 10;

/// Where a task's output is said to be.
#[derive(Clone, Debug)]
pub struct Output {
    pub path: PathBuf,
    /// Whose output a path is by its name. A record could name any file, so only the task's own is read.
    pub task_of: fn(&str) -> Option<&str>,
    /// The agent's name for the task in that path, if it is not the task's id.
    pub alias: Option<String>,
}

/// What a task has printed while someone listened.
#[derive(Clone, Debug, Default)]
pub struct LiveOutput {
    pub bytes: Vec<u8>,
    /// Of all that was heard, which is where the next piece begins.
    pub size: u64,
    pub printed_at: Option<Time>,
    /// A sentence on what is missing from it.
    pub note: String,
}

/// What `trueidle hooks` adds to each of an agent's roots.
pub trait Plugin {
    /// Its folder, or its one file.
    fn folder(&self, root: &Path) -> PathBuf;

    /// What is at [`Self::folder`] was written by a release of TrueIdle.
    fn is_installed(&self, root: &Path) -> bool;

    /// It is as this version would install it, and the `trueidle` that it names is still there.
    fn is_current(&self, root: &Path) -> bool;

    /// Each file's path and content, in the order in which an open session may safely see them change.
    /// `program` is the path of the `trueidle` command, and `notes` the folder of [`World::notes_folder`].
    fn files(&self, root: &Path, program: &str, notes: &str) -> Vec<(PathBuf, String)>;

    /// Whether a folder that nobody has named as this agent's is one that the agent has used.
    fn is_its_root(&self, root: &Path) -> bool;

    /// Removes what the plugin has written in the agent's folder while it ran.
    fn remove_data(&self, _root: &Path) {}

    /// It writes in [`World::notes_folder`].
    fn takes_notes(&self) -> bool {
        true
    }

    /// Takes the replies out of the notes that were written before that time.
    fn forget_replies(&self, _notes: &Path, _before: Time) -> io::Result<()> {
        Ok(())
    }

    /// Its agent's sessions cannot be found without it.
    fn is_needed(&self) -> bool {
        false
    }

    /// Runs in `trueidle note`, for a hook that cannot write its own notes.
    fn take_note(&self, _input: &[u8], _notes: &Path, _table: &dyn ProcessTable) -> io::Result<()> {
        Ok(())
    }
}

/// What `replay`, `follow` and `wrap` need, since they are handed a file or a stream.
pub trait Formats {
    /// The clues have a format only if the line is surely this agent's.
    fn clues(&self, line: &[u8]) -> Clues;

    /// Gives `play` what each line of a saved file says, in the order of time. Returns the problems met.
    fn replay(&self, file: Saved, play: &mut dyn FnMut(Vec<Observation>)) -> io::Result<Vec<Problem>>;

    /// The saved files of the headless runs in a root that were written after `since`. No older file is opened.
    fn headless_runs(&self, _root: &Path, _since: Time) -> Vec<PathBuf> {
        Vec::new()
    }

    /// `None` for an agent whose stream is not known. Frames that carry no time are dated `start`.
    fn stream_decoder(&self, _start: Time) -> Option<Box<dyn Decoder>> {
        None
    }

    /// The process on this machine that a live stream comes from.
    fn stream_source(
        &self,
        _stream: Stream,
        _roots: &BTreeSet<PathBuf>,
        _table: &dyn ProcessTable,
    ) -> Option<StreamSource> {
        None
    }
}

pub struct Saved<'a> {
    pub format: Format,
    /// It may be a pipe, so `path` serves only to find the files beside it.
    pub input: &'a mut dyn Read,
    pub path: &'a Path,
    pub start: Time,
}

pub trait Decoder: Debug + Send {
    /// `now` is for a live stream. A saved one goes by its own times.
    fn output(&mut self, line: &[u8], now: Option<Time>) -> Result<Vec<Observation>, BadLine>;

    /// A line that the host sends to the agent.
    fn input(&mut self, _line: &[u8], _now: Time) -> Result<Vec<Observation>, BadLine> {
        Ok(Vec::new())
    }
}

/// What is known of a live stream.
#[derive(Clone, Copy, Debug)]
pub enum Stream<'a> {
    /// It is the output of this process, which may be a launcher with the agent below it.
    OfChild(u32),
    OfSession(&'a SessionId),
}

#[derive(Clone, Copy, Debug)]
pub struct StreamSource {
    pub process: Process,
    /// Every engine follows its files, which say more than the stream does.
    pub files_say_more: bool,
}
