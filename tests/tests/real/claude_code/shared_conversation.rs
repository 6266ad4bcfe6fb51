//! Two real Claude Code processes on one conversation. Each has only its own work and its own
//! alerts.

use std::collections::BTreeMap;
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_tests::agent::{Interactive, PROJECT, claude, prepare};
use trueidle_tests::cli::{
    Watch, await_state, status, status_after_a_step, succeeds, task_id, trueidle,
};
use trueidle_tests::model::{
    Rules, call, foreground, held, monitor, release, say, shell, subagent, thinks,
};
use trueidle_tests::sandbox::{self, count_running, is_running};
use trueidle_tests::waiting::RunsInTime;
use trueidle_tests::{sandboxed, until};

fn rules() -> Rules {
    let cron = call(
        "CronCreate",
        json!({"cron": "7 3 1 1 *", "prompt": "Check the stock", "recurring": true}),
    );
    let wakeup = json!({"delaySeconds": 3000, "prompt": "Look again", "reason": "The deploy"});
    let audit = "export const meta = { name: 'audit', description: 'Audit' }\n\
        return await agent('AUDITOR')\n";
    vec![
        ("AUDITOR", vec![thinks("audit")]),
        ("Say goodbye", vec![say("Goodbye.")]),
        ("<status>completed", vec![say("Built.")]),
        ("Say hello", vec![say("Hello.")]),
        ("tool_result", vec![say("Started.")]),
        (
            "Go ahead",
            vec![
                shell("Build", &held("build")),
                monitor("Watch", "sleep 441; true"),
            ],
        ),
        ("Delegate", vec![subagent("Review", "Look into it"), cron]),
        ("Come back", vec![call("ScheduleWakeup", wakeup)]),
        ("Get a review", vec![subagent("Review", "Look into it")]),
        (
            "Run the audit",
            vec![call("Workflow", json!({"script": audit}))],
        ),
        ("Look into it", vec![foreground(&held("review"))]),
    ]
}

fn resume(first: &Interactive) -> Interactive {
    Interactive::launch(rules(), &["--resume", &first.session()])
}

fn rows(snapshot: &Value) -> BTreeMap<u32, Vec<String>> {
    let of_session = |session: &Value| {
        let tasks = session["tasks"].as_array().unwrap().iter();
        let mut names: Vec<_> = tasks
            .map(|task| task["description"].as_str().unwrap_or("?").to_owned())
            .collect();
        names.sort();
        Some((session["pid"].as_u64()? as u32, names))
    };
    snapshot["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .filter_map(of_session)
        .collect()
}

#[track_caller]
fn await_rows(watch: &Watch, expected: &[(&Interactive, &[&str])]) {
    let names = |names: &[&str]| names.iter().map(|name| name.to_string()).collect();
    let expected: BTreeMap<_, Vec<_>> = expected
        .iter()
        .map(|(agent, its)| (agent.pid, names(its)))
        .collect();
    until("the rows in watch", || rows(&watch.latest()) == expected);
    until("the rows in status", || rows(&status()) == expected);
}

fn alerts(watch: &Watch) -> Vec<(u32, String)> {
    let pid = |alert: &Value| {
        alert["key"]
            .as_str()
            .unwrap()
            .split('-')
            .next()
            .unwrap()
            .parse()
            .unwrap()
    };
    watch
        .lines_of_type("alert")
        .iter()
        .map(|alert| (pid(alert), alert["text"].as_str().unwrap().to_owned()))
        .collect()
}

#[sandboxed]
fn a_second_process_neither_ends_the_firsts_work_nor_takes_its_alerts() {
    let watch = Watch::start(&[]);
    let first = Interactive::start(rules());
    await_rows(&watch, &[(&first, &["Build", "Watch"])]);
    let second = resume(&first);
    second.submit("Say hello");
    watch.assert_alerts(&["done"]);
    await_rows(&watch, &[(&first, &["Build", "Watch"]), (&second, &[])]);

    let refusal = trueidle(&["stop", "--all", &first.session()]);
    assert!(
        refusal.code == 2 && refusal.err.contains(&format!("{}-", first.pid)),
        "{refusal:?}"
    );
    succeeds(&["stop", &task_id("Watch")]);
    assert_eq!(count_running("sleep 441"), 0);
    until("the Stop's wake", || {
        first.model.times_told("<status>failed") == 1
    });
    release("build");
    watch.assert_alerts(&["done", "done"]);
    assert_eq!(
        alerts(&watch),
        [(second.pid, "Hello.".into()), (first.pid, "Built.".into())]
    );
}

#[sandboxed]
fn an_idle_second_process_does_not_take_the_work_that_the_first_starts() {
    let watch = Watch::start(&[]);
    let first = Interactive::launch(rules(), &[]);
    first.submit("Say hello");
    watch.assert_alerts(&["done"]);
    let second = resume(&first);
    first.submit("Delegate");
    await_rows(
        &watch,
        &[(&first, &["Check the stock", "Review"]), (&second, &[])],
    );
    watch.assert_alerts(&["done"]);
}

/// The survivor has a turn afterwards, so that its entry no longer shows when it was at rest.
fn work_goes_with_its_process(signal: Signal, first_survives: bool) {
    let watch = Watch::start(&[]);
    let first = Interactive::launch(rules(), &[]);
    first.submit("Say hello");
    watch.assert_alerts(&["done"]);
    let second = resume(&first);
    let (survivor, other) = if first_survives {
        (&first, &second)
    } else {
        (&second, &first)
    };
    other.submit("Delegate");
    await_rows(
        &watch,
        &[(other, &["Check the stock", "Review"]), (survivor, &[])],
    );
    sandbox::signal(other.pid, signal);
    until("its exit", || !is_running(other.pid));
    release("review");
    survivor.submit("Go ahead");
    await_rows(&watch, &[(survivor, &["Build", "Watch"])]);
}

#[sandboxed]
fn the_work_of_a_first_process_that_exits_does_not_pass_to_the_second() {
    work_goes_with_its_process(Signal::TERM, false);
}

#[sandboxed]
fn the_work_of_a_second_process_that_is_killed_does_not_pass_to_the_first() {
    work_goes_with_its_process(Signal::KILL, true);
}

#[sandboxed]
fn the_survivors_next_turn_is_its_own_though_it_is_read_before_its_entry() {
    let watch = Watch::start(&[]);
    let first = Interactive::launch(rules(), &[]);
    first.submit("Say hello");
    watch.assert_alerts(&["done"]);
    let second = resume(&first);
    second.submit("Say hello");
    watch.assert_alerts(&["done", "done"]);
    sandbox::signal(second.pid, Signal::KILL);
    await_rows(&watch, &[(&first, &[])]);

    sandbox::signal(watch.child.id(), Signal::STOP);
    first.submit("Delegate");
    until("its work", || rows(&status())[&first.pid].len() == 2);
    sandbox::signal(watch.child.id(), Signal::CONT);
    await_rows(&watch, &[(&first, &["Check the stock", "Review"])]);
}

#[sandboxed]
fn a_process_that_has_moved_on_takes_nothing_from_its_old_conversation() {
    let watch = Watch::start(&[]);
    let first = Interactive::launch(rules(), &[]);
    first.submit("Say hello");
    watch.assert_alerts(&["done"]);
    let old = first.session();
    first.submit("/clear");
    until("the new conversation", || first.session() != old);
    let second = Interactive::launch(rules(), &["--resume", &old]);
    second.submit("Delegate");
    await_rows(
        &watch,
        &[(&first, &[]), (&second, &["Check the stock", "Review"])],
    );
    watch.assert_alerts(&["done"]);
}

#[sandboxed]
fn the_wakeup_of_a_process_that_quit_does_not_pass_to_one_that_then_clears() {
    let watch = Watch::start(&[]);
    let first = Interactive::launch(rules(), &[]);
    first.submit("Say hello");
    watch.assert_alerts(&["done"]);
    let second = resume(&first);
    let old = first.session();
    first.submit("Come back");
    await_rows(&watch, &[(&first, &["The deploy"]), (&second, &[])]);
    sandbox::signal(first.pid, Signal::HUP);
    until("its exit", || !is_running(first.pid));
    second.submit("Say hello");
    until("its reply", || {
        second.model.times_told("Say hello") == 1 && second.entry()["status"] == "idle"
    });
    second.submit("/clear");
    until("the new conversation", || second.session() != old);
    let transcript = format!("/tmp/home/.claude/projects/-tmp-home-shop/{old}.jsonl");
    let departures = || {
        std::fs::read_to_string(&transcript)
            .unwrap()
            .matches("\"cost-state\"")
            .count()
    };
    until("both to have left it", || departures() == 2);
    assert_eq!(rows(&status()), [(second.pid, Vec::new())].into());
    assert_eq!(rows(&status_after_a_step("-1h")), rows(&status()));
}

#[sandboxed]
fn the_work_of_a_process_that_was_killed_does_not_pass_to_one_that_then_clears() {
    let watch = Watch::start(&[]);
    let cron = call("CronCreate", json!({"cron": "7 3 1 1 *", "prompt": "Kept"}));
    let first = Interactive::start(vec![("Go ahead", vec![cron])]);
    let kept = task_id("Kept");
    await_state("scheduled");
    let old = first.session();
    let wakeup = json!({"delaySeconds": 3000, "prompt": "Look again", "reason": "The deploy"});
    // The ids that the model makes up begin again in each process.
    let mut swap = vec![
        call("CronDelete", json!({"id": kept})),
        call("ScheduleWakeup", wakeup),
    ];
    for (call, id) in swap.iter_mut().zip(["toolu_a", "toolu_b"]) {
        call["id"] = id.into();
    }
    let second = Interactive::launch(vec![("Swap them", swap)], &["--resume", &old]);
    second.submit("Swap them");
    await_rows(&watch, &[(&first, &["Kept"]), (&second, &["The deploy"])]);
    sandbox::signal(second.pid, Signal::KILL);
    until("its exit", || !is_running(second.pid));
    first.submit("/clear");
    until("the new conversation", || first.session() != old);
    await_rows(&watch, &[(&first, &["Kept"])]);
    // After a turn, the first one's entry says nothing of the old conversation.
    first.submit("Say hello");
    until("its reply", || first.screen().contains("Noted."));
    await_rows(&watch, &[(&first, &["Kept"])]);
    assert_eq!(rows(&status_after_a_step("-1h")), rows(&status()));
}

#[sandboxed]
fn a_wakeup_outlasts_the_clear_of_a_conversation_that_was_resumed_after_an_exit() {
    let watch = Watch::start(&[]);
    let first = Interactive::launch(rules(), &[]);
    first.submit("Say hello");
    watch.assert_alerts(&["done"]);
    let old = first.session();
    sandbox::signal(first.pid, Signal::HUP);
    until("its exit", || !is_running(first.pid));
    let second = Interactive::launch(rules(), &["--resume", &old]);
    second.submit("Come back");
    await_rows(&watch, &[(&second, &["The deploy"])]);
    second.submit("/clear");
    until("the new conversation", || second.session() != old);
    await_rows(&watch, &[(&second, &["The deploy"])]);
}

#[sandboxed]
fn work_stays_with_a_process_that_clears_while_another_keeps_the_conversation() {
    let watch = Watch::start(&[]);
    let first = Interactive::launch(rules(), &[]);
    first.submit("Say hello");
    watch.assert_alerts(&["done"]);
    let old = first.session();
    let second = resume(&first);
    first.submit("Go ahead");
    await_rows(&watch, &[(&first, &["Build", "Watch"]), (&second, &[])]);
    first.submit("Come back");
    let work = ["Build", "The deploy", "Watch"];
    await_rows(&watch, &[(&first, &work), (&second, &[])]);
    first.submit("/clear");
    until("the new conversation", || first.session() != old);
    // Its entry then no longer shows that it was at rest while the first one worked.
    second.submit("Come back");
    await_rows(&watch, &[(&first, &work), (&second, &["The deploy"])]);
    assert_eq!(rows(&status_after_a_step("-1h")), rows(&status()));
}

/// The second process comes after the first one's `opening` turn. Each prompt then goes to one of
/// the two, and leaves them with those rows.
fn work_stays_apart_when_both_clear(opening: &str, prompts: &[(usize, &str, [&[&str]; 2])]) {
    let watch = Watch::start(&[]);
    let first = Interactive::launch(rules(), &[]);
    first.submit(opening);
    until("its turn", || {
        let session = &watch.latest()["sessions"][0];
        session["has_worked"] == true && session["turn_running"] == false
    });
    let old = first.session();
    let second = resume(&first);
    let agents = [&first, &second];
    let mut work = Vec::new();
    for (agent, prompt, rows) in prompts {
        agents[*agent].submit(prompt);
        work = vec![(&first, rows[0]), (&second, rows[1])];
        await_rows(&watch, &work);
    }
    for agent in agents {
        agent.submit("/clear");
        until("the new conversation", || agent.session() != old);
        await_rows(&watch, &work);
    }
    for agent in agents {
        agent.submit("Say goodbye");
        until("its reply", || agent.screen().contains("Goodbye."));
        await_rows(&watch, &work);
    }
}

#[sandboxed]
fn a_workflow_that_the_second_started_is_not_the_firsts_when_both_have_cleared() {
    work_stays_apart_when_both_clear(
        "Say hello",
        &[
            (0, "Get a review", [&["Review"], &[]]),
            (1, "Run the audit", [&["Review"], &["Audit"]]),
        ],
    );
}

#[sandboxed]
fn a_first_that_has_been_busy_all_along_does_not_get_the_seconds_work_when_both_have_cleared() {
    work_stays_apart_when_both_clear(
        "Get a review",
        &[
            (1, "Run the audit", [&["Review"], &["Audit"]]),
            (0, "Run the audit", [&["Audit", "Review"], &["Audit"]]),
        ],
    );
}

#[sandboxed]
fn a_process_that_turns_busy_only_after_both_have_cleared_gets_none_of_the_others_work() {
    let watch = Watch::start(&[]);
    let first = Interactive::launch(rules(), &[]);
    first.submit("Get a review");
    await_rows(&watch, &[(&first, &["Review"])]);
    let old = first.session();
    let second = resume(&first);
    first.submit("Run the audit");
    await_rows(&watch, &[(&first, &["Audit", "Review"]), (&second, &[])]);
    for agent in [&first, &second] {
        agent.submit("/clear");
        until("the new conversation", || agent.session() != old);
    }
    second.submit("Get a review");
    await_rows(
        &watch,
        &[(&first, &["Audit", "Review"]), (&second, &["Review"])],
    );
}

#[sandboxed]
fn a_third_process_that_went_on_from_the_firsts_last_turn_and_quit_leaves_it_at_rest() {
    let watch = Watch::start(&[]);
    let first = Interactive::launch(rules(), &[]);
    first.submit("Say hello");
    watch.assert_alerts(&["done"]);
    let second = resume(&first);
    first.submit("Say hello");
    watch.assert_alerts(&["done", "done"]);
    let third = resume(&first);
    third.submit("Go ahead");
    await_rows(
        &watch,
        &[(&first, &[]), (&second, &[]), (&third, &["Build", "Watch"])],
    );
    sandbox::signal(third.pid, Signal::HUP);
    until("its exit", || {
        !is_running(third.pid) && count_running("sleep 441") == 0
    });
    let sessions = status()["sessions"].take();
    assert!(
        sessions
            .as_array()
            .unwrap()
            .iter()
            .all(|session| session["busy"] == false),
        "{sessions:#}"
    );
}

#[sandboxed]
fn a_headless_run_on_the_conversation_leaves_the_first_as_it_was() {
    let watch = Watch::start(&[]);
    let first = Interactive::start(rules());
    await_rows(&watch, &[(&first, &["Build", "Watch"])]);
    let mut run = Command::new(claude());
    run.args(["-p", "Say hello", "--continue"])
        .envs(prepare(&first.model))
        .current_dir(PROJECT);
    assert!(run.stdin(Stdio::null()).run().status.success());
    watch.assert_alerts(&["done"]);
    await_rows(&watch, &[(&first, &["Build", "Watch"])]);
    assert_ne!(alerts(&watch)[0].0, first.pid);
}

#[sandboxed]
fn a_watch_that_was_suspended_learns_of_a_second_process_before_it_reads_that_ones_turn() {
    let watch = Watch::start(&[]);
    let first = Interactive::launch(rules(), &[]);
    first.submit("Say hello");
    watch.assert_alerts(&["done"]);
    sandbox::signal(watch.child.id(), Signal::STOP);
    let second = resume(&first);
    second.submit("Say hello");
    until("its reply", || {
        status()["sessions"][1]["last_reply"] == "Hello."
    });
    sandbox::signal(watch.child.id(), Signal::CONT);
    watch.settle();
    assert_eq!(
        alerts(&watch)
            .iter()
            .filter(|(pid, _)| *pid == first.pid)
            .count(),
        1
    );
}

#[sandboxed]
fn a_resumed_process_has_the_crons_of_the_branch_that_it_took_up() {
    let cron = |prompt| call("CronCreate", json!({"cron": "7 3 1 1 *", "prompt": prompt}));
    let watch = Watch::start(&[]);
    let first = Interactive::start(vec![("Go ahead", vec![cron("Kept")])]);
    let kept = task_id("Kept");
    let conversation = first.session();
    until("its turn's end", || {
        status()["sessions"][0]["state"] == "scheduled"
    });
    // The ids that the model makes up begin again in each process.
    let mut swap = vec![call("CronDelete", json!({"id": kept})), cron("Lost")];
    for (call, id) in swap.iter_mut().zip(["toolu_a", "toolu_b"]) {
        call["id"] = id.into();
    }
    let second = Interactive::launch(vec![("Swap them", swap)], &["--resume", &conversation]);
    second.submit("Swap them");
    await_rows(&watch, &[(&first, &["Kept"]), (&second, &["Lost"])]);
    first.submit("Say hello");
    until("its reply", || {
        first.screen().matches("Noted.").count() == 2
    });
    for (agent, signal) in [(&second, Signal::KILL), (&first, Signal::TERM)] {
        sandbox::signal(agent.pid, signal);
        until("its exit", || !is_running(agent.pid));
    }

    let list = json!({"type": "tool_use", "id": "toolu_c", "name": "CronList", "input": {}});
    let third = Interactive::launch(
        vec![
            ("List them", vec![list]),
            ("Tell all", vec![say(&"All is well. ".repeat(5000))]),
        ],
        &["--resume", &conversation],
    );
    await_rows(&watch, &[(&third, &["Kept"])]);
    third.submit("List them");
    until("the agent's own list", || third.model.cues().len() == 2);
    assert_eq!(
        ["Kept", "Lost"].map(|word| third.model.cues()[1].contains(word)),
        [true, false]
    );
    await_rows(&watch, &[(&third, &["Kept"])]);
    // A late start only skims what lies before a long reply.
    third.submit("Tell all");
    until("its reply", || {
        let session = status()["sessions"][0].take();
        session["last_reply"]
            .as_str()
            .is_some_and(|reply| reply.starts_with("All is well."))
    });
    await_rows(&watch, &[(&third, &["Kept"])]);
}
