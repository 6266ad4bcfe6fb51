//! What follows when a shell's process has gone: a notice that may be kept back for a minute, or none at all.

use std::path::Path;

use trueidle_lifecycle::{Ending, Event, Task, TaskId, Time};
use trueidle_system::files::read_small;

use super::follower::Follower;
use crate::copilot::shells::{Shell, Standing, ending};
use crate::copilot::subagents::NOTICE_IS_HELD;
use crate::reader::Sink;

fn recorded_ending(shell: &Shell) -> Ending {
    let code = |log: &String| {
        let (bytes, _) = read_small(&Path::new(log).with_extension("exit")).ok()?;
        String::from_utf8(bytes).ok()?.trim().parse().ok()
    };
    ending(shell.facts.output.as_ref().and_then(code))
}

impl Follower {
    pub(super) fn review_notices(&mut self, sink: &mut Sink) {
        self.expect_notices(sink);
        self.give_up_on_notices(sink);
    }

    /// Copilot says that it is at work for as long as any of them runs, so its word tells nothing of a notice then.
    fn has_attached_work(&self, sink: &Sink) -> bool {
        let is_attached = |shell: &&Shell| !shell.is_detached && shell.standing == Standing::Own;
        self.decoder.shells.unended.iter().filter(is_attached).any(|shell| sink.is_live(&shell.facts.id))
    }

    /// Since when Copilot has said that nothing runs or is kept back. Two processes with one session share an entry.
    fn reports_rest_since(&self) -> Option<Time> {
        self.report.filter(|it| !it.working && !self.decoder.authorship.is_shared).map(|it| it.refreshed_at)
    }

    fn expect_notices(&mut self, sink: &mut Sink) {
        let keeps_one_back =
            self.report.map_or(self.is_headless, |it| it.working) && !self.has_attached_work(sink);
        for shell in &mut self.decoder.shells.unended {
            let task = shell.facts.id.clone();
            if !matches!(shell.standing, Standing::Own | Standing::Adopted) || sink.is_live(&task) {
                continue;
            }
            let standing = std::mem::replace(&mut shell.standing, Standing::Gone);
            let owner = shell.facts.parent.as_ref().and_then(|owner| self.decoder.subagents.0.get(owner));
            if standing == Standing::Own && shell.facts.parent.is_none() {
                // Nothing says how long ago it ended. A lease is removed just before the notice.
                let may_still_come =
                    if shell.is_detached { shell.facts.output.is_some() } else { keeps_one_back };
                if may_still_come || !sink.is_past() {
                    let is_sure = keeps_one_back && !shell.is_detached;
                    sink.observe(Event::WakeExpected { task, by: sink.now + NOTICE_IS_HELD, is_sure });
                }
            } else if !sink.is_past() && owner.is_none_or(|owner| !owner.was_cancelled) {
                sink.observe(Event::TaskEnded { task, how: recorded_ending(shell) });
            }
        }
    }

    /// A shell that the person ends with `/tasks` gets none, and Esc can take one away.
    fn give_up_on_notices(&self, sink: &mut Sink) {
        let Some((session, rest_began_at)) = sink.session().zip(self.reports_rest_since()) else { return };
        let is_over = |task: &&TaskId| {
            let is_detached =
                self.decoder.shells.unended.iter().any(|it| it.is_detached && it.facts.id == **task);
            let last_sign = |it: &Task| it.facts.launch.map(|launch| launch.answered_at).or(it.ended_at());
            !is_detached && session.task(task).and_then(last_sign) < Some(rest_began_at)
        };
        for task in session.expected_wakes().filter(is_over).cloned().collect::<Vec<_>>() {
            sink.observe(Event::WakeDropped { task: Some(task) });
        }
    }
}
