//! The real tray, on real desktops.

mod eight_sessions;
mod gnome_and_plasma;
mod pointer;
mod released;
mod tray;
mod window;
