//! The lines of `events.jsonl`, as far as they are read.

use serde::Deserialize;
use serde_json::value::RawValue;
use trueidle_lifecycle::{Doing, SessionId, TaskId, Time, Verb};

use crate::json::{Text, part};

/// The types that say nothing of a turn or a task.
const PASSED_OVER: [&str; 12] = [
    "assistant.",
    "hook.",
    "human_response.",
    "model.",
    "permission.",
    "session.",
    "skill.",
    "subagent.",
    "system.",
    "tool.",
    "external_tool.",
    "user_input.",
];

pub fn is_known(kind: &str) -> bool {
    PASSED_OVER.iter().any(|family| kind.starts_with(family))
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
