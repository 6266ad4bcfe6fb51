//! What the tests and benchmarks share. Anything that starts a process runs inside [`sandbox`].

pub mod agent;
pub mod cli;
pub mod codex;
pub mod desktop;
pub mod load;
pub mod measure;
pub mod model;
pub mod recording;
pub mod sandbox;
pub mod stand_in;
pub mod webdriver;

use std::time::{Duration, Instant};

/// Waits for a condition. The limit only ends a test that has hung; it measures nothing.
#[track_caller]
pub fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let give_up_at = Instant::now() + Duration::from_secs(60);
    loop {
        if let Some(value) = check() {
            return value;
        }
        assert!(Instant::now() < give_up_at, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(40));
    }
}

#[track_caller]
pub fn until(what: &str, mut check: impl FnMut() -> bool) {
    eventually(what, || check().then_some(()));
}

/// Outlasts the longest wait between a rest and its alert, before asserting that there was none.
pub fn let_alerts_fall_due() {
    std::thread::sleep(Duration::from_secs(3));
}
