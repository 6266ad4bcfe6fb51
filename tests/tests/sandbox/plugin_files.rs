//! `hooks` touches only the agent that was asked for, its own folders, and the files that we wrote.

use std::fs;
use std::path::Path;
use std::process::Stdio;

use trueidle_tests::cli::{Outcome, Watch, command, succeeds, trueidle};
use trueidle_tests::sandbox::output_of;
use trueidle_tests::waiting::RunsInTime;
use trueidle_tests::{sandboxed, until};

const PLUGIN: &str = "/tmp/home/.claude/skills/trueidle";

fn write(path: &str, text: &str) {
    fs::create_dir_all(Path::new(path).parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

/// The agents' folders in the home folder, with all that is in them.
fn listing() -> String {
    output_of(&[
        "sh",
        "-c",
        "cd /tmp/home && find . -path ./.local -prune -o -print | sort",
    ])
}

#[sandboxed]
fn only_the_agent_that_is_named_gets_or_loses_its_plugin() {
    write("/tmp/home/.qwen/settings.json", "{}");
    write("/tmp/home/.config/opencode/opencode.json", "{}");
    let before = listing();
    succeeds(&["hooks", "install", "qwen"]);
    assert!(listing().contains("qwen-extension.json") && !listing().contains("trueidle.js"));
    succeeds(&["hooks", "install"]);
    assert!(listing().contains("trueidle.js") && !listing().contains(".claude"));
    succeeds(&["hooks", "uninstall", "qwen-code"]);
    assert!(listing().contains("trueidle.js") && !listing().contains("qwen-extension.json"));
    succeeds(&["hooks", "uninstall"]);
    assert_eq!(listing(), before);

    let refused = trueidle(&["hooks", "install", "codex"]);
    assert!(
        refused.code == 2 && refused.err.contains("claude-code, qwen-code, opencode"),
        "{refused:?}"
    );
}

#[sandboxed]
fn another_programs_folder_is_left_alone_and_a_second_account_is_not() {
    write("/tmp/home/.claude-router/config.json", "{}");
    write("/tmp/home/.claude-work/.claude.json", "{}");
    write("/tmp/home/notes/todo.txt", "");
    succeeds(&["settings", "roots", "[\"~/notes\"]"]);
    let told = succeeds(&["hooks", "install"]);
    assert!(
        told.starts_with("Installed: /tmp/home/.claude-work/skills/trueidle\nA session"),
        "{told}"
    );
    assert_eq!(
        listing()
            .lines()
            .filter(|path| path.ends_with("/skills"))
            .count(),
        1
    );
}

#[sandboxed]
fn the_persons_own_files_and_their_plugin_of_the_same_name_stay() {
    write("/tmp/home/.claude/settings.json", "{}");
    succeeds(&["hooks", "install"]);
    let own = [
        format!("{PLUGIN}/SKILL.md"),
        format!("{PLUGIN}/hooks/mine.sh"),
        "/tmp/home/.claude/plugins/data/trueidle-skills-dir/notes".into(),
    ];
    for path in &own {
        write(path, "Mine");
    }
    write(
        "/tmp/home/.claude/plugins/data/trueidle-skills-dir/deleted-crons/c1",
        "",
    );
    succeeds(&["hooks", "uninstall"]);
    assert!(own.iter().all(|path| Path::new(path).exists()) && !listing().contains("module.js"));
    assert!(!listing().contains("deleted-crons"));

    let manifest = format!("{PLUGIN}/.claude-plugin/plugin.json");
    let text = r#"{"description": "My ways with TrueIdle"}"#;
    write(&manifest, text);
    assert!(
        trueidle(&["hooks", "install"])
            .err
            .contains("someone else's")
    );
    succeeds(&["hooks", "uninstall"]);
    assert_eq!(fs::read_to_string(manifest).unwrap(), text);
}

#[sandboxed]
fn an_engine_upgrades_an_earlier_releases_plugin_and_installs_none() {
    write("/tmp/home/.qwen/settings.json", "{}");
    let fixture =
        |name| fs::read_to_string(format!("/tmp/fixtures/released/0.1.0/{name}")).unwrap();
    write(
        &format!("{PLUGIN}/.claude-plugin/plugin.json"),
        &fixture("plugin.json"),
    );
    write(
        &format!("{PLUGIN}/hooks/hooks.json"),
        &fixture("hooks.json"),
    );
    let _watch = Watch::start(&[]);
    until("the upgrade", || {
        !succeeds(&["hooks", "status"]).contains("It is old")
    });
    assert!(listing().contains("module.js") && !listing().contains("qwen-extension.json"));
}

#[sandboxed]
fn a_hook_refuses_input_that_never_ends() {
    for words in [&["hook"][..], &["note", "/tmp/qwen-code"]] {
        let endless = Stdio::from(fs::File::open("/dev/zero").unwrap());
        let outcome = Outcome::from(command(words).stdin(endless).run());
        assert!(
            outcome.code == 1 && outcome.err.contains("larger than 16 MiB"),
            "{outcome:?}"
        );
    }
}
