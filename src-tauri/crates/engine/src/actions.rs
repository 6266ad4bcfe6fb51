//! Stop and Reset. Each is planned from the observer's state and carried out apart from it, so a
//! slow process holds up nothing else.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::Serialize;
use trueidle_agents::claude::{self, layout, leaders};
use trueidle_lifecycle::{Event, Leader, Process, Reach, Session, SessionId, SessionKey, Task, TaskId, text};
use trueidle_system::family::{Family, ancestry};
use trueidle_system::{Entry, Handle, ProcessTable, Survivor, terminate, terminate_one};

use crate::journal::Journal;
use crate::stream::control::{self, Request};
use crate::{Log, Observer, process_of, system_id};

const TASK_GRACE: Duration = Duration::from_secs(3);
const AGENT_GRACE: Duration = Duration::from_secs(5);

#[derive(Debug, thiserror::Error)]
pub enum ActionError {
    #[error("no {what} has an id that begins with \"{id}\"")]
    Unknown { what: &'static str, id: String },
    #[error("more than one {what} has an id that begins with \"{id}\": {}", matches.join(", "))]
    Ambiguous { what: &'static str, id: String, matches: Vec<String> },
    #[error("{0}")]
    Refused(String),
    #[error("still running: {0}")]
    Survivors(String),
    #[error("cannot read the process table: {0}")]
    Table(#[from] io::Error),
}

/// A Stop that is ready to be carried out.
#[derive(Debug)]
pub struct Stop {
    pub task: TaskId,
    pub name: String,
    family: Family,
    /// Its processes are known, so it can be stopped without the wrapper.
    has_leader: bool,
    wrapper: Option<PathBuf>,
    records: Records,
}

/// The Stops of all of a session's tasks, and the reasons for those that have none.
#[derive(Debug)]
pub struct StopAll {
    stops: Vec<Stop>,
    failures: Vec<String>,
}

/// A Reset that is ready to be carried out.
#[derive(Debug)]
pub struct Reset {
    pub project: String,
    pub tasks: usize,
    pub resume: Resume,
    pub key: SessionKey,
    /// `None` if only its orphans are left.
    agent: Option<Process>,
    wrapper: Option<PathBuf>,
    family: Family,
    records: Records,
}

/// How to pick a conversation up again.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Resume {
    pub session: SessionId,
    pub cwd: Option<String>,
    /// A shell command, quoted so that it is safe to paste.
    pub command: String,
}

impl Resume {
    pub(crate) fn of(session: &Session) -> Self {
        // A control character would act on the terminal that prints it.
        let quote = |word: &str| {
            shlex::try_quote(&word.replace(char::is_control, "?")).unwrap_or_default().into_owned()
        };
        let resume = claude::resume_arguments(session.id()).map(quote).join(" ");
        let command = match session.cwd() {
            Some(cwd) => format!("cd {} && {resume}", quote(cwd)),
            None => resume,
        };
        Self { session: session.id().clone(), cwd: session.cwd().map(str::to_owned), command }
    }
}

/// An exact id wins over the longer ones that it begins.
fn pick<T>(
    what: &'static str,
    id: &str,
    all: Vec<T>,
    id_of: impl Fn(&T) -> String,
) -> Result<T, ActionError> {
    let has_exact = all.iter().any(|item| id_of(item) == id);
    let fits =
        |item: &T| if has_exact { id_of(item) == id } else { !id.is_empty() && id_of(item).starts_with(id) };
    let mut matches: Vec<_> = all.into_iter().filter(fits).collect();
    if matches.len() > 1 {
        return Err(ActionError::Ambiguous {
            what,
            id: id.into(),
            matches: matches.iter().map(id_of).collect(),
        });
    }
    matches.pop().ok_or_else(|| ActionError::Unknown { what, id: id.into() })
}

impl Observer {
    fn listed_sessions(&self) -> impl Iterator<Item = &Session> {
        self.lifecycle.sessions().filter(|session| session.is_listed())
    }

    /// Finds a live task by its id, or by the start of it.
    pub fn find_task(&self, id: &str) -> Result<(&Session, &Task), ActionError> {
        let tasks =
            self.listed_sessions().flat_map(|session| session.tasks().map(move |task| (session, task)));
        pick("running task", id, tasks.collect(), |(_, task)| task.facts.id.to_string())
    }

    /// Finds a session by its id, the start of it, or its key. Two processes can hold one conversation.
    pub fn find_session(&self, id: &str) -> Result<&Session, ActionError> {
        if let Some(session) = self.listed_sessions().find(|session| session.key().as_str() == id) {
            return Ok(session);
        }
        pick("session", id, self.listed_sessions().collect(), |session| session.id().to_string())
    }

    pub fn plan_stop(&self, id: &str) -> Result<Stop, ActionError> {
        let (session, task) = self.find_task(id)?;
        self.plan_stop_of(session, task, &self.table.list()?)
    }

    /// Schedules are not running, and a leftover goes only by its own Stop.
    pub fn plan_stop_all(&self, id: &str) -> Result<StopAll, ActionError> {
        let (session, mut plan) =
            (self.find_session(id)?, StopAll { stops: Vec::new(), failures: Vec::new() });
        let table = self.table.list()?;
        for task in session.tasks().filter(|task| !task.leftover && task.facts.schedule.is_none()) {
            match self.plan_stop_of(session, task, &table) {
                Ok(stop) => plan.stops.push(stop),
                Err(error) => plan.failures.push(failure(task.name(), &error)),
            }
        }
        Ok(plan)
    }

    fn plan_stop_of(&self, session: &Session, task: &Task, table: &[Entry]) -> Result<Stop, ActionError> {
        if let Some(reason) = session.why_not_stoppable(task) {
            return Err(ActionError::Refused(reason));
        }
        if leaders_of(task).any(|leader| ancestry(std::process::id(), table).contains(&leader.pid)) {
            return Err(ActionError::Refused("TrueIdle itself runs inside this task.".into()));
        }
        Ok(Stop {
            task: task.facts.id.clone(),
            name: task.name().to_owned(),
            family: self.family_of(session, &[task], Vec::new(), table)?,
            has_leader: leaders_of(task).next().is_some()
                || (task.facts.kind.has_process() && task.leader == Leader::Gone),
            wrapper: self.wrapper_of(session).filter(|_| !task.leftover),
            records: self.records_of(session),
        })
    }

    pub fn plan_reset(&self, id: &str) -> Result<Reset, ActionError> {
        let session = self.find_session(id)?;
        let Reach::Local(agent) = session.identity().reach else {
            return Err(ActionError::Refused(
                "Its process is in another container or on another machine.".into(),
            ));
        };
        let table = self.table.list()?;
        let is_alive = table.iter().any(|entry| entry.id == system_id(agent));
        // Foreground commands, and tasks that Stop could not tell apart, go too. The agent's helpers stay.
        let (children, _) =
            self.inspect_all(table.iter().filter(|entry| is_alive && entry.parent == agent.pid));
        let tools = children.iter().filter(|child| child.is_tool()).map(|child| child.process).collect();
        let tasks: Vec<_> = session.tasks().filter(|task| !task.leftover).collect();
        Ok(Reset {
            project: text::project_name(session.cwd()),
            tasks: tasks.len(),
            resume: Resume::of(session),
            key: session.key().clone(),
            agent: is_alive.then_some(agent),
            wrapper: self.wrapper_of(session),
            family: self.family_of(session, &tasks, tools, &table)?,
            records: self.records_of(session),
        })
    }

    fn records_of(&self, session: &Session) -> Records {
        Records { key: session.key().clone(), journal: self.journal.clone(), log: Log::of(self.places()) }
    }

    fn wrapper_of(&self, session: &Session) -> Option<PathBuf> {
        self.journal
            .as_ref()
            .filter(|_| session.is_controllable())
            .map(|journal| journal.socket_of(session.key()))
    }

    /// Collects the members at once, before any signal can cut the links between them.
    pub(crate) fn family_of(
        &self,
        session: &Session,
        tasks: &[&Task],
        mut roots: Vec<Process>,
        table: &[Entry],
    ) -> io::Result<Family> {
        roots.extend(tasks.iter().flat_map(|task| leaders_of(task)));
        let is_task_output = |path: &String| {
            layout::task_of_output(path)
                .is_some_and(|id| tasks.iter().any(|task| task.facts.id.as_str() == id))
        };
        let named = tasks.iter().filter_map(|task| std::fs::canonicalize(task.facts.output.as_ref()?).ok());
        let mut outputs: Vec<_> = named.map(|path| path.to_string_lossy().into_owned()).collect();
        let mut tags = Vec::new();
        for details in roots
            .iter()
            .filter_map(|root| self.table.details(system_id(*root), &[leaders::AGENT_PID_TAG]).ok()?)
        {
            outputs.extend(details.writes);
            tags = details.tags;
        }
        // A leftover stands for what remains of its process session, whose leader has gone.
        let is_leftover = |entry: &&Entry| {
            tasks.iter().any(|task| task.leftover && task.leader == Leader::Found(process_of(entry.id)))
        };
        let sessions: Vec<_> = table.iter().filter(is_leftover).map(|entry| entry.session).collect();
        let has_tags = |entry: &Entry| {
            self.table
                .tags(entry.id, &[leaders::AGENT_PID_TAG])
                .is_ok_and(|own| !own.is_empty() && own == tags)
        };
        roots.extend(
            table
                .iter()
                .filter(|entry| sessions.contains(&entry.session) && has_tags(entry))
                .map(|entry| process_of(entry.id)),
        );
        let outsiders =
            self.processes().into_iter().filter(|process| !roots.contains(process)).map(system_id);
        let agent = session.identity().pid.filter(|_| !session.has_exited());
        let mut family = Family::of(roots.iter().copied().map(system_id))
            .writing(outputs.into_iter().filter(is_task_output))
            .tagged(tags)
            .apart_from(outsiders)
            .protecting(ancestry(std::process::id(), table))
            .protecting(agent.into_iter().flat_map(|agent| ancestry(agent, table)));
        family.gather(&self.table)?;
        Ok(family)
    }
}

fn leaders_of(task: &Task) -> impl Iterator<Item = Process> {
    let leader = match task.leader {
        Leader::Found(leader) => Some(leader),
        _ => None,
    };
    leader.into_iter().chain(task.survivors.iter().copied())
}

/// Where an action on one session is noted. The work must end even if neither can be written.
#[derive(Debug)]
struct Records {
    key: SessionKey,
    journal: Option<Journal>,
    log: Log,
}

impl Records {
    fn record(&self, event: Event) {
        _ = self.journal.as_ref().map(|journal| journal.record(&self.key, event));
    }

    fn log_targets(&self, action: &str, family: &Family) {
        let pids: Vec<_> = family.members().map(|member| member.pid).collect();
        self.log.note(&format!("{action} in session {}: processes {pids:?}", self.key));
    }

    fn log_outcome<T>(&self, action: &str, outcome: &Result<T, ActionError>) {
        let words = outcome.as_ref().map_or_else(ToString::to_string, |_| "done".into());
        self.log.note(&format!("{action} in session {}: {words}", self.key));
    }
}

fn unless_any_survive(survivors: &[Survivor]) -> Result<(), ActionError> {
    let describe = |survivor: &Survivor| {
        let refusal = survivor.refusal.as_ref().map(|error| format!(": {error}")).unwrap_or_default();
        format!("{} (pid {}{refusal})", text::one_line(&survivor.name, 40), survivor.id.pid)
    };
    let names: Vec<_> = survivors.iter().map(describe).collect();
    if names.is_empty() { Ok(()) } else { Err(ActionError::Survivors(names.join(", "))) }
}

async fn ask_wrapper(socket: Option<PathBuf>, request: Request) -> Result<(), String> {
    let socket = socket.ok_or("it has no wrapper")?;
    tokio::task::spawn_blocking(move || control::ask(&socket, &request))
        .await
        .map_err(|error| error.to_string())?
}

impl Stop {
    /// Returns once all of the task's processes are gone.
    pub async fn carry_out(self) -> Result<(), ActionError> {
        self.records.record(Event::StopRequested(Some(self.task.clone())));
        let action = format!("Stop of {}", self.task);
        self.records.log_targets(&action, &self.family);
        // An agent that stops a task itself tells the model why. Signals then only clear up after it.
        let ended = match ask_wrapper(self.wrapper, Request::Stop(self.task.clone())).await {
            Err(reason) if !self.has_leader => Err(ActionError::Refused(reason)),
            _ => terminate(self.family, TASK_GRACE).await.map_err(ActionError::from),
        };
        let survivors = ended.iter().flatten().map(|survivor| process_of(survivor.id)).collect();
        let result = ended.and_then(|survivors| unless_any_survive(&survivors));
        let error = result.as_ref().err().map(ToString::to_string);
        self.records.record(Event::StopFinished { task: self.task, survivors, error });
        self.records.log_outcome(&action, &result);
        result
    }
}

fn failure(task: &str, error: &dyn std::error::Error) -> String {
    format!("\"{}\" did not stop: {error}", text::one_line(task, 80))
}

impl StopAll {
    /// Returns how many were stopped.
    pub async fn carry_out(mut self) -> Result<usize, ActionError> {
        let count = self.stops.len();
        let stop = |stop: Stop| {
            let name = stop.name.clone();
            async move { stop.carry_out().await.map_err(|error| failure(&name, &error)) }
        };
        let outcomes = self.stops.into_iter().map(stop).collect::<tokio::task::JoinSet<_>>().join_all().await;
        self.failures.extend(outcomes.into_iter().filter_map(Result::err));
        if self.failures.is_empty() { Ok(count) } else { Err(ActionError::Refused(self.failures.join(" "))) }
    }
}

impl Reset {
    /// Returns once the agent and all of its work are gone.
    pub async fn carry_out(self) -> Result<Resume, ActionError> {
        self.records.record(Event::ResetRequested);
        self.records.log_targets("Reset", &self.family);
        let mut survivors = Vec::new();
        if let Some(agent) = self.agent {
            // Asked through its wrapper, the agent exits in a way that its host takes for a normal end.
            if let (Some(handle), Ok(())) =
                (Handle::pin(system_id(agent))?, ask_wrapper(self.wrapper, Request::Reset).await)
            {
                _ = tokio::time::timeout(AGENT_GRACE, handle.exited()).await;
            }
            survivors = terminate_one(system_id(agent), AGENT_GRACE).await?;
        }
        survivors.extend(terminate(self.family, TASK_GRACE).await?);
        let result = unless_any_survive(&survivors).map(|()| self.resume);
        self.records.log_outcome("Reset", &result);
        result
    }
}
