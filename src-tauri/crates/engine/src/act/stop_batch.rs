//! The ending of tasks, from the request to the agent to the last signal.

use std::collections::BTreeMap;
use std::path::PathBuf;

use tokio::task::JoinSet;
use trueidle_agents::plan::Ask;
use trueidle_lifecycle::{Event, PersonEvent, TaskId};
use trueidle_system::{Process, Survivor};

use super::action_log::ActionLog;
use super::asking::{ask_agent, ask_wrapper};
use super::kill_set::{KillSet, unless_any_survive};
use super::plugin_requests::Answers;
use crate::error::ActionError;
use crate::stream::control::WrapperRequest;

/// Tasks whose processes are ended together, since each look for them reads the whole process
/// table.
#[derive(Debug)]
pub(super) struct StopBatch {
    /// Each with its name. There is at least one.
    pub tasks: Vec<(TaskId, String)>,
    pub kill_set: KillSet,
    /// Which of the tasks each process belongs to. Any other counts as the first's.
    pub owners: BTreeMap<Process, usize>,
    /// The tasks' processes are known, so they can be stopped without the agent's help.
    pub has_leader: bool,
    pub wrapper: Option<PathBuf>,
    pub ask: Option<Box<dyn Ask>>,
    pub log: ActionLog,
}

impl StopBatch {
    fn action(&self) -> String {
        format!(
            "Stop of {}",
            self.tasks
                .iter()
                .map(|(id, _)| id.as_str())
                .collect::<Vec<_>>()
                .join(", ")
        )
    }

    /// Must come before the agent is asked, or the tasks' ends could pass for news.
    pub fn announce(&self) {
        for (id, _) in &self.tasks {
            self.log
                .record(Event::Person(PersonEvent::StopRequested(id.clone())));
        }
        self.log.log_targets(&self.action(), &self.kill_set.family);
    }

    /// Returns each task's name and outcome, once all of their processes are gone.
    pub async fn carry_out(mut self, answers: &Answers) -> Vec<(String, Result<(), ActionError>)> {
        let action = self.action();
        let ended = if self
            .tasks
            .iter()
            .all(|(id, _)| matches!(answers.get(id), Some(Ok(()))))
        {
            self.kill_set
                .end_after_the_agent()
                .await
                .map_err(ActionError::from)
        } else {
            match self.ask_otherwise(answers).await {
                Err(error) if !self.has_leader => Err(error),
                asked => {
                    asked.unwrap_or_else(|error| self.log.log_failed_request(&action, &error));
                    self.kill_set.end().await.map_err(ActionError::from)
                }
            }
        };
        let mut outcomes: Vec<Result<Vec<Survivor>, _>> =
            self.tasks.iter().map(|_| Ok(Vec::new())).collect();
        match ended {
            Ok(survivors) => {
                for survivor in survivors {
                    let owner = self.owners.get(&survivor.id).copied().unwrap_or(0);
                    if let Ok(its_survivors) = &mut outcomes[owner] {
                        its_survivors.push(survivor);
                    }
                }
            }
            Err(error) => {
                outcomes.fill_with(|| Err(ActionError::Refused(error.to_string())));
                outcomes[0] = Err(error);
            }
        }
        let finish =
            |((task, name), ended): ((TaskId, String), Result<Vec<Survivor>, ActionError>)| {
                let survivors = ended.iter().flatten().map(|survivor| survivor.id).collect();
                let result = ended.and_then(|survivors| unless_any_survive(&survivors));
                let action = format!("Stop of {task}");
                let error = result.as_ref().err().map(ToString::to_string);
                self.log.record(Event::Person(PersonEvent::StopFinished {
                    task,
                    survivors,
                    error,
                }));
                self.log.log_outcome(&action, &result);
                (name, result)
            };
        self.tasks.into_iter().zip(outcomes).map(finish).collect()
    }

    /// An agent that stops a task itself tells the model why. Signals then only clear up after it.
    async fn ask_otherwise(&mut self, answers: &Answers) -> Result<(), ActionError> {
        let pending = self
            .tasks
            .iter()
            .map(|(id, _)| id)
            .filter(|id| !matches!(answers.get(*id), Some(Ok(()))));
        let refusal = pending
            .clone()
            .find_map(|id| answers.get(id)?.clone().err());
        match (self.ask.take(), &self.wrapper, refusal) {
            (Some(request), ..) => ask_agent(request).await,
            (None, Some(socket), _) => {
                let asks =
                    pending.map(|id| ask_wrapper(socket.clone(), WrapperRequest::Stop(id.clone())));
                asks.collect::<JoinSet<_>>()
                    .join_all()
                    .await
                    .into_iter()
                    .collect()
            }
            (None, None, Some(reason)) => Err(ActionError::Refused(reason)),
            (None, None, None) if self.has_leader => Ok(()),
            (None, None, None) => Err(ActionError::Refused("its agent cannot be asked".into())),
        }
    }
}
