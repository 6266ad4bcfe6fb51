//! `machines add` and `remove`, and each way in which a machine is not ready.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use trueidle_tests::cli::{Watch, column, sessions};
use trueidle_tests::machines::{ACCOUNT, SSH, Server, laptop};
use trueidle_tests::sandbox::{output_of, program};
use trueidle_tests::stand_in::StandIn;
use trueidle_tests::{sandboxed, until};

const INSTALLED: &str = "/tmp/home/.local/bin/trueidle";

#[track_caller]
fn is_refused(remedy: &str) {
    let outcome = laptop::trueidle(&["machines", "add", "box"]);
    assert!(
        outcome.code == 1 && outcome.err.contains(remedy),
        "{outcome:?}"
    );
    assert_eq!(laptop::status()["machines"], json!([]));
}

fn install_script(script: &str) {
    _ = fs::remove_file(INSTALLED);
    fs::write(INSTALLED, format!("#!/bin/sh\n{script}\n")).unwrap();
    fs::set_permissions(INSTALLED, fs::Permissions::from_mode(0o755)).unwrap();
}

#[sandboxed(rig(ACCOUNT))]
fn a_machine_comes_and_goes_while_an_engine_runs_whatever_its_login_prints() {
    let server = Server::start();
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "Build", "sleep 8201");
    fs::create_dir_all("/tmp/home/.cargo/bin").unwrap();
    fs::rename(INSTALLED, "/tmp/home/.cargo/bin/trueidle").unwrap();
    let noise = r#"echo Welcome; echo '{"a": 1}'; echo 'Permission denied (x)' >&2; printf '\033[1m\377 no end'"#;
    fs::write("/tmp/home/.bashrc", noise).unwrap();
    let watch = Watch::of(&mut laptop::command(&["watch", "--json"]));

    assert_eq!(
        laptop::succeeds(&["machines", "add", "box"]),
        "box is added, with 1 session.\n"
    );
    until("its session", || {
        column(sessions(&watch.latest()), "machine") == json!(["box"])
    });
    assert_eq!(
        laptop::succeeds(&["machines"]),
        "box  Connected  1 session\n"
    );
    assert!(laptop::succeeds(&["machines", "add", "box"]).contains("already"));
    assert_eq!(laptop::trueidle(&["wait"]).code, 2);
    assert!(
        laptop::trueidle(&["doctor"])
            .out
            .contains("1 of 1 connected")
    );

    laptop::succeeds(&["machines", "remove", "box"]);
    until("nothing of ours to be left there", || {
        sessions(&watch.latest()).is_empty() && server.links().is_empty()
    });
    assert_eq!(
        (
            laptop::trueidle(&["machines", "remove", "box"]).code,
            watch.alert_kinds()
        ),
        (2, vec![])
    );
}

#[sandboxed(rig(ACCOUNT))]
fn each_fault_is_told_with_its_remedy_and_nothing_is_added() {
    let mut server = Server::start();
    fs::remove_file(INSTALLED).unwrap();
    is_refused("~/.local/bin");
    install_script("echo \"error: unrecognized subcommand 'serve'\" >&2; exit 2");
    is_refused("there is too old. Update it.");
    install_script(r#"echo '{"trueidle":"hello","protocol":99}'; cat"#);
    is_refused("here is too old");
    install_script("cat /dev/zero");
    is_refused("a line of over 4 MiB");
    install_script("yes");
    is_refused("over 1 MiB of other text");

    fs::write(format!("{SSH}/authorized_keys"), "").unwrap();
    is_refused("ssh-copy-id box");
    let other_key = fs::read_to_string(format!("{SSH}/id_ed25519.pub")).unwrap();
    fs::write(
        format!("{SSH}/known_hosts"),
        format!("[127.0.0.1]:2200 {other_key}"),
    )
    .unwrap();
    is_refused("host key has changed");
    fs::write(format!("{SSH}/known_hosts"), "").unwrap();
    is_refused("check the fingerprint");
    assert_eq!(
        fs::read_to_string(format!("{SSH}/known_hosts")).unwrap(),
        ""
    );
    server.stop();
    is_refused("Connection refused");
}

#[sandboxed(rig(ACCOUNT))]
fn a_hosts_name_is_never_an_option() {
    let option = "-oProxyCommand=touch /tmp/ran";
    assert_eq!(laptop::trueidle(&["machines", "add", "--", option]).code, 2);
    fs::create_dir_all("/tmp/laptop/.config/trueidle").unwrap();
    fs::write(
        "/tmp/laptop/.config/trueidle/settings.toml",
        format!("machines = [{option:?}]"),
    )
    .unwrap();
    assert!(
        laptop::status()["problems"]
            .to_string()
            .contains("is not a host")
    );
    laptop::succeeds(&["machines", "remove", "--", option]);
    assert_eq!(
        (
            laptop::status()["problems"].clone(),
            fs::exists("/tmp/ran").unwrap()
        ),
        (json!([]), false)
    );
}

#[sandboxed(rig(ACCOUNT))]
fn what_a_machine_sends_stays_text_and_names_no_process_here() {
    let _server = Server::start();
    let mut agent = StandIn::start("shop");
    agent.run_shell("b1", "MARK", "sleep 8211");
    let serve = format!(
        "sleep 1 | {} serve | grep -m1 news",
        program("trueidle").display()
    );
    let wild = format!("a\\u001b[2J\\u009b\\u202e{}", "x".repeat(100_000));
    let news = output_of(&["sh", "-c", &serve])
        .replace("MARK", &wild)
        .replace("\"shop\"", &format!("\"{wild}\""));
    fs::write("/tmp/news", news).unwrap();
    install_script("cat /tmp/news; cat >/dev/null");
    laptop::succeeds(&["machines", "add", "box"]);
    let snapshot = laptop::status();
    let table = laptop::succeeds(&["status"]);
    assert_eq!(snapshot["sessions"][0]["pid"], json!(null));
    assert!(
        snapshot.to_string().len() < 10_000 && table.contains("a[2Jxxx"),
        "{table}"
    );
    assert!(!table.contains(['\x1b', '\u{9b}', '\u{202e}']));
    assert_eq!(
        laptop::trueidle(&["reset", "--yes", &agent.process.id().to_string()]).code,
        2
    );
}

#[sandboxed(rig(ACCOUNT))]
fn a_host_that_is_set_up_as_a_tunnel_can_be_added() {
    let _server = Server::start();
    let config = fs::read_to_string(format!("{SSH}/config")).unwrap();
    let tunnel = "  SessionType none\n  StdinNull yes\n  ForkAfterAuthentication yes\n";
    fs::write(format!("{SSH}/config"), config + tunnel).unwrap();
    laptop::succeeds(&["machines", "add", "box"]);
    assert_eq!(laptop::status()["machines"][0]["state"], "connected");
}
