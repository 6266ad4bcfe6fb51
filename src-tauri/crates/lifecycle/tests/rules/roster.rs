use crate::scene::*;

fn resumed(task: &str) -> Event {
    Event::Task(TaskEvent::Resumed(task.into()))
}

#[test]
fn a_start_and_an_end_may_arrive_in_either_order_or_twice() {
    let start = started(shell("a"));
    Scene::interactive()
        .record(&[start.clone(), start.clone()])
        .lists(&["a"]);
    Scene::interactive()
        .record(&[start.clone(), completed("a"), start.clone()])
        .lists(&[]);
    Scene::interactive()
        .record(&[completed("a"), start])
        .lists(&[]);
    for (task, live) in [(shell("a"), &[][..]), (subagent("a"), &["a"])] {
        let mut scene = Scene::interactive();
        let before = scene.now;
        scene
            .record(&[started(task)])
            .dated(before, Source::Record, &[completed("a")])
            .lists(live);
    }
}

#[test]
fn a_subagent_that_was_only_found_may_have_ended_before() {
    let found = Event::Task(TaskEvent::Found(subagent("s")));
    for (since, live) in [
        (&[][..], &[][..]),
        (&[started(subagent("s"))], &["s"]),
        (&[resumed("s")], &["s"]),
    ] {
        let mut scene = Scene::interactive();
        let before = scene.now;
        scene.record(std::slice::from_ref(&found)).lists(&["s"]);
        scene
            .record(since)
            .dated(before, Source::Record, &[completed("s")])
            .lists(live);
    }
}

#[test]
fn a_subagent_may_end_in_the_millisecond_that_it_began() {
    let mut scene = Scene::interactive();
    scene
        .dated(
            scene.now,
            Source::Record,
            &[started(subagent("s")), completed("s")],
        )
        .lists(&[]);
}

#[test]
fn detail_never_makes_a_row() {
    let detail = [
        Event::Task(TaskEvent::Described(shell("a"))),
        progressed("a", None, None),
        led("a"),
        resumed("a"),
    ];
    Scene::interactive()
        .record(&detail)
        .lists(&[])
        .reads("Idle");
}

#[test]
fn a_row_lives_exactly_as_long_as_its_leader() {
    let mut scene = Scene::waiting_on(shell("a"));
    assert!(!scene.observe(&[led("a")]).task("a").has_end_notice());
    assert!(
        scene
            .record(&[completed("a"), listed(&[])])
            .task("a")
            .has_end_notice()
    );
    scene
        .observe(&[Event::Task(TaskEvent::ProcessExited(CHILD))])
        .lists(&["a"]);
    scene
        .observe(&[Event::Task(TaskEvent::ProcessExited(LEADER))])
        .lists(&[]);
}

#[test]
fn a_probe_that_fails_is_not_an_exit() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .observe(&[probed("a", Probe::Unclear("denied".into()))])
        .lists(&["a"]);
    scene.observe(&[probed("a", Probe::Absent)]).lists(&[]);
}

#[test]
fn a_level_replaces_tasks_but_not_schedules_or_leftovers() {
    let mut scene = Scene::streamed();
    scene
        .stream(&[listed(&[shell("a"), shell("b")]), started(cron("c"))])
        .observe(&[leftover("l")]);
    let since = scene.row("b").started_at;
    scene
        .stream(&[listed(&[shell("b"), task("d", TaskKind::Other)])])
        .lists(&["b", "c", "l", "d"]);
    assert_eq!(scene.row("b").started_at, since);
}

#[test]
fn a_level_in_the_record_ends_tasks_that_have_no_leader() {
    let unclear = probed("a", Probe::Unclear(String::new()));
    Scene::waiting_on(shell("a"))
        .observe(&[unclear])
        .record(&[listed(&[])])
        .lists(&[]);
}

#[test]
fn a_level_says_nothing_of_what_came_after_it() {
    let mut scene = Scene::waiting_on(subagent("old"));
    let taken = scene.now;
    scene.record(&[completed("old"), started(shell("new"))]);
    scene
        .dated(taken, Source::Record, &[listed(&[subagent("old")])])
        .lists(&["new"]);
}

#[test]
fn a_level_revives_a_subagent_but_not_a_shell_that_is_known_to_be_over() {
    Scene::waiting_on(subagent("a"))
        .record(&[completed("a"), listed(&[subagent("a")])])
        .lists(&["a"]);
    Scene::waiting_on(shell("a"))
        .record(&[completed("a"), listed(&[shell("a")])])
        .lists(&[]);
    Scene::waiting_on(shell("a"))
        .record(&[probed("a", Probe::Absent), listed(&[shell("a")])])
        .lists(&[]);
    Scene::waiting_on(shell("a"))
        .record(&[listed(&[]), listed(&[shell("a")])])
        .lists(&["a"]);
}

#[test]
fn a_subagent_can_run_again_under_its_id() {
    let mut scene = Scene::waiting_on(subagent("s"));
    let first_end = scene.record(&[completed("s")]).now;
    scene
        .dated(first_end, Source::Record, &[resumed("s")])
        .lists(&[]);
    scene.record(&[resumed("s")]).lists(&["s"]);
    scene
        .dated(first_end, Source::Record, &[completed("s")])
        .lists(&["s"]);
    scene.record(&[completed("s")]).lists(&[]);
}

#[test]
fn a_restart_that_is_read_after_its_own_end_makes_no_row() {
    let mut scene = Scene::waiting_on(subagent("s"));
    let first_end = scene.record(&[completed("s")]).now;
    let restart = scene.wait(10).now;
    scene
        .record(&[completed("s")])
        .dated(first_end, Source::Record, &[completed("s")]);
    scene
        .dated(restart, Source::Record, &[resumed("s")])
        .lists(&[]);
}

#[test]
fn a_subagent_with_no_end_is_dropped_after_ten_seconds_of_rest() {
    for kind in [TaskKind::Subagent, TaskKind::Workflow] {
        let mut scene = Scene::waiting_on(task("s", kind));
        scene
            .stays_silent()
            .reads("1 task running")
            .record(&[started(shell("a")), BACKGROUND]);
        scene.wait(9000).record(&[progressed("s", None, None)]);
        scene.wait(9999).lists(&["s", "a"]).wait(1).lists(&["a"]);
    }
}

#[test]
fn only_an_interactive_agents_rest_rules_out_a_subagent() {
    Scene::headless()
        .turn(&[started(subagent("s"))])
        .record(&[IDLE])
        .stays_silent()
        .lists(&["s"]);
    let mut scene = Scene::streamed();
    scene
        .identify(|_| ())
        .turn(&[listed(&[subagent("s")])])
        .stream(&[IDLE])
        .stays_silent()
        .lists(&["s"]);
}

#[test]
fn a_tasks_end_does_not_hide_a_failed_turn() {
    let mut scene = Scene::interactive();
    scene
        .record(&[
            BUSY,
            TYPED,
            started(shell("a")),
            error("Overloaded"),
            BACKGROUND,
        ])
        .stays_silent();
    scene.record(&[completed("a"), IDLE]).tells(Failed, LONG);
}

#[test]
fn a_task_that_outlives_esc_is_news_only_if_it_ends_afterwards() {
    let interrupted = [BUSY, TYPED, started(shell("a")), ESC, IDLE];
    Scene::interactive()
        .record(&interrupted)
        .record(&[completed("a")])
        .tells(Done, LONG);
    let mut scene = Scene::interactive();
    let during = scene.now + ms(3);
    scene
        .record(&interrupted)
        .dated(during, Source::Record, &[completed("a")])
        .stays_silent();
}

#[test]
fn the_end_of_what_was_not_waited_for_leaves_the_alert_alone() {
    for during in [
        vec![],
        vec![Event::Task(TaskEvent::Described(shell("a")))],
        vec![started(shell("a")), completed("a")],
        vec![started(shell("a")), dont_wait("a")],
        vec![started(cron("a"))],
    ] {
        let alert = Scene::interactive()
            .turn(&during)
            .record(&[IDLE, killed("a")])
            .only_alert();
        assert_eq!(alert.kind, Done, "{during:?}");
    }
    let mut scene = Scene::interactive();
    scene
        .turn(&[started(shell("a")), dont_wait("a")])
        .record(&[IDLE, probed("a", Probe::Absent)]);
    assert_eq!(scene.only_alert().kind, Done);
}

#[test]
fn a_leftover_is_listed_and_holds_nothing() {
    let mut scene = Scene::interactive();
    let row = scene
        .observe(&[leftover("l")])
        .turn(&[])
        .record(&[IDLE])
        .tells(Done, SHORT)
        .row("l");
    assert!(row.leftover && row.orphaned && row.ignored && row.stoppable);
    scene
        .turn(&[Event::Task(TaskEvent::ProcessExited(CHILD))])
        .record(&[IDLE])
        .tells(Done, SHORT)
        .lists(&[]);
}

#[test]
fn a_long_session_forgets_only_its_oldest_ended_tasks() {
    let mut scene = Scene::waiting_on(shell("server"));
    for number in 0..1100 {
        scene.record(&[completed(&number.to_string())]);
    }
    scene
        .record(&["600", "1099"].map(|id| started(shell(id))))
        .lists(&["server"]);
    scene.record(&[started(shell("0"))]).lists(&["server", "0"]);
}

#[test]
fn an_ended_task_is_remembered_until_the_roster_is_full() {
    let mut scene = Scene::interactive();
    for number in 0..1000 {
        _ = scene.record(&[completed(&number.to_string())]);
    }
    scene.record(&[started(shell("0"))]).lists(&[]);
}

#[test]
fn a_hooks_list_leaves_a_shell_that_has_not_been_probed_to_the_process_table() {
    let mut scene = Scene::interactive();
    scene
        .record(&[started(shell("a")), started(subagent("b")), listed(&[])])
        .lists(&["a"]);
    let mut in_a_container =
        Scene::of(|identity| identity.reach = trueidle_lifecycle::Reach::Foreign);
    in_a_container
        .record(&[started(shell("a")), listed(&[])])
        .lists(&[]);
}

#[test]
fn a_shell_that_an_earlier_process_ran_and_that_has_gone_is_no_part_of_this_ones_work() {
    let mut scene = Scene::interactive();
    let long_ago = scene.now - std::time::Duration::from_secs(86_400);
    scene.dated(long_ago, Source::Record, &[started(shell("old"))]);
    let typed_at = scene.now;
    scene.turn(&[]).record(&[IDLE]);
    let alert = scene.observe(&[probed("old", Probe::Absent)]).only_alert();
    assert_eq!(alert.kind, AlertKind::Done);
    assert!(alert.work_started_at.is_some_and(|at| at >= typed_at));
}
