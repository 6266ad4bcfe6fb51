//! Tells from a rollout that a call waits for the person's approval, which no record says. Such a
//! call starts no command, and Codex holds its output back past the time at which it would yield.

use std::time::Duration;

use serde_json::Value;
use trueidle_lifecycle::{CallEvent, Doing, Event, Process, Time, Verb};

use super::doing::number_named;

const SCRIPT_YIELDS_AFTER: Duration = Duration::from_secs(30);
const COMMAND_YIELDS_AFTER: Duration = Duration::from_secs(10);
const OVERDUE_AFTER: Duration = Duration::from_secs(5);
/// How long a command may take to start. One that wants out of the sandbox is likelier to wait.
const ESCALATED_STARTS_WITHIN: Duration = Duration::from_secs(2);
const STARTS_WITHIN: Duration = Duration::from_secs(10);
const LOOK_FOR_AN_ANSWER: Duration = Duration::from_secs(2);

/// Who decides on a turn's requests.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Reviewer {
    #[default]
    Nobody,
    /// A model, which may pass a request on to the person.
    Automatic,
    Person,
}

impl Reviewer {
    pub fn of(policy: &Value, reviewer: &Value) -> Self {
        if policy == "never" || policy.is_null() {
            Self::Nobody
        } else if reviewer == "user" || reviewer.is_null() {
            Self::Person
        } else {
            Self::Automatic
        }
    }
}

/// What a call says that bears on its approval.
#[derive(Clone, Copy, Debug)]
pub struct Terms {
    yields_after: Duration,
    is_escalated: bool,
}

impl Terms {
    /// `None` for a tool that may take any time.
    pub fn of(tool: &str, input: &str) -> Option<Self> {
        let stated = |text| number_named("yield_time_ms", text).map(Duration::from_millis);
        let yields_after = match tool {
            "exec" => {
                let pragma = input
                    .lines()
                    .next()
                    .filter(|line| line.contains("// @exec:"));
                pragma.and_then(stated).unwrap_or(SCRIPT_YIELDS_AFTER)
            }
            "exec_command" => stated(input)
                .unwrap_or(COMMAND_YIELDS_AFTER)
                .min(SCRIPT_YIELDS_AFTER),
            "wait" => stated(input).unwrap_or(COMMAND_YIELDS_AFTER),
            "apply_patch" => Duration::ZERO,
            _ => return None,
        };
        Some(Self {
            yields_after,
            is_escalated: input.contains("require_escalated"),
        })
    }
}

/// One thread's latest call that may need approval. Codex asks about one at a time.
#[derive(Debug, Default)]
pub struct Approvals {
    pub reviewer: Reviewer,
    call: Option<OpenCall>,
}

#[derive(Debug)]
struct OpenCall {
    id: String,
    doing: Doing,
    terms: Terms,
    /// When it was made, or last seen to start a command.
    moved_at: Time,
    has_started_a_command: bool,
    looked_at: Time,
    /// The thread's youngest command at that look.
    youngest: Option<Process>,
    has_asked: bool,
}

impl OpenCall {
    fn question_id(&self) -> String {
        format!("approval-{}", self.id)
    }

    /// From when its silence means that it waits.
    fn is_suspect_at(&self) -> Time {
        let overdue = self.terms.yields_after + OVERDUE_AFTER;
        let wait = match self.doing.verb {
            _ if self.has_started_a_command => overdue,
            Verb::Run if self.terms.is_escalated => ESCALATED_STARTS_WITHIN,
            Verb::Run | Verb::Edit => STARTS_WITHIN.min(overdue),
            _ => overdue,
        };
        self.moved_at + wait
    }

    /// Returns the command's start if it is new. A step of the clock moves every start, so that
    /// alone does not tell.
    fn start_of_new_command(
        &mut self,
        youngest: Option<(Process, Time)>,
        now: Time,
    ) -> Option<Time> {
        // After a step back, nothing tells how long the call has been open.
        if now + OVERDUE_AFTER < self.moved_at {
            self.has_started_a_command |= youngest.is_some() && !self.has_asked;
            self.moved_at = now - STARTS_WITHIN;
            // A command's age survives the step. An old one is a terminal, or else is overdue.
            if let Some((_, started_at)) = youngest.filter(|_| self.doing.verb == Verb::Run) {
                self.moved_at = self.moved_at.min(started_at);
            }
        }
        let (process, started_at) = youngest?;
        (self.youngest.replace(process) != Some(process)).then_some(started_at)
    }

    fn withdraw_question(&mut self) -> Option<Event> {
        std::mem::take(&mut self.has_asked).then(|| {
            Event::Call(CallEvent::Closed {
                id: self.question_id(),
            })
        })
    }
}

impl Approvals {
    pub fn call_opened(&mut self, id: &str, doing: &Doing, terms: Option<Terms>, at: Time) {
        if let Some(terms) =
            terms.filter(|_| self.call.is_none() && self.reviewer != Reviewer::Nobody)
        {
            self.call = Some(OpenCall {
                id: id.to_owned(),
                doing: doing.clone(),
                terms,
                moved_at: at,
                has_started_a_command: false,
                looked_at: at,
                youngest: None,
                has_asked: false,
            });
        }
    }

    pub fn call_closed(&mut self, id: &str) -> Option<Event> {
        self.call.take_if(|call| call.id == id)?.withdraw_question()
    }

    pub fn command_started(&mut self, at: Time) -> Option<Event> {
        let call = self.call.as_mut().filter(|call| at > call.moved_at)?;
        call.moved_at = at;
        call.has_started_a_command = true;
        call.withdraw_question()
    }

    /// When the thread's processes should next be looked at. No record tells of an answer either.
    pub fn next_look(&self) -> Option<Time> {
        let call = self.call.as_ref()?;
        Some(
            call.is_suspect_at()
                .max(call.looked_at + LOOK_FOR_AN_ANSWER),
        )
    }

    pub fn is_look_due(&self, now: Time) -> bool {
        let was_set_back = |call: &OpenCall| now + OVERDUE_AFTER < call.looked_at;
        self.next_look().is_some_and(|due| due <= now)
            || self.call.as_ref().is_some_and(was_set_back)
    }

    /// The processes could not be listed.
    pub fn put_off(&mut self, now: Time) {
        if let Some(call) = &mut self.call {
            call.looked_at = now;
        }
    }

    /// `youngest` is the thread's youngest command, with its start. Returns each event with its time.
    pub fn look(&mut self, youngest: Option<(Process, Time)>, now: Time) -> Vec<(Event, Time)> {
        let new_start = self
            .call
            .as_mut()
            .and_then(|call| call.start_of_new_command(youngest, now));
        let answer = new_start.and_then(|at| self.command_started(at));
        let mut events = Vec::from_iter(answer.map(|event| (event, now)));
        let Some(call) = &mut self.call else {
            return events;
        };
        call.looked_at = now;
        if call.has_asked || now < call.is_suspect_at() {
            return events;
        }
        call.has_asked = true;
        let (id, about) = (call.question_id(), call.doing.clone());
        let is_sure = self.reviewer == Reviewer::Person
            && call.terms.is_escalated
            && !call.has_started_a_command;
        let question = if is_sure {
            CallEvent::QuestionAsked { id, about }
        } else {
            CallEvent::QuestionGuessed { id, about }
        };
        events.push((Event::Call(question), call.is_suspect_at()));
        events
    }

    /// The person's questions are known from elsewhere.
    pub fn stand_down(&mut self) -> Option<Event> {
        self.call.as_mut()?.withdraw_question()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const COMMAND: Process = Process { pid: 7, start: 1 };

    fn second(second: i64) -> Time {
        Time::from_millis((86_400 + second) * 1000)
    }

    fn after(script: &str, reviewer: Reviewer) -> Approvals {
        let mut approvals = Approvals {
            reviewer,
            call: None,
        };
        let doing = crate::codex::records::doing::doing_of("exec", script);
        approvals.call_opened("1", &doing, Terms::of("exec", script), second(0));
        approvals
    }

    fn kinds(events: Vec<(Event, Time)>) -> Vec<&'static str> {
        events.iter().map(|(event, _)| event.name().1).collect()
    }

    #[test]
    fn a_command_that_never_starts_may_wait_and_one_that_runs_does_so_only_once_it_is_overdue() {
        let script = r#"await tools.exec_command({cmd: "rm -rf build"})"#;
        let mut approvals = after(script, Reviewer::Person);
        assert_eq!(kinds(approvals.look(None, second(10))), ["QuestionGuessed"]);
        assert_eq!(
            kinds(approvals.look(Some((COMMAND, second(50))), second(51))),
            ["Closed"]
        );
        assert_eq!(approvals.next_look(), Some(second(85)));
        assert_eq!(after(script, Reviewer::Nobody).next_look(), None);
    }

    #[test]
    fn an_escalation_is_sure_to_wait_only_if_the_person_reviews_it() {
        let script =
            r#"await tools.exec_command({cmd: "make", sandbox_permissions: "require_escalated"})"#;
        let look = |reviewer| kinds(after(script, reviewer).look(None, second(2)));
        assert_eq!(look(Reviewer::Person), ["QuestionAsked"]);
        assert_eq!(look(Reviewer::Automatic), ["QuestionGuessed"]);
    }

    #[test]
    fn a_step_of_the_clock_neither_hides_nor_answers_a_request() {
        let script = r#"await tools.exec_command({cmd: "rm -rf build"})"#;
        let mut approvals = after(script, Reviewer::Person);
        assert!(approvals.is_look_due(second(-3600)));
        assert_eq!(
            kinds(approvals.look(None, second(-3600))),
            ["QuestionGuessed"]
        );

        let server = |step: i64| Some((COMMAND, second(step - 60)));
        let mut approvals = after(script, Reviewer::Person);
        assert_eq!(
            kinds(approvals.look(server(-3600), second(-3600))),
            ["QuestionGuessed"]
        );

        let mut approvals = after(script, Reviewer::Person);
        assert_eq!(
            kinds(approvals.look(server(0), second(10))),
            ["QuestionGuessed"]
        );
        assert!(approvals.look(server(600), second(612)).is_empty());
    }

    #[test]
    fn a_script_may_state_its_own_time() {
        let script = "// @exec: {\"yield_time_ms\": 45000}\nawait tools.slow({yield_time_ms: 1})";
        assert_eq!(
            after(script, Reviewer::Person).next_look(),
            Some(second(50))
        );
    }
}
