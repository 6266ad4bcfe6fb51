//! A session as the tray, the window and the CLI show it.

use std::collections::BTreeMap;

use super::{Phase, Session};
use crate::roster::Group;
use crate::task::Evidence;
use crate::{
    Activity, Doing, Question, Reach, Section, SessionState, SessionView, Setback, Task, TaskState, TaskView,
    labels, text,
};

const MOST_SETBACKS: usize = 5;

impl Session {
    pub fn view(&self) -> SessionView {
        let state = self.state();
        let is_running = matches!(self.phase, Phase::Running | Phase::Exiting);
        let turn = self.turns.open.as_ref().filter(|_| is_running);
        let is_between_turns = turn.is_none() && state != SessionState::Working;
        let question = self.question().filter(|_| is_running);
        let waiting_since = question.as_ref().map(|question| question.since).or(self.waiting_reply());
        SessionView {
            id: self.id.clone(),
            agent: self.identity.agent,
            pid: self.identity.pid,
            cwd: self.cwd.clone(),
            title: self.title.clone(),
            state,
            turn_running: turn.is_some(),
            busy: is_running && self.is_busy(),
            tasks: self.task_views(),
            key: self.key.clone(),
            turn_started_at: turn.map(|turn| turn.began_at),
            label: labels::of(self),
            branch: self.checkout.as_ref().and_then(|checkout| checkout.branch.clone()),
            machine: None,
            disconnected_since: None,
            disconnected_at_words: None,
            section: if waiting_since.is_some() { Section::NeedsYou } else { self.running_or_idle(state) },
            unseen: false,
            waiting_since,
            doing: self.doing().filter(|_| is_running),
            question,
            last_rest: self.last_rest.clone().filter(|_| self.work.is_none()),
            last_reply: self.last_reply.clone().filter(|_| is_between_turns),
            prompt_reply: self.prompt_reply.clone(),
            setbacks: if is_between_turns { self.latest_setbacks() } else { Vec::new() },
            at_rest: self.is_at_rest(),
            has_worked: self.turns.last.is_some(),
            resettable: matches!(self.identity.reach, Reach::Local(_)) && !self.identity.cannot_be_asked,
            interruptible: turn.is_some() && self.can_be_asked() && self.interrupt_would_harm().is_none(),
            shared_host: self.identity.shared,
            has_helper: self.helper().is_some(),
            is_lost: self.phase == Phase::Lost,
            profile: self.profile,
        }
    }

    fn state(&self) -> SessionState {
        let subagent_runs = self.roster.has(Group::LiveAgent);
        if self.has_exited() {
            SessionState::Ended
        } else if self.phase == Phase::Lost {
            SessionState::Unknown
        } else if self.is_asking() {
            SessionState::NeedsInput
        } else if self.turns.open.is_some()
            || self.wakes.awaiting_turn()
            || (self.activity() == Some(Activity::Busy) && self.reports_unexplained_work() && !subagent_runs)
        {
            SessionState::Working
        } else if self.roster.of(Group::Running).any(|task| task.evidence != Evidence::Activity)
            || self.wakes.owed()
        {
            SessionState::Background
        } else if self.activity() == Some(Activity::Unknown) {
            SessionState::Unknown
        } else if self.roster.has(Group::Holding) && !self.roster.has(Group::Running) {
            SessionState::Scheduled
        } else if self.is_busy() {
            SessionState::Background
        } else {
            SessionState::Idle
        }
    }

    /// Idle sessions are folded away, so one with anything that the person might stop is not among them.
    fn running_or_idle(&self, state: SessionState) -> Section {
        let is_idle =
            state == SessionState::Idle && self.is_at_rest() && self.tasks().all(Task::is_inherited);
        if is_idle { Section::Idle } else { Section::Running }
    }

    fn doing(&self) -> Option<Doing> {
        let turn = self.turns.open.as_ref()?;
        let call = self.described_calls.iter().find(|call| !call.is_a_subagents && call.at >= turn.began_at);
        call.map(|call| call.doing.clone())
    }

    /// The latest tasks to fail or be stopped since the person last typed.
    fn latest_setbacks(&self) -> Vec<Setback> {
        let since = self.turns.typed_at.max(Some(self.identity.started_at));
        let recent = self.setbacks().rev().filter(|task| task.ended_at() >= since).take(MOST_SETBACKS);
        let setback = |task: &Task| {
            Some(Setback {
                name: text::one_line(task.name(), 80),
                how: task.setback()?,
                id: task.facts.id.clone(),
                kind: task.facts.kind,
                started_at: task.started_at(),
                ended_at: task.ended_at(),
            })
        };
        let mut setbacks: Vec<_> = recent.filter_map(setback).collect();
        setbacks.reverse();
        setbacks
    }

    fn task_views(&self) -> Vec<TaskView> {
        let mut first_stopped = BTreeMap::new();
        for task in self.roster.of(Group::StopAsked) {
            if let (Some(command), Some(asked)) = (&task.facts.command, task.stop.asked_at()) {
                first_stopped.entry(command).and_modify(|first| *first = asked.min(*first)).or_insert(asked);
            }
        }
        // The agent has started a command again that the person stopped.
        let is_restart = |task: &Task| {
            let stopped = task.facts.command.as_ref().and_then(|command| first_stopped.get(command));
            stopped.is_some_and(|asked| *asked < task.started_at())
        };
        self.tasks_in_tree_order().into_iter().map(|task| self.task_view(task, is_restart(task))).collect()
    }

    pub(super) fn question(&self) -> Option<Question> {
        let call = self.calls.iter().find(|call| call.asks).or(self.calls.first());
        let since = self.activity.map(|(_, since)| since).or(call.map(|call| call.at));
        let described = self.described_calls.iter().find(|it| Some(&it.id) == call.map(|call| &call.id));
        Some(Question {
            text: call.map(|call| call.summary.clone()).filter(|text| !text.is_empty()),
            since: since.filter(|_| self.is_asking())?,
            about: described.map(|call| call.doing.clone()),
        })
    }

    /// Oldest first, with each subagent's tasks right after it.
    fn tasks_in_tree_order(&self) -> Vec<&Task> {
        let mut tasks: Vec<_> = self.tasks().collect();
        tasks.sort_by_cached_key(|task| {
            let parent =
                task.facts.parent.as_ref().and_then(|id| self.roster.get(id)).filter(|task| task.is_live());
            let place = |task: &Task| (task.started_at(), task.facts.launch, task.facts.id.clone());
            (place(parent.unwrap_or(task)), parent.map(|_| place(task)))
        });
        tasks
    }

    fn task_view(&self, task: &Task, restarted: bool) -> TaskView {
        let facts = &task.facts;
        let why_not_stoppable = self.why_not_stoppable(task);
        TaskView {
            id: facts.id.clone(),
            kind: facts.kind,
            description: facts.description.clone(),
            command: facts.command.clone(),
            started_at: task.started_at(),
            state: if task.stop.is_under_way() { TaskState::Stopping } else { TaskState::Running },
            parent: facts.parent.clone(),
            stoppable: why_not_stoppable.is_none(),
            ignored: task.is_ignored(),
            orphaned: self.has_exited() || task.leftover,
            leftover: task.leftover,
            inherited: task.is_inherited(),
            durable: task.is_durable(),
            ignored_by_rule: task.under_rule,
            restarted,
            runaway: task.runaway.clone(),
            why_not_stoppable,
            needs_plugin: self.needs_plugin(task),
            stop_error: task.stop_error.clone(),
            schedule: facts.schedule.as_ref().and_then(|schedule| schedule.label.clone()),
            next_fire_at: facts.schedule.as_ref().and_then(|schedule| schedule.next_at),
            wakes: task.wakes,
            last_tool: task.last_tool.clone(),
            tool_calls: task.tool_calls,
            doing: task.doing.clone(),
            has_output: facts.kind.has_process()
                && self.profile.has_output
                && (facts.output.is_some() || !self.profile.names_each_output),
            ports: task.ports.clone(),
            prompt: facts.schedule.as_ref().and_then(|schedule| schedule.prompt.clone()),
            last_firing: task.last_firing.clone(),
        }
    }
}
