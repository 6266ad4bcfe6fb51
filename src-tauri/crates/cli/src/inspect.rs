//! `output` and `show`.

use std::io::{ErrorKind, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use trueidle_engine::{ActionError, Engine, Excerpt, Observer, Places, Remote, Update, now};
use trueidle_lifecycle::text::{ago, one_line, size, span};
use trueidle_lifecycle::{TaskRef, markdown};

use crate::look::Look;
use crate::names::{Named, Names};
use crate::output::{self, DIM};

const FIRST_BYTES: u64 = 16 << 10;
/// Output that grows by more than this between two looks is skipped, so following never falls behind.
const BYTES_PER_LOOK: u64 = 4 << 20;
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const BRIEF_LISTEN: Duration = Duration::from_secs(3);
const UNREADABLE: &str = "cannot read its records";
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
        let kept = output_of_a_failure(&look, task.task()).await;
        output::bytes(kept.context("that task has failed, and none of its output was kept")?.as_bytes());
        return Ok(());
    }
    match look.remote_of(&task.session).await? {
        Some(remote) => output_there(&remote, &task.task(), follow).await,
        None => output_here(&look.observer, &task, follow).await,
    }
}

/// Its own machine may still have the whole file. The history here has the end of it.
async fn output_of_a_failure(look: &Look, target: TaskRef) -> Option<String> {
    if look.session(&target.session).is_ok()
        && let Ok(Some(remote)) = look.remote_of(&target.session).await
        && let Ok(Some(output)) = remote.past_output(&target).await
    {
        return Some(output);
    }
    look.observer.plan_past_output(target)()
}

async fn output_there(remote: &Remote, target: &TaskRef, follow: bool) -> anyhow::Result<()> {
    let (began, mut offset, mut limit, mut told) = (Instant::now(), 0, FIRST_BYTES, None);
    loop {
        let printed = match remote.output(target, offset, limit).await {
            Ok(None) | Err(ActionError::Gone { .. }) if limit != FIRST_BYTES => return Ok(()),
            printed => {
                printed?.context("that task has no output file; `trueidle show` says what is known of it")?
            }
        };
        if printed.note != told {
            told = printed.note.inspect(|note| output::warn(note));
        }
        output::bytes(printed.text.as_bytes());
        let is_being_heard = told.is_some() && began.elapsed() < BRIEF_LISTEN;
        if printed.has_ended || !(follow || is_being_heard) {
            return Ok(());
        }
        (offset, limit) = (printed.size, BYTES_PER_LOOK);
        tokio::time::sleep(LOOK_INTERVAL).await;
    }
}

async fn output_here(observer: &Observer, named: &Named, follow: bool) -> anyhow::Result<()> {
    let (places, (session, task)) = (observer.places().clone(), observer.find_task(&named.key)?);
    let Some(file) = observer.output_of(session, task) else {
        if listen(places, named.task(), follow).await {
            return Ok(());
        }
        bail!(
            "that {} has no output file on this machine; `trueidle show` says what is known of it",
            task.facts.kind.name()
        );
    };
    let mut offset = 0;
    let mut print_new = |limit| match file.read(offset, limit) {
        Ok(excerpt) => {
            offset = excerpt.size;
            print(&excerpt);
            Ok(())
        }
        // A monitor's file appears with its first line.
        Err(error) if error.kind() == ErrorKind::NotFound && task.facts.output.is_none() => Ok(()),
        Err(error) => Err(error).context("cannot read its output"),
    };
    print_new(FIRST_BYTES)?;
    if !follow {
        return Ok(());
    }
    let (target, (sender, is_live)) = (named.task(), tokio::sync::watch::channel(true));
    let (_engine, run) = Engine::new(places, move |update| {
        if let Update::Snapshot(snapshot) = update {
            let session = snapshot.sessions.iter().find(|session| session.key == target.session);
            sender.send_replace(
                session.is_some_and(|session| session.tasks.iter().any(|task| task.id == target.task)),
            );
        }
    });
    tokio::spawn(run);
    loop {
        let was_live = *is_live.borrow();
        tokio::time::sleep(LOOK_INTERVAL).await;
        print_new(BYTES_PER_LOOK)?;
        if !was_live {
            return Ok(());
        }
    }
}

/// For output that can only be heard as it is printed. Returns whether the task has such.
async fn listen(places: Places, target: TaskRef, follow: bool) -> bool {
    let (engine, run) = Engine::new(places, |_| {});
    tokio::spawn(run);
    let (began, mut offset, mut told) = (Instant::now(), 0, None);
    while let Some((excerpt, note)) = engine.live_output(target.clone(), offset).await {
        if told.as_ref() != Some(&note) {
            output::warn(told.insert(note));
        }
        offset = excerpt.size;
        print(&excerpt);
        if !follow && began.elapsed() > BRIEF_LISTEN {
            break;
        }
        tokio::time::sleep(LOOK_INTERVAL).await;
    }
    told.is_some()
}

/// A pipe gets the bytes as they are, and a terminal only what is text.
fn print(excerpt: &Excerpt) {
    if std::io::stdout().is_terminal() {
        output::bytes(excerpt.text().as_bytes())
    } else {
        output::bytes(&excerpt.bytes)
    }
}

pub async fn show(word: &str, json: bool) -> anyhow::Result<()> {
    let (look, named) = Look::for_task(word)?;
    let (session, target) = (look.session(&named.session)?, named.task());
    let view = session.tasks.iter().find(|view| view.id == target.task).context("it has ended")?;
    let remote = look.remote_of(&named.session).await?;
    let read_details = async || match &remote {
        Some(remote) => remote.task_details(&target).await,
        None => look.observer.details(&named.key),
    };
    let (before, started) = (read_details().await?, Instant::now());
    tokio::time::sleep(if before.processes > 0 { CPU_SAMPLE } else { Duration::ZERO }).await;
    let details = read_details().await?;
    let cpu_percent =
        ((details.cpu_seconds - before.cpu_seconds).max(0.) / started.elapsed().as_secs_f64() * 100.).round();
    let errand = match &remote {
        Some(remote) => remote.errand(&target).await?,
        None => look.observer.plan_errand(&target)?.map(|read| read()).transpose().context(UNREADABLE)?,
    };
    if json {
        output::json(
            &serde_json::json!({"task": view, "details": details, "cpu_percent": cpu_percent, "errand": errand}),
        );
        return Ok(());
    }
    let ports = details.ports.iter().map(u16::to_string).collect::<Vec<_>>().join(", ");
    let printed = details
        .printed_at
        .map(|at| format!(", last written {} ago", span(now().since(at))))
        .unwrap_or_default();
    let (errand, firing) = (errand.unwrap_or_default(), view.last_firing.as_ref());
    let facts = [
        ("Task", Some(format!("{} ({}, {})", view.name(), view.kind.name(), view.timing(now())))),
        ("Command", view.command.clone()),
        ("Schedule", view.schedule.clone()),
        ("Prompt", errand.prompt.or(view.prompt.clone())),
        ("Last fired", firing.map(|firing| ago(now().since(firing.at)))),
        (
            "Last tool",
            view.doing
                .as_ref()
                .map(|it| markdown::join(&it.phrase(session.cwd.as_deref())))
                .or(view.last_tool.clone()),
        ),
        (
            "Latest text",
            errand.latest_text.or(firing.and_then(|it| it.reply.clone())).map(|it| markdown::plain(&it)),
        ),
        ("Woke the model", (view.wakes > 0).then(|| format!("{} times", view.wakes))),
        ("Runaway", view.runaway.clone()),
        ("Output", details.output_bytes.map(|bytes| format!("{}{printed}", size(bytes)))),
        (
            "Processes",
            (details.processes > 0).then(|| {
                format!("{}, using {cpu_percent}% CPU and {}", details.processes, size(details.memory_bytes))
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
    let recap = match look.remote_of(&key).await? {
        Some(remote) => remote.recap(&key).await?,
        None => look.observer.plan_recap(&key)?.map(|read| read()).transpose().context(UNREADABLE)?,
    };
    let recap = recap.context("that session has no records on this machine")?;
    if json {
        output::json(&serde_json::json!({"type": "recap", "version": 1, "key": key, "recap": recap}));
        return Ok(());
    }
    output::line(&recap.in_words());
    recap.files.iter().for_each(|file| output::line(&format!("  {}", one_line(file, usize::MAX))));
    Ok(())
}

fn print_facts(facts: impl IntoIterator<Item = (&'static str, Option<String>)>) {
    for (label, value) in facts {
        value.into_iter().for_each(|value| {
            output::line(&format!("{DIM}{label:<15}{DIM:#} {}", one_line(&value, usize::MAX)))
        });
    }
}
