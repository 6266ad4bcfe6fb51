use trueidle_lifecycle::{Launch, Probe, Process, TaskFacts, TaskKind, Time};

use super::*;

fn at(second: i64) -> Time {
    Time::from_millis(1_000_000 + second * 1000)
}

fn task(id: &str, kind: TaskKind, command: &str, second: i64) -> TaskFacts {
    let launch = Launch {
        called_at: at(second),
        call_number: id.len() as u64,
        answered_at: at(second),
    };
    TaskFacts {
        command: Some(command.into()),
        launch: Some(launch),
        ..TaskFacts::new(id, kind)
    }
}

fn bare(pid: u32, second: i64) -> Child {
    Child {
        process: Process {
            pid,
            start: second.unsigned_abs(),
        },
        started_at: at(second),
        leads_session: true,
        arguments: vec!["sleep".into()],
        writes: Vec::new(),
        reads_nothing: true,
        tags: vec![("CLAUDE_PID".into(), "1".into())],
    }
}

fn wrapped(pid: u32, command: &str, second: i64) -> Child {
    let quoted = command.replace('\'', "'\"'\"'");
    let script =
        format!("{{ 'eval' 'other' || :; }} && eval '{quoted}' < /dev/null && pwd -P >| /tmp/cwd");
    Child {
        arguments: vec!["bash".into(), "-c".into(), script],
        ..bare(pid, second)
    }
}

fn writing(task: &str, child: Child) -> Child {
    Child {
        writes: vec![format!("/tmp/a b/session/tasks/{task}.output")],
        ..child
    }
}

/// Each task's leader, "?" or "gone", in the order given.
fn answers(tasks: &[TaskFacts], children: &[Child]) -> Vec<String> {
    let suspects = suspects_among(children, &Vec::from_iter(tasks), System::Linux);
    let bound = Case {
        claims: tasks.iter().map(claim_of).collect(),
        suspects,
    }
    .solve()
    .answers();
    let answer = |task: &TaskFacts| match &bound.iter().find(|(id, _)| *id == task.id).unwrap().1 {
        Probe::Found(process) => process.pid.to_string(),
        Probe::Unclear(_) => "?".into(),
        Probe::Absent => "gone".into(),
    };
    tasks.iter().map(answer).collect()
}

#[test]
fn twin_shells_are_told_apart_by_their_output_files() {
    let tasks = [
        task("a", TaskKind::Shell, "make", 0),
        task("bb", TaskKind::Shell, "make", 0),
    ];
    assert_eq!(
        answers(
            &tasks,
            &[
                writing("bb", wrapped(5, "make", 0)),
                writing("a", wrapped(6, "make", 0))
            ]
        ),
        ["6", "5"]
    );
}

#[test]
fn twin_monitors_pair_only_if_one_was_called_after_the_other_had_started() {
    let command = "echo 'a && pwd -P' # it's\nsleep 1";
    let twins = |second| {
        [
            task("a", TaskKind::Monitor, command, 0),
            task("bb", TaskKind::Monitor, command, second),
        ]
    };
    let children = [
        wrapped(6, command, 1),
        writing("front", wrapped(5, command, 0)),
        wrapped(7, command, 0),
    ];
    assert_eq!(answers(&twins(1), &children), ["7", "6"]);
    assert_eq!(answers(&twins(0), &children), ["?", "?"]);
}

#[test]
fn one_process_for_two_twins_is_unclear_unless_they_started_apart() {
    let twins = |second| {
        [
            task("a", TaskKind::Monitor, "tail", 0),
            task("bb", TaskKind::Monitor, "tail", second),
        ]
    };
    assert_eq!(answers(&twins(0), &[wrapped(5, "tail", 0)]), ["?", "?"]);
    assert_eq!(
        answers(&twins(60), &[wrapped(5, "tail", 60)]),
        ["gone", "5"]
    );
}

#[test]
fn a_monitor_that_used_exec_is_bound_only_when_nothing_else_could_be_it() {
    let tasks = [task("a", TaskKind::Monitor, "exec tail", 60)];
    let hook = Child {
        reads_nothing: false,
        ..bare(6, 60)
    };
    assert_eq!(answers(&tasks, &[bare(4, 0), bare(5, 60)]), ["5"]);
    assert_eq!(answers(&tasks, std::slice::from_ref(&hook)), ["?"]);
    assert_eq!(answers(&tasks, &[bare(5, 60), hook]), ["?"]);
    assert_eq!(answers(&tasks, &[wrapped(5, "make", 60)]), ["?"]);
    assert_eq!(
        answers(&[task("a", TaskKind::Monitor, "tail", 60)], &[bare(5, 60)]),
        ["?"]
    );
}

#[test]
fn a_shell_that_shares_the_agents_session_is_listed_but_not_bound() {
    let child = Child {
        leads_session: false,
        ..writing("a", wrapped(5, "make", 0))
    };
    assert_eq!(
        answers(&[task("a", TaskKind::Shell, "make", 0)], &[child]),
        ["?"]
    );
}

#[test]
fn a_server_that_started_with_a_shell_that_used_exec_does_not_keep_its_row() {
    let server = [Child {
        reads_nothing: false,
        ..bare(6, 60)
    }];
    let shell = |command| [task("a", TaskKind::Shell, command, 60)];
    assert_eq!(answers(&shell("exec make"), &server), ["gone"]);
    assert_eq!(answers(&shell("exec make <pipe &>log"), &server), ["?"]);
    assert_eq!(answers(&shell("exec make &>log"), &[bare(5, 60)]), ["5"]);
}
