//! The files that released builds wrote.

use std::fs;
use std::path::Path;

/// `fixture` is a path in `fixtures/released`, and `place` one from the home folder.
pub fn install(fixture: &str, place: &str) {
    let place = Path::new("/tmp/home").join(place);
    fs::create_dir_all(place.parent().unwrap()).unwrap();
    fs::write(place, read(fixture)).unwrap();
}

pub fn read(fixture: &str) -> String {
    fs::read_to_string(format!("/tmp/fixtures/released/{fixture}")).unwrap()
}
