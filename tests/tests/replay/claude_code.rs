//! Every recording goes through the decoders and the reducer, and must give the owed rows and
//! alerts.

use serde_json::Value;
use trueidle_lifecycle::{AlertKind, TaskKind};
use trueidle_tests::recording::exceptions::{Difference, check};
use trueidle_tests::recording::{Playback, Recording, Step};
use trueidle_view::{SessionView, TaskView};

/// The recorder polled on a loaded machine, and rows land up to two seconds after their events.
const LAG_MS: i64 = 2000;
const SETTLING_MS: i64 = 2000;

/// An alert that is owed within a span.
struct Owed {
    kind: AlertKind,
    from_ms: i64,
    until_ms: i64,
}

fn list<'a>(value: &'a Value, field: &str) -> impl Iterator<Item = &'a Value> {
    value[field].as_array().into_iter().flatten()
}

fn ms(value: &Value, field: &str) -> i64 {
    value[field].as_i64().unwrap_or(i64::MAX / 2)
}

fn owed_by_interactive(recording: &Recording) -> Vec<Owed> {
    let rests = list(&recording.expected, "quiet_periods").filter_map(|period| {
        let kind = match period["cause"].as_str().unwrap() {
            "finished" => AlertKind::Done,
            "api_error" => AlertKind::Failed,
            _ => return None,
        };
        let from_ms = ms(period, "from_ms");
        Some(Owed {
            kind,
            from_ms,
            until_ms: from_ms + LAG_MS + SETTLING_MS,
        })
    });
    // The labels cover quiet periods only. An agent that dies and leaves its entry owes
    // `unfinished`.
    let mut entries = Vec::new();
    let deaths = recording.steps.iter().filter_map(|(at_ms, step)| {
        match step {
            Step::Write(path, Value::Null) => entries.retain(|entry| entry != path),
            Step::Write(path, _) => entries.push(path.clone()),
            Step::Exit(pid) if entries.contains(&format!("sessions/{pid}.json")) => {
                return Some(Owed {
                    kind: AlertKind::Unfinished,
                    from_ms: *at_ms,
                    until_ms: *at_ms,
                });
            }
            _ => {}
        }
        None
    });
    rests.chain(deaths).collect()
}

/// Nothing is owed for what the host's own request caused.
fn owed_by_headless(recording: &Recording) -> Vec<Owed> {
    let mut owed = Vec::new();
    for process in list(&recording.expected, "processes") {
        for idle in list(process, "true_idles") {
            let kind = match idle["after"].as_str().unwrap() {
                "turn_completed" => AlertKind::Done,
                "turn_api_error" => AlertKind::Failed,
                _ => continue,
            };
            let from_ms = ms(idle, "from_ms");
            owed.push(Owed {
                kind,
                from_ms,
                until_ms: from_ms + LAG_MS + SETTLING_MS,
            });
        }
        let end_ms = ms(process, "end_ms");
        let ended_by_host = recording.steps.iter().any(|(at_ms, step)| {
            matches!(step, Step::Stdin(frame) if (end_ms - LAG_MS..=end_ms).contains(at_ms)
                && matches!(frame["request"]["subtype"].as_str(), Some("interrupt" | "end_session")))
        });
        let is_task = |id: &Value| list(process, "tasks").any(|task| task["id"] == *id);
        if list(process, "live_at_exit").any(is_task) && !ended_by_host {
            owed.push(Owed {
                kind: AlertKind::Unfinished,
                from_ms: end_ms - LAG_MS,
                until_ms: end_ms + LAG_MS,
            });
        }
    }
    owed
}

fn alert_differences(playback: &Playback, mut owed: Vec<Owed>) -> Vec<Difference> {
    let mut differences = Vec::new();
    for (at_ms, alert) in playback
        .alerts
        .iter()
        .filter(|(_, alert)| alert.kind != AlertKind::NeedsInput)
    {
        let fits =
            |owed: &Owed| owed.kind == alert.kind && (owed.from_ms..=owed.until_ms).contains(at_ms);
        match owed.iter().position(fits) {
            Some(index) => _ = owed.remove(index),
            None => differences.push(Difference::new(
                *at_ms,
                format!("alert {:?}", alert.kind),
                "no alert",
            )),
        }
    }
    let missed =
        |owed: &Owed| Difference::new(owed.from_ms, "no alert", format!("alert {:?}", owed.kind));
    differences.extend(owed.iter().map(missed));
    differences
}

fn rows(view: &[SessionView]) -> impl Iterator<Item = &TaskView> {
    view.iter().flat_map(|session| &session.tasks)
}

/// A wake-up's row has its tool call's id, while the expectation has the one that a hook gave it.
fn is_run_of(run: &Value, row: &TaskView) -> bool {
    run["id"] == row.id.as_str()
        || (run["kind"].is_null() && row.schedule.as_deref() == Some("Wake-up"))
}

/// Each view, with the time from which and until which it is shown.
fn spans(playback: &Playback) -> impl Iterator<Item = (i64, i64, &[SessionView])> {
    let ends = playback
        .views
        .iter()
        .skip(1)
        .map(|(at_ms, _)| *at_ms)
        .chain([i64::MAX / 2]);
    playback
        .views
        .iter()
        .zip(ends)
        .map(|((from_ms, view), until_ms)| (*from_ms, until_ms, &view[..]))
}

/// A run of a task is listed while it lasts, as the right kind.
fn run_differences(playback: &Playback, run: &Value) -> Vec<Difference> {
    let id = run["id"].as_str().unwrap();
    let from_ms = ms(run, "start_ms") + LAG_MS;
    let until_ms = ms(run, "end_ms") - LAG_MS;
    let row_in = |view| rows(view).find(|row| is_run_of(run, row));
    let since_start = || spans(playback).filter(|(_, end_ms, _)| *end_ms > from_ms);
    let mut differences = Vec::new();
    let mut was_listed = true;
    for (at_ms, _, view) in since_start().filter(|(at_ms, ..)| from_ms.max(*at_ms) < until_ms) {
        if std::mem::replace(&mut was_listed, row_in(view).is_some()) && !was_listed {
            let back =
                since_start().find(|(back_ms, _, view)| *back_ms > at_ms && row_in(view).is_some());
            let until = back.map_or("the end".into(), |(back_ms, ..)| back_ms.to_string());
            differences.push(Difference::new(
                at_ms.max(from_ms),
                format!("no row {id} until {until}"),
                "a row",
            ));
        }
    }
    if let Some((at_ms, row)) =
        since_start().find_map(|(at_ms, _, view)| Some((at_ms.max(from_ms), row_in(view)?)))
    {
        if run["kind"].as_str().unwrap_or("schedule") != row.kind.name()
            || run["description"]
                .as_str()
                .is_some_and(|description| description != row.name())
        {
            let shown = format!("{id} is the {} {:?}", row.kind.name(), row.name());
            differences.push(Difference::new(at_ms, shown, run.to_string()));
        }
        if at_ms < until_ms && row.kind.has_process() && !row.stoppable {
            differences.push(Difference::new(
                at_ms,
                format!("{id} has no Stop"),
                "a Stop",
            ));
        }
    }
    differences
}

/// Each run of a task has its row, and nothing is listed outside its runs.
fn row_differences(playback: &Playback, runs: &[&Value], may_be_orphans: bool) -> Vec<Difference> {
    let mut differences: Vec<_> = runs
        .iter()
        .flat_map(|run| run_differences(playback, run))
        .collect();
    for (from_ms, until_ms, view) in spans(playback) {
        for row in rows(view).filter(|row| !(may_be_orphans && row.orphaned)) {
            let covers = |run: &&Value| {
                is_run_of(run, row)
                    && ms(run, "start_ms") - LAG_MS <= from_ms
                    && until_ms <= ms(run, "end_ms") + LAG_MS
            };
            if !runs.iter().any(covers) && (may_be_orphans || row.kind != TaskKind::Schedule) {
                differences.push(Difference::new(
                    from_ms,
                    format!("row {} until {until_ms}", row.id),
                    "no row",
                ));
            }
        }
    }
    differences
}

/// `played` is the recording, or the part of it that TrueIdle gets to see.
fn headless_differences(recording: &Recording, played: &Recording) -> Vec<Difference> {
    let playback = Playback::of(played);
    let processes = || list(&recording.expected, "processes");
    let runs: Vec<_> = processes()
        .flat_map(|process| list(process, "tasks").chain(list(process, "schedules")))
        .collect();
    let mut differences = alert_differences(&playback, owed_by_headless(recording));
    differences.extend(row_differences(&playback, &runs, true));
    let asked = playback
        .alerts
        .iter()
        .filter(|(_, alert)| alert.kind == AlertKind::NeedsInput)
        .count();
    let questions = processes()
        .flat_map(|process| list(process, "needs_input"))
        .count();
    if asked != questions {
        let shown = format!("{asked} NeedsInput alerts in all");
        differences.push(Difference::new(
            recording.end_ms,
            shown,
            questions.to_string(),
        ));
    }
    differences
}

#[test]
fn a_cron_shows_its_next_firing_after_the_first() {
    let playback = Playback::of(&Recording::load("interactive/cron"));
    let due_at = |at_ms| playback.view_at(at_ms)[0].tasks[0].next_fire_at.unwrap();
    assert_eq!(due_at(68_000).since(due_at(60_000)).as_secs(), 60);
}

#[test]
fn all_recordings_are_there() {
    assert_eq!(
        (
            Recording::all("interactive").len(),
            Recording::all("headless").len()
        ),
        (47, 91)
    );
}

#[test]
fn interactive_recordings_give_the_owed_rows_and_alerts() {
    let exceptions = include_str!("../../exceptions/interactive.txt");
    check(&Recording::all("interactive"), exceptions, |recording| {
        let playback = Playback::of(recording);
        let runs = Vec::from_iter(list(&recording.expected, "tasks"));
        let mut differences = alert_differences(&playback, owed_by_interactive(recording));
        differences.extend(row_differences(&playback, &runs, false));
        differences
    });
}

#[test]
fn headless_recordings_give_the_owed_rows_and_alerts_with_their_stream() {
    let exceptions = include_str!("../../exceptions/headless-with-stream.txt");
    check(&Recording::all("headless"), exceptions, |recording| {
        headless_differences(recording, recording)
    });
}

#[test]
fn headless_recordings_give_the_owed_rows_and_alerts_without_their_stream() {
    let exceptions = include_str!("../../exceptions/headless-without-stream.txt");
    check(&Recording::all("headless"), exceptions, |recording| {
        headless_differences(recording, &recording.clone().without_stream())
    });
}

/// At every pause in every recording, a second observer starts from nothing.
#[test]
fn a_late_start_shows_the_same_rows_and_alerts_nothing_for_the_past() {
    check(
        &Recording::all(""),
        include_str!("../../exceptions/late-start.txt"),
        |recording| {
            let recording = recording.clone().without_stream();
            let mut playback = Playback::new(&recording);
            let mut differences = Vec::new();
            let next_times = recording
                .steps
                .iter()
                .skip(1)
                .map(|(at_ms, _)| *at_ms)
                .chain([i64::MAX]);
            for ((at_ms, step), next_ms) in recording.steps.iter().zip(next_times) {
                playback.play(*at_ms, step);
                if next_ms - at_ms < 1000 {
                    continue;
                }
                let brief = |view: &[SessionView]| {
                    let brief = |row: &TaskView| {
                        let TaskView {
                            id,
                            kind,
                            description,
                            started_at,
                            stoppable,
                            ..
                        } = row;
                        format!(
                            "{id} {kind:?} {description:?} since {started_at} stoppable={stoppable}"
                        )
                    };
                    format!(
                        "rows [{}]",
                        Vec::from_iter(rows(view).filter(|row| !row.leftover).map(brief))
                            .join(", ")
                    )
                };
                let now = playback.now();
                let mut late = playback.latecomer();
                let early_view = playback.observer.snapshot(now).sessions;
                let late_view = late.snapshot(now).sessions;
                if brief(&late_view) != brief(&early_view) {
                    differences.push(Difference::new(
                        *at_ms,
                        brief(&late_view),
                        brief(&early_view),
                    ));
                }
                if late_view.iter().all(|session| !session.busy) {
                    let alerts = late
                        .advance(now + std::time::Duration::from_secs(30))
                        .into_iter();
                    differences.extend(alerts.map(|alert| {
                        Difference::new(*at_ms, format!("alert {:?}", alert.kind), "no alert")
                    }));
                }
            }
            differences
        },
    );
}
