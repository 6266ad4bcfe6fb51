//! Faults in ourselves and in processes. None may give a stuck row or a wrong signal, or lose what
//! was stored.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::process::Command;

use rustix::process::Signal;
use trueidle_engine::{Observer, Places, Stop, now};
use trueidle_lifecycle::TaskRef;
use trueidle_system::{ProcessTable, SystemTable};
use trueidle_tests::cli::{
    Outcome, Watch, command, problems, status, succeeds, tasks, trueidle, unprivileged,
};
use trueidle_tests::sandbox::{self, count_running, is_running, output_of, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::waiting::{EndsInTime, RunsInTime};
use trueidle_tests::{sandboxed, until};

#[sandboxed]
fn a_folder_that_someone_else_could_have_made_is_refused_and_stop_still_works() {
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "One", "sleep 900");
    agent.run_shell("b2", "Two", "sleep 901");
    let without_runtime =
        |arguments| Outcome::from(command(arguments).env_remove("XDG_RUNTIME_DIR").run());
    assert_eq!(without_runtime(&["stop", "b1"]).code, 0);
    assert_eq!(
        fs::metadata("/tmp/trueidle-0")
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o700
    );

    fs::create_dir("/tmp/home/trap").unwrap();
    symlink("/tmp/home/trap", "/tmp/run/trueidle").unwrap();
    assert!(problems(&status()).contains("only you can enter"));
    succeeds(&["stop", "b2"]);
    assert_eq!(
        (
            count_running("sleep 901"),
            fs::read_dir("/tmp/home/trap").unwrap().count()
        ),
        (0, 0)
    );
}

#[sandboxed]
fn on_a_full_disk_stop_works_and_the_settings_survive() {
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Build", "sleep 900");
    fs::create_dir("/tmp/home/.config").unwrap();
    for folder in ["/tmp/run", "/tmp/home/.config"] {
        output_of(&["mount", "-t", "tmpfs", "-o", "size=64k", "tmpfs", folder]);
    }
    succeeds(&["settings", "notifications.paused", "true"]);
    for path in &["/tmp/run/filler", "/tmp/home/.config/filler"] {
        _ = fs::write(path, vec![0; 1 << 20]);
    }
    assert!(
        trueidle(&["settings", "notifications.paused", "false"])
            .err
            .contains("No space left")
    );
    assert_eq!(status()["notifications_paused"], true);
    succeeds(&["stop", "b1"]);
    assert_eq!(count_running("sleep 900"), 0);
}

#[sandboxed]
fn a_stop_that_is_killed_halfway_can_be_repeated_even_twice_at_once() {
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Stubborn", "trap '' TERM; sleep 900");
    until("the shell", || count_running("sleep 900") == 1);
    let mut stop = command(&["stop", "b1"]).spawn().unwrap();
    until("stopping", || {
        tasks(&watch.latest())
            .first()
            .is_some_and(|task| task["state"] == "stopping")
    });
    stop.kill().unwrap();
    stop.await_exit();
    until("the row to recover", || {
        tasks(&watch.latest())
            .iter()
            .all(|task| task["state"] == "running")
    });

    let stops = [(); 2].map(|()| command(&["stop", "b1"]).spawn().unwrap());
    assert!(
        stops
            .map(|mut stop| stop.await_exit().code())
            .iter()
            .all(|code| matches!(code, Some(0 | 2)))
    );
    until("the row to go", || tasks(&watch.latest()).is_empty());
    assert_eq!(
        (count_running("sleep 900"), is_running(agent.process.id())),
        (0, true)
    );
}

#[sandboxed]
fn stop_ends_a_suspended_task_and_one_that_keeps_forking_but_not_those_who_only_share_its_file() {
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
    assert_eq!(
        (is_running(suspended), count_running("sleep 901")),
        (false, 0)
    );
    for mut bystander in [reader, writer] {
        assert!(is_running(bystander.id()));
        bystander.kill().unwrap();
        bystander.await_exit();
    }
}

#[sandboxed]
fn a_shell_in_the_agents_own_session_is_listed_and_not_signalled() {
    let mut agent = StandIn::start("shop");
    fs::create_dir_all(
        std::path::Path::new(&agent.output_of("b1"))
            .parent()
            .unwrap(),
    )
    .unwrap();
    let shell = agent.spawn(&format!("sleep 900 >> '{}'", agent.output_of("b1")));
    until("the shell", || count_running("sleep 900") == 1);
    agent.record_launch("b1", "Build", "sleep 900");
    let watch = Watch::start(&[]);
    assert!(
        trueidle(&["stop", "b1"])
            .err
            .contains("shares the agent's own session")
            && is_running(shell)
    );
    sandbox::signal(shell, Signal::KILL);
    until("the row to go", || tasks(&watch.latest()).is_empty());
}

fn start_of(pid: u32) -> u64 {
    SystemTable.find(pid).unwrap().unwrap().id.start
}

#[sandboxed]
fn a_pid_that_is_reused_between_look_and_signal_is_not_signalled() {
    let mut agent = StandIn::start("shop");
    let leader = agent.run_shell("b1", "Build", "exec sleep 900");
    let observer = trueidle_engine::Observer::of_this_system(
        trueidle_engine::Places::from_environment().unwrap(),
    );
    let task = TaskRef {
        session: observer.snapshot(now()).sessions[0].key.clone(),
        task: "b1".into(),
    };
    let stop = Stop::plan(&observer.sessions, &task).unwrap();
    let started = start_of(leader);
    sandbox::signal(leader, Signal::KILL);
    until("it to be reaped", || {
        !fs::exists(format!("/proc/{leader}")).unwrap()
    });
    until("the next tick of the clock that dates processes", || {
        start_of(agent.spawn("sleep 902")) > started
    });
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
}

#[sandboxed(needs(&["strace"]))]
fn no_network_socket_is_opened_and_no_history_is_read() {
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Build", "sleep 900");
    fs::write(agent.transcript.with_file_name("history.jsonl"), "{}\n").unwrap();
    let trueidle = program("trueidle").display().to_string();
    let commands = format!("{trueidle} show b1 && {trueidle} wait --timeout 1; {trueidle} stop b1");
    output_of(&[
        "strace",
        "-f",
        "-o",
        "/tmp/calls",
        "-e",
        "trace=socket,openat",
        "sh",
        "-c",
        &commands,
    ]);
    let calls = fs::read_to_string("/tmp/calls").unwrap();
    assert!(
        calls.contains(&agent.session)
            && !calls.contains("AF_INET")
            && !calls.contains("history.jsonl")
    );
}

#[sandboxed(needs(&["strace"]))]
fn a_settings_write_that_is_killed_at_any_step_leaves_the_old_file_or_the_new() {
    for (call, number) in ["openat", "write", "fsync", "renameat", "close"]
        .iter()
        .flat_map(|call| (1..12).map(move |number| (call, number)))
    {
        succeeds(&["settings", "runaway.output_mib", "7"]);
        let mut tracer = Command::new("strace");
        tracer.args([
            "-o",
            "/dev/null",
            "-e",
            &format!("inject={call}:signal=KILL:when={number}"),
        ]);
        let killed = tracer
            .arg(program("trueidle"))
            .args(["settings", "runaway.output_mib", "8"])
            .run();
        assert!((*call, number) != ("fsync", 1) || !killed.status.success());
        let left = trueidle(&["settings"]);
        let has = |value| left.out.contains(&format!("output_mib = {value}\n"));
        assert!(
            left.err.is_empty() && (has(7) || has(8)),
            "{call} {number}: {left:?}"
        );
    }
}

#[sandboxed]
fn another_users_process_is_named_as_a_survivor_and_its_row_goes_when_it_does() {
    if !Command::new("setpriv")
        .args(["--reuid=1", "true"])
        .run()
        .status
        .success()
    {
        return eprintln!("Only root can start another user's process.");
    }
    let watch = Watch::start(&[]);
    let mut agent = StandIn::start("shop");
    let leader = agent.run_shell("b1", "Install", "setpriv --reuid=1 sleep 900; true");
    until("the process", || count_running("sleep 900") == 1);
    let stop = Outcome::from(unprivileged(&["stop", "b1"]).run());
    assert!(
        stop.code == 1 && stop.err.contains("sleep (pid") && !is_running(leader),
        "{stop:?}"
    );
    until("the reason", || {
        tasks(&watch.latest())
            .first()
            .is_some_and(|task| task["stop_error"].is_string())
    });
    sandbox::signal(sandbox::pids_running("sleep 900")[0], Signal::KILL);
    until("the row to go", || tasks(&watch.latest()).is_empty());
    watch.assert_alerts(&[]);
}

#[sandboxed]
fn the_log_rotates_and_holds_pids_but_no_words_of_the_agents() {
    let mut agent = StandIn::start("shop");
    let log = "/tmp/home/.local/state/trueidle/trueidle.log";
    agent.run_shell("b1", "One", "sleep 900");
    succeeds(&["stop", "b1"]);
    fs::write(log, "x".repeat(300_000)).unwrap();
    let leader = agent.run_shell("b2", "Hunter", "TOKEN=hunter2 exec sleep 900");
    succeeds(&["stop", "b2"]);
    let text = fs::read_to_string(log).unwrap();
    assert!(
        text.contains("Stop of b2") && text.contains(&format!("[{leader}]")),
        "{text}"
    );
    assert!(
        !text.contains("unter") && text.len() < 1000 && fs::exists(format!("{log}.old")).unwrap()
    );
}

#[sandboxed]
fn neither_a_name_nor_a_shared_folder_ties_a_process_to_a_session() {
    let mut one = StandIn::start_as("/tmp/home/2.1.271", "/tmp/home/.claude", "shop");
    let mut other = StandIn::start("shop");
    let helper = other.spawn("setsid /tmp/home/claude -c 'sleep 901; true' --bg-spare");
    let own = one.run_shell("b1", "Build", "sleep 900");
    let twin = other.run_shell("b2", "Build", "sleep 900");
    assert_eq!(status()["sessions"].as_array().unwrap().len(), 2);
    succeeds(&["reset", "--yes", &one.session]);
    assert_eq!(
        [own, twin, helper, other.process.id()].map(is_running),
        [false, true, true, true]
    );
}

#[sandboxed]
fn a_codex_daemon_that_a_task_launched_is_not_stopped_with_it_and_its_work_is_no_leftover() {
    fs::create_dir_all("/tmp/home/.codex/app-server-daemon").unwrap();
    let daemon = "setsid bash -c 'setsid bash -c \"setsid sleep 901; true\"; true' --managed-daemon >/dev/null 2>&1";
    let mut agent = StandIn::start("shop");
    agent.run_shell(
        "b1",
        "Review",
        &format!(
            "{daemon} & echo '{{\"pid\":'$!'}}' > .codex/app-server-daemon/daemon.pid; sleep 900"
        ),
    );
    until("both", || {
        count_running("sleep 900") + count_running("sleep 901") == 2
    });
    succeeds(&["stop", "b1"]);
    assert_eq!(
        (
            count_running("sleep 900"),
            count_running("sleep 901"),
            tasks(&status())
        ),
        (0, 1, Vec::new())
    );

    let leader = agent.run_shell("b2", "Serve", "exec bash -c 'sleep 902; true' --listen");
    fs::write(
        ".codex/app-server-daemon/daemon.pid",
        format!("{{\"pid\":{leader}}}"),
    )
    .unwrap();
    until("the server", || count_running("sleep 902") == 1);
    assert!(
        trueidle(&["stop", "b2"]).err.contains("other sessions") && count_running("sleep 902") == 1
    );
}

#[sandboxed]
fn the_plugins_hook_does_nothing_once_trueidle_is_gone() {
    fs::copy(program("trueidle"), "/tmp/home/trueidle").unwrap();
    output_of(&["/tmp/home/trueidle", "hooks", "install", "claude-code"]);
    fs::remove_file("/tmp/home/trueidle").unwrap();
    let hooks =
        trueidle_tests::desktop::read_json("/tmp/home/.claude/skills/trueidle/hooks/hooks.json");
    assert_eq!(
        output_of(&[
            "sh",
            "-c",
            hooks["hooks"]["Stop"][0]["hooks"][0]["command"]
                .as_str()
                .unwrap()
        ]),
        ""
    );
}

#[sandboxed(needs(&["strace"]))]
fn watching_starts_no_child_process() {
    let mut agent = StandIn::start("shop");
    let mut tracer = Command::new("strace");
    tracer
        .args(["-f", "-o", "/tmp/calls", "-e", "trace=execve"])
        .arg(program("trueidle"));
    let watch = Watch::of(tracer.args(["watch", "--json"]));
    agent.run_shell("b1", "Build", "sleep 900");
    until("the row", || tasks(&watch.latest()).len() == 1);
    watch.assert_alerts(&[]);
    assert_eq!(
        fs::read_to_string("/tmp/calls")
            .unwrap()
            .matches("execve(")
            .count(),
        1
    );
}

#[sandboxed]
fn a_row_reads_stopping_until_all_has_gone_even_if_its_leaders_exit_is_heard_first() {
    let mut agent = StandIn::start("shop");
    let leader = agent.run_shell(
        "b1",
        "Build",
        "(trap '' TERM; exec sleep 901) & sleep 900; true",
    );
    until("its child", || count_running("sleep 901") == 1);
    let leader = SystemTable.find(leader).unwrap().unwrap().id;
    let mut observer = Observer::of_this_system(Places::from_environment().unwrap());
    observer.rescan(now());
    observer.advance(now());

    let mut stop = command(&["stop", "b1"]).spawn().unwrap();
    until("the leader to go", || !is_running(leader.pid));
    sandbox::signal(stop.id(), Signal::STOP);
    observer.process_exited(leader, now());
    observer.advance(now());
    let rows = tasks(&serde_json::json!(observer.snapshot(now())));
    assert_eq!(
        rows.first().map(|row| &row["state"]),
        Some(&"stopping".into())
    );
    sandbox::signal(stop.id(), Signal::CONT);
    assert!(stop.await_exit().success());
}

#[sandboxed]
fn a_monitor_that_is_started_again_has_its_stop_although_the_old_ones_exit_is_heard_of_late() {
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    let first = agent.start_monitor("m1", "CI", "sleep 900");
    let places = Places::from_environment().unwrap();
    let mut observer = Observer::of_this_system(places);
    observer.advance(now());

    sandbox::signal(first, Signal::KILL);
    until("its end", || !is_running(first));
    agent.wake_for("m1");
    agent.start_monitor("m2", "CI", "sleep 900");
    observer.path_changed(&agent.transcript, now());
    observer.advance(now());
    let snapshot = observer.snapshot(now());
    let mut rows = snapshot.sessions[0].tasks.iter();
    let row = rows.find(|row| row.id.as_str() == "m2").unwrap();
    assert_eq!(row.why_not_stoppable, None);
}
