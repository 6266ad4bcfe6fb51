//! The contributor's scripts ask before they install anything.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use trueidle_tests::sandboxed;
use trueidle_tests::waiting::RunsInTime;

/// The sandbox hides the checkout.
fn copy_of_the_script(checkout: &Path) -> PathBuf {
    let script = checkout.join("scripts/run");
    fs::create_dir(checkout.join("scripts")).unwrap();
    fs::write(
        checkout.join("Cargo.toml"),
        include_str!("../../../Cargo.toml"),
    )
    .unwrap();
    fs::write(
        checkout.join("scripts/setup.sh"),
        include_str!("../../../scripts/setup.sh"),
    )
    .unwrap();
    fs::write(&script, include_str!("../../../scripts/run")).unwrap();
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
    script
}

/// Runs `scripts/run` on a terminal, where no package is installed and each installer only notes
/// its call. Returns what the terminal showed, and those calls.
fn run_on_a_terminal(flags: &str, variables: &[(&str, &str)], answer: &str) -> (String, String) {
    let folder = tempfile::tempdir().unwrap();
    let calls = folder.path().join("calls");
    for program in [
        "sudo",
        "apt-get",
        "dpkg-query",
        "curl",
        "rustup",
        "rustc",
        "cargo",
    ] {
        let path = folder.path().join(program);
        let is_a_question = matches!(program, "dpkg-query" | "rustc");
        let body = if is_a_question {
            "exit 1".into()
        } else {
            format!("echo \"$0 $*\" >>{calls:?}")
        };
        fs::write(&path, format!("#!/bin/sh\n{body}\n")).unwrap();
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
    }
    fs::write(folder.path().join("answer"), answer).unwrap();
    let script = copy_of_the_script(folder.path());
    let output = Command::new("script")
        .args([
            "--quiet",
            "--command",
            &format!("{script:?} {flags}"),
            "/dev/null",
        ])
        .env_clear()
        .env("PATH", format!("{}:/usr/bin:/bin", folder.path().display()))
        .env("HOME", folder.path())
        .env("CARGO_TARGET_DIR", folder.path().join("target"))
        .envs(variables.iter().copied())
        .stdin(fs::File::open(folder.path().join("answer")).unwrap())
        .run();
    (
        String::from_utf8_lossy(&output.stdout).into_owned(),
        fs::read_to_string(calls).unwrap_or_default(),
    )
}

#[sandboxed(needs(&["script"]))]
fn a_script_lists_what_it_would_install_and_does_nothing_without_a_yes() {
    let (shown, calls) = run_on_a_terminal("", &[], "\n");
    assert!(
        shown.contains("sudo apt-get: build-essential") && shown.contains("download Rust"),
        "{shown}"
    );
    assert_eq!(calls, "");
}

#[sandboxed(needs(&["script"]))]
fn a_yes_the_flag_or_ci_lets_a_script_install() {
    let runs = [
        (run_on_a_terminal("", &[], "y\n"), true),
        (run_on_a_terminal("--yes", &[], ""), false),
        (run_on_a_terminal("", &[("CI", "true")], ""), false),
    ];
    for ((shown, calls), asks) in runs {
        assert_eq!(shown.contains("Go on?"), asks, "{shown}");
        assert!(
            calls.contains("apt-get install") && calls.contains("rustup toolchain install"),
            "{calls}"
        );
    }
}
