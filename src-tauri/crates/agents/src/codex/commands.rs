//! What the processes of Codex and of its commands say about themselves.

use trueidle_system::{Entry, ProcessTable};

use crate::processes::topmost_named;
/// Every process of a command carries these three.
pub const SESSION_TAG: &str = "CODEX_SESSION_ID";
pub const THREAD_TAG: &str = "CODEX_THREAD_ID";
pub const CALL_TAG: &str = "CODEX_TOOL_CALL_ID";
const SANDBOX_STAGES: [&str; 3] = ["codex-linux-sandbox", "bwrap", "sandbox-exec"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandTags {
    pub session: String,
    pub thread: String,
    pub call: String,
}

impl CommandTags {
    pub fn among(variables: &[(String, String)]) -> Option<Self> {
        let value = |name| {
            variables
                .iter()
                .find(|(key, _)| key == name)
                .map(|(_, value)| value.clone())
        };
        Some(Self {
            session: value(SESSION_TAG)?,
            thread: value(THREAD_TAG)?,
            call: value(CALL_TAG)?,
        })
    }
}

/// Whether it is a server: it listens for clients, who may bring it more threads at any moment.
pub fn is_a_server(arguments: &[String]) -> bool {
    let has = |word: &str| arguments.iter().any(|argument| argument.starts_with(word));
    has("--managed-daemon")
        || (has("--listen")
            && !arguments
                .iter()
                .any(|argument| argument.ends_with("stdio://")))
}

fn is_codex(process_name: &str) -> bool {
    matches!(process_name, "codex" | "codex.exe")
}

/// Whether it is a terminal whose threads a daemon runs.
fn is_client(arguments: &[String]) -> bool {
    !arguments
        .iter()
        .any(|word| matches!(word.as_str(), "app-server" | "exec" | "--no-daemon"))
}

/// The command that the model asked for, if these arguments of one of its processes show it. A
/// shell that has replaced itself with the command's last part shows only that part.
pub fn command_in(arguments: &[String]) -> Option<String> {
    let program = arguments.first()?;
    let is_stage = SANDBOX_STAGES.iter().any(|stage| program.ends_with(stage));
    match arguments {
        [.., flag, script]
            if (is_stage || program.ends_with("sh")) && matches!(flag.as_str(), "-c" | "-lc") =>
        {
            if !script.starts_with("__CODEX_") {
                return Some(script.clone());
            }
            // This script restores the person's shell set-up, and ends in `exec SHELL -c COMMAND`.
            shlex::split(script.split_once("\n\nexec ")?.1)?.pop()
        }
        [.., flag, script] if flag == "-Command" && program.to_lowercase().ends_with(".exe") => {
            Some(script.clone())
        }
        _ if is_stage => None,
        _ => shlex::try_join(arguments.iter().map(String::as_str)).ok(),
    }
}

/// Below the leader there may be several stages of a sandbox before the command itself.
pub fn command_of(table: &dyn ProcessTable, leader: &Entry, entries: &[Entry]) -> Option<String> {
    const DEEPEST: usize = 8;
    let eldest_child = |parent: &&Entry| {
        entries
            .iter()
            .filter(|entry| entry.parent == parent.id.pid)
            .min_by_key(|entry| entry.id.start)
    };
    let mut chain = std::iter::successors(Some(leader), eldest_child).take(DEEPEST);
    chain.find_map(|entry| command_in(&table.details(entry.id, &[]).ok()??.arguments))
}

/// The terminals whose threads a daemon runs, each with its arguments. A host's helpers bear its
/// name too.
pub fn clients(table: &dyn ProcessTable) -> Vec<(Entry, Vec<String>)> {
    let as_client = |entry: Entry| {
        let arguments = table.details(entry.id, &[]).ok()??.arguments;
        is_client(&arguments).then_some((entry, arguments))
    };
    topmost_named(table, is_codex)
        .into_iter()
        .filter_map(as_client)
        .collect()
}
