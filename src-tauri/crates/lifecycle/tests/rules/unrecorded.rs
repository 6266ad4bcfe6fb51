//! Work that no record tells of.

use trueidle_lifecycle::{
    Activity, AlertKind, Ending, Event, Reach, Source, TaskFacts, TaskId, TaskKind,
};

use crate::scene::*;

const UNNAMED: &str = "unnamed-10-1";
const MASKED: Event = Event::Session(SessionEvent::ActivityChanged(Activity::Masked));

fn own_id() -> String {
    TaskId::of_process(LEADER).to_string()
}

fn mail(id: &str) -> TaskFacts {
    with(monitor(id), |facts| {
        facts.description = Some("New mail".into())
    })
}

/// A turn has ended beside a monitor that only the process table shows.
fn beside_a_plugins_monitor() -> Scene {
    let mut scene = Scene::interactive();
    let facts = with(mail(&own_id()), |facts| facts.started_at = Some(scene.now));
    scene
        .turn(&[])
        .record(&[BACKGROUND])
        .observe(&[Event::Task(TaskEvent::UnrecordedFound {
            facts,
            process: LEADER,
        })]);
    scene
}

#[test]
fn reported_work_that_nothing_explains_is_a_row_until_the_report_changes() {
    let mut scene = Scene::interactive();
    scene
        .turn(&[])
        .record(&[BACKGROUND])
        .wait(2900)
        .lists(&[])
        .stays_silent()
        .lists(&[UNNAMED]);
    assert_eq!(
        scene
            .row(UNNAMED)
            .offer_waiting(&scene.view())
            .unwrap()
            .label,
        "Don’t wait"
    );
    scene
        .record(&[IDLE])
        .tells(AlertKind::Done, SHORT)
        .lists(&[]);
}

#[test]
fn the_unnamed_row_can_be_released_and_later_turns_then_alert() {
    for activity in [
        BACKGROUND,
        BUSY,
        Event::Session(SessionEvent::ActivityChanged(Activity::Unknown)),
    ] {
        let mut scene = Scene::interactive();
        scene
            .turn(&[])
            .record(std::slice::from_ref(&activity))
            .wait(10_000)
            .lists(&[UNNAMED]);
        scene.observe(&[dont_wait(UNNAMED)]).stays_silent();
        assert!(scene.view().at_rest);
        scene.turn(&[]).wait(1).record(&[activity]);
        assert_eq!(scene.only_alert().kind, AlertKind::Done);
    }
}

#[test]
fn a_task_that_explains_the_report_takes_the_place_of_the_unnamed_row() {
    let mut scene = Scene::interactive();
    scene
        .turn(&[])
        .record(&[BACKGROUND])
        .wait(5000)
        .record(&[started(shell("b1"))])
        .wait(1)
        .lists(&["b1"]);
}

#[test]
fn a_process_with_no_record_holds_and_can_be_stopped_in_silence() {
    let mut scene = beside_a_plugins_monitor();
    scene.stays_silent().lists(&[&own_id()]);
    assert!(scene.row(&own_id()).stoppable);
    scene.observe(&[
        stop(&own_id()),
        Event::Task(TaskEvent::ProcessExited(LEADER)),
        stop_worked(&own_id()),
    ]);
    scene
        .record(&[ended("b1", Ending::Failed)])
        .wake_turn("b1")
        .record(&[IDLE])
        .stays_silent();
}

#[test]
fn its_wakes_are_counted_and_are_silent_once_it_is_not_waited_for() {
    let mut scene = beside_a_plugins_monitor();
    scene.observe(&[dont_wait(&own_id())]).stays_silent();
    scene
        .record(&[Event::Task(TaskEvent::Described(mail("b1")))])
        .wake_turn("b1")
        .record(&[BACKGROUND])
        .stays_silent();
    assert_eq!(scene.row(&own_id()).wakes, 1);
}

#[test]
fn a_record_that_names_it_later_makes_no_second_row_and_keeps_the_mark() {
    let mut scene = beside_a_plugins_monitor();
    scene
        .observe(&[dont_wait(&own_id())])
        .record(&[started(mail("b1"))])
        .observe(&[led("b1")]);
    assert!(scene.lists(&["b1"]).row("b1").ignored);
}

#[test]
fn a_masked_agent_rests_after_its_reply_and_not_before() {
    let mut scene = Scene::interactive();
    scene
        .turn(&[])
        .record(&[IDLE])
        .tells(AlertKind::Done, SHORT);
    scene.record(&[MASKED, TYPED, THINKING]).stays_silent();
    scene
        .record(&[reply("Over.")])
        .tells(AlertKind::Done, LONG)
        .lists(&[]);
}

#[test]
fn a_leads_prompt_that_gets_no_reply_may_have_been_left_with_escape() {
    let mut scene = Scene::interactive();
    scene.record(&[MASKED, TYPED]).wait(59_000).reads("Working");
    scene.wait(1_000).reads("Unknown").stays_silent();
    scene.record(&[THINKING]).wait(600_000).reads("Working");
    scene.record(&[reply("Over.")]).tells(AlertKind::Done, LONG);

    let mut scene = Scene::interactive();
    scene.record(&[BUSY, TYPED]).wait(600_000).reads("Working");
}

#[test]
fn so_may_a_prompt_beside_a_workflow_unless_the_plugin_would_tell_of_that() {
    for (has_a_helper, state) in [(false, "Unknown"), (true, "Working")] {
        let mut scene = Scene::waiting_on(task("w", TaskKind::Workflow));
        if has_a_helper {
            scene.observe(&[Event::Session(SessionEvent::HelperStarted(LEADER))]);
        }
        scene.record(&[BUSY, TYPED]).wait(60_000).reads(state);
    }
}

#[test]
fn a_mark_that_is_read_late_does_not_erase_a_later_rest() {
    let mut scene = Scene::waiting_on(shell("b1"));
    let marked_at = scene.now;
    scene
        .turn(&[])
        .record(&[BACKGROUND])
        .dated(marked_at, Source::Observer, &[dont_wait("b1")]);
    scene
        .observe(&[Event::Session(SessionEvent::CaughtUp)])
        .reads("Finished");
}

#[test]
fn a_session_that_nothing_reports_on_leaves_after_ten_silent_minutes() {
    let mut scene = Scene::of(|identity| identity.reach = Reach::Foreign);
    scene
        .record(&[
            Event::Session(SessionEvent::ActivityLost),
            TYPED,
            started(shell("b1")),
            reply("Started."),
        ])
        .wait(599_000)
        .lists(&["b1"]);
    assert!(scene.wait(1000).snapshot().sessions.is_empty() && scene.told.is_empty());
}

/// A late start reads the notices before it has looked at the processes.
#[test]
fn wakes_that_were_read_before_their_row_was_found_count_towards_its_rate() {
    let mut scene = Scene::interactive();
    let began = scene.now;
    let named = |id| {
        with(monitor(id), |facts| {
            facts.description = Some("Errors".into())
        })
    };
    scene.record(&[
        Event::Task(TaskEvent::Described(named("m"))),
        queued("m"),
        queued("m"),
        queued("other"),
    ]);
    let facts = with(named("found"), |facts| facts.started_at = Some(began));
    scene
        .observe(&[Event::Task(TaskEvent::UnrecordedFound {
            facts,
            process: LEADER,
        })])
        .record(&[queued("m")]);
    scene
        .dated(
            began - ms(1),
            Source::Record,
            &[Event::Wake(WakeEvent::Counted("m".into()))],
        )
        .record(&[queued("m")]);
    assert_eq!(
        (
            scene.row("found").wakes,
            scene.task("found").wakes_since(began)
        ),
        (5, 4)
    );
}
