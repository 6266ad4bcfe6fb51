//! What follows when a shell's process has gone: a notice that may be kept back for a minute, or
//! none at all.

use std::path::Path;

use trueidle_lifecycle::{Ending, Event, Task, TaskEvent, TaskId, Time, WakeEvent};
use trueidle_system::files::read_small;

use crate::copilot::records::events::Decoder;
use crate::copilot::records::shells::{Shell, ShellPhase, ending};
use crate::copilot::records::subagents::NOTICE_IS_HELD;
use crate::sink::Sink;

pub fn expect_notices(decoder: &mut Decoder, says_it_works: bool, sink: &mut Sink) {
    // Copilot says that it works for as long as any attached shell runs, so its word tells nothing
    // of a notice then.
    let is_attached = |shell: &&Shell| !shell.is_detached && shell.standing == ShellPhase::Own;
    let has_attached_work = decoder
        .shells
        .unended
        .iter()
        .filter(is_attached)
        .any(|shell| sink.is_live(&shell.facts.id));
    let keeps_one_back = says_it_works && !has_attached_work;
    for shell in &mut decoder.shells.unended {
        let task = shell.facts.id.clone();
        if !matches!(shell.standing, ShellPhase::Own | ShellPhase::Adopted) || sink.is_live(&task) {
            continue;
        }
        let standing = std::mem::replace(&mut shell.standing, ShellPhase::Gone);
        let owner = shell
            .facts
            .parent
            .as_ref()
            .and_then(|owner| decoder.subagents.0.get(owner));
        if standing == ShellPhase::Own && shell.facts.parent.is_none() {
            // Nothing says how long ago the shell ended. A lease is removed just before the notice.
            let may_still_come = if shell.is_detached {
                shell.facts.output.is_some()
            } else {
                keeps_one_back
            };
            if may_still_come || !sink.is_past() {
                let is_sure = keeps_one_back && !shell.is_detached;
                sink.observe(Event::Wake(WakeEvent::Expected {
                    task,
                    by: sink.now + NOTICE_IS_HELD,
                    is_sure,
                }));
            }
        } else if !sink.is_past() && owner.is_none_or(|owner| !owner.was_cancelled) {
            sink.observe(Event::Task(TaskEvent::Ended {
                task,
                how: recorded_ending(shell),
            }));
        }
    }
}

/// A shell that the person ends with `/tasks` gets no notice, and Esc can take one away. Copilot
/// has said since `rest_began_at` that nothing runs or is kept back.
pub fn give_up_on_notices(decoder: &Decoder, rest_began_at: Time, sink: &mut Sink) {
    let Some(session) = sink.session() else {
        return;
    };
    let is_over = |task: &&TaskId| {
        let is_detached = decoder
            .shells
            .unended
            .iter()
            .any(|shell| shell.is_detached && shell.facts.id == **task);
        let last_sign = |task: &Task| {
            task.facts
                .launch
                .map(|launch| launch.answered_at)
                .or(task.ended_at())
        };
        !is_detached
            && session
                .task(task)
                .and_then(last_sign)
                .is_none_or(|at| at < rest_began_at)
    };
    for task in session
        .expected_wakes()
        .filter(is_over)
        .cloned()
        .collect::<Vec<_>>()
    {
        sink.observe(Event::Wake(WakeEvent::Dropped { task: Some(task) }));
    }
}

fn recorded_ending(shell: &Shell) -> Ending {
    let exit_code = |log: &String| {
        let (bytes, _) = read_small(&Path::new(log).with_extension("exit")).ok()?;
        String::from_utf8(bytes).ok()?.trim().parse().ok()
    };
    ending(shell.facts.output.as_ref().and_then(exit_code))
}
