//! What a newcomer meets: `doctor`, start at login, completions, and a Wayland desktop.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::{Child, Command, Stdio};

use serde_json::Value;
use trueidle_tests::agent::Interactive;
use trueidle_tests::cli::{Outcome, command, succeeds, trueidle, unprivileged};
use trueidle_tests::codex::{self, Codex};
use trueidle_tests::desktop::{self, TrayMenu, notifications, start_tray};
use trueidle_tests::sandbox::{
    self, DESKTOP, DESKTOP_WITHOUT_TRAY, WAYLAND, awaits_exit, count_running, output_of,
};
use trueidle_tests::sentinel::settled_notifications;
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::{EndsInTime, RunsInTime};
use trueidle_tests::webdriver::Window;
use trueidle_tests::{eventually, sandboxed, until};

fn check(outcome: &Outcome, name: &str) -> Value {
    let report: Value = serde_json::from_str(&outcome.out).unwrap();
    report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|check| check["name"] == name)
        .unwrap()
        .clone()
}

#[sandboxed(rig(DESKTOP))]
fn doctor_finds_a_healthy_desktop_and_sends_a_test_notification() {
    let _agent = StandIn::start("shop");
    let report = succeeds(&["doctor", "--notify"]);
    assert!(
        [
            "~/.claude",
            "Claude Code 2.1.358 (1 running)",
            "dunst",
            "can be watched"
        ]
        .iter()
        .all(|words| report.contains(words)),
        "{report}"
    );
    assert_eq!(notifications()[0].0, "TrueIdle works");
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn doctor_gives_each_fault_its_remedy_and_prints_nothing_private() {
    let mut agent = StandIn::start("secret-plan");
    agent.run_shell("b1", "Secret", "sleep 900");
    agent.append_bytes(b"{secret\n");
    fs::create_dir_all("/tmp/home/.config/trueidle").unwrap();
    fs::write(
        "/tmp/home/.config/trueidle/settings.toml",
        "roots = \"/secret\"",
    )
    .unwrap();
    let outcome = Outcome::from(
        command(&["doctor", "--json"])
            .env("XDG_CURRENT_DESKTOP", "ubuntu:GNOME")
            .run(),
    );
    assert_eq!(outcome.code, 1);
    assert!(
        check(&outcome, "tray")["remedy"]
            .as_str()
            .unwrap()
            .contains("AppIndicator")
    );
    assert!(
        check(&outcome, "settings")["found"]
            .as_str()
            .unwrap()
            .contains("line 1")
    );
    assert!(
        check(&outcome, "files")["found"]
            .as_str()
            .unwrap()
            .contains("Skipped 1")
    );
    assert!(
        ["ecret", "/tmp/home", &agent.session]
            .iter()
            .all(|private| !outcome.out.contains(private)),
        "{outcome:?}"
    );
}

#[sandboxed]
fn to_doctor_a_newer_agents_status_is_no_fault() {
    let mut agent = StandIn::start("shop");
    agent.set_status("pondering");
    let outcome = trueidle(&["doctor", "--json"]);
    let files = check(&outcome, "files");
    assert!(
        outcome.code == 0 && files["status"] == "note",
        "{outcome:?}"
    );
    assert!(
        files["remedy"].as_str().unwrap().contains("newer"),
        "{files}"
    );
}

#[sandboxed(rig(DESKTOP))]
fn doctor_says_that_dunst_plays_no_sound_and_which_button_opens_the_list() {
    let _agent = StandIn::start("shop");
    let outcome = trueidle(&["doctor", "--json"]);
    assert!(
        outcome.code == 0 && check(&outcome, "sound")["status"] == "note",
        "{outcome:?}"
    );
    assert!(
        check(&outcome, "clicks")["remedy"]
            .as_str()
            .unwrap()
            .contains("mouse_left_click")
    );
    succeeds(&["settings", "notifications.sound", "false"]);
    assert!(!succeeds(&["doctor"]).contains("sound"));
}

#[sandboxed]
fn doctor_blames_permissions_only_for_a_path_that_is_closed() {
    let remedy = || {
        let files = check(&unprivileged(&["doctor", "--json"]).run().into(), "files");
        files["remedy"].as_str().map(str::to_owned)
    };
    let mut agent = StandIn::start("shop");
    agent.set_status("busy");
    let for_no_transcript = eventually("the missing transcript", remedy);
    assert!(
        for_no_transcript.contains("CLAUDE_CODE_SKIP_PROMPT_HISTORY"),
        "{for_no_transcript}"
    );
    fs::create_dir(&agent.transcript).unwrap();
    assert!(!remedy().unwrap().contains("permissions"));
    fs::set_permissions(
        agent.entry_path.parent().unwrap(),
        Permissions::from_mode(0o000),
    )
    .unwrap();
    assert!(remedy().unwrap().contains("permissions"));
}

/// A real agent's own process has the variable, but a stand-in's has not.
fn shell_with(variable: &str, value: &str) -> Child {
    Command::new("cat")
        .env(variable, value)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap()
}

#[sandboxed]
fn doctor_points_to_a_live_agents_folder_that_is_not_watched() {
    fs::create_dir_all("/tmp/home/.claude").unwrap();
    fs::create_dir_all("/tmp/home/unused/sessions").unwrap();
    let _shells = [
        shell_with("CLAUDE_CONFIG_DIR", "/tmp/home/unused"),
        shell_with("CLAUDE_CONFIG_DIR", "work"),
        shell_with("HOME", "/tmp/second"),
    ];
    let _agents =
        ["/tmp/home/work", "/tmp/second/.claude"].map(|root| StandIn::start_in(root, "shop"));
    let outcome = trueidle(&["doctor"]);
    let named = ["~/work", "/tmp/second/.claude", "unused"].map(|root| outcome.out.contains(root));
    assert_eq!(
        (outcome.code, named),
        (1, [true, true, false]),
        "{outcome:?}"
    );
    succeeds(&["settings", "roots", r#"["~/work", "/tmp/second/.claude"]"#]);
    succeeds(&["doctor"]);
}

#[sandboxed]
fn doctor_finds_both_real_agents_in_another_home() {
    let _claude = Interactive::start(vec![]);
    let codex = Codex::prepare(codex::UNSANDBOXED, vec![]);
    let mut server = codex.serve(1, "Hello");
    until("both folders", || {
        let report = Outcome::from(command(&["doctor"]).env("HOME", "/tmp/elsewhere").run()).out;
        [
            "Claude Code keeps its files in /tmp/home/.claude,",
            "Codex keeps its files in /tmp/home/.codex,",
        ]
        .iter()
        .all(|words| report.contains(words))
    });
    assert!(!succeeds(&["doctor"]).contains("unwatched"));
    server.await_exit();
}

#[sandboxed(rig(DESKTOP))]
fn doctor_points_to_a_folder_that_its_own_shell_names_and_the_tray_does_not_watch() {
    let _agent = StandIn::start_in("/tmp/home/work", "shop");
    let doctor = || {
        Outcome::from(
            command(&["doctor", "--json"])
                .env("CLAUDE_CONFIG_DIR", "/tmp/home/work")
                .run(),
        )
    };
    assert_eq!(doctor().code, 0);
    let mut tray = start_tray(&[]);
    TrayMenu::find();
    let found = check(&doctor(), "unwatched")["found"].to_string();
    assert!(
        found.contains("~/work") && found.contains("the tray"),
        "{found}"
    );
    sandbox::kill(&mut tray);
}

#[sandboxed]
fn on_a_server_doctor_misses_only_the_agent_and_completions_work() {
    let outcome = trueidle(&["doctor", "--json"]);
    assert_eq!(
        [
            &check(&outcome, "roots")["status"],
            &check(&outcome, "tray")["status"]
        ],
        ["fault", "note"]
    );
    fs::create_dir("/tmp/home/.codex").unwrap();
    succeeds(&["doctor"]);

    fs::write("completions", succeeds(&["completions", "bash"])).unwrap();
    let complete = ". ./completions; COMP_WORDS=(trueidle doc) COMP_CWORD=1; _trueidle trueidle doc trueidle; echo $COMPREPLY";
    assert_eq!(output_of(&["bash", "-c", complete]), "doctor\n");
}

#[sandboxed(rig(DESKTOP))]
fn start_at_login_is_off_at_first_and_its_entry_waits_for_the_panel() {
    let mut tray = start_tray(&[]);
    let entry = "/tmp/home/.config/autostart/trueidle.desktop";
    let menu = TrayMenu::find();
    menu.id_of("Start at login");
    assert!(!fs::exists(entry).unwrap());
    menu.click("Start at login");
    until("the entry", || fs::exists(entry).unwrap());
    output_of(&["desktop-file-validate", entry]);
    tray.kill().unwrap();
    tray.await_exit();
    output_of(&["xfce4-panel", "--quit"]);
    until("the panel to go", || {
        !trueidle_engine::desktop::has_tray_host()
    });

    let mut agent = StandIn::start("shop");
    assert!(
        Command::new("gio")
            .args(["launch", entry])
            .spawn()
            .unwrap()
            .await_exit()
            .success()
    );
    until("the tray to find the agent", || {
        let trays = output_of(&["sh", "-c", "ps -C trueidle-tray -o pid=; true"]);
        trays
            .split_whitespace()
            .any(|tray| awaits_exit(tray.parse().unwrap(), agent.process.id()))
    });
    agent.begin_turn();
    agent.end_turn("Done.", "idle");
    assert_eq!(
        (settled_notifications().len(), desktop::window()),
        (1, None)
    );
    let mut panel = Command::new("xfce4-panel")
        .args(["--disable-wm-check", "--sm-client-disable"])
        .spawn()
        .unwrap();
    TrayMenu::find().click("Start at login");
    until("the entry to go", || !fs::exists(entry).unwrap());
    assert_eq!(desktop::window(), None);
    panel.kill().unwrap();
    panel.await_exit();
}

#[sandboxed(rig(DESKTOP))]
fn start_at_login_is_off_once_its_program_has_moved_and_a_click_mends_it() {
    let entry = "/tmp/home/.config/autostart/trueidle.desktop";
    fs::create_dir_all("/tmp/home/.config/autostart").unwrap();
    fs::write(
        entry,
        "[Desktop Entry]\nType=Application\nTryExec=/gone/tray\nExec=/gone/tray\n",
    )
    .unwrap();
    let mut tray = start_tray(&[]);
    TrayMenu::find().click("Start at login");
    let left = eventually("the click", || {
        Some(fs::read_to_string(entry).unwrap_or_default()).filter(|text| !text.contains("/gone"))
    });
    assert!(left.contains(&format!(
        "TryExec={}\n",
        sandbox::program("trueidle-tray").display()
    )));
    sandbox::kill(&mut tray);
}

#[sandboxed(rig(DESKTOP))]
fn underscores_in_the_menu_show_as_they_are_on_gnome_and_elsewhere() {
    /// The AppIndicator extension drops only the first underscore that another character follows.
    fn as_gnome_shows(label: &str) -> String {
        let mut label = label.to_owned();
        let first = label
            .as_bytes()
            .windows(2)
            .position(|pair| pair[0] == b'_' && pair[1] != b'_');
        first.map(|index| label.remove(index));
        label.replace('\u{2060}', "")
    }
    let names = ["my_cool_app", "__init__", "a_&_&b_", "end_"];
    let mut agent = StandIn::start("shop");
    for (number, name) in names.iter().enumerate() {
        agent.run_shell(&format!("b{number}"), name, &format!("sleep 900 # {name}"));
    }
    let by_the_spec: fn(&str) -> String = |label| label.replace("__", "_");
    for (desktop, shown) in [("XFCE", by_the_spec), ("ubuntu:GNOME", as_gnome_shows)] {
        let mut tray = Command::new(sandbox::program("trueidle-tray"));
        let mut tray = tray.env("XDG_CURRENT_DESKTOP", desktop).spawn().unwrap();
        let menu = TrayMenu::find();
        menu.id_of("Stop “end");
        let rows: Vec<_> = menu.rows().iter().map(|(_, label)| shown(label)).collect();
        for row in names
            .iter()
            .flat_map(|name| [format!("Stop “{name}”"), format!("sleep 900 # {name}")])
        {
            assert!(
                rows.contains(&row),
                "{desktop}: {row} is not among {rows:?}"
            );
        }
        sandbox::kill(&mut tray);
        until("the icon to go", || TrayMenu::registered().is_none());
    }
}

#[sandboxed(rig(WAYLAND))]
fn on_wayland_stop_and_notifications_work_and_the_pin_says_why_it_cannot() {
    let window = Window::open(&[]);
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Dev server", "exec sleep 900");
    window.await_text(".name", "Dev server");
    TrayMenu::find().id_of("Stop “Dev server”");
    window.click("#pin");
    window.await_text("#message", "On this Wayland desktop");
    fs::create_dir_all("/tmp/target/screenshots").unwrap();
    output_of(&["grim", "/tmp/target/screenshots/wayland.png"]);
    window.click(".stop");
    until("its end", || count_running("sleep 900") == 0);
    agent.begin_turn();
    agent.end_turn("Done.", "idle");
    until("the notification", || notifications().len() == 1);
}
