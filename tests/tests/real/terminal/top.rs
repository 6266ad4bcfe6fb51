use std::fs;

use rustix::process::Signal;
use trueidle_tests::agent::{Interactive, Pane};
use trueidle_tests::cli::{self, tasks};
use trueidle_tests::sandbox::{count_running, is_running, output_of, pids_running, signal};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{model, sandboxed, until};

use super::{bash, enter, resize, shows};

fn top() -> Pane {
    let pane = bash();
    enter(&pane, "trueidle top");
    shows(&pane, "q Quit");
    pane
}

#[track_caller]
fn selects(pane: &Pane, text: &str) {
    until(text, || {
        pane.screen()
            .lines()
            .any(|line| line.starts_with('>') && line.contains(text))
    });
}

#[sandboxed]
fn a_real_agents_task_is_read_released_and_stopped_and_its_session_reset() {
    let work = vec![
        model::shell("Build", "echo compiling; sleep 8401"),
        model::shell("Serve", "sleep 8402"),
    ];
    let agent = Interactive::start(vec![("Go ahead", work)]);
    let top = top();
    shows(&top, "2 tasks running");
    // Two calls of one reply may start in either order.
    for _ in 0..=cli::descriptions(&cli::status())
        .iter()
        .position(|description| description == "Build")
        .unwrap()
    {
        top.press("Down");
    }
    selects(&top, "Build");
    top.press("Enter");
    until("its output", || top.screen().contains("\ncompiling\n"));
    top.press("Escape");
    selects(&top, "Build");
    top.paste("sRy");
    top.press("w");
    shows(&top, "Build (not waited for)");
    assert_eq!(
        (
            tasks(&cli::status())
                .iter()
                .filter(|task| task["ignored"] == true)
                .count(),
            count_running("sleep 8401")
        ),
        (1, 1)
    );
    top.press("s");
    shows(&top, "Stopped “Build”.");
    selects(&top, "shop");
    top.press("s");
    shows(&top, "Select a running task first.");
    assert_eq!(
        (count_running("sleep 8401"), count_running("sleep 8402")),
        (0, 1)
    );

    top.press("R");
    shows(&top, "Reset shop? This ends the agent and its 1 task.");
    top.press("y");
    shows(&top, "claude --resume");
    assert_eq!(
        (is_running(agent.pid), count_running("sleep 8402")),
        (false, 0)
    );
}

#[sandboxed]
fn the_selection_follows_its_row_through_a_shift_and_a_resize() {
    let mut api = StandIn::start("api");
    let mut shop = StandIn::start("shop");
    shop.run_shell("b1", "Build", "sleep 8411");
    shop.run_shell("b2", "Lint", "sleep 8412");
    let top = top();
    shows(&top, "2 tasks running");
    top.press("j");
    selects(&top, "Build");
    api.run_shell("b3", "Deploy", "sleep 8413");
    api.ask("rm -rf dist");
    shows(&top, "rm -rf dist");
    resize(&top, 44, 12);
    until("its new size", || {
        top.screen().lines().any(|line| line == "─".repeat(44))
    });
    selects(&top, "Build");
    top.press("s");
    shows(&top, "Stopped “Build”.");
    assert_eq!(
        [8411, 8412, 8413].map(|seconds| count_running(&format!("sleep {seconds}"))),
        [0, 1, 1]
    );
}

#[sandboxed]
fn a_rest_is_marked_as_seen_and_found_in_the_history() {
    let mut api = StandIn::start("api");
    let mut shop = StandIn::start("shop");
    let top = top();
    shows(&top, "shop");
    api.reply("The API is ready.");
    shop.reply("The shop is open.");
    shows(&top, "2 new");
    top.press("m");
    shows(&top, "1 new");
    top.press("Home");
    top.press("Enter");
    shows(&top, "Since your last prompt");
    top.press("Escape");
    shows(&top, "All idle");
    top.press("h");
    until("both", || {
        ["History", "The API is ready.", "The shop is open."]
            .iter()
            .all(|reply| top.screen().contains(reply))
    });
    top.type_text("/is open");
    until("the filter", || !top.screen().contains("The API"));
    top.press("Enter");
    top.press("g");
    shows(&top, &format!("claude --resume {}", &shop.session[..8]));
}

#[sandboxed]
fn go_to_terminal_switches_its_own_tmux_to_the_agents_pane() {
    let agent = Interactive::start(vec![("Go ahead", vec![model::say("Hello.")])]);
    let top = top();
    let _client = Pane::open(&["-u", "TMUX", "tmux", "attach", "-t", top.id()]);
    let in_view = || {
        output_of(&["tmux", "list-clients", "-F", "#{pane_pid}"])
            .trim()
            .to_owned()
    };
    until("the client", || in_view() == top.pid.to_string());
    selects(&top, "shop");
    top.press("g");
    until("its pane", || in_view() == agent.pid.to_string());
}

#[sandboxed]
fn the_terminal_is_restored_on_every_way_out() {
    let pane = bash();
    let flags = || {
        output_of(&[
            "tmux",
            "display",
            "-p",
            "-t",
            pane.id(),
            "#{alternate_on}#{cursor_flag}",
        ])
    };
    // Bash would mend the modes itself after a signal.
    fs::write(
        "/tmp/try",
        "stty -g >/tmp/before; trueidle top; stty -g >/tmp/modes; mv /tmp/modes /tmp/after",
    )
    .unwrap();
    let by_signal = |number| move || signal(pids_running("trueidle top")[0], number);
    let ways: [&dyn Fn(); 6] = [
        &|| pane.press("q"),
        &|| pane.press("C-c"),
        &by_signal(Signal::TERM),
        &by_signal(Signal::HUP),
        &by_signal(Signal::INT),
        &by_signal(Signal::QUIT),
    ];
    for leave in ways {
        enter(&pane, "rm -f /tmp/after; sh /tmp/try");
        shows(&pane, "No agent is running.");
        assert_eq!(flags(), "10\n");
        leave();
        until("its end", || {
            fs::exists("/tmp/after").unwrap() && flags() == "01\n"
        });
        assert_eq!(
            fs::read("/tmp/before").unwrap(),
            fs::read("/tmp/after").unwrap()
        );
    }

    enter(&pane, "trueidle top");
    shows(&pane, "q Quit");
    pane.press("C-z");
    shows(&pane, "Stopped");
    assert_eq!(flags(), "01\n");
    enter(&pane, "fg");
    shows(&pane, "q Quit");
    output_of(&["tmux", "kill-pane", "-t", pane.id()]);
    until("it to go with its terminal", || {
        count_running("trueidle top") == 0
    });
    assert_eq!(cli::trueidle(&["top"]).code, 2);
}

#[sandboxed]
fn status_and_history_fit_the_terminal_and_their_short_ids_can_be_typed() {
    let watch = cli::Watch::start(&[]);
    let mut busy = StandIn::start(&"日本語".repeat(9));
    let mut done = StandIn::start("a-project-with-a-very-long-name");
    busy.run_shell(
        "b12345678",
        &"Run the tests ".repeat(9),
        &format!("sleep 8421 # {}", "x".repeat(90)),
    );
    done.reply(&"It is all done now. ".repeat(9));
    watch.assert_alerts(&["done"]);
    for (width, command) in [(40, "status"), (60, "history"), (80, "status")] {
        let pane = super::shell(&["bash", "--norc"], width, 24);
        enter(&pane, &format!("clear; trueidle {command}; echo END$?"));
        shows(&pane, "END0");
        let unwrapped = output_of(&["tmux", "capture-pane", "-pJ", "-t", pane.id()]);
        assert_eq!(
            unwrapped.trim_end().lines().count(),
            pane.screen().trim_end().lines().count(),
            "{unwrapped}"
        );
        assert!(
            width < 80
                || (unwrapped.contains(&busy.session[..8]) && unwrapped.contains("b12345678 ")),
            "{unwrapped}"
        );
    }
}
