//! The question that comes before a command ends work.

use std::io::{self, Write};

use anyhow::bail;

use crate::exit::Exit;

/// Fails with `otherwise`, such as "nothing was reset", unless the answer is yes.
pub fn confirm(question: &str, otherwise: &str) -> anyhow::Result<()> {
    write!(io::stderr(), "{question} [y/N] ")?;
    let mut answer = String::new();
    if io::stdin().read_line(&mut answer)? == 0 {
        writeln!(io::stderr())?;
        bail!(Exit::usage(format!(
            "{otherwise}, since there was no answer; pass --yes to skip the question"
        )));
    }
    if !matches!(answer.trim().to_lowercase().as_str(), "y" | "yes") {
        bail!("{otherwise}");
    }
    Ok(())
}
