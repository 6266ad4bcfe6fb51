//! `--demo`: stand-in agents in a scratch folder. They write what Claude Code and Codex write and
//! start real processes, so the engine, Stop and the notifications are the real ones.

mod agent;
mod claude;
mod codex;
mod scenes;
mod scratch;
mod server;

use std::process::{Child, Command, Stdio};

pub use agent::play_agent;
use anyhow::Context;
pub use server::serve;
use tempfile::TempDir;
use trueidle_engine::Places;

use crate::log;

pub struct Demo {
    folder: TempDir,
    agents: Vec<Child>,
}

impl Demo {
    pub fn new() -> anyhow::Result<Self> {
        let folder =
            TempDir::with_prefix(scratch::PREFIX).context("cannot make a scratch folder")?;
        Ok(Self {
            folder,
            agents: Vec::new(),
        })
    }

    pub fn places(&self) -> Places {
        Places::inside(self.folder.path())
    }

    pub fn start(mut self) -> anyhow::Result<Self> {
        use std::os::unix::process::CommandExt;
        for scene in &scenes::SCENES {
            let mut agent = Command::new(std::env::current_exe()?);
            // In a group of its own, it survives Ctrl+C long enough to clean up.
            agent
                .arg("--demo-agent")
                .arg(self.folder.path().join(scene.project))
                .stdin(Stdio::piped())
                .process_group(0);
            self.agents
                .push(agent.spawn().context("cannot start the demo")?);
            // Sessions are listed in the order of their starts.
            std::thread::sleep(std::time::Duration::from_millis(30));
        }
        Ok(self)
    }
}

impl Drop for Demo {
    /// An agent ends its tasks and exits when its input closes, which also happens if we are
    /// killed.
    fn drop(&mut self) {
        for agent in &mut self.agents {
            drop(agent.stdin.take());
        }
        for agent in &mut self.agents {
            log::if_failed(agent.wait().map(drop), "cannot wait for a demo agent");
        }
        scratch::remove(self.folder.path());
    }
}
