use crate::scene::*;

fn closed(id: &str) -> Event {
    Event::Call(CallEvent::Closed { id: id.into() })
}

fn question(scene: &Scene) -> Option<String> {
    scene.view().question.expect("a question is open").text
}

#[test]
fn each_question_alerts_once_and_holds_the_session() {
    let mut scene = Scene::interactive();
    assert_eq!(
        scene
            .record(&[BUSY, TYPED, call("1", "rm -r build", false)])
            .view()
            .question,
        None
    );
    let described = Event::Call(CallEvent::Described {
        id: "1".into(),
        task: None,
        doing: Doing::new(Verb::Run, "rm -r build"),
    });
    let asked = scene.record(&[described, ASKING]).now;
    let alert = scene.only_alert();
    assert_eq!(
        (alert.kind, alert.at, alert.text.as_deref()),
        (NeedsInput, asked, Some("Needs approval to run rm."))
    );
    scene
        .record(&[queued("a")])
        .stays_silent()
        .reads("Needs approval");
    scene
        .record(&[BUSY, closed("1"), ASKING])
        .tells(NeedsInput, 0);
}

#[test]
fn a_question_outside_a_turn_holds_the_session() {
    assert!(
        Scene::interactive()
            .turn(&[])
            .record(&[ASKING])
            .tells(NeedsInput, 0)
            .view()
            .busy
    );
}

#[test]
fn a_menu_that_the_person_opened_is_no_question() {
    Scene::interactive()
        .record(&[IN_DIALOG])
        .stays_silent()
        .reads("Idle");
}

#[test]
fn with_no_reported_activity_the_call_is_the_question() {
    let mut scene = Scene::headless();
    scene
        .record(&[TYPED, call("1", "ls", false)])
        .reads("Working");
    scene
        .record(&[call("2", "Which one?", true)])
        .tells(NeedsInput, 0)
        .record(&[closed("1")]);
    scene
        .reads("Needs you")
        .record(&[closed("2")])
        .reads("Working");
}

#[test]
fn the_question_is_the_call_that_asks_or_else_the_oldest() {
    let mut scene = Scene::interactive();
    scene.record(&[
        TYPED,
        call("1", "ls", false),
        call("2", "pwd", false),
        ASKING,
    ]);
    assert_eq!(question(&scene).as_deref(), Some("ls"));
    assert_eq!(
        question(scene.record(&[call("3", "Which?", true)])).as_deref(),
        Some("Which?")
    );
    assert_eq!(question(scene.record(&[END])), None);
}

#[test]
fn two_sources_describe_one_call_in_either_order() {
    let asks = call("1", "", true);
    let says = call("1", "git push", false);
    assert_eq!(
        question(Scene::headless().record(std::slice::from_ref(&asks))),
        None
    );
    for events in [
        [asks.clone(), says.clone(), asks.clone()],
        [says.clone(), asks, says],
    ] {
        assert_eq!(
            question(Scene::headless().record(&events)).as_deref(),
            Some("git push")
        );
    }
}

#[test]
fn a_question_keeps_the_time_at_which_it_opened() {
    let mut scene = Scene::streamed();
    let asked = scene.stream(&[TYPED, ASKING]).now;
    assert_eq!(
        scene
            .stream(&[ASKING])
            .view()
            .question
            .map(|question| question.since),
        Some(asked)
    );
}
