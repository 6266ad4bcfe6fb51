//! Gives a prompt, and learns what the agent has made of the model's replies.

use std::collections::BTreeSet;
use std::time::Duration;

use trueidle_harness::waiting::{PATIENCE, within};
use trueidle_harness::{eventually, model, until};

use super::World;
use super::orders::{CRON, Draft, Launch, REMINDER, WAKE_UP};
use crate::check::fault;
use crate::job::{Run, Shape};
use crate::script::Line;
use crate::step::{Agent, Call, Ending, Order};
use crate::tally::count;
use crate::truth::{Job, OpenTurn, Role, Schedule};

/// Codex kills a command whose turn is interrupted in its first tenth of a second, and gives no
/// sign when that has passed.
const INFANCY: Duration = Duration::from_secs(2);

impl World {
    pub(super) fn prompt(&mut self, session: usize, order: &Order) {
        let prompt = self.unique("Carry out order ");
        let earlier_runs = Run::all();
        let reminders = self.reminders_heard();
        let (draft, reply) = self.write_order(session, &prompt, order);
        let terminal = self.truth.sessions[session].terminals.last().unwrap();
        terminal.submit(&prompt, || self.script.times_heard(&prompt) > 0);
        count(
            "turns",
            if draft.agent == Agent::Claude {
                "typed in Claude Code"
            } else {
                "typed in Codex"
            },
        );
        until("the agent to follow the order", || {
            draft
                .lines
                .iter()
                .all(|line| self.script.was_asked_for(*line))
        });

        let it = &mut self.truth.sessions[session];
        it.is_saved = true;
        if draft.agent != Agent::Claude {
            it.conversation = eventually("the thread's file", || self.records.thread_told(&prompt));
        }
        if let Some(call) = &draft.listing {
            it.schedules = schedules_in(&self.script.result_of(call).unwrap());
            if let Some(schedule) = it
                .schedules
                .iter()
                .find(|schedule| it.deleted.contains(&schedule.prompt))
            {
                fault(format!(
                    "{} was stopped, and the agent has it",
                    schedule.prompt
                ));
            }
        }
        self.adopt_jobs(&draft, earlier_runs);
        for subagent in &draft.brief_subagents {
            self.note_end_of_subagent(*subagent);
        }
        for call in order.replies.iter().flatten() {
            if let Call::TaskStop { job } = *call {
                self.await_end_of_body(job);
            }
        }
        match order.ending {
            Ending::Reply => {}
            Ending::Think => self.truth.sessions[session].turn = Some(OpenTurn::Thinking(reply)),
            // The foreground command was the last to be launched.
            Ending::Foreground(_) => {
                self.truth.sessions[session].turn = Some(OpenTurn::Foreground {
                    job: self.truth.jobs.len() - 1,
                    reply,
                });
            }
            Ending::Question => {
                let it = &mut self.truth.sessions[session];
                let pane = &it.terminals.last().unwrap().pane;
                until("the question", || {
                    pane.screen().contains(model::LAST_ANSWER)
                });
                it.turn = Some(OpenTurn::Asking(reply));
                self.owed.push(("needs_input", session));
            }
            Ending::Escaped(_) => return self.escape_from_command(session, reply),
            Ending::Reminder => {
                let has_fired = || (self.reminders_heard() > reminders).then_some(());
                within(Duration::from_secs(60) + PATIENCE, has_fired)
                    .expect("the cron should fire");
            }
        }
        self.settle_with_alert(session);
    }

    fn escape_from_command(&mut self, session: usize, reply: Line) {
        std::thread::sleep(INFANCY);
        self.truth.sessions[session]
            .terminals
            .last()
            .unwrap()
            .pane
            .press("Escape");
        until("the interrupt", || {
            self.records.mention(r#""type":"turn_aborted""#)
        });
        self.script.cancel(reply);
        self.truth.jobs.last_mut().unwrap().role = Role::Shell;
    }

    /// The tools' results name a reminder too.
    fn reminders_heard(&self) -> usize {
        self.script
            .count_heard(|_, cue| cue.contains(REMINDER) && !cue.contains("tool_result"))
    }

    /// Pairs each launch with its run. For Claude Code the run's output names a task, and so does
    /// the call's result.
    fn adopt_jobs(&mut self, draft: &Draft, mut taken: BTreeSet<Run>) {
        for launch in &draft.launches {
            let id_of_run = |run: &Run| match launch.role {
                _ if draft.agent != Agent::Claude => run.codex_call(),
                Role::Foreground => run.claude_task(),
                _ => run.claude_task().filter(|id| {
                    self.script
                        .result_of(&launch.call)
                        .is_some_and(|result| result.contains(id))
                }),
            };
            let (id, run) = eventually(&format!("{:?} to start", launch.command), || {
                let mut new = Run::all()
                    .into_iter()
                    .filter(|run| run.is_of(launch.command) && !taken.contains(run));
                new.find_map(|run| Some((id_of_run(&run)?, run)))
            });
            taken.insert(run.clone());
            let &Launch {
                command,
                role,
                subagent,
                ..
            } = launch;
            let session = draft.session;
            let (mut body, mut daemon) =
                run.processes(command.shape, self.truth.sessions[session].host.pid);
            // What dies with its sandbox is no daemon.
            if self.truth.is_sandboxed(session) {
                body.append(&mut daemon);
            }
            let index = self.truth.jobs.len();
            println!(
                "       job {index} is {} of session {session}, with the id {id}",
                run.token
            );
            self.truth.jobs.push(Job {
                session,
                subagent,
                role,
                command,
                run,
                id,
                is_task: true,
                body,
                daemon,
            });
            if command.shape == Shape::Brief {
                self.note_end_of_task(index);
            }
        }
    }
}

/// `CronList` gives a line for each, with its id first.
fn schedules_in(listing: &str) -> Vec<Schedule> {
    let schedule = |line: &str| {
        let prompt = line
            .split_whitespace()
            .find(|word| word.starts_with(CRON) || word.starts_with(WAKE_UP))?;
        Some(Schedule {
            id: line.split_whitespace().next()?.to_owned(),
            prompt: prompt.to_owned(),
        })
    };
    let mut schedules: Vec<_> = listing.lines().filter_map(schedule).collect();
    schedules.sort_by(|one, other| one.prompt.cmp(&other.prompt));
    schedules
}
