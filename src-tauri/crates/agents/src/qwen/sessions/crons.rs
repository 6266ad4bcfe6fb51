//! A project's durable crons, which are listed under the session that will run them.

use std::io::ErrorKind;
use std::path::Path;

use trueidle_lifecycle::{Event, Process, ScheduleOwner, TaskEvent, TaskFacts};
use trueidle_system::files::read_small;

use crate::cron_file::read_text;
use crate::problem::Problem;
use crate::qwen::layout::Project;
use crate::qwen::records::files::{CronsLock, durable_crons};
use crate::qwen::sessions::conversation::Conversation;
use crate::sink::Sink;

#[derive(Default)]
pub struct DurableCrons {
    listed: Vec<TaskFacts>,
    pub problem: Option<Problem>,
}

impl DurableCrons {
    pub fn list(
        &mut self,
        project: &Project,
        agent: Process,
        conversations: &[Conversation],
        sink: &mut Sink,
    ) {
        let path = project.crons();
        let (crons, written_at) =
            match read_text(&path).and_then(|(text, at)| Ok((durable_crons(&text)?, at))) {
                Ok(read) => read,
                Err(error) if error.kind() == ErrorKind::NotFound => (Vec::new(), sink.now),
                Err(error) => {
                    self.problem = Some(Problem::unreadable(&path, &error));
                    return;
                }
            };
        self.problem = None;
        let holds_the_lock =
            !crons.is_empty() && holder_of(&project.crons_lock()) == Some(agent.pid);
        let mut list = Vec::new();
        for (mut facts, bound_to) in crons {
            let mut transcripts = conversations
                .iter()
                .flat_map(|conversation| conversation.transcripts.values());
            let is_own = transcripts
                .any(|transcript| transcript.decoder.durable_crons.contains_key(&facts.id));
            if let Some(schedule) = &mut facts.schedule {
                schedule.owner = if is_own {
                    ScheduleOwner::Project
                } else {
                    ScheduleOwner::AnotherConversation
                };
            }
            let runs_it = match bound_to {
                Some(id) => conversations
                    .iter()
                    .any(|conversation| conversation.id == id),
                None => holds_the_lock,
            };
            if runs_it {
                list.push(facts);
            }
        }
        if list != self.listed {
            self.listed = list.clone();
            let at = if sink.is_past() {
                written_at.min(sink.now)
            } else {
                sink.now
            };
            sink.observe_at(Event::Task(TaskEvent::DurableSchedulesListed(list)), at);
        }
    }
}

fn holder_of(lock: &Path) -> Option<u32> {
    Some(
        serde_json::from_slice::<CronsLock>(&read_small(lock).ok()?.0)
            .ok()?
            .pid,
    )
}
