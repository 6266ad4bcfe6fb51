//! Raising another program's window, and asking whether it has the focus. Only X11 allows either.

use std::error::Error;
use std::time::{Duration, Instant};

use x11rb::connection::Connection;
use x11rb::protocol::Event;
use x11rb::protocol::screensaver::ConnectionExt as _;
use x11rb::protocol::xproto::{
    Atom, AtomEnum, ClientMessageEvent, ConnectionExt, CreateWindowAux, EventMask, PropMode,
    Timestamp, Window, WindowClass,
};
use x11rb::rust_connection::RustConnection;
use x11rb::wrapper::ConnectionExt as _;

/// A window manager that has not activated a window by then has refused.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
const LOOK_INTERVAL: Duration = Duration::from_millis(10);

type Outcome<T> = Result<T, Box<dyn Error>>;

/// Raises the window of the nearest process in `lineage` that has one. Where that process has
/// several, only `window_id` can say which. Returns whether a window was raised.
pub fn raise_window(lineage: &[u32], window_id: Option<u32>) -> bool {
    let raise = |screen: Screen| {
        let window = match screen.nearest_windows(lineage)?[..] {
            [only] => Some(only),
            [] => window_id.filter(|id| screen.windows().is_ok_and(|all| all.contains(id))),
            ref several => window_id.filter(|id| several.contains(id)),
        };
        window.map_or(Ok(false), |window| screen.activate(window))
    };
    Screen::open().and_then(raise).unwrap_or(false)
}

/// Each window that we can see, with its owner's pid.
pub fn windows_of(pids: &[u32]) -> Vec<(u32, Window)> {
    let mut owned = Screen::open()
        .and_then(|screen| screen.owned_windows())
        .unwrap_or_default();
    owned.retain(|(owner, _)| pids.contains(owner));
    owned
}

pub(super) struct Focus {
    pub window: Window,
    pub owner: u32,
    pub is_the_only_window: bool,
    /// Since the last input.
    pub idle: Duration,
}

/// `None` unless the focus is on a window of the nearest process in `lineage` that has one.
pub(super) fn focus_among(lineage: &[u32]) -> Option<Focus> {
    let screen = Screen::open().ok()?;
    let number = |window, name| {
        screen
            .numbers(window, screen.atom(name).ok()?)
            .first()
            .copied()
    };
    let windows = screen.nearest_windows(lineage).ok()?;
    let window =
        number(screen.root, "_NET_ACTIVE_WINDOW").filter(|active| windows.contains(active))?;
    let input = screen
        .display
        .screensaver_query_info(screen.root)
        .ok()?
        .reply()
        .ok()?;
    Some(Focus {
        window,
        owner: number(window, "_NET_WM_PID")?,
        is_the_only_window: windows.len() == 1,
        idle: Duration::from_millis(input.ms_since_user_input.into()),
    })
}

struct Screen {
    display: RustConnection,
    root: Window,
}

impl Screen {
    fn open() -> Outcome<Self> {
        let (display, screen) = x11rb::connect(None)?;
        Ok(Self {
            root: display.setup().roots[screen].root,
            display,
        })
    }

    fn atom(&self, name: &str) -> Outcome<Atom> {
        Ok(self
            .display
            .intern_atom(false, name.as_bytes())?
            .reply()?
            .atom)
    }

    /// Nothing, if the window has just gone.
    fn numbers(&self, window: Window, property: Atom) -> Vec<u32> {
        let asked = self
            .display
            .get_property(false, window, property, AtomEnum::ANY, 0, 4096)
            .ok();
        asked
            .and_then(|asked| Some(asked.reply().ok()?.value32()?.collect()))
            .unwrap_or_default()
    }

    fn windows(&self) -> Outcome<Vec<Window>> {
        Ok(self.numbers(self.root, self.atom("_NET_CLIENT_LIST")?))
    }

    fn owned_windows(&self) -> Outcome<Vec<(u32, Window)>> {
        let owner = self.atom("_NET_WM_PID")?;
        Ok(self
            .windows()?
            .into_iter()
            .filter_map(|window| Some((*self.numbers(window, owner).first()?, window)))
            .collect())
    }

    /// The windows of the first process that has any.
    fn nearest_windows(&self, pids: &[u32]) -> Outcome<Vec<Window>> {
        let owned = self.owned_windows()?;
        let nearest = pids
            .iter()
            .find(|pid| owned.iter().any(|(owner, _)| owner == *pid));
        Ok(owned
            .iter()
            .filter(|(owner, _)| Some(owner) == nearest)
            .map(|(_, window)| *window)
            .collect())
    }

    /// Without the time of the request, GNOME leaves a window on another workspace where it is.
    fn activate(&self, window: Window) -> Outcome<bool> {
        const FROM_A_PAGER: u32 = 2;
        let active = self.atom("_NET_ACTIVE_WINDOW")?;
        let request =
            ClientMessageEvent::new(32, window, active, [FROM_A_PAGER, self.time()?, 0, 0, 0]);
        let to_the_manager = EventMask::SUBSTRUCTURE_REDIRECT | EventMask::SUBSTRUCTURE_NOTIFY;
        self.display
            .send_event(false, self.root, to_the_manager, request)?
            .check()?;
        let asked_at = Instant::now();
        while self.numbers(self.root, active).first() != Some(&window) {
            if asked_at.elapsed() > LONGEST_WAIT {
                return Ok(false);
            }
            std::thread::sleep(LOOK_INTERVAL);
        }
        Ok(true)
    }

    /// The server tells its time only in an event, so we change a window that ends with our
    /// connection.
    fn time(&self) -> Outcome<Timestamp> {
        let display = &self.display;
        let window = self.display.generate_id()?;
        let reports = CreateWindowAux::new().event_mask(EventMask::PROPERTY_CHANGE);
        display.create_window(
            0,
            window,
            self.root,
            0,
            0,
            1,
            1,
            0,
            WindowClass::INPUT_ONLY,
            0,
            &reports,
        )?;
        display
            .change_property8(
                PropMode::REPLACE,
                window,
                AtomEnum::WM_NAME,
                AtomEnum::STRING,
                &[],
            )?
            .check()?;
        loop {
            if let Event::PropertyNotify(change) = display.wait_for_event()? {
                return Ok(change.time);
            }
        }
    }
}
