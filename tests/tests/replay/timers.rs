//! The rules that only time can show, on a recording's clock.

use serde_json::json;
use trueidle_lifecycle::{AlertKind, SessionState};
use trueidle_tests::recording::{Playback, Recording, Step, owing_a_wake};

const HOUR_MS: i64 = 3_600_000;

fn kinds(playback: &Playback) -> Vec<AlertKind> {
    playback
        .alerts
        .iter()
        .map(|(_, alert)| alert.kind)
        .collect()
}

#[test]
fn a_wake_that_never_comes_is_stalled_after_a_minute_and_only_once() {
    let (mut playback, at_ms) = owing_a_wake();
    playback.run_until(at_ms + 59_000);
    assert_eq!(kinds(&playback), []);
    playback.run_until(at_ms + HOUR_MS);
    assert_eq!(kinds(&playback), [AlertKind::Stalled]);
    assert!(!playback.views.last().unwrap().1[0].busy);
}

#[test]
fn time_spent_asleep_does_not_count_towards_a_stall() {
    let (mut playback, at_ms) = owing_a_wake();
    playback.jump_to(at_ms + 8 * HOUR_MS);
    playback.run_until(at_ms + 8 * HOUR_MS + 59_000);
    assert_eq!(kinds(&playback), []);
}

#[test]
fn a_clock_that_is_set_back_in_the_middle_of_the_work_changes_no_alert() {
    let recording = Recording::load("interactive/subagent-plain");
    let first_end = recording.steps.iter().position(
        |(_, step)| matches!(step, Step::Append(_, row) if row["subtype"] == "turn_duration"),
    );
    let (before, after) = recording.steps.split_at(first_end.unwrap() + 1);
    let mut playback = Playback::new(&recording);
    for (at_ms, step) in before {
        playback.play(*at_ms, step);
    }
    playback.jump_to(after[0].0 - HOUR_MS - 500);
    for (at_ms, mut step) in after.iter().cloned() {
        if let Step::Append(_, row) = &mut step {
            let time = row["timestamp"]
                .as_str()
                .map(|time| time.parse::<trueidle_lifecycle::Time>().unwrap());
            row["timestamp"] = json!(time.map(|time| time - std::time::Duration::from_secs(3600)));
        }
        playback.play(at_ms - HOUR_MS, &step);
    }
    playback.run_until(recording.end_ms - HOUR_MS + 3000);
    assert_eq!(kinds(&playback), [AlertKind::Done]);
}

#[test]
fn a_session_that_cannot_be_probed_is_unknown_after_ten_silent_minutes() {
    let mut recording = Recording::load("interactive/dev-server");
    for (_, step) in &mut recording.steps {
        if let Step::Write(_, entry) = step
            && entry.is_object()
        {
            entry["pidDomain"] = "a container".into();
        }
    }
    let mut playback = Playback::of(&recording);
    assert_eq!(
        playback.views.last().unwrap().1[0].state,
        SessionState::Background
    );
    playback.run_until(recording.end_ms + 601_000);
    let session = &playback.views.last().unwrap().1[0];
    assert_eq!(
        (session.state, session.busy, kinds(&playback)),
        (SessionState::Unknown, false, Vec::new())
    );
}

#[test]
fn a_cron_that_expires_leaves_the_list_in_silence() {
    let mut playback = Playback::of(&Recording::load("interactive/clear-with-live-work"));
    assert_eq!(
        playback.views.last().unwrap().1[0].state,
        SessionState::Scheduled
    );
    playback.run_until(31 * 24 * HOUR_MS);
    assert_eq!(
        (playback.views.last().unwrap().1[0].state, kinds(&playback)),
        (SessionState::Idle, Vec::new())
    );
}
