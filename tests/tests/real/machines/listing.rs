//! What is listed, and what a look costs.

use std::process::Command;

use serde_json::json;
use trueidle_engine::now;
use trueidle_lifecycle::Time;
use trueidle_tests::cli::{self, Outcome, Watch, column, sessions, tasks};
use trueidle_tests::machines::{ACCOUNT, LAPTOP, Server, laptop, on_the_laptop};
use trueidle_tests::sandbox::{count_running, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::RunsInTime;
use trueidle_tests::{sandboxed, until};

#[sandboxed(rig(ACCOUNT))]
fn machines_that_list_each_other_and_themselves_show_each_session_once() {
    let _servers = [
        Server::start(),
        Server::start_as("laptop", 2201, LAPTOP),
        Server::start_as("self", 2202, "/tmp/home"),
    ];
    let mut here = StandIn::start("shop");
    let mut there = StandIn::start_in("/tmp/laptop/.claude", "shop");
    here.run_shell("b1", "Tests", "sleep 8301");
    there.run_shell("b2", "Tests", "sleep 8302");
    laptop::succeeds(&["machines", "add", "box"]);
    cli::succeeds(&["settings", "machines", r#"["laptop", "self"]"#]);
    let watch = Watch::start(&[]);
    until("both", || {
        column(watch.latest()["machines"].as_array().unwrap(), "state")
            == json!(["connected", "connected"])
    });
    assert_eq!(
        column(sessions(&watch.latest()), "label"),
        json!(["shop", "shop @ laptop"])
    );

    let twins = cli::trueidle(&["stop", "Tests"]);
    assert!(
        twins.code == 2 && twins.err.contains("b2  Tests (shop @ laptop)"),
        "{twins:?}"
    );
    cli::succeeds(&["stop", "--all", "shop@laptop"]);
    assert_eq!(
        (count_running("sleep 8301"), count_running("sleep 8302")),
        (1, 0)
    );
    let mut newcomer = StandIn::start("api");
    newcomer.reply("Ready.");
    until("its alert", || {
        watch
            .lines_of_type("alert")
            .iter()
            .any(|alert| alert["label"] == "api")
    });
    watch.settle();
    assert_eq!(
        watch
            .lines_of_type("alert")
            .iter()
            .filter(|alert| alert["text"] == "Ready.")
            .count(),
        1
    );
}

#[sandboxed(rig(ACCOUNT))]
fn a_status_line_does_not_connect_each_time_and_nothing_does_beside_a_running_engine() {
    let server = Server::start();
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Build", "sleep 8311");
    laptop::succeeds(&["machines", "add", "box"]);
    for _ in 0..5 {
        assert_eq!(laptop::succeeds(&["status", "--line"]), "1 running\n");
        assert!(laptop::succeeds(&["complete", "bash", "--", "stop", ""]).contains("Build"));
    }
    assert_eq!(server.logins(), 2);

    let watch = laptop::watch_the_box();
    let logins = server.logins();
    agent.run_shell("b2", "Lint", "sleep 8312");
    until("its row", || tasks(&watch.latest()).len() == 2);
    assert!(laptop::succeeds(&["status", "--line"]).starts_with("2 running"));
    assert_eq!(
        (tasks(&laptop::status()).len(), server.logins()),
        (2, logins)
    );
}

#[sandboxed(rig(ACCOUNT))]
fn a_wrong_clock_bends_no_elapsed_time() {
    let _server = Server::start();
    let mut agent = StandIn::start("shop");
    agent.backdate(600);
    agent.run_shell("b1", "Build", "sleep 8321");
    laptop::succeeds(&["machines", "add", "box"]);
    for shift in ["+3h", "-3h"] {
        let status = [
            "faketime",
            "--exclude-monotonic",
            "-f",
            shift,
            "-",
            "status",
            "--json",
        ];
        let mut words = on_the_laptop(&status);
        let place = words.len() - 3;
        words[place] = program("trueidle").display().to_string();
        let outcome: Outcome = Command::new(&words[0]).args(&words[1..]).run().into();
        let snapshot: serde_json::Value = serde_json::from_str(&outcome.out).unwrap();
        let time =
            |value: &serde_json::Value| serde_json::from_value::<Time>(value.clone()).unwrap();
        let at = time(&snapshot["at"]);
        let began = time(&tasks(&snapshot)[0]["started_at"]);
        assert!(
            at.since(now()).max(now().since(at)).as_secs() > 10_000,
            "the clock was not set"
        );
        assert!(
            (598..700).contains(&at.since(began).as_secs()),
            "{snapshot}"
        );
    }
}
