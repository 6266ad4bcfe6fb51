//! Recordings whose rows are duplicated, delayed and dropped.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use trueidle_lifecycle::AlertKind;
use trueidle_tests::recording::{Playback, Recording, Step};

/// Each is one prompt whose work runs to its end, so it owes one `done` and leaves nothing.
const ONE_REST: [&str; 8] = [
    "interactive/shell-completes",
    "interactive/babysit",
    "interactive/finishes-mid-turn",
    "interactive/subagent-plain",
    "interactive/subagent-shell",
    "interactive/subagent-shell-2.1.252",
    "interactive/twin-monitors",
    "interactive/workflow",
];

#[derive(Clone, Copy, Debug)]
enum Mishap {
    Duplicate { after_ms: i64 },
    Delay { by_ms: i64 },
    Drop,
}

fn suffer(name: &str, mishaps: &[(prop::sample::Index, Mishap)]) -> Playback {
    let mut recording = Recording::load(name);
    for (index, mishap) in mishaps {
        let is_edge = |step: &Step| match step {
            Step::Append(..) => true,
            Step::Stream(frame) => frame["subtype"]
                .as_str()
                .is_some_and(|subtype| subtype.starts_with("task_")),
            _ => false,
        };
        let edges: Vec<_> = (0..recording.steps.len())
            .filter(|step| is_edge(&recording.steps[*step].1))
            .collect();
        let chosen = *index.get(&edges);
        let (at_ms, step) = recording.steps[chosen].clone();
        match *mishap {
            Mishap::Duplicate { after_ms } => recording.steps.push((at_ms + after_ms, step)),
            Mishap::Delay { by_ms } => recording.steps[chosen].0 += by_ms,
            Mishap::Drop => drop(recording.steps.remove(chosen)),
        }
    }
    recording.steps.sort_by_key(|(at_ms, _)| *at_ms);
    Playback::of(&recording)
}

fn rests(playback: &Playback) -> Vec<AlertKind> {
    playback
        .alerts
        .iter()
        .map(|(_, alert)| alert.kind)
        .collect()
}

fn is_wedged(playback: &Playback) -> bool {
    playback
        .views
        .last()
        .unwrap()
        .1
        .iter()
        .any(|session| session.busy || !session.tasks.is_empty())
}

fn duplicate() -> impl Strategy<Value = Mishap> {
    (0..8000_i64).prop_map(|after_ms| Mishap::Duplicate { after_ms })
}

fn any_mishap() -> impl Strategy<Value = Mishap> {
    prop_oneof![
        duplicate(),
        (0..1900_i64).prop_map(|by_ms| Mishap::Delay { by_ms }),
        Just(Mishap::Drop)
    ]
}

fn mishaps(
    kind: impl Strategy<Value = Mishap>,
) -> impl Strategy<Value = Vec<(prop::sample::Index, Mishap)>> {
    prop::collection::vec((any::<prop::sample::Index>(), kind), 1..4)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 400, ..ProptestConfig::default() })]

    #[test]
    fn duplicates_change_no_alert(name in prop::sample::select(&ONE_REST[..]), mishaps in mishaps(duplicate())) {
        let playback = suffer(name, &mishaps);
        prop_assert_eq!(rests(&playback), [AlertKind::Done]);
        prop_assert!(!is_wedged(&playback));
    }

    #[test]
    fn no_mishap_wedges_a_row_or_doubles_an_alert(name in prop::sample::select(&ONE_REST[..]), mishaps in mishaps(any_mishap())) {
        let playback = suffer(name, &mishaps);
        prop_assert!(rests(&playback).len() <= 1, "{:?}", playback.alerts);
        prop_assert!(!is_wedged(&playback), "{:?}", playback.views.last());
    }

    #[test]
    fn a_streams_levels_outweigh_any_mishap_to_its_edges(
        name in prop::sample::select(&["two_shells_and_monitor", "subagent_with_shell", "shells_end_together"][..]),
        mishaps in mishaps(any_mishap()),
    ) {
        let playback = suffer(&format!("headless-2.1.358/{name}"), &mishaps);
        prop_assert_eq!(rests(&playback), [AlertKind::Done]);
    }
}
