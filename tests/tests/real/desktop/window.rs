//! Open rows, the settings page and "Go to terminal", in the real window.

use std::process::Command;
use std::time::Duration;

use serde_json::json;
use trueidle_tests::agent::Interactive;
use trueidle_tests::cli::{await_state, status, succeeds, task_id, tasks};
use trueidle_tests::codex::{self, Codex};
use trueidle_tests::desktop::{self, TrayMenu, notifications, screenshot};
use trueidle_tests::model::{call, held, monitor, release, say, shell};
use trueidle_tests::sandbox::{DESKTOP, count_running, output_of};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::EndsInTime;
use trueidle_tests::webdriver::Window;
use trueidle_tests::{eventually, sandboxed, until};

#[sandboxed(rig(DESKTOP))]
fn a_row_opens_to_its_output_and_a_rule_is_made_seen_and_forgotten() {
    let window = Window::open(&[]);
    std::fs::create_dir_all("/tmp/home/shop").unwrap();
    let errors = ["7f9", "a41", "c03"]
        .map(|cart| format!("\u{1b}[31mERROR\u{1b}[0m upstream timed out (cart-{cart})\n"));
    std::fs::write("/tmp/home/shop/deploy.log", errors.concat()).unwrap();
    let log = "tail -f deploy.log";
    let cron = call(
        "CronCreate",
        json!({"cron": "*/10 * * * *", "prompt": "Check the canary"}),
    );
    let _agent = Interactive::start(vec![(
        "Go ahead",
        vec![
            monitor("Errors in deploy log", log),
            shell("Dev server", "sleep 900"),
            cron,
        ],
    )]);
    let row = format!("[data-task={}]", task_id("Errors in deploy log"));
    window.click(&format!("{row} .what"));
    window.await_text(".output", "ERROR upstream timed out");
    window.await_text(".facts", "% ·");
    window.click(&format!(
        "[data-task='{}'] .no-stop",
        task_id("Check the canary")
    ));
    window.await_text(".why", "schedule");
    window.click("[data-task]:has(.why:not([hidden])) .ignore");
    window.await_text(".chip", "not waited for");
    window.screenshot("open-row");
    window.click(".copy");
    until("the command", || {
        output_of(&["sh", "-c", "xclip -o -selection clipboard; true"]) == log
    });

    window.click(".always");
    until("the rule", || {
        tasks(&status())[0]["ignored_by_rule"] == true
    });
    TrayMenu::find().click("Settings…");
    window.click("#settings[open] [aria-controls=agent-settings]");
    window.await_text("#rules", log);
    window.screenshot("settings");
    window.click("#rules button");
    until("the rule to go", || tasks(&status())[0]["ignored"] == false);
    window.script(
        "document.querySelector('#rule-pattern').value = arguments[0]",
        "tail -f *",
    );
    window.click("#new-rule button");
    window.await_text("#rules", "pattern, in every project");
    until("the pattern", || {
        tasks(&status())[0]["ignored_by_rule"] == true
    });
    window.click("#plugin");
    until("the plugin", || {
        succeeds(&["hooks", "status"]).starts_with("Installed")
    });
}

#[sandboxed(rig(DESKTOP))]
fn pausing_in_the_window_holds_notifications_until_the_menu_resumes_them() {
    let window = Window::open(&[]);
    let mut agent = StandIn::start("shop");
    TrayMenu::find().click("Settings…");
    window.await_element("#settings[open]");
    window.click("[name='notifications.paused']");
    until("the pause", || status()["notifications_paused"] == true);
    agent.begin_turn();
    agent.end_turn("Unheard.", "idle");
    window.await_element("[aria-label='shop: Finished']");
    // The tray has dealt with that rest's alert by the time that it shows a later change.
    agent.begin_turn();
    window.await_element("[aria-label='shop: Working']");
    TrayMenu::find().click("Resume notifications");
    until("the pause to end", || {
        status()["notifications_paused"] == false
    });
    agent.end_turn("Heard.", "idle");
    assert_eq!(
        eventually("it", || notifications().into_iter().next()).1,
        "Heard."
    );
}

#[sandboxed(rig(DESKTOP))]
fn long_work_offers_not_to_be_waited_for_and_a_restart_offers_the_plugin() {
    let mut agent = StandIn::start("shop");
    agent.lag = Duration::from_secs(601);
    agent.entry["startedAt"] = 0.into();
    agent.run_shell("bold", "Dev server", "sleep 900");
    agent.lag = Duration::ZERO;
    let window = Window::open(&[]);
    window.await_text(".release", "Don’t wait");
    window.click(".release");
    await_state("idle");

    succeeds(&["stop", "bold"]);
    agent.run_shell("bnew", "Dev server", "sleep 900");
    window.await_text("[data-task=bnew] .chip", "restarted");
    window.await_text("#plugin-offers", "Install plugin");
    TrayMenu::find().click("Stop all in shop");
    until("it to end", || count_running("sleep 900") == 0);
}

#[sandboxed(rig(DESKTOP))]
fn stop_tells_apart_tasks_that_have_one_id_in_two_sessions() {
    let mut agents = ["api", "docs", "shop"].map(StandIn::start);
    for (number, agent) in agents.iter_mut().enumerate() {
        agent.run_shell(
            "bsame",
            &format!("Server {number}"),
            &format!("sleep 91{number}"),
        );
    }
    let running = || ["sleep 910", "sleep 911", "sleep 912"].map(count_running);
    let window = Window::open(&[]);
    window.click(&format!(
        "[data-session^='{}-'] [data-task=bsame] .stop",
        agents[1].process.id()
    ));
    until("the second to end", || running() == [1, 0, 1]);
    TrayMenu::find().click("Stop “Server 2”");
    until("the third to end", || running() == [1, 0, 0]);
}

#[sandboxed(rig(DESKTOP))]
fn go_to_terminal_selects_the_pane_and_raises_the_window_or_offers_to_attach() {
    let write = call(
        "Write",
        json!({"file_path": "/tmp/home/shop/notes.md", "content": "x"}),
    );
    let agent = Interactive::start(vec![("Go ahead", vec![write])]);
    output_of(&["tmux", "new-window"]);
    let mut terminal = Command::new("xterm")
        .args(["-T", "terminal", "-e", "tmux", "attach"])
        .spawn()
        .unwrap();
    until("a tmux client", || {
        !output_of(&["tmux", "list-clients"]).is_empty()
    });
    let window = Window::open(&[]);
    window.await_text(".state", "Needs approval");
    assert_eq!(window.texts(".about code"), ["notes.md"]);
    screenshot("needs-you");
    window.press("Shift_L");
    window.click(".need .terminal");
    until("the terminal", || {
        output_of(&["sh", "-c", "xdotool getactivewindow getwindowname; true"]) == "terminal\n"
    });
    assert_eq!(
        output_of(&["tmux", "display", "-p", "#{pane_pid}"]).trim(),
        agent.pid.to_string()
    );

    terminal.kill().unwrap();
    terminal.await_exit();
    until("no tmux client", || {
        output_of(&["tmux", "list-clients"]).is_empty()
    });
    TrayMenu::find().click("Go to terminal");
    window.await_text("#reset-command", "attach -t");
    window.screenshot("detached-tmux");
}

#[sandboxed(rig(DESKTOP))]
fn a_hundred_sessions_with_long_and_right_to_left_text_fit_the_window() {
    let mut agents: Vec<_> = (0..100)
        .map(|number| StandIn::start(&format!("project-{number}")))
        .collect();
    agents[0].entry["name"] = "תיקון תהליך התשלום <b>בחנות</b> והרצת הבדיקות כולן".into();
    agents[0].run_shell(
        "brtl",
        "مراقبة سجل الأخطاء\u{202e} \u{2067}123",
        &format!("sleep 900; echo {}", "long".repeat(2000)),
    );
    agents[0].run_shell("blong", &"Unbroken".repeat(100), "sleep 901");
    agents[1].begin_turn();
    agents[2].begin_turn();
    agents[2].end_turn("All 12 pages build and the links check out.", "idle");
    for theme in ["dark", "light"] {
        let window = Window::open(&[("GTK_THEME", &format!("Adwaita:{theme}"))]);
        window.await_text(".fold", "98 idle sessions");
        window.screenshot(&format!("crowded-{theme}-folded"));
        window.click("[data-section=idle] .fold");
        until("every session", || {
            window.texts(".session, .placeholder").len() == 100
        });
        window.script("document.querySelector('#scroller').scrollTop = 1e6", "");
        window.await_text(".session .project", "project-99");
        assert!(
            !window
                .texts(".name")
                .concat()
                .contains(['\u{202e}', '\u{2067}'])
        );
        window.click("[data-task=brtl] .what");
        window.await_text(".output", "No output yet");
        let sticks_out = "return [...document.querySelectorAll('.session *:not(.command *, .summary *)')].filter((it) => it.getBoundingClientRect().right > innerWidth).length";
        assert_eq!(window.script(sticks_out, ""), 0);
        window.screenshot(&format!("crowded-{theme}"));
    }
}

#[sandboxed(rig(DESKTOP))]
fn both_agents_share_the_list_and_each_session_says_whose_it_is() {
    let window = Window::open(&[]);
    let mut claude = StandIn::start("api");
    claude.run_shell("b1", "Wait for CI", "sleep 900");
    let work = vec![
        codex::terminals(&[json!("sleep 901")]),
        codex::subagent("tests", "Check it"),
    ];
    let check = codex::terminals(&[
        json!("sleep 902"),
        json!({"cmd": "sleep 903", "yield_time_ms": 30_000}),
    ]);
    let codex = Codex::prepare(
        codex::UNSANDBOXED,
        vec![("Serve it", work), ("Check it", vec![check])],
    );
    let _pane = codex.open(&["--no-daemon"], "Serve it");
    window.await_text(".agent", "Claude");
    window.await_text(".agent", "Codex");
    window.await_text(".name", "tests");
    let row = eventually("the terminal", || {
        tasks(&status())
            .into_iter()
            .find(|task| task["command"] == "sleep 901")
    });
    let row = format!("[data-task='{}']", row["id"].as_str().unwrap());
    window.click(&format!("{row} .what"));
    window.await_text(".facts", "process");
    screenshot("both-agents");
    window.click(&format!("{row} .stop"));
    until("its end", || count_running("sleep 901") == 0);
    assert_eq!(count_running("sleep 900"), 1);
}

#[sandboxed(rig(DESKTOP))]
fn where_opencode_lacks_the_plugin_the_window_offers_it_for_opencode_alone() {
    trueidle_tests::other_agents::Agent::OpenCode.prepare();
    let window = Window::open(&[]);
    window.await_text("#needed-plugin", "OpenCode");
    window.screenshot("plugin-offer");
    window.click("#needed-plugin button");
    until("the offer to go", || {
        window.texts("#needed-plugin").is_empty()
    });
    let status = succeeds(&["hooks", "status"]);
    let installed: Vec<_> = status
        .lines()
        .filter(|line| line.starts_with("Installed"))
        .collect();
    assert_eq!(
        installed,
        ["Installed: /tmp/home/.config/opencode/plugins/trueidle.js"]
    );
}

#[sandboxed(rig(DESKTOP))]
fn the_window_is_as_tall_as_its_rows_until_the_person_resizes_it() {
    output_of(&["xdotool", "mousemove", "1", "700"]);
    let mut agents = vec![StandIn::start("shop")];
    agents[0].run_shell("b1", "Server", "sleep 900");
    let window = Window::open(&[]);
    let height = || window.script("return innerHeight", "").as_u64().unwrap();
    let slack = "const it = document.querySelector('#scroller');
        return it.getBoundingClientRect().bottom - document.querySelector('#sessions').getBoundingClientRect().bottom";
    let await_fit = |row: &str| {
        window.await_text(".name", row);
        until("it to fit", || {
            window.script(slack, "").as_f64().unwrap().abs() <= 1.
        });
        height()
    };
    let with_one = await_fit("Server");
    window.screenshot("fitted");
    agents[0].run_shell("b2", "Build", "sleep 901");
    assert!(await_fit("Build") > with_one);
    window.script("document.querySelector('#open-history').click()", "");
    until("room for the history", || height() >= 600);
    window.press("Escape");
    await_fit("Build");

    output_of(&[
        "xdotool",
        "windowsize",
        &eventually("the window", desktop::window),
        "440",
        "400",
    ]);
    until("the person's height", || height() == 400);
    agents[0].run_shell("b3", "Tests", "sleep 902");
    window.await_text(".name", "Tests");
    window.screenshot("resized");
    assert_eq!(height(), 400);
    window.script(
        "document.querySelector('#app-menu').click(); document.querySelectorAll('#menu button')[2].click()",
        "",
    );
    assert!(await_fit("Tests") < 400);
    for number in 0..30 {
        agents.push(StandIn::start(&format!("project-{number}")));
        agents[number + 1].begin_turn();
    }
    until("the screen's edge", || height() > 600 && window.scrolls());
}

#[sandboxed(rig(DESKTOP))]
fn a_long_reply_keeps_its_question_and_outlasts_a_wake() {
    let window = Window::open(&[]);
    let reply =
        "I moved the rounding into `Cart::total`, so each line is no longer rounded by itself. "
            .repeat(7)
            + "Should I also migrate the old orders?";
    let agent = Interactive::start(vec![
        (
            "Go ahead",
            vec![
                shell("Dev server", "sleep 905"),
                shell("Tests", &held("tests")),
            ],
        ),
        ("Tests\\\" completed", vec![say("All 212 tests pass.")]),
        ("in background", vec![say(&reply)]),
    ]);
    window.await_text(".summary", "Should I also migrate the old orders?");
    window.screenshot("short-reply");
    window.click(&format!("[data-task={}] .stop", task_id("Dev server")));
    until("the wake", || {
        agent.model.times_told("failed with exit code") > 0
    });
    await_state("background");
    release("tests");
    assert_eq!(
        eventually("the notification", || notifications().pop()).1,
        "All 212 tests pass."
    );
    window.click(".session .opener");
    window.await_text(".prompt-reply", &reply.replace('`', ""));
    screenshot("reply-to-the-prompt");
}
