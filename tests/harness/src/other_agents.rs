//! The real Copilot CLI, Qwen Code and OpenCode, against the scripted model.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use serde_json::{Value, json};

use crate::agent::{KEY, PROJECT, Pane};
use crate::model::{LAST_ANSWER, Model, QUESTION, call, question};
use crate::sandbox::tool;
use crate::until;
use crate::waiting::{PATIENCE, within};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Agent {
    Copilot,
    Qwen,
    OpenCode,
}

use Agent::{Copilot, OpenCode, Qwen};

/// A test may have written its own.
fn write_once(path: &str, content: &Value) {
    let path = Path::new("/tmp/home").join(path);
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    if !path.exists() {
        fs::write(path, content.to_string()).unwrap();
    }
}

impl Agent {
    /// Writes the settings of someone who has used it before.
    pub fn prepare(self) {
        fs::create_dir_all(PROJECT).unwrap();
        match self {
            Copilot => write_once(
                ".copilot/config.json",
                &json!({"trustedFolders": [PROJECT]}),
            ),
            Qwen => {
                let settings = json!({
                    "security": {"auth": {"selectedType": "openai"}}, "general": {"enableAutoUpdate": false},
                    "privacy": {"usageStatisticsEnabled": false}, "ui": {"enableFollowupSuggestions": false},
                    "memory": {"enableManagedAutoMemory": false, "enableManagedAutoDream": false},
                });
                write_once(".qwen/settings.json", &settings);
            }
            OpenCode => {
                let options = json!({"baseURL": "{env:MODEL_URL}", "apiKey": KEY});
                let cost = json!({"input": 3, "output": 15, "cache_read": 0.3});
                let provider = json!({"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"scripted": {"cost": cost}}});
                let settings = json!({
                    "provider": {"local": provider}, "model": "local/scripted", "autoupdate": false, "snapshot": false,
                    "permission": {"bash": {"*": "allow", "touch *": "ask"}},
                });
                write_once(".config/opencode/opencode.json", &settings);
            }
        }
    }

    /// The agent's variables, and then its program.
    pub fn words(self, model: &Model) -> Vec<String> {
        self.prepare();
        let url = format!("{}/v1", model.url);
        let processor = if cfg!(target_arch = "aarch64") {
            "arm64"
        } else {
            "x64"
        };
        let (variables, program) = match self {
            Copilot => (
                format!(
                    "COPILOT_OFFLINE=true COPILOT_MODEL=scripted COPILOT_PROVIDER_BASE_URL={url} COPILOT_PROVIDER_API_KEY={KEY}"
                ),
                ".bin/copilot".into(),
            ),
            Qwen => (
                format!("OPENAI_BASE_URL={url} OPENAI_API_KEY={KEY} OPENAI_MODEL=scripted"),
                ".bin/qwen".into(),
            ),
            OpenCode => (
                format!(
                    "MODEL_URL={url} OPENCODE_DISABLE_MODELS_FETCH=1 OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS=true npm_config_offline=true"
                ),
                format!("opencode-linux-{processor}/bin/opencode"),
            ),
        };
        let path = format!("PATH={}:/usr/bin:/bin", tool("node/bin").display());
        let program = tool(&format!("node_modules/{program}"))
            .display()
            .to_string();
        variables
            .split(' ')
            .map(str::to_owned)
            .chain([path, program])
            .collect()
    }

    /// The terminal client. Arguments that are variables go before the program.
    pub fn open(self, model: &Model, arguments: &[&str]) -> Pane {
        let (variables, flags): (Vec<&str>, _) = arguments
            .iter()
            .partition(|argument| argument.contains('=') && !argument.starts_with('-'));
        let words = self.words(model);
        let pane =
            Pane::open(&[variables, words.iter().map(String::as_str).collect(), flags].concat());
        let ready = match self {
            Copilot => "/ commands",
            Qwen => "Type your message",
            OpenCode => "ctrl+p commands",
        };
        until("the agent's prompt", || pane.screen().contains(ready));
        pane
    }

    pub fn headless(self, model: &Model, prompt: &str) -> Command {
        let flags: &[_] = if self == OpenCode {
            &["run"]
        } else {
            &["--yolo", "-p"]
        };
        self.command(model, &[flags, &[prompt]].concat())
    }

    pub fn command(self, model: &Model, arguments: &[&str]) -> Command {
        let mut command = Command::new("env");
        command
            .args(self.words(model))
            .args(arguments)
            .current_dir(PROJECT)
            .env("PWD", PROJECT);
        command
            .stdin(Stdio::null())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        command
    }

    pub fn foreground(self, command: &str) -> Value {
        let tool = if self == Qwen {
            "run_shell_command"
        } else {
            "bash"
        };
        let mut call = call(
            tool,
            json!({"command": command, "description": "In the foreground"}),
        );
        if self == Qwen {
            call["input"]["is_background"] = false.into();
        }
        call
    }

    /// OpenCode has none.
    pub fn shell(self, description: &str, command: &str) -> Value {
        match self {
            Qwen => call(
                "run_shell_command",
                json!({"command": command, "description": description, "is_background": true}),
            ),
            _ => call(
                "bash",
                json!({"command": command, "description": description, "mode": "async"}),
            ),
        }
    }

    pub fn question(self) -> Value {
        match self {
            Copilot => {
                let colour = json!({"type": "string", "enum": ["Red", LAST_ANSWER]});
                let schema = json!({"properties": {"colour": colour}});
                call(
                    "ask_user",
                    json!({"message": QUESTION, "requestedSchema": schema}),
                )
            }
            Qwen => question("ask_user_question"),
            OpenCode => question("question"),
        }
    }

    /// Ends the turn from the keyboard. Copilot and OpenCode want a second Esc, and on a busy
    /// machine their offer can lapse before it arrives.
    pub fn escape(self, pane: &Pane, has_ended: impl Fn() -> bool) {
        let soon =
            |check: &dyn Fn() -> bool| within(PATIENCE / 4, || check().then_some(())).is_some();
        until("Esc to end the turn", || {
            pane.press("Escape");
            if self != Qwen && soon(&|| pane.screen().to_lowercase().contains("again")) {
                pane.press("Escape");
            }
            soon(&has_ended)
        });
    }

    pub fn subagent(self, description: &str, prompt: &str) -> Value {
        let (tool, mut input) = match self {
            Copilot => (
                "task",
                json!({"agent_type": "general-purpose", "name": "scout", "mode": "background"}),
            ),
            Qwen => (
                "agent",
                json!({"subagent_type": "general-purpose", "run_in_background": true}),
            ),
            OpenCode => (
                "task",
                json!({"subagent_type": "general", "background": true}),
            ),
        };
        input["description"] = description.into();
        input["prompt"] = prompt.into();
        call(tool, input)
    }
}

/// Copilot's.
pub fn detached(description: &str, command: &str) -> Value {
    call(
        "bash",
        json!({"command": command, "description": description, "mode": "async", "detach": true}),
    )
}

/// A call to one of the tools that Qwen reaches through a wrapper.
pub fn wrapped(tool: &str, arguments: Value) -> Value {
    call("tool_call", json!({"name": tool, "arguments": arguments}))
}

/// Keys that come just after start-up are lost, and an Enter right after the text is taken for part
/// of a paste.
pub fn submit(pane: &Pane, text: &str) {
    until("the prompt to take the text", || {
        pane.press("C-u");
        let before = pane.screen().matches(text).count();
        pane.type_text(text);
        let is_typed = || (pane.screen().matches(text).count() > before).then_some(());
        crate::waiting::within(Duration::from_secs(5), is_typed).is_some()
    });
    sleep(Duration::from_millis(1000));
    pane.press("Enter");
}
