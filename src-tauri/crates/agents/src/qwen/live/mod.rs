//! Qwen's adapter. `discovery` finds each session in the registry or the plugin's notes, and a `follower` reads each
//! of its `conversation`s. `statuses` makes rows of shells and subagents, `monitors` finds the others' processes,
//! `crons` lists the durable ones, and `prompts` acts on what the `plugin` has noted.

mod conversation;
mod crons;
mod discovery;
mod follower;
mod leftovers;
mod monitors;
mod plugin;
mod prompts;
mod statuses;

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, ErrorKind};
use std::path::PathBuf;

use follower::Follower;
use trueidle_lifecycle::{Agent, Event, Observation, Process, Session, SessionId, SessionKey, Task, Time};

use super::transcript::{self, Decoder};
use super::{COMMANDS, files, layout};
use crate::adapter::{About, Adapter, Change, Formats, Health, Output, Plugin, Saved, World};
use crate::command_line::Resuming;
use crate::cron_file::CutOut;
use crate::formats::decode_all;
use crate::plan::{Plan, Refusal, Target};
use crate::processes::Processes;
use crate::reader::Problem;
use crate::recap::{ERRAND_CHARACTERS, Errand, Later, Recap};
use crate::{Clues, notes};

#[derive(Default)]
pub(crate) struct Qwen {
    roots: BTreeSet<PathBuf>,
    notes: PathBuf,
    followers: BTreeMap<SessionKey, Follower>,
    seeks_leftovers: bool,
    /// By the entry of the registry that each is about.
    problems: BTreeMap<PathBuf, Problem>,
    table_problem: Option<Problem>,
}

impl Adapter for Qwen {
    fn about(&self) -> About {
        About {
            agent: Agent::QwenCode,
            profile: super::PROFILE,
            program: "qwen",
            root_name: ".qwen",
            is_root_name: |_| false,
            root_variable: "QWEN_HOME",
            owns_root: |root| {
                ["extension-store", "output-language.md"].iter().any(|name| root.join(name).exists())
            },
            session_tag: Some(COMMANDS.tag),
        }
    }

    fn changed(&mut self, change: Change, world: &mut dyn World) {
        match change {
            Change::Roots(roots) => {
                (self.roots, self.notes) = (roots.clone(), world.notes_folder(&self.about()));
                self.seeks_leftovers |= world.is_starting() && !roots.is_empty();
                self.search(world);
            }
            Change::Path(path) => self.path_changed(path, world),
            Change::Unread(key) | Change::AgentExited(key) => {
                let Some(follower) = self.followers.get_mut(key).filter(|it| !it.has_ended) else { return };
                follower.read(key, world);
                if matches!(change, Change::AgentExited(_)) {
                    follower.end(&mut world.sink(key));
                    world.renew_watches();
                }
            }
            Change::TaskExited(key) => self.seeks_leftovers |= self.followers.contains_key(key),
            Change::Exit(process) => {
                self.followers.values_mut().for_each(|it| it.needs_probe |= it.undecided.contains(&process));
            }
            Change::Forgotten(key) => _ = self.followers.remove(key),
            Change::TasksChanged(_) => {}
        }
    }

    fn folders(&self) -> Vec<PathBuf> {
        let registries = self.roots.iter().flat_map(|root| [root.clone(), root.join(layout::REGISTRY)]);
        let notes = notes::folders_to_watch(&self.notes).filter(|_| !self.roots.is_empty());
        registries.chain(notes).chain(self.live().flat_map(Follower::folders)).collect()
    }

    fn health(&self) -> Health {
        let own = self.problems.values().chain(&self.table_problem).cloned();
        let decoders = self.followers.values().flat_map(Follower::decoders);
        Health {
            problems: own.chain(self.followers.values().flat_map(Follower::problems)).collect(),
            unknowns: decoders.map(|decoder| &decoder.unknowns).sum(),
        }
    }

    fn plan(&self, target: Target, processes: &Processes) -> Result<Plan, Refusal> {
        let follower = self.followers.get(target.session().key()).filter(|follower| !follower.has_ended);
        let (mut more, mut plan) = (Vec::new(), Plan::default());
        match (target, follower) {
            (Target::Turn(_), _) => {
                return Err(Refusal::Unable(
                    "Qwen Code cannot be asked to end a turn. Press Esc there.".into(),
                ));
            }
            (Target::Task(_, task), Some(follower)) if task.is_durable() => {
                let (file, cron) = (follower.project.crons(), task.facts.id.clone());
                plan.ask = Some(Box::new(CutOut { file, entries: files::cron_entries, cron }));
            }
            (Target::Twins(session, task), Some(follower)) => {
                more = follower.leaders_of_twins(session, task, processes)
            }
            (Target::Reset { agent: Some(_), .. }, Some(follower)) => {
                if follower.is_shared || follower.has_a_neighbour() {
                    return Err(Refusal::Unsafe("Its process serves other Qwen sessions too. Use Stop all."));
                }
                (more, plan.ends_agent) = (follower.commands(processes), true);
            }
            _ => {}
        }
        Ok(Plan { family: COMMANDS.family(target, more, processes), ..plan })
    }

    fn resuming(&self) -> Option<&'static Resuming> {
        Some(&super::arguments::RESUMING)
    }

    fn resume(&self, id: &SessionId) -> Vec<String> {
        vec!["qwen".into(), "--resume".into(), id.to_string()]
    }

    fn advance(&mut self, world: &mut dyn World) {
        let mut due = Vec::new();
        for (key, follower) in &mut self.followers {
            if world.reading(key).is_behind {
                continue;
            }
            self.seeks_leftovers |= std::mem::take(&mut follower.may_have_leftovers);
            due.extend(
                (std::mem::take(&mut follower.needs_probe) && !follower.has_ended).then(|| key.clone()),
            );
        }
        if !due.is_empty() || self.seeks_leftovers {
            let entries = world.table().list();
            let problem = |error| Problem::Other(format!("Cannot look for Qwen's commands: {error}."));
            self.table_problem = entries.as_ref().err().map(problem);
            let seeks_leftovers = std::mem::take(&mut self.seeks_leftovers);
            if let Ok(entries) = entries {
                for (key, follower) in self.followers.iter_mut().filter(|(key, _)| due.contains(key)) {
                    follower.bind_monitors(key, &entries, world);
                }
                if seeks_leftovers {
                    self.list_leftovers(&entries, world);
                }
            }
        }
        for (key, follower) in &mut self.followers {
            if !follower.has_ended && !world.reading(key).is_behind {
                follower.expect_notices(&mut world.sink(key));
                follower.review_prompts(&mut world.sink(key));
            }
        }
    }

    fn next_deadline(&self) -> Option<Time> {
        self.live().filter_map(Follower::turn_is_given_up_at).min()
    }

    fn awaited_exits(&self) -> Vec<Process> {
        self.live().flat_map(|follower| follower.undecided.clone()).collect()
    }

    fn version(&self, key: &SessionKey) -> Option<String> {
        self.followers.get(key)?.version.clone()
    }

    fn output(&self, _session: &Session, task: &Task) -> Option<Output> {
        Some(Output {
            path: task.facts.output.as_ref()?.into(),
            task_of: layout::task_of_output,
            alias: None,
        })
    }

    fn records(&self, key: &SessionKey) -> Vec<PathBuf> {
        let conversations = self.followers.get(key).into_iter().flat_map(|follower| &follower.conversations);
        conversations
            .filter_map(|conversation| Some(conversation.transcripts.get(&None)?.path.clone()))
            .collect()
    }

    fn recap(&self, session: &Session, since: Time) -> Option<Later<Recap>> {
        let conversation = self.followers.get(session.key())?.conversations.last()?;
        let files: Vec<_> =
            conversation.transcripts.iter().map(|(owner, it)| (owner.clone(), it.path.clone())).collect();
        Some(Box::new(move || {
            let mut recap = Recap::default();
            for (owner, path) in files {
                let mut decoder = Decoder::new(owner, since);
                let decode = |line: &[u8]| decoder.decode(line).unwrap_or_default();
                match recap.count(&path, since, decode, transcript::call_has_failed) {
                    // It is written from the first prompt on.
                    Err(error) if error.kind() == ErrorKind::NotFound => {}
                    counted => counted?,
                }
            }
            Ok(recap)
        }))
    }

    fn errand(&self, session: &Session, subagent: &Task) -> Option<Later<Errand>> {
        let (conversations, owner) =
            (&self.followers.get(session.key())?.conversations, Some(subagent.facts.id.clone()));
        let path = conversations.iter().find_map(|it| it.transcripts.get(&owner))?.path.clone();
        let text_of = |author| move |line: &[u8]| transcript::text_of(author, line, ERRAND_CHARACTERS);
        Some(Box::new(move || Errand::read(&path, text_of("user"), text_of("assistant"))))
    }

    fn plugin(&self) -> Option<&dyn Plugin> {
        Some(self)
    }

    fn formats(&self) -> Option<&dyn Formats> {
        Some(self)
    }
}

impl Qwen {
    fn live(&self) -> impl Iterator<Item = &Follower> {
        self.followers.values().filter(|follower| !follower.has_ended)
    }
}

impl Formats for Qwen {
    fn clues(&self, line: &[u8]) -> Clues {
        transcript::clues(line).unwrap_or_default()
    }

    fn replay(&self, file: Saved, play: &mut dyn FnMut(Vec<Observation>)) -> io::Result<Vec<Problem>> {
        // With no status files, the transcript's word starts each task.
        let started = |observation: Observation| match observation.event {
            Event::TaskDescribed(facts) => Observation { event: Event::TaskStarted(facts), ..observation },
            _ => observation,
        };
        let mut decoder = Decoder::default();
        let decode = |line: &[u8]| {
            decoder.decode(line).map(|all| play(all.into_iter().map(started).collect())).is_ok()
        };
        Ok(Vec::from_iter(Problem::skipped_lines(file.path, decode_all(file.input, decode)?)))
    }
}
