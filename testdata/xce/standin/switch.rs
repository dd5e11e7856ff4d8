//! The `XCE_STANDIN_*` environment variables, which README.md describes.

use std::time::Duration;
use std::{env, io, thread};

pub fn text(name: &str) -> Option<String> {
    env::var(format!("XCE_STANDIN_{name}")).ok()
}

pub fn is_on(name: &str, default: bool) -> bool {
    text(name).map_or(default, |value| value == "1")
}

/// Whether the comma-separated list in the switch holds `item`.
pub fn lists(name: &str, item: &str) -> bool {
    text(name).is_some_and(|list| list.split(',').any(|listed| listed == item))
}

/// Whether the switch names this resource at this layer.
pub fn hits(name: &str, layer: &str, resource: &str) -> bool {
    lists(name, &format!("{layer}:{resource}"))
}

/// Sleeps for the milliseconds in the switch.
pub fn pause(name: &str, default: u64) {
    let ms = text(name).and_then(|ms| ms.parse().ok()).unwrap_or(default);
    thread::sleep(Duration::from_millis(ms));
}

/// Fails or never returns, if a switch names `step`.
pub fn misbehave(step: &str) -> io::Result<()> {
    if lists("FAIL", step) {
        return Err(io::Error::other(format!("{step} is failing on purpose")));
    }
    hang_at(step);
    Ok(())
}

pub fn hang_at(step: &str) {
    if lists("HANG", step) {
        idle();
    }
}

pub fn idle() -> ! {
    loop {
        thread::park();
    }
}
