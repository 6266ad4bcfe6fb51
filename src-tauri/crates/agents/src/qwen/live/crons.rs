//! A project's durable crons, which are listed under the session that will run them.

use std::io::ErrorKind;

use trueidle_lifecycle::{Event, TaskFacts};
use trueidle_system::files::read_small;

use super::follower::Follower;
use crate::cron_file::read_text;
use crate::qwen::files::{CronsLock, durable_crons};
use crate::reader::{Problem, Sink};

#[derive(Default)]
pub(super) struct DurableCrons {
    told: Vec<TaskFacts>,
    pub problem: Option<Problem>,
}

impl Follower {
    pub(super) fn list_durable_crons(&mut self, sink: &mut Sink) {
        let path = self.project.crons();
        let (crons, written_at) =
            match read_text(&path).and_then(|(text, at)| Ok((durable_crons(&text)?, at))) {
                Ok(read) => read,
                Err(error) if error.kind() == ErrorKind::NotFound => (Vec::new(), sink.now),
                Err(error) => return self.crons.problem = Some(Problem::unreadable(&path, &error)),
            };
        let holds_the_lock = !crons.is_empty()
            && read_small(&self.project.crons_lock()).is_ok_and(|(bytes, _)| {
                serde_json::from_slice::<CronsLock>(&bytes).is_ok_and(|lock| lock.pid == self.process.pid)
            });
        let mut list = Vec::new();
        for (mut facts, bound_to) in crons {
            let is_own = self.decoders().any(|decoder| decoder.durable_crons.contains(&facts.id));
            facts.schedule.iter_mut().for_each(|schedule| schedule.inherited = !is_own);
            list.extend(bound_to.map_or(holds_the_lock, |id| self.has_had(id.as_str())).then_some(facts));
        }
        self.crons.problem = None;
        if std::mem::replace(&mut self.crons.told, list.clone()) != list {
            let at = if sink.is_past() { written_at.min(sink.now) } else { sink.now };
            sink.observe_at(Event::DurableSchedulesListed(list), at);
        }
    }
}
