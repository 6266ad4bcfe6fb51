//! What a Stop or a Reset must spare, and what it must not miss.

use std::fs;
use std::process::Command;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use serde_json::{Value, json};
use trueidle_engine::{Observer, Places, now};
use trueidle_tests::agent::{self, Interactive, PROJECT};
use trueidle_tests::cli::{Watch, await_state, descriptions, status, succeeds, task_id, tasks, trueidle};
use trueidle_tests::codex::{Codex, UNSANDBOXED, terminals};
use trueidle_tests::model::{Model, monitor, shell};
use trueidle_tests::sandbox::{self, PLAIN, count_running, is_running, output_of};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::{EndsInTime, RunsInTime};
use trueidle_tests::{eventually, until};

/// One daemon keeps the task's output open, and one does not. The third `sleep` only has a session of its own.
fn with_daemons(tens: u32) -> String {
    format!(
        "setsid -f sleep {tens}1; setsid -f sleep {tens}2 >/dev/null 2>&1; setsid sleep {tens}3 & sleep {tens}4; true"
    )
}

fn running(tens: u32) -> [usize; 4] {
    [1, 2, 3, 4].map(|unit| count_running(&format!("sleep {tens}{unit}")))
}

fn row(snapshot: &Value, text: &str) -> Option<Value> {
    tasks(snapshot).into_iter().find(|task| task["command"].as_str().is_some_and(|it| it.contains(text)))
}

#[test]
fn a_daemon_that_a_shell_started_survives_stop_and_reset_and_goes_by_its_own_stop() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        agent.run_shell("b1", "Build", &with_daemons(90));
        agent.run_shell("b2", "Test", &with_daemons(91));
        until("all", || [running(90), running(91)] == [[1; 4]; 2]);
        succeeds(&["stop", "b1"]);
        assert_eq!(running(90), [1, 1, 0, 0]);
        succeeds(&["stop", row(&status(), "sleep 901").unwrap()["id"].as_str().unwrap()]);
        assert_eq!(running(90), [0, 1, 0, 0]);
        succeeds(&["reset", "--yes", &agent.session]);
        assert_eq!([running(90), running(91)], [[0, 1, 0, 0], [1, 1, 0, 0]]);
    });
}

#[test]
fn a_daemon_that_a_codex_terminal_started_survives_stop_and_reset() {
    sandbox::run(PLAIN, || {
        let work = terminals(&[json!(with_daemons(90)), json!(with_daemons(91))]);
        let codex = Codex::prepare(UNSANDBOXED, vec![("Build it", vec![work])]);
        let _pane = codex.open(&[], "Build it");
        let snapshot = await_state("background");
        until("all", || [running(90), running(91)] == [[1; 4]; 2]);
        succeeds(&["stop", row(&snapshot, "sleep 904").unwrap()["id"].as_str().unwrap()]);
        assert_eq!(running(90), [1, 1, 0, 0]);
        succeeds(&["reset", "--yes", snapshot["sessions"][0]["id"].as_str().unwrap()]);
        assert_eq!([running(90), running(91)], [[1, 1, 0, 0]; 2]);
    });
}

#[test]
fn a_leftover_that_holds_a_terminal_has_no_stop() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        let leader = agent.run_shell("b1", "Serve", "tmux -f /dev/null new -d -s dev 'sleep 901'");
        until("its end", || !is_running(leader) && count_running("sleep 901") == 1);
        output_of(&["tmux", "new", "-d", "-s", "mine", "sleep 902"]);
        let server = row(&status(), "tmux").unwrap();
        assert!(server["why_not_stoppable"].as_str().is_some_and(|why| why.contains("terminal")), "{server}");
        assert_eq!(trueidle(&["stop", server["id"].as_str().unwrap()]).code, 1);
        assert_eq!(count_running("sleep 902"), 1);
    });
}

#[test]
fn a_leftover_is_judged_again_at_the_click() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        let server = "until test -e /tmp/go; do sleep 0.1; done; sleep 901; true";
        let leader = agent.run_shell("b1", "Serve", &format!("setsid -f sh -c '{server}' >/dev/null 2>&1"));
        until("its end", || !is_running(leader));
        let id = eventually("the leftover", || row(&status(), "sh -c"))["id"].as_str().unwrap().to_owned();
        let mut observer = Observer::of_this_system(Places::from_environment().unwrap());
        assert!(observer.plan_stop(&id).is_ok());

        // The process that it now starts is an agent.
        fs::write("/tmp/go", "").unwrap();
        let pid = eventually("its child", || sandbox::pids_running("sleep 901").pop());
        let stat = fs::read_to_string(format!("/proc/{pid}/stat")).unwrap();
        let mut entry = agent.entry.clone();
        (entry["pid"], entry["procStart"], entry["sessionId"]) =
            (json!(pid), json!(stat.split(' ').nth(21)), json!("inner"));
        let path = agent.entry_path.with_file_name(format!("{pid}.json"));
        fs::write(&path, entry.to_string()).unwrap();
        observer.path_changed(&path, now());
        let refusal = observer.plan_stop(&id).unwrap_err().to_string();
        assert!(refusal.contains("agent"), "{refusal}");
        observer.advance(now());
        assert_eq!(row(&json!(observer.snapshot(now())), "sh -c").unwrap()["why_not_stoppable"], refusal);
    });
}

#[test]
fn stop_refuses_a_twin_from_one_reply_and_stop_all_ends_them_together() {
    sandbox::run(PLAIN, || {
        let (watch, twin) = (Watch::start(&[]), |name| monitor(name, "sleep 901; true"));
        let agent = Interactive::start(vec![("Go ahead", vec![twin("One"), twin("Two"), twin("Three")])]);
        until("the twins", || count_running("sleep 901") == 3 && tasks(&status()).len() == 3);
        await_state("background");
        let refusal = trueidle(&["stop", &task_id("Two")]);
        assert!(refusal.code == 1 && refusal.err.contains("Stop all"), "{refusal:?}");
        assert_eq!(count_running("sleep 901"), 3);
        assert_eq!(succeeds(&["stop", "--all", &agent.session()]), "Stopped 3 tasks.\n");
        assert_eq!((count_running("sleep 901"), is_running(agent.pid)), (0, true));
        until("the wake", || agent.model.times_told("<status>failed") > 0);
        await_state("idle");
        watch.assert_alerts(&[]);
    });
}

#[test]
fn an_orphan_is_listed_after_a_late_start_though_others_write_its_output() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        agent.run_shell("b1", "Wrapped", &with_daemons(90));
        agent.run_shell("b2", "Replaced", "setsid sleep 913 & exec sleep 914");
        until("all", || [running(90), running(91)] == [[1; 4], [0, 0, 1, 1]]);
        sandbox::signal(agent.process.id(), Signal::KILL);
        agent.process.await_exit();
        succeeds(&["stop", "b1"]);
        succeeds(&["stop", "b2"]);
        assert_eq!([running(90), running(91)], [[1, 1, 0, 0], [0; 4]]);
    });
}

#[test]
fn what_survives_an_interrupted_stop_is_listed_by_a_running_watch() {
    sandbox::run(PLAIN, || {
        let (watch, mut agent) = (Watch::start(&[]), StandIn::start("shop"));
        let leader = agent.run_shell("b1", "Stubborn", "(trap '' TERM; exec sleep 901) & wait");
        until("the row", || count_running("sleep 901") == 1 && descriptions(&watch.latest()) == ["Stubborn"]);
        let mut stop = trueidle_tests::cli::command(&["stop", "b1"]).spawn().unwrap();
        until("the leader's end", || !is_running(leader));
        sandbox::kill(&mut stop);
        until("the survivor's row", || tasks(&watch.latest()).iter().any(|task| task["leftover"] == true));
    });
}

/// A shell's own handler, and that of a server which a plain shell has started.
#[test]
fn in_the_bash_sandbox_a_monitor_has_stop_and_each_handler_gets_its_time() {
    sandbox::run(PLAIN, || {
        let settings = json!({"permissions": {"allow": ["Bash", "Monitor"], "defaultMode": "default"},
            "sandbox": {"enabled": true, "failIfUnavailable": true}});
        fs::create_dir_all("/tmp/home/.claude").unwrap();
        fs::write("/tmp/home/.claude/settings.json", settings.to_string()).unwrap();
        let server =
            |name, seconds| format!("trap \"sleep 0.5; touch {name}; exit\" TERM; sleep {seconds} & wait");
        fs::create_dir_all(PROJECT).unwrap();
        fs::write(format!("{PROJECT}/own.sh"), server("own", 901)).unwrap();
        fs::write(format!("{PROJECT}/child.sh"), server("child", 902)).unwrap();
        let work = vec![
            shell("Own", ". ./own.sh"),
            shell("Child", "sh child.sh; touch went-on"),
            monitor("Watch", "echo 'it is' up >&2; sleep 903; true"),
        ];
        let _agent = Interactive::start(vec![("Go ahead", work)]);
        until("all", || running(90) == [1, 1, 1, 0]);
        assert!(output_of(&["ps", "-e", "-o", "comm"]).contains("bwrap"));
        ["Own", "Child", "Watch"].iter().for_each(|name| _ = succeeds(&["stop", &task_id(name)]));
        let made = ["own", "child", "went-on"].map(|name| fs::exists(format!("{PROJECT}/{name}")).unwrap());
        assert_eq!((running(90), made), ([0; 4], [true, true, false]));
    });
}

#[test]
fn reset_of_a_supervised_session_tells_its_supervisor() {
    sandbox::run(PLAIN, || {
        let model = Model::start(vec![("Go ahead", vec![shell("Server", "sleep 901; true")])]);
        let variables = agent::prepare(&model);
        let claude = |arguments: &[&str]| {
            let mut command = Command::new(agent::claude());
            command.args(arguments).envs(variables.clone()).current_dir(PROJECT).run().stdout
        };
        claude(&["--bg", "Go ahead"]);
        task_id("Server");
        let session = await_state("background")["sessions"][0]["id"].take();
        succeeds(&["reset", "--yes", session.as_str().unwrap()]);
        let jobs: Value = serde_json::from_slice(&claude(&["agents", "--json", "--all"])).unwrap();
        assert_eq!((count_running("sleep 901"), &jobs[0]["state"]), (0, &json!("stopped")), "{jobs}");
    });
}

#[test]
fn a_task_that_could_not_be_probed_for_lack_of_descriptors_gets_its_stop_later() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        agent.begin_turn();
        let mut observer = Observer::of_this_system(Places::from_environment().unwrap());
        agent.run_shell("b1", "Build", "sleep 901");
        observer.rescan(now());
        let limit = getrlimit(Resource::Nofile);
        setrlimit(Resource::Nofile, Rlimit { current: Some(0), ..limit }).unwrap();
        observer.advance(now());
        setrlimit(Resource::Nofile, limit).unwrap();
        let is_stoppable = |observer: &Observer| observer.snapshot(now()).sessions[0].tasks[0].stoppable;
        assert!(!is_stoppable(&observer));
        observer.advance(now() + Duration::from_secs(3));
        assert!(is_stoppable(&observer));
    });
}

#[test]
fn a_codex_server_is_asked_on_its_own_socket_or_not_at_all() {
    sandbox::run(PLAIN, || {
        let rules = vec![
            ("Serve one", vec![terminals(&[json!("sleep 901")])]),
            ("Serve two", vec![terminals(&[json!("sleep 902")])]),
        ];
        let codex = Codex::prepare(UNSANDBOXED, rules);
        let reset = |address: &str, prompt, command| {
            let mut server = codex.command(&["app-server", "--listen", address]).spawn().unwrap();
            let place = address.split_once("://").unwrap().1;
            until("it to listen", || {
                fs::exists(place).unwrap() || std::net::TcpStream::connect(place).is_ok()
            });
            let _pane = codex.open(&["--remote", address], prompt);
            let session = eventually("its terminal", || {
                let sessions = status()["sessions"].as_array()?.clone();
                sessions.into_iter().find(|session| session["tasks"][0]["command"] == command)
            });
            let outcome = trueidle(&["reset", "--yes", session["id"].as_str().unwrap()]);
            assert!(is_running(session["pid"].as_u64().unwrap() as u32));
            sandbox::kill(&mut server);
            outcome
        };
        let asked = reset("unix:///tmp/run/own.sock", "Serve one", "sleep 901");
        assert_eq!((asked.code, count_running("sleep 901")), (0, 0), "{asked:?}");
        let refused = reset("ws://127.0.0.1:4500", "Serve two", "sleep 902");
        assert!(refused.code == 1 && refused.err.contains("Use Stop all"), "{refused:?}");
        assert_eq!(count_running("sleep 902"), 1);
    });
}

#[test]
fn the_resume_command_holds_nothing_that_steers_a_terminal() {
    sandbox::run(PLAIN, || {
        let agent = StandIn::start("a\u{202e}b\u{1b}c");
        assert!(succeeds(&["reset", "--yes", &agent.session]).contains("cd '/tmp/home/a?b?c' && "));
    });
}
