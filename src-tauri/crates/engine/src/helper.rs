//! The helper: a child that the plugin's module starts inside each agent. It takes requests on a
//! socket that only its owner can reach, passes them to the module, and journals what the module
//! reports, since the agent's own files often say nothing. It sleeps in between, and exits with its
//! agent.
//!
//! A module and a helper of different releases may meet, so these messages only ever gain optional
//! fields.

use std::collections::BTreeMap;
use std::io::{self, BufRead};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, mpsc};
use std::time::Duration;

use anyhow::{Context, ensure};
use serde::{Deserialize, Serialize};
use trueidle_agents::processes::descends_from;
use trueidle_lifecycle::{
    Ending, Event, Outcome, PlanWindow, Price, Process, SessionKey, TaskEvent, TaskId, Time,
    TurnEvent, UsageEvent,
};
use trueidle_system::socket::{self, Call};
use trueidle_system::{Handle, ProcessTable, SystemTable};

use crate::backoff::Backoff;
use crate::store::journal::Journal;
use crate::threads::lock;
use crate::{Places, now, wire};

/// The module mostly needs a hundredth of a second.
const PATIENCE: Duration = Duration::from_secs(3);
const PATIENCE_PER_TASK: Duration = Duration::from_millis(20);
const EXITING_TAKES: Duration = Duration::from_secs(2);
const LONGEST_WAIT: Duration = Duration::from_secs(120);

/// All that can be asked. The model's own shell can reach the socket, so none names a tool or
/// carries words.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum HelperRequest {
    /// `owner` is the subagent that started them all.
    StopTasks {
        tasks: Vec<TaskId>,
        owner: Option<TaskId>,
        are_all_its_work: bool,
    },
    DeleteSchedule {
        task: TaskId,
        wakeup: bool,
    },
    AbortTurn,
    /// No task and no schedule starts a turn, until the person types.
    HoldWakes,
}

impl HelperRequest {
    pub fn tasks(&self) -> Vec<TaskId> {
        match self {
            Self::StopTasks { tasks, .. } => tasks.clone(),
            Self::DeleteSchedule { task, .. } => vec![task.clone()],
            Self::AbortTurn | Self::HoldWakes => Vec::new(),
        }
    }
}

#[derive(Serialize, Deserialize)]
struct NumberedRequest {
    /// The request is void after this, since whoever asked has given up.
    by: Time,
    request: HelperRequest,
    /// The helper's own, by which it knows the answer.
    #[serde(default)]
    number: u64,
}

#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct HelperReport {
    /// `None` if nobody asked.
    number: Option<u64>,
    pub ended: Vec<TaskId>,
    pub wakeups_cancelled: bool,
    turn_ended_at: Option<Time>,
    pub error: Option<String>,
    price: Option<Price>,
    limits: Option<Vec<PlanWindow>>,
}

impl HelperReport {
    fn of_error(error: String) -> Self {
        Self {
            error: Some(error),
            ..Self::default()
        }
    }
}

/// The way to one agent's module.
#[derive(Clone, Debug)]
pub(crate) struct Helper {
    pub agent: Process,
    pub socket: PathBuf,
}

impl Helper {
    pub async fn ask(self, request: HelperRequest) -> HelperReport {
        let tasks = request.tasks();
        let patience = PATIENCE + PATIENCE_PER_TASK * tasks.len().try_into().unwrap_or(u32::MAX);
        let order = NumberedRequest {
            by: now() + patience,
            request,
            number: 0,
        };
        match wire::exchange(self.socket, order, patience).await {
            Ok(report) => report,
            // A headless run exits once its work has been stopped, and may take its helper along
            // before the answer.
            Err(error)
                if error.kind() != io::ErrorKind::TimedOut && exits_soon(self.agent).await =>
            {
                HelperReport {
                    ended: tasks,
                    ..HelperReport::default()
                }
            }
            Err(error) => HelperReport::of_error(format!("the plugin does not answer: {error}")),
        }
    }
}

async fn exits_soon(agent: Process) -> bool {
    match Handle::pin(agent) {
        Ok(Some(handle)) => matches!(
            tokio::time::timeout(EXITING_TAKES, handle.exited()).await,
            Ok(Ok(()))
        ),
        pinned => pinned.is_ok(),
    }
}

/// The callers that wait for the module, by their orders' numbers.
type Callers = Arc<Mutex<BTreeMap<u64, mpsc::Sender<HelperReport>>>>;

/// Returns once the agent has closed our input, or our files have been removed.
pub fn serve_as_helper(places: &Places, agent: u32) -> anyhow::Result<()> {
    ensure!(
        descends_from(&SystemTable, std::process::id(), agent),
        "process {agent} did not start this helper"
    );
    let process =
        |pid| -> anyhow::Result<Process> { Ok(SystemTable.find(pid)?.context("it has gone")?.id) };
    let key = SessionKey::from(process(agent)?);
    let own = process(std::process::id())?;
    let journal = Journal::open_to_write(places).context("cannot open the journal")?;
    let socket = journal.socket_for_helper(&key, own);
    let calls = socket::listen(&socket)
        .with_context(|| format!("cannot listen at {}", socket.display()))?;
    let announcement = journal.announce_helper(&key, own)?;
    let callers = Callers::default();
    let waiting = callers.clone();
    std::thread::spawn(move || {
        for (number, call) in (1..).zip(calls) {
            let waiting = waiting.clone();
            std::thread::spawn(move || wire::send(&call, &pass_on(&call, number, &waiting)));
        }
    });
    for line in io::stdin().lock().lines().map_while(Result::ok) {
        let Ok(report) = serde_json::from_str::<HelperReport>(&line) else {
            continue;
        };
        for (event, at) in events_of(&report) {
            record(event, at, &key, &journal);
        }
        if let Err(error) = record_costs(&report, &key, &journal) {
            tracing::warn!("Cannot write the costs of session {key}: {error}");
        }
        match report.number {
            Some(number) => {
                if let Some(caller) = lock(&callers).remove(&number) {
                    _ = caller.send(report);
                }
            }
            // A logout empties the runtime folder, and an agent in tmux lives on.
            None if !announcement.exists() => break,
            None => {}
        }
    }
    _ = std::fs::remove_file(socket);
    Ok(())
}

fn pass_on(call: &Call, number: u64, callers: &Callers) -> HelperReport {
    let order = match wire::receive::<NumberedRequest>(call) {
        Ok(order) => NumberedRequest { number, ..order },
        Err(error) => {
            return HelperReport::of_error(format!("that is no request of the plugin's: {error}"));
        }
    };
    let (caller, report) = mpsc::channel();
    lock(callers).insert(number, caller);
    let sent = wire::send(io::stdout().lock(), &order);
    let report = sent.ok().and_then(|()| {
        report
            .recv_timeout(order.by.since(now()).min(LONGEST_WAIT))
            .ok()
    });
    lock(callers).remove(&number);
    report.unwrap_or_else(|| HelperReport::of_error("the agent does not answer".into()))
}

fn events_of(report: &HelperReport) -> Vec<(Event, Time)> {
    let mut events = Vec::new();
    if let Some(at) = report.turn_ended_at {
        events.push((Event::Turn(TurnEvent::Ended(Outcome::Interrupted)), at));
    }
    for task in &report.ended {
        let ended = TaskEvent::Ended {
            task: task.clone(),
            how: Ending::Stopped,
        };
        events.push((Event::Task(ended), now()));
    }
    if report.wakeups_cancelled {
        events.push((Event::Task(TaskEvent::WakeupsCancelled), now()));
    }
    events
}

/// The next price has the running total again, so a write that fails is not repeated.
fn record_costs(report: &HelperReport, key: &SessionKey, journal: &Journal) -> io::Result<()> {
    let price = report.price.clone().map(UsageEvent::Priced);
    let limits = report.limits.clone().map(UsageEvent::PlanLimits);
    let events: Vec<_> = price.into_iter().chain(limits).map(Event::Usage).collect();
    if events.is_empty() {
        Ok(())
    } else {
        journal.record_costs(key, events)
    }
}

/// No other record tells of what the module has ended, so a write that fails is tried again for as
/// long as the helper lives.
fn record(event: Event, at: Time, key: &SessionKey, journal: &Journal) {
    let Err(error) = journal.record_at(key, event.clone(), at) else {
        return;
    };
    tracing::warn!("Cannot write the journal of session {key}: {error}");
    let key = key.clone();
    let journal = journal.clone();
    std::thread::spawn(move || {
        let mut backoff = Backoff::default();
        loop {
            std::thread::sleep(backoff.next_pause());
            if journal.record_at(&key, event.clone(), at).is_ok() {
                return;
            }
        }
    });
}
