//! Claude Code with no terminal: its `arguments`, its `stream`, and the `control` requests that a
//! host sends it.

pub mod arguments;
pub mod control;
mod costs;
pub(super) mod stream;

use std::path::PathBuf;

use crate::claude::layout::task_of_output;
use crate::output::Output;
use crate::spec::ControlProtocol;

pub const CONTROL: ControlProtocol = ControlProtocol {
    prints_a_stream: |words| arguments::streams("--output-format", words),
    takes_requests: |words| arguments::streams("--input-format", words),
    stop_task: control::stop_task,
    end_session: control::end_session,
    is_our_response: |line| control::classify(line) == control::Frame::OwnResponse,
};

/// The output file of one of Claude Code's tasks.
pub fn output_at(path: impl Into<PathBuf>) -> Output {
    Output {
        path: path.into(),
        task_of: task_of_output,
        alias: None,
    }
}
