use crate::scene::*;

#[test]
fn dont_wait_releases_the_session_in_silence_and_can_be_undone() {
    for task in [shell("a"), subagent("a")] {
        let mut scene = Scene::waiting_on(task);
        assert!(
            scene
                .observe(&[dont_wait("a")])
                .stays_silent()
                .reads("Idle")
                .row("a")
                .ignored
        );
        scene
            .observe(&[Event::Person(PersonEvent::IgnoreChanged {
                task: "a".into(),
                ignored: false,
            })])
            .reads("1 task running");
    }
}

#[test]
fn marking_a_task_that_holds_nothing_leaves_the_alert_alone() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .record(&[completed("a"), IDLE])
        .observe(&[dont_wait("a")])
        .tells(Done, LONG);
}

#[test]
fn an_ignored_task_explains_only_its_own_kind_of_activity() {
    Scene::interactive()
        .turn(&[started(shell("a")), dont_wait("a")])
        .stays_silent()
        .reads("Working");
    let mut scene = Scene::interactive();
    scene
        .turn(&[started(subagent("s")), dont_wait("s")])
        .tells(Done, LONG);
    assert!(scene.record(&[BACKGROUND]).view().busy);
}

#[test]
fn a_task_under_a_rule_does_not_hold_the_alert() {
    let mut scene = Scene::waiting_on(shell("a"));
    let row = scene
        .observe(&[Event::Person(PersonEvent::RuleChanged {
            task: "a".into(),
            applies: true,
        })])
        .row("a");
    assert!(row.ignored && row.ignored_by_rule);
    scene.tells(Done, SHORT);
}
