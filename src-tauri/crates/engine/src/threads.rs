//! Work that may wait for a disk or another program is done apart from the engine's task.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::error::ActionError;

pub(crate) async fn on_a_thread<T: Send + 'static>(
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ActionError> {
    tokio::task::spawn_blocking(work)
        .await
        .map_err(|error| ActionError::Refused(error.to_string()))
}

/// A panic on one thread must not stop the others, and no lock here guards a half-made change.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
