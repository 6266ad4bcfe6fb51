use crate::scene::*;

const EXIT: &[Event] = &[Event::Session(SessionEvent::Exited)];

/// What the alert on an exit at this moment names as unfinished.
#[track_caller]
fn lost_at_exit(scene: &mut Scene) -> String {
    let alert = scene.observe(EXIT).only_alert();
    assert_eq!(
        (alert.kind, scene.snapshot().left_unfinished),
        (Unfinished, vec![scene.key.clone()])
    );
    alert
        .text
        .unwrap()
        .replace("The agent exited with work unfinished: ", "")
}

fn headless_after(during: &[Event]) -> Scene {
    let mut scene = Scene::headless();
    scene.record(&[TYPED]).record(during).record(&[reply("ok")]);
    scene
}

#[test]
fn a_crash_names_what_it_cut_short() {
    let build = with(shell("a"), |facts| {
        facts.description = Some("the\nbuild".into())
    });
    assert_eq!(lost_at_exit(&mut Scene::waiting_on(build)), "the build.");
    assert_eq!(
        lost_at_exit(Scene::interactive().record(&[TYPED, queued("a")])),
        "its turn."
    );
    assert_eq!(
        lost_at_exit(Scene::waiting_on(subagent("s")).record(&[TYPED])),
        "its turn, s."
    );
    assert_eq!(
        lost_at_exit(Scene::waiting_on(shell("a")).record(&[queued("a")])),
        "a."
    );
    assert_eq!(
        lost_at_exit(headless_after(&[]).record(&[queued("a")])),
        "a result that it had not read."
    );
}

#[test]
fn leaving_an_interactive_agent_is_silent() {
    let mut scene = Scene::waiting_on(shell("a"));
    assert!(
        !scene
            .record(&[Event::Session(SessionEvent::ExitBegan), killed("a"), IDLE])
            .stays_silent()
            .session()
            .has_exited()
    );
    scene
        .observe(&[
            Event::Session(SessionEvent::Exited),
            Event::Session(SessionEvent::Exited),
        ])
        .stays_silent();
    assert_eq!(scene.life.sessions().count(), 0);
    Scene::interactive()
        .turn(&[])
        .record(&[IDLE, Event::Session(SessionEvent::ExitBegan)])
        .stays_silent();
}

#[test]
fn a_crash_is_not_made_orderly_afterwards() {
    Scene::waiting_on(shell("a"))
        .observe(&[
            Event::Session(SessionEvent::Exited),
            Event::Session(SessionEvent::ExitBegan),
        ])
        .tells(Unfinished, 0);
}

#[test]
fn a_headless_agent_loses_its_work_however_it_exits() {
    assert_eq!(
        lost_at_exit(
            headless_after(&[started(shell("a"))])
                .record(&[Event::Session(SessionEvent::ExitBegan)])
        ),
        "a."
    );
}

#[test]
fn only_its_own_entry_shows_that_an_agent_is_not_leaving_after_all() {
    let mut scene = Scene::waiting_on(shell("a"));
    assert_eq!(
        lost_at_exit(
            scene
                .record(&[Event::Session(SessionEvent::ExitBegan)])
                .identify(|_| ())
        ),
        "a."
    );
    let mut scene = Scene::waiting_on(shell("a"));
    let restated = Event::Session(SessionEvent::Identified(scene.session().identity().clone()));
    scene
        .record(&[Event::Session(SessionEvent::ExitBegan)])
        .stream(&[restated])
        .observe(EXIT)
        .stays_silent();
}

#[test]
fn a_run_that_exits_with_nothing_left_is_done_at_once() {
    for during in [
        vec![],
        vec![started(shell("a")), completed("a")],
        vec![started(shell("a")), dont_wait("a")],
        vec![started(shell("a")), killed("a")],
    ] {
        let mut scene = headless_after(&during);
        assert_eq!(scene.observe(EXIT).alerts(), [(Done, 0)], "{during:?}");
        assert_eq!(scene.snapshot().left_unfinished, []);
    }
}

#[test]
fn a_turn_that_has_replied_is_not_cut_short() {
    let mut scene = Scene::interactive();
    assert!(scene.turn(&[]).record(&[TYPED]).session().is_mid_turn());
    assert!(!scene.record(&[reply("ok")]).session().is_mid_turn());
}

#[test]
fn an_exit_after_the_alert_adds_nothing() {
    headless_after(&[])
        .tells(Done, LONG)
        .observe(EXIT)
        .stays_silent();
    headless_after(&[])
        .tells(Done, LONG)
        .record(&[queued("a")])
        .observe(EXIT)
        .stays_silent();
}

#[test]
fn a_pending_schedule_is_neither_done_nor_unfinished() {
    headless_after(&[started(cron("c"))])
        .observe(EXIT)
        .stays_silent();
}

#[test]
fn work_that_is_killed_on_the_way_out_is_unfinished() {
    for end in [killed("a"), probed("a", Probe::Absent)] {
        assert_eq!(
            lost_at_exit(
                headless_after(&[started(shell("a"))])
                    .record(&[end])
                    .wait(1000)
            ),
            "a."
        );
    }
}

#[test]
fn work_that_ended_for_another_reason_is_not_blamed_on_the_exit() {
    let names = |scene: &Scene| scene.session().tasks_cut_short().count();
    let running = || headless_after(&[started(shell("a"))]);
    assert_eq!(names(running().record(&[completed("a")])), 0);
    assert_eq!(names(running().record(&[stop("a"), killed("a")])), 0);
    assert_eq!(names(running().record(&[killed("a")]).wait(LONG)), 0);
    assert_eq!(
        names(
            running()
                .record(&[killed("a"), TYPED])
                .wait(11_000)
                .observe(EXIT)
        ),
        0
    );
    assert_eq!(names(headless_after(&[]).record(&[killed("never ran")])), 0);
}

#[test]
fn a_host_that_interrupts_and_hangs_up_knows_what_it_cut_short() {
    for (pause, alerts) in [(0, 0), (LONG - 1, 0), (LONG, 1)] {
        let mut scene = Scene::streamed();
        scene
            .stream(&[BUSY, TYPED, Event::Person(PersonEvent::InterruptRequested)])
            .wait(pause)
            .observe(EXIT);
        assert_eq!(scene.alerts().len(), alerts, "{pause} ms");
        assert_eq!(scene.snapshot().left_unfinished.len(), 1);
    }
}

#[test]
fn a_streams_proof_of_idle_outranks_a_wake_in_the_lagging_record() {
    Scene::streamed()
        .turn(&[])
        .stream(&[IDLE])
        .record(&[queued("a")])
        .observe(EXIT)
        .tells(Done, 0);
}

#[test]
fn only_a_process_outlives_its_agent() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .record(&[TYPED, started(subagent("s")), started(cron("c")), ASKING])
        .observe(&[led("a")]);
    assert!(!scene.tells(NeedsInput, 0).row("a").orphaned);
    let view = scene.observe(EXIT).view();
    assert!(!view.busy && !view.turn_running && view.question.is_none());
    let view = scene
        .tells(Unfinished, 0)
        .reads("Ended")
        .lists(&["a"])
        .view();
    assert!(view.at_rest && !view.busy && view.tasks[0].orphaned && view.tasks[0].stoppable);
    scene
        .record(&[started(shell("of its successor"))])
        .lists(&["a"])
        .observe(EXIT)
        .stays_silent();
    scene
        .observe(&[Event::Task(TaskEvent::ProcessExited(LEADER))])
        .life
        .advance(Time::from_millis(i64::MAX));
    assert_eq!(
        (
            scene.life.sessions().count(),
            scene.snapshot().left_unfinished.len()
        ),
        (0, 1)
    );
}

#[test]
fn a_result_is_unread_until_a_turn_follows_it() {
    let a = || started(shell("a"));
    for (during, after, unread) in [
        (vec![a()], vec![completed("a")], 1),
        (vec![a()], vec![ended("a", Ending::Failed)], 1),
        (vec![a()], vec![completed("a"), WOKEN], 0),
        (vec![a()], vec![completed("a"), WOKEN, END], 0),
        (vec![a()], vec![killed("a")], 0),
        (vec![a()], vec![stop("a"), completed("a")], 0),
        (vec![a(), dont_wait("a")], vec![completed("a")], 0),
        (vec![started(once("a"))], vec![completed("a")], 0),
        (vec![], vec![completed("a")], 0),
    ] {
        let count = headless_after(&during)
            .record(&after)
            .session()
            .unread_results()
            .count();
        assert_eq!(count, unread, "{during:?}, then {after:?}");
    }
    let mut scene = headless_after(&[a()]);
    assert_eq!(
        scene
            .dated(scene.now, Source::Record, &[completed("a")])
            .session()
            .unread_results()
            .count(),
        0
    );
}

#[test]
fn an_orderly_exit_that_is_reported_twice_stays_orderly() {
    Scene::waiting_on(shell("a"))
        .observe(&[
            Event::Session(SessionEvent::ExitBegan),
            Event::Session(SessionEvent::Exited),
            Event::Session(SessionEvent::Exited),
        ])
        .stays_silent();
}

#[test]
fn a_task_that_fails_as_its_headless_agent_leaves_was_killed_by_it() {
    let mut scene = Scene::headless();
    scene
        .turn(&[started(shell("a"))])
        .wait(10)
        .record(&[ended("a", trueidle_lifecycle::Ending::Failed)]);
    assert_eq!(
        scene
            .observe(&[
                Event::Session(SessionEvent::ExitBegan),
                Event::Session(SessionEvent::Exited)
            ])
            .only_alert()
            .kind,
        Unfinished
    );
}

#[test]
fn an_interrupt_excuses_no_death_of_an_interactive_agent_and_no_later_turn() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .observe(&[Event::Person(PersonEvent::InterruptRequested)])
        .observe(&[Event::Session(SessionEvent::Exited)])
        .tells(Unfinished, 0);
    let mut scene = Scene::streamed();
    scene
        .stream(&[
            BUSY,
            TYPED,
            Event::Person(PersonEvent::InterruptRequested),
            ESC,
            TYPED,
        ])
        .observe(EXIT)
        .tells(Unfinished, 0);
}

/// An agent's exit can look abrupt, as when it leaves a lock file behind.
#[test]
fn an_interactive_agent_that_has_recorded_ending_all_its_work_did_not_die() {
    Scene::waiting_on(shell("a"))
        .record(&[killed("a")])
        .observe(&[Event::Session(SessionEvent::Exited)])
        .stays_silent();
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .record(&[started(shell("b")), killed("a")])
        .observe(&[Event::Session(SessionEvent::Exited)])
        .tells(Unfinished, 0);
}
