//! When a banner comes and goes: reminders, the focus, and what has been seen.

use std::fs;
use std::process::{Child, Command};

use serde_json::{Value, json};
use trueidle_system::{ProcessTable, SystemTable};
use trueidle_tests::cli::{Watch, await_state, history, status, succeeds, tasks};
use trueidle_tests::desktop::{
    MAKO, active_window, notifications, notifications_on_screen, screenshot, start_tray,
};
use trueidle_tests::sandbox::{self, DESKTOP, DESKTOP_WITHOUT_TRAY, output_of};
use trueidle_tests::sentinel::settled_notifications;
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{eventually, sandboxed, until};

const SERVER: &str = "node -e 'require(\"net\").createServer().listen(8123)'";

fn await_banners(count: usize) {
    until(&format!("{count} on screen"), || {
        notifications_on_screen() == count
    });
}

#[sandboxed(rig(DESKTOP))]
fn a_banner_has_our_icon_and_goes_once_its_rest_is_seen_in_any_way() {
    let mut tray = start_tray(&[]);
    trueidle_tests::desktop::TrayMenu::find();
    let [mut marked, mut typed_in, mut gone] = ["shop", "api", "docs"].map(StandIn::start);
    for agent in [&mut marked, &mut typed_in, &mut gone] {
        agent.reply("Run `make`, **now**.");
    }
    await_banners(3);
    screenshot("banners");
    let session = gone.session.clone();
    drop(gone);
    succeeds(&["seen", &marked.session]);
    await_banners(2);
    typed_in.begin_turn();
    await_banners(1);
    succeeds(&["seen", &session]);
    await_banners(0);
    assert_eq!(notifications()[0].1, "Run make, now.");
    let closed: Value = serde_json::from_str(&output_of(&["dunstctl", "history"])).unwrap();
    let icon = closed["data"][0][0]["icon_path"]["data"].as_str().unwrap();
    assert_eq!(
        fs::read(icon).unwrap(),
        include_bytes!("../../../../icons/app.png")
    );
    sandbox::kill(&mut tray);
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn a_banner_is_replaced_although_another_process_sends_the_next() {
    let first = Watch::start(&["--notify"]);
    let mut agent = StandIn::start("shop");
    agent.reply("One.");
    await_banners(1);
    let _second = Watch::start(&["--notify"]);
    sandbox::signal(first.child.id(), rustix::process::Signal::STOP);
    agent.wake_for("b1");
    agent.end_turn("Two.", "idle");
    await_banners(2);
    sandbox::signal(first.child.id(), rustix::process::Signal::CONT);
    await_banners(1);
    assert_eq!(
        notifications()
            .into_iter()
            .map(|(_, body)| body)
            .collect::<Vec<_>>(),
        ["One.", "Two."]
    );
}

#[sandboxed(rig(MAKO))]
fn a_reminder_of_a_question_goes_with_its_answer_and_one_of_a_reply_can_release_the_server() {
    succeeds(&["settings", "notifications.waiting", "true"]);
    let mut asking = StandIn::start("api");
    let mut serving = StandIn::start("shop");
    asking.backdate(45);
    asking.ask("make deploy");
    serving.backdate(105);
    serving.run_shell("bserver", "Dev server", SERVER);
    (asking.lag, serving.lag) = Default::default();
    let watch = Watch::start(&["--notify"]);
    let on_screen = || {
        serde_json::from_str::<Value>(&output_of(&["makoctl", "list"])).unwrap()["data"][0].take()
    };
    let find = |body: &str| {
        on_screen()
            .as_array()
            .unwrap()
            .iter()
            .find(|banner| banner["body"]["data"] == body)
            .cloned()
    };
    let question = eventually("the question", || find("Needs approval to run make."));
    assert_eq!(question["summary"]["data"], "api");
    asking.set_status("busy");
    until("it to go", || find("Needs approval to run make.").is_none());

    let reply = eventually("the reply", || {
        find("Started.\nReplied, with 1 task still running")
    });
    assert_eq!(
        (&tasks(&status())[0]["ports"], history().len()),
        (&json!([8123]), 0)
    );
    output_of(&[
        "makoctl",
        "invoke",
        "-n",
        &reply["id"]["data"].to_string(),
        "dont_wait",
    ]);
    until("the release", || tasks(&status())[0]["ignored"] == true);
    watch.assert_alerts(&["waiting", "waiting"]);
}

/// A terminal, and a session for the `sleep` that runs in it.
struct Terminal(Child, StandIn);

impl Terminal {
    fn open(title: &str, command: &str, sleeper: &str) -> Self {
        let xterm = Command::new("xterm")
            .args(["-T", title, "-e", "sh", "-c", command])
            .spawn()
            .unwrap();
        until(title, || active_window() == title);
        let pid = eventually(sleeper, || sandbox::pids_running(sleeper).pop());
        let mut agent = StandIn::start(title);
        fs::remove_file(&agent.entry_path).unwrap();
        agent.entry["pid"] = pid.into();
        agent.entry["procStart"] =
            json!(SystemTable.find(pid).unwrap().unwrap().id.start.to_string());
        agent.entry_path.set_file_name(format!("{pid}.json"));
        agent.set_status("idle");
        Self(xterm, agent)
    }

    /// The person goes on pressing a key until some process has dealt with the alert.
    fn reply_while_typing(&mut self, text: &str) {
        let claims = || {
            output_of(&[
                "sh",
                "-c",
                "ls /tmp/run/trueidle/notified | grep -v lock; true",
            ])
            .lines()
            .count()
        };
        let before = claims();
        self.1.reply(text);
        until("its claim", || {
            output_of(&["xdotool", "key", "Shift_L"]);
            claims() > before
        });
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        sandbox::kill(&mut self.0);
    }
}

fn bodies() -> Vec<String> {
    settled_notifications()
        .into_iter()
        .map(|(_, body)| body)
        .collect()
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn no_banner_comes_for_the_terminal_that_the_person_is_using_and_one_does_in_any_doubt() {
    let _watch = Watch::start(&["--notify"]);
    let mut plain = Terminal::open("plain", "exec sleep 901", "sleep 901");
    plain.reply_while_typing("In front.");
    let mut in_tmux = Terminal::open("tmux", "exec tmux new-session 'sleep 902'", "sleep 902");
    plain.reply_while_typing("Behind another window.");
    in_tmux.reply_while_typing("In the active pane.");
    output_of(&["tmux", "new-window"]);
    in_tmux.reply_while_typing("In another pane.");
    let mut nested = Terminal::open(
        "nested",
        "exec script -qc 'sleep 903' /dev/null",
        "sleep 903",
    );
    nested.reply_while_typing("In an unknown multiplexer.");
    assert_eq!(
        bodies(),
        [
            "Behind another window.",
            "In another pane.",
            "In an unknown multiplexer."
        ]
    );
    assert_eq!(
        history()
            .iter()
            .filter(|rest| rest["text"] == "In the active pane.")
            .count(),
        1
    );
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn someone_who_typed_and_walked_away_still_gets_the_banner() {
    let _watch = Watch::start(&["--notify"]);
    let mut terminal = Terminal::open("plain", "exec sleep 901", "sleep 901");
    output_of(&["xdotool", "key", "Shift_L"]);
    terminal.1.reply("Quick.");
    await_state("idle");
    await_banners(1);
}
