//! What an open row shows of its task's output and processes.

use serde::{Deserialize, Serialize};
use trueidle_engine::TaskDetails;
use trueidle_lifecycle::Time;

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Readings {
    output: String,
    /// Only output that is heard as it is printed has one.
    note: Option<String>,
    facts: String,
    /// The page hands it back when it next asks, since a rate takes two.
    cpu: CpuTime,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct CpuTime {
    seconds: f64,
    at: Time,
}

impl Readings {
    pub fn new(details: &TaskDetails, before: Option<CpuTime>, now: Time) -> Self {
        let cpu_share = before.filter(|before| before.at < now).map(|before| {
            (details.cpu_seconds - before.seconds).max(0.) / now.since(before.at).as_secs_f64()
        });
        let output = details
            .output
            .as_deref()
            .map(str::trim_end)
            .filter(|output| !output.is_empty());
        Self {
            output: output.unwrap_or("No output yet").into(),
            note: details.output_note.clone(),
            facts: details.in_words(cpu_share, now),
            cpu: CpuTime {
                seconds: details.cpu_seconds,
                at: now,
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_second_reading_gives_a_share_of_the_processor() {
        let mut details = TaskDetails {
            processes: 2,
            memory_bytes: 3 << 20,
            ports: vec![80, 443],
            ..Default::default()
        };
        let first = Readings::new(&details, None, Time::from_millis(0));
        assert_eq!(
            (&*first.output, &*first.facts),
            (
                "No output yet",
                "CPU … · 3 MiB in 2 processes · ports 80, 443"
            )
        );

        details.cpu_seconds = 0.5;
        details.ports = vec![80];
        details.output_bytes = Some(12);
        details.printed_at = Some(Time::from_millis(0));
        assert_eq!(
            Readings::new(&details, Some(first.cpu), Time::from_millis(2000)).facts,
            "12 B of output, last 2 s ago · CPU 25% · 3 MiB in 2 processes · port 80"
        );
    }
}
