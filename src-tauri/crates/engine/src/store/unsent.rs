//! The alerts that `notifications.command` has not yet taken. They are in files, so that the next
//! TrueIdle goes on trying if this one exits.

use std::path::PathBuf;
use std::{fs, io};

use trueidle_lifecycle::Time;
use trueidle_system::files::{entries, private_folder, read_small, write_atomically};
use trueidle_view::Alert;

use crate::Places;

pub(crate) struct UnsentAlerts<'a> {
    places: &'a Places,
}

impl<'a> UnsentAlerts<'a> {
    pub fn of(places: &'a Places) -> Self {
        Self { places }
    }

    fn folder(&self) -> PathBuf {
        self.places.state.join("unsent-alerts")
    }

    fn file_of(&self, alert: &Alert) -> PathBuf {
        self.folder().join(format!("{}.json", name_of(alert)))
    }

    pub fn add(&self, alert: &Alert) -> io::Result<()> {
        self.places.make_state()?;
        private_folder(&self.folder())?;
        write_atomically(&self.file_of(alert), &serde_json::to_vec(alert)?)
    }

    pub fn remove(&self, alert: &Alert) {
        // Another process may have removed it first.
        _ = fs::remove_file(self.file_of(alert));
    }

    pub fn all(&self) -> Vec<Alert> {
        entries(&self.folder())
            .filter_map(|path| serde_json::from_slice(&read_small(&path).ok()?.0).ok())
            .collect()
    }

    /// The alerts are still sent, with their headlines alone.
    pub fn forget_replies(&self, before: Time) -> io::Result<()> {
        for alert in self.all() {
            if alert.text.is_some() && alert.at <= before {
                self.add(&Alert {
                    text: None,
                    ..alert
                })?;
            }
        }
        Ok(())
    }
}

/// Every TrueIdle process gives one alert the same name.
pub(crate) fn name_of(alert: &Alert) -> String {
    format!(
        "{}-{:?}-{}",
        alert.key,
        alert.kind,
        alert.cause_at.as_millis()
    )
}
