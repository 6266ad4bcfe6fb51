//! Runs an agent as a transparent proxy. Bytes are passed on before they are looked at, and a
//! write that blocks holds back the next read, so back-pressure reaches each side as it would have.

use std::ffi::{OsStr, OsString};
use std::io::{self, IsTerminal, Read, Write};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use trueidle_agents::spec::ControlProtocol;
use trueidle_lifecycle::{Event, SessionEvent};
use trueidle_system::child::{self, Output, Pipe, READER_GRACE};

use super::recorder::CHUNK;
use super::{Input, Recorder, Subject, Surroundings};
use crate::Places;

/// A response to one of our requests is far shorter than this.
const LONGEST_OWN_RESPONSE: usize = 4096;
/// How long the start of a line may be held back to see whether it is such a response.
const LONGEST_HOLD: Duration = Duration::from_millis(500);
/// An agent that exits within this time of a signal is taken to have obeyed it. It may also survive
/// one.
const OBEYING_TAKES: Duration = Duration::from_secs(30);

enum WrapperEvent {
    Signal(i32, Instant),
    OutputEnded,
}

/// With no stream to see, it becomes the agent and returns only if that fails.
pub fn wrap(
    protocol: &'static ControlProtocol,
    program: &OsStr,
    arguments: &[OsString],
) -> io::Result<ExitStatus> {
    let mut command = Command::new(program);
    command.args(arguments);
    if !(protocol.prints_a_stream)(arguments)
        || io::stdin().is_terminal()
        || io::stdout().is_terminal()
    {
        return Err(child::become_program(&mut command));
    }
    let is_hosted = (protocol.takes_requests)(arguments);
    command
        .stdin(if is_hosted {
            Stdio::piped()
        } else {
            Stdio::inherit()
        })
        .stdout(Stdio::piped());
    let mut agent = child::spawn_tied(&mut command)?;
    let (sender, news) = mpsc::channel();
    let signals = sender.clone();
    child::on_request_to_end(move |signal| {
        _ = signals.send(WrapperEvent::Signal(signal, Instant::now()))
    })?;
    child::forward_signals(&agent)?;
    let input = Input::new(protocol, agent.stdin.take());
    let subject = Subject::Child {
        pid: agent.id(),
        input: is_hosted.then(|| input.clone()),
    };
    let recorder = Recorder::new(
        Surroundings::real(),
        Places::from_environment().ok(),
        subject,
    );
    if is_hosted {
        let input = input.clone();
        let recorder = recorder.clone();
        std::thread::spawn(move || relay_input(&input, &recorder));
    }
    let output = Output::of(&mut agent)?;
    let pid = agent.id();
    let relays_recorder = recorder.clone();
    std::thread::spawn(move || {
        // If the host has gone, dropping the pipe tells the agent so, as it would have been told
        // without us.
        if let Err(error) = relay_output(output, &input, &relays_recorder) {
            tracing::warn!("Stopped passing on the output of process {pid}: {error}");
        }
        child::close_output();
        _ = sender.send(WrapperEvent::OutputEnded);
    });
    let status = agent.wait().map(|status| match await_last_output(&news) {
        // A host that lacks some of the output must not be told of a success.
        Err(signal) if status.success() => child::status_of_signal(signal),
        _ => status,
    });
    recorder.finish();
    status
}

/// The host may take as long as it likes over an exited agent's last bytes, unless a signal asks us
/// to end. That signal is the error, if they are lost.
fn await_last_output(news: &Receiver<WrapperEvent>) -> Result<(), i32> {
    let signal = loop {
        match news.recv() {
            Ok(WrapperEvent::Signal(signal, at)) if at.elapsed() < OBEYING_TAKES => break signal,
            Ok(WrapperEvent::Signal(..)) => {}
            Ok(WrapperEvent::OutputEnded) | Err(_) => return Ok(()),
        }
    };
    let give_up_at = Instant::now() + READER_GRACE;
    let next = || {
        news.recv_timeout(give_up_at.saturating_duration_since(Instant::now()))
            .ok()
    };
    std::iter::from_fn(next)
        .any(|news| matches!(news, WrapperEvent::OutputEnded))
        .then_some(())
        .ok_or(signal)
}

fn relay_input(input: &Input, recorder: &Recorder) {
    let mut buffer = vec![0; CHUNK];
    let mut tap = recorder.tap(Recorder::hear_host);
    while let Ok(count @ 1..) = Pipe(io::stdin()).read(&mut buffer) {
        // Heard first, so that a request is on record before the frames that answer it.
        tap(&buffer[..count]);
        if input.pass(&buffer[..count]).is_err() {
            child::close_input();
            break;
        }
    }
    input.close();
    recorder.record(Event::Session(SessionEvent::ControlLost));
}

fn relay_output(mut agent: Output, input: &Input, recorder: &Recorder) -> io::Result<()> {
    let mut buffer = vec![0; CHUNK];
    let mut tap = recorder.tap(Recorder::hear_agent);
    let mut filter = ResponseFilter::new(input.protocol());
    let mut host = Pipe(io::stdout());
    loop {
        if !filter.held.is_empty() && !agent.is_readable(LONGEST_HOLD) {
            filter.release(&mut host)?;
        }
        let count = agent.read(&mut buffer)?;
        let passed = filter.pass(&buffer[..count], input.requests_made(), &mut host);
        tap(&buffer[..count]);
        if count == 0 || passed.is_err() {
            return passed.and_then(|()| filter.release(&mut host));
        }
    }
}

/// Holds back the responses to our own requests. While none is due, it passes everything at once.
struct ResponseFilter {
    protocol: &'static ControlProtocol,
    responses_seen: u64,
    /// The start of a line that may turn out to be one.
    held: Vec<u8>,
    /// Some of the current line has been passed on, so the rest must be.
    mid_line: bool,
}

impl ResponseFilter {
    fn new(protocol: &'static ControlProtocol) -> Self {
        Self {
            protocol,
            responses_seen: 0,
            held: Vec::new(),
            mid_line: false,
        }
    }

    fn pass(&mut self, bytes: &[u8], requests_made: u64, host: &mut impl Write) -> io::Result<()> {
        if self.responses_seen >= requests_made && self.held.is_empty() {
            self.mid_line = bytes.last().map_or(self.mid_line, |last| *last != b'\n');
            return host.write_all(bytes);
        }
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.held.extend_from_slice(piece);
            if self.mid_line
                || !self.held.starts_with(b"{")
                || self.held.len() > LONGEST_OWN_RESPONSE
            {
                self.release(host)?;
            } else if piece.ends_with(b"\n") {
                if (self.protocol.is_our_response)(&self.held) {
                    self.responses_seen += 1;
                    self.held.clear();
                }
                self.release(host)?;
            }
        }
        Ok(())
    }

    fn release(&mut self, host: &mut impl Write) -> io::Result<()> {
        self.mid_line = self
            .held
            .last()
            .map_or(self.mid_line, |last| *last != b'\n');
        host.write_all(&std::mem::take(&mut self.held))
    }
}

#[cfg(test)]
mod tests {
    use trueidle_agents::claude_sdk::CONTROL;

    use super::*;

    #[test]
    fn only_our_response_is_held_back_however_the_bytes_are_cut() {
        let request: serde_json::Value = serde_json::from_slice(&(CONTROL.end_session)(0)).unwrap();
        let ours = format!(
            "{{\"type\": \"control_response\", \"response\": {{\"request_id\": {}}}}}\n",
            request["request_id"]
        );
        let before = format!(
            "not json\r\n{{\"type\":\"user\",\"quoted\":{}}}\n",
            ours.trim()
        );
        let after = "{\"type\":\"control_response\",\"response\":{\"request_id\":\"theirs\"}}\n{\"unfinished";
        let stream = [&before, &ours, after].concat();
        for size in 1..stream.len() {
            let mut filter = ResponseFilter::new(&CONTROL);
            let mut host = Vec::new();
            for chunk in stream.as_bytes().chunks(size) {
                filter.pass(chunk, 1, &mut host).unwrap();
            }
            filter.release(&mut host).unwrap();
            assert_eq!(String::from_utf8(host).unwrap(), [&before, after].concat());
        }
    }
}
