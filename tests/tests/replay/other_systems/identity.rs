//! Which process a registry entry means.

use serde_json::{Value, json};
use trueidle_tests::recording::{Likeness, Playback, Recording, RestartManager};

use super::{sessions, with_each_entry};

const WINDOWS: Likeness = Likeness::Windows(RestartManager::Answers);

/// Whether its session can be reset, if it is listed.
fn is_proved(likeness: Likeness, change: impl Fn(&mut Value)) -> Option<bool> {
    let playback = Playback::of(&with_each_entry(
        Recording::load("interactive/dev-server").like(likeness),
        change,
    ));
    sessions(&playback)
        .first()
        .map(|session| session.resettable)
}

fn written_by(domain: &'static str, start: Value) -> impl Fn(&mut Value) {
    move |entry| {
        entry["pidDomain"] = domain.into();
        entry["procStart"] = start.clone();
    }
}

#[test]
fn an_agent_is_proved_however_long_it_waited_to_be_trusted() {
    for likeness in [Likeness::MacOs, WINDOWS] {
        let late = |entry: &mut Value| {
            entry["startedAt"] = json!(entry["startedAt"].as_i64().unwrap() + 67_000)
        };
        assert_eq!(is_proved(likeness, late), Some(true), "{likeness:?}");
    }
}

#[test]
fn a_process_with_another_start_has_only_taken_over_the_pid() {
    assert_eq!(
        is_proved(
            Likeness::MacOs,
            written_by("darwin", json!("Fri Dec 25 10:36:46 2026"))
        ),
        Some(true)
    );
    assert_eq!(
        is_proved(
            Likeness::MacOs,
            written_by("darwin", json!("Fri Dec 25 10:36:45 2026"))
        ),
        None
    );
    assert_eq!(
        is_proved(
            Likeness::MacOs,
            written_by("darwin", json!("Tue Dec  1 10:36:46 2026"))
        ),
        None
    );
    assert_eq!(
        is_proved(WINDOWS, written_by("win32:DESK", json!("122275"))),
        Some(true)
    );
    assert_eq!(
        is_proved(WINDOWS, written_by("win32:DESK", json!("122274"))),
        None
    );
}

#[test]
fn an_entry_from_elsewhere_or_with_no_start_is_listed_and_cannot_be_reset() {
    assert_eq!(
        is_proved(WINDOWS, written_by("linux:abc:pid:[1]", json!("122275"))),
        Some(false)
    );
    assert_eq!(
        is_proved(WINDOWS, written_by("win32:laptop", json!("122274"))),
        Some(false)
    );
    assert_eq!(
        is_proved(
            Likeness::MacOs,
            written_by("linux:abc:pid:[1]", json!("122275"))
        ),
        Some(false)
    );
    assert_eq!(
        is_proved(
            Likeness::MacOs,
            written_by("darwin", json!("in some other form"))
        ),
        Some(false)
    );
}
