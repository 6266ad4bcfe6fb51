//! Qwen Code's command line, as `--help` gives it.

use crate::command_line::{Resuming, Syntax};

pub const RESUMING: Resuming = Resuming {
    syntax: Syntax {
        switches: "-c -d -s -y --bare --chat-recording --continue --debug --experimental-lsp --fork-session \
            --insecure --openai-logging --safe-mode --sandbox --screen-reader --telemetry --yolo",
        valued: "-i -m -o -p --append-system-prompt --approval-mode --auth-type --max-session-turns \
            --max-subagent-depth --max-tool-calls --max-wall-time --mcp-config --model --openai-base-url \
            --openai-logging-dir --output-format --output-style --prompt --prompt-interactive --proxy \
            --sandbox-image --session-id --system-prompt",
        optional: "",
        lists: "-e --allowed-mcp-server-names --allowed-tools --core-tools --disabled-slash-commands \
            --exclude-tools --extensions --fallback-model --include-directories",
        lists_need_a_value: false,
    },
    left_out: "-c -i -o -p -r --continue --fork-session --output-format --prompt --prompt-interactive --resume \
            --session-id --worktree",
    variables: &[
        "QWEN_RUNTIME_DIR",
        "QWEN_SANDBOX",
        "QWEN_CODE_SYSTEM_SETTINGS_PATH",
        "SEATBELT_PROFILE",
    ],
    private_variables: &[],
    is_listed_at_once: true,
};
