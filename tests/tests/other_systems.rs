//! What macOS and Windows need of the shared logic, on a process table that behaves like theirs.

use serde_json::json;
use trueidle_lifecycle::{AlertKind, SessionView};
use trueidle_tests::recording::{Playback, Recording, Step};

fn like_windows(mut recording: Recording) -> Recording {
    recording.is_like_windows = true;
    recording
}

fn with_entry(change: impl Fn(&mut serde_json::Value)) -> Vec<SessionView> {
    let mut recording = like_windows(Recording::load("interactive/dev-server"));
    for (_, step) in &mut recording.steps {
        if let Step::Write(_, entry) = step
            && entry.is_object()
        {
            entry["procStart"] = json!("in some other form");
            change(entry);
        }
    }
    Playback::of(&recording).views.pop().unwrap().1
}

fn started_later_by(millis: i64) -> Vec<SessionView> {
    with_entry(|entry| entry["startedAt"] = json!(entry["startedAt"].as_i64().unwrap() + millis))
}

#[test]
fn a_process_that_began_just_before_its_entry_is_proved_and_its_shell_is_found_by_its_file() {
    let sessions = with_entry(|_| {});
    assert!(sessions[0].resettable && sessions[0].tasks[0].stoppable);
}

#[test]
fn a_process_that_is_younger_than_the_entry_has_only_taken_over_the_pid() {
    assert_eq!(started_later_by(-5000), []);
}

#[test]
fn a_much_older_process_or_a_containers_entry_is_listed_and_cannot_be_stopped() {
    assert!(!started_later_by(120_000)[0].resettable);
    let sessions = with_entry(|entry| entry["pidDomain"] = json!("linux:abc:pid:[1]"));
    assert!(sessions[0].tasks[0].why_not_stoppable.as_ref().unwrap().contains("cannot be proved"));
}

#[test]
fn a_codex_thread_is_found_by_asking_who_holds_its_lock() {
    let playback = Playback::of(&like_windows(Recording::of_codex("subagent")));
    assert_eq!(playback.alerts.iter().map(|(_, alert)| alert.kind).collect::<Vec<_>>(), [AlertKind::Done; 2]);
    assert!(playback.views.iter().any(|(_, views)| views.iter().any(|view| view.tasks.len() == 2)));
}
