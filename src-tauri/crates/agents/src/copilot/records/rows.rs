//! The lines of `events.jsonl`, as far as they are read.

use memchr::memmem;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;
use trueidle_lifecycle::{Doing, SessionId, TaskId, Time, Verb};

use crate::PLAN_QUESTION;
use crate::json::{Text, part};

/// Each type that Copilot's schema says is saved. A whole family does not count as known, since a
/// type that we read could then be renamed with no word from `doctor`.
const KNOWN_TYPES: &str = "\
    abort assistant.fusion_phase_completed assistant.fusion_phase_failed assistant.message \
    assistant.reasoning assistant.turn_end assistant.turn_start external_tool.requested hook.end \
    hook.start human_response.recorded mcp.oauth_recovery_completed permission.assentDetected \
    permission.carriedForward permission.completed permission.contextualAuthorization \
    permission.messageAuthorization permission.messageAuthorizationDegraded \
    permission.messageAuthorizationRead permission.requested session.auto_mode_resolved \
    session.autopilot_objective_changed session.binary_asset session.canvas.recorded \
    session.canvas.removed session.compaction_complete session.compaction_start \
    session.completion_receipt session.context_changed session.context_cleared session.error \
    session.fusion_change_checkpoint session.fusion_commit_started session.fusion_completed \
    session.fusion_handoff session.fusion_resolved session.fusion_route_failed session.handoff \
    session.info session.mode_changed session.mode_notice_delivered session.model_change \
    session.model_deselected session.permission_recovery session.permissions_changed \
    session.plan_changed session.remote_steerable_changed \
    session.request_body_compression_disabled session.resume session.schedule_cancelled \
    session.schedule_created session.schedule_rearmed session.session_limits_changed \
    session.shutdown session.start session.task_complete session.truncation \
    session.usage_checkpoint session.usage_record session.warning session.workspace_file_changed \
    skill.context_delivered skill.context_delivered_ref skill.invoked skill.invoked_ref \
    subagent.completed subagent.configured subagent.deselected subagent.failed subagent.selected \
    subagent.started system.message system.notification tool.execution_complete \
    tool.execution_start tool.user_requested tool_search.activated user.message";

/// When a process closed the session, if the line says so.
pub fn time_of_shutdown(line: &[u8]) -> Option<Time> {
    memmem::find(line, b"session.shutdown")?;
    let record: Record = serde_json::from_slice(line).ok()?;
    (record.r#type == "session.shutdown" && record.agent_id.is_none()).then_some(record.timestamp)
}

pub fn is_known(kind: &str) -> bool {
    KNOWN_TYPES.split(' ').any(|known| known == kind)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Record<'a> {
    pub r#type: &'a str,
    pub id: &'a str,
    pub parent_id: Option<&'a str>,
    /// The subagent that it is of.
    pub agent_id: Option<TaskId>,
    pub timestamp: Time,
    #[serde(borrow)]
    data: &'a RawValue,
}

impl<'a> Record<'a> {
    pub fn data<T: Deserialize<'a>>(&self) -> serde_json::Result<T> {
        serde_json::from_str(self.data.get())
    }

    /// A process has loaded the session.
    pub fn is_a_load(&self) -> bool {
        matches!(self.r#type, "session.start" | "session.resume") && self.agent_id.is_none()
    }

    /// Copilot numbers its shells and schedules anew in each process, so a task is named after its
    /// record.
    pub fn task_id(&self, prefix: &str) -> TaskId {
        format!(
            "{prefix}{}",
            self.id
                .chars()
                .filter(char::is_ascii_alphanumeric)
                .take(8)
                .collect::<String>()
        )
        .into()
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Load {
    pub session_id: Option<SessionId>,
    pub copilot_version: Option<String>,
    pub context: Option<Context>,
    #[serde(default)]
    pub already_in_use: bool,
}

#[derive(Deserialize)]
pub struct Context {
    pub cwd: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Message<'a> {
    #[serde(borrow, alias = "summary")]
    pub content: Option<Text<'a>>,
    /// A person's has none.
    pub source: Option<String>,
    #[serde(default, borrow)]
    pub tool_requests: Vec<Request<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request<'a> {
    pub tool_call_id: String,
    #[serde(alias = "toolName")]
    pub name: String,
    #[serde(borrow)]
    arguments: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
pub struct Arguments<'a> {
    #[serde(borrow)]
    pub command: Option<Text<'a>>,
    pub description: Option<Text<'a>>,
    #[serde(rename = "shellId", alias = "agent_id")]
    pub target: Option<String>,
    path: Option<Text<'a>>,
    #[serde(alias = "query")]
    pattern: Option<Text<'a>>,
    url: Option<Text<'a>>,
    #[serde(alias = "question")]
    message: Option<Text<'a>>,
}

impl<'a> Request<'a> {
    pub fn arguments(&self) -> Arguments<'a> {
        self.arguments.and_then(part).unwrap_or_default()
    }

    pub fn runs_a_command(&self) -> bool {
        matches!(&*self.name, "bash" | "powershell")
    }

    pub fn doing(&self) -> Doing {
        let arguments = self.arguments();
        let (verb, subject) = match &*self.name {
            _ if self.runs_a_command() => (Verb::Run, arguments.command),
            "create" | "edit" => (Verb::Edit, arguments.path),
            "view" => (Verb::Read, arguments.path),
            "grep" | "glob" | "web_search" => (Verb::Search, arguments.pattern),
            "web_fetch" => (Verb::Fetch, arguments.url),
            "task" => (Verb::Delegate, arguments.description),
            "ask_user" => (Verb::Ask, arguments.message),
            "exit_plan_mode" => return Doing::new(Verb::Ask, PLAN_QUESTION),
            _ => (Verb::Use, None),
        };
        subject.map_or_else(
            || Doing::new(Verb::Use, &self.name),
            |subject| Doing::new(verb, &subject),
        )
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Completion<'a> {
    pub tool_call_id: String,
    #[serde(default)]
    pub success: bool,
    #[serde(borrow)]
    pub result: Option<Message<'a>>,
    /// This is there only if the command has ended.
    pub shell_execution: Option<Execution>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Execution {
    pub exit_code: Option<i64>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Permission<'a> {
    pub request_id: String,
    #[serde(borrow)]
    pub permission_request: Option<Asked<'a>>,
    pub tool_call_id: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Asked<'a> {
    #[serde(borrow)]
    full_command_text: Option<Text<'a>>,
    file_name: Option<Text<'a>>,
    path: Option<Text<'a>>,
    url: Option<Text<'a>>,
    tool_name: Option<Text<'a>>,
    intention: Option<Text<'a>>,
}

impl Asked<'_> {
    pub fn doing(&self) -> Doing {
        let subjects = [
            (Verb::Run, &self.full_command_text),
            (Verb::Edit, &self.file_name),
            (Verb::Read, &self.path),
            (Verb::Fetch, &self.url),
            (Verb::Use, &self.tool_name),
            (Verb::Use, &self.intention),
        ];
        let first = subjects
            .into_iter()
            .find_map(|(verb, subject)| Some(Doing::new(verb, subject.as_ref()?)));
        first.unwrap_or_else(|| Doing::new(Verb::Use, ""))
    }
}

#[derive(Deserialize)]
pub struct Notification {
    pub kind: Notice,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Notice {
    pub r#type: String,
    pub shell_id: Option<String>,
    pub exit_code: Option<i64>,
    pub agent_id: Option<TaskId>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Subagent<'a> {
    pub tool_call_id: Option<String>,
    #[serde(borrow)]
    pub agent_description: Option<Text<'a>>,
    pub execution_mode: Option<String>,
    #[serde(default)]
    pub cancelled: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Scheduled<'a> {
    pub id: u64,
    pub interval_ms: Option<u64>,
    pub cron: Option<String>,
    #[serde(borrow)]
    pub prompt: Option<Text<'a>>,
    pub recurring: Option<bool>,
}

#[derive(Deserialize)]
pub struct Failure<'a> {
    #[serde(borrow)]
    pub message: Option<Text<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hook {
    #[serde(default)]
    pub hook_type: String,
    #[serde(default)]
    pub output: Value,
}
