//! The files that a released build wrote still open whole.

use std::fs;

use serde_json::{Value, json};
use tempfile::TempDir;
use trueidle_engine::{Places, SettingsFile};
use trueidle_tests::cli::{status, tasks};
use trueidle_tests::desktop::{self, start_tray};
use trueidle_tests::sandbox::{self, DESKTOP, PLAIN, output_of};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{eventually, until};

#[test]
fn the_settings_of_0_1_0_open_whole() {
    let folder = TempDir::new().unwrap();
    let file = SettingsFile::of(&Places::inside(folder.path()));
    fs::create_dir_all(file.path.parent().unwrap()).unwrap();
    fs::write(&file.path, include_str!("../../fixtures/released/0.1.0/settings.toml")).unwrap();
    let (settings, problems) = file.load();
    assert_eq!(problems, [""; 0]);
    let settings = json!(settings);
    for (pointer, value) in [
        ("/roots", json!(["/srv/agent", "~/work/.claude"])),
        ("/notifications/done", json!(false)),
        ("/notifications/failed", json!(false)),
        ("/notifications/unfinished", json!(false)),
        ("/notifications/stalled", json!(false)),
        ("/notifications/needs_input", json!(true)),
        ("/notifications/runaway", json!(true)),
        ("/notifications/sound", json!(false)),
        ("/notifications/shortest_work_seconds", json!(30)),
        ("/notifications/muted_projects", json!(["docs", "~/code/blog"])),
        ("/notifications/paused", json!(true)),
        ("/runaway/output_mib", json!(1)),
        ("/runaway/output_mib_per_minute", json!(0)),
        ("/runaway/wakes_per_minute", json!(3)),
    ] {
        assert_eq!(settings.pointer(pointer), Some(&value), "{pointer}");
    }
}

/// A rule is for a shell's command, a monitor's, or a schedule's prompt.
#[test]
fn the_rules_of_0_1_0_still_cover_their_tasks() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        start_one_task_of_each_kind(&mut agent);
        let by_rule = || Vec::from_iter(tasks(&status()).iter().map(|task| task["ignored_by_rule"] == true));
        assert_eq!(by_rule(), [false; 3]);
        install("settings.toml");
        assert_eq!(by_rule(), [true; 3]);
    });
}

#[test]
fn the_window_opens_where_0_1_0_left_it() {
    sandbox::run(DESKTOP, || {
        install("window.json");
        let mut tray = start_tray(&["--window"]);
        let id = eventually("the window", desktop::window);
        until("its pin", || output_of(&["xprop", "-id", &id, "_NET_WM_STATE"]).contains("ABOVE"));
        until("its place and size", || {
            let geometry = output_of(&["xdotool", "getwindowgeometry", &id]);
            geometry.contains("Position: 120,90") && geometry.contains("Geometry: 500x380")
        });
        sandbox::kill(&mut tray);
    });
}

fn install(name: &str) {
    fs::create_dir_all("/tmp/home/.config/trueidle").unwrap();
    fs::copy(format!("/tmp/fixtures/released/0.1.0/{name}"), format!("/tmp/home/.config/trueidle/{name}"))
        .unwrap();
}

fn start_one_task_of_each_kind(agent: &mut StandIn) {
    let record = |agent: &StandIn, tool: &str, input: Value, answer: Value| {
        let call = json!({"type": "tool_use", "id": tool, "name": tool, "input": input});
        agent.append(json!({"type": "assistant", "message": {"content": [call]}}));
        let result = json!({"type": "tool_result", "tool_use_id": tool});
        agent.append(json!({"type": "user", "message": {"content": [result]}, "toolUseResult": answer}));
    };
    agent.run_shell("bserver", "Dev server", "sleep 900");
    let watch = "echo \"it's\" C:\\logs\nsleep 901";
    agent.start_process("bmonitor", watch);
    record(
        agent,
        "Monitor",
        json!({"description": "Watch", "command": watch}),
        json!({"taskId": "bmonitor"}),
    );
    let cron = json!({"cron": "0 3 * * *", "prompt": "Nightly check"});
    record(agent, "CronCreate", cron, json!({"id": "c1", "humanSchedule": "Every night", "recurring": true}));
}
