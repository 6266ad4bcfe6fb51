use serde_json::json;

use super::*;

fn writer(entry: &Registration, since: Time) -> Writer<'_> {
    Writer {
        entry,
        since,
        is_heir: false,
        has_left: false,
        neighbours: &[],
        others_busy_since: &[],
    }
}

/// Which of two prompts on one parent each of two old headless processes takes. The second came
/// at 100 s.
fn taken(prompted_at: [i64; 2]) -> [[bool; 2]; 2] {
    let rows = prompted_at.map(|seconds| {
        let at = Time::from_millis(seconds * 1000);
        json!({"type": "user", "uuid": seconds.to_string(), "parentUuid": "leaf", "timestamp": at})
            .to_string()
    });
    [(1, 100), (100, 1)].map(|(own, others)| {
        let [since, came] = [own, others].map(|seconds| Time::from_millis(seconds * 1000));
        let others = OtherWriters {
            first_came: came,
            last_came: came,
            may_be_headless: true,
        };
        let entry = Registration {
            headless: true,
            ..Registration::default()
        };
        let mut authorship = Authorship::default();
        rows.each_ref().map(|row| {
            let row = serde_json::from_str(row).unwrap();
            authorship.take_in(&row, &entry);
            authorship.is_ours(&row, writer(&entry, since), others)
        })
    })
}

#[test]
fn a_prompt_from_before_the_newcomer_came_does_not_claim_the_newcomers() {
    let at = Time::from_millis;
    let notice = "<task-notification><status>stopped</status><summary>It didn't finish before the previous session ended</summary>";
    let rows = [
            json!({"type": "user", "uuid": "list", "parentUuid": "ours", "timestamp": at(10_900), "message": {"content": notice}}),
            json!({"type": "user", "uuid": "typed", "parentUuid": "list", "timestamp": at(10_950), "origin": {"kind": "human"}}),
        ]
        .map(|row| row.to_string());
    let rows = rows
        .each_ref()
        .map(|row| serde_json::from_str::<Header>(row).unwrap());
    let others = OtherWriters {
        first_came: at(10_500),
        last_came: at(10_500),
        may_be_headless: false,
    };
    let entry = Registration {
        prompted_at: Some(at(10_000)),
        ..Registration::default()
    };
    let mut authorship = Authorship::default();
    for row in &rows {
        authorship.take_in(row, &entry);
    }
    assert_eq!(
        rows.map(|row| authorship.is_ours(&row, writer(&entry, at(0)), others)),
        [false, false]
    );
}

#[test]
fn the_whole_list_of_unfinished_tasks_is_the_newcomers_though_its_entry_proves_nothing() {
    let at = Time::from_millis;
    let notice = json!({"content": "<task-notification><status>stopped</status><summary>It didn't finish before the previous session ended</summary>"});
    let rows = [
        json!({"type": "assistant", "uuid": "filler", "parentUuid": "theirs", "timestamp": at(10_020)}),
        json!({"type": "user", "uuid": "one", "parentUuid": "filler", "timestamp": at(10_300), "message": notice}),
        json!({"type": "user", "uuid": "two", "parentUuid": "one", "timestamp": at(10_310), "message": notice}),
        json!({"type": "user", "uuid": "typed", "parentUuid": "two", "timestamp": at(10_700), "origin": {"kind": "human"}}),
    ]
    .map(|row| row.to_string());
    let others = OtherWriters {
        first_came: at(1000),
        last_came: at(1000),
        may_be_headless: false,
    };
    let entry = Registration {
        prompted_at: Some(at(20_000)),
        ..Registration::default()
    };
    let writer = Writer {
        has_left: true,
        ..writer(&entry, at(10_000))
    };
    let mut authorship = Authorship::default();
    for row in &rows {
        let row: Header = serde_json::from_str(row).unwrap();
        authorship.take_in(&row, &entry);
        assert!(authorship.is_ours(&row, writer, others), "{:?}", row.uuid);
    }
}

#[test]
fn a_prompt_whose_row_is_not_yet_written_does_not_claim_anothers_from_just_before() {
    let at = Time::from_millis;
    let row = json!({
        "type": "user", "uuid": "theirs", "parentUuid": "leaf", "timestamp": at(20_000),
        "origin": {"kind": "human"},
    })
    .to_string();
    let row: Header = serde_json::from_str(&row).unwrap();
    let others = OtherWriters {
        first_came: at(19_000),
        last_came: at(19_000),
        may_be_headless: false,
    };
    let mut authorship = Authorship::default();
    for prompted_at in [10_000, 20_750] {
        let entry = Registration {
            prompted_at: Some(at(prompted_at)),
            ..Registration::default()
        };
        authorship.take_in(&row, &entry);
        assert!(!authorship.is_ours(&row, writer(&entry, at(0)), others));
    }
}

#[test]
fn with_no_times_to_go_by_only_a_prompt_that_came_with_the_newcomer_shows_the_writers() {
    assert_eq!(taken([101, 200]), [[false, true], [true, false]]);
    assert_eq!(taken([150, 200]), [[false; 2]; 2]);
}

/// The row of another process, just before ours turned busy, is taken for that process's.
fn assert_leaves_alone(mut theirs: serde_json::Value, prompted_at: i64) {
    let at = Time::from_millis;
    theirs["uuid"] = "theirs".into();
    theirs["timestamp"] = json!(at(20_000));
    let others = OtherWriters {
        first_came: at(1000),
        last_came: at(1000),
        may_be_headless: false,
    };
    let entry = Registration {
        prompted_at: Some(at(prompted_at)),
        activity: Some((Activity::Busy, at(20_250))),
        ..Registration::default()
    };
    let text = theirs.to_string();
    let row: Header = serde_json::from_str(&text).unwrap();
    let mut authorship = Authorship::default();
    authorship.take_in(&row, &entry);
    assert!(!authorship.is_ours(&row, writer(&entry, at(10_000)), others));
}

#[test]
fn a_note_that_another_wrote_at_rest_is_not_the_start_of_our_wake() {
    assert_leaves_alone(json!({"type": "attachment"}), 15_000);
}

#[test]
fn anothers_wake_is_not_the_start_of_our_typed_turn() {
    assert_leaves_alone(
        json!({"type": "user", "origin": {"kind": "task-notification"}}),
        20_230,
    );
}
