//! The last good settings. They are kept in the state folder, so that they outlast a restart.

use std::path::{Path, PathBuf};

use toml_edit::DocumentMut;
use trueidle_system::files::{read_small, write_atomically};

use crate::Places;

pub(super) struct LastGood<'a> {
    places: &'a Places,
    copy: PathBuf,
    /// The latest explicit `history.days`, which outlasts its line in the file.
    days: PathBuf,
}

fn read(path: &Path) -> Option<String> {
    String::from_utf8(read_small(path).ok()?.0).ok()
}

impl<'a> LastGood<'a> {
    pub fn of(places: &'a Places) -> Self {
        Self {
            places,
            copy: places.state.join("last-good-settings.toml"),
            days: places.state.join("last-history-days"),
        }
    }

    pub fn text(&self) -> Option<String> {
        read(&self.copy)
    }

    pub fn history_days(&self) -> Option<u32> {
        read(&self.days)?.parse().ok()
    }

    /// A write that fails is tried again the next time that the settings are read.
    pub fn keep(&self, text: &str, history_days: Option<u32>) {
        self.write(&self.copy, text);
        if let Some(days) = history_days {
            self.write(&self.days, &days.to_string());
        }
    }

    fn write(&self, path: &Path, text: &str) {
        if read(path).as_deref() != Some(text)
            && let Err(error) = self
                .places
                .make_state()
                .and_then(|()| write_atomically(path, text.as_bytes()))
        {
            tracing::warn!("Cannot write {}: {error}", path.display());
        }
    }
}

/// An unknown key may be a misspelt one. So each setting that is missing beside it keeps its
/// earlier value, and does not fall back to its default.
pub(super) fn inherit(document: &mut DocumentMut, earlier: &DocumentMut, unknown_keys: &[String]) {
    for key in unknown_keys {
        let (table, earlier) = match key.split_once('.') {
            Some((name, _)) => (document.get_mut(name), earlier.get(name)),
            None => (Some(document.as_item_mut()), Some(earlier.as_item())),
        };
        let table = table.and_then(|item| item.as_table_like_mut());
        let Some((table, earlier)) = table.zip(earlier.and_then(|item| item.as_table_like()))
        else {
            continue;
        };
        // Removing the last rule removes `ignore` too, and it must not come back.
        for (name, value) in earlier.iter().filter(|(name, _)| *name != "ignore") {
            if !table.contains_key(name) {
                table.insert(name, value.clone());
            }
        }
    }
}
