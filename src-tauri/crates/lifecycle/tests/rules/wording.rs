use trueidle_view::wording::Action;

use crate::scene::*;

#[test]
fn the_summary_counts_what_is_going_on() {
    let summary = |scenes: &[&Scene]| {
        Snapshot::new(
            Time::default(),
            scenes.iter().map(|scene| scene.view()).collect(),
            vec![],
        )
        .summary()
    };
    let [idle, mut working, mut asking, mut owed] = [(); 4].map(|()| Scene::interactive());
    working
        .record(&[TYPED])
        .record(&[shell("a"), subagent("b"), cron("c")].map(started));
    asking.record(&[ASKING]);
    owed.record(&[queued("a")]);
    assert_eq!(summary(&[]), "No sessions");
    assert_eq!(summary(&[&idle]), "All idle");
    assert_eq!(summary(&[&idle, &owed]), "Waiting");
    assert_eq!(
        summary(&[&working, &asking]),
        "1 needs you · 2 running · 1 working · 1 scheduled"
    );
    assert_eq!(summary(&[&asking, &asking]), "2 need you");
}

#[test]
fn waiting_counts_neither_schedules_nor_ignored_tasks() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .record(&[monitor("b"), shell("c"), cron("d")].map(started))
        .observe(&[dont_wait("c")]);
    assert_eq!(scene.reads("2 tasks running").view().project(), "shop");
}

#[test]
fn anything_but_the_clock_is_a_change() {
    let before = Scene::interactive().snapshot();
    let differs = |change: fn(&mut Snapshot)| {
        let mut after = before.clone();
        change(&mut after);
        after.differs_from(&before)
    };
    assert!(!differs(|snapshot| snapshot.at = snapshot.at + ms(1000)));
    assert!(differs(|snapshot| snapshot.sessions.clear()));
    assert!(differs(|snapshot| snapshot
        .problems
        .push("Unreadable.".into())));
    assert!(differs(|snapshot| snapshot.notifications_paused = true));
}

#[test]
fn a_task_shows_its_age_and_a_schedule_its_countdown() {
    let row = Scene::waiting_on(shell("a")).row("a");
    let now = row.started_at + ms(67_000);
    assert_eq!(row.timing(now), "1:07");
    let mut row = Scene::waiting_on(cron("c")).row("c");
    for (due, text) in [
        (Some(now + ms(3_725_000)), "in 1:02:05"),
        (Some(now), "in 0:00"),
        (Some(now - ms(1)), "overdue"),
        (None, "scheduled"),
    ] {
        row.next_fire_at = due;
        assert_eq!(row.timing(now), text);
    }
}

#[test]
fn a_headline_names_the_project_and_the_outcome() {
    let mut alert = Scene::interactive()
        .record(&[BUSY, TYPED])
        .wait(252_000)
        .record(&[END, IDLE])
        .only_alert();
    for (kind, headline) in [
        (Done, "shop: Finished after 4 min 12 s"),
        (Failed, "shop: Failed after 4 min 12 s"),
        (Unfinished, "shop: Cut short after 4 min 12 s"),
        (Stalled, "shop: Stalled after 4 min 12 s"),
        (Runaway, "shop: Runaway"),
        (NeedsInput, "shop: Needs you"),
    ] {
        alert.kind = kind;
        assert_eq!(alert.headline(), headline);
    }
}

#[test]
fn a_project_is_the_last_part_of_its_folder() {
    let folders = [
        Some("/code/shop/"),
        Some("C:\\code\\shop"),
        Some("/"),
        Some("/a\x1b\u{2066}b"),
        None,
    ];
    assert_eq!(
        folders.map(text::project_name),
        ["shop", "shop", "/", "a b", "session"]
    );
}

#[test]
fn spans_and_sizes_grow_into_larger_units() {
    assert_eq!(
        [7, 252, 8080].map(|seconds| text::span(ms(seconds * 1000))),
        ["7 s", "4 min 12 s", "2 h 14 min"]
    );
    assert_eq!(text::clock(ms(273_600_000)), "3d 4h");
    assert_eq!(
        [0, 1023, 1024, 3 << 29, 1 << 50].map(text::size),
        ["0 B", "1023 B", "1 KiB", "1.5 GiB", "1024 TiB"]
    );
}

#[test]
fn kinds_and_ids_print_as_scripts_expect() {
    use TaskKind::*;
    let names = [Shell, Monitor, Subagent, Workflow, Schedule, Other].map(TaskKind::name);
    assert_eq!(
        names,
        [
            "shell", "monitor", "subagent", "workflow", "schedule", "other"
        ]
    );
    assert_eq!(SessionKey::from(AGENT).to_string(), "10-1");
    assert_eq!(SessionKey::from("saved-file").process(), None);
}

#[test]
fn a_state_carries_the_time_that_suits_it() {
    let after = |scene: &mut Scene, millis| scene.view().state_with_time(scene.now + ms(millis));
    let mut scene = Scene::interactive();
    assert_eq!(after(&mut scene, 0), "Idle");
    assert_eq!(
        after(scene.record(&[BUSY, TYPED]), 12_000),
        "Working · 0:12"
    );
    assert_eq!(after(scene.record(&[ASKING]), 7000), "Needs you · 0:07");
    scene.record(&[END, IDLE]).wait(LONG);
    assert_eq!(
        [0, 240_000, 7_200_000, 259_200_000].map(|millis| after(&mut scene, millis)),
        [
            "Finished just now",
            "Finished 4 min ago",
            "Finished 2 h ago",
            "Finished 3 days ago"
        ]
    );
}

#[test]
fn a_rough_time_counts_seconds_for_one_minute() {
    let row = Scene::waiting_on(shell("a")).row("a");
    let times =
        [59, 252, 8080].map(|seconds| row.rough_timing(row.started_at + ms(seconds * 1000)));
    assert_eq!(times, ["59 s", "4 min", "2 h 14 min"]);
}

#[test]
fn a_notification_has_the_session_as_its_title_and_says_bad_news_first() {
    let mut alert = Scene::interactive()
        .record(&[
            BUSY,
            TYPED,
            reply("## Summary\n\nIt builds.\n\n- One\n- Two"),
            END,
            IDLE,
        ])
        .only_alert();
    alert.title = Some("Fix checkout".into());
    assert_eq!(
        [alert.subject(), alert.body()],
        ["shop · Fix checkout", "It builds."]
    );
    assert_eq!(alert.headline(), "shop · Fix checkout: Finished");
    alert.at = alert.work_started_at.unwrap() + ms(252_000);
    assert_eq!(alert.body(), "It builds.\nFinished after 4 min 12 s");
    alert.kind = Failed;
    alert.text = Some("Overloaded.".into());
    assert_eq!(alert.body(), "Failed after 4 min 12 s\nOverloaded.");
    alert.text = None;
    assert_eq!(alert.body(), "Failed after 4 min 12 s");
}

#[test]
fn runaways_come_first_and_running_work_before_finished() {
    let named = |label: &str, scene: &Scene| SessionView {
        label: label.into(),
        key: label.into(),
        ..scene.view()
    };
    let finished = |view| SessionView {
        section: Section::Finished,
        ..view
    };
    let (idle, waiting) = (Scene::interactive(), Scene::waiting_on(shell("a")));
    let mut runaway = named("runaway", &waiting);
    runaway.tasks[0].runaway = Some("prints too much".into());
    let sessions = vec![
        named("idle", &idle),
        finished(named("finished", &idle)),
        finished(named("left a server", &waiting)),
        named("question", Scene::interactive().record(&[ASKING])),
        runaway,
    ];
    let snapshot = Snapshot::new(Time::default(), sessions, vec![]);
    assert_eq!(
        Vec::from_iter(snapshot.in_order().into_iter().map(|listed| listed.label())),
        ["runaway", "question", "left a server", "finished", "idle"]
    );
    assert_eq!(snapshot.next_to_visit().unwrap().label(), "question");
    assert_eq!(snapshot.line(), "1 runaway · 1 needs you · 2 running");
}

#[test]
fn a_rows_buttons_name_their_session_and_task() {
    let target = |task: &str| TaskRef {
        session: AGENT.into(),
        task: task.into(),
    };
    let stop_of = |scene: &Scene, id| {
        let offer = scene.row(id).offer_stop(&scene.view()).ok();
        offer.map(|offer| offer.action)
    };
    let waiting_for =
        |scene: &Scene, id| scene.row(id).offer_waiting(&scene.view()).unwrap().action;
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .record(&[subagent("b"), cron("c")].map(started))
        .observe(&[led("a")]);
    assert_eq!(stop_of(&scene, "a"), Some(Some(Action::Stop(target("a")))));
    assert_eq!(stop_of(&scene, "b"), None);
    assert_eq!(
        waiting_for(&scene, "c"),
        Some(Action::DontWait(target("c")))
    );
    scene.observe(&[stop("a"), dont_wait("c")]);
    assert_eq!(stop_of(&scene, "a"), Some(None));
    assert_eq!(
        waiting_for(&scene, "c"),
        Some(Action::WaitAgain(target("c")))
    );
}

#[test]
fn a_leftover_has_one_badge_and_only_its_own_stop() {
    let view = Scene::interactive().observe(&[leftover("a")]).view();
    let row = &view.tasks[0];
    assert_eq!(
        row.badges()
            .map(|badge| badge.to_string())
            .collect::<Vec<_>>(),
        ["left over"]
    );
    assert_eq!(row.offer_stop(&view).unwrap().full_label, "Stop “a”");
    assert_eq!(
        (
            row.offer_waiting(&view),
            row.offer_rule(&view),
            view.offer_stop_all().action
        ),
        (None, None, None)
    );
}

#[test]
fn not_waiting_is_suggested_once_all_that_is_left_has_run_for_ten_minutes() {
    let mut scene = Scene::waiting_on(shell("a"));
    let view = scene.record(&[shell("b"), cron("c")].map(started)).view();
    let due = scene.row("b").started_at + ms(600_000);
    let suggested = |now| {
        Vec::from_iter(
            view.tasks
                .iter()
                .map(|task| task.may_be_endless(&view, now)),
        )
    };
    assert_eq!(suggested(due - ms(1)), [false; 3]);
    assert_eq!(suggested(due), [true, true, false]);
}

#[test]
fn the_plugin_is_offered_once_for_a_restart_if_the_agent_has_one_that_is_not_installed() {
    let scene = Scene::waiting_on(shell("a"));
    let mut view = scene.view();
    view.tasks[0].restarted = true;
    assert_eq!(view.plugin_offer(false), None);
    view.profile.loading_the_plugin = Some("Reload it.");
    let two_sessions = Snapshot::new(scene.now, vec![view.clone(); 2], vec![]);
    assert_eq!(two_sessions.plugin_offers(false).len(), 1);
    assert_eq!(two_sessions.plugin_offers(true), []);
    assert_eq!(
        view.plugin_installed(),
        "The plugin is installed. Reload it."
    );
}

#[test]
fn a_reset_of_a_shared_process_promises_to_spare_its_other_sessions() {
    let view = Scene::of(in_a_server).record(&[started(shell("a"))]).view();
    assert!(
        view.reset_warning()
            .starts_with("This ends its turn and its 1 task. Other Agent sessions go on.")
    );
}

fn doing(id: &str, task: Option<&str>, verb: Verb, subject: &str) -> Event {
    Event::Call(CallEvent::Described {
        id: id.into(),
        task: task.map(Into::into),
        doing: Doing::new(verb, subject),
    })
}

#[test]
fn a_working_session_and_its_subagent_each_say_what_they_do() {
    let says = |scene: &Scene| markdown::join(&scene.view().activity());
    let mut scene = Scene::interactive();
    scene.record(&[
        BUSY,
        TYPED,
        started(subagent("a")),
        doing("1", Some("a"), Verb::Run, "cargo test"),
    ]);
    assert_eq!(says(&scene), "Thinking");
    assert_eq!(
        says(scene.record(&[doing("2", None, Verb::Edit, "/code/shop/src/cart.rs")])),
        "Editing src/cart.rs"
    );
    scene.record(&["1", "2"].map(|id| Event::Call(CallEvent::Closed { id: id.into() })));
    assert_eq!(says(&scene), "Thinking");
    assert_eq!(
        markdown::join(&scene.row("a").detail(&scene.view())),
        "1 tool call · running cargo test"
    );
    assert_eq!(
        says(scene.record(&[doing("3", None, Verb::Run, "never answered"), ESC, TYPED])),
        "Thinking"
    );
}

#[test]
fn a_schedule_keeps_its_last_firing_with_that_turns_reply() {
    let mut scene = Scene::waiting_on(cron("c"));
    assert_eq!(
        (scene.row("c").prompt, scene.row("c").last_firing),
        (Some("c".into()), None)
    );
    let at = scene.record(&[fired("c")]).now;
    scene
        .record(&[BUSY, WOKEN, reply("All green."), END, IDLE])
        .turn(&[]);
    assert_eq!(
        scene.row("c").last_firing,
        Some(Firing {
            at,
            reply: Some("All green.".into())
        })
    );
}
