//! A wrapper's control socket. It lies in a folder that only its owner can enter, and takes one
//! request a connection: Stop or Reset.

use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use trueidle_lifecycle::TaskId;
use trueidle_system::socket;

use super::Input;
use crate::wire::{self, receive, send};

/// How long the agent gets to end a task. It mostly needs a tenth of a second.
const PATIENCE: Duration = Duration::from_secs(3);

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WrapperRequest {
    Stop(TaskId),
    Reset,
}

type Reply = Result<(), String>;

/// `note` is told of each request before the agent is. `is_running` says whether a task has yet to
/// end.
pub(super) fn serve(
    path: &Path,
    input: Input,
    note: impl Fn(&WrapperRequest) + Clone + Send + 'static,
    is_running: impl Fn(&TaskId) -> bool + Clone + Send + 'static,
) -> io::Result<()> {
    let calls = socket::listen(path)?;
    std::thread::spawn(move || {
        for connection in calls {
            let input = input.clone();
            let note = note.clone();
            let is_running = is_running.clone();
            std::thread::spawn(move || {
                let request =
                    receive(&connection).map_err(|error| format!("not a Stop or a Reset: {error}"));
                let reply = request
                    .inspect(note)
                    .and_then(|request| obey(&request, &input, is_running));
                send(&connection, &reply)
            });
        }
    });
    Ok(())
}

fn obey(request: &WrapperRequest, input: &Input, is_running: impl Fn(&TaskId) -> bool) -> Reply {
    let closed = |_| "the host has closed the agent's input".to_owned();
    let WrapperRequest::Stop(task) = request else {
        return input.request(input.protocol().end_session).map_err(closed);
    };
    input
        .request(|number| (input.protocol().stop_task)(number, task))
        .map_err(closed)?;
    // The agent answers "success" to anything, so only the task's end counts.
    let give_up_at = Instant::now() + PATIENCE;
    while is_running(task) {
        if Instant::now() > give_up_at {
            return Err("the agent has not ended it".into());
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

/// Returns once the wrapper has answered, or has had its time.
pub(crate) async fn ask(path: PathBuf, request: WrapperRequest) -> Reply {
    let reply = wire::exchange(path, request, PATIENCE + Duration::from_millis(500)).await;
    reply.unwrap_or_else(|error| Err(format!("its wrapper does not answer: {error}")))
}
