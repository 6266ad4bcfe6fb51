//! What a week of history adds to `status`.

use std::time::{Duration, Instant};

use trueidle_engine::{History, Places};
use trueidle_tests::cli::{history, succeeds};
use trueidle_tests::load::{self, past_rest};
use trueidle_tests::measure::{self, percentile};
use trueidle_tests::sandbox;
use trueidle_view::Finished;

const RESTS: usize = 5000;
const ROUNDS: usize = 40;
const STATE: &str = "/tmp/home/.local/state/trueidle";

fn millis(arguments: &[&str]) -> f64 {
    let start = Instant::now();
    succeeds(arguments);
    start.elapsed().as_secs_f64() * 1000.
}

/// The history is moved away for every other run, so that the machine's drift is in both figures.
fn measure(what: &str) {
    let here = format!("{STATE}/history-v1");
    let away = format!("{STATE}/away");
    let round = |_| {
        std::fs::rename(&here, &away).unwrap();
        let without = millis(&["status", "--json"]);
        std::fs::rename(&away, &here).unwrap();
        (without, millis(&["status", "--json"]))
    };
    let (without, with): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
    let without = percentile(without, 50);
    let with = percentile(with, 50);
    let listing = percentile((0..5).map(|_| millis(&["history", "--json"])).collect(), 50);
    println!("| {what} | {without:.1} ms | {with:.1} ms | {listing:.0} ms |");
    assert!(with - without <= 10., "the history adds more than 10 ms");
}

fn main() {
    measure::enter(sandbox::PLAIN);
    let _agents = load::sessions(0..10);
    let store = History::of(&Places::from_environment().unwrap());
    for number in 0..RESTS {
        let rest = past_rest(number, Duration::from_secs(120) * number as u32);
        let reply = Some("Words. ".repeat(70));
        store
            .keep(&Finished {
                text: reply.clone(),
                reply,
                ..rest
            })
            .unwrap();
    }
    assert_eq!(history().len(), RESTS);
    println!(
        "| {RESTS} rests | `status` without them | With them | `history` |\n|---|---|---|---|"
    );
    measure("None has been seen");
    succeeds(&["seen"]);
    measure("All have");
}
