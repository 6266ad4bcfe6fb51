//! macOS and Windows. On Windows the hold belongs to the thread that takes it.

pub(super) fn inhibit_sleep(app: &str, reason: &str) -> anyhow::Result<keepawake::KeepAwake> {
    let mut builder = keepawake::Builder::default();
    Ok(builder.idle(true).app_name(app).reason(reason).create()?)
}
