//! The whole screen as a person has it: its words are read from a picture, and the pointer is the
//! real one.

use std::process::Command;

use trueidle_tests::eventually;
use trueidle_tests::waiting::RunsInTime;

pub type Point = (u32, u32);

/// Text on a screen is too small to be read as it is.
const ZOOM: u32 = 2;

fn run(line: &str) -> String {
    let output = Command::new("sh")
        .args(["-c", line])
        .env("DISPLAY", std::env::var("SCREEN").unwrap())
        .run();
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn save(name: &str) {
    run(&format!(
        "mkdir -p /tmp/target/screenshots && import -window root /tmp/target/screenshots/{name}.png"
    ));
}

/// Each with its middle. `area` is a geometry, such as `400x300+0+0`.
fn words(area: &str, is_dark: bool) -> Vec<(String, Point)> {
    let corner: Vec<u32> = area
        .split('+')
        .skip(1)
        .map(|number| number.parse().unwrap())
        .collect();
    let negate = if is_dark { "-negate" } else { "" };
    let picture = format!(
        "import -window root -crop {area} ppm:- | convert - -colorspace Gray {negate} -resize {ZOOM}00% -depth 8 pgm:-"
    );
    let table = run(&format!(
        "{picture} | OMP_THREAD_LIMIT=1 tesseract - - --dpi 192 --psm 11 -c thresholding_method=2 tsv"
    ));
    let word = |line: &str| {
        let fields: Vec<_> = line.split('\t').collect();
        let number = |at: usize| fields.get(at)?.parse::<u32>().ok();
        let middle = |at, offset: u32| Some(offset + (number(at)? + number(at + 2)? / 2) / ZOOM);
        Some((
            fields
                .get(11)
                .filter(|field| !field.trim().is_empty())?
                .to_string(),
            (middle(6, corner[0])?, middle(7, corner[1])?),
        ))
    };
    table.lines().filter_map(word).collect()
}

/// Waits until these words are shown, and returns where the first is.
#[track_caller]
pub fn find(text: &str, area: &str) -> Point {
    let wanted: Vec<_> = text.split(' ').collect();
    let mut is_dark = true;
    eventually(text, || {
        // Only dark letters on a light ground are read well.
        is_dark = !is_dark;
        let words = words(area, is_dark);
        let is_it = |row: &&[(String, Point)]| {
            row.iter()
                .zip(&wanted)
                .all(|((word, _), expected)| word.contains(expected))
        };
        words.windows(wanted.len()).find(is_it).map(|row| row[0].1)
    })
}

/// The tray icon, by the colour that it has while a session needs the person.
pub fn find_amber_icon(panel: &str) -> Point {
    eventually("the icon", || {
        let only_amber = "-fuzz 6% -fill black +opaque '#f09c0b' -trim";
        let bounds = run(&format!(
            "import -window root -crop {panel} png:- | convert - {only_amber} -format '%w %h %X %Y' info:"
        ));
        let numbers: Vec<u32> = bounds
            .split(' ')
            .map_while(|number| number.parse().ok())
            .collect();
        let [width @ 8..=32, height, x, y] = numbers[..] else {
            return None;
        };
        Some((x + width / 2, y + height / 2))
    })
}

/// In two steps, since a shell notices only a pointer that moves.
pub fn point_at((x, y): Point) {
    run(&format!(
        "xdotool mousemove {} {y} sleep 0.2 mousemove {x} {y} sleep 0.2",
        x + 2
    ));
}

pub fn click(place: Point, button: u8) {
    point_at(place);
    run(&format!("xdotool click {button}"));
}

pub fn press(key: &str) {
    run(&format!("xdotool key {key}"));
}

/// A guard that leaves a picture of a test that fails.
pub struct Witness(pub &'static str);

impl Drop for Witness {
    fn drop(&mut self) {
        if std::thread::panicking() {
            save(&format!("{}-failure", self.0));
        }
    }
}
