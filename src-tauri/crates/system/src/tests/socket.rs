use std::io::{Read, Write};

use crate::socket;

#[test]
fn a_socket_with_a_path_of_any_length_answers_each_caller_whatever_the_last_one_did() {
    let scratch = tempfile::tempdir().unwrap();
    let folder = scratch
        .path()
        .join("as-long-as-the-temporary-folder-of-macos-".repeat(3));
    std::fs::create_dir(&folder).unwrap();
    let path = folder.join("48213-1792605948123456.sock48220");
    let calls = socket::listen(&path).unwrap();
    std::thread::spawn(move || {
        for mut call in calls {
            let mut byte = [0];
            _ = call
                .read_exact(&mut byte)
                .and_then(|()| call.write_all(&[byte[0] + 1]));
        }
    });
    for number in 0..20 {
        drop(socket::call(&path).unwrap());
        let mut call = socket::call(&path).unwrap();
        let mut answer = [0];
        call.write_all(&[number])
            .and_then(|()| call.read_exact(&mut answer))
            .unwrap();
        assert_eq!(answer, [number + 1]);
    }
}
