use crate::scene::*;

fn foreign() -> Scene {
    Scene::of(|identity| identity.reach = Reach::Foreign)
}

/// Turns the scene to a new session, and returns the key of the one before.
fn open_another(scene: &mut Scene, key: &str) -> SessionKey {
    let previous = std::mem::replace(&mut scene.key, key.into());
    scene.identify(|_| ());
    previous
}

#[test]
fn history_never_alerts() {
    let caught_up = [Event::Session(SessionEvent::CaughtUp)];
    Scene::interactive()
        .turn(&[])
        .record(&[IDLE])
        .observe(&caught_up)
        .stays_silent()
        .reads("Finished");
    Scene::interactive()
        .record(&[TYPED, ASKING])
        .observe(&caught_up)
        .stays_silent()
        .reads("Needs you");
}

#[test]
fn work_that_was_under_way_at_start_up_alerts_when_it_ends() {
    let mut scene = Scene::interactive();
    scene
        .turn(&[])
        .observe(&[Event::Session(SessionEvent::CaughtUp)])
        .record(&[IDLE])
        .tells(Done, SHORT);
}

#[test]
fn a_hidden_or_nameless_session_is_not_listed_and_never_alerts() {
    for mut scene in [Scene::of(|identity| identity.hidden = true), Scene::blank()] {
        assert_eq!(
            scene
                .turn(&[])
                .record(&[IDLE])
                .stays_silent()
                .snapshot()
                .sessions,
            []
        );
    }
}

#[test]
fn clear_changes_the_id_and_keeps_the_work() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .record(&[Event::Session(SessionEvent::ConversationNamed {
            id: "fresh".into(),
            cwd: None,
        })])
        .lists(&["a"]);
    let session = scene.session();
    assert_eq!(
        (session.id().as_str(), session.cwd()),
        ("fresh", Some("/code/shop"))
    );
    assert_eq!(
        (session.key().process(), session.identity().pid),
        (Some(AGENT), Some(AGENT.pid))
    );
}

#[test]
fn sessions_are_listed_oldest_first_and_rest_apart() {
    let mut scene = Scene::waiting_on(shell("a"));
    let first = open_another(&mut scene, "0");
    assert_eq!(scene.turn(&[]).record(&[IDLE]).only_alert().key, scene.key);
    let keys: Vec<_> = scene
        .snapshot()
        .sessions
        .into_iter()
        .map(|session| session.key)
        .collect();
    assert_eq!(keys, [first, scene.key.clone()]);
    assert_eq!(scene.life.sessions().count(), 2);
}

#[test]
fn a_hand_over_moves_the_work_to_the_heir() {
    let mut scene = Scene::waiting_on(shell("a"));
    let since = scene.row("a").started_at;
    scene.record(&[
        started(shell("b")),
        started(shell("over")),
        completed("over"),
    ]);
    scene.record(&[Event::Session(SessionEvent::Titled("Deploy".into()))]);
    let giver = open_another(&mut scene, "heir");
    scene.record(&[started(shell("own")), completed("b")]);
    scene.life.hand_over(&giver, &scene.key);
    assert_eq!(scene.life.session(&giver).unwrap().tasks().count(), 0);
    scene
        .lists(&["a", "own"])
        .record(&[completed("own"), completed("a"), WOKEN, END]);
    let alert = scene.only_alert();
    assert_eq!(
        (&alert.key, alert.title.as_deref()),
        (&scene.key, Some("Deploy"))
    );
    assert!(alert.work_started_at.unwrap() <= since);
}

#[test]
fn a_hand_over_is_not_a_rest() {
    let mut scene = Scene::interactive();
    let giver = open_another(scene.turn(&[]).record(&[IDLE]), "heir");
    scene.life.hand_over(&giver, &scene.key);
    scene.stays_silent();
}

#[test]
fn a_session_out_of_reach_is_unknown_after_ten_silent_minutes() {
    let mut scene = foreign();
    scene
        .record(&[TYPED, started(shell("a"))])
        .wait(599_999)
        .reads("Working");
    let view = scene.wait(1).reads("Unknown").view();
    assert!(!view.at_rest && !view.busy && !view.turn_running && !view.resettable);
    scene
        .observe(&[dont_wait("a")])
        .reads("Unknown")
        .observe(&[Event::Session(SessionEvent::Exited)])
        .stays_silent();
    Scene::headless()
        .record(&[TYPED])
        .wait(3_600_000)
        .observe(&[dont_wait("a")])
        .reads("Working");
}

#[test]
fn a_lost_session_is_found_again_by_its_next_write() {
    for write in [THINKING, progressed("s", None, None)] {
        foreign()
            .record(&[TYPED])
            .wait(600_000)
            .reads("Unknown")
            .record(&[write])
            .reads("Working");
    }
}

#[test]
fn a_session_that_cannot_be_told_from_another_is_never_idle_until_it_writes_again() {
    let indistinct = [Event::Session(SessionEvent::Indistinct)];
    let mut scene = Scene::headless();
    scene.observe(&indistinct).reads("Unknown").stays_silent();
    assert!(!scene.snapshot().sessions[0].at_rest);
    scene.record(&[reply("Over.")]).tells(AlertKind::Done, LONG);

    scene
        .observe(&indistinct)
        .observe(&[Event::Session(SessionEvent::Exited)])
        .stays_silent();
    assert_eq!(scene.snapshot().left_unfinished, [scene.key.clone()]);
}
