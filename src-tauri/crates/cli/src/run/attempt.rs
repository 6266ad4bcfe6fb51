//! One agent process of a run, hosted with its input held open so that finished work can wake it.

use std::io::{self, Read};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::SyncSender;
use std::time::{Duration, Instant};

use anyhow::Context;
use trueidle_agents::claude_sdk::control;
use trueidle_engine::{
    Input, Places, Recorder, Settings, SettingsFile, Subject, Surroundings, now,
};
use trueidle_lifecycle::{Event, PersonEvent, Session, SessionEvent, SessionId, Task};
use trueidle_system::child::{self, Output};
use trueidle_system::lines::{Frame, Frames};
use trueidle_view::text::{clock, one_line};

use super::inbox::{Inbox, Incoming, Interruption, TICK};
use super::late_wake::{LateWake, Wake};
use super::outlet::{Failure, Outlet};
use super::printer::Printer;
use super::unfinished::{Unfinished, stop_orphans};
use crate::exit::Exit;

/// An agent that has been told to end gets this long before it is killed, or half of it once we are
/// interrupted.
const LEAVING_TAKES: Duration = Duration::from_secs(10);
const SIGPIPE: i32 = 13;

pub struct Launch<'a> {
    pub program: &'a str,
    pub arguments: Vec<String>,
    pub prompt: Option<&'a str>,
    pub may_resume: bool,
}

pub enum Ending {
    /// With the exit code that the bare command would have had.
    Over(i32),
    Interrupted(Interruption),
    OverBudget,
    /// Work is unfinished, and this session is to be resumed.
    Resume(SessionId),
}

pub struct Attempt<'a> {
    agent: Child,
    input: Input,
    recorder: Recorder,
    settings: Settings,
    printer: &'a mut Printer,
    may_resume: bool,
    /// Whether the last result was an error, once there has been one.
    has_failed: Option<bool>,
    late_wake: LateWake,
    leaving: Option<Shutdown>,
}

/// We have told the agent to end.
struct Shutdown {
    /// With none, it had come to rest.
    cause: Option<Interruption>,
    unfinished: Unfinished,
    kill_at: Instant,
}

impl<'a> Attempt<'a> {
    pub fn start(launch: Launch, inbox: &Inbox, printer: &'a mut Printer) -> anyhow::Result<Self> {
        let mut command = Command::new(launch.program);
        command
            .args(&launch.arguments)
            .env(control::STATE_FRAMES_VARIABLE, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut agent = child::spawn_tied(&mut command)
            .map_err(|error| Exit::cannot_run(launch.program, &error))?;
        let places = Places::from_environment().ok();
        let settings = places
            .as_ref()
            .map(|places| SettingsFile::of(places).load().0)
            .unwrap_or_default();
        let input = Input::new(&trueidle_agents::claude_sdk::CONTROL, agent.stdin.take());
        let recorder = Recorder::new(
            Surroundings::real(),
            places,
            Subject::Child {
                pid: agent.id(),
                input: Some(input.clone()),
            },
        );
        let output = Output::of(&mut agent)?;
        let news = inbox.sender();
        let outlet = printer.output.clone();
        std::thread::spawn(move || read_frames(output, &news, &outlet));
        let attempt = Self {
            agent,
            input,
            recorder,
            settings,
            printer,
            may_resume: launch.may_resume,
            has_failed: None,
            late_wake: LateWake::default(),
            leaving: None,
        };
        match launch.prompt {
            Some(prompt) => attempt.tell_agent(&control::prompt(prompt)),
            None => attempt.input.close(),
        }
        Ok(attempt)
    }

    pub fn see_through(mut self, inbox: &mut Inbox) -> anyhow::Result<(Ending, Unfinished)> {
        let mut output_has_ended = false;
        loop {
            // The exit usually follows the end of the output at once.
            match inbox.next(if output_has_ended { TICK / 10 } else { TICK }) {
                Some(Incoming::Frame(frame)) => self.hear(frame),
                Some(Incoming::OutputEnded) => {
                    output_has_ended = true;
                    self.input.close();
                }
                Some(Incoming::Signal(_) | Incoming::Piped(_)) => {}
                None => self.show_progress(),
            }
            self.recorder.advance();
            self.release_what_is_not_waited_for();
            self.heed_interruption(inbox);
            if output_has_ended
                && let Some(status) = self.agent.try_wait().context("cannot wait for the agent")?
            {
                return Ok(self.report(child::exit_code(status), inbox));
            }
            if self.leaving.is_some() {
                self.kill_if_overdue()?;
            } else if self.has_nothing_to_wait_for() {
                self.end(None);
            }
        }
    }

    fn tell_agent(&self, line: &[u8]) {
        self.recorder.hear_host(line);
        // An agent that no longer reads is on its way out, which its output will show.
        _ = self.input.send(line);
    }

    fn hear(&mut self, frame: Frame) {
        if !frame.json().is_empty() {
            self.recorder.hear_agent(frame.json());
        }
        let is_cut_short = self
            .leaving
            .as_ref()
            .is_some_and(|leaving| leaving.cause.is_some());
        match control::classify(frame.json()) {
            control::Frame::OwnResponse => {}
            control::Frame::State if std::env::var_os(control::STATE_FRAMES_VARIABLE).is_none() => {
            }
            control::Frame::Request { refusal } => self.tell_agent(&refusal),
            // A turn that we cut short has nothing to say.
            control::Frame::Result { text, is_error } if !is_cut_short => {
                self.has_failed = Some(is_error);
                self.printer.result(frame, text);
            }
            _ => self.printer.frame(frame),
        }
    }

    fn heed_interruption(&mut self, inbox: &Inbox) {
        let interruption = inbox.interruption();
        if let Some((_, since)) = interruption {
            self.printer.output.give_up_if_stalled(since);
        }
        let cannot_print = matches!(
            self.printer.output.failure(),
            Some(Failure::ReaderLeft | Failure::Other(_))
        );
        let unread = cannot_print.then_some(Interruption::Signal(SIGPIPE));
        let Some(cause) = interruption.map(|(cause, _)| cause).or(unread) else {
            return;
        };
        match &mut self.leaving {
            Some(leaving) if leaving.cause == Some(cause) => {}
            // The agent's work was over in time.
            Some(leaving) if leaving.cause.is_none() && cause == Interruption::Timeout => {
                leaving.kill_at = leaving.kill_at.min(Instant::now() + LEAVING_TAKES / 2);
            }
            _ => self.end(Some(cause)),
        }
    }

    fn is_held_back(&self) -> bool {
        self.printer.output.was_full_within(TICK * 5)
    }

    fn kill_if_overdue(&mut self) -> io::Result<()> {
        let is_held_back = self.is_held_back();
        match &mut self.leaving {
            // An agent that waits for our reader is not to blame.
            Some(Shutdown {
                cause: None,
                kill_at,
                ..
            }) if is_held_back => *kill_at = Instant::now() + LEAVING_TAKES,
            Some(Shutdown { kill_at, .. }) if Instant::now() > *kill_at => self.agent.kill()?,
            _ => {}
        }
        Ok(())
    }

    fn may_resume(&self) -> bool {
        self.may_resume
            && !self.recorder.was_intervened_in()
            && !self.recorder.has_passed_its_budget()
    }

    fn has_nothing_to_wait_for(&mut self) -> bool {
        let wake = self.late_wake.review(&self.recorder, self.may_resume());
        let is_over = match wake {
            Wake::NotLate => self.recorder.inspect(Session::is_at_rest) == Some(true),
            Wake::MayStillCome => false,
            Wake::GivenUp => true,
        };
        is_over && self.has_failed.is_some() && !self.is_held_back()
    }

    fn release_what_is_not_waited_for(&mut self) {
        let recurs = |task: &Task| {
            task.facts
                .schedule
                .as_ref()
                .is_some_and(|schedule| schedule.recurring)
        };
        let found = self.recorder.inspect(|session| {
            let is_released = |task: &&Task| {
                !task.is_ignored()
                    && (recurs(task) || self.settings.ignores(session.cwd(), &task.facts))
            };
            session
                .tasks()
                .filter(is_released)
                .cloned()
                .collect::<Vec<_>>()
        });
        for task in found.unwrap_or_default() {
            let name = one_line(task.name(), 80);
            let why = if recurs(&task) {
                "it recurs"
            } else {
                "a rule says so"
            };
            self.printer.warn(&format!(
                "not waiting for \"{name}\" ({}), since {why}",
                task.facts.id
            ));
            self.recorder
                .record(Event::Person(PersonEvent::IgnoreChanged {
                    task: task.facts.id,
                    ignored: true,
                }));
        }
    }

    fn end(&mut self, cause: Option<Interruption>) {
        if matches!(cause, Some(Interruption::Signal(_))) {
            self.recorder
                .record(Event::Person(PersonEvent::ResetRequested));
        }
        let has_tasks =
            |session: &Session| session.tasks().any(|task| !self.late_wake.is_row(task));
        // With its input merely closed, an agent goes on waiting for its tasks. If it cannot be
        // told, it is killed.
        if cause.is_some() || self.recorder.inspect(has_tasks) == Some(true) {
            _ = self.input.request(control::end_session);
        }
        self.input.close();
        let kill_at = Instant::now()
            + if cause.is_some() {
                LEAVING_TAKES / 2
            } else {
                LEAVING_TAKES
            };
        self.leaving = Some(match self.leaving.take() {
            Some(earlier) => Shutdown {
                cause,
                kill_at: kill_at.min(earlier.kill_at),
                ..earlier
            },
            None => Shutdown {
                cause,
                kill_at,
                unfinished: self.unfinished(),
            },
        });
    }

    fn unfinished(&self) -> Unfinished {
        self.recorder.inspect(Unfinished::of).unwrap_or_default()
    }

    fn report(mut self, code: i32, inbox: &Inbox) -> (Ending, Unfinished) {
        self.printer.clear_progress();
        let (ending, unfinished) = match self.leaving.take() {
            Some(Shutdown {
                cause: Some(cause),
                unfinished,
                ..
            }) => (Ending::Interrupted(cause), unfinished),
            // Our own `end_session` makes it exit 0, and our SIGKILL 137, whatever the last turn
            // came to.
            Some(_) if matches!(code, 0 | 137) => (
                Ending::Over((self.has_failed == Some(true)).into()),
                self.unfinished(),
            ),
            _ => (Ending::Over(code), self.unfinished()),
        };
        let session = self
            .recorder
            .inspect(|session| session.is_listed().then(|| session.id().clone()));
        let ending = match (ending, session.flatten(), inbox.interruption()) {
            (Ending::Over(_), _, Some((cause, _))) if !unfinished.is_empty() => {
                Ending::Interrupted(cause)
            }
            (Ending::Over(_), ..) if self.recorder.has_passed_its_budget() => Ending::OverBudget,
            (Ending::Over(_), Some(id), _) if !unfinished.is_empty() && self.may_resume() => {
                Ending::Resume(id)
            }
            (ending, ..) => ending,
        };
        self.late_wake.remove_row(&self.recorder);
        let has_orphans =
            |session: &Session| session.tasks_cut_short().any(|task| !task.has_end_notice());
        let has_orphans = self.recorder.inspect(has_orphans) == Some(true);
        // Watchers judge the agent's exit only at ours, so they learn in time what it means.
        if matches!(ending, Ending::Resume(_)) {
            self.recorder
                .record(Event::Person(PersonEvent::ResetRequested));
        } else if has_orphans && !self.recorder.was_intervened_in() {
            self.recorder.record(Event::Session(SessionEvent::Abandoned(
                self.unfinished().names_for_alerts(),
            )));
        }
        self.recorder.finish();
        if let Some(agent) = self
            .recorder
            .agent()
            .filter(|_| has_orphans || !unfinished.is_empty())
        {
            for error in &stop_orphans(agent.pid) {
                self.printer.warn(&error.to_string());
            }
        }
        (ending, unfinished)
    }

    fn show_progress(&mut self) {
        let waited_for = self.recorder.inspect(|session| {
            let view = trueidle_view::view_of(session);
            let tasks = view.tasks.iter().filter(|task| !task.ignored);
            let tasks =
                tasks.map(|task| format!("{} {}", one_line(task.name(), 30), task.timing(now())));
            let turn = view
                .turn_started_at
                .map(|since| format!("the model {}", clock(now().since(since))));
            tasks.chain(turn).collect::<Vec<_>>().join(", ")
        });
        self.printer.show_progress(&waited_for.unwrap_or_default());
    }
}

/// This reads no faster than `outlet` is written, so a slow reader holds the agent back as it would
/// without us.
fn read_frames(mut agent: Output, news: &SyncSender<Incoming>, outlet: &Outlet) {
    let mut buffer = vec![0; 64 << 10];
    let mut frames = Frames::spooling();
    loop {
        let count = agent.read(&mut buffer).unwrap_or(0);
        frames.push(&buffer[..count], |frame| {
            outlet.wait_for_room();
            _ = news.send(Incoming::Frame(frame));
        });
        if count == 0 {
            _ = news.send(Incoming::OutputEnded);
            return;
        }
    }
}
