//! A late start reads the person's Stop only after the agent's records of what followed it.

use crate::scene::*;

#[test]
fn a_stop_that_is_read_late_goes_by_whether_the_subagent_was_at_work_then() {
    for had_finished in [false, true] {
        let mut scene = nested_shell();
        scene.record(&[completed("inner")]);
        if had_finished {
            scene.record(&[completed("outer")]).wake_turn("outer");
        }
        let asked = scene.record(&[BACKGROUND]).wait(1000).now;
        scene
            .record(&runs_to_its_end("inner"))
            .record(&runs_to_its_end("outer"))
            .wake_turn("outer")
            .record(&[IDLE])
            .dated(
                asked,
                Source::Observer,
                &[stop("a"), killed("a"), stop_worked("a")],
            );
        assert_eq!(scene.alerts().is_empty(), had_finished);
    }
}

#[test]
fn a_late_start_reads_a_failed_stop_after_the_tasks_end() {
    let mut scene = Scene::waiting_on(subagent("a"));
    let asked = scene.wait(10).now;
    scene
        .wait(5000)
        .record(&[completed("a")])
        .wake_turn("a")
        .record(&[IDLE]);
    scene.dated(asked, Source::Observer, &[stop("a"), stop_failed("a")]);
    assert_eq!(scene.only_alert().kind, Done);
}

#[test]
fn a_failed_stop_is_forgotten_though_its_subagents_next_run_is_read_first() {
    let mut scene = Scene::waiting_on(subagent("a"));
    let asked = scene.wait(10).now;
    scene
        .wait(5000)
        .record(&[completed("a")])
        .record(&runs_to_its_end("a"))
        .wake_turn("a")
        .record(&[IDLE]);
    scene.dated(asked, Source::Observer, &[stop("a")]);
    scene.dated(asked + ms(3000), Source::Observer, &[stop_failed("a")]);
    assert_eq!(scene.only_alert().kind, Done);
}

#[test]
fn a_failed_stop_is_forgotten_though_a_list_without_its_task_is_read_first() {
    let mut scene = Scene::waiting_on(subagent("a"));
    let asked = scene.wait(10).now;
    scene.wait(5000);
    // A list is dated a little early.
    scene.dated(asked + ms(1000), Source::Record, &[listed(&[])]);
    scene.dated(asked, Source::Observer, &[stop("a")]);
    scene.dated(asked + ms(3000), Source::Observer, &[stop_failed("a")]);
    scene
        .record(&[completed("a")])
        .wake_turn("a")
        .record(&[IDLE]);
    assert_eq!(scene.only_alert().kind, Done);
}

#[test]
fn a_stop_that_is_read_after_its_task_has_vanished_leaves_the_alert_of_a_later_turn() {
    let mut scene = answering_a_build();
    let asked = scene.now;
    scene
        .wait(1000)
        .record(&[reply("Three tests fail."), END, IDLE])
        .observe(&[probed("server", Probe::Absent)])
        .dated(
            asked,
            Source::Observer,
            &[stop("server"), killed("server"), stop_worked("server")],
        );
    assert_eq!(scene.only_alert().kind, Done);
}

#[test]
fn a_task_that_had_been_stopped_by_the_time_of_a_prompt_is_no_part_of_its_work() {
    let mut scene = Scene::waiting_on(subagent("a"));
    let asked = scene.now;
    let prompted = scene.wait(60_000).record(&[BUSY, TYPED]).now;
    scene.record(&[reply("ok"), END, IDLE]).dated(
        asked,
        Source::Observer,
        &[stop("a"), killed("a"), stop_worked("a")],
    );
    assert_eq!(scene.only_alert().kind, Done);
    assert_eq!(scene.finished[0].work_started_at, prompted);
}

#[test]
fn the_turn_after_a_stop_is_kept_as_stopped_though_its_task_is_read_of_last() {
    let mut scene = Scene::interactive();
    let began = scene.now;
    let asked = scene.wait(5000).now;
    scene
        .record(&[ended("a", Ending::Failed)])
        .wake_turn("a")
        .record(&[IDLE])
        .dated(began, Source::Record, &[started(shell("a"))])
        .dated(asked, Source::Observer, &[stop("a"), stop_worked("a")])
        .stays_silent();
    assert_eq!(
        scene.finished[0].kind,
        trueidle_lifecycle::RestKind::Stopped
    );
}

#[test]
fn an_old_stop_of_a_task_that_no_record_names_silences_nothing() {
    let mut scene = Scene::headless();
    let asked = scene.now;
    scene.wait(60_000).record(&[TYPED, reply("ok"), END]).dated(
        asked,
        Source::Observer,
        &[stop("a"), stop_worked("a")],
    );
    assert_eq!(scene.only_alert().kind, Done);
}

#[test]
fn a_result_that_follows_an_interrupted_turn_is_news_though_the_requests_are_read_last() {
    let mut scene = Scene::headless();
    let stopped = scene.now;
    let interrupted = scene.wait(20_000).record(&[TYPED]).wait(2000).now;
    scene
        .wait(100)
        .record(&[Event::Turn(TurnEvent::Ended(Outcome::Interrupted))])
        .wait(500)
        .record(&[started(shell("b")), completed("b")])
        .dated(stopped, Source::Observer, &[stop("a"), stop_worked("a")])
        .dated(
            interrupted,
            Source::Observer,
            &[Event::Person(PersonEvent::InterruptRequested)],
        );
    assert_eq!(scene.only_alert().kind, Done);
}

#[test]
fn the_stop_of_a_leftover_that_was_never_seen_silences_nothing() {
    let leftover = "left2f3194-4bb";
    for has_a_later_result in [false, true] {
        let mut scene = Scene::headless();
        let asked = scene.record(&[TYPED, reply("ok"), END]).wait(500).now;
        if has_a_later_result {
            scene
                .wait(1000)
                .record(&[started(shell("b")), completed("b")]);
        }
        scene.dated(
            asked,
            Source::Observer,
            &[stop(leftover), stop_worked(leftover)],
        );
        assert_eq!(scene.only_alert().kind, Done);
    }
}

#[test]
fn a_stop_leaves_the_alert_of_a_later_result_that_was_read_first() {
    for ending in [vec![], vec![killed("a")]] {
        let mut scene = Scene::headless();
        scene.record(&[TYPED, started(shell("a")), started(shell("b"))]);
        let asked = scene.record(&[reply("ok"), END]).wait(500).now;
        scene
            .wait(1000)
            .record(&[completed("b")])
            .dated(asked, Source::Observer, &[stop("a")])
            .dated(asked, Source::Observer, &ending)
            .dated(asked, Source::Observer, &[stop_worked("a")]);
        assert_eq!(scene.only_alert().kind, Done);
    }
}
