//! Reading the settings file. While it is broken, or is being saved, the last good settings stay in
//! force.

use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use toml_edit::{Document, DocumentMut, Item, TableLike};
use trueidle_system::files::read_small;

use super::last_good::{LastGood, inherit};
use super::{HistorySettings, Settings};
use crate::{Host, Places};

pub(super) const VERSION: i64 = 1;
/// An editor empties the file or moves it away to save it. After this long, the person means it.
const SAVING_TAKES: Duration = Duration::from_secs(10);

#[derive(Clone, Debug)]
pub struct SettingsFile {
    pub path: PathBuf,
    pub(super) places: Places,
}

/// The settings that hold now, and how far they can be trusted.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct InForce {
    pub settings: Settings,
    pub problems: Vec<String>,
    /// The file is broken, and no good one has been seen. `settings` are only the defaults.
    pub is_a_guess: bool,
    /// For how many days the history's entries are shown.
    pub history_days: u32,
    /// Older ones may be deleted, since the file leaves no doubt about that number.
    pub may_expire: bool,
    /// The file seems to be in mid-save, and must be read again after this long.
    pub settles_in: Option<Duration>,
}

pub(super) struct Parsed {
    pub settings: Settings,
    warnings: Vec<String>,
    /// Keys such as `history.day`.
    unknown_keys: Vec<String>,
    sets_history_days: bool,
}

impl SettingsFile {
    pub fn of(places: &Places) -> Self {
        Self {
            path: places.config.join("settings.toml"),
            places: places.clone(),
        }
    }

    /// The settings and what is wrong with the file, for a single look. No file means the defaults.
    pub fn load(&self) -> (Settings, Vec<String>) {
        if matches!(self.read(), Ok(None)) {
            return Default::default();
        }
        let InForce {
            settings, problems, ..
        } = self.in_force();
        (settings, problems)
    }

    /// For whatever stores, deletes or sends. Every TrueIdle process gets the same answer.
    pub(crate) fn in_force(&self) -> InForce {
        let last_good = LastGood::of(&self.places);
        let stand_in = |problems: Vec<String>, settles_in| {
            let parsed = last_good.text().and_then(|text| self.parse(&text).ok());
            let is_a_guess = parsed.is_none();
            let history_days = history_days(parsed.as_ref(), &last_good);
            let settings = parsed.map(|parsed| parsed.settings).unwrap_or_default();
            InForce {
                settings,
                problems,
                is_a_guess,
                history_days,
                may_expire: false,
                settles_in,
            }
        };
        let text = self.read().map(Option::unwrap_or_default);
        if text.as_ref().is_ok_and(|text| text.trim().is_empty())
            && last_good.text().is_some_and(|kept| !kept.trim().is_empty())
            && let Some(left) = self.time_left_to_save()
        {
            return stand_in(Vec::new(), Some(left));
        }
        text.and_then(|text| self.accept(text, &last_good))
            .unwrap_or_else(|error| {
                let consequence = match last_good.text() {
                    Some(_) => "The last good settings stay in force.",
                    None => {
                        "No earlier settings are known, so the history waits until it is mended."
                    }
                };
                stand_in(vec![format!("{error:#}. {consequence}")], None)
            })
    }

    /// Makes the file's settings the last good ones.
    fn accept(&self, mut text: String, last_good: &LastGood) -> anyhow::Result<InForce> {
        let mut parsed = self.parse(&text)?;
        let problems = std::mem::take(&mut parsed.warnings);
        let has_unknown_keys = !parsed.unknown_keys.is_empty();
        if has_unknown_keys
            && let Some(earlier) = last_good.text().and_then(|text| text.parse().ok())
        {
            let mut document: DocumentMut = text.parse()?;
            inherit(&mut document, &earlier, &parsed.unknown_keys);
            text = document.to_string();
            parsed = self.parse(&text)?;
        }
        last_good.keep(
            &text,
            parsed
                .sets_history_days
                .then_some(parsed.settings.history.days),
        );
        Ok(InForce {
            history_days: history_days(Some(&parsed), last_good),
            may_expire: parsed.sets_history_days || !has_unknown_keys,
            settings: parsed.settings,
            problems,
            is_a_guess: false,
            settles_in: None,
        })
    }

    /// A file's removal dates the nearest folder that is still there.
    fn time_left_to_save(&self) -> Option<Duration> {
        let changed_at = self
            .path
            .ancestors()
            .find_map(|path| path.metadata().ok())?
            .modified()
            .ok()?;
        SAVING_TAKES.checked_sub(changed_at.elapsed().unwrap_or_default())
    }

    /// `None` if there is no file. A link to nowhere is a broken file.
    pub(super) fn read(&self) -> anyhow::Result<Option<String>> {
        let text = match read_small(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound && !self.path.is_symlink() => {
                return Ok(None);
            }
            read => read
                .map_err(anyhow::Error::new)
                .and_then(|(bytes, _)| String::from_utf8(bytes).context("it is not UTF-8")),
        };
        text.map(Some)
            .with_context(|| format!("Cannot read {}", self.path.display()))
    }

    pub(super) fn parse(&self, text: &str) -> anyhow::Result<Parsed> {
        let place = |span: Option<std::ops::Range<usize>>| {
            let line = text
                .bytes()
                .take(span.map_or(0, |span| span.start))
                .filter(|byte| *byte == b'\n')
                .count()
                + 1;
            format!("{}, line {line}", self.path.display())
        };
        let document = Document::parse(text)
            .map_err(|error| anyhow!("{}: {}", place(error.span()), error.message()))?;
        if let Some(version) = document
            .get("version")
            .filter(|version| version.as_integer() != Some(VERSION))
        {
            bail!(
                "{}: this TrueIdle reads format version {VERSION} only",
                place(version.span())
            );
        }
        let settings: Settings = toml_edit::de::from_str(text)
            .map_err(|error| anyhow!("{}: {}", place(error.span()), error.message()))?;
        let mut warnings = Vec::new();
        let mut unknown_keys = Vec::new();
        let mut warn = |name: &str, span| {
            unknown_keys.push(name.to_owned());
            warnings.push(format!(
                "{}: \"{name}\" is not a setting, and is ignored.",
                place(span)
            ))
        };
        find_unknown(
            document.as_table(),
            &serde_json::to_value(&settings)?,
            "",
            &mut warn,
        );
        if settings.root_folders().len() < settings.roots.len() {
            let place = place(document.get("roots").and_then(Item::span));
            warnings.push(format!(
                "{place}: a root that does not begin with / or ~/ is ignored."
            ));
        }
        for refusal in settings
            .machines
            .iter()
            .filter_map(|name| name.parse::<Host>().err())
        {
            warnings.push(format!(
                "{}: {refusal}.",
                place(document.get("machines").and_then(Item::span))
            ));
        }
        let sets_history_days = document
            .get("history")
            .is_some_and(|history| history.get("days").is_some());
        Ok(Parsed {
            settings,
            warnings,
            unknown_keys,
            sets_history_days,
        })
    }
}

fn find_unknown(
    table: &dyn TableLike,
    known: &serde_json::Value,
    prefix: &str,
    warn: &mut impl FnMut(&str, Option<std::ops::Range<usize>>),
) {
    for (name, item) in table
        .iter()
        .filter(|(name, _)| !prefix.is_empty() || *name != "version")
    {
        let path = format!("{prefix}{name}");
        let Some(known) = known.get(name) else {
            warn(&path, table.key(name).and_then(|key| key.span()));
            continue;
        };
        if let Some(table) = item.as_table_like() {
            find_unknown(table, known, &format!("{path}."), warn);
        }
        for (index, table) in item.as_array_of_tables().into_iter().flatten().enumerate() {
            find_unknown(table, &known[index], &format!("{path}."), warn);
        }
    }
}

/// Only an explicit `history.days` shortens the time for which the person once chose to keep
/// entries.
fn history_days(parsed: Option<&Parsed>, last_good: &LastGood) -> u32 {
    match parsed {
        Some(parsed) if parsed.sets_history_days => parsed.settings.history.days,
        _ => HistorySettings::default()
            .days
            .max(last_good.history_days().unwrap_or(0)),
    }
}
