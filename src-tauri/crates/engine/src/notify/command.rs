//! `notifications.command`: the person's own program, which is handed each alert that notifies.

use std::fs;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use trueidle_lifecycle::Time;
use trueidle_system::files::{private_folder, read_small, write_atomically};
use trueidle_system::run_within;
use trueidle_view::{Alert, text};

use crate::Places;
use crate::store::settings::expand;

/// The limit is less than the turn that a claim allows.
const TIME_LIMIT: Duration = Duration::from_secs(10);
const COMPLAINT_BYTES: u64 = 1024;
const FOLDER: &str = "command";
const FILE: &str = "failure.json";

/// How the last run failed. It is in a file, so that every TrueIdle process can show it.
#[derive(Serialize, Deserialize)]
struct Failure {
    command: Vec<String>,
    at: Time,
    cause: String,
}

/// Returns why it failed, as [`CommandFailure`] will show it.
pub(super) fn hand_over(command: &[String], alert: &Alert, runtime: &Path) -> Result<(), String> {
    let outcome =
        run(command, alert).unwrap_or_else(|error| Err(format!("it cannot be run: {error}")));
    let noted = make_folder(runtime).and_then(|folder| match &outcome {
        Ok(()) if !folder.join(FILE).exists() => Ok(()),
        Ok(()) => fs::remove_file(folder.join(FILE)),
        Err(cause) => {
            let failure = Failure {
                command: command.to_vec(),
                at: crate::now(),
                cause: cause.clone(),
            };
            write_atomically(&folder.join(FILE), &serde_json::to_vec(&failure)?)
        }
    });
    if let Err(error) = noted {
        tracing::warn!("Cannot note how notifications.command fared: {error}");
    }
    outcome
}

/// Files stand in for pipes, so a program that does not read, or leaves a child behind, holds
/// nothing up.
fn run(command: &[String], alert: &Alert) -> io::Result<Result<(), String>> {
    let Some((program, arguments)) = command.split_first() else {
        return Ok(Ok(()));
    };
    let mut input = tempfile::tempfile()?;
    let mut errors = tempfile::tempfile()?;
    writeln!(input, "{}", serde_json::to_string(alert)?)?;
    input.rewind()?;
    let mut program = Command::new(expand(program));
    program
        .args(arguments)
        .stdin(input)
        .stdout(Stdio::null())
        .stderr(errors.try_clone()?);
    let fate = match run_within(program, TIME_LIMIT)? {
        Some(status) if status.success() => return Ok(Ok(())),
        Some(status) => format!("it ended with {status}"),
        None => format!("it was ended after {} s", TIME_LIMIT.as_secs()),
    };
    let mut complaint = Vec::new();
    errors.rewind()?;
    errors.take(COMPLAINT_BYTES).read_to_end(&mut complaint)?;
    let complaint = text::one_line(&String::from_utf8_lossy(&complaint), 200);
    Ok(Err(if complaint.is_empty() {
        fate
    } else {
        format!("{fate}, and said \"{complaint}\"")
    }))
}

fn make_folder(runtime: &Path) -> io::Result<PathBuf> {
    private_folder(runtime)?;
    let folder = runtime.canonicalize()?.join(FOLDER);
    private_folder(&folder).map(|()| folder)
}

/// The last failure of the command that is set now, until it succeeds.
pub(crate) struct CommandFailure {
    runtime: PathBuf,
    command: Vec<String>,
    /// `None` while no command is set.
    folder: Option<PathBuf>,
    last: Option<Failure>,
}

impl CommandFailure {
    pub fn of(places: &Places) -> Self {
        Self {
            runtime: places.runtime.clone(),
            command: Vec::new(),
            folder: None,
            last: None,
        }
    }

    pub fn folder(&self) -> Option<&PathBuf> {
        self.folder.as_ref()
    }

    pub fn follow(&mut self, command: &[String]) {
        self.command = command.to_vec();
        self.folder = command
            .first()
            .and_then(|_| make_folder(&self.runtime).ok());
        self.read();
    }

    /// Returns whether the path is its own.
    pub fn path_changed(&mut self, path: &Path) -> bool {
        let is_own = self
            .folder
            .as_ref()
            .is_some_and(|folder| path.starts_with(folder));
        if is_own {
            self.read();
        }
        is_own
    }

    fn read(&mut self) {
        let read = |folder: &PathBuf| {
            serde_json::from_slice::<Failure>(&read_small(&folder.join(FILE)).ok()?.0).ok()
        };
        self.last = self
            .folder
            .as_ref()
            .and_then(read)
            .filter(|failure| failure.command == self.command);
    }

    pub fn problem(&self) -> Option<String> {
        self.last.as_ref().map(|Failure { at, cause, .. }| {
            format!("notifications.command failed at {at}: {cause}. An alert is tried again for an hour.")
        })
    }
}
