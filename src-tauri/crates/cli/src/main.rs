//! The `trueidle` command. It links no GTK, so it starts at once and builds on a server.

mod act;
mod output;
mod show;
mod table;

use std::path::PathBuf;
use std::process::ExitCode;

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
    /// Play a saved transcript or stream on its own clock, without notifying or signalling
    Replay {
        file: PathBuf,
        /// Print one JSON object a line: snapshots and alerts
        #[arg(long)]
        json: bool,
    },
}

/// The command was given wrongly, which has an exit code of its own.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct UsageError(String);

fn main() -> ExitCode {
    let outcome = match Arguments::parse().command {
        Command::Status { json } => show::status(json),
        Command::Watch { json, notify } => show::watch(json, notify),
        Command::Stop { task } => act::stop(&task),
        Command::Reset { session, yes } => act::reset(&session, yes),
        Command::Replay { file, json } => show::replay(&file, json),
    };
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    output::warn(&format!("{error:#}"));
    let is_bad_id =
        matches!(error.downcast_ref(), Some(ActionError::Unknown { .. } | ActionError::Ambiguous { .. }));
    ExitCode::from(if is_bad_id || error.is::<UsageError>() { 2 } else { 1 })
}

fn block_on<T>(future: impl Future<Output = T>) -> std::io::Result<T> {
    Ok(tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(future))
}
