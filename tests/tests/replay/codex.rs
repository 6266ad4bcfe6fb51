//! Every Codex recording must give the owed states, rows and alerts.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use trueidle_lifecycle::{AlertKind, SessionState, Time};
use trueidle_tests::recording::exceptions::{self, Difference};
use trueidle_tests::recording::{Likeness, Playback, Recording, RestartManager, Step};
use trueidle_view::{SessionView, TaskView};

/// Each source was polled, so one may be this far behind another.
const LAG_MS: i64 = 250;
const SETTLING_MS: i64 = 2000;
const NO_EXCEPTIONS: &str = "";

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn ms(value: &Value, field: &str) -> i64 {
    value[field].as_i64().unwrap_or(i64::MAX / 2)
}

fn rows(views: &[SessionView]) -> impl Iterator<Item = &TaskView> {
    views.iter().flat_map(|view| &view.tasks)
}

#[track_caller]
fn check_each(exceptions: &str, compare: impl Fn(&Recording) -> Vec<Difference>) {
    let recordings = Recording::all_of_codex();
    assert_eq!(recordings.len(), 39);
    exceptions::check(&recordings, exceptions, compare);
}

#[test]
fn each_rest_alerts_once_and_nothing_else_does() {
    check_each(
        include_str!("../../exceptions/codex-alerts.txt"),
        |recording| {
            let mut alerts = Playback::of(recording).alerts;
            let mut differences = Vec::new();
            for owed in list(&recording.expected["alerts"]) {
                let due = ms(owed, "at_ms") - LAG_MS..=ms(owed, "at_ms") + SETTLING_MS + LAG_MS;
                let given = alerts.iter().position(|(at_ms, alert)| {
                    due.contains(at_ms)
                        && owed["session"] == alert.session.as_str()
                        && owed["kind"] == json!(alert.kind)
                });
                match given {
                    Some(index) => _ = alerts.remove(index),
                    None => differences.push(Difference::new(
                        ms(owed, "at_ms"),
                        "no alert",
                        owed.to_string(),
                    )),
                }
            }
            differences.extend(alerts.iter().map(|(at_ms, alert)| {
                Difference::new(*at_ms, format!("alert {:?}", alert.kind), "no alert")
            }));
            differences
        },
    );
}

/// A thread's state in the words of the expectations, with the count of what it waits for.
fn state_of(view: Option<&SessionView>) -> String {
    match view.map(|view| (view.state, view.waited_for())) {
        None => "unlisted".into(),
        Some((SessionState::Working, _)) => "turn_running".into(),
        Some((SessionState::Background, count)) => format!("waiting_on_background {count}"),
        Some((state, _)) => json!(state).as_str().unwrap().into(),
    }
}

#[test]
fn each_state_is_shown_with_as_many_rows_as_there_is_work() {
    check_each(
        include_str!("../../exceptions/codex-states.txt"),
        |recording| {
            let playback = Playback::of(recording);
            let mut differences = Vec::new();
            for (number, (id, states)) in
                (1..).zip(recording.expected["states"].as_object().unwrap())
            {
                let next_times = list(states).iter().skip(1).map(|next| ms(next, "t_ms"));
                for (owed, next_ms) in list(states)
                    .iter()
                    .zip(next_times.chain([recording.end_ms + LAG_MS]))
                {
                    let expected = match owed["state"].as_str().unwrap() {
                        "waiting_on_background" => {
                            format!("waiting_on_background {}", owed["background"])
                        }
                        state => state.into(),
                    };
                    // A state is checked all through, apart from the lag at each end. A brief one
                    // is checked in its middle.
                    let from_ms =
                        (ms(owed, "t_ms") + LAG_MS).min(ms(owed, "t_ms").midpoint(next_ms));
                    let changes = playback.views.iter().map(|(at_ms, _)| *at_ms);
                    let changes =
                        changes.filter(|at_ms| (from_ms..=next_ms - LAG_MS).contains(at_ms));
                    let is_it = |view: &&SessionView| {
                        view.id.as_str() == id && view.agent.as_str() == "codex"
                    };
                    let mut before = None;
                    for at_ms in [from_ms].into_iter().chain(changes) {
                        let shown = state_of(playback.view_at(at_ms).iter().rfind(is_it));
                        if before.replace(shown.clone()).as_ref() != Some(&shown)
                            && shown != expected
                        {
                            let shown = format!("thread {number} {shown}");
                            differences.push(Difference::new(
                                at_ms,
                                shown,
                                format!("{owed} until {next_ms}"),
                            ));
                        }
                    }
                }
            }
            differences
        },
    );
}

#[test]
fn a_terminal_has_its_command_and_start_and_goes_with_its_process() {
    check_each(NO_EXCEPTIONS, |recording| {
        let playback = Playback::of(recording);
        let mut differences = Vec::new();
        for (at_ms, views) in &playback.views {
            for row in rows(views).filter(|row| row.kind.has_process()) {
                let owed = list(&recording.expected["commands"])
                    .iter()
                    .find(|owed| owed["call_id"] == row.id.as_str());
                let is_right = owed.is_some_and(|owed| {
                    // A shell that has become its command's last part shows only that.
                    row.command
                        .as_ref()
                        .is_some_and(|command| owed["command"].as_str().unwrap().ends_with(command))
                        && (row.started_at.as_millis() - recording.epoch_ms - ms(owed, "start_ms"))
                            .abs()
                            < LAG_MS
                        && *at_ms <= ms(owed, "root_gone_ms")
                        && row.stoppable
                });
                if !is_right {
                    differences.push(Difference::new(
                        *at_ms,
                        format!("{row:?}"),
                        json!(owed).to_string(),
                    ));
                }
            }
        }
        let (at_ms, last) = playback.views.last().unwrap();
        let survivors = &recording.expected["survivors"];
        if rows(last).count() != list(survivors).len() {
            differences.push(Difference::new(
                *at_ms,
                format!("{} rows", rows(last).count()),
                survivors.to_string(),
            ));
        }
        differences
    });
}

#[test]
fn a_command_that_ends_in_the_foreground_is_never_a_row() {
    let playback = Playback::of(&Recording::of_codex("cell_outlives_turn"));
    assert!(
        playback
            .views
            .iter()
            .all(|(_, views)| rows(views).count() == 0)
    );
}

#[test]
fn a_late_start_shows_the_same_rows_and_alerts_nothing_for_the_past() {
    check_each(
        include_str!("../../exceptions/codex-late-start.txt"),
        |recording| {
            let mut playback = Playback::new(recording);
            let mut differences = Vec::new();
            let ids = |views: &[SessionView]| {
                format!(
                    "rows {:?}",
                    rows(views)
                        .map(|row| row.id.as_str())
                        .collect::<BTreeSet<_>>()
                )
            };
            for (index, (at_ms, step)) in recording.steps.iter().enumerate() {
                playback.play(*at_ms, step);
                if recording
                    .steps
                    .get(index + 1)
                    .is_none_or(|(next_ms, _)| *next_ms > at_ms + 500)
                {
                    let mut late = playback.latecomer();
                    let now = playback.now();
                    let early = ids(playback.view_at(*at_ms));
                    let found = ids(&late.snapshot(now).sessions);
                    if early != found {
                        differences.push(Difference::new(*at_ms, found, early));
                    }
                    let is_asking = |view: &SessionView| view.question.is_some();
                    let is_blocked = playback.view_at(*at_ms).iter().any(is_asking);
                    // A question that is still open is not of the past.
                    let alerts = late
                        .advance(now + std::time::Duration::from_secs(120))
                        .into_iter()
                        .filter(|alert| !(is_blocked && alert.kind == AlertKind::Waiting));
                    differences.extend(alerts.map(|alert| {
                        Difference::new(*at_ms, format!("alert {:?}", alert.kind), "no alert")
                    }));
                }
            }
            differences
        },
    );
}

#[test]
fn the_last_terminals_end_says_that_nobody_has_seen_its_result() {
    let text = |name| {
        Playback::of(&Recording::of_codex(name))
            .alerts
            .remove(0)
            .1
            .text
            .unwrap()
    };
    assert_eq!(
        text("background_exits"),
        "\"sleep\" finished. The agent has not seen its result."
    );
    assert_eq!(
        text("background_direct_tools"),
        "\"sleep\" failed. The agent has not seen its result."
    );
    assert_eq!(text("exec_error"), "The request was refused.");
}

#[test]
fn a_clock_that_is_set_back_while_a_terminal_runs_changes_no_alert() {
    const HOUR: std::time::Duration = std::time::Duration::from_secs(3600);
    let recording = Recording::of_codex("background_exits");
    let (before, after): (Vec<_>, Vec<_>) = recording
        .steps
        .iter()
        .cloned()
        .partition(|(at_ms, _)| *at_ms < 16_000);
    let mut playback = Playback::new(&recording);
    let hour_ms = HOUR.as_millis() as i64;
    for (at_ms, step) in &before {
        playback.play(*at_ms, step);
    }
    playback.jump_to(16_000 - hour_ms);
    for (at_ms, mut step) in after {
        if let Step::Append(_, row) = &mut step {
            row["timestamp"] =
                json!(row["timestamp"].as_str().unwrap().parse::<Time>().unwrap() - HOUR);
        }
        playback.play(at_ms - hour_ms, &step);
    }
    playback.run_until(recording.end_ms - hour_ms + 3000);
    assert_eq!(playback.alerts.len(), 2);
}

#[test]
fn a_rollout_that_is_replaced_by_a_copy_repeats_no_alert() {
    let recording = Recording::of_codex("plain_turn");
    let mut playback = Playback::of(&recording);
    let rows = recording.steps.iter().filter_map(|(_, step)| match step {
        Step::Append(path, row) => Some((path.clone(), format!("{row}\n"))),
        _ => None,
    });
    let (paths, rows): (Vec<_>, String) = rows.unzip();
    let at_ms = recording.end_ms + 130_000;
    playback.play(at_ms, &Step::Write(paths[0].clone(), "".into()));
    playback.play(at_ms, &Step::Write(paths[0].clone(), rows.into()));
    playback.run_until(at_ms + 10_000);
    assert_eq!(playback.alerts.len(), 1);
}

#[test]
fn a_turn_that_codex_aborts_at_its_budget_has_failed() {
    let kinds_after = |reason: &str| {
        let mut recording = Recording::of_codex("plain_turn");
        for (_, step) in &mut recording.steps {
            if let Step::Append(_, row) = step
                && row["payload"]["type"] == "task_complete"
            {
                row["payload"] = json!({"type": "turn_aborted", "reason": reason});
            }
        }
        Playback::of(&recording)
            .alerts
            .iter()
            .map(|(_, alert)| alert.kind)
            .collect::<Vec<_>>()
    };
    assert_eq!(kinds_after("budget_limited"), [AlertKind::Failed]);
    assert_eq!(kinds_after("interrupted"), []);
}

#[test]
fn a_thread_whose_lock_file_is_left_behind_leaves_and_can_return() {
    for likeness in [Likeness::Linux, Likeness::Windows(RestartManager::Answers)] {
        let recording = Recording::of_codex("plain_turn").like(likeness);
        let mut playback = Playback::of(&recording);
        let steps = || recording.steps.iter().map(|(_, step)| step);
        let mut daemon = steps().filter(|step| matches!(step, Step::Process(_)));
        let holding_nothing = daemon.next().unwrap();
        let holding = daemon.next().unwrap();
        let at_ms = recording.end_ms + 130_000;
        assert_eq!(playback.view_at(at_ms).len(), 1);
        playback.play(at_ms, holding_nothing);
        playback.run_until(at_ms + 5000);
        assert_eq!(
            (playback.view_at(at_ms + 5000).len(), playback.alerts.len()),
            (0, 1)
        );

        let Some(Step::Append(rollout, _)) = steps().find(|step| matches!(step, Step::Append(..)))
        else {
            panic!()
        };
        playback.play(at_ms + 60_000, holding);
        for (at_ms, kind) in [
            (at_ms + 61_000, "task_started"),
            (at_ms + 65_000, "task_complete"),
        ] {
            let timestamp = Time::from_millis(recording.epoch_ms + at_ms);
            let row =
                json!({"timestamp": timestamp, "type": "event_msg", "payload": {"type": kind}});
            playback.play(at_ms, &Step::Append(rollout.clone(), row));
        }
        playback.run_until(at_ms + 70_000);
        assert_eq!(
            (
                playback.view_at(at_ms + 70_000).len(),
                playback.alerts.len()
            ),
            (1, 2)
        );
    }
}
