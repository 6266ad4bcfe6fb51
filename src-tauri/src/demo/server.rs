//! A stand-in for a dev server. It only holds a port on loopback.

use std::net::{Ipv4Addr, TcpListener};
use std::thread::sleep;
use std::time::Duration;

const LOOK_INTERVAL: Duration = Duration::from_millis(200);

/// Its agent may have quit, so it ends by itself when the scratch folder goes.
pub fn serve(port: u16) -> anyhow::Result<()> {
    let folder = std::env::current_dir()?;
    // A real server may have the port.
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))
        .or_else(|_| TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))?;
    println!("Listening on http://{}", listener.local_addr()?);
    while folder.exists() {
        sleep(LOOK_INTERVAL);
    }
    Ok(())
}
