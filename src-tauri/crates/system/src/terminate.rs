//! Ending processes: ask, wait, kill, and look again until none is left.

use std::collections::BTreeMap;
use std::io;
use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::family::Family;
use crate::{Entry, Handle, Process, ProcessTable, SystemTable};

/// A killed process that is still there after this long is stuck in the kernel.
const KILL_TAKES: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Survivor {
    pub id: Process,
    pub name: String,
    /// Why it could not be signalled, if that is how it survived.
    pub refusal: Option<io::Error>,
}

/// Ends a whole family, and returns those that are left.
pub async fn terminate(mut family: Family, grace: Duration) -> io::Result<Vec<Survivor>> {
    let survivors = end_all(grace, || {
        Ok(family.gather(&SystemTable.list()?, &SystemTable))
    })
    .await?;
    if survivors.is_empty() {
        family.require_whole()?;
    }
    Ok(survivors)
}

/// Ends one process and nothing around it.
pub async fn terminate_one(process: Process, grace: Duration) -> io::Result<Vec<Survivor>> {
    end_all(grace, || {
        Ok(SystemTable
            .find(process.pid)?
            .into_iter()
            .filter(|entry| entry.id == process)
            .collect())
    })
    .await
}

async fn end_all(
    grace: Duration,
    mut look: impl FnMut() -> io::Result<Vec<Entry>>,
) -> io::Result<Vec<Survivor>> {
    let kill_at = Instant::now() + grace;
    let give_up_at = kill_at + KILL_TAKES;
    let mut refusals = BTreeMap::new();
    loop {
        let alive = look()?;
        let now = Instant::now();
        if now >= give_up_at || alive.iter().all(|entry| refusals.contains_key(&entry.id)) {
            let survivor = |entry: Entry| Survivor {
                refusal: refusals.remove(&entry.id),
                id: entry.id,
                name: entry.name,
            };
            return Ok(alive.into_iter().map(survivor).collect());
        }
        #[cfg(target_os = "linux")]
        let alive = match alive
            .into_iter()
            .filter(|entry| !refusals.contains_key(&entry.id))
            .collect()
        {
            willing if now < kill_at => crate::os::first_to_end(willing),
            willing => willing,
        };
        // Each handle is dropped at once, since a family can outnumber our descriptors.
        let signal = if now < kill_at {
            Handle::ask_to_end
        } else {
            Handle::kill
        };
        for entry in &alive {
            if let Err(error) =
                Handle::pin(entry.id).and_then(|handle| handle.as_ref().map_or(Ok(()), signal))
            {
                refusals.insert(entry.id, error);
            }
        }
        let all_exited = async {
            for entry in alive
                .iter()
                .filter(|entry| !refusals.contains_key(&entry.id))
            {
                if let Some(handle) = Handle::pin(entry.id)? {
                    handle.exited().await?;
                }
            }
            io::Result::Ok(())
        };
        timeout_at(if now < kill_at { kill_at } else { give_up_at }, all_exited)
            .await
            .unwrap_or(Ok(()))?;
    }
}
