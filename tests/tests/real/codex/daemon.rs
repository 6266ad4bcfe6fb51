//! What the real Codex's control socket adds: Interrupt, and with `codex.approvals`, approvals and
//! output.

use std::fs;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_tests::cli::{
    Watch, await_state, command, problems, status, succeeds, tasks, trueidle,
};
use trueidle_tests::codex::{Codex, SANDBOXED, UNSANDBOXED, subagent, submit, terminals};
use trueidle_tests::desktop::{TrayMenu, screenshot};
use trueidle_tests::model::{held, release, say, thinks};
use trueidle_tests::sandbox::{self, DESKTOP, count_running, output_of};
use trueidle_tests::waiting::{EndsInTime, within};
use trueidle_tests::webdriver::Window;
use trueidle_tests::{eventually, sandboxed, until};

const ASKS: &str = "Would you like";
const TICKS: &str = "while true; do echo tick; sleep 0.2; done";

fn set_approvals(is_on: bool) {
    fs::create_dir_all("/tmp/home/.config/trueidle").unwrap();
    fs::write(
        "/tmp/home/.config/trueidle/settings.toml",
        format!("codex.approvals = {is_on}\n"),
    )
    .unwrap();
}

fn risky(command: &str) -> Value {
    terminals(&[
        json!({"cmd": command, "sandbox_permissions": "require_escalated", "justification": "May I?", "yield_time_ms": 30_000}),
    ])
}

fn session(snapshot: &Value) -> Value {
    snapshot["sessions"][0].clone()
}

fn id_of(thread: &Value) -> &str {
    thread["id"].as_str().unwrap()
}

fn only_row() -> Value {
    eventually("the row", || tasks(&status()).pop())
}

/// The daemon unloads a thread a minute after its last client has gone.
fn await_unload(watch: &Watch) {
    let is_gone = || (watch.latest()["sessions"] == json!([])).then_some(());
    within(Duration::from_secs(240), is_gone).expect("the thread is still loaded");
}

#[sandboxed]
fn interrupt_ends_the_turn_and_its_command_and_keeps_terminals_and_subagents() {
    let foreground = |command| terminals(&[json!({"cmd": command, "yield_time_ms": 30_000})]);
    let rules = vec![
        ("Serve it", vec![terminals(&[json!(held("serve"))])]),
        ("Delegate it", vec![subagent("checks", "Check all")]),
        ("Check all", vec![thinks("checks"), say("Checked.")]),
        ("Ship it", vec![foreground("sleep 1; sleep 904")]),
    ];
    let codex = Codex::prepare(SANDBOXED, rules);
    let watch = Watch::start(&[]);
    let pane = codex.open(&[], "Serve it");
    await_state("background");
    submit(&pane, "Delegate it");
    until("both rows", || tasks(&status()).len() == 2);
    await_state("background");
    submit(&pane, "Ship it");
    until("the command", || {
        count_running("sleep 904") == 1 && session(&status())["interruptible"] == true
    });
    let requests = codex.model.cues().len();
    succeeds(&["interrupt", id_of(&session(&status()))]);
    assert_eq!(count_running("sleep 904"), 0);
    until("the two rows alone", || {
        session(&watch.latest())["state"] == "background" && tasks(&watch.latest()).len() == 2
    });
    watch.assert_alerts(&[]);
    assert_eq!(codex.model.cues().len(), requests);
    for gate in ["serve", "checks"] {
        release(gate);
    }
    watch.assert_alerts(&["done"]);

    submit(&pane, "/goal Ship it");
    until("the goal's command", || count_running("sleep 904") == 1);
    succeeds(&["interrupt", id_of(&session(&status()))]);
    until("the rest", || session(&watch.latest())["at_rest"] == true);
    watch.assert_alerts(&["done"]);
    assert_eq!(count_running("sleep 904"), 0);
}

#[sandboxed]
fn interrupt_is_refused_where_there_is_no_socket() {
    set_approvals(true);
    let codex = Codex::prepare(SANDBOXED, vec![("Think", vec![thinks("never")])]);
    let _pane = codex.open(&["--no-daemon"], "Think");
    let working = await_state("working");
    let outcome = trueidle(&["interrupt", id_of(&session(&working))]);
    assert!(
        outcome.code == 1 && outcome.err.contains("no socket"),
        "{outcome:?}"
    );
    assert_eq!(
        (&session(&working)["interruptible"], &working["problems"]),
        (&json!(false), &json!([]))
    );
}

#[sandboxed]
fn an_approval_is_a_question_until_the_person_answers_it() {
    let deploy = format!("touch /tmp/deployed; {}", held("deploy"));
    let rules = vec![
        ("Deploy it", vec![risky(&deploy)]),
        ("Wipe it", vec![risky("touch /tmp/wiped")]),
    ];
    let codex = Codex::prepare(SANDBOXED, rules);
    codex.ask_for_approvals();
    let pane = codex.open(&[], "Deploy it");
    until("the dialog", || pane.screen().contains(ASKS));
    set_approvals(true);
    let watch = Watch::start(&[]);
    let once = session(&status());
    assert_eq!(
        (&once["state"], &once["question"]["text"]),
        (&json!("needs_input"), &json!(deploy))
    );
    until("watch to see it", || {
        session(&watch.latest())["question"] == once["question"]
    });
    watch.assert_alerts(&[]);
    assert!(pane.screen().contains(ASKS) && !fs::exists("/tmp/deployed").unwrap());
    pane.press("y");
    until("the command", || {
        fs::exists("/tmp/deployed").unwrap() && session(&watch.latest())["state"] == "working"
    });
    release("deploy");
    watch.assert_alerts(&["done"]);

    submit(&pane, "Wipe it");
    watch.assert_alerts(&["done", "needs_input"]);
    assert_eq!(
        watch.lines_of_type("alert")[1]["text"],
        "Needs approval to run touch."
    );
    let daemon = once["pid"].as_u64().unwrap() as u32;
    sandbox::signal(daemon, Signal::STOP);
    assert!(problems(&status()).contains("it does not answer"));
    sandbox::signal(daemon, Signal::CONT);
    succeeds(&["interrupt", id_of(&once)]);
    until("the rest", || session(&watch.latest())["at_rest"] == true);
    watch.assert_alerts(&["done", "needs_input"]);
    assert!(!fs::exists("/tmp/wiped").unwrap() && !pane.screen().contains(ASKS));
}

#[sandboxed]
fn a_subagents_approval_outlasts_the_turn_and_no_thread_is_kept_loaded_for_another_session() {
    set_approvals(true);
    let rules = vec![
        ("Think", vec![thinks("never")]),
        ("Delegate it", vec![subagent("deploy", "Deploy it")]),
        ("Deploy it", vec![risky("echo deployed")]),
        ("/root/deploy", vec![thinks("parent"), say("Delegated.")]),
    ];
    let codex = Codex::prepare(SANDBOXED, rules);
    let watch = Watch::start(&[]);
    codex.ask_for_approvals();
    // The thinker's turn keeps us connected. Its terminal must go, since every client is subscribed
    // to new subagents.
    let thinker = codex.open(&[], "Think");
    await_state("working");
    output_of(&["tmux", "kill-pane", "-t", thinker.id()]);
    let pane = codex.open(&[], "Delegate it");
    let asker = || {
        watch.latest()["sessions"]
            .as_array()?
            .iter()
            .find(|session| session["question"].is_object())
            .cloned()
    };
    assert_eq!(
        eventually("the question", asker)["question"]["text"],
        "echo deployed"
    );
    release("parent");
    until("the parent's turn to end", || {
        asker().unwrap()["turn_running"] == false
    });
    assert_eq!(status()["sessions"][1]["question"]["text"], "echo deployed");
    until("the dialog", || pane.screen().contains(ASKS));
    pane.press("y");
    watch.assert_alerts(&["needs_input", "done"]);

    submit(&pane, "/quit");
    // Codex may leave a lock's file behind, but not open.
    let descriptors = format!("/proc/{}/fd", session(&status())["pid"]);
    let files = || {
        fs::read_dir(&descriptors)
            .unwrap()
            .flatten()
            .filter_map(|entry| entry.path().read_link().ok())
    };
    let threads = || {
        files()
            .filter(|file| {
                file.parent()
                    .is_some_and(|folder| folder.ends_with("thread-writer-locks"))
            })
            .count()
    };
    within(Duration::from_secs(240), || (threads() == 1).then_some(()))
        .expect("a thread is still loaded");
}

#[sandboxed]
fn output_is_heard_while_it_is_followed_and_a_thread_that_was_quit_still_unloads() {
    let other = "while true; do echo other; sleep 0.2; done";
    let codex = Codex::prepare(
        SANDBOXED,
        vec![("Serve it", vec![terminals(&[json!(other), json!(TICKS)])])],
    );
    let watch = Watch::start(&[]);
    let pane = codex.open(&[], "Serve it");
    await_state("background");
    let row = only_row();
    assert_eq!(trueidle(&["output", id_of(&row)]).code, 1);

    set_approvals(true);
    let brief = trueidle(&["output", id_of(&row)]);
    assert!(
        brief.code == 0 && brief.err.contains("only what is printed while you look"),
        "{brief:?}"
    );
    let printed = fs::File::create("/tmp/followed").unwrap();
    let mut follow = command(&["output", "--follow", id_of(&row)])
        .stdout(printed)
        .spawn()
        .unwrap();
    let followed = || fs::read_to_string("/tmp/followed").unwrap();
    until("its output", || {
        followed().starts_with("tick\ntick\ntick\n")
    });
    submit(&pane, "/quit");
    await_unload(&watch);
    assert!(follow.await_exit().success() && !followed().contains("other"));
}

#[sandboxed(rig(DESKTOP))]
fn the_window_switches_it_on_and_an_opened_row_shows_its_output() {
    let rules = vec![
        ("Serve it", vec![terminals(&[json!(TICKS)])]),
        ("Deploy it", vec![risky("./deploy --prod")]),
    ];
    let codex = Codex::prepare(SANDBOXED, rules);
    let window = Window::open(&[]);
    codex.ask_for_approvals();
    let pane = codex.open(&[], "Serve it");
    await_state("background");
    TrayMenu::find().click("Settings…");
    window.click("#settings[open] [aria-controls=agent-settings]");
    window.await_text("#codex-effect", "User-Agent");
    window.click("[name='codex.approvals']");
    screenshot("codex-setting");
    window.click("#settings-close");
    window.click(".what");
    window.await_text(".output", "tick\ntick");
    submit(&pane, "Deploy it");
    window.await_text(".need", "./deploy --prod");
    screenshot("codex-approval");
}

#[sandboxed]
fn a_terminal_that_a_slow_daemon_ends_at_a_reset_gives_no_alert() {
    let rules = vec![("Serve it", vec![terminals(&[json!("sleep 905")])])];
    let codex = Codex::prepare(UNSANDBOXED, rules);
    let watch = Watch::start(&[]);
    let _pane = codex.open(&[], "Serve it");
    let thread = session(&await_state("background"));
    let daemon = thread["pid"].as_u64().unwrap() as u32;
    sandbox::signal(daemon, Signal::STOP);
    let mut reset = command(&["reset", "--yes", id_of(&thread)])
        .spawn()
        .unwrap();
    std::thread::sleep(Duration::from_millis(2500));
    sandbox::signal(daemon, Signal::CONT);
    assert!(reset.wait().unwrap().success());
    until("its rest", || session(&watch.latest())["at_rest"] == true);
    watch.assert_alerts(&[]);
}
