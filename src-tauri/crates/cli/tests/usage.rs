//! What the command says of itself. This test also has `cargo test` build the programs that the
//! sandbox tests run.

use std::process::Command;

#[test]
fn it_names_its_version() {
    let output = Command::new(env!("CARGO_BIN_EXE_trueidle"))
        .env_clear()
        .arg("--version")
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&output.stdout).trim(),
        concat!("trueidle ", env!("CARGO_PKG_VERSION"))
    );
}
