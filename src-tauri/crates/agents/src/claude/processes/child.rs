//! What one of Claude Code's child processes shows about itself. Hooks and the agent's helpers are
//! its children too.

use std::io;

use trueidle_lifecycle::{Process, SessionId, Time};
use trueidle_system::{Details, Entry, ProcessTable};

use crate::claude::layout::{conversation_of_output, task_of_output};
use crate::json::kept_command;
use crate::processes::{Processes, value_of};

pub const AGENT_PID_TAG: &str = "CLAUDE_PID";
pub const SESSION_TAG: &str = "CLAUDE_CODE_SESSION_ID";
/// Hooks have it, and tools do not.
pub const HOOK_TAG: &str = "CLAUDE_PROJECT_DIR";
/// The only variables that are read from a process's environment, which also holds API keys.
pub const TAGS: [&str; 3] = [AGENT_PID_TAG, SESSION_TAG, HOOK_TAG];

const WRAPPERS_END: &str = " && pwd -P";
/// On Windows the `eval` is in a brace group, and so is what follows it.
const BETWEEN_GROUPS: &str = "; } && { ";
/// A process that the agent has started.
#[derive(Clone, Debug)]
pub struct Child {
    pub process: Process,
    pub started_at: Time,
    pub leads_session: bool,
    pub arguments: Vec<String>,
    /// The files that it has open for writing.
    pub writes: Vec<String>,
    /// The process's standard input is the null device, as a tool's is. A hook's carries the hook's
    /// input.
    pub reads_nothing: bool,
    pub tags: Vec<(String, String)>,
}

impl Child {
    pub fn tag(&self, name: &str) -> Option<&str> {
        value_of(name, &self.tags)
    }

    /// The tasks whose output files it writes.
    pub fn outputs(&self) -> impl Iterator<Item = &str> {
        self.writes.iter().filter_map(|path| task_of_output(path))
    }

    /// The conversation in which it was started.
    pub fn conversation(&self) -> Option<&str> {
        self.tag(SESSION_TAG).or_else(|| {
            self.writes
                .iter()
                .find_map(|path| conversation_of_output(path))
        })
    }

    pub fn wrapped_command(&self) -> Option<String> {
        wrapped_command(&self.arguments).map(|command| kept_command(&command))
    }

    /// Whether the process runs a tool's command, in the foreground or the background.
    pub fn is_tool(&self) -> bool {
        self.leads_session && (self.outputs().next().is_some() || self.wrapped_command().is_some())
    }

    /// Whether the process runs the program that `command` replaces its shell with.
    pub fn has_replaced_the_shell_of(&self, command: &str) -> bool {
        let words: Vec<_> = command
            .split(|c: char| c.is_whitespace() || ";&|()'\"".contains(c))
            .filter(|word| !word.is_empty())
            .collect();
        let mut programs = words
            .windows(2)
            .filter(|pair| pair[0] == "exec")
            .filter_map(|pair| pair[1].rsplit('/').next());
        // The second is the script, if the first is its interpreter.
        programs.any(|program| {
            self.arguments
                .iter()
                .take(2)
                .any(|word| word.contains(program))
        })
    }
}

/// The command that the agent's wrapper script runs:
/// `… && eval 'COMMAND' < /dev/null && pwd -P >| FILE`. The Bash sandbox quotes that script once
/// for each of its stages, each time as the last word.
pub fn wrapped_command(arguments: &[String]) -> Option<String> {
    const MOST_STAGES: usize = 8;
    let unquote = |script: &String| {
        shlex::split(script)
            .filter(|_| script.contains(WRAPPERS_END))?
            .pop()
    };
    let scripts = std::iter::successors(arguments.last().cloned(), unquote);
    scripts
        .take(MOST_STAGES)
        .find_map(|script| command_in(&script))
}

fn command_in(script: &str) -> Option<String> {
    let before = |end| {
        let words = shlex::split(script.rsplit_once(end)?.0)?;
        match words
            .strip_suffix(&["<".to_owned(), "/dev/null".to_owned()])
            .unwrap_or(&words)
        {
            [.., eval, command] if eval == "eval" => Some(command.clone()),
            _ => None,
        }
    };
    before(WRAPPERS_END)
        .or_else(|| before(BETWEEN_GROUPS).filter(|_| script.contains(WRAPPERS_END)))
}

/// PowerShell runs under `cmd.exe /c "… > "FILE" 2>&1"`, whose quotes no splitter keeps.
pub fn output_named_in(arguments: &[String]) -> Option<String> {
    let line = arguments
        .first()
        .filter(|program| program.to_lowercase().ends_with("cmd.exe"))
        .map(|_| arguments.join(" "))?;
    let (_, file) = line.strip_suffix(" 2>&1")?.rsplit_once(" > ")?;
    task_of_output(file).map(|_| file.to_owned())
}

/// `None` if it has gone.
pub fn inspect(table: &dyn ProcessTable, entry: &Entry) -> io::Result<Option<Child>> {
    Ok(table
        .details(entry.id, &TAGS)?
        .map(|details| child(entry, details)))
}

/// Returns the children that we could inspect, and those that we could not.
pub fn inspect_all<'a>(
    table: &dyn ProcessTable,
    entries: impl Iterator<Item = &'a Entry>,
) -> (Vec<Child>, Vec<Child>) {
    let mut children = Vec::new();
    let mut unreadable = Vec::new();
    for entry in entries {
        match inspect(table, entry) {
            Ok(found) => children.extend(found),
            Err(_) => unreadable.push(child(entry, Details::default())),
        }
    }
    (children, unreadable)
}

fn child(entry: &Entry, details: Details) -> Child {
    Child {
        process: entry.id,
        started_at: entry.started_at.into(),
        leads_session: entry.session == entry.id.pid,
        writes: details
            .writes
            .into_iter()
            .chain(output_named_in(&details.arguments))
            .collect(),
        arguments: details.arguments,
        reads_nothing: details.reads_nothing,
        tags: details.tags,
    }
}

/// The agent's children that run a tool's command.
pub fn tools_of(agent: Process, processes: &Processes) -> Vec<Child> {
    let (mut children, _) = inspect_all(processes.table, processes.children_of(agent).into_iter());
    children.retain(Child::is_tool);
    children
}

/// The conversation in which one of this agent's processes was started.
pub fn conversation_of(
    entry: &Entry,
    agent_pid: u32,
    table: &dyn ProcessTable,
) -> Option<SessionId> {
    let tags = table.tags(entry.id, &TAGS).ok()?.unwrap_or_default();
    // An MCP server inherits the tags of whatever started the agent.
    if value_of(AGENT_PID_TAG, &tags).is_some_and(|pid| pid != agent_pid.to_string()) {
        return None;
    }
    match value_of(SESSION_TAG, &tags) {
        Some(id) => Some(id.into()),
        None => inspect(table, entry)
            .ok()??
            .conversation()
            .map(SessionId::from),
    }
}
