//! One session on a simulated clock, and short names for what can happen to it.

use std::time::Duration;

pub use trueidle_lifecycle::AlertKind::{Done, Failed, NeedsInput, Runaway, Stalled, Unfinished};
pub use trueidle_lifecycle::*;
pub use trueidle_view::{text, *};

/// The waits, in milliseconds, on good and on incomplete evidence.
pub const SHORT: u64 = 250;
pub const LONG: u64 = 2000;

pub const AGENT: Process = Process { pid: 10, start: 1 };
pub const WRAPPER: Process = Process { pid: 11, start: 1 };
pub const LEADER: Process = Process { pid: 12, start: 1 };
pub const CHILD: Process = Process { pid: 13, start: 1 };

pub const BUSY: Event = Event::Session(SessionEvent::ActivityChanged(Activity::Busy));
pub const BACKGROUND: Event = Event::Session(SessionEvent::ActivityChanged(Activity::Background));
pub const IDLE: Event = Event::Session(SessionEvent::ActivityChanged(Activity::Idle));
pub const ASKING: Event = Event::Session(SessionEvent::ActivityChanged(Activity::Asking));
pub const IN_DIALOG: Event = Event::Session(SessionEvent::ActivityChanged(Activity::InDialog));
pub const TYPED: Event = Event::Turn(TurnEvent::Started(Cause::Typed));
pub const WOKEN: Event = Event::Turn(TurnEvent::Started(Cause::Wake));
pub const THINKING: Event = Event::Turn(TurnEvent::ModelSpoke {
    text: None,
    closing: false,
});
pub const END: Event = Event::Turn(TurnEvent::Ended(Outcome::Completed));
pub const ESC: Event = Event::Turn(TurnEvent::Ended(Outcome::Interrupted));

pub struct Scene {
    pub life: Lifecycle,
    pub key: SessionKey,
    pub now: Time,
    /// Each alert, with when it came out.
    pub told: Vec<(Alert, Time)>,
    pub finished: Vec<Finished>,
    /// Where the agent's own events come from.
    voice: Source,
    last_event: Time,
}

impl Scene {
    /// Nothing has been heard yet.
    pub fn blank() -> Self {
        let now = Time::from_millis(1_700_000_000_000);
        let life = Lifecycle::default();
        let key = AGENT.into();
        Self {
            life,
            key,
            now,
            told: Vec::new(),
            finished: Vec::new(),
            voice: Source::Record,
            last_event: now,
        }
    }

    /// A session that reports no activity, and is known by its transcript.
    pub fn of(tweak: fn(&mut Identity)) -> Self {
        let mut scene = Self::blank();
        scene.identify(tweak);
        scene
    }

    pub fn interactive() -> Self {
        let mut scene = Self::of(|_| ());
        scene.record(&[IDLE]);
        scene
    }

    pub fn headless() -> Self {
        Self::of(|identity| identity.headless = true)
    }

    pub fn streamed() -> Self {
        let mut scene = Self {
            voice: Source::Stream,
            ..Self::headless()
        };
        scene.stream(&[listed(&[]), IDLE]);
        scene
    }

    pub fn wrapped() -> Self {
        let mut scene = Self::streamed();
        scene.stream(&[Event::Session(SessionEvent::StreamOpened {
            writer: WRAPPER,
            controllable: true,
        })]);
        scene
    }

    /// An interactive session whose turn left this task running five seconds ago.
    pub fn waiting_on(task: TaskFacts) -> Self {
        let activity = match task.kind {
            TaskKind::Shell | TaskKind::Monitor => BACKGROUND,
            TaskKind::Subagent | TaskKind::Workflow => BUSY,
            _ => IDLE,
        };
        let mut scene = Self::interactive();
        scene.turn(&[started(task)]).record(&[activity]).wait(5000);
        scene
    }

    pub fn identify(&mut self, tweak: fn(&mut Identity)) -> &mut Self {
        let pid = Some(AGENT.pid);
        let reach = Reach::Local(AGENT);
        let mut identity = Identity {
            pid,
            reach,
            started_at: self.now,
            ..Default::default()
        };
        tweak(&mut identity);
        let named = Event::Session(SessionEvent::ConversationNamed {
            id: "chat".into(),
            cwd: Some("/code/shop".into()),
        });
        self.record(&[Event::Session(SessionEvent::Identified(identity)), named])
    }

    /// Events that happened at `at`, and arrive now.
    pub fn dated(&mut self, at: Time, source: Source, events: &[Event]) -> &mut Self {
        for event in events {
            self.life.apply(
                &self.key,
                Observation {
                    at,
                    source,
                    event: event.clone(),
                },
                self.now,
            );
        }
        self.last_event = self.now;
        self
    }

    /// Events a millisecond apart, which are all read before any timer runs.
    fn send(&mut self, source: Source, events: &[Event]) -> &mut Self {
        for event in events {
            self.now = self.now + ms(1);
            self.dated(self.now, source, std::slice::from_ref(event));
        }
        self
    }

    pub fn record(&mut self, events: &[Event]) -> &mut Self {
        self.send(Source::Record, events)
    }

    pub fn stream(&mut self, events: &[Event]) -> &mut Self {
        self.send(Source::Stream, events)
    }

    pub fn observe(&mut self, events: &[Event]) -> &mut Self {
        self.send(Source::Observer, events)
    }

    /// A whole typed turn. The agent has yet to say what it does next.
    pub fn turn(&mut self, during: &[Event]) -> &mut Self {
        let voice = self.voice;
        self.send(voice, &[BUSY, TYPED])
            .send(voice, during)
            .send(voice, &[reply("ok"), END])
    }

    /// A whole turn on a task's news.
    pub fn wake_turn(&mut self, task: &str) -> &mut Self {
        self.record(&[
            queued(task),
            Event::Wake(WakeEvent::Taken),
            BUSY,
            WOKEN,
            delivered(task),
            reply("seen"),
            END,
        ])
    }

    /// Runs the timers only when the reducer asks for it, as a real caller does.
    pub fn wait(&mut self, millis: u64) -> &mut Self {
        let until = self.now + ms(millis);
        while let Some(due) = self.life.next_deadline().filter(|due| *due <= until) {
            self.now = self.now.max(due);
            let news = News::of(self.life.advance(self.now), &self.life);
            self.told
                .extend(news.alerts.into_iter().map(|alert| (alert, self.now)));
            self.finished.extend(news.finished);
            assert!(
                self.life.next_deadline().is_none_or(|next| next > self.now),
                "a timer is stuck"
            );
        }
        self.now = until;
        self
    }

    /// Waits five minutes. Returns the new alerts, each with its delay after the last event.
    pub fn alerts(&mut self) -> Vec<(AlertKind, u64)> {
        self.wait(300_000);
        let delay = |at: Time| at.since(self.last_event).as_millis() as u64;
        self.told
            .drain(..)
            .map(|(alert, at)| (alert.kind, delay(at)))
            .collect()
    }

    #[track_caller]
    pub fn tells(&mut self, kind: AlertKind, delay: u64) -> &mut Self {
        assert_eq!(self.alerts(), [(kind, delay)]);
        self
    }

    #[track_caller]
    pub fn only_alert(&mut self) -> Alert {
        assert_eq!(self.wait(300_000).told.len(), 1, "{:?}", self.told);
        self.told.remove(0).0
    }

    #[track_caller]
    pub fn stays_silent(&mut self) -> &mut Self {
        assert_eq!(self.alerts(), []);
        self
    }

    #[track_caller]
    pub fn reads(&mut self, label: &str) -> &mut Self {
        assert_eq!(self.view().state_label(), label);
        self
    }

    #[track_caller]
    pub fn lists(&mut self, ids: &[&str]) -> &mut Self {
        assert_eq!(
            self.view()
                .tasks
                .iter()
                .map(|task| task.id.as_str())
                .collect::<Vec<_>>(),
            ids
        );
        self
    }

    #[track_caller]
    pub fn session(&self) -> &Session {
        self.life
            .session(&self.key)
            .expect("the session is followed")
    }

    #[track_caller]
    pub fn view(&self) -> SessionView {
        view_of(self.session())
    }

    #[track_caller]
    pub fn row(&self, id: &str) -> TaskView {
        self.view()
            .tasks
            .into_iter()
            .find(|task| task.id.as_str() == id)
            .expect("the task is listed")
    }

    #[track_caller]
    pub fn task(&self, id: &str) -> &Task {
        self.session()
            .tasks()
            .find(|task| task.facts.id.as_str() == id)
            .expect("the task is live")
    }

    pub fn snapshot(&self) -> Snapshot {
        trueidle_view::snapshot(&self.life, self.now)
    }
}

pub fn ms(millis: u64) -> Duration {
    Duration::from_millis(millis)
}

pub fn task(id: &str, kind: TaskKind) -> TaskFacts {
    TaskFacts {
        id: id.into(),
        kind,
        ..Default::default()
    }
}

pub fn shell(id: &str) -> TaskFacts {
    task(id, TaskKind::Shell)
}

pub fn monitor(id: &str) -> TaskFacts {
    task(id, TaskKind::Monitor)
}

pub fn subagent(id: &str) -> TaskFacts {
    task(id, TaskKind::Subagent)
}

/// A schedule whose prompt is its id. It fires once, unless `tweak` says otherwise.
pub fn schedule(id: &str, tweak: impl FnOnce(&mut Schedule)) -> TaskFacts {
    let mut schedule = Schedule {
        prompt: Some(id.into()),
        ..Default::default()
    };
    tweak(&mut schedule);
    with(task(id, TaskKind::Schedule), |facts| {
        facts.schedule = Some(schedule)
    })
}

pub fn once(id: &str) -> TaskFacts {
    schedule(id, |_| ())
}

pub fn cron(id: &str) -> TaskFacts {
    schedule(id, |schedule| schedule.recurring = true)
}

pub fn wakeup(id: &str) -> TaskFacts {
    schedule(id, |schedule| schedule.wakeup = true)
}

pub fn with(mut facts: TaskFacts, tweak: impl FnOnce(&mut TaskFacts)) -> TaskFacts {
    tweak(&mut facts);
    facts
}

pub fn reply(text: &str) -> Event {
    Event::Turn(TurnEvent::ModelSpoke {
        text: Some(text.into()),
        closing: true,
    })
}

pub fn error(text: &str) -> Event {
    Event::Turn(TurnEvent::Ended(Outcome::Failed(text.into())))
}

pub fn call(id: &str, summary: &str, asks: bool) -> Event {
    Event::Call(CallEvent::Opened {
        id: id.into(),
        summary: summary.into(),
        asks,
    })
}

pub fn started(facts: TaskFacts) -> Event {
    Event::Task(TaskEvent::Started(facts))
}

pub fn listed(level: &[TaskFacts]) -> Event {
    Event::Task(TaskEvent::Listed(level.to_vec()))
}

pub fn ended(task: &str, how: Ending) -> Event {
    Event::Task(TaskEvent::Ended {
        task: task.into(),
        how,
    })
}

pub fn completed(task: &str) -> Event {
    ended(task, Ending::Completed)
}

pub fn killed(task: &str) -> Event {
    ended(task, Ending::Stopped)
}

pub fn queued(task: &str) -> Event {
    Event::Wake(WakeEvent::Queued {
        task: Some(task.into()),
    })
}

pub fn delivered(task: &str) -> Event {
    Event::Wake(WakeEvent::Delivered { task: task.into() })
}

pub fn fired(task: &str) -> Event {
    Event::Task(TaskEvent::ScheduleFired {
        task: Some(task.into()),
        prompt: None,
        wakeup: None,
    })
}

pub fn probed(task: &str, found: Probe) -> Event {
    Event::Task(TaskEvent::LeaderProbed {
        task: task.into(),
        found,
    })
}

pub fn led(task: &str) -> Event {
    probed(task, Probe::Found(LEADER))
}

pub fn leftover(id: &str) -> Event {
    Event::Task(TaskEvent::LeftoverFound {
        facts: shell(id),
        process: CHILD,
    })
}

pub fn stop(task: &str) -> Event {
    Event::Person(PersonEvent::StopRequested(task.into()))
}

pub fn stop_worked(task: &str) -> Event {
    Event::Person(PersonEvent::StopFinished {
        task: task.into(),
        survivors: Vec::new(),
        error: None,
    })
}

pub fn dont_wait(task: &str) -> Event {
    Event::Person(PersonEvent::IgnoreChanged {
        task: task.into(),
        ignored: true,
    })
}

pub fn progressed(task: &str, tool: Option<&str>, tool_calls: Option<u32>) -> Event {
    Event::Task(TaskEvent::Progressed {
        task: task.into(),
        last_tool: tool.map(Into::into),
        tool_calls,
    })
}

/// The session shares a process that takes requests.
pub fn in_a_server(identity: &mut Identity) {
    identity.shared = true;
    identity.takes_requests = true;
}

/// A subagent has started a subagent, which has started a shell.
pub fn nested_shell() -> Scene {
    let child_of =
        |parent: &str, facts| started(with(facts, |child| child.parent = Some(parent.into())));
    let mut scene = Scene::waiting_on(subagent("outer"));
    scene.record(&[
        child_of("outer", subagent("inner")),
        child_of("inner", shell("a")),
    ]);
    scene
}

pub fn runs_to_its_end(subagent: &str) -> [Event; 2] {
    [
        Event::Task(TaskEvent::Resumed(subagent.into())),
        completed(subagent),
    ]
}

pub fn stop_failed(task: &str) -> Event {
    Event::Person(PersonEvent::StopFinished {
        task: task.into(),
        survivors: Vec::new(),
        error: Some("no answer".into()),
    })
}

/// A build has ended, and the model is at work on that. A server runs on.
pub fn answering_a_build() -> Scene {
    let mut scene = Scene::waiting_on(shell("server"));
    scene.record(&[
        started(shell("build")),
        completed("build"),
        queued("build"),
        Event::Wake(WakeEvent::Taken),
    ]);
    scene.record(&[BUSY, WOKEN, delivered("build")]).wait(3000);
    scene
}
