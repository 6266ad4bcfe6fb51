use crate::scene::*;

#[test]
fn the_summary_counts_what_is_going_on() {
    let summary = |scenes: &[&Scene]| {
        Snapshot::new(Time::default(), scenes.iter().map(|scene| scene.view()).collect(), vec![]).summary()
    };
    let [idle, mut working, mut asking, mut owed] = [(); 4].map(|()| Scene::interactive());
    working.record(&[TYPED]).record(&[shell("a"), subagent("b"), cron("c")].map(started));
    asking.record(&[ASKING]);
    owed.record(&[queued("a")]);
    assert_eq!(summary(&[]), "No sessions");
    assert_eq!(summary(&[&idle]), "All idle");
    assert_eq!(summary(&[&idle, &owed]), "Waiting");
    assert_eq!(summary(&[&working, &asking]), "2 running · 1 working · 1 scheduled · 1 needs you");
    assert_eq!(summary(&[&asking, &asking]), "2 need you");
}

#[test]
fn waiting_counts_neither_schedules_nor_ignored_tasks() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene.record(&[monitor("b"), shell("c"), cron("d")].map(started)).observe(&[dont_wait("c")]);
    assert_eq!(scene.reads("Waiting on 2").view().project(), "shop");
}

#[test]
fn anything_but_the_clock_is_a_change() {
    let before = Scene::interactive().snapshot();
    let differs = |change: fn(&mut Snapshot)| {
        let mut after = before.clone();
        change(&mut after);
        after.differs_from(&before)
    };
    assert!(!differs(|it| it.at = it.at + ms(1000)));
    assert!(differs(|it| it.sessions.clear()));
    assert!(differs(|it| it.problems.push("Unreadable.".into())));
    assert!(differs(|it| it.notifications_paused = true));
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
    let mut alert =
        Scene::interactive().record(&[BUSY, TYPED]).wait(252_000).record(&[END, IDLE]).only_alert();
    for (kind, headline) in [
        (Done, "shop: done after 4 min 12 s"),
        (Failed, "shop: failed after 4 min 12 s"),
        (Unfinished, "shop: ended unfinished after 4 min 12 s"),
        (Stalled, "shop: stalled after 4 min 12 s"),
        (Runaway, "shop: a task has run away"),
        (NeedsInput, "shop: needs you"),
    ] {
        alert.kind = kind;
        assert_eq!(alert.headline(), headline);
    }
}

#[test]
fn a_project_is_the_last_part_of_its_folder() {
    let folders = [Some("/code/shop/"), Some("C:\\code\\shop"), Some("/"), Some("/a\x1b\u{2066}b"), None];
    assert_eq!(folders.map(text::project_name), ["shop", "shop", "/", "a b", "session"]);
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
    assert_eq!(names, ["shell", "monitor", "subagent", "workflow", "schedule", "other"]);
    assert_eq!(SessionKey::from(AGENT).to_string(), "10-1");
    assert_eq!(SessionKey::from("saved-file").process(), None);
}
