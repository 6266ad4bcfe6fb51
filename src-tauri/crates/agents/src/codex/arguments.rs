//! Codex's command line, as `--help` gives it.

use crate::command_line::{Resuming, Syntax};

pub const RESUMING: Resuming = Resuming {
    syntax: Syntax {
        switches: "--all --approve-for-me --cloud --dangerously-bypass-approvals-and-sandbox \
            --dangerously-bypass-hook-trust --include-non-interactive --last --no-alt-screen --no-daemon \
            --oss --search --strict-config --worktree --yolo",
        valued: "-C -a -c -m -p -s --add-dir --ask-for-approval --cd --config --disable --enable --env \
            --local-provider --model --profile --remote --remote-auth-token-env --sandbox",
        optional: "",
        lists: "-i --image",
        lists_need_a_value: false,
    },
    left_out: "-C -i --all --cd --image --include-non-interactive --last --worktree",
    variables: &[],
    private_variables: &[],
    is_listed_at_once: true,
};
