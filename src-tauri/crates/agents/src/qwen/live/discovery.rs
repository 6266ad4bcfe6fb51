//! Finds the sessions, proves each one's process, and finds the folder that holds its files.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde_json::Value;
use trueidle_lifecycle::{Event, SessionId, SessionKey, Time};
use trueidle_system::files::{entries, read_small};
use trueidle_system::{Entry, ProcessTable};

use super::Qwen;
use super::follower::Follower;
use crate::adapter::World;
use crate::json::epoch_time;
use crate::notes;
use crate::processes::{is_of_this_boot, process_of};
use crate::qwen::files::Registration;
use crate::qwen::hooks::Opening;
use crate::qwen::layout::{self, Project};
use crate::reader::Problem;
use crate::tagged::is_an_id;

const SCHEMA: u32 = 1;

/// A session as the registry or the plugin tells of it.
pub(super) struct Found {
    pub agent: Entry,
    pub id: SessionId,
    pub cwd: String,
    pub project: Project,
    pub started_at: Time,
    pub registration: Option<(PathBuf, Registration)>,
}

impl Qwen {
    pub(super) fn search(&mut self, world: &mut dyn World) {
        let known: Vec<_> = self.live().filter_map(|follower| follower.registration.clone()).collect();
        let registered = self.roots.iter().flat_map(|root| entries(&root.join(layout::REGISTRY)));
        self.problems.clear();
        for path in registered.chain(known).collect::<Vec<_>>() {
            self.read_registration(&path, world);
        }
        if !self.roots.is_empty() {
            entries(&self.notes).for_each(|path| self.read_opening(&path, world));
        }
    }

    pub(super) fn path_changed(&mut self, path: &Path, world: &mut dyn World) {
        let is_a_registry =
            |folder: &Path| self.roots.iter().any(|root| root.join(layout::REGISTRY) == folder);
        if is_a_registry(path) || self.roots.contains(path) || notes::may_have_appeared(&self.notes, path) {
            world.renew_watches();
            self.search(world);
        } else if path.parent().is_some_and(is_a_registry) {
            self.read_registration(path, world);
        } else if path.parent() == Some(&self.notes) {
            self.read_opening(path, world);
        }
        for (key, follower) in self.followers.iter_mut().filter(|(_, it)| !it.has_ended) {
            if follower.folders().iter().any(|folder| folder == path) {
                world.renew_watches();
            } else if !follower.is_concerned_by(path) {
                continue;
            }
            follower.read(key, world);
        }
    }

    fn read_registration(&mut self, path: &Path, world: &mut dyn World) {
        let Some(name) = layout::between("", path, ".json").filter(|_| notes::pid_of(path).is_some()) else {
            return;
        };
        self.problems.remove(path);
        let bytes = match read_small(path) {
            Ok((bytes, _)) => bytes,
            Err(error) if error.kind() == ErrorKind::NotFound => return self.unregister(path, world),
            Err(error) => return self.problems.extend([(path.into(), Problem::unreadable(path, &error))]),
        };
        // A folder of the settings may be another agent's, and other programs can register too.
        let Ok(entry) = serde_json::from_slice::<Registration>(&bytes) else { return };
        let started_at = epoch_time(entry.started_at);
        let agent = entry.writer().find(world.table());
        let Some(agent) = agent
            .inspect_err(|error| self.problems.extend([(path.into(), Problem::unreadable(path, error))]))
            .unwrap_or_default()
            .filter(|it| is_of_this_boot(it, started_at))
            .filter(|_| entry.kind.as_deref() != Some("external"))
        else {
            return;
        };
        if entry.schema_version > SCHEMA || !is_an_id(entry.session_id.as_str()) {
            let cause = "its format is newer than this TrueIdle".into();
            return self.problems.extend([(path.into(), Problem::Unreadable { path: path.into(), cause })]);
        }
        let root = path.ancestors().nth(2).unwrap_or(path);
        let (id, cwd) = (entry.session_id.clone(), entry.cwd.clone());
        let project = project_of(&agent, root, &cwd, &id, world.table());
        // A process with several sessions gives each entry a suffix.
        let suffix = name.split_once('-').map(|(_, suffix)| format!("-{suffix}")).unwrap_or_default();
        let key = format!("{}{suffix}", SessionKey::from(process_of(agent.id))).into();
        self.follow(
            key,
            Found { agent, id, cwd, project, started_at, registration: Some((path.into(), entry)) },
            world,
        );
    }

    fn unregister(&mut self, path: &Path, world: &mut dyn World) {
        let is_its =
            |it: &Follower| !it.has_ended && it.is_shared && it.registration.as_deref() == Some(path);
        for (key, follower) in self.followers.iter_mut().filter(|(_, it)| is_its(it)) {
            follower.read(key, world);
            follower.end(&mut world.sink(key));
            world.sink(key).observe(Event::Exited);
        }
    }

    fn read_opening(&mut self, path: &Path, world: &mut dyn World) {
        let Some(key) = layout::between("", path, ".session").map(SessionKey::from) else { return };
        let Some(process) = key.process() else { return };
        let agent =
            world.table().find(process.pid).ok().flatten().filter(|agent| process_of(agent.id) == process);
        let opening = || serde_json::from_slice::<Opening>(&read_small(path).ok()?.0).ok();
        let is_registered = self.live().any(|it| it.process == process && it.registration.is_some());
        if let Some((agent, opening)) =
            agent.filter(|_| !is_registered).and_then(|agent| Some((agent, opening()?)))
            && let Some(base) = opening.transcript.ancestors().nth(4)
            && is_an_id(opening.session.as_str())
        {
            let project = Project::of(&base.canonicalize().unwrap_or(base.into()), &opening.cwd);
            let Opening { session: id, cwd, at: started_at, .. } = opening;
            self.follow(key, Found { agent, id, cwd, project, started_at, registration: None }, world);
        }
    }

    fn follow(&mut self, key: SessionKey, found: Found, world: &mut dyn World) {
        let notes = self.notes.join(format!("{}.jsonl", SessionKey::from(process_of(found.agent.id))));
        let follower = self.followers.entry(key.clone()).or_insert_with(|| {
            let mut follower = Follower::new(&found, notes);
            world.found(&key, found.started_at, &mut |sink| _ = follower.identify(&found, sink));
            follower
        });
        if !follower.has_ended {
            if follower.identify(&found, &mut world.sink(&key)) {
                world.renew_watches();
            }
            follower.read(&key, world);
        }
    }
}

/// A variable or a setting can move a session's files out of the root.
fn project_of(agent: &Entry, root: &Path, cwd: &str, id: &SessionId, table: &dyn ProcessTable) -> Project {
    let variables =
        table.tags(agent.id, &[layout::RUNTIME_VARIABLE, "HOME"]).ok().flatten().unwrap_or_default();
    let variable = |name: &str| {
        variables.iter().find(|(it, value)| it == name && !value.is_empty()).map(|(_, it)| it.clone())
    };
    let setting = |folder: &Path| {
        let settings: Value =
            serde_json::from_slice(&read_small(&folder.join("settings.json")).ok()?.0).ok()?;
        settings["advanced"]["runtimeOutputDir"].as_str().map(str::to_owned)
    };
    let named = [variable(layout::RUNTIME_VARIABLE), setting(&Path::new(cwd).join(".qwen")), setting(root)];
    let resolve = |name: String| match name.strip_prefix("~/").zip(variable("HOME")) {
        Some((rest, home)) => Path::new(&home).join(rest),
        None => Path::new(cwd).join(name),
    };
    let bases = named.into_iter().flatten().filter_map(|name| resolve(name).canonicalize().ok());
    let mut projects = bases.map(|base| Project::of(&base, cwd));
    projects
        .find(|it| it.marker(id).exists() || it.transcript(id).exists())
        .unwrap_or_else(|| Project::of(root, cwd))
}
