//! Makes news fit in a line. The other end drops the link at a longer one, and would then hear of
//! no session at all.

use serde::Serialize;
use serde::de::DeserializeOwned;
use trueidle_lifecycle::Time;
use trueidle_view::Finished;
use trueidle_view::text::counted;

use super::protocol::{LONGEST_LINE, LONGEST_REPLY, LONGEST_TEXT, MachineReport, PastRests, tame};

/// The rest of a line is for the alerts.
const ROOM_FOR_SESSIONS: usize = LONGEST_LINE / 2;
const ROOM_FOR_RESTS: usize = LONGEST_LINE / 4;
/// Still longer than any key or id.
const SHORTEST_TEXT: usize = 256;

fn size_of(value: &impl Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |bytes| bytes.len())
}

fn clipped<T: Serialize + DeserializeOwned>(
    value: &T,
    longest_text: usize,
    longest_reply: usize,
) -> serde_json::Result<T> {
    let mut fields = serde_json::to_value(value)?;
    tame(&mut fields, longest_text, longest_reply);
    serde_json::from_value(fields)
}

/// Returns one message, or several if there are many rests. The alerts go with the first.
pub(super) fn fit(mut news: MachineReport) -> serde_json::Result<Vec<MachineReport>> {
    if size_of(&news) <= LONGEST_TEXT {
        return Ok(vec![news]);
    }
    news = clipped(&news, LONGEST_TEXT, LONGEST_REPLY)?;
    if size_of(&news.sessions) > ROOM_FOR_SESSIONS {
        news.sessions = clipped(&news.sessions, SHORTEST_TEXT, LONGEST_TEXT)?;
        leave_out_rows(&mut news);
    }
    let mut rests = std::mem::take(&mut news.rests);
    let mut messages = Vec::new();
    while messages.is_empty() || !rests.is_empty() {
        let alerts = std::mem::take(&mut news.alerts);
        let rests = take_a_lineful(&mut rests);
        messages.push(MachineReport {
            alerts,
            rests,
            ..news.clone()
        });
    }
    Ok(messages)
}

/// The sessions with the most rows lose their newest, until all fit.
fn leave_out_rows(news: &mut MachineReport) {
    let count = |news: &MachineReport| {
        news.sessions
            .iter()
            .map(|report| report.view.tasks.len())
            .sum::<usize>()
    };
    let all = count(news);
    let mut most = count(news);
    while most > 0 && size_of(&news.sessions) > ROOM_FOR_SESSIONS {
        most = most * 3 / 4;
        for report in &mut news.sessions {
            report.view.tasks.truncate(most);
        }
    }
    if count(news) < all {
        let left_out = counted(all - count(news), "task is", "tasks are");
        news.problems.insert(
            0,
            format!(
                "{left_out} not listed, since there are too many to send. Stop all covers them too."
            ),
        );
    }
}

/// At least one, unless there is none.
fn take_a_lineful(rests: &mut Vec<Finished>) -> Vec<Finished> {
    let mut count = 0;
    let mut size = 0;
    for rest in rests.iter() {
        size += size_of(rest);
        if count > 0 && size > ROOM_FOR_RESTS {
            break;
        }
        count += 1;
    }
    rests.drain(..count).collect()
}

/// `rests` has the oldest first.
pub(super) fn first_page(mut rests: Vec<Finished>) -> PastRests {
    let mut page = take_a_lineful(&mut rests);
    // The next page is asked for by the time of this one's last rest.
    let last: Option<Time> = page.last().map(|rest| rest.at);
    page.extend(rests.extract_if(.., |rest| Some(rest.at) == last));
    PastRests {
        rests: page,
        has_more: !rests.is_empty(),
    }
}
