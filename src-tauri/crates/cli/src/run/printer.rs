//! What a run prints: the agent's output in the format that was asked for, and our own notes on
//! stderr.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use trueidle_agents::claude_sdk::arguments::{OneShot, OutputFormat};
use trueidle_agents::claude_sdk::control;
use trueidle_system::child::Pipe;
use trueidle_system::lines::Frame;
use trueidle_view::text::one_line;

use super::inbox::{Inbox, TICK};
use super::outlet::{Failure, Outlet};
use crate::exit;

const CLEAR_LINE: &str = "\r\x1b[K";

pub struct Printer {
    layout: Layout,
    pub output: Outlet,
    notes: Outlet,
    last_result: Option<(Frame, String)>,
    shows_progress: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Layout {
    ResultText,
    ResultFrame,
    MessageArray { is_open: bool },
    EveryFrame,
}

impl Printer {
    pub fn new(command: &OneShot) -> Self {
        let layout = match command.format {
            _ if !command.needs_a_prompt() => Layout::EveryFrame,
            OutputFormat::Text => Layout::ResultText,
            OutputFormat::Json if command.is_verbose() => Layout::MessageArray { is_open: false },
            OutputFormat::Json => Layout::ResultFrame,
            OutputFormat::Stream => Layout::EveryFrame,
        };
        let output = Outlet::of(Pipe(io::stdout()));
        let notes = Outlet::of(Pipe(io::stderr()));
        Self {
            layout,
            output,
            notes,
            last_result: None,
            shows_progress: false,
        }
    }

    pub fn result(&mut self, frame: Frame, text: String) {
        match self.layout {
            Layout::ResultText | Layout::ResultFrame => self.last_result = Some((frame, text)),
            Layout::MessageArray { .. } | Layout::EveryFrame => self.frame(frame),
        }
    }

    pub fn frame(&mut self, frame: Frame) {
        // A line that is no frame may be the agent's complaint about an argument, or a launcher's
        // notice.
        let is_text = !frame.json().starts_with(b"{");
        match self.layout {
            Layout::EveryFrame => self.print("", frame, "\n"),
            Layout::MessageArray { is_open } if control::is_message(frame.json()) => {
                self.layout = Layout::MessageArray { is_open: true };
                self.print(if is_open { "," } else { "[" }, frame, "");
            }
            Layout::MessageArray { is_open: true } if is_text => {
                self.warn(&format!(
                    "the agent printed: {}",
                    String::from_utf8_lossy(frame.json())
                ));
            }
            _ if is_text => self.print("", frame, "\n"),
            _ => {}
        }
    }

    fn print(&mut self, before: &'static str, frame: Frame, after: &'static str) {
        self.clear_progress();
        self.output.queue(frame.length(), move |output| {
            output.write_all(before.as_bytes())?;
            frame.write_to(output)?;
            output.write_all(after.as_bytes())
        });
    }

    pub fn warn(&mut self, message: &str) {
        self.clear_progress();
        if !self.notes.was_full_within(Duration::ZERO) {
            self.notes
                .queue_text(format!("trueidle: {}\n", one_line(message, 2000)));
        }
    }

    pub fn show_progress(&mut self, work: &str) {
        // An array is one line, which this would overwrite.
        let is_in_the_way =
            self.layout == Layout::MessageArray { is_open: true } && io::stdout().is_terminal();
        let is_idle = [&self.output, &self.notes]
            .iter()
            .all(|outlet| outlet.drains_within(Duration::ZERO));
        if !work.is_empty() && io::stderr().is_terminal() && is_idle && !is_in_the_way {
            self.notes
                .queue_text(format!("{CLEAR_LINE}Waiting for {}", one_line(work, 66)));
            self.shows_progress = true;
        }
    }

    pub fn clear_progress(&mut self) {
        if std::mem::take(&mut self.shows_progress) {
            self.notes.queue_text(CLEAR_LINE.into());
            // Both streams may lead to one terminal.
            self.notes.drains_within(TICK);
        }
    }

    /// Prints what comes last, and waits for it to be read. Returns `code`, unless output was lost.
    pub fn finish(mut self, code: u8, inbox: &mut Inbox) -> u8 {
        self.notes.drains_within(TICK);
        match (self.layout, self.last_result.take()) {
            (Layout::MessageArray { is_open: true }, _) => self.output.queue_text("]\n".into()),
            (Layout::ResultFrame, Some((frame, _))) => self.print("", frame, "\n"),
            (_, Some((frame, text))) => {
                self.output.queue(frame.length(), move |output| {
                    write_text(&frame, &text, output)
                });
            }
            (_, None) => {}
        }
        drain(&self.output, inbox);
        let code = match self.output.failure() {
            Some(Failure::ReaderStalled) => {
                self.warn("the rest of the output was not read in time, and is dropped");
                inbox
                    .interruption()
                    .map_or(code, |(cause, _)| cause.exit_code())
            }
            Some(Failure::Other(error)) => {
                self.warn(&format!("cannot write the output: {error}"));
                exit::FAILED
            }
            Some(Failure::ReaderLeft) | None => code,
        };
        // Once the run is interrupted, its notes are worth no second wait.
        while !self.notes.drains_within(TICK * 5) && inbox.interruption().is_none() {
            inbox.next(Duration::ZERO);
        }
        code
    }
}

fn drain(outlet: &Outlet, inbox: &mut Inbox) {
    while !outlet.drains_within(TICK) {
        inbox.next(Duration::ZERO);
        if let Some((_, since)) = inbox.interruption() {
            outlet.give_up_if_stalled(since);
        }
    }
}

/// `text` is only the start of a result that is too long to hold.
fn write_text(result: &Frame, text: &str, output: &mut dyn Write) -> io::Result<()> {
    let mut ends_line = false;
    let mut write = |text: &str| {
        ends_line = text.ends_with('\n') || (ends_line && text.is_empty());
        output.write_all(text.as_bytes())
    };
    if !result.read_cut_string(control::RESULT_TEXT, |piece| {
        write(&control::unescape(piece)?)
    })? {
        write(text)?;
    }
    if ends_line {
        Ok(())
    } else {
        output.write_all(b"\n")
    }
}
