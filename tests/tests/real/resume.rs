//! After Reset, the conversation starts again in its tmux pane, if the pane's own shell waits
//! there.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;
use trueidle_tests::agent::{Pane, claude, prepare};
use trueidle_tests::cli::{status, succeeds, trueidle};
use trueidle_tests::codex::{Codex, OTHER_TMP, UNSANDBOXED};
use trueidle_tests::desktop::{TrayMenu, screenshot};
use trueidle_tests::model::Model;
use trueidle_tests::other_agents::Agent;
use trueidle_tests::sandbox::{DESKTOP, count_running, output_of, tool};
use trueidle_tests::webdriver::Window;
use trueidle_tests::{eventually, sandboxed, until};

fn enter(pane: &Pane, line: &str) {
    pane.type_text(line);
    pane.press("Enter");
}

/// A pane that runs `words`, in which `claude` is the real agent.
fn open(words: &[&str]) -> Pane {
    let variables: Vec<_> = prepare(&Model::start(Vec::new()))
        .iter()
        .map(|(name, value)| format!("{name}={value}"))
        .collect();
    _ = symlink(claude(), "/tmp/bin/claude");
    Pane::open(
        &variables
            .iter()
            .map(String::as_str)
            .chain(words.iter().copied())
            .collect::<Vec<_>>(),
    )
}

/// Starts the agent with a command line that has `{}` in its place, and waits for the end of its
/// first turn.
fn converse(pane: &Pane, line: &str) -> Value {
    enter(pane, &line.replace("{}", "claude 'Go ahead'"));
    eventually("the first turn", || {
        Some(status()["sessions"][0].clone()).filter(|session| session["last_reply"] == "Noted.")
    })
}

fn id_of(session: &Value) -> &str {
    session["id"].as_str().unwrap()
}

fn await_resumed(before: &Value) {
    until("the conversation to be back", || {
        let session = &status()["sessions"][0];
        session["id"] == before["id"]
            && session["pid"] != before["pid"]
            && session["state"] == "idle"
    });
}

#[sandboxed]
fn it_is_typed_at_the_prompt_of_bash_and_of_dash_without_what_was_typed_ahead() {
    for (shell, line) in [
        (
            "bash",
            "cd /; (cd /tmp/home/shop && {}); tmux send-keys -t $TMUX_PANE -l 'touch /tmp/ran '",
        ),
        ("dash", "{}"),
    ] {
        let pane = open(&[shell]);
        let session = converse(&pane, line);
        assert!(
            succeeds(&["reset", "--yes", "--resume", id_of(&session)])
                .contains("resumed it in its tmux pane")
        );
        await_resumed(&session);
        until("its past", || pane.screen().contains("Noted."));
        assert!(!fs::exists("/tmp/ran").unwrap());
        succeeds(&["reset", "--yes", id_of(&session)]);
    }
}

#[sandboxed]
fn nothing_is_typed_where_a_program_a_script_or_other_panes_would_get_it() {
    let script =
        "read -r line; eval \"$line\"; printf '$ '; read -r line; echo \"$line\" > /tmp/typed";
    for (words, line) in [
        (&["bash"][..], "{}; printf '$ '; cat > /tmp/typed"),
        (&["bash"], "bash -i -c \"{}; exec bash\""),
        (&["bash"], "tmux set -w synchronize-panes on; {}"),
        (&["bash", "-c", script], "{}"),
    ] {
        let pane = open(words);
        let session = converse(&pane, line);
        let outcome = trueidle(&["reset", "--yes", "--resume", id_of(&session)]);
        let command = format!("cd /tmp/home/shop && claude --resume {}", id_of(&session));
        assert!(
            outcome.code == 1 && outcome.out.contains(&command),
            "{line}: {outcome:?}"
        );
        assert!(
            !pane.screen().contains("&& claude") && !pane.screen().contains("^C"),
            "{line}"
        );
        assert_eq!(fs::read_to_string("/tmp/typed").unwrap_or_default(), "");
    }
}

#[sandboxed(rig(DESKTOP))]
fn the_button_resumes_and_copies_instead_once_the_pane_is_in_other_use() {
    let pane = open(&["bash"]);
    let window = Window::open(&[]);
    let reset = || {
        TrayMenu::find().click("Reset…");
        window.await_text("#reset-title", "Reset shop?");
        window.click("#reset-confirm");
        window.await_text("#reset-title", "shop was reset");
    };
    let session = converse(&pane, "{}");
    window.await_text(".summary", "Noted.");
    reset();
    assert_eq!(window.focused(), "Resume");
    screenshot("resume");
    window.click("#reset-resume");
    window.await_text("#reset-title", "shop was resumed");
    await_resumed(&session);

    let command = format!("cd /tmp/home/shop && claude --resume {}", id_of(&session));
    let refuses = |reason: &str| {
        window.click("#reset-resume");
        window.await_text("#reset-text", reason);
        window.await_text("#reset-copy", "Copied");
        assert_eq!(
            output_of(&["xclip", "-o", "-selection", "clipboard"]),
            command
        );
    };
    let resume_by_hand = || {
        enter(&pane, &command);
        await_resumed(&session);
        window.await_text(".project", "shop");
    };
    reset();
    pane.type_text("echo half");
    until("the half-typed line", || {
        pane.screen().trim_end().ends_with("echo half")
    });
    refuses("Something has been typed");
    screenshot("resume-refused");
    assert!(pane.screen().trim_end().ends_with("echo half"));

    pane.press("C-u");
    resume_by_hand();
    reset();
    output_of(&["tmux", "copy-mode", "-t", pane.id()]);
    refuses("copy mode");

    pane.press("q");
    resume_by_hand();
    reset();
    enter(&pane, "sleep 900");
    until("the program", || count_running("sleep 900") == 1);
    refuses("other than the shell");
    assert_eq!(count_running("sleep 900"), 1);
}

#[sandboxed]
fn it_keeps_the_flags_and_the_config_folder_and_passes_over_an_alias() {
    let pane = open(&["bash"]);
    output_of(&[
        "sh",
        "-c",
        "cd && mv .claude .claude-work && cp .claude.json .claude-work 2>/dev/null; true",
    ]);
    let line = "alias claude='claude --model alias'; CLAUDE_CONFIG_DIR=~/.claude-work \\{} --disallowedTools Bash 'Edit(*)'";
    let session = converse(&pane, line);
    succeeds(&["reset", "--yes", "--resume", id_of(&session)]);
    let pid = status()["sessions"][0]["pid"].clone();
    let read = |name: &str| {
        fs::read_to_string(format!("/proc/{pid}/{name}"))
            .unwrap()
            .replace('\0', " ")
    };
    assert_eq!(
        read("cmdline"),
        format!(
            "claude --resume {} --disallowedTools Bash Edit(*) ",
            id_of(&session)
        )
    );
    assert!(read("environ").contains("CLAUDE_CONFIG_DIR=/tmp/home/.claude-work "));
}

#[sandboxed]
fn nothing_is_typed_if_another_program_started_the_agent_or_has_replaced_the_shell() {
    for (line, reason) in [
        (
            "timeout --foreground 900 {}",
            "Another program had started it",
        ),
        (
            "setpriv --no-new-privs {}",
            "Another program had started it",
        ),
        (
            "{}; exec bash -c 'printf \">>> \"; read -r line; echo \"$line\" > /tmp/typed'",
            "other than the shell",
        ),
    ] {
        let pane = open(&["bash"]);
        let session = converse(&pane, line);
        let outcome = trueidle(&["reset", "--yes", "--resume", id_of(&session)]);
        assert!(
            outcome.code == 1 && outcome.err.contains(reason),
            "{line}: {outcome:?}"
        );
        assert!(
            outcome.out.contains("claude --resume") && !pane.screen().contains("&& env"),
            "{line}"
        );
    }
}

#[sandboxed]
fn it_is_no_success_if_the_session_does_not_come_back() {
    let pane = open(&["bash"]);
    let session = converse(&pane, "{}; rm -r ~/.claude/projects");
    let outcome = trueidle(&["reset", "--yes", "--resume", id_of(&session)]);
    assert!(
        outcome.code == 1 && outcome.err.contains("The command was typed, and"),
        "{outcome:?}"
    );
}

/// `words` are the agent's variables, and then its program.
fn comes_back_with(flag: &str, mut words: Vec<String>, prompt: &str) {
    let program = words.pop().unwrap();
    words.push("bash".into());
    let pane = Pane::open(&words.iter().map(String::as_str).collect::<Vec<_>>());
    let session = converse(&pane, &format!("{program} {flag} {prompt}"));
    assert!(succeeds(&["reset", "--yes", "--resume", id_of(&session)]).contains("and resumed it"));
    let pid = status()["sessions"][0]["pid"].clone();
    let arguments = fs::read_to_string(format!("/proc/{pid}/cmdline"))
        .unwrap()
        .replace('\0', " ");
    assert!(
        arguments.contains(flag) && !arguments.contains("Go ahead"),
        "{arguments}"
    );
}

#[sandboxed]
fn codex_comes_back_with_its_flags() {
    let _codex = Codex::prepare(UNSANDBOXED, Vec::new());
    let words = vec![
        OTHER_TMP.into(),
        tool("node_modules/.bin/codex").display().to_string(),
    ];
    comes_back_with("--no-daemon -s read-only", words, "'Go ahead'");
}

#[sandboxed]
fn copilot_comes_back_with_its_flags() {
    let model = Model::start(Vec::new());
    comes_back_with(
        "--deny-tool shell",
        Agent::Copilot.words(&model),
        "-i 'Go ahead'",
    );
}

#[sandboxed]
fn qwen_comes_back_with_its_flags() {
    let model = Model::start(Vec::new());
    comes_back_with(
        "--approval-mode plan",
        Agent::Qwen.words(&model),
        "-i 'Go ahead'",
    );
}
