//! How soon the list is on the screen after a click on the icon, with 100 sessions.

use std::thread::sleep;
use std::time::{Duration, Instant};

use trueidle_tests::desktop::{self, FULL_HD, TrayMenu, start_tray};
use trueidle_tests::sandbox::{self, output_of, program};
use trueidle_tests::waiting::PATIENCE;
use trueidle_tests::{eventually, load, measure, until};
use x11rb::connection::Connection;
use x11rb::protocol::xproto::{ConnectionExt, ImageFormat};
use x11rb::rust_connection::RustConnection;

const OPENINGS: usize = 11;
/// The background of a session that needs the person, as the X server has it.
const AMBER_WELL: [u8; 3] = [0xdc, 0xf3, 0xff];

/// The question is the list's first row, in a window whose corner is at (100, 100).
fn shows_the_question(screen: &RustConnection) -> bool {
    let root = screen.setup().roots[0].root;
    let column = screen.get_image(ImageFormat::Z_PIXMAP, root, 400, 100, 1, 200, u32::MAX);
    let pixels = column.unwrap().reply().unwrap().data;
    pixels.chunks(4).any(|pixel| pixel[..3] == AMBER_WELL)
}

fn mib_of_all(root: u32) -> f64 {
    sleep(Duration::from_secs(4));
    let processes = measure::tree(root).into_iter();
    processes
        .map(|pid| measure::mib(pid, "smaps_rollup", "Pss:"))
        .sum()
}

fn bare_mib(arguments: &[&str]) -> f64 {
    let mut bare = std::process::Command::new(program("examples/bare_tray"))
        .args(arguments)
        .env("WEBKIT_DISABLE_COMPOSITING_MODE", "1")
        .spawn()
        .unwrap();
    TrayMenu::find();
    if !arguments.is_empty() {
        eventually("the window", desktop::window);
    }
    let mib = mib_of_all(bare.id());
    sandbox::kill(&mut bare);
    until("its icon to go", || TrayMenu::registered().is_none());
    mib
}

fn main() {
    measure::enter(FULL_HD);
    let mut agents = load::sessions(0..100);
    agents[0].ask("make deploy");
    std::fs::write(
        "/tmp/home/.config/trueidle/window.json",
        r#"{"position": [100, 100]}"#,
    )
    .unwrap();
    output_of(&["xdotool", "mousemove", "1500", "900"]);
    let bare = [bare_mib(&[]), bare_mib(&["--window"])];

    let (screen, _) = x11rb::connect(None).unwrap();
    let mut tray = start_tray(&[]);
    let menu = TrayMenu::find();
    menu.id_of("Needs approval");
    let closed = mib_of_all(tray.id());
    let mut open = 0.;
    let mut times = Vec::new();
    for opening in 0..OPENINGS {
        let clicked_at = Instant::now();
        menu.call_icon("Activate", &(0, 0));
        while !shows_the_question(&screen) {
            assert!(clicked_at.elapsed() < PATIENCE, "the list was not drawn");
            sleep(Duration::from_millis(5));
        }
        times.push(clicked_at.elapsed().as_secs_f64() * 1000.);
        if opening == 0 {
            open = mib_of_all(tray.id());
        }
        sleep(Duration::from_secs(1));
        menu.call_icon("Activate", &(0, 0));
        until("it to close", || !shows_the_question(&screen));
        sleep(Duration::from_secs(1));
    }
    sandbox::kill(&mut tray);

    let first = times.remove(0);
    let median = measure::percentile(times, 50);
    println!(
        "The list is drawn {first:.0} ms after the first click, and {median:.0} ms after a later one, as the median of ten.\n"
    );
    println!(
        "| Memory with 100 sessions (PSS of all its processes) | TrueIdle | A bare Tauri tray | Ratio |\n|---|---|---|---|"
    );
    for (state, ours, bare) in [
        ("Before the window opens", closed, bare[0]),
        ("While it is open", open, bare[1]),
    ] {
        println!(
            "| {state} | {ours:.0} MiB | {bare:.0} MiB | {:.2} |",
            ours / bare
        );
    }
}
