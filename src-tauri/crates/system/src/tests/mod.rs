mod family;
#[cfg(target_os = "linux")]
mod locks;
mod own_child;
mod socket;
mod tail;
