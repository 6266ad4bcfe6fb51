use serde_json::json;

use super::*;

fn second(second: i64) -> Time {
    Time::from_millis(second * 1000)
}

/// A record is its name, its parent, its second and its subtype. A live process is the second of
/// its start, and that of its last key.
fn departed(records: &[(&str, &str, i64, &str)], live: &[(u32, i64)], is_the_last: bool) -> String {
    let mut turns = Turns::default();
    for (uuid, parent, at, subtype) in records {
        let kind = if *subtype == "rewind" {
            "system"
        } else {
            "user"
        };
        let subtype = Some(subtype).filter(|subtype| !subtype.is_empty());
        let record = json!({"uuid": uuid, "parentUuid": parent, "timestamp": second(*at), "type": kind, "subtype": subtype});
        turns.add(record.to_string().as_bytes()).unwrap();
    }
    let opener = |(pid, _): &(u32, i64)| Opener {
        process: Process {
            pid: *pid,
            start: 0,
        },
        since: second(i64::from(*pid)),
        is_the_last: is_the_last && *pid == live[live.len() - 1].0,
    };
    let openers: Vec<_> = live.iter().map(opener).collect();
    let last_key_of = |process: Process| {
        let (_, key) = live.iter().find(|(pid, _)| *pid == process.pid)?;
        Some(second(*key))
    };
    let mut names = Vec::from_iter(turns.departed(&openers, &|_| None, &last_key_of));
    names.sort();
    names.concat()
}

const FORKED: [(&str, &str, i64, &str); 5] = [
    ("a", "", 10, ""),
    ("b", "a", 30, ""),
    ("c", "a", 50, ""),
    ("d", "b", 55, ""),
    ("e", "d", 70, "notification"),
];

#[test]
fn the_branch_that_does_not_fit_the_survivors_last_key_is_departed() {
    assert_eq!(departed(&FORKED, &[(0, 49)], false), "bde");
    assert_eq!(departed(&FORKED, &[(20, 54)], true), "c");
}

#[test]
fn nothing_is_departed_while_each_branch_has_a_process() {
    assert_eq!(departed(&FORKED, &[(0, 49), (20, 54)], true), "");
    assert_eq!(departed(&FORKED[..2], &[(0, 9), (20, 29)], true), "");
}

#[test]
fn a_line_that_a_later_process_went_on_from_is_still_its_own_processs() {
    let continued = [&FORKED[..], &[("f", "e", 80, "")]].concat();
    assert_eq!(departed(&continued, &[(20, 54), (75, 79)], true), "c");
    assert_eq!(departed(&continued, &[(0, 49), (75, 79)], true), "bde");
}

#[test]
fn a_prompt_after_the_survivors_last_key_is_departed_only_if_another_terminal_was_opened() {
    assert_eq!(departed(&FORKED[..2], &[(0, 9)], false), "b");
    assert_eq!(departed(&FORKED[..2], &[(0, 9)], true), "");
    let continued = [FORKED[0], FORKED[1], ("c", "b", 50, "")];
    assert_eq!(departed(&continued, &[(0, 9), (40, 49)], true), "b");
}

#[test]
fn a_queued_prompt_and_a_turn_that_was_rewound_are_the_survivors() {
    let queued = [
        FORKED[0],
        ("b", "a", 40, "notification"),
        ("c", "b", 41, ""),
    ];
    assert_eq!(departed(&queued, &[(0, 9)], false), "");
    let rewound = [
        FORKED[0],
        FORKED[1],
        ("r", "a", 40, "rewind"),
        ("c", "r", 50, ""),
    ];
    assert_eq!(departed(&rewound, &[(0, 49)], true), "");
}
