//! One other machine: what it last said, and how that reads here.

use std::time::Duration;

use trueidle_lifecycle::{SessionState, Time};
use trueidle_view::text::one_line;
use trueidle_view::{
    Alert, EndedTaskView, Finished, MachineState, MachineView, Section, SessionView,
};

use super::cache::Known;
use super::clock::Offset;
use super::connection::{Heartbeat, Lost};
use super::links::{LinkEvent, TELLING_TAKES};
use super::missed::{Missed, MissedAlert};
use super::protocol::{MachineReport, SessionReport};
use super::remote::disconnected;
use super::{Host, Remote};

const LABEL_CHARACTERS: usize = 160;
/// A clock that is out by less counts as right.
const NEGLIGIBLE_OFFSET: Duration = Duration::from_secs(1);
/// Each alert costs a thread. The rests of those that are dropped still reach the history.
const MOST_IN_A_MINUTE: usize = 300;
const MINUTE: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub(super) enum Link {
    Connecting,
    /// A single look has no handle.
    Connected(Option<Remote>),
    Lost(Lost),
}

#[derive(Debug)]
pub(super) struct Machine {
    pub host: Host,
    pub link: Link,
    pub news: MachineReport,
    pub offset: Offset,
    /// What fell after this, in a session that we did not know, is news.
    unheard_since: Time,
    missed: Missed,
    /// When it last sent news.
    heard_at: Time,
    /// The machine has said what finished before this link began.
    has_reported: bool,
    /// When the present minute began, and how many alerts it has brought.
    told: (Time, usize),
}

/// What an event brings, still in that machine's terms.
#[derive(Default)]
pub(super) struct Received {
    pub alerts: Vec<Alert>,
    pub rests: Vec<Finished>,
    /// The rests from before this link, which the history may have already.
    pub missed_rests: Vec<Finished>,
}

impl Machine {
    pub fn new(host: Host, now: Time) -> Self {
        let (news, offset, missed) = Default::default();
        Self {
            host,
            link: Link::Connecting,
            news,
            offset,
            unheard_since: now,
            missed,
            heard_at: now,
            has_reported: false,
            told: (now, 0),
        }
    }

    pub fn as_known(host: Host, known: Option<Known>, now: Time) -> Self {
        let Some(Known { news, offset, lost }) = known else {
            return Self::new(host, now);
        };
        Self {
            link: lost.map_or(Link::Connected(None), Link::Lost),
            news,
            offset,
            ..Self::new(host, now)
        }
    }

    pub fn take_in(&mut self, event: LinkEvent, now: Time) -> Received {
        let mut brought = Received::default();
        let mut missed_alerts = Vec::new();
        match event {
            LinkEvent::Lost(lost) => {
                if matches!(self.link, Link::Connected(_)) {
                    self.unheard_since = lost.since - NEGLIGIBLE_OFFSET;
                }
                self.link = Link::Lost(lost);
                self.has_reported = false;
            }
            LinkEvent::Missed(reported) => {
                self.has_reported = reported.is_ok();
                self.missed.report(reported.unwrap_or_default());
            }
            LinkEvent::Connected(remote, heard) => {
                self.link = Link::Connected(Some(remote));
                if let Some(news) = &heard.news {
                    let is_recent = |time| heard.offset.here(time) > self.unheard_since;
                    missed_alerts = self.missed.compare(&self.news.sessions, news, is_recent);
                }
                missed_alerts.extend(self.hear(heard, now));
            }
            LinkEvent::Heard(heard) => missed_alerts = self.hear(heard, now),
        }
        if !matches!(self.link, Link::Connected(_)) {
            return brought;
        }
        brought.alerts = std::mem::take(&mut self.news.alerts);
        brought.rests = std::mem::take(&mut self.news.rests);
        for MissedAlert { alert, rest } in missed_alerts {
            brought.alerts.push(alert);
            brought.rests.extend(rest);
        }
        let is_recent = |time| self.offset.here(time) > self.unheard_since;
        let (alerts, missed_rests) = self.missed.take_reported(&self.news, is_recent);
        brought.alerts.extend(alerts);
        brought.missed_rests = missed_rests;
        self.limit(&mut brought.alerts, now);
        brought
    }

    /// Returns the missed rests that have now lasted.
    fn hear(&mut self, Heartbeat { at, offset, news }: Heartbeat, now: Time) -> Vec<MissedAlert> {
        self.offset = offset;
        self.heard_at = now;
        if let Some(news) = news {
            self.news = news;
        }
        self.missed.confirm(&self.news, at)
    }

    fn limit(&mut self, alerts: &mut Vec<Alert>, now: Time) {
        if now.since(self.told.0) >= MINUTE || now < self.told.0 {
            self.told = (now, 0);
        }
        let room = MOST_IN_A_MINUTE.saturating_sub(self.told.1);
        self.told.1 += alerts.len();
        alerts.truncate(room);
    }

    /// Up to when every rest of its has been handed on.
    pub fn complete_until(&self) -> Option<Time> {
        let is_complete = self.has_reported
            && matches!(self.link, Link::Connected(_))
            && !self.missed.is_unsure();
        is_complete.then(|| self.heard_at - TELLING_TAKES)
    }

    pub fn lost(&self) -> Option<&Lost> {
        match &self.link {
            Link::Lost(lost) => Some(lost),
            _ => None,
        }
    }

    pub fn view(&self) -> MachineView {
        let state = match self.link {
            Link::Connecting => MachineState::Connecting,
            Link::Connected(_) => MachineState::Connected,
            Link::Lost(_) => MachineState::Disconnected,
        };
        let (disconnected_since, cause) = self
            .lost()
            .map(|lost| (lost.since, lost.cause.clone()))
            .unzip();
        MachineView {
            host: self.host.to_string(),
            state,
            disconnected_since,
            cause,
        }
    }

    pub fn problems(&self, now: Time) -> Vec<String> {
        let host = &self.host;
        if let Some(Lost { since, cause }) = self.lost() {
            return vec![format!(
                "{host} is disconnected since {}. {cause}",
                on_the_clock(*since, now)
            )];
        }
        let flood = (self.told.1 > MOST_IN_A_MINUTE).then(|| {
            format!("{host} sent over {MOST_IN_A_MINUTE} alerts in a minute, and the others are only in the history.")
        });
        self.news
            .problems
            .iter()
            .map(|problem| format!("On {host}: {}", one_line(problem, 500)))
            .chain(flood)
            .collect()
    }

    fn label(&self, label_there: &str) -> String {
        format!(
            "{} @ {}",
            one_line(label_there, LABEL_CHARACTERS),
            self.host
        )
    }

    pub fn session_here(&self, report: &SessionReport, now: Time) -> SessionView {
        let mut view = SessionView {
            key: self.host.key_here(&report.view.key),
            label: self.label(&report.view.label),
            machine: Some(self.host.to_string()),
            pid: None,
            unseen: false,
            disconnected_since: None,
            setbacks: report.setbacks.iter().map(EndedTaskView::from).collect(),
            has_helper: report.has_helper,
            ..report.view.clone()
        };
        let offset = self.offset;
        offset.shift(
            view.waiting_since
                .iter_mut()
                .chain(&mut view.turn_started_at),
        );
        offset.shift(view.question.iter_mut().map(|question| &mut question.since));
        offset.shift(view.last_rest.iter_mut().map(|rest| &mut rest.at));
        for ended_task in &mut view.setbacks {
            offset.shift(
                ended_task
                    .ended_at
                    .iter_mut()
                    .chain([&mut ended_task.started_at]),
            );
        }
        for task in &mut view.tasks {
            offset.shift(task.next_fire_at.iter_mut().chain([&mut task.started_at]));
            offset.shift(task.last_firing.iter_mut().map(|firing| &mut firing.at));
        }
        match self.lost() {
            Some(lost) => self.out_of_reach(view, lost.since, now),
            None => view,
        }
    }

    /// The session may have begun anything since, so it is neither idle nor done.
    fn out_of_reach(&self, mut view: SessionView, since: Time, now: Time) -> SessionView {
        for task in &mut view.tasks {
            task.stoppable = false;
            task.needs_plugin = false;
            task.why_not_stoppable = Some(disconnected(&self.host));
        }
        SessionView {
            state: SessionState::Unknown,
            disconnected_since: Some(since),
            disconnected_at_words: Some(on_the_clock(since, now)),
            section: if view.section == Section::NeedsYou {
                Section::NeedsYou
            } else {
                Section::Running
            },
            busy: true,
            at_rest: false,
            last_rest: None,
            doing: None,
            resettable: false,
            interruptible: false,
            ..view
        }
    }

    /// An alert's cause keeps that machine's time, so that every process here names it alike.
    pub fn alert_here(&self, mut alert: Alert) -> Alert {
        alert.key = self.host.key_here(&alert.key);
        alert.label = self.label(&alert.label);
        alert.machine = Some(self.host.to_string());
        self.offset
            .shift(alert.work_started_at.iter_mut().chain([&mut alert.at]));
        alert.headline = alert.headline();
        alert
    }

    pub fn rest_here(&self, mut rest: Finished) -> Finished {
        rest.key = self.host.key_here(&rest.key);
        rest.label = self.label(&rest.label);
        rest.machine = Some(self.host.to_string());
        rest.resume = rest.resume.map(|command| self.host.command_here(&command));
        self.offset.shift([&mut rest.at, &mut rest.work_started_at]);
        rest.tasks.truncate(20);
        for task in &mut rest.tasks {
            self.offset
                .shift(task.ended_at.iter_mut().chain([&mut task.started_at]));
        }
        rest
    }
}

/// Returns a time such as "14:05", or "Mar 2 14:05" once that could be mistaken for today.
fn on_the_clock(time: Time, now: Time) -> String {
    let format = if now.since(time) < Duration::from_secs(20 * 3600) {
        "%H:%M"
    } else {
        "%b %-d %H:%M"
    };
    let time = jiff::Timestamp::from_millisecond(time.as_millis()).unwrap_or_default();
    time.to_zoned_datetime(jiff::tz::TimeZone::system())
        .strftime(format)
        .to_string()
}
