//! The tray icon. Its states differ in shape, and each is a light glyph on a solid mid-tone body,
//! so that it reads at 16 px on light and dark panels alike.

use tauri::image::Image;
use tiny_skia::{Color, FillRule, LineCap, LineJoin, Paint, PathBuilder, Pixmap, Stroke, Transform};
use trueidle_lifecycle::SessionState;

use crate::status::Status;

/// Shapes are laid out on a 16 px grid and drawn at this size.
const SIZE: u32 = 64;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Icon {
    /// A hollow ring around a flat line.
    Idle,
    /// A disc with a pulse.
    Working,
    /// A square with the number of tasks that are waited for.
    Waiting(usize),
    /// A triangle with an exclamation mark.
    NeedsYou,
    /// A diamond with a bolt.
    Runaway,
}

type Points = &'static [(f32, f32)];

/// Digits as strokes in a box 5 wide and 8 high.
const DIGITS: [Points; 10] = [
    &[(1., 0.), (4., 0.), (5., 1.), (5., 7.), (4., 8.), (1., 8.), (0., 7.), (0., 1.), (1., 0.)],
    &[(0.5, 1.6), (3., 0.), (3., 8.)],
    &[(0., 1.3), (1.2, 0.), (3.8, 0.), (5., 1.3), (4.8, 3.), (0., 8.), (5., 8.)],
    &[(0., 0.), (5., 0.), (2., 3.4), (4., 3.6), (5., 5.), (5., 6.7), (3.7, 8.), (0., 7.8)],
    &[(4., 8.), (4., 0.), (-0.5, 5.8), (5.5, 5.8)],
    &[(5., 0.), (0.4, 0.), (0.2, 3.5), (3.7, 3.4), (5., 4.7), (5., 6.7), (3.7, 8.), (0., 7.8)],
    &[
        (4.2, 0.),
        (1.6, 0.3),
        (0., 2.6),
        (0., 6.7),
        (1.3, 8.),
        (3.7, 8.),
        (5., 6.7),
        (5., 5.),
        (3.7, 3.7),
        (0., 4.2),
    ],
    &[(0., 0.), (5., 0.), (1.6, 8.)],
    &[
        (1.3, 0.),
        (3.7, 0.),
        (4.7, 1.),
        (4.7, 2.7),
        (0., 5.),
        (0., 7.),
        (1.2, 8.),
        (3.8, 8.),
        (5., 7.),
        (5., 5.),
        (0.3, 2.7),
        (0.3, 1.),
        (1.3, 0.),
    ],
    &[
        (0.8, 8.),
        (3.4, 7.7),
        (5., 5.4),
        (5., 1.3),
        (3.7, 0.),
        (1.3, 0.),
        (0., 1.3),
        (0., 3.),
        (1.3, 4.3),
        (5., 3.8),
    ],
];

impl Icon {
    pub fn of(status: &Status) -> Self {
        let snapshot = &status.snapshot;
        let any = |state| snapshot.sessions.iter().any(|session| session.state == state);
        let followed = snapshot.sessions.iter().filter(|session| session.state != SessionState::Unknown);
        let waited_for = followed.flat_map(|session| &session.tasks).filter(|task| !task.ignored).count();
        if status.engine_failed || any(SessionState::NeedsInput) {
            Self::NeedsYou
        } else if snapshot
            .sessions
            .iter()
            .flat_map(|session| &session.tasks)
            .any(|task| task.runaway.is_some())
        {
            Self::Runaway
        } else if waited_for > 0 {
            Self::Waiting(waited_for.min(99))
        } else if any(SessionState::Working) || any(SessionState::Background) {
            Self::Working
        } else {
            Self::Idle
        }
    }

    /// For a menu bar that colours the icon itself: the body in black, with the glyph cut out of it.
    pub fn template(self) -> Image<'static> {
        let cut_out = |pixel: &[u8]| {
            let (darkest, lightest) = (pixel[..3].iter().min(), pixel[..3].iter().max());
            let is_glyph = darkest > Some(&0xb0) || lightest < Some(&0x80);
            [0, 0, 0, if is_glyph { 0 } else { pixel[3] }]
        };
        Image::new_owned(self.image().rgba().chunks(4).flat_map(cut_out).collect(), SIZE, SIZE)
    }

    pub fn image(self) -> Image<'static> {
        let mut canvas = Canvas(Pixmap::new(SIZE, SIZE).expect("the size is not zero"));
        match self {
            Self::Idle => {
                let grey = Color::from_rgba8(0x80, 0x87, 0x94, 0xff);
                canvas.stroke(PathBuilder::from_circle(8., 8., 6.3), grey, 2.);
                canvas.line(&[(5.5, 8.), (10.5, 8.)], grey, 2.);
            }
            Self::Working => {
                canvas.fill(PathBuilder::from_circle(8., 8., 7.8), Color::from_rgba8(0x25, 0x70, 0xe8, 0xff));
                canvas.line(
                    &[(2.6, 8.), (5., 8.), (6.6, 4.2), (9.4, 11.8), (11., 8.), (13.4, 8.)],
                    Color::WHITE,
                    1.6,
                );
            }
            Self::Waiting(count) => {
                canvas.solid(
                    &[(2., 2.), (14., 2.), (14., 14.), (2., 14.)],
                    Color::from_rgba8(0x7c, 0x5c, 0xe6, 0xff),
                );
                let digits: &[_] = if count < 10 {
                    &[(count, 5.5, 1.)]
                } else {
                    &[(count / 10, 3., 0.7), (count % 10, 9.5, 0.7)]
                };
                for &(digit, left, narrowing) in digits {
                    let points: Vec<_> =
                        DIGITS[digit].iter().map(|(x, y)| (left + x * narrowing, 4. + y)).collect();
                    canvas.line(&points, Color::WHITE, 1.9 * f32::sqrt(narrowing));
                }
            }
            Self::Runaway => {
                canvas.solid(
                    &[(8., 1.5), (14.5, 8.), (8., 14.5), (1.5, 8.)],
                    Color::from_rgba8(0xe0, 0x3a, 0x32, 0xff),
                );
                canvas.line(&[(9., 3.8), (5.6, 8.4), (10.4, 7.6), (7., 12.2)], Color::WHITE, 1.6);
            }
            Self::NeedsYou => {
                let ink = Color::from_rgba8(0x22, 0x1a, 0x05, 0xff);
                canvas.solid(
                    &[(8., 2.2), (14.4, 13.6), (1.6, 13.6)],
                    Color::from_rgba8(0xf0, 0x9c, 0x0b, 0xff),
                );
                canvas.line(&[(8., 5.), (8., 9.)], ink, 2.);
                canvas.fill(PathBuilder::from_circle(8., 12.4, 1.2), ink);
            }
        }
        let colours = canvas.0.pixels().iter().map(|pixel| pixel.demultiply());
        Image::new_owned(
            colours.flat_map(|c| [c.red(), c.green(), c.blue(), c.alpha()]).collect(),
            SIZE,
            SIZE,
        )
    }
}

struct Canvas(Pixmap);

impl Canvas {
    fn fill(&mut self, path: Option<tiny_skia::Path>, colour: Color) {
        if let Some(path) = path {
            self.0.fill_path(&path, &paint(colour), FillRule::Winding, grid(), None);
        }
    }

    fn stroke(&mut self, path: Option<tiny_skia::Path>, colour: Color, width: f32) {
        let stroke =
            Stroke { width, line_cap: LineCap::Round, line_join: LineJoin::Round, ..Stroke::default() };
        if let Some(path) = path {
            self.0.stroke_path(&path, &paint(colour), &stroke, grid(), None);
        }
    }

    fn line(&mut self, points: &[(f32, f32)], colour: Color, width: f32) {
        self.stroke(through(points).finish(), colour, width);
    }

    /// A polygon with rounded corners.
    fn solid(&mut self, corners: &[(f32, f32)], colour: Color) {
        let mut outline = through(corners);
        outline.close();
        self.fill(outline.clone().finish(), colour);
        self.stroke(outline.finish(), colour, 3.);
    }
}

fn through(points: &[(f32, f32)]) -> PathBuilder {
    let mut path = PathBuilder::new();
    for &(x, y) in points {
        if path.is_empty() { path.move_to(x, y) } else { path.line_to(x, y) }
    }
    path
}

fn paint(colour: Color) -> Paint<'static> {
    let mut paint = Paint::default();
    paint.set_color(colour);
    paint
}

fn grid() -> Transform {
    let scale = SIZE as f32 / 16.;
    Transform::from_scale(scale, scale)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_template_is_black_and_still_tells_the_counts_apart() {
        let [one, two] = [1, 2].map(|count| Icon::Waiting(count).template().rgba().to_vec());
        assert!(one != two && one.chunks(4).all(|pixel| pixel[..3] == [0; 3]));
    }

    #[test]
    fn states_differ_in_outline_and_not_only_in_colour() {
        let outline =
            |icon: Icon| icon.image().rgba().chunks(4).map(|pixel| pixel[3] > 127).collect::<Vec<_>>();
        let outlines =
            [Icon::Idle, Icon::Working, Icon::Waiting(2), Icon::NeedsYou, Icon::Runaway].map(outline);
        for (index, one) in outlines.iter().enumerate() {
            for other in &outlines[index + 1..] {
                let differing = one.iter().zip(other).filter(|(a, b)| a != b).count();
                assert!(differing > one.len() / 10, "only {differing} pixels differ");
            }
        }
    }

    #[test]
    fn every_count_has_its_own_picture() {
        let pictures: std::collections::HashSet<_> =
            (1..=99).map(|count| Icon::Waiting(count).image().rgba().to_vec()).collect();
        assert_eq!(pictures.len(), 99);
    }
}
