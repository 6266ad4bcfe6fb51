//! Checks of the files that TrueIdle watches, reads and writes.

use std::io::ErrorKind;

use crate::{History, Observer, Places, SettingsFile};
use trueidle_agents::Problem;
use trueidle_system::files::open_regular;

use super::check::Check;

/// Other programs' watches count towards the limit, so only trying shows whether there is room.
pub fn watches(places: &Places) -> Check {
    let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok();
    let limit = limit
        .map(|limit| format!(" (the limit is {})", limit.trim()))
        .unwrap_or_default();
    let remedy = "TrueIdle checks every second instead. At the limit, raise fs.inotify.max_user_watches and \
        fs.inotify.max_user_instances with sysctl.";
    match crate::try_watching(places.clone()) {
        Ok(count) => Check::ok("watches", format!("{count} folders can be watched{limit}")),
        Err(cause) => Check::fault("watches", format!("{cause}{limit}"), remedy),
    }
}

pub fn reading(observer: &Observer) -> Vec<Check> {
    let file = SettingsFile::of(observer.places());
    let health = observer.health();
    let (_, in_settings) = file.load();
    // A parser's message can quote a value.
    let without_values = |problem: &String| {
        problem
            .split('"')
            .step_by(2)
            .collect::<Vec<_>>()
            .join("\"…\"")
    };
    let mend = "Mend that line. `trueidle settings` shows the whole message.";
    let mut checks: Vec<_> = in_settings
        .iter()
        .map(|problem| Check::fault("settings", without_values(problem), mend))
        .collect();
    let state = if file.path.exists() {
        file.path.display().to_string()
    } else {
        "the defaults".into()
    };
    if checks.is_empty() {
        checks.push(Check::ok("settings", state));
    }
    let before = checks.len();
    checks.extend(health.problems.iter().map(file_check));
    if checks.len() == before {
        checks.push(Check::ok("files", "all were read, and no line was skipped"));
    }
    let unknown: Vec<_> = health
        .unknowns
        .0
        .iter()
        .map(|(kind, count)| format!("{kind} ×{count}"))
        .collect();
    let remedy = "The agent is newer than this TrueIdle. They are ignored, and never read as idle.";
    if !unknown.is_empty() {
        checks.push(Check::note("unrecognised", unknown.join(", "), remedy));
    }
    checks
}

pub fn history(places: &Places) -> Option<Check> {
    let history = History::of(places);
    let error = history
        .check_writable()
        .err()
        .filter(|_| SettingsFile::of(places).load().0.history.days > 0)?;
    let found = format!(
        "cannot write in {}: {}",
        history.folder().display(),
        error.kind()
    );
    Some(Check::fault(
        "history",
        found,
        "Make room there, or mend that folder's owner and permissions.",
    ))
}

fn file_check(problem: &Problem) -> Check {
    let note = |remedy| Check::note("files", problem.to_string(), remedy);
    let fault = |remedy| Check::fault("files", problem.to_string(), remedy);
    let is_closed =
        |path| open_regular(path).is_err_and(|error| error.kind() == ErrorKind::PermissionDenied);
    match problem {
        Problem::SkippedLines { .. } => {
            note("A pasted image can make such a line. The lines after it are read.")
        }
        Problem::UnknownStatus { .. } => {
            note("The agent is newer than this TrueIdle. Look for an update.")
        }
        Problem::WithRemedy { remedy, .. } => fault(remedy),
        Problem::UnfollowedAgent(_) => fault("Until then it has no rows, and gives no alert."),
        Problem::Unreadable { path, .. } if is_closed(path) => {
            fault("Check that path's owner and permissions. `trueidle status` shows it in full.")
        }
        Problem::Unreadable { .. } | Problem::Other(_) => fault(
            "`trueidle status` shows it in full. If it lasts and its cause is not plain, report it.",
        ),
    }
}
