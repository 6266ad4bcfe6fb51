//! A project's durable crons, which all its sessions share in one file.

use std::path::{Path, PathBuf};

use serde::Deserialize;
use serde_json::value::RawValue;
use trueidle_lifecycle::{Schedule, ScheduleOwner, SessionId, TaskFacts, TaskId, TaskKind};

use crate::cron_file::CutOut;
use crate::json::{Text, epoch_time, kept, part};

pub fn folder(project: &str) -> PathBuf {
    Path::new(project).join(".claude")
}

pub const CRONS: &str = "scheduled_tasks.json";
/// This file names the process that runs the crons whose makers have gone.
pub const LOCK: &str = "scheduled_tasks.lock";

/// A process as these files name it.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
pub struct Holder {
    #[serde(alias = "createdByPid")]
    pub pid: Option<u32>,
    #[serde(rename = "procStart", alias = "createdByProcStart")]
    pub start: Option<String>,
    #[serde(rename = "sessionId", alias = "createdBySessionId")]
    pub conversation: Option<SessionId>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Cron {
    pub facts: TaskFacts,
    pub maker: Holder,
}

#[derive(Deserialize)]
struct File<'a> {
    #[serde(borrow)]
    tasks: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    id: TaskId,
    cron: String,
    #[serde(borrow)]
    prompt: Option<Text<'a>>,
    created_at: f64,
    #[serde(default)]
    recurring: bool,
}

fn entries(file: &str) -> serde_json::Result<Vec<&RawValue>> {
    serde_json::from_str::<File>(file.trim_start_matches('\u{feff}')).map(|file| file.tasks)
}

/// An entry that lacks what a cron needs is passed over.
pub fn decode(file: &str) -> serde_json::Result<Vec<Cron>> {
    let cron = |raw| {
        let Entry {
            id,
            cron,
            prompt,
            created_at,
            recurring,
        } = part(raw)?;
        let label = Some(cron.clone());
        let cron = Some(cron);
        let prompt = kept(&prompt);
        let facts = TaskFacts {
            description: prompt.clone(),
            started_at: Some(epoch_time(created_at)),
            schedule: Some(Schedule {
                label,
                cron,
                prompt,
                recurring,
                owner: ScheduleOwner::Project,
                ..Schedule::default()
            }),
            ..TaskFacts::new(id, TaskKind::Schedule)
        };
        Some(Cron {
            facts,
            maker: part(raw).unwrap_or_default(),
        })
    };
    Ok(entries(file)?.into_iter().filter_map(cron).collect())
}

pub fn cut_out(project: &str, cron: &TaskId) -> CutOut {
    CutOut {
        file: folder(project).join(CRONS),
        entries,
        cron: cron.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cron_file::without;

    fn file(ids: &[&str]) -> String {
        let entry = |id| {
            format!(
                r#"{{"id": "{id}", "cron": "0 3 * * *", "createdAt": 1e12, "prompt": "\ud83d ]}},"}}"#
            )
        };
        let entries: Vec<_> = ids
            .iter()
            .map(|id| format!("\r\n    {}", entry(id)))
            .collect();
        let list = if ids.is_empty() {
            String::new()
        } else {
            entries.join(",") + "\r\n  "
        };
        format!("\u{feff}{{\r\n  \"later\": 1.50,\r\n  \"tasks\": [{list}]\r\n}}\r\n")
    }

    #[test]
    fn only_that_crons_bytes_go() {
        let cut = |ids: &[&str], id: &str| without(&file(ids), entries, &id.into()).unwrap();
        assert_eq!(cut(&["a", "b", "c"], "a"), Some(file(&["b", "c"])));
        assert_eq!(cut(&["a", "b", "c"], "b"), Some(file(&["a", "c"])));
        assert_eq!(cut(&["a", "b", "c"], "c"), Some(file(&["a", "b"])));
        assert_eq!(cut(&["a"], "a"), Some(file(&[])));
        assert_eq!(cut(&["a"], "b"), None);
        assert!(without("{\"tasks\": [", entries, &"a".into()).is_err());
    }

    #[test]
    fn a_broken_entry_hides_no_other() {
        let crons = decode(&file(&["a"]).replace("[\r", "[{\"id\": 7}, null,\r")).unwrap();
        assert_eq!(
            crons
                .iter()
                .map(|cron| cron.facts.id.as_str())
                .collect::<Vec<_>>(),
            ["a"]
        );
    }
}
