//! `stop`.

use std::io::{self, IsTerminal};

use anyhow::{Context, bail};
use trueidle_engine::{Client, Request, StopReport};
use trueidle_view::text::{counted, one_line};
use trueidle_view::wording::Everything;

use crate::confirm::confirm;
use crate::exit::{self, Exit};
use crate::fit::{Cell, Table};
use crate::look::Look;
use crate::names::Names;
use crate::output::{self, BOLD, DIM, PLAIN};

pub async fn one(task: &str) -> anyhow::Result<()> {
    let (look, task) =
        Look::for_the_only(task, Names::of_tasks).context("cannot stop that task")?;
    let name = one_line(&task.name, 80);
    look.into_client()
        .send(Request::Stop(task.task()))
        .await
        .with_context(|| format!("\"{name}\" did not stop"))?;
    output::line(&format!("Stopped \"{name}\"."));
    Ok(())
}

pub async fn all_in(session: &str) -> anyhow::Result<()> {
    let (look, named) = Look::for_the_only(session, Names::of_sessions)?;
    let what_stays = look.session(&named.session)?.left_by_stop_all();
    let count = look
        .into_client()
        .fetch(Request::StopAll(named.session))
        .await?;
    output::line(&format!("Stopped {}.", counted(count, "task", "tasks")));
    if let Some(what_stays) = what_stays {
        output::line(&what_stays);
    }
    Ok(())
}

pub async fn everything(yes: bool) -> anyhow::Result<u8> {
    let mut look = Look::here()?.with_ports();
    let Some(everything) = look.snapshot.everything() else {
        output::line("No task is running on this machine.");
        return Ok(0);
    };
    print(&everything);
    let can_stop_any = everything.tasks.iter().any(|task| task.obstacle.is_none());
    if !yes && can_stop_any {
        if !io::stdin().is_terminal() {
            bail!(Exit::usage(
                "nothing was stopped, since there is no terminal to ask in; pass --yes to stop these"
            ));
        }
        output::note(everything.what_stays);
        confirm(&everything.question, "nothing was stopped")?;
        // The tasks' processes may have changed while the question was open.
        look = Look::here()?;
    }
    let shown = everything.tasks.into_iter().map(|task| task.target);
    let request = Request::StopEverything(shown.collect());
    let report: StopReport = look.into_client().fetch(request).await?;
    output::line(&format!(
        "Stopped {}.",
        counted(report.stopped, "task", "tasks")
    ));
    for failure in &report.failures {
        output::warn(&one_line(failure, 500));
    }
    Ok(if report.failures.is_empty() {
        0
    } else {
        exit::FAILED
    })
}

fn print(everything: &Everything) {
    let rows = everything.tasks.iter().map(|task| {
        let remark = if task.obstacle.is_some() {
            "cannot be stopped from here"
        } else {
            ""
        };
        vec![
            Cell::new(BOLD, &task.session),
            Cell::new(PLAIN, &task.name),
            Cell::new(DIM, remark),
        ]
    });
    for line in Table::new(rows).lines() {
        output::line(&line);
    }
}
