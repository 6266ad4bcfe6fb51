//! Where Copilot keeps things under its home folder, and what its small files hold.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::Deserialize;
use trueidle_lifecycle::{SessionId, Time};

use crate::files::is_an_id;

pub const SESSIONS: &str = "session-state";
pub const LOGS: &str = "logs";
pub const OPEN_SESSIONS: &str = "open-sessions-state.json";
// In a session's folder:
pub const EVENTS: &str = "events.jsonl";
pub const WORKSPACE: &str = "workspace.yaml";
pub const LEASES: &str = "detached-shells";

pub fn folder_of(root: &Path, id: &str) -> Option<PathBuf> {
    is_an_id(id).then(|| root.join(SESSIONS).join(id))
}

fn name_of(path: &Path) -> &str {
    path.file_name()
        .and_then(|name| name.to_str())
        .unwrap_or_default()
}

pub fn id_of(folder: &Path) -> SessionId {
    name_of(folder).into()
}

/// `inuse.<pid>.hold`, which a process keeps locked from its first input to a session until it lets
/// go of that.
pub fn is_a_hold(path: &Path) -> bool {
    name_of(path).starts_with("inuse.") && name_of(path).ends_with(".hold")
}

pub fn hold_of(folder: &Path, pid: u32) -> PathBuf {
    folder.join(format!("inuse.{pid}.hold"))
}

pub fn is_a_lease(path: &Path) -> bool {
    name_of(path).ends_with(".lease.json")
}

/// A log's name holds the time at which its process began, in milliseconds.
pub fn start_of_log(path: &Path) -> Option<Time> {
    let (millis, _pid) = name_of(path).strip_prefix("process-")?.split_once('-')?;
    Some(Time::from_millis(millis.parse().ok()?))
}

/// `process-<milliseconds>-<pid>.log`.
pub fn pid_of_log(path: &Path) -> Option<u32> {
    name_of(path)
        .strip_prefix("process-")?
        .strip_suffix(".log")?
        .rsplit('-')
        .next()?
        .parse()
        .ok()
}

/// `copilot-detached-<shell>-<hex>.log`.
pub fn shell_of_output(path: &str) -> Option<&str> {
    Some(
        name_of(path.as_ref())
            .strip_prefix("copilot-detached-")?
            .strip_suffix(".log")?
            .rsplit_once('-')?
            .0,
    )
}

/// What a line of a process's log says of a session.
#[derive(Debug, PartialEq)]
pub enum Logged {
    Shown(SessionId, Time),
    Hidden,
    Loaded(SessionId),
}

pub fn logged(line: &[u8]) -> Option<Logged> {
    let (time, words) = str::from_utf8(line).ok()?.split_once(" [INFO] ")?;
    let (what, rest) = words.split_once(": ")?;
    let id = rest
        .split_whitespace()
        .next()
        .filter(|id| is_an_id(id))?
        .into();
    match what {
        "Registering foreground session" => Some(Logged::Shown(id, time.parse().ok()?)),
        "Unregistering foreground session" => Some(Logged::Hidden),
        "Workspace initialized" => Some(Logged::Loaded(id)),
        _ => None,
    }
}

#[derive(Debug, Default, Deserialize)]
pub struct Workspace {
    pub cwd: Option<String>,
    pub name: Option<String>,
    pub created_at: Option<Time>,
}

/// An entry stays behind after an exit, so it proves no session.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OpenSession {
    /// A turn, a subagent or an attached shell runs, or a notice is kept back.
    pub working: bool,
    pub refreshed_at: Time,
}

pub type OpenSessions = BTreeMap<SessionId, OpenSession>;

/// Of a detached shell.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Lease {
    pub shell_id: String,
    pub log_path: String,
    pub owner: Holder,
    pub supervisor: Holder,
    pub created_unix_ms: i64,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Holder {
    pub pid: u32,
    pub start_ticks: Option<u64>,
}

/// Nobody sits in front of a process with these arguments.
pub fn is_headless(arguments: &[String]) -> bool {
    let flag = |word: &String| word.split('=').next().unwrap_or_default().to_owned();
    arguments
        .iter()
        .any(|word| ["-p", "--prompt", "--acp", "--server", "--headless"].contains(&&*flag(word)))
}

/// The watchdog of a detached shell outlives it by up to five seconds.
pub fn is_a_watchdog(arguments: &[String]) -> bool {
    arguments
        .iter()
        .any(|word| word == "copilot-detached-supervisor")
        || arguments == ["sleep", "5"]
}
