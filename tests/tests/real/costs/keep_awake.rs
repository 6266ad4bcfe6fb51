//! `keep_awake`, against a stand-in for logind.

use std::io::{PipeReader, pipe};
use std::os::fd::OwnedFd;
use std::sync::{Arc, Mutex};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use trueidle_tests::cli::{Watch, command, problems, succeeds};
use trueidle_tests::desktop::TrayMenu;
use trueidle_tests::sandbox::{self, DESKTOP, DESKTOP_WITHOUT_TRAY, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandboxed, until};
use zbus::blocking::{Connection, connection};

/// What each lock is against, with our end of its pipe.
type Locks = Arc<Mutex<Vec<(String, PipeReader)>>>;

struct Manager(Locks);

#[zbus::interface(name = "org.freedesktop.login1.Manager")]
impl Manager {
    fn inhibit(&self, what: &str, _who: &str, _why: &str, mode: &str) -> zbus::zvariant::OwnedFd {
        let (ours, theirs) = pipe().unwrap();
        self.0
            .lock()
            .unwrap()
            .push((format!("{mode} {what}"), ours));
        OwnedFd::from(theirs).into()
    }
}

struct Logind {
    locks: Locks,
    _connection: Connection,
}

/// The sandbox has one bus, which stands for the system's too.
fn as_the_system_bus() -> [(&'static str, String); 1] {
    [(
        "DBUS_SYSTEM_BUS_ADDRESS",
        std::env::var("DBUS_SESSION_BUS_ADDRESS").unwrap(),
    )]
}

impl Logind {
    fn start() -> Self {
        let locks = Locks::default();
        let builder = connection::Builder::session()
            .unwrap()
            .name("org.freedesktop.login1")
            .unwrap();
        let builder = builder.serve_at("/org/freedesktop/login1", Manager(locks.clone()));
        Self {
            locks,
            _connection: builder.unwrap().build().unwrap(),
        }
    }

    /// A lock holds for as long as its holder keeps the pipe open.
    fn held(&self) -> Vec<String> {
        let is_open = |end: &PipeReader| {
            poll(
                &mut [PollFd::new(end, PollFlags::IN)],
                Some(&Timespec::default()),
            ) == Ok(0)
        };
        let locks = self.locks.lock().unwrap();
        let held = locks.iter().filter(|(_, end)| is_open(end));
        held.map(|(what, _)| what.clone()).collect()
    }
}

fn start_watch() -> Watch {
    Watch::of(command(&["watch", "--json"]).envs(as_the_system_bus()))
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn it_holds_for_work_and_lets_go_at_a_question_a_server_and_true_idle() {
    let logind = Logind::start();
    let watch = start_watch();
    let holds = |is_held: bool| {
        let locks: &[&str] = if is_held { &["block idle"] } else { &[] };
        until(&format!("the locks to be {locks:?}"), || {
            logind.held() == locks && watch.latest()["keeping_awake"] == is_held
        });
    };
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    watch.settle();
    assert_eq!(logind.locks.lock().unwrap().len(), 0);
    succeeds(&["settings", "keep_awake", "true"]);
    holds(true);
    agent.end_turn("Done.", "idle");
    holds(false);

    let build = agent.run_shell("b1", "Build", "sleep 900");
    watch.settle();
    holds(true);
    sandbox::signal(build, rustix::process::Signal::KILL);
    agent.wake_for("b1");
    agent.end_turn("Built.", "idle");
    holds(false);

    agent.run_shell(
        "b2",
        "Server",
        "node -e 'require(\"net\").createServer().listen(8123)'",
    );
    watch.settle();
    holds(false);
    agent.begin_turn();
    holds(true);
    agent.ask("rm -r build");
    holds(false);

    agent.set_status("busy");
    holds(true);
    drop(watch);
    until("the lock to go with its holder", || {
        logind.held().is_empty()
    });
}

#[sandboxed(rig(DESKTOP_WITHOUT_TRAY))]
fn it_says_so_when_nothing_takes_the_request() {
    succeeds(&["settings", "keep_awake", "true"]);
    let watch = start_watch();
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    until("the problem", || {
        problems(&watch.latest()).contains("Cannot keep the computer awake")
    });
    assert_eq!(watch.latest()["keeping_awake"], false);
}

#[sandboxed(rig(DESKTOP))]
fn the_menu_shows_when_it_holds() {
    let _logind = Logind::start();
    succeeds(&["settings", "keep_awake", "true"]);
    let mut tray = std::process::Command::new(program("trueidle-tray"))
        .envs(as_the_system_bus())
        .spawn()
        .unwrap();
    let menu = TrayMenu::find();
    let says_so = || {
        menu.rows()
            .iter()
            .any(|(_, label)| label == "Keeping the computer awake")
    };
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    until("the note", says_so);
    agent.end_turn("Done.", "idle");
    until("the note to go", || !says_so());
    sandbox::kill(&mut tray);
}
