//! Two machines in one sandbox. The sandbox itself, with its agents, is the one behind a real sshd.
//! The person's laptop has a home and a process table of its own.

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::process::Signal;
use serde_json::Value;

use crate::cli::{Outcome, Watch};
use crate::measure::tree;
use crate::sandbox::{self, output_of, program};
use crate::until;
use crate::waiting::RunsInTime;

pub const ACCOUNT: &[&str] = &["/tmp/rigs/account.sh"];
pub const LAPTOP: &str = "/tmp/laptop";
/// `ssh` finds it through the account, whatever `HOME` says.
pub const SSH: &str = "/tmp/home/.ssh";

pub struct Server {
    port: u16,
    sshd: Option<Child>,
}

impl Server {
    /// The sandbox's own home, as "box".
    pub fn start() -> Self {
        Self::start_as("box", 2200, "/tmp/home")
    }

    pub fn start_as(name: &str, port: u16, home: &str) -> Self {
        fs::create_dir_all(SSH).unwrap();
        for key in ["id_ed25519", "host"].map(|name| format!("{SSH}/{name}")) {
            if !Path::new(&key).exists() {
                output_of(&["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", &key]);
            }
        }
        fs::copy(
            format!("{SSH}/id_ed25519.pub"),
            format!("{SSH}/authorized_keys"),
        )
        .unwrap();
        let host_key = fs::read_to_string(format!("{SSH}/host.pub")).unwrap();
        append("known_hosts", &format!("[127.0.0.1]:{port} {host_key}"));
        append(
            "config",
            &format!("Host {name}\n  HostName 127.0.0.1\n  Port {port}\n"),
        );
        let mut settings = format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {SSH}/host\nPidFile none\nStrictModes no\nSetEnv HOME={home}\n"
        );
        // Since 9.8, sshd runs helpers, and would look for them where its package installs them.
        for (setting, helper) in [
            ("SshdSessionPath", "sshd-session"),
            ("SshdAuthPath", "sshd-auth"),
        ] {
            let path = sandbox::tool("sshd").join("usr/lib/openssh").join(helper);
            if path.exists() {
                settings += &format!("{setting} {}\n", path.display());
            }
        }
        fs::write(format!("{SSH}/sshd-{port}"), settings).unwrap();
        fs::create_dir_all(format!("{home}/.local/bin")).unwrap();
        _ = symlink(program("trueidle"), format!("{home}/.local/bin/trueidle"));
        let mut server = Self { port, sshd: None };
        server.restart();
        server
    }

    pub fn restart(&mut self) {
        self.stop();
        let settings = format!("{SSH}/sshd-{}", self.port);
        let log = format!("{settings}.log");
        self.sshd = Some(
            Command::new(sandbox::tool("sshd/usr/sbin/sshd"))
                .args(["-D", "-f", &settings, "-E", &log])
                .spawn()
                .unwrap(),
        );
        until("sshd", || {
            TcpStream::connect(("127.0.0.1", self.port)).is_ok()
        });
    }

    /// The server's links go with it.
    pub fn stop(&mut self) {
        let links = self.links();
        if let Some(sshd) = &mut self.sshd.take() {
            sandbox::kill(sshd);
        }
        signal_all(&links, Signal::KILL);
    }

    /// The processes that serve its connections.
    pub fn links(&self) -> Vec<u32> {
        self.sshd
            .iter()
            .flat_map(|sshd| tree(sshd.id()).into_iter().filter(|pid| *pid != sshd.id()))
            .collect()
    }

    pub fn signal_links(&self, signal: Signal) {
        signal_all(&self.links(), signal);
    }

    /// New connections are then accepted, and never answered.
    pub fn signal_listener(&self, signal: Signal) {
        sandbox::signal(self.sshd.as_ref().unwrap().id(), signal);
    }

    pub fn logins(&self) -> usize {
        fs::read_to_string(format!("{SSH}/sshd-{}.log", self.port))
            .unwrap()
            .matches("Accepted publickey")
            .count()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

/// A process may have ended with its parent.
fn signal_all(pids: &[u32], signal: Signal) {
    assert!(sandbox::is_inside());
    for pid in pids
        .iter()
        .filter_map(|pid| rustix::process::Pid::from_raw(pid.cast_signed()))
    {
        _ = rustix::process::kill_process(pid, signal);
    }
}

fn append(file: &str, text: &str) {
    let mut file = fs::File::options()
        .create(true)
        .append(true)
        .open(format!("{SSH}/{file}"))
        .unwrap();
    file.write_all(text.as_bytes()).unwrap();
}

/// The command line that runs a program on the laptop.
pub fn on_the_laptop(words: &[&str]) -> Vec<String> {
    fs::create_dir_all(LAPTOP).unwrap();
    let apart = "unshare --map-current-user --pid --fork --kill-child --mount-proc env HOME=/tmp/laptop XDG_RUNTIME_DIR=/tmp/run/laptop";
    apart
        .split(' ')
        .chain(words.iter().copied())
        .map(str::to_owned)
        .collect()
}

/// `trueidle` on the laptop.
pub mod laptop {
    use super::*;

    pub fn command(arguments: &[&str]) -> Command {
        let words = on_the_laptop(&[program("trueidle").to_str().unwrap()]);
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .args(arguments)
            .stdin(Stdio::null());
        command
    }

    pub fn trueidle(arguments: &[&str]) -> Outcome {
        command(arguments).run().into()
    }

    #[track_caller]
    pub fn succeeds(arguments: &[&str]) -> String {
        let outcome = trueidle(arguments);
        assert_eq!(outcome.code, 0, "{outcome:?}");
        outcome.out
    }

    pub fn status() -> Value {
        serde_json::from_str(&succeeds(&["status", "--json"])).unwrap()
    }

    pub fn history() -> Vec<Value> {
        let history: Value = serde_json::from_str(&succeeds(&["history", "--json"])).unwrap();
        history["entries"].as_array().unwrap().clone()
    }

    /// Adds "box", and returns once it is connected.
    pub fn watch_the_box() -> Watch {
        succeeds(&["machines", "add", "box"]);
        let watch = Watch::of(&mut command(&["watch", "--json"]));
        await_link(&watch, "connected");
        watch
    }

    #[track_caller]
    pub fn await_link(watch: &Watch, state: &str) {
        until(state, || watch.latest()["machines"][0]["state"] == state);
    }
}
