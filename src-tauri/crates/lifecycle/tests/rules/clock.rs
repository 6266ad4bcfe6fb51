use std::time::SystemTime;

use crate::scene::*;

const HOUR: u64 = 3_600_000;

fn set_back(scene: &mut Scene, millis: u64) -> &mut Scene {
    scene.now = scene.now - ms(millis);
    assert_eq!(scene.life.advance(scene.now).alerts, []);
    scene
}

#[test]
fn sleep_counts_towards_no_wait() {
    let mut scene = Scene::interactive();
    scene.turn(&[]).record(&[IDLE, queued("a")]);
    scene.now = scene.now + ms(HOUR);
    scene.life.restart_timers(scene.now);
    scene.tells(Stalled, HOUR + 60_000);
}

#[test]
fn work_still_ends_after_the_clock_is_set_back() {
    let mut scene = Scene::waiting_on(subagent("s"));
    set_back(scene.record(&[TYPED]), HOUR)
        .record(&[completed("s")])
        .lists(&[])
        .record(&[END]);
    assert!(!scene.view().turn_running);

    let mut scene = Scene::interactive();
    scene.turn(&[]).record(&[IDLE]).tells(Done, SHORT);
    set_back(&mut scene, HOUR)
        .turn(&[])
        .record(&[IDLE])
        .tells(Done, SHORT);
}

#[test]
fn a_small_step_back_restarts_no_wait() {
    for step in [1000, 5000] {
        let mut scene = Scene::interactive();
        set_back(scene.turn(&[]).record(&[IDLE]), step).tells(Done, SHORT);
    }
}

#[test]
fn times_are_written_in_utc_to_the_millisecond() {
    let time: Time = "2024-05-01T14:00:00.5+02:00".parse().unwrap();
    assert_eq!(
        (time.to_string().as_str(), time.as_millis()),
        ("2024-05-01T12:00:00.500Z", 1_714_564_800_500)
    );
    assert_eq!(
        Time::from(SystemTime::UNIX_EPOCH + ms(1_714_564_800_500)),
        time
    );
    assert!("yesterday".parse::<Time>().is_err());
}

#[test]
fn times_survive_serde() {
    use serde::Deserialize;
    use serde::de::value::{Error, StrDeserializer};

    let time = Time::deserialize(StrDeserializer::<Error>::new("1970-01-01T00:00:01.5Z"));
    assert_eq!(time, Ok(Time::from_millis(1500)));
}

#[test]
fn absurd_times_stay_printable() {
    let time = Time::from_millis(1000);
    assert_eq!(
        (time + std::time::Duration::MAX).to_string(),
        "9998-12-31T23:59:59.999Z"
    );
    assert_eq!(
        (time - std::time::Duration::MAX).to_string(),
        "1970-01-01T00:00:00.000Z"
    );
    assert_eq!(time.since(time + ms(1)), ms(0));
}

#[test]
fn a_late_start_drops_a_subagent_that_an_old_rest_rules_out_however_recent_its_probes() {
    let mut scene = Scene::interactive();
    let long_ago = scene.now;
    scene.wait(60_000).dated(
        long_ago - ms(1000),
        Source::Record,
        &[started(subagent("review"))],
    );
    scene
        .observe(&[
            probed("build", Probe::Absent),
            Event::Session(SessionEvent::CaughtUp),
        ])
        .lists(&[])
        .stays_silent();
}
