//! The few calls to Linux that std lacks.

use std::ffi::{c_int, c_ulong};
use std::process;

const SIGSEGV: c_int = 11;
const SIG_DFL: usize = 0;
const RLIMIT_CORE: c_int = 4;

// SAFETY: these are the C library's signatures, and `rlimit` is two unsigned longs.
unsafe extern "C" {
    safe fn setsid() -> c_int;
    safe fn raise(signal: c_int) -> c_int;
    safe fn setrlimit(resource: c_int, limits: &[c_ulong; 2]) -> c_int;
    fn signal(signal: c_int, handler: usize) -> usize;
}

/// Leaves the launcher's session and process group, as a daemon does.
pub fn detach() {
    setsid();
}

/// Dies of SIGSEGV, with no core file and no buffer flushed.
pub fn segfault() -> ! {
    setrlimit(RLIMIT_CORE, &[0, 0]);
    // SAFETY: the default action runs none of our code. Rust's own handler would swallow the signal.
    unsafe { signal(SIGSEGV, SIG_DFL) };
    raise(SIGSEGV);
    process::abort()
}
