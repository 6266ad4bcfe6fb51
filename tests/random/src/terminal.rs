//! An agent in a tmux pane, as the person sees it.

use std::fs;
use std::time::Duration;

use serde_json::{Value, json};
use trueidle_harness::agent::{self, PROJECT, Pane};
use trueidle_harness::codex::{Codex, OTHER_TMP, SANDBOXED, UNSANDBOXED};
use trueidle_harness::model::Model;
use trueidle_harness::processes::Process;
use trueidle_harness::sandbox::{output_of, tool};
use trueidle_harness::waiting::within;
use trueidle_harness::{eventually, until};

use crate::step::{Agent, Setup};

/// How long a key may seem to be lost before it is pressed again.
const ECHO: Duration = Duration::from_secs(3);

/// Both agents, set up to ask the model for nothing but turns.
pub struct Launcher {
    claude_variables: Vec<String>,
}

impl Launcher {
    pub fn prepare(model: Model, setup: Setup) -> Self {
        let more = [
            "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION=false",
            "CLAUDE_CODE_ENABLE_AWAY_SUMMARY=0",
            "CLAUDE_CODE_MCP_AUTO_BACKGROUND_MS=200",
        ];
        let variables = agent::prepare(&model)
            .into_iter()
            .map(|(name, value)| format!("{name}={value}"));
        let claude_variables = variables.chain(more.map(str::to_owned)).collect();
        edit("/tmp/home/.claude.json", |state| {
            state["mcpServers"] = json!({"depot": {"command": format!("{PROJECT}/depot")}});
        });
        edit("/tmp/home/.claude/settings.json", |settings| {
            settings["permissions"]["allow"]
                .as_array_mut()
                .unwrap()
                .push("mcp__depot__export".into());
            settings["prefersReducedMotion"] = true.into();
        });
        Codex::configure(
            if setup.codex_is_sandboxed {
                SANDBOXED
            } else {
                UNSANDBOXED
            },
            model,
        )
        .allow_questions();
        Self { claude_variables }
    }

    pub fn open(&self, agent: Agent, resumed: Option<&str>) -> Terminal {
        let program = if agent == Agent::Claude {
            agent::claude()
        } else {
            tool("node_modules/.bin/codex")
        };
        let (mut words, resume) = match agent {
            Agent::Claude => (
                self.claude_variables.iter().map(String::as_str).collect(),
                "--resume",
            ),
            _ => (vec![OTHER_TMP], "resume"),
        };
        words.extend(program.to_str());
        words.extend(resumed.into_iter().flat_map(|id| [resume, id]));
        if agent == Agent::CodexAlone {
            words.push("--no-daemon");
        }
        let terminal = Terminal {
            agent,
            pane: Pane::open(&words),
        };
        // Or a look at the screen could race with the agent's exit.
        output_of(&["tmux", "set", "-g", "remain-on-exit", "on"]);
        until("the agent's prompt", || terminal.is_ready());
        terminal
    }
}

fn read(path: &str) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap_or_default()).unwrap_or_default()
}

fn edit(path: &str, change: impl FnOnce(&mut Value)) {
    let mut content = read(path);
    change(&mut content);
    fs::write(path, content.to_string()).unwrap();
}

pub struct Terminal {
    agent: Agent,
    pub pane: Pane,
}

impl Terminal {
    fn registry_entry(&self) -> Value {
        read(&format!(
            "/tmp/home/.claude/sessions/{}.json",
            self.pane.pid
        ))
    }

    fn is_ready(&self) -> bool {
        let screen = self.pane.screen();
        match self.agent {
            Agent::Claude => screen.contains('❯') && self.registry_entry()["status"].is_string(),
            _ => screen
                .lines()
                .any(|line| line.contains("· ") && line.contains("/shop")),
        }
    }

    fn has_a_dialog(&self) -> bool {
        self.registry_entry()["waitingFor"] == "dialog open"
    }

    pub fn claude_conversation(&self) -> String {
        eventually("a session id", || {
            self.registry_entry()["sessionId"]
                .as_str()
                .map(str::to_owned)
        })
    }

    /// The process that runs the conversation, and is the parent of its commands.
    pub fn host(&self) -> Process {
        eventually("the agent's process", || match self.agent {
            Agent::Claude => Process::find(self.pane.pid),
            Agent::CodexAlone => Process::all()
                .into_iter()
                .find(|process| process.parent == self.pane.pid),
            Agent::CodexInDaemon => {
                let pid = read("/tmp/home/.codex/app-server-daemon/daemon.pid")["pid"].as_u64()?;
                Process::find(pid.try_into().ok()?)
            }
        })
    }

    pub fn shows_at_the_prompt(&self, text: &str) -> bool {
        let screen = self.pane.screen();
        screen
            .lines()
            .rfind(|line| line.starts_with(['❯', '›']))
            .is_some_and(|line| line.contains(text))
    }

    /// An offer can open over Claude Code's prompt and swallow keys, and Codex takes an early Enter
    /// for part of a paste. So both the typing and the Enter are repeated until they have had their
    /// effect.
    pub fn submit(&self, text: &str, was_taken: impl Fn() -> bool) {
        let is_typed = || self.shows_at_the_prompt(text);
        until(&format!("the agent to take \"{text}\""), || {
            if was_taken() {
                return true;
            }
            if self.has_a_dialog() {
                self.pane.press("Escape");
                within(ECHO, || (!self.has_a_dialog()).then_some(()));
                return false;
            }
            if !is_typed() {
                self.pane.press("C-u");
                self.pane.paste(text);
            }
            if within(ECHO, || is_typed().then_some(())).is_none() || self.has_a_dialog() {
                return false;
            }
            self.pane.press("Enter");
            // Once the text has left the prompt, typing it again would give it twice.
            let has_left = within(ECHO, || (was_taken() || !is_typed()).then_some(())).is_some();
            has_left && !self.has_a_dialog()
        });
        until(&format!("\"{text}\" to have its effect"), was_taken);
    }
}
