//! The real Codex, against the scripted model.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::agent::{PROJECT, Pane};
use crate::model::{Model, Rules};
use crate::sandbox::tool;
use crate::until;
use crate::waiting::Timed;

pub const SANDBOXED: &str = "workspace-write";
pub const UNSANDBOXED: &str = "danger-full-access";
/// Codex keeps no helper programs under the temporary folder, where the sandbox's home is.
pub const OTHER_TMP: &str = "TMPDIR=/tmp/codex-tmp";

const CONFIG: &str = "/tmp/home/.codex/config.toml";

/// A code-mode cell that starts each command, and leaves it running.
pub fn terminals(commands: &[Value]) -> Value {
    let start = |command: &Value| {
        let mut options = if command.is_string() {
            json!({"cmd": command})
        } else {
            command.clone()
        };
        options["yield_time_ms"] = options["yield_time_ms"].as_u64().unwrap_or(300).into();
        format!("text(await tools.exec_command({options}));")
    };
    json!({"type": "custom_tool_call", "name": "exec", "input": commands.iter().map(start).collect::<String>()})
}

pub fn subagent(name: &str, prompt: &str) -> Value {
    let arguments = json!({"task_name": name, "message": prompt, "fork_turns": "none"}).to_string();
    json!({"type": "function_call", "name": "spawn_agent", "namespace": "collaboration", "arguments": arguments})
}

pub struct Codex {
    pub model: Model,
}

impl Codex {
    pub fn prepare(sandbox: &str, rules: Rules) -> Self {
        Self::configure(sandbox, Model::start(rules))
    }

    pub fn configure(sandbox: &str, model: Model) -> Self {
        for folder in &[PROJECT, "/tmp/home/.codex", "/tmp/codex-tmp"] {
            fs::create_dir_all(folder).unwrap();
        }
        let config = format!(
            r#"model = "gpt-6.3-astra"
model_provider = "scripted"
sandbox_mode = "{sandbox}"
approval_policy = "never"
check_for_update_on_startup = false
features.plugins = false
analytics.enabled = false
tui.animations = false
projects."{PROJECT}".trust_level = "trusted"
model_providers.scripted = {{ name = "scripted", base_url = "{}/v1", request_max_retries = 0, stream_max_retries = 0 }}
"#,
            model.url
        );
        fs::write(CONFIG, config).unwrap();
        Self { model }
    }

    /// From now on, a command that wants out of the sandbox needs the person's approval.
    pub fn ask_for_approvals(&self) {
        let config = fs::read_to_string(CONFIG).unwrap();
        fs::write(
            CONFIG,
            config.replace(
                r#"approval_policy = "never""#,
                r#"approval_policy = "on-request""#,
            ),
        )
        .unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new("env");
        command
            .arg(OTHER_TMP)
            .arg(tool("node_modules/.bin/codex"))
            .args(arguments)
            .current_dir(PROJECT)
            .stdin(Stdio::null());
        command
    }

    /// A stdio app-server that has given each of its threads the prompt. It ends with its input.
    pub fn serve(&self, threads: usize, prompt: &str) -> Child {
        let mut host = self
            .command(&["app-server"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut replies = BufReader::new(Timed(host.stdout.take().unwrap()));
        let mut call = |method: &str, params: Value| {
            writeln!(
                host.stdin.as_ref().unwrap(),
                "{}",
                json!({"id": method, "method": method, "params": params})
            )
            .unwrap();
            let mut replies = replies
                .by_ref()
                .lines()
                .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
            replies.find(|reply| reply["id"] == method).unwrap()["result"].take()
        };
        call(
            "initialize",
            json!({"clientInfo": {"name": "test", "version": "0"}}),
        );
        for _ in 0..threads {
            let thread = call("thread/start", json!({}))["thread"]["id"].take();
            call(
                "turn/start",
                json!({"threadId": thread, "input": [{"type": "text", "text": prompt}]}),
            );
        }
        std::thread::spawn(move || {
            std::io::copy(&mut replies.into_inner().0, &mut std::io::sink())
        });
        host
    }

    /// The terminal client, with its first prompt given.
    pub fn open(&self, arguments: &[&str], prompt: &str) -> Pane {
        let program = tool("node_modules/.bin/codex");
        let pane = Pane::open(&[&[OTHER_TMP, program.to_str().unwrap()], arguments].concat());
        until("Codex's prompt", || {
            pane.screen()
                .lines()
                .any(|line| line.contains("· ") && line.contains("/shop"))
        });
        submit(&pane, prompt);
        pane
    }
}

/// An Enter that comes right after the text is taken for part of a paste.
pub fn submit(pane: &Pane, text: &str) {
    pane.type_text(text);
    until("the prompt to take the text", || {
        pane.screen().contains(text)
    });
    sleep(Duration::from_millis(700));
    pane.press("Enter");
}
