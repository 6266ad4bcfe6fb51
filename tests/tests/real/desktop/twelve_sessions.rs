//! Twelve real sessions of mixed agents, at the end of a day.

use std::fs;
use std::net::TcpStream;

use serde_json::{Value, json};
use trueidle_tests::agent::{self, Interactive, Pane, claude};
use trueidle_tests::cli::{sessions, status, succeeds, tasks};
use trueidle_tests::codex::{self, Codex};
use trueidle_tests::desktop::{FULL_HD, TrayMenu, notifications};
use trueidle_tests::model::{Model, Rules, call, monitor, say, shell, thinks};
use trueidle_tests::other_agents::{Agent, submit};
use trueidle_tests::sandbox::{count_running, is_running, output_of};
use trueidle_tests::webdriver::Window;
use trueidle_tests::{eventually, sandboxed, until};

const PROJECTS: [&str; 8] = [
    "api", "billing", "web", "search", "worker", "docs", "checkout", "notes",
];
const PACKAGE: &str =
    r#"{"scripts": {"dev": "node server.js 5173", "preview": "node server.js 3000"}}"#;
const SERVER: &str =
    "require('http').createServer((_, reply) => reply.end()).listen(process.argv[2])";
const LONG_REPLY: &str = "## Rounding is fixed\n\nEach line was rounded by itself. `Cart::total` now rounds once.\n\n\
    1. Tax is added first\n2. Three tests cover <img src=x onerror=alert(1)> discounts\n\n\
    ```rust\nlet total = sum.round_dp(2);\n```\n\nShall I open the pull request?";

fn start(project: &str, title: &str, rules: Rules) -> Interactive {
    let folder = format!("/tmp/home/{project}");
    fs::write(format!("{folder}/package.json"), PACKAGE).unwrap();
    fs::write(format!("{folder}/server.js"), SERVER).unwrap();
    let prompts = !rules.is_empty();
    let agent = Interactive::launch_in(&folder, &claude(), rules, &["--name", title]);
    if prompts {
        agent.submit("Go ahead");
    }
    agent
}

fn works(calls: Vec<Value>, then: Value) -> Rules {
    vec![("Go ahead", calls), ("in background", vec![then])]
}

fn start_claude_codes() -> Vec<Interactive> {
    let folders = PROJECTS.map(|project| format!("/tmp/home/{project}"));
    agent::trust(&folders.each_ref().map(String::as_str));
    succeeds(&["hooks", "install", "claude-code"]);
    let beats = monitor("Errors in deploy log", "while sleep 2; do echo WARN; done");
    let write = call(
        "Write",
        json!({"file_path": "/tmp/home/billing/prices.csv", "content": "x"}),
    );
    let preview = json!({"command": "(setsid npm run preview >/dev/null 2>&1 &)"});
    let watcher = shell("Tests on each save", "node --watch package.json.js 2>&1");
    fs::write("/tmp/home/search/package.json.js", "").unwrap();
    let build = shell("Build the release image", "sleep 901 && echo built");
    vec![
        start("billing", "Release 2.4", vec![("Go ahead", vec![write])]),
        start(
            "web",
            "Add dark mode",
            works(vec![shell("Dev server", "npm run dev")], thinks("never")),
        ),
        start(
            "search",
            "Rebuild the index",
            works(vec![watcher], thinks("never")),
        ),
        start(
            "worker",
            "Retry failed jobs",
            works(vec![build], say("Pushed. I will report back.")),
        ),
        start(
            "docs",
            "Update the guide",
            vec![("Go ahead", vec![call("Bash", preview)])],
        ),
        start(
            "checkout",
            "Fix rounding",
            vec![("Go ahead", vec![say(LONG_REPLY)])],
        ),
        start("notes", "Tidy the wiki", Vec::new()),
        start("api", "Deploy 2.4", vec![("Go ahead", vec![beats])]),
    ]
}

fn start_the_others() -> Vec<Pane> {
    let rules = vec![
        ("Plan", vec![say("The Terraform plan is clean.")]),
        ("Upgrade", vec![thinks("never")]),
    ];
    let codex = Codex::prepare(codex::UNSANDBOXED, rules);
    let mut panes =
        Vec::from(["Plan it", "Upgrade it"].map(|prompt| codex.open(&["--no-daemon"], prompt)));
    for (agent, command) in [
        (Agent::Copilot, "sleep 902; true"),
        (Agent::Qwen, "sleep 903; true"),
    ] {
        agent.prepare();
        let model = Model::start(vec![("Check it", vec![agent.shell("Type check", command)])]);
        let pane = agent.open(&model, &["--yolo"]);
        submit(&pane, "Check it");
        panes.push(pane);
    }
    panes
}

fn listens(port: u16) -> bool {
    TcpStream::connect(("localhost", port)).is_ok()
}

#[sandboxed(rig(FULL_HD))]
fn every_stop_is_in_view_and_one_answer_stops_everything() {
    output_of(&["xdotool", "mousemove", "1", "1000"]);
    let window = Window::open(&[("GTK_THEME", "Adwaita:light")]);
    let _panes = start_the_others();
    let agents = start_claude_codes();
    window.await_text(".state", "Runaway");
    window.await_text(".state", "Needs approval");
    // The server's turn is still running.
    window.await_text("[aria-label='web: Working'] .chip", ":5173");
    window.await_text("[aria-label^='docs:'] .chip", ":3000");
    window.await_text("[aria-label^='docs:'] .name", "npm run preview");
    until("seven Stops", || window.texts(".stop").len() == 7);
    assert_eq!(sessions(&status()).len(), 12);
    assert_eq!(window.texts("#sessions .project")[..2], ["api", "billing"]);
    assert_eq!(
        window.texts(".heading h2"),
        ["Needs you", "Running", "Finished"]
    );
    until("every row to be in view", || !window.scrolls());
    let said = notifications();
    let question = (
        "checkout · Fix rounding".into(),
        "Shall I open the pull request?".into(),
    );
    assert!(said.contains(&question), "{said:?}");
    window.picture("twelve");
    let menu = TrayMenu::find();
    assert!(
        menu.tooltip()
            .contains("\napi: Runaway\nbilling: Needs approval\n")
    );
    assert!(succeeds(&["status"]).starts_with("NEEDS YOU\napi "));
    assert!(succeeds(&["status", "--line"]).starts_with("1 runaway · 1 needs you"));

    filter(&window);
    read_the_long_reply(&window);

    succeeds(&["stop", ":5173"]);
    assert!(!listens(5173) && listens(3000));
    until("its row to go", || window.texts(".stop").len() == 6);
    window.click("[data-section=running] .offer");
    window.await_text("#everything-title", "Stop 6 tasks?");
    assert_eq!(window.focused(), "Cancel");
    window.click("#everything-confirm");
    window.await_text("#everything-title", "Stopped 6 tasks");
    assert!(!listens(3000));
    assert_eq!(
        ["sleep 901", "sleep 902", "sleep 903"].map(count_running),
        [0; 3]
    );
    until("no task", || tasks(&status()).is_empty());
    assert!(agents.iter().all(|agent| is_running(agent.pid)));
}

fn filter(window: &Window) {
    for (typed, projects) in [
        ("3000", vec!["docs"]),
        ("NPM dev", vec!["web"]),
        ("dark mode", vec!["web"]),
        ("wiki", vec!["notes"]),
        ("qwen", vec!["shop · Qwen"]),
        ("nonsense", vec![]),
    ] {
        window.press("Shift_L");
        output_of(&["xdotool", "type", typed]);
        until(typed, || {
            let shown = window.texts("#sessions .project");
            shown.len() == projects.len()
                && shown
                    .iter()
                    .zip(&projects)
                    .all(|(label, start)| label.starts_with(start))
        });
        window.await_text(
            "#search-history",
            &format!("Search the history for “{typed}”"),
        );
        window.picture(&format!("twelve-filter-{}", typed.replace(' ', "-")));
        window.press("Escape");
    }
    output_of(&["xdotool", "type", "terraform"]);
    window.await_text("#no-match", "Nothing");
    window.click("#search-history button");
    eventually("the entry", || {
        (window.texts("#entries .summary") == ["The Terraform plan is clean."]).then_some(())
    });
    window.press("Escape");
    window.press("Escape");
}

fn read_the_long_reply(window: &Window) {
    window.click("[aria-label='Details of checkout']");
    window.await_text(".reply h4", "Rounding is fixed");
    assert_eq!(
        window.texts(".reply li"),
        [
            "Tax is added first",
            "Three tests cover <img src=x onerror=alert(1)> discounts"
        ]
    );
    assert_eq!(window.texts(".reply pre"), ["let total = sum.round_dp(2);"]);
    assert_eq!(window.script("return document.images.length", ""), 0);
    assert_eq!(
        window.texts(".open [data-offer=terminal]"),
        ["Go to terminal"]
    );
    window.picture("twelve-reply");
    window.click("[aria-label='Details of checkout']");
}
