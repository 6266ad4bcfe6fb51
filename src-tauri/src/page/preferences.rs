//! What the settings page and the welcome show.

use serde::Serialize;
use trueidle_engine::doctor::Check;
use trueidle_engine::{Places, Rule, Settings, SettingsFile, budget_gaps, plugin};
use trueidle_view::{MachineState, Snapshot};

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Preferences {
    settings: Settings,
    /// `notifications.command`, as it would be typed in a terminal.
    alert_command: String,
    file: String,
    version: &'static str,
    problems: Vec<String>,
    /// What the budget cannot do for the agents that are here.
    budget_gaps: Vec<String>,
    agents_found: Vec<&'static str>,
    plugin: bool,
    plugin_is_old: bool,
    starts_at_login: bool,
    rules: Vec<RuleRow>,
    machines: Vec<MachineRow>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct RuleRow {
    rule: Rule,
    what: String,
    place: String,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct MachineRow {
    host: String,
    state: String,
}

impl Preferences {
    pub fn load(places: &Places, snapshot: &Snapshot, starts_at_login: bool) -> Self {
        let file = SettingsFile::of(places);
        let (settings, problems) = file.load();
        let words = settings.notifications.command.iter().map(String::as_str);
        let machines = settings.machines.iter();
        Self {
            alert_command: shlex::try_join(words).unwrap_or_default(),
            file: file.path.display().to_string(),
            version: env!("CARGO_PKG_VERSION"),
            problems,
            budget_gaps: budget_gaps(places, &settings.budget),
            agents_found: places.agents_found(),
            plugin: plugin_is_installed(places),
            plugin_is_old: !plugin::outdated(places).is_empty(),
            starts_at_login,
            rules: settings.ignore.iter().map(RuleRow::of).collect(),
            machines: machines
                .map(|host| MachineRow::of(host, snapshot))
                .collect(),
            settings,
        }
    }
}

impl RuleRow {
    fn of(rule: &Rule) -> Self {
        let (what, place) = rule.in_words();
        Self {
            rule: rule.clone(),
            what: what.to_owned(),
            place,
        }
    }
}

impl MachineRow {
    fn of(host: &str, snapshot: &Snapshot) -> Self {
        let machine = snapshot
            .machines
            .iter()
            .find(|machine| machine.host == host);
        let state = match machine.map(|machine| (machine.state, &machine.cause)) {
            Some((MachineState::Connected, _)) => "Connected".into(),
            Some((MachineState::Disconnected, Some(cause))) => format!("Disconnected. {cause}"),
            Some((MachineState::Connecting, _)) => "Connecting…".into(),
            _ => "Not connected".into(),
        };
        Self {
            host: host.into(),
            state,
        }
    }
}

pub(super) fn plugin_is_installed(places: &Places) -> bool {
    let status = plugin::status(places, plugin::Choice::All);
    !status.is_empty() && status.iter().all(|(_, is_installed)| *is_installed)
}

/// The checks as text that can be pasted into a bug report.
pub fn doctors_report(checks: &[Check]) -> String {
    let mut lines = Vec::new();
    for check in checks {
        lines.push(format!(
            "{} {}: {}",
            check.status.word(),
            check.name,
            check.found
        ));
        if let Some(remedy) = &check.remedy {
            lines.push(format!("  {remedy}"));
        }
    }
    lines.join("\n")
}
