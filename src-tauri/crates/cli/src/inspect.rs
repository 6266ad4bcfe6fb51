//! `output` and `show`.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::Context;
use trueidle_engine::{
    ActionError, Client, Engine, Printed, Recap, Request, Role, SubagentDetails, TaskDetails, now,
};
use trueidle_lifecycle::TaskRef;
use trueidle_view::markdown;
use trueidle_view::text::{ago, one_line, size, span};
use trueidle_view::wording::phrase;

use crate::look::Look;
use crate::names::{Named, Names};
use crate::output::{self, DIM};

const FIRST_BYTES: u64 = 16 << 10;
/// Output that grows by more than this between two looks is skipped, so following never falls
/// behind.
const BYTES_PER_LOOK: u64 = 4 << 20;
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const BRIEF_LISTEN: Duration = Duration::from_secs(3);
const CPU_SAMPLE: Duration = Duration::from_millis(300);

pub async fn output(word: &str, follow: bool) -> anyhow::Result<()> {
    let (look, task) = Look::for_one(word, |look| {
        let running = Names::of_tasks(&look.snapshot);
        if running.all.iter().any(|task| task.id == word) {
            return running;
        }
        running.with_failures(look.observer.failed_tasks(), &look.snapshot)
    })?;
    if task.is_past {
        let kept: Option<String> = look
            .into_client()
            .fetch(Request::PastOutput(task.task()))
            .await?;
        output::bytes(
            kept.context("that task has failed, and none of its output was kept")?
                .as_bytes(),
        );
        return Ok(());
    }
    let session = look.session(&task.session)?;
    let view = session
        .tasks
        .iter()
        .find(|view| view.id == task.task().task)
        .context("it has ended")?;
    let no_output = format!(
        "that {} has no output file on its machine; `trueidle show` says what is known of it",
        view.kind.name()
    );
    // Only a running engine learns of a task's end, or hears output that is in no file.
    let client = if session.machine.is_none() && (follow || !view.has_output) {
        let places = look.observer.places().clone();
        let (engine, run) =
            Engine::start(trueidle_agents::all(), places, Role::ThisMachine, |_| {});
        tokio::spawn(run);
        engine
    } else {
        look.into_client()
    };
    let first: Option<Printed> = client
        .fetch(Request::Output {
            task: task.task(),
            offset: 0,
            limit: FIRST_BYTES,
        })
        .await?;
    print_from(first.context(no_output)?, &client, task.task(), follow).await
}

async fn print_from(
    mut printed: Printed,
    client: &Engine,
    task: TaskRef,
    follow: bool,
) -> anyhow::Result<()> {
    let began = Instant::now();
    let mut last_note = None;
    loop {
        if printed.note != last_note {
            last_note = printed.note.inspect(|note| output::warn(note));
        }
        // A pipe gets the bytes as they are, and a terminal only what is text.
        match printed.bytes {
            Some(bytes) if !std::io::stdout().is_terminal() => output::bytes(&bytes),
            _ => output::bytes(printed.text.as_bytes()),
        }
        let is_being_heard = last_note.is_some() && began.elapsed() < BRIEF_LISTEN;
        if printed.has_ended || !(follow || is_being_heard) {
            return Ok(());
        }
        tokio::time::sleep(LOOK_INTERVAL).await;
        let request = Request::Output {
            task: task.clone(),
            offset: printed.size,
            limit: BYTES_PER_LOOK,
        };
        printed = match client.fetch(request).await {
            Ok(Some(next)) => next,
            Ok(None) | Err(ActionError::Gone { .. }) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
    }
}

pub async fn show(word: &str, json: bool) -> anyhow::Result<()> {
    let (look, named) = Look::for_task(word)?;
    let session = look.session(&named.session)?.clone();
    let target = named.task();
    let view = session
        .tasks
        .iter()
        .find(|view| view.id == target.task)
        .context("it has ended")?;
    let client = look.into_client();
    let read_details = async || {
        client
            .fetch::<TaskDetails>(Request::Details(target.clone()))
            .await
    };
    let before = read_details().await?;
    let started = Instant::now();
    tokio::time::sleep(if before.processes > 0 {
        CPU_SAMPLE
    } else {
        Duration::ZERO
    })
    .await;
    let details = read_details().await?;
    let cpu_percent = ((details.cpu_seconds - before.cpu_seconds).max(0.)
        / started.elapsed().as_secs_f64()
        * 100.)
        .round();
    let subagent: Option<SubagentDetails> = client
        .fetch(Request::SubagentDetails(target.clone()))
        .await?;
    if json {
        output::json(
            &serde_json::json!({"task": view, "details": details, "cpu_percent": cpu_percent, "errand": subagent}),
        );
        return Ok(());
    }
    let ports = details
        .ports
        .iter()
        .map(u16::to_string)
        .collect::<Vec<_>>()
        .join(", ");
    let printed = details
        .printed_at
        .map(|at| format!(", last written {} ago", span(now().since(at))))
        .unwrap_or_default();
    let subagent = subagent.unwrap_or_default();
    let firing = view.last_firing.as_ref();
    let facts = [
        (
            "Task",
            Some(format!(
                "{} ({}, {})",
                view.name(),
                view.kind.name(),
                view.timing(now())
            )),
        ),
        ("Command", view.command.clone()),
        ("Schedule", view.schedule.clone()),
        ("Used", view.usage.in_full()),
        ("Prompt", subagent.prompt.or(view.prompt.clone())),
        (
            "Last fired",
            firing.map(|firing| ago(now().since(firing.at))),
        ),
        (
            "Last tool",
            view.doing
                .as_ref()
                .map(|doing| markdown::join(&phrase(doing, session.cwd.as_deref())))
                .or(view.last_tool.clone()),
        ),
        (
            "Latest text",
            subagent
                .latest_text
                .or(firing.and_then(|firing| firing.reply.clone()))
                .map(|reply| markdown::plain(&reply)),
        ),
        (
            "Woke the model",
            (view.wakes > 0).then(|| format!("{} times", view.wakes)),
        ),
        ("Runaway", view.runaway.clone()),
        (
            "Output",
            details
                .output_bytes
                .map(|bytes| format!("{}{printed}", size(bytes))),
        ),
        (
            "Processes",
            (details.processes > 0).then(|| {
                format!(
                    "{}, using {cpu_percent}% CPU and {}",
                    details.processes,
                    size(details.memory_bytes)
                )
            }),
        ),
        ("Listens on", Some(ports).filter(|ports| !ports.is_empty())),
        ("No Stop", view.why_not_stoppable.clone()),
    ];
    print_facts(facts);
    Ok(())
}

pub async fn recap(word: &str, json: bool) -> anyhow::Result<()> {
    let (look, Named { session: key, .. }) = Look::for_session(word)?;
    let recap: Option<Recap> = look
        .into_client()
        .fetch(Request::Recap(key.clone()))
        .await?;
    let recap = recap.context("that session has no records on this machine")?;
    if json {
        output::json(
            &serde_json::json!({"type": "recap", "version": 1, "key": key, "recap": recap}),
        );
        return Ok(());
    }
    output::line(&recap.in_words());
    for file in &recap.files {
        output::line(&format!("  {}", one_line(file, usize::MAX)));
    }
    Ok(())
}

fn print_facts(facts: impl IntoIterator<Item = (&'static str, Option<String>)>) {
    for (label, value) in facts {
        if let Some(value) = value {
            output::line(&format!(
                "{DIM}{label:<15}{DIM:#} {}",
                one_line(&value, usize::MAX)
            ))
        }
    }
}
