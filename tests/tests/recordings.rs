//! Every recording goes through the decoders and the reducer, and must give the owed rows and alerts.

use serde_json::Value;
use trueidle_lifecycle::{AlertKind, SessionView, TaskKind, TaskView};
use trueidle_tests::recording::{Playback, Recording, Step};

/// The recorder polled on a loaded machine, and rows land up to two seconds after their events.
const LAG_MS: i64 = 2000;
const SETTLING_MS: i64 = 2000;

/// Where a recording's expectation and the lifecycle rules part: the recording, the difference, and why ours stands.
const DIFFERENCES: &[(&str, &str, &str)] = &[
    ("headless-2.1.252/host_stops_subagent", "missed Done", STOP_WOKE_THE_MODEL),
    ("headless-2.1.358/host_stops_subagent", "missed Done", STOP_WOKE_THE_MODEL),
    (
        "headless-2.1.252/cron_stop_and_resume",
        "is not listed",
        "the resumed process had no registry entry yet",
    ),
    ("headless-2.1.358/sigterm_stubborn_children", "late start", "the agent had removed its registry entry"),
    ("interactive/background-session", "late start", "the agent had removed its registry entry"),
    ("headless-2.1.252/sigkill_then_resume", "late start", NO_TAGS),
    ("headless-2.1.358/sigkill_then_resume", "late start", NO_TAGS),
    ("interactive/backgrounded-later", "is not listed", "a command is no row until it leaves the foreground"),
    ("interactive/slow-stream", "is not listed", "the agent wrote the start row 6 s after the shell began"),
    (
        "interactive/moved-to-background",
        "has left the list",
        "a parked entry is not listed, and its heir is 1 s late",
    ),
    ("interactive/subagent-shell", "has left the list", PARKED_SUBAGENT),
    ("interactive/subagent-shell-2.1.252", "has left the list", PARKED_SUBAGENT),
];
const STOP_WOKE_THE_MODEL: &str = "the turn was the answer to the host's own stop, so its rest is no news";
const NO_TAGS: &str = "an orphan is found by its environment, which was not recorded";
const PARKED_SUBAGENT: &str = "the subagent has finished, and only its shell runs until it restarts";

/// An alert that is owed within a span, or one that is merely allowed there.
#[derive(Debug)]
struct Owed {
    kind: AlertKind,
    from_ms: i64,
    until_ms: i64,
    optional: bool,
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
        Some(Owed { kind, from_ms, until_ms: from_ms + LAG_MS + SETTLING_MS, optional: false })
    });
    // The labels cover quiet periods only. An agent that dies and leaves its entry owes `unfinished`.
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
                    optional: false,
                });
            }
            _ => {}
        }
        None
    });
    rests.chain(deaths).collect()
}

/// Nothing is owed for what the host's own request caused. Unless we saw the request, either answer is right.
fn owed_by_headless(recording: &Recording, with_stream: bool) -> Vec<Owed> {
    let mut owed = Vec::new();
    for process in list(&recording.expected, "processes") {
        let (start_ms, end_ms) = (ms(process, "start_ms"), ms(process, "end_ms"));
        let host_asked = |subtypes: &[&str], start_ms: i64| {
            recording.steps.iter().any(|(at_ms, step)| {
                matches!(step, Step::Stdin(frame) if (start_ms..=end_ms).contains(at_ms)
                    && subtypes.contains(&frame["request"]["subtype"].as_str().unwrap_or_default()))
            })
        };
        for idle in list(process, "true_idles") {
            let (kind, optional) = match idle["after"].as_str().unwrap() {
                "turn_completed" => (
                    AlertKind::Done,
                    !with_stream && host_asked(&["stop_task", "interrupt", "end_session"], start_ms),
                ),
                "turn_api_error" => (AlertKind::Failed, false),
                _ if with_stream => continue,
                _ => (AlertKind::Done, true),
            };
            let from_ms = ms(idle, "from_ms");
            owed.push(Owed { kind, from_ms, until_ms: from_ms + LAG_MS + SETTLING_MS, optional });
        }
        let is_task = |id: &Value| list(process, "tasks").any(|task| task["id"] == *id);
        let ended_by_host = host_asked(&["interrupt", "end_session"], end_ms - LAG_MS);
        if list(process, "live_at_exit").any(is_task) && !(with_stream && ended_by_host) {
            let (from_ms, until_ms) = (end_ms - LAG_MS, end_ms + LAG_MS);
            owed.push(Owed { kind: AlertKind::Unfinished, from_ms, until_ms, optional: ended_by_host });
        }
    }
    owed
}

fn alert_faults(playback: &Playback, mut owed: Vec<Owed>) -> Vec<String> {
    let mut faults = Vec::new();
    for (at_ms, alert) in playback.alerts.iter().filter(|(_, alert)| alert.kind != AlertKind::NeedsInput) {
        let fits = |owed: &Owed| owed.kind == alert.kind && (owed.from_ms..=owed.until_ms).contains(at_ms);
        match owed.iter().position(fits) {
            Some(index) => _ = owed.remove(index),
            None => faults.push(format!("false {:?} at {at_ms}: {:?}", alert.kind, alert.text)),
        }
    }
    faults.extend(
        owed.iter()
            .filter(|owed| !owed.optional)
            .map(|owed| format!("missed {:?} at {}", owed.kind, owed.from_ms)),
    );
    faults
}

fn rows(view: &[SessionView]) -> impl Iterator<Item = &TaskView> {
    view.iter().flat_map(|session| &session.tasks)
}

fn rows_at(playback: &Playback, at_ms: i64) -> Vec<&TaskView> {
    playback
        .views
        .iter()
        .rfind(|(since, _)| *since <= at_ms)
        .map(|(_, view)| rows(view).collect())
        .unwrap_or_default()
}

/// A wake-up's row has its tool call's id, while the expectation has the one that a hook gave it.
fn is_run_of(run: &Value, row: &TaskView) -> bool {
    run["id"] == row.id.as_str() || (run["kind"].is_null() && row.schedule.as_deref() == Some("Wake-up"))
}

/// Each run of a task is listed while it lasts, as the right kind, and nothing is listed outside its runs.
fn row_faults(playback: &Playback, runs: &[&Value], may_be_orphans: bool) -> Vec<String> {
    let mut faults = Vec::new();
    for run in runs {
        let (id, from_ms, until_ms) = (&run["id"], ms(run, "start_ms") + LAG_MS, ms(run, "end_ms") - LAG_MS);
        let is_it = |row: &&TaskView| is_run_of(run, row);
        let Some(row) = rows_at(playback, from_ms).into_iter().find(is_it) else {
            faults.extend((from_ms < until_ms).then(|| format!("{id} is not listed at {from_ms}")));
            continue;
        };
        if run["kind"].as_str().unwrap_or("schedule") != row.kind.name()
            || run["description"].as_str().is_some_and(|description| description != row.name())
        {
            faults.push(format!("{run} is listed as {row:?}"));
        }
        if from_ms < until_ms && row.kind.has_process() && !row.stoppable {
            faults.push(format!("{id} cannot be stopped: {:?}", row.why_not_stoppable));
        }
        let gaps = playback.views.iter().filter(|(at_ms, view)| {
            (from_ms..until_ms).contains(at_ms) && !rows(view).any(|row| is_it(&row))
        });
        faults.extend(gaps.take(1).map(|(at_ms, _)| format!("{id} has left the list at {at_ms}")));
    }
    let ends = playback.views.iter().skip(1).map(|(at_ms, _)| *at_ms).chain([i64::MAX / 2]);
    for ((from_ms, view), until_ms) in playback.views.iter().zip(ends) {
        for row in rows(view).filter(|row| !(may_be_orphans && row.orphaned)) {
            let covers = |run: &&Value| {
                is_run_of(run, row)
                    && ms(run, "start_ms") - LAG_MS <= *from_ms
                    && until_ms <= ms(run, "end_ms") + LAG_MS
            };
            if !runs.iter().any(covers) && (may_be_orphans || row.kind != TaskKind::Schedule) {
                faults.push(format!("{} is wrongly listed from {from_ms} to {until_ms}", row.id));
            }
        }
    }
    faults
}

fn check(recordings: Vec<Recording>, faults_of: impl Fn(&Recording) -> Vec<String>) {
    let mut faults = Vec::new();
    for recording in &recordings {
        let is_known = |fault: &String| {
            DIFFERENCES.iter().any(|(name, part, _)| *name == recording.name && fault.contains(part))
        };
        let new = faults_of(recording).into_iter().filter(|fault| !is_known(fault));
        faults.extend(new.map(|fault| format!("{}: {fault}", recording.name)));
    }
    assert!(faults.is_empty(), "\n{}", faults.join("\n"));
}

fn headless_faults(recording: &Recording, with_stream: bool) -> Vec<String> {
    let playback =
        Playback::of(&if with_stream { recording.clone() } else { recording.clone().without_stream() });
    let processes = || list(&recording.expected, "processes");
    let runs: Vec<_> =
        processes().flat_map(|process| list(process, "tasks").chain(list(process, "schedules"))).collect();
    let mut faults = alert_faults(&playback, owed_by_headless(recording, with_stream));
    faults.extend(row_faults(&playback, &runs, true));
    let asked = playback.alerts.iter().filter(|(_, alert)| alert.kind == AlertKind::NeedsInput).count();
    let questions = processes().flat_map(|process| list(process, "needs_input")).count();
    // Without its stream, 2.1.252 shows a permission request nowhere.
    if asked != questions && (with_stream || !recording.name.contains("2.1.252")) {
        faults.push(format!("{asked} needs_input alerts for {questions} questions"));
    }
    faults
}

#[test]
fn a_cron_shows_its_next_firing_after_the_first() {
    let playback = Playback::of(&Recording::load("interactive/cron"));
    let due_at = |at_ms| rows_at(&playback, at_ms)[0].next_fire_at.unwrap();
    assert_eq!(due_at(68_000).since(due_at(60_000)).as_secs(), 60);
}

#[test]
fn all_recordings_are_there() {
    assert_eq!((Recording::all("interactive").len(), Recording::all("headless").len()), (47, 91));
}

#[test]
fn interactive_recordings_give_the_owed_rows_and_alerts() {
    check(Recording::all("interactive"), |recording| {
        let playback = Playback::of(recording);
        let mut faults = alert_faults(&playback, owed_by_interactive(recording));
        faults.extend(row_faults(&playback, &list(&recording.expected, "tasks").collect::<Vec<_>>(), false));
        faults
    });
}

#[test]
fn headless_recordings_give_the_owed_rows_and_alerts_with_their_stream() {
    check(Recording::all("headless"), |recording| headless_faults(recording, true));
}

#[test]
fn headless_recordings_give_the_owed_rows_and_alerts_without_their_stream() {
    check(Recording::all("headless"), |recording| headless_faults(recording, false));
}

/// At every pause in every recording, a second observer starts from nothing.
#[test]
fn a_late_start_shows_the_same_rows_and_alerts_nothing_for_the_past() {
    check(Recording::all(""), |recording| {
        let recording = recording.clone().without_stream();
        let (mut playback, mut faults) = (Playback::new(&recording), Vec::new());
        let next_times = recording.steps.iter().skip(1).map(|(at_ms, _)| *at_ms).chain([i64::MAX]);
        for ((at_ms, step), next_ms) in recording.steps.iter().zip(next_times) {
            playback.play(*at_ms, step);
            if next_ms - at_ms < 1000 {
                continue;
            }
            let brief = |view: Vec<SessionView>| {
                let tasks = rows(&view).filter(|task| !task.leftover).cloned();
                tasks
                    .map(|task| (task.id, task.kind, task.description, task.started_at, task.stoppable))
                    .collect::<Vec<_>>()
            };
            let (now, mut late) = (playback.now(), playback.latecomer());
            let (early_rows, late_rows) =
                (brief(playback.observer.snapshot(now).sessions), brief(late.snapshot(now).sessions));
            if early_rows != late_rows {
                faults.push(format!("late start at {at_ms}: {early_rows:?} but {late_rows:?}"));
            }
            let rests = late.snapshot(now).sessions.iter().all(|session| !session.busy);
            let alerts = late.advance(now + std::time::Duration::from_secs(30));
            faults.extend(
                alerts
                    .iter()
                    .filter(|_| rests)
                    .map(|alert| format!("at {at_ms}: alerts for the past: {alert:?}")),
            );
        }
        faults
    });
}
