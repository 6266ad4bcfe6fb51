//! `interrupt`, `reset` and `goto`.

use anyhow::{Context, bail};
use trueidle_engine::{Client, Effort, FocusError, Request, ResumeOffer, Resumed, Start};
use trueidle_lifecycle::SessionKey;
use trueidle_view::text::counted;
use trueidle_view::wording::Listed;

use crate::confirm::confirm;
use crate::exit::Exit;
use crate::look::Look;
use crate::names::{Named, Names};
use crate::output;

/// The session's project, or for another machine's session its label, which names the machine too.
fn place_of(look: &Look, named: &Named) -> anyhow::Result<String> {
    let session = look.session(&named.session)?;
    Ok(if session.machine.is_some() {
        named.name.clone()
    } else {
        session.project()
    })
}

pub async fn interrupt(session: &str) -> anyhow::Result<()> {
    let (look, named) =
        Look::for_the_only(session, Names::of_sessions).context("cannot interrupt that session")?;
    let place = place_of(&look, &named)?;
    let interrupted = look
        .into_client()
        .send(Request::Interrupt(named.session))
        .await;
    interrupted.with_context(|| format!("the turn in {place} was not interrupted"))?;
    output::line(&format!("Interrupted the turn in {place}."));
    Ok(())
}

pub async fn go_to_terminal(session: &str) -> anyhow::Result<()> {
    let names = |look: &Look| Names::of_sessions(&look.snapshot).with_rests(&look.snapshot.ended);
    let (look, named) = Look::for_one(session, names)?;
    go_to(look, named.session, &named.name).await
}

pub async fn go_to_next() -> anyhow::Result<()> {
    let look = Look::around(Effort::Brief)?;
    let next = look.snapshot.next_to_visit();
    let (session, label) =
        match next.ok_or_else(|| Exit::usage("no session needs you, and none is new"))? {
            Listed::Session(session) => (session.key.clone(), session.label.clone()),
            Listed::Ended(rest) => (rest.key.clone(), rest.label.clone()),
        };
    go_to(look, session, &label).await
}

/// Only a command that leads there goes to standard output.
async fn go_to(look: Look, session: SessionKey, name: &str) -> anyhow::Result<()> {
    let request = Request::GoToTerminal {
        session,
        start: Start::Terminal,
    };
    let Some(error): Option<FocusError> = look.into_client().fetch(request).await? else {
        return Ok(());
    };
    let mut advice = "";
    if let Some(command) = &error.command {
        output::line(command);
        advice = if error.has_ended {
            " The command above opens the conversation again."
        } else {
            " The command above takes you there."
        };
    }
    bail!(
        "the terminal of {name} is not in view. {}{advice}",
        error.reason
    );
}

pub async fn reset(session: &str, yes: bool, resume: bool) -> anyhow::Result<()> {
    const REFUSED: &str = "cannot reset that session";
    let (look, named) = Look::for_the_only(session, Names::of_sessions).context(REFUSED)?;
    let place = place_of(&look, &named)?;
    let session = look.session(&named.session)?.clone();
    let mut client = look.into_client();
    if let Some(warning) = session.reset_ends_a_connection() {
        output::note(warning);
    }
    if !yes {
        client
            .send(Request::CheckReset(session.key.clone()))
            .await
            .context(REFUSED)?;
        let what = if session.shared_host { "turn" } else { "agent" };
        let ending = session.tasks.iter().filter(|task| !task.leftover).count();
        confirm(
            &format!(
                "End the {what} in {place} and its {}?",
                counted(ending, "running task", "running tasks")
            ),
            "nothing was reset",
        )?;
        // The session's work may have changed while the question was open. Another machine looks
        // for itself.
        if session.machine.is_none() {
            client = Look::here()?.into_client();
        }
    }
    let what = if session.shared_host {
        "work"
    } else {
        "session"
    };
    let offer: ResumeOffer = client
        .fetch(Request::Reset {
            session: session.key,
            offers_resume: resume,
        })
        .await
        .with_context(|| format!("the {what} in {place} did not end"))?;
    let advice = format!(
        "Ended the {what} in {place}. To pick it up again:\n\n  {}",
        offer.resume.command
    );
    if resume {
        let resumed = client.fetch(Request::Resume(offer.resume.session)).await;
        let resumed: Resumed = resumed
            .inspect_err(|_| output::line(&advice))
            .context("it was not resumed")?;
        output::line(&format!(
            "Ended the {what} in {place}, and {}.",
            resumed.in_words()
        ));
    } else {
        output::line(&advice);
    }
    Ok(())
}
