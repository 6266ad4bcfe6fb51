//! Reading a file a piece at a time changes no verdict.

use serde_json::json;
use trueidle_tests::recording::{Playback, Recording};

#[test]
fn every_recording_alerts_and_ends_the_same_when_read_in_scraps() {
    let recordings = Recording::all("")
        .into_iter()
        .map(Recording::without_stream);
    for recording in recordings.chain(Recording::all_of_codex()) {
        let whole = Playback::of(&recording);
        let mut scraps = Playback::new(&recording);
        scraps.observer.set_read_budget(150);
        for (at_ms, step) in &recording.steps {
            scraps.play(*at_ms, step);
        }
        scraps.run_until(recording.end_ms + 120_000);
        assert_eq!(
            json!(scraps.alerts),
            json!(whole.alerts),
            "{}",
            recording.name
        );
        assert_eq!(
            scraps.views.last(),
            whole.views.last(),
            "{}",
            recording.name
        );
    }
}
