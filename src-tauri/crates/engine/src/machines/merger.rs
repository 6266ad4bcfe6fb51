//! Puts the other machines' sessions, alerts and rests beside this one's, each once.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use trueidle_lifecycle::{AlertKind, Lifecycle, Reach, SessionId, SessionKey, Time};
use trueidle_view::{Alert, Finished, SessionView, Snapshot};

use super::links::LinkEvent;
use super::machine::{Link, Machine, Received};
use super::protocol::SessionReport;
use super::remote::disconnected;
use super::{Host, Remote, Survey};
use crate::ActionError;
use crate::store::history::Presence;

const REMEMBERED: usize = 1024;
/// Word of a session's end comes from one machine first, and from any other within this.
const END_TRAVELS: Duration = Duration::from_secs(15);

/// Names an alert, or with no kind a rest, alike over every link.
type AlertId = (SessionKey, SessionId, Option<AlertKind>, Time);

#[derive(Debug, Default)]
pub(crate) struct Merger {
    machines: Vec<Machine>,
    /// The sessions that are listed under another key: a machine may be this one, have two names,
    /// or share its home folder.
    doubles: BTreeSet<SessionKey>,
    /// Since when each of those has had no twin.
    bereft: BTreeMap<SessionKey, Time>,
    told: VecDeque<AlertId>,
    alerts: Vec<Alert>,
    rests: Vec<Finished>,
    missed_rests: Vec<Finished>,
}

/// What one machine says of a session.
struct Mention<'a> {
    key_here: SessionKey,
    key_there: &'a SessionKey,
    is_proved: bool,
    is_lost: bool,
}

impl Merger {
    pub fn hosts(&self) -> impl Iterator<Item = &Host> + Clone {
        self.machines.iter().map(|machine| &machine.host)
    }

    pub fn follow(&mut self, hosts: Vec<Host>, now: Time) {
        if self.hosts().ne(&hosts) {
            let mut known: BTreeMap<_, _> = self
                .machines
                .drain(..)
                .map(|machine| (machine.host.clone(), machine))
                .collect();
            let machine = |host: Host| {
                known
                    .remove(&host)
                    .unwrap_or_else(|| Machine::new(host, now))
            };
            self.machines = hosts.into_iter().map(machine).collect();
            self.doubles.clear();
        }
    }

    pub fn take_survey(&mut self, survey: Survey, now: Time) {
        self.machines = survey
            .finish()
            .map(|(host, known)| Machine::as_known(host, known, now))
            .collect();
    }

    pub fn take_in(&mut self, host: &Host, event: LinkEvent, now: Time) {
        let Some(machine) = self
            .machines
            .iter_mut()
            .find(|machine| machine.host == *host)
        else {
            return;
        };
        let Received {
            alerts,
            rests,
            missed_rests,
        } = machine.take_in(event, now);
        self.missed_rests
            .extend(missed_rests.into_iter().map(|rest| machine.rest_here(rest)));
        let mut is_new = |key: &SessionKey, id: &SessionId, kind, cause_at| {
            let told = (key.clone(), id.clone(), kind, cause_at);
            let is_new = !self.told.contains(&told);
            self.told.truncate(REMEMBERED);
            self.told.push_front(told);
            is_new
        };
        let alerts = alerts
            .into_iter()
            .filter(|alert| is_new(&alert.key, &alert.session, Some(alert.kind), alert.cause_at));
        self.alerts
            .extend(alerts.map(|alert| machine.alert_here(alert)));
        let rests = rests
            .into_iter()
            .filter(|rest| is_new(&rest.key, &rest.session, None, rest.cause_at));
        self.rests.extend(rests.map(|rest| machine.rest_here(rest)));
    }

    /// What finished on the machines before their links began, since the last call.
    pub fn take_missed_rests(&mut self) -> Vec<Finished> {
        let mut rests = std::mem::take(&mut self.missed_rests);
        rests.retain(|rest| !self.doubles.contains(&rest.key));
        rests
    }

    /// The machines whose rests have all been handed on, and up to when.
    pub fn complete_until(&self) -> impl Iterator<Item = (&Host, Time)> {
        self.machines
            .iter()
            .filter_map(|machine| Some((&machine.host, machine.complete_until()?)))
    }

    /// Adds what the machines have brought to this one's alerts and rests.
    pub fn merge(
        &mut self,
        lifecycle: &Lifecycle,
        alerts: &mut Vec<Alert>,
        rests: &mut Vec<Finished>,
        now: Time,
    ) {
        if self.machines.is_empty() {
            return;
        }
        alerts.append(&mut self.alerts);
        rests.append(&mut self.rests);
        // A session's last alert comes when it is no longer listed, so the doubles of before count
        // too.
        let (doubles, listed) = self.find_doubles(lifecycle, now);
        let before = std::mem::replace(&mut self.doubles, doubles);
        let is_told = |key: &SessionKey| {
            !self.doubles.contains(key) && (listed.contains(key) || !before.contains(key))
        };
        alerts.retain(|alert| is_told(&alert.key));
        rests.retain(|rest| is_told(&rest.key));
    }

    /// Also returns the sessions that stand for themselves.
    fn find_doubles(
        &mut self,
        lifecycle: &Lifecycle,
        now: Time,
    ) -> (BTreeSet<SessionKey>, BTreeSet<SessionKey>) {
        let mut by_id = BTreeMap::<&SessionId, Vec<(usize, Mention)>>::new();
        for session in lifecycle.sessions().filter(|session| session.is_listed()) {
            let is_proved = matches!(session.identity().reach, Reach::Local(_));
            let mention = Mention {
                key_here: session.key().clone(),
                key_there: session.key(),
                is_proved,
                is_lost: false,
            };
            by_id.entry(session.id()).or_default().push((0, mention));
        }
        for (source, machine) in (1..).zip(&self.machines) {
            for SessionReport {
                view, is_proved, ..
            } in &machine.news.sessions
            {
                let key_here = machine.host.key_here(&view.key);
                let is_lost = machine.lost().is_some();
                let mention = Mention {
                    key_here,
                    key_there: &view.key,
                    is_proved: *is_proved,
                    is_lost,
                };
                by_id.entry(&view.id).or_default().push((source, mention));
            }
        }
        let mut doubles = BTreeSet::new();
        let mut listed = BTreeSet::new();
        let mut bereft = BTreeMap::new();
        for mut mentions in by_id.into_values() {
            mentions.sort_by_key(|(source, report)| (!report.is_proved, report.is_lost, *source));
            for (place, (source, report)) in mentions.iter().enumerate() {
                let is_the_same = |(other_source, other): &(usize, Mention)| {
                    other_source != source
                        && (other.key_there == report.key_there
                            || !other.is_proved
                            || !report.is_proved)
                };
                let outlives_its_twin = mentions.len() == 1
                    && *source > 0
                    && self.doubles.contains(&report.key_here)
                    && {
                        let since = self.bereft.get(&report.key_here).copied().unwrap_or(now);
                        bereft.insert(report.key_here.clone(), since);
                        now.since(since) < END_TRAVELS
                    };
                let is_a_double = mentions[..place].iter().any(is_the_same) || outlives_its_twin;
                if is_a_double {
                    &mut doubles
                } else {
                    &mut listed
                }
                .insert(report.key_here.clone());
            }
        }
        self.bereft = bereft;
        (doubles, listed)
    }

    fn reports(&self) -> impl Iterator<Item = (&Machine, &SessionReport, SessionKey)> {
        let all = self.machines.iter().flat_map(|machine| {
            machine
                .news
                .sessions
                .iter()
                .map(move |report| (machine, report, machine.host.key_here(&report.view.key)))
        });
        all.filter(|(.., key)| !self.doubles.contains(key))
    }

    pub fn presences(&self) -> impl Iterator<Item = Presence<'_>> {
        self.reports().map(|(machine, report, key)| Presence {
            key: std::borrow::Cow::Owned(key),
            id: &report.view.id,
            is_listed: true,
            attended_at: report.attended_at.map(|at| machine.offset.here(at)),
            typed_at: report
                .typed_at
                .filter(|_| !report.is_headless)
                .map(|at| machine.offset.here(at)),
        })
    }

    pub fn add_to(&self, snapshot: &mut Snapshot, lifecycle: &Lifecycle) {
        if self.machines.is_empty() {
            return;
        }
        snapshot
            .sessions
            .retain(|session| !self.doubles.contains(&session.key));
        let mut taken: BTreeSet<_> = snapshot
            .sessions
            .iter()
            .map(|session| session.label.to_lowercase())
            .collect();
        for (machine, report, key) in self.reports() {
            let view = machine.session_here(report, snapshot.at);
            let numbered = (2..).map(|number| format!("{} · #{number}", view.label));
            let label = [view.label.clone()]
                .into_iter()
                .chain(numbered)
                .find(|label| taken.insert(label.to_lowercase()));
            let label = label.unwrap_or_default();
            let profile = lifecycle.profile_of(view.agent);
            snapshot.sessions.push(SessionView {
                label,
                profile,
                ..view
            });
            snapshot
                .attended
                .extend(report.attended_at.map(|at| (key, machine.offset.here(at))));
        }
        for machine in &self.machines {
            let here = |key| machine.host.key_here(key);
            snapshot.machines.push(machine.view());
            snapshot.problems.extend(machine.problems(snapshot.at));
            snapshot
                .left_unfinished
                .extend(machine.news.left_unfinished.iter().map(here));
            snapshot
                .ended_failed
                .extend(machine.news.ended_failed.iter().map(here));
        }
    }

    pub fn host_of(&self, key: &SessionKey) -> Option<&Host> {
        self.hosts().find(|host| host.key_there(key).is_some())
    }

    /// A session's machine, and the open link to it. A single look has none, although the machine
    /// has answered.
    pub fn link_for(&self, key: &SessionKey) -> Result<(Host, Option<Remote>), ActionError> {
        let machine = self
            .machines
            .iter()
            .find(|machine| machine.host.key_there(key).is_some());
        let Machine { host, link, .. } = machine.ok_or(ActionError::Gone { what: "session" })?;
        match link {
            Link::Connected(remote) => Ok((host.clone(), remote.clone())),
            Link::Connecting => Err(ActionError::Refused(disconnected(host))),
            Link::Lost(lost) => Err(ActionError::Refused(format!(
                "{} {}",
                disconnected(host),
                lost.cause
            ))),
        }
    }

    pub fn resume_command_of(&self, key: &SessionKey) -> Option<String> {
        let (machine, report, _) = self.reports().find(|(.., listed)| listed == key)?;
        Some(machine.host.command_here(report.resume.as_deref()?))
    }
}

#[cfg(test)]
mod tests {
    use trueidle_lifecycle::{Event, Observation, SessionEvent, Source};

    use super::super::cache::Known;
    use super::super::protocol::MachineReport;
    use super::*;

    #[test]
    fn a_double_that_outlasts_its_twin_is_listed_again() {
        let at = |seconds: i64| Time::from_millis(seconds * 1000);
        let mut here = Lifecycle::default();
        let nothing = Lifecycle::default();
        let key = SessionKey::from("1-1");
        let event = Event::Session(SessionEvent::ConversationNamed {
            id: "chat".into(),
            cwd: None,
        });
        here.apply(
            &key,
            Observation {
                at: at(0),
                source: Source::Record,
                event,
            },
            at(0),
        );
        let report = serde_json::json!({
            "view": trueidle_view::snapshot(&here, at(0)).sessions[0], "started_at": at(0), "is_nested": false,
            "is_headless": false, "is_proved": false, "has_helper": false, "setbacks": [],
        });
        let news = MachineReport {
            sessions: vec![serde_json::from_value(report).unwrap()],
            ..MachineReport::default()
        };
        let machine = Machine::as_known(
            "box".parse().unwrap(),
            Some(Known {
                news,
                ..Known::default()
            }),
            at(0),
        );
        let mut merger = Merger {
            machines: vec![machine],
            ..Merger::default()
        };
        let listed = [(&here, 0), (&nothing, 60), (&nothing, 61), (&nothing, 90)].map(
            |(lifecycle, seconds)| {
                merger.merge(lifecycle, &mut Vec::new(), &mut Vec::new(), at(seconds));
                merger.reports().count()
            },
        );
        assert_eq!(listed, [0, 0, 0, 1]);
    }
}
