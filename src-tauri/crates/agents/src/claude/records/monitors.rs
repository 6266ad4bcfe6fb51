//! The monitors that a plugin declares. The agent starts them with no tool call, so only the
//! plugin's own files say what they are for.

use serde_json::Value;

pub const MANIFEST: &str = ".claude-plugin/plugin.json";
pub const USUAL_FILE: &str = "monitors/monitors.json";
/// Under the agent's root.
pub const INSTALLED_PLUGINS: &str = "plugins/installed_plugins.json";

pub fn install_paths(installed: &Value) -> impl Iterator<Item = &str> {
    let plugins = installed["plugins"]
        .as_object()
        .into_iter()
        .flat_map(|plugins| plugins.values());
    plugins
        .filter_map(Value::as_array)
        .flatten()
        .filter_map(|install| install["installPath"].as_str())
}

/// The list itself, or the path of the file that holds it.
pub fn declared_in(manifest: &Value) -> Option<&Value> {
    manifest["experimental"]
        .get("monitors")
        .or(manifest.get("monitors"))
}

/// The descriptions of those in the list that would run as `command`.
pub fn descriptions(list: &Value, plugin_folder: &str, command: &str) -> Vec<String> {
    let runs_it = |monitor: &&Value| {
        let template = monitor["command"]
            .as_str()
            .map(|command| command.replace("${CLAUDE_PLUGIN_ROOT}", plugin_folder));
        template.is_some_and(|template| fits(&template, command))
    };
    let monitors = list.as_array().into_iter().flatten().filter(runs_it);
    monitors
        .filter_map(|monitor| Some(monitor["description"].as_str()?.to_owned()))
        .collect()
}

/// Each `${…}` may have become any text.
fn fits(template: &str, command: &str) -> bool {
    let mut parts = template.split("${");
    let Some(mut rest) = parts.next().and_then(|first| command.strip_prefix(first)) else {
        return false;
    };
    let mut literals: Vec<_> = parts
        .map(|part| part.split_once('}').map_or(part, |(_, after)| after))
        .collect();
    let Some(last) = literals.pop() else {
        return rest.is_empty();
    };
    for literal in literals {
        let Some((_, after)) = rest.split_once(literal) else {
            return false;
        };
        rest = after;
    }
    rest.ends_with(last)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::descriptions;

    #[test]
    fn a_command_is_matched_whatever_its_variables_became() {
        let list = json!([
            {"command": "${CLAUDE_PLUGIN_ROOT}/poll ${user_config.url} -v", "description": "Deploys"},
            {"command": "tail -F errors.log", "description": "Errors"},
        ]);
        assert_eq!(
            descriptions(&list, "/ci", "/ci/poll https://example.com -v"),
            ["Deploys"]
        );
        assert_eq!(descriptions(&list, "/ci", "tail -F errors.log"), ["Errors"]);
        for other in [
            "/cd/poll https://example.com -v",
            "/ci/poll https://example.com",
            "tail -F errors.log.1",
        ] {
            assert!(descriptions(&list, "/ci", other).is_empty(), "{other}");
        }
    }
}
