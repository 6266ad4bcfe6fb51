//! One agent process of a run, hosted with its input held open so that finished work can wake it.

use std::io::{self, BufRead, BufReader, IsTerminal, Write};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, SyncSender};
use std::time::{Duration, Instant};

use anyhow::Context;
use trueidle_agents::claude::arguments::OutputFormat;
use trueidle_agents::claude::host::{self, Frame};
use trueidle_engine::{Input, Observer, OutputFile, Places, Recorder, Settings, SettingsFile, Subject, now};
use trueidle_lifecycle::text::{clock, one_line};
use trueidle_lifecycle::{Event, Session, SessionId, SessionKey, Task};
use trueidle_system::child::{self, Output, Pipe};

use crate::{Exit, block_on, output};

const TICK: Duration = Duration::from_millis(200);
/// An agent that has been told to end gets this long before it is signalled.
const LEAVING_TAKES: Duration = Duration::from_secs(10);
/// A wake that has not come after this long never will.
const STALL: Duration = Duration::from_secs(60);
const SIGPIPE: i32 = 13;
const OUTPUT_BYTES: u64 = 2000;

pub enum News {
    Frame(Vec<u8>),
    OutputEnded,
    Signal(i32),
}

pub enum Ending {
    /// With the exit code that the bare command would have had.
    Over(i32),
    TimedOut,
    Signalled(i32),
}

/// A piece of work that the model has not seen the end of.
pub struct Left {
    pub name: String,
    pub state: &'static str,
    pub command: Option<String>,
    pub output: String,
}

pub struct Report {
    pub ending: Ending,
    pub left: Vec<Left>,
    pub session: Option<SessionId>,
    /// As it is to be printed.
    pub last_result: Option<Vec<u8>>,
    pub was_intervened_in: bool,
}

pub struct Attempt {
    agent: Child,
    input: Input,
    recorder: Recorder,
    settings: Settings,
    format: OutputFormat,
    last_result: Option<(Vec<u8>, bool)>,
    /// Set once we have told it to end: why, what was left then, and when to stop being polite.
    leaving: Option<(Option<Ending>, Vec<Left>, Instant)>,
    shows_progress: bool,
}

impl Attempt {
    pub fn start(
        program: &str,
        arguments: &[String],
        prompt: &str,
        format: OutputFormat,
        news: SyncSender<News>,
    ) -> anyhow::Result<Self> {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .env(host::STATE_FRAMES_VARIABLE, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped());
        let mut agent = child::spawn_tied(&mut command).map_err(|error| Exit::cannot_run(program, &error))?;
        let settings =
            Places::from_environment().map(|places| SettingsFile::of(&places).load().0).unwrap_or_default();
        let input = Input::new(agent.stdin.take());
        let recorder = Recorder::new(
            Places::from_environment().ok(),
            Subject::Child { pid: agent.id(), input: Some(input.clone()) },
        );
        let frames = BufReader::new(Output::of(&mut agent)?).split(b'\n');
        std::thread::spawn(move || {
            frames
                .map_while(Result::ok)
                .map(News::Frame)
                .chain([News::OutputEnded])
                .try_for_each(|it| news.send(it))
        });
        let (prompt, prompt_input) = (host::prompt(prompt), input.clone());
        recorder.hear_host(&prompt);
        // A long prompt fills the pipe, and the agent may write before it reads.
        std::thread::spawn(move || prompt_input.pass(&prompt));
        Ok(Self {
            agent,
            input,
            recorder,
            settings,
            format,
            last_result: None,
            leaving: None,
            shows_progress: false,
        })
    }

    pub fn see_through(mut self, news: &Receiver<News>, deadline: Option<Instant>) -> anyhow::Result<Report> {
        loop {
            match news.recv_timeout(TICK) {
                Ok(News::Frame(frame)) => self.hear(frame),
                Ok(News::Signal(signal)) => self.end(Some(Ending::Signalled(signal))),
                Ok(News::OutputEnded) => return self.report(),
                Err(_) => self.show_progress(),
            }
            self.release_what_is_not_waited_for();
            self.recorder.advance();
            match &self.leaving {
                Some((.., patience_ends)) if Instant::now() > *patience_ends => self.agent.kill()?,
                Some(_) => {}
                None if deadline.is_some_and(|deadline| Instant::now() > deadline) => {
                    self.end(Some(Ending::TimedOut))
                }
                None if self.last_result.is_some()
                    && self.recorder.inspect(has_nothing_to_wait_for) == Some(true) =>
                {
                    self.end(None)
                }
                None => {}
            }
        }
    }

    fn hear(&mut self, mut frame: Vec<u8>) {
        self.recorder.hear_agent(&frame);
        match host::classify(&frame) {
            Frame::OwnResponse => return,
            Frame::State if std::env::var_os(host::STATE_FRAMES_VARIABLE).is_none() => return,
            Frame::Request { refusal } => {
                self.recorder.hear_host(&refusal);
                // An agent that no longer reads is on its way out, which its output will show.
                _ = self.input.pass(&refusal);
                return;
            }
            // A turn that we cut short has nothing to say.
            Frame::Result { text, is_error }
                if self.leaving.as_ref().is_none_or(|(why, ..)| why.is_none()) =>
            {
                let printed =
                    if self.format == OutputFormat::Text { text.into_bytes() } else { frame.clone() };
                self.last_result = Some((printed, is_error));
            }
            // Such as a complaint about its arguments.
            Frame::Other if self.format != OutputFormat::Stream && !frame.starts_with(b"{") => {
                output::verbatim(&frame)
            }
            _ => {}
        }
        if self.format == OutputFormat::Stream {
            self.clear_progress();
            frame.push(b'\n');
            if Pipe(io::stdout()).write_all(&frame).is_err() {
                self.end(Some(Ending::Signalled(SIGPIPE)));
            }
        }
    }

    fn release_what_is_not_waited_for(&mut self) {
        let recurs = |task: &Task| task.facts.schedule.as_ref().is_some_and(|schedule| schedule.recurring);
        let found = self.recorder.inspect(|session| {
            let is_released = |task: &&Task| {
                !task.is_ignored() && (recurs(task) || self.settings.ignores(session.cwd(), &task.facts))
            };
            session.tasks().filter(is_released).cloned().collect::<Vec<_>>()
        });
        for task in found.unwrap_or_default() {
            let (name, why) =
                (one_line(task.name(), 80), if recurs(&task) { "it recurs" } else { "a rule says so" });
            self.clear_progress();
            output::warn(&format!("not waiting for \"{name}\" ({}), since {why}", task.facts.id));
            self.recorder.record(Event::IgnoreChanged { task: task.facts.id, ignored: true });
        }
    }

    /// With no reason given, it has come to rest.
    fn end(&mut self, reason: Option<Ending>) {
        let left = self.leaving.take().map_or_else(|| self.work_left(), |(_, left, _)| left);
        if matches!(reason, Some(Ending::Signalled(_))) {
            self.recorder.record(Event::ResetRequested);
        }
        // With its input merely closed, an agent goes on waiting for its tasks. If it cannot be told, it is killed.
        if reason.is_some() || self.recorder.inspect(|session| session.tasks().next().is_some()) == Some(true)
        {
            _ = self.input.request(host::end_session);
        }
        self.input.close();
        let patience = if reason.is_some() { LEAVING_TAKES / 2 } else { LEAVING_TAKES };
        self.leaving = Some((reason, left, Instant::now() + patience));
    }

    fn work_left(&self) -> Vec<Left> {
        let describe = |task: &Task, state| {
            let output = task
                .facts
                .output
                .as_ref()
                .and_then(|path| OutputFile::new(path, &task.facts.id).read(0, OUTPUT_BYTES).ok());
            let output = output.map(|excerpt| excerpt.text()).unwrap_or_default();
            Left { name: task.name().to_owned(), state, command: task.facts.command.clone(), output }
        };
        let left = self.recorder.inspect(|session| {
            let turn = Left {
                name: "the turn".into(),
                state: "was cut short",
                command: None,
                output: String::new(),
            };
            let cut = session.tasks_cut_short().map(|task| describe(task, "was stopped before it finished"));
            let unread = session.unread_results().map(|task| describe(task, "ended, but you were not told"));
            session.is_mid_turn().then_some(turn).into_iter().chain(cut).chain(unread).collect()
        });
        left.unwrap_or_default()
    }

    fn report(mut self) -> anyhow::Result<Report> {
        self.clear_progress();
        self.input.close();
        let code = child::exit_code(self.agent.wait().context("cannot wait for the agent")?);
        self.recorder.advance();
        let (reason, left) = match self.leaving.take() {
            Some((Some(reason), left, _)) => (reason, left),
            // Our own `end_session` makes it exit 0, and our SIGKILL 137, whatever the last turn came to.
            Some((None, ..)) if matches!(code, 0 | 137) => (
                Ending::Over(self.last_result.as_ref().is_some_and(|(_, is_error)| *is_error).into()),
                self.work_left(),
            ),
            _ => (Ending::Over(code), self.work_left()),
        };
        self.recorder.finish();
        if let Some(agent) = self.recorder.agent().filter(|_| !left.is_empty()) {
            stop_orphans(agent.pid);
        }
        Ok(Report {
            ending: reason,
            left,
            session: self
                .recorder
                .inspect(|session| session.is_listed().then(|| session.id().clone()))
                .flatten(),
            last_result: self.last_result.map(|(printed, _)| printed),
            was_intervened_in: self.recorder.was_intervened_in(),
        })
    }

    fn show_progress(&mut self) {
        let waited_for = self.recorder.inspect(|session| {
            let tasks = session.view().tasks.into_iter().filter(|task| !task.ignored);
            let mut parts: Vec<_> =
                tasks.map(|task| format!("{} {}", one_line(task.name(), 30), task.timing(now()))).collect();
            parts.extend(
                session
                    .view()
                    .turn_started_at
                    .map(|since| format!("the model {}", clock(now().since(since)))),
            );
            parts.join(", ")
        });
        if let Some(work) = waited_for.filter(|work| !work.is_empty() && io::stderr().is_terminal()) {
            _ = write!(io::stderr(), "\r\x1b[KWaiting for {}", one_line(&work, 66));
            self.shows_progress = true;
        }
    }

    fn clear_progress(&mut self) {
        if std::mem::take(&mut self.shows_progress) {
            _ = write!(io::stderr(), "\r\x1b[K");
        }
    }
}

fn has_nothing_to_wait_for(session: &Session) -> bool {
    let wake_may_still_come = |task: &Task| task.ended_at().is_some_and(|ended| now().since(ended) < STALL);
    session.is_at_rest() && !session.unread_results().any(wake_may_still_come)
}

/// A killed agent's shells live on, but can no longer wake anyone.
fn stop_orphans(agent: u32) {
    let Ok(observer) = Places::from_environment().map(Observer::of_this_system) else { return };
    let sessions = observer.snapshot(now()).sessions;
    let ended = sessions
        .iter()
        .filter(|session| session.pid == Some(agent) && session.tasks.iter().all(|task| task.orphaned));
    for key in ended.map(|session| &session.key).map(SessionKey::as_str) {
        let reset = || anyhow::Ok(block_on(observer.plan_reset(key)?.carry_out())??);
        if let Err(error) = reset() {
            output::warn(&error.to_string());
        }
    }
}
