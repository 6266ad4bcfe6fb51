//! The session registry: one small file per live CLI process, rewritten in place.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::IgnoredAny;
use trueidle_lifecycle::{Activity, SessionId, Time};

use crate::json::{Text, epoch_time, kept};
use crate::{BadLine, Unknowns};

/// The fields that we read, and those that we know to have no bearing on a session's work.
const KNOWN_FIELDS: &str = "pid procStart pidDomain sessionId cwd name nameSource startedAt sessionSince entrypoint \
    status waitingFor statusUpdatedAt jobId parkedJobId spare version peerProtocol peerFeatures kind \
    messagingSocketPath nameSince asksForConvertedSkills updatedAt tmux promptedAt cronRuns unwatched agent";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Registration {
    pub pid: u32,
    /// The process's start time in the system's own unit.
    pub process_start: Option<u64>,
    /// The second in which it started, which is all that macOS's entries give.
    pub process_started_at: Option<Time>,
    /// The machine and pid namespace in which `pid` means something.
    pub pid_domain: Option<String>,
    pub session: SessionId,
    pub cwd: String,
    pub title: Option<String>,
    pub started_at: Time,
    /// When the process took up its present conversation.
    pub session_since: Time,
    pub headless: bool,
    pub activity: Option<(Activity, Time)>,
    /// When the person last gave it a prompt. Old versions do not say.
    pub prompted_at: Option<Time>,
    /// The daemon job that this process runs.
    pub job: Option<String>,
    /// The daemon job that this process has handed its work to.
    pub parked_job: Option<String>,
    pub spare: bool,
    pub version: Option<String>,
    pub unknowns: Unknowns,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct File<'a> {
    pid: u32,
    proc_start: Option<String>,
    pid_domain: Option<String>,
    session_id: String,
    cwd: String,
    #[serde(borrow)]
    name: Option<Text<'a>>,
    name_source: Option<String>,
    started_at: f64,
    session_since: Option<f64>,
    entrypoint: Option<String>,
    status: Option<String>,
    waiting_for: Option<String>,
    status_updated_at: Option<f64>,
    prompted_at: Option<f64>,
    job_id: Option<String>,
    parked_job_id: Option<String>,
    #[serde(default)]
    spare: bool,
    version: Option<String>,
}

impl Registration {
    /// Since when it has run no turn, if it runs none.
    pub fn rests_since(&self) -> Option<Time> {
        let (activity, since) = self.activity?;
        matches!(activity, Activity::Idle | Activity::Background).then_some(since)
    }

    /// An entry that gives no status may have been written at any time.
    pub fn was_written_before(&self, time: Time) -> bool {
        self.activity.is_none_or(|(_, at)| at < time)
    }

    /// Since when a turn, a subagent or a workflow has run without a break. A `/clear` is no break.
    pub fn busy_since(&self) -> Option<Time> {
        let (activity, since) = self.activity?;
        (activity == Activity::Busy).then_some(since)
    }
}

/// Parses a time such as `Wed Oct 21 18:05:48 2026`, in UTC.
fn time_as_ps_gives_it(text: &str) -> Option<Time> {
    let time = jiff::civil::DateTime::strptime("%a %b %e %H:%M:%S %Y", text.trim()).ok()?;
    Some(Time::from_millis(
        jiff::tz::Offset::UTC
            .to_timestamp(time)
            .ok()?
            .as_millisecond(),
    ))
}

pub fn decode(bytes: &[u8]) -> Result<Registration, BadLine> {
    let file: File = serde_json::from_slice(bytes)?;
    let mut unknowns = Unknowns::default();
    for field in serde_json::from_slice::<BTreeMap<String, IgnoredAny>>(bytes)?.keys() {
        if KNOWN_FIELDS.split(' ').all(|known| known != field) {
            unknowns.count("registry field", field);
        }
    }
    let activity =
        file.status
            .as_deref()
            .map(|status| match (status, file.waiting_for.as_deref()) {
                ("busy", _) => Activity::Busy,
                ("shell", _) => Activity::Background,
                ("idle", _) => Activity::Idle,
                ("waiting", Some("dialog open")) => Activity::InDialog,
                ("waiting", _) => Activity::Asking,
                _ => {
                    unknowns.count("status", status);
                    Activity::Unknown
                }
            });
    let status_at = epoch_time(file.status_updated_at.unwrap_or(file.started_at));
    Ok(Registration {
        pid: file.pid,
        process_started_at: file.proc_start.as_deref().and_then(time_as_ps_gives_it),
        process_start: file.proc_start.and_then(|start| start.parse().ok()),
        pid_domain: file.pid_domain,
        session: file.session_id.into(),
        cwd: file.cwd,
        // A derived name only repeats the folder's.
        title: kept(&file.name).filter(|_| file.name_source.as_deref() != Some("derived")),
        started_at: epoch_time(file.started_at),
        session_since: epoch_time(file.session_since.unwrap_or(file.started_at)),
        headless: file
            .entrypoint
            .is_some_and(|entrypoint| entrypoint.starts_with("sdk")),
        activity: activity.map(|activity| (activity, status_at)),
        prompted_at: file.prompted_at.map(epoch_time),
        job: file.job_id,
        parked_job: file.parked_job_id,
        spare: file.spare,
        version: file.version,
        unknowns,
    })
}
