//! Reading and editing the settings file. A file that we cannot read is never written.

use std::fs::File;
use std::io::ErrorKind;
use std::path::PathBuf;

use anyhow::{Context, anyhow, bail};
use serde::Serialize;
use toml_edit::{ArrayOfTables, Document, DocumentMut, Item, TableLike, Value};
use trueidle_system::files::{private_folder, read_small, write_atomically};

use super::{Rule, Settings};
use crate::{Host, Places};

const TEMPLATE: &str = include_str!("template.toml");
const VERSION: i64 = 1;

#[derive(Clone, Debug)]
pub struct SettingsFile {
    pub path: PathBuf,
    runtime: PathBuf,
}

impl SettingsFile {
    pub fn of(places: &Places) -> Self {
        Self { path: places.config.join("settings.toml"), runtime: places.runtime.clone() }
    }

    /// The settings in force, and what is wrong with the file. While it is broken, they are the last
    /// good ones, which are kept so that every TrueIdle process agrees on them.
    pub fn load(&self) -> (Settings, Vec<String>) {
        let (settings, problems, _) = self.load_or_last_good();
        (settings, problems)
    }

    /// Also says whether they are from the file.
    pub(crate) fn load_or_last_good(&self) -> (Settings, Vec<String>, bool) {
        let last_good =
            private_folder(&self.runtime).ok().map(|()| self.runtime.join("last-good-settings.toml"));
        let kept = || String::from_utf8(read_small(last_good.as_ref()?).ok()?.0).ok();
        match self.read().and_then(|text| Ok((self.parse(&text)?, text))) {
            Ok((loaded, text)) => {
                if let Some(path) = &last_good
                    && kept().as_deref().unwrap_or(TEMPLATE) != text
                    && let Err(error) = write_atomically(path, text.as_bytes())
                {
                    tracing::warn!("Cannot keep a copy of the settings in {}: {error}", path.display());
                }
                (loaded.0, loaded.1, true)
            }
            Err(error) => {
                let settings = kept().and_then(|text| self.parse(&text).ok()).unwrap_or_default().0;
                (settings, vec![format!("{error:#}. The last good settings stay in force.")], false)
            }
        }
    }

    fn read(&self) -> anyhow::Result<String> {
        let text = match read_small(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(TEMPLATE.to_owned()),
            read => read
                .map_err(anyhow::Error::new)
                .and_then(|(bytes, _)| String::from_utf8(bytes).context("it is not UTF-8")),
        };
        text.with_context(|| format!("Cannot read {}", self.path.display()))
    }

    fn parse(&self, text: &str) -> anyhow::Result<(Settings, Vec<String>)> {
        let place = |span: Option<std::ops::Range<usize>>| {
            let line =
                text.bytes().take(span.map_or(0, |span| span.start)).filter(|byte| *byte == b'\n').count()
                    + 1;
            format!("{}, line {line}", self.path.display())
        };
        let document =
            Document::parse(text).map_err(|error| anyhow!("{}: {}", place(error.span()), error.message()))?;
        if let Some(version) = document.get("version").filter(|version| version.as_integer() != Some(VERSION))
        {
            bail!("{}: this TrueIdle reads format version {VERSION} only", place(version.span()));
        }
        let settings: Settings = toml_edit::de::from_str(text)
            .map_err(|error| anyhow!("{}: {}", place(error.span()), error.message()))?;
        let mut warnings = Vec::new();
        let mut warn = |name: &str, span| {
            warnings.push(format!("{}: \"{name}\" is not a setting, and is ignored.", place(span)))
        };
        find_unknown(document.as_table(), &serde_json::to_value(&settings)?, "", &mut warn);
        if settings.root_folders().len() < settings.roots.len() {
            let place = place(document.get("roots").and_then(Item::span));
            warnings.push(format!("{place}: a root that does not begin with / or ~/ is ignored."));
        }
        for refusal in settings.machines.iter().filter_map(|name| name.parse::<Host>().err()) {
            warnings.push(format!("{}: {refusal}.", place(document.get("machines").and_then(Item::span))));
        }
        Ok((settings, warnings))
    }

    fn edit(
        &self,
        change: impl FnOnce(&mut DocumentMut, &Settings) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        // Two processes that edit at once would each lose the other's change.
        let _lock = private_folder(&self.runtime)
            .and_then(|()| File::create(self.runtime.join("settings.lock")))
            .and_then(|file| file.lock().map(|()| file))
            .inspect_err(|error| tracing::warn!("Editing the settings without a lock: {error}"));
        let text = self.read()?;
        let (settings, _) = self.parse(&text).map_err(|error| anyhow!("{error}. Mend the file first"))?;
        let mut document: DocumentMut = text.parse()?;
        change(&mut document, &settings)?;
        document.entry("version").or_insert(VERSION.into());
        let changed = document.to_string();
        toml_edit::de::from_str::<Settings>(&changed).map_err(|error| anyhow!("{}", error.message()))?;
        write_atomically(&self.path, changed.as_bytes())
            .with_context(|| format!("cannot write {}", self.path.display()))
    }

    /// Sets a key such as `notifications.paused`.
    pub fn set(&self, key: &str, value: &serde_json::Value) -> anyhow::Result<()> {
        let known = serde_json::to_value(Settings::default())?;
        if key == "ignore"
            || known.pointer(&format!("/{}", key.replace('.', "/"))).is_none_or(|it| it.is_object())
        {
            bail!("\"{key}\" is not a setting");
        }
        let mut value = to_toml(value)?;
        self.edit(|document, _| {
            let slot = match key.split_once('.') {
                Some((table, name)) => &mut document.entry(table).or_insert_with(toml_edit::table)[name],
                None => &mut document[key],
            };
            if let Some(old) = slot.as_value() {
                *value.decor_mut() = old.decor().clone();
            }
            match (slot.as_array_mut(), value.as_array()) {
                // Entries that stay keep the comments around them. In a command, order and repeats matter.
                (Some(old), Some(new)) if key != "notifications.command" => {
                    old.retain(|entry| new.iter().any(|other| other.as_str() == entry.as_str()));
                    let added: Vec<_> = new
                        .iter()
                        .filter(|entry| old.iter().all(|other| other.as_str() != entry.as_str()))
                        .collect();
                    added.into_iter().for_each(|entry| old.push(entry.clone()));
                }
                _ => *slot = value.into(),
            }
            Ok(())
        })
    }

    /// Returns whether it was listed before.
    #[doc(hidden)]
    pub fn set_machine(&self, name: &str, is_wanted: bool) -> anyhow::Result<bool> {
        let mut was_listed = false;
        self.edit(|document, _| {
            let list = document.entry("machines").or_insert(toml_edit::Array::new().into());
            let list = list.as_array_mut().context("`machines` is not a list")?;
            let is_it = |entry: &Value| entry.as_str().map(str::trim) == Some(name.trim());
            was_listed = list.iter().any(is_it);
            match (is_wanted, was_listed) {
                (true, false) => list.push(name),
                (false, _) => list.retain(|entry| !is_it(entry)),
                (true, true) => {}
            }
            Ok(())
        })?;
        Ok(was_listed)
    }

    pub fn add_rule(&self, rule: &Rule) -> anyhow::Result<()> {
        self.edit(|document, settings| {
            let fields = rule.fields();
            // The comments at the end of the file would otherwise move below the new rule.
            let closing_comments = document.trailing().as_str().unwrap_or_default().to_owned();
            match document.entry("ignore").or_insert_with(|| ArrayOfTables::new().into()) {
                _ if settings.ignore.contains(rule) => {}
                Item::Value(Value::Array(rules)) => rules.push(Value::from_iter(fields)),
                Item::ArrayOfTables(rules) => {
                    let mut table = toml_edit::Table::from_iter(fields);
                    table.decor_mut().set_prefix(closing_comments + "\n");
                    rules.push(table);
                    document.set_trailing("");
                }
                _ => bail!("`ignore` is not a list of rules"),
            }
            Ok(())
        })
    }

    pub fn remove_rules(&self, pick: impl Fn(&Rule) -> bool) -> anyhow::Result<()> {
        self.edit(|document, settings| {
            let mut stays = settings.ignore.iter().map(|rule| !pick(rule));
            let mut comments = String::new();
            match document.get_mut("ignore") {
                Some(Item::Value(Value::Array(rules))) => rules.retain(|_| stays.next() != Some(false)),
                Some(Item::ArrayOfTables(rules)) => rules.retain(|rule| {
                    let goes = stays.next() == Some(false);
                    let above = rule.decor().prefix().and_then(|prefix| prefix.as_str());
                    comments.extend(above.filter(|above| goes && above.contains('#')));
                    !goes
                }),
                _ => {}
            }
            let closing_comments = comments + document.trailing().as_str().unwrap_or_default();
            document.set_trailing(closing_comments);
            Ok(())
        })
    }
}

fn to_toml(value: &impl Serialize) -> anyhow::Result<Value> {
    Ok(value.serialize(toml_edit::ser::ValueSerializer::new())?)
}

fn find_unknown(
    table: &dyn TableLike,
    known: &serde_json::Value,
    prefix: &str,
    warn: &mut impl FnMut(&str, Option<std::ops::Range<usize>>),
) {
    for (name, item) in table.iter().filter(|(name, _)| !prefix.is_empty() || *name != "version") {
        let path = format!("{prefix}{name}");
        let Some(known) = known.get(name) else {
            warn(&path, table.key(name).and_then(|key| key.span()));
            continue;
        };
        item.as_table_like()
            .into_iter()
            .for_each(|table| find_unknown(table, known, &format!("{path}."), warn));
        for (index, table) in item.as_array_of_tables().into_iter().flatten().enumerate() {
            find_unknown(table, &known[index], &format!("{path}."), warn);
        }
    }
}
