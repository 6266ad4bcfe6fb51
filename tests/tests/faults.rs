//! Faults in files, the watcher, ourselves and processes. None may give a crash, a false `done`, a
//! stuck row or a wrong signal.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use rustix::process::Signal;
use serde_json::{Value, json};
use trueidle_tests::cli::{Outcome, Watch, command, descriptions, status, succeeds, tasks, trueidle};
use trueidle_tests::sandbox::{self, PLAIN, count_running, is_running, output_of, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::until;

fn problems(snapshot: &Value) -> String {
    snapshot["problems"].to_string()
}

/// A whole turn, which must alert once more than has been alerted so far.
fn assert_still_works(watch: &Watch, agent: &mut StandIn) {
    let rests = watch.alert_kinds().len() + 1;
    agent.begin_turn();
    agent.end_turn("Done.", "idle");
    watch.assert_alerts(&vec!["done"; rests]);
}

#[test]
fn bad_lines_are_skipped_and_counted_and_what_follows_is_read() {
    sandbox::run(PLAIN, || {
        let (watch, mut agent) = (Watch::start(&[]), StandIn::start("shop"));
        agent.begin_turn();
        let nested = format!("{{\"type\":\"user\",\"message\":{{\"content\":{}", "[".repeat(100_000));
        let giant = format!("{{\"type\":\"user\",\"message\":{{\"content\":\"{}\"}}}}", "x".repeat(50 << 20));
        for line in [
            &b"{\"type\":\"user\",\xff\xfe"[..],
            nested.as_bytes(),
            giant.as_bytes(),
            b"{\"type\":\"from-the-future\"}",
        ] {
            agent.append_bytes(&[line, b"\n"].concat());
        }
        agent.run_shell("b1", "Build", "sleep 900");
        agent.append_bytes(b"{\"type\":\"system\",\"subt");
        until("the row", || descriptions(&watch.latest()) == ["Build"]);
        assert!(
            problems(&watch.latest()).contains("Skipped 3 ") && problems(&status()).contains("Skipped 3 ")
        );
        assert_eq!(descriptions(&status()), ["Build"]);
        watch.assert_alerts(&[]);
    });
}

#[test]
fn a_transcript_that_is_cut_replaced_or_deleted_keeps_its_rows_and_repeats_no_alert() {
    sandbox::run(PLAIN, || {
        let (watch, mut agent) = (Watch::start(&[]), StandIn::start("shop"));
        assert_still_works(&watch, &mut agent);
        fs::copy(&agent.transcript, "/tmp/home/copy").unwrap();
        fs::rename("/tmp/home/copy", &agent.transcript).unwrap();
        watch.assert_alerts(&["done"]);

        let leader = agent.run_shell("b1", "Build", "exec sleep 900");
        until("the row", || descriptions(&watch.latest()) == ["Build"]);
        fs::write(&agent.transcript, "").unwrap();
        fs::remove_dir_all("/tmp/home/.claude/projects").unwrap();
        watch.assert_alerts(&["done"]);
        assert_eq!(descriptions(&watch.latest()), ["Build"]);
        sandbox::signal(leader, Signal::KILL);
        until("the row to go", || tasks(&watch.latest()).is_empty());
        fs::create_dir_all(agent.transcript.parent().unwrap()).unwrap();
        assert_still_works(&watch, &mut agent);
    });
}

#[test]
fn a_fifo_a_link_loop_or_a_torn_file_in_the_registry_is_named_and_blocks_nothing() {
    sandbox::run(PLAIN, || {
        let (mut agent, blocked) = (StandIn::start("shop"), StandIn::start("api"));
        output_of(&["mkfifo", "/tmp/home/.claude/sessions/7001.json", blocked.transcript.to_str().unwrap()]);
        output_of(&["mkfifo", "/tmp/home/.claude/sessions/7002.secret.key"]);
        symlink("7003.json", "/tmp/home/.claude/sessions/7003.json").unwrap();
        let watch = Watch::start(&[]);
        let named = problems(&watch.latest());
        assert!(
            ["7001.json", "7003.json", &blocked.session].iter().all(|name| named.contains(name))
                && !named.contains(".key"),
            "{named}"
        );

        agent.run_shell("b1", "Build", "sleep 900");
        fs::write(&agent.entry_path, "{\"pid\":").unwrap();
        watch.assert_alerts(&[]);
        assert_eq!(descriptions(&watch.latest()), ["Build"]);
    });
}

#[test]
fn a_status_that_we_do_not_know_is_never_idle() {
    sandbox::run(PLAIN, || {
        let (watch, mut agent) = (Watch::start(&[]), StandIn::start("shop"));
        agent.begin_turn();
        agent.end_turn("Done.", "pondering");
        watch.assert_alerts(&[]);
        assert!(
            watch.latest()["sessions"][0]["state"] == "unknown"
                && problems(&watch.latest()).contains("does not know")
        );
    });
}

#[test]
fn an_output_path_that_is_not_the_tasks_own_file_is_not_read() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        agent.run_shell("b1", "Build", "sleep 900");
        fs::write("/tmp/home/secret", "hunter2").unwrap();
        fs::remove_file(agent.output_of("b1")).unwrap();
        symlink("/tmp/home/secret", agent.output_of("b1")).unwrap();
        let outcome = trueidle(&["output", "b1"]);
        assert!(
            outcome.code == 1 && outcome.out.is_empty() && outcome.err.contains("not this task's"),
            "{outcome:?}"
        );
    });
}

#[test]
fn a_root_with_no_registry_lists_its_live_transcript_and_stops_nothing() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        fs::remove_dir_all("/tmp/home/.claude/sessions").unwrap();
        agent.entry_path = "/tmp/home/nowhere".into();
        let watch = Watch::start(&[]);
        std::thread::sleep(std::time::Duration::from_millis(5));
        agent.append(json!({"type": "user", "cwd": "/tmp/home/shop", "message": {"content": "Go"}}));
        agent.run_shell("b1", "Build", "sleep 900");
        until("the row", || descriptions(&watch.latest()) == ["Build"]);
        assert_eq!((trueidle(&["stop", "b1"]).code, count_running("sleep 900")), (1, 1));
        agent.wake_for("b1");
        agent.end_turn("Done.", "idle");
        watch.assert_alerts(&["done"]);
    });
}

#[test]
fn an_overflowing_event_queue_loses_nothing() {
    sandbox::run(PLAIN, || {
        let (mut agent, watch) = (StandIn::start("shop"), Watch::start(&[]));
        sandbox::signal(watch.child.id(), Signal::STOP);
        let room: usize =
            fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap().trim().parse().unwrap();
        (0..room.min(200_000)).for_each(|number| {
            fs::write(format!("/tmp/home/.claude/sessions/noise{}", number % 2), "x").unwrap()
        });
        agent.run_shell("b1", "Build", "sleep 900");
        sandbox::signal(watch.child.id(), Signal::CONT);
        until("the row", || descriptions(&watch.latest()) == ["Build"]);
    });
}

#[test]
fn at_the_watch_limit_it_polls_and_says_so() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        // The limit belongs to a user namespace of the watcher's own.
        let limited = format!(
            "echo 1 > /proc/sys/user/max_inotify_watches && exec {} watch --json",
            program("trueidle").display()
        );
        let watch = Watch::of(Command::new("unshare").args(["--map-root-user", "sh", "-c", &limited]));
        assert!(problems(&watch.latest()).contains("Checking every second"));
        assert_still_works(&watch, &mut agent);
    });
}

#[test]
fn a_folder_that_someone_else_could_have_made_is_refused_and_stop_still_works() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        agent.run_shell("b1", "One", "sleep 900");
        agent.run_shell("b2", "Two", "sleep 901");
        let without_runtime =
            |arguments| Outcome::from(command(arguments).env_remove("XDG_RUNTIME_DIR").output().unwrap());
        assert_eq!(without_runtime(&["stop", "b1"]).code, 0);
        assert_eq!(fs::metadata("/tmp/trueidle-0").unwrap().permissions().mode() & 0o777, 0o700);

        fs::create_dir("/tmp/home/trap").unwrap();
        symlink("/tmp/home/trap", "/tmp/run/trueidle").unwrap();
        assert!(problems(&status()).contains("only you can enter"));
        succeeds(&["stop", "b2"]);
        assert_eq!((count_running("sleep 901"), fs::read_dir("/tmp/home/trap").unwrap().count()), (0, 0));
    });
}

#[test]
fn on_a_full_disk_stop_works_and_the_settings_survive() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        agent.run_shell("b1", "Build", "sleep 900");
        fs::create_dir("/tmp/home/.config").unwrap();
        for folder in ["/tmp/run", "/tmp/home/.config"] {
            output_of(&["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", folder]);
        }
        succeeds(&["settings", "notifications.paused", "true"]);
        ["/tmp/run/filler", "/tmp/home/.config/filler"]
            .iter()
            .for_each(|path| _ = fs::write(path, vec![0; 1 << 20]));
        assert!(trueidle(&["settings", "notifications.paused", "false"]).err.contains("No space left"));
        assert_eq!(status()["notifications_paused"], true);
        succeeds(&["stop", "b1"]);
        assert_eq!(count_running("sleep 900"), 0);
    });
}

#[test]
fn a_stop_that_is_killed_halfway_can_be_repeated_even_twice_at_once() {
    sandbox::run(PLAIN, || {
        let (watch, mut agent) = (Watch::start(&[]), StandIn::start("shop"));
        agent.run_shell("b1", "Stubborn", "trap '' TERM; sleep 900");
        until("the shell", || count_running("sleep 900") == 1);
        let mut stop = command(&["stop", "b1"]).spawn().unwrap();
        until("stopping", || tasks(&watch.latest()).first().is_some_and(|task| task["state"] == "stopping"));
        stop.kill().unwrap();
        stop.wait().unwrap();
        until("the row to recover", || tasks(&watch.latest()).iter().all(|task| task["state"] == "running"));

        let stops = [(); 2].map(|()| command(&["stop", "b1"]).spawn().unwrap());
        assert!(
            stops.map(|mut stop| stop.wait().unwrap().code()).iter().all(|code| matches!(code, Some(0 | 2)))
        );
        until("the row to go", || tasks(&watch.latest()).is_empty());
        assert_eq!((count_running("sleep 900"), is_running(agent.process.id())), (0, true));
    });
}

#[test]
fn stop_ends_a_suspended_task_and_one_that_keeps_forking_but_not_those_who_only_share_its_file() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        let suspended = agent.run_shell("b1", "Suspended", "exec sleep 900");
        agent.run_shell(
            "b2",
            "Forking",
            "trap '' TERM; while :; do setsid sleep 901 & (sleep 901 &); sleep 0.02; done",
        );
        let output = agent.output_of("b2");
        let reader = Command::new("tail").args(["-f", &output]).spawn().unwrap();
        let writer = Command::new("sleep")
            .arg("902")
            .stdout(fs::OpenOptions::new().append(true).open(&output).unwrap())
            .spawn()
            .unwrap();
        until("the forks", || count_running("sleep 901") > 10);
        sandbox::signal(suspended, Signal::STOP);
        succeeds(&["stop", "--all", &agent.session]);
        assert_eq!((is_running(suspended), count_running("sleep 901")), (false, 0));
        for mut bystander in [reader, writer] {
            assert!(is_running(bystander.id()));
            bystander.kill().unwrap();
            bystander.wait().unwrap();
        }
    });
}

#[test]
fn a_shell_in_the_agents_own_session_is_listed_and_not_signalled() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        fs::create_dir_all(std::path::Path::new(&agent.output_of("b1")).parent().unwrap()).unwrap();
        let shell = agent.spawn(&format!("sleep 900 >> '{}'", agent.output_of("b1")));
        until("the shell", || count_running("sleep 900") == 1);
        agent.record_launch("b1", "Build", "sleep 900");
        let watch = Watch::start(&[]);
        assert!(
            trueidle(&["stop", "b1"]).err.contains("shares the agent's own session") && is_running(shell)
        );
        sandbox::signal(shell, Signal::KILL);
        until("the row to go", || tasks(&watch.latest()).is_empty());
    });
}

#[test]
fn a_pid_that_is_reused_between_look_and_signal_is_not_signalled() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        let leader = agent.run_shell("b1", "Build", "exec sleep 900");
        let observer =
            trueidle_engine::Observer::of_this_system(trueidle_engine::Places::from_environment().unwrap());
        let stop = observer.plan_stop("b1").unwrap();
        sandbox::signal(leader, Signal::KILL);
        until("it to be reaped", || !fs::exists(format!("/proc/{leader}")).unwrap());
        std::thread::sleep(std::time::Duration::from_millis(30));
        fs::write("/proc/sys/kernel/ns_last_pid", (leader - 1).to_string()).unwrap();
        assert_eq!(agent.spawn("setsid sleep 901"), leader);
        until("the newcomer", || count_running("sleep 901") == 1);

        tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .unwrap()
            .block_on(stop.carry_out())
            .unwrap();
        assert!(is_running(leader));
    });
}

#[test]
fn no_network_socket_is_opened_and_no_history_is_read() {
    sandbox::run(PLAIN, || {
        let mut agent = StandIn::start("shop");
        agent.run_shell("b1", "Build", "sleep 900");
        fs::write(agent.transcript.with_file_name("history.jsonl"), "{}\n").unwrap();
        let trueidle = program("trueidle").display().to_string();
        let commands = format!("{trueidle} show b1 && {trueidle} wait --timeout 1; {trueidle} stop b1");
        output_of(&["strace", "-f", "-o", "/tmp/calls", "-e", "trace=socket,openat", "sh", "-c", &commands]);
        let calls = fs::read_to_string("/tmp/calls").unwrap();
        assert!(
            calls.contains(&agent.session) && !calls.contains("AF_INET") && !calls.contains("history.jsonl")
        );
    });
}
