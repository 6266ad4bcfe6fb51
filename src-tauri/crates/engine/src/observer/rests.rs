//! Writes each rest to the history, and follows which are unseen.

use std::path::Path;
use std::time::Duration;

use trueidle_agents::adapter::KEPT_OUTPUT_BYTES;
use trueidle_agents::reader::Problem;
use trueidle_lifecycle::{Ending, Event, Finished, SessionKey, Time};
use trueidle_system::ProcessTable;

use super::Observer;
use crate::history::{Presence, Unseen};
use crate::runtime::Role;
use crate::{History, Places};

const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
const RESTS_BETWEEN_SWEEPS: usize = 100;
/// Of a session's latest setbacks. Each task's end brings another look.
const MOST_OUTPUTS_AT_ONCE: usize = 20;

pub(crate) struct Rests {
    pub unseen: Unseen,
    /// Those that wait to be sent to the machine that we serve.
    unsent: Vec<Finished>,
    swept_at: Option<Time>,
    kept_since_sweep: usize,
    failure: Option<String>,
}

impl Rests {
    pub fn of(places: &Places) -> Self {
        let unseen = Unseen::new(History::of(places));
        Self { unseen, unsent: Vec::new(), swept_at: None, kept_since_sweep: 0, failure: None }
    }

    pub fn next_sweep(&self) -> Option<Time> {
        self.swept_at.map(|at| at + SWEEP_INTERVAL)
    }

    pub fn settings_changed(&mut self) {
        self.swept_at = None;
        self.unseen.settings_changed();
    }

    pub fn problem(&self) -> Option<Problem> {
        self.failure.as_ref().map(|cause| Problem::WithRemedy {
            found: format!("Cannot keep the history in {}: {cause}.", self.unseen.history.folder().display()),
            remedy: "Make room there, or mend that folder's owner and permissions.",
        })
    }
}

impl<Table: ProcessTable> Observer<Table> {
    /// Only an engine that keeps running does.
    fn writes_history(&self) -> bool {
        self.role.is_some_and(|role| role != Role::Serving)
    }

    pub(super) fn begin_rests(&mut self, now: Time) {
        self.state.lifecycle.take_finished();
        self.list_unseen(now);
        for key in self.state.select(|_| true) {
            self.keep_failed_output(&key, now);
        }
    }

    pub(super) fn list_unseen(&mut self, now: Time) {
        let writes = self.writes_history();
        let Rests { unseen, failure, .. } = &mut self.rests;
        let made = if writes && self.settings.history.days > 0 { unseen.make_folders() } else { Ok(()) };
        *failure = made.and(unseen.list_again(now)).err().map(|error| error.to_string());
        self.state.folders_changed = true;
    }

    /// Returns whether the path is the history's.
    pub(super) fn history_changed(&mut self, path: &Path, now: Time) -> bool {
        match self.rests.unseen.folder() {
            Some(folder) if folder == path => self.list_unseen(now),
            Some(folder) if path.starts_with(folder) => self.rests.unseen.file_changed(path, now),
            _ => return false,
        }
        true
    }

    /// The agent may remove the file long before the session rests.
    pub(super) fn keep_failed_output(&mut self, key: &SessionKey, now: Time) {
        let Some(session) = self.state.lifecycle.session(key).filter(|_| self.role.is_some()) else { return };
        let latest = session.setbacks().rev().take(MOST_OUTPUTS_AT_ONCE);
        let unread =
            latest.filter(|task| task.setback() == Some(Ending::Failed) && task.last_output.is_none());
        let events = unread.filter_map(|task| {
            let tail = self.output_of(session, task)?.read(0, KEPT_OUTPUT_BYTES as u64).ok()?.text();
            Some(Event::TaskPrinted { task: task.facts.id.clone(), tail })
        });
        for event in events.collect::<Vec<_>>() {
            self.state.sink(key, now).observe(event);
        }
    }

    /// This machine's, since the last call.
    pub(super) fn new_rests(&mut self) -> Vec<Finished> {
        let mut rests = if self.role.is_some() { self.state.lifecycle.take_finished() } else { Vec::new() };
        for rest in &mut rests {
            rest.resume = self.resume_command(rest.agent, &rest.session, rest.cwd.as_deref());
            for output in rest.tasks.iter_mut().filter_map(|task| task.output.as_mut()) {
                *output = crate::output::as_text(output);
            }
        }
        rests
    }

    pub(crate) fn take_unsent_rests(&mut self) -> Vec<Finished> {
        std::mem::take(&mut self.rests.unsent)
    }

    pub(super) fn review_rests(&mut self, new: Vec<Finished>, now: Time) {
        let days = self.settings.history.days;
        if self.writes_history() {
            new.iter().filter(|_| days > 0).for_each(|rest| self.keep(rest, now));
            self.sweep_history(now);
        } else {
            self.rests.unsent.extend(new);
        }
        let here = self.state.lifecycle.sessions().map(Presence::of);
        self.rests.unseen.review(&here.chain(self.machines.presences()).collect::<Vec<_>>(), days, now);
    }

    fn keep(&mut self, rest: &Finished, now: Time) {
        let kept = self.rests.unseen.keep(rest, now);
        if kept.is_ok() && self.rests.unseen.folder().is_none() {
            self.list_unseen(now);
        }
        self.rests.failure = kept.err().map(|error| error.to_string());
        self.rests.kept_since_sweep += 1;
    }

    fn sweep_history(&mut self, now: Time) {
        let rests = &mut self.rests;
        if rests.next_sweep().is_some_and(|due| due > now) && rests.kept_since_sweep < RESTS_BETWEEN_SWEEPS {
            return;
        }
        (rests.swept_at, rests.kept_since_sweep) = (Some(now), 0);
        let history = rests.unseen.history.clone();
        let sweep = move || {
            history
                .sweep_by_the_settings()
                .map_err(|error| tracing::warn!("Cannot tidy the history: {error}"))
        };
        _ = std::thread::Builder::new().spawn(sweep);
    }
}
