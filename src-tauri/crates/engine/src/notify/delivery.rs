//! What became of each session's latest alert. It is kept in a file, so that any TrueIdle process
//! can say.

use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trueidle_lifecycle::{AlertKind, SessionKey, Time};
use trueidle_system::files::{entries, private_folder, read_small, write_atomically};
use trueidle_view::explain::alert_name;
use trueidle_view::{Alert, text};

use crate::Places;
use crate::store::settings::Withheld;

const KEPT_FOR: Duration = Duration::from_secs(7 * 86_400);

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Delivery {
    pub kind: AlertKind,
    pub at: Time,
    pub cause_at: Time,
    outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Shown,
    RangInATerminal,
    GivenToTheCommand,
    Withheld(Withheld),
    /// The person was at the session's terminal a moment ago, and may still be.
    Undecided,
    PersonWasThere,
    Failed,
}

#[derive(Clone, Debug)]
pub(crate) struct Deliveries {
    runtime: PathBuf,
}

impl Deliveries {
    pub fn of(places: &Places) -> Self {
        Self {
            runtime: places.runtime.clone(),
        }
    }

    fn folder(&self) -> PathBuf {
        self.runtime.join("deliveries")
    }

    fn file_of(&self, key: &SessionKey) -> PathBuf {
        self.folder().join(format!("{key}.json"))
    }

    pub fn latest(&self, key: &SessionKey) -> Option<Delivery> {
        let (json, _) = read_small(&self.file_of(key)).ok()?;
        serde_json::from_slice(&json).ok()
    }

    /// Several processes may handle one alert. The first to settle it has the last word, unless
    /// another shows it.
    pub(super) fn note(&self, alert: &Alert, outcome: Outcome) {
        tracing::debug!(session = %alert.key, "alert {:?}: {outcome:?}", alert.kind);
        let is_outdated = self.latest(&alert.key).is_some_and(|known| {
            if known.kind == alert.kind && known.cause_at == alert.cause_at {
                outcome != Outcome::Shown
                    && !matches!(known.outcome, Outcome::Undecided | Outcome::Failed)
            } else {
                // A retry may end after a later alert. One from the future was noted before the
                // clock was set back.
                alert.at < known.at && known.at <= crate::now()
            }
        });
        let delivery = Delivery {
            kind: alert.kind,
            at: alert.at,
            cause_at: alert.cause_at,
            outcome,
        };
        if !is_outdated && let Err(error) = self.write(&alert.key, delivery) {
            tracing::warn!(
                "Cannot note what became of an alert in {}: {error}",
                self.folder().display()
            );
        }
    }

    fn write(&self, key: &SessionKey, delivery: Delivery) -> io::Result<()> {
        private_folder(&self.runtime)?;
        private_folder(&self.folder())?;
        for path in entries(&self.folder()) {
            let written_at = path.metadata().and_then(|file| file.modified());
            if written_at.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                // Another process may have removed it first.
                _ = std::fs::remove_file(path);
            }
        }
        write_atomically(&self.file_of(key), &serde_json::to_vec(&delivery)?)
    }
}

impl Delivery {
    pub fn in_words(&self, now: Time) -> String {
        let name = alert_name(self.kind);
        let fate = match self.outcome {
            Outcome::Shown => "was shown as a desktop notification".into(),
            Outcome::RangInATerminal => {
                "was sent to a terminal, since there is no desktop to show it".into()
            }
            Outcome::GivenToTheCommand => {
                "went only to notifications.command, since there is no desktop to show it".into()
            }
            Outcome::Withheld(Withheld::Paused) => {
                "was not shown, because notifications were paused".into()
            }
            Outcome::Withheld(Withheld::SwitchedOff) => {
                format!("was not shown, because notifications.{name} was off")
            }
            Outcome::Withheld(Withheld::Muted) => {
                "was not shown, because its project was in notifications.muted_projects".into()
            }
            Outcome::Withheld(Withheld::TooShort) => {
                "was not shown, because the work took less than notifications.shortest_work_seconds"
                    .into()
            }
            Outcome::Undecided => {
                "is held back for up to 30 s, to see whether you are still at its terminal".into()
            }
            Outcome::PersonWasThere => {
                "was not shown, because you were at its terminal or had seen it".into()
            }
            Outcome::Failed => "could not be shown, because no notification daemon took it".into(),
        };
        format!(
            "The alert “{name}” of {} {fate}.",
            text::ago(now.since(self.at))
        )
    }
}
