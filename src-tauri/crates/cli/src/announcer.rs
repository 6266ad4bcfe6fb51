//! Notifies of an engine's alerts and acts on the budget, for a command that has no list to show.

use std::sync::{Arc, OnceLock};
use std::time::Duration;

use trueidle_engine::{Client, Engine, Notifier, Places, Request, Update};
use trueidle_view::Snapshot;

pub struct Announcer {
    notifier: Notifier,
    /// For a notification's button, and the budget. The engine is made after whatever it calls.
    pub engine: Arc<OnceLock<Engine>>,
    /// How long another TrueIdle process has to send each alert first.
    pub deference: Duration,
}

impl Announcer {
    pub fn new(places: &Places) -> Self {
        let notifier = Notifier::in_a_terminal(places);
        notifier.send_unsent();
        Self {
            notifier,
            engine: Arc::default(),
            deference: Duration::ZERO,
        }
    }

    /// This never blocks.
    pub fn follow(&self, update: &Update, on_failure: impl FnOnce(String) + Send + 'static) {
        let alert = match update {
            Update::Snapshot(snapshot) => {
                self.enforce_budgets(snapshot);
                return self.notifier.follow(snapshot);
            }
            Update::Alert(alert) => alert.clone(),
        };
        let notifier = self.notifier.clone();
        let engine = self.engine.clone();
        let deference = self.deference;
        let send = move || -> anyhow::Result<()> {
            std::thread::sleep(deference);
            if notifier.notify_without_a_list(&alert)? {
                crate::runtime::block_on(engine.wait().act_on(&alert))??;
            }
            Ok(())
        };
        std::thread::spawn(move || {
            if let Err(error) = send() {
                tracing::warn!("watch: {error:#}");
                on_failure(format!("{error:#}"));
            }
        });
    }

    fn enforce_budgets(&self, snapshot: &Snapshot) {
        for session in snapshot.budgets_to_enforce.iter().cloned() {
            let engine = self.engine.clone();
            let enforce = move || -> anyhow::Result<()> {
                crate::runtime::block_on(engine.wait().send(Request::EnforceBudget(session)))??;
                Ok(())
            };
            std::thread::spawn(move || {
                if let Err(error) = enforce() {
                    tracing::warn!("Cannot act on a budget: {error:#}");
                }
            });
        }
    }
}
