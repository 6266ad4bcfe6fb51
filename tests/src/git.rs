//! Real repositories and worktrees.

use crate::sandbox::output_of;

pub fn git(folder: &str, arguments: &[&str]) {
    let author = [
        "git",
        "-C",
        folder,
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.org",
    ];
    output_of(&[&author, arguments].concat());
}

/// On the branch `main`, with a worktree for each folder and branch.
pub fn repository(folder: &str, worktrees: &[(&str, &str)]) {
    std::fs::create_dir_all(folder).unwrap();
    git(folder, &["init", "-b", "main"]);
    git(folder, &["commit", "--allow-empty", "-m", "Begin"]);
    for (worktree, branch) in worktrees {
        git(folder, &["worktree", "add", "-b", branch, worktree]);
    }
}
