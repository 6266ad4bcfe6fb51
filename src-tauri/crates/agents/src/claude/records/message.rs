//! A model message, which transcripts and streams carry in the same shape.

use serde::Deserialize;
use serde_json::value::RawValue;

use crate::json::{Text, part};

#[derive(Default, Deserialize)]
pub struct Message<'a> {
    #[serde(borrow)]
    content: Option<&'a RawValue>,
    pub stop_reason: Option<&'a str>,
    pub id: Option<Text<'a>>,
    pub usage: Option<&'a RawValue>,
    #[serde(borrow)]
    pub model: Option<Text<'a>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Block<'a> {
    pub r#type: &'a str,
    #[serde(borrow)]
    pub text: Option<Text<'a>>,
    pub id: Option<String>,
    pub name: Option<String>,
    pub input: Option<&'a RawValue>,
    pub tool_use_id: Option<String>,
    pub content: Option<&'a RawValue>,
    pub is_error: Option<bool>,
}

impl<'a> Message<'a> {
    pub fn blocks(&self) -> Vec<Block<'a>> {
        blocks_of(self.content)
    }
}

/// Content is a list of blocks, or a bare string.
pub fn blocks_of(content: Option<&RawValue>) -> Vec<Block<'_>> {
    match content {
        Some(raw) if raw.get().starts_with('"') => {
            vec![Block {
                r#type: "text",
                text: part(raw),
                ..Block::default()
            }]
        }
        Some(raw) => part(raw).unwrap_or_default(),
        None => Vec::new(),
    }
}

pub fn first_text<'b, 'a>(blocks: &'b [Block<'a>]) -> Option<&'b Text<'a>> {
    blocks
        .iter()
        .filter_map(|block| block.text.as_ref())
        .find(|text| !text.trim().is_empty())
}
