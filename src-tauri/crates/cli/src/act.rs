//! `stop`, `interrupt`, `reset` and `goto`.

use std::io::{self, Write};

use anyhow::{Context, bail};
use trueidle_engine::{Observer, Places, Route, WayBack, now};
use trueidle_lifecycle::SessionState;
use trueidle_lifecycle::text::one_line;
use trueidle_lifecycle::wording::Listed;

use crate::{Exit, block_on, output};

pub fn stop(task: &str) -> anyhow::Result<()> {
    let observer = Observer::of_this_system(Places::from_environment()?);
    let stop = observer.plan_stop(task).context("cannot stop that task")?;
    let name = one_line(&stop.name, 80);
    block_on(stop.carry_out())?.with_context(|| format!("\"{name}\" did not stop"))?;
    output::line(&format!("Stopped \"{name}\"."));
    Ok(())
}

pub fn stop_all(session: &str) -> anyhow::Result<()> {
    let plan = Observer::of_this_system(Places::from_environment()?).plan_stop_all(session)?;
    let count = block_on(plan.carry_out())??;
    output::line(&format!("Stopped {count} {}.", if count == 1 { "task" } else { "tasks" }));
    Ok(())
}

pub fn interrupt(session: &str) -> anyhow::Result<()> {
    let observer = Observer::of_this_system(Places::from_environment()?);
    let interrupt = observer.plan_interrupt(session).context("cannot interrupt that session")?;
    let project = interrupt.project.clone();
    block_on(interrupt.carry_out())?.with_context(|| format!("the turn in {project} was not interrupted"))?;
    output::line(&format!("Interrupted the turn in {project}."));
    Ok(())
}

pub fn go_to_terminal(session: &str) -> anyhow::Result<()> {
    follow(&Observer::of_this_system(Places::from_environment()?).plan_route(session)?)
}

pub fn go_to_next() -> anyhow::Result<()> {
    let mut observer = Observer::of_this_system(Places::from_environment()?);
    observer.ask_agents();
    let snapshot = observer.snapshot(now());
    let next =
        snapshot.next_to_visit().ok_or_else(|| Exit::usage("no session needs you, and none is unseen"))?;
    let resume = match next {
        Listed::Session(session) if session.state != SessionState::Ended => {
            return follow(&observer.plan_route(session.key.as_str())?);
        }
        Listed::Session(session) => Some(observer.plan_route(session.key.as_str())?.resume.command),
        Listed::Ended(rest) => rest.resume.clone(),
    };
    // Otherwise a key that is bound to this would never get past it.
    observer.plan_sighting(Some(next.key().clone())).record()?;
    resume.iter().for_each(|command| output::line(command));
    bail!(
        "{} has ended, so it has no terminal; the command above opens the conversation again",
        next.label()
    );
}

fn follow(route: &Route) -> anyhow::Result<()> {
    if !route.follow() {
        output::line(&route.resume.command);
        bail!(
            "its terminal cannot be reached from here; the command above opens the conversation in a new one"
        );
    }
    Ok(())
}

pub fn reset(session: &str, yes: bool, resume: bool) -> anyhow::Result<()> {
    let plan = |session: &str| -> anyhow::Result<_> {
        Observer::of_this_system(Places::from_environment()?)
            .plan_reset(session)
            .context("cannot reset that session")
    };
    let mut reset = plan(session)?;
    if !yes {
        let tasks = if reset.tasks == 1 { "task" } else { "tasks" };
        let what = if reset.spares_the_host() { "turn" } else { "agent" };
        confirm(&format!("End the {what} in {} and its {} running {tasks}?", reset.project, reset.tasks))?;
        // Its work may have changed while the question was open.
        reset = plan(reset.key.as_str())?;
    }
    let (project, what) = (reset.project.clone(), if reset.spares_the_host() { "work" } else { "session" });
    let way_back = if resume {
        block_on(reset.carry_out_with_a_way_back())?
    } else {
        block_on(reset.carry_out())?.map(WayBack::from)
    };
    let way_back = way_back.with_context(|| format!("the {what} in {project} did not end"))?;
    let advice =
        format!("Ended the {what} in {project}. To pick it up again:\n\n  {}", way_back.resume.command);
    if resume {
        block_on(way_back.take())?.inspect_err(|_| output::line(&advice)).context("it was not resumed")?;
        output::line(&format!("Ended the {what} in {project}, and resumed it in its tmux pane."));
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
