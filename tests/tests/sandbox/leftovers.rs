//! When a process counts as left over.

use rustix::process::Signal;
use serde_json::json;
use trueidle_tests::cli::{Watch, status, succeeds, tasks};
use trueidle_tests::model::{held, release};
use trueidle_tests::sandbox::{self, count_running};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandboxed, until};

#[sandboxed]
fn a_daemon_is_listed_although_the_end_of_its_task_was_read_before_the_exit() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    agent.start_process("b1", "(setsid sleep 901 &>/dev/null &); sleep 902");
    agent.record_launch("b1", "Build", "(setsid sleep 901 &>/dev/null &); sleep 902");
    until("the row", || {
        count_running("sleep 901") == 1
            && tasks(&watch.latest())
                .iter()
                .any(|task| task["stoppable"] == true)
    });
    watch.settle();
    sandbox::signal(watch.child.id(), Signal::STOP);
    succeeds(&["stop", "b1"]);
    sandbox::signal(watch.child.id(), Signal::CONT);
    until("the leftover", || {
        tasks(&watch.latest())
            .iter()
            .map(|task| &task["leftover"])
            .eq([true].iter())
    });
}

#[sandboxed]
fn the_daemon_of_a_foreground_command_is_listed_after_an_interrupt() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    watch.settle();
    let leader = agent.start_process("b1", "(setsid sleep 901 &>/dev/null &)");
    until("the daemon alone", || {
        count_running("sleep 901") == 1 && !sandbox::is_running(leader)
    });
    agent.append(json!({"type": "user", "message": {"content": "[Request interrupted by user]"}}));
    agent.set_status("idle");
    until("the leftover", || {
        tasks(&watch.latest())
            .iter()
            .any(|task| task["leftover"] == true)
    });
}

#[sandboxed]
fn it_is_listed_too_when_only_the_plugin_tells_of_the_interrupt() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    watch.settle();
    let leader = agent.start_process("b1", "(setsid sleep 901 &>/dev/null &)");
    until("the daemon alone", || {
        count_running("sleep 901") == 1 && !sandbox::is_running(leader)
    });
    let journal = format!(
        "/tmp/run/trueidle/journal-v1/{}.jsonl",
        status()["sessions"][0]["key"].as_str().unwrap()
    );
    let end = json!({"at": trueidle_engine::now(), "source": "observer", "event": {"turn_ended": "interrupted"}});
    std::fs::write(journal, format!("{end}\n")).unwrap();
    until("the leftover", || {
        tasks(&watch.latest())
            .iter()
            .any(|task| task["leftover"] == true)
    });
}

#[sandboxed]
fn a_daemon_that_holds_the_output_of_a_killed_agents_task_is_not_that_task() {
    let mut agent = StandIn::start("shop");
    let leader = agent.run_shell("b1", "Build", "(setsid sleep 901 &); exec true");
    until("the daemon alone", || {
        count_running("sleep 901") == 1 && !sandbox::is_running(leader)
    });
    sandbox::kill(&mut agent.process);
    assert_eq!(
        tasks(&status())
            .iter()
            .map(|task| &task["leftover"])
            .collect::<Vec<_>>(),
        [true]
    );
}

#[sandboxed]
fn a_leftover_loses_its_stop_when_it_comes_to_hold_a_terminal() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    let server = "until [ -e /tmp/go ]; do sleep 0.1; done; exec sleep 901 3<>/dev/ptmx";
    agent.run_shell(
        "b1",
        "Server",
        &format!("(setsid sh -c '{server}' &>/dev/null &)"),
    );
    let is_listed = |is_stoppable: bool| {
        let rows = tasks(&watch.latest());
        rows.len() == 1 && rows[0]["leftover"] == true && rows[0]["stoppable"] == is_stoppable
    };
    until("the leftover", || is_listed(true));
    std::fs::write("/tmp/go", "").unwrap();
    until("its Stop to go", || is_listed(false));
}

#[sandboxed]
fn a_server_is_listed_after_its_agent_has_quit_with_no_engine_running() {
    let mut agent = StandIn::start("shop");
    let leader = agent.run_shell("b1", "Server", "(setsid sleep 901 &>/dev/null &)");
    until("the server alone", || {
        count_running("sleep 901") == 1 && !sandbox::is_running(leader)
    });
    drop(agent);
    let session = status()["sessions"][0].take();
    assert_eq!(
        (
            &session["state"],
            &session["cwd"],
            &session["tasks"][0]["leftover"]
        ),
        (&json!("ended"), &json!("/tmp/home/shop"), &json!(true))
    );
    succeeds(&["stop", session["tasks"][0]["id"].as_str().unwrap()]);
    assert_eq!(count_running("sleep 901"), 0);
}

#[sandboxed]
fn what_a_quit_agent_left_is_listed_beside_what_another_on_its_conversation_left() {
    let mut first = StandIn::start("shop");
    let mut second = StandIn::start("shop");
    second.session.clone_from(&first.session);
    let leaders = [&mut first, &mut second]
        .map(|agent| agent.start_process("b1", "(setsid sleep 901 &>/dev/null &)"));
    until("the servers alone", || {
        count_running("sleep 901") == 2 && !leaders.into_iter().any(sandbox::is_running)
    });
    first.reply("Started.");
    drop(second);
    assert_eq!(tasks(&status()).len(), 2);
}

#[sandboxed]
fn what_an_orphan_leaves_behind_is_listed_although_its_agent_had_gone_before_we_started() {
    let mut agent = StandIn::start("shop");
    let leader = agent.run_shell("b1", "Build", "(sleep 901 &); sleep 902; true");
    until("its commands", || {
        count_running("sleep 901") + count_running("sleep 902") == 2
    });
    drop(agent);
    let watch = Watch::start(&[]);
    until("the orphan", || tasks(&watch.latest()).len() == 1);
    let first = tasks(&watch.latest()).remove(0);
    watch.settle();
    for pid in [vec![leader], sandbox::pids_running("sleep 902")].concat() {
        sandbox::signal(pid, Signal::KILL);
    }
    until("the leftover", || {
        let rows = tasks(&watch.latest());
        rows.len() == 1 && rows[0]["id"] != first["id"] && rows[0]["command"] == "sleep 901"
    });
}

#[sandboxed]
fn a_leftover_that_was_found_as_it_started_gets_the_name_of_what_it_became() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    let starting = format!(
        "(setsid bash -c '{}; exec sleep 901' &>/dev/null &)",
        held("start")
    );
    let leader = agent.start_process("b1", &starting);
    until("its shell to end", || !sandbox::is_running(leader));
    agent.end_turn("Started.", "idle");
    let row = || tasks(&watch.latest()).pop().unwrap_or_default();
    until("the leftover", || row()["description"] == "bash");
    release("start");
    until("its new name", || row()["command"] == "sleep 901");
    assert_eq!(row()["description"], "sleep");
}
