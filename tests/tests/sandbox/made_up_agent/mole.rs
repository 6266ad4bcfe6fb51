//! A made-up agent's adapter. Mole keeps a log for each of its processes, `~/.mole/<pid>-<start>.log`,
//! whose lines are such as `[1767225600000, "prompt"]`.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use trueidle_agents::adapter::{About, Adapter, Change, Health, World};
use trueidle_agents::plan::{Plan, Refusal, Target};
use trueidle_agents::processes::{Processes, is_alive, system_id};
use trueidle_agents::reader::{Reader, Sink};
use trueidle_lifecycle::{
    Agent, Cause, Ending, Event, Identity, Outcome, Probe, Process, Profile, Reach, SessionId, SessionKey,
    TaskFacts, TaskKind, Time,
};
use trueidle_system::family::Family;
use trueidle_system::files::entries;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Row {
    Hello { id: SessionId, cwd: String, agent: Process, shared: bool },
    Prompt,
    Reply(String),
    Launched { job: String, command: String, leader: Process },
    Finished { job: String },
}

fn events(row: Row, at: Time) -> Vec<Event> {
    match row {
        Row::Hello { id, cwd, agent, shared } => {
            let (pid, reach) = (Some(agent.pid), Reach::Local(agent));
            let identity =
                Identity { agent: BORROWED, pid, reach, shared, started_at: at, ..Identity::default() };
            vec![Event::Identified(identity), Event::ConversationNamed { id, cwd: Some(cwd) }]
        }
        Row::Prompt => vec![Event::TurnStarted(Cause::Typed)],
        Row::Reply(text) => {
            vec![Event::ModelSpoke { text: Some(text), closing: false }, Event::TurnEnded(Outcome::Completed)]
        }
        Row::Launched { job, command, leader } => vec![
            Event::TaskStarted(TaskFacts {
                command: Some(command),
                ..TaskFacts::new(&*job, TaskKind::Shell)
            }),
            Event::LeaderProbed { task: job.into(), found: Probe::Found(leader) },
        ],
        Row::Finished { job } => vec![Event::TaskEnded { task: job.into(), how: Ending::Completed }],
    }
}

/// A real agent has a value of its own.
pub const BORROWED: Agent = Agent::Codex;

#[derive(Default)]
pub struct Mole {
    roots: BTreeSet<PathBuf>,
    logs: BTreeMap<SessionKey, Log>,
}

struct Log {
    path: PathBuf,
    reader: Reader,
}

impl Log {
    fn read(&mut self, sink: &mut Sink) {
        self.reader.read(&self.path, sink, |line, sink| {
            let Ok((at, row)) = serde_json::from_slice(line) else { return false };
            events(row, Time::from_millis(at))
                .into_iter()
                .for_each(|it| sink.record(it, Time::from_millis(at)));
            true
        });
    }
}

impl Mole {
    fn look_at(&mut self, path: &Path, world: &mut dyn World) -> Option<()> {
        let key = SessionKey::from(path.file_name()?.to_str()?.strip_suffix(".log")?);
        if let Some(log) = self.logs.get_mut(&key) {
            log.read(&mut world.sink(&key));
        } else if is_alive(world.table(), key.process()?)? {
            let began = world.table().find(key.process()?.pid).ok()??.started_at.into();
            let mut log = Log { path: path.to_owned(), reader: Reader::default() };
            world.found(&key, began, &mut |sink| log.read(sink));
            self.logs.insert(key, log);
        }
        Some(())
    }
}

impl Adapter for Mole {
    fn about(&self) -> About {
        About {
            agent: BORROWED,
            profile: Profile { short_name: "Mole", ..Profile::UNKNOWN },
            program: "mole",
            root_name: ".mole",
            is_root_name: |_| false,
            root_variable: "MOLE_HOME",
            owns_root: |_| false,
            session_tag: None,
        }
    }

    fn changed(&mut self, change: Change, world: &mut dyn World) {
        match change {
            Change::Roots(roots) => {
                self.roots = roots.clone();
                roots.iter().flat_map(|root| entries(root)).for_each(|path| _ = self.look_at(&path, world));
            }
            Change::Path(path) if path.parent().is_some_and(|folder| self.roots.contains(folder)) => {
                self.look_at(path, world);
            }
            Change::Unread(key) | Change::AgentExited(key) => {
                self.logs.get_mut(key).into_iter().for_each(|log| log.read(&mut world.sink(key)));
            }
            Change::Forgotten(key) => _ = self.logs.remove(key),
            Change::Path(_) | Change::TasksChanged(_) | Change::TaskExited(_) | Change::Exit(_) => {}
        }
    }

    fn folders(&self) -> Vec<PathBuf> {
        self.roots.iter().cloned().collect()
    }

    fn health(&self) -> Health {
        let problems = self.logs.values().filter_map(|log| log.reader.problem(&log.path)).collect();
        Health { problems, ..Health::default() }
    }

    fn plan(&self, target: Target, _: &Processes) -> Result<Plan, Refusal> {
        Ok(Plan {
            family: Family::of(target.leaders().into_iter().map(system_id)),
            ends_agent: true,
            ..Plan::default()
        })
    }

    fn resume(&self, id: &SessionId) -> Vec<String> {
        vec!["mole".into(), "--again".into(), id.to_string()]
    }
}
