use crate::scene::*;

/// The rests that follow from what `act` does.
fn rests(mut scene: Scene, act: impl FnOnce(&mut Scene) -> &mut Scene) -> Vec<Finished> {
    scene.finished.clear();
    act(&mut scene).wait(300_000).finished.clone()
}

fn outcomes(scene: Scene, act: impl FnOnce(&mut Scene) -> &mut Scene) -> Vec<(RestKind, bool)> {
    rests(scene, act)
        .iter()
        .map(|rest| (rest.kind, rest.unseen))
        .collect()
}

#[test]
fn a_rest_has_its_reply_duration_and_only_its_own_bad_ends() {
    let rests = rests(Scene::interactive(), |scene| {
        scene
            .turn(&[shell("a"), shell("b")].map(started))
            .wait(60_000);
        let printed = Event::Task(TaskEvent::Printed {
            task: "a".into(),
            tail: "1 failed".into(),
        });
        scene
            .record(&[ended("a", Ending::Failed), printed, completed("b")])
            .wake_turn("a")
            .record(&[IDLE]);
        scene.wait(LONG).turn(&[]).record(&[IDLE])
    });
    let [first, second] = &rests[..] else {
        panic!("{rests:?}")
    };
    assert_eq!(
        (
            &*first.label,
            first.reply.as_deref(),
            first.duration_seconds
        ),
        ("shop", Some("seen"), 60)
    );
    let tasks: Vec<_> = first
        .tasks
        .iter()
        .map(|task| (task.id.as_str(), task.outcome, task.output.as_deref()))
        .collect();
    assert_eq!(
        (tasks, second.tasks.len()),
        (vec![("a", Ending::Failed, Some("1 failed"))], 0)
    );
}

#[test]
fn each_rest_that_alerts_is_unseen() {
    use RestKind::*;
    assert_eq!(
        outcomes(Scene::interactive(), |scene| scene.record(&[
            BUSY,
            TYPED,
            error("400"),
            IDLE
        ])),
        [(Failed, true)]
    );
    assert_eq!(
        outcomes(Scene::waiting_on(shell("a")), |scene| scene
            .observe(&[Event::Session(SessionEvent::Exited)])),
        [(Unfinished, true)]
    );
    assert_eq!(
        outcomes(Scene::headless(), |scene| scene
            .record(&[TYPED, reply("ok")])
            .observe(&[Event::Session(SessionEvent::Exited)])),
        [(Done, true)]
    );
    let stalls = [completed("a"), queued("a"), IDLE];
    assert_eq!(
        outcomes(Scene::waiting_on(shell("a")), |scene| scene.record(&stalls)),
        [(Stalled, true)]
    );
}

#[test]
fn what_the_person_caused_is_kept_and_never_unseen() {
    let waiting = || Scene::waiting_on(shell("a"));
    for events in [
        &[stop("a"), stop_worked("a")][..],
        &[
            Event::Person(PersonEvent::ResetRequested),
            Event::Session(SessionEvent::Exited),
        ],
        &[
            Event::Session(SessionEvent::ExitBegan),
            Event::Session(SessionEvent::Exited),
        ],
        &[killed("a")],
    ] {
        assert_eq!(
            outcomes(waiting(), |scene| scene.observe(events).record(&[IDLE])),
            [(RestKind::Stopped, false)],
            "{events:?}"
        );
    }
    assert_eq!(
        outcomes(Scene::interactive(), |scene| scene
            .record(&[BUSY, TYPED, ESC, IDLE])),
        [(RestKind::Stopped, false)]
    );
    assert_eq!(
        outcomes(waiting(), |scene| scene.observe(&[dont_wait("a")])),
        [(RestKind::Done, false)]
    );
}

#[test]
fn a_request_that_comes_after_the_work_has_finished_cuts_nothing_short() {
    let finished = || {
        let mut scene = Scene::interactive();
        scene.turn(&[]).record(&[IDLE]).wait(SHORT / 2);
        scene
    };
    let reset = [
        Event::Person(PersonEvent::ResetRequested),
        Event::Session(SessionEvent::Exited),
    ];
    assert_eq!(
        outcomes(finished(), |scene| scene.observe(&reset)),
        [(RestKind::Done, true)]
    );
    let interrupt = [Event::Person(PersonEvent::InterruptRequested)];
    assert_eq!(
        outcomes(finished(), |scene| scene.observe(&interrupt)),
        [(RestKind::Done, true)]
    );
    assert_eq!(finished().observe(&interrupt).only_alert().kind, Done);
}

#[test]
fn a_reset_cuts_short_the_work_that_a_schedule_holds() {
    let reset = [
        Event::Person(PersonEvent::ResetRequested),
        Event::Session(SessionEvent::Exited),
    ];
    assert_eq!(
        outcomes(Scene::waiting_on(cron("a")), |scene| scene
            .wait(10)
            .observe(&reset)),
        [(RestKind::Stopped, false)]
    );
}

#[test]
fn a_silent_beat_and_a_nested_agents_rest_are_kept_as_seen() {
    let mut scene = Scene::waiting_on(monitor("a"));
    scene.observe(&[dont_wait("a")]).wait(LONG);
    let beats = rests(scene, |scene| scene.wake_turn("a").record(&[BACKGROUND]));
    assert_eq!(
        beats
            .iter()
            .map(|beat| (beat.routine, beat.unseen))
            .collect::<Vec<_>>(),
        [(true, false)]
    );
    let nested = outcomes(Scene::interactive(), |scene| {
        scene
            .observe(&[Event::Session(SessionEvent::Nested)])
            .turn(&[])
            .record(&[IDLE])
    });
    assert_eq!(nested, [(RestKind::Done, false)]);
}

#[test]
fn an_agent_that_dies_with_only_a_cron_left_leaves_its_reply_unseen() {
    assert_eq!(
        outcomes(Scene::waiting_on(cron("a")), |scene| scene
            .observe(&[Event::Session(SessionEvent::Exited)])),
        [(RestKind::Done, true)]
    );
}

#[test]
fn neither_the_past_nor_a_busy_moment_with_no_turn_is_a_rest() {
    let past = |scene: &mut Scene| {
        _ = scene
            .turn(&[])
            .record(&[IDLE])
            .observe(&[Event::Session(SessionEvent::CaughtUp)])
    };
    let rests = rests(Scene::interactive(), |scene| {
        scene.record(&[BUSY, IDLE]).wait(LONG);
        past(scene);
        scene.record(&[BUSY, IDLE])
    });
    assert_eq!(rests, []);
}

#[test]
fn a_past_rest_is_taken_back_when_a_probe_finds_work_that_was_running_then() {
    for (is_found, rests) in [(false, 1), (true, 0)] {
        let mut scene = Scene::interactive();
        let began = scene.now;
        let turn = [TYPED, reply("Started."), END, IDLE];
        let found = is_found.then(|| started(shell("a")));
        for event in turn
            .into_iter()
            .chain([Event::Session(SessionEvent::CaughtUp)])
            .chain(found)
            .chain([Event::Session(SessionEvent::CaughtUp)])
        {
            scene.life.apply(
                &scene.key,
                Observation {
                    at: began,
                    source: Source::Record,
                    event,
                },
                began,
            );
        }
        assert_eq!(scene.life.advance(began).finished_earlier.len(), rests);
    }
}

#[test]
fn a_busy_moment_after_a_later_stop_of_a_leftover_is_no_second_rest() {
    let rests = rests(Scene::interactive(), |scene| {
        scene
            .turn(&[started(shell("a"))])
            .record(&[BACKGROUND])
            .wait(LONG);
        scene
            .observe(&[stop("a"), stop_worked("a")])
            .record(&[IDLE])
            .wait(2 * LONG);
        scene
            .observe(&[leftover("b"), stop("b"), stop_worked("b")])
            .wait(2 * LONG);
        scene.record(&[BUSY, IDLE])
    });
    assert_eq!(
        rests.iter().map(|rest| rest.kind).collect::<Vec<_>>(),
        [RestKind::Stopped]
    );
}
