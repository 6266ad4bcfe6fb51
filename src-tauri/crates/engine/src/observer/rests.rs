//! Writes each rest to the history, and follows which are unseen.

use std::path::Path;
use std::time::Duration;

use trueidle_agents::adapter::KEPT_OUTPUT_BYTES;
use trueidle_agents::reader::Problem;
use trueidle_lifecycle::text::counted;
use trueidle_lifecycle::{Ending, Event, Finished, SessionKey, Time};
use trueidle_system::ProcessTable;

use super::Observer;
use super::missed_rests::MissedRests;
use crate::history::{Presence, READING_TAKES, Unseen, Unwritten};
use crate::runtime::Role;
use crate::{History, Places};

const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
const RESTS_BETWEEN_SWEEPS: usize = 100;
/// Of a session's latest setbacks. Each task's end brings another look.
const MOST_OUTPUTS_AT_ONCE: usize = 20;

pub(crate) struct Rests {
    pub unseen: Unseen,
    pub(super) unwritten: Unwritten,
    pub(super) missed: MissedRests,
    /// Those that wait to be sent to the machine that we serve.
    unsent: Vec<Finished>,
    /// `None` until the first sweep, and after a change of settings.
    sweep_at: Option<Time>,
    kept_since_sweep: usize,
    /// Why its folders cannot be made or listed.
    folder_failure: Option<String>,
}

impl Rests {
    pub fn of(places: &Places) -> Self {
        Self {
            unseen: Unseen::new(History::of(places)),
            unwritten: Unwritten::default(),
            missed: MissedRests::default(),
            unsent: Vec::new(),
            sweep_at: None,
            kept_since_sweep: 0,
            folder_failure: None,
        }
    }

    pub fn next_deadline(&self) -> Option<Time> {
        [self.sweep_at, self.unwritten.retry_at(), self.missed.next_deadline()].into_iter().flatten().min()
    }

    pub fn settings_changed(&mut self) {
        self.sweep_at = None;
        self.unseen.settings_changed();
    }

    pub fn problem(&self) -> Option<Problem> {
        let cause = match (self.unwritten.problem(), &self.folder_failure) {
            (Some((cause, count)), _) => {
                format!("{cause}. {} to be tried again", counted(count, "entry waits", "entries wait"))
            }
            (None, Some(cause)) => cause.clone(),
            (None, None) => return None,
        };
        Some(Problem::WithRemedy {
            found: format!("Cannot keep the history in {}: {cause}.", self.unseen.history.folder().display()),
            remedy: "Make room there, or mend that folder's owner and permissions.",
        })
    }
}

impl<Table: ProcessTable> Observer<Table> {
    /// Only an engine that keeps running does.
    pub(super) fn writes_history(&self) -> bool {
        self.role.is_some_and(|role| role != Role::Serving)
    }

    pub(super) fn begin_rests(&mut self, now: Time) {
        self.state.lifecycle.take_finished();
        self.list_unseen(now);
        self.begin_catching_up(now);
        for key in self.state.select(|_| true) {
            self.keep_failed_output(&key, now);
        }
    }

    pub(super) fn list_unseen(&mut self, now: Time) {
        let writes = self.writes_history();
        let Rests { unseen, folder_failure, .. } = &mut self.rests;
        let made =
            if writes && self.in_force.settings.history.days > 0 { unseen.make_folders() } else { Ok(()) };
        *folder_failure = made.and(unseen.list_again(now)).err().map(|error| error.to_string());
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
        rests.iter_mut().for_each(|rest| self.complete(rest));
        rests
    }

    /// Adds what the reducer does not know.
    pub(super) fn complete(&self, rest: &mut Finished) {
        rest.resume = self.resume_command(rest.agent, &rest.key, &rest.session, rest.cwd.as_deref());
        for output in rest.tasks.iter_mut().filter_map(|task| task.output.as_mut()) {
            *output = crate::output::as_text(output);
        }
    }

    pub(crate) fn take_unsent_rests(&mut self) -> Vec<Finished> {
        std::mem::take(&mut self.rests.unsent)
    }

    pub(super) fn review_rests(&mut self, new: Vec<Finished>, now: Time) {
        if self.writes_history() {
            self.keep(new, now);
            self.catch_up(now);
            self.write_waiting_rests(now);
            self.note_progress(now);
            self.sweep_history(now);
        } else {
            self.rests.unsent.extend(new);
            if self.role.is_some() {
                self.state.lifecycle.take_past_rests();
            }
        }
        let here = self.state.lifecycle.sessions().map(Presence::of);
        let presences: Vec<_> = here.chain(self.machines.presences()).collect();
        self.rests.unseen.review(&presences, self.in_force.history_days, now);
    }

    pub(super) fn keep(&mut self, rests: Vec<Finished>, now: Time) {
        if rests.is_empty() {
            return;
        }
        self.rests.missed.schedule_progress(now);
        self.rests.unwritten.add(rests);
        if self.in_force.settings.history.days == 0 {
            // Their replies may be in a plugin's notes.
            self.rests.sweep_at = Some(now + READING_TAKES);
        }
    }

    fn write_waiting_rests(&mut self, now: Time) {
        let Rests { unseen, unwritten, .. } = &mut self.rests;
        // The person may have chosen to keep no history.
        if self.in_force.is_a_guess {
            return unwritten.hold();
        }
        if self.in_force.settings.history.days == 0 {
            *unwritten = Unwritten::default();
        }
        let written = unwritten.write(now, |rest| unseen.keep(rest, now));
        self.rests.kept_since_sweep += written;
        if written > 0 {
            self.rests.missed.schedule_progress(now);
            if self.rests.unseen.folder().is_none() || self.rests.folder_failure.is_some() {
                self.list_unseen(now);
            }
        }
    }

    fn sweep_history(&mut self, now: Time) {
        let rests = &mut self.rests;
        if rests.sweep_at.is_some_and(|due| due > now) && rests.kept_since_sweep < RESTS_BETWEEN_SWEEPS {
            return;
        }
        (rests.sweep_at, rests.kept_since_sweep) = (Some(now + SWEEP_INTERVAL), 0);
        let history = rests.unseen.history.clone();
        let sweep = move || {
            history
                .sweep_by_the_settings()
                .map_err(|error| tracing::warn!("Cannot tidy the history: {error}"))
        };
        _ = std::thread::Builder::new().spawn(sweep);
    }
}
