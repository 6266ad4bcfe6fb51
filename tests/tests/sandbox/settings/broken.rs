//! Broken settings never act as defaults.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::json;
use trueidle_engine::{History, Places};
use trueidle_tests::cli::{Watch, column, history, problems, succeeds};
use trueidle_tests::load::past_rest;
use trueidle_tests::sandbox::output_of;
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandboxed, until};

const FILE: &str = "/tmp/home/.config/trueidle/settings.toml";

fn stores(text: &str) -> bool {
    !output_of(&[
        "sh",
        "-c",
        &format!("grep -rl '{text}' ~/.local/state || true"),
    ])
    .is_empty()
}

/// Keeps an entry from that many days ago.
fn keep(number: usize, days_ago: u64) {
    let mut rest = past_rest(number, Duration::from_secs(days_ago * 86_400));
    rest.reply = Some(format!("{days_ago} days old"));
    History::of(&Places::from_environment().unwrap())
        .keep(&rest)
        .unwrap();
}

#[sandboxed]
fn only_an_explicit_number_of_days_shortens_the_history() {
    succeeds(&["settings", "history.days", "60"]);
    keep(0, 30);
    for text in [Some("[history]\nday = 60\n"), Some("version = 1\n"), None] {
        match text {
            Some(text) => fs::write(FILE, text).unwrap(),
            None => {
                fs::remove_file(FILE).unwrap();
                let long_ago = SystemTime::now() - Duration::from_secs(60);
                File::open("/tmp/home/.config/trueidle")
                    .unwrap()
                    .set_modified(long_ago)
                    .unwrap();
            }
        }
        keep(1, 61);
        let _watch = Watch::start(&[]);
        until("a sweep", || !stores("61 days old"));
        assert_eq!(
            column(&history(), "reply"),
            json!(["30 days old"]),
            "{text:?}"
        );
    }
    succeeds(&["settings", "history.days", "7"]);
    let _watch = Watch::start(&[]);
    until("a sweep", || !stores("30 days old"));
}

#[sandboxed]
fn the_push_goes_on_and_nothing_is_stored_while_the_file_is_away_empty_or_broken() {
    succeeds(&["settings", "history.days", "0"]);
    succeeds(&[
        "settings",
        "notifications.command",
        r#"["sh", "-c", "cat >> /tmp/pushed"]"#,
    ]);
    let _watch = Watch::start(&["--notify"]);
    let mut agent = StandIn::start("shop");
    for (text, reply) in [
        (None, "Secret one."),
        (Some(""), "Secret two."),
        (Some("oops"), "Secret three."),
    ] {
        text.map_or_else(|| fs::remove_file(FILE), |text| fs::write(FILE, text))
            .unwrap();
        agent.reply(reply);
        until(reply, || {
            fs::read_to_string("/tmp/pushed").is_ok_and(|pushed| pushed.contains(reply))
        });
        assert!(!stores("Secret"));
    }
}

#[sandboxed]
fn with_no_good_settings_known_an_entry_waits_until_the_file_is_mended() {
    fs::create_dir_all("/tmp/home/.config/trueidle").unwrap();
    fs::write(FILE, "[history]\ndays = = 3\n").unwrap();
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.reply("Built.");
    watch.assert_alerts(&["done"]);
    assert!(problems(&watch.latest()).contains("the history waits") && !stores("Built"));
    fs::write(FILE, "[history]\ndays = 3\n").unwrap();
    until("its entry", || stores("Built"));
}
