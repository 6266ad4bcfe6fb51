//! Everything that the window's page draws, already in words. `ui/types.d.ts` is generated from it.

mod readings;
mod rows;

pub use readings::{CpuTime, Readings};
use rows::SessionRow;
use serde::Serialize;
use trueidle_engine::{Places, Settings, SettingsFile, plugin};
use trueidle_lifecycle::{SessionKey, SessionView, Time, text};

use crate::status::Status;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Page {
    pub list: List,
    pub demo: bool,
    pub pinned: bool,
    /// The desktop lets the window choose its place and stay on top.
    pub placeable: bool,
    /// Sent once each: something to tell the person, and a dialog to open.
    pub message: Option<String>,
    pub prompt: Option<Prompt>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct List {
    summary: String,
    sessions: Vec<SessionRow>,
    empty: Option<Empty>,
    paused: bool,
    problems_heading: String,
    problems: Vec<String>,
}

/// What stands in for a list with nothing in it.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
struct Empty {
    heading: &'static str,
    watching: Vec<String>,
}

impl List {
    pub fn new(status: &Status, places: &Places, now: Time) -> Self {
        let snapshot = &status.snapshot;
        let mut tasks = snapshot.sessions.iter().flat_map(|session| &session.tasks);
        // It takes reading files, and matters only beside a restarted task.
        let has_plugin = tasks.any(|task| task.restarted) && plugin_is_installed(places);
        let roots = || places.wanted_roots().iter().map(|root| root.display().to_string()).collect();
        let empty = status.why_empty().map(|heading| Empty {
            heading,
            watching: if status.engine_failed { Vec::new() } else { roots() },
        });
        Self {
            summary: if empty.is_some() { String::new() } else { status.summary() },
            sessions: snapshot.sessions.iter().map(|it| SessionRow::new(it, has_plugin, now)).collect(),
            empty,
            paused: snapshot.notifications_paused,
            problems_heading: text::counted(snapshot.problems.len(), "problem", "problems"),
            problems: snapshot.problems.clone(),
        }
    }
}

/// A dialog for the page to open.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(tag = "dialog", rename_all = "snake_case")]
pub enum Prompt {
    Reset { session: SessionKey, project: String, warning: String },
    NoTerminal { command: String },
    Settings,
}

impl Prompt {
    pub fn reset(session: &SessionView) -> Self {
        Self::Reset {
            session: session.key.clone(),
            project: session.project(),
            warning: session.reset_warning(),
        }
    }
}

/// How the dialog offers to pick a conversation up again.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct AfterReset {
    pub command: String,
    /// The command can be typed where the agent ran.
    pub has_a_pane: bool,
}

/// What the settings dialog shows.
#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Preferences {
    settings: Settings,
    file: String,
    problems: Vec<String>,
    plugin: bool,
    plugin_is_old: bool,
}

impl Preferences {
    pub fn load(places: &Places) -> Self {
        let file = SettingsFile::of(places);
        let (settings, problems) = file.load();
        Self {
            settings,
            file: file.path.display().to_string(),
            problems,
            plugin: plugin_is_installed(places),
            plugin_is_old: !plugin::outdated(places).is_empty(),
        }
    }
}

fn plugin_is_installed(places: &Places) -> bool {
    plugin::status(places).iter().all(|(_, is_installed)| *is_installed)
}

#[cfg(test)]
mod tests {
    use ts_rs::{Config, TS, TypeVisitor};

    /// Collects the declarations of a type and of all that it mentions.
    #[derive(Default)]
    struct Declarations(std::collections::BTreeSet<String>);

    impl TypeVisitor for Declarations {
        fn visit<T: TS + 'static + ?Sized>(&mut self) {
            if T::output_path().is_some()
                && self.0.insert(format!("export {}\n", T::decl(&Config::default())))
            {
                T::visit_dependencies(self);
            }
        }
    }

    /// `UPDATE_TYPES=1` rewrites the file.
    #[test]
    fn the_pages_types_match_what_it_is_sent() {
        let mut declarations = Declarations::default();
        declarations.visit::<super::Page>();
        declarations.visit::<super::AfterReset>();
        declarations.visit::<super::Preferences>();
        declarations.visit::<super::Readings>();
        let header =
            "// Generated from the Rust types: UPDATE_TYPES=1 cargo test -p trueidle-tray\n".to_owned();
        let types =
            [header].into_iter().chain(declarations.0).collect::<Vec<_>>().join("\n").replace(" \n", "\n");
        let path = concat!(env!("CARGO_MANIFEST_DIR"), "/../ui/types.d.ts");
        if std::env::var_os("UPDATE_TYPES").is_some() {
            std::fs::write(path, &types).unwrap();
        }
        assert_eq!(std::fs::read_to_string(path).unwrap(), types);
    }
}
