//! The window is as tall as its rows, until the person gives it a height of their own.

use serde::Deserialize;

pub const SHORTEST: f64 = 150.;
const TALLEST: f64 = 1000.;
/// As a remembered height, it means that the person has chosen none.
pub const NOT_CHOSEN: f64 = 560.;
/// Our requests take effect late, so the window may still have the height of an earlier one.
const REMEMBERED: usize = 8;

/// Why the page asks for a height.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    /// Nobody is aiming at a row yet, so the window may move up to make room.
    Opening,
    RowsChanged,
    /// This sets aside the height that the person has chosen.
    Asked,
}

/// The heights that we have asked for, the latest last. There are none once the person has chosen.
#[derive(Clone, Debug, Default)]
pub struct Fitting(Vec<f64>);

impl Fitting {
    pub fn of(remembered_height: f64) -> Self {
        Self(Vec::from_iter(
            (remembered_height == NOT_CHOSEN).then_some(NOT_CHOSEN),
        ))
    }

    pub fn starting_at(height: f64) -> Self {
        Self(vec![height])
    }

    pub fn latest(&self) -> Option<f64> {
        self.0.last().copied()
    }

    /// Takes in the height that the window has, and returns the one to remember.
    pub fn see(&mut self, height: f64) -> f64 {
        if self.0.iter().all(|asked| (asked - height).abs() > 1.) {
            self.0.clear();
        }
        self.latest().map_or(height, |_| NOT_CHOSEN)
    }

    /// The height to ask for, if any. `room` is what the screen has below the window's top.
    pub fn fit(&mut self, content: f64, room: f64) -> Option<f64> {
        let height = content.ceil().min(room.floor()).clamp(SHORTEST, TALLEST);
        self.latest().filter(|latest| *latest != height)?;
        self.0.drain(..self.0.len().saturating_sub(REMEMBERED));
        self.0.push(height);
        Some(height)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_follows_the_rows_within_its_limits_until_a_height_that_it_did_not_ask_for() {
        let mut fitting = Fitting::of(NOT_CHOSEN);
        let asked = [
            (20., 900.),
            (300.2, 900.),
            (301., 900.),
            (9000., 2000.),
            (9000., 400.),
        ]
        .map(|(content, room)| fitting.fit(content, room));
        assert_eq!(
            asked,
            [Some(SHORTEST), Some(301.), None, Some(TALLEST), Some(400.)]
        );
        assert_eq!(fitting.see(301.), NOT_CHOSEN);
        assert_eq!(
            (
                fitting.see(640.),
                fitting.fit(200., 900.),
                fitting.see(400.)
            ),
            (640., None, 400.)
        );
        assert_eq!(Fitting::of(300.).fit(200., 900.), None);
    }
}
