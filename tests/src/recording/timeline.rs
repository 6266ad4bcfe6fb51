//! All that a playback showed, as one line for each change.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use trueidle_lifecycle::Time;
use trueidle_view::SessionView;

use super::{Playback, Recording};

/// The fields of JSON version 1. Later ones have tests of their own, so that adding one moves no
/// timeline.
const SESSION_FIELDS: &str = "id agent pid cwd title state turn_running busy turn_started_at question last_rest \
    last_reply setbacks resettable shared_host at_rest has_worked";
const TASK_FIELDS: &str = "kind description command started_at state parent stoppable ignored orphaned leftover \
    ignored_by_rule restarted runaway why_not_stoppable stop_error schedule next_fire_at wakes last_tool tool_calls";
const ALERT_FIELDS: &str = "kind at session text cwd title work_started_at cause_at";

type Fields = Vec<(&'static str, Value)>;

/// Times are in the recording's milliseconds. Sessions are numbered in the order in which they
/// appear.
pub fn of(recording: &Recording) -> String {
    let playback = Playback::of(recording);
    let mut timeline = Timeline {
        epoch_ms: recording.epoch_ms,
        ..Timeline::default()
    };
    let mut alerts = playback.alerts.iter().peekable();
    let later = playback
        .views
        .iter()
        .skip(1)
        .map(|(at_ms, _)| *at_ms)
        .chain([i64::MAX]);
    for ((at_ms, views), next_ms) in playback.views.iter().zip(later) {
        timeline.show(*at_ms, views);
        while let Some((at_ms, alert)) = alerts.next_if(|(at_ms, _)| *at_ms < next_ms) {
            let name = timeline.name_of(alert.key.as_str());
            let fields = timeline.pick(ALERT_FIELDS, json!(alert));
            timeline.say(
                *at_ms,
                &format!("ALERT {name}"),
                fields.iter().filter(|(_, value)| !value.is_null()),
            );
        }
    }
    timeline.text
}

#[derive(Default)]
struct Timeline {
    epoch_ms: i64,
    keys: Vec<String>,
    shown: BTreeMap<String, Fields>,
    text: String,
}

impl Timeline {
    fn show(&mut self, at_ms: i64, views: &[SessionView]) {
        let mut before = std::mem::take(&mut self.shown);
        for (place, view) in views.iter().enumerate() {
            let name = self.name_of(view.key.as_str());
            let tasks = view.tasks.iter().enumerate().map(|(place, task)| {
                (
                    format!("{name}/{}", task.id),
                    place,
                    self.pick(TASK_FIELDS, json!(task)),
                )
            });
            let rows: Vec<_> = [(name.clone(), place, self.pick(SESSION_FIELDS, json!(view)))]
                .into_iter()
                .chain(tasks)
                .collect();
            for (name, place, mut fields) in rows {
                fields.push(("place", place.into()));
                match before.remove(&name) {
                    Some(old) if old == fields => {}
                    Some(old) => self.say(
                        at_ms,
                        &name,
                        fields.iter().filter(|field| !old.contains(field)),
                    ),
                    None => self.say(
                        at_ms,
                        &format!("+{name}"),
                        fields.iter().filter(|(_, value)| is_set(value)),
                    ),
                }
                self.shown.insert(name, fields);
            }
        }
        for name in before.keys() {
            self.say(at_ms, &format!("-{name}"), [].iter());
        }
    }

    /// A new session's key is told once, since scripts and the journal rely on its form.
    fn name_of(&mut self, key: &str) -> String {
        let number = self
            .keys
            .iter()
            .position(|known| known == key)
            .unwrap_or_else(|| {
                self.keys.push(key.to_owned());
                self.text += &format!("s{} is {key}\n", self.keys.len());
                self.keys.len() - 1
            });
        format!("s{}", number + 1)
    }

    fn pick(&self, names: &'static str, object: Value) -> Fields {
        names
            .split(' ')
            .map(|name| (name, self.relative(object.get(name).expect(name))))
            .collect()
    }

    fn relative(&self, value: &Value) -> Value {
        match value {
            Value::String(text) => text.parse::<Time>().map_or(value.clone(), |time| {
                (time.as_millis() - self.epoch_ms).into()
            }),
            Value::Array(items) => items.iter().map(|item| self.relative(item)).collect(),
            Value::Object(fields) => {
                let released = ["kind", "at", "text", "since", "name", "how"];
                released
                    .into_iter()
                    .filter_map(|name| Some((name, self.relative(fields.get(name)?))))
                    .collect()
            }
            _ => value.clone(),
        }
    }

    fn say<'a>(
        &mut self,
        at_ms: i64,
        subject: &str,
        fields: impl Iterator<Item = &'a (&'static str, Value)>,
    ) {
        let fields: String = fields
            .map(|(name, value)| format!(" {name}={value}"))
            .collect();
        self.text += &format!("{at_ms} {subject}{fields}\n");
    }
}

fn is_set(value: &Value) -> bool {
    ![Value::Null, json!(false), json!(0), json!([])].contains(value)
}
