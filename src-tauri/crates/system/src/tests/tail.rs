use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::Path;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::Tail;
use crate::lines::{Line, Splitter};

fn owned(line: Line) -> Option<Vec<u8>> {
    match line {
        Line::Whole(bytes) => Some(bytes.to_vec()),
        Line::TooLong => None,
    }
}

fn read(tail: &mut Tail, path: &Path) -> Vec<String> {
    let mut lines = Vec::new();
    tail.read(path, u64::MAX, |line| {
        lines.push(String::from_utf8(owned(line).unwrap()).unwrap())
    })
    .unwrap();
    lines
}

fn append(path: &Path, bytes: &[u8]) {
    OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)
        .unwrap()
        .write_all(bytes)
        .unwrap();
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_chunking_gives_the_same_lines_and_the_same_overflows(text in "[aé\r\n]{0,120}", size in (1..20_usize)) {
        let mut splitter = Splitter::with_limit(6);
let mut lines = Vec::new();
        for chunk in text.as_bytes().chunks(size) {
splitter.push(chunk, |line| lines.push(owned(line)));
}
        splitter.finish(|line| lines.push(owned(line)));

        let kept = text.split('\n').filter(|line| line.len() > 6 || !line.trim().is_empty());
        let expected: Vec<_> = kept.map(|line| (line.len() <= 6).then(|| line.trim().as_bytes().to_vec())).collect();
        prop_assert_eq!(lines, expected);
    }
}

#[test]
fn a_file_split_at_any_byte_reads_the_same() {
    let folder = tempfile::tempdir().unwrap();
    let text = "\u{feff}{\"a\":\"é😀\"}\r\n\n{\"b\":2}\n";
    for cut in 0..=text.len() {
        let path = folder.path().join(cut.to_string());
        let mut tail = Tail::default();
        append(&path, &text.as_bytes()[..cut]);
        let mut lines = read(&mut tail, &path);
        append(&path, &text.as_bytes()[cut..]);
        lines.extend(read(&mut tail, &path));
        assert_eq!(lines, ["{\"a\":\"é😀\"}", "{\"b\":2}"], "cut at {cut}");
    }
}

#[test]
fn old_bytes_are_not_read_again() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    let mut tail = Tail::default();
    append(&path, b"one\n");
    read(&mut tail, &path);
    OpenOptions::new()
        .write(true)
        .open(&path)
        .unwrap()
        .write_all(b"1\n2\ntwo\n")
        .unwrap();
    assert_eq!(read(&mut tail, &path), ["two"]);
}

#[test]
fn a_file_that_is_cut_short_or_replaced_is_read_from_its_start() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("file");
    let mut tail = Tail::default();
    append(&path, b"a long first line\nhalf");
    read(&mut tail, &path);
    fs::write(&path, "short\n").unwrap();
    assert_eq!(read(&mut tail, &path), ["short"]);
    fs::write(folder.path().join("new"), "a replacement\n").unwrap();
    fs::rename(folder.path().join("new"), &path).unwrap();
    assert_eq!(read(&mut tail, &path), ["a replacement"]);
}
