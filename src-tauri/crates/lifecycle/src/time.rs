//! Wall-clock time in milliseconds, written as RFC 3339.

use std::fmt;
use std::ops::{Add, Sub};
use std::str::FromStr;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(type = "string"))]
pub struct Time(i64);

impl Time {
    /// The end of the year 9998. Later times cannot all be written as RFC 3339.
    const LAST_MILLISECOND: i64 = 253_370_764_799_999;

    pub fn from_millis(millis: i64) -> Self {
        Self(millis.clamp(0, Self::LAST_MILLISECOND))
    }

    pub fn as_millis(self) -> i64 {
        self.0
    }

    /// The time that has passed since `earlier`, or zero if that is in the future.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_millis((self.0 - earlier.0).max(0).unsigned_abs())
    }
}

fn millis(span: Duration) -> i64 {
    i64::try_from(span.as_millis()).unwrap_or(i64::MAX)
}

impl Add<Duration> for Time {
    type Output = Self;

    fn add(self, span: Duration) -> Self {
        Self::from_millis(self.0.saturating_add(millis(span)))
    }
}

impl Sub<Duration> for Time {
    type Output = Self;

    fn sub(self, span: Duration) -> Self {
        Self::from_millis(self.0.saturating_sub(millis(span)))
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Self {
        Self::from_millis(
            time.duration_since(SystemTime::UNIX_EPOCH)
                .map_or(0, millis),
        )
    }
}

impl FromStr for Time {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse::<Timestamp>()
            .map(|time| Self::from_millis(time.as_millisecond()))
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:.3}",
            Timestamp::from_millisecond(self.0).map_err(|_| fmt::Error)?
        )
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Time {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Timestamp::deserialize(deserializer).map(|time| Self::from_millis(time.as_millisecond()))
    }
}

/// The end of a wait. The wait is also over once the clock has been set back to before its start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Deadline {
    began_at: Time,
    due_at: Time,
}

impl Deadline {
    pub fn after(began_at: Time, wait: Duration) -> Self {
        Self {
            began_at,
            due_at: began_at + wait,
        }
    }

    pub fn due_at(self) -> Time {
        self.due_at
    }

    pub fn has_passed(self, now: Time) -> bool {
        now >= self.due_at || now < self.began_at
    }

    /// Clears a deadline that has passed, and returns whether it did.
    pub fn take_if_passed(deadline: &mut Option<Self>, now: Time) -> bool {
        deadline
            .take_if(|deadline| deadline.has_passed(now))
            .is_some()
    }
}
