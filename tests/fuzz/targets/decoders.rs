//! No lines can make a decoder or the reducer panic, or keep its timers running for ever.

#![no_main]

use std::time::Duration;
use trueidle_lifecycle::SessionEvent;

use trueidle_agents::claude_decoders::{
    StreamDecoder, TranscriptDecoder, decode_entry, decode_hook, decode_meta,
};
use trueidle_agents::claude_sdk::control::classify;
use trueidle_agents::codex_decoders::{ExecDecoder, History, Thread};
use trueidle_agents::formats::{Format, Saved};
use trueidle_agents::plugin::HookCall;
use trueidle_lifecycle::{Event, Lifecycle, Observation, SessionKey, Source, Time};

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut main = TranscriptDecoder::default();
    let mut subagent = TranscriptDecoder::for_subagent("a1".into(), None);
    let mut stream = StreamDecoder::default();
    let mut lifecycle = Lifecycle::default();
    let mut now = Time::default();
    let mut thread = Thread::default();
    let mut exec = ExecDecoder::default();
    let mut history = History::default();
    let key = SessionKey::from("fuzz");
    let record = |event, at| Observation {
        at,
        source: Source::Record,
        event,
    };
    lifecycle.apply(
        &key,
        record(
            Event::Session(SessionEvent::ConversationNamed {
                id: "fuzz".into(),
                cwd: None,
            }),
            now,
        ),
        now,
    );
    // A line's first byte chooses its decoder.
    for (decoder, line) in input
        .split(|byte| *byte == b'\n')
        .filter_map(<[u8]>::split_first)
    {
        let observations = match decoder {
            b't' => main.decode(line).ok(),
            b'k' => main.skim(line).ok(),
            b'a' => subagent.decode(line).ok(),
            b's' => stream.decode(line, None).ok(),
            b'i' => stream.decode_input(line, now).ok(),
            b'e' => exec.decode(line, now).ok(),
            b'c' => thread.decode(line).ok().map(|decoded| {
                _ = history.push(line);
                let placed = if thread.needs_probe() {
                    thread.place(Vec::new(), now)
                } else {
                    Vec::new()
                };
                [decoded, placed].concat()
            }),
            b'r' => decode_entry(line)
                .ok()
                .and_then(|entry| entry.activity)
                .map(|(activity, at)| {
                    vec![record(
                        Event::Session(SessionEvent::ActivityChanged(activity)),
                        at,
                    )]
                }),
            b'm' => decode_meta("a1".into(), line)
                .ok()
                .flatten()
                .map(|event| vec![record(event, now)]),
            _ => {
                _ = (
                    trueidle_agents::clues(line),
                    classify(line),
                    main.finish_skimming(),
                );
                match decode_hook(line) {
                    Ok(HookCall::Levels(events)) => {
                        Some(events.into_iter().map(|event| record(event, now)).collect())
                    }
                    _ => None,
                }
            }
        };
        for observation in observations.into_iter().flatten() {
            now = observation.at;
            lifecycle.apply(&key, observation, now);
        }
        for alert in trueidle_view::News::of(lifecycle.advance(now), &lifecycle).alerts {
            std::hint::black_box(alert.at.to_string());
        }
    }
    history.tell();
    // The other agents' decoders are reached only through their specs.
    for spec in trueidle_agents::specs().skip(2) {
        let format = Format::RecordOf(spec.id);
        let file = Saved {
            format,
            input: &mut &*input,
            path: "/nowhere/fuzz".as_ref(),
            start: now,
        };
        let mut play = |all: Vec<Observation>| {
            for observation in all.into_iter() {
                lifecycle.apply(&key, observation, now);
            }
        };
        _ = spec
            .formats
            .as_ref()
            .map(|formats| (formats.replay)(file, &mut play));
    }
    now = now + Duration::from_secs(3600);
    lifecycle.advance(now);
    assert!(
        lifecycle
            .next_deadline()
            .is_none_or(|deadline| deadline > now)
    );
    trueidle_view::snapshot(&lifecycle, now).summary();
});
