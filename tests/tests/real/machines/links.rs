//! A link that is killed or frozen, and a server that restarts.

use std::time::Instant;

use rustix::process::Signal;
use serde_json::json;
use trueidle_tests::agent::Interactive;
use trueidle_tests::cli::{self, Watch, column, descriptions, sessions};
use trueidle_tests::machines::{ACCOUNT, Server, laptop};
use trueidle_tests::model::{held, release, say, shell};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::EndsInTime;
use trueidle_tests::{sandbox, sandboxed, until};

fn real_agent_at_work(watch: &Watch) -> Interactive {
    let rules = vec![
        ("Go ahead", vec![shell("Build", &held("build"))]),
        ("<status>completed", vec![say("It builds.")]),
    ];
    let agent = Interactive::start(rules);
    until("its row", || {
        descriptions(&watch.latest()) == ["Build"]
            && watch.latest()["sessions"][0]["state"] == "background"
    });
    agent
}

fn let_it_rest() {
    release("build");
    until("its rest", || {
        cli::status()["sessions"][0]["last_reply"] == "It builds."
            && cli::status()["sessions"][0]["at_rest"] == true
    });
}

#[track_caller]
fn assert_disconnected(watch: &Watch) {
    laptop::await_link(watch, "disconnected");
    let session = watch.latest()["sessions"][0].clone();
    assert_eq!(
        [&session["state"], &session["at_rest"]],
        [&json!("unknown"), &json!(false)]
    );
    assert!(
        session["disconnected_since"].is_string() && watch.alert_kinds().is_empty(),
        "{session}"
    );
}

#[track_caller]
fn assert_told_once(watch: &Watch) {
    laptop::await_link(watch, "connected");
    watch.assert_alerts(&["done"]);
    assert_eq!(watch.lines_of_type("alert")[0]["text"], "It builds.");
    assert_eq!(
        laptop::history()
            .iter()
            .filter(|rest| rest["label"] == "shop @ box")
            .count(),
        1
    );
}

#[sandboxed(rig(ACCOUNT))]
fn a_rest_while_the_server_is_down_is_told_once_and_never_again() {
    let mut server = Server::start();
    let watch = laptop::watch_the_box();
    let _agent = real_agent_at_work(&watch);
    server.stop();
    assert_disconnected(&watch);
    let status = laptop::trueidle(&["status"]);
    assert!(
        status.out.contains("Disconnected since")
            && status.err.contains("box is disconnected since"),
        "{status:?}"
    );
    let stop = laptop::trueidle(&["stop", "Build"]);
    assert!(
        stop.code == 1 && stop.err.contains("box is disconnected"),
        "{stop:?}"
    );
    assert_eq!(laptop::succeeds(&["status", "--line"]), "1 offline\n");
    let mut wait = laptop::command(&["wait", "shop"]).spawn().unwrap();

    let_it_rest();
    assert_eq!(wait.try_wait().unwrap(), None);
    server.restart();
    assert_told_once(&watch);
    assert!(wait.await_exit().success());

    let killed = Instant::now();
    server.signal_links(Signal::KILL);
    watch.arrival(killed, |line| {
        line["machines"][0]["state"] == "disconnected"
    });
    assert_told_once(&watch);
}

#[sandboxed(rig(ACCOUNT))]
fn a_frozen_link_is_given_up_and_its_rest_is_told_once() {
    let server = Server::start();
    let watch = laptop::watch_the_box();
    let _agent = real_agent_at_work(&watch);
    server.signal_listener(Signal::STOP);
    server.signal_links(Signal::STOP);
    let_it_rest();
    assert_disconnected(&watch);
    let status = laptop::trueidle(&["status"]);
    assert!(
        status.code == 0 && status.err.contains("did not answer within 2 s"),
        "{status:?}"
    );
    server.signal_links(Signal::CONT);
    server.signal_listener(Signal::CONT);
    assert_told_once(&watch);
}

#[sandboxed(rig(ACCOUNT))]
fn a_session_that_vanished_meanwhile_is_told_as_ended_and_one_that_came_and_rested_as_done() {
    let mut server = Server::start();
    let mut working = StandIn::start("shop");
    let mut idle = StandIn::start("docs");
    working.begin_turn();
    idle.reply("Long ago.");
    until("its rest", || {
        sessions(&cli::status())
            .iter()
            .any(|session| session["at_rest"] == true)
    });
    let watch = laptop::watch_the_box();
    let mut wait = laptop::command(&["wait", "shop"]).spawn().unwrap();
    until("its link", || server.logins() == 3);
    until("it to serve", || {
        sandbox::count_running("trueidle serve") == 2
    });
    watch.settle();
    server.stop();
    laptop::await_link(&watch, "disconnected");
    drop((working, idle));
    let mut newcomer = StandIn::start("api");
    newcomer.reply("Ready.");
    server.restart();
    watch.assert_alerts(&["unfinished", "done"]);
    let alerts = watch.lines_of_type("alert");
    assert_eq!(
        (column(&alerts, "label"), &alerts[0]["headline"]),
        (
            json!(["shop @ box", "api @ box"]),
            &json!("shop @ box: Ended")
        )
    );
    assert_eq!(wait.await_exit().code(), Some(3));
}

#[sandboxed(rig(ACCOUNT))]
fn runs_that_finish_while_the_link_is_down_are_found_in_that_machines_history() {
    runs_finish_while_the_link_is_down(true);
}

#[sandboxed(rig(ACCOUNT))]
fn runs_that_finish_while_the_link_is_down_are_found_in_their_transcripts() {
    runs_finish_while_the_link_is_down(false);
}

fn runs_finish_while_the_link_is_down(box_has_an_engine: bool) {
    let _there = box_has_an_engine.then(|| Watch::start(&[]));
    let mut server = Server::start();
    let mut known = StandIn::start_headless("shop");
    let watch = laptop::watch_the_box();
    let mut wait = laptop::command(&["wait", "shop"]).spawn().unwrap();
    until("its link", || server.logins() == 3);
    until("it to serve", || {
        sandbox::count_running("trueidle serve") == 2
    });
    watch.settle();
    server.stop();
    laptop::await_link(&watch, "disconnected");
    known.end_turn("All tests pass.", "idle");
    let mut unknown = StandIn::start_headless("api");
    unknown.end_turn("Deployed.", "idle");
    if box_has_an_engine {
        until("their entries", || {
            cli::history()
                .iter()
                .any(|entry| entry["reply"] == "Deployed.")
        });
    }
    drop((known, unknown));
    server.restart();
    watch.assert_alerts(&["done", "done"]);
    assert_eq!(
        column(&watch.lines_of_type("alert"), "text"),
        json!(["All tests pass.", "Deployed."])
    );
    assert_eq!(wait.await_exit().code(), Some(0));
    for reply in ["All tests pass.", "Deployed."] {
        let entries: Vec<_> = laptop::history()
            .into_iter()
            .filter(|entry| entry["reply"] == reply)
            .collect();
        assert_eq!(column(&entries, "unseen"), json!([true]), "{reply}");
    }
}

#[sandboxed(rig(ACCOUNT))]
fn what_finished_there_while_no_engine_ran_here_is_kept_and_not_told() {
    let _server = Server::start();
    drop(laptop::watch_the_box());
    StandIn::start_headless("shop").end_turn("Deployed.", "idle");
    let watch = laptop::watch_the_box();
    until("its entry", || {
        laptop::history()
            .iter()
            .any(|entry| entry["label"] == "shop @ box" && entry["unseen"] == true)
    });
    watch.assert_alerts(&[]);
}
