//! `output` and `show`.

use std::io::{ErrorKind, IsTerminal};
use std::time::{Duration, Instant};

use anyhow::{Context, bail};
use trueidle_engine::{ActionError, Engine, Excerpt, Observer, Places, Update, now};
use trueidle_lifecycle::text::{ago, one_line, size, span};
use trueidle_lifecycle::{TaskRef, markdown};

use crate::output::{self, DIM};

const FIRST_BYTES: u64 = 16 << 10;
/// Output that grows by more than this between two looks is skipped, so following never falls behind.
const BYTES_PER_LOOK: u64 = 4 << 20;
const LOOK_INTERVAL: Duration = Duration::from_millis(100);
const BRIEF_LISTEN: Duration = Duration::from_secs(3);
const CPU_SAMPLE: Duration = Duration::from_millis(300);

pub fn output(id: &str, follow: bool) -> anyhow::Result<()> {
    let places = Places::from_environment()?;
    let observer = Observer::of_this_system(places.clone());
    let (session, task) = match observer.find_task(id) {
        Err(ActionError::Unknown { .. }) => {
            let kept = observer.plan_past_output(observer.find_past_task(id)?)();
            output::bytes(kept.context("that task has failed, and none of its output was kept")?.as_bytes());
            return Ok(());
        }
        found => found?,
    };
    let Some(file) = observer.output_of(session, task) else {
        let target = TaskRef { session: session.key().clone(), task: task.facts.id.clone() };
        if crate::block_on(listen(places, target, follow))? {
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
    let (id, (sender, is_live)) = (task.facts.id.clone(), tokio::sync::watch::channel(true));
    let (_engine, run) = Engine::new(places, move |update| {
        if let Update::Snapshot(snapshot) = update {
            sender.send_replace(
                snapshot.sessions.iter().flat_map(|session| &session.tasks).any(|task| task.id == id),
            );
        }
    });
    crate::block_on(async {
        tokio::spawn(run);
        loop {
            let was_live = *is_live.borrow();
            tokio::time::sleep(LOOK_INTERVAL).await;
            print_new(BYTES_PER_LOOK)?;
            if !was_live {
                return Ok(());
            }
        }
    })?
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

pub fn show(id: &str, json: bool) -> anyhow::Result<()> {
    let observer = Observer::of_this_system(Places::from_environment()?);
    let (session, task) = observer.find_task(id)?;
    let view =
        session.view().tasks.into_iter().find(|view| view.id == task.facts.id).context("it has ended")?;
    let (before, started) = (observer.details(id)?, Instant::now());
    std::thread::sleep(if before.processes > 0 { CPU_SAMPLE } else { Duration::ZERO });
    let details = observer.details(id)?;
    let cpu_percent =
        ((details.cpu_seconds - before.cpu_seconds).max(0.) / started.elapsed().as_secs_f64() * 100.).round();
    let errand = observer.plan_errand(&view.target(&session.view()))?.map(|read| read()).transpose();
    let errand = errand.context("cannot read its records")?;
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
                .map(|it| markdown::join(&it.phrase(session.cwd())))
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

pub fn recap(id: &str, json: bool) -> anyhow::Result<()> {
    let observer = Observer::of_this_system(Places::from_environment()?);
    let key = observer.find_session(id)?.key();
    let read = observer.plan_recap(key)?.context("that session has no records on this machine")?;
    let recap = read().context("cannot read its records")?;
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
