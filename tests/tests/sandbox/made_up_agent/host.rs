//! What the host does alike for every agent, tested once.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use trueidle_agents::host::Host;
use trueidle_engine::{Client, Observer, Places, Request, ResumeOffer, now};
use trueidle_lifecycle::{Process, SessionState, TaskRef};
use trueidle_system::{Details, Entry, ProcessTable, SystemTable};
use trueidle_tests::sandbox::is_running;
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandboxed, until};
use trueidle_view::SessionView;

use super::mole::{Mole, Row};
use super::scene::{Burrow, Running, finish};

/// The real table, whose listings are counted and can be made to fail.
#[derive(Clone, Default)]
struct Watched {
    listings: Arc<AtomicUsize>,
    fails: Arc<AtomicBool>,
}

impl ProcessTable for Watched {
    fn list(&self) -> io::Result<Vec<Entry>> {
        self.listings.fetch_add(1, Ordering::SeqCst);
        if self.fails.load(Ordering::SeqCst) {
            Err(io::Error::other("no descriptors"))
        } else {
            SystemTable.list()
        }
    }

    fn find(&self, pid: u32) -> io::Result<Option<Entry>> {
        SystemTable.find(pid)
    }

    fn details(&self, process: Process, tags: &[&str]) -> io::Result<Option<Details>> {
        SystemTable.details(process, tags)
    }

    fn domain(&self) -> Option<String> {
        SystemTable.domain()
    }
}

fn look_through(table: &Watched) -> Observer {
    let mut adapters = trueidle_agents::all();
    adapters.push(Box::new(Host::new(Mole)));
    Observer::start(
        adapters,
        Places::from_environment().unwrap(),
        table.clone(),
        now(),
    )
}

fn sessions() -> Vec<SessionView> {
    look_through(&Watched::default()).snapshot(now()).sessions
}

fn stop(running: &Running, session: &SessionView) {
    let target = TaskRef {
        session: session.key.clone(),
        task: session.tasks[0].id.clone(),
    };
    finish(running.engine.send(Request::Stop(target))).unwrap();
}

#[sandboxed]
fn a_daemon_is_a_leftover_that_only_its_own_stop_ends() {
    let running = Running::with(Mole);
    let mut mole = Burrow::start("garden", false);
    let daemon = mole.leave_a_daemon();
    let listed = running.await_session(&mole.key(), |session| {
        session.tasks.len() == 1 && session.at_rest
    });
    assert!(
        listed.tasks[0].leftover && listed.state == SessionState::Idle,
        "{listed:?}"
    );

    finish(running.engine.fetch::<ResumeOffer>(Request::Reset {
        session: mole.key(),
        offers_resume: false,
    }))
    .unwrap();
    assert!(!is_running(mole.agent.pid) && is_running(daemon));
    stop(&running, &listed);
    assert!(!is_running(daemon));
}

#[sandboxed]
fn a_killed_agents_job_is_an_orphan_for_a_running_engine_and_for_a_later_one() {
    let running = Running::with(Mole);
    let mut mole = Burrow::start("garden", false);
    let dig = mole.launch("dig");
    running.await_session(&mole.key(), |session| {
        session.tasks.iter().any(|task| task.stoppable)
    });
    mole.kill();
    running.await_session(&mole.key(), |session| {
        session.tasks.iter().any(|task| task.orphaned)
    });

    let later = Running::with(Mole);
    let ended = later.await_session(&"ended-garden".into(), |_| true);
    let [orphan] = &ended.tasks[..] else {
        panic!("{ended:?}")
    };
    assert!(
        orphan.id.as_str() == "dig" && orphan.orphaned && !orphan.leftover,
        "{orphan:?}"
    );
    stop(&later, &ended);
    assert!(!is_running(dig.pid));
}

#[sandboxed]
fn a_leftover_is_never_given_to_an_agent_that_is_younger_than_it() {
    let mut first = Burrow::start("garden", false);
    first.leave_a_daemon();
    first.kill();
    // Starts are counted in hundredths of a second.
    let daemon_was_there_at = now();
    until("the next tick", || {
        now().since(daemon_was_there_at) > Duration::from_millis(20)
    });
    let resumed = Burrow::start("garden", false);
    let rows: Vec<_> = sessions()
        .into_iter()
        .map(|session| (session.key, session.tasks.len()))
        .collect();
    assert_eq!(rows, [("ended-garden".into(), 1), (resumed.key(), 0)]);
}

#[sandboxed]
fn a_listing_that_fails_is_shown_and_tried_again() {
    let mut mole = Burrow::start("garden", false);
    mole.launch("dig");
    let table = Watched::default();
    table.fails.store(true, Ordering::SeqCst);
    let mut observer = look_through(&table);
    let snapshot = observer.snapshot(now());
    assert_eq!(
        snapshot.problems,
        ["Cannot look for Mole's commands: no descriptors."]
    );
    assert!(snapshot.sessions[0].busy && !snapshot.sessions[0].tasks[0].stoppable);

    table.fails.store(false, Ordering::SeqCst);
    let retry_at = observer.next_deadline().unwrap();
    assert!(retry_at.since(now()) <= Duration::from_secs(2));
    observer.advance(retry_at);
    let snapshot = observer.snapshot(retry_at);
    assert!(
        snapshot.problems.is_empty() && snapshot.sessions[0].tasks[0].stoppable,
        "{snapshot:?}"
    );
}

#[sandboxed]
fn one_listing_serves_every_agent_in_a_round() {
    let mut claude = StandIn::start("shop");
    claude.run_shell("b1", "Build", "sleep 600");
    let mut mole = Burrow::start("garden", false);
    mole.launch("dig");
    mole.leave_a_daemon();
    mole.write(&[Row::Prompt]);
    let table = Watched::default();
    let snapshot = look_through(&table).snapshot(now());
    let stoppable = snapshot
        .sessions
        .iter()
        .flat_map(|session| &session.tasks)
        .filter(|task| task.stoppable);
    assert_eq!(
        (stoppable.count(), table.listings.load(Ordering::SeqCst)),
        (3, 1)
    );
}

#[sandboxed]
fn what_was_written_just_before_its_folder_came_under_watch_is_read() {
    let mut mole = Burrow::start("garden", false);
    let mut observer = look_through(&Watched::default());
    mole.launch("dig");
    observer.began_watching(&["/tmp/home/.mole".into()], now());
    observer.advance(now());
    assert_eq!(observer.snapshot(now()).sessions[0].tasks.len(), 1);
}
