//! What an opened session or subagent shows, from its transcripts.

use std::io::ErrorKind;

use serde::Deserialize;
use trueidle_lifecycle::{TaskId, Time};

use crate::claude::records::message::{Message, first_text};
use crate::claude::records::transcript::TranscriptDecoder;
use crate::claude::sessions::conversations::Conversations;
use crate::recap::{DETAILS_CHARACTERS, Later, Recap, SubagentDetails};

pub fn of_session(conversations: &Conversations, since: Time) -> Later<Recap> {
    let files = conversations
        .transcripts
        .iter()
        .map(|(path, transcript)| (transcript.decoder.owner().cloned(), path.clone()));
    let mut files: Vec<_> = files.collect();
    files.sort();
    Box::new(move || {
        let mut recap = Recap::default();
        for (owner, path) in files {
            let mut decoder = owner.map_or_else(TranscriptDecoder::default, |task| {
                TranscriptDecoder::for_subagent(task, None)
            });
            match recap.count(
                &path,
                since,
                |line| decoder.decode(line).unwrap_or_default(),
                has_failed,
            ) {
                Err(error) if error.kind() == ErrorKind::NotFound => recap.is_partial = true,
                read => read?,
            }
        }
        Ok(recap)
    })
}

#[derive(Deserialize)]
struct Row<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    message: Message<'a>,
}

fn has_failed(line: &[u8], call: &str) -> bool {
    let blocks = serde_json::from_slice::<Row>(line)
        .map(|row| row.message.blocks())
        .unwrap_or_default();
    blocks
        .iter()
        .any(|block| block.tool_use_id.as_deref() == Some(call) && block.is_error == Some(true))
}

pub fn of_subagent(conversations: &Conversations, task: &TaskId) -> Option<Later<SubagentDetails>> {
    let (path, _) = conversations
        .transcripts
        .iter()
        .find(|(_, transcript)| transcript.decoder.owner() == Some(task))?;
    let path = path.clone();
    Some(Box::new(move || {
        SubagentDetails::read(
            &path,
            |line| text_of("user", line),
            |line| text_of("assistant", line),
        )
    }))
}

fn text_of(author: &str, line: &[u8]) -> Option<String> {
    let row = serde_json::from_slice::<Row>(line)
        .ok()
        .filter(|row| row.r#type == author)?;
    first_text(&row.message.blocks()).map(|text| text.clipped(DETAILS_CHARACTERS))
}
