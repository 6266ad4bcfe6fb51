//! The wall clock. The reducer never reads it, and is given the time instead.

use std::time::SystemTime;

use trueidle_lifecycle::Time;

pub fn now() -> Time {
    SystemTime::now().into()
}
