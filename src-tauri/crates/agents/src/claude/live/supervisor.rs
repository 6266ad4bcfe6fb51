//! A `claude --bg` session runs under a supervisor, which starts it again if it is only signalled.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use trueidle_lifecycle::Process;
use trueidle_system::{ProcessTable, program_of};

use crate::claude::layout::ROOT_VARIABLE;
use crate::plan::Ask;
use crate::processes::system_id;

const PATIENCE: Duration = Duration::from_secs(15);

/// `claude stop JOB`, by the session's own program and for its own config folder.
#[derive(Debug)]
pub(super) struct StopJob {
    program: PathBuf,
    job: String,
    root: Vec<(String, String)>,
}

impl StopJob {
    /// `None` for a name that could pass for an option.
    pub fn of(job: &str, agent: Process, table: &dyn ProcessTable) -> Option<Self> {
        // It may have been replaced by an update, or be an interpreter.
        let own = program_of(agent.pid).filter(|path| path.to_string_lossy().contains("claude"));
        job.starts_with(|first: char| first.is_ascii_alphanumeric()).then(|| Self {
            program: own.unwrap_or("claude".into()),
            job: job.to_owned(),
            root: table.tags(system_id(agent), &[ROOT_VARIABLE]).ok().flatten().unwrap_or_default(),
        })
    }

    fn run(&self) -> std::io::Result<()> {
        let mut command = Command::new(&self.program);
        command.args(["stop", &self.job]).env_remove(ROOT_VARIABLE).envs(self.root.iter().cloned());
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let give_up_at = Instant::now() + PATIENCE;
        while child.try_wait()?.is_none() && Instant::now() < give_up_at {
            std::thread::sleep(Duration::from_millis(20));
        }
        child.kill()?;
        let status = child.wait()?;
        if status.success() { Ok(()) } else { Err(std::io::Error::other(status.to_string())) }
    }
}

impl Ask for StopJob {
    fn ask(&self) -> Result<(), String> {
        let failure = |error| {
            format!("`claude stop {}` failed ({error}), so its supervisor may start it again", self.job)
        };
        self.run().map_err(failure)
    }
}
