use crate::scene::*;

/// The person has just stopped the only task.
fn stopped() -> Scene {
    let mut scene = Scene::waiting_on(shell("a"));
    scene.observe(&[led("a"), stop("a"), stop_worked("a")]);
    scene
}

#[test]
fn a_stop_explains_the_rest_that_follows_it() {
    for how in [Ending::Stopped, Ending::Failed] {
        stopped()
            .record(&[ended("a", how)])
            .wake_turn("a")
            .record(&[IDLE])
            .stays_silent()
            .reads("Idle");
    }
}

#[test]
fn a_stop_explains_only_the_next_thirty_seconds() {
    for (took, alerts) in [(29_000, 0), (31_000, 1)] {
        let mut scene = stopped();
        scene
            .record(&[killed("a"), BUSY, WOKEN])
            .wait(took)
            .record(&[END, IDLE]);
        assert_eq!(scene.alerts().len(), alerts, "{took} ms");
    }
}

#[test]
fn a_stop_does_not_explain_a_typed_turn() {
    stopped()
        .record(&[killed("a")])
        .turn(&[])
        .record(&[IDLE])
        .tells(Done, SHORT);
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .turn(&[stop("a"), killed("a")])
        .record(&[IDLE])
        .tells(Done, SHORT);
    let mut scene = Scene::waiting_on(shell("a"));
    let at = scene.turn(&[]).now;
    scene
        .dated(at, Source::Record, &[stop("a"), killed("a"), IDLE])
        .wake_turn("a")
        .record(&[IDLE]);
    scene.tells(Done, SHORT);
}

#[test]
fn a_stop_does_not_explain_what_another_task_did_since() {
    let b = || started(shell("b"));
    for (before, after, alerts) in [
        (vec![b()], vec![completed("b")], 1),
        (vec![], vec![b(), killed("b")], 1),
        (vec![b()], vec![killed("b")], 0),
        (vec![b(), completed("b")], vec![], 0),
    ] {
        let mut scene = Scene::waiting_on(shell("a"));
        let asked = scene.wait(1).now;
        scene
            .dated(asked, Source::Record, &before)
            .dated(asked, Source::Observer, &[stop("a")]);
        scene
            .observe(&[stop_worked("a")])
            .record(&after)
            .wake_turn("a")
            .record(&[IDLE]);
        assert_eq!(scene.alerts().len(), alerts, "{before:?}, then {after:?}");
    }
}

#[test]
fn a_stop_explains_the_finished_subagents_that_it_wakes() {
    let mut scene = nested_shell();
    scene
        .record(&[completed("inner"), completed("outer")])
        .wake_turn("outer")
        .record(&[BACKGROUND]);
    scene.wait(5000).observe(&[stop("a"), stop_worked("a")]);
    scene
        .record(&runs_to_its_end("inner"))
        .record(&runs_to_its_end("outer"));
    scene.wake_turn("outer").record(&[IDLE]).stays_silent();

    scene
        .record(&[started(shell("b"))])
        .observe(&[stop("b"), stop_worked("b")]);
    scene
        .record(&runs_to_its_end("outer"))
        .wake_turn("outer")
        .record(&[IDLE])
        .tells(Done, SHORT);
}

#[test]
fn a_stop_does_not_explain_the_result_of_a_subagent_that_was_still_at_work() {
    let mut scene = nested_shell();
    scene
        .record(&[completed("inner")])
        .observe(&[stop("a"), stop_worked("a")]);
    scene
        .record(&runs_to_its_end("inner"))
        .record(&runs_to_its_end("outer"));
    scene.wake_turn("outer").record(&[IDLE]).tells(Done, SHORT);
}

#[test]
fn a_task_that_the_person_ends_in_the_agent_is_silent_unless_it_wakes_the_model() {
    for end in [killed("a"), probed("a", Probe::Absent)] {
        let end = [end, IDLE];
        Scene::waiting_on(shell("a"))
            .record(&end)
            .stays_silent()
            .reads("Idle");
        Scene::waiting_on(shell("a"))
            .record(&end)
            .wake_turn("a")
            .record(&[IDLE])
            .tells(Done, SHORT);
    }
}

#[test]
fn a_leaders_exit_and_its_notice_are_news_in_either_order() {
    let exit = Event::Task(TaskEvent::ProcessExited(LEADER));
    let notice = completed("a");
    for events in [[exit.clone(), notice.clone()], [notice, exit]] {
        Scene::waiting_on(shell("a"))
            .observe(&[led("a")])
            .record(&events)
            .record(&[IDLE])
            .tells(Done, LONG);
    }
}

#[test]
fn a_row_reads_stopping_until_its_whole_family_is_gone() {
    let mut scene = Scene::waiting_on(shell("a"));
    assert_eq!(
        scene.observe(&[led("a")]).row("a").state,
        TaskState::Running
    );
    scene
        .observe(&[stop("a"), Event::Task(TaskEvent::ProcessExited(LEADER))])
        .stream(&[stop("a")]);
    assert_eq!(scene.row("a").state, TaskState::Stopping);
    scene.observe(&[stop_worked("a")]).lists(&[]);
}

#[test]
fn a_hosts_stop_is_over_when_the_task_ends() {
    let mut scene = Scene::streamed();
    scene
        .turn(&[listed(&[shell("a")])])
        .stream(&[IDLE, stop("a"), stop("a")]);
    assert_eq!(scene.row("a").state, TaskState::Stopping);
    scene
        .stream(&[killed("a")])
        .lists(&[])
        .stream(&[BUSY, WOKEN, END, IDLE])
        .stays_silent();
}

#[test]
fn a_hosts_interrupt_explains_the_rest() {
    let mut scene = Scene::streamed();
    scene
        .stream(&[
            BUSY,
            WOKEN,
            Event::Person(PersonEvent::InterruptRequested),
            error("aborted"),
            IDLE,
        ])
        .stays_silent();
}

#[test]
fn a_failed_stop_keeps_the_row_and_can_be_retried() {
    let failed = |survivors| {
        Event::Person(PersonEvent::StopFinished {
            task: "a".into(),
            survivors,
            error: Some("denied".into()),
        })
    };
    let mut scene = Scene::waiting_on(shell("a"));
    let row = scene
        .observe(&[led("a"), stop("a"), failed(vec![])])
        .row("a");
    assert_eq!(
        (row.state, row.stop_error.as_deref()),
        (TaskState::Running, Some("denied"))
    );
    assert_eq!(scene.observe(&[stop("a")]).row("a").stop_error, None);
    scene
        .observe(&[
            failed(vec![CHILD]),
            Event::Task(TaskEvent::ProcessExited(LEADER)),
        ])
        .lists(&["a"]);
    scene
        .observe(&[Event::Task(TaskEvent::ProcessExited(CHILD))])
        .lists(&[]);
}

#[test]
fn a_stop_that_never_reports_back_lapses() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .record(&[started(shell("b"))])
        .observe(&[stop("a")])
        .wait(14_000)
        .observe(&[stop("b")]);
    assert_eq!(scene.wait(998).row("a").state, TaskState::Stopping);
    assert_eq!(scene.wait(1).row("a").state, TaskState::Running);
    assert_eq!(scene.row("b").state, TaskState::Stopping);
}

#[test]
fn a_lapsed_stop_does_not_silence_a_later_turn() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .observe(&[dont_wait("a"), stop("a")])
        .wait(14_900)
        .turn(&[])
        .record(&[BACKGROUND]);
    assert_eq!(scene.only_alert().kind, Done);
}

#[test]
fn a_stop_does_nothing_to_a_schedule_or_an_ended_task() {
    assert_eq!(
        Scene::waiting_on(cron("c"))
            .observe(&[stop("c")])
            .row("c")
            .state,
        TaskState::Running
    );
    Scene::waiting_on(shell("a"))
        .record(&[completed("a")])
        .observe(&[stop("a")])
        .lists(&[]);
}

#[test]
fn reset_is_silent() {
    Scene::waiting_on(shell("a"))
        .observe(&[
            Event::Person(PersonEvent::ResetRequested),
            Event::Session(SessionEvent::Exited),
        ])
        .stays_silent();
}

#[test]
fn a_task_that_fails_as_all_the_work_is_halted_is_no_news() {
    let fail_after = |millis| {
        let mut scene = Scene::waiting_on(shell("a"));
        scene
            .wait(10)
            .observe(&[Event::Person(PersonEvent::InterruptRequested)])
            .wait(millis);
        scene
            .record(&[ended("a", trueidle_lifecycle::Ending::Failed), IDLE])
            .alerts()
            .len()
    };
    assert_eq!([fail_after(100), fail_after(5000)], [0, 1]);
}

#[test]
fn a_server_that_cannot_be_asked_offers_neither_reset_nor_a_subagents_stop() {
    let mut scene = Scene::of(|identity| identity.shared = true);
    scene
        .record(&[started(subagent("a1")), started(shell("b1"))])
        .observe(&[led("b1")]);
    assert!(!scene.view().resettable && !scene.row("a1").stoppable && scene.row("b1").stoppable);
}

#[test]
fn a_stop_that_is_over_only_after_a_later_prompt_leaves_that_turns_alert() {
    for end in [Event::Task(TaskEvent::ProcessExited(LEADER)), killed("b1")] {
        let mut scene = Scene::waiting_on(shell("b1"));
        scene
            .observe(&[led("b1"), stop("b1")])
            .turn(&[])
            .record(&[IDLE])
            .observe(&[end, stop_worked("b1")]);
        assert_eq!(scene.only_alert().kind, Done);
    }
}

#[test]
fn a_stop_that_failed_changes_nothing() {
    let mut scene = Scene::waiting_on(subagent("a"));
    scene
        .observe(&[stop("a"), stop_failed("a")])
        .record(&[completed("a")])
        .wake_turn("a")
        .record(&[IDLE]);
    assert_eq!(scene.only_alert().kind, Done);
    assert_eq!(scene.view().setbacks, []);
}

#[test]
fn a_stop_that_lapsed_changes_nothing() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .observe(&[stop("a")])
        .wait(16_000)
        .record(&[completed("a")])
        .wake_turn("a")
        .record(&[IDLE]);
    assert_eq!(scene.only_alert().kind, Done);
}

#[test]
fn an_interrupt_or_a_reset_that_failed_changes_nothing() {
    let requests = [
        [
            Event::Person(PersonEvent::InterruptRequested),
            Event::Person(PersonEvent::InterruptFailed),
        ],
        [
            Event::Person(PersonEvent::ResetRequested),
            Event::Person(PersonEvent::ResetFailed),
        ],
    ];
    for request in requests {
        let mut scene = Scene::interactive();
        scene.turn(&[]).record(&[IDLE]).tells(Done, SHORT);
        scene
            .record(&[BUSY, WOKEN])
            .observe(&request)
            .record(&[error("overloaded"), IDLE]);
        assert_eq!(
            scene.only_alert().kind,
            trueidle_lifecycle::AlertKind::Failed,
            "{request:?}"
        );
    }
}

#[test]
fn a_stop_does_not_explain_a_turn_that_other_work_began() {
    let mut scene = answering_a_build();
    scene
        .observe(&[stop("server"), stop_worked("server")])
        .record(&[reply("Three tests fail."), END, IDLE]);
    assert_eq!(
        scene.only_alert().text.as_deref(),
        Some("Three tests fail.")
    );
}

#[test]
fn a_stop_that_is_over_only_after_that_turn_leaves_its_alert() {
    let mut scene = answering_a_build();
    scene
        .observe(&[stop("server")])
        .record(&[reply("Three tests fail."), END, BACKGROUND])
        .wait(3000);
    scene
        .observe(&[stop_worked("server")])
        .record(&[killed("server"), IDLE]);
    assert_eq!(
        scene.only_alert().text.as_deref(),
        Some("Three tests fail.")
    );
}

#[test]
fn a_stop_does_not_explain_a_turn_of_unknown_cause_that_was_running() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .record(&[BUSY, WOKEN])
        .observe(&[stop("a"), stop_worked("a")])
        .record(&[reply("Met."), END, IDLE]);
    assert_eq!(scene.only_alert().kind, Done);
}

#[test]
fn a_stop_does_not_explain_a_result_that_waited_in_the_queue() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .record(&[started(shell("b")), completed("b"), queued("b")])
        .observe(&[stop("a"), stop_worked("a")]);
    scene.record(&[
        Event::Wake(WakeEvent::Taken),
        BUSY,
        WOKEN,
        delivered("b"),
        reply("It built."),
        END,
        IDLE,
    ]);
    assert_eq!(scene.only_alert().kind, Done);
}

#[test]
fn a_stop_explains_the_turn_that_its_own_task_had_begun() {
    let mut scene = Scene::waiting_on(monitor("m"));
    scene.record(&[
        queued("m"),
        Event::Wake(WakeEvent::Taken),
        BUSY,
        WOKEN,
        delivered("m"),
    ]);
    scene
        .observe(&[stop("m"), stop_worked("m")])
        .record(&[reply("Noted."), END, IDLE])
        .stays_silent();
}

#[test]
fn a_second_stop_during_the_turn_of_the_first_is_silent() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .record(&[started(shell("b"))])
        .observe(&[stop("a"), stop_worked("a")])
        .record(&[BUSY, WOKEN]);
    scene
        .observe(&[stop("b"), stop_worked("b")])
        .record(&[reply("Noted."), END, IDLE])
        .stays_silent();
}

#[test]
fn a_stop_of_a_task_that_held_nothing_leaves_the_alert_that_was_due() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .observe(&[dont_wait("a")])
        .stays_silent()
        .turn(&[])
        .record(&[BACKGROUND]);
    scene
        .observe(&[stop("a"), stop_worked("a")])
        .wake_turn("a")
        .record(&[IDLE]);
    assert_eq!(scene.only_alert().kind, Done);

    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .observe(&[dont_wait("a")])
        .stays_silent()
        .observe(&[stop("a"), stop_worked("a")]);
    scene.wake_turn("a").record(&[IDLE]).stays_silent();
}

#[test]
fn a_task_that_is_reported_as_failed_just_after_an_interrupted_typed_turn_is_no_news() {
    for (delay, alerts) in [(100, 0), (5000, 1)] {
        let mut scene = Scene::of(in_a_server);
        scene.record(&[TYPED, started(shell("build")), THINKING]);
        scene.observe(&[Event::Person(PersonEvent::InterruptRequested)]);
        scene.record(&[ESC]).wait(delay);
        scene.record(&[ended("build", Ending::Failed)]);
        assert_eq!(scene.alerts().len(), alerts);
    }
}
