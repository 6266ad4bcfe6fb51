//! `doctor`. Its report is meant to be pasted in public, so it names no project, session or person.

mod agents;
mod alerts;
mod check;
mod files;
mod redact;

use check::{Check, Status, print};
use trueidle_engine::{Log, Observer, Places, plugin};

use crate::exit;
use crate::output::{self};

pub fn doctor(json: bool, notify: bool) -> anyhow::Result<u8> {
    let observer = Observer::of_this_system(Places::from_environment()?);
    let places = observer.places();
    let mut checks = vec![Check::ok(
        "version",
        format!("{} on {}", env!("CARGO_PKG_VERSION"), std::env::consts::OS),
    )];
    checks.push(agents::roots(places));
    checks.extend(agents::unwatched(places));
    checks.extend([
        agents::running(&observer),
        alerts::tray(),
        alerts::notifications(places, notify),
    ]);
    checks.extend(alerts::command(&observer, notify));
    checks.extend(alerts::daemons_limits(places));
    checks.extend([files::watches(places), agents::plugins(places)]);
    checks.extend(
        plugin::why_needed(places)
            .map(|why| Check::note("plugin", why, "`trueidle hooks install` adds it.")),
    );
    checks.extend(agents::budget(places));
    checks.extend(agents::machines(places));
    checks.extend(files::reading(&observer));
    checks.extend(files::history(places));
    checks.push(Check::ok("log", Log::of(places).path.display().to_string()));
    redact::redact(&mut checks, &observer);
    if json {
        output::json(&serde_json::json!({"type": "doctor", "version": 1, "checks": checks}));
    } else {
        for check in &checks {
            print(check);
        }
    }
    Ok(
        if checks.iter().any(|check| check.status == Status::Fault) {
            exit::FAILED
        } else {
            0
        },
    )
}
