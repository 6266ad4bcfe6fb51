use crate::scene::*;

const TAKEN: Event = Event::Wake(WakeEvent::Taken);

fn dropped(task: Option<&str>) -> Event {
    Event::Wake(WakeEvent::Dropped {
        task: task.map(Into::into),
    })
}

/// A turn has just ended, and the agent reports idle.
fn after_a_turn() -> Scene {
    let mut scene = Scene::interactive();
    scene.turn(&[]).record(&[IDLE]);
    scene
}

#[test]
fn the_alert_waits_for_the_turn_that_a_task_wakes() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene.stays_silent().reads("1 task running");
    scene
        .record(&[completed("a"), queued("a"), IDLE])
        .wait(30_000)
        .reads("Finishing");
    assert!(scene.record(&[TAKEN]).reads("Working").view().busy);
    scene
        .record(&[BUSY, WOKEN, delivered("a"), reply("Built."), END, IDLE])
        .tells(Done, SHORT);
}

#[test]
fn a_task_that_ends_and_wakes_nobody_is_done_after_the_long_wait() {
    Scene::waiting_on(shell("a"))
        .record(&[completed("a"), IDLE])
        .tells(Done, LONG);
}

#[test]
fn a_task_that_ended_within_the_turn_needs_no_long_wait() {
    let mut scene = Scene::interactive();
    scene
        .turn(&[started(shell("a")), completed("a")])
        .record(&[IDLE])
        .tells(Done, SHORT);
    let at = scene.turn(&[started(shell("b"))]).now;
    scene
        .dated(at, Source::Record, &[completed("b"), IDLE])
        .tells(Done, SHORT);
}

#[test]
fn a_process_that_went_during_the_turn_may_yet_wake_the_model() {
    let mut scene = Scene::interactive();
    scene.turn(&[
        started(shell("a")),
        led("a"),
        Event::Task(TaskEvent::ProcessExited(LEADER)),
    ]);
    scene
        .record(&[IDLE])
        .tells(Done, LONG)
        .turn(&[])
        .record(&[IDLE])
        .tells(Done, SHORT);
}

#[test]
fn taking_a_wake_when_none_is_owed_holds_nothing() {
    after_a_turn().record(&[TAKEN]).tells(Done, SHORT);
}

#[test]
fn a_wake_that_is_taken_and_starts_no_turn_was_cancelled() {
    let mut scene = after_a_turn();
    scene
        .record(&[queued("a"), TAKEN])
        .wait(LONG - 1)
        .reads("Working")
        .wait(1)
        .reads("Idle")
        .stays_silent();
    after_a_turn()
        .record(&[queued("a"), TAKEN, Event::Wake(WakeEvent::Cancelled)])
        .reads("Idle")
        .stays_silent();
}

#[test]
fn a_queued_command_that_starts_no_turn_leaves_the_last_turn_its_alert() {
    const COMMAND: Event = Event::Wake(WakeEvent::Queued { task: None });
    Scene::interactive()
        .turn(&[COMMAND])
        .record(&[TAKEN, IDLE])
        .tells(Done, LONG);
    Scene::interactive()
        .turn(&[COMMAND])
        .record(&[TAKEN, Event::Wake(WakeEvent::Cancelled), IDLE])
        .tells(Done, SHORT);
    // The row that ends the turn may be written after the queue's.
    let mut scene = after_a_turn();
    scene
        .tells(Done, SHORT)
        .record(&[BUSY, TYPED, COMMAND, reply("ok"), TAKEN, END, IDLE])
        .tells(Done, LONG);
    Scene::interactive()
        .turn(&[COMMAND, COMMAND])
        .record(&[TAKEN, TAKEN, IDLE])
        .tells(Done, LONG);
    Scene::interactive()
        .record(&[BUSY, TYPED, COMMAND, error("limit"), TAKEN, IDLE])
        .tells(Failed, LONG);
    Scene::interactive()
        .record(&[BUSY, TYPED, COMMAND, ESC, TAKEN, IDLE])
        .stays_silent();
    after_a_turn()
        .tells(Done, SHORT)
        .record(&[COMMAND, TAKEN])
        .stays_silent();
}

#[test]
fn a_taken_wake_stays_owed_behind_a_dialog() {
    after_a_turn()
        .record(&[queued("a"), TAKEN, IN_DIALOG])
        .stays_silent()
        .reads("Working");
}

#[test]
fn a_wake_that_waits_a_minute_is_a_stall() {
    let mut scene = after_a_turn();
    let at = scene.record(&[queued("a")]).now;
    let alert = scene.only_alert();
    assert_eq!(
        (alert.kind, alert.cause_at, alert.at),
        (Stalled, at, at + ms(60_000))
    );
    assert!(scene.reads("Stalled").view().at_rest);
    Scene::headless()
        .record(&[TYPED, END, queued("a")])
        .tells(Stalled, 60_000);
}

#[test]
fn a_turn_a_task_or_a_dialog_explains_a_waiting_wake() {
    Scene::headless()
        .record(&[TYPED, queued("a")])
        .stays_silent();
    Scene::waiting_on(shell("b"))
        .record(&[queued("a")])
        .stays_silent();
    after_a_turn()
        .record(&[IN_DIALOG, queued("a")])
        .stays_silent();
    Scene::waiting_on(cron("c"))
        .record(&[queued("a")])
        .reads("Finishing")
        .tells(Stalled, 60_000);
}

#[test]
fn a_wake_that_a_whole_turn_passed_over_is_given_up() {
    after_a_turn()
        .record(&[queued("a")])
        .turn(&[])
        .record(&[IDLE])
        .tells(Done, 10_000);
    after_a_turn()
        .record(&[queued("a"), WOKEN, END])
        .tells(Done, 10_000);
    after_a_turn()
        .record(&[WOKEN, queued("a"), WOKEN, END])
        .tells(Done, 10_000);

    let mut scene = after_a_turn();
    let before = scene.now;
    scene
        .turn(&[])
        .record(&[IDLE])
        .dated(before, Source::Record, &[queued("a")])
        .tells(Done, 10_000);
}

#[test]
fn a_wake_queued_during_a_turn_has_not_had_its_chance() {
    Scene::interactive()
        .turn(&[queued("a"), THINKING])
        .record(&[IDLE])
        .tells(Stalled, 60_000);
    after_a_turn()
        .record(&[queued("a")])
        .turn(&[queued("b")])
        .record(&[IDLE])
        .tells(Stalled, 60_000);
}

#[test]
fn a_passed_over_wake_is_kept_while_the_agent_is_busy() {
    let mut scene = after_a_turn();
    scene
        .record(&[queued("a")])
        .turn(&[])
        .stays_silent()
        .record(&[IDLE])
        .tells(Done, 10_000);
}

#[test]
fn an_idle_session_sets_no_timer() {
    let mut scene = after_a_turn();
    scene.turn(&[]).record(&[IDLE]).wait(SHORT);
    assert_eq!(scene.life.next_deadline(), None);
}

#[test]
fn delivery_settles_one_wake_of_that_task() {
    for (events, alert) in [
        (vec![queued("a"), delivered("a")], (Done, SHORT)),
        (vec![queued("a"), delivered("b")], (Stalled, 60_000)),
        (
            vec![
                queued("a"),
                queued("b"),
                TAKEN,
                WOKEN,
                delivered("a"),
                delivered("b"),
            ],
            (Done, SHORT),
        ),
        (
            vec![queued("a"), TAKEN, WOKEN, queued("a"), delivered("a")],
            (Stalled, 60_000),
        ),
    ] {
        assert_eq!(
            Scene::interactive().turn(&events).record(&[IDLE]).alerts(),
            [alert],
            "{events:?}"
        );
    }
}

#[test]
fn a_dropped_wake_is_no_longer_owed() {
    after_a_turn()
        .record(&[queued("a"), dropped(Some("a"))])
        .tells(Done, SHORT);
    after_a_turn()
        .record(&[queued("a"), dropped(None)])
        .tells(Done, SHORT);
    after_a_turn()
        .record(&[queued("a"), dropped(Some("b"))])
        .tells(Stalled, 60_000);
    after_a_turn().record(&[dropped(None)]).tells(Done, SHORT);
}

#[test]
fn a_row_counts_each_real_wake_once() {
    let mut scene = Scene::waiting_on(monitor("m"));
    let second = scene.record(&[queued("m"), queued("m")]).now;
    scene.dated(second, Source::Record, &[queued("m")]);
    scene.record(&[queued("m")]);
    assert_eq!(
        (scene.row("m").wakes, scene.task("m").wakes_since(second)),
        (3, 2)
    );
}

#[test]
fn a_flood_of_wakes_is_bounded() {
    let mut scene = after_a_turn();
    scene
        .record(&vec![queued("m"); 2000])
        .record(&vec![delivered("m"); 1024])
        .tells(Done, SHORT);
}

#[test]
fn the_beat_of_a_monitor_that_is_not_waited_for_is_no_news() {
    let mut scene = Scene::interactive();
    scene
        .turn(&[started(monitor("m")), dont_wait("m")])
        .record(&[BACKGROUND])
        .tells(Done, SHORT);
    scene
        .wake_turn("m")
        .record(&[BACKGROUND])
        .stays_silent()
        .reads("Finished");
    scene
        .wake_turn("m")
        .turn(&[])
        .record(&[BACKGROUND])
        .tells(Done, SHORT);
    scene
        .wake_turn("other")
        .wake_turn("m")
        .record(&[BACKGROUND])
        .tells(Done, SHORT);
    scene
        .wake_turn("m")
        .wake_turn("other")
        .record(&[BACKGROUND])
        .tells(Done, SHORT);
    scene.record(&[delivered("m"), WOKEN, END]).stays_silent();
    scene.record(&[WOKEN, END]).tells(Done, SHORT);
}

#[test]
fn the_result_of_a_shell_that_is_not_waited_for_is_news() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene.observe(&[dont_wait("a")]).stays_silent();
    scene
        .record(&[completed("a")])
        .wake_turn("a")
        .record(&[IDLE])
        .tells(Done, SHORT);
}

#[test]
fn an_alert_is_not_dated_before_the_step_that_led_to_it() {
    let mut scene = after_a_turn();
    let due = scene.record(&[queued("a")]).turn(&[]).record(&[IDLE]).now + ms(10_000);
    assert_eq!(scene.only_alert().at, due);
}

#[test]
fn three_staggered_subagents_and_forty_monitor_events_make_one_alert() {
    let mut scene = Scene::interactive();
    scene.turn(&[subagent("a"), subagent("b"), subagent("c"), monitor("m")].map(started));
    for name in ["a", "b", "c"] {
        scene
            .record(&[completed(name)])
            .wake_turn(name)
            .record(&[IDLE])
            .wait(5000);
    }
    for _ in 0..40 {
        scene
            .wake_turn("m")
            .record(&[IDLE])
            .wait(5000)
            .lists(&["m"]);
    }
    scene
        .record(&[completed("m")])
        .wake_turn("m")
        .record(&[IDLE])
        .tells(Done, SHORT);
}

#[test]
fn a_beat_that_comes_just_after_dont_wait_is_silent_and_a_result_is_not() {
    let mut scene = Scene::waiting_on(monitor("m"));
    scene
        .observe(&[dont_wait("m")])
        .wake_turn("m")
        .record(&[BACKGROUND])
        .stays_silent();
    let mut scene = Scene::waiting_on(monitor("m"));
    scene
        .record(&[started(shell("a")), completed("a")])
        .observe(&[dont_wait("m")]);
    scene
        .wake_turn("a")
        .record(&[BACKGROUND])
        .tells(Done, SHORT);
}

/// The session's shell has gone, and its agent, which reports no activity, may keep the news back
/// for a minute.
fn with_news_kept_back(is_stopped: bool) -> Scene {
    let mut scene = Scene::of(|_| {});
    scene.record(&[TYPED, started(shell("a")), led("a"), reply("It runs."), END]);
    if is_stopped {
        scene.observe(&[stop("a"), stop_worked("a")]);
    }
    let by = scene.now + ms(60_000);
    scene.observe(&[
        Event::Task(TaskEvent::ProcessExited(LEADER)),
        Event::Wake(WakeEvent::Expected {
            task: "a".into(),
            by,
            is_sure: true,
        }),
    ]);
    scene
}

fn hear_of_it(scene: &mut Scene) -> &mut Scene {
    scene.record(&[completed("a"), WOKEN, delivered("a"), reply("Noted."), END])
}

#[test]
fn a_wake_that_is_kept_back_is_no_stall_and_outlasts_a_typed_turn() {
    hear_of_it(with_news_kept_back(false).wait(61_000).reads("Finishing")).tells(Done, LONG);
    let mut scene = with_news_kept_back(false);
    scene
        .wait(1000)
        .record(&[TYPED, reply("Yes."), END])
        .wait(60_000)
        .reads("Finishing");
    hear_of_it(&mut scene).tells(Done, LONG);
}

#[test]
fn a_wake_that_is_kept_back_stalls_a_minute_after_it_was_due() {
    with_news_kept_back(false)
        .wait(119_000)
        .reads("Finishing")
        .wait(1000)
        .reads("Stalled");
}

#[test]
fn the_persons_stop_is_no_news_however_late_the_model_hears_of_it_and_if_it_never_does() {
    hear_of_it(with_news_kept_back(true).wait(60_000))
        .stays_silent()
        .reads("Idle");
    with_news_kept_back(true)
        .wait(70_000)
        .reads("Idle")
        .stays_silent();
}

#[test]
fn a_wake_that_was_not_sure_to_come_is_given_up_with_no_stall() {
    let mut scene = Scene::of(|_| {});
    scene
        .record(&[TYPED, started(subagent("a")), reply("It runs."), END])
        .wait(1000);
    let at = scene.now;
    let by = scene.now + ms(5000);
    let expected = Event::Wake(WakeEvent::Expected {
        task: "a".into(),
        by,
        is_sure: false,
    });
    scene
        .dated(at, Source::Record, &[completed("a"), expected])
        .wait(14_000)
        .reads("Finishing")
        .wait(1000)
        .reads("Finished");
}

#[test]
fn a_wake_that_is_dropped_after_it_seemed_taken_shows_that_the_next_was_taken() {
    let mut scene = Scene::interactive();
    scene.record(&[
        queued("passed over"),
        Event::Wake(WakeEvent::Queued { task: None }),
        Event::Wake(WakeEvent::Taken),
        BUSY,
        TYPED,
        Event::Wake(WakeEvent::Dropped {
            task: Some("passed over".into()),
        }),
        reply("ok"),
        END,
        IDLE,
    ]);
    scene.tells(Done, SHORT);
}
