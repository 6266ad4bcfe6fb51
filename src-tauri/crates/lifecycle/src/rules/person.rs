//! What the person's own actions explain. What they caused is no news, and nothing else is silenced
//! with it.
//!
//! A late start reads the person's requests after the agent's records, so this goes by times and
//! not by order.

use std::time::Duration;

use crate::state::roster::Group;
use crate::state::turns::TurnSpan;
use crate::state::work::{Origin, Verdict, Work};
use crate::{Ending, Evidence, Process, Session, Silence, Source, Task, TaskId, Time};

/// A rest this soon after a Stop may be its doing.
const AFTERMATH_OF_STOP: Duration = Duration::from_secs(30);
/// A task that fails, or an agent that exits, this soon after an Interrupt does so because of it.
const AFTERMATH_OF_INTERRUPT: Duration = Duration::from_secs(2);

// What the person does.

pub(super) fn request_stop(session: &mut Session, task: &TaskId, source: Source, at: Time) {
    session.roster.entry(task, at).request_stop(source, at);
    session.roster.rouse_owners(task, at);
    if session
        .wakes
        .withdrawn_at
        .is_some_and(|withdrawn_at| at <= withdrawn_at)
    {
        drop_withdrawn_wakes(session);
    }
    restore_the_last_turns_verdict(session);
}

/// Drops the wakes that a Stop explains, and that were queued by the time of the last withdrawal.
pub(super) fn drop_withdrawn_wakes(session: &mut Session) {
    let discarded: Vec<_> = news_for_stopped_subagents(session).cloned().collect();
    session
        .wakes
        .drop_withdrawn(|task| session.roster.was_stopped(task) || discarded.contains(task));
}

/// The agent discards the news that waits for a subagent when that is stopped.
pub(super) fn news_for_stopped_subagents(session: &Session) -> impl Iterator<Item = &TaskId> {
    session.wakes.recorded().filter(|task| {
        let mut owners = session.owners_of(task);
        owners.any(|owner| session.roster.was_stopped(owner))
    })
}

pub(super) fn finish_stop(
    session: &mut Session,
    id: &TaskId,
    survivors: Vec<Process>,
    error: Option<String>,
    at: Time,
) {
    // A late start reads every Stop that was ever made, also of tasks that no record names now.
    let is_old_news = session
        .task(id)
        .is_some_and(|task| was_overtaken(session, task));
    let finish = |session: &mut Session| session.roster.finish_stop(id, survivors, error, at);
    if is_old_news {
        finish(session);
    } else {
        noticing_vanished_tasks(session, finish);
    }
}

/// A task can be seen to vanish before its Stop is read. That silenced the rest, which was wrong if
/// a turn has ended since the Stop.
fn restore_the_last_turns_verdict(session: &mut Session) {
    let (Some(work), Some(last_turn)) = (session.work, &session.turns.last) else {
        return;
    };
    let explains_the_silence = |task: &Task| {
        task.was_cut_short()
            && task.has_ended_since(last_turn.began_at)
            && !stopped_it_before_the_last_turn_ended(session, task)
    };
    if work.verdict != Verdict::Silent(Silence::TaskStopped)
        || last_turn.interrupted
        || session.roster.all().any(explains_the_silence)
    {
        return;
    }
    session.revise_verdict(Verdict::Alert(last_turn.alert_kind()));
}

/// Sets or clears the mark "don't wait".
pub(super) fn mark(session: &mut Session, id: &TaskId, marked: bool, at: Time) {
    // A late start reads the mark after all that has happened since.
    let is_latest = session
        .turns
        .last_ended_at()
        .is_none_or(|ended_at| ended_at <= at);
    let lets_go = marked && is_latest && session.task(id).is_some_and(Task::holds);
    session.roster.entry(id, at).marked = marked;
    if lets_go
        && session.turns.open.is_none()
        && let Some(work) = &mut session.work
    {
        work.verdict = Verdict::Silent(Silence::NotWaitedFor);
        // The task may wake the model before the rest comes, and that must not pass for awaited
        // work.
        work.origin = Origin::Unknown;
    }
}

/// Makes a change to the tasks. One that goes without a word from its agent was stopped by the
/// person.
pub(super) fn noticing_vanished_tasks(session: &mut Session, change: impl FnOnce(&mut Session)) {
    let vanished_before = session.roster.of(Group::Vanished).len();
    let is_old_news = session
        .roster
        .of(Group::Stopping)
        .any(|task| stopped_it_before_the_last_turn_ended(session, task));
    change(session);
    if session.roster.of(Group::Vanished).len() > vanished_before && !is_old_news {
        session.revise_verdict(Verdict::Silent(Silence::TaskStopped));
    }
}

pub(super) fn note_late_news_of_a_stop(session: &mut Session, task: &TaskId, at: Time) {
    if session.wakes.expects(task) && session.roster.was_stopped(task) {
        session.person.stop_told_at = session.person.stop_told_at.max(at);
    }
}

// What that explains.

/// Whether something has happened since the task's Stop that decides what the coming rest means.
pub(super) fn was_overtaken(session: &Session, task: &Task) -> bool {
    let has_a_later_result = |asked_at| {
        session
            .unread_results()
            .any(|result| result.has_ended_since(asked_at))
    };
    stopped_it_before_the_last_turn_ended(session, task)
        || task.stop_asked_at().is_some_and(has_a_later_result)
}

/// However late a stopped task goes, a turn that has ended since its Stop keeps its verdict.
fn stopped_it_before_the_last_turn_ended(session: &Session, task: &Task) -> bool {
    let times = task.stop_asked_at().zip(session.turns.last_ended_at());
    times.is_some_and(|(asked_at, turn_ended_at)| asked_at < turn_ended_at)
}

/// An agent may report a task that it killed for an Interrupt or a Reset as failed.
pub(super) fn has_just_interrupted(session: &Session, at: Time) -> bool {
    let interrupted_at = session.person.interrupted_at;
    interrupted_at.is_some_and(|since| (since..=since + AFTERMATH_OF_INTERRUPT).contains(&at))
}

/// A program that interrupts its agent and then hangs up knows what it has cut short.
pub(super) fn caused_exit(session: &Session, now: Time) -> bool {
    let Some(interrupted_at) = session.person.interrupted_at else {
        return false;
    };
    session.identity.headless
        && session
            .turns
            .typed_at
            .is_none_or(|typed_at| typed_at <= interrupted_at)
        && now <= interrupted_at + AFTERMATH_OF_INTERRUPT
}

/// Whether work that gave no alert was cut short by the person. "Don't wait" cuts nothing short.
pub(super) fn cut_work_short(session: &Session, work: Work) -> bool {
    let was_stopped = |task: &Task| {
        !task.is_schedule() && task.was_cut_short() && task.has_ended_since(work.since)
    };
    let reset_at = session.person.reset_at;
    reset_at.is_some_and(|at| !had_finished_by(session, at))
        || session.left_unfinished()
        || latest_request_since(session, work.since).is_some()
        || caused_rest(session, work)
        || session
            .turns
            .last
            .as_ref()
            .is_some_and(|last| last.interrupted)
        || (matches!(work.verdict, Verdict::Silent(_)) && session.roster.all().any(was_stopped))
}

/// Whether only our wait for quiet was left of the work at that time. An Interrupt or a Reset that
/// comes then cuts nothing short.
fn had_finished_by(session: &Session, at: Time) -> bool {
    let held_it_then = |task: &Task| {
        task.has_started() && !task.is_ignored() && (task.is_live() || task.has_ended_since(at))
    };
    let turn_ended_at = session.turns.last_ended_at();
    session.turns.open.is_none()
        && turn_ended_at.is_some_and(|ended_at| ended_at < at)
        && !session.roster.all().any(held_it_then)
}

/// The time of the latest Interrupt, unless it failed or found nothing to end.
fn effective_interrupt(session: &Session) -> Option<Time> {
    let interrupted_at = session.person.interrupted_at;
    interrupted_at.filter(|at| !had_finished_by(session, *at))
}

/// The times of the Stops and the Interrupt that have not failed.
fn requests(session: &Session) -> impl Iterator<Item = Time> {
    session
        .stopped_tasks()
        .filter_map(Task::stop_asked_at)
        .chain(effective_interrupt(session))
}

pub(super) fn latest_request_since(session: &Session, since: Time) -> Option<Time> {
    requests(session)
        .filter(|asked_at| *asked_at >= since)
        .max()
}

/// A Stop wakes the model, and the rest after that turn is no news to the person who clicked.
///
/// Say that the person stops a server at 10:00, and the model replies "The server was stopped."
/// That rest is silent. It would alert if, since 10:00, the person had typed, another task had
/// started or ended by itself, or the model had answered news of other work. Below, `asked_at` is
/// the latest request, and `since` is the time from which the requests must explain everything.
pub(super) fn caused_rest(session: &Session, work: Work) -> bool {
    let Some(asked_at) = requests(session).max() else {
        return false;
    };
    if session.quiet_since > asked_at.max(session.person.stop_told_at) + AFTERMATH_OF_STOP {
        return false;
    }
    // A task that held nothing did not keep the session from resting, so its Stop must explain the
    // whole work.
    let holders = session.stopped_tasks().filter(|task| !task.is_ignored());
    let released_at = holders
        .filter_map(Task::stop_asked_at)
        .chain(effective_interrupt(session))
        .max();
    let since = released_at
        .filter(|at| *at >= work.since)
        .unwrap_or(asked_at.min(work.since));
    let was_typed_in = session
        .turns
        .typed_until
        .is_some_and(|until| until >= since);
    !was_typed_in
        && !session
            .roster
            .all()
            .any(|task| moved_by_itself(session, task, since, asked_at))
        && !model_answered_other_work(session, since, asked_at)
}

/// Whether a task started, or ran to its end, after `since` and through no Stop.
fn moved_by_itself(session: &Session, task: &Task, since: Time, asked_at: Time) -> bool {
    let started =
        task.running_since.is_some_and(|at| at > since) && task.evidence != Evidence::Activity;
    let has_a_later_notice = task.notice.is_some_and(|(at, how)| match how {
        Ending::Stopped => false,
        // An agent may report a task that it killed as failed.
        Ending::Failed if session.person.interrupted_at == Some(asked_at) => {
            at > asked_at + AFTERMATH_OF_INTERRUPT
        }
        _ => at > since,
    });
    // The notice of a task that is known by its process is filed under an id that never ran.
    let ended = if task.evidence == Evidence::ProcessTable {
        has_a_later_notice || (task.notice.is_none() && task.gone_at.is_some_and(|at| at > since))
    } else {
        has_a_later_notice && task.has_started()
    };
    (started || ended) && !is_touched_by_a_stop(task, asked_at)
}

/// Whether a turn that ended after `since` had a cause other than the person's requests.
fn model_answered_other_work(session: &Session, since: Time, asked_at: Time) -> bool {
    let turns = &session.turns;
    // An Interrupt puts an end to its turn, whatever had begun that.
    let is_over = |turn: &&TurnSpan| {
        let was_interrupted = !turn.completed
            && session
                .person
                .interrupted_at
                .is_some_and(|at| turn.spans(at));
        turn.ended_at < since || was_interrupted
    };
    let over_at = turns
        .recent
        .iter()
        .filter(is_over)
        .map(|turn| turn.ended_at)
        .max();
    let is_later = |at: Time| over_at.is_none_or(|over_at| at > over_at);
    let Some(next_turn) = turns.recent.iter().find(|turn| is_later(turn.ended_at)) else {
        return false;
    };
    let wakes: Vec<_> = turns.wakes.iter().filter(|(_, at)| is_later(*at)).collect();
    if wakes
        .iter()
        .any(|(task, _)| is_news_of_other_work(session, task, asked_at))
    {
        return true;
    }
    let has_a_known_cause = wakes.iter().any(|(_, at)| *at <= next_turn.ended_at)
        || requests(session).any(|at| (at..=at + AFTERMATH_OF_STOP).contains(&next_turn.began_at));
    next_turn.began_at <= since && !has_a_known_cause
}

fn is_news_of_other_work(session: &Session, id: &TaskId, asked_at: Time) -> bool {
    let Some(task) = session.task(&session.roster.row_for(id)) else {
        return false;
    };
    let was_killed_by_the_interrupt = task
        .notice
        .is_some_and(|(at, how)| how == Ending::Failed && has_just_interrupted(session, at));
    task.has_started()
        && !task.wakes_silently()
        && !task.was_cut_short()
        && !was_killed_by_the_interrupt
        && !is_touched_by_a_stop(task, asked_at)
}

/// Whether a task was stopped, or is a finished subagent that ran again to hear of a Stop.
fn is_touched_by_a_stop(task: &Task, asked_at: Time) -> bool {
    task.stop_asked_at().is_some()
        || task
            .roused_at
            .is_some_and(|at| asked_at <= at + AFTERMATH_OF_STOP)
}
