//! What each event does to a session.

use super::stream::Report;
use super::{Call, Phase, Session, Work};
use crate::{Activity, Event, Identity, Observation, Outcome, Probe, Reach, SessionId, Source, Time};

impl Session {
    pub(crate) fn apply(&mut self, Observation { at, source, event }: Observation, seen: Time) {
        let Some(event) = self.unless_outranked(event, source, at) else { return };
        match event {
            // These only add to what is known. They return early, so that no wait starts again.
            Event::Identified(identity) => return self.identify(identity, source),
            Event::ConversationNamed { id, cwd } => return self.name_conversation(id, cwd),
            Event::Titled(title) => return self.title = Some(title),
            Event::CheckoutFound(checkout) => return self.checkout = checkout,
            Event::Attended => return self.waiting.attend(at),
            Event::CallDescribed { id, task, doing } => return self.describe_call(id, task, doing, at),
            Event::TaskPrinted { task, tail } => {
                return self.roster.entry(&task, at).last_output = Some(tail);
            }
            Event::PortsFound { task, ports } => return self.roster.entry(&task, at).ports = ports,
            Event::WakeCounted(task) => return self.roster.count_wake(&task, at),
            Event::Nested => return self.is_nested = true,
            Event::CaughtUp => return self.catch_up_silently(seen),
            Event::StreamOpened { writer, controllable } => return self.stream.open(writer, controllable),
            Event::ControlLost => return self.stream.lose_control(),
            Event::StreamLost => return self.lose_stream(),
            Event::HelperStarted(helper) => return self.helper = Some(helper),
            Event::HelperExited(helper) => return self.helper = self.helper.filter(|it| *it != helper),
            Event::HelperAbsent(absence) => return self.absence = Some(absence),
            Event::TaskDescribed(facts) => return self.roster.entry(&facts.id, at).learn(facts),
            Event::TaskDisowned(task) => return self.roster.forget(&task),
            Event::LeftoverFound { facts, process } => return self.roster.add_leftover(facts, process, at),
            Event::RunawayChanged { task, reason } => return self.roster.entry(&task, at).runaway = reason,
            Event::ProtectionChanged { task, reason } => {
                return self.roster.entry(&task, at).protection = reason;
            }
            Event::ScheduleDue { task, due } => return self.roster.entry(&task, at).set_due(due),
            Event::LeaderProbed { task, found: found @ (Probe::Found(_) | Probe::Unclear(_)) } => {
                return self.roster.probed(&task, found, at);
            }

            // The agent.
            Event::ActivityChanged(activity) => self.change_activity(activity, source, at),
            Event::ActivityLost => self.lose_activity(),
            Event::ExitBegan => self.begin_exit(source),
            Event::Exited => self.exit(source),
            Event::Abandoned(names) => self.abandon(names),

            // Turns.
            Event::TurnStarted(cause) => self.begin_turn(&cause, at),
            Event::ModelSpoke { text, closing } => self.take_output(text, closing, at),
            Event::TurnEnded(outcome) => self.end_turn(&outcome, at, outcome == Outcome::Completed),
            Event::CallOpened { id, summary, asks } => {
                self.open_call(Call { id, summary, asks, at, is_watched: source == Source::Observer });
            }
            Event::QuestionAsked { id, about } => self.ask(id, about, at),
            Event::CallClosed { id } => self.close_call(&id),

            // Wakes.
            Event::WakeQueued { task, passive } => self.queue_wake(task, passive, at),
            Event::WakeExpected { task, by, is_sure } => self.wakes.expect(task, by, is_sure),
            Event::WakeTaken => self.wakes.take(),
            Event::WakeDelivered { task } => self.deliver_wake(&task, at, seen),
            Event::WakeDropped { task } => self.drop_wake(task.as_ref(), at),
            Event::WakeCancelled => self.cancel_wake(),
            Event::WakeWithdrawn => self.withdraw_wake(),

            // Tasks.
            Event::TaskStarted(facts) => self.change_tasks(|it| it.roster.start(facts, at)),
            Event::TaskFound(facts) => self.change_tasks(|it| it.roster.start_undated(facts, at)),
            Event::UnrecordedFound { facts, process } => {
                self.change_tasks(|it| it.roster.add_unrecorded(facts, process, at));
            }
            Event::TasksListed(all) => {
                let can_probe = matches!(self.identity.reach, Reach::Local(_));
                self.change_tasks(|it| it.roster.replace(all, at, source, can_probe));
            }
            Event::TaskResumed(task) => self.change_tasks(|it| it.roster.resume(&task, at)),
            Event::TaskProgressed { task, last_tool, tool_calls } => {
                self.roster.entry(&task, at).progress(last_tool, tool_calls);
            }
            Event::TaskEnded { task, how } => self.change_tasks(|it| it.end_task(&task, how, at, source)),
            Event::LeaderProbed { task, found: Probe::Absent } => {
                self.change_tasks(|it| it.roster.probed(&task, Probe::Absent, at));
            }
            Event::ProcessExited(process) => self.change_tasks(|it| it.roster.process_exited(process, at)),

            // Schedules.
            Event::SchedulesListed(all) => self.change_tasks(|it| it.roster.replace_schedules(all, at)),
            Event::DurableSchedulesListed(all) => self.list_durable_schedules(all, at),
            Event::ScheduleFired { task, prompt, wakeup } => {
                self.change_tasks(|it| it.fire_schedule(task.as_ref(), prompt.as_deref(), wakeup, at));
            }
            Event::WakeupsCancelled => self.change_tasks(|it| it.roster.cancel_wakeups(at)),

            // What the person does.
            Event::StopRequested(task) => self.request_stop(task.as_ref(), source, at),
            Event::StopFinished { task, survivors, error } => {
                self.change_tasks(|it| it.roster.finish_stop(&task, survivors, error, at));
            }
            Event::InterruptFailed => self.interrupted_at = None,
            Event::ResetRequested => self.was_reset = true,
            Event::ResetFailed => self.was_reset = false,
            Event::IgnoreChanged { task, ignored } => self.change_tasks(|it| it.mark(&task, ignored, at)),
            Event::RuleChanged { task, applies } => {
                self.change_tasks(|it| it.roster.entry(&task, at).under_rule = applies);
            }
        }
        self.regain_track(source);
        self.quiet_since = self.quiet_since.max(seen);
        self.question_announced &= self.is_asking();
        self.waiting.question_reminded &= self.is_asking();
    }

    fn identify(&mut self, identity: Identity, source: Source) {
        self.identity = identity;
        // An agent that writes about itself again was not exiting after all.
        if self.phase == Phase::Exiting && source == Source::Record {
            self.phase = Phase::Running;
        }
    }

    fn name_conversation(&mut self, id: SessionId, cwd: Option<String>) {
        (self.id, self.cwd) = (id, cwd.or(self.cwd.take()));
    }

    fn lose_activity(&mut self) {
        self.activity.take_if(|_| self.stream.report.is_none());
        self.is_unregistered = true;
    }

    fn change_activity(&mut self, activity: Activity, source: Source, at: Time) {
        self.is_unregistered = false;
        if self.activity() != Some(activity) {
            self.activity = Some((activity, at));
        }
        // The agent's word comes ahead of the rows of a quick turn.
        if activity == Activity::Busy {
            self.work.get_or_insert(Work::since(at));
        }
        if source == Source::Stream && self.idle_report_is_proof() {
            self.stream.report = Some(Report::ProvesIdle);
        } else if source == Source::Stream || self.stream.report.is_some() {
            self.stream.report = Some(Report::Current);
        }
    }
}
