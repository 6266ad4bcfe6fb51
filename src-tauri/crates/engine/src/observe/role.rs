//! Whose sessions a running engine tells of, and whom.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    ThisMachine,
    AllMachines,
    /// This machine's, to another. That one keeps the history, and chooses which alerts it wants.
    Serving,
}
