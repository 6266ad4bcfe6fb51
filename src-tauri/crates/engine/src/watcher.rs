//! Turns file events and process exits into messages for the engine's task.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use notify::{
    Config, ErrorKind, EventKind, EventKindMask, PathOp, RecommendedWatcher, Watcher as _,
};
use tokio::sync::mpsc::UnboundedSender;
use tokio::task::AbortHandle;
use trueidle_lifecycle::Process;
use trueidle_system::{Handle, allow_many_watches, is_silent};

/// How often everything is looked at where changes cannot be watched.
pub(crate) const POLL_INTERVAL: std::time::Duration = std::time::Duration::from_secs(1);
#[derive(Debug)]
pub(crate) enum WatchEvent {
    Path(PathBuf),
    /// If it was a folder, its watch went with it, and so did those of the folders inside.
    PathGone(PathBuf),
    Exit(Process),
    EventsLost,
}

pub(crate) struct Watcher {
    changes: UnboundedSender<WatchEvent>,
    files: notify::Result<RecommendedWatcher>,
    folders: BTreeSet<PathBuf>,
    exits: BTreeMap<Process, AbortHandle>,
    folder_failure: Option<String>,
    exit_failure: Option<String>,
}

impl Watcher {
    pub fn new(changes: UnboundedSender<WatchEvent>) -> Self {
        let sender = changes.clone();
        let report = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => {
                let is_gone = matches!(
                    event.kind,
                    EventKind::Remove(_) | EventKind::Modify(notify::event::ModifyKind::Name(_))
                );
                let change = if is_gone {
                    WatchEvent::PathGone
                } else {
                    WatchEvent::Path
                };
                for path in event.paths {
                    _ = sender.send(change(path));
                }
            }
            lost => {
                if let Err(error) = lost {
                    tracing::warn!("File events may have been lost: {error}");
                }
                _ = sender.send(WatchEvent::EventsLost);
            }
        };
        allow_many_watches();
        // Without the mask, our own reads would be reported and set off more reads.
        let files = RecommendedWatcher::new(
            report,
            Config::default().with_event_kinds(EventKindMask::CORE),
        );
        let folder_failure = files.as_ref().err().map(ToString::to_string);
        Self {
            changes,
            files,
            folders: BTreeSet::new(),
            exits: BTreeMap::new(),
            folder_failure,
            exit_failure: None,
        }
    }

    /// Why changes must be polled for, if they must.
    pub fn failure(&self) -> Option<&str> {
        self.folder_failure
            .as_deref()
            .or(self.exit_failure.as_deref())
    }

    /// Returns once every file event that the kernel holds has been sent. Only inotify can promise
    /// that.
    pub fn flush(&mut self) {
        let Ok(files) = &mut self.files else { return };
        if cfg!(target_os = "linux") {
            // The watcher's thread empties the kernel's queue for an update, and passes the events
            // on before it takes the next request.
            let updated = files.update_paths(Vec::new()).map_err(|error| error.source);
            if let Err(error) = updated.and_then(|()| files.configure(Config::default())) {
                tracing::warn!("File events may be late: {error}");
                _ = self.changes.send(WatchEvent::EventsLost);
            }
        }
    }

    /// Drops the watches at and under a path, since each follows its folder to wherever that has
    /// been moved. Returns whether there were any.
    pub fn forget(&mut self, path: &Path) -> bool {
        let inside = self
            .folders
            .range(path.to_owned()..)
            .take_while(|folder| folder.starts_with(path));
        let inside: Vec<_> = inside.cloned().collect();
        self.update(&inside, &[]);
        !inside.is_empty()
    }

    pub fn forget_all(&mut self) {
        self.update(&Vec::from_iter(self.folders.clone()), &[]);
    }

    /// Returns the folders that are newly watched. They may have changed just before.
    pub fn watch_folders(&mut self, wanted: &BTreeSet<PathBuf>) -> Vec<PathBuf> {
        let (silent, new): (Vec<_>, Vec<_>) = (wanted - &self.folders)
            .into_iter()
            .filter(|folder| folder.is_dir())
            .partition(|folder| is_silent(folder));
        if self.files.is_ok() {
            let cause = |folder: &PathBuf| {
                format!(
                    "{} is on a file system that may not report changes",
                    folder.display()
                )
            };
            self.folder_failure = silent.first().map(cause);
        }
        self.update(&Vec::from_iter(&self.folders - wanted), &new);
        new.into_iter()
            .filter(|folder| self.folders.contains(folder))
            .collect()
    }

    /// All in one go, since on macOS each call restarts the stream of events.
    fn update(&mut self, dropped: &[PathBuf], new: &[PathBuf]) {
        let Ok(files) = &mut self.files else { return };
        self.folders.retain(|folder| !dropped.contains(folder));
        self.folders.extend(new.iter().cloned());
        let mut steps: Vec<_> = dropped
            .iter()
            .map(PathOp::unwatch)
            .chain(new.iter().map(PathOp::watch_non_recursive))
            .collect();
        while !steps.is_empty() {
            let Err(error) = files.update_paths(steps) else {
                return;
            };
            steps = error.remaining;
            match error.origin {
                Some(PathOp::Watch(folder, _)) => _ = self.folders.remove(&folder),
                // Unwatching fails for a folder that has gone, and taken its watch along.
                Some(_) => continue,
                None => self.folders.retain(|folder| !new.contains(folder)),
            }
            if !matches!(error.source.kind, ErrorKind::PathNotFound) {
                self.folder_failure = Some(error.source.to_string());
            }
        }
    }

    pub fn watch_exits(&mut self, wanted: &BTreeSet<Process>) {
        for (_, task) in self
            .exits
            .extract_if(.., |process, _| !wanted.contains(process))
        {
            task.abort();
        }
        self.exit_failure = None;
        for &process in wanted {
            if self.exits.contains_key(&process) {
                continue;
            }
            match Handle::pin(process) {
                Ok(handle) => {
                    let changes = self.changes.clone();
                    let report = async move {
                        let exited = match handle {
                            Some(handle) => handle.exited().await,
                            None => Ok(()),
                        };
                        let exited = exited.inspect_err(|error| {
                            tracing::warn!("Cannot wait for process {}: {error}", process.pid);
                        });
                        _ =
                            changes
                                .send(exited.map_or(WatchEvent::EventsLost, |()| {
                                    WatchEvent::Exit(process)
                                }));
                    };
                    self.exits
                        .insert(process, tokio::spawn(report).abort_handle());
                }
                Err(error) => {
                    self.exit_failure =
                        Some(format!("cannot wait for process {}: {error}", process.pid))
                }
            }
        }
    }
}
