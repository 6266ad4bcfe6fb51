//! Every Codex recording must give the owed states, rows and alerts.

use serde_json::Value;
use trueidle_lifecycle::{Agent, SessionState, SessionView, TaskView, Time};
use trueidle_tests::recording::{Playback, Recording, Step};

/// Each source was polled, so one may be this far behind another.
const LAG_MS: i64 = 250;
/// A subagent's command counts as work from its start, and is a row once its call has returned.
const YIELD_MS: i64 = 1300;
const SETTLING_MS: i64 = 2000;
/// No file shows that Codex waits for an approval.
const APPROVALS: [&str; 2] = ["approval", "subagent_approval"];

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn ms(value: &Value, field: &str) -> i64 {
    value[field].as_i64().unwrap_or(i64::MAX / 2)
}

fn rows(views: &[SessionView]) -> impl Iterator<Item = &TaskView> {
    views.iter().flat_map(|view| &view.tasks)
}

fn check_each(check: impl Fn(&Recording) -> Vec<String>) {
    let recordings = Recording::all_of_codex();
    assert_eq!(recordings.len(), 39);
    let faults = recordings.iter().flat_map(|recording| {
        check(recording).into_iter().map(|fault| format!("{}: {fault}", recording.name))
    });
    let faults: Vec<_> = faults.collect();
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn each_rest_alerts_once_and_nothing_else_does() {
    check_each(|recording| {
        let (mut alerts, mut faults) = (Playback::of(recording).alerts, Vec::new());
        for owed in list(&recording.expected["alerts"]) {
            let due = ms(owed, "at_ms") - LAG_MS..=ms(owed, "at_ms") + SETTLING_MS + LAG_MS;
            let given = alerts.iter().position(|(at_ms, alert)| {
                due.contains(at_ms)
                    && owed["session"] == alert.session.as_str()
                    && owed["kind"] == serde_json::json!(alert.kind)
            });
            match given {
                Some(index) => _ = alerts.remove(index),
                None if owed["optional"] == true => {}
                None => faults.push(format!("missed {owed}")),
            }
        }
        faults
            .extend(alerts.iter().map(|(at_ms, alert)| format!("{:?} at {at_ms} was not owed", alert.kind)));
        faults
    });
}

#[test]
fn each_state_is_shown_with_as_many_rows_as_there_is_work() {
    check_each(|recording| {
        let (views, mut faults) = (Playback::of(recording).views, Vec::new());
        for (id, states) in recording.expected["states"].as_object().unwrap() {
            let ends =
                list(states).iter().skip(1).map(|next| ms(next, "t_ms") - LAG_MS).chain([recording.end_ms]);
            for (index, (owed, at_ms)) in list(states).iter().zip(ends).enumerate() {
                let shown = views.iter().rfind(|(since, _)| *since <= at_ms).unwrap().1.iter();
                let shown = shown.rev().find(|view| view.id.as_str() == id && view.agent == Agent::Codex);
                let (state, work) = (shown.map(|view| view.state), shown.map(SessionView::waited_for));
                let is_right = match owed["state"].as_str().unwrap() {
                    _ if at_ms < ms(owed, "t_ms") + LAG_MS => true,
                    "turn_running" => state == Some(SessionState::Working),
                    "needs_input" if APPROVALS.contains(&&*recording.name) => shown.unwrap().busy,
                    "needs_input" => state == Some(SessionState::NeedsInput),
                    "waiting_on_background" => {
                        state == Some(SessionState::Background)
                            && (owed["background"] == work.unwrap() || at_ms < ms(owed, "t_ms") + YIELD_MS)
                    }
                    // A thread has no rollout, and so no folder or row, until its first prompt.
                    "idle" if index == 0 => state.is_none(),
                    "idle" => state == Some(SessionState::Idle),
                    // The recorder learnt only later that a thread had been loaded again.
                    _ => {
                        state.is_none_or(|state| state == SessionState::Ended)
                            || (index + 1 < list(states).len() && state == Some(SessionState::Idle))
                    }
                };
                faults.extend(
                    (!is_right).then(|| format!("{state:?} with {work:?} rows at {at_ms}, for {owed}")),
                );
            }
        }
        faults
    });
}

#[test]
fn a_terminal_has_its_command_and_start_and_goes_with_its_process() {
    check_each(|recording| {
        let (playback, mut faults) = (Playback::of(recording), Vec::new());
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
                        && (row.started_at.as_millis() - recording.epoch_ms - ms(owed, "start_ms")).abs()
                            < LAG_MS
                        && *at_ms <= ms(owed, "root_gone_ms")
                        && row.stoppable
                });
                faults.extend((!is_right).then(|| format!("{} runs {:?} at {at_ms}", row.id, row.command)));
            }
        }
        let (left, survivors) =
            (rows(&playback.views.last().unwrap().1).count(), list(&recording.expected["survivors"]));
        faults.extend((left != survivors.len()).then(|| format!("{left} rows are left for {survivors:?}")));
        faults
    });
}

#[test]
fn a_command_that_ends_in_the_foreground_is_never_a_row() {
    let playback = Playback::of(&Recording::of_codex("cell_outlives_turn"));
    assert!(playback.views.iter().all(|(_, views)| rows(views).count() == 0));
}

#[test]
fn a_late_start_shows_the_same_rows_and_alerts_nothing_for_the_past() {
    check_each(|recording| {
        let (mut playback, mut faults) = (Playback::new(recording), Vec::new());
        for (index, (at_ms, step)) in recording.steps.iter().enumerate() {
            playback.play(*at_ms, step);
            if recording.steps.get(index + 1).is_none_or(|(next_ms, _)| *next_ms > at_ms + 500) {
                let ids = |views: &[SessionView]| {
                    {
                        // Leftovers are looked for at the end of a turn, and by whoever starts in the middle of one.
                        let is_mid_turn = views.iter().any(|view| view.turn_running);
                        rows(views)
                            .filter(|row| !(row.leftover && is_mid_turn))
                            .map(|row| row.id.clone())
                            .collect::<std::collections::BTreeSet<_>>()
                    }
                };
                let (mut late, now) = (playback.latecomer(), playback.now());
                let (early, found) =
                    (ids(&playback.views.last().unwrap().1), ids(&late.snapshot(now).sessions));
                faults.extend((early != found).then(|| format!("{found:?} for {early:?} at {at_ms}")));
                let alerts = late.advance(now + std::time::Duration::from_secs(120));
                faults
                    .extend(alerts.iter().map(|alert| format!("{:?} after a start at {at_ms}", alert.kind)));
            }
        }
        faults
    });
}

#[test]
fn the_last_terminals_end_says_that_nobody_has_seen_its_result() {
    let text = |name| Playback::of(&Recording::of_codex(name)).alerts.remove(0).1.text.unwrap();
    assert_eq!(
        text("background_exits"),
        "\"sleep 6; echo built\" finished. The agent has not seen its result."
    );
    assert_eq!(
        text("background_direct_tools"),
        "\"sleep 5; exit 3\" failed. The agent has not seen its result."
    );
    assert_eq!(text("exec_error"), "The request was refused.");
}

#[test]
fn a_clock_that_is_set_back_while_a_terminal_runs_changes_no_alert() {
    const HOUR: std::time::Duration = std::time::Duration::from_secs(3600);
    let recording = Recording::of_codex("background_exits");
    let (before, after): (Vec<_>, Vec<_>) =
        recording.steps.iter().cloned().partition(|(at_ms, _)| *at_ms < 16_000);
    let (mut playback, hour_ms) = (Playback::new(&recording), HOUR.as_millis() as i64);
    before.iter().for_each(|(at_ms, step)| playback.play(*at_ms, step));
    playback.jump_to(16_000 - hour_ms);
    for (at_ms, mut step) in after {
        if let Step::Append(_, row) = &mut step {
            row["timestamp"] =
                serde_json::json!(row["timestamp"].as_str().unwrap().parse::<Time>().unwrap() - HOUR);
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
