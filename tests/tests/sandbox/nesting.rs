//! An agent that runs inside another session.

use rustix::process::Signal;
use trueidle_engine::{Observer, Places, now};
use trueidle_system::{ProcessTable, SystemTable};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandbox, sandboxed, until};

#[sandboxed]
fn a_run_that_exits_within_the_round_that_finds_it_gives_no_alert() {
    let mut outer = StandIn::start("shop");
    let mut observer = Observer::of_this_system(Places::from_environment().unwrap());
    let pid = outer.spawn("sleep 900");
    let process = SystemTable.find(pid).unwrap().unwrap().id;

    std::thread::sleep(std::time::Duration::from_millis(5));
    let mut inner = StandIn::start_headless("inner");
    std::fs::remove_file(&inner.entry_path).unwrap();
    inner.entry_path.set_file_name(format!("{pid}.json"));
    inner.entry["pid"] = pid.into();
    inner.entry["procStart"] = process.start.to_string().into();
    inner.end_turn("Noted.", "idle");

    observer.path_changed(&inner.entry_path, now());
    assert_eq!(observer.snapshot(now()).sessions.len(), 2);
    sandbox::signal(pid, Signal::KILL);
    until("its exit", || SystemTable.find(pid).unwrap().is_none());
    observer.process_exited(process, now());

    let mut alerts = Vec::new();
    until("it to leave the list", || {
        alerts.extend(observer.advance(now()));
        observer.snapshot(now()).sessions.len() == 1
    });
    assert_eq!(alerts, []);
}
