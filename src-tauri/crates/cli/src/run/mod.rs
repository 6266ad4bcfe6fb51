//! `run`: a one-shot run that ends at true idle, and resumes an agent that left work unfinished.
//!
//! Its own thread never reads or writes a pipe. It waits on the `inbox`, which knows of signals and
//! the timeout, and leaves its output with the `printer`.

mod attempt;
mod inbox;
mod late_wake;
mod outlet;
mod printer;
mod prompt;
mod unfinished;

use std::time::Duration;

use anyhow::Context;
use attempt::{Attempt, Ending, Launch};
use inbox::{Inbox, Interruption};
use printer::Printer;
use trueidle_agents::claude_sdk::arguments::OneShot;

use crate::exit;
use crate::exit::Exit;

pub fn run(command: &[String], timeout: Option<Duration>, resumes: u32) -> anyhow::Result<u8> {
    let (program, arguments) = command
        .split_first()
        .context(Exit::usage("name the agent's command after --"))?;
    let one_shot = OneShot::of_program(program, arguments).map_err(Exit::usage)?;
    let mut inbox = Inbox::open(timeout)?;
    let mut printer = Printer::new(&one_shot);
    let code = make_attempts(
        (program, arguments),
        &one_shot,
        resumes,
        &mut inbox,
        &mut printer,
    )
    .unwrap_or_else(|error| {
        printer.warn(&format!("{error:#}"));
        exit::code_of(&error)
    });
    Ok(printer.finish(code, &mut inbox))
}

fn make_attempts(
    (program, as_given): (&str, &[String]),
    one_shot: &OneShot,
    most_resumes: u32,
    inbox: &mut Inbox,
    printer: &mut Printer,
) -> anyhow::Result<u8> {
    let mut prompt = one_shot
        .needs_a_prompt()
        .then(|| prompt::read(one_shot.prompt.clone(), inbox))
        .transpose()?;
    let mut session = None;
    let mut resumes = 0;
    loop {
        let arguments = if prompt.is_some() {
            one_shot.hosted(session.as_ref())
        } else {
            as_given.to_vec()
        };
        let launch = Launch {
            program,
            arguments,
            prompt: prompt.as_deref(),
            may_resume: resumes < most_resumes,
        };
        let (ending, unfinished) = Attempt::start(launch, inbox, printer)?.see_through(inbox)?;
        let names = unfinished.list();
        match ending {
            Ending::Interrupted(cause) => {
                match cause {
                    Interruption::Timeout if unfinished.is_empty() => printer.warn("timed out"),
                    Interruption::Timeout => {
                        printer.warn(&format!("timed out, and stopped what was left: {names}"))
                    }
                    Interruption::Signal(_) => {}
                }
                return Ok(cause.exit_code());
            }
            Ending::OverBudget => {
                printer.warn("the run has passed its budget");
                return Ok(exit::UNFINISHED);
            }
            Ending::Over(code) if unfinished.is_empty() => return Ok(code as u8),
            Ending::Over(_) => {
                printer.warn(&format!("the run ended with work unfinished: {names}"));
                return Ok(exit::UNFINISHED);
            }
            Ending::Resume(id) => {
                resumes += 1;
                printer.warn(&format!(
                    "resuming the session ({resumes} of {most_resumes}), since work is unfinished: {names}"
                ));
                session = Some(id);
                prompt = Some(unfinished.continuation());
            }
        }
    }
}
