//! Roots whose agent keeps no registry. A transcript that has just been written stands for a session
//! there, but nothing proves whose it is, so nothing in it can be stopped.

use std::path::Path;
use std::time::Duration;

use trueidle_lifecycle::{Reach, SessionKey};
use trueidle_system::files::entries;

use super::Claude;
use super::follower::Follower;
use super::transcript::head_of;
use crate::adapter::World;
use crate::claude::registry::Entry;
use crate::claude::{clues, layout};
use crate::reader::Problem;

const RECENTLY: Duration = Duration::from_secs(600);

impl Claude {
    pub(super) fn find_unregistered(&mut self, world: &mut dyn World) {
        self.unregistered_folders.clear();
        for root in self.roots.clone().iter().filter(|root| !layout::registry_folder(root).exists()) {
            let projects = layout::projects_folder(root);
            let folders: Vec<_> = entries(&projects).filter(|folder| folder.is_dir()).collect();
            folders
                .iter()
                .flat_map(|folder| entries(folder))
                .for_each(|path| self.adopt_transcript(&path, world));
            self.unregistered_folders.extend(folders.into_iter().chain([projects]));
        }
    }

    pub(super) fn unregistered_changed(&mut self, path: &Path, world: &mut dyn World) {
        let is_inside = path.parent().is_some_and(|folder| self.unregistered_folders.contains(folder));
        if self.unregistered_folders.contains(path) || (is_inside && path.is_dir()) {
            self.find_unregistered(world);
            world.renew_watches();
        } else if is_inside {
            self.adopt_transcript(path, world);
        }
    }

    fn adopt_transcript(&mut self, path: &Path, world: &mut dyn World) {
        let Some(id) = path.file_name().and_then(|name| name.to_str()?.strip_suffix(".jsonl")) else {
            return;
        };
        let (key, Some(root)) = (SessionKey::from(format!("unregistered-{id}")), path.ancestors().nth(3))
        else {
            return;
        };
        let is_recent = path
            .metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|written| world.now().since(written.into()) < RECENTLY);
        // An agent makes its registry before its first transcript, but we may hear of them in either order.
        if !is_recent || self.followers.contains_key(&key) || layout::registry_folder(root).exists() {
            return;
        }
        self.problems.remove(path);
        let head = head_of(path)
            .inspect_err(|error| _ = self.problems.insert(path.to_owned(), Problem::unreadable(path, error)));
        let head = head.unwrap_or_default();
        let Some(first) = head.split(|byte| *byte == b'\n').map(clues).find(|clues| clues.cwd.is_some())
        else {
            return;
        };
        let started_at = first.time.unwrap_or(world.now());
        let entry = Entry {
            session: id.into(),
            cwd: first.cwd.unwrap_or_default(),
            started_at,
            session_since: started_at,
            ..Entry::default()
        };
        self.begin_following(&key, Follower::new(root, path, entry, Reach::Foreign), world);
    }
}
