//! What a session or subagent has done, and what a failed task printed. It is read only when someone looks.

use std::collections::BTreeMap;

use trueidle_agents::recap::{Errand, Later, Recap};
use trueidle_lifecycle::{Ending, SessionKey, TaskKind, TaskRef};

use crate::output::as_text;
use crate::{ActionError, History, Observer, now};

const OUTPUT_BYTES: u64 = 16 << 10;

#[doc(hidden)]
impl Observer {
    /// `None` for a session that has no files on this machine.
    pub fn plan_recap(&self, key: &SessionKey) -> Result<Option<Later<Recap>>, ActionError> {
        let session = self.session(key)?;
        let since = session.typed_at().unwrap_or(session.identity().started_at);
        Ok(self.adapter_of(session).and_then(|adapter| adapter.recap(session, since)))
    }

    pub fn plan_errand(&self, target: &TaskRef) -> Result<Option<Later<Errand>>, ActionError> {
        let (session, task) = self.task(target)?;
        let adapter = self.adapter_of(session).filter(|_| task.facts.kind == TaskKind::Subagent);
        Ok(adapter.and_then(|adapter| adapter.errand(session, task)))
    }

    /// From its file while that lasts, and then from the history.
    pub fn plan_past_output(&self, target: TaskRef) -> impl FnOnce() -> Option<String> + Send + use<> {
        let session = self.state.lifecycle.session(&target.session);
        let task = session.and_then(|session| session.task(&target.task));
        let file = session.zip(task).and_then(|(session, task)| self.output_of(session, task));
        let (kept, history) = (task.and_then(|task| task.last_output.clone()), History::of(self.places()));
        move || {
            let in_its_file =
                file.and_then(|file| file.read(0, OUTPUT_BYTES).ok()).map(|excerpt| excerpt.text());
            in_its_file.or_else(|| kept.or_else(|| history.output_of(&target)).map(|output| as_text(&output)))
        }
    }

    /// The tasks that have failed, in a session of this machine or in the history, each with its name.
    pub fn failed_tasks(&self) -> BTreeMap<TaskRef, String> {
        let mut all = BTreeMap::new();
        for session in self.state.lifecycle.sessions() {
            for task in session.setbacks().filter(|it| it.setback() == Some(Ending::Failed)) {
                let target = TaskRef { session: session.key().clone(), task: task.facts.id.clone() };
                all.insert(target, task.name().to_owned());
            }
        }
        for rest in History::of(self.places()).read(now()).rests {
            for task in rest.tasks.into_iter().filter(|task| task.output.is_some()) {
                all.insert(TaskRef { session: rest.key.clone(), task: task.id }, task.description);
            }
        }
        all
    }
}
