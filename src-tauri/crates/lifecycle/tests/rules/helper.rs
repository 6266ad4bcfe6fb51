use crate::scene::*;

const HELPER: Process = Process { pid: 14, start: 1 };
const STARTED: Event = Event::Session(SessionEvent::HelperStarted(HELPER));

fn absent(needs_plugin: bool) -> Event {
    Event::Session(SessionEvent::HelperAbsent(NoPluginReason {
        reason: "No plugin.".into(),
        needs_plugin,
    }))
}

fn durable(id: &str, inherited: bool, recurring: bool) -> TaskFacts {
    schedule(id, |schedule| {
        schedule.owner = if inherited {
            ScheduleOwner::AnotherConversation
        } else {
            ScheduleOwner::Project
        };
        schedule.recurring = recurring;
    })
}

fn on_disk(crons: &[TaskFacts]) -> Event {
    Event::Task(TaskEvent::DurableSchedulesListed(crons.to_vec()))
}

#[test]
fn every_row_has_a_stop_for_as_long_as_the_helper_lives() {
    let mut scene = Scene::interactive();
    let limit = schedule("limit", |schedule| schedule.owner = ScheduleOwner::Agent);
    let work = [
        subagent("a"),
        monitor("b"),
        cron("c"),
        task("d", TaskKind::Other),
        limit,
    ];
    scene
        .turn(&work.map(started))
        .observe(&[probed("b", Probe::Unclear("Twins.".into())), absent(true)]);
    let rows = |scene: &Scene| {
        Vec::from_iter(
            scene
                .view()
                .tasks
                .iter()
                .map(|task| (task.stoppable, task.needs_plugin)),
        )
    };
    let without = [
        (false, true),
        (false, true),
        (false, true),
        (false, true),
        (false, false),
    ];
    assert_eq!(
        (rows(&scene), scene.row("b").why_not_stoppable.unwrap()),
        (without.into(), "Twins. No plugin.".into())
    );
    let view = scene.view();
    assert_eq!(
        view.plugin_offer(false).unwrap().offer.action,
        view.offer_plugin().action
    );

    scene.observe(&[STARTED, Event::Session(SessionEvent::HelperExited(CHILD))]);
    assert_eq!(
        rows(&scene),
        [
            (true, false),
            (true, false),
            (true, false),
            (true, false),
            (false, false)
        ]
    );
    assert_eq!(
        scene.row("c").offer_stop(&scene.view()).unwrap().label,
        "Stop"
    );
    assert_eq!(
        rows(scene.observe(&[Event::Session(SessionEvent::HelperExited(HELPER))])),
        without
    );
    assert!(!scene.observe(&[absent(false)]).row("a").needs_plugin);
}

#[test]
fn only_a_running_turn_whose_agent_can_be_asked_is_interruptible() {
    let mut scene = Scene::interactive();
    assert!(!scene.record(&[BUSY, TYPED]).view().interruptible);
    assert!(
        scene
            .observe(&[STARTED])
            .view()
            .offer_interrupt()
            .action
            .is_some()
    );
    assert!(
        !scene
            .observe(&[ESC])
            .record(&[IDLE])
            .stays_silent()
            .view()
            .interruptible
    );
    assert!(Scene::of(in_a_server).record(&[TYPED]).view().interruptible);
}

#[test]
fn late_word_of_an_interrupt_does_not_end_the_next_turn() {
    let mut scene = Scene::interactive();
    let aborted_at = scene.record(&[BUSY, TYPED]).now;
    scene
        .record(&[WOKEN])
        .dated(aborted_at, Source::Observer, &[ESC])
        .reads("Working");
    scene.record(&[reply("seen"), END, IDLE]).tells(Done, SHORT);
}

#[test]
fn a_withdrawn_wake_leaves_the_alert_of_the_turn_before_it() {
    let mut scene = Scene::waiting_on(subagent("a"));
    scene
        .record(&[TYPED])
        .observe(&[stop("a"), killed("a"), stop_worked("a")])
        .record(&[queued("a"), reply("ok"), END]);
    scene
        .record(&[
            Event::Wake(WakeEvent::Taken),
            Event::Wake(WakeEvent::Withdrawn),
            IDLE,
        ])
        .tells(Done, SHORT);
}

#[test]
fn a_stop_that_is_read_late_does_not_end_a_subagents_next_run() {
    let mut scene = Scene::waiting_on(subagent("a"));
    let stopped_at = scene.now;
    scene.record(&[killed("a"), Event::Task(TaskEvent::Resumed("a".into()))]);
    scene.dated(
        stopped_at,
        Source::Observer,
        &[stop("a"), killed("a"), stop_worked("a")],
    );
    assert_eq!(scene.row("a").state, TaskState::Running);
}

#[test]
fn a_schedule_that_the_person_deletes_goes_in_silence() {
    Scene::waiting_on(cron("a"))
        .observe(&[killed("a")])
        .stays_silent()
        .reads("Idle");
    Scene::waiting_on(wakeup("a"))
        .observe(&[Event::Task(TaskEvent::WakeupsCancelled)])
        .stays_silent()
        .reads("Idle");
    Scene::waiting_on(durable("a", false, true))
        .observe(&[on_disk(&[])])
        .stays_silent()
        .reads("Idle");
}

#[test]
fn the_list_on_disk_rules_only_durable_crons_and_can_bring_one_back() {
    let mut scene = Scene::waiting_on(cron("own"));
    scene
        .observe(&[on_disk(&[
            durable("a", false, true),
            durable("b", false, false),
        ])])
        .lists(&["own", "a", "b"]);
    assert!(scene.row("a").stoppable);
    scene
        .record(&[fired("b")])
        .observe(&[on_disk(&[])])
        .lists(&["own"]);
    scene
        .observe(&[on_disk(&[
            durable("a", true, true),
            durable("b", true, false),
        ])])
        .lists(&["own", "a"]);
    assert!(scene.row("a").inherited && scene.row("a").offer_waiting(&scene.view()).is_none());
}

#[test]
fn another_conversations_cron_holds_nothing_and_only_its_reminder_is_news() {
    let mut scene = Scene::interactive();
    scene.observe(&[on_disk(&[
        durable("beat", true, true),
        durable("reminder", true, false),
    ])]);
    scene.turn(&[]).record(&[IDLE]).tells(Done, SHORT);
    let mut fires = |id| {
        scene
            .record(&[BUSY, fired(id), WOKEN, reply("ok"), END, IDLE])
            .alerts()
    };
    assert_eq!(
        (fires("beat"), fires("reminder")),
        (vec![], vec![(Done, SHORT)])
    );
}

/// In a conversation that two processes share, nothing says whose queue a wake was taken from.
#[test]
fn a_withdrawn_wake_is_not_owed_although_its_taking_was_not_seen() {
    let mut scene = Scene::waiting_on(shell("a"));
    scene
        .observe(&[stop("a"), killed("a"), stop_worked("a")])
        .record(&[queued("a"), Event::Wake(WakeEvent::Withdrawn), IDLE]);
    scene.wait(LONG).reads("Idle").stays_silent();
}

#[test]
fn a_withdrawn_wake_is_not_owed_although_its_stop_is_read_last() {
    let mut scene = Scene::waiting_on(shell("a"));
    let asked = scene.now;
    scene
        .record(&[
            killed("a"),
            queued("a"),
            Event::Wake(WakeEvent::Withdrawn),
            IDLE,
        ])
        .dated(asked, Source::Observer, &[stop("a"), stop_worked("a")]);
    scene.wait(LONG).reads("Idle").stays_silent();
}

#[test]
fn the_news_that_waited_for_a_stopped_subagent_goes_with_it() {
    for (is_withdrawn, is_stop_read_last) in [(true, false), (true, true), (false, false)] {
        let mut scene = Scene::waiting_on(subagent("a"));
        let its_shell = with(shell("s"), |facts| facts.parent = Some("a".into()));
        scene.record(&[started(its_shell), completed("s"), queued("s")]);
        let asked = scene.now;
        let its_stop = [stop("a"), killed("a"), stop_worked("a")];
        if !is_stop_read_last {
            scene.observe(&its_stop);
        }
        if is_withdrawn {
            scene.record(&[queued("a"), Event::Wake(WakeEvent::Withdrawn)]);
        }
        scene.record(&[killed("a"), IDLE]);
        if is_stop_read_last {
            scene.dated(asked, Source::Observer, &its_stop);
        }
        scene.wait(if is_withdrawn { LONG } else { 10_000 });
        scene.reads("Idle").stays_silent();
    }
}

#[test]
fn an_agent_that_takes_requests_has_interrupt_and_a_subagents_stop_without_being_shared() {
    let mut scene = Scene::of(|identity| identity.takes_requests = true);
    let view = scene.record(&[TYPED, started(subagent("a"))]).view();
    assert!(view.interruptible && view.tasks[0].stoppable && !view.shared_host);
}
