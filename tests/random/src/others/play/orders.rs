//! Gives a prompt, and has the model carry out an order, one call at a time.

use std::collections::BTreeSet;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::{Value, json};
use trueidle_harness::model::{LAST_ANSWER, call, refuses};
use trueidle_harness::other_agents::{Agent, detached, submit, wrapped};
use trueidle_harness::{eventually, until};

use super::World;
use crate::job::{Command, Run};
use crate::others::rows::SUFFIX_OF_A_TWIN;
use crate::others::script::brief_of;
use crate::others::step::{Call, Ending, Order};
use crate::others::truth::{Job, Kind, OpenTurn, Task};
use crate::referee;
use crate::step::kind_of;
use crate::tally::count;

/// The longest that the agents allow, so that nothing ends by the clock.
const TIMEOUT_SECONDS: u32 = 600;

impl World {
    pub(super) fn prompt(&mut self, session: usize, order: &Order) {
        self.prompts += 1;
        let prompt = format!("Order {}.", self.prompts);
        let it = &mut self.truth.sessions[session];
        it.is_saved = true;
        it.script.take_over(&prompt);
        submit(&it.pane, &prompt);
        it.script.await_request();
        count("turns", &format!("typed in {:?}", it.agent));
        for call in &order.calls {
            count("calls", &kind_of(call));
            self.make_call(session, *call);
        }
        count("orders", &kind_of(&order.ending));
        let it = &mut self.truth.sessions[session];
        match order.ending {
            Ending::Reply => {
                it.script.end_turn(None);
                self.settle_with_alert(session);
            }
            Ending::Fail => {
                let refused_at = referee::now();
                it.script.end_turn(Some(refuses("No credit")));
                self.await_record_of_failure(session, refused_at);
                self.owed = Some(("failed", session));
            }
            Ending::Think => it.turn = Some(OpenTurn::Thinking),
            Ending::Question => {
                it.script.call(vec![it.agent.question()]);
                until("the question", || it.pane.screen().contains(LAST_ANSWER));
                it.turn = Some(OpenTurn::Asking);
                self.owed = Some(("needs_input", session));
            }
            Ending::Foreground(command) => {
                let task = self.truth.tasks.len();
                it.turn = Some(OpenTurn::Foreground { task });
                let call = foreground(it.agent, command);
                self.launch(session, Kind::Foreground, command, vec![call]);
            }
        }
    }

    fn next_description(&self) -> String {
        format!("Task {}", self.truth.tasks.len())
    }

    /// Returns once the agent has asked for the next reply.
    fn make_call(&mut self, session: usize, order: Call) {
        let agent = self.truth.sessions[session].agent;
        let task = self.truth.tasks.len();
        let description = self.next_description();
        match order {
            Call::Shell(command) => {
                let mut shell = agent.shell(&description, &command.text());
                if agent == Agent::Copilot {
                    shell["input"]["shellId"] = format!("sh_{task}").into();
                }
                self.launch(session, Kind::Shell, command, vec![shell]);
                let result = self.truth.sessions[session].script.await_request();
                self.truth.tasks[task].id = id_in(
                    &result,
                    if agent == Agent::Copilot {
                        "sh_"
                    } else {
                        "bg_"
                    },
                );
            }
            Call::Twins(command) => {
                let twins = ["", SUFFIX_OF_A_TWIN]
                    .map(|suffix| agent.shell(&format!("{description}{suffix}"), &command.text()));
                self.launch(session, Kind::Shell, command, twins.into());
            }
            Call::Detached(command) => {
                let shell = detached(&description, &command.text());
                self.launch(session, Kind::Detached, command, vec![shell]);
            }
            Call::Monitor(command) => {
                let input = json!({"description": description, "command": command.text(), "idle_timeout_ms": TIMEOUT_SECONDS * 1000});
                self.launch(
                    session,
                    Kind::Monitor,
                    command,
                    vec![wrapped("monitor", input)],
                );
            }
            Call::Subagent => {
                self.add_task(session, Kind::Subagent, description.clone(), None);
                let script = &self.truth.sessions[session].script;
                script.call(vec![agent.subagent(&description, &brief_of(task))]);
                until("the subagent", || script.serves_subagent(task));
            }
            Call::DurableCron => {
                let far_hour = (TimeZone::system().to_datetime(Timestamp::now()).hour() + 12) % 24;
                let input = json!({"cron": format!("0 {far_hour} * * *"), "prompt": description, "durable": true});
                self.add_task(session, Kind::Schedule, description, None);
                self.truth.sessions[session]
                    .script
                    .call(vec![wrapped("cron_create", input)]);
            }
            Call::TaskStop { task } => {
                let id = &self.truth.tasks[task].id;
                let it = &self.truth.sessions[session];
                it.script.call(vec![match agent {
                    Agent::Copilot => call("stop_bash", json!({"shellId": id})),
                    _ => wrapped("task_stop", json!({"task_id": id})),
                }]);
                self.await_end_by_the_agent(task);
                if agent == Agent::Qwen {
                    self.note_news(session);
                }
            }
        }
        self.truth.sessions[session].script.await_request();
    }

    /// Gives the calls as one reply, and adopts the run that each of them starts.
    fn launch(&mut self, session: usize, kind: Kind, command: Command, calls: Vec<Value>) {
        let earlier = Run::all();
        let wanted = calls.len();
        let description = self.next_description();
        self.truth.sessions[session].script.call(calls);
        let runs: BTreeSet<Run> = eventually(&format!("{command:?} to start"), || {
            Some(&Run::all() - &earlier).filter(|runs| runs.len() == wanted)
        });
        for run in runs {
            count("commands", &kind_of(&command.shape));
            println!(
                "       task {} is {} of session {session}",
                self.truth.tasks.len(),
                run.token
            );
            let (body, daemon) = run.marked_processes(command.shape);
            let job = Job {
                command,
                run,
                has_a_twin: wanted > 1,
                body,
                daemon,
            };
            self.add_task(session, kind, description.clone(), Some(job));
        }
    }

    fn add_task(&mut self, session: usize, kind: Kind, description: String, job: Option<Job>) {
        self.truth.tasks.push(Task {
            session,
            kind,
            description,
            id: None,
            is_running: true,
            job,
        });
    }
}

fn foreground(agent: Agent, command: Command) -> Value {
    let mut call = agent.foreground(&command.text());
    if agent == Agent::Copilot {
        call["input"]["initial_wait"] = TIMEOUT_SECONDS.into();
    } else {
        call["input"]["timeout"] = (TIMEOUT_SECONDS * 1000).into();
    }
    call
}

/// The first word of a tool's result that begins like an id.
fn id_in(result: &str, prefix: &str) -> Option<String> {
    let (_, rest) = result.split_once(prefix)?;
    let rest: String = rest
        .chars()
        .take_while(char::is_ascii_alphanumeric)
        .collect();
    Some(format!("{prefix}{rest}"))
}
