//! "Stop everything": the tasks that the person was shown, and then what those have left running.

use std::collections::BTreeSet;

use serde::Serialize;
use tokio::task::JoinSet;
use trueidle_lifecycle::{Session, SessionId, Task, TaskId, TaskRef};
use trueidle_view::labelled;

use super::safety::Planner;
use super::stop::StopAll;
use crate::Places;
use crate::error::ActionError;
use crate::observe::{Observer, Sessions};
use crate::threads::on_a_thread;

#[derive(Debug, Default, Serialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct StopReport {
    pub stopped: usize,
    /// A sentence for each task that still runs.
    pub failures: Vec<String>,
}

pub struct StopEverything {
    places: Places,
    /// Each with its session's label.
    stops: Vec<(String, StopAll)>,
    /// A leftover of any other conversation is no work of these tasks.
    conversations: BTreeSet<SessionId>,
    /// Each of these is being stopped already, or was not shown to the person.
    known_leftovers: BTreeSet<TaskId>,
}

impl StopEverything {
    /// A task that has ended since it was shown is passed over.
    pub fn plan(sessions: &Sessions, shown: &[TaskRef]) -> Result<Self, ActionError> {
        let was_shown = |session: &Session, task: &Task| {
            let is_it =
                |target: &TaskRef| target.session == *session.key() && target.task == task.facts.id;
            !task.is_durable() && shown.iter().any(is_it)
        };
        let lifecycle = &sessions.state.lifecycle;
        let conversations = shown
            .iter()
            .filter_map(|target| lifecycle.session(&target.session))
            .map(|session| session.id().clone());
        let tasks = lifecycle.sessions().flat_map(Session::tasks);
        let leftovers = tasks.filter(|task| task.is_leftover());
        Ok(Self {
            places: sessions.places.clone(),
            stops: plan_stops(sessions, was_shown)?,
            conversations: conversations.collect(),
            known_leftovers: leftovers.map(|task| task.facts.id.clone()).collect(),
        })
    }

    pub async fn carry_out(self) -> Result<StopReport, ActionError> {
        let mut report = StopReport::default();
        carry_out_together(self.stops, &mut report).await;
        // A task's daemon may be listed only once the task has ended. A running engine would get to
        // that after a pause, so the processes are looked at afresh.
        let plan_the_rest = move || {
            let is_new = |session: &Session, task: &Task| {
                task.is_leftover()
                    && self.conversations.contains(session.id())
                    && !self.known_leftovers.contains(&task.facts.id)
            };
            plan_stops(&Observer::of_this_system(self.places).sessions, is_new)
        };
        carry_out_together(on_a_thread(plan_the_rest).await??, &mut report).await;
        report.failures.sort();
        Ok(report)
    }
}

fn plan_stops(
    sessions: &Sessions,
    is_meant: impl Fn(&Session, &Task) -> bool,
) -> Result<Vec<(String, StopAll)>, ActionError> {
    let planner = Planner::new(sessions)?;
    let mut stops = Vec::new();
    for (session, label) in labelled(sessions.state.lifecycle.sessions()) {
        let tasks: Vec<_> = session
            .tasks()
            .filter(|task| is_meant(session, task))
            .collect();
        if !tasks.is_empty() {
            stops.push((label, StopAll::of(session, tasks.into_iter(), &planner)));
        }
    }
    Ok(stops)
}

async fn carry_out_together(stops: Vec<(String, StopAll)>, report: &mut StopReport) {
    let running = stops
        .into_iter()
        .map(|(label, stop)| async move { (label, stop.try_each().await) });
    for (label, (stopped, failures)) in running.collect::<JoinSet<_>>().join_all().await {
        report.stopped += stopped;
        let named = failures.iter().map(|failure| format!("{label}: {failure}"));
        report.failures.extend(named);
    }
}
