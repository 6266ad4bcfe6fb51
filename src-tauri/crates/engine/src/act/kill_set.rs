//! The processes of an action's target, and their ending once the agent has been asked.

use std::io;
use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};
use trueidle_agents::plan::{Lookalikes, Target};
use trueidle_agents::processes::is_alive;
use trueidle_lifecycle::Process;
use trueidle_system::family::Family;
use trueidle_system::{Handle, Survivor, SystemTable, terminate};
use trueidle_view::text;

use super::safety::Planner;
use crate::error::ActionError;

/// Between SIGTERM and SIGKILL.
pub(super) const TASK_GRACE: Duration = Duration::from_secs(3);
/// What the agent has signalled gets this long before we do. Many programs take a second SIGTERM
/// for impatience.
const AGENTS_TURN: Duration = Duration::from_secs(1);
/// By then the agent has killed what ignores SIGTERM.
const AGENT_KILLS_WITHIN: Duration = Duration::from_secs(4);
const BETWEEN_LOOKS: Duration = Duration::from_millis(5);

#[derive(Debug)]
pub(super) struct KillSet {
    pub family: Family,
    lookalike_families: Vec<LookalikeFamilies>,
}

/// Families that run one command, of which `count` are the target's.
#[derive(Debug)]
struct LookalikeFamilies {
    families: Vec<(Process, Family)>,
    count: usize,
}

impl KillSet {
    pub fn of(
        planner: &Planner,
        target: Target,
        family: Family,
        lookalikes: Vec<Lookalikes>,
    ) -> Result<Self, ActionError> {
        let with_family = |leader| Ok((leader, planner.safe_family(Family::of([leader]), target)?));
        let lookalike_families = lookalikes.into_iter().map(|Lookalikes { leaders, count }| {
            Ok(LookalikeFamilies {
                families: leaders
                    .into_iter()
                    .map(with_family)
                    .collect::<Result<_, ActionError>>()?,
                count,
            })
        });
        Ok(Self {
            family,
            lookalike_families: lookalike_families.collect::<Result<_, ActionError>>()?,
        })
    }

    /// Ends what is proved to be the target's, with no help. Returns what is left.
    pub async fn end(self) -> io::Result<Vec<Survivor>> {
        terminate(self.family, TASK_GRACE).await
    }

    /// Ends what is left, when the agent has just signalled the target's leaders itself.
    pub async fn end_after_the_agent(self) -> io::Result<Vec<Survivor>> {
        let asked_at = Instant::now();
        let mut families = vec![self.family];
        for lookalike_families in self.lookalike_families {
            families.extend(lookalike_families.ended_by_the_agent(asked_at).await);
        }
        _ = timeout(
            AGENTS_TURN.saturating_sub(asked_at.elapsed()),
            all_exited(&families),
        )
        .await;
        let mut survivors = Vec::new();
        for family in families {
            survivors.extend(terminate(family, TASK_GRACE).await?);
        }
        Ok(survivors)
    }
}

impl LookalikeFamilies {
    /// A leader that goes late, or beside too many others, may have ended by itself, and what it
    /// leaves is not ours to end.
    async fn ended_by_the_agent(mut self, asked_at: Instant) -> Vec<Family> {
        let mut ended = Vec::new();
        loop {
            let has_gone = |(leader, _): &mut (Process, Family)| {
                is_alive(&SystemTable, *leader) == Some(false)
            };
            ended.extend(
                self.families
                    .extract_if(.., has_gone)
                    .map(|(_, family)| family),
            );
            if ended.len() >= self.count || asked_at.elapsed() > AGENT_KILLS_WITHIN {
                let is_proved = self.families.is_empty()
                    || (ended.len() == self.count && asked_at.elapsed() <= AGENTS_TURN);
                return if is_proved && ended.len() == self.count {
                    ended
                } else {
                    Vec::new()
                };
            }
            sleep(BETWEEN_LOOKS).await;
        }
    }
}

async fn all_exited(families: &[Family]) -> io::Result<()> {
    for member in families.iter().flat_map(Family::members) {
        if let Some(handle) = Handle::pin(member)? {
            handle.exited().await?;
        }
    }
    Ok(())
}

pub(super) fn unless_any_survive(survivors: &[Survivor]) -> Result<(), ActionError> {
    let describe = |survivor: &Survivor| {
        let refusal = survivor
            .refusal
            .as_ref()
            .map(|error| format!(": {error}"))
            .unwrap_or_default();
        // A process can put its arguments in its name, and this goes to the log.
        let program = survivor.name.split(' ').next().unwrap_or_default();
        format!(
            "{} (pid {}{refusal})",
            text::one_line(program, 40),
            survivor.id.pid
        )
    };
    let names: Vec<_> = survivors.iter().map(describe).collect();
    if names.is_empty() {
        Ok(())
    } else {
        Err(ActionError::Survivors(names.join(", ")))
    }
}
