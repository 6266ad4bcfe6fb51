//! Takes a step, waits until the agents have nothing more to do about it, and has TrueIdle checked.

mod exits;
mod mishaps;
mod orders;
mod prompts;
mod stops;
mod terminals;
mod work;

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::Value;
use trueidle_harness::model::Model;
use trueidle_harness::until;

use crate::check::rows::{self, Viewer};
use crate::check::{fault, processes};
use crate::product::{self, text};
use crate::records::Records;
use crate::referee::{self, Owed, Referee};
use crate::script::{Asker, Script};
use crate::step::{Action, Setup, Step, kind_of};
use crate::tally::count;
use crate::terminal::Launcher;
use crate::truth::{Life, News, SubagentKind, Truth, subagent_name};
use crate::{accident, clock, job};

pub struct World {
    pub truth: Truth,
    script: Arc<Script>,
    launcher: Launcher,
    referee: Referee,
    /// What the agents have written in this step.
    records: Records,
    /// What `status` said at the last quiet point, which is what the person clicks on.
    listed: Value,
    /// TrueIdle's key for each session that it has listed.
    keys: BTreeMap<usize, String>,
    /// The kind of each alert that this step has earned, and its session.
    owed: Vec<(&'static str, usize)>,
    /// This step was a request to the plugin's module.
    must_not_wake: bool,
    /// Makes each prompt and each call's id unlike any other.
    serial: usize,
}

impl World {
    pub fn new(setup: Setup) -> Self {
        job::install();
        clock::set(0);
        accident::prepare();
        let script = Arc::<Script>::default();
        let model = Model::answering({
            let script = script.clone();
            move |request| script.answer(request)
        });
        let mut world = Self {
            truth: Truth::new(setup, script.clone()),
            script,
            launcher: Launcher::prepare(model, setup),
            referee: Referee::default(),
            records: Records::from_now(),
            listed: Value::Null,
            keys: BTreeMap::new(),
            owed: Vec::new(),
            must_not_wake: false,
            serial: 0,
        };
        if setup.has_the_plugin {
            product::run(&["hooks", "install", "claude-code"]).unwrap();
        }
        if setup.watches_from_the_start {
            world.start_watch();
        }
        world
    }

    pub fn take(&mut self, step: &Step<Action>) {
        self.records = Records::from_now();
        self.script.forget_last_words(Asker::Main);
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
        let live: Vec<_> = live
            .map(|(session, _)| self.keys[&session].as_str())
            .collect();
        self.referee.check_history(&live);
        let wakes = self.script.take_wakes();
        for _ in 0..wakes {
            count("turns", "woken");
        }
        if std::mem::take(&mut self.must_not_wake) && wakes > 0 {
            fault("the model was woken only to hear of a Stop".into());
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
            Action::EndJob { job, code } => self.end_job(job, code),
            Action::Tick { job } => self.tick(job),
            Action::EndSubagent { subagent } => self.end_subagent(subagent),
            Action::EndDaemon { job } => self.end_daemon(job),
            Action::Stop { job } => self.stop(job),
            Action::StopSubagent { subagent } => self.stop_subagent(subagent),
            Action::FailToStop { subagent } => self.fail_to_stop(subagent),
            Action::StopDuringAWake { ended, stopped } => self.stop_during_a_wake(ended, stopped),
            Action::StopSchedule { session, schedule } => self.stop_schedule(session, schedule),
            Action::Interrupt { session } => self.interrupt(session),
            Action::StopDaemon { job } => self.stop_daemon(job),
            Action::StopAll { session } => self.stop_all(session),
            Action::Reset { session } => self.reset(session),
            Action::Kill { session } => self.kill(session),
            Action::Bystand { job } => self.bystand(job),
            Action::SetClock { seconds } => {
                clock::set(seconds);
                self.check(referee::now());
                clock::set(0);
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
            session.life == Life::Running && session.conversation == conversation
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
        for (index, session) in self.truth.running_sessions() {
            let view = rows::view_of(&self.listed, session).expect("a true snapshot lists it");
            self.keys.insert(index, text(&view["key"]).to_owned());
        }
        let owed = self.owed.drain(..).map(|(kind, session)| Owed {
            kind,
            session,
            key: self.keys[&session].clone(),
            conversation: self.truth.sessions[session].conversation.clone(),
        });
        self.referee.check_alerts(owed.collect(), step_began);
        // The first may have been true only because `watch` had yet to read the step.
        self.check_rows_in_watch();
        processes::are_spared(self.truth.processes());
    }

    fn check_rows_in_watch(&self) {
        if let Some(watch) = &self.referee.watch {
            rows::become_true(&self.truth, Viewer::Watch, || watch.snapshot());
        }
    }

    /// Waits until the model has had all the news that can reach it, and the agent has closed its
    /// last turn.
    fn settle(&mut self, session: usize) {
        if self.truth.sessions[session].turn.is_some() {
            return;
        }
        let news = std::mem::take(&mut self.truth.sessions[session].news);
        // A subagent's news waits for its next request, which comes only after its report.
        let is_kept_back = |news: &News| match news {
            News::EndOfJob(job) => self.truth.jobs[*job]
                .subagent
                .is_some_and(|subagent| self.truth.subagents[subagent].is_running),
            _ => false,
        };
        let (kept_back, due): (Vec<_>, Vec<_>) = news.into_iter().partition(is_kept_back);
        until(
            &format!("the model to hear {due:?}, and the turn to end"),
            || {
                due.iter().all(|news| self.was_heard(news))
                    && self
                        .script
                        .last_words(Asker::Main)
                        .is_none_or(|words| self.records.turn_ended_with(&words))
            },
        );
        self.truth.sessions[session].news = kept_back;
    }

    /// Settles after work that moved by itself or was asked for, so that a rest is news.
    fn settle_with_alert(&mut self, session: usize) {
        self.settle(session);
        if !self.truth.is_busy(session) {
            self.owed.push(("done", session));
        }
    }

    fn was_heard(&self, news: &News) -> bool {
        let main_has_heard = |words: &str| {
            self.script
                .count_heard(|asker, cue| asker == Asker::Main && cue.contains(words))
                > 0
        };
        let has_reported = |subagent| {
            self.script
                .last_words(Asker::Subagent(subagent))
                .is_some_and(|words| main_has_heard(&words))
        };
        match *news {
            News::EndOfJob(job) => {
                let job = &self.truth.jobs[job];
                let tells_of_its_end =
                    |notice: &str| notice.starts_with(&job.id) && notice.contains("<status>");
                // A subagent that has finished runs again for it, and reports again.
                self.script
                    .count_heard(|_, cue| cue.split("<task-id>").any(tells_of_its_end))
                    > 0
                    && job.subagent.is_none_or(has_reported)
            }
            News::Tick {
                job,
                times_heard_before,
            } => self.ticks_heard(job) > times_heard_before,
            News::EndOfSubagent(subagent) => match self.truth.subagents[subagent].kind {
                SubagentKind::McpCall => {
                    main_has_heard(&format!("Exported {}.", subagent_name(subagent)))
                }
                _ => has_reported(subagent),
            },
        }
    }

    fn ticks_heard(&self, job: usize) -> usize {
        self.script
            .times_heard(&format!("tick of {}", self.truth.jobs[job].run.token))
    }
}
