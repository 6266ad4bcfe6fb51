//! A task in words.

use std::fmt;
use std::time::Duration;

use trueidle_lifecycle::{SessionState, TaskKind, TaskRef, Time, command};

use super::doing::phrase;
use super::{Action, Offer};
use crate::markdown::Span;
use crate::{SessionView, TaskState, TaskView, text};

/// When all that a session waits for has run for this long, it may be meant to.
const LONG_WORK: Duration = Duration::from_secs(600);
const SHORT_NAME_CHARACTERS: usize = 44;
/// A task that uses less shows its CPU and memory only once its row is opened.
const NOTABLE_CPU_PERCENT: u32 = 50;
const NOTABLE_MEMORY_BYTES: u64 = 512 << 20;

/// A word beside a task's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Badge {
    Stopping,
    Runaway,
    LeftOver,
    Inherited,
    Restarted,
    NotWaitedFor,
    Port(u16),
    Woke(u32),
}

impl Badge {
    pub fn is_warning(self) -> bool {
        matches!(self, Self::LeftOver | Self::Restarted)
    }
}

impl fmt::Display for Badge {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Stopping => "stopping",
            Self::Runaway => "runaway",
            Self::LeftOver => "left over",
            Self::Inherited => "from another conversation",
            Self::Restarted => "restarted",
            Self::NotWaitedFor => "not waited for",
            Self::Port(port) => return write!(f, "on port {port}"),
            Self::Woke(count) => {
                return write!(
                    f,
                    "woke {}",
                    text::counted(*count as usize, "time", "times")
                );
            }
        })
    }
}

impl TaskView {
    pub fn name(&self) -> &str {
        self.description
            .as_deref()
            .or(self.command.as_deref())
            .unwrap_or(self.id.as_str())
    }

    /// What to call it where a command's arguments must not go.
    pub fn name_for_alerts(&self) -> String {
        command::name_for_alerts(
            self.description.as_deref(),
            self.command.as_deref(),
            &self.id,
        )
    }

    /// How long it has run, or how long until a schedule fires.
    pub fn timing(&self, now: Time) -> String {
        self.timing_by(text::clock, now)
    }

    pub fn short_name(&self) -> String {
        text::one_line(self.name(), SHORT_NAME_CHARACTERS)
    }

    /// As [`Self::timing`], but it counts seconds for one minute only.
    pub fn rough_timing(&self, now: Time) -> String {
        self.timing_by(text::rough_span, now)
    }

    fn timing_by(&self, words: fn(Duration) -> String, now: Time) -> String {
        match (self.kind, self.next_fire_at) {
            (TaskKind::Schedule, Some(due)) if due >= now => {
                format!("in {}", words(due.since(now)))
            }
            (TaskKind::Schedule, Some(_)) => "overdue".into(),
            (TaskKind::Schedule, None) => "scheduled".into(),
            _ => words(now.since(self.started_at)),
        }
    }

    /// What there is to say beyond its name.
    pub fn detail(&self, session: &SessionView) -> Vec<Span> {
        // With no description, the command is the name already.
        if let Some(command) = self
            .command
            .as_ref()
            .filter(|command| *command != self.name())
        {
            return vec![Span::code(command)];
        }
        let tool = match (&self.schedule, &self.doing, &self.last_tool) {
            (Some(schedule), ..) => return vec![Span::words(schedule)],
            (_, Some(doing), _) => phrase(doing, session.cwd.as_deref()),
            (.., Some(tool)) => vec![Span::code(tool)],
            (.., None) => return Vec::new(),
        };
        let calls = text::counted(
            self.tool_calls.unwrap_or(1) as usize,
            "tool call",
            "tool calls",
        );
        [Span::words(format!("{calls} · "))]
            .into_iter()
            .chain(tool)
            .collect()
    }

    /// The most important first.
    pub fn badges(&self) -> impl Iterator<Item = Badge> + use<> {
        let badges = [
            (self.state == TaskState::Stopping, Badge::Stopping),
            (self.runaway.is_some(), Badge::Runaway),
            (self.leftover || self.orphaned, Badge::LeftOver),
            (self.inherited, Badge::Inherited),
            (self.restarted, Badge::Restarted),
            (
                self.ignored && !self.is_never_waited_for(),
                Badge::NotWaitedFor,
            ),
            (
                !self.ports.is_empty(),
                Badge::Port(self.ports.first().copied().unwrap_or_default()),
            ),
            (
                self.kind == TaskKind::Monitor && self.wakes > 0,
                Badge::Woke(self.wakes),
            ),
        ];
        badges
            .into_iter()
            .filter_map(|(applies, badge)| applies.then_some(badge))
    }

    /// What it costs, where that is notable: "1.2M tokens · ≈$3.40" or "CPU 98% · 1.1 GiB".
    pub fn figures(&self) -> Option<String> {
        let figures = Vec::from_iter(self.usage.in_words().into_iter().chain(self.notable_load()));
        (!figures.is_empty()).then(|| figures.join(" · "))
    }

    /// Its CPU and its memory, each only if it is high.
    pub fn notable_load(&self) -> impl Iterator<Item = String> + use<> {
        let cpu = self
            .cpu_percent
            .filter(|percent| *percent >= NOTABLE_CPU_PERCENT);
        let memory = self
            .memory_bytes
            .filter(|bytes| *bytes >= NOTABLE_MEMORY_BYTES);
        let figures = [
            cpu.map(|percent| format!("CPU {percent}%")),
            memory.map(text::size),
        ];
        figures.into_iter().flatten()
    }

    /// What has gone wrong with it, as a sentence.
    pub fn alarm(&self) -> Option<String> {
        let failure = self.stop_error.as_ref().map(stop_failed);
        failure.or_else(|| self.runaway.as_ref().map(|reason| format!("It {reason}.")))
    }

    /// Whether the task has processes whose CPU, memory and ports can be read.
    pub fn has_readings(&self) -> bool {
        self.kind.has_process() || self.leftover
    }

    /// Whether the task belongs under a subagent that is listed.
    pub fn is_nested(&self, session: &SessionView) -> bool {
        self.parent
            .as_ref()
            .is_some_and(|parent| session.tasks.iter().any(|other| other.id == *parent))
    }

    pub fn target(&self, session: &SessionView) -> TaskRef {
        TaskRef {
            session: session.key.clone(),
            task: self.id.clone(),
        }
    }

    /// Fails with the reason why it has no Stop.
    pub fn offer_stop(&self, session: &SessionView) -> Result<Offer, &str> {
        match (&self.why_not_stoppable, self.state) {
            (Some(reason), _) => Err(reason),
            (None, TaskState::Stopping) => Ok(Offer::new("Stopping…", None)),
            (None, TaskState::Running) => {
                Ok(Offer::new("Stop", Action::Stop(self.target(session)))
                    .in_full(format!("Stop “{}”", self.short_name())))
            }
        }
    }

    fn is_never_waited_for(&self) -> bool {
        self.leftover || self.inherited
    }

    /// "Don't wait", or its undoing.
    pub fn offer_waiting(&self, session: &SessionView) -> Option<Offer> {
        match (
            self.is_never_waited_for() || session.disconnected_since.is_some(),
            self.ignored,
        ) {
            (true, _) => None,
            (_, true) => Some(
                Offer::new("Wait again", Action::WaitAgain(self.target(session)))
                    .in_full(format!("Wait again for “{}”", self.short_name())),
            ),
            _ => Some(
                Offer::new("Don’t wait", Action::DontWait(self.target(session)))
                    .in_full(format!("Don’t wait for “{}”", self.short_name())),
            ),
        }
    }

    /// Whether "Don't wait" is worth showing unasked: the task holds back a reply, or all that the
    /// session waits for has run for long.
    pub fn may_be_endless(&self, session: &SessionView, now: Time) -> bool {
        let is_waited_for = |task: &TaskView| !task.ignored && task.kind != TaskKind::Schedule;
        let is_long = |task: &TaskView| now.since(task.started_at) >= LONG_WORK;
        let only_long_work_is_left = session.state == SessionState::Background
            && session
                .tasks
                .iter()
                .all(|task| !is_waited_for(task) || is_long(task));
        (session.has_a_waiting_reply() && !self.ignored)
            || (only_long_work_is_left && is_waited_for(self))
    }

    pub fn offer_rule(&self, session: &SessionView) -> Option<Offer> {
        let can_be_remembered = (self.command.is_some() || self.schedule.is_some())
            && session.disconnected_since.is_none();
        (can_be_remembered && !self.is_never_waited_for() && !self.ignored_by_rule).then(|| {
            Offer::new(
                "Never wait in this project",
                Action::NeverWait(self.target(session)),
            )
            .in_full("Never wait for it in this project")
        })
    }
}

pub fn stop_failed(reason: impl fmt::Display) -> String {
    format!("Stop failed: {reason:#}")
}
