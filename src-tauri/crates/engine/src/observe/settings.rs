//! Follows the settings file, and applies its "don't wait" rules.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_lifecycle::{Deadline, Event, PersonEvent, Time};

use super::sessions::Sessions;
use crate::store::settings::InForce;
use crate::{Places, SettingsFile};

#[derive(Default)]
pub(super) struct WatchedSettings {
    pub in_force: InForce,
    /// When to read them again, although their file may not change.
    pub read_again_at: Option<Deadline>,
    /// The files, or missing folders, whose change could change the settings.
    paths: BTreeSet<PathBuf>,
}

impl WatchedSettings {
    /// Returns those that were in force before.
    pub fn read(&mut self, places: &Places, now: Time) -> InForce {
        let file = SettingsFile::of(places);
        let before = std::mem::replace(&mut self.in_force, file.in_force());
        self.read_again_at = self
            .in_force
            .settles_in
            .map(|wait| Deadline::after(now, wait + Duration::from_millis(1)));
        // The file may not exist yet, and it may be a link into someone's dotfiles.
        self.paths = first_step_towards(&file.path)
            .into_iter()
            .chain(file.path.canonicalize().ok())
            .collect();
        before
    }

    pub fn folders(&self) -> impl Iterator<Item = &Path> {
        self.paths.iter().filter_map(|path| path.parent())
    }

    pub fn concerns(&self, path: &Path) -> bool {
        self.paths
            .iter()
            .any(|watched| watched == path || watched.parent() == Some(path))
    }

    pub fn apply_rules(&self, sessions: &mut Sessions, now: Time) {
        let rules = &self.in_force.settings.ignore;
        sessions.review_tasks(now, |_, session, task| {
            let applies = !task.is_leftover()
                && rules
                    .iter()
                    .any(|rule| rule.covers(session.cwd(), session.checkout(), &task.facts));
            (applies != task.under_rule).then(|| {
                Event::Person(PersonEvent::RuleChanged {
                    task: task.facts.id.clone(),
                    applies,
                })
            })
        });
    }
}

/// The path itself if its folder exists, and otherwise the first folder that is missing on the way
/// to it.
fn first_step_towards(path: &Path) -> Option<PathBuf> {
    let step = path
        .ancestors()
        .find(|step| step.parent().is_some_and(Path::is_dir))?;
    Some(step.parent()?.canonicalize().ok()?.join(step.file_name()?))
}
