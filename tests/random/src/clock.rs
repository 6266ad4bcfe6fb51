//! The clock that TrueIdle reads. The system's cannot be set from a sandbox, so the agents keep
//! theirs, and a step of it lasts only while they have nothing to do.

use std::fs;

use crate::dice::Dice;

const OFFSET_FILE: &str = "/tmp/clock";

/// They make a program take its time of day from the file.
pub const VARIABLES: [(&str, &str); 5] = [
    ("LD_PRELOAD", "/usr/$LIB/faketime/libfaketimeMT.so.1"),
    ("FAKETIME_TIMESTAMP_FILE", OFFSET_FILE),
    ("FAKETIME_NO_CACHE", "1"),
    ("DONT_FAKE_MONOTONIC", "1"),
    ("NO_FAKE_STAT", "1"),
];

/// Puts the clock that many seconds ahead of the true time.
pub fn set(seconds: i32) {
    let draft = format!("{OFFSET_FILE}.new");
    fs::write(&draft, format!("{seconds:+}\n")).unwrap();
    fs::rename(draft, OFFSET_FILE).unwrap();
}

/// No step is so far forward that a monitor or a wake-up would really be over.
pub fn draw_step(dice: &mut Dice) -> i32 {
    dice.pick([5, 600, -5, -3600].map(|seconds| (1, seconds)))
}
