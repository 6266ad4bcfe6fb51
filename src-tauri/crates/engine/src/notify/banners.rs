//! The banners that this process has on screen. Each is withdrawn once it is no longer news.

use std::collections::BTreeMap;

use trueidle_lifecycle::{AlertKind, SessionKey, Time};
use trueidle_view::{Alert, Snapshot};

use super::os::Withdrawal;

const MOST_BANNERS: usize = 256;

#[derive(Debug, Default)]
pub(super) struct Banners {
    shown: BTreeMap<SessionKey, (Alert, Withdrawal)>,
    /// From the latest snapshot, since a banner can be outdated before it is on screen.
    facts: Option<Facts>,
}

#[derive(Debug)]
struct Facts {
    attended: BTreeMap<SessionKey, Time>,
    sessions: BTreeMap<SessionKey, SessionSummary>,
}

#[derive(Debug)]
struct SessionSummary {
    is_asking: bool,
    is_at_rest: bool,
    has_a_runaway: bool,
}

impl Facts {
    fn outdate(&self, alert: &Alert) -> bool {
        let session = self.sessions.get(&alert.key);
        self.attended
            .get(&alert.key)
            .is_some_and(|at| *at > alert.at)
            || match alert.kind {
                _ if alert.is_of_a_question() => session.is_none_or(|session| !session.is_asking),
                AlertKind::Waiting => session.is_none_or(|session| session.is_at_rest),
                AlertKind::Runaway => session.is_none_or(|session| !session.has_a_runaway),
                _ => false,
            }
    }
}

impl Banners {
    pub fn follow(&mut self, snapshot: &Snapshot) {
        let sessions = snapshot.sessions.iter().map(|session| {
            let has_a_runaway = session.tasks.iter().any(|task| task.runaway.is_some());
            (
                session.key.clone(),
                SessionSummary {
                    is_asking: session.question.is_some(),
                    is_at_rest: session.at_rest,
                    has_a_runaway,
                },
            )
        });
        self.facts = Some(Facts {
            attended: snapshot.attended.clone(),
            sessions: sessions.collect(),
        });
        self.withdraw_outdated();
    }

    pub fn is_outdated(&self, alert: &Alert) -> bool {
        self.facts
            .as_ref()
            .is_some_and(|facts| facts.outdate(alert))
    }

    /// `banner` is `None` if another process has shown this alert, or none need. It still replaces
    /// the last.
    pub fn replace(&mut self, alert: &Alert, banner: Option<Withdrawal>) {
        if self
            .shown
            .get(&alert.key)
            .is_some_and(|(shown, _)| shown.at > alert.at)
        {
            return withdraw(banner);
        }
        withdraw(self.shown.remove(&alert.key).map(|(_, older)| older));
        self.shown
            .extend(banner.map(|banner| (alert.key.clone(), (alert.clone(), banner))));
        if self.shown.len() > MOST_BANNERS {
            let oldest = self.shown.values().map(|(alert, _)| alert.at).min();
            self.shown.retain(|_, (alert, _)| Some(alert.at) != oldest);
        }
        self.withdraw_outdated();
    }

    fn withdraw_outdated(&mut self) {
        let Some(facts) = &self.facts else { return };
        withdraw(
            self.shown
                .extract_if(.., |_, (alert, _)| facts.outdate(alert))
                .map(|(_, (_, banner))| banner),
        );
    }
}

/// On a thread, since the daemon may be slow and the caller may be the engine's task.
fn withdraw(banners: impl IntoIterator<Item = Withdrawal>) {
    let banners: Vec<_> = banners.into_iter().collect();
    if !banners.is_empty() {
        _ = std::thread::Builder::new().spawn(move || {
            for banner in banners {
                banner.carry_out();
            }
        });
    }
}
