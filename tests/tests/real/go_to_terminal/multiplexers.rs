//! "Go to terminal" through tmux and zellij.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use trueidle_tests::cli::{command, sessions, status, succeeds};
use trueidle_tests::codex::{Codex, SANDBOXED};
use trueidle_tests::desktop::{self, TrayMenu, active_window};
use trueidle_tests::model::say;
use trueidle_tests::sandbox::{self, DESKTOP, DESKTOP_WITHOUT_TRAY, output_of, tool};
use trueidle_tests::waiting::RunsInTime;
use trueidle_tests::{eventually, sandboxed, until};

use super::{Running, agent_running, await_window, misses, open_xterm};

/// `line` runs in tmux's window 0, and the terminal shows window 1.
fn tmux_with(line: &str) -> Running {
    output_of(&["tmux", "new-session", "-d", line, ";", "new-window"]);
    let terminal = Running::start(&["xterm", "-T", "terminal", "-e", "tmux", "attach"]);
    until("a tmux client", || {
        !output_of(&["tmux", "list-clients"]).is_empty()
    });
    terminal
}

fn tmux_window() -> String {
    output_of(&["tmux", "display", "-p", "#{window_index}"])
        .trim()
        .to_owned()
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn go_to_terminal_works_with_a_tmux_from_before_3_2_and_a_pane_variable_that_is_wrong() {
    let old_tmux =
        "#!/bin/sh\ncase \" $* \" in *' -N '*) exit 1 ;; esac\nexec /usr/bin/tmux \"$@\"\n";
    fs::write("/tmp/bin/tmux", old_tmux).unwrap();
    fs::set_permissions("/tmp/bin/tmux", Permissions::from_mode(0o755)).unwrap();
    let _terminal = tmux_with("TMUX_PANE=%1 sleep 900");
    await_window("terminal");
    let _cover = open_xterm("cover", "cat");
    let (_agent, session) = agent_running("sleep 900");
    succeeds(&["goto", &session]);
    assert_eq!(
        (active_window(), tmux_window()),
        ("terminal".into(), "0".into())
    );
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn an_editor_that_was_launched_from_tmux_is_raised_and_its_pane_is_left_alone() {
    // Unlike an editor, xterm takes tmux's variables out of the environment.
    let run = "-e env TMUX=$TMUX TMUX_PANE=$TMUX_PANE sleep";
    let _terminal = tmux_with(&format!(
        "setsid -f xterm -T detached {run} 900; xterm -T child {run} 901; cat"
    ));
    for title in ["terminal", "detached", "child"] {
        await_window(title);
    }
    let _cover = open_xterm("cover", "cat");
    for (editor, command) in [("detached", "sleep 900"), ("child", "sleep 901")] {
        let (_agent, session) = agent_running(command);
        succeeds(&["goto", &session]);
        assert_eq!(
            (active_window(), tmux_window()),
            (editor.into(), "1".into())
        );
    }
}

/// An editor on Wayland has no window either, as far as X11 can tell.
#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn an_agent_with_no_window_is_not_looked_for_where_its_inherited_variables_point() {
    let _cover = open_xterm("cover", "cat");
    let window = output_of(&["xdotool", "getactivewindow"]);
    let _terminal = tmux_with(&format!(
        "WINDOWID={} setsid -f sleep 900; cat",
        window.trim()
    ));
    let (_agent, session) = agent_running("sleep 900");
    assert_eq!(misses(&session, "It runs in no terminal.").out, "");
    assert_eq!(tmux_window(), "1");
}

#[sandboxed(rig(DESKTOP))]
fn a_tray_that_was_launched_from_tmux_says_when_it_cannot_raise_the_terminal() {
    output_of(&["tmux", "new-session", "-d", "sleep 900"]);
    let _windowless = Running::start(&[
        "socat",
        "EXEC:tmux attach,pty,setsid,ctty",
        "SYSTEM:cat >/dev/null",
    ]);
    until("a tmux client", || {
        !output_of(&["tmux", "list-clients"]).is_empty()
    });
    let _agent = agent_running("sleep 900");
    output_of(&[
        "tmux",
        "new-window",
        sandbox::program("trueidle-tray").to_str().unwrap(),
    ]);
    TrayMenu::find().click("Go to terminal");
    eventually("the reason", desktop::window);
}

fn shown_pane() -> String {
    output_of(&["tmux", "list-clients", "-F", "#{pane_id}"])
        .trim()
        .to_owned()
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn a_detached_tmux_is_attached_to_and_never_resumed() {
    let tmux = ["tmux", "-L", "it's mine"];
    output_of(
        &[
            &tmux[..],
            &[
                "new-session",
                "-d",
                "cat",
                ";",
                "split-window",
                "sleep 900",
                ";",
                "new-window",
            ],
        ]
        .concat(),
    );
    let (_agent, session) = agent_running("sleep 900");
    let attach = misses(&session, "No terminal is attached to its tmux.").out;
    let _terminal = open_xterm("terminal", &attach);
    let shown = || {
        output_of(
            &[
                &tmux[..],
                &["list-clients", "-F", "#{pane_current_command}"],
            ]
            .concat(),
        )
    };
    until("its pane", || shown() == "sleep\n");
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn of_two_clients_the_one_with_a_window_is_used_even_from_a_tmux_inside_another() {
    output_of(&[
        "tmux",
        "-L",
        "inner",
        "new-session",
        "-d",
        "sleep 900",
        ";",
        "new-window",
    ]);
    let _terminal = tmux_with("TMUX= tmux -L inner attach");
    let clients = || {
        output_of(&["tmux", "-L", "inner", "list-clients"])
            .lines()
            .count()
    };
    until("the first client", || clients() == 1);
    let _windowless = Running::start(&[
        "socat",
        "EXEC:tmux -L inner attach,pty,setsid,ctty",
        "SYSTEM:cat >/dev/null",
    ]);
    until("the second", || clients() == 2);
    await_window("terminal");
    let _cover = open_xterm("cover", "cat");
    let (_agent, session) = agent_running("sleep 900");
    succeeds(&["goto", &session]);
    let inner = output_of(&["tmux", "-L", "inner", "display", "-p", "#{window_index}"]);
    assert_eq!(
        [active_window(), tmux_window(), inner],
        ["terminal", "0", "0\n"]
    );
}

/// As on a Mac, where the Finder gives an app a short `PATH`.
#[sandboxed(rig(&["/tmp/rigs/like-macos.sh", "/tmp/rigs/desktop.sh", "--no-tray"]))]
fn tmux_is_found_off_the_path_and_with_its_variable_hidden() {
    output_of(&[
        "tmux",
        "-L",
        "work",
        "new-session",
        "-d",
        "sleep 900",
        ";",
        "new-window",
    ]);
    let _terminal = open_xterm("terminal", "exec tmux -L work attach");
    let ask = |question: &[&str]| output_of(&[&["tmux", "-L", "work"], question].concat());
    until("a tmux client", || !ask(&["list-clients"]).is_empty());
    let _cover = open_xterm("cover", "cat");
    let (_agent, session) = agent_running("sleep 900");
    assert!(
        command(&["goto", &session])
            .env("PATH", "/nowhere")
            .run()
            .status
            .success()
    );
    assert_eq!(
        [active_window(), ask(&["display", "-p", "#{window_index}"])],
        ["terminal", "0\n"]
    );
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn a_terminal_inside_the_pane_is_not_claimed() {
    let _terminal = tmux_with("script -qc 'sleep 900' /dev/null");
    await_window("terminal");
    let (_agent, session) = agent_running("sleep 900");
    misses(&session, "a terminal of its own inside script");
    assert_eq!(tmux_window(), "0");
}

#[sandboxed]
fn each_of_two_codex_terminals_in_one_folder_is_reached_and_one_that_has_gone_is_not() {
    let codex = Codex::prepare(
        SANDBOXED,
        vec![("First", vec![say("One.")]), ("Second", vec![say("Two.")])],
    );
    let id_of = |reply: &str| {
        eventually(reply, || {
            Some(
                sessions(&status())
                    .iter()
                    .find(|session| session["last_reply"] == reply)?["id"]
                    .as_str()?
                    .to_owned(),
            )
        })
    };
    let first = codex.open(&[], "First");
    let one = id_of("One.");
    let second = codex.open(&[], "Second");
    let two = id_of("Two.");
    let _client = Running::start(&[
        "socat",
        "EXEC:tmux attach,pty,setsid,ctty",
        "SYSTEM:cat >/dev/null",
    ]);
    until("a tmux client", || !shown_pane().is_empty());
    // As a key that is bound in tmux runs it.
    let go = |id: &str| {
        output_of(&[
            "tmux",
            "run-shell",
            &format!("{} goto {id}", sandbox::program("trueidle").display()),
        ])
    };
    for (id, pane) in [(&one, &first), (&two, &second)] {
        go(id);
        assert_eq!(shown_pane(), pane.id());
    }
    output_of(&["tmux", "kill-pane", "-t", first.id()]);
    until("its terminal to go", || !sandbox::is_running(first.pid));
    eventually("its client to go", || {
        let outcome = trueidle_tests::cli::trueidle(&["goto", &one]);
        outcome
            .err
            .contains("nothing says which terminal")
            .then(|| assert_eq!(outcome.out, ""))
    });
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn in_zellij_the_pane_is_found_in_another_tab_and_its_own_client_is_raised() {
    let zellij = tool("zellij/bin/zellij").display().to_string();
    fs::create_dir("/tmp/home/.config/zellij").unwrap();
    fs::write(
        "/tmp/home/.config/zellij/config.kdl",
        "show_startup_tips false\nshow_release_notes false\n",
    )
    .unwrap();
    let focused = |session| {
        let listed = std::process::Command::new(&zellij)
            .args(["-s", session, "action", "list-clients"])
            .run();
        String::from_utf8_lossy(&listed.stdout)
            .lines()
            .skip(1)
            .collect::<String>()
    };
    let open = |session| {
        // Zellij gives the window a title of its own.
        let terminal = Running::start(&["xterm", "-e", &zellij, "-s", session]);
        until("its client", || {
            focused(session).contains("terminal_0") && active_window().contains(session)
        });
        (terminal, output_of(&["xdotool", "getactivewindow"]))
    };
    let (terminal, window) = open("work");
    for (pane, action) in [
        &["new-pane", "--", "sleep", "900"][..],
        &["new-pane"],
        &["new-tab"],
    ]
    .into_iter()
    .enumerate()
    {
        output_of(&[&[&zellij, "-s", "work", "action"], action].concat());
        until("the new pane", || {
            focused("work").contains(&format!("terminal_{}", pane + 1))
        });
    }
    let _other = open("other");
    let (_agent, session) = agent_running("sleep 900");
    succeeds(&["goto", &session]);
    assert!(focused("work").contains("terminal_1") && focused("other").contains("terminal_0"));
    assert_eq!(output_of(&["xdotool", "getactivewindow"]), window);
    drop(terminal);
    until("its client to go", || focused("work").is_empty());
    assert_eq!(
        misses(&session, "No terminal is attached to its zellij.").out,
        "zellij attach work\n"
    );
}
