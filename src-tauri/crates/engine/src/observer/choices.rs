//! Applies the settings: extra roots, "don't wait" rules and the adapters' own.

use std::path::{Path, PathBuf};
use std::time::Duration;

use trueidle_lifecycle::{Event, Time};
use trueidle_system::ProcessTable;

use super::Observer;
use crate::SettingsFile;

impl<Table: ProcessTable> Observer<Table> {
    pub(super) fn settings_changed(&mut self, now: Time) {
        self.read_settings(now);
        self.list_unseen(now);
        self.find_roots(now);
    }

    pub(super) fn read_settings(&mut self, now: Time) {
        let file = SettingsFile::of(&self.places);
        let before = std::mem::replace(&mut self.in_force, file.in_force());
        if (before.history_days, before.may_expire) != (self.in_force.history_days, self.in_force.may_expire)
        {
            self.rests.settings_changed();
        }
        self.settings_settle_at = self.in_force.settles_in.map(|wait| now + wait + Duration::from_millis(1));
        self.apply_role(now);
        self.command_failure.follow(&self.in_force.settings.notifications.command);
        self.places.extra_roots = self.in_force.settings.root_folders();
        let as_json = serde_json::to_value(&self.in_force.settings).unwrap_or_default();
        self.adapters.iter_mut().for_each(|adapter| adapter.configure(&as_json));
        // It may not exist yet, and it may be a link into someone's dotfiles.
        let way_there = |path: &Path| -> Option<PathBuf> {
            let step = path.ancestors().find(|step| step.parent().is_some_and(Path::is_dir))?;
            Some(step.parent()?.canonicalize().ok()?.join(step.file_name()?))
        };
        self.settings_paths =
            way_there(&file.path).into_iter().chain(file.path.canonicalize().ok()).collect();
        self.sampled_at = None;
        self.state.folders_changed = true;
    }

    pub(super) fn concerns_settings(&self, path: &Path) -> bool {
        self.settings_paths.iter().any(|watched| watched == path || watched.parent() == Some(path))
    }

    pub(super) fn apply_rules(&mut self, now: Time) {
        self.review_tasks(now, |observer, session, task| {
            let applies = !task.leftover
                && observer.in_force.settings.ignore.iter().any(|rule| rule.covers_in(session, task));
            (applies != task.under_rule).then(|| Event::RuleChanged { task: task.facts.id.clone(), applies })
        });
    }
}
