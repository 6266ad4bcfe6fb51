//! What macOS and Windows need of the shared logic.

mod identity;
mod macos;
mod windows;

use serde_json::Value;
use trueidle_engine::family_of;
use trueidle_lifecycle::TaskRef;
use trueidle_tests::recording::{Playback, Recording, Step};
use trueidle_view::SessionView;

fn with_each_entry(mut recording: Recording, change: impl Fn(&mut Value)) -> Recording {
    for (_, step) in &mut recording.steps {
        if let Step::Write(_, entry) = step
            && entry.is_object()
        {
            change(entry);
        }
    }
    recording
}

fn sessions(playback: &Playback) -> &[SessionView] {
    &playback.views.last().unwrap().1
}

/// The pids that a Stop of each row would end, or why it would fail.
fn stops(playback: &Playback) -> Vec<Result<Vec<u32>, String>> {
    let session = &sessions(playback)[0];
    let targets = session.tasks.iter().map(|task| TaskRef {
        session: session.key.clone(),
        task: task.id.clone(),
    });
    let pids = |target| {
        let family =
            family_of(&playback.observer.sessions, &target).map_err(|error| error.to_string())?;
        family.require_whole().map_err(|error| error.to_string())?;
        Ok(family.members().map(|member| member.pid).collect())
    };
    targets.map(pids).collect()
}
