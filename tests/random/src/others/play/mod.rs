//! Takes a step, waits until the agents have nothing more to do about it, and has TrueIdle checked.

mod orders;
mod stops;
mod terminals;
mod work;

use jiff::Timestamp;
use serde_json::Value;
use trueidle_harness::other_agents::Agent;
use trueidle_harness::waiting::{PATIENCE, within};

use super::rows;
use super::step::{Action, Setup};
use super::truth::Truth;
use crate::check::rows::Viewer;
use crate::check::{fault, processes};
use crate::product::{self, text};
use crate::referee::{self, Owed, Referee};
use crate::step::{Step, kind_of};
use crate::tally::count;
use crate::{accident, clock, job};

pub struct World {
    pub truth: Truth,
    referee: Referee,
    /// What `status` said at the last quiet point, which is what the person clicks on.
    listed: Value,
    /// The alert that this step has earned, and its session.
    owed: Option<(&'static str, usize)>,
    prompts: usize,
}

impl World {
    pub fn new(setup: Setup) -> Self {
        job::install();
        clock::set(0);
        accident::prepare();
        let mut world = Self {
            truth: Truth::new(setup),
            referee: Referee::default(),
            listed: Value::Null,
            owed: None,
            prompts: 0,
        };
        for (agent, name) in [(Agent::Qwen, "qwen-code"), (Agent::OpenCode, "opencode")] {
            if world.truth.has_the_plugin(agent) {
                agent.prepare();
                product::must_succeed(&["hooks", "install", name]);
            }
        }
        if setup.watches_from_the_start {
            world.start_watch();
        }
        world
    }

    pub fn take(&mut self, step: &Step<Action>) {
        let began = referee::now();
        self.truth.accident = step.accident;
        if let Some(accident) = step.accident {
            accident.begin();
        }
        if step.is_frozen {
            self.referee.freeze();
        }
        self.act(&step.action);
        if step.is_frozen {
            self.referee.thaw();
        }
        count("steps", &kind_of(&step.action));
        self.check(began);
        if let Some(accident) = step.accident {
            accident.end();
        }
        let live = self.truth.running_sessions();
        let live: Vec<_> = live.map(|(_, session)| session.key.as_str()).collect();
        self.referee.check_history(&live);
        for session in &self.truth.sessions {
            for _ in 0..session.script.take_wakes() {
                count("turns", &format!("woken in {:?}", session.agent));
            }
        }
    }

    fn act(&mut self, action: &Action) {
        match *action {
            Action::Open { agent, ref order } => self.open(agent, None, order),
            Action::Resume { session, ref order } => self.resume(session, order),
            Action::OpenTwice { session } => self.open_twice(session),
            Action::Prompt { session, ref order } => self.prompt(session, order),
            Action::Escape { session } => self.escape(session),
            Action::Clear { session } => self.clear(session),
            Action::Quit { session } => self.quit(session),
            Action::EndTurn { session } => self.end_turn(session),
            Action::EndTask { task, code } => self.end_task(task, code),
            Action::Tick { task } => self.tick(task),
            Action::EndLeftover { task } => self.end_leftover(task),
            Action::Stop { task } => self.stop(task),
            Action::FailToStop { task } => self.fail_to_stop(task),
            Action::StopDuringAWake { ended, stopped } => self.stop_during_a_wake(ended, stopped),
            Action::StopLeftover { task } => self.stop_leftover(task),
            Action::Interrupt { session } => self.interrupt(session),
            Action::StopAll { session } => self.stop_all(session),
            Action::Reset { session } => self.reset(session),
            Action::Kill { session } => self.kill(session),
            Action::Bystand { task } => self.bystand(task),
            Action::SetClock { seconds } => {
                clock::set(seconds);
                self.truth.clock_is_off = true;
                self.check(referee::now());
                clock::set(0);
                self.truth.clock_is_off = false;
            }
            Action::StartWatch => self.start_watch(),
            Action::EndWatch => self.end_watch(),
            Action::RestartWatch => {
                self.end_watch();
                self.start_watch();
            }
        }
    }

    fn start_watch(&mut self) {
        self.referee.start_watch(|session, conversation| {
            let session = &self.truth.sessions[session];
            session.is_running && session.conversation == conversation
        });
        self.truth.is_watched = true;
    }

    pub fn end_watch(&mut self) {
        self.referee.end_watch();
        self.truth.is_watched = false;
    }

    fn check(&mut self, step_began: Timestamp) {
        self.check_rows_in_watch();
        self.listed = rows::become_true(&self.truth, Viewer::Status, product::status);
        for session in &mut self.truth.sessions {
            if let Some(view) = rows::view_of(&self.listed, session) {
                session.key = text(&view["key"]).into();
                session.conversation = text(&view["id"]).into();
            }
        }
        let owed = self.owed.take();
        let alert = owed.map(|(kind, session)| Owed {
            kind,
            session,
            key: self.truth.sessions[session].key.clone(),
            conversation: self.truth.sessions[session].conversation.clone(),
        });
        let given = self.referee.check_alerts(Vec::from_iter(alert), step_began);
        if let (Some(("done", session)), [alert]) = (owed, &given[..])
            && alert["text"].as_str() != self.truth.sessions[session].script.last_reply().as_deref()
        {
            fault(format!("its done came before the last reply: {alert}"));
        }
        // The first may have been true only because `watch` had yet to read the step.
        self.check_rows_in_watch();
        processes::are_spared(self.truth.processes());
    }

    fn check_rows_in_watch(&self) {
        if let Some(watch) = &self.referee.watch {
            rows::become_true(&self.truth, Viewer::Watch, || watch.snapshot());
        }
    }

    /// Waits for the wakes that are due. While Copilot has other work they can take a minute, so
    /// they are left to come during later steps.
    fn settle(&mut self, session: usize) {
        if self.truth.sessions[session].agent != Agent::Copilot || !self.truth.is_busy(session) {
            self.hear_all_news(session);
        }
    }

    /// Settles after work that moved by itself or was asked for, so that a rest is news.
    fn settle_with_alert(&mut self, session: usize) {
        self.settle(session);
        if self.truth.sessions[session].is_running && !self.truth.is_busy(session) {
            self.owed = Some(("done", session));
        }
    }

    /// Until then a turn that was never recorded would pass for one that is over.
    fn await_record_of_failure(&self, session: usize, since: Timestamp) {
        let has_failed = || {
            let listed = product::status();
            let rest = &rows::view_of(&listed, &self.truth.sessions[session])?["last_rest"];
            let at: Timestamp = rest["at"].as_str()?.parse().ok()?;
            (rest["kind"] == "failed" && at >= since).then_some(())
        };
        if within(PATIENCE, has_failed).is_none() {
            fault(format!(
                "no turn has failed: {}",
                product::status()["sessions"]
            ));
        }
    }

    /// Waits until the model has heard of every end, and the agent has recorded its last reply.
    fn hear_all_news(&mut self, session: usize) {
        let it = &mut self.truth.sessions[session];
        if !it.is_running || it.turn.is_some() {
            return;
        }
        let has_heard = || (it.script.ends_heard() >= it.ends).then_some(());
        assert!(
            within(PATIENCE * 3, has_heard).is_some(),
            "the model heard of {} ends, and not {}",
            it.script.ends_heard(),
            it.ends
        );
        it.has_news = false;
        let has_the_reply = || {
            let listed = product::status();
            let view = rows::view_of(&listed, it)?;
            let is_the_last = it
                .script
                .last_reply()
                .is_none_or(|reply| view["last_reply"] == reply);
            (is_the_last && view["turn_running"] == false).then_some(())
        };
        if within(PATIENCE, has_the_reply).is_none() {
            let reply = it.script.last_reply();
            fault(format!(
                "no turn has ended with {reply:?}: {}",
                product::status()["sessions"]
            ));
        }
    }
}
