//! Checks of which agents and machines are followed.

use crate::{
    Budget, Effort, Host, Observer, Places, SettingsFile, Survey, Unwatched, budget_gaps, plugin,
    unwatched_roots,
};
use trueidle_view::MachineState;

use super::check::{Check, listed};

pub fn roots(places: &Places) -> Check {
    let wanted = places.wanted_roots();
    if wanted.iter().any(|root| root.is_dir()) {
        return Check::ok("roots", listed(wanted.iter().filter(|root| root.is_dir())));
    }
    let remedy =
        "Run your agent once. If its folder is elsewhere, add that to the `roots` setting.";
    Check::fault(
        "roots",
        format!("none of {} exists", listed(wanted.iter())),
        remedy,
    )
}

pub fn unwatched(places: &Places) -> Vec<Check> {
    const NAME: &str = "unwatched";
    let check = |Unwatched {
                     agent,
                     root,
                     only_by_the_tray,
                 }| {
        let fault = if only_by_the_tray {
            "the tray does not watch"
        } else {
            "is not watched"
        };
        let found = format!(
            "a running {agent} keeps its files in {}, which {fault}",
            root.display()
        );
        Check::fault(NAME, found, "Add that folder to the `roots` setting.")
    };
    match unwatched_roots(places) {
        Ok(roots) => roots.into_iter().map(check).collect(),
        Err(error) => {
            let found = format!("cannot look for agents in other folders: {error}");
            vec![Check::note(
                NAME,
                found,
                "If a session is missing, add its folder to the `roots` setting.",
            )]
        }
    }
}

pub fn running(observer: &Observer) -> Check {
    let describe = |((agent, version), count): ((&str, Option<String>), usize)| {
        format!(
            "{agent} {} ({count} running)",
            version.as_deref().unwrap_or("of an unknown version")
        )
    };
    let running: Vec<_> = observer.versions().into_iter().map(describe).collect();
    Check::ok(
        "agents",
        if running.is_empty() {
            "none is running".into()
        } else {
            running.join(", ")
        },
    )
}

pub fn plugins(places: &Places) -> Check {
    let status = plugin::status(places, plugin::Choice::All);
    if status.is_empty() {
        let remedy =
            "It is optional. `trueidle hooks install AGENT` installs one ahead of its agent.";
        return Check::note("plugin", "no agent that has one was found", remedy);
    }
    let missing: Vec<_> = status
        .into_iter()
        .filter(|(_, is_installed)| !is_installed)
        .collect();
    let outdated = plugin::outdated(places);
    if !outdated.is_empty() {
        let remedy =
            "`trueidle hooks install` upgrades it. It also says how an open session loads it.";
        return Check::note(
            "plugin",
            format!("an old one is installed at {}", listed(outdated.iter())),
            remedy,
        );
    }
    if missing.is_empty() {
        return Check::ok("plugin", "installed");
    }
    let found = format!(
        "not installed at {}",
        listed(missing.iter().map(|(folder, _)| folder))
    );
    Check::note(
        "plugin",
        found,
        "It is optional. `trueidle hooks install` adds what an agent's files leave out, such as a Stop for all work.",
    )
}

/// A host's name is left out, as private.
pub fn machines(observer: &mut Observer) -> Option<Check> {
    let count = Host::all_of(&SettingsFile::of(observer.places()).load().0.machines).len();
    if count == 0 {
        return None;
    }
    observer.take_survey(Survey::start(observer.places(), Effort::Brief));
    let connected = observer
        .snapshot(crate::now())
        .machines
        .iter()
        .filter(|machine| machine.state == MachineState::Connected)
        .count();
    let found = format!("{connected} of {count} connected");
    Some(if connected == count {
        Check::ok("machines", found)
    } else {
        Check::note(
            "machines",
            found,
            "`trueidle machines` says why, and what to do.",
        )
    })
}

pub fn budget(places: &Places) -> Vec<Check> {
    let budget = SettingsFile::of(places).load().0.budget;
    if budget == Budget::default() {
        return Vec::new();
    }
    let set = "It is set. The tray, `top` or `watch --notify` must run to act on it.";
    let mut checks = vec![Check::ok("budget", set)];
    for gap in budget_gaps(places, &budget) {
        let remedy = "A budget in tokens or minutes alerts for every agent.";
        checks.push(Check::note("budget", gap, remedy));
    }
    checks
}
