//! The `trueidle` command. It links no GTK, so it starts at once and builds on a server.

mod act;
mod output;
mod run;
mod show;
mod table;
mod wait;

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use clap::{Parser, Subcommand};
use trueidle_engine::ActionError;

/// See what your coding agents are still running, stop it, and learn when they are truly idle.
#[derive(Parser)]
#[command(name = "trueidle", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Print every session and its running work
    Status {
        /// Print one JSON snapshot
        #[arg(long)]
        json: bool,
    },
    /// Follow every session until interrupted
    Watch {
        /// Print one JSON object a line: snapshots and alerts
        #[arg(long)]
        json: bool,
        /// Also send desktop notifications
        #[arg(long)]
        notify: bool,
    },
    /// Stop one task, and return once it is gone
    Stop {
        /// The task's id, or the start of it
        task: String,
    },
    /// End a session's process and all its work, and print how to resume it
    Reset {
        /// The session's id, or the start of it
        session: String,
        /// Do not ask first
        #[arg(long, short)]
        yes: bool,
    },
    /// Return when a session, or every session, is truly idle or has ended
    Wait {
        /// The session's id, or the start of it
        #[arg(conflicts_with = "pid")]
        session: Option<String>,
        /// An agent that may still be starting. Its first turn is waited for too
        #[arg(long)]
        pid: Option<u32>,
        /// Give up after this long, with exit code 124
        #[arg(long, value_name = "SECONDS", value_parser = seconds)]
        timeout: Option<Duration>,
    },
    /// Run `claude -p` until it is truly idle, not just until its turn ends
    Run {
        /// Stop the work after this long, with exit code 124
        #[arg(long, value_name = "SECONDS", value_parser = seconds)]
        timeout: Option<Duration>,
        /// How often to resume an agent that exits with work unfinished
        #[arg(long, value_name = "COUNT", default_value_t = 2)]
        max_resumes: u32,
        /// The agent's command, such as: claude -p "Fix the tests"
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<String>,
    },
    /// Run an agent as a transparent proxy, which makes its subagents and workflows stoppable
    Wrap {
        /// The agent's command
        #[arg(required = true, trailing_var_arg = true)]
        command: Vec<OsString>,
    },
    /// Show a stream that is being written as a live session
    Follow {
        /// A stream-json file, or - for standard input, which is passed through
        file: PathBuf,
    },
    /// Play a saved transcript or stream on its own clock, without notifying or signalling
    Replay {
        file: PathBuf,
        /// Print one JSON object a line: snapshots and alerts
        #[arg(long)]
        json: bool,
    },
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or_else(|| "it is not a number of seconds".into())
}

mod exit {
    pub const FAILED: u8 = 1;
    pub const USAGE: u8 = 2;
    pub const UNFINISHED: u8 = 3;
    pub const TIMED_OUT: u8 = 124;
}

/// A failure with an exit code of its own.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
struct Exit {
    code: u8,
    message: String,
}

impl Exit {
    fn usage(message: impl Into<String>) -> Self {
        Self { code: exit::USAGE, message: message.into() }
    }

    /// With the code that a shell would give.
    fn cannot_run(program: &str, error: &io::Error) -> Self {
        let code = if error.kind() == io::ErrorKind::NotFound { 127 } else { 126 };
        Self { code, message: format!("cannot run {program}: {error}") }
    }
}

fn main() -> ExitCode {
    ExitCode::from(execute(Arguments::parse().command).unwrap_or_else(|error| {
        output::warn(&format!("{error:#}"));
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(Exit { code, .. }), _) => *code,
            (_, Some(ActionError::Unknown { .. } | ActionError::Ambiguous { .. })) => exit::USAGE,
            _ => exit::FAILED,
        }
    }))
}

fn execute(command: Command) -> anyhow::Result<u8> {
    match command {
        Command::Status { json } => show::status(json)?,
        Command::Watch { json, notify } => show::watch(json, notify)?,
        Command::Stop { task } => act::stop(&task)?,
        Command::Reset { session, yes } => act::reset(&session, yes)?,
        Command::Replay { file, json } => show::replay(&file, json)?,
        Command::Follow { file } => block_on(trueidle_engine::follow(&file))??,
        Command::Wait { session, pid, timeout } => return wait::wait(session, pid, timeout),
        Command::Run { timeout, max_resumes, command } => return run::run(&command, timeout, max_resumes),
        Command::Wrap { command } => {
            let status = trueidle_engine::wrap(&command[0], &command[1..]);
            trueidle_system::child::exit_like(
                status.map_err(|error| Exit::cannot_run(&command[0].to_string_lossy(), &error))?,
            )
        }
    }
    Ok(0)
}

fn block_on<T>(future: impl Future<Output = T>) -> std::io::Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future))
}
