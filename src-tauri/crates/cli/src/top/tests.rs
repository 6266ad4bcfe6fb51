use ratatui::crossterm::event::{KeyCode, KeyEvent};
use trueidle_lifecycle::{
    Event, Lifecycle, Observation, SessionEvent, Source, TaskEvent, TaskFacts, TaskKind, Time,
};
use trueidle_view::Snapshot;
use trueidle_view::wording::Action;

use super::jobs::Job;
use super::keys::Effect;
use super::picture;
use super::state::State;

fn now() -> Time {
    Time::from_millis(1_000_000)
}

/// Each session is a project and the names of its tasks.
fn snapshot(sessions: &[(&str, &[&str])]) -> Snapshot {
    let mut lifecycle = Lifecycle::default();
    for (project, tasks) in sessions {
        let named = Event::Session(SessionEvent::ConversationNamed {
            id: (*project).into(),
            cwd: Some(format!("/code/{project}")),
        });
        let started = tasks
            .iter()
            .map(|task| Event::Task(TaskEvent::Started(TaskFacts::new(*task, TaskKind::Shell))));
        for event in [named].into_iter().chain(started) {
            lifecycle.apply(
                &(*project).into(),
                Observation {
                    at: now(),
                    source: Source::Record,
                    event,
                },
                now(),
            );
        }
    }
    let mut snapshot = trueidle_view::snapshot(&lifecycle, now());
    for session in &mut snapshot.sessions {
        session.resettable = true;
        for task in &mut session.tasks {
            task.stoppable = true;
            task.why_not_stoppable = None;
        }
    }
    snapshot
}

fn showing(sessions: &[(&str, &[&str])]) -> State {
    let mut state = State::default();
    state.follow(snapshot(sessions));
    state
}

/// What the last of these keys asks for.
fn press(state: &mut State, keys: &str) -> Option<String> {
    let last = keys
        .chars()
        .map(|key| state.press(KeyEvent::from(KeyCode::Char(key))))
        .collect::<Vec<_>>()
        .pop();
    match last? {
        Some(Effect::Ask(Job::Act(Action::Stop(target), _))) => {
            Some(format!("stop {}/{}", target.session, target.task))
        }
        Some(Effect::Ask(Job::Reset(session))) => Some(format!("reset {session}")),
        other => other.map(|effect| format!("{effect:?}")),
    }
}

#[test]
fn the_selection_follows_its_row_when_the_list_shifts() {
    let mut state = showing(&[("shop", &["b", "c"])]);
    press(&mut state, "j");
    state.follow(snapshot(&[("api", &["b"]), ("shop", &["a", "b", "c"])]));
    assert_eq!(press(&mut state, "s").as_deref(), Some("stop shop/b"));
}

#[test]
fn a_row_that_has_gone_hands_no_key_to_its_neighbour() {
    let mut state = showing(&[("api", &["a", "b"]), ("shop", &["a"])]);
    press(&mut state, "j");
    state.follow(snapshot(&[("api", &["b"]), ("shop", &["a"])]));
    assert_eq!(press(&mut state, "s"), None);
    state.follow(snapshot(&[("shop", &["a"])]));
    assert_eq!(
        (press(&mut state, "s"), press(&mut state, "Ry")),
        (None, None)
    );
    assert_eq!(press(&mut state, "jjs").as_deref(), Some("stop shop/a"));
}

#[test]
fn a_reset_is_of_the_session_that_was_asked_about_and_needs_a_yes() {
    let mut state = showing(&[("shop", &["a"])]);
    assert_eq!(
        (
            press(&mut state, "R"),
            press(&mut state, "R"),
            press(&mut state, "y")
        ),
        (None, None, None)
    );
    press(&mut state, "R");
    state.follow(snapshot(&[("api", &["a"])]));
    assert_eq!(press(&mut state, "y").as_deref(), Some("reset shop"));
}

#[test]
fn the_selection_is_in_view_and_no_text_steers_at_any_size() {
    let names: Vec<_> = (0..30)
        .map(|number| format!("{number:02} 日本語\x1b[2J\u{202e}").repeat(9))
        .collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    for (width, height) in [(0, 0), (1, 1), (7, 3), (20, 8), (80, 24), (300, 100)] {
        let mut state = showing(&[("shop", &names)]);
        for keys in ["jjjjjjjjjjjjjjjjjjjjjjjjj", "o", "o", "R"] {
            press(&mut state, keys);
            let lines: Vec<_> = picture::of(&mut state, width, height, now())
                .iter()
                .map(ToString::to_string)
                .collect();
            assert!(!lines.concat().contains(['\x1b', '\u{202e}']), "{lines:?}");
            if width >= 80 {
                assert_eq!(lines.len(), height);
                assert!(
                    state.page.is_some()
                        || lines
                            .iter()
                            .any(|line| line.starts_with('>') && line.contains("24 "))
                );
            }
        }
    }
}

#[test]
fn with_nothing_to_time_there_is_no_tick() {
    assert_eq!(showing(&[]).until_tick(now()), None);
    assert_eq!(
        showing(&[("shop", &["a"])])
            .until_tick(now())
            .map(|wait| wait.as_millis()),
        Some(1000)
    );
}
