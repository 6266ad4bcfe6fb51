//! The real Codex, against the scripted model.

use std::fs;
use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::agent::{PROJECT, Pane};
use crate::model::{Model, QUESTION, Rules, options};
use crate::sandbox::tool;
use crate::until;
use crate::waiting::{EndsInTime, Timed};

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

pub fn question() -> Value {
    let question =
        json!({"id": "colour", "header": "Colour", "question": QUESTION, "options": options()});
    let arguments = json!({"questions": [question]}).to_string();
    json!({"type": "function_call", "name": "request_user_input", "arguments": arguments})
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
        // A model that Codex does not know has no code mode and no subagents.
        let model_name = if crate::sandbox::uses_oldest_agents() {
            "gpt-6-astra"
        } else {
            "gpt-6.3-astra"
        };
        let config = format!(
            r#"model = "{model_name}"
model_provider = "scripted"
sandbox_mode = "{sandbox}"
approval_policy = "never"
check_for_update_on_startup = false
features.plugins = false
analytics.enabled = false
tui.animations = false
projects."{PROJECT}".trust_level = "trusted"
model_providers.scripted = {{ name = "scripted", base_url = "{}/v1", request_max_retries = 1, stream_max_retries = 0 }}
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

    /// By default it asks a question only in plan mode.
    pub fn allow_questions(&self) {
        let config = fs::read_to_string(CONFIG).unwrap();
        let more = "features.default_mode_request_user_input = true\nsuppress_unstable_features_warning = true\n";
        fs::write(CONFIG, config + more).unwrap();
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
        let mut server = AppServer::start(self);
        for _ in 0..threads {
            let thread = server.call("thread/start", json!({}))["thread"]["id"].take();
            server.call(
                "turn/start",
                json!({"threadId": thread, "input": [{"type": "text", "text": prompt}]}),
            );
        }
        let mut replies = server.replies.into_inner().0;
        std::thread::spawn(move || std::io::copy(&mut replies, &mut std::io::sink()));
        server.process
    }

    /// Writes the person's hooks, and trusts them as the person would on Codex's review screen.
    pub fn add_hooks(&self, hooks: &Value) {
        fs::write(
            "/tmp/home/.codex/hooks.json",
            json!({"hooks": hooks}).to_string(),
        )
        .unwrap();
        let mut server = AppServer::start(self);
        let listed = server.call("hooks/list", json!({"cwds": [PROJECT]}));
        let mut config = fs::read_to_string(CONFIG).unwrap();
        for hook in listed["data"][0]["hooks"].as_array().unwrap() {
            config += &format!(
                "hooks.state.{}.trusted_hash = {}\n",
                hook["key"], hook["currentHash"]
            );
        }
        fs::write(CONFIG, config).unwrap();
        server.process.await_exit();
    }

    /// The terminal client, with its first prompt given.
    pub fn open(&self, arguments: &[&str], prompt: &str) -> Pane {
        let pane = self.launch(arguments);
        submit(&pane, prompt);
        pane
    }

    pub fn launch(&self, arguments: &[&str]) -> Pane {
        let program = tool("node_modules/.bin/codex");
        let pane = Pane::open(&[&[OTHER_TMP, program.to_str().unwrap()], arguments].concat());
        until("Codex's prompt", || {
            pane.screen()
                .lines()
                .any(|line| line.contains("· ") && line.contains("/shop"))
        });
        pane
    }
}

struct AppServer {
    process: Child,
    replies: BufReader<Timed<ChildStdout>>,
}

impl AppServer {
    fn start(codex: &Codex) -> Self {
        let mut process = codex
            .command(&["app-server"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let replies = BufReader::new(Timed(process.stdout.take().unwrap()));
        let mut server = Self { process, replies };
        server.call(
            "initialize",
            json!({"clientInfo": {"name": "test", "version": "0"}}),
        );
        server
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let request = json!({"id": method, "method": method, "params": params});
        writeln!(self.process.stdin.as_ref().unwrap(), "{request}").unwrap();
        let mut replies = self
            .replies
            .by_ref()
            .lines()
            .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        replies.find(|reply| reply["id"] == method).unwrap()["result"].take()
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
