//! Lists what has outlived its command, or a Qwen Code that had gone before we started.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use trueidle_lifecycle::{
    Agent, Event, Probe, Process, SessionId, SessionKey, TaskFacts, TaskId, TaskKind, Time,
};
use trueidle_system::files::{entries, open_regular, read_small};
use trueidle_system::lines::LONGEST_LINE;
use trueidle_system::{Entry, ProcessTable};

use super::Qwen;
use super::conversation::Conversation;
use crate::adapter::World;
use crate::binding::{Binding, Claim};
use crate::files::first_line;
use crate::formats::decode_all;
use crate::processes::{process_of, tags_in_family};
use crate::qwen::files::ShellStatus;
use crate::qwen::layout::{self, Project};
use crate::qwen::{COMMANDS, PROMPT_TAG, transcript};
use crate::tagged::{Ended, Tagged, is_an_id};

pub(super) fn is_a_command(process: &Tagged, table: &dyn ProcessTable, entries: &[Entry]) -> bool {
    let tags = tags_in_family(table, &process.entry, entries, &[PROMPT_TAG]).unwrap_or_default();
    tags.iter().flatten().any(|(name, prompt)| name == PROMPT_TAG && !prompt.is_empty())
}

impl Qwen {
    pub(super) fn list_leftovers(&self, entries: &[Entry], world: &mut dyn World) {
        let find = |world: &dyn World| {
            let mut strays = COMMANDS.strays(world, entries);
            strays.retain(|stray| is_an_id(&stray.tag) && is_a_command(stray, world.table(), entries));
            strays
        };
        let (mut strays, mut ended) = (find(world), BTreeMap::new());
        if world.is_starting() && !strays.is_empty() {
            for id in strays.iter().map(|stray| &stray.tag).collect::<BTreeSet<_>>() {
                let own: Vec<_> = strays.iter().filter(|stray| stray.tag == *id).collect();
                ended.extend(self.list_ended(id.as_str().into(), &own, world).map(|key| (id.clone(), key)));
            }
            strays = find(world);
        }
        for stray in strays {
            let followed = self.followers.iter().filter(|(_, it)| it.has_had(&stray.tag));
            let latest =
                followed.max_by_key(|(_, it)| (it.process.start <= stray.entry.id.start, it.process.start));
            if let Some(key) = latest.map(|(key, _)| key).or(ended.get(&stray.tag)) {
                world.sink(key).observe(stray.as_leftover());
            }
        }
    }

    /// A session that is followed needs no second listing for mere leftovers.
    fn list_ended(&self, id: SessionId, strays: &[&Tagged], world: &mut dyn World) -> Option<SessionKey> {
        let moved = world
            .table()
            .tags(strays.first()?.entry.id, &[layout::RUNTIME_VARIABLE])
            .ok()
            .flatten()
            .unwrap_or_default();
        let moved = moved
            .into_iter()
            .filter(|(name, _)| name == layout::RUNTIME_VARIABLE)
            .map(|(_, it)| PathBuf::from(it));
        let (base, cwd, started_at) = moved.chain(self.roots.iter().cloned()).find_map(|base| {
            let mut paths =
                entries(&base.join(layout::PROJECTS)).map(|it| it.join(format!("chats/{id}.jsonl")));
            paths.find_map(|path| opening_of(&path)).map(|(cwd, at)| (base, cwd, at))
        })?;
        let orphans = orphans_among(strays, &id, &Project::of(&base, &cwd), world.table());
        if orphans.is_empty() && self.live().any(|follower| follower.has_had(id.as_str())) {
            return None;
        }
        Some(Ended { agent: Agent::QwenCode, id, cwd: Some(cwd), started_at }.list(orphans, world))
    }
}

/// A conversation's folder, and when it began.
fn opening_of(transcript: &Path) -> Option<(String, Time)> {
    let line = first_line(transcript, LONGEST_LINE)?;
    transcript::clues(&line).and_then(|clues| clues.cwd.zip(clues.time))
}

/// The tasks whose ends its transcripts do not tell.
fn unended_tasks(id: &SessionId, project: &Project) -> BTreeMap<TaskId, TaskFacts> {
    let (mut conversation, mut tasks) =
        (Conversation::new(id.clone(), project, Time::default()), BTreeMap::new());
    conversation.find_subagents(project);
    for mut transcript in conversation.transcripts.into_values().rev() {
        let decode = |line: &[u8]| {
            for observation in transcript.decoder.decode(line).into_iter().flatten() {
                match observation.event {
                    Event::TaskStarted(facts) | Event::TaskDescribed(facts) => {
                        _ = tasks.insert(facts.id.clone(), facts)
                    }
                    Event::TaskEnded { task, .. } => _ = tasks.remove(&task),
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

fn orphans_among(
    strays: &[&Tagged],
    id: &SessionId,
    project: &Project,
    table: &dyn ProcessTable,
) -> Vec<(TaskFacts, Process)> {
    let (tasks, mut orphans) = (unended_tasks(id, project), Vec::new());
    for path in
        entries(&project.shells(id)).filter(|path| layout::between("shell-", path, ".status").is_some())
    {
        let bytes = read_small(&path).map(|(bytes, _)| bytes).unwrap_or_default();
        let Ok(shell) = serde_json::from_slice::<ShellStatus>(&bytes) else { continue };
        if let Some(leader) = shell
            .leader(table)
            .unwrap_or_default()
            .filter(|it| strays.iter().any(|stray| stray.entry.id == it.id))
        {
            let TaskFacts { description, parent, .. } = tasks.get(&shell.id).cloned().unwrap_or_default();
            orphans.push((
                TaskFacts { description, parent, ..shell.facts(&path, Some(&leader)) },
                process_of(leader.id),
            ));
        }
    }
    let claims: Vec<_> =
        tasks.values().filter(|it| it.kind == TaskKind::Monitor).filter_map(Claim::of).collect();
    let others = strays.iter().filter(|it| orphans.iter().all(|(_, leader)| *leader != it.suspect.process));
    let suspects: Vec<_> =
        others.filter(|it| it.may_lead_one_of(&claims)).map(|it| it.suspect.clone()).collect();
    for (task, found) in Binding::of(&claims, &suspects).answers() {
        if let (Some(facts), Probe::Found(leader)) = (tasks.get(&task), found) {
            orphans.push((facts.clone(), leader));
        }
    }
    orphans
}
