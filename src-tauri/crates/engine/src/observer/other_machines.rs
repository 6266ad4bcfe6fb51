//! Where the observer meets the other machines.

use trueidle_lifecycle::{Alert, AlertKind, Finished, SessionKey, SessionState, Time};
use trueidle_system::ProcessTable;

use super::Observer;
use crate::runtime::Role;
use crate::{Host, Miss, Resume, Survey};

impl<Table: ProcessTable> Observer<Table> {
    /// From now on each rest is kept, or passed on.
    pub(crate) fn take_role(&mut self, role: Role, now: Time) {
        self.role = Some(role);
        self.apply_role(now);
        self.begin_rests(now);
    }

    pub(super) fn apply_role(&mut self, now: Time) {
        let is_serving = self.role == Some(Role::Serving);
        self.state.lifecycle.set_reminders(self.in_force.settings.notifications.waiting || is_serving);
        if self.role == Some(Role::AllMachines) {
            self.machines.follow(Host::all_of(&self.in_force.settings.machines), now);
        }
    }

    pub(super) fn merge_other_machines(
        &mut self,
        alerts: &mut Vec<Alert>,
        rests: &mut Vec<Finished>,
        now: Time,
    ) {
        self.machines.merge(&self.state.lifecycle, alerts, rests, now);
        let reminds = self.in_force.settings.notifications.waiting;
        alerts.retain(|alert| reminds || alert.kind != AlertKind::Waiting || alert.machine.is_none());
    }
}

#[doc(hidden)]
impl Observer {
    /// Adds the other machines, for a single look. It blocks while they answer.
    pub fn take_survey(&mut self, survey: Survey) {
        self.machines.take_survey(survey, crate::now());
        self.merge_other_machines(&mut Vec::new(), &mut Vec::new(), crate::now());
        self.review_rests(Vec::new(), crate::now());
    }

    /// `None` for a session of this machine.
    pub fn host_of(&self, key: &SessionKey) -> Option<&Host> {
        self.machines.host_of(key)
    }

    /// The machine of a session that is not on this one, and the way back to it if it has ended.
    #[doc(hidden)]
    pub fn whereabouts(&self, key: &SessionKey) -> Option<(Host, Option<Miss>)> {
        let host = self.host_of(key)?.clone();
        let has_ended = self
            .snapshot(crate::now())
            .sessions
            .iter()
            .all(|it| it.key != *key || it.state == SessionState::Ended);
        let ended = has_ended.then(|| Miss::of_an_ended(self.resume_there(key).map(|resume| resume.command)));
        Some((host, ended))
    }

    /// For a listed session of another machine.
    pub fn resume_there(&self, key: &SessionKey) -> Option<Resume> {
        self.machines.resume_of(key)
    }
}
