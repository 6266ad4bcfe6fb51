//! However bytes are cut into pieces, the splitter gives the same lines.

#![no_main]

use trueidle_system::lines::{Line, Splitter};

fn split(bytes: &[u8], limit: usize, piece: usize) -> Vec<Option<Vec<u8>>> {
    let mut splitter = Splitter::with_limit(limit);
    let mut lines = Vec::new();
    let mut keep = |line: Line| {
        lines.push(if let Line::Whole(line) = line {
            Some(line.to_vec())
        } else {
            None
        })
    };
    for piece in bytes.chunks(piece) {
        splitter.push(piece, &mut keep);
    }
    splitter.finish(keep);
    lines
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let [limit, piece, bytes @ ..] = input else {
        return;
    };
    let lines = split(bytes, usize::from(*limit), usize::from(*piece) + 1);
    assert_eq!(lines, split(bytes, usize::from(*limit), usize::MAX));
    assert!(
        lines
            .iter()
            .flatten()
            .all(|line| line.len() <= usize::from(*limit) && !line.contains(&b'\n'))
    );
});
