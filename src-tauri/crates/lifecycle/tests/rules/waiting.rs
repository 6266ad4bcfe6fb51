use trueidle_lifecycle::Reminders;

use crate::scene::*;

const MINUTE: u64 = 60_000;

fn reminding(mut scene: Scene) -> Scene {
    scene.life.set_reminders(Reminders {
        when_blocked: true,
        of_questions: true,
        of_replies: true,
    });
    scene
}

fn listens(task: &str) -> Event {
    Event::Task(TaskEvent::PortsFound {
        task: task.into(),
        ports: vec![8000],
    })
}

fn behind_a_server() -> Scene {
    let mut scene = reminding(Scene::waiting_on(shell("a")));
    scene.observe(&[listens("a")]);
    scene
}

fn kinds(scene: &mut Scene) -> Vec<AlertKind> {
    scene.alerts().into_iter().map(|(kind, _)| kind).collect()
}

#[test]
fn each_question_is_recalled_once_after_a_minute_whatever_else_goes_on() {
    let mut scene = reminding(Scene::interactive());
    for _ in 0..2 {
        let described = Event::Call(CallEvent::Described {
            id: "1".into(),
            task: None,
            doing: Doing::new(Verb::Run, "rm -r build"),
        });
        let asked_at = scene
            .record(&[
                BUSY,
                TYPED,
                call("1", "rm -r build", false),
                described,
                ASKING,
            ])
            .now;
        scene
            .wait(MINUTE / 2)
            .record(&[progressed("a", None, None)])
            .wait(10 * MINUTE);
        let [(asked, _), (reminder, at)] = &std::mem::take(&mut scene.told)[..] else {
            panic!("two alerts")
        };
        assert_eq!(
            (asked.kind, reminder.kind, *at),
            (NeedsInput, AlertKind::Waiting, asked_at + ms(MINUTE))
        );
        assert_eq!(
            (reminder.text.as_deref(), &*reminder.headline),
            (Some("Needs approval to run rm."), "shop: Needs you")
        );
    }
}

#[test]
fn a_question_that_is_answered_in_time_is_not_recalled() {
    let mut scene = reminding(Scene::interactive());
    assert_eq!(
        kinds(
            scene
                .record(&[BUSY, TYPED, ASKING])
                .wait(MINUTE - 2)
                .record(&[BUSY])
        ),
        [NeedsInput]
    );
}

#[test]
fn a_reply_shows_at_once_and_needs_the_person_after_two_minutes_behind_endless_work() {
    for task in [monitor("a"), cron("a")] {
        let mut scene = reminding(Scene::waiting_on(task));
        let view = scene.wait(2 * MINUTE - 5001).view();
        assert_eq!(
            (view.section, view.last_reply.as_deref()),
            (Section::Running, Some("ok"))
        );
        let alert = scene.tells(AlertKind::Waiting, 2 * MINUTE).view();
        assert_eq!((alert.section, alert.busy), (Section::NeedsYou, true));
    }
    let alert = behind_a_server().only_alert();
    assert_eq!(
        (alert.text.as_deref(), alert.held_by),
        (Some("ok"), vec!["a".into()])
    );
}

#[test]
fn with_reminders_off_it_needs_the_person_and_nothing_alerts() {
    assert_eq!(
        Scene::waiting_on(monitor("a"))
            .stays_silent()
            .view()
            .section,
        Section::NeedsYou
    );
    Scene::interactive()
        .record(&[BUSY, TYPED, ASKING])
        .tells(NeedsInput, 0);
}

#[test]
fn any_work_that_may_end_keeps_it_running_until_that_listens_or_is_not_waited_for() {
    for task in [shell("b"), subagent("b"), once("b"), wakeup("b")] {
        let mut scene = behind_a_server();
        scene.record(&[started(task), BUSY]);
        assert_eq!(scene.stays_silent().view().section, Section::Running);
        assert_eq!(
            kinds(scene.observe(&[dont_wait("b")]).record(&[BACKGROUND])),
            [AlertKind::Waiting]
        );
    }
    let mut late = reminding(Scene::waiting_on(shell("a")));
    assert_eq!(
        kinds(late.stays_silent().observe(&[listens("a")])),
        [AlertKind::Waiting]
    );
}

#[test]
fn wakes_put_the_reminder_off_and_only_a_prompt_earns_another() {
    let mut scene = reminding(Scene::waiting_on(monitor("a")));
    for _ in 0..5 {
        scene.wait(MINUTE).wake_turn("a").record(&[BACKGROUND]);
    }
    scene.tells(AlertKind::Waiting, 2 * MINUTE);
    scene.wake_turn("a").record(&[BACKGROUND]).stays_silent();
    scene
        .turn(&[])
        .record(&[BACKGROUND])
        .tells(AlertKind::Waiting, 2 * MINUTE);
}

#[test]
fn nothing_is_recalled_that_the_person_interrupted_has_seen_or_left_before_we_started() {
    behind_a_server()
        .record(&[BUSY, TYPED, ESC, BACKGROUND])
        .stays_silent();
    assert_eq!(
        behind_a_server()
            .observe(&[Event::Person(PersonEvent::Attended)])
            .stays_silent()
            .view()
            .section,
        Section::Running
    );
    let mut late = behind_a_server();
    late.now = late.now + ms(3 * MINUTE);
    assert_eq!(
        late.observe(&[Event::Session(SessionEvent::CaughtUp)])
            .stays_silent()
            .view()
            .section,
        Section::NeedsYou
    );
}

#[test]
fn once_it_is_seen_a_crons_routine_does_not_bring_it_back_and_other_news_does() {
    let mut scene = Scene::waiting_on(cron("c"));
    scene
        .observe(&[Event::Person(PersonEvent::Attended)])
        .record(&[BUSY, fired("c"), WOKEN, reply("Fine."), END, IDLE]);
    assert_eq!(scene.stays_silent().view().section, Section::Running);
    assert_eq!(
        scene
            .wake_turn("b")
            .record(&[IDLE])
            .stays_silent()
            .view()
            .section,
        Section::NeedsYou
    );
}

#[test]
fn questions_come_first_then_replies_and_the_longest_wait_of_each() {
    let asking = |after| Scene::interactive().wait(after).record(&[ASKING]).view();
    let replied = Scene::waiting_on(monitor("a")).stays_silent().view();
    let idle = Scene::interactive().view();
    let running = Scene::waiting_on(shell("a")).view();
    let views = [
        idle,
        running,
        replied,
        asking(20 * MINUTE),
        asking(10 * MINUTE),
    ]
    .into_iter()
    .enumerate();
    let views = views
        .map(|(number, view)| SessionView {
            label: number.to_string(),
            ..view
        })
        .collect();
    let snapshot = Snapshot::new(Time::default(), views, Vec::new());
    assert_eq!(
        snapshot
            .in_order()
            .iter()
            .map(|listed| listed.label())
            .collect::<String>(),
        "43210"
    );
    assert_eq!(snapshot.next_to_visit().unwrap().label(), "4");
}

#[test]
fn a_session_with_a_task_that_is_not_waited_for_is_not_folded_away() {
    let view = Scene::waiting_on(shell("a"))
        .observe(&[dont_wait("a")])
        .stays_silent()
        .view();
    assert_eq!(
        (view.state, view.section),
        (SessionState::Idle, Section::Running)
    );
}

fn by_default(mut scene: Scene) -> Scene {
    scene.life.set_reminders(Reminders {
        when_blocked: true,
        ..Reminders::default()
    });
    scene
}

fn runs(caller: Option<&str>) -> Event {
    Event::Call(CallEvent::Described {
        id: caller.unwrap_or("own").into(),
        task: caller.map(Into::into),
        doing: Doing::new(Verb::Run, "terraform apply"),
    })
}

#[test]
fn by_default_a_blocked_session_says_so_once_and_a_reply_behind_a_monitor_does_not() {
    let mut scene = by_default(Scene::waiting_on(monitor("a")));
    scene
        .stays_silent()
        .record(&[BUSY, TYPED, runs(None), ASKING]);
    assert_eq!(
        scene.alerts(),
        [(NeedsInput, 0), (AlertKind::Waiting, MINUTE)]
    );
    scene.stays_silent();
}

#[test]
fn a_session_is_not_blocked_until_its_subagent_has_finished() {
    let mut scene = by_default(Scene::waiting_on(subagent("a")));
    scene
        .record(&[BUSY, TYPED, runs(Some("a")), runs(None), ASKING])
        .tells(NeedsInput, 0)
        .record(&[completed("a")])
        .tells(AlertKind::Waiting, 0);
}

#[test]
fn a_subagent_that_asks_is_not_at_work_and_one_beside_it_is() {
    for call in [vec![], vec![runs(Some("a"))]] {
        let mut scene = by_default(Scene::waiting_on(subagent("a")));
        scene
            .record(&[started(subagent("b"))])
            .record(&call)
            .record(&[ASKING])
            .tells(NeedsInput, 0)
            .record(&[completed("b")])
            .tells(AlertKind::Waiting, 0);
    }
}

#[test]
fn a_guess_is_worded_as_one() {
    let mut scene = Scene::headless();
    let guess = Event::Call(CallEvent::QuestionGuessed {
        id: "1".into(),
        about: Doing::new(Verb::Run, "rm -r build"),
    });
    scene
        .record(&[TYPED])
        .observe(&[guess])
        .reads("May be waiting for you");
    assert_eq!(
        scene.only_alert().text.as_deref(),
        Some("May need approval to run rm.")
    );
}

fn is_quiet(task: &str) -> Event {
    Event::Task(TaskEvent::QuietChanged {
        task: task.into(),
        is_quiet: true,
    })
}

#[test]
fn a_quiet_task_looks_endless_only_beside_a_server_or_after_a_question() {
    let mut alone = reminding(Scene::waiting_on(shell("b")));
    alone.observe(&[is_quiet("b")]).stays_silent();
    alone.record(&[BUSY, TYPED, reply("Shall I push it?"), END, BACKGROUND]);
    assert_eq!(kinds(&mut alone), [AlertKind::Waiting]);

    let mut beside = behind_a_server();
    beside.record(&[started(shell("b"))]).stays_silent();
    assert_eq!(
        kinds(beside.observe(&[is_quiet("b")])),
        [AlertKind::Waiting]
    );
}

#[test]
fn after_a_question_wakes_do_not_put_the_reminder_off() {
    let mut scene = reminding(Scene::waiting_on(monitor("a")));
    let asked_at = scene
        .record(&[BUSY, TYPED, reply("Shall I push it?"), END])
        .now;
    for _ in 0..5 {
        scene.record(&[BACKGROUND]).wait(50_000).wake_turn("a");
    }
    let view = scene.record(&[BACKGROUND]).wait(1).view();
    assert_eq!(
        (view.section, view.waiting_since),
        (Section::NeedsYou, Some(asked_at))
    );
    let [(reminder, at)] = &scene.told[..] else {
        panic!("{:?}", scene.told)
    };
    assert_eq!(
        (reminder.text.as_deref(), *at),
        (Some("Shall I push it?"), asked_at + ms(2 * MINUTE))
    );
}
