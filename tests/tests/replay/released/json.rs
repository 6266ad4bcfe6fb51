//! Each released JSON field keeps its type, and is null only where it could be.

use serde_json::json;
use trueidle_lifecycle::{AlertKind, Ending, RestKind, SessionState, TaskKind, Verb};
use trueidle_tests::json_pin::JsonPin;
use trueidle_tests::recording::{Playback, Recording};
use trueidle_view::{MachineState, Section, TaskState};

#[test]
fn every_session_and_alert_of_the_recordings_has_the_released_fields() {
    let mut pin = JsonPin::default();
    let others = trueidle_tests::recording::OTHER_AGENTS
        .into_iter()
        .flat_map(Recording::all_in);
    for recording in Recording::all("interactive")
        .into_iter()
        .chain(Recording::all_of_codex())
        .chain(others)
    {
        let playback = Playback::of(&recording);
        for session in playback.views.iter().flat_map(|(_, sessions)| sessions) {
            pin.check("session", &json!(session));
        }
        for (_, alert) in &playback.alerts {
            pin.check("alert", &json!(alert));
        }
    }
    for kind in [
        "task",
        "question",
        "setback",
        "last_rest",
        "firing",
        "doing",
        "alert",
    ] {
        assert!(pin.has_met(kind), "{kind}");
    }
}

#[test]
#[should_panic(expected = "waybar.class must be string")]
fn a_null_in_another_field_is_a_fault() {
    JsonPin::default().check("waybar", &json!({"text": "", "tooltip": "", "class": null}));
}

#[test]
fn every_value_keeps_its_spelling() {
    use AlertKind::{Done, Runaway, Stalled, Unfinished};
    use SessionState::{Background, Ended, Idle, Scheduled, Unknown, Working};
    use TaskKind::{Monitor, Other, Schedule, Shell, Subagent, Workflow};

    let agents: Vec<_> = trueidle_agents::specs()
        .map(|spec| json!(spec.id))
        .collect();
    for released in ["claude-code", "codex", "copilot", "qwen-code", "opencode"] {
        assert!(agents.contains(&json!(released)), "{released}");
    }
    assert_eq!(
        json!([
            Section::NeedsYou,
            Section::Finished,
            Section::Running,
            Section::Idle
        ]),
        json!(["needs_you", "finished", "running", "idle"])
    );
    assert_eq!(
        json!([
            MachineState::Connecting,
            MachineState::Connected,
            MachineState::Disconnected
        ]),
        json!(["connecting", "connected", "disconnected"])
    );
    assert_eq!(
        json!([
            RestKind::Done,
            RestKind::Failed,
            RestKind::Unfinished,
            RestKind::Stalled,
            RestKind::Stopped
        ]),
        json!(["done", "failed", "unfinished", "stalled", "stopped"])
    );
    assert_eq!(
        json!([
            Verb::Run,
            Verb::Edit,
            Verb::Read,
            Verb::Search,
            Verb::Fetch,
            Verb::Delegate,
            Verb::Ask,
            Verb::Use
        ]),
        json!([
            "run", "edit", "read", "search", "fetch", "delegate", "ask", "use"
        ])
    );
    assert_eq!(
        json!([
            SessionState::NeedsInput,
            Working,
            Background,
            Scheduled,
            Idle,
            Ended,
            Unknown
        ]),
        json!([
            "needs_input",
            "working",
            "background",
            "scheduled",
            "idle",
            "ended",
            "unknown"
        ])
    );
    assert_eq!(
        json!([Shell, Monitor, Subagent, Workflow, Schedule, Other]),
        json!([
            "shell", "monitor", "subagent", "workflow", "schedule", "other"
        ])
    );
    assert_eq!(
        json!([TaskState::Running, TaskState::Stopping]),
        json!(["running", "stopping"])
    );
    assert_eq!(
        json!([Ending::Completed, Ending::Failed, Ending::Stopped]),
        json!(["completed", "failed", "stopped"])
    );
    assert_eq!(
        json!([
            Done,
            AlertKind::Failed,
            Unfinished,
            Stalled,
            AlertKind::NeedsInput,
            Runaway,
            AlertKind::Waiting
        ]),
        json!([
            "done",
            "failed",
            "unfinished",
            "stalled",
            "needs_input",
            "runaway",
            "waiting"
        ])
    );
}
