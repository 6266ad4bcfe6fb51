//! `doctor`. Its report is meant to be pasted in public, so it names no project, session or person.

use std::io::ErrorKind;
use std::path::Path;

use anstyle::AnsiColor;
use serde::Serialize;
use trueidle_agents::Problem;
use trueidle_engine::{
    Effort, History, Host, Log, Notifier, Observer, Places, SettingsFile, Unwatched, desktop,
    plugin, unwatched_roots,
};
use trueidle_system::files::open_regular;
use trueidle_view::MachineState;
use trueidle_view::text::one_line;

use crate::exit;
use crate::look::Look;
use crate::output::{self, DIM};

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Status {
    Ok,
    /// Worth knowing, and no fault.
    Note,
    Fault,
}

#[derive(Serialize)]
struct Check {
    name: &'static str,
    status: Status,
    found: String,
    remedy: Option<String>,
}

impl Check {
    fn ok(name: &'static str, found: impl Into<String>) -> Self {
        Self {
            name,
            status: Status::Ok,
            found: found.into(),
            remedy: None,
        }
    }

    fn note(name: &'static str, found: impl Into<String>, remedy: &str) -> Self {
        Self {
            status: Status::Note,
            remedy: Some(remedy.into()),
            ..Self::ok(name, found)
        }
    }

    fn fault(name: &'static str, found: impl Into<String>, remedy: &str) -> Self {
        Self {
            status: Status::Fault,
            ..Self::note(name, found, remedy)
        }
    }
}

pub fn doctor(json: bool, notify: bool) -> anyhow::Result<u8> {
    let observer = Observer::of_this_system(Places::from_environment()?);
    let places = observer.places();
    let mut checks = vec![Check::ok(
        "version",
        format!("{} on {}", env!("CARGO_PKG_VERSION"), std::env::consts::OS),
    )];
    checks.push(roots(places));
    checks.extend(unwatched(places));
    checks.extend([agents(&observer), tray(), notifications(places, notify)]);
    checks.extend(command(&observer, notify));
    checks.extend(daemons_limits(places));
    checks.extend([watches(places), plugin_check(places)]);
    checks.extend(
        plugin::why_needed(places)
            .map(|why| Check::note("plugin", why, "`trueidle hooks install` adds it.")),
    );
    checks.extend(machines(places));
    checks.extend(files(&observer));
    checks.extend(history(places));
    checks.push(Check::ok("log", Log::of(places).path.display().to_string()));
    let projects = projects(&observer);
    for check in &mut checks {
        let found = projects.iter().fold(check.found.clone(), |found, project| {
            found.replace(project, "<project>")
        });
        check.found = without_private_names(&one_line(&found, 1000), places.home.as_deref());
    }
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

fn print(check: &Check) {
    let (word, style) = match check.status {
        Status::Ok => ("ok", AnsiColor::Green.on_default()),
        Status::Note => ("note", AnsiColor::Yellow.on_default()),
        Status::Fault => ("FAULT", AnsiColor::Red.on_default().bold()),
    };
    output::line(&format!(
        "{style}{word:<5}{style:#}  {:<13}  {}",
        check.name, check.found
    ));
    if let Some(remedy) = &check.remedy {
        output::line(&format!("{:22}{DIM}{remedy}{DIM:#}", ""));
    }
}

/// The sessions' folders, longest first. One that holds the home folder is no project.
fn projects(observer: &Observer) -> Vec<String> {
    let holds_the_home = |folder: &String| {
        observer
            .places()
            .home
            .as_ref()
            .is_some_and(|home| home.starts_with(folder))
    };
    let sessions = observer.snapshot(trueidle_engine::now()).sessions;
    let mut folders: Vec<_> = sessions
        .into_iter()
        .filter_map(|session| session.cwd)
        .filter(|folder| !holds_the_home(folder))
        .collect();
    folders.sort_by_key(|folder| std::cmp::Reverse(folder.len()));
    folders
}

fn without_private_names(text: &str, home: Option<&Path>) -> String {
    let homes = home
        .into_iter()
        .flat_map(|home| [home.canonicalize().unwrap_or(home.into()), home.into()]);
    let homes = homes.filter(|home| home.parent().is_some());
    let text = homes.fold(text.to_owned(), |text, home| {
        text.replace(&*home.to_string_lossy(), "~")
    });
    // What follows these in a path is named after a project or a session.
    let shorten = |word: &str| {
        let cut = [
            "projects/",
            "projects\\",
            "rollout-",
            "session-state/",
            "session-state\\",
            "-ses_",
        ]
        .iter()
        .find_map(|mark| Some(word.find(mark)? + mark.len()));
        cut.map_or(word.to_owned(), |cut| format!("{}…", &word[..cut]))
    };
    text.split(' ').map(shorten).collect::<Vec<_>>().join(" ")
}

fn listed(paths: impl Iterator<Item = impl AsRef<Path>>) -> String {
    paths
        .map(|path| path.as_ref().display().to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

fn roots(places: &Places) -> Check {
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

fn unwatched(places: &Places) -> Vec<Check> {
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

fn agents(observer: &Observer) -> Check {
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

/// A server has no use for a tray, so the lack of one is no fault there.
fn missing_from_the_desktop(name: &'static str, found: &str, remedy: &str) -> Check {
    if desktop::exists() {
        Check::fault(name, found, remedy)
    } else {
        Check::note(
            name,
            "there is no desktop here",
            "`trueidle watch` and `trueidle wait` need none.",
        )
    }
}

fn tray() -> Check {
    if desktop::has_tray_host() {
        return Check::ok("tray", "a tray host is running");
    }
    let remedy = if std::env::var("XDG_CURRENT_DESKTOP")
        .is_ok_and(|desktop| desktop.contains("GNOME"))
    {
        "Install and switch on GNOME's AppIndicator extension (gnome-shell-extension-appindicator), and log in again."
    } else {
        "Add a status notifier or system tray to your panel. Until then, TrueIdle opens its window instead."
    };
    missing_from_the_desktop("tray", "no tray host is running", remedy)
}

fn notifications(places: &Places, send_one: bool) -> Check {
    const NAME: &str = "notifications";
    const REMEDY: &str = "Start a notification daemon, such as dunst or mako.";
    let needs_no_daemon = !desktop::exists()
        && !SettingsFile::of(places)
            .load()
            .0
            .notifications
            .command
            .is_empty();
    if send_one
        && let Err(error) = Notifier::new(places).send_test()
        && !needs_no_daemon
    {
        return Check::fault(NAME, format!("{error:#}"), REMEDY);
    }
    let Some(daemon) = desktop::notification_daemon() else {
        return missing_from_the_desktop(NAME, "no notification daemon answers", REMEDY);
    };
    let found = if send_one {
        format!("{daemon}; a test was sent")
    } else {
        daemon
    };
    if SettingsFile::of(places).load().0.notifications.paused {
        return Check::note(
            NAME,
            format!("{found}; paused"),
            "trueidle settings notifications.paused false",
        );
    }
    if send_one && cfg!(target_os = "macos") {
        let remedy = "If you saw none, allow TrueIdle (or Terminal, without the app) in System Settings > Notifications.";
        return Check::note(
            NAME,
            format!("{found}; macOS does not say whether it was shown"),
            remedy,
        );
    }
    Check::ok(NAME, found)
}

/// What the program said is left out, since it may quote a secret address.
fn command(observer: &Observer, send_one: bool) -> Option<Check> {
    const NAME: &str = "command";
    SettingsFile::of(observer.places())
        .load()
        .0
        .notifications
        .command
        .first()?;
    let has_failed = if send_one {
        Notifier::new(observer.places()).test_command().is_err()
    } else {
        observer.command_has_failed()
    };
    Some(match (has_failed, send_one) {
        (true, _) => Check::fault(
            NAME,
            "notifications.command failed when it last ran",
            "`trueidle status` says how.",
        ),
        (_, true) => Check::ok(NAME, "notifications.command was handed a test"),
        _ => Check::ok(NAME, "notifications.command is set"),
    })
}

fn daemons_limits(places: &Places) -> Vec<Check> {
    let Some(abilities) = desktop::notification_abilities() else {
        return Vec::new();
    };
    let mut checks = Vec::new();
    if SettingsFile::of(places).load().0.notifications.sound && !abilities.plays_sound {
        let remedy = "Have a rule in its own settings play one for the app TrueIdle, or switch off `notifications.sound`.";
        checks.push(Check::note(
            "sound",
            "the notification daemon plays no sound on request",
            remedy,
        ));
    }
    if !abilities.has_buttons {
        checks.push(Check::note(
            "clicks",
            "the notification daemon has no buttons",
            "Use the tray menu.",
        ));
    } else if abilities.left_click_dismisses {
        let found = "by default a left click only dismisses, and a middle click opens the list";
        let remedy =
            "To change that, set `mouse_left_click = do_action, close_current` in dunstrc.";
        checks.push(Check::note("clicks", found, remedy));
    }
    checks
}

/// Other programs' watches count towards the limit, so only trying shows whether there is room.
fn watches(places: &Places) -> Check {
    let limit = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok();
    let limit = limit
        .map(|limit| format!(" (the limit is {})", limit.trim()))
        .unwrap_or_default();
    let remedy = "TrueIdle checks every second instead. At the limit, raise fs.inotify.max_user_watches and \
        fs.inotify.max_user_instances with sysctl.";
    match trueidle_engine::try_watching(places.clone()) {
        Ok(count) => Check::ok("watches", format!("{count} folders can be watched{limit}")),
        Err(cause) => Check::fault("watches", format!("{cause}{limit}"), remedy),
    }
}

fn plugin_check(places: &Places) -> Check {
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
fn machines(places: &Places) -> Option<Check> {
    let count = Host::all_of(&SettingsFile::of(places).load().0.machines).len();
    let look = (count > 0).then(|| Look::around(Effort::Brief))?.ok()?;
    let connected = look
        .snapshot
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

fn files(observer: &Observer) -> Vec<Check> {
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

fn history(places: &Places) -> Option<Check> {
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
        Problem::Unreadable { path, .. } if is_closed(path) => {
            fault("Check that path's owner and permissions. `trueidle status` shows it in full.")
        }
        Problem::Unreadable { .. } | Problem::Other(_) => fault(
            "`trueidle status` shows it in full. If it lasts and its cause is not plain, report it.",
        ),
    }
}
