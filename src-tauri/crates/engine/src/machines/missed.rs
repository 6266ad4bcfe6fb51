//! What happened on a machine while nothing of ours ran there. Its sessions from before and after
//! are compared, and the rests that it reports say what became of those that have gone.

use trueidle_lifecycle::{AlertKind, Rest, RestKind, SessionState, Time};
use trueidle_view::{Alert, Finished, UsageView};

use super::protocol::{MachineReport, SURE_AFTER, SessionReport};

/// An alert and, if it is of a rest, the history's entry. Its keys and times are that machine's
/// own.
#[derive(Debug)]
pub(super) struct MissedAlert {
    pub alert: Alert,
    pub rest: Option<Finished>,
}

#[derive(Debug, Default)]
pub(super) struct Missed {
    /// An agent looks idle for a moment before each wake, and a new link may have come in that
    /// moment.
    unsure: Vec<MissedAlert>,
    /// The rests that the machine has reported, until they have been looked through.
    reported: Vec<Finished>,
}

impl Missed {
    /// `is_recent` says whether a time there falls after we stopped listening, or began to try.
    pub fn compare(
        &mut self,
        before: &[SessionReport],
        after: &MachineReport,
        is_recent: impl Fn(Time) -> bool,
    ) -> Vec<MissedAlert> {
        let mut missed_alerts = Vec::new();
        let has_ended = |report: &SessionReport| report.view.state == SessionState::Ended;
        for was in before
            .iter()
            .filter(|was| !was.view.at_rest && !has_ended(was) && !was.is_nested)
        {
            let is = after.sessions.iter().find(|is| is.view.key == was.view.key);
            if is.is_none_or(has_ended) {
                missed_alerts.extend(self.end_of(was, after.at));
            }
        }
        for is in after
            .sessions
            .iter()
            .filter(|is| !is.is_nested && !has_ended(is))
        {
            let was = before.iter().find(|was| was.view.key == is.view.key);
            let is_news = |rest: &&Rest| match was {
                Some(was) => !was.view.at_rest || is.typed_at > was.typed_at,
                None => is_recent(rest.at),
            };
            if let Some(rest) = is.view.rest().filter(is_news) {
                self.unsure
                    .retain(|missed_alert| missed_alert.alert.key != is.view.key);
                self.unsure.push(rested(is, rest));
            }
            missed_alerts.extend(
                alarms(was, is, after.at, &is_recent)
                    .map(|alert| MissedAlert { alert, rest: None }),
            );
        }
        missed_alerts
    }

    pub fn is_unsure(&self) -> bool {
        !self.unsure.is_empty()
    }

    pub fn report(&mut self, rests: Vec<Finished>) {
        self.reported = rests;
    }

    /// How a session that was at work has ended. `None` if the person stopped it.
    fn end_of(&mut self, was: &SessionReport, now: Time) -> Option<MissedAlert> {
        let began = was
            .view
            .turn_started_at
            .max(was.typed_at)
            .unwrap_or(was.started_at);
        let is_its =
            |rest: &Finished| rest.session == was.view.id && rest.at >= began && !rest.routine;
        let Some(index) = self.reported.iter().rposition(is_its) else {
            return Some(ended(was, now));
        };
        // The other machine may no longer know the key under which the session was listed here.
        let rest = &mut self.reported[index];
        rest.key = was.view.key.clone();
        rest.label = was.view.label.clone();
        Some(MissedAlert {
            alert: alert_of(rest)?,
            rest: None,
        })
    }

    /// The reported rests, and the alerts of the runs that began and ended while we were not
    /// listening.
    pub fn take_reported(
        &mut self,
        news: &MachineReport,
        is_recent: impl Fn(Time) -> bool,
    ) -> (Vec<Alert>, Vec<Finished>) {
        let mut alerts = Vec::new();
        let mut rests = Vec::new();
        for rest in std::mem::take(&mut self.reported) {
            let is_its_tale = |missed_alert: &&mut MissedAlert| {
                missed_alert.alert.key == rest.key && missed_alert.alert.cause_at == rest.cause_at
            };
            if let Some(missed_alert) = self.unsure.iter_mut().find(is_its_tale) {
                missed_alert.rest = Some(rest);
                continue;
            }
            let is_listed = news.sessions.iter().any(|report| {
                report.view.id == rest.session && report.view.state != SessionState::Ended
            });
            if rest.unseen && !is_listed && is_recent(rest.work_started_at) {
                alerts.retain(|earlier: &Alert| earlier.session != rest.session);
                alerts.extend(alert_of(&rest));
            }
            rests.push(rest);
        }
        (alerts, rests)
    }

    /// The rests that have lasted. `news` is the latest, and was still true at `at`.
    pub fn confirm(&mut self, news: &MachineReport, at: Time) -> Vec<MissedAlert> {
        self.unsure.retain(|MissedAlert { alert, .. }| {
            let is_at_work = news
                .sessions
                .iter()
                .any(|session| session.view.key == alert.key && !session.view.at_rest);
            !is_at_work && news.alerts.iter().all(|told| told.key != alert.key)
        });
        self.unsure
            .extract_if(.., |missed_alert| at >= missed_alert.alert.at + SURE_AFTER)
            .collect()
    }
}

fn alert(
    report: &SessionReport,
    kind: AlertKind,
    text: Option<String>,
    at: Time,
    cause_at: Time,
) -> Alert {
    let view = &report.view;
    Alert {
        kind,
        at,
        session: view.id.clone(),
        text,
        key: view.key.clone(),
        cwd: view.cwd.clone(),
        title: view.title.clone(),
        work_started_at: None,
        cause_at,
        label: view.label.clone(),
        machine: None,
        headline: String::new(),
        held_by: Vec::new(),
        task: None,
        task_name: None,
        task_stoppable: false,
    }
}

fn alert_of(rest: &Finished) -> Option<Alert> {
    let kind = match rest.kind {
        RestKind::Done => AlertKind::Done,
        RestKind::Failed => AlertKind::Failed,
        RestKind::Unfinished => AlertKind::Unfinished,
        RestKind::Stalled => AlertKind::Stalled,
        RestKind::Stopped => return None,
    };
    Some(Alert {
        kind,
        at: rest.at,
        session: rest.session.clone(),
        text: rest.text.clone(),
        key: rest.key.clone(),
        cwd: rest.cwd.clone(),
        title: rest.title.clone(),
        work_started_at: Some(rest.work_started_at),
        cause_at: rest.cause_at,
        label: rest.label.clone(),
        machine: None,
        headline: String::new(),
        held_by: Vec::new(),
        task: None,
        task_name: None,
        task_stoppable: false,
    })
}

fn with_its_entry(alert: Alert, report: &SessionReport, kind: RestKind) -> MissedAlert {
    let view = &report.view;
    let work_started_at = alert.work_started_at.unwrap_or(alert.at);
    let rest = Finished {
        at: alert.at,
        kind,
        session: view.id.clone(),
        agent: view.agent,
        label: view.label.clone(),
        machine: None,
        cwd: view.cwd.clone(),
        text: alert.text.clone(),
        unseen: true,
        tasks: report.setbacks.clone(),
        key: view.key.clone(),
        title: view.title.clone(),
        branch: view.branch.clone(),
        reply: view.last_reply.clone(),
        prompt_reply: view.prompt_reply.clone(),
        resume: report.resume.clone(),
        work_started_at,
        duration_seconds: alert.at.since(work_started_at).as_secs(),
        cause_at: alert.cause_at,
        routine: false,
        usage: UsageView::default(),
        background_usage: UsageView::default(),
        costliest_tasks: Vec::new(),
        profile: view.profile,
    };
    MissedAlert {
        alert,
        rest: Some(rest),
    }
}

fn rested(report: &SessionReport, rest: &Rest) -> MissedAlert {
    let began = report
        .typed_at
        .unwrap_or(report.started_at)
        .min(rest.at - std::time::Duration::from_millis(1));
    let alert = alert(report, rest.kind, rest.text.clone(), rest.at, rest.at);
    let kind = match rest.kind {
        AlertKind::Done => RestKind::Done,
        AlertKind::Failed => RestKind::Failed,
        AlertKind::Stalled => RestKind::Stalled,
        _ => RestKind::Unfinished,
    };
    with_its_entry(
        Alert {
            work_started_at: Some(began),
            ..alert
        },
        report,
        kind,
    )
}

/// As for any exit, its cause is the start of its process.
fn ended(report: &SessionReport, at: Time) -> MissedAlert {
    let text = "It ended while its machine was disconnected, so whether it finished is not known.";
    let alert = alert(
        report,
        AlertKind::Unfinished,
        Some(text.into()),
        at,
        report.started_at,
    );
    with_its_entry(alert, report, RestKind::Unfinished)
}

/// A question or a runaway that is new.
fn alarms<'a>(
    was: Option<&'a SessionReport>,
    is: &'a SessionReport,
    at: Time,
    is_recent: &'a impl Fn(Time) -> bool,
) -> impl Iterator<Item = Alert> + 'a {
    let asked_before = was
        .and_then(|was| was.view.question.as_ref())
        .map(|question| question.since);
    let question =
        is.view.question.iter().filter(move |question| {
            is_recent(question.since) && Some(question.since) != asked_before
        });
    let runaways = is.view.tasks.iter().filter_map(move |task| {
        let is_known = was?
            .view
            .tasks
            .iter()
            .any(|old| old.id == task.id && old.runaway.is_some());
        let text = format!("\"{}\" {}.", task.name_for_alerts(), task.runaway.as_ref()?);
        (!is_known).then(|| Alert {
            task: Some(task.id.clone()),
            task_name: Some(task.name_for_alerts()),
            task_stoppable: task.stoppable,
            ..alert(is, AlertKind::Runaway, Some(text), at, task.started_at)
        })
    });
    question
        .map(move |question| {
            alert(
                is,
                AlertKind::NeedsInput,
                question.text_for_alerts(),
                at,
                question.since,
            )
        })
        .chain(runaways)
}
