//! Eight real sessions, as the person finds them on coming back.

use std::fs;
use std::process::Command;
use std::time::Duration;

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_tests::agent::{self, Interactive, Pane, claude};
use trueidle_tests::cli::{Watch, column, history, sessions, status, succeeds, task_id};
use trueidle_tests::codex::{self, Codex};
use trueidle_tests::desktop::{TrayMenu, active_window};
use trueidle_tests::git::repository;
use trueidle_tests::model::{
    Model, Rules, call, held, monitor, refuses, release, say, shell, subagent, thinks,
};
use trueidle_tests::sandbox::{self, DESKTOP, output_of};
use trueidle_tests::waiting::{RunsInTime, within};
use trueidle_tests::webdriver::Window;
use trueidle_tests::{eventually, sandboxed, until};

const SERVER: &str = "node -e 'require(\"net\").createServer().listen(8000)'";
const API: &str = "/tmp/home/api";
const DARK: &str = "/tmp/home/a/shop";
const CHECKOUT: &str = "/tmp/home/b/shop";
const SEARCH: &str = "/tmp/home/search";
const BILLING: &str = "/tmp/home/billing";
const REPORTS: &str = "/tmp/home/reports";

fn start(folder: &str, title: &str, rules: Rules, flags: &[&str]) -> Interactive {
    let agent = Interactive::launch_in(
        folder,
        &claude(),
        rules,
        &[&["--name", title], flags].concat(),
    );
    agent.submit("Go ahead");
    agent
}

/// In the foreground, where it stays for as long as the test does.
fn endless(command: &str) -> Value {
    call(
        "Bash",
        json!({"description": "In the foreground", "command": command, "timeout": 600_000}),
    )
}

fn write(path: &str) -> Value {
    call("Write", json!({"file_path": path, "content": "x"}))
}

fn session(label: &str) -> Value {
    sessions(&status())
        .iter()
        .find(|session| session["label"] == label)
        .cloned()
        .unwrap_or_default()
}

fn row(label: &str) -> String {
    format!("#sessions [aria-label^='{label}:']")
}

/// The agents that are left running.
fn leave_eight_sessions() -> (Vec<Interactive>, Pane) {
    repository(
        agent::PROJECT,
        &[(DARK, "dark-mode"), (CHECKOUT, "checkout")],
    );
    agent::trust(&[API, DARK, CHECKOUT, SEARCH, BILLING, REPORTS]);
    succeeds(&["hooks", "install", "claude-code"]);
    let serve = vec![
        ("Go ahead", vec![shell("Dev server", SERVER)]),
        (
            "in background",
            vec![say("Dark mode is **in**. Should I push it to staging?")],
        ),
    ];
    let fix = vec![
        (
            "Go ahead",
            vec![
                write(&format!("{CHECKOUT}/cart.ts")),
                shell(
                    "End-to-end tests",
                    "sleep 3; echo cart.spec.ts failed; exit 1",
                ),
            ],
        ),
        (
            "<status>failed",
            vec![say("Rounding is fixed, but `cart.spec.ts` still fails.")],
        ),
    ];
    let cron = call(
        "CronCreate",
        json!({"cron": "7 3 1 1 *", "prompt": "Check the canary"}),
    );
    let index = vec![
        (
            "Go ahead",
            vec![
                subagent("Audit the index schema", "AUDIT every field"),
                cron,
                endless("sleep 900"),
            ],
        ),
        (
            "AUDIT",
            vec![say("Starting with the **tests**."), endless("sleep 901")],
        ),
    ];
    let agents = vec![
        start(DARK, "Add dark mode", serve, &[]),
        start(
            agent::PROJECT,
            "Explain the cart",
            vec![("Go ahead", vec![say("It is a <b>list</b>.")])],
            &[],
        ),
        start(
            API,
            "Drop legacy orders",
            vec![(
                "Go ahead",
                vec![write(&format!("{API}/migrations/0042_drop_orders.sql"))],
            )],
            &[],
        ),
        start(
            CHECKOUT,
            "Fix rounding",
            fix,
            &["--permission-mode", "acceptEdits"],
        ),
        start(
            BILLING,
            "Send invoices",
            vec![("Go ahead", vec![refuses("The prompt is refused.")])],
            &[],
        ),
        start(SEARCH, "Rebuild the index", index, &[]),
    ];
    let model = Model::start(vec![("Report", vec![say("The weekly report is written.")])]);
    assert!(
        Command::new(claude())
            .args(["-p", "Report"])
            .envs(agent::prepare(&model))
            .current_dir(REPORTS)
            .run()
            .status
            .success()
    );

    let codex = Codex::prepare(codex::UNSANDBOXED, vec![("Update", vec![thinks("never")])]);
    let crashing = codex.open(&["--no-daemon"], "Update the guide");
    let is_codex_at_work =
        |session: &&Value| session["agent"] == "codex" && session["turn_running"] == true;
    let pid = eventually("Codex's turn", || {
        sessions(&status()).iter().find(is_codex_at_work)?["pid"].as_u64()
    });
    until("the tray to list it", || {
        TrayMenu::find().tooltip().matches("Working").count() == 2
    });
    sandbox::signal(pid as u32, Signal::KILL);
    until("five rests", || history().len() == 5);
    succeeds(&["seen", &agents[1].session()]);
    (agents, crashing)
}

#[sandboxed(rig(DESKTOP))]
fn the_list_tells_where_to_go_next() {
    fs::write(
        "/tmp/home/.config/trueidle/window.json",
        r#"{"position": [40, 36], "size": [460, 680]}"#,
    )
    .unwrap();
    let window = Window::open(&[("GTK_THEME", "Adwaita:light")]);
    let (agents, _pane) = leave_eight_sessions();
    window.await_text(&row("shop · dark-mode"), "Should I push it to staging?");
    let has_stood = || (session("shop · dark-mode")["section"] == "needs_you").then_some(());
    within(Duration::from_secs(180), has_stood).expect("the reply behind the server");
    window.await_text("#summary", "2 need you · 4 new");

    let order = [
        "api",
        "shop · dark-mode",
        "search",
        "shop · checkout",
        "billing",
        "shop",
        "reports",
    ];
    let labels = window.texts("#sessions .project");
    let places =
        |text: String| order.map(|label| text.lines().position(|line| line.starts_with(label)));
    assert!(
        labels.len() == 7
            && labels
                .iter()
                .zip(order)
                .all(|(shown, label)| shown.starts_with(label)),
        "{labels:?}"
    );
    assert_eq!(
        window.texts(".heading h2"),
        ["Needs you", "Running", "Finished"]
    );
    let menu = TrayMenu::find();
    let table = succeeds(&["status"]);
    let rows = menu
        .rows()
        .into_iter()
        .map(|(_, label)| label + "\n")
        .collect::<String>();
    assert!(rows.starts_with("Go to api\n"), "{rows}");
    for text in [rows, table, menu.tooltip()] {
        let [api, dark, search, checkout, billing, _, reports] = places(text.clone());
        assert!(
            api.is_some() && [api, dark, search, checkout, billing, reports].is_sorted(),
            "{text}"
        );
    }
    window.await_text(&row("search"), "Running sleep 900");
    window.await_text(&row("search"), "1 tool call · running sleep 901");
    window.await_text(&row("shop · dark-mode"), ":8000");
    assert_eq!(
        window.texts(&format!("{} .summary *", row("shop · checkout"))),
        ["cart.spec.ts"]
    );
    output_of(&["dunstctl", "close-all"]);
    window.screenshot("eight-light");

    drop(window);
    let window = Window::open(&[("GTK_THEME", "Adwaita:dark")]);
    window.await_text("#summary", "2 need you · 4 new");
    window.screenshot("eight-dark");
    let scroll_to = "document.querySelector('#scroller').scrollTop = arguments[0]";
    window.script(scroll_to, "1000");
    window.screenshot("eight-dark-end");
    window.script(scroll_to, "0");
    use_by_keyboard_alone(&window);

    let mut terminal = Command::new("xterm")
        .args(["-T", "terminal", "-e", "tmux", "attach"])
        .spawn()
        .unwrap();
    until("a tmux client", || {
        active_window() == "terminal" && !output_of(&["tmux", "list-clients"]).is_empty()
    });
    let go = || {
        succeeds(&["goto"]);
        output_of(&["tmux", "list-clients", "-F", "#{pane_pid}"])
            .trim()
            .parse::<u32>()
            .unwrap()
    };
    assert_eq!(go(), agents[2].pid);
    agents[2].press("Escape");
    until("the answer", || session("api")["question"].is_null());
    assert_eq!([go(), go()], [agents[0].pid, agents[4].pid]);
    sandbox::kill(&mut terminal);
}

fn use_by_keyboard_alone(window: &Window) {
    for label in ["api", "shop · dark-mode", "search", "shop · checkout"] {
        window.press_to_focus("Next", &format!("Details of {label}"));
    }
    window.press("Return");
    window.await_text(
        ".recap",
        "Since your last prompt: 1 file edited · 1 command · 1 wake",
    );
    assert_eq!(window.texts(".recap li"), ["cart.ts"]);
    window.await_text(
        ".open .explanation",
        "TrueIdle waits for nothing: the session is truly idle.",
    );
    window.await_text(".open .explanation", "was shown as a desktop notification");
    window.await_text("#summary", "3 new");
    assert_eq!(window.texts("#sessions .project")[3], "shop · checkout");
    for name in [
        "Go to terminal",
        "Menu for shop · checkout",
        "Go to terminal",
        "Interrupt the turn in shop · checkout",
        "Stop all in shop · checkout",
        "Reset… (ends the agent)",
    ] {
        window.press_to_focus("Down", name);
    }
    window.press("Down");
    window.press("Return");
    window.await_text(".ended-task .output", "cart.spec.ts failed");
    window.screenshot("eight-opened");

    window.press_to_focus("Prior", "Details of shop · checkout");
    window.press_to_focus("Prior", "Details of search");
    window.press_to_focus("Down", "Go to terminal");
    window.press_to_focus("Down", "Menu for search");
    window.press("Down");
    window.press("Return");
    window.await_text(".full-command", "AUDIT every field");
    window.await_text(".latest", "Starting with the tests.");
    window.screenshot("eight-subagent");

    window.press("w");
    output_of(&["xdotool", "type", "eekly"]);
    window.press_to_focus("Down", "Search the history for “weekly”");
    window.press("Return");
    until("the filter", || {
        window.texts("#entries .project") == ["reports"]
    });
    window.press_to_focus("Down", "Done");
    window.press_to_focus("Down", "Details of reports");
    window.press("Return");
    window.await_text("#summary", "2 new");
    for _ in 0..6 {
        window.press("BackSpace");
    }
    until("all of it", || window.texts("#entries .project").len() == 5);
    assert_eq!(window.texts("#entries .agent"), [""; 0]);
    window.await_text("#entries .summary", "It is a <b>list</b>.");
    window.screenshot("history");
    window.press("Escape");
}

#[sandboxed]
fn what_codex_and_its_subagent_did_is_read_when_it_is_asked_for() {
    let watch = Watch::start(&[]);
    let patch = json!("*** Begin Patch\n*** Add File: guide.md\n+x\n*** End Patch");
    let edit = json!({"type": "custom_tool_call", "name": "exec", "input": format!("await tools.apply_patch({patch});")});
    let failing = codex::terminals(&[json!(format!("{}; echo dead link; exit 3", held("links")))]);
    let check = codex::terminals(&[json!({"cmd": held("check"), "yield_time_ms": 30_000})]);
    let rules = vec![
        (
            "Update it",
            vec![edit, failing, codex::subagent("tests", "Check it all")],
        ),
        ("Check it", vec![say("Checking."), check]),
    ];
    let codex = Codex::prepare(codex::UNSANDBOXED, rules);
    let _pane = codex.open(&["--no-daemon"], "Update it");
    let subagent = task_id("tests");
    let shown =
        || serde_json::from_str::<Value>(&succeeds(&["show", &subagent, "--json"])).unwrap();
    until("its command", || {
        shown()["task"]["doing"] == json!({"verb": "run", "subject": held("check")})
    });
    assert_eq!(
        shown()["errand"],
        json!({"prompt": "Check it all", "latest_text": "Checking."})
    );
    until("the turn's end", || {
        watch.latest()["sessions"][0]["state"] == "background"
    });
    for gate in ["links", "check"] {
        release(gate);
    }
    until("its rest", || history().len() == 1);

    let rest = &history()[0];
    assert_eq!(
        column(rest["tasks"].as_array().unwrap(), "output"),
        json!(["dead link\n"])
    );
    assert_eq!(
        succeeds(&["show", "--session", rest["session"].as_str().unwrap()]),
        "Since your last prompt: 1 file edited · 2 commands · 1 subagent\n  /tmp/home/shop/guide.md\n"
    );
}

#[sandboxed]
fn a_late_status_flags_a_runaway_by_wake_rate_as_a_watch_does() {
    let watch = Watch::start(&[]);
    let agent = Interactive::start(vec![(
        "Go ahead",
        vec![monitor("Beats", "while sleep 1; do echo beat; done")],
    )]);
    let flag = |snapshot: &Value| snapshot["sessions"][0]["tasks"][0]["runaway"].clone();
    until("the runaway", || flag(&watch.latest()).is_string());
    assert_eq!(flag(&status()), "wakes the model over 10 times a minute");
    let before = agent.session();
    agent.submit("/clear");
    until("the new conversation", || agent.session() != before);
    until("its row", || {
        status()["sessions"][0]["tasks"][0]["id"].is_string()
    });
    assert_eq!(flag(&status()), "wakes the model over 10 times a minute");
}
