//! What the files of a session say once its Copilot has gone.

use std::path::Path;

use trueidle_lifecycle::{Probe, TaskFacts};
use trueidle_system::ProcessTable;
use trueidle_system::files::open_regular;

use crate::copilot::layout;
use crate::copilot::records::events::Decoder;
use crate::copilot::sessions::follower::read_workspace;
use crate::copilot::sessions::leases::{is_lease_of, leases_in, live_supervisor};
use crate::formats::decode_all;
use crate::host::{EndedSession, count_tokens_in};

pub fn read(folder: &Path, table: &dyn ProcessTable) -> Option<EndedSession> {
    let id = layout::id_of(folder);
    let mut decoder = Decoder::default();
    let path = folder.join(layout::EVENTS);
    let (events, _) = open_regular(&path).ok()?;
    decode_all(events, |line| decoder.decode(line).is_ok()).ok()?;
    let workspace = read_workspace(folder).unwrap_or_default();
    let mut ended = EndedSession {
        cwd: workspace.cwd,
        started_at: workspace.created_at.unwrap_or_default(),
        subagent_tags: decoder.subagent_tags().map(str::to_owned).collect(),
        count_tokens: Some(Box::new(move |sink| {
            let mut decoder = Decoder::default();
            count_tokens_in(&path, sink, |line| decoder.decode(line));
        })),
        ..EndedSession::default()
    };
    let shells = &decoder.shells.unended;
    for lease in leases_in(folder) {
        if let Probe::Found(leader) = live_supervisor(&lease, table)
            && let Some(shell) = shells.iter().find(|shell| is_lease_of(&lease, shell))
        {
            ended.named_tasks.push((
                TaskFacts {
                    output: Some(lease.log_path),
                    ..shell.facts.clone()
                },
                leader,
            ));
        }
    }
    for shell in shells.iter().filter(|shell| !shell.is_detached) {
        if let Some(tag) = decoder.tag_of(shell.facts.parent.as_ref(), id.as_str()) {
            ended
                .unended_tasks
                .push((shell.facts.clone(), tag.to_owned()));
        }
    }
    Some(ended)
}
