//! The tray beside the real Claude Code, in GNOME Shell and in Plasma: icon, menu, window, pin,
//! Stop and notification.

mod screen;

use std::process::{Child, Command};

use screen::{Point, Witness};
use trueidle_tests::agent::Interactive;
use trueidle_tests::desktop::{self, TrayMenu, active_window, read_json, start_tray};
use trueidle_tests::model::{held, release, say, shell};
use trueidle_tests::sandbox::{self, count_running, output_of};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{eventually, sandboxed, until};

/// Where it shows things, as geometries.
struct Desktop {
    name: &'static str,
    panel: &'static str,
    menus: &'static str,
    banners: &'static str,
}

const GNOME: Desktop = Desktop {
    name: "gnome",
    panel: "400x32+880+0",
    menus: "700x500+580+32",
    banners: "700x122+290+32",
};
const PLASMA: Desktop = Desktop {
    name: "plasma",
    panel: "400x44+880+756",
    menus: "700x500+580+256",
    banners: "500x300+780+456",
};

fn start(command: &[&str]) -> Child {
    Command::new(command[0])
        .args(&command[1..])
        .spawn()
        .unwrap()
}

/// The list's corner, and its geometry.
fn list() -> (Point, String) {
    let facts = output_of(&["xwininfo", "-id", &eventually("the list", desktop::window)]);
    let number = |name: &str| {
        facts
            .split_once(name)
            .unwrap()
            .1
            .split_whitespace()
            .next()
            .unwrap()
            .parse::<u32>()
            .unwrap()
    };
    let x = number("Absolute upper-left X:");
    let y = number("Absolute upper-left Y:");
    (
        (x, y),
        format!("{}x{}+{x}+{y}", number("Width:"), number("Height:")),
    )
}

impl Desktop {
    fn open_the_list_from_the_icon(&self) {
        let icon = screen::find_amber_icon(self.panel);
        screen::click(icon, if self.name == "gnome" { 1 } else { 3 });
        screen::find("dropdb orders", self.menus);
        screen::save(&format!("{}-menu", self.name));
        if self.name == "gnome" {
            screen::click(screen::find("Show list", self.menus), 1);
        } else {
            screen::press("Escape");
            until("a left click to open the list", || {
                screen::click(icon, 1);
                trueidle_tests::waiting::within(std::time::Duration::from_secs(10), desktop::window)
                    .is_some()
            });
        }
        until("the list to have the keyboard", || {
            active_window() == "Running work"
        });
    }

    /// On Wayland, the window that comes over it is one of Wayland's own.
    fn pin_and_cover_the_list(&self) -> Child {
        screen::find("Server", &list().1);
        let ((x, y), _) = list();
        screen::click((x + 422, y + 21), 1);
        until("the pin", || {
            read_json("/tmp/home/.config/trueidle/window.json")["pinned"] == true
        });
        let cover = start(&[
            "xfce4-terminal",
            "--disable-server",
            "--maximize",
            "-e",
            "sleep 902",
        ]);
        until("the cover to have the keyboard", || {
            // GNOME does not give it to a new window that lies under a pinned one.
            screen::click((200, 600), 1);
            count_running("sleep 902") == 1 && active_window() != "Running work"
        });
        cover
    }

    fn use_it(&self) {
        let _witness = Witness(self.name);
        let mut asking = StandIn::start("api");
        asking.ask("dropdb orders");
        let work = vec![shell("Server", "sleep 900"), shell("Build", &held("build"))];
        let _agent = Interactive::start(vec![
            ("Go ahead", work),
            ("Build", vec![say("The build passes.")]),
        ]);
        let mut tray = start_tray(&[]);
        let menu = TrayMenu::find();
        let mut terminal = start(&["xterm", "-T", "agent", "-e", "tmux", "attach"]);
        menu.id_of("Build");
        // GNOME starts in its overview.
        screen::press("Escape");

        self.open_the_list_from_the_icon();
        let mut cover = self.pin_and_cover_the_list();
        let ((x, _), area) = list();
        let (_, y) = screen::find("Server", &area);
        screen::save(&format!("{}-pinned", self.name));
        screen::click((x + 457, y), 1);
        until("the server to stop", || count_running("sleep 900") == 0);

        release("build");
        // GNOME shows a banner's buttons only under the pointer.
        screen::point_at(screen::find("The build passes", self.banners));
        let button = screen::find("Go to terminal", self.banners);
        // The rows are held still only while the pointer is on them.
        screen::find("Finished", &list().1);
        screen::save(&format!("{}-notification", self.name));
        screen::click(button, 1);
        until("the agent's terminal", || active_window() == "agent");
        for child in [&mut cover, &mut terminal, &mut tray] {
            sandbox::kill(child);
        }
    }
}

#[sandboxed(rig(&["/tmp/rigs/full-desktop.sh", "gnome"]))]
fn on_gnome_under_wayland() {
    GNOME.use_it();
}

#[sandboxed(rig(&["/tmp/rigs/full-desktop.sh", "plasma"]))]
fn on_plasma_under_x11() {
    PLASMA.use_it();
}

#[sandboxed(rig(&["/tmp/rigs/full-desktop.sh", "plasma-wayland"]))]
fn on_plasma_under_wayland() {
    Desktop {
        name: "plasma-wayland",
        ..PLASMA
    }
    .use_it()
}
