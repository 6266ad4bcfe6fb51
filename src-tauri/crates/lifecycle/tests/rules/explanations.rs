use crate::scene::*;

fn decision(scene: &Scene) -> String {
    let session = scene.life.session(&scene.key).unwrap();
    explain::explain(session, None, scene.now).decision
}

#[test]
fn an_alert_is_dated_by_when_it_fell_due_and_not_by_its_cause() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .record(&[completed("a"), queued("a"), IDLE])
        .wait(65_000);
    let decision = decision(&scene);
    assert!(
        decision.starts_with("The alert “stalled” fell due 5 s ago"),
        "{decision}"
    );
}

#[test]
fn a_nested_sessions_question_is_not_called_idleness() {
    let mut scene = Scene::interactive();
    scene.observe(&[Event::Session(SessionEvent::Nested)]);
    scene.record(&[BUSY, TYPED, ASKING]).wait(5000);
    assert_eq!(
        decision(&scene),
        "It gave no alert 5 s ago, because it works for another session, which alerts in its place."
    );
}
