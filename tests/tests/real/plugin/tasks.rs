//! Stop on each kind of task.

use serde_json::json;
use trueidle_tests::agent::Interactive;
use trueidle_tests::cli::{await_state, status, succeeds, task_id, tasks};
use trueidle_tests::model::{
    call, foreground, held, monitor, release, say, shell, subagent, thinks,
};
use trueidle_tests::processes::Process;
use trueidle_tests::sandbox::{count_running, is_running, pids_running};
use trueidle_tests::{eventually, sandboxed, until};

use super::scene::{
    Scene, assert_told_of, configure, cron, parts_of, row, unruly, wakeup, work, write,
};

#[sandboxed]
fn a_shell_ends_whole_and_the_model_hears_why_with_its_next_prompt() {
    let scene = Scene::start(
        vec![(
            "Go ahead",
            vec![shell("One", &unruly(91)), shell("Two", "sleep 7092")],
        )],
        &[],
    );
    scene.lists(&["One", "Two"]);
    until("its children", || parts_of(91) == [1; 4]);
    scene.await_end_of_turn();
    let requests = scene.requests();
    let one = scene.stop("One", &[]);
    assert_eq!(
        (parts_of(91), count_running("sleep 7092")),
        ([0, 0, 0, 1], 1)
    );
    let two = scene.stop("Two", &[]);
    scene.watch.assert_alerts(&[]);
    let news = scene.next_news(requests);
    for id in &[one, two] {
        assert_told_of(&news, id);
    }
    scene.watch.assert_alerts(&["done"]);
}

#[sandboxed]
fn the_right_one_of_identical_monitors_ends() {
    let twin =
        "(set -m; exec -a part-of-$$ sleep 930 >/dev/null 2>&1 &); echo $$ >&2; sleep 931; true";
    let names = ["A", "B", "C"];
    let scene = Scene::start(
        vec![("Go ahead", names.map(|name| monitor(name, twin)).into())],
        &[],
    );
    scene.lists(&names);
    scene.await_end_of_turn();
    let leader = |name| {
        eventually("its pid", || {
            succeeds(&["output", &task_id(name)])
                .split_whitespace()
                .last()?
                .parse::<u32>()
                .ok()
        })
    };
    let leaders = names.map(leader);
    let requests = scene.requests();
    let alive = || {
        leaders.map(|pid| {
            (
                is_running(pid),
                count_running(&format!("part-of-{pid} 930")) == 1,
            )
        })
    };
    let id = scene.stop("B", &[]);
    assert_eq!(alive(), [(true, true), (false, false), (true, true)]);
    scene.stop("C", &[]);
    assert_eq!(alive(), [(true, true), (false, false), (false, false)]);
    scene.stop("A", &[]);
    scene.watch.assert_alerts(&[]);
    assert_told_of(&scene.next_news(requests), &id);
}

#[sandboxed]
fn a_subagent_goes_with_all_under_it_and_its_sibling_still_reports() {
    let scene = Scene::start(
        vec![
            (
                "Go ahead",
                vec![
                    subagent("Runaway", "RUNAWAY"),
                    subagent("Sibling", "SIBLING"),
                ],
            ),
            (
                "RUNAWAY",
                vec![
                    shell("Tests", &unruly(94)),
                    subagent("Nested", "NESTED"),
                    foreground(&unruly(95)),
                ],
            ),
            (
                "NESTED",
                vec![monitor("Log", "sleep 7096"), foreground("sleep 7097")],
            ),
            ("SIBLING", vec![foreground(&held("sibling"))]),
        ],
        &[],
    );
    scene.lists(&["Runaway", "Sibling", "Tests", "Nested", "Log"]);
    until("its commands", || {
        [94, 95].map(parts_of) == [[1; 4]; 2] && count_running("sleep 7097") == 1
    });
    scene.await_end_of_turn();
    let requests = scene.requests();
    let id = scene.stop("Runaway", &["Tests", "Nested", "Log"]);
    assert_eq!([94, 95].map(parts_of), [[0, 0, 0, 1]; 2]);
    assert_eq!(["sleep 7096", "sleep 7097"].map(count_running), [0, 0]);
    scene.watch.assert_alerts(&[]);
    let news = scene.next_news(requests);
    assert_told_of(&news, &id);
    assert!(!news.contains("<task-notification>"), "{news}");
    release("sibling");
    scene.watch.assert_alerts(&["done"]);
}

#[sandboxed]
fn the_last_shell_of_a_finished_subagent_wakes_nobody() {
    let rules = vec![
        ("Go ahead", vec![subagent("Review", "REVIEWER")]),
        ("REVIEWER", vec![shell("Tests", "sleep 7090")]),
    ];
    let scene = Scene::start(rules, &[]);
    until("its report", || {
        scene.agent.model.times_told("<status>completed") == 1
    });
    scene.lists(&["Tests"]);
    await_state("background");
    let owner = row("Tests")["parent"].clone();
    let requests = scene.requests();
    scene.stop("Tests", &[]);
    assert_eq!(count_running("sleep 7090"), 0);
    scene.watch.assert_alerts(&[]);
    assert_told_of(&scene.next_news(requests), owner.as_str().unwrap());
}

#[sandboxed]
fn the_last_shell_of_a_finished_subagent_goes_without_what_its_other_shell_left() {
    stop_the_last_shell_beside("(sleep 7092 >/dev/null 2>&1 &)");
}

#[sandboxed]
fn what_another_shell_left_is_spared_though_it_has_cleared_its_environment() {
    stop_the_last_shell_beside("(env -i HOME=$HOME sleep 7092 >/dev/null 2>&1 &)");
}

fn stop_the_last_shell_beside(server: &str) {
    let shells = vec![shell("Server", server), shell("Tests", "sleep 7091")];
    let rules = vec![
        ("Go ahead", vec![subagent("Review", "REVIEWER")]),
        ("REVIEWER", shells),
    ];
    let scene = Scene::start(rules, &[]);
    until("the server", || count_running("sleep 7092") == 1);
    scene.lists(&["Tests"]);
    await_state("background");
    succeeds(&["stop", &task_id("Tests")]);
    until("the rest", || {
        scene.watch.latest()["sessions"][0]["at_rest"] == true
    });
    assert_eq!(
        (count_running("sleep 7091"), count_running("sleep 7092")),
        (0, 1)
    );
    scene.watch.assert_alerts(&[]);
}

#[sandboxed]
fn a_subagents_stop_spares_the_daemon_that_it_started() {
    let commands = vec![
        shell("Server", "setsid -f sleep 7094 >/dev/null 2>&1"),
        foreground("sleep 7093"),
    ];
    let rules = vec![
        ("Go ahead", vec![subagent("Review", "REVIEWER")]),
        ("REVIEWER", commands),
    ];
    let scene = Scene::start(rules, &[]);
    let counts = || ["sleep 7093", "sleep 7094"].map(count_running);
    until("its commands", || counts() == [1, 1]);
    scene.await_end_of_turn();
    succeeds(&["stop", &task_id("Review")]);
    until("the rest", || {
        scene.watch.latest()["sessions"][0]["at_rest"] == true
    });
    assert_eq!(counts(), [0, 1]);
}

#[sandboxed]
fn a_stop_in_a_conversation_that_is_open_twice_leaves_both_at_rest() {
    let rules = vec![
        ("Go ahead", vec![subagent("Review", "REVIEWER")]),
        ("REVIEWER", vec![foreground("sleep 7095")]),
    ];
    let scene = Scene::start(rules, &[]);
    until("its command", || count_running("sleep 7095") == 1);
    scene.await_end_of_turn();
    let key = await_state("background")["sessions"][0]["key"].clone();
    let _second = Interactive::launch(Vec::new(), &["--resume", &scene.agent.session()]);
    succeeds(&["stop", "--all", key.as_str().unwrap()]);
    scene.watch.settle();
    until("the rest", || {
        scene.watch.latest()["sessions"][0]["at_rest"] == true
    });
    scene.watch.assert_alerts(&[]);
}

#[sandboxed]
fn a_stop_during_a_turn_reaches_the_model_in_it_and_leaves_its_alert() {
    let scene = Scene::start(
        vec![
            (
                "Go ahead",
                vec![
                    subagent("First", "THINKER"),
                    subagent("Second", "THINKER"),
                    foreground(&held("command")),
                ],
            ),
            ("THINKER", vec![thinks("never")]),
            ("tool_result", vec![thinks("reply"), say("All done.")]),
        ],
        &[],
    );
    scene.lists(&["First", "Second"]);
    let id = scene.stop("First", &[]);
    release("command");
    until("the note", || {
        scene
            .agent
            .model
            .times_told(&format!("background task {id} on purpose"))
            == 1
    });
    scene.stop("Second", &[]);
    release("reply");
    scene.watch.assert_alerts(&["done"]);
    assert_eq!(scene.watch.lines_of_type("alert")[0]["text"], "All done.");
    assert_eq!(scene.agent.model.times_told("<task-notification>"), 0);
}

const SLOW_SERVER: &str = r#"
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const result = {
    initialize: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "slow", version: "1" } },
    "tools/list": { tools: [{ name: "build", inputSchema: { type: "object" } }] },
  }[method];
  if (method === "notifications/cancelled") require("fs").writeFileSync("/tmp/cancelled", "");
  else if (id !== undefined && method !== "tools/call") console.log(JSON.stringify({ jsonrpc: "2.0", id, result: result ?? {} }));
});"#;

fn one_of_each_kind() -> Scene {
    write("/tmp/slow.js", SLOW_SERVER);
    let servers =
        json!({"mcpServers": {"slow": {"command": "node", "args": ["/tmp/slow.js"]}}}).to_string();
    let script =
        "export const meta = {name: 'survey', description: 'Survey'}; await agent('SURVEYOR')";
    let work = vec![
        call("Workflow", json!({"script": script})),
        call("mcp__slow__build", json!({})),
        subagent("Review", "REVIEWER"),
        monitor("Twin", "sleep 7082"),
        monitor("Twin", "sleep 7082"),
        cron("Nightly", false),
        wakeup("Check CI"),
    ];
    let scene = Scene::start(
        vec![
            // A workflow's agent is also shown the person's prompt.
            ("SURVEYOR", vec![foreground("sleep 7080")]),
            ("Go ahead", work),
            (
                "REVIEWER",
                vec![shell("Tests", "sleep 7081"), foreground("sleep 7083")],
            ),
        ],
        &["--mcp-config", &servers],
    );
    scene.lists(&[
        "Survey",
        "slow/build",
        "Review",
        "Tests",
        "Twin",
        "Twin",
        "Nightly",
        "Check CI",
    ]);
    until("the commands", || {
        ["sleep 7080", "sleep 7083"].map(count_running) == [1, 1]
    });
    scene.await_end_of_turn();
    assert!(
        tasks(&status())
            .iter()
            .all(|task| task["stoppable"] == true)
    );
    scene
}

#[sandboxed]
fn a_workflow_and_an_mcp_call_end_and_the_rest_goes_on() {
    let scene = one_of_each_kind();
    let requests = scene.requests();
    let ids = ["Survey", "slow/build"].map(|row| scene.stop(row, &[]));
    until("their ends", || {
        count_running("sleep 7080") == 0 && std::fs::exists("/tmp/cancelled").unwrap()
    });
    assert_eq!(
        ["sleep 7081", "sleep 7082", "sleep 7083"].map(count_running),
        [1, 2, 1]
    );
    scene.watch.assert_alerts(&[]);
    let news = scene.next_news(requests);
    for id in &ids {
        assert_told_of(&news, id);
    }
}

#[sandboxed]
fn stop_all_ends_every_kind_and_keeps_the_agent() {
    let scene = one_of_each_kind();
    let requests = scene.requests();
    assert_eq!(
        succeeds(&["stop", "--all", &scene.agent.session()]),
        "Stopped 8 tasks.\n"
    );
    assert_eq!(
        (
            tasks(&status()).len(),
            ["sleep 7081", "sleep 7082", "sleep 7083"].map(count_running)
        ),
        (0, [0; 3])
    );
    until("the workflow's command", || {
        count_running("sleep 7080") == 0
    });
    await_state("idle");
    scene.watch.assert_alerts(&[]);
    assert!(
        scene
            .next_news(requests)
            .contains("on purpose, with TrueIdle")
    );
    scene.watch.assert_alerts(&["done"]);
}

fn a_teammate_and_its_work_stop(mode: &str) {
    let teammate = json!({"description": "Check stock", "prompt": "COUNTER", "name": "checker", "team_name": "shop"});
    let work = vec![
        monitor("A", "sleep 7070"),
        monitor("B", "sleep 7070"),
        shell("Server", "sleep 7071"),
        foreground("sleep 7072"),
    ];
    let scene = Scene::start(
        vec![
            (
                "Go ahead",
                vec![call("Agent", teammate), shell("Own", "sleep 7073")],
            ),
            ("tool_result", vec![say("Started.")]),
            ("COUNTER", work),
        ],
        &["--teammate-mode", mode],
    );
    scene.lists(&["Check stock", "A", "B", "Server", "Own"]);
    until("its command", || count_running("sleep 7072") == 1);
    scene.await_end_of_turn();
    let requests = scene.requests();
    scene.stop("B", &[]);
    until("one twin", || pids_running("sleep 7070").len() == 1);
    let id = scene.stop("Check stock", &["A", "Server"]);
    until("its work", || {
        ["sleep 7070", "sleep 7071", "sleep 7072", "sleep 7073"].map(count_running) == [0, 0, 0, 1]
    });
    scene.stop("Own", &[]);
    await_state("idle");
    scene.watch.assert_alerts(&[]);
    assert_told_of(&scene.next_news(requests), &id);
}

#[sandboxed]
fn a_teammate_in_a_pane_stops() {
    a_teammate_and_its_work_stop("tmux");
}

#[sandboxed]
fn a_teammate_inside_its_lead_stops() {
    a_teammate_and_its_work_stop("in-process");
}

#[sandboxed]
fn it_works_with_the_bash_sandbox_deferred_tools_and_a_clear() {
    configure(json!({"sandbox": {"enabled": true, "enableWeakerNestedSandbox": true}}));
    succeeds(&["hooks", "install", "claude-code"]);
    let work = vec![
        subagent("Think", "THINKER"),
        shell("Server", "sleep 7060"),
        cron("Nightly", false),
    ];
    let settings = json!({"env": {"ENABLE_TOOL_SEARCH": "true"}}).to_string();
    let scene = Scene::open(
        vec![("Go ahead", work), ("THINKER", vec![thinks("never")])],
        &["--settings", &settings],
    );
    scene.agent.submit("Go ahead");
    scene.lists(&["Think", "Server", "Nightly"]);
    scene.await_end_of_turn();
    assert!(
        Process::all()
            .iter()
            .any(|process| process.command.contains("bwrap")
                && process.command.contains("sleep 7060"))
    );
    assert!(scene.agent.model.times_told("deferred tools") > 0);
    let first = scene.agent.session();
    scene.agent.submit("/clear");
    until("the new conversation", || scene.agent.session() != first);
    scene.lists(&["Think", "Server", "Nightly"]);
    for row in &["Think", "Nightly", "Server"] {
        _ = scene.stop(row, &[]);
    }
    assert_eq!(count_running("sleep 7060"), 0);
    await_state("idle");
    scene.watch.assert_alerts(&[]);
}

#[sandboxed]
fn work_that_was_handed_to_the_daemon_stops_there() {
    let work = vec![
        subagent("Think", "THINKER"),
        shell("Server", "sleep 7061"),
        shell("Kept", "sleep 7062"),
    ];
    let rules = vec![
        ("Go ahead", work),
        ("Async agent launched", vec![say("Started.")]),
        ("", vec![thinks("never")]),
    ];
    let scene = Scene::start(rules, &[]);
    scene.lists(&["Think", "Server", "Kept"]);
    scene.await_end_of_turn();
    until("the hand-over", || {
        scene.agent.press("Left");
        std::thread::sleep(std::time::Duration::from_secs(1));
        scene.agent.entry()["parkedJobId"].is_string()
    });
    until("the heir's Stop", || {
        let heir = &scene.watch.latest()["sessions"][0];
        heir["pid"].is_number()
            && heir["pid"] != scene.agent.pid
            && row("Think")["stoppable"] == true
    });
    for row in &["Think", "Server"] {
        _ = scene.stop(row, &[]);
    }
    assert_eq!(
        (count_running("sleep 7061"), count_running("sleep 7062")),
        (0, 1)
    );
    scene.watch.assert_alerts(&[]);
}

#[sandboxed]
fn a_stopped_subagent_is_not_brought_back_by_a_clear() {
    let scene = Scene::start(
        vec![
            (
                "Go ahead",
                vec![
                    subagent("Runaway", "RUNAWAY"),
                    subagent("Sibling", "SIBLING"),
                ],
            ),
            ("RUNAWAY", vec![foreground("sleep 7101")]),
            ("SIBLING", vec![foreground("sleep 7102")]),
            ("Work on", vec![foreground("sleep 7103")]),
        ],
        &[],
    );
    scene.lists(&["Runaway", "Sibling"]);
    until("their commands", || {
        count_running("sleep 7101") + count_running("sleep 7102") == 2
    });
    scene.await_end_of_turn();
    scene.stop("Runaway", &[]);
    let old = scene.agent.session();
    scene.agent.submit("/clear");
    until("the new conversation", || scene.agent.session() != old);
    scene.agent.submit("Work on");
    until("the turn's command", || count_running("sleep 7103") == 1);
    assert_eq!(work(&status()), ["Sibling"]);
}
