//! Where Claude Code keeps things under its config folder.

use std::path::{Path, PathBuf};

use trueidle_lifecycle::{SessionId, TaskId};

pub const ROOT_VARIABLE: &str = "CLAUDE_CONFIG_DIR";
/// Longer folder names are cut here, and get a hash that we cannot compute.
const LONGEST_SLUG: usize = 200;

/// Whether a folder of this name in the home folder is a config folder.
pub fn is_root_name(name: &str) -> bool {
    name == ".claude" || name.starts_with(".claude-")
}

pub fn registry_folder(root: &Path) -> PathBuf {
    root.join("sessions")
}

pub fn projects_folder(root: &Path) -> PathBuf {
    root.join("projects")
}

/// Only `<digits>.json` is an entry. The `.key` files beside them are secrets.
pub fn is_registry_entry(path: &Path) -> bool {
    let stem = path
        .file_name()
        .and_then(|name| name.to_str()?.strip_suffix(".json"));
    stem.is_some_and(|stem| !stem.is_empty() && stem.bytes().all(|byte| byte.is_ascii_digit()))
}

/// The name of a working directory's folder under `projects`.
pub fn project_slug(cwd: &str) -> String {
    let plain = |unit: u16| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric);
    cwd.encode_utf16()
        .map(|unit| plain(unit).map_or('-', char::from))
        .collect()
}

pub fn is_project_folder(name: &str, slug: &str) -> bool {
    name == slug || (slug.len() > LONGEST_SLUG && name.starts_with(&slug[..LONGEST_SLUG]))
}

/// `None` for an id that would lead out of the folder.
pub fn transcript_name(session: &SessionId) -> Option<String> {
    let id = session.as_str();
    let is_plain = !id.is_empty()
        && id
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte));
    is_plain.then(|| format!("{id}.jsonl"))
}

/// The folder that holds a transcript's subagents, at any depth.
pub fn subagents_folder(transcript: &Path) -> PathBuf {
    transcript.with_extension("").join("subagents")
}

#[derive(Debug, PartialEq, Eq)]
pub enum SubagentFile {
    Transcript(TaskId),
    Meta(TaskId),
}

pub fn subagent_file(path: &Path) -> Option<SubagentFile> {
    let name = path.file_name()?.to_str()?.strip_prefix("agent-")?;
    let meta = name
        .strip_suffix(".meta.json")
        .map(|id| SubagentFile::Meta(id.into()));
    meta.or_else(|| {
        name.strip_suffix(".jsonl")
            .map(|id| SubagentFile::Transcript(id.into()))
    })
}

/// The run of the workflow that a subagent's file belongs to, if it belongs to one.
pub fn workflow_of(subagent_file: &Path) -> Option<TaskId> {
    let run = subagent_file.parent()?;
    run.parent()?
        .ends_with("subagents/workflows")
        .then_some(run.file_name()?.to_str()?.into())
}

pub fn transcript_beside(meta: &Path, subagent: &TaskId) -> PathBuf {
    meta.with_file_name(format!("agent-{subagent}.jsonl"))
}

/// The task whose output file this is.
pub fn task_of_output(path: &str) -> Option<&str> {
    let path = path.strip_suffix(" (deleted)").unwrap_or(path);
    let mut parts = path.strip_suffix(".output")?.rsplit(['/', '\\']);
    parts.next().filter(|_| parts.next() == Some("tasks"))
}

/// The conversation that started the task whose output file this is.
pub fn conversation_of_output(path: &str) -> Option<&str> {
    task_of_output(path).and(path.rsplit(['/', '\\']).nth(2))
}

/// Where a conversation's tasks write their output, unless the agent was told another temporary
/// folder.
pub fn output_folder(user: u32, cwd: &str, conversation: &SessionId) -> PathBuf {
    format!(
        "/tmp/claude-{user}/{}/{conversation}/tasks",
        project_slug(cwd)
    )
    .into()
}
