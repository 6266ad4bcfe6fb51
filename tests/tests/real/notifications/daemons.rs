//! What GNOME's and Plasma's notification daemons need, by their sources. A fake stands in for
//! both.

use std::fs::{self, File};
use std::process::Command;

use trueidle_engine::Button;
use trueidle_tests::agent::Interactive;
use trueidle_tests::cli::{Watch, succeeds, trueidle};
use trueidle_tests::desktop::{TrayMenu, WITHOUT_DAEMON, active_window, announce, bus, button_of};
use trueidle_tests::model::say;
use trueidle_tests::sandbox::{self, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandboxed, until};

use super::fake_daemon::{Daemon, GNOME, Kind, PLASMA};

const DISMISSED: u32 = 2;

fn rest_with(reply: &str) -> StandIn {
    let mut agent = StandIn::start("shop");
    agent.begin_turn();
    agent.end_turn(reply, "idle");
    agent
}

/// Plasma keeps no history of a notification that names no launcher, and Do Not Disturb shows no
/// banner.
#[sandboxed(rig(WITHOUT_DAEMON))]
fn on_plasma_every_sender_names_the_launcher_and_asks_to_stay() {
    let daemon = Daemon::start(PLASMA);
    let _watch = Watch::start(&["--notify"]);
    let _agent = rest_with("From watch.");
    announce("api", "From the tray.");
    for sent in [daemon.sent("From watch."), daemon.sent("From the tray.")] {
        assert_eq!(
            (sent.desktop_entry.as_deref(), sent.timeout),
            (Some("trueidle"), 0)
        );
    }
}

#[sandboxed(rig(WITHOUT_DAEMON))]
fn on_plasma_a_notification_just_like_the_last_is_sent_again() {
    let daemon = Daemon::start(PLASMA);
    daemon.state.lock().unwrap().refusals = 2;
    let waiter = announce("shop", "Done.");
    daemon.signal(&daemon.sent("Done."), "ActionInvoked", "default");
    assert!(matches!(button_of(waiter), Some(Button::ShowList)));
}

/// GNOME removes all of a launcher's notifications when their first sender leaves the bus.
#[sandboxed(rig(WITHOUT_DAEMON))]
fn on_gnome_the_tray_names_the_launcher_and_stays_on_the_bus_after_a_dismissal() {
    let daemon = Daemon::start(GNOME);
    let waiter = announce("shop", "First.");
    let first = daemon.sent("First.");
    let other = announce("api", "Second.");
    let second = daemon.sent("Second.");
    assert_eq!(
        (&first.sender, first.desktop_entry.as_deref()),
        (&second.sender, Some("trueidle"))
    );

    daemon.signal(&first, "NotificationClosed", DISMISSED);
    assert!(button_of(waiter).is_none());
    daemon.signal(&second, "ActionInvoked", "terminal");
    assert!(matches!(button_of(other), Some(Button::GoToTerminal)));
    let names = zbus::blocking::fdo::DBusProxy::new(&bus()).unwrap();
    assert!(
        names
            .name_has_owner(first.sender.try_into().unwrap())
            .unwrap()
    );
}

/// A click on one with no default action also removes the sender's others.
#[sandboxed(rig(WITHOUT_DAEMON))]
fn on_gnome_a_commands_notifications_outlive_it_and_go_one_at_a_time() {
    let daemon = Daemon::start(GNOME);
    let _watch = Watch::start(&["--notify"]);
    let _agent = rest_with("Built.");
    succeeds(&["doctor", "--notify"]);
    let rest = daemon.sent("Built.");
    let test = daemon.sent("like this");
    assert_eq!((&rest.desktop_entry, &test.desktop_entry), (&None, &None));
    assert_eq!(rest.actions, ["default", "Dismiss"]);
}

/// The name on the bus belongs to a relay, which stays when the shell restarts and counts from 1
/// again.
#[sandboxed(rig(WITHOUT_DAEMON))]
fn on_gnome_an_id_that_is_given_out_again_belongs_to_the_new_notification() {
    let daemon = Daemon::start(GNOME);
    let oldest = announce("api", "Oldest.");
    let _ = daemon.sent("Oldest.");
    daemon.state.lock().unwrap().last_id = 0;
    let old = announce("shop", "Old.");
    let _ = daemon.sent("Old.");
    assert!(button_of(oldest).is_none());

    daemon.state.lock().unwrap().last_id = 0;
    let _new = announce("shop", "New.");
    let _ = daemon.sent("New.");
    assert!(button_of(old).is_none());
    let _later = announce("docs", "Later.");
    let _ = daemon.sent("Later.");
    assert_eq!(daemon.state.lock().unwrap().closed, [0; 0]);
}

#[sandboxed(rig(WITHOUT_DAEMON))]
fn a_daemon_with_no_buttons_is_sent_none() {
    let daemon = Daemon::start(Kind {
        name: "plain",
        vendor: "nobody",
        capabilities: &["body"],
    });
    announce("shop", "a < b");
    assert_eq!(daemon.sent("a < b").actions, [""; 0]);
}

#[sandboxed(rig(WITHOUT_DAEMON))]
fn doctor_says_nothing_of_sound_where_the_daemon_plays_it() {
    let _daemon = Daemon::start(GNOME);
    let report = trueidle(&["doctor"]).out;
    assert!(
        report.contains("gnome-shell 1") && !report.contains("sound"),
        "{report}"
    );
}

/// On Wayland only the token of the person's click lets a window come to the front.
#[sandboxed(rig(WITHOUT_DAEMON))]
fn the_list_is_raised_with_the_token_of_a_click_on_a_notification_the_menu_or_the_icon() {
    let daemon = Daemon::start(GNOME);
    let mut agent = StandIn::start("shop");
    let mut tray = Command::new(program("trueidle-tray"));
    tray.env("WAYLAND_DEBUG", "client")
        .stderr(File::create("/tmp/requests").unwrap());
    let mut tray = tray.spawn().unwrap();
    let menu = TrayMenu::find();
    let was_used = |token: &str| {
        fs::read_to_string("/tmp/requests")
            .unwrap()
            .contains(&format!(".activate(\"{token}\""))
    };
    menu.id_of("shop");
    agent.begin_turn();
    agent.end_turn("Built.", "idle");
    let sent = daemon.sent("Built.");
    daemon.signal(&sent, "ActivationToken", "of-the-notification");
    daemon.signal(&sent, "ActionInvoked", "default");
    until("the notification's token", || {
        was_used("of-the-notification")
    });

    // A host's token counts only if its click follows at once.
    until("the menu's token", || {
        let row = menu.id_of("Show list");
        menu.call_icon("ProvideXdgActivationToken", &"of-the-menu");
        menu.click_id(row);
        was_used("of-the-menu")
    });
    until("the icon's token", || {
        menu.call_icon("ProvideXdgActivationToken", &"of-the-icon");
        menu.call_icon("Activate", &(0, 0));
        was_used("of-the-icon")
    });
    sandbox::kill(&mut tray);
}

#[sandboxed(rig(&["/tmp/rigs/desktop.sh", "--no-daemon"]))]
fn a_notification_offers_the_terminal_only_where_a_click_would_get_there() {
    let daemon = Daemon::start(PLASMA);
    let mut tray = trueidle_tests::desktop::start_tray(&[]);
    TrayMenu::find();
    let agent = Interactive::start(vec![
        ("Go ahead", vec![say("Detached.")]),
        ("Again", vec![say("In a window.")]),
    ]);
    assert_eq!(daemon.sent("Detached.").actions, ["default", "Show list"]);
    let mut terminals = [
        &["-T", "agent", "-e", "tmux", "attach"],
        &["-T", "cover", "-e", "sleep", "900"],
    ]
    .map(|words| {
        let terminal = Command::new("xterm").args(words).spawn().unwrap();
        until(words[1], || active_window() == words[1]);
        terminal
    });
    agent.submit("Again");
    daemon.signal(&daemon.sent("In a window."), "ActionInvoked", "terminal");
    until("its terminal", || active_window() == "agent");
    assert!(
        daemon
            .sent("In a window.")
            .actions
            .contains(&"Go to terminal".into())
    );
    for terminal in terminals.iter_mut().chain([&mut tray]) {
        sandbox::kill(terminal);
    }
}

#[sandboxed(rig(WITHOUT_DAEMON))]
fn a_runaways_notification_names_it_and_its_button_stops_it() {
    let daemon = Daemon::start(GNOME);
    succeeds(&["settings", "notifications.runaway", "true"]);
    succeeds(&["settings", "runaway.output_mib", "1"]);
    let _watch = Watch::start(&["--notify"]);
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Quiet", "sleep 900");
    agent.run_shell("b2", "Chatty", "head -c 2M /dev/zero; sleep 901");
    let sent = daemon.sent("\"Chatty\" has printed over");
    assert!(
        sent.actions.ends_with(&["stop".into(), "Stop".into()]),
        "{sent:?}"
    );
    daemon.signal(&sent, "ActionInvoked", "stop");
    until("its end", || sandbox::count_running("sleep 901") == 0);
    assert_eq!(sandbox::count_running("sleep 900"), 1);
}
