//! OpenCode's command line, as `--help` gives it.

use crate::command_line::{Resuming, Syntax};

pub const RESUMING: Resuming = Resuming {
    syntax: Syntax {
        switches: "-c --auto --continue --fork --mdns --mini --no-replay --print-logs --pure",
        valued: "-m -s --agent --hostname --log-level --mdns-domain --model --port --prompt --replay-limit \
            --session",
        optional: "",
        lists: "--cors",
        lists_need_a_value: false,
    },
    left_out: "-c -s --continue --fork --prompt --session",
    variables: &[
        "OPENCODE_CONFIG",
        "OPENCODE_DB",
        "OPENCODE_DISABLE_PROJECT_CONFIG",
        "OPENCODE_PERMISSION",
        "XDG_CONFIG_HOME",
        "XDG_DATA_HOME",
    ],
    private_variables: &["OPENCODE_CONFIG_CONTENT"],
    is_listed_at_once: false,
};
