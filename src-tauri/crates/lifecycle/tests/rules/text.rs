use std::time::Duration;

use trueidle_view::text::*;

#[test]
fn one_line_drops_what_could_steer_a_terminal() {
    assert_eq!(
        one_line(" a\x1b[2J\r\n b\u{9b}c\u{202e}d ", 80),
        "a [2J b c d"
    );
}

#[test]
fn one_line_counts_characters() {
    assert_eq!(one_line("ééééé", 5), "ééééé");
    assert_eq!(one_line("éééééé", 5), "éééé…");
}

#[test]
fn clock_grows_with_the_span() {
    let clocks = [7, 2832, 8080, 273_600].map(|seconds| clock(Duration::from_secs(seconds)));
    assert_eq!(clocks, ["0:07", "47:12", "2:14:40", "3d 4h"]);
}
