//! What the files of a conversation say once its Qwen Code has gone.

use std::collections::BTreeMap;
use std::path::Path;

use trueidle_lifecycle::{Event, SessionId, TaskEvent, TaskFacts, TaskId, TaskKind, Time};
use trueidle_system::ProcessTable;
use trueidle_system::files::{entries, open_regular, read_small};
use trueidle_system::lines::LONGEST_LINE;

use crate::files::first_line;
use crate::formats::decode_all;
use crate::host::{EndedSession, count_tokens_in};
use crate::qwen::layout;
use crate::qwen::layout::Project;
use crate::qwen::records::files::ShellStatus;
use crate::qwen::records::transcript;
use crate::qwen::sessions::conversation::Conversation;
use crate::qwen::sessions::statuses::{facts_of_shell, leader_of_shell};

/// `base` is a folder that may hold the conversation's files.
pub fn read(base: &Path, id: &SessionId, table: &dyn ProcessTable) -> Option<EndedSession> {
    let mut transcripts = entries(&base.join(layout::PROJECTS))
        .map(|project| project.join(format!("chats/{id}.jsonl")));
    let (cwd, started_at) = transcripts.find_map(|path| opening_of(&path))?;
    let project = Project::of(base, &cwd);
    let tasks = unended_tasks(id, &project);
    let conversation = Conversation::new(id.clone(), &project, Time::default());
    let mut ended = EndedSession {
        cwd: Some(cwd),
        started_at,
        count_tokens: Some(Box::new(move |sink| {
            for mut transcript in conversation.transcripts.into_values() {
                count_tokens_in(&transcript.path, sink, |line| {
                    transcript.decoder.decode(line)
                });
            }
        })),
        ..EndedSession::default()
    };
    for path in entries(&project.shells(id))
        .filter(|path| layout::between("shell-", path, ".status").is_some())
    {
        let Ok((bytes, _)) = read_small(&path) else {
            continue;
        };
        if let Ok(shell) = serde_json::from_slice::<ShellStatus>(&bytes)
            && let Ok(Some(leader)) = leader_of_shell(&shell, None, table)
        {
            let TaskFacts {
                description,
                parent,
                ..
            } = tasks.get(&shell.id).cloned().unwrap_or_default();
            let facts = TaskFacts {
                description,
                parent,
                ..facts_of_shell(&shell, &path, Some(&leader))
            };
            ended.named_tasks.push((facts, leader.id));
        }
    }
    let monitors = tasks
        .into_values()
        .filter(|facts| facts.kind == TaskKind::Monitor);
    ended.unended_tasks = monitors.map(|facts| (facts, id.to_string())).collect();
    Some(ended)
}

/// A conversation's folder, and when it began.
fn opening_of(transcript: &Path) -> Option<(String, Time)> {
    let clues = transcript::clues(&first_line(transcript, LONGEST_LINE)?)?;
    clues.cwd.zip(clues.time)
}

/// The tasks whose ends the conversation's transcripts do not tell.
fn unended_tasks(id: &SessionId, project: &Project) -> BTreeMap<TaskId, TaskFacts> {
    let mut conversation = Conversation::new(id.clone(), project, Time::default());
    conversation.find_subagents(project);
    let mut tasks = BTreeMap::new();
    for mut transcript in conversation.transcripts.into_values().rev() {
        let decode = |line: &[u8]| {
            for observation in transcript.decoder.decode(line).into_iter().flatten() {
                match observation.event {
                    Event::Task(TaskEvent::Started(facts))
                    | Event::Task(TaskEvent::Described(facts)) => {
                        _ = tasks.insert(facts.id.clone(), facts)
                    }
                    Event::Task(TaskEvent::Ended { task, .. }) => _ = tasks.remove(&task),
                    _ => {}
                }
            }
            true
        };
        // What cannot be read leaves a task's process to be listed as a leftover.
        _ = open_regular(&transcript.path).and_then(|(file, _)| decode_all(file, decode));
    }
    tasks
}
