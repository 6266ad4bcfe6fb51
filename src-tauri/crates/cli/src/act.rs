//! `stop`, `interrupt`, `reset` and `goto`.

use std::io::{self, Write};

use anyhow::{Context, bail};
use trueidle_engine::{Effort, Miss, Remote, Start, WayBack};
use trueidle_lifecycle::text::{counted, one_line};
use trueidle_lifecycle::wording::Listed;
use trueidle_lifecycle::{Finished, SessionKey};

use crate::look::Look;
use crate::names::Names;
use crate::{Exit, output};

pub async fn stop(task: &str) -> anyhow::Result<()> {
    const REFUSED: &str = "cannot stop that task";
    let (look, task) = Look::for_the_only(task, Names::of_tasks).context(REFUSED)?;
    let stopped = match look.remote_of(&task.session).await.context(REFUSED)? {
        Some(remote) => remote.stop_task(&task.task()).await,
        None => look.observer.plan_stop(&task.key).context(REFUSED)?.carry_out().await,
    };
    let name = one_line(&task.name, 80);
    stopped.with_context(|| format!("\"{name}\" did not stop"))?;
    output::line(&format!("Stopped \"{name}\"."));
    Ok(())
}

pub async fn stop_all(session: &str) -> anyhow::Result<()> {
    let (look, named) = Look::for_the_only(session, Names::of_sessions)?;
    let count = match look.remote_of(&named.session).await? {
        Some(remote) => remote.stop_tasks(&named.session).await?,
        None => look.observer.plan_stop_all(&named.key)?.carry_out().await?,
    };
    output::line(&format!("Stopped {}.", counted(count, "task", "tasks")));
    if let Some(left) = look.session(&named.session)?.left_by_stop_all() {
        output::line(&left);
    }
    Ok(())
}

pub async fn interrupt(session: &str) -> anyhow::Result<()> {
    const REFUSED: &str = "cannot interrupt that session";
    let (look, named) = Look::for_the_only(session, Names::of_sessions).context(REFUSED)?;
    let (place, interrupted) = match look.remote_of(&named.session).await.context(REFUSED)? {
        Some(remote) => (named.name, remote.interrupt_turn(&named.session).await),
        None => {
            let interrupt = look.observer.plan_interrupt(&named.key).context(REFUSED)?;
            (interrupt.project.clone(), interrupt.carry_out().await)
        }
    };
    interrupted.with_context(|| format!("the turn in {place} was not interrupted"))?;
    output::line(&format!("Interrupted the turn in {place}."));
    Ok(())
}

pub async fn go_to_terminal(session: &str) -> anyhow::Result<()> {
    let names = |look: &Look| Names::of_sessions(&look.snapshot).with_rests(&look.snapshot.ended);
    let (look, named) = Look::for_one(session, names)?;
    match look.snapshot.ended.iter().find(|rest| rest.key == named.session) {
        Some(rest) => go_to_ended(&look, rest).await,
        None => go_to(&look, &named.session, &named.name).await,
    }
}

pub async fn go_to_next() -> anyhow::Result<()> {
    let look = Look::around(Effort::Brief)?;
    let next = look.snapshot.next_to_visit();
    match next.ok_or_else(|| Exit::usage("no session needs you, and none is unseen"))? {
        Listed::Session(session) => go_to(&look, &session.key, &session.label).await,
        Listed::Ended(rest) => go_to_ended(&look, rest).await,
    }
}

async fn go_to_ended(look: &Look, rest: &Finished) -> anyhow::Result<()> {
    look.mark_seen(&rest.key).await?;
    report(&rest.label, &Miss::of_an_ended(rest.resume.clone()))
}

async fn go_to(look: &Look, key: &SessionKey, name: &str) -> anyhow::Result<()> {
    let miss = match look.observer.whereabouts(key) {
        Some((_, Some(ended))) => ended,
        Some((host, None)) => Remote::way_to(&host, look.remote_of(key).await.unwrap_or_default(), key).await,
        None => match look.observer.plan_route(key.as_str())?.follow_from(Start::Terminal) {
            Ok(()) => return Ok(()),
            Err(miss) => miss,
        },
    };
    // Otherwise a key that is bound to this would never get past it.
    if miss.has_ended || look.host_of(key).is_some() {
        look.mark_seen(key).await?;
    }
    report(name, &miss)
}

/// Only the command goes to standard output.
fn report(name: &str, miss: &Miss) -> anyhow::Result<()> {
    miss.command.iter().for_each(|command| output::line(command));
    let advice = miss.command.as_ref().map(|_| match miss.has_ended {
        true => " The command above opens the conversation again.",
        false => " The command above takes you there.",
    });
    bail!("the terminal of {name} is not in view. {}{}", miss.reason, advice.unwrap_or_default());
}

pub async fn reset(session: &str, yes: bool, resume: bool) -> anyhow::Result<()> {
    const REFUSED: &str = "cannot reset that session";
    let (mut look, named) = Look::for_the_only(session, Names::of_sessions).context(REFUSED)?;
    let (place, tasks, is_shared) = match look.session(&named.session)? {
        there if there.machine.is_some() => (named.name, there.tasks.len(), there.shared_host),
        _ => {
            let plan = look.observer.plan_reset(&named.key).context(REFUSED)?;
            (plan.project.clone(), plan.tasks, plan.spares_the_host())
        }
    };
    if !yes {
        let (what, tasks) =
            (if is_shared { "turn" } else { "agent" }, counted(tasks, "running task", "running tasks"));
        confirm(&format!("End the {what} in {place} and its {tasks}?"))?;
        // Its work may have changed while the question was open. Another machine looks for itself.
        if look.host_of(&named.session).is_none() {
            look = Look::here()?;
        }
    }
    let way_back = match look.remote_of(&named.session).await.context(REFUSED)? {
        Some(remote) => remote.reset(&named.session, resume).await,
        None => match look.observer.plan_reset(&named.key).context(REFUSED)? {
            plan if resume => plan.carry_out_with_a_way_back().await,
            plan => plan.carry_out().await.map(WayBack::from),
        },
    };
    let what = if is_shared { "work" } else { "session" };
    let way_back = way_back.with_context(|| format!("the {what} in {place} did not end"))?;
    let advice =
        format!("Ended the {what} in {place}. To pick it up again:\n\n  {}", way_back.resume.command);
    if resume {
        let resumed =
            way_back.take().await.inspect_err(|_| output::line(&advice)).context("it was not resumed")?;
        output::line(&format!("Ended the {what} in {place}, and {}.", resumed.in_words()));
    } else {
        output::line(&advice);
    }
    Ok(())
}

fn confirm(question: &str) -> anyhow::Result<()> {
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        writeln!(io::stderr())?;
        bail!(Exit::usage("nothing was reset, since there was no answer; pass --yes to skip the question"));
    }
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        bail!("nothing was reset");
    }
    Ok(())
}
