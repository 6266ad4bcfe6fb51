//! What the person has chosen, in a TOML file that they may also edit by hand.

mod edit;
mod file;
mod last_good;
mod project;
mod rule;

use std::path::PathBuf;
use std::time::Duration;

pub(crate) use file::InForce;
pub use file::SettingsFile;
pub(crate) use project::expand;
pub use rule::{Commands, Rule};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize};
use trueidle_lifecycle::{AlertKind, TaskFacts};
use trueidle_view::Alert;

use crate::git;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(default)]
pub struct Settings {
    pub roots: Vec<String>,
    pub notifications: Notifications,
    pub runaway: RunawayLimits,
    pub budget: Budget,
    pub ignore: Vec<Rule>,
    pub codex: CodexSettings,
    pub history: HistorySettings,
    /// The other machines, as `ssh` takes them.
    pub machines: Vec<String>,
    /// Hold off idle sleep while a session is at work.
    pub keep_awake: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(default)]
pub struct HistorySettings {
    /// Zero keeps none.
    pub days: u32,
}

impl Default for HistorySettings {
    fn default() -> Self {
        Self { days: 7 }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(default)]
pub struct CodexSettings {
    /// Connect to its daemon, to see approvals and output.
    pub approvals: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(default)]
pub struct Notifications {
    pub done: bool,
    pub failed: bool,
    pub unfinished: bool,
    pub stalled: bool,
    pub needs_input: bool,
    pub runaway: bool,
    /// Say once that a session can do nothing until the person answers its question.
    pub blocked: bool,
    /// Remind once of a session that waits for the person, whatever else goes on in it.
    pub waiting: bool,
    /// A program and its arguments. It is given each alert that notifies.
    pub command: Vec<String>,
    pub sound: bool,
    pub shortest_work_seconds: u32,
    pub muted_projects: Vec<String>,
    pub paused: bool,
}

impl Default for Notifications {
    fn default() -> Self {
        Self {
            done: true,
            failed: true,
            unfinished: true,
            stalled: true,
            needs_input: false,
            runaway: false,
            blocked: true,
            waiting: false,
            command: Vec::new(),
            sound: true,
            shortest_work_seconds: 0,
            muted_projects: Vec::new(),
            paused: false,
        }
    }
}

/// Zero switches a limit off.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(default)]
pub struct RunawayLimits {
    pub output_mib: u32,
    pub output_mib_per_minute: u32,
    pub wakes_per_minute: u32,
    /// Of a monitor's or a schedule's wakes.
    #[cfg_attr(feature = "typescript", ts(type = "number"))]
    pub tokens: u64,
    pub memory_mib: u32,
    /// For how long an orphan or a leftover may keep a core busy.
    pub leftover_cpu_minutes: u32,
}

/// The most that a session may use since the person last typed in it. Zero switches a limit off.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(default)]
pub struct Budget {
    #[cfg_attr(feature = "typescript", ts(type = "number"))]
    pub tokens: u64,
    #[serde(deserialize_with = "amount")]
    pub usd: f64,
    #[serde(deserialize_with = "amount")]
    pub minutes: f64,
}

fn amount<'de, D: Deserializer<'de>>(deserializer: D) -> Result<f64, D::Error> {
    let number = f64::deserialize(deserializer)?;
    if number.is_finite() && number >= 0. {
        Ok(number)
    } else {
        Err(D::Error::custom("a budget must be a number of 0 or more"))
    }
}

impl Default for RunawayLimits {
    fn default() -> Self {
        Self {
            output_mib: 1024,
            output_mib_per_minute: 100,
            wakes_per_minute: 10,
            tokens: 5_000_000,
            memory_mib: 4096,
            leftover_cpu_minutes: 5,
        }
    }
}

impl Settings {
    pub fn root_folders(&self) -> Vec<PathBuf> {
        self.roots
            .iter()
            .map(|root| expand(root))
            .filter(|root| root.is_absolute())
            .collect()
    }

    pub fn ignores(&self, cwd: Option<&str>, task: &TaskFacts) -> bool {
        let checkout = cwd
            .and_then(|cwd| git::checkout_of(cwd.as_ref()))
            .map(|(checkout, _)| checkout);
        self.ignore
            .iter()
            .any(|rule| rule.covers(cwd, checkout.as_ref(), task))
    }
}

impl Notifications {
    pub fn allow(&self, alert: &Alert) -> bool {
        self.withhold(alert).is_none()
    }

    pub(crate) fn reminds_of(&self, reminder: &Alert) -> bool {
        self.waiting || (self.blocked && reminder.is_of_a_question())
    }

    /// Why the alert must not notify, if it must not.
    pub(crate) fn withhold(&self, alert: &Alert) -> Option<Withheld> {
        let is_on = match alert.kind {
            AlertKind::Done => self.done,
            AlertKind::Failed => self.failed,
            AlertKind::Unfinished => self.unfinished,
            AlertKind::Stalled => self.stalled,
            AlertKind::NeedsInput => self.needs_input,
            AlertKind::Runaway => self.runaway,
            AlertKind::Waiting => self.reminds_of(alert),
            AlertKind::OverBudget => true,
        };
        let shortest = Duration::from_secs(self.shortest_work_seconds.into());
        let was_short = alert
            .work_started_at
            .is_some_and(|since| alert.at.since(since) < shortest);
        let mutes = |muted: &String| {
            alert
                .cwd
                .as_deref()
                .is_some_and(|cwd| project::contains(muted, cwd))
        };
        if !is_on {
            Some(Withheld::SwitchedOff)
        } else if self.paused {
            Some(Withheld::Paused)
        } else if self.muted_projects.iter().any(mutes) {
            Some(Withheld::Muted)
        } else if alert.kind == AlertKind::Done && was_short {
            Some(Withheld::TooShort)
        } else {
            None
        }
    }
}

/// Which setting keeps an alert from notifying.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Withheld {
    SwitchedOff,
    Paused,
    Muted,
    TooShort,
}
