//! Writes an order into the script, as the model's replies.

use serde_json::{Value, json};
use trueidle_harness::{codex, model};

use super::World;
use crate::job::{self, Command};
use crate::script::{Line, brief_of};
use crate::step::{Agent, Call, Ending, Order, kind_of};
use crate::tally::count;
use crate::truth::{Role, Subagent, SubagentKind, subagent_name};

/// How the prompt of each kind of schedule begins.
pub const CRON: &str = "cron_";
pub const WAKE_UP: &str = "wakeup_";
pub const REMINDER: &str = "reminder_";

/// The longest that Claude Code allows, so that neither ends by the clock.
const MONITOR_MS: u32 = 1_800_000;
const FOREGROUND_MS: u32 = 600_000;

/// A command that the agent has been told to start.
pub struct Launch {
    pub call: String,
    pub command: Command,
    pub role: Role,
    pub subagent: Option<usize>,
}

/// What an order should lead to.
pub struct Draft {
    pub session: usize,
    pub agent: Agent,
    /// The replies that the agent should ask for, with no further step.
    pub lines: Vec<Line>,
    pub launches: Vec<Launch>,
    /// The subagents that report at once.
    pub brief_subagents: Vec<usize>,
    /// The call whose result lists the schedules.
    pub listing: Option<String>,
}

impl World {
    /// Also returns the reply that ends the turn.
    pub(super) fn write_order(
        &mut self,
        session: usize,
        prompt: &str,
        order: &Order,
    ) -> (Draft, Line) {
        let agent = self.truth.sessions[session].agent;
        let (lines, launches, brief_subagents) = Default::default();
        let mut draft = Draft {
            session,
            agent,
            lines,
            launches,
            brief_subagents,
            listing: None,
        };
        let mut cue = prompt.to_owned();
        for calls in &order.replies {
            let calls = calls
                .iter()
                .map(|call| self.write_call(&mut draft, call))
                .collect();
            cue = self.write_reply(&mut draft, &cue, calls);
        }
        if agent == Agent::Claude && self.may_have_schedules(session, order) {
            let call = self.with_id(agent, model::call("CronList", json!({})));
            cue = self.write_reply(&mut draft, &cue, vec![call]);
            draft.listing = Some(cue.clone());
        }
        let last_call = match order.ending {
            Ending::Reply | Ending::Think => None,
            Ending::Foreground(command) | Ending::Escaped(command) => {
                Some(self.write_launch(&mut draft, command, Role::Foreground, None))
            }
            Ending::Question => {
                let question = if agent == Agent::Claude {
                    model::question("AskUserQuestion")
                } else {
                    codex::question()
                };
                Some(self.with_id(agent, question))
            }
            Ending::Reminder => {
                let input = json!({"cron": "* * * * *", "prompt": self.unique(REMINDER), "recurring": false});
                Some(self.with_id(agent, model::call("CronCreate", input)))
            }
        };
        if let Some(call) = last_call {
            cue = self.write_reply(&mut draft, &cue, vec![call]);
        }
        let reply = self.script.add(
            &cue,
            Vec::new(),
            matches!(order.ending, Ending::Think | Ending::Escaped(_)),
        );
        let awaits_a_tool = matches!(
            order.ending,
            Ending::Foreground(_) | Ending::Escaped(_) | Ending::Question
        );
        if !awaits_a_tool {
            draft.lines.push(reply);
        }
        count("orders", &kind_of(&order.ending));
        (draft, reply)
    }

    /// Which of them a resume or an Esc has left is for the agent to say.
    fn may_have_schedules(&self, session: usize, order: &Order) -> bool {
        let it = &self.truth.sessions[session];
        let makes_one = order
            .replies
            .iter()
            .flatten()
            .any(|call| matches!(call, Call::Cron | Call::WakeUp));
        makes_one || !it.is_saved || !it.schedules.is_empty() || !it.deleted.is_empty()
    }

    pub(super) fn unique(&mut self, stem: &str) -> String {
        self.serial += 1;
        format!("{stem}{}x", self.serial)
    }

    fn with_id(&mut self, agent: Agent, mut call: Value) -> Value {
        let (field, stem) = if agent == Agent::Claude {
            ("id", "toolu_")
        } else {
            ("call_id", "call_")
        };
        call[field] = self.unique(stem).into();
        call
    }

    /// Returns the cue of the reply that follows it.
    fn write_reply(&self, draft: &mut Draft, cue: &str, calls: Vec<Value>) -> String {
        let next = id_of(&calls[0]);
        draft.lines.push(self.script.add(cue, calls, false));
        next
    }

    fn write_launch(
        &mut self,
        draft: &mut Draft,
        command: Command,
        role: Role,
        subagent: Option<usize>,
    ) -> Value {
        let text = command.text();
        let call = match role {
            Role::Foreground if draft.agent != Agent::Claude => {
                codex::terminals(&[json!({"cmd": text, "yield_time_ms": 30_000})])
            }
            _ if draft.agent != Agent::Claude => codex::terminals(&[text.into()]),
            Role::Shell => model::shell("Work", &text),
            Role::Monitor => model::call(
                "Monitor",
                json!({"description": "Work", "command": text, "timeout_ms": MONITOR_MS}),
            ),
            Role::Foreground => {
                model::call("Bash", json!({"command": text, "timeout": FOREGROUND_MS}))
            }
        };
        let call = self.with_id(draft.agent, call);
        draft.launches.push(Launch {
            call: id_of(&call),
            command,
            role,
            subagent,
        });
        count("commands", &kind_of(&command.shape));
        call
    }

    fn write_call(&mut self, draft: &mut Draft, call: &Call) -> Value {
        count("calls", &kind_of(call));
        let subagent = self.truth.subagents.len();
        let session = draft.session;
        let name = subagent_name(subagent);
        let brief = brief_of(subagent);
        let (call, kind) = match *call {
            Call::Shell(command) => return self.write_launch(draft, command, Role::Shell, None),
            Call::Monitor(command) => {
                return self.write_launch(draft, command, Role::Monitor, None);
            }
            Call::Subagent {
                ref shells,
                reports_at_once,
            } => {
                let calls: Vec<_> = shells
                    .iter()
                    .map(|shell| self.write_launch(draft, *shell, Role::Shell, Some(subagent)))
                    .collect();
                let cue = if calls.is_empty() {
                    brief.clone()
                } else {
                    self.write_reply(draft, &brief, calls)
                };
                let report = self.script.add(&cue, Vec::new(), !reports_at_once);
                draft.lines.push(report);
                if reports_at_once {
                    draft.brief_subagents.push(subagent);
                }
                let spawn = if draft.agent == Agent::Claude {
                    model::subagent
                } else {
                    codex::subagent
                };
                (spawn(&name, &brief), Some(SubagentKind::Subagent(report)))
            }
            Call::Workflow => {
                let report = self.script.add(&brief, Vec::new(), true);
                draft.lines.push(report);
                let script = format!(
                    "export const meta = {{name: '{name}', description: '{name}'}}\nreturn await agent('{brief}')"
                );
                (
                    model::call("Workflow", json!({"script": script})),
                    Some(SubagentKind::Workflow(report)),
                )
            }
            Call::SlowMcp => (
                model::call(
                    "mcp__depot__export",
                    json!({"pipe": job::folder().join(name)}),
                ),
                Some(SubagentKind::McpCall),
            ),
            Call::Cron => (
                model::call(
                    "CronCreate",
                    json!({"cron": "0 3 1 6 *", "prompt": self.unique(CRON)}),
                ),
                None,
            ),
            Call::WakeUp => {
                let prompt = self.unique(WAKE_UP);
                let input = json!({"delaySeconds": 3600, "reason": prompt, "prompt": prompt, "noop": false});
                (model::call("ScheduleWakeup", input), None)
            }
            Call::TaskStop { job } => (
                model::call("TaskStop", json!({"task_id": self.truth.jobs[job].id})),
                None,
            ),
            Call::Unschedule { schedule } => (
                model::call(
                    "CronDelete",
                    json!({"id": self.truth.sessions[session].schedules[schedule].id}),
                ),
                None,
            ),
        };
        self.truth.subagents.extend(kind.map(|kind| Subagent {
            session,
            kind,
            is_running: true,
        }));
        self.with_id(draft.agent, call)
    }
}

fn id_of(call: &Value) -> String {
    call["id"]
        .as_str()
        .or(call["call_id"].as_str())
        .unwrap()
        .to_owned()
}
