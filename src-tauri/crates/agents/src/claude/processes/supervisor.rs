//! A `claude --bg` session runs under a supervisor, which starts it again if it is only signalled.

use std::io;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;

use trueidle_lifecycle::Process;
use trueidle_system::{ProcessTable, program_of, run_within};

use crate::claude::layout::ROOT_VARIABLE;
use crate::plan::Ask;

const PATIENCE: Duration = Duration::from_secs(15);

/// `claude stop JOB`, by the session's own program and for its own config folder.
#[derive(Debug)]
pub struct StopJob {
    program: PathBuf,
    job: String,
    root: Vec<(String, String)>,
}

impl StopJob {
    /// `None` for a name that could pass for an option.
    pub fn of(job: &str, agent: Process, table: &dyn ProcessTable) -> Option<Self> {
        // The agent's program may have been replaced by an update, or be an interpreter.
        let own = program_of(agent.pid).filter(|path| path.to_string_lossy().contains("claude"));
        job.starts_with(|first: char| first.is_ascii_alphanumeric())
            .then(|| Self {
                program: own.unwrap_or("claude".into()),
                job: job.to_owned(),
                root: table
                    .tags(agent, &[ROOT_VARIABLE])
                    .ok()
                    .flatten()
                    .unwrap_or_default(),
            })
    }

    fn run(&self) -> std::io::Result<()> {
        let mut command = Command::new(&self.program);
        command
            .args(["stop", &self.job])
            .env_remove(ROOT_VARIABLE)
            .envs(self.root.iter().cloned());
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let status = run_within(command, PATIENCE)?.ok_or(io::ErrorKind::TimedOut)?;
        if status.success() {
            Ok(())
        } else {
            Err(std::io::Error::other(status.to_string()))
        }
    }
}

impl Ask for StopJob {
    fn ask(&self) -> Result<(), String> {
        let failure = |error| {
            format!(
                "`claude stop {}` failed ({error}), so its supervisor may start it again",
                self.job
            )
        };
        self.run().map_err(failure)
    }
}
