//! The Windows build of Claude Code, as it was recorded under Wine.

use serde_json::json;
use trueidle_lifecycle::AlertKind;
use trueidle_tests::recording::RestartManager::{self, Answers, Fails, NamesNobody};
use trueidle_tests::recording::{Likeness, Playback, Recording, Step};

use super::{sessions, stops};

fn recording(name: &str, manager: RestartManager) -> Recording {
    Recording::of("windows", name).like(Likeness::Windows(manager))
}

/// Adds a process of the session's whose parent has gone.
fn with_a_parentless(
    mut recording: Recording,
    arguments: &[&str],
    holds_the_output: bool,
) -> Recording {
    let child = recording
        .steps
        .iter()
        .position(|(_, step)| matches!(step, Step::Process(process) if process.pid == 360));
    let (at_ms, Step::Process(mut other)) = recording.steps[child.unwrap()].clone() else {
        unreachable!()
    };
    other.pid = 500;
    other.session = 500;
    other.arguments = arguments
        .iter()
        .map(|argument| argument.to_string())
        .collect();
    other.writes.retain(|_| holds_the_output);
    recording
        .steps
        .insert(child.unwrap(), (at_ms, Step::Process(other)));
    recording
}

#[test]
fn stop_takes_git_bashs_parentless_children_along_and_none_is_a_leftover() {
    for manager in [Answers, NamesNobody] {
        let playback = Playback::of(&recording("git-bash", manager));
        assert_eq!(
            stops(&playback),
            [Ok(vec![336, 360]), Ok(vec![376, 460])],
            "{manager:?}"
        );
        assert_eq!(playback.alerts.len(), 0);
    }
}

#[test]
fn a_child_that_the_command_does_not_name_is_its_tasks_only_by_the_output_file() {
    let stops_with = |holds_the_output| {
        stops(&Playback::of(&with_a_parentless(
            recording("git-bash", Answers),
            &["node.exe", "x"],
            holds_the_output,
        )))
    };
    assert_eq!(
        stops_with(true),
        [Ok(vec![336, 360, 500]), Ok(vec![376, 460])]
    );
    let mut with_a_leftover = stops_with(false);
    with_a_leftover.sort();
    assert_eq!(
        with_a_leftover,
        [Ok(vec![336, 360]), Ok(vec![376, 460]), Ok(vec![500])]
    );
}

#[test]
fn stop_refuses_where_a_child_could_be_either_of_two_commands() {
    let mut recording = recording("git-bash", NamesNobody);
    for (_, step) in &mut recording.steps {
        if let Step::Process(child @ trueidle_tests::recording::Recorded { pid: 460, .. }) = step {
            child.arguments[1] = "what a variable held".into();
        }
    }
    let stops = stops(&Playback::of(&recording));
    assert!(
        stops.len() == 2
            && stops
                .iter()
                .all(|stop| stop.as_ref().is_err_and(|why| why.contains("Stop all"))),
        "{stops:?}"
    );
}

#[test]
fn a_powershell_command_is_found_by_the_output_file_in_its_command_line() {
    for manager in [Answers, NamesNobody] {
        assert_eq!(
            stops(&Playback::of(&recording("powershell", manager))),
            [Ok(vec![340, 348, 364, 372, 380])]
        );
    }
}

#[test]
fn a_question_that_fails_keeps_the_row_and_no_stop_claims_to_be_whole() {
    for name in ["git-bash", "powershell"] {
        let playback = Playback::of(&recording(name, Fails));
        assert!(
            playback.alerts.is_empty()
                && sessions(&playback)[0]
                    .tasks
                    .iter()
                    .all(|task| task.stoppable && !task.leftover)
        );
        assert!(
            stops(&playback)[0]
                .as_ref()
                .is_err_and(|why| why.contains("may be left")),
            "{name}"
        );
    }
}

#[test]
fn a_shell_that_nothing_identifies_is_not_taken_for_gone() {
    for manager in [NamesNobody, Fails] {
        let mut recording = recording("powershell", manager);
        for (_, step) in &mut recording.steps {
            if let Step::Process(process) = step {
                process.arguments.truncate(1);
            }
        }
        let playback = Playback::of(&recording);
        let rows = &sessions(&playback)[0].tasks;
        assert!(
            playback.alerts.is_empty() && rows.len() == 1 && !rows[0].stoppable,
            "{manager:?}"
        );
    }
}

#[test]
fn the_resume_command_is_one_that_every_powershell_takes() {
    let odd = |entry: &mut serde_json::Value| entry["cwd"] = json!(r"C:\users\dev\it's $1 [‘a’]");
    let playback = Playback::of(&super::with_each_entry(
        recording("powershell", Answers),
        odd,
    ));
    let session = &sessions(&playback)[0];
    assert_eq!(
        playback
            .observer
            .sessions
            .resume_command(
                session.agent,
                &session.key,
                &session.id,
                session.cwd.as_deref()
            )
            .unwrap(),
        format!(
            r"Set-Location -LiteralPath 'C:\users\dev\it''s $1 [‘‘a’’]'; if ($?) {{ claude --resume {} }}",
            session.id
        )
    );
}

#[test]
fn a_codex_thread_is_found_by_asking_who_holds_its_lock() {
    let playback = Playback::of(&Recording::of_codex("subagent").like(Likeness::Windows(Answers)));
    assert_eq!(
        playback
            .alerts
            .iter()
            .map(|(_, alert)| alert.kind)
            .collect::<Vec<_>>(),
        [AlertKind::Done; 2]
    );
    assert!(
        playback
            .views
            .iter()
            .any(|(_, views)| views.iter().any(|view| view.tasks.len() == 2))
    );
}

#[test]
fn a_consoles_host_is_no_leftover() {
    let recording = with_a_parentless(
        recording("git-bash", Answers),
        &[r"C:\windows\system32\conhost.exe"],
        false,
    );
    assert_eq!(stops(&Playback::of(&recording)).len(), 2);
}
