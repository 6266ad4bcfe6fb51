//! An alert may be pushed to a phone, so it never holds a command's arguments.

use trueidle_lifecycle::{Doing, TaskFacts, Verb, command};

use crate::scene::*;

const COMMAND: &str = "PGPASSWORD='sword fish' /usr/bin/psql --token=swordfish";

/// Agents name a task by its command, or the start of that, when the model gave no description.
fn nameless_tasks() -> [TaskFacts; 3] {
    [None, Some(COMMAND), Some("PGPASSWORD='sword fish' /usr…")].map(|description| {
        with(shell("a"), |facts| {
            facts.description = description.map(str::to_owned);
            facts.command = Some(COMMAND.into());
        })
    })
}

#[test]
fn an_alert_names_a_task_with_no_description_by_its_program() {
    let runaway = Event::Task(TaskEvent::RunawayChanged {
        task: "a".into(),
        reason: Some("has written 1 GiB".into()),
    });
    let endings = [
        (
            vec![completed("a"), IDLE],
            "\"psql\" finished. The agent has not seen its result.",
        ),
        (
            vec![Event::Session(SessionEvent::Exited)],
            "The agent exited with work unfinished: psql.",
        ),
        (vec![runaway], "\"psql\" has written 1 GiB."),
    ];
    for (events, text) in endings {
        for task in nameless_tasks() {
            let alert = Scene::waiting_on(task).record(&events).only_alert();
            assert_eq!(alert.text.as_deref(), Some(text));
        }
    }
}

#[test]
fn a_request_to_run_a_command_names_only_its_program() {
    let alert_text = |question: Event| {
        Scene::interactive()
            .record(&[BUSY, TYPED, question, ASKING])
            .only_alert()
            .text
    };
    let asked = |verb, subject| {
        Event::Call(CallEvent::QuestionAsked {
            id: "c".into(),
            about: Doing::new(verb, subject),
        })
    };
    assert_eq!(
        alert_text(asked(Verb::Run, COMMAND)).as_deref(),
        Some("Needs approval to run psql.")
    );
    assert_eq!(
        alert_text(asked(Verb::Ask, "Which branch?")).as_deref(),
        Some("Which branch?")
    );
    assert_eq!(alert_text(call("c", COMMAND, true)), None);
    // An agent may file a command under the access that it needs.
    for (verb, subject, text) in [
        (Verb::Read, COMMAND, "Needs approval to read a file."),
        (Verb::Edit, COMMAND, "Needs approval to write a file."),
        (Verb::Use, COMMAND, "Needs approval to use a tool."),
        (
            Verb::Edit,
            "src/cart.rs",
            "Needs approval to write src/cart.rs.",
        ),
    ] {
        assert_eq!(alert_text(asked(verb, subject)).as_deref(), Some(text));
    }
}

#[test]
fn a_program_is_named_only_where_it_is_plain_to_see() {
    let commands = [
        ("npm run dev", Some("npm")),
        (
            "cd 'my shop' && A=1 B='x y' ./bin/serve.sh -p 1",
            Some("serve.sh"),
        ),
        (
            "until curl -u me:secret host; do sleep 1; done",
            Some("curl"),
        ),
        ("for key in one two; do use $key; done", None),
        ("exec -a secret sleep", None),
        ("make; deploy", Some("make")),
        ("python3 - <<EOF\nit's\nEOF", Some("python3")),
        ("TOKEN=$(cat secret file) curl", None),
        ("TOKEN=`cat secret` curl", None),
        ("KEYS=(one two) run", None),
        ("$env:TOKEN = 'secret'; curl", None),
        ("https://user:secret@host/secret", None),
        ("", None),
    ];
    for (line, program) in commands {
        assert_eq!(command::program_of(line).as_deref(), program, "{line}");
    }
}
