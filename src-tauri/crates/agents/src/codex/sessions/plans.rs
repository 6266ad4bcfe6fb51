//! What a Stop, an Interrupt or a Reset should ask of the daemon.

use trueidle_lifecycle::{Leader, Session, Task};
use trueidle_system::ProcessTable;
use trueidle_system::files::entries;

use crate::codex::daemon::requests::{EndUnfound, StopThreads};
use crate::codex::layout;
use crate::codex::sessions::follower::CodexSession;
use crate::codex::sessions::locks::threads_held_by;
use crate::codex::sessions::terminals::{CommandLeader, leaders_of};
use crate::host::{Followed, Proposal};
use crate::plan::{Ask, Refusal, Target};
use crate::processes::Processes;

pub fn plan(
    target: Target,
    proposal: &mut Proposal,
    followed: &Followed<CodexSession>,
    processes: &Processes,
) -> Result<(), Refusal> {
    let follower = followed.live(target.session().key());
    let is_unfound = |task: &&Task| matches!(task.leader, Leader::Unclear(_));
    let ask_to_end =
        |tasks: &[&Task]| Some(Box::new(EndUnfound::of(follower?, tasks)?) as Box<dyn Ask>);
    match target {
        Target::Task(_, task) if is_unfound(&task) => proposal.ask = ask_to_end(&[task]),
        Target::Twins(session, _) => {
            proposal.ask = ask_to_end(&session.tasks().filter(is_unfound).collect::<Vec<_>>())
        }
        Target::Task(_, task) if task.facts.kind.is_agent() => {
            if let Some(follower) = follower {
                proposal.ask = Some(Box::new(StopThreads::of_thread(
                    follower,
                    task.facts.id.as_str(),
                )?));
            }
        }
        Target::Turn(session) => {
            let Some(follower) = follower.filter(|follower| follower.daemon().is_some()) else {
                return Err(Refusal::Unable(
                    "Its Codex has no socket that TrueIdle can ask. Interrupt it there.".into(),
                ));
            };
            proposal.ask = Some(Box::new(StopThreads::of_thread(
                follower,
                follower.meta.id.as_str(),
            )?));
            // Codex would keep the turn's commands as terminals.
            for leader in leaders_of(follower.process, followed, processes) {
                if is_in_the_foreground(&leader, session, follower) {
                    proposal.leaders.push(leader.entry.id);
                    proposal.commands.push(leader.tags.call.into());
                }
            }
        }
        Target::Reset {
            session,
            agent: Some(agent),
        } if proposal.ends_agent => {
            match follower {
                Some(follower) if follower.is_shared => {
                    proposal.ask = Some(Box::new(StopThreads::of_session(follower)?));
                    proposal.ends_agent = false;
                }
                Some(follower) => require_no_other_thread(follower, processes.table)?,
                None => {}
            }
            let leaders = leaders_of(agent, followed, processes).into_iter();
            let own = leaders.filter(|leader| leader.tags.session == session.id().as_str());
            proposal.leaders.extend(own.map(|leader| leader.entry.id));
        }
        Target::Task(..) | Target::Tasks(..) | Target::Reset { .. } => {}
    }
    Ok(())
}

fn is_in_the_foreground(
    leader: &CommandLeader,
    session: &Session,
    follower: &CodexSession,
) -> bool {
    let CommandLeader { entry, tags, .. } = leader;
    let Some(root) = follower.threads.get(&follower.meta.id) else {
        return false;
    };
    tags.thread == follower.meta.id.as_str()
        && root
            .decoder
            .is_waited_for(&tags.call, entry.started_at.into())
        && session
            .task(&tags.call.as_str().into())
            .is_none_or(|task| !task.is_live())
}

/// A process that is not a daemon may still serve several threads, as an editor's does.
fn require_no_other_thread(
    follower: &CodexSession,
    table: &dyn ProcessTable,
) -> Result<(), Refusal> {
    let open = table
        .details(follower.process, &[])?
        .unwrap_or_default()
        .writes;
    let locks: Vec<_> = entries(&layout::locks_folder(&follower.root)).collect();
    let held = threads_held_by(table, follower.process, &open, &locks)?;
    if held.contains(&follower.meta.id)
        && held
            .iter()
            .all(|thread| follower.threads.contains_key(thread))
    {
        return Ok(());
    }
    Err(Refusal::Unsafe(
        "Its process serves other Codex threads too. Use Stop all, and interrupt the turn in Codex.",
    ))
}
