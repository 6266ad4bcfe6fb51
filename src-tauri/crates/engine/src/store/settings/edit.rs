//! Editing the settings file. The person's comments and line endings stay, and a broken file is
//! never written.

use std::fs::File;

use anyhow::{Context, anyhow, bail};
use serde::Serialize;
use toml_edit::{ArrayOfTables, DocumentMut, Item, Value};
use trueidle_system::files::{private_folder, write_atomically};

use super::file::VERSION;
use super::{Rule, Settings, SettingsFile};

/// A new file sets nothing, so that a later release's defaults reach it.
const TEMPLATE: &str = include_str!("template.toml");

impl SettingsFile {
    /// `key` is the setting that `change` is about.
    fn edit(
        &self,
        key: &str,
        change: impl FnOnce(&mut DocumentMut, &Settings) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        // Two processes that edit at once would each lose the other's change.
        let _lock = private_folder(&self.places.runtime)
            .and_then(|()| File::create(self.places.runtime.join("settings.lock")))
            .and_then(|file| file.lock().map(|()| file))
            .inspect_err(|error| tracing::warn!("Editing the settings without a lock: {error}"));
        let text = self.read()?.unwrap_or_else(|| TEMPLATE.to_owned());
        let settings = self
            .parse(&text)
            .map_err(|error| anyhow!("{error}. Mend the file first"))?
            .settings;
        let mut document = with_line_for(key, &text)?;
        change(&mut document, &settings)?;
        document.entry("version").or_insert(VERSION.into());
        let mut changed = document.to_string();
        toml_edit::de::from_str::<Settings>(&changed)
            .map_err(|error| anyhow!("{}", error.message()))?;
        if text
            .lines()
            .next()
            .is_some_and(|first| text[first.len()..].starts_with("\r\n"))
        {
            changed = changed.replace("\r\n", "\n").replace('\n', "\r\n");
        }
        write_atomically(&self.path, changed.as_bytes())
            .with_context(|| format!("cannot write {}", self.path.display()))?;
        // Reading makes it the last good one.
        self.load();
        Ok(())
    }

    /// Sets a key such as `notifications.paused`.
    pub fn set(&self, key: &str, value: &serde_json::Value) -> anyhow::Result<()> {
        let known = serde_json::to_value(Settings::default())?;
        if key == "ignore"
            || known
                .pointer(&format!("/{}", key.replace('.', "/")))
                .is_none_or(|value| value.is_object())
        {
            bail!("\"{key}\" is not a setting");
        }
        let mut value = to_toml(value)?;
        self.edit(key, |document, _| {
            let slot = match key.split_once('.') {
                Some((table, name)) => {
                    &mut document.entry(table).or_insert_with(toml_edit::table)[name]
                }
                None => &mut document[key],
            };
            if let Some(old) = slot.as_value() {
                *value.decor_mut() = old.decor().clone();
            }
            match (slot.as_array_mut(), value.as_array()) {
                // Entries that stay keep the comments around them. In a command, order and repeats
                // matter.
                (Some(old), Some(new)) if key != "notifications.command" => {
                    old.retain(|entry| new.iter().any(|other| other.as_str() == entry.as_str()));
                    let added: Vec<_> = new
                        .iter()
                        .filter(|entry| old.iter().all(|other| other.as_str() != entry.as_str()))
                        .collect();
                    for entry in added {
                        old.push(entry.clone());
                    }
                }
                _ => *slot = value.into(),
            }
            Ok(())
        })
    }

    /// Returns whether it was listed before.
    pub fn set_machine(&self, name: &str, is_wanted: bool) -> anyhow::Result<bool> {
        let mut was_listed = false;
        self.edit("machines", |document, _| {
            let list = document
                .entry("machines")
                .or_insert(toml_edit::Array::new().into());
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
        self.edit("ignore", |document, settings| {
            let fields = rule.fields();
            // The comments at the end of the file would otherwise move below the new rule.
            let closing_comments = document.trailing().as_str().unwrap_or_default().to_owned();
            match document
                .entry("ignore")
                .or_insert_with(|| ArrayOfTables::new().into())
            {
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
        self.edit("ignore", |document, settings| {
            let mut stays = settings.ignore.iter().map(|rule| !pick(rule));
            let mut comments = String::new();
            match document.get_mut("ignore") {
                Some(Item::Value(Value::Array(rules))) => {
                    rules.retain(|_| stays.next() != Some(false))
                }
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

/// The document, with a comment such as `# days = 7` made into the setting, if the file has no
/// other line for it. A second line would break the file once the person took the `#` off the
/// first.
fn with_line_for(key: &str, text: &str) -> anyhow::Result<DocumentMut> {
    let has_it = |document: &DocumentMut| {
        key.split('.')
            .try_fold(document.as_item(), |item, name| item.get(name))
            .is_some()
    };
    let document: DocumentMut = text.parse()?;
    let comment = format!("\n# {} = ", key.rsplit('.').next().unwrap_or(key));
    let mut uncommented = text.match_indices(&comment).filter_map(|(at, _)| {
        [&text[..=at], &text[at + "\n# ".len()..]]
            .concat()
            .parse()
            .ok()
    });
    Ok(if has_it(&document) {
        document
    } else {
        uncommented.find(has_it).unwrap_or(document)
    })
}

fn to_toml(value: &impl Serialize) -> anyhow::Result<Value> {
    Ok(value.serialize(toml_edit::ser::ValueSerializer::new())?)
}
