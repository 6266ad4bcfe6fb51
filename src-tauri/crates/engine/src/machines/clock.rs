//! How far another machine's clock is from ours.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use trueidle_lifecycle::Time;

/// Less cannot be told from the time that a message takes.
const TOLERANCE_MILLIS: i64 = 1000;
/// Messages that were held up read as a clock that is behind, but they then come all at once.
const BEHIND_FOR: Duration = Duration::from_secs(8);

/// By how many milliseconds it is ahead.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Offset(i64);

impl Offset {
    pub fn here(self, there: Time) -> Time {
        Time::from_millis(there.as_millis().saturating_sub(self.0))
    }

    pub fn there(self, here: Time) -> Time {
        Time::from_millis(here.as_millis().saturating_add(self.0))
    }

    pub fn shift<'a>(self, times: impl IntoIterator<Item = &'a mut Time>) {
        for time in times {
            *time = self.here(*time);
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Clock {
    offset: Option<i64>,
    /// Since when every reading has been well below the offset, and the highest of them.
    behind: Option<(Instant, i64)>,
}

impl Clock {
    /// Takes in that a message was sent at `there` and read at `here`.
    pub fn read(&mut self, there: Time, here: Time, now: Instant) -> Offset {
        let reading = there.as_millis() - here.as_millis();
        match self.offset {
            Some(offset) if reading < offset - TOLERANCE_MILLIS => {
                let (since, highest) = self.behind.get_or_insert((now, reading));
                *highest = reading.max(*highest);
                if now - *since >= BEHIND_FOR {
                    self.offset = self.behind.take().map(|(_, highest)| highest);
                }
            }
            Some(offset) if reading <= offset + TOLERANCE_MILLIS / 4 => self.behind = None,
            _ => {
                self.offset = Some(reading);
                self.behind = None;
            }
        }
        Offset(
            self.offset
                .filter(|offset| offset.abs() >= TOLERANCE_MILLIS)
                .unwrap_or(0),
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each reading is our time and theirs, in seconds.
    fn offsets<const N: usize>(readings: [(u64, f64); N]) -> [i64; N] {
        let mut clock = Clock::default();
        let start = Instant::now();
        let time = |seconds: f64| Time::from_millis(9_000_000 + (seconds * 1000.) as i64);
        readings.map(|(here, there)| {
            clock
                .read(
                    time(there),
                    time(here as f64),
                    start + Duration::from_secs(here),
                )
                .0
        })
    }

    #[test]
    fn a_right_clock_bends_nothing_even_when_messages_are_held_up() {
        assert_eq!(
            offsets([
                (0, -0.2),
                (5, 4.9),
                (60, 10.),
                (60, 15.),
                (60, 55.),
                (61, 61.)
            ]),
            [0; 6]
        );
    }

    #[test]
    fn a_wrong_clock_is_followed_as_it_is_set() {
        let hour = 3_600_000;
        let readings = [
            (0, 3600.),
            (5, 3604.9),
            (10, 10.),
            (15, 15.),
            (20, 20.),
            (25, 7225.),
        ];
        assert_eq!(offsets(readings), [hour, hour, hour, hour, 0, 2 * hour]);
    }
}
