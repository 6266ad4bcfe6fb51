//! Which processes a Stop, an Interrupt or a Reset should end. The engine then applies its safety
//! rules.

use trueidle_lifecycle::Process;
use trueidle_system::Entry;
use trueidle_system::family::Family;

use crate::host::driver::{Driver, Proposal};
use crate::host::followed::Followed;
use crate::host::follower::Follower;
use crate::host::leftovers::share_a_call;
use crate::plan::{Plan, Refusal, Target};
use crate::processes::{Processes, leader_of, value_of};

pub(super) fn plan<D: Driver>(
    target: Target,
    driver: &D,
    followed: &Followed<D::Follower>,
    processes: &Processes,
) -> Result<Plan, Refusal> {
    let key = target.session().key();
    let mut proposal = Proposal {
        leaders: target.leaders(),
        ..Proposal::default()
    };
    match (target, followed.live(key)) {
        (Target::Twins(session, task), Some(follower)) => {
            proposal.leaders.extend(
                follower
                    .leaders_of_twins(session, task, processes)
                    .unwrap_or_default(),
            );
        }
        (Target::Reset { agent: Some(_), .. }, Some(follower)) => {
            proposal.leaders.extend(follower.commands(processes));
            proposal.ends_agent = true;
        }
        // The session is known only by its stream. A process that has let go of a session is
        // spared.
        (Target::Reset { agent: Some(_), .. }, None) => {
            proposal.ends_agent = followed.get(key).is_none()
        }
        _ => {}
    }
    driver.plan(target, &mut proposal, followed, processes)?;
    let mut members = proposal.leaders.clone();
    members.extend(remains_of_leftovers(target, processes));
    members.extend(parts_of_the_same_calls(&proposal.leaders, processes));
    Ok(Plan {
        ask: proposal.ask,
        family: Family::of(members)
            .writing(proposal.output_files)
            .tagged(proposal.writers_tags),
        ends_agent: proposal.ends_agent,
        lookalikes: proposal.lookalikes,
        commands: proposal.commands,
    })
}

/// A leftover stands for what remains of its process session, whose leader has gone. A process
/// there is spared if its environment shows that it is not of the same conversation.
fn remains_of_leftovers(target: Target, processes: &Processes) -> Vec<Process> {
    let tag = processes.commands.session_tag;
    let mut remains = Vec::new();
    let leftovers = target
        .tasks()
        .into_iter()
        .filter(|task| task.is_leftover())
        .filter_map(leader_of);
    for leftover in leftovers.filter_map(|leftover| processes.entry_of(leftover)) {
        let own_tags = processes
            .tags_of(leftover)
            .ok()
            .flatten()
            .unwrap_or_default();
        let is_its_conversation = |id: &str| value_of(tag, &own_tags).is_none_or(|own| own == id);
        for entry in processes
            .entries
            .iter()
            .filter(|entry| entry.session == leftover.session)
        {
            let belongs = match processes.table.tags(entry.id, &[tag]) {
                Ok(Some(tags)) => value_of(tag, &tags).is_some_and(is_its_conversation),
                Ok(None) => true,
                Err(_) => false,
            };
            if belongs {
                remains.push(entry.id);
            }
        }
    }
    remains
}

/// Where there are no process sessions, the tag of a call stands in for one.
/// Another agent that a command has launched carries the call's tags too, and is reached only as a
/// descendant.
fn parts_of_the_same_calls(leaders: &[Process], processes: &Processes) -> Vec<Process> {
    if processes.table.system().has_process_sessions() {
        return Vec::new();
    }
    let leaders: Vec<_> = leaders
        .iter()
        .filter_map(|leader| processes.entry_of(*leader))
        .collect();
    let is_a_part = |entry: &&Entry| {
        leaders
            .iter()
            .any(|leader| share_a_call(leader, entry, processes))
            && !processes.is_under_an_agent(entry)
    };
    processes
        .detached(0)
        .into_iter()
        .filter(is_a_part)
        .map(|entry| entry.id)
        .collect()
}
