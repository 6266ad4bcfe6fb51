//! The window's place, as a released build stored it.

use trueidle_tests::desktop::{self, start_tray};
use trueidle_tests::released::install;
use trueidle_tests::sandbox::{self, DESKTOP, output_of};
use trueidle_tests::{eventually, sandboxed, until};

#[sandboxed(rig(DESKTOP))]
fn the_window_opens_where_0_1_0_left_it() {
    install("0.1.0/window.json", ".config/trueidle/window.json");
    let mut tray = start_tray(&["--window"]);
    let id = eventually("the window", desktop::window);
    until("its pin", || {
        output_of(&["xprop", "-id", &id, "_NET_WM_STATE"]).contains("ABOVE")
    });
    until("its place and size", || {
        let geometry = output_of(&["xdotool", "getwindowgeometry", &id]);
        geometry.contains("Position: 120,90") && geometry.contains("Geometry: 500x380")
    });
    sandbox::kill(&mut tray);
}
