use crate::scene::*;

fn level(schedules: &[TaskFacts]) -> Event {
    Event::Task(TaskEvent::SchedulesListed(schedules.to_vec()))
}

fn due(id: &str, due: Time) -> Event {
    Event::Task(TaskEvent::ScheduleDue {
        task: id.into(),
        due,
    })
}

fn fired_as(id: Option<&str>, prompt: Option<&str>, wakeup: Option<bool>) -> Event {
    Event::Task(TaskEvent::ScheduleFired {
        task: id.map(Into::into),
        prompt: prompt.map(Into::into),
        wakeup,
    })
}

#[test]
fn a_one_time_schedule_holds_the_session_until_its_turn_is_over() {
    let mut scene = Scene::waiting_on(once("o"));
    scene.stays_silent().reads("Scheduled");
    scene
        .record(&[BUSY, fired("o"), WOKEN])
        .lists(&[])
        .record(&[END, IDLE])
        .tells(Done, SHORT);
}

#[test]
fn a_cron_outlives_its_firing_until_it_is_deleted() {
    let mut scene = Scene::waiting_on(cron("c"));
    let next = scene.now + ms(1000);
    assert_eq!(
        scene.observe(&[due("c", next)]).row("c").next_fire_at,
        Some(next)
    );
    assert_eq!(
        scene
            .record(&[fired("c"), WOKEN, END])
            .stays_silent()
            .row("c")
            .next_fire_at,
        None
    );
    scene
        .turn(&[])
        .record(&[completed("c"), IDLE])
        .tells(Done, SHORT);
}

#[test]
fn the_beat_of_a_cron_that_is_not_waited_for_is_no_news() {
    let mut scene = Scene::waiting_on(cron("c"));
    scene
        .observe(&[dont_wait("c")])
        .stays_silent()
        .record(&[fired("c"), WOKEN, END])
        .stays_silent();
}

#[test]
fn a_cron_expires_in_silence() {
    let mut scene = Scene::interactive();
    let expiring = |id, at| {
        started(schedule(id, |schedule| {
            schedule.recurring = true;
            schedule.expires_at = Some(at);
        }))
    };
    let first = scene.now + ms(10_000);
    let second = scene.now + ms(20_000);
    scene
        .turn(&[expiring("a", first), expiring("b", second)])
        .record(&[IDLE]);
    assert_eq!(scene.life.next_deadline(), Some(first));
    scene
        .wait(10_000)
        .lists(&["b"])
        .stays_silent()
        .lists(&[])
        .reads("Idle");
}

#[test]
fn a_firing_is_matched_by_whatever_the_source_said() {
    for (firing, left) in [
        (fired_as(Some("b"), Some("a"), None), &["w", "a"][..]),
        (fired_as(Some("a"), None, Some(true)), &["a", "b"]),
        (fired_as(None, Some("b"), None), &["w", "a"]),
        (fired_as(None, Some("b"), Some(false)), &["w", "a"]),
        (fired_as(None, None, Some(false)), &["w", "b"]),
        (fired_as(None, Some("unheard of"), None), &["w", "a", "b"]),
    ] {
        let mut scene = Scene::interactive();
        scene
            .record(&[wakeup("w"), once("a"), once("b")].map(started))
            .record(&[firing])
            .lists(left);
    }
}

#[test]
fn an_unnamed_firing_is_the_soonest_schedule_that_is_nearly_due() {
    let mut scene = Scene::interactive();
    let now = scene.now;
    for (id, wait) in [("far", 120_000), ("near", 80_000), ("next", 1000)] {
        scene.record(&[started(once(id)), due(id, now + ms(wait))]);
    }
    let firing = [fired_as(None, None, None)];
    scene
        .record(&firing)
        .lists(&["far", "near"])
        .record(&firing)
        .lists(&["far"]);
    scene.record(&firing).lists(&["far"]);
}

#[test]
fn old_news_does_not_end_a_newer_schedule() {
    for event in [
        fired("w"),
        Event::Task(TaskEvent::WakeupsCancelled),
        level(&[]),
    ] {
        let mut scene = Scene::interactive();
        let before = scene.now;
        let event = [event];
        scene
            .record(&[started(wakeup("w"))])
            .dated(before, Source::Record, &event)
            .lists(&["w"]);
        scene.record(&event).lists(&[]);
    }
}

#[test]
fn a_wakeup_that_is_heard_of_after_its_cancellation_stays_cancelled() {
    let mut scene = Scene::interactive();
    let before = scene.now;
    scene.record(&[Event::Task(TaskEvent::WakeupsCancelled)]);
    scene
        .dated(
            before,
            Source::Record,
            &[started(wakeup("old")), started(cron("c"))],
        )
        .lists(&["c"]);
    scene.record(&[started(wakeup("new"))]).lists(&["c", "new"]);
}

#[test]
fn a_new_wakeup_replaces_the_pending_one() {
    let mut scene = Scene::waiting_on(wakeup("first"));
    scene.record(&[started(cron("c"))]).lists(&["first", "c"]);
    scene
        .record(&[started(wakeup("second"))])
        .lists(&["c", "second"]);
    scene
        .record(&[started(wakeup("second")), started(wakeup("first"))])
        .lists(&["c", "second"]);
    scene
        .record(&[Event::Task(TaskEvent::WakeupsCancelled)])
        .lists(&["c"]);
}

#[test]
fn a_level_replaces_schedules_but_not_tasks_or_durable_ones() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene.record(
        &[
            cron("gone"),
            cron("kept"),
            schedule("disk", |schedule| schedule.owner = ScheduleOwner::Project),
        ]
        .map(started),
    );
    scene
        .record(&[level(&[cron("kept"), cron("new")])])
        .lists(&["a", "kept", "disk", "new"]);
}

#[test]
fn a_listed_wakeup_is_the_row_that_its_call_made() {
    let mut scene = Scene::waiting_on(wakeup("call"));
    let soon = Some(scene.now + ms(1000));
    let late = Some(scene.now + ms(9000));
    for (listed_at, shown) in [(late, late), (soon, soon), (None, soon)] {
        let entry = schedule("loop", |schedule| {
            schedule.wakeup = true;
            schedule.next_at = listed_at;
        });
        assert_eq!(
            scene
                .record(&[level(&[entry])])
                .lists(&["call"])
                .row("call")
                .next_fire_at,
            shown
        );
    }
    scene
        .record(&[level(&[schedule("unmarked", |schedule| {
            schedule.prompt = Some("call".into())
        })])])
        .lists(&["call"]);
    scene
        .record(&[level(&[schedule("c", |schedule| schedule.next_at = late)])])
        .lists(&["call", "c"]);
    assert_eq!(scene.row("call").next_fire_at, soon);
    scene.record(&[level(&[wakeup("loop")])]).lists(&["call"]);
}

#[test]
fn two_crons_may_share_a_prompt() {
    let twin = schedule("b", |schedule| schedule.prompt = Some("a".into()));
    Scene::waiting_on(cron("a"))
        .record(&[level(&[cron("a"), twin])])
        .lists(&["a", "b"]);
}

#[test]
fn a_level_never_moves_a_crons_next_firing_back() {
    let mut scene = Scene::waiting_on(cron("c"));
    let soon = Some(scene.now + ms(1000));
    let late = Some(scene.now + ms(9000));
    for at in [late, soon] {
        assert_eq!(
            scene
                .record(&[level(&[schedule("c", |schedule| schedule.next_at = at)])])
                .row("c")
                .next_fire_at,
            late
        );
    }
}

#[test]
fn the_call_that_made_a_schedule_describes_it_best() {
    let mut scene = Scene::interactive();
    let launch = Some(Launch {
        called_at: scene.now,
        call_number: 0,
        answered_at: scene.now,
    });
    let labelled = |label: &str| schedule("c", |schedule| schedule.label = Some(label.into()));
    for (facts, shown) in [
        (labelled("listed"), "listed"),
        (labelled("listed again"), "listed"),
        (
            with(labelled("called"), |facts| facts.launch = launch),
            "called",
        ),
        (
            with(labelled("called again"), |facts| facts.launch = launch),
            "called",
        ),
    ] {
        assert_eq!(
            scene.record(&[started(facts)]).row("c").schedule.as_deref(),
            Some(shown)
        );
    }
}

#[test]
fn a_wakeup_that_is_carried_over_is_a_row_only_until_its_call_is_known() {
    let launch = trueidle_lifecycle::Launch {
        called_at: Time::default(),
        call_number: 1,
        answered_at: Time::default(),
    };
    let [carried, called] = [
        wakeup("carried"),
        with(wakeup("carried"), |facts| {
            facts.id = "called".into();
            facts.launch = Some(launch);
        }),
    ]
    .map(started);
    let mut scene = Scene::interactive();
    let earlier = scene.now;
    scene
        .record(std::slice::from_ref(&carried))
        .lists(&["carried"]);
    scene
        .dated(earlier, Source::Record, &[called])
        .lists(&["called"])
        .record(&[carried])
        .lists(&["called"]);
}

#[test]
fn a_carried_wakeup_is_not_taken_for_a_cancelled_one_that_was_due_in_the_same_minute() {
    let mut scene = Scene::interactive();
    let earlier = scene.now;
    let launch = Launch {
        called_at: earlier,
        call_number: 0,
        answered_at: earlier,
    };
    let called = |id: &str, prompt: &str| {
        started(with(wakeup(prompt), |facts| {
            facts.id = id.into();
            facts.launch = Some(launch);
        }))
    };
    scene.wait(5000).record(&[started(wakeup("again"))]);
    let cancelled = Event::Task(TaskEvent::WakeupsCancelled);
    scene.dated(earlier, Source::Record, &[called("first", "once")]);
    scene.dated(earlier + ms(1000), Source::Record, &[cancelled]);
    scene
        .dated(
            earlier + ms(2000),
            Source::Record,
            &[called("second", "again")],
        )
        .lists(&["second"]);
}
