//! The tray icon. Its states differ in shape, and each is a light glyph on a solid mid-tone body,
//! so that it reads at 16 px on light and dark panels alike.

use tauri::image::Image;
use tiny_skia::{
    Color, FillRule, FilterQuality, LineCap, LineJoin, Paint, PathBuilder, Pixmap, PixmapPaint,
    Stroke, Transform,
};
use trueidle_view::wording::Urgency;

use crate::status::Status;

/// Shapes are laid out on a 16 px grid and drawn at this size.
const SIZE: u32 = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Icon {
    shape: Shape,
    /// Two bars in its corner.
    is_paused: bool,
    /// A small diamond in a corner, where a question has taken the runaway's place.
    has_a_runaway_too: bool,
}

/// A number is always that of the sessions which need the person or are unseen.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
enum Shape {
    /// A bare grey pulse.
    #[default]
    Idle,
    /// A disc with a pulse.
    Working,
    /// An hourglass.
    Waiting,
    /// A square with a number.
    Unseen(usize),
    /// A speech bubble with a number.
    NeedsYou(usize),
    /// A diamond with a bolt.
    Runaway,
    /// A triangle with an exclamation mark.
    Failed,
}

type Points = &'static [(f32, f32)];

/// Digits as strokes in a box 5 wide and 8 high.
const DIGITS: [Points; 10] = [
    &[
        (1., 0.),
        (4., 0.),
        (5., 1.),
        (5., 7.),
        (4., 8.),
        (1., 8.),
        (0., 7.),
        (0., 1.),
        (1., 0.),
    ],
    &[(0.5, 1.6), (3., 0.), (3., 8.)],
    &[
        (0., 1.3),
        (1.2, 0.),
        (3.8, 0.),
        (5., 1.3),
        (4.8, 3.),
        (0., 8.),
        (5., 8.),
    ],
    &[
        (0., 0.),
        (5., 0.),
        (2., 3.4),
        (4., 3.6),
        (5., 5.),
        (5., 6.7),
        (3.7, 8.),
        (0., 7.8),
    ],
    &[(4., 8.), (4., 0.), (-0.5, 5.8), (5.5, 5.8)],
    &[
        (5., 0.),
        (0.4, 0.),
        (0.2, 3.5),
        (3.7, 3.4),
        (5., 4.7),
        (5., 6.7),
        (3.7, 8.),
        (0., 7.8),
    ],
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
        let count = (snapshot.needing_you() + snapshot.unseen()).min(99);
        let shape = match snapshot.urgency() {
            _ if status.engine_failed => Shape::Failed,
            Urgency::NeedsYou => Shape::NeedsYou(count),
            Urgency::Runaway => Shape::Runaway,
            Urgency::Unseen => Shape::Unseen(count),
            Urgency::Waiting => Shape::Waiting,
            Urgency::Working => Shape::Working,
            Urgency::Offline => Shape::Failed,
            Urgency::Idle => Shape::Idle,
        };
        Self {
            shape,
            is_paused: snapshot.notifications_paused,
            has_a_runaway_too: matches!(shape, Shape::NeedsYou(_)) && snapshot.runaways() > 0,
        }
    }

    /// For a menu bar that colours the icon itself: the body in black, with the glyph cut out of
    /// it.
    pub fn template(self) -> Image<'static> {
        let cut_out = |pixel: &[u8]| {
            let colour = &pixel[..3];
            let is_white = colour.iter().all(|channel| *channel > 0xb0);
            let is_black = colour.iter().all(|channel| *channel < 0x80);
            let is_glyph = is_white || is_black;
            [0, 0, 0, if is_glyph { 0 } else { pixel[3] }]
        };
        Image::new_owned(
            self.image().rgba().chunks(4).flat_map(cut_out).collect(),
            SIZE,
            SIZE,
        )
    }

    pub fn image(self) -> Image<'static> {
        let mut canvas = Canvas(Pixmap::new(SIZE, SIZE).expect("the size is not zero"));
        let amber = Color::from_rgba8(0xf0, 0x9c, 0x0b, 0xff);
        let red = Color::from_rgba8(0xe0, 0x3a, 0x32, 0xff);
        let ink = Color::from_rgba8(0x22, 0x1a, 0x05, 0xff);
        match self.shape {
            Shape::Idle => {
                let pulse = [
                    (1.2, 8.),
                    (4., 8.),
                    (6.2, 2.6),
                    (9.8, 13.4),
                    (12., 8.),
                    (14.8, 8.),
                ];
                canvas.line(&pulse, Color::from_rgba8(0x80, 0x87, 0x94, 0xff), 2.);
            }
            Shape::Working => {
                canvas.fill(
                    PathBuilder::from_circle(8., 8., 7.8),
                    Color::from_rgba8(0x25, 0x70, 0xe8, 0xff),
                );
                let pulse = [
                    (2.6, 8.),
                    (5., 8.),
                    (6.6, 4.2),
                    (9.4, 11.8),
                    (11., 8.),
                    (13.4, 8.),
                ];
                canvas.line(&pulse, Color::WHITE, 1.6);
            }
            Shape::Waiting => {
                let hourglass = [
                    (3.5, 1.8),
                    (12.5, 1.8),
                    (8.2, 8.),
                    (12.5, 14.2),
                    (3.5, 14.2),
                    (7.8, 8.),
                ];
                canvas.solid(&hourglass, Color::from_rgba8(0x7c, 0x5c, 0xe6, 0xff));
                canvas.line(
                    &[(6.4, 13.), (8., 11.4), (9.6, 13.), (6.4, 13.)],
                    Color::WHITE,
                    1.6,
                );
            }
            Shape::Unseen(count) => {
                canvas.solid(
                    &[(2., 2.), (14., 2.), (14., 14.), (2., 14.)],
                    Color::from_rgba8(0x1a, 0x93, 0x4c, 0xff),
                );
                canvas.number(count, 4., Color::WHITE);
            }
            Shape::NeedsYou(count) => {
                canvas.solid(
                    &[
                        (1.5, 1.5),
                        (14.5, 1.5),
                        (14.5, 10.5),
                        (5.5, 10.5),
                        (2.5, 14.5),
                        (2.5, 10.5),
                        (1.5, 10.5),
                    ],
                    amber,
                );
                canvas.number(count, 2., ink);
            }
            Shape::Runaway => {
                canvas.solid(&[(8., 1.5), (14.5, 8.), (8., 14.5), (1.5, 8.)], red);
                canvas.line(
                    &[(9., 3.8), (5.6, 8.4), (10.4, 7.6), (7., 12.2)],
                    Color::WHITE,
                    1.6,
                );
            }
            Shape::Failed => {
                canvas.solid(&[(8., 2.2), (14.4, 13.6), (1.6, 13.6)], amber);
                canvas.line(&[(8., 5.), (8., 9.)], ink, 2.);
                canvas.fill(PathBuilder::from_circle(8., 12.4, 1.2), ink);
            }
        }
        if self.is_paused || self.has_a_runaway_too {
            canvas.make_room_in_the_corner();
        }
        if self.has_a_runaway_too {
            let y = if self.is_paused { 4.2 } else { 11.8 };
            canvas.solid(&[(11.8, y - 2.8), (14.6, y), (11.8, y + 2.8), (9., y)], red);
            canvas.line(
                &[
                    (12.3, y - 2.),
                    (10.8, y + 0.2),
                    (12.8, y - 0.2),
                    (11.3, y + 2.),
                ],
                Color::WHITE,
                0.9,
            );
        }
        if self.is_paused {
            canvas.fill(
                PathBuilder::from_circle(12., 12., 4.),
                Color::from_rgba8(0x6b, 0x72, 0x88, 0xff),
            );
            for x in [10.7, 13.3] {
                canvas.line(&[(x, 10.4), (x, 13.6)], Color::WHITE, 1.4);
            }
        }
        let colours = canvas.0.pixels().iter().map(|pixel| pixel.demultiply());
        Image::new_owned(
            colours
                .flat_map(|c| [c.red(), c.green(), c.blue(), c.alpha()])
                .collect(),
            SIZE,
            SIZE,
        )
    }
}

struct Canvas(Pixmap);

impl Canvas {
    fn fill(&mut self, path: Option<tiny_skia::Path>, colour: Color) {
        if let Some(path) = path {
            self.0
                .fill_path(&path, &paint(colour), FillRule::Winding, grid(), None);
        }
    }

    fn stroke(&mut self, path: Option<tiny_skia::Path>, colour: Color, width: f32) {
        let stroke = Stroke {
            width,
            line_cap: LineCap::Round,
            line_join: LineJoin::Round,
            ..Stroke::default()
        };
        if let Some(path) = path {
            self.0
                .stroke_path(&path, &paint(colour), &stroke, grid(), None);
        }
    }

    fn line(&mut self, points: &[(f32, f32)], colour: Color, width: f32) {
        self.stroke(through(points).finish(), colour, width);
    }

    fn number(&mut self, count: usize, top: f32, colour: Color) {
        let digits: &[_] = if count < 10 {
            &[(count, 5.5, 1.)]
        } else {
            &[(count / 10, 3., 0.7), (count % 10, 9.5, 0.7)]
        };
        for &(digit, left, narrowing) in digits {
            let points: Vec<_> = DIGITS[digit]
                .iter()
                .map(|(x, y)| (left + x * narrowing, top + y))
                .collect();
            self.line(&points, colour, 1.9 * f32::sqrt(narrowing));
        }
    }

    /// Shrinks all that has been drawn towards the top left.
    fn make_room_in_the_corner(&mut self) {
        let whole = self.0.clone();
        self.0.fill(Color::TRANSPARENT);
        let smooth = PixmapPaint {
            quality: FilterQuality::Bicubic,
            ..PixmapPaint::default()
        };
        self.0.draw_pixmap(
            0,
            0,
            whole.as_ref(),
            &smooth,
            Transform::from_scale(0.78, 0.78),
            None,
        );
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
        if path.is_empty() {
            path.move_to(x, y)
        } else {
            path.line_to(x, y)
        }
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

    fn icon(shape: Shape) -> Icon {
        Icon {
            shape,
            ..Icon::default()
        }
    }

    #[test]
    fn a_pause_shows_on_every_shape_and_keeps_its_count() {
        let paused = |shape| {
            Icon {
                shape,
                is_paused: true,
                has_a_runaway_too: false,
            }
            .image()
            .rgba()
            .to_vec()
        };
        assert_ne!(paused(Shape::Idle), icon(Shape::Idle).image().rgba());
        assert_ne!(paused(Shape::NeedsYou(1)), paused(Shape::NeedsYou(2)));
    }

    #[test]
    fn a_runaway_shows_beside_a_question_and_a_pause() {
        for is_paused in [false, true] {
            let [alone, with_a_runaway] = [false, true].map(|has_a_runaway_too| Icon {
                shape: Shape::NeedsYou(1),
                is_paused,
                has_a_runaway_too,
            });
            assert_ne!(alone.template().rgba(), with_a_runaway.template().rgba());
        }
    }

    #[test]
    fn a_template_is_black_and_still_tells_the_counts_apart() {
        let [one, two] = [1, 2].map(|count| icon(Shape::Unseen(count)).template().rgba().to_vec());
        assert!(one != two && one.chunks(4).all(|pixel| pixel[..3] == [0; 3]));
    }

    #[test]
    fn states_differ_in_outline_and_not_only_in_colour() {
        let outline = |icon: Icon| {
            icon.image()
                .rgba()
                .chunks(4)
                .map(|pixel| pixel[3] > 127)
                .collect::<Vec<_>>()
        };
        let outlines = [
            Shape::Idle,
            Shape::Working,
            Shape::Waiting,
            Shape::Unseen(2),
            Shape::NeedsYou(2),
            Shape::Runaway,
            Shape::Failed,
        ]
        .map(icon)
        .map(outline);
        for (index, one) in outlines.iter().enumerate() {
            for other in &outlines[index + 1..] {
                let differing = one.iter().zip(other).filter(|(a, b)| a != b).count();
                assert!(differing > one.len() / 10, "only {differing} pixels differ");
            }
        }
    }

    #[test]
    fn every_count_has_its_own_picture() {
        let pictures: std::collections::HashSet<_> = (1..=99)
            .map(|count| icon(Shape::NeedsYou(count)).image().rgba().to_vec())
            .collect();
        assert_eq!(pictures.len(), 99);
    }
}
