//! Keeps each rest in the history, and follows which of them the person has not seen.

use std::path::Path;
use std::time::Duration;

use trueidle_agents::Problem;
use trueidle_agents::output::KEPT_OUTPUT_BYTES;
use trueidle_lifecycle::{Deadline, Ending, Event, SessionKey, TaskEvent, Time};
use trueidle_view::Finished;
use trueidle_view::text::counted;

use super::missed_rests::{MissedRests, without_doubles};
use super::role::Role;
use super::sessions::Sessions;
use crate::machines::Merger;
use crate::store::history::{Presence, READING_TAKES, Unseen, Unwritten};
use crate::store::settings::InForce;
use crate::{History, Places};

const SWEEP_INTERVAL: Duration = Duration::from_secs(3600);
const RESTS_BETWEEN_SWEEPS: usize = 100;
/// How many of a session's failed tasks keep their output. Each task's end brings another look.
const MOST_OUTPUTS_AT_ONCE: usize = 20;

pub(crate) struct HistoryKeeper {
    pub unseen: Unseen,
    pub missed: MissedRests,
    /// Only an engine that keeps running, and serves no other machine, writes the history.
    writes: bool,
    unwritten: Unwritten,
    /// The rests that wait to be sent to the machine that we serve.
    unsent: Vec<Finished>,
    /// `None` until the first sweep, and after a change of settings.
    sweep_at: Option<Deadline>,
    kept_since_sweep: usize,
    /// Why its folders cannot be made or listed.
    folder_failure: Option<String>,
}

impl HistoryKeeper {
    pub(super) fn of(places: &Places) -> Self {
        Self {
            unseen: Unseen::new(History::of(places)),
            missed: MissedRests::default(),
            writes: false,
            unwritten: Unwritten::default(),
            unsent: Vec::new(),
            sweep_at: None,
            kept_since_sweep: 0,
            folder_failure: None,
        }
    }

    /// From now on each rest is kept, or passed on.
    pub(super) fn begin(
        &mut self,
        role: Role,
        sessions: &mut Sessions,
        in_force: &InForce,
        now: Time,
    ) {
        self.writes = role != Role::Serving;
        self.list_unseen(sessions, in_force, now);
        self.missed.begin(sessions, self.writes, now);
        for key in sessions.state.select(|_| true) {
            keep_failed_output(sessions, &key, now);
        }
    }

    pub(super) fn next_deadline(&self) -> Option<Time> {
        [
            self.sweep_at.map(Deadline::due_at),
            self.unwritten.retry_at(),
            self.missed.next_deadline(),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    pub(super) fn settings_changed(&mut self) {
        self.sweep_at = None;
        self.unseen.settings_changed();
    }

    pub(super) fn problem(&self) -> Option<Problem> {
        let cause = match (self.unwritten.problem(), &self.folder_failure) {
            (Some((cause, count)), _) => {
                format!(
                    "{cause}. {} to be tried again",
                    counted(count, "entry waits", "entries wait")
                )
            }
            (None, Some(cause)) => cause.clone(),
            (None, None) => return None,
        };
        Some(Problem::WithRemedy {
            found: format!(
                "Cannot keep the history in {}: {cause}.",
                self.unseen.history.folder().display()
            ),
            remedy: "Make room there, or mend that folder's owner and permissions.",
        })
    }

    pub(super) fn list_unseen(&mut self, sessions: &mut Sessions, in_force: &InForce, now: Time) {
        let needs_folders = self.writes && in_force.settings.history.days > 0;
        let made = if needs_folders {
            self.unseen.make_folders()
        } else {
            Ok(())
        };
        self.folder_failure = made
            .and(self.unseen.list_again(now))
            .err()
            .map(|error| error.to_string());
        sessions.state.folders_changed = true;
    }

    /// Returns whether the path is the history's.
    pub(super) fn path_changed(
        &mut self,
        path: &Path,
        sessions: &mut Sessions,
        in_force: &InForce,
        now: Time,
    ) -> bool {
        match self.unseen.folder() {
            Some(folder) if folder == path => self.list_unseen(sessions, in_force, now),
            Some(folder) if path.starts_with(folder) => self.unseen.file_changed(path, now),
            _ => return false,
        }
        true
    }

    pub fn take_unsent(&mut self) -> Vec<Finished> {
        std::mem::take(&mut self.unsent)
    }

    /// `new` are this round's rests, of every machine.
    pub(super) fn review(
        &mut self,
        new: Vec<Finished>,
        sessions: &mut Sessions,
        machines: &mut Merger,
        in_force: &InForce,
        now: Time,
    ) {
        if self.writes {
            self.keep(new, in_force, now);
            let mut missed = self.missed.take(sessions, in_force, now);
            missed.extend(machines.take_missed_rests());
            self.keep_unless_known(missed, in_force, now);
            self.write_waiting_rests(sessions, in_force, now);
            self.missed
                .note_progress(sessions, machines, self.unwritten.is_complete(), now);
            self.sweep(now);
        } else {
            self.unsent.extend(new);
        }
        let here = sessions.state.lifecycle.sessions().map(Presence::of);
        let presences: Vec<_> = here.chain(machines.presences()).collect();
        self.unseen.review(&presences, in_force.history_days, now);
    }

    fn keep_unless_known(&mut self, rests: Vec<Finished>, in_force: &InForce, now: Time) {
        if let Some(earliest) = rests.iter().map(|rest| rest.at).min() {
            let mut known = self.unseen.history.entries_since(earliest);
            known.extend(self.unwritten.iter().cloned());
            self.keep(without_doubles(rests, &known), in_force, now);
        }
    }

    fn keep(&mut self, rests: Vec<Finished>, in_force: &InForce, now: Time) {
        if rests.is_empty() {
            return;
        }
        self.missed.schedule_progress(now);
        self.unwritten.add(rests);
        if in_force.settings.history.days == 0 {
            // The entries' replies may be in a plugin's notes.
            self.sweep_at = Some(Deadline::after(now, READING_TAKES));
        }
    }

    fn write_waiting_rests(&mut self, sessions: &mut Sessions, in_force: &InForce, now: Time) {
        // The person may have chosen to keep no history.
        if in_force.is_a_guess {
            return self.unwritten.hold();
        }
        if in_force.settings.history.days == 0 {
            self.unwritten = Unwritten::default();
        }
        let written = self
            .unwritten
            .write(now, |rest| self.unseen.keep(rest, now));
        self.kept_since_sweep += written;
        if written > 0 {
            self.missed.schedule_progress(now);
            if self.unseen.folder().is_none() || self.folder_failure.is_some() {
                self.list_unseen(sessions, in_force, now);
            }
        }
    }

    fn sweep(&mut self, now: Time) {
        if self.sweep_at.is_some_and(|sweep| !sweep.has_passed(now))
            && self.kept_since_sweep < RESTS_BETWEEN_SWEEPS
        {
            return;
        }
        self.sweep_at = Some(Deadline::after(now, SWEEP_INTERVAL));
        self.kept_since_sweep = 0;
        let history = self.unseen.history.clone();
        let sweep = move || {
            if let Err(error) = history.sweep_by_the_settings() {
                tracing::warn!("Cannot tidy the history: {error}");
            }
        };
        _ = std::thread::Builder::new().spawn(sweep);
    }
}

/// The agent may remove a failed task's output file long before the session rests.
pub(super) fn keep_failed_output(sessions: &mut Sessions, key: &SessionKey, now: Time) {
    let Some(session) = sessions.state.lifecycle.session(key) else {
        return;
    };
    let latest = session.badly_ended_tasks().rev().take(MOST_OUTPUTS_AT_ONCE);
    let unread = latest
        .filter(|task| task.bad_ending() == Some(Ending::Failed) && task.last_output.is_none());
    let events = unread.filter_map(|task| {
        let tail = sessions
            .output_of(session, task)?
            .read(0, KEPT_OUTPUT_BYTES as u64)
            .ok()?
            .text();
        Some(Event::Task(TaskEvent::Printed {
            task: task.facts.id.clone(),
            tail,
        }))
    });
    for event in events.collect::<Vec<_>>() {
        sessions.sink(key, now).observe(event);
    }
}
