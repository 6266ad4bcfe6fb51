//! Raising another program's window, which only X11 allows.

use std::error::Error;

use x11rb::connection::Connection;
use x11rb::protocol::xproto::{AtomEnum, ClientMessageEvent, ConnectionExt, EventMask};

/// Raises the window of the nearest process in `lineage` that has one. Where that process has several,
/// only `window_id` can say which. Returns whether a window was raised.
pub fn raise_window(lineage: &[u32], window_id: Option<u32>) -> bool {
    try_to_raise(lineage, window_id).unwrap_or(false)
}

fn try_to_raise(lineage: &[u32], window_id: Option<u32>) -> Result<bool, Box<dyn Error>> {
    const FROM_A_PAGER: u32 = 2;
    let (display, screen) = x11rb::connect(None)?;
    let root = display.setup().roots[screen].root;
    let atom = |name: &str| -> Result<u32, Box<dyn Error>> {
        Ok(display.intern_atom(false, name.as_bytes())?.reply()?.atom)
    };
    let numbers = |window, property| -> Option<Vec<u32>> {
        Some(
            display
                .get_property(false, window, property, AtomEnum::ANY, 0, 4096)
                .ok()?
                .reply()
                .ok()?
                .value32()?
                .collect(),
        )
    };
    let (windows, owner) =
        (numbers(root, atom("_NET_CLIENT_LIST")?).unwrap_or_default(), atom("_NET_WM_PID")?);
    let owners: Vec<_> =
        windows.iter().filter_map(|window| Some((*window, *numbers(*window, owner)?.first()?))).collect();
    let windows_of = |pid: &u32| {
        owners.iter().filter(|(_, owner)| owner == pid).map(|(window, _)| *window).collect::<Vec<_>>()
    };
    let window = match lineage.iter().map(windows_of).find(|windows| !windows.is_empty()).as_deref() {
        Some([only]) => Some(*only),
        nearest => window_id.filter(|id| nearest.unwrap_or(&windows).contains(id)),
    };
    let Some(window) = window else { return Ok(false) };
    let request =
        ClientMessageEvent::new(32, window, atom("_NET_ACTIVE_WINDOW")?, [FROM_A_PAGER, 0, 0, 0, 0]);
    display
        .send_event(false, root, EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY, request)?
        .check()?;
    Ok(true)
}
