use crate::scene::*;

fn streaming(level: &[TaskFacts]) -> Scene {
    let mut scene = Scene::streamed();
    scene.turn(&[listed(level)]).stream(&[IDLE]);
    scene
}

fn newcomer(scene: &Scene) -> Scene {
    let mut newcomer = Scene::blank();
    newcomer.now = scene.now;
    for Observation { at, source, event } in restate(scene.session(), scene.now) {
        newcomer.dated(at, source, &[event]);
    }
    newcomer
}

#[test]
fn an_idle_report_after_a_real_turn_needs_no_wait() {
    streaming(&[]).tells(Done, 0);
    Scene::wrapped().turn(&[]).stream(&[IDLE]).tells(Done, 0);
    Scene::streamed()
        .stream(&[BUSY, TYPED, END, IDLE])
        .tells(Done, 0);
    streaming(&[shell("a")])
        .stays_silent()
        .stream(&[completed("a"), BUSY, WOKEN, END, IDLE])
        .tells(Done, 0);
}

#[test]
fn an_idle_report_proves_nothing_while_a_task_runs_or_may_wake_the_model() {
    streaming(&[shell("a")])
        .stream(&[completed("a")])
        .tells(Done, LONG);
    streaming(&[shell("a")])
        .stream(&[completed("a"), IDLE])
        .tells(Done, LONG);
    streaming(&[])
        .stream(&[listed(&[shell("a")]), completed("a")])
        .tells(Done, LONG);
    streaming(&[]).stream(&[WOKEN, END]).tells(Done, LONG);
    streaming(&[]).stream(&[WOKEN, IDLE, END]).tells(Done, LONG);
    Scene::streamed()
        .turn(&[])
        .stream(&[IN_DIALOG])
        .tells(Done, LONG);
}

#[test]
fn an_idle_report_proves_nothing_if_a_task_was_stopped_in_that_turn() {
    let mut scene = streaming(&[shell("a")]);
    scene
        .turn(&[killed("a")])
        .stream(&[IDLE])
        .tells(Done, LONG)
        .turn(&[])
        .stream(&[IDLE])
        .tells(Done, 0);
    streaming(&[shell("a")])
        .turn(&[completed("a")])
        .stream(&[IDLE])
        .tells(Done, 0);
    Scene::streamed()
        .turn(&[started(cron("c")), killed("c")])
        .stream(&[IDLE])
        .tells(Done, 0);
    Scene::streamed()
        .turn(&[leftover("l"), Event::Task(TaskEvent::ProcessExited(CHILD))])
        .stream(&[IDLE])
        .tells(Done, 0);
}

#[test]
fn a_stream_that_stops_after_its_turn_is_not_busy_for_ever() {
    Scene::streamed().turn(&[]).tells(Done, LONG);
    Scene::streamed()
        .turn(&[])
        .stream(&[BUSY])
        .stays_silent()
        .reads("Working");
}

#[test]
fn a_streams_turn_ends_only_at_its_result() {
    Scene::streamed()
        .stream(&[BUSY, TYPED, reply("first block")])
        .stays_silent()
        .reads("Working");
    Scene::headless()
        .stream(&[TYPED, reply("first block")])
        .stays_silent()
        .reads("Working");
}

#[test]
fn the_alert_waits_briefly_for_a_reply_that_only_the_record_holds() {
    let turn = [BUSY, TYPED, END, IDLE];
    let mut scene = Scene::wrapped();
    scene.stream(&turn).wait(300).record(&[reply("Shipped.")]);
    assert_eq!(scene.only_alert().text.as_deref(), Some("Shipped."));

    scene
        .stream(&turn)
        .tells(Done, 400)
        .record(&[reply("Late.")])
        .record(&[reply("Later.")]);
    assert_eq!(
        scene.view().last_rest.unwrap().text.as_deref(),
        Some("Late.")
    );
}

#[test]
fn only_this_turns_closing_words_are_its_reply() {
    let mut scene = Scene::wrapped();
    let before = scene.now;
    scene
        .stream(&[BUSY, TYPED])
        .dated(before, Source::Record, &[reply("An earlier turn's.")]);
    scene.record(&[Event::Turn(TurnEvent::ModelSpoke {
        text: Some("Let me look.".into()),
        closing: false,
    })]);
    assert_eq!(scene.stream(&[END, IDLE]).only_alert().text, None);
}

#[test]
fn the_record_cannot_contradict_a_stream() {
    for event in [
        BUSY,
        TYPED,
        THINKING,
        listed(&[]),
        started(shell("new")),
        completed("a"),
        Event::Task(TaskEvent::Resumed("s".into())),
        fired("o"),
    ] {
        let mut scene = streaming(&[shell("a"), subagent("s")]);
        let view = scene.stream(&[completed("s"), started(once("o"))]).view();
        assert_eq!(
            scene.record(std::slice::from_ref(&event)).view(),
            view,
            "{event:?}"
        );
    }
    streaming(&[])
        .record(&[BUSY, Event::Wake(WakeEvent::Cancelled)])
        .tells(Done, 0);
    Scene::streamed()
        .stream(&[BUSY, TYPED])
        .record(&[END])
        .stays_silent()
        .reads("Working");
    Scene::headless()
        .stream(&[TYPED])
        .record(&[call("1", "Which?", true)])
        .reads("Working");
    streaming(&[shell("a")])
        .observe(&[probed("a", Probe::Absent)])
        .lists(&["a"]);
}

#[test]
fn the_record_supplies_what_a_stream_leaves_out() {
    let mut scene = streaming(&[shell("a")]);
    scene
        .record(&[started(monitor("a")), started(cron("c"))])
        .lists(&["a", "c"]);
    assert_eq!(
        scene.record(&[completed("c")]).lists(&["a"]).row("a").kind,
        TaskKind::Monitor
    );
    Scene::headless()
        .stream(&[TYPED, END])
        .record(&[ASKING])
        .reads("Needs you");
    Scene::headless()
        .stream(&[BUSY])
        .record(&[started(shell("a"))])
        .lists(&["a"]);
}

#[test]
fn a_streams_word_outranks_a_leader_that_is_on_its_way_out() {
    for end in [killed("a"), listed(&[])] {
        streaming(&[shell("a")])
            .observe(&[led("a")])
            .stream(&[end])
            .lists(&[]);
    }
}

#[test]
fn a_wake_in_the_record_is_owed_until_the_record_shows_its_turn() {
    for row in [WOKEN, THINKING] {
        let mut scene = streaming(&[]);
        scene
            .record(&[queued("a"), Event::Wake(WakeEvent::Taken)])
            .stream(&[BUSY, WOKEN, END, IDLE]);
        assert!(scene.view().busy);
        assert!(!scene.record(&[row]).view().busy);
    }
}

#[test]
fn the_records_late_word_on_a_wake_starts_no_new_work() {
    streaming(&[])
        .tells(Done, 0)
        .record(&[delivered("a")])
        .reads("Finished")
        .stays_silent()
        .reads("Finished");
}

#[test]
fn the_record_takes_over_from_a_lost_stream() {
    let mut scene = Scene::wrapped();
    scene
        .stream(&[BUSY, TYPED])
        .observe(&[Event::Session(SessionEvent::StreamLost)])
        .record(&[reply("ok")])
        .tells(Done, LONG);
    assert_eq!(scene.session().stream_writer(), None);
    Scene::interactive()
        .record(&[BUSY])
        .observe(&[Event::Session(SessionEvent::StreamLost)])
        .reads("Working");
}

#[test]
fn control_ends_with_the_wrapper_or_the_agent() {
    let control = |scene: &Scene| {
        (
            scene.session().stream_writer(),
            scene.session().is_controllable(),
        )
    };
    assert_eq!(control(&Scene::streamed()), (None, false));
    assert_eq!(control(&Scene::wrapped()), (Some(WRAPPER), true));
    assert_eq!(
        control(Scene::wrapped().observe(&[Event::Session(SessionEvent::ControlLost)])),
        (Some(WRAPPER), false)
    );
    assert_eq!(
        control(Scene::wrapped().observe(&[Event::Session(SessionEvent::Exited)])),
        (None, false)
    );
}

#[test]
fn a_restatement_brings_a_newcomer_up_to_date_and_changes_nothing_else() {
    let mut scene = Scene::wrapped();
    scene.stream(&[
        BUSY,
        TYPED,
        listed(&[shell("a"), subagent("s")]),
        started(cron("c")),
        dont_wait("a"),
    ]);
    let view = scene.wait(5000).view();
    assert_eq!(newcomer(&scene).view(), view);
    for observation in restate(scene.session(), scene.now) {
        scene.life.apply(&scene.key, observation, scene.now);
    }
    assert_eq!(scene.view(), view);
    let mut newcomer = newcomer(scene.observe(&[leftover("l")]));
    newcomer
        .lists(&["a", "s", "c"])
        .stream(&[listed(&[])])
        .lists(&["c"]);
}

#[test]
fn a_restatement_leaves_out_only_a_busy_report_that_a_turns_end_has_overtaken() {
    newcomer(Scene::streamed().stream(&[BUSY])).reads("Working");
    newcomer(Scene::streamed().turn(&[])).reads("Idle");
    newcomer(Scene::streamed().turn(&[ASKING])).reads("Needs you");
}
