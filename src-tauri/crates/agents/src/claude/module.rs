//! The plugin with its module, `module.js`, and what keeps the agent from loading that.

use serde_json::{Value, json};

use super::hooks::{self, HOOKS, MANIFEST};

pub(super) const FILE: &str = "hooks/module.js";
/// The reason that the module gives for dropping a wake, which the agent writes in the transcript.
pub(super) const DROP_REASON: &str = "Stopped with TrueIdle";

pub(super) const DESCRIPTION: &str =
    "Lets the user stop any of this session's work with TrueIdle, and tells the model";

const SOURCE: &str = include_str!("module.js");
const PROGRAM_IS: &str = "const PROGRAM = ";
const FIRST_VERSION: [u32; 3] = [2, 1, 287];

/// The paths within the plugin's folder, and their content. An open session may read them at any moment,
/// so they are in the order in which to write them.
pub(super) fn plugin_files(program: &str) -> [(&'static str, String); 3] {
    let source =
        SOURCE.replacen(&format!("{PROGRAM_IS}\"trueidle\""), &format!("{PROGRAM_IS}{}", json!(program)), 1);
    let commands = hooks::commands(&shlex::try_quote(program).unwrap_or_default());
    [
        (MANIFEST, hooks::manifest("2.0.0", DESCRIPTION)),
        (FILE, source),
        (HOOKS, format!("{:#}\n", json!({"hooks": commands, "modules": ["./module.js"]}))),
    ]
}

/// The `trueidle` that an installed module runs.
pub(super) fn program_in(source: &str) -> Option<String> {
    serde_json::from_str(source.lines().find_map(|line| line.strip_prefix(PROGRAM_IS))?.strip_suffix(';')?)
        .ok()
}

/// Each of these gives the reason as a sentence, if the module cannot load.
pub(super) fn barred_by_version(version: &str) -> Option<String> {
    let numbers: Vec<u32> = version.split(['.', '-']).map_while(|number| number.parse().ok()).collect();
    (numbers.len() >= 3 && numbers[..] < FIRST_VERSION[..])
        .then(|| "The plugin can stop it only in Claude Code 2.1.287 or later.".into())
}

pub(super) fn barred_by_arguments(arguments: &[String]) -> Option<String> {
    let flag =
        arguments.iter().find(|word| matches!(word.as_str(), "--bare" | "--safe-mode" | "--restricted"));
    let leaves_out_the_user = |sources: &str| sources.split(',').all(|source| source.trim() != "user");
    let sources = value_of("--setting-sources", arguments).filter(|it| leaves_out_the_user(it));
    let flag = flag.map(String::as_str).or(sources.map(|_| "--setting-sources"))?;
    Some(format!("The plugin cannot load, since the session was started with {flag}."))
}

/// `layers` are its settings files, of which the first that speaks counts.
pub(super) fn barred_by_settings(managed: &Value, layers: &[Value]) -> Option<String> {
    let mut configs = managed["pluginConfigs"].as_object().into_iter().flat_map(|configs| configs.values());
    let disables_hooks = |settings: &Value| settings["disableAllHooks"].as_bool();
    if configs.any(|config| config["options"]["allowManagedModsOnly"] == true)
        || disables_hooks(managed) == Some(true)
    {
        return Some("The plugin cannot load, since a managed policy forbids it.".into());
    }
    layers
        .iter()
        .find_map(disables_hooks)?
        .then(|| "The plugin cannot load, since disableAllHooks is set.".into())
}

pub(super) fn value_of<'a>(flag: &str, arguments: &'a [String]) -> Option<&'a str> {
    let joined = arguments.iter().find_map(|word| word.strip_prefix(flag)?.strip_prefix('='));
    joined.or_else(|| arguments.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1].as_str()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_path_comes_back_out_of_the_module() {
        let program = "/opt/it's \"here\"\\\n$(x);/trueidle";
        let [_, (_, source), _] = plugin_files(program);
        assert_eq!(program_in(&source).as_deref(), Some(program));
        assert!(source.contains(&format!("\"{DROP_REASON}\"")));
    }

    #[test]
    fn only_what_is_known_to_bar_the_module_does() {
        let versions = ["2.1.252", "1.9.999", "2.1.287", "2.1.1000", "2.2.0-beta", "next"];
        assert_eq!(
            versions.map(|it| barred_by_version(it).is_some()),
            [true, true, false, false, false, false]
        );
        let bars = |line: &str| barred_by_arguments(&shlex::split(line).unwrap()).is_some();
        let lines =
            ["--bare", "--setting-sources=project", "--setting-sources project,user", "-p 'no --bare'"];
        assert_eq!(lines.map(bars), [true, true, false, false]);
        let [on, off] = [true, false].map(|it| json!({"disableAllHooks": it}));
        assert!(barred_by_settings(&Value::Null, &[Value::Null, on.clone()]).is_some());
        assert!(barred_by_settings(&Value::Null, &[off, on]).is_none());
    }
}
