//! The other machine's end of a link. It tells of its own sessions only, and ends with its input.

use std::io::{self, BufRead, Read};
use std::sync::{Arc, Mutex};

use anyhow::Context;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::io::{AsyncWriteExt, Stdout};
use tokio::sync::{Notify, mpsc};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};
use trueidle_lifecycle::{Reach, Session};
use trueidle_view::{Alert, EndedTask, EndedTaskView, SessionView, Snapshot, UsageView};

use super::fitting::{first_page, fit};
use super::protocol::{
    BEAT_INTERVAL, DatedDetails, MachineReport, Message, NumberedRequest, RemoteError, SURE_AFTER,
    SessionReport, VERSION,
};
use crate::observe::Role;
use crate::request::{Client, Request, Response};
use crate::threads::lock;
use crate::{ActionError, Engine, Observer, Places, now};

/// At six bytes of JSON for each, it still fits in a line.
const MOST_OUTPUT_BYTES: u64 = 512 << 10;
const LONGEST_REQUEST: u64 = 64 << 10;
/// More can only pile up for a link that is dead. A new link catches up.
const MOST_WAITING: usize = 100;

/// A report that has not been sent. While the link is slow, later sessions replace earlier ones and
/// alerts add up.
#[derive(Default)]
struct Outbox {
    news: Mutex<Option<MachineReport>>,
    arrival: Notify,
}

pub async fn serve(places: Places) -> io::Result<()> {
    let mut output = tokio::io::stdout();
    // A login script may have left a line unfinished.
    output.write_all(b"\n").await?;
    send(&mut output, &Message::Hello { protocol: VERSION }).await?;
    let outbox = Arc::new(Outbox::default());
    let mut latest = MachineReport::default();
    let for_the_engine = outbox.clone();
    let publish = move |observer: &mut Observer, snapshot, alerts| {
        for_the_engine.add(observer, snapshot, alerts, &mut latest);
    };
    let (engine, task) = Engine::publishing(trueidle_agents::all(), places, Role::Serving, publish);
    let mut answers = JoinSet::new();
    let mut running = tokio::spawn(task);
    let ended = tokio::select! {
        ended = converse(&mut output, &outbox, &engine, &mut answers) => ended,
        _ = &mut running => Err(io::Error::other("the engine has stopped")),
    };
    // A Stop that has begun must not be left between its two signals.
    while answers.join_next().await.is_some() {}
    ended.or_else(|error| {
        if error.kind() == io::ErrorKind::BrokenPipe {
            Ok(())
        } else {
            Err(error)
        }
    })
}

async fn converse(
    output: &mut Stdout,
    outbox: &Outbox,
    engine: &Engine,
    answers: &mut JoinSet<Message>,
) -> io::Result<()> {
    let mut requests = requests();
    let mut next_beat = None;
    loop {
        let message = tokio::select! {
            biased;
            Some(Ok(answer)) = answers.join_next() => answer,
            request = requests.recv(), if next_beat.is_some() => {
                let Some(request) = request else { return Ok(()) };
                answers.spawn(answer(engine.clone(), request));
                continue;
            }
            () = outbox.arrival.notified() => {
                let Some(news) = lock(&outbox.news).take() else { continue };
                if news.alerts.len().max(news.rests.len()) > MOST_WAITING {
                    return Err(io::Error::other("the link is too slow"));
                }
                let at = now();
                next_beat.get_or_insert(Instant::now() + SURE_AFTER + std::time::Duration::from_millis(50));
                for news in fit(MachineReport { at, ..news })? {
                    send(output, &Message::News(news)).await?;
                }
                continue;
            }
            () = sleep_until(next_beat.unwrap_or_else(Instant::now)), if next_beat.is_some() => {
                next_beat = Some(Instant::now() + BEAT_INTERVAL);
                Message::Beat { at: now() }
            }
        };
        send(output, &message).await?;
    }
}

async fn send(output: &mut Stdout, message: &Message) -> io::Result<()> {
    output.write_all(message.encode()?.as_bytes()).await?;
    output.flush().await
}

/// On a thread that nobody joins, since a read of standard input cannot be cancelled.
fn requests() -> mpsc::Receiver<NumberedRequest> {
    let (sender, requests) = mpsc::channel(16);
    std::thread::spawn(move || {
        let mut input = io::stdin().lock();
        let mut line = Vec::new();
        while let Ok(1..) = (&mut input)
            .take(LONGEST_REQUEST)
            .read_until(b'\n', &mut line)
        {
            if let Ok(request) = serde_json::from_slice(&std::mem::take(&mut line)) {
                _ = sender.blocking_send(request);
            }
        }
    });
    requests
}

async fn answer(engine: Engine, NumberedRequest { id, order }: NumberedRequest) -> Message {
    let outcome = carry_out(&engine, order)
        .await
        .map_err(|error| RemoteError {
            is_gone: matches!(error, ActionError::Gone { .. }),
            message: error.to_string(),
        });
    Message::Answer { id, outcome }
}

async fn carry_out(engine: &Engine, request: Value) -> Result<Value, ActionError> {
    let mut request = Request::deserialize(request)
        .ok()
        .context("The TrueIdle there does not know that request. Update the older of the two.")?;
    if let Request::Output { limit, .. } = &mut request {
        *limit = MOST_OUTPUT_BYTES.min(*limit);
    }
    // Other releases expect no count of what was marked.
    let tells_no_count = matches!(request, Request::MarkSeen(_));
    Ok(match engine.send(request).await? {
        Response::Done | Response::Focus(_) | Response::Usage(_) | Response::StopReport(_) => {
            Value::Null
        }
        Response::TokenChart(chart) => json!(chart),
        Response::Count(_) if tells_no_count => Value::Null,
        Response::Count(count) => json!(count),
        Response::TaskName(name) => json!(name),
        Response::ResumeOffer(offer) => json!(offer),
        Response::Resumed(resumed) => json!(resumed),
        Response::Text(text) => json!(text),
        Response::Details(details) => {
            json!(DatedDetails {
                output_note: details.output_note.clone(),
                details,
                at: now()
            })
        }
        Response::Printed(printed) => json!(printed),
        Response::Recap(recap) => json!(recap),
        Response::Explanation(explanation) => json!(explanation),
        Response::SubagentDetails(details) => json!(details),
        Response::Rests(rests) => json!(first_page(rests)),
    })
}

impl Outbox {
    fn add(
        &self,
        observer: &mut Observer,
        snapshot: Option<Arc<Snapshot>>,
        alerts: Vec<Alert>,
        latest: &mut MachineReport,
    ) {
        let rests = observer.history.take_unsent();
        match snapshot {
            Some(snapshot) => *latest = describe(observer, Arc::unwrap_or_clone(snapshot)),
            None if alerts.is_empty() && rests.is_empty() => return,
            None => {}
        }
        let mut waiting = lock(&self.news);
        let mut earlier = waiting.take().unwrap_or_default();
        earlier.alerts.extend(alerts);
        earlier.rests.extend(rests);
        earlier.alerts.truncate(MOST_WAITING + 1);
        earlier.rests.truncate(MOST_WAITING + 1);
        *waiting = Some(MachineReport {
            alerts: earlier.alerts,
            rests: earlier.rests,
            ..latest.clone()
        });
        self.arrival.notify_one();
    }
}

fn describe(observer: &Observer, snapshot: Snapshot) -> MachineReport {
    let Snapshot {
        sessions,
        problems,
        left_unfinished,
        ended_failed,
        ..
    } = snapshot;
    let report = |view: SessionView| {
        Some(report(
            observer,
            observer.sessions.session(&view.key).ok()?,
            view,
        ))
    };
    let sessions = sessions.into_iter().filter_map(report).collect();
    MachineReport {
        sessions,
        problems,
        left_unfinished,
        ended_failed,
        ..MachineReport::default()
    }
}

fn report(observer: &Observer, session: &Session, view: SessionView) -> SessionReport {
    let ended = |ended_task: &EndedTaskView| EndedTask {
        id: ended_task.id.clone(),
        description: ended_task.name.clone(),
        outcome: ended_task.how,
        kind: ended_task.kind,
        started_at: ended_task.started_at,
        ended_at: ended_task.ended_at,
        output: None,
        usage: UsageView::default(),
    };
    let identity = session.identity();
    SessionReport {
        started_at: identity.started_at,
        typed_at: session.typed_at(),
        attended_at: session.attended_at(),
        is_nested: session.is_nested(),
        is_headless: identity.headless,
        is_proved: matches!(identity.reach, Reach::Local(_)),
        has_helper: view.has_helper,
        resume: observer
            .sessions
            .resume_command(view.agent, &view.key, &view.id, session.cwd()),
        setbacks: view.setbacks.iter().map(ended).collect(),
        view,
    }
}
