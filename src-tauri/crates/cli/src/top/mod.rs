//! `top`: the window, in a terminal.
//!
//! `state` holds what is shown and selected, and `keys` turns a key into a change of that, or into
//! one of the `requests`. `rows` and `page` put the view's words in lines, which `picture` fits to
//! the `screen`. The engine has a thread of its own, so a terminal that has stalled holds back no
//! alert and no Stop.

mod facts;
mod jobs;
mod keys;
mod page;
mod past;
mod picture;
mod rows;
mod screen;
mod state;
mod subject;
#[cfg(test)]
mod tests;

use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::{Context, bail};
use jobs::{Job, Reply};
use keys::Effect;
use ratatui::crossterm::event::{self as terminal, KeyEventKind};
use screen::Screen;
use state::State;
use tokio::runtime;
use trueidle_engine::{Engine, Places, Role, Update, desktop, now};
use trueidle_system::child;
use trueidle_view::Snapshot;

use crate::announcer::Announcer;
use crate::exit::Exit;

/// The tray's banner has buttons, so it is left to send the alert if it runs.
const TRAY_GOES_FIRST: Duration = Duration::from_millis(300);

enum Event {
    /// A snapshot is waiting. Only the latest is kept.
    Changed,
    Told(String),
    Replied(Reply),
    Terminal(io::Result<terminal::Event>),
    Signal(i32),
    Panicked,
}

/// The engine's thread, and what has been asked of it.
struct Backend {
    engine: Engine,
    runtime: runtime::Handle,
    latest: Arc<Mutex<Option<Arc<Snapshot>>>>,
    events: Sender<Event>,
    /// A Stop that has begun must not be left between its two signals.
    unfinished: Vec<tokio::task::JoinHandle<()>>,
}

pub fn top() -> anyhow::Result<()> {
    if !io::stdout().is_terminal() {
        bail!(Exit::usage(
            "`top` needs a terminal; `status` and `watch` print to a pipe"
        ));
    }
    let (sender, events) = mpsc::channel();
    let for_signals = sender.clone();
    let for_panics = sender.clone();
    let for_keys = sender.clone();
    child::on_request_to_end(move |signal| _ = for_signals.send(Event::Signal(signal)))?;
    let mut backend = Backend::start(Places::from_environment()?, sender)?;
    let mut screen = Screen::enter(move || _ = for_panics.send(Event::Panicked))?;
    std::thread::spawn(move || {
        let mut is_open = true;
        while is_open {
            let event = terminal::read();
            is_open = event.is_ok() & for_keys.send(Event::Terminal(event)).is_ok();
        }
    });
    let ended = converse(&mut screen, &mut backend, &events);
    drop(screen);
    backend.finish();
    match ended? {
        Some(signal) => child::exit_like(child::status_of_signal(signal)),
        None => Ok(()),
    }
}

/// Returns the signal that ended it, if one did.
fn converse(
    screen: &mut Screen,
    backend: &mut Backend,
    events: &Receiver<Event>,
) -> anyhow::Result<Option<i32>> {
    let mut state = State::default();
    loop {
        screen.draw(|width, height| picture::of(&mut state, width, height, now()))?;
        let mut job = None;
        match events.recv_timeout(state.until_tick(now()).unwrap_or(Duration::MAX)) {
            Err(RecvTimeoutError::Timeout) => job = state.tick(),
            Ok(Event::Changed) => {
                job = backend
                    .take_snapshot()
                    .and_then(|snapshot| state.follow(snapshot))
            }
            Ok(Event::Told(message)) => state.message = Some(message),
            Ok(Event::Replied(reply)) => state.take_in(reply, now()),
            Ok(Event::Terminal(event)) => match event.context("cannot read the terminal")? {
                terminal::Event::Key(key) if key.kind != KeyEventKind::Release => {
                    match state.press(key) {
                        Some(Effect::Quit) => return Ok(None),
                        Some(Effect::Suspend) => screen.suspend()?,
                        Some(Effect::Redraw) => screen.clear()?,
                        Some(Effect::Ask(asked)) => job = Some(asked),
                        None => {}
                    }
                }
                terminal::Event::Resize(..) => screen.clear()?,
                // Pasted text is no run of commands.
                _ => {}
            },
            Ok(Event::Signal(signal)) => return Ok(Some(signal)),
            Ok(Event::Panicked) | Err(RecvTimeoutError::Disconnected) => {
                bail!("an internal error ended `top`")
            }
        }
        if let Some(job) = job {
            backend.ask(job);
        }
    }
}

impl Backend {
    fn start(places: Places, events: Sender<Event>) -> io::Result<Self> {
        let mut announcer = Announcer::new(&places);
        announcer.deference = if desktop::exists() {
            TRAY_GOES_FIRST
        } else {
            Duration::ZERO
        };
        let handle = announcer.engine.clone();
        let latest = Arc::new(Mutex::new(None));
        let slot = latest.clone();
        let sender = events.clone();
        let (engine, task) = Engine::start(
            trueidle_agents::all(),
            places,
            Role::AllMachines,
            move |update| {
                let for_a_failure = sender.clone();
                announcer.follow(&update, move |failure| {
                    _ = for_a_failure.send(Event::Told(failure))
                });
                if let Update::Snapshot(snapshot) = update
                    && slot
                        .lock()
                        .is_ok_and(|mut slot| slot.replace(snapshot).is_none())
                {
                    _ = sender.send(Event::Changed);
                }
            },
        );
        handle.get_or_init(|| engine.clone());
        let own = runtime::Builder::new_current_thread()
            .enable_all()
            .build()?;
        let runtime = own.handle().clone();
        std::thread::spawn(move || own.block_on(task));
        Ok(Self {
            engine,
            runtime,
            latest,
            events,
            unfinished: Vec::new(),
        })
    }

    fn take_snapshot(&self) -> Option<Snapshot> {
        self.latest.lock().ok()?.take().map(Arc::unwrap_or_clone)
    }

    fn ask(&mut self, job: Job) {
        let engine = self.engine.clone();
        let events = self.events.clone();
        let must_finish = job.must_finish();
        let task = self.runtime.spawn(async move {
            _ = events.send(Event::Replied(job.carry_out(&engine).await));
        });
        self.unfinished.retain(|task| !task.is_finished());
        if must_finish {
            self.unfinished.push(task);
        }
    }

    fn finish(self) {
        for task in self.unfinished {
            _ = self.runtime.block_on(task);
        }
    }
}
