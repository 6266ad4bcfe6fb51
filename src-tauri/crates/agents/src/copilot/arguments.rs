//! Copilot's command line, as `--help` gives it.

use crate::command_line::{Resuming, Syntax};

pub const RESUMING: Resuming = Resuming {
    syntax: Syntax {
        switches: "-s --allow-all --allow-all-mcp-server-instructions --allow-all-paths --allow-all-tools \
            --allow-all-urls --assisted-approval --autopilot --banner --continue --disable-builtin-mcps \
            --disable-client-telemetry --disallow-temp-dir --enable-all-github-mcp-tools --enable-memory \
            --experimental --fleet --plan --remote --screen-reader --silent --trust-folder --yolo",
        valued: "-C -i -n -p --add-dir --add-github-mcp-tool --add-github-mcp-toolset --additional-mcp-config \
            --agent --attachment --auto-tier --context --disable-mcp-server --enable-mcp-server \
            --interactive --log-dir --log-level --max-ai-credits --max-autopilot-continues --mode --model \
            --name --output-format --plugin-dir --prompt --reasoning-effort --session-id --stream",
        optional: "--bash-env --mouse --share",
        lists: "--allow-tool --allow-url --available-tools --deny-tool --deny-url --excluded-tools \
            --secret-env-vars",
        lists_need_a_value: false,
    },
    left_out: "-C -i -n -p -r -s --attachment --connect --continue --fleet --interactive --name --output-format \
            --prompt --resume --session-id --silent",
    variables: &["COPILOT_ALLOW_ALL", "COPILOT_OFFLINE"],
    private_variables: &[],
    is_listed_at_once: true,
};
